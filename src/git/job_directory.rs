//! The disposable git directory that a job sees as its repository.
//!
//! It borrows the real repository's objects, and has copies of its refs and of the lane's index. So every git command
//! works in it, and changes nothing real. Git never runs there outside the sandbox until [`JobGitDirectory::open`] has
//! removed whatever could steer it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, FileTimes};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::command::Git;
use super::worktree::{remove_links, was_head_rewritten};
use super::{Repo, Worktree, path};
use crate::error::{Context, Result};
use crate::files::{
    copy_file, ensure_symlink, is_real_directory, list_directory, overwrite_file, read_regular_file, remove_path,
};
use crate::model::CommitId;

/// The state of a merge that the runner has begun, in the worktree's git directory.
const MERGE_FILES: [&str; 3] = ["MERGE_HEAD", "MERGE_MODE", "MERGE_MSG"];

/// Files of the real repository that are copied. The last is a symbolic ref, which `packed-refs` cannot hold.
const COPIED_FILES: [&str; 4] = ["shallow", "info/exclude", "info/attributes", "refs/remotes/origin/HEAD"];

/// Paths of the real repository that are linked: git-crypt's keys, and what `git mission status` reads.
const LINKED_PATHS: [&str; 3] = ["git-crypt", "git-mission/runners", "git-mission/current"];

/// What a new job git directory holds.
pub struct JobGitContent<'a> {
    pub head: &'a CommitId,
    pub configuration: &'a [u8],
    /// From [`Repo::pack_refs_for_jobs`].
    pub packed_refs: &'a Arc<Vec<u8>>,
    /// Refs that may have moved since.
    pub current_refs: &'a [(String, CommitId)],
    /// The newest comes first.
    pub stashes: &'a [CommitId],
}

/// What a job git directory was given, by path, other than `HEAD` and the index.
pub struct JobGitFiles(BTreeMap<String, JobGitFile>);

#[derive(PartialEq, Eq)]
enum JobGitFile {
    Content(Arc<Vec<u8>>),
    Link(PathBuf),
}

/// The commits that a job has left. All are in the real repository.
pub struct JobCommits {
    pub head: Option<CommitId>,
    /// Whether `HEAD` left its starting commit without a checkout, as by a reset or an amend.
    pub is_rewritten: bool,
    /// Whether a new commit could not be imported, and so is in none of these fields.
    pub is_incomplete: bool,
    /// The new commits that `head` does not hold: those that a branch, a worktree or a detached `HEAD` was left at.
    pub other_tips: Vec<CommitId>,
    /// The newest comes first.
    pub stashes: Vec<CommitId>,
}

/// One that a job has used, and that git can now safely read.
pub struct JobGitDirectory<'a> {
    repo: &'a Repo,
    path: &'a Path,
}

impl Repo {
    /// Returns the content of a `packed-refs` file with the branches, the tags and the missions' records.
    pub fn pack_refs_for_jobs(&self) -> Result<Vec<u8>> {
        let patterns = ["refs/heads", "refs/remotes", "refs/tags", "refs/missions/*/state"];
        self.git().args(["for-each-ref", "--format=%(objectname) %(refname)"]).args(patterns).run()
    }

    /// Returns the paths of this repository that a job git directory refers to.
    pub fn list_borrowed_paths(&self) -> Vec<PathBuf> {
        let names = ["objects", "lfs/objects"].into_iter().chain(LINKED_PATHS);
        let alternates = self.objects.lock().objects.store_ref().alternate_db_paths().unwrap_or_default();
        names.map(|name| self.common_dir.join(name)).chain(alternates).collect()
    }
}

