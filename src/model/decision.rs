//! Decisions: everything that waits for a person.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::plan::is_default;
use super::text::words;
use super::{Budget, CommitId, DecisionId, Digest, Gate, RunId, Signature, TicketId, Tips};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub id: DecisionId,
    #[serde(flatten)]
    pub cause: Cause,
    pub question: String,
    /// What else it takes to answer, such as the output that led to it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub detail: String,
    /// The likeliest first.
    pub choices: Vec<Choice>,
    pub raised: Timestamp,
    pub open: bool,
    /// Absent from a closed decision that lapsed with its cause.
    #[serde(default, skip_serializing_if = "is_default")]
    pub answer: Option<Answer>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub choice: Choice,
    #[serde(default, skip_serializing_if = "is_default")]
    pub text: String,
    #[serde(flatten)]
    pub signature: Signature,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "cause", rename_all = "snake_case")]
pub enum Cause {
    SuggestionGate {
        digest: Digest,
    },
    RequirementsGate {
        digest: Digest,
    },
    LeadAsks {
        number: u32,
        #[serde(default, skip_serializing_if = "is_default")]
        for_a_tool: bool,
    },
    LeadFailed {
        number: u32,
    },
    PlanGate {
        digest: Digest,
    },
    StageGate {
        after: Gate,
        tips: Tips,
    },
    ReviewGate {
        tips: Tips,
    },
    ReviewFailed {
        tips: Tips,
        request: u32,
    },
    FailedValidation {
        tips: Tips,
        /// The one that the first failure was traced to.
        ticket: Option<TicketId>,
    },
    /// The check with this key fails on the tip, whichever run is added to it.
    RedBase {
        check: String,
        commit: CommitId,
    },
    /// None of the ticket's runs can go on. `run` is the one that speaks for them.
    FailedTicket {
        ticket: TicketId,
        run: RunId,
        number: u32,
    },
    Held {
        hold: HoldKind,
        ticket: TicketId,
        run: RunId,
        number: u32,
    },
    /// A cap is nearly or wholly spent: a ticket's, or the mission's.
    Budget {
        ticket: Option<TicketId>,
        cap: Budget,
        spent: bool,
    },
    SyncConflict {
        /// The dispute's.
        key: Digest,
        ticket: Option<TicketId>,
    },
}

words! {
    HoldKind {
        Gate = "gate",
        Guard = "guard",
        Question = "question",
        Tool = "tool",
        Review = "judge",
    }
}

words! {
    DecisionKind {
        PhaseApproval = "phase_approval",
        RunReview = "run_review",
        ApprovalRequired = "approval_required",
        FailedStep = "failed_step",
        BudgetLimitReached = "budget_limit_reached",
        OrchestratorEscalation = "orchestrator_escalation",
        SyncConflict = "sync_conflict",
    }
}

words! {
    Choice {
        Accept = "accept",
        Reject = "reject",
        Retry = "retry",
        Redirect = "redirect",
        Answer = "answer",
        Skip = "skip",
        Waive = "waive",
        Fix = "fix",
        Revert = "revert",
        Raise = "raise",
        Reduce = "reduce",
        Stop = "stop",
        Cancel = "cancel",
        Ours = "ours",
        Theirs = "theirs",
    }
}

impl Choice {
    /// What must follow the choice, if anything must.
    pub fn argument(self) -> Option<&'static str> {
        match self {
            Self::Redirect => Some("\"INSTRUCTIONS\""),
            Self::Answer => Some("\"TEXT\""),
            Self::Raise => Some("NEW_CAP"),
            Self::Reduce => Some("TICKET…"),
            _ => None,
        }
    }
}

impl Cause {
    pub fn id(&self) -> DecisionId {
        let word = match self {
            Self::SuggestionGate { .. } => "proposal",
            Self::RequirementsGate { .. } => "requirements",
            Self::LeadAsks { for_a_tool: true, .. } => "tool",
            Self::LeadAsks { .. } => "question",
            Self::LeadFailed { .. } | Self::ReviewFailed { .. } => "failed",
            Self::PlanGate { .. } => "plan",
            Self::StageGate { .. } => "gate",
            Self::ReviewGate { .. } => "review",
            Self::FailedValidation { .. } => "validation",
            Self::RedBase { .. } => "red",
            Self::FailedTicket { .. } => "failed",
            Self::Held { hold, .. } => hold.as_ref(),
            Self::Budget { .. } => "budget",
            Self::SyncConflict { .. } => "conflict",
        };
        DecisionId::derive(word, &serde_json::json!(self).to_string())
    }

