//! Opening a dispute between two clones, and settling it.

use super::runs::{put, take};
use super::{Applied, gates, planning, review, tickets};
use crate::model::{Change, Choice, Digest, Dispute, Matter, Mission, Review, Run, RunState, Signature, TicketState};

pub(super) fn open(mission: &mut Mission, dispute: &Dispute) -> Applied {
    if mission.head.disputes.contains(dispute) {
        return Err(mission.refuse("that conflict is known"));
    }
    mission.head.disputes.push(dispute.clone());
    Ok(())
}

/// Whatever `ours` does to the branch has been done.
pub(super) fn settle(mission: &mut Mission, key: &Digest, choice: Choice, by: &Signature) -> Applied {
    let Some(dispute) = mission.head.disputes.iter().find(|dispute| dispute.key() == *key).cloned() else {
        return Err(mission.refuse("that conflict is settled"));
    };
    if let (Choice::Ours, Matter::Verdict { remedy, .. }) = (choice, &dispute.matter) {
        if dispute.unseats().is_some_and(|ticket| mission.has_applied_changement(ticket)) {
            return Err(mission.refuse("a revert is a commit, which must be made first"));
        }
        remedy.iter().try_for_each(|verdict| insist(mission, verdict, dispute.accepted(), by))?;
    }
    mission.head.disputes.retain(|other| *other != dispute);
    Ok(())
}

/// Gives a verdict over whatever has been said since.
fn insist(mission: &mut Mission, verdict: &Change, accepted: Option<&Run>, by: &Signature) -> Applied {
    match verdict {
        Change::PlanProposed { revision } => planning::take_over(mission, revision),
        Change::PlanApproved { digest, start } if !mission.is_approved() => {
            gates::approve_plan(mission, digest, start, by)
        }
        Change::Revised { part, feedback } => planning::revise(mission, *part, feedback, by),
        Change::Triaged { finding, state, note } => review::triage(mission, finding, *state, note, by),
        Change::Skipped { ticket } => {
            tickets::conclude(mission, ticket, TicketState::Skipped);
            Ok(())
        }
        Change::Told { ticket, text } | Change::Retried { ticket, instructions: text } => {
            match mission.ticket_state(ticket) == TicketState::Pending && text.is_empty() {
                true => Ok(()),
                false => tickets::tell(mission, ticket, text).or_else(|_| tickets::retry(mission, ticket, text, by)),
            }
        }
        Change::Rejected { run, comment } if mission.runs.get(run).is_some_and(|it| it.state == RunState::Proposed) => {
            tickets::reject(mission, run, comment, by)
        }
        Change::Accepted { run } if let Some(Run { base, commit, step, .. }) = accepted.cloned() => {
            let (run, ticket) = take(mission, run, |run| run.state != RunState::Accepted)?;
            let mut run = Run { base, commit, step, setback: None, ..run };
            tickets::conclude(mission, &ticket.id, TicketState::InProgress);
            run.release(mission, &ticket);
            put(
                mission,
                Run { state: RunState::Proposed, review: Some(Review::Approved), rejection: String::new(), ..run },
            )
        }
        _ => Ok(()),
    }
}
