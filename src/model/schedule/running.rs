//! What a runner knows beyond the record. Losing it costs only a repeated merge or check.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Job, JobKey};
use crate::model::{
    Check, CommitId, Digest, Evidence, Hold, Mission, RepoName, Run, RunId, RunnerId, Setback, Tips, TreeId, Tried,
};

#[derive(Debug, Default)]
pub struct Running {
    /// The request that the lead is working on: `Some(None)` once it has been told to stop.
    pub(super) draft: Option<Option<u32>>,
    /// The runs with a step under way, and the attempt that it is for: `None` once it has been told to stop.
    pub(super) steps: BTreeMap<RunId, Option<u32>>,
    /// The runs that have waited out their backoff.
    pub(super) rested: HashSet<RunId>,
    pub(super) candidates: BTreeMap<RunId, Candidate>,
    pub(super) validation: Option<Round>,
    /// The tips and the request that are under review: `Some(None)` once it has been told to stop.
    pub(super) review: Option<Option<(Tips, u32)>>,
    /// Lanes that hold a check, counting those that are still being stopped.
    pub(super) checking: usize,
    pub(super) base_checks: BTreeMap<RepoName, BaseCheck>,
    pub share: Option<Share>,
}

/// The checks of one repository's base, running or finished without a failure.
#[derive(Debug)]
pub(super) struct BaseCheck {
    pub commit: CommitId,
    pub plan: Digest,
    pub is_running: bool,
}

/// A runner's part in a mission that it shares with others. It does only what it has claimed.
#[derive(Debug, Clone)]
pub struct Share {
    pub runner: RunnerId,
    /// The places in the queue that the mirror has. Any other may change when it is pushed, and its checks be wasted.
    pub places: HashSet<u64>,
    /// False while its lease may be about to run out.
    pub is_safe: bool,
}

/// A queued run's merge with whatever is ahead of it.
#[derive(Debug)]
pub(super) struct Candidate {
    pub(super) onto: CommitId,
    /// The place in the queue and the plan that it was made for.
    pub(super) made_for: (Option<u64>, Digest),
    pub(super) trial: Trial,
}

#[derive(Debug, Clone)]
pub(super) enum Trial {
    Merging,
    Merged(Merged),
    Checking(Merged),
    Passed(Merged, Vec<Evidence>),
    Failed(Objection, Vec<Evidence>),
}

/// Why a candidate may not land.
#[derive(Debug, Clone, PartialEq)]
pub enum Objection {
    /// The run's own fault.
    Setback(Setback),
    /// One for a person.
    Hold(Hold),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Merged {
    pub commit: CommitId,
    pub tree: TreeId,
    /// The run adds nothing, so `commit` is the one that it was merged onto.
    pub empty: bool,
    /// The keys of the checks that the run's change cannot affect.
    pub skipped_checks: Vec<String>,
}

#[derive(Debug)]
pub(super) struct Round {
    pub tips: Tips,
    pub plan: Digest,
    /// By the check's key; `None` while it runs.
    pub results: HashMap<String, Option<Tried>>,
}

impl Running {
    pub(super) fn may_step(&self, mission: &Mission, run: &Run) -> bool {
        self.share.as_ref().is_none_or(|share| mission.holder(run) == Some(&share.runner))
    }

    /// Returns whether nothing runs, or waits in the merge queue, but checks of the base.
    pub(super) fn is_idle(&self) -> bool {
        self.steps.is_empty() && self.candidates.is_empty() && self.checking == 0 && self.review.is_none()
    }

    pub(super) fn integrates(&self, mission: &Mission) -> bool {
        self.share.as_ref().is_none_or(|share| share.is_safe && mission.integrator() == Some(&share.runner))
    }

    pub(super) fn is_placed(&self, mission: &Mission, run: &Run) -> bool {
        let is_known = |share: &Share| run.queued.is_some_and(|place| share.places.contains(&place));
        mission.head.leases.len() < 2
            || self.share.as_ref().is_none_or(is_known)
            || self.candidates.contains_key(&run.id)
    }

