//! Random people, random results and random crashes, against the real state machine and scheduler.
//!
//! The world keeps its own account of what was checked and approved, and holds the mission to it.

mod people;
mod rules;

use std::collections::{HashMap, HashSet};

use fastrand::Rng;

use super::fixture::{commit, evidence};
use super::schedule::{Job, Limits, Merged, Objection, Order, Running, next};
use super::{
    Actor, Change, CommitId, Hold, Mission, MissionState, Priority, Run, RunId, Setback, SetbackKind, Stage, TreeId,
    Tried, Usage,
};

const LIMITS: Limits = Limits { jobs: None, attempts: 2 };

struct World {
    rng: Rng,
    mission: Mission,
    running: Running,
    jobs: Vec<Started>,
    /// Each candidate's first parent and tree.
    candidates: HashMap<CommitId, (CommitId, TreeId)>,
    /// The checks that have passed, by tree and key.
    passed: HashSet<(TreeId, String)>,
    /// The work that a person has accepted.
    accepted: HashSet<(RunId, CommitId)>,
    history: Vec<String>,
    landings: usize,
}

struct Started {
    job: Job,
    /// The run and its checks, as the job was given them.
    run: Option<Run>,
    checks: Vec<String>,
    is_stopped: bool,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self {
            mission: Mission::proposed(people::plan(&mut rng)),
            rng,
            running: Running::default(),
            jobs: Vec::new(),
            candidates: HashMap::new(),
            passed: HashSet::new(),
            accepted: HashSet::new(),
            history: vec![format!("seed {seed}")],
            landings: 0,
        }
    }

    #[track_caller]
    fn insist(&self, holds: bool, rule: impl std::fmt::Display) {
        assert!(holds, "{rule}\n{}\n{}", self.history.join("\n"), super::yaml::write(&self.mission));
    }

    /// Whether the mission took it.
    fn give(&mut self, change: Change) -> bool {
        let before = self.mission.clone();
        let is_applied = self.mission.give(change.clone()).is_ok();
        if is_applied {
            self.history.push(change.to_string());
            self.judge(&before, &change);
        }
        is_applied
    }

    fn fresh(&mut self) -> CommitId {
        commit(self.rng.u64(..).to_le_bytes())
    }

    /// Carries out the scheduler's orders until it has none.
    fn dispatch(&mut self) {
        for _ in 0..200 {
            let mut orders = next(&self.mission, &self.running, LIMITS);
            if orders.is_empty() {
                return self.judge_rest();
            }
            // As in the runner, a landing is recorded after the starts of its turn.
            orders.sort_by_key(|order| matches!(order, Order::Land(_)));
            let is_a_write = |order: &Order| matches!(order, Order::Record(_) | Order::Open(_));
            let writes = orders.iter().any(is_a_write);
            orders.into_iter().filter(|order| is_a_write(order) == writes).for_each(|order| self.obey(order));
        }
        self.insist(false, "the scheduler never comes to rest");
    }

    fn obey(&mut self, order: Order) {
        let changes = match order.clone() {
            Order::Record(change) => vec![change],
            Order::Open(ticket) => {
                let (run, base) = (RunId::mint(&ticket, self.rng.u64(..)), self.mission.home().tip.clone().unwrap());
                vec![Change::RunStarted { ticket, run, base }]
            }
            Order::Land(runs) => runs.into_iter().map(|(run, commit)| Change::Landed { run, commit }).collect(),
            Order::Stop(key) => {
                self.running.stopped(&key);
                return self.jobs.iter_mut().for_each(|started| started.is_stopped |= started.job.key() == key);
            }
            Order::Start(job) => {
                let may_start =
                    if matches!(job, Job::Draft(_)) { !self.mission.head.paused } else { self.mission.is_active() };
                self.insist(may_start, format!("{job:?} starts while the mission is at rest"));
                let run = job.run().map(|id| self.mission.runs.get(id).unwrap().clone());
                let ticket = run.as_ref().and_then(|run| self.mission.revision.ticket(&run.ticket));
                let checks = ticket.into_iter().flat_map(|it| self.mission.checks_for(it)).map(|it| it.key).collect();
                let begins = job.announcement(&self.mission);
                self.running.started(&self.mission, &job);
                self.jobs.push(Started { job, run, checks, is_stopped: false });
                Vec::from_iter(begins)
            }
        };
        for change in changes {
            let is_applied = self.give(change);
            self.insist(is_applied, format!("the mission refuses its own scheduler's {order:?}"));
        }
    }

    /// Ends one job. With `luck`, it goes well.
    fn finish_a_job(&mut self, luck: bool) {
        let Started { job, run, checks, is_stopped } = self.jobs.swap_remove(self.rng.usize(..self.jobs.len()));
        let dice = if luck { 99 } else { self.rng.u8(..12) };
        let trouble = Hold::Trouble { summary: "trouble".into(), detail: String::new() };
        let setback = |kind| Objection::Setback(Setback::new(kind, "bad luck", ""));
        self.running.ended(&job);
        match (job, run) {
            (Job::Step(id), Some(run)) => {
                let commit = self.fresh();
                self.give(Change::WorkSaved { run: id.clone(), base: run.base.clone(), commit, evidence: Vec::new() });
                let (run_id, evidence) = (id.clone(), Vec::new());
                let set_back = |kind| Change::SetBack {
                    run: id.clone(),
                    setback: Setback::new(kind, "bad luck", ""),
                    attempts: LIMITS.attempts,
                    evidence: Vec::new(),
                };
                let ending = match dice {
                    0 | 1 => set_back(SetbackKind::Step),
                    2 => set_back(SetbackKind::Recoverable),
                    3 => Change::Held { run: run_id, hold: trouble, evidence },
                    5 => Change::Held { run: run_id, hold: Hold::OutOfTurns { turns: 1 }, evidence },
                    6 => Change::QuotaReached { actor: Actor::Run(run_id), until: jiff::Timestamp::UNIX_EPOCH },
                    4.. if is_stopped && dice != 4 => Change::RunStopped { run: run_id },
                    _ => Change::StepPassed { run: run_id },
                };
                if self.mission.still_wants_step_of(&run) {
                    self.give(ending);
                }
            }
            _ if is_stopped => {}
            (Job::Draft(request), _) => {
                let (part, revision) = (self.mission.part_at_hand(), self.another_plan());
                self.give(match dice {
                    0 => Change::DraftHeld { request, hold: trouble },
                    1 => Change::DraftHeld { request, hold: self.question() },
                    _ => Change::Drafted { request, part, revision, evidence: Vec::new() },
                });
            }
            (Job::Merge { run: id, onto }, Some(run)) => {
                let trips = vec![format!("deletes {}", run.commit.short())];
                let (tree, commit) =
                    (commit(format!("{onto}{}", run.commit)).as_str().parse::<TreeId>().unwrap(), self.fresh());
                self.candidates.insert(commit.clone(), (onto, tree.clone()));
                self.running.merged(
                    &id,
                    match dice {
                        0 => Err(setback(SetbackKind::Conflict)),
                        1 if run.allowed.is_empty() => Err(Objection::Hold(Hold::Guard { trips })),
                        _ => Ok(Merged { commit, tree, empty: false, skipped_checks: Vec::new() }),
                    },
                );
            }
            (Job::Check { run: id, commit, onto, .. }, _) => {
                let check = super::CheckRef { name: "check".into(), key: checks[0].clone(), ticket: None };
                let objection = match dice {
                    0 | 1 => Some(Objection::Setback(Setback {
                        check: Some(check),
                        ..Setback::new(SetbackKind::Check, "red", "")
                    })),
                    2 => Some(Objection::Hold(Hold::RedBase { check, commit: onto, detail: String::new() })),
                    3 => Some(Objection::Hold(trouble)),
                    _ => None,
                };
                let tree = &self.candidates[&commit].1;
                self.passed.extend(checks.into_iter().filter(|_| objection.is_none()).map(|key| (tree.clone(), key)));
                self.running.checked(&id, vec![evidence(objection.is_none())], objection);
            }
            (Job::CheckBase { repo, commit }, _) => {
                self.running.finish_base_check(&repo, dice == 0);
                if let Some(check) = self.mission.get_shared_checks(&repo).first().filter(|_| dice == 0) {
                    let red_base = super::RedBase { check: check.reference(), commit, detail: String::new() };
                    self.give(Change::BaseFailed { repo, red_base });
                }
            }
            (Job::Validate(check), _) => {
                self.running.validated(&check, Tried::new(evidence(dice > 2), &check.repo, None))
            }
            (Job::Review, _) => _ = self.give(self.mission.review_with(if dice > 2 { &[] } else { &[Priority::P2] })),
            _ => {}
        }
    }

    fn question(&self) -> Hold {
        Hold::Question { text: "Which?".into(), for_a_tool: self.rng.clone().bool() }
    }

    /// A step calls its runner.
    fn call(&mut self) {
        let steps = self.jobs.iter().filter(|started| matches!(started.job, Job::Step(_)) && !started.is_stopped);
        let Some(run) = self.rng.choice(steps.filter_map(|it| it.job.run().cloned()).collect::<Vec<_>>()) else {
            return;
        };
        let (worker, usage, replaces) = (String::new(), Usage::new(30, None), Usage::default());
        let change = match self.rng.u8(..5) {
            0 | 1 => Change::Held { run, hold: self.question(), evidence: Vec::new() },
            dice => {
                Change::Used { actor: if dice > 2 { Actor::Run(run) } else { Actor::Lead }, worker, usage, replaces }
            }
        };
        self.give(change);
    }

    fn play(&mut self) {
        for _ in 0..150 {
            match self.rng.u8(..40) {
                0 => (self.running, self.jobs) = Default::default(),
                1..4 => self.call(),
                4..10 => self.meddle(),
                10..16 => self.answer(false),
                _ if self.jobs.is_empty() => self.answer(false),
                _ => self.finish_a_job(false),
            }
            // Several things may happen before the runner's next turn.
            if self.rng.u8(..4) > 0 {
                self.dispatch();
            }
        }
    }

    /// From anywhere short of its end, good luck and good will must get a mission shipped.
    fn recover(&mut self) {
        for _ in 0..1000 {
            self.dispatch();
            match self.mission.state() {
                _ if !self.jobs.is_empty() => self.finish_a_job(true),
                state if state.is_over() => return,
                MissionState::Paused => _ = self.give(Change::Resumed),
                _ if self.mission.head.stage == Stage::Ship => {
                    _ = self.give(Change::Shipped { repo: Default::default(), commit: commit("merge") })
                }
                _ => self.answer(true),
            }
        }
        self.insist(false, "the mission cannot be finished");
    }
}

#[test]
fn no_illegal_transition_no_unchecked_landing_and_no_stall_without_a_decision() {
    let seeds = std::env::var("SIMULATIONS").map_or(300, |count| count.parse().unwrap());
    let (mut landings, mut kinds) = (0, HashSet::new());
    for seed in 0..seeds {
        let mut world = World::new(seed);
        world.play();
        world.recover();
        landings += world.landings;
        kinds.extend(world.mission.decisions.values().map(|decision| decision.cause.kind().to_string()));
    }
    assert!(landings > seeds as usize && kinds.len() == 6, "too little happened: {landings} landings, {kinds:?}");
}
