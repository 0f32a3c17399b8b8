//! Runs, what the runner saw of them, and the changements that they become.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::plan::is_default;
use super::text::{self, words};
use super::{
    BlobId, CheckRef, Choice, CommitId, Conversation, Digest, RepoName, RunId, RunnerId, TicketId, TreeId, Usage,
};
use crate::error::Error;

/// One execution of a ticket, on its own branch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: RunId,
    pub ticket: TicketId,
    #[serde(default, skip_serializing_if = "is_default")]
    pub repo: RepoName,
    pub state: RunState,
    pub outcome: Outcome,
    /// Only under manual acceptance, once it has passed its checks.
    #[serde(default, skip_serializing_if = "is_default")]
    pub review: Option<Review>,
    pub started: Timestamp,
    /// How often its repository's branch had been reopened when it started.
    #[serde(default, skip_serializing_if = "is_default")]
    pub round: u32,
    /// Counts from 1, and goes up each time the run is sent back.
    pub attempt: u32,
    /// The attempts that count against the limit. A conflict does not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spent: u32,
    /// Recoverable failures in a row.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waits: u32,
    /// When its agent is tried again, after a quota stop.
    #[serde(default, skip_serializing_if = "is_default")]
    pub quota: Option<Timestamp>,
    /// Its agent's, for as long as the step is unfinished.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conversation: Option<Conversation>,
    /// The step that it is on, from 0. Past the last, only its checks are left.
    #[serde(default, skip_serializing_if = "is_default")]
    pub step: usize,
    /// A person asked to leave out that step, which may still have to be stopped.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skipping: bool,
    /// The newest commit of the mission branch that its work builds on.
    pub base: CommitId,
    pub commit: CommitId,
    /// Its place in the merge queue. Lower goes first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub queued: Option<u64>,
    /// What went wrong last, until a step has dealt with it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub setback: Option<Setback>,
    /// The summary of its last setback, if that was a conflict. It outlasts the step that resolves it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conflict: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub proof: Option<Proof>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub hold: Option<Hold>,
    /// How often it has waited for a person. This tells its decisions apart.
    #[serde(default, skip_serializing_if = "is_default")]
    pub holds: u32,
    /// What people have told its worker.
    #[serde(default, skip_serializing_if = "is_default")]
    pub instructions: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub answers: Vec<Exchange>,
    /// Whether a person has sent it a message since a worker's step last passed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_news: bool,
    /// The tripped guards that a person accepted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allowed: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub usage: Usage,
    /// What a person said when they rejected it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rejection: String,
    /// The shared runner that last claimed it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub holder: Option<RunnerId>,
    /// Work on it that came too late from another clone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub late: Vec<CommitId>,
}

/// Why a run waits for a person.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "for", rename_all = "snake_case")]
pub enum Hold {
    Gate {
        text: String,
    },
    Guard {
        trips: Vec<String>,
    },
    Question {
        text: String,
        /// Whether it asks leave for a tool call, which `text` then describes.
        #[serde(default, skip_serializing_if = "is_default")]
        for_a_tool: bool,
    },
    OutOfTurns {
        turns: u32,
    },
    Review,
    /// A check of the repository fails on `commit`, which is without this run.
    RedBase {
        check: CheckRef,
        commit: CommitId,
        detail: String,
    },
    /// A person stopped it.
    Stopped {
        by: String,
    },
    /// The machine or the settings failed it. Every other run would meet the same.
    Trouble {
        summary: String,
        detail: String,
    },
}

/// The tripped guards in a sentence, without the part of each that names the content.
pub(super) fn describe_trips(trips: &[String]) -> String {
    text::list(trips.iter().map(|trip| trip.rsplit_once(" (to ").map_or(trip.as_str(), |(what, _)| what)), "and")
}

