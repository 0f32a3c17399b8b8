//! The plan as a file in the repository, which a pull request proposes and a merge approves.

use std::sync::Arc;

use super::{fetched_base, multiply, newest_base, start_of};
use crate::error::Result;
use crate::git::Repo;
use crate::model::{Change, CommitId, Frozen, Mission, PlanRequest, PullRequest, RequestState, Revision, Tips};

/// What tells one content of the mission's file from another, in a commit that has it.
pub fn version(repo: &Repo, mission: &Mission, commit: &CommitId) -> Result<Option<String>> {
    Ok(repo.entry(&repo.tree_of(commit)?, mission.id().plan_file().as_ref())?.map(|entry| entry.version()))
}

/// `frozen` stands in if the file has no settings.
pub fn read(home: &Arc<Repo>, mission: &Mission, commit: &CommitId, frozen: &Frozen) -> Result<Option<Revision>> {
    let name = mission.id().plan_file();
    let Some(bytes) = home.read_file(&home.tree_of(commit)?, &name)? else { return Ok(None) };
    let (mut plan, settings) = Revision::read_file(&name, &bytes)?;
    let settings = settings.unwrap_or_else(|| frozen.clone());
    plan.fill_in(&[])?;
    multiply(home, &mut plan, &mission.branches_with(&settings))?;
    mission.keep_finished(&mut plan);
    Revision::new(plan, settings).map(Some)
}

/// If the plan's pull request has reached the base: who merged it, and what approves exactly what they merged.
/// `is_said_to_be` if the forge says so.
pub fn merged(home: &Arc<Repo>, mission: &Mission, is_said_to_be: bool) -> Result<Option<(String, Vec<Change>)>> {
    let Some(open) = mission.open_plan_request().filter(|_| !mission.is_over()) else { return Ok(None) };
    let (is_on_a_forge, name) = (open.request.number.is_some(), &mission.home().base);
    let base = if is_on_a_forge {
        fetched_base(home, mission.id(), name)?
    } else {
        Some(newest_base(home, mission.id(), name)?)
    };
    let Some(base) = base else { return Ok(None) };
    let now = version(home, mission, &base)?;
    if now == open.before {
        return Ok(None);
    }
    let Some(revision) = read(home, mission, &base, mission.revision.settings())?.map(Arc::new) else {
        return Ok(None);
    };
    let digest = revision.digest().clone();
    // The file of an earlier plan may have been touched for another reason.
    if !is_said_to_be
        && digest != open.digest
        && (is_on_a_forge || mission.in_force().follows_from(&revision) && mission.head.approval.is_some())
    {
        return Ok(None);
    }
    let start = |(name, branch): (crate::model::RepoName, _)| {
        Ok((name.clone(), if name.is_home() { base.clone() } else { start_of(home, &branch)? }))
    };
    let start = Tips(mission.branches_with(revision.settings()).into_iter().map(start).collect::<Result<_>>()?);
    let request = PullRequest { state: RequestState::Merged, ..open.request.clone() };
    let mut changes =
        vec![Change::PlanRequested { request: PlanRequest { request, digest: digest.clone(), before: None } }];
    let is_approved = mission.head.approval.as_ref().is_some_and(|approval| approval.of == digest);
    changes.extend(
        (revision != mission.revision || mission.is_being_planned()).then_some(Change::PlanProposed { revision }),
    );
    changes.extend((!is_approved).then_some(Change::PlanApproved { digest, start }));
    let history = std::iter::successors(Some(base.clone()), |id| home.commit(id).ok()?.parents.into_iter().next());
    let merge = history.take_while(|id| version(home, mission, id).is_ok_and(|it| it == now)).last().unwrap_or(base);
    Ok(Some((home.commit(&merge)?.committer, changes)))
}
