//! Committing what a step left in its lane, whether the runner saw it end or found it after a crash.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use super::lane::can_be_named;
use super::note::{Place, Unsaved};
use super::{Lane, Pool};
use crate::branch::runs::RunBranch;
use crate::error::{Error, Result};
use crate::files::is_beyond_symlink;
use crate::git::{NewCommit, Worktree};
use crate::model::{CommitId, TreeId};
use crate::toolchain;

/// The result of committing a lane.
pub struct CapturedWork {
    /// The commit that the run continues from. It is the starting commit if nothing changed.
    pub commit: CommitId,
    /// Why the work is not in `commit`, and the ref that keeps it.
    pub rejection: Option<String>,
}

/// Work in a lane that cannot be part of its run.
pub struct Stranded {
    pub notice: String,
    /// Whether files were edited. New ones alone may be no more than what a build left.
    pub has_edits: bool,
}

impl Pool {
    pub(super) fn branch<'a>(&'a self, Unsaved { mission, run, .. }: &'a Unsaved) -> RunBranch<'a> {
        RunBranch { repo: &self.repo, screen: &self.screen, mission, run }
    }
}

impl Lane {
    /// From here until `mark_saved`, the lane is never reset or reused, even after a crash.
    pub fn mark_unsaved(&mut self, unsaved: Unsaved) -> Result<()> {
        self.invalidate_job_git_directory()?;
        self.place.write(&unsaved)?;
        self.unsaved = Some(unsaved);
        Ok(())
    }

    /// While a person is in the lane it stays theirs, and what they add to `saved` is kept once they leave.
    pub fn mark_saved(&mut self, saved: &CommitId) -> Result<()> {
        self.place.remove::<Unsaved>()?;
        match self.unsaved.take().filter(|_| self.place.is_visited()) {
            Some(unsaved) => {
                self.mark_unsaved(Unsaved { start: saved.clone(), resumable: false, ..unsaved })?;
                self.worktree.set_head(saved)
            }
            None => Ok(()),
        }
    }

    pub(super) fn holds_unsaved_work(&self) -> bool {
        self.unsaved.is_some()
    }

    /// Commits the files as they are, on top of where the step started and of any commits that it made itself.
    /// The caller must put the commit on a ref.
    pub fn commit(&mut self, message: &str, merging: Option<&CommitId>) -> Result<CapturedWork> {
        let unsaved = self.unsaved.clone().expect("a step marks its lane before it starts");
        if !self.path().exists() {
            return Err(Error::new(format!("its lane, {}, was deleted while it worked", self.path().display())));
        }
        let start = &unsaved.start;
        let repo = self.pool.repo.clone();
        let mut parent = start.clone();
        let mut detached_head = None;
        if let Some(head) = self.find_moved_head(&unsaved)? {
            if !repo.is_ancestor(start, &head.commit)? {
                self.pool.branch(&unsaved).keep(&head.commit)?;
                detached_head = Some(head);
            } else if head.keeps_commits {
                parent = head.commit;
            }
        }
        let before = repo.tree_of(start)?;
        let tree = self.capture(&before).or_else(|_| {
            self.worktree.rebuild_index(&parent)?;
            self.capture(&before)
        })?;
        // The run's next step keeps this lane as it is, unless setup must run.
        if repo.diff_trees(Some(&before), &tree)?.iter().any(|file| toolchain::is_manifest(&file.path)) {
            self.invalidate_setup()?;
        }
        let merged_tree = merging.map(|other| repo.tree_of(other)).transpose()?;
        let mut work = self.remove_setup_output(&before, tree.clone(), merged_tree.as_ref())?;
        // The step's own commits may hold that output too, so they stay out of the run's history.
        let own_changes = repo.diff_trees(Some(&before), &repo.tree_of(&parent)?)?;
        let has_output = own_changes.iter().any(|file| self.is_excluded_from_work(&before, &file.path));
        if parent != *start && (has_output || work.as_ref().is_ok_and(|work| *work != tree)) {
            self.pool.branch(&unsaved).keep(&std::mem::replace(&mut parent, start.clone()))?;
        }
        if let (Some(head), Ok(tree), None) = (&detached_head, &work, merging) {
            work = self.reapply_work(&unsaved, head, tree.clone())?;
        }
        if let Some(path) = self.added_submodule.take().filter(|_| detached_head.is_none()) {
            // The runner would fetch it with the user's credentials, from wherever the job chose.
            work = Err(format!(
                "A step cannot add or rename the submodule {}; a person can, in `git mission shell`.",
                path.display()
            ));
        }
        let tree = match work {
            Ok(tree) => tree,
            Err(reason) => {
                let parents = &[detached_head.as_ref().map_or(&parent, |head| &head.commit)];
                let commit = repo.write_code_commit(&NewCommit { tree: &tree, parents, message })?;
                let kept = self.pool.branch(&unsaved).keep(&commit)?;
                let rejection = Some(format!("{reason} The work is kept as {kept}."));
                return Ok(CapturedWork { commit: start.clone(), rejection });
            }
        };
        let merging = match merging {
            Some(other) if !repo.is_ancestor(other, &parent)? => Some(other),
            _ => None,
        };
        if merging.is_none() && tree == repo.tree_of(&parent)? {
            return Ok(CapturedWork { commit: parent, rejection: None });
        }
        let parents: Vec<&CommitId> = [&parent].into_iter().chain(merging).collect();
        let commit = repo.write_code_commit(&NewCommit { tree: &tree, parents: &parents, message })?;
        Ok(CapturedWork { commit, rejection: None })
    }