impl Hold {
    pub(super) fn free_text(&mut self) -> Vec<&mut String> {
        match self {
            Self::Question { text, .. } | Self::Gate { text } | Self::RedBase { detail: text, .. } => vec![text],
            Self::Trouble { summary, detail } => vec![summary, detail],
            Self::Guard { trips } => trips.iter_mut().collect(),
            Self::Review | Self::Stopped { .. } | Self::OutOfTurns { .. } => Vec::new(),
        }
    }
}

impl From<Error> for Hold {
    fn from(error: Error) -> Self {
        let detail = [error.help, error.command].into_iter().flatten().collect::<Vec<_>>().join("\n");
        Self::Trouble { summary: error.message, detail }
    }
}

/// A worker's question, and the answer unless it was skipped.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Exchange {
    pub step: usize,
    pub attempt: u32,
    pub question: String,
    pub answer: Option<String>,
    /// Set if it asked leave for a tool call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allowed: Option<bool>,
    /// Whether the one call that it allows has been let through.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_used: bool,
}

impl Exchange {
    /// `at` is the step and the attempt.
    pub(super) fn new(at: (usize, u32), question: String, for_a_tool: bool, choice: Choice, words: &str) -> Self {
        let answer = (!words.is_empty()).then(|| words.to_owned());
        let allowed = for_a_tool.then_some(choice == Choice::Accept);
        Self { step: at.0, attempt: at.1, question, answer, allowed, is_used: false }
    }
}

words! {
    Review {
        Pending = "pending",
        /// Someone has commented on it.
        InReview = "in_review",
        Approved = "approved",
        Rejected = "rejected",
        /// Withdrawn without a verdict.
        Cancelled = "cancelled",
    }
}

words! {
    RunState {
        Proposed = "proposed",
        Accepted = "accepted",
        Rejected = "rejected",
    }
}

words! {
    Outcome {
        Running = "running",
        Passed = "passed",
        Failed = "failed",
        Stopped = "stopped",
    }
}

impl Run {
    /// A command that keeps exiting with 75 is tried this often before a person is asked.
    pub const MOST_WAITS: u32 = 12;

    /// Whether it has neither been judged nor failed.
    pub fn is_open(&self) -> bool {
        self.state == RunState::Proposed && self.outcome != Outcome::Failed
    }

    /// Whether it was stopped short, and goes on only on `retry`.
    pub fn is_halted(&self) -> bool {
        matches!(self.hold, Some(Hold::Stopped { .. } | Hold::Trouble { .. } | Hold::OutOfTurns { .. }))
    }

    pub fn is_in_trouble(&self) -> bool {
        matches!(self.hold, Some(Hold::Trouble { .. }))
    }

    /// Whether it is on its way, though it may be waiting for an answer.
    pub fn is_live(&self) -> bool {
        self.is_open() && !self.is_halted()
    }

    /// Whether the runner can take it further now.
    pub fn is_free(&self) -> bool {
        self.is_open() && self.hold.is_none()
    }
}

/// The one commit that a run may land as, because its checks passed on that commit's tree.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Proof {
    pub candidate: CommitId,
    pub tree: TreeId,
    pub plan: Digest,
    /// The run adds nothing, so `candidate` is the tip itself and there will be no changement.
    #[serde(default, skip_serializing_if = "is_default")]
    pub empty: bool,
    /// False while a person has yet to accept the run.
    pub may_land: bool,
    /// The keys of the checks that passed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub checks: Vec<String>,
    /// The keys of the checks whose `paths` the run does not change. Validation runs them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skipped_checks: Vec<String>,
}

/// Why an attempt did not land.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Setback {
    pub kind: SetbackKind,
    pub summary: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub detail: String,
    /// The check that failed, if one did.
    #[serde(default, skip_serializing_if = "is_default")]
    pub check: Option<CheckRef>,
}

impl Setback {
    pub fn new(kind: SetbackKind, summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { kind, summary: summary.into(), detail: detail.into(), check: None }
    }
}

