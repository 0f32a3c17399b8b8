//! Lanes that no job of this process holds: saving what is left in them, visiting them and removing them.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::note::{Place, Unsaved};
use super::setup::SetupRecord;
use super::{Lane, Lanes};
use crate::error::{Context, Error, Result};
use crate::files::remove_path;
use crate::git::Worktree;
use crate::model::{MissionId, RunId, TreeId};
use crate::process::kill_orphans;
use crate::process::lock::wait_until;

/// A killed runner's jobs end within milliseconds, and a git command that it started within seconds.
const PATIENCE: Duration = Duration::from_secs(30);

/// A lane in which a step is working. It is not reused for as long as this lasts.
pub struct LiveLane {
    pub path: PathBuf,
    pub port: u16,
    /// See [`Lane::list_retained_outputs`].
    pub retained_outputs: Vec<String>,
    _visitor: File,
}

impl Lanes {
    /// Commits the work that killed runners left in their lanes, and says what became of it.
    /// `is_dead` says of a mission that its last runner is gone. Its lanes are waited for, while that one's jobs end.
    ///
    /// It is an error if a lane of such a mission stays in use, since its run would go on without that work.
    pub fn salvage(&self, is_dead: &dyn Fn(&MissionId) -> bool) -> Result<Vec<String>> {
        let mut notices = Vec::new();
        for place in self.pool.places().filter(|place| place.holds_unsaved_work() && !place.is_visited()) {
            let is_ours = || place.read::<Unsaved>().is_some_and(|unsaved| is_dead(&unsaved.mission));
            let path = place.worktree.clone();
            kill_orphans(&path);
            let mut lock = None;
            let is_settled = wait_until(PATIENCE, || {
                lock = place.try_lock().ok().flatten();
                lock.is_some() || !is_ours()
            });
            if !is_settled {
                return Err(Error::new(format!(
                    "a process of an earlier runner is still working in {}",
                    path.display()
                ))
                .help("`lsof +D` with that path lists it; end it, and its work will be saved"));
            }
            if let Some(lock) = lock.filter(|_| place.holds_unsaved_work()) {
                let notice = Lane::salvage(&self.pool, place, lock);
                notices.extend(
                    notice.unwrap_or_else(|error| Some(format!("unsaved work stays in {}: {error}", path.display()))),
                );
            }
        }
        Ok(notices)
    }

    /// Kills what the jobs of a killed runner have left running in any lane.
    pub fn kill_orphans(&self) {
        kill_orphans(&self.pool.root);
    }

    pub fn with_work_of(&self, mission: &MissionId) -> Option<PathBuf> {
        let is_its = |place: &Place| place.read::<Unsaved>().is_some_and(|unsaved| unsaved.mission == *mission);
        self.pool.places().find(is_its).map(|place| place.worktree)
    }

    /// The files of the lane in which this run has work that is not yet committed.
    pub fn peek(&self, mission: &MissionId, run: &RunId, caches: &[String]) -> Result<Option<TreeId>> {
        let of_the_run = |place: Place| {
            Some((place.read::<Unsaved>().filter(|it| it.mission == *mission && it.run == *run)?, place))
        };
        let Some((unsaved, place)) = self.pool.places().find_map(of_the_run) else { return Ok(None) };
        let setup = place.read::<SetupRecord>();
        let ignored = [super::lane::anchored(caches), SetupRecord::get_retained_patterns(setup.as_ref())].concat();
        let backup = place.get_backup_directory();
        let is_excluded = |path: &Path| {
            setup.as_ref().is_some_and(|setup| setup.outputs.is_unchanged(&place.worktree, &backup, path))
        };
        Worktree::peek(&self.pool.repo, &place.worktree, &unsaved.start, &ignored, &is_excluded)
    }

    /// The lane in which someone else is working on this run.
    pub fn join(&self, mission: &MissionId, run: &RunId) -> Result<Option<LiveLane>> {
        for place in self.pool.places().filter(|place| !place.is_visited()) {
            let is_its = || place.read::<Unsaved>().is_some_and(|it| it.mission == *mission && it.run == *run);
            if is_its() && place.try_lock()?.is_none() {
                let visitor = place.admit_visitor()?;
                // The step may have ended before it could see the visitor.
                let port = place.read().filter(|_| is_its());
                let outputs = place.read::<SetupRecord>().into_iter().flat_map(|setup| setup.outputs.retained);
                let retained_outputs = outputs.map(|output| output.path).collect();
                return Ok(port.map(|port| LiveLane {
                    path: place.worktree,
                    port,
                    retained_outputs,
                    _visitor: visitor,
                }));
            }
        }
        Ok(None)
    }

    /// Deletes the lanes that nobody is using and that hold no unsaved work. Gives how many went and how many stay.
    pub fn remove_idle(&self) -> Result<(usize, usize)> {
        let (mut removed, mut left) = (0, 0);
        for place in self.pool.places().filter(|place| place.worktree.exists()) {
            let lock = place.try_lock()?.filter(|_| !place.holds_unsaved_work()).map(Arc::new);
            match lock.and_then(|lock| Worktree::find(&self.pool.repo, &place.worktree, &lock)) {
                Some(worktree) => {
                    place.remove::<SetupRecord>()?;
                    for directory in [place.get_stash_directory(), place.get_backup_directory(), place.job_directory] {
                        let _ = remove_path(&directory);
                    }
                    worktree.remove()?;
                    removed += 1;
                }
                None => left += 1,
            }
        }
        if left == 0 {
            let caches = super::get_cache_directory(&self.pool.root);
            remove_path(&caches).context(format_args!("could not remove {}", caches.display()))?;
        }
        self.remove_seeds().map(|()| (removed, left))
    }
}