    /// Call before `commit`. No commit here can hold a change inside a submodule, so that is kept as a patch.
    pub fn keep_submodule_changes(&self) -> Result<Option<Stranded>> {
        let (repo, unsaved) = (&self.pool.repo, self.unsaved.as_ref().expect("a step marks its lane before it starts"));
        if repo.entry(&repo.tree_of(&unsaved.start)?, ".gitmodules".as_ref())?.is_none() {
            return Ok(None);
        }
        self.worktree.repair()?;
        let patch = self.remove_setup_output_from_patch(&self.worktree.submodule_patch()?);
        let count = |start: &[u8]| patch.split(|&byte| byte == b'\n').filter(|line| line.starts_with(start)).count();
        let (files, new_files) = (count(b"diff --git "), count(b"new file mode "));
        if files == 0 {
            return Ok(None);
        }
        let tree = repo.write_tree(None, &[("submodules.patch".to_owned(), Some(&patch))])?;
        let commit = repo.write_unsigned_commit(&NewCommit {
            tree: &tree,
            parents: &[],
            message: "Keep changes to submodules\n",
        })?;
        let kept = self.pool.branch(unsaved).keep(&commit)?;
        let notice = format!("changes inside a submodule cannot land; they are kept in {kept}:submodules.patch");
        Ok(Some(Stranded { notice, has_edits: files > new_files }))
    }