words! {
    SetbackKind {
        /// A worker or a `run:` step exited with an error.
        Step = "step",
        Check = "check",
        Unchanged = "unchanged",
        Conflict = "conflict",
        /// A worker left a conflict unresolved, or dropped lines that had merged cleanly.
        Unresolved = "unresolved",
        /// A worker or a `run:` step exited with 75, or an agent crashed or met a rate limit.
        Recoverable = "recoverable",
        /// A person sent the work back.
        Redirected = "redirected",
    }
}

/// What the runner saw of one command.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub name: String,
    pub command: String,
    /// The tree that the lane held when the command started.
    pub tree: TreeId,
    pub exit: Exit,
    pub millis: u64,
    /// The end of standard output and standard error, as they came.
    #[serde(default, skip_serializing_if = "is_default")]
    pub output: String,
    /// What the runner can add, such as why a write was refused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub note: String,
    /// Only validation keeps these.
    #[serde(default, skip_serializing_if = "is_default")]
    pub artifacts: Vec<Artifact>,
}

/// A file that a check wrote.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Artifact {
    pub path: String,
    pub bytes: u64,
    pub blob: BlobId,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    TimedOut,
    Stalled,
    Stopped,
    NotStarted,
    /// An agent could not finish its turn. The evidence's note says why.
    CutShort,
    /// As a shell reports it: 128 plus the number for a signal.
    #[serde(untagged)]
    Code(i32),
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(0) => f.write_str("passed"),
            Self::Code(code) => write!(f, "failed with status {code}"),
            Self::TimedOut => f.write_str("timed out"),
            Self::Stalled => f.write_str("stalled, with no output or activity,"),
            Self::Stopped => f.write_str("was stopped"),
            Self::CutShort => f.write_str("was cut short"),
            Self::NotStarted => f.write_str("could not start"),
        }
    }
}

impl Evidence {
    pub fn passed(&self) -> bool {
        self.exit == Exit::Code(0)
    }

    /// Whether the shell could not find or start the command.
    pub fn never_began(&self) -> bool {
        matches!(self.exit, Exit::Code(126 | 127))
    }

    /// 75 is `EX_TEMPFAIL`.
    pub fn is_recoverable(&self) -> bool {
        self.exit == Exit::Code(75)
    }

    pub fn summary(&self) -> String {
        match self.exit {
            Exit::NotStarted => format!("{} {}", self.name, self.exit),
            exit => format!("{} {exit} after {}", self.name, text::duration(self.millis)),
        }
    }

    /// The command and its output, as a terminal would have shown them.
    pub fn transcript(&self) -> String {
        format!("$ {}\n{}\n{}", self.command.trim_end(), self.output.trim_end(), self.note).trim_end().to_owned()
    }

    /// For a failure that is no fault of the run.
    pub fn trouble(&self) -> Hold {
        Hold::Trouble { summary: self.summary(), detail: self.transcript() }
    }

    pub fn setback(&self, kind: SetbackKind) -> Setback {
        Setback::new(kind, self.summary(), self.transcript())
    }
}

/// The merge commit that accepted a run onto the mission branch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Changement {
    pub ticket: TicketId,
    pub run: RunId,
    #[serde(default, skip_serializing_if = "is_default")]
    pub repo: RepoName,
    pub commit: CommitId,
    pub state: ChangementState,
    /// Its place among the mission's changements. Lower landed first.
    pub order: u64,
    /// Each commit on the branch that applied or reverted it, oldest first, from `commit` on.
    /// Empty when the branch was rewritten without it.
    pub marks: Vec<Mark>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub commit: CommitId,
    pub state: ChangementState,
}

words! {
    ChangementState {
        Applied = "applied",
        Reverted = "reverted",
    }
}

impl ChangementState {
    pub fn opposite(self) -> Self {
        match self {
            Self::Applied => Self::Reverted,
            Self::Reverted => Self::Applied,
        }
    }
}

impl Changement {
    pub fn is_applied(&self) -> bool {
        self.state == ChangementState::Applied
    }
}
