//! `ship --merge`, beside whatever the user has going on.

use crate::support::Project;

fn approved() -> Project {
    let project = Project::new();
    project.ok("echo 1 > one; echo 2 > two; echo 3 > three; git add .; git commit -qm More");
    project.settings("[checks]\ntest = 'test ! -f poison'");
    project.complete("tickets: { id: a, run: echo a > a; echo changed > three }");
    project.mission("approve").exits(0);
    project
}

#[test]
fn staged_unstaged_and_untracked_edits_stay_as_they_are() {
    let project = approved();
    project.ok("echo staged >> one; git add one; echo later >> one; echo unstaged >> two; echo new > new");
    let look = "git status --short; git diff; git diff --cached; cat new; git stash list";
    let before = project.ok(look);
    project.mission("ship --merge").exits(0);
    assert_eq!(project.ok(look), before);
    assert_eq!(project.ok("cat a three; git branch --list 'mission-run/*'"), "a\nchanged");
    assert_eq!(project.ok("git rev-parse main^2"), project.ok("git rev-parse mission/m"));
    assert_eq!(project.files(&project.listed("runs", &["branch"])), "a one three two");
    project.assert_sound();
}

#[test]
fn an_edit_in_the_way_stops_it_and_nothing_changes() {
    for edit in [
        "echo mine >> three",
        "echo mine >> three; git add three",
        "rm three",
        "echo mine > a",
        "echo a >> .git/info/exclude; echo mine > a",
    ] {
        let project = approved();
        project.ok(edit);
        let look = "git rev-parse main; git status --short --ignored; cat *";
        let before = project.ok(look);
        project.mission("ship --merge").exits(1).says("would overwrite your");
        assert_eq!((project.ok(look), project.state()), (before, "pending_review".into()), "{edit}");
    }
}

#[test]
fn a_base_that_is_not_checked_out_moves_alone() {
    let project = approved();
    project.ok("git switch -qc other && git mission ship --merge");
    assert_eq!((project.files("main"), project.ok("git status -sb")), ("a one three two".into(), "## other".into()));
}

#[test]
fn a_base_that_has_moved_is_merged_and_validated_first() {
    let project = approved();
    project.commit("four", "4\n");
    project.mission("ship --merge").exits(0).says("validation of");
    assert_eq!(project.files("main"), "a four one three two");
}

#[test]
fn a_base_that_breaks_the_mission_is_not_shipped_to() {
    let project = approved();
    project.commit("poison", "");
    project.mission("ship --merge").exits(3).says("check test failed");
    assert_eq!(project.files("main"), "one poison three two");
}

#[test]
fn a_base_that_conflicts_is_left_alone() {
    let project = approved();
    project.commit("three", "theirs\n");
    project.mission("ship --merge").exits(1).says("conflicts with the mission in three");
    assert_eq!(project.ok("git status --short; cat three"), "theirs");
}

#[test]
fn a_hook_that_refuses_the_merge_is_seen() {
    let project = approved();
    project.write(".git/hooks/reference-transaction", "#!/bin/sh\n! grep -q refs/heads/main || test $1 != prepared\n");
    project.mission("ship --merge").exits(1);
    assert_eq!((project.ok("git status --short"), project.state()), (String::new(), "pending_review".into()));
    project.ok("rm .git/hooks/reference-transaction && git mission ship --merge");
}

#[test]
fn a_mission_merged_by_hand_is_only_recorded() {
    let project = approved();
    let merge = project.ok("git merge -q --no-ff --no-edit mission/m && git rev-parse main");
    project.mission("ship --merge").exits(0);
    assert_eq!(
        (project.ok("git rev-parse main"), project.json("status")["shipped"].clone()),
        (merge.clone(), merge.into())
    );
}

#[test]
fn nothing_is_reverted_on_a_base_that_lacks_the_delivery() {
    let project = Project::new();
    project.complete("tickets: { id: a, run: touch a }");
    project.ok("git mission approve; git mission ship --squash; git reset -q --hard HEAD~");
    project.mission("revert a").exits(1).says("which main here does not hold");
    project.ok("git reset -q --hard HEAD@{1}; git commit -q --amend -m Mine; git mission revert a");
    assert_eq!(project.files("mission/m"), "");
}

#[test]
fn ship_tidies_up_after_a_merge_by_hand_too() {
    let project = Project::new();
    project.complete("tickets: { id: a, run: touch a }");
    project.ok("git mission approve; git merge -q mission/m; git mission ship --merge --delete-branch");
    assert_eq!(project.ok("git branch --list 'mission*'"), "");
}
