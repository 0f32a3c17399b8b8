//! A linked worktree that is ours alone, with a detached `HEAD`.
//!
//! A job can rewrite the worktree's `.git` file, so git is always told both directories outright. A person, or a job
//! with no sandbox, also writes to the worktree's own git directory, so whatever there could lead git elsewhere is put back.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use super::command::{Git, fields};
use super::{RefUpdate, Repo, path};
use crate::error::{Context, Error, Result};
use crate::files::{ensure_symlink, overwrite_file, remove_path};
use crate::model::{CommitId, TreeId};

/// What an unfinished or killed git command leaves in a worktree's git folder.
const LEFTOVERS: [&str; 10] = [
    "index.lock",
    "HEAD.lock",
    "MERGE_HEAD",
    "MERGE_MSG",
    "MERGE_MODE",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
];

pub struct Worktree {
    repo: Arc<Repo>,
    path: PathBuf,
    git_dir: PathBuf,
    /// What makes it ours. Every call of git here shares it.
    lock: Arc<File>,
    /// In place of its own, for looking at a worktree that someone else holds.
    spare_index: Option<TempDir>,
}

impl Worktree {
    /// With more changed files than this, one sweep by git is faster than naming them all.
    pub const FEW: usize = 100;

    /// `path` must be canonical.
    pub fn find(repo: &Arc<Repo>, path: &Path, lock: &Arc<File>) -> Option<Self> {
        let git_dir = Self::find_git_directory(repo, path)?;
        Some(Self { repo: repo.clone(), path: path.to_owned(), git_dir, lock: lock.clone(), spare_index: None })
    }

    /// Returns the git directory of the worktree that is registered at `path`, which must be canonical.
    pub fn find_git_directory(repo: &Repo, path: &Path) -> Option<PathBuf> {
        repo.linked_worktrees().find_map(|(git_dir, registered)| (registered == path).then_some(git_dir))
    }

    /// The worktrees that no other repository claims. They still name the old place if this one was moved.
    pub fn paths_of(repo: &Repo) -> impl Iterator<Item = PathBuf> {
        let is_ours = |(git_dir, worktree): &(PathBuf, PathBuf)| {
            let link = fs::read(worktree.join(".git")).unwrap_or_default();
            let named = worktree.join(path(link.trim_ascii().strip_prefix(b"gitdir: ").unwrap_or(b".git")));
            // While a job runs, it names that job's git directory.
            let is_of_a_job = worktree.parent().is_some_and(|pool| named.starts_with(pool));
            is_of_a_job || !named.exists() || named.canonicalize().ok() == git_dir.canonicalize().ok()
        };
        repo.linked_worktrees().filter(is_ours).map(|(_, worktree)| worktree)
    }

