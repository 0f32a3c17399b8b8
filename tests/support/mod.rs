//! A scratch repository with a home of its own, and the real program to type commands into it.
//!
//! Every child gets an emptied environment, so none finds this machine's settings, keys or logins.

mod namespaces;
mod whole;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

pub use self::namespaces::Namespaces;

/// Only a test that has gone wrong waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// The machine's own, without its agents: a folder that holds one gives way to links to all else that it holds.
static PATH: LazyLock<String> = LazyLock::new(|| {
    const AGENTS: [&str; 4] = ["claude", "codex", "gemini", "opencode"];
    let without_agents = |folder: PathBuf| {
        if !AGENTS.iter().any(|agent| folder.join(agent).exists()) {
            return folder;
        }
        let links =
            Path::new(env!("CARGO_TARGET_TMPDIR")).join("path").join(folder.to_string_lossy().replace('/', "-"));
        fs::create_dir_all(&links).unwrap();
        let names = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name());
        for name in names.filter(|name| !AGENTS.iter().any(|agent| name == agent)) {
            let _ = std::os::unix::fs::symlink(folder.join(&name), links.join(&name));
        }
        links
    };
    let folders = std::env::split_paths(&std::env::var_os("PATH").unwrap()).map(without_agents).collect::<Vec<_>>();
    std::env::join_paths(folders).unwrap().into_string().unwrap()
});

#[derive(Clone)]
pub struct Project {
    scratch: Arc<TempDir>,
    folder: String,
    /// For every command.
    pub variables: Vec<(String, String)>,
    pub namespaces: Namespaces,
}

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

