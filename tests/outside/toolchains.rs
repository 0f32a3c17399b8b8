//! Ordinary builds inside the sandbox, with no settings and an empty home.
//!
//! Each project has a dependency to fetch from a local source, so its toolchain must fill its caches.

use crate::installed;
use crate::support::Project;

/// Makes a project with `script`, and lands a ticket under whatever checks are detected. `filled` must then exist
/// among the jobs' caches.
fn builds(variables: &str, script: &str, check: &str, filled: &str) {
    let project = Project::new();
    let sh = |script: &str| {
        project.sh(&format!(
            "export OUTSIDE={}\nexport {variables}\n{script}",
            project.outside("repo").parent().unwrap().display()
        ))
    };
    project.ok("rm -r $XDG_CONFIG_HOME $XDG_STATE_HOME");
    // What it takes to make the project is no help to the lanes.
    sh(&format!(
        "export HOME=$OUTSIDE/maker; cp -r $OUTSIDE/home $HOME\n{script}\ngit add . && git commit -qm Project"
    ))
    .exits(0);
    project.approve("tickets: { id: a, run: touch a }");
    let ran = sh("git mission run").exits(0).says("passed 1 check");
    assert!(!ran.err.contains('!'), "{}", ran.err);
    assert_eq!(project.json("show a")["runs"][0]["evidence"][1]["command"], check);
    assert_ne!(project.ok(&format!("cd $XDG_STATE_HOME/git-mission/*/caches; ls -A {filled}")), "");
    assert_eq!(project.ok("ls -A ~"), ".gitconfig");
}

fn path(folder: &str) -> String {
    format!("PATH={}:$PATH", installed(folder).display())
}

#[test]
fn cargo() {
    let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap().display();
    builds(
        &format!("PATH={toolchain}:$PATH"),
        r#"(cargo new -q --lib ../dep && cd ../dep && git add . && git commit -qm Dep)
           cargo init -q --lib --name app && echo "dep = { git = 'file://$OUTSIDE/dep' }" >> Cargo.toml
           echo '#[test] fn adds() { assert_eq!(dep::add(1, 2), 3); }' > src/lib.rs && cargo generate-lockfile -q"#,
        "cargo test",
        ".cargo/git/checkouts .cargo/.package-cache",
    );
}

