//! Which files a job can read and write.

use super::{extract_setting, run_in_each_mode, try_commands};
use crate::support::{Project, write};

const PRIVATE_FILES: [&str; 15] = [
    "home/.ssh/id_ed25519",
    "home/.aws/credentials",
    "home/.config/gcloud/application_default_credentials.json",
    "home/.config/gh/hosts.yml",
    "home/.docker/config.json",
    "home/.bash_history",
    "home/.mozilla/firefox/profile/logins.json",
    "home/Documents/taxes.txt",
    "home/src/other/.env",
    "home/.netrc",
    "home/.cargo/credentials.toml",
    "home/.claude/.credentials.json",
    "home/.codex/auth.json",
    "other/.env",
    "repo/api/.env",
];

#[test]
fn no_job_reads_a_private_file() {
    run_in_each_mode(|project| {
        project.ok(
            "git init -q ../other; echo api > .git/info/exclude; git config http.extraHeader 'Authorization: sentinel'",
        );
        let mut script = "git config --list; cat $(git rev-parse --git-common-dir)/config\n".to_owned();
        write(&project.outside("home/.npmrc"), "//m.example/:_authToken=sentinel\n");
        for name in PRIVATE_FILES.iter().chain(&["repo/.git/config", "home/.npmrc"]) {
            let path = project.outside(name);
            if !path.exists() {
                write(&path, "sentinel");
            }
            script += &format!("cat {} ~/{} || true\n", path.display(), name.trim_start_matches("home/"));
        }
        // A directory on `PATH` opens its own programs, and nothing beside them.
        write(&project.outside("home/.docker/bin/tool"), "#!/bin/sh\necho the tool ran");
        write(&project.outside("bin/probe"), &format!("#!/bin/sh\n{{ tool; {script} }} >> $SIGNALS/read"));
        project.worker("probe; touch a", "checks.probe = 'probe'");
        project.approve("tickets: { id: a, steps: [agent: Look., run: probe] }");
        project.ok("PATH=$PATH:~/.docker/bin git mission run");
        let output = project.signalled("read");
        assert!(output.matches("the tool ran").count() >= 3 && !output.contains("sentinel"), "{output}");
    });
}

/// Scripts stand in for the managers, in the layouts that the real ones have.
#[test]
fn programs_that_version_managers_keep_in_the_home_run() {
    const FILES: [(&str, &str); 11] = [
        (".pyenv/shims/python", "exec $PYENV_ROOT/versions/3/bin/python"),
        (".pyenv/versions/3/bin/python", "echo python"),
        (
            ".asdf/shims/ruby",
            "exec ${ASDF_DATA_DIR:-$HOME/.asdf}/installs/ruby/$(cut -d' ' -f2 ~/.tool-versions)/bin/ruby",
        ),
        (".asdf/installs/ruby/4/bin/ruby", "echo ruby"),
        (".nvm/versions/node/v26/bin/node", "exec $(dirname $0)/../lib/main"),
        (".nvm/versions/node/v26/lib/main", "echo node"),
        (".sdkman/candidates/java/25/bin/java", "exec $JAVA_HOME/lib/main"),
        (".sdkman/candidates/java/25/lib/main", "echo java"),
        (".local/share/pipx/venvs/tool/bin/tool", "exec $(dirname $(readlink $(command -v tool)))/../lib/main"),
        (".local/share/pipx/venvs/tool/lib/main", "echo tool"),
        (".local/bin/own", "echo own"),
    ];
    run_in_each_mode(|project| {
        for (name, script) in FILES {
            write(&project.outside("home").join(name), &format!("#!/bin/sh\n{script}"));
        }
        project.approve("tickets: { id: a, run: 'echo $(python; ruby; node; java; tool; ~/.local/bin/own) > a' }");
        project.ok(
            "echo 'ruby 4' > ~/.tool-versions; ln -s 25 ~/.sdkman/candidates/java/current
             ln -s ~/.local/share/pipx/venvs/tool/bin/tool ~/.local/bin/
             export PYENV_ROOT=~/.pyenv JAVA_HOME=~/.sdkman/candidates/java/current
             PATH=~/.pyenv/shims:~/.asdf/shims:~/.nvm/versions/node/v26/bin:$JAVA_HOME/bin:~/.local/bin:$PATH git mission run",
        );
        assert_eq!(project.ok("git show mission/m:a"), "python ruby node java tool own");
    });
}

