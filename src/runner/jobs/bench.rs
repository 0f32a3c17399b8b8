//! Running checks. Each starts from exactly the commit's tree, whatever the one before it left.
//!
//! A pass is remembered, so that no check runs twice on a tree that it has passed.

use parking_lot::MutexGuard;
use serde_json::json;

use super::artifacts::Watch;
use super::context::Invocation;
use super::{Context, rest};
use crate::error::{Error, Result};
use crate::isolation::Role;
use crate::lane::{CacheOwner, HeldLane, Lane, Seed};
use crate::model::{Act, Actor, Change, Check, CommitId, Digest, Evidence, Run, RunId, text};
use crate::store::cache;

/// A lane to run checks in, once one is needed, and all that was seen there.
pub(super) struct Bench<'a> {
    pub context: &'a Context,
    lane: Option<HeldLane<'a>>,
    run: Option<&'a Run>,
    /// What the work under test builds on.
    base: &'a CommitId,
    /// The commit that the run is judged by.
    pub candidate: Option<&'a CommitId>,
    pub evidence: Vec<Evidence>,
    /// Whether the last result was remembered, and so says nothing of this lane.
    pub has_recalled: bool,
}

pub(super) enum Outcome {
    Passed(Evidence),
    Failed(Evidence),
    NotSetUp(Evidence),
    /// An optional check has failed, and it fails on the base too.
    NotEnforced(Evidence),
}

impl Outcome {
    pub fn into_evidence(self) -> Evidence {
        let (Self::Passed(evidence) | Self::Failed(evidence) | Self::NotSetUp(evidence) | Self::NotEnforced(evidence)) =
            self;
        evidence
    }
}

impl<'a> Bench<'a> {
    pub fn new(context: &'a Context, run: Option<&'a Run>, base: &'a CommitId) -> Self {
        Self { context, lane: None, run, base, candidate: None, evidence: Vec::new(), has_recalled: false }
    }

    pub fn lane(&mut self, commit: &CommitId) -> Result<&mut Lane> {
        if self.lane.is_none() {
            self.context.say("preparing a lane");
            self.lane = Some(self.context.lease(commit, self.run.map(|run| &run.id), None)?);
        }
        Ok(self.lane.as_mut().expect("it was just leased"))
    }

    /// Gives the evidence if it fails.
    pub fn set_up(&mut self, commit: &CommitId) -> Result<Option<Evidence>> {
        let (context, environment) = (self.context, self.context.environment(self.run, self.base));
        context.prepare_lane(self.lane(commit)?, commit, CacheOwner::Checks, environment)
    }

