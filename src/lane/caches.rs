//! Two sets of caches for each lane, so that no check sees a file that a step left in a cache.
//!
//! Only one set is in the worktree at a time; the other is stashed beside it. Both are used at the same paths, which
//! build tools record. The steps' set starts as a copy of the checks' set, and never flows back.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Lane;
use super::note::Note;
use crate::error::{Context, Result};
use crate::files::{copy_tree, is_beyond_symlink, remove_path};
use crate::git::{IgnorePatterns, Repo};
use crate::model::{Digest, TreeId};
use crate::toolchain;

/// Who writes to a set of caches.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum CacheOwner {
    /// Checks and setup, which run only committed code.
    Checks,
    /// Workers, `run:` steps, the lead, the reviewer and people.
    Steps,
}

/// Its file is absent during a switch, so that after a crash neither set is trusted.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct CacheState {
    /// The owner of the set that is in the worktree.
    owner: CacheOwner,
    /// The paths of the other set, relative to the lane.
    stashed_paths: Vec<PathBuf>,
    /// A tree that has the build scripts with which the checks' set was built.
    checked_tree: Option<TreeId>,
}

impl Note for CacheState {
    const FILE: &str = "cache-state.json";
}

/// Returns whether a build script differs between `old` and `new`, or `old` has been pruned.
pub(super) fn changes_build_script(repo: &Repo, old: &TreeId, new: &TreeId) -> bool {
    let Ok(differences) = repo.diff_trees(Some(old), new) else { return true };
    differences.iter().any(|file| toolchain::is_build_script(&file.path))
}

impl Lane {
    fn get_stash_path(&self, owner: CacheOwner, path: &Path) -> PathBuf {
        self.place.get_stash_directory().join(format!("{owner:?}-{}", Digest::of(path.as_os_str().as_bytes()).short()))
    }

    /// Returns the untracked paths that match `lanes.caches`, other than outputs that setup retains.
    pub(super) fn list_caches(&self) -> Result<Vec<PathBuf>> {
        if self.caches.is_empty() {
            return Ok(Vec::new());
        }
        let patterns = IgnorePatterns::new(&self.caches);
        let mut paths = self.worktree.list_untracked_paths(&self.caches)?;
        paths.retain(|path| {
            // A cache directory that has a tracked file in it is listed by its entries.
            path.ancestors().any(|prefix| patterns.matches(prefix, self.path().join(prefix).is_dir()))
                && !self.list_retained_outputs().any(|output| path.starts_with(output))
        });
        paths.dedup_by(|inner, outer| inner.starts_with(outer));
        Ok(paths)
    }

    /// Puts the caches of `owner` into the worktree, which must be clean. Returns whether any path changed.
    pub(super) fn switch_caches(&mut self, owner: CacheOwner) -> Result<bool> {
        if self.caches.is_empty() || self.cache_state.as_ref().is_some_and(|state| state.owner == owner) {
            return Ok(false);
        }
        let present_paths = self.list_caches()?;
        let previous_state = self.cache_state.take();
        self.place.remove::<CacheState>()?;
        let has_changes =
            !present_paths.is_empty() || previous_state.as_ref().is_some_and(|state| !state.stashed_paths.is_empty());
        let checked_tree = previous_state.as_ref().and_then(|state| state.checked_tree.clone());
        let stashed_paths = match previous_state {
            Some(state) => self.exchange_caches(present_paths, state, owner),
            None => self.remove_all_caches(&present_paths).map(|()| Vec::new()),
        };
        let stashed_paths =
            stashed_paths.context(format_args!("could not switch the caches of {}", self.path().display()))?;
        let state = CacheState { owner, stashed_paths, checked_tree };
        self.place.write(&state)?;
        self.cache_state = Some(state);
        Ok(has_changes)
    }

    /// Call with the checks' set in the worktree. Deletes its build caches if a build script has changed since they were used.
    pub(super) fn discard_stale_build_caches(&mut self) -> Result<()> {
        let tree = self.get_tree()?;
        let Some(state) = &self.cache_state else { return Ok(()) };
        match &state.checked_tree {
            Some(checked_tree) if !changes_build_script(&self.pool.repo, checked_tree, &tree) => return Ok(()),
            Some(_) => {
                for path in self.list_caches()?.iter().filter(|path| toolchain::is_build_cache(path)) {
                    let path = self.path().join(path);
                    remove_path(&path).context(format_args!("could not remove {}", path.display()))?;
                }
            }
            None => {}
        }
        let state = CacheState { checked_tree: Some(tree), ..state.clone() };
        self.place.write(&state)?;
        self.cache_state = Some(state);
        Ok(())
    }

    fn remove_all_caches(&self, present_paths: &[PathBuf]) -> std::io::Result<()> {
        remove_path(&self.place.get_stash_directory())?;
        present_paths.iter().try_for_each(|path| remove_path(&self.path().join(path)))
    }

    /// Stashes `present_paths`, brings in the set of `owner`, and returns the paths that are now stashed.
    fn exchange_caches(
        &self,
        present_paths: Vec<PathBuf>,
        previous: CacheState,
        owner: CacheOwner,
    ) -> std::io::Result<Vec<PathBuf>> {
        fs::create_dir_all(self.place.get_stash_directory())?;
        let mut stashed_paths = Vec::new();
        for path in present_paths {
            let source = self.path().join(&path);
            // The state file holds only UTF-8.
            if path.to_str().is_none() {
                remove_path(&source)?;
                continue;
            }
            let stash = self.get_stash_path(previous.owner, &path);
            remove_path(&stash)?;
            fs::rename(&source, &stash)?;
            if owner == CacheOwner::Steps && !previous.stashed_paths.contains(&path) {
                copy_tree(&stash, &source);
            }
            stashed_paths.push(path);
        }
        for path in &previous.stashed_paths {
            let stash = self.get_stash_path(owner, path);
            let target = self.path().join(path);
            let is_vacant = target.symlink_metadata().is_err() && !is_beyond_symlink(self.path(), path);
            let has_parent = is_vacant && target.parent().is_some_and(|parent| fs::create_dir_all(parent).is_ok());
            if !has_parent || fs::rename(&stash, &target).is_err() {
                remove_path(&stash)?;
            }
        }
        Ok(stashed_paths)
    }

    /// Deletes the caches that `is_selected` selects, from both sets.
    pub(super) fn remove_caches(&mut self, is_selected: &dyn Fn(&Path) -> bool) -> Result<()> {
        let present_paths = self.list_caches()?.into_iter().filter(|path| is_selected(path));
        let mut paths: Vec<PathBuf> = present_paths.map(|path| self.path().join(path)).collect();
        if let Some(mut state) = self.cache_state.clone() {
            let other = if state.owner == CacheOwner::Checks { CacheOwner::Steps } else { CacheOwner::Checks };
            let removed = state.stashed_paths.extract_if(.., |path| is_selected(path));
            paths.extend(removed.map(|path| self.get_stash_path(other, &path)));
            self.place.write(&state)?;
            self.cache_state = Some(state);
        }
        paths.iter().try_for_each(|path| remove_path(path).context(format_args!("could not remove {}", path.display())))
    }
}
