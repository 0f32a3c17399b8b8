//! Making a lane hold what a fresh clone of one commit would hold after setup, at the least cost.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::caches::CacheState;
use super::lane::{can_be_named, is_untracked};
use super::setup::SetupRecord;
use super::snapshot::{Changes, Depth, Snapshot};
use super::{CacheOwner, Lane};
use crate::error::{Context, Result};
use crate::files::{get_change_time, is_beyond_symlink, remove_path};
use crate::model::{CommitId, TreeId};

/// The file beside the lane whose change time is that of the last checkout.
const CHECKOUT_STAMP: &str = "checked-out";

/// With more modified paths than this, examining every tracked file is faster than looking each one up.
const MAX_PATH_LOOKUPS: usize = 2000;

impl Lane {
    /// Makes the lane hold the tree of `commit`, the included files, the output of setup and the caches of `owner`.
    pub fn reset(&mut self, commit: &CommitId, caches: &[String], owner: CacheOwner) -> Result<()> {
        self.reserved = false;
        if self.caches != caches {
            self.caches = caches.to_vec();
            self.snapshot = None;
            // What now matches the patterns may have been written by a step.
            self.cache_state = None;
            self.place.remove::<CacheState>()?;
            self.place.write(&self.caches)?;
        }
        if self.reset_in_place(commit, owner).is_err() {
            // It was deleted or damaged, by a job or by hand.
            self.stop_servers();
            self.snapshot = None;
            self.setup = None;
            self.worktree = self.pool.create_worktree(&self.place, self.worktree.lock(), commit)?;
            self.reset_in_place(commit, owner).map_err(|error| error.within("could not prepare a lane"))?;
        }
        Ok(())
    }

    fn reset_in_place(&mut self, commit: &CommitId, owner: CacheOwner) -> Result<()> {
        self.reset_files(commit)?;
        if self.switch_caches(owner)? {
            // A path that has come in may be no cache in this tree.
            self.snapshot = None;
            self.reset_files(commit)?;
        }
        if owner == CacheOwner::Checks { self.discard_stale_build_caches() } else { Ok(()) }
    }

    fn reset_files(&mut self, commit: &CommitId) -> Result<()> {
        let tree = self.pool.repo.tree_of(commit)?;
        let has_submodules = self.pool.repo.entry(&tree, ".gitmodules".as_ref())?.is_some();
        let included = self.pool.screen.included()?;
        self.littered |= !self.included.replace(included.clone()).is_some_and(|old| Arc::ptr_eq(&old, &included));
        let is_unchanged = self.sweep().is_some_and(|changes| changes == Changes::default());
        let known_tree = self.holds.take().filter(|_| is_unchanged && !self.littered && !has_submodules);
        if known_tree.as_ref() == Some(&tree) && self.modified_paths.as_ref().is_some_and(BTreeSet::is_empty) {
            self.holds = known_tree;
            return self.worktree.set_head(commit);
        }
        let removed_paths = self.remove_modified_files(&tree)?;
        let named_paths = known_tree.and_then(|known| self.list_paths_to_check_out(&known, &tree, removed_paths));
        match &named_paths {
            Some(paths) => self.worktree.check_out_only(commit, paths)?,
            None => {
                self.check_out_and_clean(commit, has_submodules)?;
                included.copy_into(self.path())?;
                self.restore_setup_outputs()?;
            }
        }
        self.mark_checked_out()?;
        self.holds = Some(tree);
        self.littered = false;
        if has_submodules {
            self.snapshot = None;
        } else {
            self.snapshot.get_or_insert_with(|| Snapshot::new(self.worktree.path()));
            self.look(if named_paths.is_some() { Depth::Folders } else { Depth::Files });
        }
        Ok(())
    }

    /// Deletes the files of `tree` that a job wrote, and returns their paths.
    ///
    /// Git must write them again even if it would commit them as they are: their modes, line endings, filtered
    /// content and modification times can differ from those of a checkout.
    fn remove_modified_files(&mut self, tree: &TreeId) -> Result<BTreeSet<PathBuf>> {
        let paths = match self.modified_paths.take().filter(|paths| paths.len() <= MAX_PATH_LOOKUPS) {
            Some(paths) => paths.into_iter().filter(|path| !is_untracked(&self.pool.repo, tree, path)).collect(),
            None => self.find_files_changed_since_checkout(tree)?,
        };
        for path in paths.iter().filter(|path| !is_beyond_symlink(self.path(), path)) {
            let path = self.path().join(path);
            if path.symlink_metadata().is_ok_and(|metadata| !metadata.is_dir()) {
                remove_path(&path).context(format_args!("could not remove {}", path.display()))?;
            }
        }
        Ok(paths)
    }

