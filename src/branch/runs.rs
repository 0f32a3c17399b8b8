//! Run branches. No commit that was ever on one is allowed to become unreachable.

use std::collections::HashSet;
use std::sync::Arc;

use super::guards::{leaks, past_secret};
use crate::error::Result;
use crate::git::{NewCommit, RefUpdate, Repo, branch_ref};
use crate::model::{CommitId, Mission, MissionId, Run, RunId};
use crate::store::{Screen, mission_ref};

/// The start of the name of each of the mission's run branches.
pub fn prefix(mission: &MissionId) -> String {
    branch_ref(&format!("mission-run/{mission}/"))
}

/// Where a run's commits are once its branch is gone.
pub fn archive_ref(mission: &MissionId, run: &RunId) -> String {
    mission_ref(mission, &format!("runs/{run}"))
}

/// One run's branch, and the refs that keep what is not on it.
pub struct RunBranch<'a> {
    pub repo: &'a Repo,
    pub screen: &'a Screen,
    pub mission: &'a MissionId,
    pub run: &'a RunId,
}

fn kept_prefix(mission: &MissionId, run: &RunId) -> String {
    mission_ref(mission, &format!("kept/{run}/"))
}

pub fn withheld_prefix(mission: &MissionId) -> String {
    mission_ref(mission, "withheld/")
}

pub(super) fn kept_ref(mission: &MissionId, run: &RunId, commit: &CommitId) -> String {
    format!("{}{commit}", kept_prefix(mission, run))
}

/// The tip of the run's branch, if that builds on the run's commit and goes beyond it.
pub fn ahead(repo: &Repo, mission: &MissionId, run: &Run) -> Result<Option<CommitId>> {
    const MOST_COMMITS: usize = 1000;
    let tip = repo.read_ref(&branch_ref(&mission.run_branch(&run.id)))?.filter(|tip| *tip != run.commit);
    // This is asked at every turn, so it starts no process.
    let history = std::iter::successors(tip.clone(), |id| repo.commit(id).ok()?.parents.into_iter().next());
    let start = history.take(MOST_COMMITS).find(|id| *id == run.commit || *id == run.base);
    Ok(tip.filter(|_| start.as_ref() == Some(&run.commit)))
}

/// Takes a worker's run up to its branch, which is ahead after a crash, or when a person has lent a hand.
pub fn follow(repo: &Repo, mission: &MissionId, run: &mut Run, mission_tip: &CommitId) -> Result<()> {
    if let Some(ahead) = ahead(repo, mission, run)? {
        run.base = repo.merge_base(&ahead, mission_tip)?.unwrap_or_else(|| run.base.clone());
        run.commit = ahead;
    }
    Ok(())
}

/// The refs that hold work which the run did not build on.
pub fn kept(repo: &Repo, mission: &MissionId, run: &RunId) -> Result<Vec<String>> {
    Ok(repo.list_refs(&[&kept_prefix(mission, run)])?.into_iter().map(|(name, _)| name).collect())
}

