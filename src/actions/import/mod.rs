//! Making a mission of a plan that another tool keeps.

mod files;

use std::collections::HashSet;
use std::path::Path;

use super::{NewMission, Origin, Workspace};
use crate::error::{Context, Result};
use crate::model::import::Imported;
use crate::model::{Change, Digest, Event, MissionId, TicketId, TicketState, text};
use crate::store::{self, Record};

#[derive(Clone, Copy)]
pub struct Import<'a> {
    pub path: &'a Path,
    /// A ticket for each task or subtask.
    pub each: bool,
    /// Task Master's.
    pub tag: Option<&'a str>,
    pub id: Option<&'a str>,
    pub base: Option<&'a str>,
}

pub struct Arrival {
    pub record: Record,
    pub format: &'static str,
    pub imported: Imported,
    /// If it had been imported before: what this time has changed.
    pub again: Option<Vec<Event>>,
}

impl Workspace {
    /// The same source gives the same mission. If it has changed since, its plan is proposed there.
    pub fn import(&self, import: Import<'_>) -> Result<Arrival> {
        let typed = import.path.display();
        let path = self
            .surroundings
            .folder
            .join(import.path)
            .canonicalize()
            .context(format_args!("could not read {typed}"))?;
        let path = if path.is_dir() { self.plan_in(&path)? } else { path };
        let (source, name) = self.read_source(&path, import)?;
        let (format, from) = (source.format, self.name_of(&path));
        let mut imported = Imported::from(&from, source)?;
        let digest = imported.digest();
        let change = |reopened| Change::Imported {
            reopened,
            source: Some(digest.clone()),
            from: from.clone(),
            finished: imported.finished.clone(),
            deferred: imported.deferred.clone(),
        };
        let usual = MissionId::mint(&name, Digest::of(format!("{from} {name}")).entropy());
        let id = import.id.map_or(Ok(usual), str::parse)?;
        let mut note = None;
        let (record, again) = match Record::open(&self.repo, &id)?.filter(|it| it.mission().head.imported.is_some()) {
            Some(record) if record.mission().head.imported.as_ref() == Some(&digest) => (record, Some(Vec::new())),
            Some(record) => {
                let reopened;
                (reopened, note) = Self::reopened(&record, &imported)?;
                let revised = self.propose(record, imported.plan.clone(), &[], None, Some(change(reopened)))?;
                (revised.record, Some(revised.events))
            }
            None => {
                let change = change(Vec::new());
                let origin = Origin::Import(&imported.plan, &change);
                (self.create(&NewMission { origin, id: Some(id.as_str()), base: import.base })?, None)
            }
        };
        imported.notes.extend(note);
        store::set_current(&self.repo, &id)?;
        Ok(Arrival { record, format, imported, again })
    }

    /// The tickets that are open there and would not be here, and a note on those that must stay done.
    fn reopened(record: &Record, imported: &Imported) -> Result<(Vec<TicketId>, Option<String>)> {
        let (mission, finished) = (record.mission(), HashSet::<_>::from_iter(&imported.finished));
        mission.require_open().map_err(|it| it.0.help("give --id, to import it as another mission"))?;
        let open = imported.plan.tickets.iter().filter(|it| !finished.contains(&it.id));
        let (mut landed, reopened): (Vec<_>, Vec<_>) = open
            .filter(|it| mission.ticket_state(&it.id) == TicketState::Completed)
            .partition(|it| mission.runs_of(&it.id).next().is_some());
        landed.retain(|it| mission.revision.ticket(&it.id) != Some(it));
        let grown = text::list(landed.iter().map(|it| &it.id), "and");
        let note = (!landed.is_empty()).then(|| format!("changed there, but done here until you `retry` it: {grown}"));
        let mut reopened: Vec<_> = reopened.into_iter().map(|it| it.id.clone()).collect();
        for event in record.events(1, |it| matches!(it.change, Change::Imported { .. }))? {
            if let Change::Imported { deferred, .. } = event.change {
                reopened.extend(deferred);
            }
        }
        Ok((reopened, note))
    }
}
