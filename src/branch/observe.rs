//! Brings the record up to date with what git shows. The branch is the truth.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::delivery::{Gap, gap};
use super::reverts::Reverts;
use super::{delivered_by, fetched_base, landing, message, newest_base, plan_file, runs};
use crate::error::Result;
use crate::git::{Commit, Repo, branch_ref};
use crate::model::{
    Branch, Change, ChangementState, CommitId, Failure, Mission, Outcome, RepoName, Run, RunId, RunState, Stage,
};
use crate::store::Transaction;

/// Who is named for a change that no one commit explains.
const GIT: &str = "git";

/// Applies whatever happened outside the record: landings that a crash left unrecorded, reverts,
/// hand commits, a rewritten or destroyed branch, or a plan that was edited in place.
pub fn catch_up(home: &Arc<Repo>, transaction: &mut Transaction<'_>) -> Result<()> {
    let mission = transaction.mission();
    if mission.head.end.is_some() {
        return Ok(());
    }
    if mission.head.plan.as_ref() != Some(mission.revision.digest()) && !mission.is_delivered() {
        transaction.observe(GIT, Change::PlanProposed { revision: mission.revision.clone() })?;
    }
    // `sync` and `run` say what is wrong with a merged file that cannot be read.
    if let Ok(Some((by, changes))) = plan_file::merged(home, transaction.mission(), false) {
        changes.into_iter().try_for_each(|change| transaction.observe(&by, change))?;
    }
    for (name, branch) in transaction.mission().head.repos.clone() {
        // One that cannot be opened holds up only what needs it.
        let Some(repo) = branch.tip.as_ref().and_then(|_| home.at(branch.source.as_ref()).ok()) else { continue };
        adopt_amendments(&repo, transaction, &name)?;
        if branch.open_request().is_some() {
            follow(&repo, transaction, &name)?;
            note_merged_request(&repo, transaction, &name)?;
        }
        note_delivery(&repo, transaction, &name)?;
        follow(&repo, transaction, &name)?;
    }
    Ok(())
}

/// An approved branch that the base has taken in, by hand or through a `ship` that was killed.
fn note_delivery(repo: &Repo, transaction: &mut Transaction<'_>, name: &RepoName) -> Result<()> {
    let mission = transaction.mission();
    if let (Stage::Ship, branch @ Branch { base, tip: Some(tip), delivery: None, .. }) =
        (mission.head.stage, &mission.head.repos[name])
        && !branch.is_untouched()
        && branch.open_request().is_none()
        && repo.has_commit(tip)?
        && let Some(base_tip) = repo.read_ref(&branch_ref(base))?
        && repo.read_ref(&branch_ref(&mission.id().branch()))?.is_none_or(|now| now == *tip)
        && let Gap::None(commit) = gap(repo, tip, &base_tip)?
    {
        deliver(repo, transaction, name, commit, None)?;
    }
    Ok(())
}

/// Only the remote's base counts: a merge in this clone may be a trial.
fn note_merged_request(repo: &Repo, transaction: &mut Transaction<'_>, name: &RepoName) -> Result<()> {
    let (mission, branch) = (transaction.mission(), &transaction.mission().head.repos[name]);
    if let (true, Some(tip), Some(base)) =
        (mission.head.stage >= Stage::Validation, &branch.tip, fetched_base(repo, mission.id(), &branch.base)?)
        && let Some(commit) = delivered_by(repo, tip, &base)?
    {
        deliver(repo, transaction, name, commit, None)?;
    }
    Ok(())
}

/// Records that this commit of the base holds the mission branch. `by` is who merged it, if not its committer.
pub fn deliver(
    repo: &Repo,
    transaction: &mut Transaction<'_>,
    name: &RepoName,
    commit: CommitId,
    by: Option<&str>,
) -> Result<()> {
    let (tip, delivery) = (transaction.mission().tip(name).cloned(), repo.commit(&commit)?);
    if let Some(tip) = tip.filter(|tip| commit != *tip && !delivery.parents.contains(tip)) {
        landing::keep_tip(transaction, name, &tip);
    }
    transaction.offer(by.unwrap_or(&delivery.committer), Change::Shipped { repo: name.clone(), commit });
    Ok(())
}

/// Reads the mission branch, or once that is delivered the base.
fn follow(repo: &Repo, transaction: &mut Transaction<'_>, name: &RepoName) -> Result<()> {
    let mission = transaction.mission();
    let (ours, branch) = (&mission.head.repos[name], mission.id().branch());
    let (tip, seen) = match (ours.merged(), &ours.tip) {
        (Some(delivery), _) => (newest_base(repo, mission.id(), &ours.base).ok(), delivery.commit.clone()),
        (None, Some(tip)) if mission.head.end.is_none() => (repo.read_ref(&branch_ref(&branch))?, tip.clone()),
        (None, _) => return Ok(()),
    };
    let (shipped, is_requested) = (ours.merged().is_some(), ours.delivery.is_some());
    if !shipped && tip.as_ref() != Some(&seen) && !repo.has_commit(&seen)? {
        // Another repository may only have been cloned afresh.
        if !name.is_home() {
            return Ok(());
        }
        let report = Failure {
            summary: format!("commit {seen}, the tip of {branch}, is missing from the repository"),
            detail: "What has landed can no longer be told. `git fsck` shows the extent of the damage.".into(),
        };
        return transaction.apply(GIT, Change::Failed { report });
    }
    let Some(tip) = tip.filter(|tip| *tip != seen && (!shipped || repo.has_commit(&seen).unwrap_or(false))) else {
        return Ok(());
    };

    if is_requested && !shipped {
        transaction.apply(GIT, Change::Reopened { repo: name.clone(), tip: seen.clone() })?;
    }
    let commits = new_commits(repo, transaction.mission(), &seen, &tip)?;
    let is_rewritten = !shipped && !commits.iter().any(|(_, commit)| commit.parents.contains(&seen));
    if is_rewritten {
        note_rewrite(repo, transaction, name, &seen, &tip)?;
    }
    let mut reverts = Reverts::new(repo, transaction.mission(), name)?;
    for (id, commit) in &commits {
        let changes = match landing(repo, transaction.mission(), id, commit)? {
            Some(change) => vec![change],
            None => reverts.made_by(transaction.mission(), id, commit)?,
        };
        for change in changes {
            transaction.offer(&commit.committer, change);
        }
        if is_rewritten {
            let restored = reverts.restored_by(transaction.mission(), commit)?;
            restored.into_iter().for_each(|change| transaction.offer(&commit.committer, change));
        }
    }
    if !shipped && transaction.mission().tip(name) != Some(&tip) {
        transaction.apply(&repo.commit(&tip)?.committer, Change::BranchMoved { repo: name.clone(), tip })?;
    }
    Ok(())
}

