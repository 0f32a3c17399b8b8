//! What is known about the checks on the mission branches' tips.

use serde::{Deserialize, Serialize};

use super::plan::is_default;
use super::{CommitId, Evidence, RepoName, TicketId};

/// It starts afresh whenever a tip or the plan changes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Validation {
    /// Whether every check has been run.
    #[serde(skip_serializing_if = "is_default")]
    pub finished: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub failures: Vec<Red>,
    /// A person chose to go on despite the failures.
    #[serde(skip_serializing_if = "is_default")]
    pub waived: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub summary: String,
    pub detail: String,
}

/// A check that failed validation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Red {
    pub summary: String,
    pub detail: String,
    pub command: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub repo: RepoName,
    #[serde(default, skip_serializing_if = "is_default")]
    pub culprit: Option<Culprit>,
}

/// The first commit on the mission branch at which a check fails.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Culprit {
    pub commit: CommitId,
    pub subject: String,
    /// Whether it was not seen to pass on any commit before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_the_first_tried: bool,
}

/// A required check that fails on the commit that the mission branch starts from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RedBase {
    pub check: CheckRef,
    pub commit: CommitId,
    pub detail: String,
}

/// What validation saw of one check.
#[derive(Debug, Clone, PartialEq)]
pub struct Tried {
    pub evidence: Evidence,
    pub red: Option<Red>,
}

/// A check, as the record names it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckRef {
    pub name: String,
    pub key: String,
    /// Set for a ticket's own `verify`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ticket: Option<TicketId>,
}

impl Validation {
    pub fn holds(&self) -> bool {
        self.finished && (self.failures.is_empty() || self.waived)
    }

    pub fn blocks(&self) -> bool {
        self.finished && !self.holds()
    }
}

impl Tried {
    pub fn new(evidence: Evidence, repo: &RepoName, culprit: Option<Culprit>) -> Self {
        let red = (!evidence.passed()).then(|| Red {
            summary: evidence.summary(),
            detail: evidence.transcript(),
            command: evidence.command.clone(),
            repo: repo.clone(),
            culprit,
        });
        Self { evidence, red }
    }
}

impl super::Mission {
    /// The checks that a person has chosen to go without, and the failures that they have let pass.
    pub fn waivers(&self) -> Vec<&str> {
        let Validation { failures, waived, .. } = &self.head.validation;
        let failures = failures.iter().filter(|_| *waived).map(|red| red.summary.as_str());
        self.head.waived.iter().map(|check| check.name.as_str()).chain(failures).collect()
    }

    /// The ticket whose changement a check began to fail at.
    pub fn blamed(&self, red: &Red) -> Option<&super::Ticket> {
        let commit = &red.culprit.as_ref()?.commit;
        let applies = |mark: &super::Mark| mark.commit == *commit && mark.state == super::ChangementState::Applied;
        let changement = self.changements.values().find(|it| it.is_applied() && it.marks.iter().any(applies))?;
        self.revision.ticket(&changement.ticket)
    }
}
