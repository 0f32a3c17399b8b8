//! Reverts, made by the tool or by plain git.

use crate::support::Project;

/// `b` needs `a`, and `c` stands alone.
fn landed() -> Project {
    let project = Project::new();
    project.complete(
        "tickets:
  - { id: a, run: echo a > a, verify: test -f a }
  - { id: b, needs: a, run: echo b > b }
  - { id: c, run: echo c > c, verify: test -f c }",
    );
    project
}

#[test]
fn a_plain_revert_and_the_revert_of_that_are_seen_by_the_next_command() {
    let project = landed();
    project.ok(&format!("git switch -q mission/m && git revert --no-edit -m 1 {}", project.changement("c")));
    let record = project.ok("git for-each-ref refs/missions");
    assert_eq!(project.tickets(), "a:completed b:completed c:reverted");
    assert_eq!(project.ok("git for-each-ref refs/missions"), record, "a query wrote a ref");
    project.mission("run").exits(0).says("reverted: c");
    project.ok("git revert --no-edit HEAD");
    assert_eq!(project.tickets(), "a:completed b:completed c:completed");
    assert_eq!(project.state(), "in_progress");
}

#[test]
fn a_commit_that_undoes_exactly_a_changement_reverts_it_whatever_it_says() {
    let project = landed();
    project.ok("git switch -q mission/m && git rm -q c && git commit -qm 'Not wanted'");
    assert_eq!(project.tickets(), "a:completed b:completed c:reverted");
    project.ok("git rm -q b && touch other && git add other && git commit -qm 'By hand'");
    assert_eq!(project.tickets(), "a:completed b:completed c:reverted");
}

#[test]
fn revert_and_reapply_keep_to_the_dependencies() {
    let project = landed();
    project.mission("revert a").exits(1).says("needed by b").says("git mission revert a --cascade");
    project.mission("revert a --cascade").exits(0);
    assert_eq!(
        (project.tickets(), project.files("mission/m")),
        ("a:reverted b:reverted c:completed".into(), "c".into())
    );
    project.mission("reapply b").exits(1).says("git mission reapply a");
    project.ok("git mission reapply a && git mission reapply b && git mission run");
    assert_eq!(project.files("mission/m"), "a b c");
    project.assert_sound();
}

#[test]
fn the_tools_revert_is_what_git_would_write_and_git_can_undo_it() {
    let project = landed();
    project.ok(&format!("git switch -q --detach mission/m && git revert --no-edit -m 1 {}", project.changement("c")));
    project.mission("revert c").exits(0);
    let shown = |revision| project.ok(&format!("git log -1 --format='%T %P %B' {revision}"));
    assert_eq!(shown("mission/m"), shown("HEAD") + "\n\nMission: m");
    project.ok("git switch -q mission/m && git revert --no-edit HEAD");
    assert_eq!(project.tickets(), "a:completed b:completed c:completed");
}

#[test]
fn a_revert_typed_on_the_mission_branch_moves_that_checkout() {
    let project = landed();
    assert_eq!(
        project.ok("git switch -q mission/m && git mission revert c && git status --short && echo *"),
        "README a b"
    );
}

#[test]
fn a_reverted_ticket_runs_again_only_on_retry() {
    let project = landed();
    project.ok("git mission revert c && git mission run");
    assert_eq!(project.files("mission/m"), "a b");
    project.ok("git mission retry c && git mission run");
    assert_eq!(project.files("mission/m"), "a b c");
}

#[test]
fn a_revert_that_conflicts_changes_nothing() {
    let project = landed();
    project.ok("git switch -q mission/m && echo more >> c && git commit -qam More && git switch -q main");
    let tip = project.ok("git rev-parse mission/m");
    project.mission("revert c").exits(1).says("later work changed the same lines in c").says("git revert -m 1");
    assert_eq!(project.ok("git rev-parse mission/m"), tip);
}

#[test]
fn a_revert_on_the_base_is_seen_after_shipping() {
    let project = landed();
    project.ok("git mission approve && git mission ship --merge");
    project.ok(&format!("git revert --no-edit -m 1 {}", project.changement("c")));
    assert_eq!(project.tickets(), "a:completed b:completed c:reverted");
    assert_eq!(project.state(), "completed");
}

#[test]
fn a_branch_that_was_reset_or_deleted_loses_no_work() {
    let project = landed();
    let tip = project.ok("git rev-parse mission/m");
    project.ok("git branch -qD mission/m && git mission run");
    assert_eq!(project.ok("git rev-parse mission/m"), tip);
    project.ok("git branch -qf mission/m main && git mission run");
    assert_eq!(project.tickets(), "a:reverted b:reverted c:reverted");
    project.ok(&format!("git reflog expire --expire=now --all; git gc -q --prune=now; git cat-file -e {tip}"));
    project.ok("git mission reapply c");
    assert_eq!(project.files("mission/m"), "c");
}

#[test]
fn a_dependent_that_is_under_way_does_not_land_without_what_it_needs() {
    let project = Project::new();
    project.approve("tickets: [{ id: a, run: touch a }, { id: b, needs: a, run: touch b $SIGNALS/busy; sleep 600 }]");
    let runner = project.background("run");
    project.wait_for("busy");
    project.mission("revert a").exits(1).says("needed by b");
    project.mission("revert a --cascade").exits(0);
    runner.finish().exits(0);
    assert_eq!((project.tickets(), project.files("mission/m")), ("a:reverted b:pending".into(), "".into()));
}
