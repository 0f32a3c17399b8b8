//! What the checks found on the base.

use super::Applied;
use crate::model::{CheckRef, Mission, RedBase, RepoName};

pub(super) fn stop_enforcing(mission: &mut Mission, check: &CheckRef) -> Applied {
    if mission.head.not_enforced.iter().any(|known| known.key == check.key) {
        return Err(mission.refuse(format!("{} is already not enforced", check.name)));
    }
    mission.head.not_enforced.push(check.clone());
    Ok(())
}

pub(super) fn record_failure(mission: &mut Mission, repo: &RepoName, red_base: &RedBase) -> Applied {
    mission.require_under_way()?;
    let RedBase { check, commit, .. } = red_base;
    if mission.tip(repo) != Some(commit) {
        return Err(mission.refuse(format!("{} is no longer the tip of its branch", commit.short())));
    }
    if mission.get_shared_checks(repo).iter().all(|required| required.key != check.key) {
        return Err(mission.refuse(format!("{} is no longer required", check.name)));
    }
    mission.head.red_bases.insert(repo.clone(), red_base.clone());
    Ok(())
}
