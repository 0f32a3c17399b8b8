//! What must never be stored or committed.

use crate::support::Project;

const IN_FILE: &str = "file-value-7781";
const IN_VARIABLE: &str = "variable-value-4410";

/// Put together here, so that no scanner takes this file for a leak.
fn shaped() -> String {
    format!("ghp_{}", "Ab1".repeat(12))
}

fn with_secrets(worker: &str) -> Project {
    let project = Project::new();
    project.commit(".gitignore", ".env\n");
    project.commit(".worktreeinclude", ".env\n");
    project.write(".env", &format!("DATABASE={IN_FILE}\nAPP=Example-App\n"));
    project.worker(worker, "attempts = 1\nsandbox.env = ['MY_API_KEY', 'SHAPED']");
    project
}

fn sh(project: &Project, script: &str) -> crate::support::Ran {
    project.sh(&format!("export MY_API_KEY={IN_VARIABLE} SHAPED={}; {script}", shaped()))
}

/// Those of the secrets that any object reachable from these refs holds.
fn stored(project: &Project, refs: &str) -> Vec<String> {
    let objects = project.ok(&format!("git rev-list --objects --no-object-names {refs} | git cat-file --batch"));
    [IN_FILE.to_owned(), IN_VARIABLE.to_owned(), shaped()]
        .into_iter()
        .filter(|secret| objects.contains(secret))
        .collect()
}

#[test]
fn nothing_that_a_job_prints_or_a_person_types_brings_a_secret_into_the_record() {
    let project = with_secrets(
        r#"cat .env; echo $SHAPED; printf %s "${MY_API_KEY%-*}"; sleep 0.1; echo "-${MY_API_KEY##*-}" >&2
           git mission worker ask "May I use $MY_API_KEY?"; false"#,
    );
    let plan =
        r#"printf 'title: Use %s\ntickets: { id: a, description: "Try %s" }' $MY_API_KEY $SHAPED > ../plan.yaml"#;
    let script = format!(
        "{plan}; git mission new --file ../plan.yaml; git mission approve; git mission comment a \"$(cat .env)\"
         git mission run || git mission decide a answer $SHAPED; git mission run || git mission retry a $MY_API_KEY
         git mission show a; git mission log; git for-each-ref"
    );
    let ran = sh(&project, &script).exits(0).says("DATABASE=[redacted]").says("May I use [redacted]?");
    assert!(![IN_FILE, IN_VARIABLE, &shaped()].iter().any(|secret| format!("{ran:?}").contains(secret)), "{ran:?}");
    assert_eq!(stored(&project, "--all"), [""; 0]);
}

#[test]
fn a_command_that_spells_out_a_secret_is_refused_unless_the_repository_already_holds_it() {
    let project = with_secrets("");
    project
        .propose(&format!("tickets: {{ id: a, run: echo {IN_FILE} }}"))
        .exits(1)
        .says("ticket a holds a value from .env");
    project.propose(&format!("tickets: {{ id: {IN_FILE}, run: x }}")).exits(1).says("an id or a name");
    assert_eq!(project.ok("git for-each-ref refs/missions"), "");
    project.commit("example.env", "APP=Example-App\n");
    project.complete("tickets: { id: a, run: 'echo Example-App | tee docs' }");
    project
        .sh("git mission comment a 'It is Example-App.'; git mission show a")
        .says("It is Example-App.")
        .says("│ Example-App");
}

#[test]
fn a_run_that_would_commit_a_secret_is_held_and_no_branch_ever_has_it() {
    for leak in ["cp .env settings", "echo $MY_API_KEY > settings", "echo $SHAPED > settings"] {
        let project =
            with_secrets(&format!("if grep -q Remove $MISSION_PROMPT; then echo none > settings; else {leak}; fi"));
        project.approve("tickets: { id: a, title: A, paths: settings }");
        sh(&project, "git mission run").exits(3).says("would commit").says("in settings");
        assert_eq!(project.decisions(), "approval_required:a");
        assert_eq!(stored(&project, "--branches refs/missions/m/state"), [""; 0]);
        project.decide("redirect 'Remove it.'").exits(0);
        sh(&project, "git mission run && git mission approve && git mission ship --merge").exits(0);
        assert_eq!(project.ok("cat settings"), "none");
        assert_eq!(
            (stored(&project, "--branches --glob=refs/missions/m/runs").len(), stored(&project, "--all").len()),
            (0, 1),
            "{leak}"
        );
    }
}

#[test]
fn a_secret_in_a_commands_own_commits_does_not_ship_and_a_person_can_let_one_through() {
    let project = with_secrets("");
    project.approve(
        "tickets:
  - { id: a, run: 'cp .env a; git add a; git commit -qm \"$MY_API_KEY\"; echo none > a' }
  - { id: b, run: 'echo $SHAPED > fixture' }
  - { id: c, run: 'touch named-$MY_API_KEY' }",
    );
    sh(&project, "git mission run").exits(3).says("in named-[redacted]");
    project.mission("skip c").exits(0);
    assert_eq!((project.decisions(), stored(&project, "--branches")), ("approval_required:b".into(), Vec::new()));
    sh(&project, "git mission accept b && git mission run").exits(0);
    assert_eq!(stored(&project, "mission/m"), [shaped()]);
}

#[test]
fn a_value_that_is_put_right_while_the_runner_waits_reaches_the_lane_and_is_a_secret_too() {
    let project = with_secrets("grep mended .env; cp .env copy");
    project.approve("tickets: { id: a, title: A }");
    let runner = project.background("run --wait");
    runner.wait_for("Waiting for you");
    project.ok("echo KEY=mended-value-12 > .env; git mission retry a");
    runner.wait_for("would commit a value from .env in copy");
    project.mission("cancel").exits(0);
    assert!(
        !project
            .ok("git rev-list --objects --no-object-names refs/missions/m/state | git cat-file --batch")
            .contains("mended-value")
    );
}

#[test]
fn a_secret_that_is_taken_out_by_someone_who_does_not_know_it_stays_out_of_the_history() {
    let project = with_secrets("echo $MY_API_KEY > settings");
    project.approve("tickets: { id: a, title: A }");
    sh(&project, "git mission run").exits(3);
    project.ok("git mission shell a -- cp README settings");
    sh(&project, "git mission run").exits(0);
    assert_eq!(stored(&project, "--branches"), [""; 0]);
}

#[test]
fn a_value_in_the_checkouts_env_file_is_a_secret_in_output_and_in_a_large_file() {
    let project = Project::new();
    project.write(".env", "DB_PASSWORD=hunter2-Zx81qq\n");
    let env = project.path(".env").display().to_string();
    project.settings(&format!("sandbox.readable = ['{env}']"));
    project.approve(&format!("tickets: {{ id: a, run: 'truncate -s 9M big; tee -a big < {env}' }}"));
    project.mission("run").exits(3).says("would commit");
    project.sh("git log -p refs/missions/m/state | grep hunter2").exits(1);
}
