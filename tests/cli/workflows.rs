//! Gates in steps and between stages, workflow missions, and reopening.

use crate::support::Project;

#[test]
fn a_gate_holds_its_run_until_it_is_approved_or_sent_back() {
    let project = Project::new();
    project.worker("echo draft >> page; grep -o 'Shorter' $MISSION_PROMPT >> page || :", "attempts = 1");
    project.approve(
        "tickets:
  - { id: a, steps: [agent: Write., gate: Read the page., run: touch published] }
  - { id: b, steps: [gate: Ready?, run: touch b] }
  - { id: free, run: touch free }",
    );
    project.mission("run").exits(3).says("Read the page.");
    assert_eq!(project.files("mission/m"), "free");
    project.mission("approve").exits(1).says("name one");
    project.mission("approve b").exits(0);
    project.mission("decide a redirect Shorter").exits(0);
    project.mission("run").exits(3);
    assert_eq!(project.decisions(), "phase_approval:a");
    project.mission("approve").exits(0);
    project.mission("run").exits(0);
    assert_eq!(project.files("mission/m"), "b free page published");
    assert_eq!(project.ok("git show mission/m:page"), "draft\ndraft\nShorter");
}

#[test]
fn the_accepted_runs_of_a_workflow_mission_stack_and_outlast_shipping() {
    let project = Project::new();
    project.approve("steps: [run: echo line >> log]");
    for again in ["true", "git mission retry workflow"] {
        project.ok(again);
        project.mission("run").exits(3);
        assert_eq!((project.state(), project.decisions()), ("pending_review".into(), "run_review:workflow".into()));
        project.ok("git mission accept workflow && git mission run");
    }
    assert_eq!(project.listed("changements", &["ticket", "state"]), "workflow:applied workflow:applied");
    project.ok("git mission approve && git mission ship --merge");
    project.commit("later", "");
    project.mission("retry workflow").exits(0).says("reopened");
    assert_eq!(project.ok("git rev-parse mission/m"), project.ok("git rev-parse main"));
    project.ok("git mission run || git mission accept workflow; git mission run; git mission approve; git mission ship --merge");
    assert_eq!((project.ok("cat log"), project.state()), ("line\nline\nline".into(), "completed".into()));
    project
        .listed("runs", &["branch"])
        .split(' ')
        .for_each(|name| _ = project.ok(&format!("git rev-parse --verify {name}")));
    project.assert_sound();
}

#[test]
fn revert_reopens_a_shipped_mission_and_a_refused_command_does_not() {
    let project = Project::new();
    project.complete("tickets: [{ id: a, run: touch a }, { id: b, run: touch b }]");
    project.ok("git mission approve && git mission ship --merge");
    for refused in ["reapply a", "retry a 'No worker reads this.'", "skip a", "pause"] {
        project.mission(refused).exits(1);
        assert_eq!(project.state(), "completed", "{refused}");
    }
    project.ok("git mission revert a && git mission run");
    project.mission("ship --merge").exits(1).says("review is not approved");
    project.ok("git mission approve && git mission ship --merge");
    assert_eq!(project.files("main"), "b");
}

#[test]
fn gates_stand_between_stages_and_lapse_when_the_branch_moves() {
    let project = Project::new();
    project.settings("validation.all = 'touch $SIGNALS/validated'");
    project.approve("gates: [execution, validation]\ntickets: [{ id: a, run: touch a }, { id: b, run: touch b }]");
    project.mission("run").exits(3).says("Go on to validate");
    assert!(!project.outside("signals/validated").exists());
    project.ok("git mission approve && git mission revert b");
    project.mission("run").exits(3).says("Go on to validate");
    project.mission("approve").exits(0);
    project.mission("run").exits(3).says("Go on to review");
    project.mission("ship --merge").exits(1).says("waits at a gate");
    project.ok("git mission approve && git mission run && git mission approve && git mission ship --merge");
}

#[test]
fn redirecting_at_the_review_gate_adds_a_ticket_in_your_words() {
    let project = Project::new();
    project.worker("grep -q 'Add a licence' $MISSION_PROMPT; touch licence", "");
    project.complete("tickets: { id: a, run: touch a }");
    project.decide("redirect 'Add a licence'").exits(0);
    project.mission("run").exits(0);
    assert_eq!(
        (project.tickets(), project.files("mission/m")),
        ("a:completed follow-up:completed".into(), "a licence".into())
    );
}

#[test]
fn runs_that_stack_are_reverted_and_reapplied_together_or_one_by_one() {
    let project = Project::new();
    project.complete("accept: auto\nsteps: [run: echo line >> log]");
    project.ok("git mission retry workflow; git mission run; git mission revert workflow");
    assert_eq!(project.files("mission/m"), "");
    assert_eq!(project.ok("git mission reapply workflow; git show mission/m:log"), "line\nline");
    let newest = project.json("status")["runs"][1]["id"].as_str().unwrap().to_owned();
    assert_eq!(project.ok(&format!("git mission revert {newest}; git show mission/m:log")), "line");
    project.ok("git mission revert workflow; git mission retry workflow; git mission run; git mission revert workflow");
    assert_eq!(project.ok("git mission reapply workflow; git show mission/m:log"), "line");
}
