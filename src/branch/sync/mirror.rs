//! One repository's mirror, and what it holds of each mission.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;

use crate::error::Result;
use crate::git::{FETCHED, RefUpdate, Remote, Repo};
use crate::model::{CommitId, MissionId, Shelving};

type Holding = (BTreeMap<String, CommitId>, Option<CommitId>);

pub struct Mirror {
    pub(super) repo: Arc<Repo>,
    pub remote: Remote,
    /// For a mission that it does not hold yet. `None` until that is set or found out.
    pub(super) shelving: Mutex<Option<Shelving>>,
    pub(super) takes_atomic_pushes: AtomicBool,
    /// What it had of each mission when the last push was lost.
    pub(super) lost_at: Mutex<Option<Vec<Holding>>>,
}

/// One mission's refs on the mirror, as last fetched, and those in this clone.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize)]
pub struct Shelf {
    pub(super) shelving: Option<Shelving>,
    /// By the end of their names, such as `state`.
    pub(super) refs: BTreeMap<String, CommitId>,
    pub(super) branch: Option<CommitId>,
    pub own_state: Option<CommitId>,
    own_branch: Option<CommitId>,
    pub tombstone: Option<Tombstone>,
}

/// Why a mission that the mirror holds is not in this clone.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
pub enum Tombstone {
    /// For everyone, which the mirror is to be told.
    Deleted,
    /// Here alone.
    Forgotten,
}

/// What follows `refs/` in the names of a mission's refs.
pub(super) fn folder(shelving: Shelving) -> &'static str {
    match shelving {
        Shelving::Custom => "missions/",
        Shelving::Branches => "heads/mission-record/",
    }
}

impl Shelf {
    pub fn state(&self) -> Option<&CommitId> {
        self.refs.get("state")
    }

    pub(super) fn work(&self) -> Option<&CommitId> {
        self.refs.get("work")
    }

    fn put(&mut self, shelving: Shelving, name: &str, commit: CommitId) {
        // The branches come first. Should a mission be there in both ways, it is the custom refs that count.
        if self.shelving.replace(shelving) != Some(shelving) {
            self.refs.clear();
        }
        self.refs.insert(name.to_owned(), commit);
    }
}

impl Tombstone {
    fn prefix(self) -> String {
        format!("{FETCHED}/{}/", if self == Self::Deleted { "deleted" } else { "forgotten" })
    }

    /// A mirror's state of the mission, if it has been on one.
    pub fn shared(repo: &Repo, id: &MissionId) -> Result<Option<CommitId>> {
        let patterns = [Shelving::Custom, Shelving::Branches].map(|it| format!("{FETCHED}/*/{}{id}/state", folder(it)));
        Ok(repo.list_refs(&[&patterns[0], &patterns[1]])?.pop().map(|(_, commit)| commit))
    }

    /// `None` takes it away.
    pub fn set(self, repo: &Repo, id: &MissionId, shared: Option<&CommitId>) -> Result<()> {
        let update = RefUpdate {
            name: format!("{}{id}", self.prefix()),
            new: shared.cloned(),
            expect: crate::git::Expect::Anything,
        };
        repo.update_refs(&[update]).map(drop)
    }
}

impl Mirror {
    pub fn new(repo: Arc<Repo>, remote: Remote, shelving: Option<Shelving>) -> Self {
        Self {
            repo,
            remote,
            shelving: Mutex::new(shelving),
            takes_atomic_pushes: AtomicBool::new(true),
            lost_at: Mutex::default(),
        }
    }

    /// Only tracking refs move, so whatever the mirror has lost is still here.
    pub fn fetch(&self, only: Option<&MissionId>, transcripts: bool) -> Result<BTreeMap<MissionId, Shelf>> {
        let (id, star) = only.map_or(("*", ""), |id| (id.as_str(), "*"));
        let mut patterns = vec![format!("heads/mission/{id}{star}")];
        for folder in [Shelving::Custom, Shelving::Branches].map(folder) {
            patterns.extend(match (transcripts, only) {
                (true, None) => vec![format!("{folder}*")],
                (true, Some(_)) => vec![format!("{folder}{id}/*")],
                (false, _) => ["state", "work"].map(|name| format!("{folder}{id}/{name}{star}")).into(),
            });
        }
        self.repo.fetch(&self.remote, &patterns, false)?;
        self.shelves(only)
    }

    pub fn shelves(&self, only: Option<&MissionId>) -> Result<BTreeMap<MissionId, Shelf>> {
        let (tracking, mut shelves) = (self.remote.tracking(), BTreeMap::<MissionId, Shelf>::new());
        let [deleted, forgotten] = [Tombstone::Deleted, Tombstone::Forgotten].map(Tombstone::prefix);
        let folders = [Shelving::Branches, Shelving::Custom].map(|it| tracking.clone() + folder(it));
        let starts = [
            &folders[0],
            &folders[1],
            &(tracking + "heads/mission/"),
            "refs/heads/mission/",
            &deleted,
            &forgotten,
            "refs/missions/",
        ];
        let mut patterns = starts.map(|start| format!("{start}{}", only.map_or("", MissionId::as_str)));
        patterns[6] = format!("refs/missions/{}/state", only.map_or("*", MissionId::as_str));
        for (name, commit) in self.repo.list_refs(&patterns.each_ref().map(String::as_str))? {
            let Some((at, rest)) =
                starts.iter().enumerate().find_map(|(at, start)| Some((at, name.strip_prefix(start)?)))
            else {
                continue;
            };
            let (id, end) = rest.split_once('/').unwrap_or((rest, ""));
            let Ok(id) = id.parse() else { continue };
            let shelf = shelves.entry(id).or_default();
            match at {
                0 => shelf.put(Shelving::Branches, end, commit),
                1 => shelf.put(Shelving::Custom, end, commit),
                2 if end.is_empty() => shelf.branch = Some(commit),
                3 if end.is_empty() => shelf.own_branch = Some(commit),
                4 => shelf.tombstone = Some(Tombstone::Deleted),
                5 => shelf.tombstone = Some(Tombstone::Forgotten),
                6 => shelf.own_state = Some(commit),
                _ => {}
            }
        }
        let mut usual = self.shelving.lock();
        *usual =
            usual.or(shelves.values().filter_map(|shelf| shelf.shelving).min_by_key(|it| *it == Shelving::Branches));
        Ok(shelves)
    }

    fn told(&self) -> std::path::PathBuf {
        crate::store::local_dir(&self.repo).join("mirrors").join(crate::model::Digest::of(&self.remote.url).short())
    }

    pub fn has_been_pushed_to(&self) -> bool {
        self.told().exists()
    }

    pub(super) fn remember_the_push(&self) -> Result<()> {
        if self.has_been_pushed_to() {
            Ok(())
        } else {
            crate::store::replace_file(&self.told(), self.remote.url.as_bytes())
        }
    }
}
