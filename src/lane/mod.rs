//! Lanes: worktrees that one job has to itself, recycled so that checkouts stay small and build
//! caches stay warm.
//!
//! A repository's lanes are shared by all its missions. A file lock says who has each one.

mod caches;
mod capture;
mod job_git;
mod keeping;
#[expect(clippy::module_inception, reason = "the module of one lane, beside those of the pool")]
mod lane;
mod location;
mod note;
mod reset;
mod seed;
mod setup;
mod setup_inputs;
mod setup_outputs;
mod snapshot;
mod watch;
mod work;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub use self::caches::CacheOwner;
pub use self::capture::CapturedWork;
pub use self::job_git::JobGitRequest;
pub use self::lane::Lane;
use self::location::{LANE_PREFIX, list_registered_lanes};
pub use self::location::{create_pool_directory, get_cache_directory, is_lane_path};
pub use self::note::Unsaved;
pub use self::seed::Seed;
pub use self::watch::Watch;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::model::{CommitId, RunId};
use crate::process::Control;
use crate::process::lock::{open_lock, wait_until};
use crate::store::Screen;

pub struct Lanes {
    pool: Arc<Pool>,
    /// The lanes that this runner holds and no job is using, the most recently used last.
    idle: Mutex<Vec<Lane>>,
    pioneers: seed::Pioneers,
}

/// What all of a repository's lanes have in common.
struct Pool {
    repo: Arc<Repo>,
    state_dir: PathBuf,
    root: PathBuf,
    screen: Arc<Screen>,
    /// The refs that jobs get, and when they were listed.
    packed_refs: Mutex<Option<(Instant, Arc<Vec<u8>>)>>,
}

/// Listing the refs costs more than all the rest of a job's git directory, so commands in quick succession share a list.
const MAX_REF_LIST_AGE: Duration = Duration::from_secs(1);

pub struct Wanted<'a> {
    pub commit: &'a CommitId,
    pub run: Option<&'a RunId>,
    /// The lane in which its conversation can go on.
    pub home: Option<usize>,
    /// The lanes in which any conversation can, and which other jobs leave alone.
    pub spoken_for: &'a [usize],
}

/// A lane that goes back to the pool when the job is done with it.
pub struct HeldLane<'a> {
    lanes: &'a Lanes,
    lane: Option<Lane>,
}

/// Whether this checkout is a lane, where only a job would be typing.
pub fn is_inside_a_lane(repo: &Repo) -> bool {
    repo.workdir().is_some_and(is_lane_path)
}

impl Lanes {
    pub fn new(repo: &Arc<Repo>, screen: &Arc<Screen>, state_dir: &Path) -> Result<Self> {
        let root = create_pool_directory(repo, state_dir)?;
        let pool = Pool {
            repo: repo.clone(),
            state_dir: state_dir.to_owned(),
            root,
            screen: screen.clone(),
            packed_refs: Mutex::default(),
        };
        Ok(Self { pool: Arc::new(pool), idle: Mutex::default(), pioneers: Default::default() })
    }

    /// Returns the directory that holds these lanes.
    pub fn get_directory(&self) -> &Path {
        &self.pool.root
    }

