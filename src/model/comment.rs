//! Comments on a plan and its runs.

use serde::{Deserialize, Serialize};

use super::plan::is_default;
use super::{CommentId, Mission, RunId, Signature, Ticket, TicketId};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Comment {
    pub id: CommentId,
    #[serde(flatten)]
    pub anchor: Anchor,
    /// The passage of the plan that it is about.
    #[serde(default, skip_serializing_if = "is_default")]
    pub quote: String,
    pub text: String,
    /// Whether the lead has answered it with a draft.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sent: bool,
    #[serde(flatten)]
    pub signature: Signature,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "on", content = "target", rename_all = "snake_case")]
pub enum Anchor {
    Plan,
    Criterion(String),
    Ticket(TicketId),
    Run(RunId),
}

impl std::fmt::Display for Anchor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Plan => f.write_str("the plan"),
            Self::Criterion(id) => write!(f, "criterion {}", super::text::headline(id)),
            Self::Ticket(id) => write!(f, "ticket {id}"),
            Self::Run(id) => write!(f, "run {id}"),
        }
    }
}

impl Mission {
    /// Oldest first.
    pub fn comments_on(&self, wanted: impl Fn(&Anchor) -> bool) -> Vec<&Comment> {
        let mut comments: Vec<_> = self.comments.values().filter(|comment| wanted(&comment.anchor)).collect();
        comments.sort_by_key(|comment| comment.signature.at);
        comments
    }

    /// What the ticket's worker should read: those on the ticket, its runs and the criteria that it covers.
    pub fn comments_for(&self, ticket: &Ticket) -> Vec<&Comment> {
        self.comments_on(|anchor| match anchor {
            Anchor::Plan => false,
            Anchor::Criterion(id) => ticket.covers.contains(id),
            Anchor::Ticket(id) => *id == ticket.id,
            Anchor::Run(id) => self.runs.get(id).is_some_and(|run| run.ticket == ticket.id),
        })
    }

    /// The parts of the plan that hold this passage, however its lines were wrapped.
    pub fn anchors_of(&self, passage: &str) -> Vec<Anchor> {
        let squeeze = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let (passage, mut plan) = (squeeze(passage), self.revision.plan().clone());
        let mut anchors = Vec::new();
        plan.visit_text(&mut |anchor, _, text| {
            if !passage.is_empty() && squeeze(text).contains(&passage) && !anchors.contains(anchor) {
                anchors.push(anchor.clone());
            }
        });
        anchors
    }
}
