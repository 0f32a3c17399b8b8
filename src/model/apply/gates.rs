//! The plan gate, validation, the review gate and delivery.

use std::sync::Arc;

use super::questions::answer;
use super::{Applied, edit_progress, tickets};
use crate::model::mission::Approver;
use crate::model::{
    Branch, Budget, Cause, Choice, CommitId, Delivery, Digest, Effect, Mission, Neighbour, Red, Refusal, RepoName,
    RequestState, Revision, Signature, Stage, TicketState, Tips, Validation, Verdict,
};

/// Nothing is reset yet, so going back to the approved revision costs no work.
pub(super) fn propose(mission: &mut Mission, revision: &Arc<Revision>) -> Applied {
    mission.require_open()?;
    let approved = if mission.is_approved() { Some(mission.revision.clone()) } else { mission.superseded.take() };
    mission.revision = revision.clone();
    mission.superseded = approved.filter(|_| !mission.is_approved());
    mission.head.plan = Some(revision.digest().clone());
    mission.head.validation = Validation::default();
    mission.head.review = None;
    mission.head.passed.clear();
    mission.head.red_bases.clear();
    Ok(())
}

pub(super) fn approve_plan(mission: &mut Mission, digest: &Digest, start: &Tips, by: &Signature) -> Applied {
    mission.require_open()?;
    if mission.is_being_planned() {
        return Err(mission.refuse("its plan is being drafted"));
    }
    if mission.is_approved() {
        return Err(mission.refuse("its plan is already approved"));
    }
    if digest != mission.revision.digest() {
        return Err(mission.refuse("its plan has changed since it was shown"));
    }
    let mut repos = mission.revision.plan().repos().chain([RepoName::home()]);
    if let Some(repo) = repos.find(|repo| mission.tip(repo).or(start.0.get(repo)).is_none()) {
        return Err(mission.refuse(format!("its branch has nowhere to start in {repo}")));
    }
    drop(repos);
    let old_bases = mission.in_force().settings().repos.clone();
    answer(mission, |cause| matches!(cause, Cause::PlanGate { .. }), Choice::Accept, "", by);
    if let Some(old) = mission.superseded.take() {
        if old.plan().requirements != mission.revision.plan().requirements {
            mission.head.reviewing.requests += 1;
        }
        if old.plan().budget != mission.revision.plan().budget {
            mission.head.raised = Budget::default();
        }
        for ticket in mission.effects(&old) {
            let is_finished =
                matches!(mission.ticket_state(&ticket.id), TicketState::Completed | TicketState::Reverted);
            if matches!(ticket.effect, Effect::Reset | Effect::Removed) && !is_finished {
                tickets::conclude(mission, &ticket.id, TicketState::Pending);
                edit_progress(mission, &ticket.id, |progress| {
                    (progress.raised, progress.instructions) = Default::default()
                });
            }
        }
    }
    mission.previous = None;
    mission.head.approval = Some(Verdict { of: digest.clone(), signature: by.clone() });
    for (name, neighbour) in mission.revision.clone().settings().repos.iter() {
        let Neighbour { source, base, .. } = neighbour.clone();
        let is_rebased = old_bases.get(name).is_some_and(|old| old.base != base);
        let branch = mission.head.repos.entry(name.clone()).or_insert_with(|| Branch::new(None, base.clone()));
        branch.source = Some(source);
        if is_rebased {
            branch.base = base;
        }
    }
    for (name, branch) in &mut mission.head.repos {
        if let (None, Some(start)) = (&branch.tip, start.0.get(name)) {
            (branch.tip, branch.built_on) = (Some(start.clone()), vec![start.clone()]);
        }
    }
    Ok(())
}

