//! The history, and following it as it grows.

use std::time::Duration;

use serde::Serialize;

use crate::actions::{Workspace, target};
use crate::error::Result;
use crate::model::{Change, Event, Mission, TicketId};
use crate::runner::presence;
use crate::store::{Preview, Record};

const TICK: Duration = Duration::from_millis(100);

#[derive(Serialize)]
pub struct LogEntry {
    #[serde(flatten)]
    pub event: Event,
    pub summary: String,
}

pub struct LogFilter<'a> {
    pub ticket: Option<&'a str>,
    /// How many of the past events to give.
    pub limit: usize,
    pub routine: bool,
}

fn entries(events: Vec<Event>) -> Vec<LogEntry> {
    events.into_iter().map(|event| LogEntry { summary: event.change.to_string(), event }).collect()
}

impl LogFilter<'_> {
    fn resolve(&self, mission: &Mission) -> Result<Option<TicketId>> {
        self.ticket.map(|typed| Ok(target::ticket(mission, typed)?.id.clone())).transpose()
    }

    /// An event about the ticket names it, a run of it or a decision on it.
    fn words<'a>(mission: &'a Mission, ticket: Option<&'a TicketId>) -> Vec<&'a str> {
        let Some(ticket) = ticket else { return vec![""] };
        let decisions =
            mission.decisions.values().filter(|it| it.cause.ticket() == Some(ticket)).map(|it| it.id.as_str());
        mission.runs_of(ticket).map(|run| run.id.as_str()).chain(decisions).chain([ticket.as_str()]).collect()
    }

    fn picks(&self, mission: &Mission, ticket: Option<&TicketId>, Event { change, .. }: &Event) -> bool {
        let about = match change {
            Change::Raised { decision, .. } | Change::Decided { decision, .. } => {
                mission.decisions.get(decision).and_then(|it| it.cause.ticket())
            }
            _ => change.ticket().or_else(|| Some(&mission.runs.get(change.run()?)?.ticket)),
        };
        (self.routine || !change.is_routine()) && (ticket.is_none() || about == ticket)
    }

    /// Oldest first.
    pub fn history(&self, preview: &Preview) -> Result<Vec<LogEntry>> {
        let (mission, ticket) = (preview.mission(), self.resolve(preview.mission())?);
        preview
            .events_mentioning(&Self::words(mission, ticket.as_ref()), self.limit, |event| {
                self.picks(mission, ticket.as_ref(), event)
            })
            .map(entries)
    }
}

impl Workspace {
    /// Gives `show` the history and then each new event, until it says to stop or the runner's part is over.
    pub fn follow(&self, filter: &LogFilter<'_>, show: &mut dyn FnMut(&[LogEntry]) -> Result<bool>) -> Result<Record> {
        let mut record = self.record()?;
        let ticket = filter.resolve(record.mission())?;
        let mut events = record.events(filter.limit, |event| filter.picks(record.mission(), ticket.as_ref(), event))?;
        let mut was_last = false;
        while show(&entries(events))? && !was_last {
            let mission = record.mission();
            was_last = (mission.is_over() || mission.is_ready()) && !presence::is_running(&self.repo, mission.id());
            if !was_last {
                std::thread::sleep(TICK);
            }
            events = record.news()?;
            events.retain(|event| filter.picks(record.mission(), ticket.as_ref(), event));
        }
        Ok(record)
    }
}
