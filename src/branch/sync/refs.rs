//! Moving this clone's branches to where a record from elsewhere has them. What they leave behind is kept.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Shelves;
use crate::branch::runs::kept_ref;
use crate::branch::{Advance, advance, keeping};
use crate::error::{Error, Result};
use crate::git::{RefUpdate, Repo, branch_ref};
use crate::model::{CommitId, Mission, RepoName, Run};
use crate::store::Move;

/// The refs to move along with the record. `None` if a branch has just moved, and `old` is out of date.
pub(super) fn follow(
    home: &Arc<Repo>,
    old: Option<&Mission>,
    new: &Mission,
    shelves: &Shelves,
) -> Result<Option<Vec<Move>>> {
    let mut moves = Vec::new();
    for (name, branch) in &new.head.repos {
        let (repo, mut updates) = (home.at(branch.source.as_ref())?, Vec::new());
        if !mission_branch(&repo, name, old, new, shelves.0.get(name).and_then(|(_, it)| it.work()), &mut updates)? {
            return Ok(None);
        }
        for run in new.runs.values().filter(|run| run.repo == *name) {
            run_branch(&repo, new, old.and_then(|old| old.runs.get(&run.id)), run, &mut updates)?;
        }
        let distinct: BTreeMap<_, _> = updates.into_iter().map(|update| (update.name.clone(), update)).collect();
        moves.extend(distinct.into_values().map(|update| (branch.source.clone(), update)));
    }
    Ok(Some(moves))
}

fn mission_branch(
    repo: &Repo,
    name: &RepoName,
    old: Option<&Mission>,
    new: &Mission,
    work: Option<&CommitId>,
    updates: &mut Vec<RefUpdate>,
) -> Result<bool> {
    let (branch, was) = (new.id().branch(), old.and_then(|old| old.tip(name)));
    let Some(tip) = new.tip(name).filter(|tip| Some(*tip) != was) else { return Ok(true) };
    let is_followed =
        |it: &Mission| it.head.end.is_none() && it.head.repos.get(name).is_some_and(|it| it.merged().is_none());
    let Some(now) = repo.read_ref(&branch_ref(&branch))?.filter(|now| now != tip) else { return Ok(true) };
    if was.is_some_and(|was| *was != now) && old.is_some_and(is_followed) {
        return Ok(false);
    }
    let is_behind = repo.is_ancestor(&now, tip)?;
    // A copy of the mirror's branch may be of a history that the record has left behind.
    if !is_behind && Some(&now) != was && !work.map_or(Ok(false), |work| repo.is_ancestor(&now, work))? {
        return match !is_followed(new) || repo.is_ancestor(tip, &now)? {
            true => Ok(true),
            false => Err(Error::new(format!("the branch {branch} here has commits of its own, and is in the way"))
                .command(format!("git branch -m {branch} NEW-NAME"))),
        };
    }
    match repo.checkout_of(&branch)? {
        None => {
            updates.extend((!is_behind).then(|| keeping(new.id(), &now)));
            updates.push(RefUpdate::swap(branch_ref(&branch), Some(&now), Some(tip)));
            Ok(true)
        }
        Some(_) if is_behind => match advance(repo, new.id(), &now, tip, true)? {
            Advance::Held(reason) => Err(reason),
            moved => Ok(matches!(moved, Advance::Moved)),
        },
        Some(checkout) => {
            Err(Error::new(format!("{branch} has started again, and is checked out in {}", checkout.path.display()))
                .help("switch that checkout to another branch"))
        }
    }
}

/// A run that holds a secret, or was rejected, may have stayed at home.
fn run_branch(
    repo: &Repo,
    mission: &Mission,
    old: Option<&Run>,
    run: &Run,
    updates: &mut Vec<RefUpdate>,
) -> Result<()> {
    let late: Vec<_> = run.late.iter().filter(|commit| old.is_none_or(|old| !old.late.contains(commit))).collect();
    if late.is_empty() && old.map_or(&run.base, |old| &old.commit) == &run.commit {
        return Ok(());
    }
    let keep = |commit| RefUpdate::set(kept_ref(mission.id(), &run.id, commit), commit);
    updates.extend(late.into_iter().filter(|commit| repo.commit(commit).is_ok()).map(keep));
    let branch = mission.id().run_branch(&run.id);
    let now = repo.read_ref(&branch_ref(&branch))?;
    if now.as_ref() == Some(&run.commit) || repo.commit(&run.commit).is_err() {
        return Ok(());
    }
    if now.is_some() && repo.checkout_of(&branch)?.is_some() {
        return Ok(());
    }
    if let Some(now) = now.as_ref().filter(|now| **now != run.base)
        && !repo.is_ancestor(now, &run.commit)?
    {
        updates.push(RefUpdate::set(kept_ref(mission.id(), &run.id, now), now));
    }
    updates.push(RefUpdate::swap(branch_ref(&branch), now.as_ref(), Some(&run.commit)));
    Ok(())
}
