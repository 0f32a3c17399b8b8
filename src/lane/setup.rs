//! A lane's setup: recording what it read and produced, and deciding when it must run again.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Lane;
use super::note::Note;
use super::setup_inputs::{ReadTrace, SetupInputs};
use super::setup_outputs::{OutputCollector, SetupOutputs};
use crate::error::{Context, Result};
use crate::git::{IgnorePatterns, Repo};
use crate::model::{CommitId, Digest, LaneSettings, TreeId};
use crate::toolchain;

/// A larger input is not searched for the names of other files.
const MAX_SEARCHED_BYTES: u64 = 256 << 10;

/// What the result of a setup depends on, other than its lane.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SetupKey {
    pub settings: LaneSettings,
    /// A tree for which it holds.
    pub tree: TreeId,
    /// Identifies the parameters, and the versions of the files from `.worktreeinclude`.
    environment_digest: Digest,
    inputs: SetupInputs,
}

/// The last successful setup of a lane.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SetupRecord {
    pub key: SetupKey,
    /// The value of `MISSION_PORT`, which its output may contain.
    pub port: u16,
    pub outputs: SetupOutputs,
    /// Whether it must run again, whatever the tree. Until then its outputs still stay out of commits.
    pub is_stale: bool,
}

impl Note for SetupRecord {
    const FILE: &str = "setup.json";
}

impl SetupRecord {
    /// Returns ignore patterns that match exactly the retained outputs of `record`.
    pub fn get_retained_patterns(record: Option<&Self>) -> Vec<String> {
        let outputs = record.into_iter().flat_map(|record| &record.outputs.retained);
        outputs.map(|output| IgnorePatterns::escape_path(&output.path)).collect()
    }
}

/// A setup command that is running.
pub struct SetupInProgress {
    tree: TreeId,
    trace: Option<ReadTrace>,
}

impl SetupKey {
    /// Returns whether setup would produce the same for `tree`. `is_output` selects the paths that it wrote.
    pub fn matches_tree(&self, repo: &Repo, tree: &TreeId, is_output: &dyn Fn(&Path) -> bool) -> bool {
        // The recorded tree may have been pruned since.
        let Ok(differences) = repo.diff_trees(Some(&self.tree), tree) else { return false };
        let read_file = |path: &str| {
            let entry = repo.entry(&self.tree, path.as_ref()).ok()??;
            String::from_utf8(repo.small_content(&entry, MAX_SEARCHED_BYTES).ok()??).ok()
        };
        let has_path = |path: &Path| path.as_os_str().is_empty() || matches!(repo.entry(&self.tree, path), Ok(Some(_)));
        let command = self.settings.get_setup().unwrap_or_default();
        !differences.iter().any(|difference| is_output(&difference.path))
            && !self.inputs.is_affected_by(&differences, command, &read_file, &has_path)
    }
}

impl Lane {
    /// Returns whether the lane has the output of a setup, current or not.
    pub fn has_setup(&self) -> bool {
        self.setup.is_some()
    }

    /// Returns the paths, relative to the lane, of the large outputs of setup, such as dependency directories.
    pub fn list_retained_outputs(&self) -> impl Iterator<Item = &str> {
        self.setup.iter().flat_map(|record| &record.outputs.retained).map(|output| output.path.as_str())
    }

    pub(super) fn is_setup_output(&self, path: &Path) -> bool {
        self.setup.as_ref().is_some_and(|record| record.outputs.contains_path(&self.place.get_backup_directory(), path))
    }

    pub(super) fn is_unchanged_setup_output(&self, path: &Path) -> bool {
        let backup = self.place.get_backup_directory();
        self.setup.as_ref().is_some_and(|record| record.outputs.is_unchanged(self.path(), &backup, path))
    }

