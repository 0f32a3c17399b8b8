//! Several runners on one mission, with nothing between them but the mirror.

use crate::support::{Project, until, wait_until, write};

const RUN: &str = "run --shared --trust -j1";

fn shared(settings: &str, plan: &str) -> Project {
    let project = Project::new();
    project.settings(settings);
    project.commit("later", "");
    project.publish();
    project.approve(plan);
    project.sync();
    project
}

fn lines(project: &Project, signal: &str) -> usize {
    project.signalled(signal).lines().count()
}

#[test]
fn eight_runners_land_each_ticket_once_though_one_is_killed_one_frozen_and_the_mirror_away() {
    let step = "echo $MISSION_TICKET >> $SIGNALS/steps; echo $MISSION_TICKET >> $SIGNALS/$NAME; sleep 0.3; echo $NAME > $MISSION_TICKET";
    let needs = |at: usize| if at % 16 == 15 { format!("needs: t{}, ", at - 15) } else { String::new() };
    let tickets: Vec<_> = (0..64).map(|at| format!("{{ id: t{at}, {}run: '{step}' }}", needs(at))).collect();
    let project = shared(
        "checks.test = 'echo $MISSION_TICKET $NAME >> $SIGNALS/checked'\nsync.lease = '12s'",
        &format!("tickets: [{}]", tickets.join(", ")),
    );
    let start = |at: usize| {
        let mut runner = project.runner(&format!("runner{at}"));
        runner.variables.push(("NAME".into(), format!("runner{at}")));
        runner.background(RUN)
    };
    // The first is the integrator.
    let frozen = start(0);
    frozen.wait_for("landed");
    let mut runners: Vec<_> = (1..8).map(start).collect();
    project.wait_for("runner1");
    runners.remove(0).signal("KILL");
    wait_until("more have landed", || frozen.printed().matches("landed").count() > 6);
    frozen.signal("STOP");
    wait_until("both leases end", || runners[0].printed().matches("ran out").count() >= 2);
    project.ok("mv ../origin ../away");
    runners[0].wait_for("work goes on");
    frozen.signal("CONT");
    frozen.wait_for("work goes on");
    project.ok("mv ../away ../origin");
    frozen.finish().exits(0).says("this runner's lease ran out");
    runners.into_iter().for_each(|runner| drop(runner.finish().exits(0)));

    project.sync();
    let landed = project.ok("git log --format='%(trailers:key=Mission-Ticket,valueonly)' mission/m | grep . | sort | uniq -c | awk '{ print $1 }' | uniq -c | xargs");
    assert_eq!(
        (landed.as_str(), project.state(), project.decisions()),
        ("64 1", "pending_review".into(), "phase_approval:null".into())
    );
    assert!(lines(&project, "checked") <= 96, "{}", project.ok("git mission log"));
    assert!(lines(&project, "steps") <= 72, "{}", lines(&project, "steps"));
    assert_eq!(project.json("status")["leases"], serde_json::json!({}));
    project.beside("origin").assert_sound();
}

#[test]
fn a_late_result_is_kept_and_does_not_land() {
    let step = format!("echo $NAME > a; touch $SIGNALS/$NAME; test $NAME = quick || {}", until("go"));
    let project = shared("sync.lease = '8s'", &format!("tickets: {{ id: a, run: '{step}' }}"));
    let [slow, quick] = ["slow", "quick"].map(|name| {
        let mut runner = project.runner(name);
        runner.variables.push(("NAME".into(), name.into()));
        runner
    });
    let cut_off = slow.background(RUN);
    project.wait_for("slow");
    project.ok("git -C ../slow remote set-url origin ../nowhere");
    project.signal("go");
    cut_off.wait_for("landed");
    quick.mission(RUN).exits(0).says("ran out");
    project.ok("git -C ../slow remote set-url origin $(git config remote.origin.url)");
    cut_off.finish().exits(0).says("ran out");
    project.sync();
    assert_eq!(
        (project.ok("git show mission/m:a"), project.decisions()),
        ("quick".into(), "phase_approval:null".into())
    );
    let kept = project.ok("git for-each-ref --format='%(refname)' refs/missions/m/kept");
    assert_eq!(project.ok(&format!("git show {kept}:a")), "slow");
    project.mission("show a").says(&kept);
}

#[test]
fn pushes_keep_their_distance_whoever_makes_them() {
    let tickets: Vec<_> = (0..6).map(|at| format!("{{ id: t{at}, run: touch t{at} }}")).collect();
    let project = shared("sync.interval = '1s'", &format!("tickets: [{}]", tickets.join(", ")));
    write(
        &project.outside("origin/hooks/post-receive"),
        "#!/bin/sh\nperl -MTime::HiRes=time -le 'print time' >> $SIGNALS/pushes",
    );
    let runners = ["one", "two", "three"].map(|name| project.runner(name).background("run --shared --trust -j2"));
    runners.into_iter().for_each(|runner| drop(runner.finish().exits(0)));
    let times: Vec<f64> = project.signalled("pushes").lines().map(|time| time.parse().unwrap()).collect();
    assert!(times.len() > 3 && times.windows(2).all(|pair| pair[1] - pair[0] > 0.9), "{times:?}");
}

#[test]
fn a_person_steers_shared_runners_through_the_mirror() {
    let plan = format!(
        "tickets: [{{ id: a, run: 'touch $SIGNALS/a; {}' }}, {{ id: b, run: touch b, accept: manual }}]",
        until("never")
    );
    let project = shared("", &plan);
    let runner = project.runner("ci");
    let running = runner.background("run --shared --trust");
    wait_until("b waits", || project.sync().status == 0 && project.decisions() == "run_review:b");
    project.mission("status").says("1 shared runner");
    project.mission("run").exits(1).says("being run by shared runners");
    project.ok(
        "git mission diff b | grep -q 'new file' && git mission accept b && git mission skip a && git mission sync",
    );
    running.finish().exits(0);
    project.sync();
    assert_eq!((project.tickets(), project.files("mission/m")), ("a:skipped b:completed".into(), "b later".into()));
}
