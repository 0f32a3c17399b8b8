//! Finding a broken check early, optional checks, and checks that belong to one directory.

use crate::support::{Project, until, wait_until};

#[test]
fn a_check_that_fails_on_the_base_stops_new_tickets_while_the_first_step_runs() {
    let project = Project::new();
    project.settings("checks.test = 'test -e $SIGNALS/installed || no-such-runner'");
    project.approve(&format!(
        "parallelism: 1\ntickets: [{{ id: a, run: '{}; touch a' }}, {{ id: b, run: touch b }}]",
        until("go")
    ));
    let runner = project.background("run");
    wait_until("the base is found to be red", || project.decisions() == "failed_step:null");
    project.mission("status").says("Likely cause: a program is missing").says("lanes.setup");
    project.signal("go");
    let output = runner.finish().exits(3);
    assert!(!output.err.contains("XDG_STATE_HOME"), "{}", output.err);
    assert_eq!((project.tickets(), project.decisions()), ("a:in_progress b:pending".into(), "failed_step:null".into()));

    project.signal("installed");
    project.decide("retry").exits(0);
    project.mission("run").exits(0);
    assert_eq!(project.files("mission/m"), "a b");
}

#[test]
fn a_first_ticket_that_fixes_the_base_needs_no_answer() {
    let project = Project::new();
    project.settings("checks.test = 'test -e fixed'");
    project.approve(&format!(
        "parallelism: 1\ntickets: [{{ id: a, run: '{}; touch fixed' }}, {{ id: b, run: touch b }}]",
        until("go")
    ));
    let runner = project.background("run");
    runner.wait_for("check test fails on the base");
    project.signal("go");
    runner.finish().exits(0);
}

#[test]
fn a_red_base_names_an_env_file_that_lanes_lack() {
    let project = Project::new();
    project.write(".env", "MODE=test\n");
    project.settings("checks.test = 'cat .env'");
    project.approve("tickets: { id: a, run: touch a }");
    project.mission("run").exits(3).says("it needs .env, which git does not track").says(".worktreeinclude");
}

#[test]
fn an_optional_check_is_enforced_only_if_it_passes_on_the_base() {
    let project = Project::new();
    project.settings(
        "checks.types = { run = 'false', optional = true }\nchecks.lint = { run = 'test ! -e ugly', optional = true }",
    );
    project.approve("tickets: [{ id: a, run: touch a }, { id: ugly, run: touch ugly }]");
    project.mission("run").exits(3).says("check lint failed");
    assert_eq!(project.tickets(), "a:completed ugly:failed");
    project.ok("git mission skip ugly; git mission run");
    for query in ["status", "review"] {
        project.mission(query).says("not enforced, as it already fails on the base: check types");
    }
}

#[test]
fn a_verify_is_enforced_even_if_an_optional_check_has_its_command() {
    let project = Project::new();
    project.settings("checks.lint = { run = 'test -e tidy', optional = true }");
    project.approve("tickets: { id: a, run: touch a, verify: test -e tidy }");
    project.mission("run").exits(3).says("verify a failed");
}

#[test]
fn a_run_skips_the_checks_that_it_cannot_affect_and_validation_runs_all() {
    let project = Project::new();
    project.commit("api/name", "api\n");
    project.commit("web/name", "web\n");
    project.settings(
        "checks.api = { run = 'test ! -e ../web/broken && cat name', directory = 'api', paths = 'api' }
         checks.web = { run = 'cat name', directory = './web/', paths = ['!/api/'] }",
    );
    project.approve("tickets: { id: a, run: touch web/broken }");
    project.mission("run").exits(3).says("passed 1 check; its change cannot affect 1 more");
    let evidence = &project.json("show a")["runs"][0]["evidence"];
    assert_eq!((evidence[1]["output"].as_str(), evidence[2].is_null()), (Some("web\n"), true));
    project.mission("status").says("Validation failed: check api failed");
}

