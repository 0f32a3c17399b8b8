//! The merge queue. Each repository has its own.
//!
//! Each queued run's candidate is its merge with the candidate ahead, so several trees are checked
//! at once, and each is exactly the tree that will land if those ahead pass. A failure counts only
//! at the head of the queue: until then it may be the fault of something that will not land.
//!
//! A run that a person has yet to accept is checked the same way, in a queue of its own.

use std::collections::HashSet;

use super::{Candidate, Job, JobKey, Merged, Objection, Order, Running, Trial};
use crate::model::{Change, CommitId, Evidence, Hold, Mission, Proof, Run, RunId, Stage};

struct Queue<'a> {
    mission: &'a Mission,
    running: &'a Running,
    places: usize,
    attempts: u32,
    orders: &'a mut Vec<Order>,
}

pub(super) fn advance(mission: &Mission, running: &Running, places: usize, attempts: u32, orders: &mut Vec<Order>) {
    let mut queue = Queue { mission, running, places, attempts, orders };
    for id in running.candidates.keys().filter(|id| queue.candidate(id).is_none()).collect::<Vec<_>>() {
        queue.stop(id);
    }
    let mut runs: Vec<&Run> =
        mission.runs.values().filter(|run| is_queued(mission, run) && running.is_placed(mission, run)).collect();
    runs.sort_by_key(|run| run.queued);
    let (alone, mut together): (Vec<&Run>, Vec<&Run>) =
        runs.into_iter().partition(|run| mission.awaits_acceptance(run));
    // Only one of a ticket's runs can land, so a sibling waits for the one ahead to fail.
    let mut tickets = HashSet::new();
    together.retain(|run| {
        let is_first = tickets.insert(&run.ticket);
        queue.candidate(&run.id).filter(|_| !is_first).inspect(|_| queue.stop(&run.id));
        is_first
    });
    for (repo, tip) in mission.head.repos.iter().filter_map(|(name, branch)| Some((name, branch.tip.as_ref()?))) {
        let line: Vec<&Run> = together.iter().copied().filter(|run| run.repo == *repo).collect();
        let landing = queue.walk(&line, tip, true);
        for &run in alone.iter().filter(|run| run.repo == *repo) {
            // Other landings do not restart its checks. It is checked again when it joins the others.
            let is_stale = |candidate: &&Candidate| {
                matches!(candidate.trial, Trial::Failed(Objection::Hold(Hold::RedBase { .. }), _))
            };
            let onto = queue
                .candidate(&run.id)
                .filter(|candidate| !is_stale(candidate))
                .map_or(tip, |candidate| &candidate.onto);
            queue.walk(&[run], onto, false);
        }
        queue.orders.extend((!landing.is_empty()).then_some(Order::Land(landing)));
    }
}

fn is_queued(mission: &Mission, run: &Run) -> bool {
    run.is_free() && run.queued.is_some() && mission.head.stage == Stage::Execution
}

impl<'a> Queue<'a> {
    /// The run's candidate, if it was made for the run as it stands.
    fn candidate(&self, id: &RunId) -> Option<&'a Candidate> {
        let run = self.mission.runs.get(id).filter(|run| is_queued(self.mission, run))?;
        let is_current = |candidate: &&Candidate| {
            candidate.made_for.0 == run.queued && candidate.made_for.1 == *self.mission.revision.digest()
        };
        self.running.candidates.get(id).filter(is_current)
    }

    fn stop(&mut self, id: &RunId) {
        self.orders.push(Order::Stop(JobKey::Candidate(id.clone())));
    }

    /// Gives the runs at the head that have passed, each with its candidate.
    fn walk(&mut self, runs: &[&Run], start: &'a CommitId, may_land: bool) -> Vec<(RunId, CommitId)> {
        // `None` once the walk has passed a candidate that does not exist yet.
        let mut ahead = Some(start);
        let mut at_head = true;
        let mut passed = Vec::new();
        for run in runs {
            let (id, candidate) = (&run.id, self.candidate(&run.id));
            let Some(candidate) = candidate.filter(|candidate| Some(&candidate.onto) == ahead) else {
                candidate.inspect(|_| self.stop(id));
                if let Some(onto) = ahead.take().filter(|_| self.places > 0) {
                    self.orders.push(Order::Start(Job::Merge { run: id.clone(), onto: onto.clone() }));
                }
                continue;
            };
            let (merged, evidence) = match &candidate.trial {
                Trial::Merging => {
                    ahead = None;
                    continue;
                }
                Trial::Failed(objection, evidence) => {
                    let is_certain = matches!(objection, Objection::Hold(Hold::Guard { .. }));
                    if std::mem::take(&mut at_head) && passed.is_empty() || is_certain {
                        self.object(run, objection, evidence);
                    }
                    continue;
                }
                Trial::Merged(merged) if self.needs_no_check(run, merged) => (merged, Some(&[][..])),
                Trial::Merged(merged) if self.places > 0 => {
                    self.places -= 1;
                    let (commit, onto) = (merged.commit.clone(), candidate.onto.clone());
                    self.orders.push(Order::Start(Job::Check {
                        run: id.clone(),
                        commit,
                        onto,
                        skipped_checks: merged.skipped_checks.clone(),
                    }));
                    (merged, None)
                }
                Trial::Merged(merged) | Trial::Checking(merged) => (merged, None),
                Trial::Passed(merged, evidence) => (merged, Some(&evidence[..])),
            };
            ahead = Some(&merged.commit);
            match evidence.filter(|_| at_head) {
                None => at_head = false,
                Some(evidence) => {
                    self.prove(run, merged, evidence, may_land);
                    passed.push((id.clone(), merged.commit.clone()));
                }
            }
        }
        passed
    }

    /// Returns the keys of the checks that `merged` must pass.
    fn keys(&self, run: &Run, merged: &Merged) -> Vec<String> {
        let checks = self.mission.revision.ticket(&run.ticket).map(|ticket| self.mission.checks_for(ticket));
        checks.into_iter().flatten().map(|check| check.key).filter(|key| !merged.skipped_checks.contains(key)).collect()
    }

    /// It has no checks, or has passed them on this very tree.
    fn needs_no_check(&self, run: &Run, merged: &Merged) -> bool {
        let is_same = |proof: &&Proof| proof.tree == merged.tree && proof.skipped_checks == merged.skipped_checks;
        let earlier = run.proof.as_ref().filter(is_same).zip(self.mission.revision.ticket(&run.ticket));
        self.keys(run, merged).is_empty()
            || earlier.is_some_and(|(proof, ticket)| self.mission.is_proved_by(ticket, proof))
    }

    fn prove(&mut self, run: &Run, merged: &Merged, evidence: &[Evidence], may_land: bool) {
        let Merged { commit: candidate, tree, empty, skipped_checks } = merged.clone();
        let plan = self.mission.revision.digest().clone();
        let proof = Proof { candidate, tree, plan, empty, may_land, checks: self.keys(run, merged), skipped_checks };
        if run.proof.as_ref() != Some(&proof) || !may_land {
            self.orders.push(Order::Record(Change::RunPassed {
                run: run.id.clone(),
                proof,
                evidence: evidence.to_vec(),
            }));
        }
    }

    fn object(&mut self, run: &Run, objection: &Objection, evidence: &[Evidence]) {
        let (run, evidence) = (run.id.clone(), evidence.to_vec());
        self.orders.push(Order::Record(match objection.clone() {
            Objection::Setback(setback) => Change::SetBack { run, setback, attempts: self.attempts, evidence },
            Objection::Hold(hold) => Change::Held { run, hold, evidence },
        }));
    }
}
