//! Who has a branch checked out, and moving a branch under them without touching their edits.
//!
//! Moving a checked-out branch by its ref would leave the reverse of the change staged.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::command::{Git, fields};
use super::{Repo, branch_ref, path};
use crate::error::{Error, Result};
use crate::model::{CommitId, text};

pub struct Checkout {
    pub path: PathBuf,
    /// Whether it is the one that the command was typed in.
    pub is_here: bool,
    git_dir: PathBuf,
    rebasing: bool,
}

impl Repo {
    /// The git folders of the linked worktrees, each with the place that it was registered for.
    pub(super) fn linked_worktrees(&self) -> impl Iterator<Item = (PathBuf, PathBuf)> {
        fs::read_dir(self.common_dir.join("worktrees")).into_iter().flatten().filter_map(|entry| {
            let git_dir = entry.ok()?.path();
            let link = git_dir.join(path(fs::read(git_dir.join("gitdir")).ok()?.trim_ascii_end()));
            Some((git_dir, link.parent()?.canonicalize().ok()?))
        })
    }

    /// Returns the git directory and the root of the main worktree, unless the repository is bare, and of each linked one.
    fn list_worktrees(&self) -> impl Iterator<Item = (PathBuf, PathBuf)> {
        let main = self.workdir().filter(|_| self.git_dir == self.common_dir).or(self.common_dir.parent());
        let main =
            main.filter(|_| !self.objects.lock().is_bare()).map(|path| (self.common_dir.clone(), path.to_owned()));
        main.into_iter().chain(self.linked_worktrees())
    }

    /// Returns the canonical root of each worktree.
    pub fn list_worktree_roots(&self) -> Vec<PathBuf> {
        let roots = self.list_worktrees().map(|(_, root)| root).filter(|root| root.join(".git").exists());
        roots.filter_map(|root| root.canonicalize().ok()).collect()
    }

    /// Returns the paths that differ from `HEAD` in this checkout, untracked ones included. It writes no index.
    pub fn list_uncommitted_paths(&self) -> Result<Vec<PathBuf>> {
        if self.workdir.is_none() {
            return Ok(Vec::new());
        }
        let git = self.git().env("GIT_OPTIONAL_LOCKS", "0");
        let listing = git.args(["status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=dirty"]).run()?;
        Ok(fields(&listing).filter_map(|line| line.get(3..)).map(path).collect())
    }

    /// Each checked-out branch's ref, and where. It reads the few files itself, since every landing asks.
    pub fn checkouts(&self) -> Result<Vec<(String, Checkout)>> {
        let mut checkouts = Vec::new();
        for (git_dir, path) in self.list_worktrees() {
            let read = |name: &str| fs::read_to_string(git_dir.join(name)).ok().map(|text| text.trim().to_owned());
            let mut head = read("HEAD").and_then(|head| Some(head.strip_prefix("ref: ")?.to_owned()));
            // With reftable the file is a placeholder.
            if head.as_deref() == Some("refs/heads/.invalid") {
                let (attached, name) = Git::new(&git_dir, None).args(["symbolic-ref", "-q", "HEAD"]).ask()?;
                head = attached.then(|| super::command::text(&name));
            }
            let rebasing = head.is_none();
            if let Some(name) =
                head.or_else(|| read("rebase-merge/head-name")).or_else(|| read("rebase-apply/head-name"))
            {
                checkouts.push((name, Checkout { path, is_here: git_dir == self.git_dir, git_dir, rebasing }));
            }
        }
        Ok(checkouts)
    }

    pub fn checkout_of(&self, branch: &str) -> Result<Option<Checkout>> {
        let name = branch_ref(branch);
        Ok(self.checkouts()?.into_iter().find_map(|(other, checkout)| (other == name).then_some(checkout)))
    }

    /// Fast-forwards a checkout's branch from `from` to `to`. On an error, its files are as they were.
    pub fn fast_forward(&self, checkout: &Checkout, branch: &str, from: &CommitId, to: &CommitId) -> Result<()> {
        let place = checkout.path.display();
        if checkout.rebasing {
            return Err(
                Error::new(format!("{branch} is being rebased in {place}")).help("finish or abort the rebase first")
            );
        }
        let git = || Git::new(&checkout.git_dir, Some(&checkout.path));
        let status =
            git().env("GIT_OPTIONAL_LOCKS", "0").args(["status", "--porcelain", "-z", "--no-renames", "-uno"]).run()?;
        let edited: HashSet<PathBuf> = fields(&status).filter_map(|line| line.get(3..)).map(path).collect();
        // Git would stop for most of these too, but it silently restores a file that was deleted.
        let changes = self.diff_trees(Some(&self.tree_of(from)?), &self.tree_of(to)?)?;
        let in_the_way = |change: &&super::Difference| {
            edited.contains(&change.path) || change.old.is_none() && is_file(&checkout.path.join(&change.path))
        };
        let in_the_way: Vec<_> =
            changes.iter().filter(in_the_way).map(|change| change.path.to_string_lossy()).collect();
        if !in_the_way.is_empty() {
            return Err(Error::new(format!(
                "moving {branch} would overwrite your {} in {place}",
                text::list(in_the_way, "and")
            ))
            .help("nothing was changed; commit, stash or move those files, then try again"));
        }
        git()
            .config(&format!("branch.{branch}.mergeOptions="))
            .args(["merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", to.as_str()])
            .run()
            .map_err(|error| self.undo_half_a_merge(checkout, from, to, error))?;
        Ok(())
    }

    /// Git updates the files before the ref, so a hook that refuses the ref leaves the change staged.
    fn undo_half_a_merge(&self, checkout: &Checkout, from: &CommitId, to: &CommitId, error: Error) -> Error {
        let git = || Git::new(&checkout.git_dir, Some(&checkout.path)).unattended();
        if git().args(["rev-parse", "HEAD"]).text().is_ok_and(|head| head == from.as_str()) {
            // A two-tree merge keeps every edit, and does nothing if the files had not moved.
            let _ = git().args(["read-tree", "-m", "-u", to.as_str(), from.as_str()]).run();
        }
        error
    }
}

fn is_file(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| !metadata.is_dir())
}