impl RunBranch<'_> {
    fn tip(&self) -> Result<Option<CommitId>> {
        self.repo.read_ref(&branch_ref(&self.mission.run_branch(self.run)))
    }

    /// Keeps work that the run will not build on, and gives the ref that holds it.
    pub fn keep(&self, commit: &CommitId) -> Result<String> {
        let name = self.kept_ref(commit);
        self.repo.update_refs(&[RefUpdate::set(name.clone(), commit)])?;
        Ok(name)
    }

    /// Points the branch at `commit`, which builds on `parent` and on the mission branch's `base`.
    /// Gives the commit that the run goes on from.
    ///
    /// If the branch held something else, that is kept. `commit` is only kept if someone has the branch
    /// checked out, or if it holds a secret: a branch is too easily pushed.
    pub fn save(&self, base: &CommitId, parent: &CommitId, commit: &CommitId) -> Result<CommitId> {
        let (repo, branch) = (self.repo, self.mission.run_branch(self.run));
        let mut old = self.tip()?;
        if old.as_ref() == Some(commit) {
            return Ok(commit.clone());
        }
        let commit = self.without_past_secrets(base, parent, commit)?;
        if !leaks(repo, self.screen, base, &commit)?.is_empty() {
            return self.keep(&commit).and_then(|_| self.withhold(&commit)).map(|()| commit);
        }
        loop {
            match &old {
                Some(_) if repo.checkout_of(&branch)?.is_some() => return self.keep(&commit).map(|_| commit),
                Some(old) if old != parent && !repo.is_ancestor(old, &commit)? => drop(self.keep(old)?),
                _ => {}
            }
            if repo.update_refs(&[RefUpdate::swap(branch_ref(&branch), old.as_ref(), Some(&commit))])? {
                return Ok(commit);
            }
            old = self.tip()?;
        }
    }

    /// A secret that was taken out again would still ship in the history, so such a history is squashed.
    /// So is one that builds on a kept commit, which a process that knew more secrets may have kept.
    fn without_past_secrets(&self, base: &CommitId, parent: &CommitId, commit: &CommitId) -> Result<CommitId> {
        let is_suspect = parent != commit && parent != base && self.repo.read_ref(&self.kept_ref(parent))?.is_some();
        if !is_suspect && past_secret(self.repo, self.screen, base, commit)?.is_none() {
            return Ok(commit.clone());
        }
        self.keep(commit)?;
        let newest = self.repo.commit(commit)?;
        let message = self.screen.redact(&newest.message)?;
        self.repo.write_code_commit(&NewCommit { tree: &newest.tree, parents: &[base], message: &message })
    }

    fn kept_ref(&self, commit: &CommitId) -> String {
        kept_ref(self.mission, self.run, commit)
    }

    /// Another process may not know the secret.
    fn withhold(&self, commit: &CommitId) -> Result<()> {
        self.repo.update_refs(&[RefUpdate::set(withheld_prefix(self.mission) + commit.as_str(), commit)]).map(drop)
    }

    /// Whether this commit of the run holds a secret, and so must not leave the machine.
    pub(super) fn is_private(&self, run: &Run, commit: &CommitId) -> Result<bool> {
        let is_private = self.repo.read_ref(&(withheld_prefix(self.mission) + commit.as_str()))?.is_some()
            || !leaks(self.repo, self.screen, &run.base, commit)?.is_empty()
            || past_secret(self.repo, self.screen, &run.base, commit)?.is_some();
        if is_private { self.withhold(commit).map(|()| true) } else { Ok(false) }
    }
}

/// Takes the runs out of `git branch` in each repository that the mission is done with.
pub fn archive(home: &Arc<Repo>, mission: &Mission) -> Result<()> {
    let done = mission.head.repos.values().filter(|branch| mission.head.end.is_some() || branch.merged().is_some());
    done.flat_map(|branch| home.at(branch.source.as_ref())).try_for_each(|repo| archive_in(&repo, mission.id()))
}

/// One that is checked out stays. The new refs exist before the branches go, so stopping halfway loses nothing.
fn archive_in(repo: &Repo, mission: &MissionId) -> Result<()> {
    let prefix = prefix(mission);
    let in_use: HashSet<String> = repo.checkouts()?.into_iter().map(|(name, _)| name).collect();
    let (mut copies, mut removals) = (Vec::new(), Vec::new());
    for (name, commit) in repo.list_refs(&[&prefix])? {
        let Ok(run) = name[prefix.len()..].parse() else { continue };
        copies.push(RefUpdate::set(archive_ref(mission, &run), &commit));
        if !in_use.contains(&name) {
            removals.push(RefUpdate::swap(name, Some(&commit), None));
        }
    }
    repo.update_refs(&copies)?;
    repo.update_refs(&removals).map(drop)
}
