//! The files that `ci init` writes, under the programs that lint and run them.

use super::assert_unseen;
use super::hosted::{hosted, squash};
use super::stand_in::{StandIn, TOKEN};
use crate::installed;
use crate::support::{Project, write};

/// A job's checkout, once a plan has been merged.
fn with_a_merged_plan(kind: &str) -> (Project, StandIn) {
    let (mut project, forge) = hosted(kind);
    project.mission("ci init").exits(0);
    project.ok("git add . && git commit -qm CI && git push -q");
    project.propose("tickets: [{ id: greet, title: Greet }, { id: bow, title: Bow }, { id: last, needs: [greet, bow], run: touch last }]").exits(0);
    project.mission("plan --pr").exits(0);
    squash(&project, &forge, 0);
    project.ok("git clone -q --depth 1 $(git config remote.origin.url) ../job");
    project.variables.clear();
    (project.beside("job"), forge)
}

#[track_caller]
fn assert_delivered(job: &Project, forge: &StandIn) {
    let pull = forge.state().pulls[1].clone();
    assert_eq!((pull.is_a_draft, job.beside("origin").files(&pull.branch)), (true, "bow greet last".into()));
    assert_unseen(job, TOKEN);
}

#[test]
fn the_workflows_pass_actionlint_with_every_agent() {
    let project = Project::new();
    project.settings("worker = 'claude'\nlead = 'codex'\nreviewer = 'gemini'");
    for kind in ["github", "gitea"] {
        let path = project.ok(&format!("git mission ci init {kind} --runners 8 --install \"echo 'a: b' # c\""))[6..]
            .to_owned();
        // Gitea needs the older actions, which GitHub has retired.
        let allowed = if kind == "gitea" { "-ignore 'is too old'" } else { "" };
        project.ok(&format!(
            "'{}' {allowed} {path} && grep -q GEMINI_API_KEY {path}",
            installed("actionlint/bin/actionlint").display()
        ));
    }
    project.mission("ci init github").exits(1).says("is there already");
    project.write(".gitlab-ci.yml", "own: { script: make }");
    project.mission("ci init gitlab").exits(0).says("include: .gitlab/mission.yml");
}

#[test]
fn act_runs_a_mission_with_the_github_workflow() {
    let (job, forge) = with_a_merged_plan("github");
    // These two actions are on GitHub. Their stand-ins take the same inputs.
    let clone = format!("git clone -q --depth 1 -b ${{{{ inputs.ref }}}} file://{} .", job.outside("origin").display());
    let actions = [
        ("checkout", "ref: {}, persist-credentials: {}", &*clone),
        (
            "upload-artifact",
            "name: {}, path: {}, if-no-files-found: {}, retention-days: {}",
            "touch $SIGNALS/${{ inputs.name }}",
        ),
    ];
    let mut script = format!(
        "ACT_DISABLE_VERSION_CHECK=1 '{}' workflow_dispatch -P ubuntu-latest=-self-hosted --container-daemon-socket - \
         --no-cache-server --no-skip-checkout --artifact-server-addr 127.0.0.1 -s GITHUB_TOKEN={TOKEN}",
        installed("act/bin/act").display()
    );
    for (name, inputs, step) in actions {
        let action =
            format!("inputs: {{ {inputs} }}\nruns: {{ using: composite, steps: [{{ shell: sh, run: '{step}' }}] }}");
        write(&job.outside(name).join("action.yml"), &action);
        script += &format!(" --local-repository actions/{name}@v7='{}'", job.outside(name).display());
    }
    write(&job.outside("event.json"), r#"{ "repository": { "private": true } }"#);
    job.sh(&format!("{script} --eventpath ../event.json")).exits(0).says("Summary - # Test");
    job.wait_for("transcripts-2");
    assert_delivered(&job, &forge);
    forge.assert_is_like_github(&job);
}

#[test]
fn gitlab_ci_local_runs_a_mission_with_the_gitlab_pipeline() {
    let (job, forge) = with_a_merged_plan("gitlab");
    job.ok("ln -s origin ../origin.git && git remote set-url origin https://gitlab-ci-token:job-QXZJ-token@gitlab.invalid/o/r.git");
    job.ok("echo job-QXZJ-token | sed 's/.*/[x]\\ny=&/' > ../job.conf && git config include.path $PWD/../job.conf");
    let variables = [
        format!("CI_PROJECT_URL=file://{}", job.outside("origin").display()),
        format!("GITLAB_TOKEN={TOKEN}"),
        "CI_JOB_TOKEN=job-QXZJ-token".to_owned(),
        "CI_REPOSITORY_URL=https://gitlab-ci-token:job-QXZJ-token@gitlab.invalid/o/r.git".to_owned(),
        "CI_PIPELINE_SOURCE=web".to_owned(),
    ];
    let path = format!("PATH='{}':'{}':$PATH", installed("node/bin").display(), installed("rsync/bin").display());
    let (program, variables) =
        (installed("node_modules/.bin/gitlab-ci-local"), variables.map(|it| format!("--variable {it}")).join(" "));
    job.ok(&format!("{path} '{}' --force-shell-executor --shell-isolation {variables}", program.display()));
    assert_delivered(&job, &forge);
    assert_unseen(&job, "job-QXZJ-token");
    assert!(!job.outside("job.conf").exists());
    assert!(job.ok("cat mission-report.md").contains("Greet"));
}

#[test]
fn the_release_workflow_passes_actionlint_and_a_job_installs_what_it_publishes() {
    let project = Project::new();
    let workflow = concat!(env!("CARGO_MANIFEST_DIR"), "/.github/workflows/release.yml");
    project.ok(&format!("'{}' '{workflow}'", installed("actionlint/bin/actionlint").display()));
    project.settings("worker = 'claude'");
    let path = project.ok("git mission ci init github")[6..].to_owned();
    let line = project.ok(&format!("grep -m1 -o '\"command -v git-mission.*' {path}"));
    let install: String = serde_json::from_str(&line).unwrap();
    project.ok(&format!(
        "mkdir -p ../releases/v1; mv ../bin/git-mission ../releases/v1/git-mission-$(uname -s)-$(uname -m)
         GIT_MISSION_SOURCE=file://$PWD/../releases/v1; {}; git mission --version",
        install.replace("/usr/local/bin", "../bin")
    ));
}
