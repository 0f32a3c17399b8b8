//! A tree with as much of one side's work as fits onto the other's.
//!
//! It is their plain merge, unless that conflicts or would break a rule of the mission: one changement for a ticket,
//! and none without those that it needs. Then it is made one commit at a time.

use std::collections::{BTreeSet, HashSet};

use super::join::Join;
use super::message;
use crate::error::Result;
use crate::git::Commit;
use crate::model::ChangementState::{self, Applied, Reverted};
use crate::model::{Changement, CommitId, RunId, TicketId, TreeId, text};

pub(super) type Commits = HashSet<CommitId>;

pub(super) struct Woven<'a> {
    pub tree: TreeId,
    /// Each commit that is not in it, with the reason.
    pub left_out: Vec<(CommitId, String)>,
    /// Each changement that either side has touched, as the tree has it.
    pub states: Vec<(&'a Changement, ChangementState)>,
}

/// A changement's state where the sides parted, and on each of them.
struct Standing<'a> {
    changement: &'a Changement,
    parted: ChangementState,
    onto: ChangementState,
    from: ChangementState,
}

pub(super) struct Weave<'a> {
    join: &'a Join<'a>,
    onto: &'a CommitId,
    from: &'a CommitId,
    /// What only that side has.
    only_onto: Commits,
    only_from: Commits,
    standings: Vec<Standing<'a>>,
}

/// As it would be without these commits.
pub(super) fn state_without(changement: &Changement, commits: &[&Commits]) -> ChangementState {
    let last = changement.marks.iter().rfind(|mark| commits.iter().all(|set| !set.contains(&mark.commit)));
    last.map_or(Reverted, |mark| mark.state)
}

impl<'a> Weave<'a> {
    /// `later` came after both sides, and does not count.
    pub fn new(join: &'a Join<'a>, onto: &'a CommitId, from: &'a CommitId, later: Commits) -> Result<Self> {
        let only = |side, other| join.repo.commits_between(other, side).map(Commits::from_iter);
        let (only_onto, only_from) = (only(onto, from)?, only(from, onto)?);
        let standing = |changement| Standing {
            changement,
            parted: state_without(changement, &[&only_onto, &only_from, &later]),
            onto: state_without(changement, &[&only_from, &later]),
            from: state_without(changement, &[&only_onto, &later]),
        };
        let standings = join.mission.changements.values().filter(|it| it.repo == *join.name).map(standing).collect();
        Ok(Self { join, onto, from, only_onto, only_from, standings })
    }