    /// Notes that every tracked file is now as git, or setup, wrote it.
    pub(super) fn mark_checked_out(&mut self) -> Result<()> {
        self.modified_paths = Some(BTreeSet::new());
        let path = self.place.own.join(CHECKOUT_STAMP);
        fs::write(&path, "\n").context(format_args!("could not write {}", path.display()))
    }

    pub(super) fn is_written_since_checkout(&self, path: &Path) -> bool {
        get_change_time(&self.path().join(path)) > get_change_time(&self.place.own.join(CHECKOUT_STAMP))
    }

    /// Git compares change times only to the second, and so misses a `chmod` that closely follows a checkout.
    fn find_files_changed_since_checkout(&self, tree: &TreeId) -> Result<BTreeSet<PathBuf>> {
        let checkout_time = get_change_time(&self.place.own.join(CHECKOUT_STAMP));
        let root = self.path();
        let paths = self.pool.repo.diff_trees(None, tree)?.into_par_iter().map(|file| file.path);
        Ok(paths.filter(|path| get_change_time(&root.join(path)) > checkout_time).collect())
    }

    /// Returns `paths` and those that differ between `old` and `new`, unless git must examine the whole worktree.
    fn list_paths_to_check_out(
        &self,
        old: &TreeId,
        new: &TreeId,
        mut paths: BTreeSet<PathBuf>,
    ) -> Option<Vec<PathBuf>> {
        let differences = self.pool.repo.diff_trees(Some(old), new).ok()?;
        // A file may have replaced a directory, or a file whose name differs only in case.
        let may_replace =
            differences.iter().any(|file| file.old.is_none()) && differences.iter().any(|file| file.new.is_none());
        paths.extend(differences.into_iter().map(|file| file.path));
        let can_name = !paths.is_empty() && !may_replace && can_be_named(paths.iter().map(PathBuf::as_path));
        (can_name && !paths.iter().any(|path| self.is_setup_output(path))).then(|| paths.into_iter().collect())
    }

    fn check_out_and_clean(&self, commit: &CommitId, has_submodules: bool) -> Result<()> {
        self.worktree.check_out(commit)?;
        let kept_patterns = self.get_kept_patterns();
        // Below the root, a match for `lanes.caches` is kept only if git ignores it too.
        let kept_if_ignored = [self.caches.clone(), SetupRecord::get_retained_patterns(self.setup.as_ref())].concat();
        self.worktree.clean(&kept_if_ignored, &kept_patterns)?;
        if has_submodules {
            self.worktree.reset_submodules()?;
        }
        Ok(())
    }

    /// Begins a merge of `other`, and leaves its conflicts in the files.
    pub fn begin_merge(&mut self, other: &CommitId) -> Result<()> {
        self.snapshot = None;
        // Git refuses to merge over what setup has written.
        let repo = &self.pool.repo;
        let mut outputs = repo.diff_trees(Some(&self.get_tree()?), &repo.tree_of(other)?)?;
        outputs.retain(|file| self.is_setup_output(&file.path) && !is_beyond_symlink(self.path(), &file.path));
        for path in outputs.iter().map(|file| self.path().join(&file.path)) {
            remove_path(&path).context(format_args!("could not remove {}", path.display()))?;
        }
        let tracked_paths: Vec<PathBuf> =
            outputs.into_iter().filter(|file| file.old.is_some()).map(|file| file.path).collect();
        if let Some(head) = self.worktree.head()?.filter(|_| !tracked_paths.is_empty()) {
            self.worktree.check_out_only(&head, &tracked_paths)?;
        }
        self.worktree.begin_merge(other)
    }

    fn restore_setup_outputs(&self) -> Result<()> {
        let Some(record) = &self.setup else { return Ok(()) };
        let restored = record.outputs.restore_backup(self.path(), &self.place.get_backup_directory());
        restored.context(format_args!("could not restore the output of setup in {}", self.path().display()))
    }
}
