//! Making reverts, and recognising them whoever made them.

use std::collections::HashMap;

use super::message;
use crate::error::{Error, Result};
use crate::git::{Commit, Difference, Merge, NewCommit, Repo};
use crate::model::{Change, Changement, ChangementState, CommitId, Mission, RepoName, RunId, TreeId};

/// What it takes to give a changement its other state on top of the tree `onto`.
fn flipped_tree(repo: &Repo, changement: &Changement, onto: &TreeId) -> Result<Merge> {
    let commit = repo.commit(&changement.commit)?;
    let without = repo.tree_of(&commit.parents[0])?;
    match changement.state {
        ChangementState::Applied => repo.replay(&commit.tree, &without, onto),
        ChangementState::Reverted => repo.replay(&without, &commit.tree, onto),
    }
}

/// A commit on top of `tip` that reverts an applied changement, or applies a reverted one again.
/// It moves no ref. `by_hand_on` is the branch on which a person would resolve a conflict.
pub fn flip(
    repo: &Repo,
    mission: &Mission,
    changement: &Changement,
    tip: &CommitId,
    by_hand_on: &str,
) -> Result<CommitId> {
    let verb = if changement.is_applied() { "Revert" } else { "Reapply" };
    let onto = repo.tree_of(tip)?;
    let last = changement.marks.last().map_or(&changement.commit, |mark| &mark.commit);
    let undone = repo.commit(last)?;
    // Undoing the last mark itself keeps whatever conflict was resolved by hand in it. But a mark
    // that flipped several changements at once must not take the others along.
    let is_shared =
        |other: &Changement| other.run != changement.run && other.marks.iter().any(|mark| mark.commit == *last);
    let is_own = !changement.marks.is_empty()
        && !message::is_a_join(&undone.message)
        && !mission.changements.values().any(is_shared);
    let merge = match is_own {
        true => repo.replay(&undone.tree, &repo.tree_of(&undone.parents[0])?, &onto)?,
        false => flipped_tree(repo, changement, &onto)?,
    };
    let mainline = undone.parents.first().filter(|_| undone.parents.len() > 1);
    if !merge.clean {
        let (ticket, verb) = (&changement.ticket, verb.to_lowercase());
        let error = Error::new(format!(
            "cannot {verb} {ticket}: later work changed the same lines in {}",
            merge.conflict_list()
        ));
        let by_hand = format!(
            "git switch {} && git revert {}{}",
            crate::model::text::shell_word(by_hand_on),
            mainline.map_or("", |_| "-m 1 "),
            last.short()
        );
        return Err(match is_own {
            true => {
                error.help("nothing was changed; resolve it by hand, and the next command will see it").command(by_hand)
            }
            false => {
                error.help("nothing was changed; run the ticket again").command(format!("git mission retry {ticket}"))
            }
        });
    }
    let title =
        mission.revision.ticket(&changement.ticket).map_or(changement.ticket.to_string(), |ticket| ticket.headline());
    let subject = format!("{verb} \"{title}\"");
    let message = if is_own { message::revert(&subject, last, mainline) } else { format!("{subject}\n") };
    let message = format!("{message}\nMission: {}\n", mission.id());
    repo.write_code_commit(&NewCommit { tree: &merge.tree, parents: &[tip], message: &message })
}

/// Tells which changements a commit reverts or applies again.
pub(super) struct Reverts<'a> {
    repo: &'a Repo,
    name: &'a RepoName,
    /// The commit that shipped the mission. Reverting it reverts every changement that it held, unless it is only the
    /// last of a rebase.
    delivery: Option<(CommitId, Vec<RunId>)>,
    changes: HashMap<RunId, Vec<Difference>>,
}

impl<'a> Reverts<'a> {
    pub fn new(repo: &'a Repo, mission: &Mission, name: &'a RepoName) -> Result<Self> {
        let (mut delivery, branch) = (None, &mission.head.repos[name]);
        if let Some(commit) = branch.merged().map(|it| &it.commit).filter(|commit| Some(*commit) != branch.tip.as_ref())
        {
            // Those of an earlier round were in the base before.
            let is_in_it = |it: &&Changement| {
                it.is_applied()
                    && it.repo == *name
                    && mission.runs.get(&it.run).is_some_and(|run| run.round == branch.round)
            };
            delivery = Some((
                commit.clone(),
                mission.changements.values().filter(is_in_it).map(|it| it.run.clone()).collect(),
            ));
        }
        Ok(Self { repo, name, delivery, changes: HashMap::new() })
    }