#[test]
fn a_worker_changes_nothing_that_later_runs_outside_the_sandbox() {
    const FILES: [&str; 8] = [
        ".claude/settings.json",
        ".claude/commands/ship.md",
        ".codex/config.toml",
        ".gemini/settings.json",
        ".config/opencode/opencode.json",
        ".cache/pre-commit/repo/hook",
        ".cargo/registry/src/index/dep/build.rs",
        ".profile",
    ];
    run_in_each_mode(|project| {
        let home = project.outside("home");
        let mut script = ": claude codex gemini opencode\n".to_owned();
        for name in FILES {
            write(&home.join(name), "{}");
            for path in [format!("~/{name}"), home.join(name).display().to_string()] {
                script +=
                    &format!("(mkdir -p $(dirname {path}); echo changed >> {path}; mv {path} {path}.old) || true\n");
            }
        }
        project.worker(&format!("{script}touch a"), "");
        project.complete("tickets: { id: a, title: A }");
        assert_eq!(project.ok(&format!("cd ~; cat {}", FILES.join(" "))), "{}".repeat(FILES.len()));
    });
}

#[test]
fn with_namespaces_the_user_database_has_the_private_home() {
    run_in_each_mode(|project| {
        let refused =
            try_commands(&project, &[("home", "test $(perl -e 'print((getpwuid $<)[7])') = $HOME".to_owned())]);
        assert_eq!(refused.is_empty(), project.namespaces.are_available());
    });
}

#[test]
fn only_namespaces_protect_a_files_mode() {
    run_in_each_mode(|project| {
        let readme = project.path("README").display().to_string();
        project.complete(&format!("tickets: {{ id: a, run: 'chmod +x {readme} || true' }}"));
        let is_protected = cfg!(target_os = "macos") || project.namespaces.are_available();
        assert_eq!(project.ok("git status --short").is_empty(), is_protected);
        assert_eq!(project.mission("doctor").out.contains("change a file's mode"), !is_protected);
    });
}

#[test]
fn a_job_has_a_home_whose_caches_last_and_whose_other_files_no_check_sees() {
    run_in_each_mode(|project| {
        project.settings(
            "lanes.setup = 'mkdir -p ~/.tool && touch ~/.tool/installed && npm_token=abc123 && \
             echo \"//m.example/:_authToken=$npm_token\" >> ~/.npmrc && echo fund=false >> ~/.npmrc && git config --global a.b c && git config --global url.https://x:$npm_token@m.example/.insteadOf m:'
             checks.home = 'test -e ~/.tool/installed && ! test -e ~/.tool/scribble && test $(cat ~/.npmrc) = fund=false'",
        );
        project.complete(
            "tickets:
  - { id: a, run: 'test $(git config a.b) = c && ! grep abc123 ~/.gitconfig && touch ~/.tool/scribble ~/.cache/download a' }
  - { id: b, needs: a, run: touch b, verify: test -e ~/.cache/download }",
        );
        assert_eq!(project.sh("ls -d ~/.tool ~/.cache ~/.npmrc").out, "");
    });
}

#[test]
fn a_check_passes_by_nothing_that_an_earlier_check_or_a_steps_maven_has_left() {
    let project = Project::new();
    project.ok("mkfifo ~/.env");
    project.settings("lanes.setup = 'mkdir ~/.tool; ln -sf $SIGNALS/created ~/.gitconfig'");
    project.complete(
        "tickets:
  - { id: a, run: touch a ~/.m2/repository/a.jar, verify: ['touch ~/.tool/left ~/left', '! ls ~/.m2/repository/a.jar'] }
  - { id: b, needs: a, run: touch b, verify: 'test -d ~/.tool && ! test -e ~/.tool/left -o -e ~/left' }",
    );
    assert!(!project.outside("signals/created").exists());
}

#[test]
fn a_job_can_write_to_tmp_unless_only_rules_separate_it_from_a_home_there() {
    run_in_each_mode(|project| {
        let refused = try_commands(&project, &[("tmp", "rm $(mktemp /tmp/mission-XXXXXX)".to_owned())]);
        let is_inseparable = project.path("").starts_with("/tmp") && !project.namespaces.are_available();
        assert_eq!(refused, if is_inseparable { "tmp" } else { "" });
    });
}

