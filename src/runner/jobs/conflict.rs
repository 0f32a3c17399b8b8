//! A conflicted merge that a worker is to resolve.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::error::Result;
use crate::git::{Merge, Repo};
use crate::model::resolution::{Versions, fault};
use crate::model::{CommitId, Run, Setback, SetbackKind, Ticket, TreeId};

pub(super) struct Conflict {
    pub ours: CommitId,
    pub theirs: CommitId,
    pub merge: Merge,
    /// The commit of the mission branch that the run builds on once this is resolved.
    pub base: CommitId,
}

impl Conflict {
    /// What a ticket that merges the base in has yet to merge into `run`, whether or not that turns out clean.
    pub fn with_the_base(repo: &Repo, ticket: &Ticket, run: &Run) -> Result<Option<Self>> {
        let Some(theirs) = ticket.merges.clone() else { return Ok(None) };
        if repo.is_ancestor(&theirs, &run.commit)? {
            return Ok(None);
        }
        Ok(Some(Self {
            merge: repo.merge(&run.commit, &theirs)?,
            ours: run.commit.clone(),
            theirs,
            base: run.base.clone(),
        }))
    }

    pub fn files(&self) -> Vec<String> {
        self.merge.conflicts.iter().map(|path| path.display().to_string()).collect()
    }

    /// Why the tree `resolved` will not do, if it will not. `unmerged` is what the worker did not `git add`.
    pub fn judge(&self, repo: &Repo, resolved: &TreeId, unmerged: &[PathBuf]) -> Result<Option<Setback>> {
        let trees = [repo.tree_of(&self.ours)?, repo.tree_of(&self.theirs)?, self.merge.tree.clone(), resolved.clone()];
        let edited = repo.diff_trees(Some(&self.merge.tree), resolved)?;
        let mut faults = Vec::new();
        let paths: BTreeSet<_> = edited.iter().map(|file| &file.path).chain(&self.merge.conflicts).collect();
        for path in paths {
            let versions = trees.iter().map(|tree| repo.read_file(tree, path)).collect::<Result<Vec<_>>>()?;
            let [ours, theirs, merged, resolved] = [0, 1, 2, 3].map(|at| versions[at].as_deref());
            // A binary file, or one that a side deleted, has no markers to show that it was left alone.
            let untouched = (merged == resolved && unmerged.contains(path))
                .then(|| "left as it was; `git add` it to keep this version".to_owned());
            let found =
                fault(&Versions { ours, theirs, merged, resolved }, self.merge.conflicts.contains(path)).or(untouched);
            faults.extend(found.map(|fault| format!("{}: {fault}", path.display())));
        }
        Ok(faults.first().map(|first| {
            Setback::new(SetbackKind::Unresolved, format!("the conflict was not resolved: {first}"), faults.join("\n"))
        }))
    }
}
