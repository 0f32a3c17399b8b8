//! Giving a job its disposable git directory, and taking back the little in it that is part of a step's work.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Lane;
use super::note::{Note, Unsaved};
use super::snapshot::{Stamp, stamp_of};
use crate::error::{Context, Result};
use crate::files::{is_beyond_symlink, is_real_directory, list_directory, read_regular_file, remove_path};
use crate::git::{JobGitContent, JobGitDirectory, SubmoduleMetadata, branch_ref};
use crate::model::{CommitId, MissionId, RunId};

/// What the caller decides of a job's git directory.
pub struct JobGitRequest<'a> {
    pub mission: &'a MissionId,
    pub configuration: &'a [u8],
    /// Whether commits that the job makes on `HEAD` stay in its run's history. Otherwise only their files do.
    pub keeps_commits: bool,
}

/// Where a step has left `HEAD`.
pub(super) struct MovedHead {
    pub commit: CommitId,
    /// Whether it got there by a reset or an amend, and not by a checkout.
    pub is_rewritten: bool,
    pub keeps_commits: bool,
}

/// What a step left stashed, perhaps because it was interrupted. The run's next step in this lane finds it again.
#[derive(Serialize, Deserialize)]
struct Stashes {
    mission: MissionId,
    run: RunId,
    commits: Vec<CommitId>,
}

impl Note for Stashes {
    const FILE: &str = "stashes.json";
}

impl Note for SubmoduleMetadata {
    const FILE: &str = "submodules.json";
}

/// Returns a stamp of everything in a job's git `directory` but `HEAD` and the index, which are always written again.
fn list_stamps(directory: &Path) -> Vec<Option<Stamp>> {
    // The directory's own times change with those two.
    let mut stamps = vec![directory.metadata().ok().map(|metadata| metadata.mode().into())];
    let mut paths =
        Vec::from_iter(list_directory(directory).filter(|path| !path.ends_with("HEAD") && !path.ends_with("index")));
    paths.sort();
    while let Some(path) = paths.pop() {
        stamps.push(stamp_of(&path));
        if is_real_directory(&path) {
            paths.extend(list_directory(&path));
        }
    }
    stamps
}

impl Lane {
    /// Returns the disposable git directory of the lane's jobs.
    pub fn get_job_git_directory(&self) -> PathBuf {
        self.place.job_directory.join("git")
    }

    /// Returns the directory of the submodules' git directories, which a job writes to directly.
    pub fn get_modules_directory(&self) -> PathBuf {
        self.worktree.git_dir().join("modules")
    }

    /// Makes git in the lane use a disposable directory, until [`Self::take_back`]. The commands of one step share one.
    pub fn attach_job_git_directory(&mut self, request: &JobGitRequest<'_>) -> Result<()> {
        let (repo, directory) = (&self.pool.repo, self.get_job_git_directory());
        if !self.holds_unsaved_work() || !self.has_job_git_directory() {
            let mut current_refs = Vec::new();
            for name in [branch_ref(&request.mission.branch()), crate::store::state_ref(request.mission)] {
                current_refs.extend(repo.read_ref(&name)?.map(|commit| (name, commit)));
            }
            let is_of_this_run = |stashes: &Stashes| {
                self.unsaved.as_ref().is_some_and(|it| it.mission == stashes.mission && it.run == stashes.run)
            };
            let mut stashes = self.place.read().filter(is_of_this_run).map(|it| it.commits).unwrap_or_default();
            stashes.retain(|commit| repo.has_object(commit));
            let content = JobGitContent {
                head: &self.worktree.get_head()?,
                configuration: request.configuration,
                packed_refs: &self.pool.get_packed_refs()?,
                current_refs: &current_refs,
                stashes: &stashes,
            };
            // Most commands change nothing there, and creating it again would cost more than all the rest of the sandbox.
            let previous = self.job_git_state.take().filter(|(_, stamps)| *stamps == list_stamps(&directory));
            let previous_files = previous.as_ref().map(|(files, _)| files);
            let files = JobGitDirectory::create(repo, &self.worktree, &directory, &content, previous_files)?;
            self.job_git_state = Some((files, list_stamps(&directory)));
            self.job_index_stamp = stamp_of(&directory.join("index"));
        }
        self.keeps_commits = request.keeps_commits;
        if self.get_modules_directory().exists() {
            // An earlier command may have ended in an error, before they were restored.
            self.restore_submodule_metadata()?;
            let metadata = SubmoduleMetadata::record_submodules(&self.get_modules_directory());
            self.place.write(&metadata)?;
            metadata.remove_credentials().context("could not prepare a submodule")?;
        }
        self.worktree.link_git_directory(&directory)
    }

    /// Returns whether the job's git directory is complete, and no earlier step's.
    fn has_job_git_directory(&self) -> bool {
        self.get_job_git_directory().join("HEAD").symlink_metadata().is_ok()
    }

    /// Call before a step starts, so that nothing in the job's git directory is taken for that step's work.
    pub(super) fn invalidate_job_git_directory(&self) -> Result<()> {
        let head = self.get_job_git_directory().join("HEAD");
        remove_path(&head).context(format_args!("could not remove {}", head.display()))
    }

    /// Undoes what the last job did to the submodules' configuration. Call before git runs in the lane.
    pub(super) fn restore_submodule_metadata(&self) -> Result<()> {
        let Some(metadata) = self.place.read::<SubmoduleMetadata>() else { return Ok(()) };
        let restored = metadata.restore_submodules(&self.pool.repo, &self.get_modules_directory());
        restored.context(format_args!("could not restore the submodules of {}", self.path().display()))?;
        self.place.remove::<SubmoduleMetadata>()
    }

