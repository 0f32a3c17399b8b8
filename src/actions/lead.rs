//! A person's dealings with the lead: sending a draft back, and reading or editing its prompt.

use super::workspace::read_text;
use super::{Workspace, Written};
use crate::error::Result;
use crate::model::{Change, Mission, Part};
use crate::runner::Report;
use crate::worker::{Refused, lead_prompt};

impl Workspace {
    /// Sends the part at hand, or the requirements, back to the lead, with the comments that it has not had.
    pub fn revise(&self, feedback: &str, requirements: bool, report: &mut dyn FnMut(Report<'_>)) -> Result<Written> {
        self.try_hearing(&mut self.record()?, report)?;
        self.give(|mission| {
            self.settings()?.lead()?;
            let part = if requirements { Part::Requirements } else { mission.part_at_hand() };
            Ok(vec![Change::Revised { part, feedback: feedback.trim().to_owned() }])
        })
    }

    /// Exactly what the lead will be sent.
    pub fn prompt(&self, mission: &Mission) -> Result<String> {
        lead_prompt(mission, &self.settings()?, &self.find(mission.id().as_str())?.conversation()?, &Refused::default())
    }

    /// The edited prompt serves for this one draft. A lead that has begun starts again.
    pub fn edit_prompt(&self) -> Result<Written> {
        let mut record = self.record()?;
        let mission = record.mission();
        self.refuse_jobs(mission.id())?;
        let (request, before) = (mission.head.planning.requests, self.prompt(mission)?);
        let path = self.file_to_edit(mission, "md", &before)?;
        self.repo.edit(&path)?;
        let prompt = read_text(&path)?;
        let change =
            (prompt != before && !prompt.trim().is_empty()).then_some(Change::PromptEdited { request, prompt });
        let events = self.write(&mut record, |transaction| self.apply_all(transaction, Vec::from_iter(change.clone())));
        let events = events.map_err(|error| error.help(format!("your edits are in {}", path.display())))?;
        let _ = std::fs::remove_file(&path);
        Ok((record, events))
    }
}
