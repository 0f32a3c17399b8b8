//! One check of validation, and tracing its failure to a commit by bisection.

use super::bench::{Bench, Outcome};
use super::{Context, Done};
use crate::error::Result;
use crate::model::{Check, CommitId, Culprit, Evidence, Exit, Mission, Run, Ticket, Tried, text};

pub(super) struct Validation {
    check: Check,
    tip: CommitId,
    base: String,
    /// The last commit of the base that the mission branch has taken in.
    built_on: CommitId,
    /// The one that landed the ticket whose `verify` this is.
    run: Option<Run>,
    /// For a ticket's or a criterion's check, the changement before which it could not be expected to pass.
    since: Option<CommitId>,
}

impl Validation {
    pub fn new(mission: &Mission, check: Check) -> Self {
        let branch = &mission.head.repos[&check.repo];
        let is_for = |ticket: &Ticket| {
            check.ticket.as_ref() == Some(&ticket.id)
                || check.criterion.as_ref().is_some_and(|id| ticket.covers.contains(id))
        };
        let applied = mission.changements.values().filter(|it| it.is_applied() && it.repo == check.repo);
        let own = applied.filter(|it| mission.revision.ticket(&it.ticket).is_some_and(is_for));
        Self {
            tip: branch.tip.clone().expect("an approved mission has a tip"),
            base: branch.base.clone(),
            built_on: branch.built_on.last().cloned().expect("an approved mission has started somewhere"),
            run: check.ticket.as_ref().and_then(|ticket| mission.latest_run(ticket)).cloned(),
            since: own.max_by_key(|it| it.order).and_then(|it| Some(it.marks.last()?.commit.clone())),
            check,
        }
    }

    pub fn run(self, context: &Context) -> Done {
        let (evidence, culprit) = self
            .judge(&mut Bench::new(
                context,
                self.run.as_ref(),
                self.run.as_ref().map_or(&self.built_on, |run| &run.base),
            ))
            .unwrap_or_else(|error| {
                let evidence = Evidence {
                    name: self.check.name.clone(),
                    command: self.check.command.clone(),
                    // A commit that cannot be read can only be named as it is.
                    tree: context
                        .repo()
                        .tree_of(&self.tip)
                        .or_else(|_| self.tip.as_str().parse())
                        .expect("both are hashes"),
                    exit: Exit::NotStarted,
                    millis: 0,
                    output: String::new(),
                    note: error.message,
                    artifacts: Vec::new(),
                };
                (evidence, None)
            });
        let tried = Tried::new(evidence, &self.check.repo, culprit);
        Done::Validate(Box::new((self.check, tried)))
    }

    fn judge(&self, bench: &mut Bench<'_>) -> Result<(Evidence, Option<Culprit>)> {
        let outcome = bench.run(&self.check, &self.tip, self.check.exclusive)?;
        let mut outcome = bench.excuse_optional_failure(&self.check, outcome)?;
        let is_red = matches!(&outcome, Outcome::Failed(seen) if !seen.is_recoverable());
        let culprit = if is_red { self.bisect(bench)? } else { None };
        // If an earlier commit failed too, that was its second run.
        if culprit.as_ref().is_none_or(|culprit| culprit.commit == self.tip) {
            outcome = bench.doubt(&self.check, &self.tip, outcome)?;
        }
        Ok((outcome.into_evidence(), culprit))
    }

    /// Each try runs alone. Rounding down makes the way to the tip the shortest, which leaves room for its second run.
    fn bisect(&self, bench: &mut Bench<'_>) -> Result<Option<Culprit>> {
        let repo = bench.context.repo();
        let Ok(base) = crate::branch::newest_base(repo, &bench.context.mission, &self.base) else { return Ok(None) };
        let mut commits = repo.commits_beyond([&base], &self.tip, true)?;
        commits.drain(..commits.iter().position(|commit| Some(commit) == self.since.as_ref()).unwrap_or(0));
        let (mut first, Some(mut last)) = (0, commits.len().checked_sub(1)) else { return Ok(None) };
        while first < last {
            let middle = first.midpoint(last);
            let name = format!("{} (bisecting {})", self.check.name, text::count(last - first + 1, "commit"));
            match bench.run(&Check { name, ..self.check.clone() }, &commits[middle], true)? {
                Outcome::Passed(_) => first = middle + 1,
                Outcome::Failed(_) | Outcome::NotSetUp(_) | Outcome::NotEnforced(_) => last = middle,
            }
        }
        let subject = text::headline(repo.commit(&commits[first])?.message.lines().next().unwrap_or_default());
        Ok(Some(Culprit { commit: commits.swap_remove(first), subject, is_the_first_tried: first == 0 }))
    }
}