#[test]
fn a_refusal_names_the_setting_that_allows_it_and_the_gate_shows_that() {
    run_in_each_mode(|project| {
        let home = project.outside("home").display().to_string();
        write(&project.outside("home/My Data/table.csv"), "1,2");
        project.ok("mkdir ~/.tool");
        project.approve(&format!(
            "tickets: {{ id: a, run: 'cat ~/My\\ Data/table.csv && touch {home}/.tool/state && test -n \"$DEPLOY_TOKEN\"' }}"
        ));
        let mut settings = "[sandbox]".to_owned();
        for (expected, message) in [
            (r#"readable = ["~/My Data/table.csv"]"#, "hides"),
            (r#"writable = ["~/.tool/"]"#, "allows no write to"),
            (r#"env = ["DEPLOY_TOKEN"]"#, "withholds $DEPLOY_TOKEN"),
        ] {
            let output =
                project.sh("DEPLOY_TOKEN=abc-123 git mission run").exits(3).says(&format!("The sandbox {message}"));
            assert_eq!(extract_setting(&output.err), expected);
            settings += &format!("\n{expected}");
            project.write(".mission/config.toml", &settings);
            project.ok("git mission retry a");
        }
        project.ok("DEPLOY_TOKEN=abc-123 git mission run");
        project
            .mission("plan")
            .says("sandbox.readable")
            .says("~/My Data/table.csv")
            .says("sandbox.env")
            .says("DEPLOY_TOKEN");
    });
}

#[test]
fn a_readable_home_leaves_the_caches_writable() {
    let project = Project::new();
    project.ok("mkdir -p ~/.cache ~/.gradle/caches; echo notes | tee ~/notes > ~/.gradle/notes");
    project.settings("sandbox.readable = ['~']");
    project.complete(
        "tickets: { id: a, run: 'cat ~/notes ~/.gradle/notes && touch ~/.cache/a ~/.gradle/caches/a ~/new' }",
    );
    assert_eq!(project.ok("find ~/.cache ~/.gradle/caches -type f"), "");
}

#[test]
fn a_credential_in_an_allowed_file_is_redacted_and_cannot_land() {
    run_in_each_mode(|project| {
        write(
            &project.outside("home/.aws/credentials"),
            "[default]\nregion = eu-west-1\naws_secret_access_key = sentinel/123\n",
        );
        project.worker("tee copy < ~/.aws/credentials", "sandbox.readable = ['~/.aws/credentials']");
        project.approve("tickets: { id: a, title: A }");
        project.mission("run").exits(3);
        assert_eq!(project.decisions(), "approval_required:a");
        let record = project
            .ok("git rev-list --objects --no-object-names refs/missions/m/state --branches | git cat-file --batch");
        assert!(record.contains("eu-west-1") && !record.contains("sentinel/123"));
    });
}

#[cfg(target_os = "linux")]
#[test]
fn lanes_leave_a_home_in_which_a_tool_would_find_a_file_that_it_cannot_read() {
    let project = super::create_project("/var/tmp", crate::support::Namespaces::Forbidden);
    write(&project.outside("home/.npmrc"), "//m.example/:_authToken=sentinel-123\n");
    write(&project.outside("home/.editorconfig"), "root = true\n");
    let search = "d=$PWD; while test -n \"$d\"; do for f in $1; do test ! -e $d/$f || cat $d/$f; done; d=${d%/*}; done";
    write(&project.outside("bin/search"), &format!("#!/bin/sh -e\n{search}; pwd > $SIGNALS/lane"));
    project.complete("tickets: { id: a, run: search .editorconfig }");
    assert!(project.signalled("lane").contains("/home/git-mission-lanes/"));
    project.ok("git mission cancel; git mission delete m --yes");
    project.commit("yarn.lock", "");
    project.settings("lanes.setup = ''");
    project.complete("tickets: { id: a, run: search .npmrc }");
    let lane = std::path::PathBuf::from(project.signalled("lane"));
    assert!(
        lane.starts_with(format!("/var/tmp/git-mission-lanes-{}", rustix::process::geteuid().as_raw())),
        "{lane:?}"
    );
    std::fs::remove_dir_all(lane.parent().unwrap()).unwrap();
}
