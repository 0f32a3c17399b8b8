//! Nothing runs unapproved, and nothing merges unreviewed.

use crate::support::Project;

const ONE: &str = "tickets: { id: a, run: touch a $SIGNALS/ran, verify: test -f a }";

#[test]
fn nothing_runs_before_the_plan_is_approved() {
    let project = Project::new();
    project.propose(ONE).exits(0);
    project.mission("run").exits(3).says("next: git mission approve");
    project.mission("skip a").exits(1).says("m is decomposed").says("from here you can approve");
    project.mission("approve --expect ffffffff").exits(1);
    assert_eq!(project.ok("ls $SIGNALS; git branch --list 'mission*'"), "");
}

#[test]
fn shipping_waits_for_validation_and_review() {
    let project = Project::new();
    project.approve(ONE);
    project.mission("ship --merge").exits(1).says("m is in_progress: it has unfinished tickets");
    project.mission("approve").exits(1).says("git mission run");
    project.mission("run").exits(0);
    project.mission("ship --merge").exits(1).says("m is pending_review: its review is not approved");
    project.ok("git mission approve && git mission ship --merge");
    assert_eq!((project.state(), project.files("main")), ("completed".into(), "a".into()));
}

#[test]
fn a_hand_commit_makes_validation_and_the_review_lapse() {
    let project = Project::new();
    project.complete(ONE);
    project.ok("git mission approve; git switch -q mission/m; git mv a b; git commit -qm Oops; git switch -q main");
    project.mission("ship --merge").exits(1).says("has not been validated");
    project.mission("run").exits(3).says("verify a failed");
    assert_eq!(project.listed("decisions", &["kind"]), "failed_step");
    project.mission("approve").exits(1).says("its validation failed");
    project.mission("decide validation waive").exits(0);
    project.mission("ship --merge").exits(1).says("its review is not approved");
    project.sh("git mission approve && git mission ship --merge").exits(0).says("waived: verify a failed");
}

#[test]
fn a_plan_edited_in_the_record_is_no_longer_approved() {
    let project = Project::new();
    project.approve("tickets: { id: a, run: touch a }");
    project.ok("git worktree add -q --detach ../record refs/missions/m/state && cd ../record
         echo 'verify: [touch $SIGNALS/ran]' >> tickets/a.yaml && git commit -qam Edit
         git update-ref refs/missions/m/state HEAD");
    project.mission("run").exits(3);
    assert_eq!((project.state(), project.ok("ls $SIGNALS")), ("decomposed".into(), String::new()));
}

#[test]
fn changed_checks_count_only_once_they_are_approved() {
    let project = Project::new();
    project.settings("[checks]\ntest = 'false'");
    project.approve("tickets: { id: a, run: touch a }");
    project.settings("[checks]\ntest = 'true'");
    project.mission("status").says("the settings have changed").says("+ check test: true");
    project.mission("run").exits(3);
    assert_eq!(project.files("mission/m"), "");
    project.ok("git mission approve && git mission retry && git mission run");
    assert_eq!(project.files("mission/m"), "a");
}

#[test]
fn a_job_cannot_give_a_verdict() {
    let project = Project::new();
    project.approve("tickets: [{ id: a, run: git mission skip b }, { id: b, needs: a, run: touch b }]");
    project.mission("run").exits(3).says("cannot change a mission");
    assert_eq!(project.tickets(), "a:failed b:pending");
}

#[test]
fn validation_runs_the_criteria_and_the_final_checks() {
    let project = Project::new();
    project.settings("[validation]\nlast = 'echo last >> $SIGNALS/ran'");
    project.approve(
        "requirements: { criteria: { id: R1, text: Both, check: test -f b } }
tickets: [{ id: a, run: touch a, covers: R1 }, { id: c, run: touch c }]",
    );
    project.mission("run").exits(3).says("criterion R1 failed");
    assert_eq!(project.signalled("ran"), "last");
}

#[test]
fn wrong_usage_exits_2() {
    let project = Project::new();
    for words in ["", "frobnicate", "run -j 0", "ship", "new"] {
        project.mission(words).exits(2);
    }
}
