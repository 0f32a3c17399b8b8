//! What the people in the simulation write and type.

use std::sync::{Arc, LazyLock};

use fastrand::Rng;

use super::World;
use crate::model::fixture::{revision, tips};
use crate::model::{Cause, Change, ChangementState, Choice, Decision, Part, Revision};

/// Reading a plan takes far longer than a move does.
static PLANS: LazyLock<Vec<Arc<Revision>>> =
    LazyLock::new(|| (0..200).map(|seed| plan(&mut Rng::with_seed(!seed))).collect());

pub fn plan(rng: &mut Rng) -> Arc<Revision> {
    let mut pick = |options: &[&'static str]| *rng.choice(options).unwrap();
    let mut plan = format!(
        "strategy: {}\nparallelism: {}\n{}\n{}\ntickets:\n",
        pick(&["sequential", "parallel-lite", "parallel-first", "wave", "adaptive"]),
        pick(&["1", "2", "4"]),
        pick(&["", "", "gates: execution", "gates: [execution, validation]"]),
        pick(&["", "budget: { tokens: 100 }"]),
    );
    let tickets = [("a", &[""][..]), ("b", &["", "a"]), ("c", &["", "a", "b"]), ("d", &["", "a, c", "b"])];
    for (id, needs) in &tickets[..pick(&["ab", "abc", "abcd", "abcd"]).len()] {
        plan += &format!(
            "  - {{ id: {id}, needs: [{}], {}{}{} }}\n",
            pick(needs),
            pick(&[
                "title: T",
                "title: T",
                "run: x",
                "steps: [agent: A, gate: G, run: x]",
                "steps: [gate: G, run: x, agent: A]"
            ]),
            pick(&["", ", verify: v", ", verify: w, paths: src"]),
            pick(&[
                "",
                "",
                ", accept: manual",
                ", candidates: 2",
                ", candidates: 2, accept: auto",
                ", budget: { tokens: 30 }"
            ]),
        );
    }
    revision(&plan, pick(&["", "checks.test = 't'", "checks.test = 't'\nvalidation.all = 'e'"]))
}

impl World {
    pub(super) fn another_plan(&mut self) -> Arc<Revision> {
        let proposed = &PLANS[self.rng.usize(..PLANS.len())];
        let mut plan = proposed.plan().clone();
        self.mission.keep_finished(&mut plan);
        Arc::new(Revision::new(plan, proposed.settings().clone()).unwrap())
    }

    /// Types a command, whether or not it makes sense now.
    pub(super) fn meddle(&mut self) {
        let (fresh, other, mission) = (self.fresh(), self.another_plan(), &self.mission);
        let ticket = self.rng.choice(mission.revision.tickets()).unwrap().id.clone();
        let run = self.rng.choice(mission.runs.values().collect::<Vec<_>>());
        let instructions = self.rng.choice(["", "Try harder."]).unwrap().to_owned();
        let change = match (self.rng.u8(..48), run) {
            (0, _) => Change::Told { ticket, text: instructions },
            (1..7, _) => Change::Retried { ticket, instructions },
            (7..9, _) => Change::Skipped { ticket },
            (9..13, _) => Change::StepSkipped { ticket },
            (13..18, _) => Change::Stopped { ticket },
            (18..20, _) => Change::Paused,
            (20..27, _) => Change::Resumed,
            (27, _) => Change::PlanProposed { revision: other },
            (28, _) => Change::Revised {
                part: self.rng.choice([Part::Requirements, Part::Tickets]).unwrap(),
                feedback: instructions,
            },
            (29, _) => Change::PlanProposed { revision: mission.in_force().clone() },
            (30..32, _) => Change::BranchMoved { repo: Default::default(), tip: fresh },
            (32..34, _) => Change::Shipped { repo: Default::default(), commit: fresh },
            (34..36, _) => Change::Reopened { repo: Default::default(), tip: fresh },
            (36..39, Some(run)) => Change::Accepted { run: run.id.clone() },
            (39..42, Some(run)) => Change::Rejected { run: run.id.clone(), comment: instructions },
            (42..45, Some(run)) => Change::Amended { run: run.id.clone(), from: run.commit.clone(), commit: fresh },
            (45.., Some(run)) => {
                let state = self.rng.choice([ChangementState::Applied, ChangementState::Reverted]).unwrap();
                Change::Marked { run: run.id.clone(), state, commit: fresh }
            }
            _ => Change::ReviewApproved { tips: mission.tips() },
        };
        self.give(change);
    }

    /// Answers an open decision: with its likeliest choice if `kindly`, or else with any. Every choice must work.
    pub(super) fn answer(&mut self, kindly: bool) {
        let (mission, agenda) = (&self.mission, self.mission.agenda());
        let decision = if kindly || !mission.is_approved() || mission.is_being_planned() {
            agenda.first().copied()
        } else {
            self.rng.choice(agenda)
        };
        let holds_up_the_lead =
            |it: &&Decision| it.cause.is_about_the_plan() || matches!(it.cause, Cause::Budget { .. });
        let Some(decision) =
            (if mission.is_being_planned() { mission.agenda().into_iter().find(holds_up_the_lead) } else { decision })
        else {
            return;
        };
        let choice = match self.rng.choice(&decision.choices) {
            Some(&choice) if !kindly && (choice != Choice::Cancel || self.rng.u8(..20) == 0) => choice,
            _ => decision.choices[0],
        };
        let text = match (choice, &decision.cause) {
            (Choice::Raise, Cause::Budget { cap, .. }) => (cap.tokens.unwrap() + 40).to_string(),
            (Choice::Reduce, _) => mission.tickets_for_workers()[0].id.to_string(),
            _ => choice.argument().unwrap_or_default().to_owned(),
        };
        let change = match (&decision.cause, choice) {
            (Cause::PlanGate { digest }, Choice::Accept) => {
                Change::PlanApproved { digest: digest.clone(), start: tips("base") }
            }
            _ => Change::Decided { decision: decision.id.clone(), choice, text },
        };
        // A review is not approved during a pause.
        let may_wait = mission.head.paused && matches!(decision.cause, Cause::ReviewGate { .. });
        let is_applied = self.give(change.clone());
        self.insist(is_applied || may_wait, format!("an offered choice is refused: {change:?}"));
    }
}