#[test]
fn a_worker_is_told_where_each_check_runs_and_which_are_optional() {
    let project = Project::new();
    project.commit("web/name", "web\n");
    project.worker(
        "cp $MISSION_PROMPT $SIGNALS/prompt; touch a",
        "checks.lint = { run = 'cat name', directory = 'web', optional = true }",
    );
    project.complete("tickets: { id: a, title: A }");
    let expected = "# Only if it passes without your change:\n    cd ./web || exit; cat name";
    assert!(project.signalled("prompt").contains(expected), "{}", project.signalled("prompt"));
}

#[test]
fn a_negation_on_the_first_line_of_a_check_with_a_directory_counts() {
    let project = Project::new();
    project.commit("web/name", "web\n");
    project.settings(r#"checks.test = { run = "! grep broken name\ntrue", directory = "web" }"#);
    project.approve("tickets: { id: a, run: echo broken > web/name }");
    project.mission("run").exits(3).says("set back: check test failed");
}

#[test]
fn a_directory_outside_the_repository_is_refused() {
    let project = Project::new();
    project.settings("checks.test = { run = 'true', directory = '../other' }");
    project.mission("doctor").exits(1).says("directory `../other` is outside the repository");
}

#[test]
fn doctor_names_a_directory_that_is_not_committed() {
    let project = Project::new();
    project.settings("checks.test = { run = 'true', directory = 'Web' }");
    project.mission("doctor").exits(1).says("check test runs in `Web`, which is not committed");
}

#[test]
fn doctor_and_new_name_a_missing_program() {
    let project = Project::new();
    project.settings("lanes.setup = 'no-such-installer sync'\nchecks.test = 'CI=1 no-such-runner --all'");
    for output in [project.mission("doctor").exits(1), project.propose("tickets: { id: a, run: touch a }").exits(0)] {
        output.says("setup runs `no-such-installer`, which is not on PATH").says("check test runs `no-such-runner`");
    }
}

#[test]
fn doctor_runs_setup_and_every_check_on_the_base() {
    let project = Project::new();
    project.settings(
        "lanes = { setup = 'touch ready', teardown = 'touch $SIGNALS/down' }
         checks.lint = { run = 'false', optional = true }
         checks.test = 'test -e ready -a ! -e $SIGNALS/break || { echo No module named x; false; }'",
    );
    project.mission("doctor --checks").exits(0).says("check test passed").says("so it will not be enforced");
    assert!(project.outside("signals/down").exists());
    project.signal("break");
    project.mission("doctor --checks").exits(1).says("No module named x").says("have `lanes.setup` produce it");
    assert_eq!(project.ok("git for-each-ref refs/missions; git status --short"), "");
}

#[test]
fn new_warns_of_uncommitted_changes() {
    let project = Project::new();
    project.write(".mission/config.toml", "");
    assert!(!project.propose("tickets: { id: a, run: touch a }").exits(0).err.contains("uncommitted"));
    project.ok("echo edit >> README; touch new");
    project.mission("new --file ../plan.yaml").exits(0).says("will not see the uncommitted changes to README and new");
}

#[test]
fn status_shows_the_redacted_output_of_a_check_that_hangs() {
    let mut project = Project::new();
    project.variables.push(("API_TOKEN".to_owned(), "QXZJ-KQXZ-JKQX".to_owned()));
    project.allow_variable("API_TOKEN");
    let verify = format!("echo connecting with $API_TOKEN; printf Password:; {}", until("go"));
    project.approve(&format!("tickets: {{ id: a, run: touch a, verify: '{verify}' }}"));
    let runner = project.background("run");
    wait_until("status shows the output", || project.mission("status").out.contains("│ Password:"));
    assert_eq!(project.json("status")["output"][0]["tail"], "connecting with [redacted]\nPassword:");
    project.signal("go");
    runner.finish().exits(0);
    assert_eq!(project.json("status")["output"], serde_json::json!([]));
}
