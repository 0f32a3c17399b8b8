//! One lane, and what the runner knows of its files.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Pool;
use super::caches::CacheState;
use super::note::{Place, Unsaved};
use super::setup::SetupRecord;
use super::snapshot::{Changes, Depth, Snapshot, Stamp, outlast_the_clock_tick, stamp_of};
use crate::error::{Context, Error, Result};
use crate::git::{IgnorePatterns, Included, JobGitFiles, Repo, Worktree};
use crate::model::{CommitId, RunId, TreeId};
use crate::process::Lingering;
use crate::process::lock::open_lock;

/// The patterns, matching only where they say. `target/` at any depth is a cache only where git ignores it too:
/// `src/target/` may well be code.
pub(super) fn anchored(caches: &[String]) -> Vec<String> {
    let anchor = |pattern: &String| {
        let (sign, path) = pattern.strip_prefix('!').map_or(("", pattern.as_str()), |path| ("!", path));
        format!("{sign}/{}", path.trim_start_matches("**/").trim_start_matches('/'))
    };
    caches.iter().map(anchor).collect()
}

pub(super) fn is_untracked(repo: &Repo, tree: &TreeId, path: &Path) -> bool {
    repo.entry(tree, path).is_ok_and(|entry| entry.is_none())
}

/// Says of a path, and whether it is a folder, if it is a cache in a lane that holds this tree.
pub(super) fn cache_test<'a>(
    repo: &'a Repo,
    tree: &'a TreeId,
    anchored: &[String],
) -> impl Fn(&Path, bool) -> bool + use<'a> {
    let patterns = IgnorePatterns::new(anchored);
    move |path, is_folder| patterns.matches(path, is_folder) && is_untracked(repo, tree, path)
}

/// Whether git can be pointed at just these paths. A change to one of its own files may bear on any other.
pub(super) fn can_be_named<'a>(mut paths: impl ExactSizeIterator<Item = &'a Path>) -> bool {
    paths.len() <= Worktree::FEW
        && !paths.any(|path| path.iter().any(|part| part.as_encoded_bytes().starts_with(b".git")))
}

pub struct Lane {
    pub(super) pool: Arc<Pool>,
    pub(super) place: Place,
    pub(super) worktree: Worktree,
    port: u16,
    _ports_lock: File,
    /// What `setup` left running. It ends when the runner lets go of the lane.
    servers: Vec<Lingering>,
    pub(super) caches: Vec<String>,
    pub(super) cache_state: Option<CacheState>,
    /// The tree in the index and the files, as of the runner's last look.
    pub(super) holds: Option<TreeId>,
    /// `None` when the runner cannot vouch for the files, and git must go over all of them.
    pub(super) snapshot: Option<Snapshot>,
    index_stamp: Option<Stamp>,
    /// What the job's git directory was last given, and how it then looked.
    pub(super) job_git_state: Option<(JobGitFiles, Vec<Option<Stamp>>)>,
    /// Of the index in the job's git directory, as it was created.
    pub(super) job_index_stamp: Option<Stamp>,
    /// A submodule that the current step has added or renamed.
    pub(super) added_submodule: Option<PathBuf>,
    /// See [`JobGitRequest::keeps_commits`](super::JobGitRequest::keeps_commits).
    pub(super) keeps_commits: bool,
    /// A command has run since the last sweep.
    unswept: bool,
    /// There may be files that are not in `holds`, a cache or the included ones.
    pub(super) littered: bool,
    /// As they were when it was last given copies.
    pub(super) included: Option<Arc<Included>>,
    /// The paths that jobs have written since the last reset. `None` if a job ran while there was no snapshot.
    pub(super) modified_paths: Option<BTreeSet<PathBuf>>,
    pub(super) setup: Option<SetupRecord>,
    /// The parameters of the current job's plan, which setup gets as variables.
    pub(super) parameters: Vec<(String, String)>,
    /// Whether the outputs of setup were found intact after the last command.
    pub(super) are_outputs_verified: bool,
    pub(super) unsaved: Option<Unsaved>,
    pub(super) last_run: Option<RunId>,
    pub(super) reserved: bool,
}

impl Pool {
    /// Whatever was there is deleted, so it must hold no unsaved work.
    pub(super) fn create_worktree(&self, place: &Place, own: &Arc<File>, commit: &CommitId) -> Result<Worktree> {
        place.remove::<SetupRecord>()?;
        // Moving it away works even when a job left folders that cannot be emptied.
        let bin =
            tempfile::Builder::new().prefix("removed-").tempdir_in(&self.root).context("could not replace a lane")?;
        if place.worktree.symlink_metadata().is_ok() {
            fs::rename(&place.worktree, bin.path().join("lane")).context("could not replace a lane")?;
        }
        let lock = open_lock(&self.root.join("adding"))?;
        lock.lock().context("could not wait for another lane to be added")?;
        Worktree::add(&self.repo, &place.worktree, own, commit)
    }
}

impl Lane {
    pub(super) fn open(pool: &Arc<Pool>, place: Place, lock: File, commit: &CommitId) -> Result<Self> {
        let lock = Arc::new(lock);
        // A job may have been killed before the runner could look at what it had done.
        let found = Worktree::find(&pool.repo, &place.worktree, &lock);
        let worktree = match found.filter(|worktree| worktree.distrust().is_ok() || place.holds_unsaved_work()) {
            Some(worktree) => worktree,
            None => pool.create_worktree(&place, &lock, commit)?,
        };
        let (port, ports_lock) = pool.claim_ports(place.read())?;
        if place.read() != Some(port) {
            place.write(&port)?;
        }
        let lane = Self {
            pool: pool.clone(),
            worktree,
            port,
            _ports_lock: ports_lock,
            servers: Vec::new(),
            caches: place.read().unwrap_or_default(),
            holds: None,
            snapshot: None,
            index_stamp: None,
            job_git_state: None,
            job_index_stamp: None,
            added_submodule: None,
            keeps_commits: false,
            unswept: false,
            littered: true,
            included: None,
            cache_state: place.read(),
            modified_paths: None,
            setup: place.read(),
            parameters: Vec::new(),
            are_outputs_verified: false,
            unsaved: place.read(),
            last_run: None,
            reserved: false,
            place,
        };
        lane.restore_submodule_metadata().map(|()| lane)
    }

