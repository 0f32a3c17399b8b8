//! Missions across several repositories.

use crate::support::{Project, until, write};

const BOTH: &str =
    "tickets: [{ id: a, run: echo api > api }, { id: w, repo: web, needs: a, run: cp $MISSION_REPO_HOME/api page }]";

/// With a second repository beside it.
fn pair(setting: &str) -> Project {
    let project = Project::new();
    project.ok("git init -q -b main ../web && cd ../web && echo start > README && git add . && git commit -qm Start");
    project.ok("git clone -q --bare ../web ../web.git");
    project.settings(setting);
    project
}

fn hook(project: &Project, path: &str, script: &str) {
    write(&project.outside(path), &format!("#!/bin/sh\n{script}\n"));
}

#[test]
fn the_example_fixes_a_finding_resolves_a_conflict_and_delivers_both() {
    let mut project = Project::new();
    let example = format!("{}/examples/two-repos", env!("CARGO_MANIFEST_DIR"));
    let ran = project.sh(&format!("mkdir ../example && cd ../example && {example}/example.sh")).exits(0);
    for words in
        ["P0  open  The API gives out passwords", "Fix: The API gives out passwords", "| P0 |", "resolved (ticket fix-"]
    {
        assert!(ran.out.contains(words), "{words}\n{}", ran.out);
    }
    let page = project.ok("cd ../example/web && API=../api sh page.sh");
    assert_eq!(page, "<h1>People</h1>\n<td>ada\n<td>admin\n<td>ada@example.invalid");
    assert_eq!(project.ok("git -C ../example/web log -1 --format=%s"), "feat: Show each user's email");
    project.variables.push(("EXAMPLE".into(), example));
    let api = |words: &str| project.ok(&format!("cd ../example/api && {words}"));
    assert!(!api("sh users.sh").contains("password") && api("git mission list").contains("completed"));
    assert_eq!(api("git mission artifacts page.html"), page);
    assert!(api("git mission why page.conf:2 --repo web").contains("update-web"));
    assert!(api("git mission why page.conf:6 --repo web").contains("No mission's ticket"));
}

#[test]
fn an_unknown_repository_is_refused_at_the_plan() {
    let project = pair("repos.web.path = '../web'");
    project.propose("tickets: { id: a, repo: wbe, run: x }").exits(1).says("`wbe`").says("web");
    assert_eq!(project.ok("git for-each-ref refs/missions"), "");
}

#[test]
fn each_has_its_own_checks_and_can_read_but_not_change_the_other() {
    let project = pair("repos.web.path = '../web'\nchecks.own = 'test -f api'");
    write(&project.outside("web/.mission/config.toml"), "checks.own = 'test -f page && ! touch $MISSION_REPO_HOME/x'");
    project.complete(BOTH);
    assert_eq!(
        (project.files("mission/m"), project.ok("git -C ../web show mission/m:page")),
        ("api".into(), "api".into())
    );
    project.mission("diff").says("+++ b/home/api").says("+++ b/web/page");
    assert_eq!(project.json("diff --repo web")[0]["files"][0]["path"], "page");
    project.mission("revert a --cascade").exits(0);
    assert_eq!(project.ok("git -C ../web diff main mission/m"), "");
    project.mission("delete --yes").exits(0);
    assert_eq!(project.ok("git -C ../web for-each-ref --format='%(refname)'"), "refs/heads/main");
}

#[test]
fn a_running_lanes_uncommitted_changes_are_in_its_diff() {
    let project = pair("repos.web.path = '../web'");
    project.worker(&format!("echo half > work; touch $SIGNALS/begun; {}", until("seen")), "repos.web.path = '../web'");
    project.approve("tickets: { id: w, title: Work, repo: web }");
    let runner = project.background("run");
    project.wait_for("begun");
    project.mission("diff w").says("+half");
    project.mission("diff --uncommitted --repo web").says("+half");
    project.signal("seen");
    runner.finish().exits(0);
}

