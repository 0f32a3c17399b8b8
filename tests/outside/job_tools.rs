//! Ordinary tools in a job, with and without namespaces: git's filters and hook installers, shells and version managers.

use crate::installed;
use crate::support::{Namespaces, Project};

/// For each kind of machine: runs `prepare_script` and commits, then lands a worker's `script` under `settings`.
///
/// `programs` are installed ones, which are linked into `~/.local/bin`. `exports` is run before every command.
fn assert_worker_succeeds(programs: &[&str], exports: &str, prepare_script: &str, settings: &str, script: &str) {
    for (namespaces, parent) in
        [(Namespaces::Unprivileged, "/tmp"), (Namespaces::Forbidden, "/tmp"), (Namespaces::Forbidden, "/var/tmp")]
    {
        let mut project = Project::init_in(parent.as_ref(), "");
        project.namespaces = namespaces;
        project.ok("rm -r $XDG_CONFIG_HOME $XDG_STATE_HOME; mkdir -p ~/.local/bin");
        for program in programs {
            project.ok(&format!("ln -s {} ~/.local/bin/", installed(program).display()));
        }
        let exports = format!("unset XDG_CONFIG_HOME XDG_STATE_HOME; export PATH=~/.local/bin:$PATH\n{exports}");
        project.worker(&format!("{script}\ntouch done"), &format!("attempts = 1\n{settings}"));
        project.ok(&format!("{exports}\n{prepare_script}\ngit add . && git commit -qm Project --allow-empty"));
        let state = "cat .git/config; ls .git/hooks";
        let state_before = project.ok(state);
        std::fs::write(project.outside("plan.yaml"), "title: Test\ntickets: { id: a, title: A }").unwrap();
        project.ok(&format!(
            "{exports}\ngit mission new --file ../plan.yaml --id m; git mission approve; git mission run"
        ));
        assert_eq!(
            (project.ok("git diff --name-only main mission/m"), project.ok(state)),
            ("done".into(), state_before)
        );
    }
}

const STASH_SCRIPT: &str = r#"test -z "$(git status --short)"; grep -qx old data.bin; touch data.bin; git diff --exit-code
    echo new > data.bin; git stash; grep -qx old data.bin; git stash pop; grep -qx new data.bin; git checkout data.bin"#;

#[test]
fn git_lfs_files_can_be_stashed() {
    let prepare_script = "git lfs install; git lfs track '*.bin'; echo old > data.bin";
    assert_worker_succeeds(&["git-lfs/bin/git-lfs"], "", prepare_script, "", STASH_SCRIPT);
}

#[test]
fn an_unlocked_git_crypt_repository_has_lanes() {
    let prepare_script =
        "git crypt init; echo '*.bin filter=git-crypt diff=git-crypt' > .gitattributes; echo old > data.bin";
    assert_worker_succeeds(
        &["bin/git-crypt"],
        "",
        prepare_script,
        "checks.plain = 'grep -qx old data.bin'",
        STASH_SCRIPT,
    );
}

#[test]
fn npm_runs_a_prepare_script_that_installs_hooks() {
    let prepare_script = r#"printf 'pre-commit:\n  jobs:\n    - run: "true"\n' > lefthook.yml; echo node_modules > .gitignore
        echo '{"scripts": {"prepare": "lefthook install && git config core.hooksPath .githooks"}}' > package.json
        npm install --silent --ignore-scripts"#;
    let script = "test $(git config core.hooksPath) = .githooks";
    assert_worker_succeeds(
        &["lefthook/bin/lefthook"],
        "export npm_config_offline=true",
        prepare_script,
        "lanes.setup = 'npm ci'",
        script,
    );
}

#[test]
fn zsh_and_java_create_temporary_files() {
    let prepare_script = r#"echo 'void main() throws Exception { java.io.File.createTempFile("mission", null).delete();
        new java.io.File(System.getProperty("user.home"), ".app").createNewFile(); }' > Main.java"#;
    let script = "zsh -c 'cat <<< text' | grep -x text; java Main.java; test -f ~/.app";
    assert_worker_succeeds(&["zsh/bin/zsh", "java/bin/java"], "", prepare_script, "", script);
}

#[test]
fn mise_and_direnv_trust_the_lane_and_mise_finds_its_tools() {
    let prepare_script = r#"mkdir -p ~/.local/share/mise/installs/node/1.2.3/bin ~/.config/mise; cd ~/.local/share/mise/installs/node
        printf '#!/bin/sh\necho from mise\n' > 1.2.3/bin/node; chmod +x 1.2.3/bin/node; cd -
        printf '[env]\nGLOBAL = "set"\n' > ~/.config/mise/config.toml; echo 'export LOCAL=set' > .envrc; direnv allow
        printf '[tools]\nnode = "1.2.3"\n[env]\nA = "1"\n[tasks.test]\nrun = "test $GLOBAL$A = set1 && node"\n' > mise.toml
        mise trust; mise reshim"#;
    let exports = "export MISE_OFFLINE=1 MISE_DISABLE_HINTS='*' PATH=~/.local/share/mise/shims:$PATH";
    let script = "mise run test | grep 'from mise'; node | grep 'from mise'; direnv exec . sh -c 'test $LOCAL = set'";
    assert_worker_succeeds(&["mise/bin/mise", "direnv/bin/direnv"], exports, prepare_script, "", script);
}

#[test]
fn rustup_selects_the_toolchain_that_is_set_for_the_checkout() {
    let toolchain = std::path::Path::new(env!("CARGO")).ancestors().nth(2).unwrap().display();
    let prepare_script = format!(
        "mkdir -p ~/.cargo/bin; cp {} ~/.cargo/bin/; for name in cargo rustc; do ln -s rustup ~/.cargo/bin/$name; done
         rustup toolchain link pinned {toolchain}; rustup override set pinned
         printf '[alias]\\nverify = [\"check\", \"--quiet\"]\\n' > ~/.cargo/config.toml
         cargo init -q --lib --name app; cargo generate-lockfile -q",
        installed("bin/rustup").display()
    );
    let exports = "export PATH=~/.cargo/bin:$PATH RUSTUP_AUTO_INSTALL=0";
    assert_worker_succeeds(&[], exports, &prepare_script, "checks.alias = 'cargo verify'", "cargo verify");
}

#[test]
fn a_conda_environment_in_the_home_runs() {
    let prepare_script =
        format!("mkdir -p ~/miniconda3/envs; cp -a {} ~/miniconda3/envs/tools", installed("rsync").display());
    let exports = "export PATH=~/miniconda3/envs/tools/bin:$PATH";
    assert_worker_succeeds(&[], exports, &prepare_script, "", "command -v rsync | grep miniconda3; rsync --version");
}
