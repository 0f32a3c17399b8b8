//! Events applied to a mission in memory, on their way to becoming one commit.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::trust::{Earlier, Grants};
use super::{Screen, history, layout, merged_ref, mission_ref, state_ref};
use crate::error::Result;
use crate::git::{NewCommit, RefUpdate, Repo};
use crate::model::{
    Branch, Change, CommitId, Event, Head, Mission, Rejoined, RepoName, Revision, Sides, Signature, Source, TreeId,
    apply, rejoin,
};

/// A ref to move along with the record, in the home repository or in another.
pub type Move = (Option<Source>, RefUpdate);

pub struct Transaction<'a> {
    pub(super) mission: &'a mut Mission,
    pub(super) events: Vec<Event>,
    pub(super) refs: Vec<Move>,
    grants: Grants<'a>,
    screen: &'a Screen,
}

/// What a transaction began with.
#[derive(Clone, Copy)]
pub(super) struct Before<'a> {
    pub commit: &'a CommitId,
    pub tree: &'a TreeId,
    pub head: &'a Head,
    pub revision: &'a Arc<Revision>,
    pub superseded: &'a Option<Arc<Revision>>,
    pub previous: &'a Option<Arc<Revision>>,
}

pub(super) fn signature(by: &str) -> Signature {
    let at = Timestamp::from_millisecond(Timestamp::now().as_millisecond()).expect("now is a valid time");
    Signature { by: by.to_owned(), at }
}

impl<'a> Transaction<'a> {
    pub(super) fn new(repo: &'a Repo, mission: &'a mut Mission, screen: &'a Screen) -> Self {
        Self { mission, events: Vec::new(), refs: Vec::new(), grants: Grants::new(repo), screen }
    }

    pub fn mission(&self) -> &Mission {
        self.mission
    }

    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// For what a person or a runner does in this clone, and so vouches for.
    pub fn apply(&mut self, by: &str, change: Change) -> Result<()> {
        let (earlier, at) = (Earlier::of(self.mission), self.events.len());
        self.observe(by, change)?;
        self.grants.follow(earlier, &self.events[at].change, self.mission);
        Ok(())
    }

    /// For what git or a forge shows.
    pub fn observe(&mut self, by: &str, mut change: Change) -> Result<()> {
        self.screen.pass(self.mission, &mut change)?;
        let event = Event { change, signature: signature(by) };
        let was_open: HashSet<_> = self.mission.open_decisions().map(|decision| decision.id.clone()).collect();
        apply(self.mission, &event)?;
        let raised =
            self.mission.open_decisions().filter(|it| !was_open.contains(&it.id) && !it.cause.speaks_for_itself());
        let raised = raised.map(|it| Change::Raised { decision: it.id.clone(), question: it.question.clone() });
        let raised: Vec<_> = raised.map(|change| Event { change, signature: event.signature.clone() }).collect();
        self.events.extend([event].into_iter().chain(raised));
        Ok(())
    }

    /// Applies something that was seen or done a moment ago, unless another writer has since
    /// recorded it or made it moot.
    pub fn offer(&mut self, by: &str, change: Change) {
        let _ = self.apply(by, change);
    }

    /// Applies what another clone has done, in the names of those who did it.
    pub fn rejoin(&mut self, ours: &Mission, sides: &Sides) -> Rejoined {
        let mut rejoined = rejoin(self.mission, ours, sides);
        self.events.append(&mut rejoined.events);
        rejoined
    }

    /// Moves another ref, in one of the mission's repositories, when the transaction is written.
    pub fn move_ref(&mut self, repo: &RepoName, update: RefUpdate) {
        self.refs.push((self.mission.head.repos.get(repo).and_then(|branch| branch.source.clone()), update));
    }

    /// Writes the objects, and moves no ref. `merged` is a second parent.
    pub(super) fn commit(
        &self,
        repo: &Repo,
        before: Option<Before<'_>>,
        merged: Option<&CommitId>,
    ) -> Result<(CommitId, TreeId)> {
        let files = layout::changed_files(repo, before, self.mission, &self.events)?;
        let tree = repo.write_tree(before.map(|before| before.tree), &files)?;
        let parents: Vec<_> = before.map(|before| before.commit).into_iter().chain(merged).collect();
        let message = history::message(&self.events);
        Ok((repo.write_unsigned_commit(&NewCommit { tree: &tree, parents: &parents, message: &message })?, tree))
    }

    /// Writes the objects and tries the swap. `None` when another writer came first; only
    /// unreferenced objects are then left behind.
    pub(super) fn write(self, repo: &Repo, before: Option<Before<'_>>) -> Result<Option<(CommitId, TreeId)>> {
        let (commit, tree) = self.commit(repo, before, None)?;
        self.grants.new.iter().try_for_each(|grant| grant.give(repo, self.mission.id()))?;
        let old = before.map(|before| (before.commit, before.head));
        Ok(swap(repo, old, (&commit, &self.mission.head), self.refs)?.then_some((commit, tree)))
    }
}

/// Moves the record, and these refs before it. False when another writer came first.
pub(super) fn swap(
    repo: &Repo,
    old: Option<(&CommitId, &Head)>,
    (commit, head): (&CommitId, &Head),
    mut refs: Vec<Move>,
) -> Result<bool> {
    // The record names commits only as text. This keeps them alive if the branch is deleted.
    for (name, branch) in &head.repos {
        let old = old.and_then(|(_, head)| head.repos.get(name));
        let known = old.map(Branch::merged_requests).unwrap_or_default();
        for (merge, tip) in branch.merged_requests().iter().filter(|(merge, _)| !known.contains_key(merge)) {
            let is_here = branch
                .source
                .as_ref()
                .map_or_else(|| repo.has_commit(tip), |it| repo.neighbour(it)?.has_commit(tip))?;
            refs.extend(is_here.then(|| (branch.source.clone(), RefUpdate::set(merged_ref(merge), tip))));
        }
        let anchor = branch.tip.as_ref().filter(|tip| old.and_then(|old| old.tip.as_ref()) != Some(tip));
        refs.extend(anchor.map(|tip| (branch.source.clone(), RefUpdate::set(mission_ref(&head.id, "tip"), tip))));
    }
    // Other repositories go first. If the record does not follow, moving them again does no harm.
    let mut own = vec![RefUpdate::swap(state_ref(&head.id), old.map(|(commit, _)| commit), Some(commit))];
    for (source, update) in refs {
        match source {
            None => own.insert(own.len() - 1, update),
            Some(source) if repo.neighbour(&source)?.update_refs(std::slice::from_ref(&update))? => {}
            Some(_) => return Ok(false),
        }
    }
    repo.update_refs(&own).inspect(|_| repo.keep_packed())
}
