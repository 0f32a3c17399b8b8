//! What happened on the mission branch. The branch is the truth, and the record follows it.

use super::runs::{put, take};
use super::tickets::conclude;
use super::{Applied, edit_progress};
use crate::model::{
    Changement, ChangementState, CommitId, Hold, Mark, Mission, RepoName, Run, RunId, RunState, TicketId, TicketState,
    Validation,
};

/// Applies to a rejected run too: `skip` may arrive just as the runner moves the branch.
pub(super) fn land(mission: &mut Mission, id: &RunId, commit: &CommitId) -> Applied {
    let run = mission.runs.get(id).filter(|run| run.state != RunState::Accepted);
    let proved = run.and_then(|run| Some((run.clone(), run.proof.clone()?))).filter(|(run, proof)| {
        let is_current = run.is_free() && mission.tip(&run.repo) == Some(commit);
        proof.candidate == *commit && proof.may_land && (!proof.empty || is_current)
    });
    let Some((run, proof)) = proved else {
        return Err(mission.refuse(format!("run {id} has not passed its checks as {}", commit.short())));
    };
    let repo = run.repo.clone();
    accept(mission, run, commit, proof.empty);
    set_tip(mission, &repo, commit)
}

/// It is on another clone's branch, whatever has become of it here. `there` is the run as that clone has it.
pub(super) fn land_from_elsewhere(mission: &mut Mission, there: &Run, commit: &CommitId) {
    let (usage, mut late) = mission.runs.get(&there.id).map(|run| (run.usage, run.late.clone())).unwrap_or_default();
    late.retain(|late| *late != there.commit);
    accept(
        mission,
        Run { usage, late, ..there.clone() },
        commit,
        there.proof.as_ref().is_some_and(|proof| proof.empty),
    );
    let _ = moved(mission, &there.repo, commit);
}

fn accept(mission: &mut Mission, run: Run, commit: &CommitId, is_empty: bool) {
    let (id, ticket, repo) = (run.id.clone(), run.ticket.clone(), run.repo.clone());
    mission.runs.insert(id.clone(), Run { state: RunState::Accepted, queued: None, hold: None, ..run });
    conclude(mission, &ticket, TicketState::Completed);
    edit_progress(mission, &ticket, |progress| progress.instructions.clear());
    if !is_empty {
        build_on(mission, &repo, mission.in_force().ticket(&ticket).and_then(|ticket| ticket.merges.clone()));
        let state = ChangementState::Applied;
        mission.head.sequence += 1;
        let (order, marks) = (mission.head.sequence, vec![Mark { commit: commit.clone(), state }]);
        mission.changements.insert(
            id.clone(),
            Changement { ticket, run: id.clone(), repo: repo.clone(), commit: commit.clone(), state, order, marks },
        );
    }
}

/// What was delivered is no longer all of it.
pub(super) fn joined(mission: &mut Mission, repo: &RepoName, tip: &CommitId, built_on: &[CommitId]) -> Applied {
    let Some(branch) = mission.head.repos.get_mut(repo) else {
        return Err(mission.refuse(format!("it has no repository {repo}")));
    };
    branch.built_on = built_on.to_vec();
    if branch.tip.as_ref() == Some(tip) {
        return Ok(());
    }
    branch.delivery = None;
    set_tip(mission, repo, tip)
}

fn build_on(mission: &mut Mission, repo: &RepoName, base: Option<CommitId>) {
    mission.head.repos.get_mut(repo).into_iter().for_each(|branch| branch.built_on.extend(base.clone()));
}

pub(super) fn mark(mission: &mut Mission, run: &RunId, state: ChangementState, commit: &CommitId) -> Applied {
    let is_news = |changement: &&Changement| changement.marks.iter().all(|mark| mark.commit != *commit);
    let Some(mut changement) = mission.changements.get(run).filter(is_news).cloned() else {
        return Err(mission.refuse(format!("{} says nothing new of a changement of run {run}", commit.short())));
    };
    changement.marks.push(Mark { commit: commit.clone(), state });
    follow_marks(mission, changement);
    Ok(())
}

pub(super) fn moved(mission: &mut Mission, repo: &RepoName, tip: &CommitId) -> Applied {
    if mission.head.repos.get(repo).is_none_or(|branch| branch.tip.is_none() || branch.delivery.is_some()) {
        return Err(mission.refuse("its branch is not being followed"));
    }
    set_tip(mission, repo, tip)
}

/// What was known of the old tip no longer holds, so runs that found it red try again.
fn set_tip(mission: &mut Mission, repo: &RepoName, tip: &CommitId) -> Applied {
    mission.head.repos.get_mut(repo).into_iter().for_each(|branch| branch.tip = Some(tip.clone()));
    mission.head.validation = Validation::default();
    mission.head.passed.clear();
    mission.head.red_bases.remove(repo);
    let found_it_red = |run: &&Run| matches!(run.hold, Some(Hold::RedBase { .. }));
    let waiting: Vec<_> =
        mission.runs.values().filter(found_it_red).flat_map(|run| take(mission, &run.id, Run::is_live)).collect();
    waiting.into_iter().try_for_each(|(mut run, ticket)| {
        run.release(mission, &ticket);
        put(mission, run)
    })
}

pub(super) fn rewritten(mission: &mut Mission, repo: &RepoName, gone: &[CommitId]) -> Applied {
    let lost_a_mark = |changement: &&Changement| changement.marks.iter().any(|mark| gone.contains(&mark.commit));
    let affected: Vec<Changement> = mission.changements.values().filter(lost_a_mark).cloned().collect();
    for mut changement in affected {
        changement.marks.retain(|mark| !gone.contains(&mark.commit));
        follow_marks(mission, changement);
    }
    // These runs hold the commits that were taken away, and merging one would bring them back.
    let unfinished: Vec<TicketId> = mission
        .runs
        .values()
        .filter(|run| run.state == RunState::Proposed && run.repo == *repo)
        .map(|run| run.ticket.clone())
        .collect();
    for ticket in unfinished {
        conclude(mission, &ticket, TicketState::Pending);
    }
    Ok(())
}

/// The review and approvals carry over to the merge; validation does not.
pub(super) fn updated(
    mission: &mut Mission,
    repo: &RepoName,
    from: &CommitId,
    tip: &CommitId,
    base: &CommitId,
) -> Applied {
    let passed = mission.head.passed.clone();
    moved(mission, repo, tip)?;
    mission.head.passed = passed;
    build_on(mission, repo, Some(base.clone()));
    let approved = mission.head.review.as_mut().map(|review| &mut review.of);
    let reviewed = mission.head.reviewing.last.as_mut().map(|last| &mut last.tips);
    let named = approved.into_iter().chain(reviewed).filter_map(|tips| tips.0.get_mut(repo));
    named.filter(|commit| *commit == from).for_each(|commit| *commit = tip.clone());
    Ok(())
}

/// Gives the changement the state of its last mark, and its ticket the state that follows.
fn follow_marks(mission: &mut Mission, mut changement: Changement) {
    let was = changement.state;
    changement.state = changement.marks.last().map_or(ChangementState::Reverted, |mark| mark.state);
    let (ticket, now) = (changement.ticket.clone(), changement.state);
    mission.changements.insert(changement.run.clone(), changement);
    if now == was {
        return;
    }
    if now == ChangementState::Applied {
        conclude(mission, &ticket, TicketState::Completed);
    } else if mission.ticket_state(&ticket) == TicketState::Completed && !mission.has_applied_changement(&ticket) {
        edit_progress(mission, &ticket, |progress| progress.state = TicketState::Reverted);
    }
}
