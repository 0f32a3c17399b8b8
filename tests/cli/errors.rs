//! The three classes of error, time limits, and checks that fail through no fault of the run.

use crate::support::{Project, leftovers, until};

/// Shell text that exits with `status` the first `times` times that it runs under this name.
fn fails(name: &str, times: usize, status: u8) -> String {
    format!("echo >> $SIGNALS/{name}; test $(wc -l < $SIGNALS/{name}) -gt {times} || exit {status}")
}

#[test]
fn a_recoverable_failure_is_retried_with_backoff_and_costs_no_attempt() {
    let project = Project::new();
    let check = fails("check", 2, 75);
    project.worker(
        &format!("touch a; {}", fails("worker", 3, 75)),
        &format!("attempts = 1\nbackoff = '50ms'\nchecks.c = '{check}'"),
    );
    let started = std::time::Instant::now();
    project.complete(&format!(
        "tickets: [{{ id: a, title: A }}, {{ id: b, run: 'echo b >> b; {}' }}]",
        fails("step", 2, 75)
    ));
    assert!(started.elapsed().as_millis() >= 50 + 100 + 200);
    assert_eq!((project.listed("runs", &["attempt"]), project.ok("git show mission/m:b")), ("1 1".into(), "b".into()));
}

#[test]
fn one_that_never_recovers_ends_in_a_decision() {
    for plan in ["run: exit 75", "run: touch a, verify: exit 75"] {
        let project = Project::new();
        project.settings("backoff = '1us'");
        project.approve(&format!("tickets: {{ id: a, {plan} }}"));
        project.mission("run").exits(3).says("cannot go on").says("status 75");
        assert_eq!(project.decisions(), "failed_step:a");
    }
}

#[test]
fn a_silent_idle_worker_is_stalled_and_a_silent_busy_one_is_not() {
    let project = Project::new();
    project.worker(
        "touch $MISSION_TICKET; test $MISSION_TICKET = busy || exec sleep 600; perl -e '$t = time; 1 while time < $t + 3'",
        "attempts = 1\nstall = '1s'",
    );
    project.approve("tickets: [{ id: busy, title: B }, { id: idle, title: I }]");
    project.mission("run").exits(3).says("stalled");
    assert_eq!((project.tickets(), leftovers(&project)), ("busy:completed idle:failed".into(), Vec::new()));
}

#[test]
fn the_status_of_a_stopped_mission_opens_with_the_first_failure() {
    let project = Project::new();
    project.approve(
        "strategy: sequential\ntickets: [{ id: z, run: echo first cause; false }, { id: a, run: echo second; false }]",
    );
    project.mission("run").exits(3);
    let status = project.mission("status").out;
    let opening: Vec<_> = status.lines().take(3).collect();
    assert!(opening[0].starts_with("? Ticket z failed") && opening[2] == "  │ first cause", "{status}");
    assert!(status.contains("No runner is alive."));
}

#[test]
fn a_broken_machine_raises_one_decision_and_mended_settings_are_picked_up() {
    let project = Project::new();
    project.settings("lanes.setup = 'touch ~/tool/state'\n");
    project.approve("strategy: sequential\ntickets: [{ id: a, run: touch a }, { id: b, run: touch b }]");
    let runner = project.background("run --wait");
    runner.wait_for("Waiting for you");
    assert_eq!((project.tickets(), project.decisions()), ("a:failed b:pending".into(), "failed_step:a".into()));
    project.ok("echo \"sandbox.writable = '~/tool'\" >> .mission/config.toml; git mission retry");
    runner.finish().exits(0);
}

#[test]
fn losing_the_mission_branchs_commit_is_fatal_and_leaves_a_report() {
    let project = Project::new();
    project.complete("tickets: { id: a, run: touch a }");
    let tip = project.ok("git rev-parse mission/m");
    project.ok(&format!("rm -f .git/objects/{}/{}", &tip[..2], &tip[2..]));
    project.mission("run").exits(1).says("is missing from the repository");
    assert!(project.mission("status").out.starts_with(&format!("✗ commit {tip}")));
    assert!(project.ok("git show refs/missions/m/state:mission.yaml").contains("fatal: true"));
    assert_eq!(project.json("list")[0]["state"], "failed");
    project.ok("git mission new --from m --id again; git mission approve; git mission run");
    assert_eq!(project.files("mission/again"), "a");
}

