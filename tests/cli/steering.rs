//! Commands from a second terminal, while `run` is running.

use crate::support::{Project, is_alive, leftovers, until, wait_until};

/// Each worker does half its work, says so, and finishes on `go` or when its prompt says "hurry".
fn busy(plan: &str) -> Project {
    let project = Project::new();
    let ticket = "$MISSION_TICKET";
    project.worker(
        &format!(
            "touch {ticket}-half; cp $MISSION_PROMPT $SIGNALS/prompt; echo $$ > $SIGNALS/pid; touch $SIGNALS/{ticket}
             grep -q hurry $MISSION_PROMPT || {}; touch {ticket}-whole",
            until("go")
        ),
        "attempts = 1",
    );
    project.approve(plan);
    project
}

const CHAIN: &str = "tickets: [{ id: a, title: A }, { id: b, title: B, needs: a }]";

#[test]
fn a_pause_lets_the_step_finish_and_starts_nothing_until_it_is_resumed() {
    let project = busy(CHAIN);
    let runner = project.background("run --wait");
    project.wait_for("a");
    project.mission("pause").exits(0);
    project.mission("pause").exits(1).says("is paused").says("resume");
    project.signal("go");
    runner.wait_for("Paused: ");
    assert_eq!((project.state(), project.tickets()), ("paused".into(), "a:in_progress b:pending".into()));
    assert_eq!(project.files(&project.listed("runs", &["branch"])), "a-half a-whole");
    project.mission("resume").exits(0);
    runner.finish().exits(0);
    assert_eq!(project.tickets(), "a:completed b:completed");
}

#[test]
fn run_leaves_a_paused_mission_alone() {
    let project = busy(CHAIN);
    project.mission("pause").exits(0);
    project.mission("run").exits(3).says("next: git mission resume");
    assert_eq!(project.tickets(), "a:pending b:pending");
}

#[test]
fn a_stopped_ticket_goes_on_from_its_work_with_new_instructions() {
    let project = busy("tickets: [{ id: a, title: A }, { id: other, run: touch other }]");
    let runner = project.background("run --wait");
    project.wait_for("a");
    assert_eq!(project.json("status")["runner"], runner.id());
    project.mission("stop a").exits(0);
    runner.wait_for("Waiting for you");
    assert!(!is_alive(&project.signalled("pid")));
    assert_eq!((project.tickets(), project.decisions()), ("a:failed other:completed".into(), "failed_step:a".into()));
    project.mission("retry a 'Please hurry.'").exits(0);
    runner.finish().exits(0);
    assert_eq!(project.files("mission/m"), "a-half a-whole other");
    assert_eq!(project.json("show a")["runs"].as_array().unwrap().len(), 1);
}

#[test]
fn retrying_a_running_ticket_starts_a_new_run_and_keeps_the_old() {
    let project = busy("tickets: { id: a, title: A }");
    let runner = project.background("run");
    project.wait_for("a");
    project.mission("retry a hurry").exits(0);
    runner.finish().exits(0);
    assert_eq!(project.listed("runs", &["state"]), "rejected accepted");
    assert_eq!(project.files(project.json("status")["runs"][0]["branch"].as_str().unwrap()), "a-half");
}

#[test]
fn skipping_a_step_goes_on_to_the_next_and_never_past_a_check() {
    let project = busy("tickets: { id: a, steps: [agent: Dawdle., run: touch second], verify: test -f a-half }");
    let runner = project.background("run");
    project.wait_for("a");
    project.mission("skip a --step").exits(0);
    runner.finish().exits(0).says("passed 1 check");
    assert_eq!(project.files("mission/m"), "a-half second");

    let project = Project::new();
    project.approve("tickets: { id: a, run: touch a, verify: 'false' }");
    project.mission("run").exits(3);
    project.mission("skip a --step").exits(1).says("no step left, only its checks");
}

#[test]
fn cancel_ends_a_worker_that_ignores_the_signal_and_its_setsid_child_and_keeps_its_edits() {
    let project = Project::new();
    project.worker(
        "trap '' TERM; echo edit > edited
         (perl -MPOSIX -e 'setsid; open F, \">$ENV{SIGNALS}/child\"; close F; exec qw(sleep 600)' &)
         touch $SIGNALS/busy; while :; do sleep 1 || :; done",
        "",
    );
    project.approve(CHAIN);
    let runner = project.background("run");
    ["busy", "child"].into_iter().for_each(|name| project.wait_for(name));
    project.mission("cancel").exits(0).says("next: git mission new --from m");
    let left = leftovers(&project);
    assert!(left.iter().all(|command| !command.contains("sleep") && !command.contains("worker")), "{left:?}");
    runner.finish().exits(1).says("Cancelled by Tester");
    assert_eq!((project.state(), project.tickets()), ("cancelled".into(), "a:cancelled b:cancelled".into()));
    assert_eq!(project.ok(&format!("git show {}:edited", project.listed("runs", &["branch"]))), "edit");
    assert_eq!(project.ok("git branch --list 'mission-run/*'"), "");
    for command in ["run", "resume", "retry a", "cancel"] {
        project.mission(command).exits(1);
    }
}