impl<'a> JobGitDirectory<'a> {
    /// Makes `directory` a git directory for `worktree`, and returns what it has written. `HEAD` is written last.
    ///
    /// With `previous`, only what differs from that is written. No job may have changed more than `HEAD` and the index.
    pub fn create(
        repo: &Repo,
        worktree: &Worktree,
        directory: &Path,
        content: &JobGitContent<'_>,
        previous: Option<&JobGitFiles>,
    ) -> Result<JobGitFiles> {
        let files = list_files(repo, worktree, content);
        let write_files = || -> std::io::Result<()> {
            let previous = previous.filter(|previous| previous.0.keys().eq(files.0.keys()));
            if previous.is_none() {
                remove_path(directory)?;
                for name in ["refs", "hooks", "info"] {
                    fs::create_dir_all(directory.join(name))?;
                }
            }
            for (name, file) in files.0.iter().filter(|(name, file)| previous.is_none_or(|it| it.0[*name] != **file)) {
                let path = directory.join(name);
                if previous.is_none() {
                    fs::create_dir_all(path.parent().expect("it is inside the directory"))?;
                }
                match file {
                    JobGitFile::Content(bytes) => overwrite_file(&path, bytes)?,
                    JobGitFile::Link(target) => ensure_symlink(&path, target)?,
                }
            }
            // With an old access time, it shows whether setup reads it.
            copy_file(&worktree.index_path(), &directory.join("index"))?;
            File::open(directory.join("index"))?.set_times(FileTimes::new().set_accessed(SystemTime::UNIX_EPOCH))?;
            overwrite_file(&directory.join("HEAD"), format!("{}\n", content.head).as_bytes())
        };
        write_files().context(format_args!("could not create {}", directory.display()))?;
        Ok(files)
    }

    /// Returns whether a job may have moved `HEAD` from `start` in `directory`, or made commits. It does not run git.
    pub fn may_have_commits(directory: &Path, start: &CommitId) -> bool {
        read_regular_file(&directory.join("HEAD")).is_some_and(|head| head.trim_ascii() != start.as_str().as_bytes())
            || list_directory(&directory.join("objects")).count() > 1
    }

    /// Restores the configuration of `path`, and removes what could lead git out of it. No job may be using it.
    pub fn open(repo: &'a Repo, path: &'a Path) -> Result<Self> {
        let object_format = repo.objects.lock().object_hash();
        let restore = || -> std::io::Result<()> {
            remove_links(path)?;
            for name in ["config", "commondir", "info/grafts", "objects/info", "shallow"] {
                remove_path(&path.join(name))?;
            }
            fs::create_dir_all(path.join("objects/info"))?;
            fs::write(path.join("objects/info/alternates"), repo.common_dir.join("objects").as_os_str().as_bytes())?;
            if let Ok(shallow_commits) = fs::read(repo.common_dir.join("shallow")) {
                fs::write(path.join("shallow"), shallow_commits)?;
            }
            let configuration =
                format!("[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = {object_format}\n");
            fs::write(path.join("config"), configuration)
        };
        restore().context(format_args!("could not restore {}", path.display()))?;
        Ok(Self { repo, path })
    }

    fn git(&self) -> Git {
        Git::new(self.path, None).unattended().env("GIT_NO_REPLACE_OBJECTS", "1")
    }

    /// Returns the commits that `arguments` print. A ref that does not exist gives none.
    fn list_commits(&self, arguments: &[&str]) -> Vec<CommitId> {
        let listing = self.git().args(arguments).text().unwrap_or_default();
        listing.lines().filter_map(|line| line.parse().ok()).collect()
    }

    /// Returns the commits that a detached `HEAD` is at in another worktree, or was at before a checkout.
    fn list_detached_commits(&self) -> Vec<CommitId> {
        let read_text = |path: PathBuf| fs::read_to_string(path).unwrap_or_default();
        let heads = list_directory(&self.path.join("worktrees")).map(|worktree| read_text(worktree.join("HEAD")));
        let reflog = read_text(self.path.join("logs/HEAD"));
        let checkouts = reflog.lines().filter(|line| line.contains("\tcheckout: "));
        let left_commits = checkouts.filter_map(|line| line.split(' ').next().map(str::to_owned));
        heads.chain(left_commits).filter_map(|text| text.trim().parse().ok()).collect()
    }

    /// Copies `commit` and its history into the real repository, which hashes and checks each object again.
    fn import_commit(&self, commit: &CommitId, start: &CommitId) -> Result<()> {
        let pack_objects = ["pack-objects", "--revs", "--local", "--missing=allow-any", "--quiet", "--stdout"];
        let pack = self.git().args(pack_objects).input(format!("{commit}\n^{start}\n")).run()?;
        self.repo.git().args(["unpack-objects", "-q", "--strict"]).input(pack).run().map(drop)
    }

