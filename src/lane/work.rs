//! Separating a step's own work from what else its lane holds: the output of setup, and the files of another commit.

use std::fs;
use std::path::Path;

use super::Lane;
use super::job_git::MovedHead;
use super::note::Unsaved;
use crate::error::Result;
use crate::model::TreeId;
use crate::model::text::contains_word;
use crate::toolchain;

/// The tree of a step's work, or why there can be none.
pub(super) type ExtractedWork = Result<TreeId, String>;

impl Lane {
    /// Returns whether `path` is no part of a step's work on the tree `start`, whatever git says of it.
    pub(super) fn is_excluded_from_work(&self, start: &TreeId, path: &Path) -> bool {
        let is_tracked = |path: &Path| matches!(self.pool.repo.entry(start, path), Ok(Some(_)));
        if self.list_retained_outputs().any(|output| path.starts_with(output)) {
            return !is_tracked(path);
        }
        // A step that regenerates a file means to commit it, even if setup wrote the same.
        self.is_unchanged_setup_output(path) && !self.is_written_since_checkout(path)
            || self.read_lane_specific_output(path).is_some() && !is_tracked(path)
    }

    /// Returns whether `path` is in a dependency directory of the root project that `start` does not track.
    /// Setup makes none for a project with no dependencies, whose ignore file may not name it yet.
    pub(super) fn is_installed_package(&self, start: &TreeId, path: &Path) -> bool {
        let is_tracked = |path: &Path| matches!(self.pool.repo.entry(start, path), Ok(Some(_)));
        self.has_setup()
            && path.ancestors().any(|directory| {
                toolchain::is_root_dependency_directory(directory, &|marker| is_tracked(marker.as_ref()))
                    && !is_tracked(directory)
            })
    }

    /// Returns what setup wrote to `path`, if that has the lane's port or name in it, as a database name would.
    fn read_lane_specific_output(&self, path: &Path) -> Option<String> {
        let text = self.is_setup_output(path).then(|| fs::read_to_string(self.place.get_backup_directory().join(path)));
        let lane_name = self.path().file_name()?.to_string_lossy();
        let port = self.port().to_string();
        text?.ok().filter(|text| {
            let mut numbers = text.split(|character: char| !character.is_ascii_digit());
            contains_word(text, &lane_name) || numbers.any(|number| number == port)
        })
    }

    /// Takes the output of setup out of the change from `start` to `tree`. The step may have staged it, or edited it.
    ///
    /// A file that differs in `merged`, a tree that is being merged in, was no longer as setup left it.
    pub(super) fn remove_setup_output(
        &self,
        start: &TreeId,
        tree: TreeId,
        merged: Option<&TreeId>,
    ) -> Result<ExtractedWork> {
        let repo = &self.pool.repo;
        let mut differences = repo.diff_trees(Some(start), &tree)?;
        differences.retain(|file| {
            self.is_setup_output(&file.path)
                && merged.is_none_or(|merged| repo.entry(merged, &file.path).is_ok_and(|entry| entry == file.old))
        });
        let (excluded, changed): (Vec<_>, Vec<_>) =
            differences.into_iter().partition(|file| self.is_excluded_from_work(start, &file.path));
        let restored_entries = excluded.iter().map(|file| (file.path.as_path(), file.old));
        let tree = if excluded.is_empty() { tree } else { repo.edit_tree(Some(&tree), restored_entries)? };
        let mut set_up_files = Vec::new();
        for file in changed.iter().filter(|file| file.old.is_some() && file.new.is_some()) {
            if let Some(text) = self.read_lane_specific_output(&file.path) {
                set_up_files.push((file.path.to_string_lossy().into_owned(), Some(text)));
            }
        }
        if set_up_files.is_empty() {
            return Ok(Ok(tree));
        }
        let replayed = repo.replay(&repo.write_tree(Some(start), &set_up_files)?, &tree, start)?;
        if replayed.clean {
            return Ok(Ok(replayed.tree));
        }
        let files = replayed.conflict_list();
        Ok(Err(format!("The changes to {files} touch lines that setup writes for this lane alone.")))
    }

    /// Applies to the step's starting commit what the step changed after it moved `HEAD` to `head`.
    ///
    /// `tree` itself lacks whatever `head` lacks, and so would undo landed tickets and the run's earlier steps.
    pub(super) fn reapply_work(&self, unsaved: &Unsaved, head: &MovedHead, tree: TreeId) -> Result<ExtractedWork> {
        let repo = &self.pool.repo;
        // A reset or an amend means to discard the run's own earlier work.
        let onto = if head.is_rewritten { &unsaved.base } else { &unsaved.start };
        let head = &head.commit;
        if repo.is_ancestor(onto, head)? {
            return Ok(Ok(tree));
        }
        let origin = repo.find_fork_point(head, [&unsaved.start].into_iter().chain(&self.pool.screen.base()))?;
        let replayed = repo.replay(&repo.tree_of(&origin)?, &tree, &repo.tree_of(onto)?)?;
        if replayed.clean {
            return Ok(Ok(replayed.tree));
        }
        Ok(Err(format!(
            "HEAD was moved to {}, and the changes made there conflict with earlier work in {}. \
             Work on the commit that the lane starts at.",
            origin.short(),
            replayed.conflict_list()
        )))
    }

    /// Returns the sections of `patch` that are for files other than unchanged outputs of setup.
    pub(super) fn remove_setup_output_from_patch(&self, patch: &[u8]) -> Vec<u8> {
        let mut result = Vec::new();
        let mut is_output = false;
        for line in patch.split_inclusive(|&byte| byte == b'\n') {
            if let Some(paths) = line.strip_prefix(b"diff --git ") {
                let paths = String::from_utf8_lossy(paths);
                let path = paths.trim_end().rsplit_once(" b/").map(|(_, path)| path);
                is_output = path.is_some_and(|path| self.is_unchanged_setup_output(path.as_ref()));
            }
            if !is_output {
                result.extend_from_slice(line);
            }
        }
        result
    }
}