    /// If `checks` build with Cargo and there is no seed yet, makes other jobs wait for this one to leave one.
    pub fn lock_first_build(&self, checks: &[Check]) -> Option<MutexGuard<'a, bool>> {
        let context = self.context;
        let uses_cargo = checks.iter().any(|check| check.command.split_whitespace().any(|word| word == "cargo"));
        uses_cargo.then(|| context.site.lanes.pioneer(Seed::Cargo, &context.frozen().lanes, &context.control))?
    }

    /// Lets cold lanes start from what the checks have built here.
    pub fn leave_seed(&self) {
        let lane = self.lane.as_ref().filter(|_| !self.context.control.is_cancelled());
        lane.and_then(|lane| lane.leave_cargo_seed(&self.context.frozen().lanes));
    }

    pub fn run_twice(&mut self, check: &Check, commit: &CommitId) -> Result<Outcome> {
        let first = self.run(check, commit, check.exclusive)?;
        let first = self.excuse_optional_failure(check, first)?;
        self.doubt(check, commit, first)
    }

    /// Stops enforcing an optional `check` whose `outcome` is a failure, if it fails on the base too.
    pub fn excuse_optional_failure(&mut self, check: &Check, outcome: Outcome) -> Result<Outcome> {
        let (Outcome::Failed(evidence), Some(base)) = (&outcome, &self.context.built_on) else { return Ok(outcome) };
        if !check.is_optional || evidence.is_recoverable() {
            return Ok(outcome);
        }
        // It runs alone, so that a clash with another check does not turn this one off.
        let on_base = Check { name: format!("{} (on the base)", check.name), ..check.clone() };
        if !matches!(self.run(&on_base, base, true)?, Outcome::Failed(_)) {
            return Ok(outcome);
        }
        self.context.record(Change::CheckNotEnforced { check: check.reference() });
        Ok(Outcome::NotEnforced(outcome.into_evidence()))
    }

    /// A check of the repository that has failed gets a second run, alone. If that passes, the check is flaky.
    pub fn doubt(&mut self, check: &Check, commit: &CommitId, first: Outcome) -> Result<Outcome> {
        match &first {
            Outcome::Failed(seen) if check.is_shared && !seen.is_recoverable() => self.tell_of(seen, "again, alone"),
            _ => return Ok(first),
        }
        let second =
            self.run(&Check { name: format!("{} (again, alone)", check.name), ..check.clone() }, commit, true)?;
        if matches!(second, Outcome::Passed(_)) {
            self.context.record(Change::Flaky { check: check.reference() });
        }
        Ok(match (first, second) {
            (first, Outcome::Failed(_)) => first,
            (_, second) => second,
        })
    }

    /// Finding the fault takes several runs of the check, and each may last until its timeout.
    pub fn tell_of(&self, seen: &Evidence, next: &str) {
        let last = Some(text::headline(text::last_lines(&seen.output, 1))).filter(|line| !line.is_empty());
        let reason =
            format!("{}, so it runs {next}{}", seen.summary(), last.map(|it| format!(": {it}")).unwrap_or_default());
        match self.run {
            Some(run) => {
                self.context.record(Change::Did { actor: Actor::Run(run.id.clone()), act: Act::Doubted { reason } })
            }
            None => self.context.shared.notice(reason),
        }
    }

    /// A recoverable failure is waited out, up to a point.
    pub fn run(&mut self, check: &Check, commit: &CommitId, alone: bool) -> Result<Outcome> {
        let (context, home, memo) = (self.context, &self.context.shared.repo, self.memo(check, commit)?);
        let is_whole = |seen: &Evidence| seen.artifacts.iter().all(|file| home.has_object(&file.blob));
        // A script may read which ticket it checks, so one run's pass never stands for another's.
        let own = self.run.map(|run| &run.id).filter(|_| self.candidate == Some(commit));
        let recalled =
            cache::read::<(Option<RunId>, _)>(home, &memo).filter(|(run, _)| own.is_none() || run.as_ref() == own);
        let recalled = recalled.map(|(_, seen)| seen).filter(is_whole);
        self.has_recalled = recalled.is_some();
        if let Some(seen) = recalled {
            let note = format!("It had passed on this tree, so it was not run again.\n{}", seen.note);
            let seen = Evidence { name: check.name.clone(), note: note.trim().to_owned(), ..seen };
            self.evidence.push(seen.clone());
            return Ok(Outcome::Passed(seen));
        }
        for failures in 1.. {
            let (seen, outcome): (_, fn(Evidence) -> Outcome) = match self.set_up(commit)? {
                Some(seen) => (seen, Outcome::NotSetUp),
                None => (self.run_once(check, commit, alone)?, Outcome::Failed),
            };
            if context.control.is_cancelled() {
                return Err(Error::new("it was stopped"));
            }
            if seen.is_recoverable() && failures < Run::MOST_WAITS {
                rest(context, failures);
                continue;
            }
            self.evidence.push(seen.clone());
            if !seen.passed() {
                return Ok(outcome(seen));
            }
            cache::write(home, &memo, &(own, &seen));
            return Ok(Outcome::Passed(seen));
        }
        unreachable!("the loop ends at the limit")
    }

    /// The name that a pass is kept under. It stands for all that the mission gives the check.
    fn memo(&self, check: &Check, commit: &CommitId) -> Result<String> {
        let context = self.context;
        let others = context.views.iter().map(|view| view.site.repo.tree_of(&view.commit));
        let trees = [context.repo().tree_of(commit)].into_iter().chain(others).collect::<Result<Vec<_>>>()?;
        let is_of_the_run = |name: &str| !name.starts_with("REPO_") && !name.starts_with("PORT");
        let reads_the_run = check.command.split("MISSION_").skip(1).any(is_of_the_run);
        let run = reads_the_run.then(|| (self.run.map(|run| &run.id), self.base));
        let parameters: Vec<_> = context.revision.plan().variables().collect();
        let artifacts = std::collections::BTreeSet::from_iter(&check.artifacts);
        let all = json!([context.mission, check.key, artifacts, trees, run, parameters, context.frozen().lanes]);
        Ok(format!("passed/{}", Digest::of(all.to_string())))
    }

    fn run_once(&mut self, check: &Check, commit: &CommitId, alone: bool) -> Result<Evidence> {
        let (context, name, environment) = (self.context, &check.name, self.context.environment(self.run, self.base));
        context.say(format!("{name}: waiting for its turn"));
        let _turn = context.site.lanes.turn(alone, &context.control)?;
        context.say(name);
        let lane = self.lane(commit)?;
        let watch = Watch::new(lane.path(), &check.artifacts)?;
        let invocation =
            Invocation { directory: &check.directory, ..context.invocation(name, &check.command, Role::Check) };
        let mut seen = context.run(lane, &invocation, environment)?;
        watch.collect(context, &mut seen).map(|()| seen)
    }
}
