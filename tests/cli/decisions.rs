//! Questions from workers, budgets and notifications.

use crate::support::{Project, wait_until};

fn asking(settings: &str) -> Project {
    let project = Project::new();
    project.worker(
        "echo x >> $SIGNALS/starts; touch before; cp $MISSION_PROMPT $SIGNALS/prompt
         git mission worker ask 'Which zone? $(touch oops)' > zone",
        settings,
    );
    project.approve(
        "tickets: [{ id: a, title: A }, { id: after, needs: a, run: touch after }, { id: free, run: touch free }]",
    );
    project
}

#[test]
fn a_question_holds_only_its_dependents_notifies_and_is_answered_in_place() {
    let project = asking("notify = 'printf \"%s\\n\" \"$MISSION_TICKET $MISSION_MESSAGE\" >> $SIGNALS/told'");
    let runner = project.background("run --wait -j 1");
    runner.wait_for("Waiting for you");
    assert_eq!(project.tickets(), "a:in_progress after:pending free:completed");
    assert_eq!(
        (project.state(), project.decisions()),
        ("pending_operator_decision".into(), "orchestrator_escalation:a".into())
    );
    project.decide("answer").exits(1).says("needs");
    project.decide("accept").exits(1).says("expected `answer` or `skip`");
    project.mission("decide a answer Use UTC.").exits(0);
    runner.finish().exits(0);
    assert_eq!((project.ok("git show mission/m:zone"), project.signalled("starts")), ("Use UTC.".into(), "x".into()));
    let told = project.signalled("told");
    assert!(told.starts_with("a Ticket a asks: Which zone? $(touch oops)\n Approve mission/m"), "{told}");
    assert_eq!(project.ok("git status --short"), "");
}

#[test]
fn without_wait_the_asker_is_saved_and_goes_on_with_its_answer() {
    let project = asking("attempts = 1");
    project.mission("run").exits(3).says("Which zone?");
    project.mission("run").exits(3);
    project.decide("answer UTC").exits(0).says("next: git mission run");
    project.mission("run").exits(0);
    assert_eq!((project.ok("git show mission/m:zone"), project.signalled("starts")), ("UTC".into(), "x\nx".into()));
    assert!(project.signalled("prompt").contains("A: UTC"));
}

#[test]
fn a_worker_that_waits_for_an_answer_neither_times_out_nor_stalls() {
    let project = asking("timeout = '2s'\nstall = '2s'\nattempts = 1");
    let runner = project.background("run --wait");
    runner.wait_for("Waiting for you");
    let asked = std::time::Instant::now();
    wait_until("both limits have passed", || asked.elapsed().as_millis() > 2800);
    project.decide("skip").exits(0);
    runner.finish().exits(0);
    assert_eq!((project.ok("git show mission/m:zone"), project.signalled("starts")), ("".into(), "x".into()));
}

#[test]
fn only_a_running_step_can_call_the_runner() {
    let project = Project::new();
    project.mission("worker ask Why").exits(1).says("only a running worker");
    project.complete(
        "tickets:
  - { id: a, run: 'echo $MISSION_TOKEN > $SIGNALS/token' }
  - { id: b, needs: a, run: '! MISSION_TOKEN=$(cat $SIGNALS/token) git mission worker usage --tokens 5' }",
    );
    assert_eq!(project.json("status")["usage"], serde_json::json!({ "tokens": 0, "usd": null }));
}

fn spending(plan: &str) -> Project {
    let project = Project::new();
    project.worker("touch $MISSION_TICKET; git mission worker usage --tokens 10 --usd 0.4", "");
    project.approve(&format!("strategy: sequential\n{plan}"));
    project
}

const FOUR: &str = "budget: { usd: 1 }
tickets: [{ id: a, title: A }, { id: b, title: B }, { id: c, title: C }, { id: d, title: D }, { id: e, run: touch e }]";

#[test]
fn a_cap_warns_at_80_percent_stops_workers_at_100_and_can_be_raised() {
    let project = spending(FOUR);
    project.mission("run").exits(3).says("120% of its cap of $1.00");
    assert!(project.ok("git grep -h question refs/missions/m/state -- decisions").contains("80% of its cap"));
    assert_eq!(project.decisions(), "budget_limit_reached:null");
    assert!(project.tickets().ends_with("d:pending e:completed"));
    assert_eq!(project.json("status")["usage"], serde_json::json!({ "tokens": 30, "usd": 1.2 }));
    project.decide("raise 0.5").exits(1).says("not a cap above $1.00");
    project.decide("raise 9").exits(0);
    project.mission("run").exits(0);
    assert_eq!(project.files("mission/m"), "a b c d e");
}

#[test]
fn stopping_at_a_cap_keeps_the_partial_result() {
    let project = spending(FOUR);
    project.mission("run").exits(3);
    project.decide("reduce d").exits(0);
    if !project.decisions().is_empty() {
        project.decide("stop").exits(0);
    }
    project.mission("run").exits(0).says("left out");
    assert!(project.files("mission/m").starts_with("a b ") && project.tickets().contains("d:skipped"));
}

#[test]
fn a_tickets_own_cap_holds_only_that_ticket() {
    let project = spending(
        "tickets: [{ id: a, steps: [agent: One., agent: Two.], budget: { tokens: 10 } }, { id: b, title: B }]",
    );
    project.mission("run").exits(3);
    assert_eq!((project.decisions(), project.files("mission/m")), ("budget_limit_reached:a".into(), "b".into()));
    project.decide("stop").exits(0);
    assert_eq!(project.tickets(), "a:skipped b:completed");
}

#[test]
fn the_same_words_from_another_step_are_another_question() {
    let project = Project::new();
    project.approve(
        "tickets: { id: a, steps: [run: git mission worker ask Go >> said, run: git mission worker ask Go >> said] }",
    );
    for answer in ["one", "two"] {
        project.mission("run").exits(3);
        project.decide(&format!("answer {answer}")).exits(0);
    }
    assert_eq!(project.ok("git mission run; git show mission/m:said"), "one\ntwo");
}

#[test]
fn held_landings_are_notified_and_go_on_once_the_branch_is_free() {
    let project = Project::new();
    project.settings("notify = 'echo \"$MISSION_MESSAGE\" >> $SIGNALS/told'");
    project.approve("tickets: { id: a, run: touch a }");
    project.ok("git worktree add -q ../other mission/m");
    let runner = project.background("run --wait");
    wait_until("it notifies", || project.signalled("told").contains("Landings are held"));
    project.mission("status").says("Waiting for you.");
    project.ok("git -C ../other switch -q --detach");
    runner.finish().exits(0);
}
