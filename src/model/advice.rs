//! What a person may do from here, and the refusal when they try something else.

use super::{Cause, ChangementState, DecisionKind, FindingState, Mission, MissionState, Stage, TicketState, text};
use crate::error::Error;

/// A move that the mission's state does not allow. The mission is unchanged.
#[derive(Debug, Clone)]
pub struct Refusal(pub Error);

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        refusal.0
    }
}

const ALLOWED: &str = "from here you can";

impl Mission {
    /// The one command that gets the mission further.
    pub fn next_command(&self) -> String {
        let words = match (self.state(), self.agenda().first()) {
            (MissionState::Failed | MissionState::Cancelled, _) => &format!("new --from {}", self.id()),
            (MissionState::Completed | MissionState::Decomposed, _) if self.has_open_request() => "sync",
            (MissionState::Completed, _) => "new \"GOAL\"",
            (MissionState::Paused, _) => "resume",
            (state, _) if state.is_moving() => "run",
            (MissionState::PendingReview, _) if let Some(finding) = self.blocker().filter(|_| self.is_ready()) => {
                &format!("fix {}", finding.id)
            }
            (_, Some(decision)) => return decision.command(decision.choices[0]),
            (_, None) if self.head.plan_request.is_some() || self.home().request.is_some() => "ship --pr",
            (_, None) => "ship --merge",
        };
        format!("git mission {words}")
    }

    /// The commands that would change the mission and would not be refused.
    pub fn allowed(&self) -> Vec<&'static str> {
        match self.state() {
            MissionState::Failed | MissionState::Cancelled => return vec!["start again from it", "delete it"],
            MissionState::Completed => return vec!["retry", "revert", "fix", "start a new mission"],
            MissionState::AwaitingApproval | MissionState::Decomposed => {
                return vec!["approve", "revise", "change the plan", "cancel"];
            }
            MissionState::Pending | MissionState::Planning => {
                return vec!["run", "revise", "give a plan yourself", "cancel"];
            }
            _ => {}
        }
        let (states, is_under_way) = (self.ticket_states(), self.is_approved() && !self.is_being_planned());
        let any_ticket = |test: fn(TicketState) -> bool| is_under_way && states.iter().copied().any(test);
        let any_changement =
            |state| is_under_way && self.changements.values().any(|changement| changement.state == state);
        let any_decision = |test: fn(&Cause) -> bool| self.open_decisions().any(|decision| test(&decision.cause));
        let to_judge = any_decision(|cause| cause.kind() == DecisionKind::RunReview);
        let commands = [
            ("resume", self.head.paused),
            ("approve", any_decision(Cause::is_a_gate)),
            ("revise", self.is_being_planned()),
            ("ship", self.is_ready() && self.head.stage == Stage::Ship && self.head.disputes.is_empty()),
            ("run", self.can_run()),
            ("fix", is_under_way && self.findings.values().any(|finding| finding.state == FindingState::Open)),
            ("accept", to_judge),
            ("reject", to_judge),
            ("decide", any_decision(|cause| !cause.is_a_result())),
            ("retry", any_ticket(TicketState::can_retry)),
            ("skip", any_ticket(TicketState::can_skip)),
            ("revert", any_changement(ChangementState::Applied)),
            ("reapply", any_changement(ChangementState::Reverted)),
            ("pause", self.can_run()),
            ("cancel", true),
        ];
        commands.into_iter().filter_map(|(command, allowed)| allowed.then_some(command)).collect()
    }

    pub fn refuse(&self, reason: impl std::fmt::Display) -> Refusal {
        Refusal(
            Error::new(format!("{} is {}: {reason}", self.id(), self.state()))
                .help(format!("{ALLOWED} {}", text::list(self.allowed(), "or")))
                .command(self.next_command()),
        )
    }

    /// A refusal from a transaction that had reopened it and was then dropped, reworded for the mission as it is.
    pub fn restate(&self, error: Error) -> Error {
        let reason = error.message.strip_prefix(&format!("{} is ", self.id())).and_then(|rest| rest.split_once(": "));
        let Some(Refusal(now)) = reason.filter(|_| self.is_delivered()).map(|(_, reason)| self.refuse(reason)) else {
            return error;
        };
        if error.help.as_ref().is_some_and(|help| help.starts_with(ALLOWED)) {
            now
        } else {
            Error { message: now.message, ..error }
        }
    }
}