#[test]
fn cargo_builds_offline_from_the_downloads_that_the_user_has() {
    let project = Project::new();
    let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap().display();
    let registry = project.outside("registry");
    let url = crate::http::serve(move |request| {
        let path = registry.join(&request.head[0].split(' ').nth(1)?[1..]);
        Some(std::fs::read(path).map_or((404, String::new(), Vec::new()), |bytes| (200, String::new(), bytes)))
    });
    project.ok(&format!(
        r#"export PATH={toolchain}:$PATH; mkdir -p ../registry/3/d ~/.cargo
        (cd ..; cargo new -q --lib --vcs none dep; cd dep; cargo package -q --no-verify; cp target/package/*.crate ../registry/dep.crate)
        echo '{{"dl": "{url}/{{crate}}.crate"}}' > ../registry/config.json; checksum=$(sha256sum ../registry/dep.crate | cut -c-64)
        echo '{{"name": "dep", "vers": "0.1.0", "deps": [], "features": {{}}, "cksum": "'$checksum'"}}' > ../registry/3/d/dep
        printf '[source.crates-io]\nreplace-with = "mirror"\n[source.mirror]\nregistry = "sparse+{url}/"\n' > ~/.cargo/config.toml
        cargo init -q --lib --name app; echo 'dep = "0.1"' >> Cargo.toml; cargo fetch -q; rm -r ../registry
        git add .; git commit -qm Project"#
    ));
    project.approve("tickets: { id: a, run: touch a }");
    project
        .sh(&format!("PATH={toolchain}:$PATH CARGO_NET_OFFLINE=true git mission run"))
        .exits(0)
        .says("passed 1 check");
}

const NODE_PROJECT: &str = r#"mkdir ../dep; echo 'module.exports = 3' > ../dep/index.js
    echo '{"name": "dep", "version": "1.0.0"}' > ../dep/package.json; npm pack --silent ../dep
    echo 'require("assert").equal(require("dep"), 3)' > test.js; echo node_modules > .gitignore
    echo '{"scripts": {"test": "node test.js"}, "dependencies": {"dep": "file:dep-1.0.0.tgz"}}' > package.json"#;
const OFFLINE: &str = "npm_config_offline=true npm_config_audit=false npm_config_update_notifier=false";

#[test]
fn npm() {
    builds(OFFLINE, &format!("{NODE_PROJECT}; npm install --silent"), "npm test", ".npm/_cacache");
}

#[test]
fn pnpm() {
    let variables = format!("{OFFLINE} {}", path("node_modules/.bin"));
    builds(&variables, &format!("{NODE_PROJECT}; pnpm install --silent"), "pnpm test", ".local/share/pnpm/store");
}

const PYTHON_PROJECT: &str = r#"mkdir tests; printf '.venv\n__pycache__\n' > .gitignore
    printf '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\n' > pyproject.toml
    printf 'import multiprocessing\ndef test_it(tmp_path):\n    multiprocessing.Lock()\n    (tmp_path / "a").touch()\n' > tests/test_it.py"#;

#[test]
fn python() {
    let variables = format!("PIP_NO_INDEX=1 PIP_FIND_LINKS={} {}", installed("wheels").display(), path("python/bin"));
    builds(&variables, PYTHON_PROJECT, ".venv/bin/python -m pytest", "../*/.venv/bin/pytest");
}

#[test]
fn python_with_uv() {
    let variables = format!("{} UV_OFFLINE=1 UV_FIND_LINKS={}", path("python/bin"), installed("wheels").display());
    let script =
        format!("{PYTHON_PROJECT}; printf '[tool.uv]\\nno-index = true\\n' >> pyproject.toml; uv add -q --dev pytest");
    builds(&variables, &script, ".venv/bin/python -m pytest", ".cache/uv/archive*");
}

#[test]
fn go() {
    builds(
        &format!("{} GOPROXY=file://$OUTSIDE/proxy GOSUMDB=off GOTOOLCHAIN=local GOFLAGS=-modcacherw", path("go/bin")),
        r#"module=example.invalid/dep; versions=$OUTSIDE/proxy/$module/@v; source=$OUTSIDE/source/$module@v1.0.0
           mkdir -p $versions $source; echo "module $module" | tee $versions/v1.0.0.mod > $source/go.mod
           printf 'package dep\nconst Three = 3\n' > $source/dep.go; echo '{"Version": "v1.0.0"}' > $versions/v1.0.0.info
           (cd $source && git init -q && git add . && git archive --prefix=$module@v1.0.0/ -o $versions/v1.0.0.zip $(git write-tree))
           printf 'package app\nimport ("testing"; "%s")\nfunc TestIt(t *testing.T) { if dep.Three != 3 { t.Fail() } }\n' $module > app_test.go
           go mod init app; go get $module@v1.0.0"#,
        "go test ./...",
        "go/pkg/mod/example.invalid",
    );
}

/// Two tickets at once, then one in a lane that is new. Gives how often the dependency was built or installed.
fn builds_of_the_dependency(variables: &str, script: &str, change: &str) -> usize {
    let project = Project::new();
    let sh = |script: &str| project.sh(&format!("export {variables}\n{script}"));
    sh(&format!("{script}\ngit add . && git commit -qm Project; : > $SIGNALS/built")).exits(0);
    project.approve("tickets: [{ id: a, run: touch a }, { id: b, run: touch b }]");
    sh("git mission run").exits(0);
    project.ok("rm -r $XDG_STATE_HOME/git-mission/*/mission-lane-*; git mission delete m --keep --yes; git branch -D mission/m");
    project.approve(&format!("tickets: {{ id: c, run: \"{change}\" }}"));
    sh("git mission run").exits(3).says("failed with status");
    project.ok("grep -c '' $SIGNALS/built").parse().unwrap()
}

#[test]
fn a_new_lane_starts_from_anothers_cargo_build_and_still_tests_its_own_code() {
    let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap().display();
    let script = r#"(cargo new -q --lib ../dep && cd ../dep
           echo 'fn main() { std::process::Command::new("sh").args(["-c", "echo >> $SIGNALS/built"]).status().unwrap(); }' > build.rs
           git add . && git commit -qm Dep)
           cargo init -q --lib --name app && echo "dep = { git = 'file://$PWD/../dep' }" >> Cargo.toml
           echo '#[test] fn adds() { assert_eq!(dep::add(1, 2), 3); }' > src/lib.rs && cargo generate-lockfile -q"#;
    assert_eq!(builds_of_the_dependency(&format!("PATH={toolchain}:$PATH"), script, "sed -i s/3/4/ src/lib.rs"), 1);
}

#[test]
fn a_new_lane_copies_node_modules_unless_that_names_its_lane_or_the_project_has_install_scripts() {
    let with = |install: &str| {
        let package = format!(r#""version": "1.0.0", "scripts": {{"install": "echo >> $SIGNALS/built; {install}"}}"#);
        let script = format!("{}; npm install --silent", NODE_PROJECT.replace(r#""version": "1.0.0""#, &package));
        builds_of_the_dependency(OFFLINE, &script, "sed -i s/3/4/ test.js")
    };
    assert_eq!(with("true"), 1);
    assert!(with("pwd > home") >= 3);
    let own = format!(r#"{NODE_PROJECT}; npm pkg set 'scripts.prepare=echo >> $SIGNALS/built'; npm install --silent"#);
    assert!(builds_of_the_dependency(OFFLINE, &own, "sed -i s/3/4/ test.js") >= 3);
}
