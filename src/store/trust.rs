//! What this clone has approved. Anyone who can push can write a record, so its word is not enough to run a command.
//!
//! Each grant is an empty file, named after the content that it is for. They are no cache, and no ref, which would travel.

use std::path::PathBuf;

use super::replace_file;
use crate::error::Result;
use crate::git::Repo;
use crate::model::{Change, Choice, Digest, Mission, MissionId, Tips};

#[derive(Clone, PartialEq)]
pub enum Grant {
    /// Its commands may run.
    Plan(Digest),
    /// The lead may work on it, in a lane that its settings set up.
    Draft(Digest),
    /// They may be merged.
    Review(Tips),
}

pub(super) struct Grants<'a> {
    repo: &'a Repo,
    /// Those that a transaction has yet to write.
    pub new: Vec<Grant>,
}

/// What a change began with.
pub(super) struct Earlier {
    plan: Digest,
    review: Option<Tips>,
}

fn folder(repo: &Repo, id: &MissionId) -> PathBuf {
    repo.common_dir().join("mission-trust").join(id.as_str())
}

impl Grant {
    fn path(&self, repo: &Repo, id: &MissionId) -> PathBuf {
        folder(repo, id).join(match self {
            Self::Plan(digest) => format!("plan-{digest}"),
            Self::Draft(digest) => format!("draft-{digest}"),
            Self::Review(tips) => format!("review-{}", tips.hash()),
        })
    }

    pub fn is_given(&self, repo: &Repo, id: &MissionId) -> bool {
        self.path(repo, id).exists()
            || matches!(self, Self::Draft(digest) if Self::Plan(digest.clone()).is_given(repo, id))
    }

    pub fn give(&self, repo: &Repo, id: &MissionId) -> Result<()> {
        replace_file(&self.path(repo, id), b"")
    }
}

/// What a job of this mission would need, and this clone has not given.
pub fn lacking(repo: &Repo, mission: &Mission) -> Vec<Grant> {
    let has_begun = mission.head.approval.is_some() || mission.superseded.is_some();
    let plan = has_begun.then(|| Grant::Plan(mission.in_force().digest().clone()));
    let draft = (!has_begun || mission.is_being_planned()).then(|| Grant::Draft(mission.revision.digest().clone()));
    plan.into_iter().chain(draft).filter(|grant| !grant.is_given(repo, mission.id())).collect()
}

pub fn forget(repo: &Repo, id: &MissionId) {
    let _ = std::fs::remove_dir_all(folder(repo, id));
}

impl Earlier {
    pub fn of(mission: &Mission) -> Self {
        Self { plan: mission.revision.digest().clone(), review: mission.head.review.as_ref().map(|it| it.of.clone()) }
    }
}

impl<'a> Grants<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Self { repo, new: Vec::new() }
    }

    /// A person here who approves something grants it. What follows from something that was granted is granted too.
    pub fn follow(&mut self, earlier: Earlier, change: &Change, mission: &Mission) {
        let has = |grant: Grant| self.new.contains(&grant) || grant.is_given(self.repo, mission.id());
        let (old, new) = (earlier.plan, mission.revision.digest().clone());
        let plan = match change {
            Change::PlanApproved { .. } => Some(Grant::Plan(new)),
            Change::PlanProposed { .. } | Change::SuggestionApproved { .. } | Change::RequirementsApproved { .. } => {
                Some(Grant::Draft(new))
            }
            // That plan is another clone's.
            Change::Decided { choice: Choice::Ours, .. } => None,
            _ if old == new => None,
            Change::Drafted { .. } => {
                (has(Grant::Draft(old.clone())) || has(Grant::Plan(old))).then_some(Grant::Draft(new))
            }
            _ => has(Grant::Plan(old)).then_some(Grant::Plan(new)),
        };
        let approved = mission.head.review.as_ref().map(|review| &review.of);
        let review = approved.filter(|tips| Some(*tips) != earlier.review.as_ref()).filter(|_| match change {
            Change::Updated { .. } => earlier.review.clone().is_some_and(|tips| has(Grant::Review(tips))),
            _ => matches!(change, Change::ReviewApproved { .. } | Change::Decided { .. }),
        });
        self.new.extend(plan.into_iter().chain(review.cloned().map(Grant::Review)));
    }
}