    fn tickets(&self, test: impl Fn(&Standing<'_>) -> bool) -> BTreeSet<&'a TicketId> {
        self.standings.iter().filter(|it| test(it)).map(|it| &it.changement.ticket).collect()
    }

    fn needs(&self, ticket: &TicketId) -> &'a [TicketId] {
        self.join.mission.revision.ticket(ticket).map_or(&[], |ticket| &ticket.needs)
    }

    /// Oldest first. An earlier join stands for the commits that it took in.
    fn commits(&self, tip: &CommitId, known: &[&CommitId]) -> Result<Vec<(CommitId, Commit)>> {
        let (repo, mut commits) = (self.join.repo, Vec::new());
        for id in repo.commits_beyond(known.iter().copied(), tip, true)? {
            let commit = repo.commit(&id)?;
            match &commit.parents[..] {
                [first, second] if message::is_a_join(&commit.message) => {
                    let taken = self.commits(second, &[known, &[first]].concat())?.into_iter();
                    commits.extend(taken.filter(|(id, _)| !message::leaves_out(&commit.message, id)));
                }
                _ => commits.push((id, commit)),
            }
        }
        Ok(commits)
    }

    /// Whether it lands a run that the other side has landed too, and if so whether that was with the same work.
    fn twin(&self, id: &CommitId, commit: &Commit) -> Option<bool> {
        let run = message::run_of(&commit.message, self.join.mission.id())?;
        let is_its_twin = |(other, it): &(&CommitId, Commit)| {
            *other != id && message::run_of(&it.message, self.join.mission.id()).as_ref() == Some(&run)
        };
        let own = &self.join.mission.changements.get(&run)?.commit;
        let others: Vec<_> =
            if own == id { self.only_onto.iter().collect() } else { self.only_onto.get(own).into_iter().collect() };
        let mut others = others.into_iter().filter_map(|other| Some((other, self.join.repo.commit(other).ok()?)));
        others.find(is_its_twin).map(|(_, twin)| twin.parents.get(1) == commit.parents.get(1))
    }

    /// Why this commit may not be in it, whatever it changes. `lacking` are the tickets that are not.
    fn objection(&self, id: &CommitId, unwanted: &BTreeSet<RunId>, lacking: &BTreeSet<&TicketId>) -> Option<String> {
        let landed = self.tickets(|it| (it.parted, it.onto) == (Reverted, Applied));
        self.standings.iter().find_map(|it| {
            let (Changement { ticket, run, marks, .. }, has_flipped) =
                (it.changement, it.from != it.parted && it.onto == it.parted);
            match marks.iter().find(|mark| mark.commit == *id && has_flipped)?.state {
                Applied if it.from == Reverted => None,
                Applied if landed.contains(ticket) => Some(format!("{ticket} has landed there too")),
                Applied if unwanted.contains(run) => Some(format!("{ticket} was skipped or rejected there")),
                Applied => self
                    .needs(ticket)
                    .iter()
                    .find(|need| lacking.contains(need))
                    .map(|need| format!("{ticket} needs {need}")),
                Reverted if self.tickets(|it| it.from == Applied).contains(ticket) => None,
                Reverted => landed
                    .iter()
                    .find(|it| self.needs(it).contains(ticket))
                    .map(|it| format!("{ticket} is reverted, and {it} needs it")),
            }
        })
    }

    pub fn make(&self, unwanted: &BTreeSet<RunId>) -> Result<Woven<'a>> {
        let (repo, parted) = (self.join.repo, self.join.parted);
        let commits = self.commits(self.from, &Vec::from_iter([self.onto].into_iter().chain(parted)))?;
        let there = self.tickets(|it| it.onto == Applied);
        let mut lacking = &self.tickets(|it| it.parted == Applied) - &there;
        let touched = self.standings.iter().filter(|it| {
            it.changement
                .marks
                .iter()
                .any(|mark| self.only_from.contains(&mark.commit) || self.only_onto.contains(&mark.commit))
        });
        let is_plain = commits
            .iter()
            .all(|(id, it)| self.objection(id, unwanted, &lacking).is_none() && self.twin(id, it) != Some(false))
            && parted.map_or(Ok(true), |parted| repo.is_ancestor(parted, self.onto))?;
        if let Some(merge) = is_plain.then(|| repo.merge(self.onto, self.from)).transpose()?.filter(|merge| merge.clean)
        {
            let states = touched.map(|it| (it.changement, if it.from == it.parted { it.onto } else { it.from }));
            return Ok(Woven { tree: merge.tree, left_out: Vec::new(), states: states.collect() });
        }
        let mut woven = Woven {
            tree: repo.tree_of(self.onto)?,
            left_out: Vec::new(),
            states: touched.map(|it| (it.changement, it.onto)).collect(),
        };
        for (id, commit) in commits.iter().filter(|(id, commit)| self.twin(id, commit) != Some(true)) {
            let Some(parent) = commit.parents.first() else { continue };
            let marked = |it: &Changement| it.marks.iter().find(|mark| mark.commit == *id).map(|mark| mark.state);
            let applies: Vec<_> =
                woven.states.iter().filter(|(it, _)| marked(it) == Some(Applied)).map(|(it, _)| &it.ticket).collect();
            let name = applies.first().map_or_else(
                || format!("{} \"{}\"", id.short(), text::headline(commit.message.lines().next().unwrap_or_default())),
                ToString::to_string,
            );
            // It undoes what is not there, or brings back what is.
            let flips: Vec<_> = woven.states.iter().filter_map(|(it, state)| Some(marked(it)? != *state)).collect();
            if !flips.is_empty() && !flips.contains(&true) {
                continue;
            }
            let merge = repo.replay(&repo.tree_of(parent)?, &commit.tree, &woven.tree)?;
            let twice = self.twin(id, commit).map(|_| format!("{name} has landed there too"));
            match twice
                .or_else(|| self.objection(id, unwanted, &lacking))
                .or_else(|| (!merge.clean).then(|| format!("{name} conflicts in {}", merge.conflict_list())))
            {
                Some(reason) => {
                    lacking.extend(applies.into_iter().filter(|ticket| !there.contains(ticket)));
                    woven.left_out.push((id.clone(), reason));
                }
                None => {
                    lacking.retain(|ticket| !applies.contains(ticket));
                    woven.tree = merge.tree;
                    woven.states.iter_mut().for_each(|(it, state)| *state = marked(it).unwrap_or(*state));
                }
            }
        }
        Ok(woven)
    }
}
