//! `delete`, `clean` and `new --from`.

use crate::support::{Project, until};

const HALF: &str =
    "tickets: [{ id: a, run: echo a >> a }, { id: b, needs: a, run: 'touch b; test -e $SIGNALS/mended' }]";

fn half_done() -> Project {
    let project = Project::new();
    project.approve(HALF);
    project.mission("run").exits(3);
    project
}

#[test]
fn delete_says_what_would_be_lost_and_removes_nothing_unasked() {
    let project = half_done();
    let before = project.ok("git for-each-ref");
    let refused =
        project.mission("delete").exits(1).says("mission/m, with work that is not in main").says("mission-run/m/b-");
    assert!(!refused.err.contains("mission-run/m/a-"), "the mission branch holds that one");
    project.ok("git switch -q mission/m");
    project.mission("delete --yes").exits(1).says("is checked out");
    assert_eq!(project.ok("git switch -q main; git for-each-ref"), before);
    project.mission("delete m --yes").exits(0);
    assert_eq!(
        project.ok("git for-each-ref --format='%(refname)'; git worktree list | wc -l | tr -d ' '"),
        "refs/heads/main\n1"
    );
    project.mission("status").exits(1).says("no mission yet");
    project.complete("tickets: { id: c, run: touch c }");
    assert_eq!((project.tickets(), project.files("mission/m")), ("c:completed".into(), "c".into()));
}

#[test]
fn delete_can_keep_the_branches_and_lanes_and_spares_a_mission_with_a_longer_id() {
    let project = half_done();
    project.ok("git mission new --file ../plan.yaml --id m2; git mission approve");
    let places = "git branch; git worktree list";
    let before = project.ok(places);
    project.mission("delete m --keep --yes").exits(0);
    assert_eq!((project.ok(places), project.json("list").as_array().unwrap().len()), (before, 1));
    project.ok("git branch -D mission/m; git mission new --file ../plan.yaml --id m; git mission delete --yes");
    assert_eq!(project.state(), "in_progress");
}

#[test]
fn clean_spares_a_lane_in_use_and_saves_one_that_a_crash_left() {
    let project = Project::new();
    crate::support::write(&project.outside("signals/folder/precious"), "");
    project.worker(&format!("ln -sfn $SIGNALS/folder link; touch half $SIGNALS/busy; {}", until("go")), "");
    project.approve("tickets: { id: a, title: A }");
    let runner = project.background("run");
    project.wait_for("busy");
    project.mission("clean").exits(0).says("Removed 0 lanes").says("Left 1 lane");
    project.mission("delete --yes").exits(1).says("is being run").says("git mission cancel -m m");
    runner.signal("KILL");
    runner.finish();
    crate::support::wait_until("the lane is free", || project.json("clean")["lanes_removed"] == 1);
    assert_eq!(project.files(&project.listed("runs", &["branch"])), "half link");
    assert!(
        project.outside("signals/folder/precious").exists() && project.ok("git worktree list").lines().count() == 1
    );
    project.signal("go");
    project.mission("run").exits(0);
}

#[test]
fn a_new_mission_starts_from_the_finished_work_of_a_cancelled_one() {
    let project = half_done();
    project.mission("cancel").exits(0);
    assert!(project.mission("status").out.starts_with("✗ Ticket b failed"));
    project.signal("mended");
    project.mission("new --from m --id again").exits(0);
    assert_eq!((project.state(), project.tickets()), ("decomposed".into(), "a:completed b:pending".into()));
    project.ok("git mission delete m --yes; git mission approve; git mission run");
    project.ok("git mission revert a --cascade; git mission reapply a; git mission reapply b; git mission run");
    project.ok("git mission approve; git mission ship --merge");
    assert_eq!((project.ok("cat a"), project.files("main")), ("a".into(), "a b".into()));
    project.assert_sound();
}