#[test]
fn a_check_that_passes_alone_is_flaky_costs_no_attempt_and_runs_alone_from_then_on() {
    let project = Project::new();
    // Two checks that meet in the database both fail. The first two are made to meet.
    project.settings(
        "checks.db = '''me=$SIGNALS/db/$$; mkdir -p $me; echo >> $SIGNALS/runs
            until test $(wc -l < $SIGNALS/runs) -ge 2; do sleep 0.02; done
            sleep 0.2; users=$(ls $SIGNALS/db | wc -l); sleep 0.2; rmdir $me; test $users -eq 1 || { echo >> $SIGNALS/clashes; false; }'''",
    );
    let later = |id| format!("{{ id: {id}, needs: [a, b], run: touch {id} }}");
    let plan =
        format!("tickets: [{{ id: a, run: touch a }}, {{ id: b, run: touch b }}, {}, {}]", later("c"), later("d"));
    project.complete(&plan).says("check db is flaky");
    assert_eq!(project.listed("runs", &["attempt"]), "1 1 1 1");
    // The first runs of the check, on the base and for `a` and `b`, are the only ones that can clash.
    assert!(matches!(&*project.ok("wc -l < $SIGNALS/clashes | tr -d ' '"), "1" | "2" | "3"));
    project.mission("status").says("flaky, so it runs alone: check db");
}

fn red_base() -> Project {
    let project = Project::new();
    project.worker(
        "touch $MISSION_TICKET; ! grep -q 'Mend it' $MISSION_PROMPT || touch green",
        "attempts = 1\nchecks.test = 'test -f green'",
    );
    project.approve("tickets: [{ id: a, title: A }, { id: b, title: B }, { id: c, run: touch c }]");
    project.mission("run").exits(3).says("already red");
    assert_eq!(project.decisions(), "failed_step:null");
    assert_eq!(project.listed("runs", &["state", "attempt"]), "proposed:1 proposed:1 proposed:1");
    project
}

#[test]
fn a_red_base_raises_one_decision_and_each_answer_gets_past_it() {
    let by_hand = "git switch -q mission/m; touch green; git add green; git commit -qm Mend; git switch -q main";
    for (answer, files) in
        [("waive", "a b c"), ("redirect 'Mend it'", "a b c green"), (by_hand, "a b c green"), ("skip", "")]
    {
        let project = red_base();
        if answer == by_hand { project.sh(answer) } else { project.decide(answer) }.exits(0);
        let ran = project.mission("run");
        assert_eq!(project.files("mission/m"), files, "{answer}: {ran:?}");
        if answer == "waive" {
            ran.exits(0).says("waived: check test");
        }
    }
}

#[test]
fn a_megabyte_of_unread_prompt_and_a_gigabyte_of_output_hang_nothing() {
    let project = Project::new();
    let script = "test $(wc -c < $MISSION_PROMPT) -gt 1000000; head -c 1073741824 /dev/zero; touch a $SIGNALS/printed";
    project.worker(&format!("{script}; {}", until("measured")), "");
    project.approve(&format!("tickets: {{ id: a, title: A, description: {} }}", "word ".repeat(210_000)));
    let runner = project.background("run");
    project.wait_for("printed");
    let kibibytes: u32 = project.ok(&format!("ps -o rss= -p {}", runner.id())).trim().parse().unwrap();
    project.signal("measured");
    runner.finish().exits(0);
    assert!(kibibytes < 100_000, "even a debug build holds far less than the output: {kibibytes}");
    assert!(project.ok("git mission show a --json").len() < 1_100_000);
}

#[test]
fn a_server_that_setup_starts_serves_the_checks_and_ends_with_the_runner() {
    let project = Project::new();
    project.settings(&format!(
        "lanes.setup = '({}) & echo $! > $SIGNALS/$MISSION_PORT'\nchecks.up = 'ps -p $(cat $SIGNALS/$MISSION_PORT)'",
        until("never")
    ));
    project.complete("tickets: { id: a, run: echo a >> a }");
    assert_eq!(leftovers(&project), Vec::<String>::new());
    project.ok("git mission retry a; git mission run");
}

#[test]
fn a_worker_that_cannot_be_found_raises_one_decision_and_one_answer_serves() {
    let project = Project::new();
    project.settings("workers.mine.command = 'tuoch $MISSION_TICKET'");
    project.approve("parallelism: 2\ntickets: [{ id: a, title: A }, { id: b, title: B }, { id: c, title: C }]");
    project.mission("run").exits(3).says("not found");
    assert_eq!(
        (project.decisions(), project.tickets()),
        ("failed_step:a".into(), "a:failed b:failed c:pending".into())
    );
    project.mission("log").says("? Ticket a cannot go on");
    project.write(".mission/config.toml", "workers.mine.command = 'touch $MISSION_TICKET'");
    project.ok("git mission retry a; git mission run");
    assert_eq!(project.files("mission/m"), "a b c");
}