#[test]
fn a_hook_or_a_signature_that_fails_in_the_second_delivers_neither() {
    let project = pair("repos.web.path = '../web'");
    project.complete(BOTH);
    project.mission("approve").exits(0);
    let untouched = || assert_eq!((project.files("main"), project.state()), ("".into(), "pending_review".into()));
    hook(&project, "web/.git/hooks/commit-msg", "grep -q ^feat $1 || { echo Say feat; exit 1; }; echo Seen: yes >> $1");
    project.mission("ship --merge").exits(1).says("Say feat");
    untouched();
    project.ok("git -C ../web config commit.gpgSign true && git -C ../web config gpg.program false");
    project.mission("ship --merge --message 'feat: it'").exits(1).says("sign");
    untouched();
    project.ok("git -C ../web config commit.gpgSign false");
    project.mission("ship --merge --message 'feat: it'").exits(0);
    assert_eq!(project.ok("git -C ../web log -1 --format=%B"), "feat: it\n\nMission: m\nSeen: yes");
}

#[test]
fn a_delivery_that_fails_halfway_is_safe_to_repeat() {
    let project = pair("repos.web.url = '../web.git'");
    project.complete(BOTH);
    project.mission("approve").exits(0);
    project.mission("ship --squash --dry-run").exits(0).says("this pushes to ../web.git");
    hook(&project, "web.git/hooks/pre-receive", "echo Frozen; exit 1");
    project.mission("ship --squash").exits(1).says("Frozen");
    let shipped = project.ok("git rev-parse main");
    assert_eq!((project.files("main"), project.state()), ("api".into(), "pending_review".into()));
    project.mission("status").says("Still to deliver: web");

    project.ok("rm ../web.git/hooks/pre-receive; cd ../web; touch more; git add .; git commit -qm More; git push -q ../web.git main");
    project.mission("ship --squash").exits(0).says("first merged in and validated");
    assert_eq!((project.ok("git rev-parse main"), project.state()), (shipped, "completed".into()));
    assert_eq!(project.ok("git -C ../web.git ls-tree --name-only main | xargs"), "README more page");
    assert_eq!(project.ok("git -C ../web.git for-each-ref --format='%(refname)'"), "refs/heads/main");
}

#[test]
fn one_can_ship_ahead_of_the_other_and_to_another_branch() {
    let project = pair("repos.web.path = '../web'");
    project.complete(BOTH);
    project.ok("git mission approve && git -C ../web branch next");
    project.mission("ship --merge --repo web --into nxt").exits(1).says("no branch `nxt`");
    project.mission("ship --merge --repo web --into next --delete-branch --remove-lanes").exits(0);
    assert_eq!(
        project.ok("cd ../web; git branch --contains next --format='%(refname:short)'; git worktree list | wc -l"),
        "next\n1"
    );
    assert_eq!((project.files("main"), project.state()), ("".into(), "pending_review".into()));
    project.mission("ship --merge").exits(0);
    assert_eq!(project.state(), "completed");
}

#[test]
fn a_reopened_mission_is_validated_against_every_base_as_it_is_today() {
    let project = pair("repos.web.path = '../web'\nvalidation.x = '! test -f uses || test -f $MISSION_REPO_WEB/page'");
    project.complete(BOTH);
    project.ok("git mission approve && git mission ship --merge && git mission revert w && git mission run && git mission approve");
    project.commit("uses", "");
    project.mission("ship --merge").exits(3).says("validation x failed");
    assert_eq!(project.ok("git -C ../web show main:page"), "api");
}

#[test]
fn a_url_with_a_login_is_refused_and_a_lost_clone_can_be_cancelled() {
    pair("repos.web.url = 'https://token@example.invalid/web'").propose(BOTH).exits(1).says("holds a login");
    let project = pair("repos.web.url = '../web.git'");
    project.complete(BOTH);
    project.ok("git mission approve && rm -rf .git/git-mission/repos && git mission status");
    project.mission("run").exits(1).says("has lost commit");
    project.mission("cancel").exits(0);
}
