//! What the record holds beyond the mission itself: its events, the evidence and the packs.

use super::{Preview, Record, each, layout};
use crate::error::Result;
use crate::git::Commit;
use crate::model::{Act, Actor, Change, CommitId, Event, Evidence, Plan, Stage, Subject, text, yaml};

/// A subject that says what mattered most, and a body that is the events as YAML.
pub(super) fn message(events: &[Event]) -> String {
    let main = events.iter().find(|event| !event.change.is_routine()).or(events.first());
    let subject = main.map(|event| event.change.to_string()).unwrap_or("merged, with nothing to add".into());
    let others = match events.len() {
        0 | 1 => String::new(),
        count => format!(" (and {})", text::count(count - 1, "more event")),
    };
    format!("{subject}{others}\n\n{}", yaml::write(&events))
}

/// A commit that someone made by hand has none.
pub(super) fn events_of(id: &CommitId, commit: &Commit) -> Result<Vec<Event>> {
    let body = commit.message.split_once("\n\n").filter(|(_, body)| body.starts_with("- event:"));
    body.map_or(Ok(Vec::new()), |(_, body)| yaml::read(body.as_bytes()))
        .map_err(|error| error.within(format_args!("commit {id}")))
}

impl Record {
    /// The last `limit` events that `wanted` picks, oldest first. It reads little further back than it must.
    pub fn events(&self, limit: usize, wanted: impl Fn(&Event) -> bool + Sync) -> Result<Vec<Event>> {
        self.events_mentioning(&[""], limit, wanted)
    }

    /// The same, of events whose YAML must hold one of these words. Searching a message is far quicker than parsing it.
    pub fn events_mentioning(
        &self,
        words: &[&str],
        limit: usize,
        wanted: impl Fn(&Event) -> bool + Sync,
    ) -> Result<Vec<Event>> {
        let (mut events, mut next, mut read) = (Vec::new(), Some(self.commit.clone()), 0);
        while events.len() < limit && next.is_some() {
            let mut commits = Vec::new();
            let enough = read + (read / 2).clamp(1, 1024);
            while read < enough
                && let Some(id) = next.take()
            {
                let commit = self.repo.commit(&id)?;
                next = commit.parents.first().cloned();
                read += 1;
                commits.extend(words.iter().any(|word| commit.message.contains(word)).then_some((id, commit)));
            }
            let picked =
                |(id, commit): &_| Ok(Vec::from_iter(events_of(id, commit)?.into_iter().rev().filter(&wanted)));
            events.extend(each(&commits, picked)?.into_iter().flatten());
        }
        events.truncate(limit);
        events.reverse();
        Ok(events)
    }

    /// Oldest first.
    fn chats(&self, limit: usize) -> Result<Vec<Event>> {
        self.events_mentioning(&["event: chatted"], limit, |event| matches!(event.change, Change::Chatted { .. }))
    }

    /// What the lead is reminded of: the last few things that were said to it, each with its reply.
    pub fn conversation(&self) -> Result<Vec<(String, String)>> {
        let said =
            |event: Event| if let Change::Chatted { text, reply } = event.change { Some((text, reply)) } else { None };
        Ok(self.chats(10)?.into_iter().filter_map(said).collect())
    }

    /// Loads what other writers have done since this was last read or written, and gives their events.
    pub fn news(&mut self) -> Result<Vec<Event>> {
        let seen = self.commit.clone();
        self.refresh()?;
        if self.commit == seen { Ok(Vec::new()) } else { self.events_since(Some(&seen)) }
    }
}

impl Preview {
    /// The last `limit` events that `wanted` picks, oldest first.
    pub fn events_mentioning(
        &self,
        words: &[&str],
        limit: usize,
        wanted: impl Fn(&Event) -> bool + Sync,
    ) -> Result<Vec<Event>> {
        let mut events = self.record.events_mentioning(words, limit, &wanted)?;
        events.extend(self.unwritten.iter().filter(|event| wanted(event)).cloned());
        Ok(events.split_off(events.len().saturating_sub(limit)))
    }

    pub fn chats(&self, limit: usize) -> Result<Vec<Event>> {
        self.record.chats(limit)
    }

    /// Whether git shows its last delivery, and the record does not yet.
    pub fn has_just_shipped(&self) -> bool {
        self.mission().is_delivered()
            && self.unwritten.iter().any(|event| matches!(event.change, Change::Shipped { .. }))
    }

    /// What was stored when the mission last left this stage behind.
    fn stored(&self, stage: Stage, path: String) -> Result<Vec<u8>> {
        let has_passed = self.record.repo.entry(&self.record.tree, layout::pack_path(stage).as_ref())?.is_some();
        let file = self.record.repo.read_file(&self.record.tree, path)?.filter(|_| has_passed);
        file.ok_or_else(|| self.mission().refuse(format!("it has not passed the {stage} stage")).into())
    }

    pub fn pack_after(&self, stage: Stage) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.stored(stage, layout::pack_path(stage))?).into_owned())
    }

    pub fn plan_after(&self, stage: Stage) -> Result<Plan> {
        yaml::read(&self.stored(stage, layout::accepted_plan_path(stage))?)
    }

    /// Oldest first.
    pub fn evidence(&self, subject: Subject<'_>) -> Result<Vec<Evidence>> {
        self.list(layout::evidence_path(subject))
    }

    /// Oldest first.
    pub fn acts(&self, actor: &Actor) -> Result<Vec<Act>> {
        self.list(layout::acts_path(actor))
    }

    fn list<T: serde::de::DeserializeOwned>(&self, path: String) -> Result<Vec<T>> {
        let file = self.record.repo.read_file(&self.record.tree, &path)?;
        file.map_or(Ok(Vec::new()), |bytes| yaml::read(&bytes).map_err(|error| error.within(path)))
    }
}
