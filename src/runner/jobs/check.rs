//! Checking a run's candidate, and finding out whose fault a failure is.

use super::bench::{Bench, Outcome};
use super::{Context, Done};
use crate::error::Result;
use crate::model::schedule::Objection;
use crate::model::{Check, CommitId, Evidence, Hold, Mission, RedBase, Run, Setback, SetbackKind};

/// A candidate, and what it must pass.
pub(super) struct Trial {
    run: Run,
    commit: CommitId,
    onto: CommitId,
    checks: Vec<Check>,
    /// What other runs have found to fail on `onto`.
    known_red: Vec<Hold>,
}

impl Trial {
    pub fn new(
        mission: &Mission,
        context: &Context,
        run: Run,
        commit: CommitId,
        onto: CommitId,
        skipped_checks: &[String],
    ) -> Self {
        let holds = mission.runs.values().filter_map(|run| run.hold.as_ref());
        let red_base = mission.head.red_bases.get(&run.repo).cloned();
        let red_base = red_base.map(|RedBase { check, commit, detail }| Hold::RedBase { check, commit, detail });
        let mut known_red: Vec<Hold> = holds.cloned().chain(red_base).collect();
        known_red.retain(|hold| matches!(hold, Hold::RedBase { commit, .. } if *commit == onto));
        let mut checks = mission.checks_for(context.ticket(&run));
        checks.retain(|check| !skipped_checks.contains(&check.key));
        Self { checks, known_red, run, commit, onto }
    }

    pub fn run(self, context: &Context) -> Done {
        let mut bench = Bench::new(context, Some(&self.run), &self.run.base);
        bench.candidate = Some(&self.commit);
        let _first_build = bench.lock_first_build(&self.checks);
        let judged = self.judge(&mut bench);
        bench.leave_seed();
        let judged = judged.map(|objection| (bench.evidence, objection));
        let (evidence, objection) = judged.unwrap_or_else(|error| (Vec::new(), Some(Objection::Hold(error.into()))));
        let evidence = evidence.into_iter().map(|seen| Evidence { artifacts: Vec::new(), ..seen }).collect();
        Done::Check(self.run.id.clone(), evidence, objection)
    }

    /// Stops at the first check that fails.
    fn judge(&self, bench: &mut Bench<'_>) -> Result<Option<Objection>> {
        for check in &self.checks {
            let known_red = self
                .known_red
                .iter()
                .find(|hold| matches!(hold, Hold::RedBase { check: red, .. } if red.key == check.key));
            let outcome = match known_red {
                Some(_) => bench.run(check, &self.commit, check.exclusive)?,
                None => bench.run_twice(check, &self.commit)?,
            };
            let objection = match (outcome, known_red) {
                (Outcome::Passed(_) | Outcome::NotEnforced(_), _) => continue,
                (Outcome::Failed(seen) | Outcome::NotSetUp(seen), _) if seen.is_recoverable() => {
                    Objection::Hold(seen.trouble())
                }
                (Outcome::Failed(_), Some(hold)) => Objection::Hold(hold.clone()),
                (Outcome::Failed(seen), None) => match self.blame(bench, check, &seen)? {
                    Some(objection) => objection,
                    None => continue,
                },
                (Outcome::NotSetUp(seen), _) => match bench.set_up(&self.onto)? {
                    Some(without_it) => Objection::Hold(bench.context.add_likely_cause(without_it).trouble()),
                    None => Objection::Setback(seen.setback(SetbackKind::Check)),
                },
            };
            return Ok(Some(objection));
        }
        Ok(None)
    }

    /// A check of the repository may fail without the run too. `None` if the lane was to blame, and it now passes.
    fn blame(&self, bench: &mut Bench<'_>, check: &Check, seen: &Evidence) -> Result<Option<Objection>> {
        let its_own =
            Objection::Setback(Setback { check: Some(check.reference()), ..seen.setback(SetbackKind::Check) });
        if !check.is_shared {
            return Ok(Some(its_own));
        }
        let alone = Check { name: format!("{} (without the run)", check.name), ..check.clone() };
        let mut without_the_run = match self.commit == self.onto {
            true => Outcome::Failed(seen.clone()),
            false => {
                bench.tell_of(seen, "without the run");
                bench.run(&alone, &self.onto, true)?
            }
        };
        // A lane verifies its files, but an earlier job may have damaged a server or a database that setup made.
        let settings = &bench.context.frozen().lanes;
        let is_unverified = bench.has_recalled
            && self.commit != self.onto
            && (settings.teardown.is_some() || bench.lane(&self.onto)?.has_servers());
        if (is_unverified || matches!(without_the_run, Outcome::Failed(_))) && settings.get_setup().is_some() {
            bench.lane(&self.onto)?.invalidate_setup()?;
            without_the_run = bench.run(&alone, &self.onto, true)?;
            if matches!(without_the_run, Outcome::Passed(_))
                && matches!(bench.run(check, &self.commit, true)?, Outcome::Passed(_))
            {
                return Ok(None);
            }
        }
        Ok(Some(match without_the_run {
            Outcome::Failed(seen) => Objection::Hold(Hold::RedBase {
                check: check.reference(),
                commit: self.onto.clone(),
                detail: bench.context.add_likely_cause(seen).transcript(),
            }),
            Outcome::Passed(_) | Outcome::NotSetUp(_) | Outcome::NotEnforced(_) => its_own,
        }))
    }
}
