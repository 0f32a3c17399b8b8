//! A plan or a mission branch that is up for review on a forge.

use serde::{Deserialize, Serialize};

use super::plan::is_default;
use super::text::words;
use super::{Branch, CommitId, Delivery, Digest, Mission};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PullRequest {
    pub state: RequestState,
    pub branch: String,
    /// The branch's tip, as last pushed or read.
    pub commit: CommitId,
    /// `None` where there is no forge to open one on, and the pushed branch stands for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub number: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub url: String,
}

words! {
    RequestState {
        Draft = "draft",
        Open = "open",
        Merged = "merged",
        Closed = "closed",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PlanRequest {
    #[serde(flatten)]
    pub request: PullRequest,
    /// Of the plan that its file holds.
    pub digest: Digest,
    /// The version of that file which the base had when it was opened. Another there means that it was merged.
    #[serde(default, skip_serializing_if = "is_default")]
    pub before: Option<String>,
}

impl PullRequest {
    pub fn is_open(&self) -> bool {
        matches!(self.state, RequestState::Draft | RequestState::Open)
    }

    /// Where to look at it.
    pub fn place(&self) -> &str {
        if self.url.is_empty() { &self.branch } else { &self.url }
    }
}

impl Branch {
    pub fn open_request(&self) -> Option<&PullRequest> {
        self.request.as_ref().filter(|request| request.is_open())
    }

    pub fn has_a_closed_request(&self) -> bool {
        self.delivery.is_none() && self.request.as_ref().is_some_and(|it| it.state == RequestState::Closed)
    }

    /// Its delivery, once that is on the base and not only in a pull request.
    pub fn merged(&self) -> Option<&Delivery> {
        self.delivery.as_ref().filter(|_| self.open_request().is_none())
    }
}

impl Mission {
    pub fn open_plan_request(&self) -> Option<&PlanRequest> {
        self.head.plan_request.as_ref().filter(|plan| plan.request.is_open() && self.head.end.is_none())
    }

    /// Whether a forge could have news for it. A pull request that was closed can be opened again.
    pub fn is_listening(&self) -> bool {
        self.has_open_request() || !self.is_over() && self.head.repos.values().any(Branch::has_a_closed_request)
    }

    pub fn has_open_request(&self) -> bool {
        self.open_plan_request().is_some()
            || self.head.end.is_none() && self.head.repos.values().any(|branch| branch.open_request().is_some())
    }
}
