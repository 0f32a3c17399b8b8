//! The lead's part: drafting the requirements, and then the tickets.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::plan::is_default;
use super::text::words;
use super::{CommentId, Conversation, Exchange, Hold, Mission, RepoName, Usage};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Planning {
    /// `None` once there is a whole plan, approved or not.
    #[serde(skip_serializing_if = "is_default")]
    pub phase: Option<Phase>,
    /// How many drafts have been asked for. A result counts only for the last.
    pub requests: u32,
    /// How often the lead has waited for a person. This tells its decisions apart.
    #[serde(skip_serializing_if = "is_default")]
    pub holds: u32,
    /// What was said of the tickets before the requirements were sent back.
    #[serde(skip_serializing_if = "is_default")]
    pub put_by: String,
    /// Each has the number of its request as its attempt.
    #[serde(skip_serializing_if = "is_default")]
    pub answers: Vec<Exchange>,
    #[serde(skip_serializing_if = "is_default")]
    pub conversation: Option<Conversation>,
    /// What the lead has spent, in chat too.
    #[serde(skip_serializing_if = "is_default")]
    pub usage: Usage,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "a mission has one")]
pub enum Phase {
    /// An agent has proposed the goal, which waits for approval.
    Suggested,
    Drafting(Request),
    /// The requirements wait for approval.
    Gate,
}

/// What the lead has been asked to draft.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub part: Part,
    #[serde(default, skip_serializing_if = "is_default")]
    pub feedback: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub comments: Vec<CommentId>,
    /// The prompt, if a person has edited it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prompt: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub started: bool,
    /// When the lead is tried again, after a quota stop.
    #[serde(default, skip_serializing_if = "is_default")]
    pub quota: Option<Timestamp>,
    /// A question or trouble.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hold: Option<Hold>,
}

words! {
    Part {
        Requirements = "requirements",
        Tickets = "tickets",
    }
}

impl Request {
    pub fn new(part: Part) -> Self {
        Self {
            part,
            feedback: String::new(),
            comments: Vec::new(),
            prompt: None,
            started: false,
            quota: None,
            hold: None,
        }
    }

    /// Whether a person has asked for a change.
    pub fn is_a_revision(&self) -> bool {
        !self.feedback.is_empty() || !self.comments.is_empty()
    }

    pub fn is_in_trouble(&self) -> bool {
        matches!(self.hold, Some(Hold::Trouble { .. }))
    }
}

impl Mission {
    pub fn request(&self) -> Option<&Request> {
        match &self.head.planning.phase {
            Some(Phase::Drafting(request)) => Some(request),
            _ => None,
        }
    }

    /// Whether the lead has something to draft, or the requirements wait at their gate.
    pub fn is_being_planned(&self) -> bool {
        self.head.planning.phase.is_some()
    }

    pub fn is_suggested(&self) -> bool {
        self.head.planning.phase == Some(Phase::Suggested)
    }

    /// Whether the lead could be started now.
    pub fn can_draft(&self) -> bool {
        !self.is_over()
            && !self.head.paused
            && self.request().is_some_and(|request| request.hold.is_none())
            && !self.account(None).is_spent()
    }

    /// The lead's, if it is for the draft at hand.
    pub fn lead_conversation(&self) -> Option<&Conversation> {
        let planning = &self.head.planning;
        planning.conversation.as_ref().filter(|it| self.request().is_some() && it.part == planning.requests as usize)
    }

    /// The lanes of this repository in which a conversation has begun, and not finished.
    pub fn lanes_spoken_for(&self, repo: &RepoName) -> Vec<usize> {
        self.runs
            .values()
            .filter_map(|run| run.conversation.as_ref().filter(|_| run.is_open() && run.repo == *repo))
            .chain(self.lead_conversation().filter(|_| repo.is_home()))
            .map(|it| it.lane)
            .collect()
    }

    /// The part that `revise` sends back, unless it is told which.
    pub fn part_at_hand(&self) -> Part {
        match &self.head.planning.phase {
            Some(Phase::Drafting(request)) => request.part,
            Some(Phase::Suggested | Phase::Gate) => Part::Requirements,
            None => Part::Tickets,
        }
    }
}