/// A commit on the branch of a run that waits for a person is that person's amendment.
fn adopt_amendments(repo: &Repo, transaction: &mut Transaction<'_>, name: &RepoName) -> Result<()> {
    let (mission, mut amendments) = (transaction.mission(), Vec::new());
    for run in mission
        .runs
        .values()
        .filter(|run| run.state == RunState::Proposed && run.repo == *name && !run.is_free() && !run.is_working())
    {
        if let Some(commit) = runs::ahead(repo, mission.id(), run)? {
            let by = repo.commit(&commit)?.committer;
            amendments.push((by, Change::Amended { run: run.id.clone(), from: run.commit.clone(), commit }));
        }
    }
    amendments.into_iter().for_each(|(by, change)| transaction.offer(&by, change));
    Ok(())
}

/// What to record of the steps that a runner did not live to see end. No step may be running, and their lanes
/// must have been salvaged.
pub fn interruptions(home: &Arc<Repo>, mission: &Mission) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    for old in mission.runs.values().filter(|run| run.is_working() && mission.holder(run).is_none()) {
        let (mut run, ticket) = (old.clone(), mission.in_force().ticket(&old.ticket));
        if let (Some(tip), true) =
            (mission.tip(&run.repo), ticket.is_some_and(|ticket| ticket.is_worker_step(run.step)))
        {
            runs::follow(&*home.of(mission, &run.repo)?, mission.id(), &mut run, tip)?;
        }
        let Run { id, base, commit, outcome, .. } = run;
        if commit != old.commit {
            changes.push(Change::WorkSaved { run: id.clone(), base, commit, evidence: Vec::new() });
        }
        changes.extend((outcome == Outcome::Running).then_some(Change::RunStopped { run: id }));
    }
    Ok(changes)
}

fn note_rewrite(
    repo: &Repo,
    transaction: &mut Transaction<'_>,
    name: &RepoName,
    seen: &CommitId,
    tip: &CommitId,
) -> Result<()> {
    let lost: HashSet<CommitId> = repo.commits_between(tip, seen)?.into_iter().collect();
    if lost.is_empty() {
        return Ok(());
    }
    let mission = transaction.mission();
    let marks = mission.changements.values().flat_map(|changement| &changement.marks);
    let gone = marks.map(|mark| &mark.commit).filter(|commit| lost.contains(commit)).cloned().collect();
    landing::keep_tip(transaction, name, seen);
    transaction.apply(GIT, Change::BranchRewritten { repo: name.clone(), gone })
}

/// The run that this commit merges, going by its trailers and its second parent.
fn merged_run(mission: &Mission, commit: &Commit) -> Option<RunId> {
    let run = mission.runs.get(&message::run_of(&commit.message, mission.id())?)?;
    (commit.parents.get(1) == Some(&run.commit)).then(|| run.id.clone())
}

/// The commits since `seen`, oldest first, leaving out those inside runs: what a worker writes in
/// a commit message is not to be taken for a revert.
fn new_commits(repo: &Repo, mission: &Mission, seen: &CommitId, tip: &CommitId) -> Result<Vec<(CommitId, Commit)>> {
    let order = repo.commits_between(seen, tip)?;
    let mut unread: HashSet<&CommitId> = order.iter().collect();
    let mut commits = HashMap::new();
    let mut stack = vec![tip.clone()];
    while let Some(id) = stack.pop() {
        if unread.remove(&id) {
            let commit = repo.commit(&id)?;
            let followed = if merged_run(mission, &commit).is_some() { 1 } else { commit.parents.len() };
            stack.extend_from_slice(&commit.parents[..followed]);
            commits.insert(id, commit);
        }
    }
    Ok(order.iter().filter_map(|id| commits.remove_entry(id)).collect())
}

/// Trailers alone land nothing: the commit must be the very one that passed the run's checks.
fn landing(repo: &Repo, mission: &Mission, id: &CommitId, commit: &Commit) -> Result<Option<Change>> {
    let Some(run) = merged_run(mission, commit) else { return Ok(None) };
    let proof = mission.runs.get(&run).and_then(|run| run.proof.as_ref());
    Ok(match mission.changements.get(&run) {
        None => proof.filter(|proof| proof.candidate == *id).map(|_| Change::Landed { run, commit: id.clone() }),
        // It was lost to a rewrite, and is back: restored, amended or rebased with its merges.
        Some(changement) if changement.marks.is_empty() && !repo.changes_of(commit)?.is_empty() => {
            Some(Change::Marked { run, state: ChangementState::Applied, commit: id.clone() })
        }
        Some(_) => None,
    })
}