    /// Imports the commits that the job has made since `start`, each by itself: one from a shallow fetch cannot be.
    pub fn import_commits(&self, start: &CommitId) -> JobCommits {
        let mut head = self.list_commits(&["rev-parse", "--verify", "--quiet", "HEAD^{commit}"]).pop();
        let mut stashes = self.list_commits(&["rev-list", "--walk-reflogs", "refs/stash", "--"]);
        let mut tips = BTreeSet::from_iter(self.list_commits(&["rev-parse", "--branches"]));
        tips.extend(self.list_detached_commits());
        tips.retain(|tip| !self.repo.has_object(tip));
        let is_imported = |commit: &CommitId| self.repo.has_object(commit) && self.repo.commit(commit).is_ok();
        let mut is_incomplete = false;
        for commit in head.iter().chain(&stashes).chain(&tips).filter(|commit| !self.repo.has_object(*commit)) {
            is_incomplete |= self.import_commit(commit, start).is_err();
        }
        head = head.filter(is_imported);
        stashes.retain(is_imported);
        let is_in_head =
            |tip: &CommitId| head.as_ref().is_some_and(|head| self.repo.is_ancestor(tip, head).unwrap_or(false));
        JobCommits {
            is_rewritten: was_head_rewritten(self.git(), start).unwrap_or(false),
            is_incomplete,
            other_tips: tips.into_iter().filter(|tip| is_imported(tip) && !is_in_head(tip)).collect(),
            head,
            stashes,
        }
    }

    /// Returns whether the job has stored files with Git LFS. Commits that point to them cannot be pushed.
    pub fn has_large_files(directory: &Path) -> bool {
        is_real_directory(&directory.join("lfs/objects"))
    }
}

fn list_files(repo: &Repo, worktree: &Worktree, content: &JobGitContent<'_>) -> JobGitFiles {
    let alternates = [repo.common_dir.join("objects").as_os_str().as_bytes(), b"\n"].concat();
    let mut texts = vec![("objects/info/alternates", alternates), ("config", content.configuration.to_vec())];
    texts.extend(content.current_refs.iter().map(|(name, commit)| (name.as_str(), format!("{commit}\n").into())));
    if let Some(newest) = content.stashes.first() {
        texts.push(("refs/stash", format!("{newest}\n").into()));
        texts.push(("logs/refs/stash", format_stash_log(content.stashes).into()));
    }
    let copies = COPIED_FILES.map(|name| (repo.common_dir(), name));
    for (source, name) in copies.into_iter().chain(MERGE_FILES.map(|name| (worktree.git_dir(), name))) {
        texts.extend(fs::read(source.join(name)).ok().map(|bytes| (name, bytes)));
    }
    let mut files = BTreeMap::from([("packed-refs".to_owned(), JobGitFile::Content(content.packed_refs.clone()))]);
    files.extend(texts.into_iter().map(|(name, bytes)| (name.to_owned(), JobGitFile::Content(Arc::new(bytes)))));
    let links = LINKED_PATHS.map(|name| (repo.common_dir(), name));
    for (source, name) in links.into_iter().chain([(worktree.git_dir(), "modules")]) {
        if source.join(name).exists() {
            files.insert(name.to_owned(), JobGitFile::Link(source.join(name)));
        }
    }
    JobGitFiles(files)
}

/// Returns a reflog in which `stashes`, the newest first, are the entries.
fn format_stash_log(stashes: &[CommitId]) -> String {
    let mut log = String::new();
    let mut previous = "0".repeat(stashes[0].as_str().len());
    for stash in stashes.iter().rev() {
        log += &format!("{previous} {stash} git mission <> 1 +0000\tOn (no branch): from earlier in this run\n");
        previous = stash.to_string();
    }
    log
}

/// The paths in an index, without their content.
#[derive(Default)]
pub struct IndexPaths {
    pub files: BTreeSet<PathBuf>,
    pub submodules: BTreeSet<PathBuf>,
    pub unmerged: BTreeSet<PathBuf>,
    /// The files and directories that a sparse checkout leaves out.
    pub skipped: BTreeSet<PathBuf>,
}

impl Repo {
    /// Reads the index file at `index_path`. Returns `None` if it is no regular file, or is damaged.
    pub fn read_index_paths(&self, index_path: &Path) -> Option<IndexPaths> {
        index_path.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
        let index =
            gix::index::File::at(index_path, self.objects.lock().object_hash(), true, Default::default()).ok()?;
        let mut paths = IndexPaths::default();
        for entry in index.entries() {
            let set = match entry {
                _ if entry.stage_raw() != 0 => &mut paths.unmerged,
                _ if entry.mode.is_submodule() => &mut paths.submodules,
                _ if entry.flags.contains(gix::index::entry::Flags::SKIP_WORKTREE) => &mut paths.skipped,
                _ => &mut paths.files,
            };
            set.insert(path(entry.path(&index)));
        }
        Some(paths)
    }
}