    pub fn started(&mut self, mission: &Mission, job: &Job) {
        let plan = mission.revision.digest().clone();
        match job {
            Job::Draft(request) => self.draft = Some(Some(*request)),
            Job::Step(run) | Job::Rest(run) => {
                self.rested.remove(run);
                self.steps.insert(run.clone(), mission.runs.get(run).map(|run| run.attempt));
            }
            Job::Merge { run, onto } => {
                let made_for = (mission.runs.get(run).and_then(|run| run.queued), plan);
                self.candidates.insert(run.clone(), Candidate { onto: onto.clone(), made_for, trial: Trial::Merging });
            }
            Job::Check { run, .. } => {
                self.checking += 1;
                self.advance(run, |trial| match trial {
                    Trial::Merged(merged) => Trial::Checking(merged),
                    other => other,
                });
            }
            Job::CheckBase { repo, commit } => {
                self.base_checks.insert(repo.clone(), BaseCheck { commit: commit.clone(), plan, is_running: true });
            }
            Job::Review => self.review = Some(Some((mission.tips(), mission.head.reviewing.requests))),
            Job::Validate(check) => {
                self.checking += 1;
                let round = self.validation.get_or_insert_with(|| Round {
                    tips: mission.tips(),
                    plan,
                    results: HashMap::new(),
                });
                round.results.insert(check.key.clone(), None);
            }
        }
    }

    /// The job was told to stop. Its result, when it comes, must not be reported.
    pub fn stopped(&mut self, key: &JobKey) {
        match key {
            JobKey::Step(run) => drop(self.steps.entry(run.clone()).and_modify(|attempt| *attempt = None)),
            JobKey::Candidate(run) => drop(self.candidates.remove(run)),
            JobKey::Draft => self.draft = self.draft.map(|_| None),
            JobKey::Review => self.review = self.review.as_ref().map(|_| None),
            JobKey::Validation => self.validation = None,
            JobKey::Base(repo) => drop(self.base_checks.remove(repo)),
        }
    }

    /// The job is over, whether it finished or was stopped.
    pub fn ended(&mut self, job: &Job) {
        match job {
            Job::Step(run) => drop(self.steps.remove(run)),
            Job::Rest(run) => self.rested.extend(self.steps.remove(run).flatten().map(|_| run.clone())),
            Job::Check { .. } | Job::Validate { .. } => self.checking -= 1,
            Job::Draft(_) => self.draft = None,
            Job::Review => self.review = None,
            Job::Merge { .. } | Job::CheckBase { .. } => {}
        }
    }

    pub fn merged(&mut self, run: &RunId, result: Result<Merged, Objection>) {
        self.advance(run, |_| result.map_or_else(|objection| Trial::Failed(objection, Vec::new()), Trial::Merged));
    }

    pub fn checked(&mut self, run: &RunId, evidence: Vec<Evidence>, objection: Option<Objection>) {
        self.advance(run, |trial| match (trial, objection) {
            (_, Some(objection)) => Trial::Failed(objection, evidence),
            (Trial::Checking(merged), None) => Trial::Passed(merged, evidence),
            (other, None) => other,
        });
    }

    /// A failure is kept in the record and not here, so that `retry` checks the base again.
    pub fn finish_base_check(&mut self, repo: &RepoName, has_failed: bool) {
        if has_failed {
            self.base_checks.remove(repo);
        } else if let Some(check) = self.base_checks.get_mut(repo) {
            check.is_running = false;
        }
    }

    pub fn validated(&mut self, check: &Check, tried: Tried) {
        if let Some(round) = &mut self.validation {
            round.results.insert(check.key.clone(), Some(tried));
        }
    }

    fn advance(&mut self, run: &RunId, next: impl FnOnce(Trial) -> Trial) {
        if let Some(candidate) = self.candidates.get_mut(run) {
            candidate.trial = next(std::mem::replace(&mut candidate.trial, Trial::Merging));
        }
    }
}