    /// Registers an empty worktree. It writes no configuration. Two must not be added at once.
    pub fn add(repo: &Arc<Repo>, path: &Path, lock: &Arc<File>, commit: &CommitId) -> Result<Self> {
        // The second `--force` overrides the lock that git leaves if it is killed while adding one.
        repo.git()
            .holding(lock)
            .args(["worktree", "add", "--quiet", "--force", "--force", "--detach", "--no-checkout"])
            .args([path])
            .args([commit.as_str()])
            .run()?;
        let worktree = Self::find(repo, path, lock)
            .ok_or_else(|| Error::new(format!("git did not register the worktree {}", path.display())))?;
        worktree.distrust().map(|()| worktree)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn git_dir(&self) -> &Path {
        &self.git_dir
    }

    pub fn lock(&self) -> &Arc<File> {
        &self.lock
    }

    /// Deletes its files and its registration, without following any link.
    pub fn remove(self) -> Result<()> {
        [self.path, self.git_dir]
            .iter()
            .try_for_each(|path| fs::remove_dir_all(path).context(format_args!("could not remove {}", path.display())))
    }

    /// Call after a job has run here, and before git does.
    pub fn distrust(&self) -> Result<()> {
        let restore = || -> std::io::Result<()> {
            remove_links(&self.git_dir)?;
            // git-crypt looks for its keys in the worktree's own git directory.
            let keys = self.repo.common_dir().join("git-crypt");
            if keys.exists() {
                ensure_symlink(&self.git_dir.join("git-crypt"), &keys)?;
            }
            discard(&self.git_dir.join("config.worktree"));
            let link = [self.path.join(".git").as_os_str().as_bytes(), b"\n"].concat();
            for (name, content) in [("commondir", &b"../..\n"[..]), ("gitdir", &link)] {
                let path = self.git_dir.join(name);
                if fs::read(&path).ok().as_deref() != Some(content) {
                    discard(&path);
                    fs::write(path, content)?;
                }
            }
            Ok(())
        };
        restore().context(format_args!("could not restore {}", self.git_dir.display()))?;
        if self.path.exists() {
            self.link_git_directory(&self.git_dir)?;
        }
        discard(&self.git_dir.join("reftable/tables.list.lock"));
        // A branch that stayed checked out here could not be moved.
        let head = fs::read(self.git_dir.join("HEAD")).unwrap_or_default();
        match head.starts_with(b"ref: ") {
            true => self.head()?.map_or(Ok(()), |commit| self.set_head(&commit)),
            false => Ok(()),
        }
    }

    /// Makes a new index from a commit, for when a job has left one that git cannot use.
    pub fn rebuild_index(&self, commit: &CommitId) -> Result<()> {
        discard(&self.index_path());
        discard(&self.git_dir.join("index.lock"));
        let head = self.git_dir.join("HEAD");
        if self.head()?.is_none() {
            discard(&head);
            fs::write(&head, format!("{commit}\n")).context(format_args!("could not write {}", head.display()))?;
        }
        self.git().args(["read-tree", commit.as_str()]).run().map(drop)
    }

    pub fn index_path(&self) -> PathBuf {
        self.git_dir.join("index")
    }

    /// Whatever the user's checkout does, this one holds every file and notices every change.
    fn git(&self) -> Git {
        let git = Git::new(&self.git_dir, Some(&self.path)).unattended().holding(&self.lock);
        // Its job may have rewritten the file that would otherwise tell git this.
        let look = |git: Git, spare: &TempDir| {
            git.env("GIT_INDEX_FILE", spare.path().join("index")).env("GIT_COMMON_DIR", self.repo.common_dir())
        };
        [
            "core.sparseCheckout=false",
            "core.ignoreStat=false",
            "core.trustCtime=true",
            "core.splitIndex=false",
            "submodule.recurse=false",
        ]
        .into_iter()
        .fold(self.spare_index.iter().fold(git, look), Git::config)
    }

    fn head_ref(&self) -> String {
        format!("worktrees/{}/HEAD", self.git_dir.file_name().unwrap_or_default().display())
    }

    pub fn head(&self) -> Result<Option<CommitId>> {
        self.repo.read_ref(&self.head_ref())
    }

    /// The same, where it is an error that there is none.
    pub fn get_head(&self) -> Result<CommitId> {
        self.head()?.ok_or_else(|| Error::new(format!("{} has no HEAD", self.path.display())))
    }

    /// See [`was_head_rewritten`].
    pub fn was_head_rewritten(&self, start: &CommitId) -> Result<bool> {
        was_head_rewritten(self.git(), start)
    }

    /// Points `HEAD` at a commit whose tree the index and the files already hold.
    pub fn set_head(&self, commit: &CommitId) -> Result<()> {
        // With reftable, git 2.47 reports success for another worktree's `HEAD` and leaves it as it was.
        if self.git_dir.join("reftable").exists() {
            return self.git().args(["update-ref", "--no-deref", "HEAD", commit.as_str()]).run().map(drop);
        }
        self.repo.update_refs(&[RefUpdate::set(self.head_ref(), commit)]).map(drop)
    }

    /// Makes the worktree's `.git` file name `git_directory`.
    pub fn link_git_directory(&self, git_directory: &Path) -> Result<()> {
        let link = self.path.join(".git");
        overwrite_file(&link, &[b"gitdir: ", git_directory.as_os_str().as_bytes(), b"\n"].concat())
            .context(format_args!("could not write {}", link.display()))
    }

    /// Restores the `.git` file, and removes what unfinished git commands left.
    fn remove_leftovers(&self) -> Result<()> {
        for name in LEFTOVERS {
            discard(&self.git_dir.join(name));
        }
        self.link_git_directory(&self.git_dir)
    }

    /// Undoes what a job did to git's own view: the `.git` file, unfinished commands, and the
    /// flags that hide a file's changes. Files and staged changes stay.
    pub fn repair(&self) -> Result<()> {
        self.remove_leftovers()?;
        let listing = self.git().args(["ls-files", "-z", "-v"]).run()?;
        let is_hidden = |line: &&[u8]| line[0] == b'S' || line[0].is_ascii_lowercase();
        let hidden: Vec<PathBuf> = fields(&listing).filter(is_hidden).map(|line| path(&line[2..])).collect();
        if !hidden.is_empty() {
            for flag in ["--no-assume-unchanged", "--no-skip-worktree"] {
                self.git().args(["update-index", flag, "-z", "--stdin"]).input_paths(&hidden).run()?;
            }
        }
        Ok(())
    }

    /// The index as it was when git last wrote the files. A job's `git add` or `git status` makes git take the job's
    /// version of a file for up to date, even where a checkout would write other bytes or another mode.
    fn get_saved_index_path(&self) -> PathBuf {
        self.git_dir.join("saved-index")
    }

    /// Git replaces the index and never writes into it, so a hard link is a copy that keeps its time.
    fn save_index(&self) {
        discard(&self.get_saved_index_path());
        // Without one, the next checkout writes every file.
        let _ = fs::hard_link(self.index_path(), self.get_saved_index_path());
    }

    /// Returns false, and leaves no index, if none was saved.
    fn restore_index(&self) -> bool {
        discard(&self.index_path());
        fs::hard_link(self.get_saved_index_path(), self.index_path()).is_ok()
    }

    /// Makes the next checkout write every file.
    pub fn discard_saved_index(&self) {
        discard(&self.get_saved_index_path());
    }

    /// Sets `HEAD`, the index and every tracked file to what a fresh checkout of `commit` has.
    pub fn check_out(&self, commit: &CommitId) -> Result<()> {
        let is_restored = self.restore_index();
        self.remove_leftovers()?;
        // Git does not write a file again merely because its attributes have changed.
        let compare = ["diff-index", "--cached", "--quiet", commit.as_str(), "--", ":(glob)**/.gitattributes"];
        if !is_restored || !self.git().args(compare).ask().is_ok_and(|(is_same, _)| is_same) {
            self.rebuild_index(commit)?;
        }
        let git = self.git().config("core.fileMode=true");
        git.args(["checkout", "--quiet", "--force", "--detach", commit.as_str()]).run()?;
        self.save_index();
        Ok(())
    }

    /// The same without a sweep, where only these files differ from the commit.
    pub fn check_out_only(&self, commit: &CommitId, paths: &[PathBuf]) -> Result<()> {
        let git = self.git().env("GIT_LITERAL_PATHSPECS", "1");
        git.args(["restore", "--staged", "--worktree", "--source", commit.as_str(), "--"]).args(paths).run()?;
        self.save_index();
        self.set_head(commit)
    }

    /// Writes `paths` as the index has them.
    pub fn restore_files(&self, paths: &[PathBuf]) -> Result<()> {
        self.git().args(["checkout-index", "--force", "-z", "--stdin"]).input_paths(paths).run().map(drop)
    }

    /// Returns the tracked files whose content or mode has changed since the last checkout, or that are gone.
    /// The others then count as checked out, whatever their change times.
    pub fn list_modified_files(&self) -> Result<Vec<PathBuf>> {
        self.restore_index();
        self.remove_leftovers()?;
        let git = || self.git().config("core.fileMode=true");
        git().args(["update-index", "-q", "--ignore-submodules", "--refresh"]).ask()?;
        self.save_index();
        git().args(["diff-files", "-z", "--name-only", "--ignore-submodules"]).paths()
    }

    /// Returns the topmost untracked paths, ignored or not; or, if there are `patterns`, the paths that they ignore.
    pub fn list_untracked_paths(&self, patterns: &[String]) -> Result<Vec<PathBuf>> {
        let git = self.git().args(["ls-files", "-z", "--others", "--directory"]);
        let paths = git.args(patterns.first().map(|_| "--ignored")).args(excludes(patterns)).paths()?;
        Ok(paths.iter().map(|path| path.components().collect()).collect())
    }

    /// Returns the modified files and topmost untracked paths in the submodules.
    pub fn list_submodule_changes(&self) -> Result<Vec<PathBuf>> {
        let script = r#"printf '/%s\0' "$displaypath"; git ls-files -z --others --directory &&
            git diff-files -z --name-only --ignore-submodules"#;
        let mut submodule = PathBuf::new();
        let mut paths = Vec::new();
        for path in self.git_submodule().args(["foreach", "--recursive", script]).paths()? {
            match path.strip_prefix("/") {
                Ok(path) => submodule = path.to_owned(),
                Err(_) => paths.push(submodule.components().chain(path.components()).collect()),
            }
        }
        Ok(paths)
    }

    pub fn is_ignored(&self, path: &Path) -> Result<bool> {
        Ok(!self.select_ignored_paths(&[path.to_owned()])?.is_empty())
    }

    /// Returns those of `paths` that git ignores.
    pub fn select_ignored_paths(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        // Otherwise a name that starts with `:` would be read as pathspec magic.
        let paths: Vec<PathBuf> = paths.iter().map(|path| Path::new(".").join(path)).collect();
        let (_, listing) =
            self.git().args(["check-ignore", "--no-index", "-z", "--stdin"]).input_paths(&paths).ask()?;
        Ok(fields(&listing).map(|field| path(&field[2..])).collect())
    }

    /// Deletes every untracked file, ignored or not, other than those that `keep` names, and the ignored ones that `keep_ignored` does.
    pub fn clean(&self, keep_ignored: &[String], keep: &[String]) -> Result<()> {
        if !keep_ignored.is_empty() {
            self.git().args(["clean", "-ffdq"]).args(excludes(keep)).run()?;
        }
        self.git().args(["clean", "-ffdxq"]).args(excludes(keep_ignored)).run().map(drop)
    }

    /// Brings submodules to their recorded commits, without registering them in the configuration.
    pub fn reset_submodules(&self) -> Result<()> {
        self.git_submodule().args(["update", "--checkout", "--force", "--recursive"]).run()?;
        self.git_submodule().args(["foreach", "--recursive", "git", "clean", "-ffdxq"]).run().map(drop)
    }

    /// A patch of what the submodules hold that no other clone has: changed files, and unpublished commits.
    ///
    /// It stages in a copy of each index. Git would otherwise go on into any repository that a job has made there.
    pub fn submodule_patch(&self) -> Result<Vec<u8>> {
        let script = r#"from=HEAD; test -z "$(git rev-list -1 HEAD --not --remotes --tags $sha1)" || from=$sha1
            index=$(git rev-parse --git-path index); export GIT_INDEX_FILE="$index.patch"
            cp -p "$index" "$GIT_INDEX_FILE" && git add --all --intent-to-add &&
            git diff-index -p --binary --ignore-submodules --src-prefix="a/$displaypath/" --dst-prefix="b/$displaypath/" $from"#;
        self.git_submodule().args(["foreach", "--recursive", script]).run()
    }

    /// Inside a submodule, git must find that repository and not be told ours.
    fn git_submodule(&self) -> Git {
        let git = Git::in_folder(&self.path).unattended().holding(&self.lock).config("submodule.active=.");
        git.args(["submodule", "--quiet"])
    }

    /// What `git add --all` would stage, among `only` or everywhere, if `ignore` were ignored too.
    /// A repository inside the worktree is listed as its folder, with a slash at the end.
    pub fn unstaged(&self, only: Option<&[PathBuf]>, ignore: &[String]) -> Result<Vec<PathBuf>> {
        let git = self.git().env("GIT_LITERAL_PATHSPECS", "1");
        let git = git.args(["ls-files", "-z", "--modified", "--others", "--deduplicate", "--exclude-standard"]);
        git.args(excludes(ignore)).args(["--"]).args(only.unwrap_or_default()).paths()
    }

    /// The conflicts that nobody marked as resolved.
    pub fn unmerged(&self) -> Result<Vec<PathBuf>> {
        self.git().args(["diff-files", "-z", "--name-only", "--diff-filter=U", "--ignore-submodules=dirty"]).paths()
    }

    /// Stages these paths as they are on disk, and takes `forget` out of the index.
    pub fn stage(&self, paths: &[PathBuf], forget: &[PathBuf]) -> Result<()> {
        for (flags, paths) in [(&["--force-remove"][..], forget), (&["--add", "--remove", "--replace"], paths)] {
            let git = self.git().config("core.safecrlf=false").args(["update-index"]).args(flags);
            match paths.len() {
                0 => continue,
                1..=Self::FEW => git.args(["--"]).args(paths).run()?,
                _ => git.args(["-z", "--stdin"]).input_paths(paths).run()?,
            };
        }
        Ok(())
    }

    /// The files of a worktree that a job is working in, as a tree. Its index is left alone.
    pub fn peek(
        repo: &Arc<Repo>,
        path: &Path,
        start: &CommitId,
        ignore: &[String],
        is_excluded: &dyn Fn(&Path) -> bool,
    ) -> Result<Option<TreeId>> {
        let Some(worktree) = Self::onlooker(repo, path, &repo.tree_of(start)?)? else { return Ok(None) };
        let mut paths = worktree.unstaged(None, ignore)?;
        paths.retain(|path| !path.as_os_str().as_bytes().ends_with(b"/") && !is_excluded(path));
        worktree.stage(&paths, &[])?;
        worktree.write_tree().map(Some)
    }

    /// A lane that a job is working in, seen through an index of its own that holds this tree.
    pub fn onlooker(repo: &Arc<Repo>, path: &Path, tree: &TreeId) -> Result<Option<Self>> {
        let scratch = tempfile::tempdir().context("could not make a temporary folder")?;
        let no_lock = Arc::new(tempfile::tempfile().context("could not create a temporary file")?);
        let Some(found) = Self::find(repo, path, &no_lock) else { return Ok(None) };
        let worktree = Self { spare_index: Some(scratch), ..found };
        worktree.git().args(["read-tree", tree.as_str()]).run()?;
        Ok(Some(worktree))
    }

    pub fn write_tree(&self) -> Result<TreeId> {
        self.git().args(["write-tree"]).text()?.parse()
    }

    /// The same, where the index held `before` until these paths were staged and those were taken out.
    pub fn write_tree_after(&self, before: &TreeId, staged: &[PathBuf], gone: &[PathBuf]) -> Result<TreeId> {
        // Git may know a file by another case or spelling than the disk does.
        match self.repo.entries_in_index(&self.index_path(), staged)? {
            Some(entries) => {
                let gone = gone.iter().map(|path| (path.as_path(), None));
                self.repo.edit_tree(
                    Some(before),
                    gone.chain(staged.iter().map(PathBuf::as_path).zip(entries.into_iter().map(Some))),
                )
            }
            None => self.write_tree(),
        }
    }

    /// Begins a merge and leaves its conflicts in the files and the index, as a person would meet them.
    pub fn begin_merge(&self, other: &CommitId) -> Result<()> {
        let git = self.repo.identify(self.git()).config("rerere.enabled=false");
        let flags = ["--no-commit", "--no-ff", "--no-autostash", "--no-verify-signatures", "--strategy=ort"];
        git.args(["merge"]).args(flags).args([other.as_str()]).ask().map(drop)
    }
}

/// Returns whether the reflog shows that `HEAD` has left `start` without a checkout, as by a reset or an amend.
pub(super) fn was_head_rewritten(git: Git, start: &CommitId) -> Result<bool> {
    let log = git.args(["reflog", "show", "--no-show-signature", "--format=%H %gs", "-n100", "HEAD", "--"]).text()?;
    let entries = log.lines().filter_map(|line| line.split_once(' '));
    let actions: Vec<&str> =
        entries.take_while(|(commit, _)| *commit != start.as_str()).map(|(_, action)| action).collect();
    Ok(!actions.is_empty() && !actions.iter().any(|action| action.starts_with("checkout:")))
}

fn discard(path: &Path) {
    let _ = remove_path(path);
}

/// Removes all below `directory` but files and directories. Git writes through a link, and waits for ever on a pipe.
pub(super) fn remove_links(directory: &Path) -> std::io::Result<()> {
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        match entry.file_type()? {
            kind if kind.is_file() => {}
            kind if kind.is_dir() => remove_links(&entry.path())?,
            _ => fs::remove_file(entry.path())?,
        }
    }
    Ok(())
}

fn excludes(patterns: &[String]) -> impl Iterator<Item = String> {
    patterns.iter().map(|pattern| format!("--exclude={pattern}"))
}
