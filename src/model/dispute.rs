//! What two clones did that cannot both hold. The mirror's side stands until a person answers `ours`.

use serde::{Deserialize, Serialize};

use super::plan::is_default;
use super::{Change, CommitId, Digest, RepoName, Run, TicketId};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dispute {
    pub question: String,
    /// What each answer does.
    pub detail: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub ticket: Option<TicketId>,
    pub matter: Matter,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "over", rename_all = "snake_case")]
pub enum Matter {
    /// The verdicts that `ours` gives again.
    Verdict {
        remedy: Vec<Change>,
        /// The run that one of them accepts, as it was accepted.
        #[serde(default, skip_serializing_if = "is_default")]
        accepted: Option<Box<Run>>,
    },
    /// Commits that `joined` holds in its history and leaves out of its tree.
    Branch {
        #[serde(default, skip_serializing_if = "is_default")]
        repo: RepoName,
        ours: CommitId,
        theirs: CommitId,
        joined: CommitId,
    },
}

impl Dispute {
    pub fn key(&self) -> Digest {
        Digest::of(serde_json::json!(self).to_string())
    }

    pub fn accepted(&self) -> Option<&Run> {
        if let Matter::Verdict { accepted, .. } = &self.matter { accepted.as_deref() } else { None }
    }

    /// The ticket whose changement must be reverted before `ours` can hold, if it has one.
    pub fn unseats(&self) -> Option<&TicketId> {
        let Matter::Verdict { remedy, .. } = &self.matter else { return None };
        let unseats =
            |it: &Change| matches!(it, Change::Skipped { .. } | Change::Accepted { .. } | Change::Rejected { .. });
        self.ticket.as_ref().filter(|_| remedy.iter().any(unseats))
    }
}
