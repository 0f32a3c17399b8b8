//! An open mission, and the one way to write to it: load, `apply`, write objects, then
//! compare-and-swap one ref. A writer that loses the race loads again and applies again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::transaction::{Before, Move, Transaction, signature, swap};
use super::{Screen, cache, layout, state_ref};
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::model::{Change, CommitId, Event, Head, Mission, MissionId, Revision, TreeId};

/// Reading this many files past the cache makes it worth writing the cache again.
const CACHE_AFTER: usize = 24;
const RACE_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Record {
    pub(super) repo: Arc<Repo>,
    pub(super) commit: CommitId,
    pub(super) tree: TreeId,
    mission: Mission,
    screen: Arc<Screen>,
}

impl Record {
    /// Starts a mission's record with its plan, and whatever `more` applies. `None` if the id is taken.
    pub fn create(
        repo: &Arc<Repo>,
        id: MissionId,
        base: String,
        revision: Revision,
        more: impl FnOnce(&mut Transaction<'_>) -> Result<()>,
    ) -> Result<Option<Self>> {
        let (by, revision, screen) = (repo.user(), Arc::new(revision), Screen::new(repo, Some(&base)));
        let mut mission = Mission::new(Head::new(id, base, signature(&by)), revision.clone());
        let mut transaction = Transaction::new(repo, &mut mission, &screen);
        transaction.apply(&by, Change::PlanProposed { revision })?;
        more(&mut transaction)?;
        let Some((commit, tree)) = transaction.write(repo, None)? else { return Ok(None) };
        mission.conclude(true);
        let record = Self { repo: repo.clone(), commit, tree, mission, screen };
        record.save_cache();
        Ok(Some(record))
    }

    pub fn exists(repo: &Repo, id: &MissionId) -> Result<bool> {
        Ok(repo.read_ref(&state_ref(id))?.is_some())
    }

    /// `None` if there is no such mission.
    pub fn open(repo: &Arc<Repo>, id: &MissionId) -> Result<Option<Self>> {
        repo.get_ready_to_read();
        let cached = cache::read(repo, &cache::name_of(id));
        let read = |commit| Self::read_past(cached, repo, id, commit).map_err(|error| unreadable(id, error));
        match repo.read_ref(&state_ref(id))? {
            None if repo.has_ref_file(&state_ref(id)) => {
                // It may have been made a moment ago.
                repo.read_ref(&state_ref(id))?.map(read).ok_or_else(|| broken_ref(id))?.map(Some)
            }
            commit => commit.map(read).transpose(),
        }
    }

    pub fn open_at(repo: &Arc<Repo>, id: &MissionId, commit: CommitId) -> Result<Self> {
        Self::read(repo, id, commit).map_err(|error| unreadable(id, error))
    }

    /// The same, for a commit that need not be this clone's.
    pub fn read(repo: &Arc<Repo>, id: &MissionId, commit: CommitId) -> Result<Self> {
        Self::read_past(cache::read(repo, &cache::name_of(id)), repo, id, commit)
    }

    /// The same, with no cache to hide what the repository has lost.
    pub fn read_afresh(repo: &Arc<Repo>, id: &MissionId, commit: CommitId) -> Result<Self> {
        Self::read_past(None, repo, id, commit)
    }

    fn read_past(
        cached: Option<(TreeId, Mission)>,
        repo: &Arc<Repo>,
        id: &MissionId,
        commit: CommitId,
    ) -> Result<Self> {
        let tree = repo.tree_of(&commit)?;
        let from_cache = cached.and_then(|(cached_tree, mission)| match cached_tree == tree {
            true => Some((mission, 0)),
            false => layout::read(repo, &tree, Some((&cached_tree, mission))).ok(),
        });
        let (mission, files_read) = from_cache.map_or_else(|| layout::read(repo, &tree, None), Ok)?;
        if mission.id() != id {
            return Err(Error::new(format!("it holds mission {}", mission.id())));
        }
        let screen = Screen::new(repo, Some(&mission.home().base));
        let record = Self { repo: repo.clone(), commit, tree, mission, screen };
        if files_read >= CACHE_AFTER {
            record.save_cache();
        }
        Ok(record)
    }

    /// The same mission as another commit has it.
    pub fn at(&self, commit: &CommitId) -> Result<Self> {
        let tree = self.repo.tree_of(commit)?;
        let (mission, _) = layout::read(&self.repo, &tree, Some((&self.tree, self.mission.clone())))?;
        Ok(Self { repo: self.repo.clone(), commit: commit.clone(), tree, mission, screen: self.screen.clone() })
    }

    pub fn commit(&self) -> &CommitId {
        &self.commit
    }

    /// With one more commit, which no ref has. Without events or a commit to merge, it is as it was.
    pub fn extended(
        &self,
        merged: Option<&CommitId>,
        body: impl FnOnce(&mut Transaction<'_>) -> Result<()>,
    ) -> Result<Self> {
        let (mut next, Mission { head, revision, superseded, previous, .. }) = (self.clone(), &self.mission);
        let mut transaction = Transaction::new(&self.repo, &mut next.mission, &self.screen);
        body(&mut transaction)?;
        if merged.is_some() || !transaction.events.is_empty() {
            let before = Before { commit: &self.commit, tree: &self.tree, head, revision, superseded, previous };
            (next.commit, next.tree) = transaction.commit(&self.repo, Some(before), merged)?;
        }
        next.mission.conclude(true);
        Ok(next)
    }

    /// Makes this the clone's record in place of `old`. False when another writer came first.
    pub fn replace(&self, old: Option<&Self>, refs: Vec<Move>) -> Result<bool> {
        swap(&self.repo, old.map(|old| (&old.commit, &old.mission.head)), (&self.commit, &self.mission.head), refs)
    }

    pub fn mission(&self) -> &Mission {
        &self.mission
    }

    pub fn screen(&self) -> &Arc<Screen> {
        &self.screen
    }

    pub fn save_cache(&self) {
        cache::write(&self.repo, &cache::name_of(self.mission.id()), &(&self.tree, &self.mission));
    }

    /// Applies events in memory only, for a query.
    pub fn preview(mut self, events: impl FnOnce(&mut Transaction<'_>) -> Result<()>) -> Result<Preview> {
        let mut transaction = Transaction::new(&self.repo, &mut self.mission, &self.screen);
        events(&mut transaction)?;
        Ok(Preview { unwritten: transaction.events, record: self })
    }

    /// Runs `body` on the newest state and writes its events as one commit, if it has any.
    ///
    /// `body` may run several times, so it must change nothing but the transaction. On an error
    /// nothing is written, and the mission is as it was.
    pub fn transact<T>(&mut self, mut body: impl FnMut(&mut Transaction<'_>) -> Result<T>) -> Result<(T, Vec<Event>)> {
        let started = Instant::now();
        for round in 0_u32.. {
            self.refresh()?;
            let (head, revision) = (self.mission.head.clone(), self.mission.revision.clone());
            let (superseded, previous) = (self.mission.superseded.clone(), self.mission.previous.clone());
            let before = Before {
                commit: &self.commit,
                tree: &self.tree,
                head: &head,
                revision: &revision,
                superseded: &superseded,
                previous: &previous,
            };
            let mut transaction = Transaction::new(&self.repo, &mut self.mission, &self.screen);
            let outcome = body(&mut transaction).and_then(|value| {
                let events = transaction.events.clone();
                let written = match events.is_empty() {
                    true => Some((before.commit.clone(), before.tree.clone())),
                    false => transaction.write(&self.repo, Some(before))?,
                };
                Ok(written.map(|written| (written, (value, events))))
            });
            self.mission.conclude(matches!(outcome, Ok(Some(_))));
            if let Ok(Some(((commit, tree), result))) = outcome {
                (self.commit, self.tree) = (commit, tree);
                return Ok(result);
            }
            (self.mission.head, self.mission.revision) = (head, revision);
            (self.mission.superseded, self.mission.previous) = (superseded, previous);
            outcome?;
            if started.elapsed() > RACE_PATIENCE {
                break;
            }
            std::thread::sleep(Duration::from_millis(fastrand::u64(..2 << round.min(6))));
        }
        Err(Error::new(format!("other writers kept changing {} for a minute", self.mission.id()))
            .help("nothing was written; try again"))
    }

    pub(super) fn refresh(&mut self) -> Result<()> {
        let id = self.mission.id().clone();
        let commit =
            self.repo.read_ref(&state_ref(&id))?.ok_or_else(|| unreadable(&id, Error::new("its ref is gone")))?;
        if commit != self.commit {
            *self = self.at(&commit).map_err(|error| unreadable(&id, error))?;
        }
        Ok(())
    }
}

/// A record with what has happened since its last commit, which only a query may hold.
pub struct Preview {
    pub(super) record: Record,
    pub(super) unwritten: Vec<Event>,
}

impl Preview {
    pub fn mission(&self) -> &Mission {
        &self.record.mission
    }
}

pub fn broken_ref(id: &MissionId) -> Error {
    unreadable(id, Error::new("its ref is damaged"))
}

fn unreadable(id: &MissionId, error: Error) -> Error {
    let error = error.within(format_args!("the record of {id} cannot be read"));
    match error.help {
        Some(_) => error,
        None => error.help("it can be put back to its last sound state").command("git mission doctor --repair"),
    }
}
