use crate::model::fixture::{commit, evidence, revision, tips};
use crate::model::{Change, Mission, MissionState, RunId, Setback, SetbackKind, Stage, TicketState};

const TWO: &str = "tickets: [{ id: a, title: A, verify: check }, { id: b, needs: a, run: x }]";

fn pass(mission: &mut Mission, run: &RunId, checks: &[&str]) -> bool {
    mission.prove(run, checks).is_ok()
}

fn set_back(mission: &mut Mission, run: &RunId, kind: SetbackKind) {
    let setback = Setback::new(kind, "", "");
    mission.give(Change::SetBack { run: run.clone(), setback, attempts: 2, evidence: Vec::new() }).unwrap();
}

#[test]
fn an_approval_holds_only_for_the_plan_that_it_names() {
    let mut mission = Mission::proposed(revision(TWO, ""));
    let shown = mission.revision.digest().clone();
    assert!(mission.start("a").is_err());
    mission.give(Change::PlanProposed { revision: revision(TWO, "checks.test = 'true'") }).unwrap();
    let refusal = mission.give(Change::PlanApproved { digest: shown, start: tips("base") }).unwrap_err().0;
    assert_eq!(refusal.message, "m is decomposed: its plan has changed since it was shown");
    assert_eq!(mission.open_decisions().count(), 1);
}

#[test]
fn only_the_very_commit_that_passed_every_check_lands() {
    let mut mission = Mission::approved(TWO);
    let run = mission.start("a").unwrap();
    let land = |commit| Change::Landed { run: run.clone(), commit };
    assert!(!pass(&mut mission, &run, &["check"]), "it has not finished its steps");
    mission.give(Change::StepPassed { run: run.clone() }).unwrap();
    assert!(!pass(&mut mission, &run, &[]) && mission.give(land(commit(run.as_str()))).is_err());
    assert!(pass(&mut mission, &run, &["check"]));
    assert!(mission.start("b").is_err(), "ready means merged, not finished");
    assert!(mission.give(land(commit("another"))).is_err());
    mission.give(land(commit(run.as_str()))).unwrap();
    assert!(mission.give(land(commit(run.as_str()))).is_err() && mission.start("b").is_ok());
}

#[test]
fn a_conflict_costs_no_attempt_and_one_cause_raises_one_decision() {
    let mut mission = Mission::approved(TWO);
    let run = mission.start("a").unwrap();
    for kind in [SetbackKind::Conflict, SetbackKind::Check, SetbackKind::Conflict] {
        set_back(&mut mission, &run, kind);
    }
    assert_eq!(mission.state(), MissionState::InProgress);
    set_back(&mut mission, &run, SetbackKind::Step);
    assert_eq!(mission.ticket_states(), [TicketState::Failed, TicketState::Pending]);
    assert_eq!((mission.state(), mission.open_decisions().count()), (MissionState::PendingOperatorDecision, 1));
    mission.give(Change::Skipped { ticket: "a".parse().unwrap() }).unwrap();
    assert_eq!((mission.head.stage, mission.open_decisions().count()), (Stage::Validation, 0));
}

#[test]
fn a_review_outlasts_a_clean_update_and_no_other_change() {
    let reviewed = || {
        let mut mission = Mission::approved(TWO);
        mission.give(Change::Skipped { ticket: "a".parse().unwrap() }).unwrap();
        validate(&mut mission);
        mission.give(Change::ReviewApproved { tips: tips("base") }).unwrap();
        mission
    };
    fn validate(mission: &mut Mission) {
        let (tips, plan) = (mission.tips(), mission.revision.digest().clone());
        mission.give(Change::Validated { tips, plan, failures: Vec::new(), evidence: vec![evidence(true)] }).unwrap();
        let _ = mission.give(mission.review_with(&[]));
    }
    for (change, stage) in [
        (
            Change::Updated {
                repo: Default::default(),
                from: commit("base"),
                tip: commit("new"),
                base: commit("main"),
            },
            Stage::Ship,
        ),
        (Change::BranchMoved { repo: Default::default(), tip: commit("new") }, Stage::Review),
    ] {
        let mut mission = reviewed();
        mission.give(change).unwrap();
        assert!(mission.give(Change::Shipped { repo: Default::default(), commit: commit("merge") }).is_err());
        validate(&mut mission);
        assert_eq!(mission.head.stage, stage);
    }
}
