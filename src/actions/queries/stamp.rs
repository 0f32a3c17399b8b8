//! Telling cheaply whether anything has changed.

use crate::actions::Workspace;
use crate::error::Result;
use crate::git::branch_ref;
use crate::model::{Digest, MissionId};
use crate::runner::presence;
use crate::store::{HEADS, state_ref};

impl Workspace {
    /// It changes with the mission's record, branch and runner, or without one with any mission's record or branch.
    pub fn stamp(&self, mission: Option<&MissionId>) -> Result<Digest> {
        let facts = match mission {
            Some(id) => {
                let tips = [self.repo.read_ref(&state_ref(id))?, self.repo.read_ref(&branch_ref(&id.branch()))?];
                serde_json::json!([tips, presence::process(&self.repo, id)])
            }
            None => serde_json::json!(self.repo.list_refs(&HEADS)?),
        };
        Ok(Digest::of(facts.to_string()))
    }
}
