//! How two commits of one record stand to each other.
//!
//! A merge has the mirror's state as its first parent, and the other side's events in its message. So the first
//! parents alone tell all that has happened.

use std::collections::HashSet;

use super::{Record, history, layout};
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::model::{CommitId, Event, Sides};

pub enum Lineage {
    /// Ours holds all of theirs.
    Ahead,
    Behind,
    Parted(Sides),
}

/// The commit that the first parents of both lead back to, and each one's commits since, newest first.
fn fork(repo: &Repo, tips: [&CommitId; 2]) -> Result<Option<(CommitId, [Vec<CommitId>; 2])>> {
    let (mut lines, mut seen): ([Vec<CommitId>; 2], [HashSet<CommitId>; 2]) = Default::default();
    let mut next = tips.map(|tip| Some(tip.clone()));
    while next.iter().any(Option::is_some) {
        for side in 0..2 {
            let Some(id) = next[side].take() else { continue };
            if seen[1 - side].contains(&id) {
                let at = lines[1 - side].iter().position(|other| *other == id).expect("it was seen there");
                lines[1 - side].truncate(at);
                return Ok(Some((id, lines)));
            }
            next[side] = repo.commit(&id)?.parents.into_iter().next();
            seen[side].insert(id.clone());
            lines[side].push(id);
        }
    }
    Ok(None)
}

/// Oldest first.
fn events(repo: &Repo, line: &[CommitId]) -> Result<Vec<Event>> {
    let batches = line.iter().rev().map(|id| history::events_of(id, &repo.commit(id)?));
    Ok(batches.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// Those of `these` that `those` lack.
fn beyond(these: &[Event], those: &[Event]) -> Vec<Event> {
    let key = |event: &Event| serde_json::json!(event).to_string();
    let known: HashSet<String> = those.iter().map(key).collect();
    these.iter().filter(|event| known.is_empty() || !known.contains(&key(event))).cloned().collect()
}

impl Record {
    /// The events that it has and `seen` had not, oldest first. `None` is the start.
    pub fn events_since(&self, seen: Option<&CommitId>) -> Result<Vec<Event>> {
        match seen.map(|seen| fork(&self.repo, [&self.commit, seen])).transpose()?.flatten() {
            Some((_, [new, old])) => Ok(beyond(&events(&self.repo, &new)?, &events(&self.repo, &old)?)),
            None => self.events(usize::MAX, |_| true),
        }
    }

    pub fn lineage(&self, theirs: &CommitId) -> Result<Lineage> {
        let repo = &*self.repo;
        let Some((parted, [mut our_line, their_line])) = fork(repo, [&self.commit, theirs])? else {
            return Err(Error::new("it is another mission with the same id").help(format!(
                "give yours another: git mission new --from {0} --id NEW && git mission delete {0} --local",
                self.mission().id()
            )));
        };
        let has_a_merge =
            |line: &[CommitId]| line.iter().any(|id| repo.commit(id).is_ok_and(|it| it.parents.len() > 1));
        if their_line.is_empty() || has_a_merge(&our_line) && repo.is_ancestor(theirs, &self.commit)? {
            return Ok(Lineage::Ahead);
        }
        let all_ours = events(repo, &our_line)?;
        if !our_line.is_empty() && has_a_merge(&their_line) {
            let unmerged: HashSet<_> = repo.commits_beyond([theirs], &self.commit, true)?.into_iter().collect();
            our_line.retain(|id| unmerged.contains(id));
        }
        let all_theirs = events(repo, &their_line)?;
        if our_line.is_empty() {
            return Ok(Lineage::Behind);
        }
        Ok(Lineage::Parted(Sides {
            ours: beyond(&events(repo, &our_line)?, &all_theirs),
            theirs: beyond(&all_theirs, &all_ours),
            parted: layout::read_head(repo, &repo.tree_of(&parted)?)?.tips(),
        }))
    }
}
