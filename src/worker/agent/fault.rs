//! Why an agent's turn failed.

use jiff::Timestamp;

#[derive(Debug, Clone, PartialEq)]
pub enum Fault {
    Login(String),
    /// With the time at which it ends, if the agent says.
    Quota(Option<Timestamp>),
    /// A rate limit, an outage or a crash.
    Passing(String),
    /// The conversation no longer fits the model's context.
    Overflow,
    OutOfTurns,
    /// It ended its turn at a limit of its own.
    GaveUp,
    /// One that trying again would not mend, such as a model that does not exist.
    Other(String),
}

impl Fault {
    /// Whether waiting mends it.
    pub fn passes(&self) -> bool {
        matches!(self, Self::Passing(_) | Self::Quota(_))
    }

    /// Goes by an error that the agent reports, and never by what its model says.
    pub(super) fn of(status: Option<u64>, message: &str) -> Self {
        let words = message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
        if says(&["usage limit", "daily quota", "quota exhausted", "insufficient_quota", "current quota"])
            && !says(&["not your usage limit"])
        {
            Self::Quota(None)
        } else if says(&[
            "prompt is too long",
            "context window",
            "context length",
            "exceeds the maximum number of tokens",
        ]) {
            Self::Overflow
        } else if matches!(status, Some(401 | 403))
            || says(&["api key", "api-key", "not logged in", "unauthorized"])
            || says(&["could not be refreshed", "invalid_grant"])
        {
            Self::Login(message.to_owned())
        } else if says(&["model"]) && says(&["not found", "does not exist"]) {
            Self::Other(message.to_owned())
        } else if matches!(status, Some(408 | 429 | 500..600))
            || says(&["rate limit", "overloaded", "unavailable", "timed out", "connect", "fetch failed"])
        {
            Self::Passing(message.to_owned())
        } else {
            Self::Other(message.to_owned())
        }
    }
}