/// A command in another terminal. It is killed if the test ends first.
pub struct Background(Child, fs::File);

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code().unwrap_or(-1), out: text(&output.stdout), err: text(&output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "stdout:\n{}\nstderr:\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.out.contains(words) || self.err.contains(words), "no {words:?} in:\n{}\n{}", self.out, self.err);
        self
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

impl Project {
    /// A repository on `main` with one commit.
    pub fn new() -> Self {
        Self::init("")
    }

    pub fn init(options: &str) -> Self {
        Self::init_in(&std::env::temp_dir(), options)
    }

    /// `options` are for `git init`.
    pub fn init_in(parent: &Path, options: &str) -> Self {
        // Not the usual hidden name, under which some projects' own tests fail.
        let scratch = Arc::new(TempDir::with_prefix_in("mission-", parent).unwrap());
        let project =
            Self { scratch, folder: "repo".into(), variables: Vec::new(), namespaces: Namespaces::from_environment() };
        for folder in ["repo", "home", "bin", "signals"] {
            fs::create_dir(project.outside(folder)).unwrap();
        }
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_git-mission"), project.outside("bin/git-mission")).unwrap();
        let identity =
            "[user]\nname = Tester\nemail = tester@example.invalid\n[gc]\nauto = 0\n[maintenance]\nauto = false\n";
        fs::write(project.outside("home/.gitconfig"), identity).unwrap();
        let writable = format!("sandbox.writable = ['{}']", project.outside("signals").display());
        write(&project.outside("config/git-mission/config.toml"), &writable);
        // Only the sandbox's own tests need a machine that has one.
        write(&project.outside("state/git-mission/unsandboxed"), "");
        project
            .ok(&format!("git init -q -b main {options} && echo start > README && git add . && git commit -qm Start"));
        project
    }

    /// Pushes `main` to a new bare repository, which becomes origin.
    pub fn publish(&self) {
        self.ok(&format!(
            "git init -q --bare -b main ../origin && git remote add origin file://{} && git push -qu origin main",
            self.outside("origin").display()
        ));
    }

    /// Another person's clone of origin, beside this one.
    pub fn teammate(&self, name: &str) -> Self {
        self.ok(&format!("git clone -q -c user.name={name} $(git config remote.origin.url) ../{name}"));
        self.beside(name)
    }

    /// A CI job's: shallow, detached, with no branch and no identity.
    pub fn runner(&self, name: &str) -> Self {
        self.ok(&format!("git clone -q --depth 1 $(git config remote.origin.url) ../{name} && cd ../{name} && git checkout -q --detach && git branch -qD main && git config user.useConfigOnly true"));
        let mut runner = self.beside(name);
        runner.variables.push(("GIT_CONFIG_GLOBAL".into(), "/dev/null".into()));
        runner
    }

    pub fn beside(&self, folder: &str) -> Self {
        Self { folder: folder.into(), ..self.clone() }
    }

    #[track_caller]
    pub fn sync(&self) -> Ran {
        self.mission("sync").exits(0)
    }

    /// A path beside the repository.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.scratch.path().canonicalize().unwrap().join(name)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.outside(&self.folder).join(name)
    }

    /// `$SIGNALS` is a folder where jobs and the test leave files for one another.
    pub fn command(&self, script: &str) -> Command {
        self.program("sh", &["-ec", script])
    }

    pub fn program(&self, name: &str, args: &[&str]) -> Command {
        let mut command = Command::new(name);
        let path = format!("{}:{}", self.outside("bin").display(), *PATH);
        command.args(args).current_dir(self.path("")).env_clear().stdin(Stdio::null());
        command.env("PATH", path).env("HOME", self.outside("home")).env("SIGNALS", self.outside("signals"));
        command.env("XDG_CONFIG_HOME", self.outside("config")).env("XDG_STATE_HOME", self.outside("state"));
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("TZ", "UTC").envs(self.variables.clone());
        self.namespaces.apply_to(&mut command);
        command
    }

    pub fn sh(&self, script: &str) -> Ran {
        self.command(script).output().unwrap().into()
    }

    /// The result of one request to a new `git mission mcp`.
    pub fn mcp(&self, method: &str, params: Value) -> Value {
        let mut server =
            self.program("git", &["mission", "mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut input, mut output) =
            (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
        let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "chat", "version": "1" } });
        writeln!(input, "{}", json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello })).unwrap();
        writeln!(input, "{}", json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).unwrap();
        writeln!(input, "{}", json!({ "jsonrpc": "2.0", "id": 2, "method": method, "params": params })).unwrap();
        let answer: Value = serde_json::from_str(&output.nth(1).unwrap().unwrap()).unwrap();
        drop(input);
        assert!(server.wait().unwrap().success());
        answer["result"].clone()
    }

    /// What a script that must succeed prints.
    #[track_caller]
    pub fn ok(&self, script: &str) -> String {
        self.sh(script).exits(0).out.trim_end().to_owned()
    }

    pub fn mission(&self, words: &str) -> Ran {
        self.sh(&format!("git mission {words}"))
    }

    pub fn background(&self, words: &str) -> Background {
        let log = tempfile::tempfile().unwrap();
        let mut command = self.command(&format!("exec git-mission {words}"));
        command.stdout(log.try_clone().unwrap()).stderr(log.try_clone().unwrap());
        Background(command.spawn().unwrap(), log)
    }

    pub fn write(&self, name: &str, content: &str) {
        write(&self.path(name), content);
    }

    pub fn commit(&self, name: &str, content: &str) {
        self.write(name, content);
        self.ok(&format!("git add -f '{name}' && git commit -qm 'Add {name}'"));
    }

    pub fn settings(&self, content: &str) {
        self.commit(".mission/config.toml", content);
    }

    /// Lets jobs have the secret variable `name`, in the user's settings.
    pub fn allow_variable(&self, name: &str) {
        self.ok(&format!("printf '\\nsandbox.env = [\"{name}\"]\\n' >> $XDG_CONFIG_HOME/git-mission/config.toml"));
    }

    /// Makes this script the worker, with more settings ahead of it.
    pub fn worker(&self, script: &str, settings: &str) {
        write(&self.outside("bin/worker"), &format!("#!/bin/sh -e\n{script}\n"));
        self.settings(&format!("{settings}\n[workers.script]\ncommand = 'worker'\n"));
    }

    /// Makes the worker an agent that speaks the Agent Client Protocol, and runs this script once it is prompted.
    pub fn agent(&self, script: &str, settings: &str) {
        write(&self.outside("bin/agent"), &format!("{}\n{script}\n", include_str!("agent.sh")));
        self.settings(&format!("{settings}\n[workers.script]\nacp = 'agent'\n"));
    }

    /// Creates mission `m` from a plan with these keys besides its title.
    pub fn propose(&self, plan: &str) -> Ran {
        write(&self.outside("plan.yaml"), &format!("title: Test\n{plan}"));
        self.mission("new --file ../plan.yaml --id m")
    }

    #[track_caller]
    pub fn approve(&self, plan: &str) {
        self.propose(plan).exits(0);
        self.mission("approve").exits(0);
    }

    /// Runs a plan as far as its review gate.
    #[track_caller]
    pub fn complete(&self, plan: &str) -> Ran {
        self.approve(plan);
        self.mission("run").exits(0)
    }

    #[track_caller]
    pub fn json(&self, words: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("git mission {words} --json"))).unwrap()
    }

    #[track_caller]
    pub fn state(&self) -> String {
        self.json("status")["state"].as_str().unwrap().to_owned()
    }

    /// These fields of each entry in one of the lists that `status` gives, such as "a:completed b:pending".
    #[track_caller]
    pub fn listed(&self, list: &str, fields: &[&str]) -> String {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let entry = |entry: &Value| fields.iter().map(|field| text(&entry[field])).collect::<Vec<_>>().join(":");
        self.json("status")[list].as_array().unwrap().iter().map(entry).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn tickets(&self) -> String {
        self.listed("tickets", &["id", "state"])
    }

    /// The files at a revision, other than those that every project starts with.
    #[track_caller]
    pub fn files(&self, revision: &str) -> String {
        let listing = self.ok(&format!("git ls-tree -r --name-only {revision}"));
        listing.lines().filter(|name| *name != "README" && !name.starts_with('.')).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn changement(&self, ticket: &str) -> String {
        self.ok(&format!("git log -1 --format=%H --grep='^Mission-Ticket: {ticket}$' mission/m"))
    }

    /// The kinds of the open decisions, each with its ticket.
    #[track_caller]
    pub fn decisions(&self) -> String {
        self.listed("decisions", &["kind", "ticket"])
    }

    /// Answers the first open decision.
    #[track_caller]
    pub fn decide(&self, words: &str) -> Ran {
        self.mission(&format!("decide {} {words}", self.json("decisions")[0]["id"].as_str().unwrap()))
    }

    pub fn signal(&self, name: &str) {
        write(&self.outside("signals").join(name), "");
    }

    pub fn signalled(&self, name: &str) -> String {
        fs::read_to_string(self.outside("signals").join(name)).unwrap_or_default().trim_end().to_owned()
    }

    #[track_caller]
    pub fn wait_for(&self, name: &str) {
        wait_until(&format!("a job signals {name}"), || self.outside("signals").join(name).exists());
    }

    #[track_caller]
    pub fn assert_sound(&self) {
        let fsck = self.sh("git fsck --strict --no-dangling --no-progress").exits(0);
        assert_eq!((fsck.out.as_str(), fsck.err.as_str()), ("", ""));
    }
}

/// Shell text that waits until someone leaves this signal.
pub fn until(signal: &str) -> String {
    format!("until test -e $SIGNALS/{signal}; do sleep 0.02; done")
}

/// Settings for a reviewer that finds nothing, so that no agent is asked to review.
pub const CONTENT_REVIEWER: &str =
    "reviewer = 'content'\nworkers.content.command = 'echo \"{ summary: Fine., findings: [] }\" > $MISSION_OUTPUT'";

/// A file that starts with `#!` is made executable.
pub fn write(path: &Path, content: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    if !content.starts_with("#!") {
        return fs::write(path, content).unwrap();
    }
    // Written by a child: a file that another test's fork still holds open could not be executed.
    let mut writer = Command::new("sh");
    writer.args(["-c", r#"printf %s "$1" > "$0""#]).arg(path).arg(content);
    assert!(writer.status().unwrap().success());
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// The id and the command line of each process whose home is in this project: all that its commands have left running.
pub fn leftovers(project: &Project) -> Vec<String> {
    let mark = format!("HOME={}", project.outside("").display());
    let read =
        |process: &Path, name| String::from_utf8_lossy(&fs::read(process.join(name)).unwrap_or_default()).into_owned();
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.path());
    processes
        .filter(|process| read(process, "environ").contains(&mark))
        .map(|process| format!("{} {}", process.file_name().unwrap().display(), read(&process, "cmdline")))
        .collect()
}

/// Whether a process that a job started is still there, and not just waiting to be reaped.
pub fn is_alive(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

impl Background {
    pub fn id(&self) -> u32 {
        self.0.id()
    }

    /// What it has printed so far.
    pub fn printed(&self) -> String {
        let mut bytes = vec![0; self.1.metadata().unwrap().len() as usize];
        std::os::unix::fs::FileExt::read_exact_at(&self.1, &mut bytes, 0).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    #[track_caller]
    pub fn wait_for(&self, words: &str) {
        let started = Instant::now();
        wait_until(words, || self.printed().contains(words) || started.elapsed() > PATIENCE.mul_f32(0.9));
        assert!(self.printed().contains(words), "no {words:?} in:\n{}", self.printed());
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh").args(["-c", &format!("kill -s {name} {}", self.0.id())]).status().unwrap().success()
        );
    }

    #[track_caller]
    pub fn finish(mut self) -> Ran {
        wait_until("the command ends", || self.0.try_wait().unwrap().is_some());
        let err = self.printed();
        Ran { status: self.0.wait().unwrap().code().unwrap_or(-1), out: String::new(), err }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("in the background:\n{}", self.printed());
        }
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The README's block of code that holds these words. On a terminal `run` asks at each gate; here the answer is always yes.
pub fn readme_block(language: &str, words: &str) -> String {
    let blocks = include_str!("../../README.md").split("```").skip(1).step_by(2);
    let block = blocks.filter_map(|block| block.strip_prefix(language)).find(|block| block.contains(words)).unwrap();
    block.replace("git mission run ", "until git mission run; do git mission approve; done ")
}