pub(super) fn validate(mission: &mut Mission, tips: &Tips, plan: &Digest, failures: &[Red]) -> Applied {
    if mission.is_over()
        || mission.head.stage != Stage::Validation
        || *tips != mission.tips()
        || plan != mission.revision.digest()
    {
        return Err(mission.refuse(format!("it is no longer waiting for {tips} to be validated")));
    }
    let mut failures = failures.to_vec();
    failures.sort_by_key(|red| mission.blamed(red).is_none());
    mission.head.validation.failures = failures;
    mission.head.validation.finished = true;
    mission.head.reviewing.reading = None;
    Ok(())
}

pub(super) fn approve_review(mission: &mut Mission, tips: &Tips, by: &Signature) -> Applied {
    mission.require_validated()?;
    if mission.head.stage == Stage::Ship {
        return Err(mission.refuse("its review is already approved"));
    }
    if mission.is_review_due() {
        return Err(mission.refuse("it has not been reviewed since it last changed"));
    }
    if *tips != mission.tips() {
        return Err(mission.refuse(format!("its branch is no longer at {tips}")));
    }
    give_approval(mission, by);
    Ok(())
}

fn give_approval(mission: &mut Mission, by: &Signature) {
    answer(mission, Cause::is_a_gate, Choice::Accept, "", by);
    mission.head.review = Some(Verdict { of: mission.tips(), signature: by.clone() });
    if mission.head.approvers.last().is_none_or(|last| last.up_to < mission.head.sequence) {
        mission.head.approvers.push(Approver { up_to: mission.head.sequence, signature: by.clone() });
    }
}

fn undelivered<'a>(mission: &'a mut Mission, repo: &RepoName) -> Result<&'a mut Branch, Refusal> {
    mission.require_shippable()?;
    if mission.head.repos.get(repo).is_none_or(|branch| branch.delivery.is_some()) {
        return Err(mission.refuse(format!("it has nothing to ship in {repo}")));
    }
    Ok(mission.head.repos.get_mut(repo).expect("it was just found"))
}

pub(super) fn retarget(mission: &mut Mission, repo: &RepoName, base: &str) -> Applied {
    undelivered(mission, repo).map(|branch| branch.base = base.to_owned())
}

/// A pull request that was merged is a fact, and merging it was the approval if there was none.
pub(super) fn ship(mission: &mut Mission, repo: &RepoName, commit: &CommitId, by: &Signature) -> Applied {
    let is_requested = mission.head.repos.get(repo).is_some_and(|branch| branch.open_request().is_some());
    if !is_requested || mission.head.end.is_some() || mission.head.stage < Stage::Validation {
        undelivered(mission, repo)?;
    }
    deliver(mission, repo, commit, by);
    Ok(())
}

/// Whether what another clone has shipped is all that there is here.
pub(super) fn could_have_shipped(mission: &Mission, there: &Mission, repo: &RepoName) -> bool {
    mission
        .head
        .repos
        .get(repo)
        .is_some_and(|branch| branch.merged().is_none() && branch.tip.as_ref() == there.tip(repo))
        && mission.head.end.as_ref().is_none_or(|end| !end.fatal)
        && mission.is_approved()
        && !mission.has_work()
}

pub(super) fn deliver(mission: &mut Mission, repo: &RepoName, commit: &CommitId, by: &Signature) {
    let Some(branch) = mission.head.repos.get_mut(repo) else { return };
    let is_requested = branch.open_request().is_some();
    branch.delivery = Some(Delivery { commit: commit.clone(), signature: by.clone() });
    branch.request.iter_mut().filter(|request| request.is_open()).for_each(|it| it.state = RequestState::Merged);
    if mission.head.repos.values().all(|branch| branch.delivery.is_some() || branch.is_untouched()) {
        for branch in mission.head.repos.values_mut().filter(|branch| is_requested && branch.delivery.is_none()) {
            branch.delivery = branch.tip.clone().map(|commit| Delivery { commit, signature: by.clone() });
        }
        if !mission.is_reviewed() {
            give_approval(mission, by);
        }
    }
}
