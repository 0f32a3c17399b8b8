//! Selects a project's package manager, and formats its commands.

use serde_json::Value;

use crate::toolchain::command_line::{Words, append_arguments, has_any_word};
use crate::toolchain::source_tree::Directory;
use crate::toolchain::workflows::WorkflowJob;

const NPM_LOCKED_INSTALL: &str = "npm ci";
const NPM_UNLOCKED_INSTALL: &str = "npm install --no-package-lock";
const YARN_LOCKED_INSTALL: &str = "yarn install --frozen-lockfile";

/// The installs that write only to `node_modules`.
pub(super) const PLAIN_INSTALLS: &[&str] = &[NPM_LOCKED_INSTALL, NPM_UNLOCKED_INSTALL, YARN_LOCKED_INSTALL];

/// Options without which npm rejects conflicting peer dependencies. They are used if every CI job uses them.
const NPM_RESOLUTION_OPTIONS: &[&str] = &["--legacy-peer-deps", "--force"];

/// Each lock file with its package manager. npm's are last, because one stray `npm install` creates them.
const LOCK_FILES: &[(&str, &str)] = &[
    ("pnpm-lock.yaml", "pnpm"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
    ("yarn.lock", "yarn"),
    ("package-lock.json", "npm"),
    ("npm-shrinkwrap.json", "npm"),
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ManagerKind {
    Npm,
    Pnpm,
    YarnClassic,
    YarnBerry,
    Bun,
    /// Another one that `packageManager` names. It is assumed to have pnpm's commands.
    Other,
}

pub(super) struct PackageManager {
    pub kind: ManagerKind,
    pub name: String,
    /// The shell words that start it.
    program: String,
    has_lock_file: bool,
    major_version: Option<u32>,
}

impl PackageManager {
    pub fn detect(directory: &Directory<'_>, manifest: &Value) -> Self {
        let locked_names: Vec<_> =
            LOCK_FILES.iter().filter(|(path, _)| directory.has_file(path)).map(|(_, name)| *name).collect();
        let (declared_name, version) = get_declared_manager(manifest).unzip();
        let name = declared_name.or(locked_names.first().copied()).unwrap_or_else(|| infer_name(directory));
        let major_version = version.and_then(parse_major_version);
        let kind = match name {
            "npm" => ManagerKind::Npm,
            "pnpm" => ManagerKind::Pnpm,
            "bun" => ManagerKind::Bun,
            "yarn" if is_berry(directory, major_version) => ManagerKind::YarnBerry,
            "yarn" => ManagerKind::YarnClassic,
            _ => ManagerKind::Other,
        };
        // Yarn 1 starts Berry only through `yarnPath`, and Node.js does not include Corepack. Without
        // `--prefer-offline`, each check would query the registry.
        let has_yarn_path = directory.read_text(".yarnrc.yml").is_some_and(|text| text.contains("yarnPath:"));
        let needs_corepack = kind == ManagerKind::YarnBerry && !has_yarn_path && manifest["packageManager"].is_string();
        let program = if needs_corepack { "npx --yes --prefer-offline corepack yarn" } else { name };
        let has_lock_file = locked_names.contains(&name) || kind == ManagerKind::Other && !locked_names.is_empty();
        Self { kind, name: name.to_owned(), program: program.to_owned(), has_lock_file, major_version }
    }

    /// Returns an install command that changes no tracked file.
    pub fn format_install(&self, jobs: &[WorkflowJob]) -> String {
        let is_npm_install = |words: &&Words| words[0] == "npm" && has_any_word(words, &["ci", "install", "i"]);
        // Later installs in a job replace packages, to test other versions.
        let installs: Vec<_> = jobs.iter().filter_map(|job| job.commands.iter().find(is_npm_install)).collect();
        let is_needed = |option: &&&str| {
            self.kind == ManagerKind::Npm
                && !installs.is_empty()
                && installs.iter().all(|words| has_any_word(words, &[option]))
        };
        append_arguments(&self.format_default_install(), NPM_RESOLUTION_OPTIONS.iter().filter(is_needed))
    }

    fn format_default_install(&self) -> String {
        let program = &self.program;
        match (self.kind, self.has_lock_file) {
            (ManagerKind::Npm, true) => NPM_LOCKED_INSTALL.to_owned(),
            (ManagerKind::Npm, false) => NPM_UNLOCKED_INSTALL.to_owned(),
            (ManagerKind::YarnClassic, true) => YARN_LOCKED_INSTALL.to_owned(),
            (ManagerKind::YarnBerry, true) => format!("{program} install --immutable"),
            (ManagerKind::YarnBerry, false) => format!("{program} install --no-immutable"),
            // By default Bun creates hard links into a cache whose contents it does not verify.
            (ManagerKind::Bun, true) => "bun install --frozen-lockfile --backend=copyfile".to_owned(),
            (ManagerKind::Bun, false) => "bun install --no-save --backend=copyfile".to_owned(),
            (ManagerKind::Pnpm | ManagerKind::Other, true) => format!("{program} install --frozen-lockfile"),
            (ManagerKind::Pnpm | ManagerKind::YarnClassic, false) => format!("{program} install --no-lockfile"),
            (ManagerKind::Other, false) => format!("{program} install"),
        }
    }

    /// Returns the command that runs `script` with `arguments`.
    pub fn format_run(&self, script: &str, arguments: &[&str]) -> String {
        let mut words = vec![script];
        // `bun test` is Bun's own test runner, and not the script.
        if script != "test" || matches!(self.kind, ManagerKind::Bun | ManagerKind::Other) {
            words.insert(0, "run");
        }
        if self.kind == ManagerKind::Npm && !arguments.is_empty() {
            words.push("--");
        }
        words.extend(arguments);
        append_arguments(&self.program, words)
    }

    /// Returns the command that runs `script` in each workspace member that has it.
    pub fn format_recursive_run(&self, script: &str) -> String {
        let program = &self.program;
        let prefix = match self.kind {
            // `yarn workspaces run` fails on a member without the script, and npm reads the same layout.
            ManagerKind::Npm | ManagerKind::YarnClassic => "npm run --workspaces --if-present".to_owned(),
            ManagerKind::YarnBerry if self.major_version.is_some_and(|version| version < 4) => {
                format!("{program} workspaces foreach --topological-dev run")
            }
            ManagerKind::YarnBerry => format!("{program} workspaces foreach --all --topological-dev run"),
            ManagerKind::Bun => "bun run --filter '*'".to_owned(),
            ManagerKind::Pnpm | ManagerKind::Other => format!("{program} run --recursive"),
        };
        append_arguments(&prefix, [script])
    }

    /// Returns the command that runs an installed program; `words` are its name and arguments.
    pub fn format_exec(&self, words: &[String]) -> String {
        let prefix = match self.kind {
            ManagerKind::Npm => "npx --no --".to_owned(),
            ManagerKind::Pnpm | ManagerKind::Other => format!("{} exec", self.program),
            ManagerKind::YarnClassic | ManagerKind::YarnBerry | ManagerKind::Bun => format!("{} run", self.program),
        };
        append_arguments(&prefix, words)
    }
}

/// Returns the name and version in `packageManager` or `devEngines.packageManager`.
fn get_declared_manager(manifest: &Value) -> Option<(&str, &str)> {
    let engine = &manifest["devEngines"]["packageManager"];
    let engine = engine.get(0).unwrap_or(engine);
    let (name, version) = match manifest["packageManager"].as_str() {
        Some(field) => field.trim_start_matches('^').split_once('@')?,
        None => (engine["name"].as_str()?, engine["version"].as_str().unwrap_or_default()),
    };
    let is_program_name = !name.is_empty() && name.chars().all(|character| character.is_ascii_lowercase());
    is_program_name.then_some((name, version))
}

/// Returns the package manager of a project that has no lock file and declares none.
fn infer_name(directory: &Directory<'_>) -> &'static str {
    let configuration_files = [("pnpm-workspace.yaml", "pnpm"), ("bunfig.toml", "bun"), (".yarnrc.yml", "yarn")];
    configuration_files.into_iter().find(|(path, _)| directory.has_file(path)).map_or("npm", |(_, name)| name)
}

fn is_berry(directory: &Directory<'_>, major_version: Option<u32>) -> bool {
    if let Some(version) = major_version {
        return version >= 2;
    }
    match directory.read_text("yarn.lock") {
        Some(lock_file) => lock_file.contains("__metadata:"),
        None => directory.has_file(".yarnrc.yml"),
    }
}

/// Returns the first number in a version or a range, such as 4 for `^4.1.0`.
pub(super) fn parse_major_version(version: &str) -> Option<u32> {
    version.trim_start_matches(['^', '~', '>', '=', ' ']).split('.').next()?.parse().ok()
}
