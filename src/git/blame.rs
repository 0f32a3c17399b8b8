//! Where a line came from.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::Repo;
use super::command::Git;
use crate::error::{Error, Result};
use crate::model::CommitId;

pub struct Origin {
    /// `None` if the line is not committed.
    pub commit: Option<CommitId>,
    /// The file and the line as they were then, from the top of the repository.
    pub path: PathBuf,
    pub line: u32,
    pub author: String,
    pub text: String,
}

impl Repo {
    /// `path` is from `folder`, or from the top. Without a revision it is the file as it is on disk.
    pub fn blame(&self, folder: Option<&Path>, revision: Option<&str>, path: &Path, line: u32) -> Result<Origin> {
        let git = folder.map_or_else(|| self.git(), |folder| Git::in_folder(folder).unattended());
        let git = git.args(["blame", "--porcelain", &format!("-L{line},{line}")]).args(revision);
        let printed = git.args(["--"]).args([path]).run()?;
        let field = |key: &str| printed.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(key.as_bytes()));
        let text = |key| String::from_utf8_lossy(field(key).unwrap_or_default()).into_owned();
        let header = text("");
        let (mut words, unreadable) = (header.split(' '), || Error::new("git blame gave no answer"));
        let (id, line) = words.next().zip(words.next().and_then(|line| line.parse().ok())).ok_or_else(unreadable)?;
        let name =
            gix::quote::ansi_c::undo(field("filename ").ok_or_else(unreadable)?.into()).map_err(|_| unreadable())?.0;
        let commit = id.contains(|digit| digit != '0').then(|| id.parse()).transpose()?;
        Ok(Origin { commit, path: super::path(&name), line, author: text("author "), text: text("\t") })
    }

    /// The merges that brought a commit into a line of history on its way to `revision`, the earliest first.
    pub fn merges_of(&self, commit: &CommitId, revision: &str) -> Result<Vec<CommitId>> {
        let git = self.git().args(["rev-list", "--ancestry-path", "--topo-order", "--reverse", "--parents"]);
        let listing = git.args([&format!("^{commit}"), revision, "--"]).text()?;
        let (mut holders, mut merges) = (HashSet::from([commit.as_str()]), Vec::new());
        for mut ids in listing.lines().map(|line| line.split(' ')) {
            let (Some(id), Some(first_parent)) = (ids.next(), ids.next()) else { continue };
            merges.extend((!holders.contains(first_parent)).then(|| id.parse()).transpose()?);
            holders.insert(id);
        }
        Ok(merges)
    }
}