    pub fn set_parameters<'a>(&mut self, parameters: impl Iterator<Item = (&'a str, &'a str)>) {
        self.parameters = parameters.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    }

    fn compute_environment_digest(&self) -> Result<Digest> {
        Ok(Digest::of(format!("{} {:?}", self.pool.screen.included()?.compute_digest(), self.parameters)))
    }

    /// Returns whether `key` is for `settings`, and for the parameters and the included files as they are now.
    pub(super) fn is_same_configuration(&self, key: &SetupKey, settings: &LaneSettings) -> Result<bool> {
        Ok(key.settings == *settings && key.environment_digest == self.compute_environment_digest()?)
    }

    /// Returns whether, once reset to `commit`, the lane is as a fresh clone of it would be after setup.
    pub fn is_setup_current(&mut self, commit: &CommitId, settings: &LaneSettings) -> Result<bool> {
        let Some(record) = &self.setup else { return Ok(settings.get_setup().is_none()) };
        let tree = self.pool.repo.tree_of(commit)?;
        let is_current = !record.is_stale
            && record.port == self.port()
            && self.is_same_configuration(&record.key, settings)?
            && record.key.matches_tree(&self.pool.repo, &tree, &|path| self.is_setup_output(path))
            && (self.are_outputs_verified
                || record.outputs.verify_outputs(self.path(), &self.place.get_backup_directory()));
        if is_current && let Some(record) = &mut self.setup {
            record.key.tree = tree;
            self.are_outputs_verified = true;
        }
        Ok(is_current)
    }

    /// Makes the next job that needs setup run it again.
    pub fn invalidate_setup(&mut self) -> Result<()> {
        let Some(record) = &mut self.setup else { return Ok(()) };
        record.is_stale = true;
        self.place.write(record)
    }

    /// Stops the servers of the last setup, and resets the lane to `commit` without anything that it may have produced.
    pub fn discard_setup(&mut self, commit: &CommitId, settings: &LaneSettings) -> Result<()> {
        self.stop_servers();
        self.remove_setup_record()?;
        self.reset(commit, settings.caches(), super::CacheOwner::Checks)?;
        self.remove_caches(&|path| !toolchain::is_build_cache(path))?;
        // A build tool does not read the sources that it finds up to date, so the trace would miss them.
        if settings.get_setup().is_some() && !self.list_caches()?.is_empty() {
            self.snapshot = None;
            self.worktree.discard_saved_index();
            self.reset(commit, settings.caches(), super::CacheOwner::Checks)?;
        }
        Ok(())
    }

    /// The outputs stay until the next reset deletes them.
    pub fn remove_setup_record(&mut self) -> Result<()> {
        if self.setup.take().is_some() {
            self.snapshot = None;
        }
        self.place.remove::<SetupRecord>()
    }

    /// Call after [`Self::discard_setup`], just before the setup command runs.
    pub fn begin_setup(&mut self, is_sandboxed: bool) -> Result<SetupInProgress> {
        let tree = self.get_tree()?;
        let files = self.pool.repo.diff_trees(None, &tree)?.into_iter().map(|file| file.path).collect();
        let index = if is_sandboxed { self.get_job_git_directory().join("index") } else { self.worktree.index_path() };
        self.snapshot = None;
        Ok(SetupInProgress { trace: ReadTrace::start(self.path(), files, index, &self.place.own), tree })
    }

    /// Call after the setup command has succeeded, to make what it produced a part of the lane.
    pub fn finish_setup(&mut self, setup: SetupInProgress, settings: &LaneSettings) -> Result<()> {
        let mut inputs = setup.trace.map_or(SetupInputs::All, ReadTrace::finish);
        // An installer lists the project's directory, but installs the same whatever it finds there.
        if self.is_plain_install(settings) {
            inputs.discard_root_listing();
        }
        // A server that runs the project's own code may load more of it at any time.
        if self.has_servers() && inputs.has_files() {
            inputs = SetupInputs::All;
        }
        let outputs = self.collect_setup_outputs(&setup.tree)?;
        let environment_digest = self.compute_environment_digest()?;
        self.record_setup(
            SetupKey { settings: settings.clone(), tree: setup.tree, environment_digest, inputs },
            outputs,
        )
    }

    fn collect_setup_outputs(&mut self, tree: &TreeId) -> Result<SetupOutputs> {
        let mut always_backed_up = self.worktree.list_modified_files()?;
        // The trace has updated the change time of every file, and none must be written again for that.
        self.sweep();
        self.mark_checked_out()?;
        if self.pool.repo.entry(tree, ".gitmodules".as_ref())?.is_some() {
            always_backed_up.extend(self.worktree.list_submodule_changes()?);
        }
        let caches: BTreeSet<PathBuf> = self.list_caches()?.into_iter().collect();
        let cache_patterns = IgnorePatterns::new(&super::lane::anchored(&self.caches));
        let collector = OutputCollector {
            lane: self.path(),
            backup: &self.place.get_backup_directory(),
            has_servers: self.has_servers(),
            is_cache: &|path, is_directory| caches.contains(path) || cache_patterns.matches(path, is_directory),
            is_ignored: &|path| self.worktree.is_ignored(path).unwrap_or(false),
        };
        collector
            .collect_outputs(&self.worktree.list_untracked_paths(&[])?, &always_backed_up)
            .context(format_args!("could not save the output of setup in {}", self.path().display()))
    }

    pub(super) fn record_setup(&mut self, key: SetupKey, outputs: SetupOutputs) -> Result<()> {
        let record = SetupRecord { key, port: self.port(), outputs, is_stale: false };
        // Its servers end with this runner, so the next runner must run it again.
        self.place.write(&SetupRecord { is_stale: self.has_servers(), ..record.clone() })?;
        self.setup = Some(record);
        self.are_outputs_verified = true;
        self.snapshot = None;
        Ok(())
    }
}
