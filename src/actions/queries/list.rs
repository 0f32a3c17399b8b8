//! Every mission in a line each.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::actions::Workspace;
use crate::error::{Error, Result};
use crate::git::branch_ref;
use crate::model::{CommitId, MissionId, MissionState, Stage};
use crate::store::{self, Record, cache};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Summary {
    pub id: MissionId,
    pub title: String,
    pub state: MissionState,
    pub stage: Stage,
    pub tickets: usize,
    pub completed: usize,
    /// How many are open.
    pub decisions: usize,
    pub created: Timestamp,
    /// Whether it may change with a base, or with a branch in another repository.
    #[serde(skip)]
    is_loose: bool,
}

pub struct Listing {
    /// Oldest first.
    pub missions: Vec<Summary>,
    pub current: Option<MissionId>,
    /// One damaged record does not hide the rest.
    pub unreadable: Vec<Error>,
}

/// The record's commit and the mission branch's tip, which together decide a summary.
type Key = (CommitId, Option<CommitId>);

impl Workspace {
    pub fn list(&self) -> Result<Listing> {
        // Git takes longer to list the records than all the rest does.
        let (missions, (branches, cached)) = std::thread::scope(|scope| {
            let rest = scope.spawn(|| (store::branches(&self.repo), cache::read::<Vec<_>>(&self.repo, "list")));
            (store::missions(&self.repo), rest.join().expect("reading does not panic"))
        });
        let (missions, branches) = (missions?, branches?);
        let cached: HashMap<Key, Summary> = cached.into_iter().flatten().collect();
        let mut unreadable: Vec<_> = store::hidden(&self.repo, &missions).iter().map(store::broken_ref).collect();
        let key = |(id, commit): (MissionId, _)| ((commit, branches.get(&branch_ref(&id.branch())).cloned()), id);
        let (known, unknown): (Vec<_>, Vec<_>) =
            missions.into_iter().map(key).partition(|(key, id)| cached.get(key).is_some_and(|it| it.id == *id));
        let mut rows: Vec<_> = known.into_iter().map(|(key, _)| (key.clone(), cached[&key].clone())).collect();
        let mut learnt = false;
        for read in store::each(&unknown, |(key, id)| Ok(self.summarise(id, &key.0).map(|it| (key.clone(), it))))? {
            match read {
                Ok(row) => {
                    learnt |= !row.1.is_loose;
                    rows.push(row)
                }
                Err(error) => unreadable.push(error),
            }
        }
        if learnt || cached.len() > rows.len() {
            cache::write(&self.repo, "list", &Vec::from_iter(rows.iter().filter(|(_, summary)| !summary.is_loose)));
        }
        let mut missions: Vec<Summary> = rows.into_iter().map(|(_, summary)| summary).collect();
        missions.sort_by(|a, b| (a.created, &a.id).cmp(&(b.created, &b.id)));
        Ok(Listing { missions, current: store::current(&self.repo), unreadable })
    }

    fn summarise(&self, id: &MissionId, commit: &CommitId) -> Result<Summary> {
        let record = Record::open_at(&self.repo, id, commit.clone())?;
        // A shipped mission is summed up as it shipped, so that the base moving costs nothing here.
        let preview = match record.mission().state() {
            MissionState::Completed if !record.mission().has_open_request() => record.preview(|_| Ok(()))?,
            _ => self.preview_of(record)?,
        };
        let mission = preview.mission();
        Ok(Summary {
            id: id.clone(),
            title: mission.title().to_owned(),
            state: mission.state(),
            stage: mission.head.stage,
            tickets: mission.revision.tickets().len(),
            completed: mission.completed_tickets().count(),
            decisions: mission.open_decisions().count(),
            created: mission.head.created.at,
            is_loose: mission.has_open_request()
                || !mission.is_over() && (mission.head.stage == Stage::Ship || mission.has_several_repos()),
        })
    }
}