    /// Stages everything that is not ignored, a cache, an included file or an output of setup, and gives the tree.
    fn capture(&mut self, start: &TreeId) -> Result<TreeId> {
        let included = self.pool.screen.included()?;
        let included = included.paths();
        let changes = self.sweep().filter(|changes| can_be_named(changes.paths.iter().map(PathBuf::as_path)));
        let held = self.holds.clone().filter(|_| changes.is_some());
        let is_held =
            |path: &PathBuf| held.as_ref().is_some_and(|tree| matches!(self.pool.repo.entry(tree, path), Ok(Some(_))));
        self.littered |= changes.as_ref().is_none_or(|changes| changes.empty_folder);
        let (mut paths, mut forget) = match &changes {
            Some(changes) if changes.paths.is_empty() => {
                return Ok(self.holds.clone().unwrap_or_else(|| start.clone()));
            }
            Some(changes) if changes.paths.iter().all(is_held) => (changes.paths.clone(), Vec::new()),
            Some(changes) => (self.worktree.unstaged(Some(&changes.paths), &self.get_kept_patterns())?, Vec::new()),
            None => (self.all_unstaged()?, included.to_vec()),
        };
        // An included file stays out even if the job staged it, or stopped ignoring it.
        let is_untracked = |path: &PathBuf| !self.pool.repo.entry(start, path).is_ok_and(|entry| entry.is_some());
        paths.retain(|path| included.binary_search(path).is_err() || !is_untracked(path));
        forget.retain(is_untracked);
        paths.retain(|path| !self.is_excluded_from_work(start, path) && !self.is_installed_package(start, path));
        // Git refuses to look at a path beyond a link, or at a file that has become a plain folder,
        // so what is gone is removed by name.
        let root = self.worktree.path();
        let is_there = |path: &PathBuf| {
            root.join(path).symlink_metadata().is_ok_and(|it| !it.is_dir() || root.join(path).join(".git").exists())
                && !is_beyond_symlink(root, path)
        };
        self.littered |= changes.is_some_and(|changes| changes.paths.len() != paths.len());
        let (present, gone): (Vec<_>, Vec<_>) = paths.into_iter().partition(is_there);
        forget.extend(gone);
        self.worktree.stage(&present, &forget)?;
        let tree = match held {
            Some(held) => self.worktree.write_tree_after(&held, &present, &forget)?,
            None => self.worktree.write_tree()?,
        };
        self.holds = Some(tree.clone());
        self.accept_index();
        Ok(tree)
    }

    /// Git would record a repository made inside the lane as a bare pointer, and its files would be
    /// lost with the lane. So its `.git` is moved aside, and its files become ordinary ones. Another worktree of this
    /// repository is moved aside whole.
    fn all_unstaged(&self) -> Result<Vec<PathBuf>> {
        self.worktree.repair()?;
        loop {
            let mut paths = self.worktree.unstaged(None, &self.get_kept_patterns())?;
            // One that setup cloned is no part of the work.
            paths.retain(|path| !path.as_os_str().as_bytes().ends_with(b"/") || !self.is_setup_output(path));
            let nested: Vec<_> = paths.iter().filter(|path| path.as_os_str().as_bytes().ends_with(b"/")).collect();
            if nested.is_empty() {
                return Ok(paths);
            }
            for directory in nested.into_iter().map(|path| self.path().join(path)) {
                self.move_aside(&if self.is_job_worktree(&directory) { directory } else { directory.join(".git") })?;
            }
        }
    }

    /// Puts the work that a killed runner left on a ref, and says so if there was any.
    pub(super) fn salvage(pool: &Arc<Pool>, place: Place, lock: File) -> Result<Option<String>> {
        let is_registered = |_: &Unsaved| Worktree::find_git_directory(&pool.repo, &place.worktree).is_some();
        let Some(unsaved) = place.read().filter(is_registered) else {
            // The lane or its repository was deleted. Any files that are left are not ours to remove.
            let aside = place.worktree.with_extension(format!("orphaned-{}", fastrand::u32(..)));
            let moved = fs::rename(&place.worktree, &aside).is_ok();
            place.remove::<Unsaved>()?;
            return Ok(moved.then(|| {
                format!("a lane no longer belongs to this repository; its files are in {}", aside.display())
            }));
        };
        let Unsaved { run, base, start, resumable, .. } = &unsaved;
        let mut lane = Self::open(pool, place, lock, start)?;
        lane.import_job_index()?;
        let stranded = lane.keep_submodule_changes()?;
        let CapturedWork { commit, rejection } =
            lane.commit(&format!("Save the interrupted work of run {run}\n"), None)?;
        let notice = match (commit != *start, resumable) {
            (false, _) => None,
            (true, true) => {
                pool.branch(&unsaved).save(base, start, &commit)?;
                Some(format!("saved the work that an interrupted runner left in the lane of {run}"))
            }
            (true, false) => {
                Some(format!("the work left in the lane of {run} is kept as {}", pool.branch(&unsaved).keep(&commit)?))
            }
        };
        lane.mark_saved(&commit)?;
        Ok(stranded.map(|stranded| stranded.notice).or(rejection).or(notice))
    }
}