    /// A commit counts if its message says so as git writes it, or if it makes exactly that change.
    pub fn made_by(&mut self, mission: &Mission, id: &CommitId, commit: &Commit) -> Result<Vec<Change>> {
        let mut marks = self.named_in(mission, commit)?;
        if marks.is_empty() {
            marks.extend(self.undone_exactly(mission, commit)?);
        }
        Ok(marks.into_iter().map(|(run, state)| Change::Marked { run, state, commit: id.clone() }).collect())
    }

    /// The changements that a rewrite has lost, and whose whole change is in the tree once this commit has touched it. So it is
    /// after a rebase of a run with several commits, or a squash. The mark is the old merge, since no new commit is just that.
    pub fn restored_by(&mut self, mission: &Mission, commit: &Commit) -> Result<Vec<Change>> {
        let lost =
            Vec::from_iter(mission.changements.values().filter(|it| it.repo == *self.name && it.marks.is_empty()));
        let (mut restored, made) =
            (Vec::new(), if lost.is_empty() { Vec::new() } else { self.repo.changes_of(commit)? });
        for changement in lost {
            if self.files_of(changement)?.iter().any(|file| made.binary_search_by(|it| it.path.cmp(&file.path)).is_ok())
            {
                let again = flipped_tree(self.repo, changement, &commit.tree)?;
                let (run, state, merge) = (changement.run.clone(), ChangementState::Applied, changement.commit.clone());
                restored.extend((again.clean && again.tree == commit.tree).then_some(Change::Marked {
                    run,
                    state,
                    commit: merge,
                }));
            }
        }
        Ok(restored)
    }

    fn files_of(&mut self, changement: &Changement) -> Result<&[Difference]> {
        if !self.changes.contains_key(&changement.run) {
            self.changes.insert(changement.run.clone(), self.repo.changes_of(&self.repo.commit(&changement.commit)?)?);
        }
        Ok(&self.changes[&changement.run])
    }

    fn named_in(&self, mission: &Mission, commit: &Commit) -> Result<Vec<(RunId, ChangementState)>> {
        let mut marks = Vec::new();
        for prefix in message::reverted(&commit.message) {
            let is_named = |commit: &CommitId| commit.as_str().starts_with(prefix);
            for changement in mission.changements.values() {
                let mark = changement.marks.iter().find(|mark| is_named(&mark.commit));
                marks.extend(mark.map(|mark| (changement.run.clone(), mark.state.opposite())));
            }
            if let Some((delivery, runs)) = self.delivery.as_ref().filter(|(delivery, _)| is_named(delivery))
                && self.repo.original_of(delivery, &Vec::from_iter(mission.tip(self.name).cloned()))?.is_none()
            {
                marks.extend(runs.iter().map(|run| (run.clone(), ChangementState::Reverted)));
            }
        }
        Ok(marks)
    }

    fn undone_exactly(&mut self, mission: &Mission, commit: &Commit) -> Result<Option<(RunId, ChangementState)>> {
        let [parent] = &commit.parents[..] else { return Ok(None) };
        let before = self.repo.tree_of(parent)?;
        let made = self.repo.diff_trees(Some(&before), &commit.tree)?;
        if made.is_empty() {
            return Ok(None);
        }
        for changement in mission.changements_in_order().into_iter().rev().filter(|it| it.repo == *self.name) {
            if self.could_flip(changement, &made, &before)? {
                let flipped = flipped_tree(self.repo, changement, &before)?;
                if flipped.clean && flipped.tree == commit.tree {
                    return Ok(Some((changement.run.clone(), changement.state.opposite())));
                }
            }
        }
        Ok(None)
    }

    /// A quick test that spares a merge for nearly every pair: the same number of files, and each
    /// either the same file or one that has since been renamed away.
    fn could_flip(&mut self, changement: &Changement, made: &[Difference], before: &TreeId) -> Result<bool> {
        let (repo, files) = (self.repo, self.files_of(changement)?);
        if files.len() != made.len() {
            return Ok(false);
        }
        for file in files.iter().filter(|file| made.binary_search_by(|made| made.path.cmp(&file.path)).is_err()) {
            if repo.entry(before, &file.path)?.is_some() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
