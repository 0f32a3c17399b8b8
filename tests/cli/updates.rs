//! Merging the base into the mission branch.

use crate::support::Project;

/// The base and the mission have both changed the first line, and the base the last too.
fn in_conflict(worker: Option<&str>) -> Project {
    let project = Project::new();
    project.commit("file", "one\n2\n3\n4\n5\nlast\n");
    worker.inspect(|script| project.worker(script, "attempts = 2"));
    project.complete("tickets: { id: a, run: sed -i.old s/one/ours/ file && rm file.old }");
    project.mission("approve").exits(0);
    project.commit("file", "theirs\n2\n3\n4\n5\nnew\n");
    project
}

const RESOLVE: &str = r"printf 'both\n2\n3\n4\n5\nnew\n' > file";
const SPOIL: &str = r"printf 'both\n2\n3\n4\n5\nlast\n' > file";

#[test]
fn a_worker_resolves_a_conflict_and_must_keep_the_lines_that_merged() {
    let project = in_conflict(Some(&format!("if test $MISSION_ATTEMPT = 1; then {SPOIL}; else {RESOLVE}; fi")));
    project.mission("ship --merge").exits(1).says("git mission update");
    project.ok("git mission update && git mission update");
    project.mission("run").exits(0).says("the conflict was not resolved");
    assert_eq!(project.tickets(), "a:completed update:completed");
    project.mission("ship --merge").exits(1).says("not approved");
    project.mission("revert update").exits(1).says("merged the base in");
    project.ok("git mission approve && git mission ship --merge");
    assert_eq!(project.ok("xargs < file"), "both 2 3 4 5 new");
}

#[test]
fn a_person_resolves_it_with_no_worker_at_all() {
    let project = in_conflict(None);
    project.sh("echo true | git mission update --shell").says("not resolved");
    project.mission(&format!("shell update -- sh -c \"{SPOIL}\"")).says("not resolved");
    project.mission(&format!("shell update -- sh -c \"{RESOLVE}\"")).exits(0);
    project.mission("run").exits(0);
    project.ok("git merge-base --is-ancestor main mission/m");
    project.mission("update").exits(0).says("already");
}

#[test]
fn a_clean_update_keeps_the_approval_and_is_validated() {
    let project = Project::new();
    project.complete("tickets: { id: a, run: touch a }");
    project.mission("approve").exits(0);
    project.commit("other", "");
    project.mission("update").exits(0);
    project.mission("ship --merge").exits(1);
    project.ok("git mission run && git mission ship --merge");
    assert_eq!(project.files("main"), "a other");
}

#[test]
fn commits_that_the_destination_lacks_come_along_only_if_asked() {
    for (change, options) in [("git reset -q --hard HEAD~", ""), ("git branch old HEAD~", "--into old")] {
        let project = Project::new();
        project.commit("unreleased", "");
        project.complete("tickets: { id: a, run: touch a }");
        project.ok(&format!("git mission approve && {change}"));
        project.mission(&format!("ship --squash {options}")).exits(1).says("built on 1 commit");
        project.mission(&format!("ship --squash {options} --carry")).exits(0);
    }
}

#[test]
fn a_fast_forward_by_hand_is_a_delivery() {
    let project = Project::new();
    project.complete("tickets: { id: a, run: touch a }");
    project.ok("git mission approve && git merge -q mission/m");
    assert_eq!(
        (project.state(), project.json("diff")[0]["files"][0]["path"].clone()),
        ("completed".into(), "a".into())
    );
}

#[test]
fn a_rebase_or_a_squash_by_hand_loses_no_ticket_that_is_still_there() {
    for rewrite in ["git rebase -q main", "git reset -q --soft main~; git commit -qm All"] {
        let project = Project::new();
        project.complete(
            "tickets: [{ id: a, steps: [run: touch a, run: touch b], verify: test -e a }, { id: c, run: touch c }, { id: d, run: touch d }]",
        );
        project.ok("git mission revert d");
        project.commit("news", "");
        project.ok(&format!("git switch -q mission/m; {rewrite}; git switch -q main"));
        assert_eq!(project.tickets(), "a:completed c:completed d:reverted", "{rewrite}");
        project.ok("git mission run; git mission revert a; git mission update");
        assert_eq!(
            (&*project.tickets(), &*project.files("mission/m")),
            ("a:reverted c:completed d:reverted", "c news")
        );
    }
}
