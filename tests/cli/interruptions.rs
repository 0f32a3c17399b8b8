//! Signals, crashes, and commands from a second terminal.

use crate::support::{Project, is_alive, until, wait_until};

/// A worker that does half its work and hangs, and finishes if it finds that half.
fn half_done() -> Project {
    let project = Project::new();
    project.worker(
        "if test -f half; then touch whole; else touch half; echo $$ > $SIGNALS/pid; touch $SIGNALS/busy; exec sleep 600; fi",
        "attempts = 1",
    );
    project.approve("tickets: { id: a, title: Work }");
    project
}

#[test]
fn after_any_signal_the_worker_is_gone_and_the_next_run_goes_on_from_its_work() {
    for signal in ["INT", "TERM", "HUP", "KILL"] {
        let project = half_done();
        let runner = project.background("run");
        project.wait_for("busy");
        runner.signal(signal);
        runner.finish();
        wait_until("the worker is gone", || !is_alive(&project.signalled("pid")));
        project.mission("run").exits(0);
        assert_eq!(project.files("mission/m"), "half whole", "{signal}");
    }
}

#[test]
fn a_command_starts_clean_after_a_crash_and_what_it_had_done_is_kept() {
    let project = Project::new();
    project.approve(&format!("tickets: {{ id: a, run: 'echo line >> a; touch $SIGNALS/busy; {}' }}", until("go")));
    let runner = project.background("run");
    project.wait_for("busy");
    runner.signal("KILL");
    runner.finish();
    project.signal("go");
    project.mission("run").exits(0).says("is kept as refs/missions/m/kept/");
    assert_eq!(project.ok("git show mission/m:a"), "line");
}

#[test]
fn a_second_runner_is_refused_and_skip_stops_a_running_ticket() {
    let project = half_done();
    let runner = project.background("run");
    project.wait_for("busy");
    assert_eq!(project.json("status")["running"], true);
    project.mission("run").exits(1).says("already being run");
    project.mission("skip a").exits(0);
    runner.finish().exits(0);
    assert_eq!(
        (project.files(&project.listed("runs", &["branch"])), project.files("mission/m")),
        ("half".into(), "".into())
    );
}

#[test]
fn a_landing_that_was_never_recorded_is_not_landed_twice() {
    let project = Project::new();
    project.complete("tickets: { id: a, run: echo a >> a }");
    let before = "$(git log --format=%H --grep='^- event: landed' refs/missions/m/state)^";
    project.ok(&format!("git update-ref refs/missions/m/state {before}"));
    project.mission("run").exits(0);
    assert_eq!(project.ok("git show mission/m:a; git rev-list --count --merges mission/m"), "a\n1");
    assert_eq!(project.listed("changements", &["ticket", "state"]), "a:applied");
}

#[test]
fn after_a_crash_no_command_passes_over_the_work_that_was_left() {
    for (signal, command, files) in [
        ("KILL", "git mission shell a -- cp half mine", "half mine whole"),
        ("KILL", "git mission skip a --step", "half"),
        ("KILL", "git mission stop a; git mission diff a | grep half; git mission retry a", "half whole"),
        ("KILL", "git mission retry a Go on", "half whole"),
        ("TERM", "git mission retry a Go on", "half whole"),
        ("KILL", "mv ../repo ../moved; cd ../moved; git mission run; mv ../moved ../repo", "half whole"),
    ] {
        let project = half_done();
        let runner = project.background("run");
        project.wait_for("busy");
        runner.signal(signal);
        runner.finish();
        assert_eq!(project.mission("status").out.contains("was killed"), signal == "KILL");
        project.ok(&format!("{command}; git mission run"));
        assert_eq!(
            (project.files("mission/m"), project.listed("runs", &["state"])),
            (files.into(), "accepted".into()),
            "{command}"
        );
    }
}

#[test]
fn cancel_reaches_a_runner_that_was_suspended() {
    let project = half_done();
    let runner = project.background("run");
    project.wait_for("busy");
    runner.signal("STOP");
    project.mission("cancel").exits(0).says("m is cancelled");
    runner.finish().exits(1);
}