    pub fn path(&self) -> &Path {
        self.worktree.path()
    }

    pub fn lock(&self) -> &File {
        self.worktree.lock()
    }

    pub fn admit_visitor(&self) -> Result<File> {
        self.place.admit_visitor()
    }

    pub fn number(&self) -> usize {
        self.place.number
    }

    /// A folder beside the lane, which its jobs can read and not write.
    pub fn notes(&self) -> &Path {
        &self.place.own
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// How well it suits a job: higher is better, and `None` is not at all.
    pub(super) fn fit(&self, tree: &TreeId, run: Option<&RunId>) -> Option<(bool, bool, bool)> {
        let same_run = run.is_some() && self.last_run.as_ref() == run;
        (same_run || !self.reserved).then_some((self.reserved, same_run, self.holds.as_ref() == Some(tree)))
    }

    /// Keeps the lane, as it is, for the run's next step.
    pub fn reserve(&mut self, run: &RunId) {
        (self.last_run, self.reserved) = (Some(run.clone()), true);
    }

    /// Whether the lane is as the run's last step left it, and so needs no reset.
    pub fn take_reservation(&mut self, run: &RunId, commit: &CommitId, needs_setup: bool) -> Result<bool> {
        let kept = std::mem::take(&mut self.reserved)
            && self.last_run.as_ref() == Some(run)
            && self.setup.as_ref().map_or(!needs_setup, |record| !record.is_stale)
            && self.holds == Some(self.pool.repo.tree_of(commit)?);
        if kept {
            self.worktree.set_head(commit)?;
        }
        Ok(kept)
    }

    /// Returns ignore patterns for the untracked paths that stay between jobs and are never committed.
    pub(super) fn get_kept_patterns(&self) -> Vec<String> {
        [anchored(&self.caches), SetupRecord::get_retained_patterns(self.setup.as_ref())].concat()
    }

    /// Returns the tree that the lane holds.
    pub(super) fn get_tree(&self) -> Result<TreeId> {
        self.holds.clone().ok_or_else(|| Error::new(format!("lane {} holds no known tree", self.path().display())))
    }

    /// What has changed since the runner last looked. `None` if it cannot tell.
    pub(super) fn sweep(&mut self) -> Option<Changes> {
        // A job that staged something, or hid a file from git, has replaced the index.
        let index_is_ours = self.index_stamp == stamp_of(&self.worktree.index_path());
        if !std::mem::take(&mut self.unswept) {
            return self.snapshot.as_ref().map(|_| Changes::default()).filter(|_| index_is_ours);
        }
        let changes = self.look(Depth::Files);
        match (&mut self.modified_paths, &changes) {
            (Some(paths), Some(changes)) => paths.extend(changes.paths.iter().cloned()),
            _ => self.modified_paths = None,
        }
        changes.filter(|_| index_is_ours)
    }

    pub(super) fn look(&mut self, depth: Depth) -> Option<Changes> {
        self.accept_index();
        let mut snapshot = self.snapshot.take()?;
        let (repo, tree) = (&self.pool.repo, self.holds.as_ref()?);
        // A folder that was only a cache may hold tracked files in this tree.
        if !snapshot.caches().all(|path| is_untracked(repo, tree, path)) {
            return None;
        }
        let changes = snapshot.refresh(depth, &cache_test(repo, tree, &self.get_kept_patterns())).ok()?;
        self.snapshot = Some(snapshot);
        Some(changes)
    }

    /// The index is as the runner made it.
    pub(super) fn accept_index(&mut self) {
        self.index_stamp = stamp_of(&self.worktree.index_path());
    }

    /// Call just before a command runs in the lane. Gives the tree that it will find.
    pub fn hand_over(&mut self) -> Result<TreeId> {
        if !outlast_the_clock_tick(&self.place.own.join("clock")) {
            self.snapshot = None;
            self.job_git_state = None;
        }
        self.unswept = true;
        self.are_outputs_verified = false;
        self.get_tree()
    }

    /// Call just after a command has run in the lane.
    pub fn take_back(&mut self, servers: Option<Lingering>) -> Result<()> {
        self.servers.extend(servers);
        self.restore_submodule_metadata()?;
        let restored = self.worktree.distrust();
        // Without unsaved work, a lane that is beyond repair is replaced at its next reset.
        if self.holds_unsaved_work() { restored.and_then(|()| self.import_job_index()) } else { Ok(()) }
    }

    /// Returns what setup has left running.
    pub fn get_servers(&self) -> Option<&Lingering> {
        self.servers.first()
    }

    /// Returns whether setup has left a process running.
    pub fn has_servers(&self) -> bool {
        !self.servers.is_empty()
    }

    pub(super) fn stop_servers(&mut self) {
        self.servers.clear();
    }

    pub fn unmerged(&self) -> Result<Vec<PathBuf>> {
        self.worktree.unmerged()
    }

    pub fn write_prompt(&self, prompt: &str) -> Result<PathBuf> {
        let path = self.place.own.join("prompt.md");
        fs::write(&path, prompt).context(format_args!("could not write {}", path.display()))?;
        Ok(path)
    }
}
