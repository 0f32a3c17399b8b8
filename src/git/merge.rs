//! Merges of code, made by git and without a checkout.

use std::path::PathBuf;

use super::command::{fields, text};
use super::{NewCommit, Repo, path};
use crate::error::Result;
use crate::model::{CommitId, TreeId};

pub struct Merge {
    /// When there are conflicts, it holds their markers.
    pub tree: TreeId,
    pub clean: bool,
    pub conflicts: Vec<PathBuf>,
}

impl Merge {
    /// The conflicted files, for a message.
    pub fn conflict_list(&self) -> String {
        crate::model::text::list(self.conflicts.iter().map(|path| path.to_string_lossy()), "and")
    }
}

impl Repo {
    pub fn merge(&self, ours: &CommitId, theirs: &CommitId) -> Result<Merge> {
        let args = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours.as_str(), theirs.as_str()];
        let (clean, printed) = self.git().args(args).ask()?;
        let mut fields = fields(&printed);
        Ok(Merge {
            tree: text(fields.next().unwrap_or_default()).parse()?,
            clean,
            conflicts: fields.map(path).collect(),
        })
    }

    /// Makes the change from tree `from` to tree `to` on top of the tree `onto`.
    ///
    /// Git 2.39 cannot be told a merge base, so this writes three throw-away commits that have the right one.
    pub fn replay(&self, from: &TreeId, to: &TreeId, onto: &TreeId) -> Result<Merge> {
        if from == onto {
            return Ok(Merge { tree: to.clone(), clean: true, conflicts: Vec::new() });
        }
        let commit = |tree, parents| self.write_unsigned_commit(&NewCommit { tree, parents, message: "Replay\n" });
        let base = commit(from, &[])?;
        let parents = [&base];
        self.merge(&commit(onto, &parents)?, &commit(to, &parents)?)
    }
}