    /// Applies to the runner's index what only the job's shows: a resolved conflict, `add --force`, `rm --cached`, and
    /// that a file is absent only because of a sparse checkout.
    pub(super) fn import_job_index(&mut self) -> Result<()> {
        let (repo, index_path) = (&self.pool.repo, self.get_job_git_directory().join("index"));
        if !self.has_job_git_directory() || stamp_of(&index_path) == self.job_index_stamp {
            return Ok(());
        }
        let indexes = repo.read_index_paths(&index_path).zip(repo.read_index_paths(&self.worktree.index_path()));
        let Some((job, own)) = indexes else { return Ok(()) };
        let is_skipped = |path: &Path| path.ancestors().any(|parent| job.skipped.contains(parent));
        let is_absent = |path: &&PathBuf| is_skipped(path) && self.path().join(path).symlink_metadata().is_err();
        let absent_paths: Vec<PathBuf> = own.files.iter().filter(is_absent).cloned().collect();
        if !absent_paths.is_empty() {
            self.worktree.restore_files(&absent_paths)?;
        }
        let declared = read_regular_file(&self.path().join(".gitmodules")).unwrap_or_default();
        let is_declared =
            |path: &&PathBuf| String::from_utf8_lossy(&declared).contains(&format!("path = {}", path.display()));
        self.added_submodule = job.submodules.difference(&own.submodules).find(is_declared).cloned();
        let is_file = |path: &&PathBuf| {
            !is_beyond_symlink(self.path(), path)
                && self.path().join(path).symlink_metadata().is_ok_and(|it| !it.is_dir())
        };
        // The runner finds every other new file by itself, and leaves out caches that `git add --all` does not.
        let added_paths: Vec<PathBuf> = job.files.difference(&own.files).filter(is_file).cloned().collect();
        let mut staged_paths = self.worktree.select_ignored_paths(&added_paths)?;
        staged_paths.extend(own.unmerged.intersection(&job.files).filter(is_file).cloned());
        let is_removed = |path: &&PathBuf| {
            !is_skipped(path) && ![&job.files, &job.submodules, &job.unmerged].iter().any(|it| it.contains(*path))
        };
        let candidates = own.files.iter().filter(is_removed).filter(is_file);
        let removed_paths = candidates.chain(own.submodules.iter().chain(&own.unmerged).filter(is_removed));
        self.worktree.stage(&staged_paths, &Vec::from_iter(removed_paths.cloned()))
    }

    /// Returns where the step has left `HEAD`, unless that is where it started. Its other new commits are kept on refs.
    pub(super) fn find_moved_head(&self, unsaved: &Unsaved) -> Result<Option<MovedHead>> {
        let start = &unsaved.start;
        // A person, or a job with no sandbox, works in the real git directory.
        if let Some(commit) = self.worktree.head()?.filter(|head| head != start) {
            let is_rewritten = self.worktree.was_head_rewritten(start).unwrap_or(false);
            return Ok(Some(MovedHead { commit, is_rewritten, keeps_commits: true }));
        }
        let directory = self.get_job_git_directory();
        if !self.has_job_git_directory() {
            return Ok(None);
        }
        if !JobGitDirectory::may_have_commits(&directory, start) {
            if !directory.join("refs/stash").exists() {
                self.place.remove::<Stashes>()?;
            }
            return Ok(None);
        }
        // The files are committed even if the job has wrecked its git directory.
        let Ok(job_directory) = JobGitDirectory::open(&self.pool.repo, &directory) else { return Ok(None) };
        let commits = job_directory.import_commits(start);
        let keeps_commits =
            self.keeps_commits && !JobGitDirectory::has_large_files(&directory) && !self.pool.repo.signs()?;
        if commits.is_incomplete {
            self.move_aside(&directory)?;
        }
        for commit in commits.stashes.iter().chain(&commits.other_tips) {
            self.pool.branch(unsaved).keep(commit)?;
        }
        self.place.write(&Stashes {
            mission: unsaved.mission.clone(),
            run: unsaved.run.clone(),
            commits: commits.stashes,
        })?;
        let head = commits.head.filter(|head| head != start);
        Ok(head.map(|commit| MovedHead { commit, is_rewritten: commits.is_rewritten, keeps_commits }))
    }

    /// Moves `path` to a new directory beside the lane, where nothing removes it.
    pub(super) fn move_aside(&self, path: &Path) -> Result<()> {
        let rename = || {
            let directory = tempfile::Builder::new().prefix("nested-").tempdir_in(&self.place.own)?.keep();
            std::fs::rename(path, directory.join(path.file_name().expect("it is inside the lane's directories")))
        };
        rename().context(format_args!("could not move {} out of its lane", path.display()))
    }

    /// Returns whether `directory` is a worktree that a job has added to its own git directory.
    pub(super) fn is_job_worktree(&self, directory: &Path) -> bool {
        let link = read_regular_file(&directory.join(".git")).unwrap_or_default();
        String::from_utf8_lossy(&link).contains(&*self.get_job_git_directory().join("worktrees").to_string_lossy())
    }

    /// Returns the directory for what the lane's jobs own besides the worktree: their homes and their git directory.
    pub fn get_job_directory(&self) -> &Path {
        &self.place.job_directory
    }
}