    pub fn kind(&self) -> DecisionKind {
        match self {
            Self::PlanGate { .. } | Self::StageGate { .. } | Self::ReviewGate { .. } => DecisionKind::PhaseApproval,
            Self::FailedTicket { .. } | Self::FailedValidation { .. } | Self::RedBase { .. } => {
                DecisionKind::FailedStep
            }
            Self::LeadAsks { for_a_tool: true, .. } | Self::Held { hold: HoldKind::Guard | HoldKind::Tool, .. } => {
                DecisionKind::ApprovalRequired
            }
            Self::LeadAsks { .. } => DecisionKind::OrchestratorEscalation,
            Self::LeadFailed { .. } | Self::ReviewFailed { .. } => DecisionKind::FailedStep,
            Self::SuggestionGate { .. } | Self::RequirementsGate { .. } | Self::Held { hold: HoldKind::Gate, .. } => {
                DecisionKind::PhaseApproval
            }
            Self::Held { hold: HoldKind::Question, .. } => DecisionKind::OrchestratorEscalation,
            Self::Held { hold: HoldKind::Review, .. } => DecisionKind::RunReview,
            Self::Budget { .. } => DecisionKind::BudgetLimitReached,
            Self::SyncConflict { .. } => DecisionKind::SyncConflict,
        }
    }

    /// Whether it asks for a verdict on finished work, and not for a way to go on.
    pub fn is_a_result(&self) -> bool {
        matches!(self, Self::ReviewGate { .. } | Self::Held { hold: HoldKind::Review, .. })
    }

    /// Whether the event that leads to it already says as much.
    pub fn speaks_for_itself(&self) -> bool {
        !matches!(
            self,
            Self::StageGate { .. }
                | Self::FailedTicket { .. }
                | Self::Budget { .. }
                | Self::Held { hold: HoldKind::Gate | HoldKind::Review, .. }
        )
    }

    /// Whether the mission as a whole stands at it.
    pub fn is_a_gate(&self) -> bool {
        self.shows_the_plan() || matches!(self, Self::StageGate { .. } | Self::ReviewGate { .. })
    }

    /// Whether it is answered by reading the plan.
    pub fn shows_the_plan(&self) -> bool {
        matches!(self, Self::SuggestionGate { .. } | Self::RequirementsGate { .. } | Self::PlanGate { .. })
    }

    /// Whether a worker that is still running may be waiting for the answer.
    pub fn is_a_question(&self) -> bool {
        matches!(self, Self::LeadAsks { .. } | Self::Held { hold: HoldKind::Question | HoldKind::Tool, .. })
    }

    pub fn is_about_the_plan(&self) -> bool {
        self.shows_the_plan() || matches!(self, Self::LeadAsks { .. } | Self::LeadFailed { .. })
    }

    pub fn ticket(&self) -> Option<&TicketId> {
        match self {
            Self::FailedTicket { ticket, .. } | Self::Held { ticket, .. } => Some(ticket),
            Self::Budget { ticket, .. } | Self::SyncConflict { ticket, .. } | Self::FailedValidation { ticket, .. } => {
                ticket.as_ref()
            }
            _ => None,
        }
    }

    pub fn run(&self) -> Option<&RunId> {
        match self {
            Self::FailedTicket { run, .. } | Self::Held { run, .. } => Some(run),
            _ => None,
        }
    }
}

impl Decision {
    /// The shortest command that gives this answer.
    pub fn command(&self, choice: Choice) -> String {
        let words = match (choice, &self.cause) {
            (Choice::Accept, cause) if cause.is_a_gate() => "approve".to_owned(),
            (Choice::Accept | Choice::Reject, Cause::Held { hold: HoldKind::Review, run, .. }) => {
                format!("{choice} {run}")
            }
            (Choice::Retry | Choice::Skip, Cause::FailedTicket { ticket, .. }) => format!("{choice} {ticket}"),
            (Choice::Redirect, Cause::FailedTicket { ticket, .. }) => format!("retry {ticket}"),
            (Choice::Redirect, cause) if cause.is_about_the_plan() && !cause.is_a_question() => "revise".to_owned(),
            (Choice::Revert, Cause::FailedValidation { ticket: Some(ticket), .. }) => format!("revert {ticket}"),
            (Choice::Cancel, _) => "cancel".to_owned(),
            _ => format!("decide {} {choice}", self.id),
        };
        format!("git mission {words} {}", choice.argument().unwrap_or_default()).trim_end().to_owned()
    }
}
