//! Questions about history, which git answers rightly in shallow and grafted repositories too.

use super::Repo;
use super::command::{Git, fields, text};
use crate::error::{Error, Result};
use crate::model::{CommitId, TreeId};
use crate::process;

/// The lines that a change adds to a file and removes from it. A binary file has none.
#[derive(Debug, serde::Serialize)]
pub struct FileSize {
    pub path: String,
    pub added: u64,
    pub removed: u64,
}

const NEAR: usize = 16;

impl Repo {
    pub fn is_ancestor(&self, ancestor: &CommitId, of: &CommitId) -> Result<bool> {
        // It is mostly a few first parents away, which takes no process to see.
        let mut near = std::iter::successors(Some(of.clone()), |id| self.commit(id).ok()?.parents.into_iter().next());
        Ok(near.by_ref().take(NEAR).any(|id| id == *ancestor)
            || self.git().args(["merge-base", "--is-ancestor", ancestor.as_str(), of.as_str()]).ask()?.0)
    }

    pub fn merge_base(&self, a: &CommitId, b: &CommitId) -> Result<Option<CommitId>> {
        let (_, printed) = self.git().args(["merge-base", a.as_str(), b.as_str()]).ask()?;
        Ok(text(&printed).parse().ok())
    }

    /// Returns the newest first-parent ancestor of `head`, or `head` itself, that is in the history of one of `known`,
    /// of a tag or of a remote-tracking branch. In an unrelated history it is the root commit.
    pub fn find_fork_point<'a>(
        &self,
        head: &CommitId,
        known: impl IntoIterator<Item = &'a CommitId>,
    ) -> Result<CommitId> {
        let git = self.git().args(["rev-list", "--first-parent", head.as_str(), "--not", "--remotes", "--tags"]);
        let own_commits = git.args(known.into_iter().map(CommitId::as_str)).text()?;
        let Some(oldest) = own_commits.lines().next_back() else { return Ok(head.clone()) };
        let oldest: CommitId = oldest.parse()?;
        Ok(self.commit(&oldest)?.parents.into_iter().next().unwrap_or(oldest))
    }

    /// The commit that a rebase made `copy` from, and the one of `tips` that holds it.
    pub fn original_of(&self, copy: &CommitId, tips: &[CommitId]) -> Result<Option<(CommitId, CommitId)>> {
        let ours = self.commit(copy)?;
        if tips.is_empty() || ours.parents.len() != 1 {
            return Ok(None);
        }
        let subject = format!("--grep={}", ours.message.lines().next().unwrap_or_default());
        let git = self.git().args(["log", "--no-show-signature", "--format=%H %S", "--fixed-strings", &subject]);
        let listing = git.args(tips.iter().map(CommitId::as_str)).args([&format!("^{copy}"), "--"]).text()?;
        for (id, tip) in listing.lines().filter_map(|line| line.split_once(' ')) {
            let theirs = self.commit(&id.parse()?)?;
            if theirs.authored == ours.authored && theirs.message.trim() == ours.message.trim() {
                return Ok(Some((id.parse()?, tip.parse()?)));
            }
        }
        Ok(None)
    }

    /// Those of them that no other holds.
    pub fn independent<'a>(&self, commits: impl IntoIterator<Item = &'a CommitId>) -> Result<Vec<CommitId>> {
        let git = self.git().args(["merge-base", "--independent"]);
        git.args(commits.into_iter().map(CommitId::as_str)).text()?.lines().map(str::parse).collect()
    }

    /// The commits in `to` and not in `from`, each after its parents.
    pub fn commits_between(&self, from: &CommitId, to: &CommitId) -> Result<Vec<CommitId>> {
        self.commits_beyond([from], to, false)
    }

    /// The same, with several to leave out, and if asked only along the first parents.
    pub fn commits_beyond<'a>(
        &self,
        from: impl IntoIterator<Item = &'a CommitId>,
        to: &CommitId,
        first_parents: bool,
    ) -> Result<Vec<CommitId>> {
        let git = self
            .git()
            .args(["rev-list", "--topo-order", "--reverse", to.as_str()])
            .args(first_parents.then_some("--first-parent"));
        git.args(from.into_iter().map(|id| format!("^{id}"))).text()?.lines().map(str::parse).collect()
    }

    /// Shows a diff as `git diff` does, with the user's colours and pager. `folder` is put before each path.
    pub fn show_diff(&self, from: &TreeId, to: &TreeId, stat: bool, folder: Option<&str>) -> Result<()> {
        let git = Git::new(&self.git_dir, self.workdir()).args(["diff", from.as_str(), to.as_str()]);
        let prefixes =
            folder.into_iter().flat_map(|it| [format!("--src-prefix=a/{it}/"), format!("--dst-prefix=b/{it}/")]);
        let mut command = git.args(stat.then_some("--stat")).args(prefixes).into_command();
        // With no status, it was ended by a signal: the reader closed the pipe or the pager.
        match process::attend(&mut command)?.code() {
            None | Some(0 | 141) => Ok(()),
            Some(status) => Err(Error::new(format!("git diff failed with status {status}"))),
        }
    }

    /// The same diff as a plain patch, whatever the user's configuration says.
    pub fn patch(&self, from: &TreeId, to: &TreeId) -> Result<String> {
        let patch = self.git().args(["diff-tree", "-p", "-M", from.as_str(), to.as_str()]).run()?;
        Ok(String::from_utf8_lossy(&patch).into_owned())
    }

    pub fn sizes(&self, from: &CommitId, to: &CommitId) -> Result<Vec<FileSize>> {
        let listing = self.git().args(["diff-tree", "-r", "-z", "--numstat", from.as_str(), to.as_str()]).run()?;
        let size = |line| {
            let line = String::from_utf8_lossy(line);
            let mut parts = line.splitn(3, '\t');
            let mut count = || parts.next().map(|count| count.parse().unwrap_or(0));
            Some(FileSize { added: count()?, removed: count()?, path: parts.next()?.to_owned() })
        };
        Ok(fields(&listing).filter_map(size).collect())
    }

    /// Whether any file of the commit holds this line of text. It goes to git unseen by other processes.
    pub fn holds_text(&self, commit: &CommitId, text: &[u8]) -> Result<bool> {
        let git = self.git().args(["grep", "-q", "-F", "--no-recurse-submodules", "-f", "-", commit.as_str()]);
        Ok(git.input(text).ask()?.0)
    }
}
