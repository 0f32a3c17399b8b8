//! Which variables, registry settings and logins each job gets.

use super::run_in_each_mode;
use crate::support::{Project, leftovers, until, wait_until, write};

/// Returns the names of the variables in the dump `name` whose value has the word `sentinel`.
fn list_secret_names(project: &Project, name: &str) -> String {
    let dump = project.signalled(name);
    let lines = dump.lines().filter(|line| line.contains("sentinel"));
    let mut names: Vec<&str> = lines.map(|line| line.split('=').next().unwrap()).collect();
    names.sort_unstable();
    names.join(" ")
}

#[test]
fn a_secret_variable_reaches_only_the_job_that_needs_it() {
    const VARIABLES: &str = "AWS_SECRET_ACCESS_KEY=sentinel-1 STRIPE_KEY=sentinel-2 DATABASE_URL=postgres://a:sentinel-3@db/a \
        GITHUB_TOKEN=sentinel-4 GITLAB_TOKEN=sentinel-5 NPM_TOKEN=sentinel-6 PIP_INDEX_URL=https://me:sentinel-7@m.example/simple \
        ANTHROPIC_API_KEY=sentinel-8 OPENAI_API_KEY=sentinel-9 COPY=prefix-sentinel-2 https_proxy=http://me:sentinel-0@127.0.0.1:9";
    run_in_each_mode(|project| {
        project.worker(
            ": claude; env > $SIGNALS/worker; date +%N >> a",
            "sandbox.env = ['GITHUB_TOKEN']\nlanes.setup = 'env > $SIGNALS/setup'\nchecks.dump = 'env > $SIGNALS/check'",
        );
        project.approve("tickets: { id: a, title: A }");
        project.ok(&format!("{VARIABLES} TOKENIZERS_PARALLELISM=false git mission run"));
        assert_eq!(list_secret_names(&project, "setup"), "GITHUB_TOKEN NPM_TOKEN PIP_INDEX_URL https_proxy");
        assert_eq!(list_secret_names(&project, "worker"), "ANTHROPIC_API_KEY GITHUB_TOKEN https_proxy");
        assert_eq!(list_secret_names(&project, "check"), "GITHUB_TOKEN https_proxy");
        for kept in ["PIP_INDEX_URL=https://m.example/simple", "TOKENIZERS_PARALLELISM=false"] {
            assert!(project.signalled("worker").contains(kept), "{kept}");
        }
    });
}

#[test]
fn an_agent_gets_cloud_credentials_only_if_it_uses_that_cloud() {
    for (switch, expected) in [
        ("", ""),
        ("CLAUDE_CODE_USE_BEDROCK=1", "AWS_SECRET_ACCESS_KEY aws_file"),
        ("CLAUDE_CODE_USE_VERTEX=1", "google_file"),
    ] {
        run_in_each_mode(|project| {
            write(&project.outside("home/.aws/credentials"), "aws_file=sentinel-1\n");
            write(&project.outside("keys/google.json"), "google_file=sentinel-2\n");
            let path = project.outside("keys/google.json").display().to_string();
            project.worker(
                &format!(": claude; (env; cat ~/.aws/credentials {path} || true) > $SIGNALS/worker; touch a"),
                "",
            );
            project.approve("tickets: { id: a, title: A }");
            project.ok(&format!(
                "{switch} AWS_SECRET_ACCESS_KEY=sentinel-3 GOOGLE_APPLICATION_CREDENTIALS={path} git mission run"
            ));
            assert_eq!(list_secret_names(&project, "worker"), expected);
        });
    }
}

#[test]
fn setup_gets_a_registrys_login_and_workers_only_its_address_and_certificate() {
    run_in_each_mode(|project| {
        let npmrc = format!("registry=https://m.example/\ncafile={}\n", project.outside("home/certs/ca.pem").display());
        write(&project.outside("home/certs/ca.pem"), "certificate\n");
        write(&project.outside("home/.npmrc"), &format!("\u{feff}{npmrc}//m.example/:_authToken=sentinel-1\n"));
        write(&project.outside("home/.netrc"), "machine m.example login me password sentinel-2\n");
        project.worker(
            "cat ~/.npmrc $(sed -n s/cafile=//p ~/.npmrc) > $SIGNALS/worker; grep -rs sentinel ~/.. ~/.cargo/ >> $SIGNALS/worker || touch a",
            "lanes.setup = 'cat ~/.npmrc ~/.netrc | tee $SIGNALS/setup; test -e $SIGNALS/mended'",
        );
        project.approve("tickets: { id: a, title: A }");
        let output = project.mission("run").exits(3).says("_authToken=[redacted]").says("password [redacted]");
        assert!(!output.err.contains("sentinel") && project.signalled("setup").matches("sentinel").count() == 2);
        project.signal("mended");
        project.ok("git mission retry a; git mission run");
        assert_eq!(project.signalled("worker"), format!("{npmrc}certificate"));
    });
}

