//! A mission's whole history in brief, for a front end that stays alive and so need read each event only once.

use serde::Serialize;

use crate::actions::Workspace;
use crate::error::Result;
use crate::model::{CommitId, MissionId, Signature};

#[derive(Serialize)]
pub struct Line {
    pub summary: String,
    #[serde(flatten)]
    pub signature: Signature,
}

#[derive(Default)]
pub struct Chronicle {
    /// The mission, its creation, and the commit that has been read.
    seen: Option<((MissionId, Signature), CommitId)>,
    lines: Vec<Line>,
}

impl Chronicle {
    /// Oldest first, without routine events.
    pub fn of(&mut self, workspace: &Workspace) -> Result<&[Line]> {
        let record = workspace.record()?;
        let mission = (record.mission().id().clone(), record.mission().head.created.clone());
        let seen = self.seen.take().filter(|(known, _)| *known == mission).map(|(_, commit)| commit);
        self.lines.retain(|_| seen.is_some());
        for event in record.events_since(seen.as_ref())?.into_iter().filter(|it| !it.change.is_routine()) {
            self.lines.push(Line { summary: event.change.to_string(), signature: event.signature });
        }
        self.seen = Some((mission, record.commit().clone()));
        Ok(&self.lines)
    }
}
