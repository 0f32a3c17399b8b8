//! Validation: bisection, artifacts, and checks that need not run again.

use crate::support::Project;

fn chain(length: usize) -> String {
    let tickets: Vec<_> = (1..=length).map(|at| format!("{{ id: t{at}, run: touch f{at} }}")).collect();
    format!("strategy: sequential\ntickets: [{}]", tickets.join(", "))
}

#[test]
fn a_hundred_changements_are_bisected_in_eight_runs_and_the_culprit_can_be_reverted() {
    for culprit in [37, 100] {
        let project = Project::new();
        project.settings(&format!("validation.slow = 'echo >> $SIGNALS/runs; test ! -e f{culprit}'"));
        project.approve(&chain(100));
        project.mission("run").exits(3).says(&format!("Ticket t{culprit} broke it"));
        assert!(project.ok("wc -l < $SIGNALS/runs").trim().parse::<u32>().unwrap() <= 8);
        project.decide("revert").exits(0);
        project.mission("run").exits(0);
        assert!(project.tickets().contains(&format!("t{culprit}:reverted")));
    }
}

#[test]
fn a_failure_can_be_fixed_by_a_worker() {
    let project = Project::new();
    project.worker("touch cure", "validation.slow = 'test ! -e f2 -o -e cure'");
    project.approve(&chain(3));
    project.mission("run").exits(3);
    project.ok("git mission artifacts | grep '✗  validation slow'");
    project.decide("fix").exits(0);
    project.mission("run").exits(0);
    assert_eq!(project.files("mission/m"), "cure f1 f2 f3");
}

#[test]
fn no_check_is_repeated_on_a_tree_that_it_has_passed() {
    let project = Project::new();
    let note = |kind: &str| format!("'echo {kind} $(git rev-parse HEAD^{{tree}}) >> $SIGNALS/runs'");
    project.settings(&format!("checks.a = {}\nvalidation.b = {}", note("a"), note("b")));
    project.complete(&chain(2));
    project.ok("git mission revert t2 && git mission run && git mission reapply t2 && git mission run");
    let runs = "grep -v $(git rev-parse main^{tree}) $SIGNALS/runs | sort | uniq -c | awk '{ print $1 $2 }' | xargs";
    assert_eq!(project.ok(runs), "1a 1a 1b 1b");
}

#[test]
fn declared_files_are_kept_without_secrets_or_links_and_outlast_a_gc() {
    let mut project = Project::new();
    project.variables.push(("API_TOKEN".into(), "QXZJKQXZJKQXZJKQ".into()));
    project.allow_variable("API_TOKEN");
    project.commit("out/old", "old");
    project.settings(
        r#"[checks.shots]
run = 'printf "\377\0" > out/a.png; echo $API_TOKEN > out/log; ln -s ~/.gitconfig out/link; touch other; echo said'
artifacts = ["out"]"#,
    );
    project.complete(&chain(1));
    project.ok("git mission clean && git gc -q --prune=now");
    let all = project.json("artifacts");
    assert_eq!(
        Vec::from_iter(all.as_array().unwrap().iter().map(|it| it["path"].as_str())),
        [None, Some("out/a.png"), Some("out/log")]
    );
    assert_eq!(project.ok("git mission artifacts out/a.png | od -An -tx1").trim(), "ff 00");
    assert_eq!(project.ok("git mission artifacts 3; git mission artifacts 'check shots'"), "[redacted]\nsaid");
}

#[test]
fn a_check_that_diffs_against_its_base_sees_the_whole_mission() {
    let project = Project::new();
    project.settings("checks.lint = 'git diff --name-only $MISSION_BASE HEAD | xargs > $SIGNALS/seen'");
    project.complete(&chain(2));
    assert_eq!(project.signalled("seen"), "f1 f2");
}