#[test]
fn a_login_that_one_job_or_the_user_replaces_is_the_one_that_all_see() {
    run_in_each_mode(|project| {
        let login = project.outside("home/.codex/auth.json");
        write(&login, r#"{"refresh_token": "first-111"}"#);
        write(&project.outside("home/.codex/sessions/other-project.jsonl"), "private");
        write(&project.outside("home/.claude/.credentials.json"), "private");
        let script = format!(
            r#": codex; cd ~/.codex; ! cat sessions/* ~/.claude/.credentials.json || exit 1
            wait_for() {{ until grep -q $1 auth.json; do sleep 0.02; done; touch $SIGNALS/$MISSION_TICKET-$1; }}
            refresh() {{ echo "{{\"refresh_token\": \"$1\"}}" > new; mv new auth.json; }}
            wait_for first
            if test $MISSION_TICKET = a; then {}; refresh second-222; fi
            wait_for second; wait_for third
            if test $MISSION_TICKET = a; then {}; refresh last-444; cat auth.json; fi
            touch $OLDPWD/$MISSION_TICKET"#,
            until("b-first"),
            until("b-third"),
        );
        project.worker(
            &script,
            "attempts = 1\nchecks.blind = '! cat ~/.codex/auth.json ~/../agents/codex/.codex/auth.json | grep token'",
        );
        project.approve("tickets: [{ id: a, title: A }, { id: b, title: B }]");
        let runner = project.background("run -j2");
        project.wait_for("b-second");
        wait_until("the user has it", || std::fs::read_to_string(&login).unwrap().contains("second"));
        project.ok(r#"cd ~/.codex; echo '{"refresh_token": "third-333"}' > new; mv new auth.json"#);
        runner.finish().exits(0);
        assert!(std::fs::read_to_string(&login).unwrap().contains("last-444"));
        assert!(project.json("show a").to_string().contains(r#"refresh_token\": \"[redacted]"#));
    });
}

#[test]
fn a_job_cannot_lead_the_copy_of_a_login_to_another_file() {
    run_in_each_mode(|project| {
        write(&project.outside("home/.codex/auth.json"), r#"{"token": "first-111"}"#);
        write(&project.outside("home/private.json"), r#"{"token": "sentinel"}"#);
        project.worker(
            &format!(": codex; ln -sf {} ~/.codex/auth.json; touch a", project.outside("home/private.json").display()),
            "",
        );
        project.complete("tickets: { id: a, title: A }");
        assert_eq!(
            project.ok("cat ~/.codex/auth.json ~/private.json"),
            r#"{"token": "first-111"}{"token": "sentinel"}"#
        );
    });
}

#[test]
fn a_login_that_a_lane_has_from_another_account_replaces_nothing() {
    let project = Project::new();
    for account in ["work", "personal"] {
        write(&project.outside(&format!("home/{account}/auth.json")), &format!(r#"{{"account": "{account}"}}"#));
    }
    project.worker(": codex; cp ~/.codex/auth.json $SIGNALS/login; test -e $SIGNALS/go; touch a", "attempts = 1");
    project.approve("tickets: { id: a, title: A }");
    project.sh("CODEX_HOME=~/personal git mission run").exits(3);
    project.signal("go");
    project.ok("git mission retry a; CODEX_HOME=~/work git mission run");
    assert_eq!([project.signalled("login"), project.ok("cat ~/work/auth.json")], [r#"{"account": "work"}"#; 2]);
}

#[test]
fn a_copy_of_a_login_is_still_a_secret_to_the_next_process() {
    let project = Project::new();
    write(&project.outside("home/.codex/auth.json"), r#"{"refresh_token": "sentinel-123"}"#);
    project.worker(": codex; cp ~/.codex/auth.json login.json; touch $SIGNALS/busy; exec sleep 600", "");
    project.publish();
    project.approve("tickets: { id: a, title: A }");
    let runner = project.background("run");
    project.wait_for("busy");
    runner.signal("KILL");
    runner.finish();
    wait_until("its work is saved", || project.mission("clean").out.contains("saved the work"));
    project.sync();
    assert!(!project.ok("git -C ../origin cat-file --batch-all-objects --batch").contains("sentinel-123"));
}

#[test]
fn a_script_in_the_repository_gets_the_login_of_the_agent_that_it_starts() {
    let project = Project::new();
    write(&project.outside("home/.codex/auth.json"), "login");
    project.commit("tools/agent.sh", ": codex exec; cmp ~/.codex/auth.json expected && touch a");
    project.commit("expected", "login");
    project.settings("workers.script.command = 'sh tools/agent.sh'");
    project.complete("tickets: { id: a, title: A }");
}

#[test]
fn an_agent_that_loses_the_race_to_refresh_goes_on_with_the_new_login() {
    let project = Project::new();
    write(&project.outside("home/.codex/auth.json"), r#"{"refresh_token": "first-111"}"#);
    project.agent(
        r#": codex; if grep -q second ~/.codex/auth.json; then touch a; finish; exit; fi
        echo '{"refresh_token": ""}' > ~/.codex/auth.json; touch $SIGNALS/refused
        printf '{"id":%s,"error":{"code":-32603,"message":"The session could not be refreshed"}}\n' $id"#,
        "backoff = '20ms'",
    );
    project.approve("tickets: { id: a, title: A }");
    let runner = project.background("run");
    project.wait_for("refused");
    wait_until("the job has ended", || leftovers(&project).iter().all(|process| !process.contains("bin/agent")));
    assert_eq!(project.ok("cat ~/.codex/auth.json"), r#"{"refresh_token": "first-111"}"#);
    project.ok(r#"echo '{"refresh_token": "second-222"}' > ~/.codex/auth.json"#);
    runner.finish().exits(0).says("another process has refreshed its login");
    assert_eq!(project.listed("runs", &["attempt"]), "1");
}
