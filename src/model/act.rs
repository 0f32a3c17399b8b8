//! What an agent did, in brief, and the conversation that it did it in.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{RunId, text};
use crate::error::Error;

/// Whose worker it is. A run's id has a suffix, so it is never one of the two words.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Actor {
    Run(RunId),
    Lead,
    Reviewer,
}

/// One line of the history. The transcript has it in full.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "did", rename_all = "snake_case")]
pub enum Act {
    Called {
        tool: String,
        /// The command, the path or the arguments.
        subject: String,
    },
    Said {
        text: String,
    },
    /// As the runner saw in the lane.
    Changed {
        path: String,
    },
    Compacted,
    HandedOver,
    Resumed,
    /// The agent tries a model call again by itself.
    Retried {
        reason: String,
    },
    /// The runner's own: a check has failed, and whose fault that is has yet to be found out.
    Doubted {
        reason: String,
    },
}

/// An agent's conversation that was cut short, and can go on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub worker: String,
    /// The agent's own name for it.
    pub id: String,
    /// It goes on only in this lane, whose paths it is full of.
    pub lane: usize,
    /// The run's step, or the number of the lead's request.
    pub part: usize,
}

impl Actor {
    pub fn run(&self) -> Option<&RunId> {
        match self {
            Self::Run(run) => Some(run),
            Self::Lead | Self::Reviewer => None,
        }
    }

    pub fn as_str(&self) -> &str {
        match self {
            Self::Run(run) => run.as_str(),
            Self::Lead => "lead",
            Self::Reviewer => "reviewer",
        }
    }
}

impl From<Actor> for String {
    fn from(actor: Actor) -> Self {
        actor.as_str().to_owned()
    }
}

impl TryFrom<String> for Actor {
    type Error = Error;

    fn try_from(name: String) -> Result<Self, Error> {
        [Self::Lead, Self::Reviewer]
            .into_iter()
            .find(|it| it.as_str() == name)
            .map_or_else(|| name.parse().map(Self::Run), Ok)
    }
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.run().is_some() { "" } else { "the " }, self.as_str())
    }
}

impl Act {
    /// The most characters that each of its texts keeps.
    pub const BRIEF: usize = 400;

    pub fn free_text(&mut self) -> Vec<&mut String> {
        match self {
            Self::Called { tool, subject } => vec![tool, subject],
            Self::Said { text }
            | Self::Changed { path: text }
            | Self::Retried { reason: text }
            | Self::Doubted { reason: text } => vec![text],
            Self::Compacted | Self::HandedOver | Self::Resumed => Vec::new(),
        }
    }
}

impl fmt::Display for Act {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Called { tool, subject } => f.write_str(&text::headline(&format!("{tool} {subject}"))),
            Self::Said { text } => write!(f, "“{}”", text::headline(text)),
            Self::Changed { path } => write!(f, "changed {}", text::headline(path)),
            Self::Compacted => f.write_str("compacted its context"),
            Self::HandedOver => f.write_str("handed over to a fresh conversation"),
            Self::Resumed => f.write_str("resumed its conversation"),
            Self::Doubted { reason } => f.write_str(reason),
            Self::Retried { reason } => write!(f, "tries a model call again: {}", text::headline(reason)),
        }
    }
}
