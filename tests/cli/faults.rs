//! Damage to the record and to lanes. Each is named, spares the other missions, and can be got past.

use crate::support::{Project, until};

const PLAN: &str = "tickets: [{ id: a, run: touch a }, { id: b, needs: a, run: touch b }]";
const EMPTY: &str = "empty() { file=.git/objects/$(git rev-parse $1 | sed 's,..,&/,'); rm -f $file; touch $file; }";

#[test]
fn the_doctor_puts_a_damaged_record_back_to_its_last_sound_state() {
    for damage in [
        "empty refs/missions/m/state",
        "empty refs/missions/m/state:comments; rm -r .git/git-mission/cache",
        "empty mission/m; empty refs/missions/m/state",
        ": > .git/refs/missions/m/state",
        "git update-ref refs/missions/m/state $(git commit-tree -p refs/missions/m/state -m Mine main^{tree})",
    ] {
        let project = Project::new();
        project.propose(PLAN).exits(0);
        project.ok("git mission new --file ../plan.yaml --id other; git mission switch m");
        project.ok(&format!("git mission approve; git mission run; git mission comment a Lost; {EMPTY}; {damage}"));
        project.mission("approve").exits(1).says("the record of m cannot be read").says("doctor --repair");
        project.mission("list").exits(0).says("other  decomposed").says("the record of m cannot be read");
        project.ok("git mission approve -m other; git mission run -m other");
        project.mission("doctor").exits(1).says("✗ mission m");
        project.mission("doctor --repair").exits(0).says("put m back to").says("2 missions sound");
        project.ok("git mission run; git mission approve; git mission ship --merge; git reflog expire --stale-fix --all; git prune");
        assert_eq!(project.files("main"), "a b", "{damage}");
        project.assert_sound();
    }
}

#[test]
fn a_damaged_mission_branch_goes_back_only_as_far_as_it_must() {
    for damage in ["empty mission/m", "empty mission/m:lost"] {
        let project = Project::new();
        project.approve(PLAN);
        project.ok("git switch -q mission/m");
        ["kept", "lost"].iter().for_each(|name| project.commit(name, name));
        project.ok(&format!("git switch -q main; {EMPTY}; {damage}"));
        project.mission("doctor").exits(1).says("doctor --repair");
        project.mission("doctor --repair").exits(0).says("put refs/heads/mission/m back");
        project.mission("run").exits(0);
        assert_eq!(project.files("mission/m"), "a b kept", "{damage}");
    }
}

#[test]
fn a_run_whose_branch_is_damaged_goes_on_after_the_repair() {
    for damage in ["empty $run", "empty $run:a", ": > .git/$run"] {
        let project = Project::new();
        project.approve("tickets: { id: a, steps: [{ run: echo a > a }, { gate: Look }, { run: touch b }] }");
        project.mission("run").exits(3);
        project.ok(&format!("run=$(git for-each-ref --format='%(refname)' refs/heads/mission-run); {EMPTY}; {damage}"));
        project.mission("doctor").exits(1).says("doctor --repair");
        project.mission("doctor --repair").exits(0).says("refs/heads/mission-run/m/a-").says("1 mission sound");
        project.mission("run").exits(3);
        project.ok("git mission approve; git mission run; git mission approve; git mission ship --merge");
        assert_eq!(project.files("main"), "a b", "{damage}");
    }
}

#[test]
fn a_record_of_a_newer_format_is_never_put_back() {
    let project = Project::new();
    project.approve(PLAN);
    let newer = project.ok(
        "tree=$(printf '100644 blob %s\\tmission.yaml\\n' $(echo 'format: 2' | git hash-object -w --stdin) | git mktree)
         git update-ref refs/missions/m/state $(git commit-tree -p refs/missions/m/state -m Newer $tree); git rev-parse refs/missions/m/state",
    );
    project.mission("doctor --repair").exits(1).says("upgrade git mission");
    assert_eq!(project.ok("git rev-parse refs/missions/m/state"), newer);
}

#[test]
fn a_lane_that_is_deleted_while_its_step_works_is_named() {
    let project = Project::new();
    project.approve(&format!("tickets: {{ id: a, run: touch a $SIGNALS/began; {} }}", until("go")));
    let runner = project.background("run");
    project.wait_for("began");
    project.ok("rm -r $XDG_STATE_HOME/git-mission/*/mission-lane-*; touch $SIGNALS/go");
    runner.finish().exits(3).says("was deleted while it worked");
    project.ok("git mission retry; git mission run");
    assert_eq!(project.files("mission/m"), "a");
}