#[test]
fn cancel_saves_what_a_killed_runner_left() {
    let project = busy(CHAIN);
    let runner = project.background("run");
    project.wait_for("a");
    runner.signal("KILL");
    runner.finish();
    project.mission("cancel").exits(0);
    assert_eq!(project.files(&project.listed("runs", &["branch"])), "a-half");
}

#[test]
fn a_detached_runner_outlives_its_terminal_keeps_the_machine_awake_and_can_be_followed() {
    let project = busy(CHAIN);
    let holder = "#!/bin/sh\ntouch $SIGNALS/awake; cat; rm $SIGNALS/awake\n";
    ["systemd-inhibit", "caffeinate"]
        .into_iter()
        .for_each(|name| crate::support::write(&project.outside("bin").join(name), holder));
    let terminal = crate::prompts::Terminal::start(&project, "git mission run --detach; exec sleep 600");
    terminal.wait_for("You can close this terminal");
    drop(terminal);
    ["a", "awake"].into_iter().for_each(|name| project.wait_for(name));
    let process = project.json("status")["runner"].to_string();
    project.mission("status").says(&format!("A runner is at work (process {process})"));
    project.mission("run --detach").exits(1).says("already being run");
    let (all, one) = (project.background("log -f"), project.background("log -f b --json"));
    all.wait_for("started from");
    project.signal("go");
    all.finish().exits(0).says("validation of");
    let events = one.finish().exits(0).err;
    let events: Vec<serde_json::Value> = events.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    assert_eq!(
        events.iter().map(|it| it["event"].as_str().unwrap()).collect::<Vec<_>>(),
        ["run_started", "run_passed", "landed"]
    );
    wait_until("the runner is gone", || !is_alive(&process));
    assert!(!project.outside("signals/awake").exists());
    assert_eq!((project.state(), &project.json("status")["running"]), ("pending_review".into(), &false.into()));
}

#[test]
fn a_shell_in_a_live_lane_adds_to_the_step_and_keeps_the_lane_from_reuse() {
    let project = busy(CHAIN);
    let runner = project.background("run");
    project.wait_for("a");
    let visit = format!("test -f a-half; touch early $SIGNALS/in; {}; touch late; ls > $SIGNALS/seen", until("leave"));
    let shell = project.background(&format!("shell a -- sh -ec '{visit}'"));
    project.wait_for("in");
    project.signal("go");
    runner.finish().exits(0);
    project.signal("leave");
    shell.finish().exits(0).says("is kept as");
    assert!(!project.signalled("seen").contains("b-half"));
    assert_eq!(project.files("mission/m"), "a-half a-whole b-half b-whole early");
    let kept = project.json("show a")["runs"][0]["kept"][0].as_str().unwrap().to_owned();
    assert_eq!(project.files(&kept), "a-half a-whole early late");
}

#[test]
fn a_failed_run_can_be_mended_by_hand_and_is_checked_like_any_other() {
    let project = Project::new();
    project.approve("tickets: { id: a, run: touch a, verify: test -f mended }");
    project.mission("run").exits(3);
    project.mission("shell a -- test -f mended").exits(1);
    project.ok("echo 'touch wrong' | git mission shell a");
    project.mission("run").exits(3).says("verify a failed");
    project.mission("shell a -- mv wrong mended").exits(0).says("amended by hand");
    project.mission("run").exits(0);
    assert_eq!(project.files("mission/m"), "a mended");
}

#[test]
fn looking_at_a_failed_step_does_not_take_it_as_done() {
    let project = Project::new();
    project.approve("tickets: { id: a, run: touch half; false }");
    project.ok("git mission run || git mission shell a -- touch whole");
    project.mission("run").exits(3).says("git mission skip a --step");
    project.ok("git mission skip a --step; git mission run");
    assert_eq!(project.files("mission/m"), "half whole");
}

#[test]
fn an_amendment_is_not_written_over_by_a_step_that_was_about_to_begin() {
    let project = Project::new();
    project.settings(&format!("lanes.setup = '! mkdir $SIGNALS/first || {}'", until("go")));
    project.approve("tickets: { id: a, run: echo a >> a }");
    let runner = project.background("run");
    project.wait_for("first");
    project.mission("shell a -- touch mine").exits(0);
    project.signal("go");
    runner.finish().exits(0);
    assert_eq!((project.files("mission/m"), project.ok("git show mission/m:a")), ("a mine".into(), "a".into()));
}

#[test]
fn a_signal_ends_a_teardown_that_hangs() {
    let project = Project::new();
    project.settings("lanes.teardown = 'touch $SIGNALS/busy; sleep 600'");
    project.approve("tickets: { id: a, run: touch a }");
    let runner = project.background("run");
    project.wait_for("busy");
    runner.signal("INT");
    runner.finish().exits(0).says("teardown was stopped");
}

#[test]
fn a_stopped_worker_has_time_to_finish_what_it_is_writing() {
    let project = Project::new();
    project.worker("trap 'sleep 0.3; touch tidied; exit' TERM; sleep 600 & touch $SIGNALS/busy; wait", "");
    project.approve("tickets: { id: a, title: A }");
    let runner = project.background("run");
    project.wait_for("busy");
    project.mission("stop a").exits(0);
    runner.finish().exits(3);
    assert_eq!(project.files(&project.listed("runs", &["branch"])), "tidied");
}
