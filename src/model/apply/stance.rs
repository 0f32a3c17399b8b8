//! What a person's verdict comes to, however it was typed, and which two cannot both hold.

use crate::model::{Cause, Change, Choice, FindingId, HoldKind, Mission, Review, RunState, TicketId, TicketState};

#[derive(Clone, PartialEq)]
pub(super) enum Topic {
    Plan,
    Ticket(TicketId),
    Finding(FindingId),
}

#[derive(Clone, PartialEq)]
pub(super) struct Stance {
    pub topic: Topic,
    pub verdict: Change,
    /// The question, if it is an answer to a worker's.
    question: Option<Cause>,
}

impl Stance {
    /// `mission` is one that the change has been applied to.
    pub fn of(mission: &Mission, change: &Change) -> Option<Self> {
        let mut question = None;
        let verdict = match change {
            Change::Drafted { revision, .. } => Change::PlanProposed { revision: revision.clone() },
            Change::Decided { decision, choice, text } => {
                let (decision, text) = (mission.decisions.get(decision)?, text.clone());
                match (&decision.cause, choice) {
                    (Cause::Held { hold: HoldKind::Question | HoldKind::Tool, ticket, .. }, _) => {
                        question = Some(decision.cause.clone());
                        let answer = if text.is_empty() { choice.to_string() } else { text };
                        Change::Told {
                            ticket: ticket.clone(),
                            text: format!("{}\nThe answer: {answer}", decision.question),
                        }
                    }
                    (Cause::Held { run, .. }, Choice::Reject) => Change::Rejected { run: run.clone(), comment: text },
                    (Cause::Held { hold: HoldKind::Review, run, .. }, Choice::Accept) => {
                        Change::Accepted { run: run.clone() }
                    }
                    (Cause::Held { ticket, .. } | Cause::FailedTicket { ticket, .. }, Choice::Skip) => {
                        Change::Skipped { ticket: ticket.clone() }
                    }
                    (
                        Cause::Held { ticket, .. } | Cause::FailedTicket { ticket, .. },
                        Choice::Retry | Choice::Redirect,
                    ) => Change::Retried { ticket: ticket.clone(), instructions: text },
                    (cause, Choice::Redirect) if cause.shows_the_plan() => {
                        Change::Revised { part: mission.part_at_hand(), feedback: text }
                    }
                    _ => return None,
                }
            }
            change => change.clone(),
        };
        let topic = match &verdict {
            Change::PlanProposed { .. } | Change::PlanApproved { .. } | Change::Revised { .. } => Topic::Plan,
            Change::Skipped { ticket } | Change::Retried { ticket, .. } => Topic::Ticket(ticket.clone()),
            Change::Told { ticket, .. } if question.is_some() => Topic::Ticket(ticket.clone()),
            Change::Accepted { run } | Change::Rejected { run, .. } => {
                Topic::Ticket(mission.runs.get(run)?.ticket.clone())
            }
            Change::Triaged { finding, .. } => Topic::Finding(finding.clone()),
            _ => return None,
        };
        Some(Self { topic, verdict, question })
    }

    pub fn ticket(&self) -> Option<&TicketId> {
        if let Topic::Ticket(ticket) = &self.topic { Some(ticket) } else { None }
    }

    pub fn agrees_with(&self, other: &Self) -> bool {
        match (&self.verdict, &other.verdict) {
            (Change::PlanApproved { digest, .. }, Change::PlanApproved { digest: other, .. }) => digest == other,
            _ => self == other,
        }
    }

    pub fn opposes(&self, other: &Self) -> bool {
        let one_way = |a: &Self, b: &Self| match (&a.verdict, &b.verdict) {
            (Change::PlanProposed { .. }, Change::PlanProposed { .. }) => true,
            (Change::Skipped { .. }, Change::Retried { .. } | Change::Accepted { .. }) => true,
            (Change::Accepted { run }, Change::Accepted { run: other }) => run != other,
            (Change::Accepted { run }, Change::Rejected { run: other, .. }) => run == other,
            (Change::Triaged { state, .. }, Change::Triaged { state: other, .. }) => state != other,
            _ => a.question.is_some() && a.question == b.question,
        };
        self.topic == other.topic && !self.agrees_with(other) && (one_way(self, other) || one_way(other, self))
    }

    /// Whether the mission is already as this would have it.
    pub fn holds_in(&self, mission: &Mission) -> bool {
        let run = |id| mission.runs.get(id);
        match &self.verdict {
            Change::PlanApproved { digest, .. } => mission.head.approval.as_ref().is_some_and(|it| it.of == *digest),
            Change::Skipped { ticket } => {
                !mission.ticket_state(ticket).can_skip() && mission.ticket_state(ticket) != TicketState::Completed
            }
            Change::Retried { ticket, instructions } => {
                instructions.is_empty() && mission.ticket_state(ticket).can_skip()
            }
            Change::Rejected { run: id, .. } => run(id).is_some_and(|run| run.state == RunState::Rejected),
            Change::Accepted { run: id } => {
                run(id).is_some_and(|run| run.review == Some(Review::Approved) && run.state != RunState::Rejected)
            }
            _ => false,
        }
    }
}
