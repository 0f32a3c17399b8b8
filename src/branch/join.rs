//! Making one mission branch of two that have parted.
//!
//! The join is a merge of both, so no commit is lost. Where they cannot both hold, its tree leaves ours out, and it
//! marks each changement as the tree then has it.

use std::collections::BTreeSet;

use super::message;
use super::weave::{Commits, Weave, state_without};
use crate::error::{Error, Result};
use crate::git::{NewCommit, Repo};
use crate::model::{Change, Changement, ChangementState, CommitId, Dispute, Matter, Mission, RepoName, RunId, text};

pub(super) struct Join<'a> {
    pub repo: &'a Repo,
    /// It has the changements of both sides.
    pub mission: &'a Mission,
    pub name: &'a RepoName,
    pub ours: &'a CommitId,
    pub theirs: &'a CommitId,
    /// Where they parted, if the record knows. What either side has taken off the branch since stays off.
    pub parted: Option<&'a CommitId>,
}

fn mark((changement, state): &(&Changement, ChangementState), commit: &CommitId) -> Change {
    Change::Marked { run: changement.run.clone(), state: *state, commit: commit.clone() }
}

impl Join<'_> {
    /// The join, and what to record of it once the branch is there. `unwanted` are runs of ours that they refused.
    pub fn make(&self, unwanted: &BTreeSet<RunId>) -> Result<(CommitId, Vec<Change>)> {
        let woven = Weave::new(self, self.theirs, self.ours, Commits::new())?.make(unwanted)?;
        let message = message::join(self.mission.id(), "Merge two clones' work", &woven.left_out);
        let joined = self.repo.write_code_commit(&NewCommit {
            tree: &woven.tree,
            parents: &[self.theirs, self.ours],
            message: &message,
        })?;
        let flipped: Vec<_> = woven.states.iter().filter(|(it, state)| it.state != *state).collect();
        let mut changes: Vec<_> = flipped.iter().map(|it| mark(it, &joined)).collect();
        if !woven.left_out.is_empty() {
            let (repo, ours, theirs) = (self.name.clone(), self.ours.clone(), self.theirs.clone());
            let reasons = text::list(woven.left_out.iter().map(|(_, reason)| reason), "and");
            let dispute = Dispute {
                question: format!("Two clones' work{} cannot both hold: {reasons}. Which stays?", repo.aside()),
                detail: format!(
                    "ours: that work, at {}; what stands in its way is reverted\ntheirs, which stands for now: the mirror's, at {}",
                    ours.short(),
                    theirs.short()
                ),
                ticket: flipped.first().map(|(it, _)| it.ticket.clone()),
                matter: Matter::Branch { repo, ours, theirs, joined: joined.clone() },
            };
            changes.push(Change::Disputed { dispute });
        }
        Ok((joined, changes))
    }
}

/// For the answer `ours`: a commit on the tip that brings back what a join left out, and takes out what was in its way.
pub fn prefer_ours(repo: &Repo, mission: &Mission, matter: &Matter) -> Result<Option<(CommitId, Vec<Change>)>> {
    let Matter::Branch { repo: name, ours, theirs, joined } = matter else { return Ok(None) };
    let tip = mission.tip(name).ok_or_else(|| mission.refuse(format!("it has no branch in {name}")))?;
    let since: Commits = repo.commits_between(joined, tip)?.into_iter().collect();
    let join = Join { repo, mission, name, ours, theirs, parted: None };
    let woven =
        Weave::new(&join, ours, theirs, since.iter().chain([joined]).cloned().collect())?.make(&BTreeSet::new())?;
    let flipped: Vec<_> = woven.states.iter().filter(|(it, state)| state_without(it, &[&since]) != *state).collect();
    let refusal = |reason: String| {
        Error::new(reason).help("nothing was changed; answer `theirs`, and `retry` or `revert` from there")
    };
    let has_moved = |other: &&Changement| other.marks.iter().any(|mark| since.contains(&mark.commit));
    let is_flipped = |other: &&Changement| flipped.iter().any(|(it, _)| it.ticket == other.ticket);
    if let Some(other) = mission.changements.values().filter(has_moved).find(is_flipped) {
        return Err(refusal(format!("ticket {} has been landed or reverted since", other.ticket)));
    }
    let merge = repo.replay(&repo.tree_of(joined)?, &woven.tree, &repo.tree_of(tip)?)?;
    if !merge.clean {
        return Err(refusal(format!("later work changed the same lines in {}", merge.conflict_list())));
    }
    let message = message::join(mission.id(), "Prefer the other clone's work", &[]);
    let commit = repo.write_code_commit(&NewCommit { tree: &merge.tree, parents: &[tip], message: &message })?;
    let mut marks: Vec<_> = flipped.iter().map(|it| mark(it, &commit)).collect();
    marks.sort_by_key(|mark| matches!(mark, Change::Marked { state: ChangementState::Applied, .. }));
    Ok(Some((commit, marks)))
}