    /// Its conversation's lane, else the idle one that is nearest to what is wanted, else one more.
    pub fn lease(&self, wanted: Wanted<'_>) -> Result<HeldLane<'_>> {
        let tree = self.pool.repo.tree_of(wanted.commit)?;
        let is_free = |number: &usize| !wanted.spoken_for.contains(number);
        let at_home = |number| match self.take_idle(|lane| (lane.number() == number).then_some(())) {
            None => self.claim([number], wanted.commit),
            lane => Ok(lane),
        };
        let fit = |lane: &Lane| lane.fit(&tree, wanted.run).filter(|_| is_free(&lane.number()));
        let mut lane = match wanted.home.map(at_home).transpose()?.flatten().or_else(|| self.take_idle(fit)) {
            Some(lane) => lane,
            None => self.claim((1..).filter(is_free), wanted.commit)?.expect("there are more numbers than lanes"),
        };
        lane.last_run = wanted.run.cloned();
        Ok(HeldLane { lanes: self, lane: Some(lane) })
    }

    fn take_idle<T: Ord>(&self, fit: impl Fn(&Lane) -> Option<T>) -> Option<Lane> {
        let mut idle = self.idle.lock();
        let (_, at) = idle.iter().enumerate().filter_map(|(at, lane)| Some((fit(lane)?, at))).max()?;
        Some(idle.remove(at))
    }

    /// The first of these that nobody holds.
    fn claim(&self, numbers: impl IntoIterator<Item = usize>, commit: &CommitId) -> Result<Option<Lane>> {
        for place in numbers.into_iter().map(|number| self.pool.place(number)) {
            // A lane whose work could not be saved stays as it is, for the next runner to try again.
            if let Some(lock) = place.try_lock()?.filter(|_| !place.holds_unsaved_work()) {
                return Lane::open(&self.pool, place, lock, commit).map(Some);
            }
        }
        Ok(None)
    }

    pub fn drain(&self) -> Vec<Lane> {
        std::mem::take(&mut self.idle.lock())
    }

    /// Waits until a check may run in this repository: `alone`, or beside others that need not be.
    /// The turn lasts as long as the file is open.
    pub fn turn(&self, alone: bool, control: &Control) -> Result<File> {
        // Whoever waits holds the door, so a stream of ordinary checks cannot keep one out for ever.
        let (door, turn) = (open_lock(&self.pool.root.join("door"))?, open_lock(&self.pool.root.join("turn"))?);
        let wait = |is_ours: &dyn Fn() -> bool| wait_until(Duration::MAX, || is_ours() || control.is_cancelled());
        wait(&|| door.try_lock().is_ok());
        wait(&|| if alone { turn.try_lock().is_ok() } else { turn.try_lock_shared().is_ok() });
        Ok(turn)
    }
}

impl Pool {
    fn get_packed_refs(&self) -> Result<Arc<Vec<u8>>> {
        let mut packed_refs = self.packed_refs.lock();
        if let Some((_, refs)) = packed_refs.as_ref().filter(|(time, _)| time.elapsed() < MAX_REF_LIST_AGE) {
            return Ok(refs.clone());
        }
        let refs = Arc::new(self.repo.pack_refs_for_jobs()?);
        *packed_refs = Some((Instant::now(), refs.clone()));
        Ok(refs)
    }

    /// The name ends with the pool's digest, because Docker Compose and others name resources after the directory.
    fn place(&self, number: usize) -> note::Place {
        let pool_name = self.root.file_name().unwrap_or_default().to_string_lossy();
        let digest = pool_name.rsplit('-').next().unwrap_or_default();
        note::Place::from_worktree(self.root.join(format!("{LANE_PREFIX}{number}-{digest}")))
            .expect("the name has the prefix and a number")
    }

    /// Returns every lane that there has been, including those in a location that is no longer used.
    fn places(&self) -> impl Iterator<Item = note::Place> {
        let notes = fs::read_dir(self.root.join("notes")).into_iter().flatten().flatten();
        let known = notes.map(|entry| self.root.join(format!("{LANE_PREFIX}{}", entry.file_name().display())));
        let worktrees: BTreeSet<PathBuf> = known.chain(list_registered_lanes(&self.repo)).collect();
        worktrees.into_iter().filter_map(note::Place::from_worktree)
    }

    /// Ten free ports, below those that the system hands out, and the lock that keeps them ours.
    ///
    /// `previous` is tried first, because setup must run again if the ports change.
    fn claim_ports(&self, previous: Option<u16>) -> Result<(u16, File)> {
        for first in previous.into_iter().chain((21_000..32_000).step_by(10)) {
            let lock = open_lock(&self.state_dir.join(format!("ports/{first}")))?;
            let is_taken = |port| {
                TcpListener::bind((Ipv4Addr::LOCALHOST, port))
                    .is_err_and(|error| error.kind() == std::io::ErrorKind::AddrInUse)
            };
            if lock.try_lock().is_ok() && !(first..first + 10).any(is_taken) {
                return Ok((first, lock));
            }
        }
        Err(Error::new("no ten ports in a row are free between 21000 and 32000"))
    }
}

impl Deref for HeldLane<'_> {
    type Target = Lane;

    fn deref(&self) -> &Lane {
        self.lane.as_ref().expect("a lease has its lane until it is dropped")
    }
}

impl DerefMut for HeldLane<'_> {
    fn deref_mut(&mut self) -> &mut Lane {
        self.lane.as_mut().expect("a lease has its lane until it is dropped")
    }
}

impl Drop for HeldLane<'_> {
    fn drop(&mut self) {
        self.lanes.idle.lock().extend(self.lane.take().filter(|lane| !lane.holds_unsaved_work()));
    }
}
