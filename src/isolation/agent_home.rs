//! Giving an agent its login, the user's settings and its own conversations, and giving other jobs none of them.
//!
//! An agent's directories are outside the steps' home, which only has links to them. So no other command can read them.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::agent_profiles::{AGENT_PROFILES, AgentProfile, CLOUD_PROVIDERS};
use super::home::{create_parent_directory, replace_checkout_path};
use super::named_paths::{is_program, list_named_certificates, list_named_programs};
use super::user_paths::{UserPaths, read_path_variable, read_user_file};
use super::{Isolation, Job, PreparedJob};
use crate::files::{
    create_directory_within, ensure_file, ensure_symlink, is_beyond_symlink, list_directory, remove_path,
};
use crate::model::secrets::list_assignments;
use crate::model::{Agent, Program};
use crate::process::SyncedFile;
use crate::toolchain::matches_name;

/// Claude Code's state, which has its MCP servers. It is beside `~/.claude`, unless that is relocated.
const CLAUDE_STATE: &str = ".claude/.claude.json";

/// Variables that name more settings for an agent to read.
const SETTINGS_VARIABLES: [&str; 6] = [
    "CLAUDE_CODE_CLIENT_CERT",
    "GEMINI_CLI_SYSTEM_DEFAULTS_PATH",
    "GEMINI_CLI_SYSTEM_SETTINGS_PATH",
    "GEMINI_SYSTEM_MD",
    "OPENCODE_CONFIG",
    "OPENCODE_CONFIG_DIR",
];

/// A wrapper script is searched for the agents that it starts, if it is no larger than this.
const MAX_SCRIPT_BYTES: u64 = 64 << 10;

/// Finds the variables that settings refer to: `$A`, `${A}`, `{env:A}`, and Codex's keys that hold names.
static VARIABLE_REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?-u)(?:\$\{?|\{env:)(\w+)|(?:env_key|env_vars?|env_http_headers) *=([ -~]*)";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Returns the text of the scripts that `command` runs. One in the repository is read from the checkout, since a
/// worker can change the lane's.
fn read_scripts(user: &UserPaths, job: &Job<'_>, command: &str) -> String {
    let words: Vec<&str> = command.split_whitespace().map(|word| word.trim_matches(['"', '\''])).collect();
    let directories = read_path_variable("PATH");
    let on_path = words.first().and_then(|name| directories.iter().map(|it| it.join(name)).find(|path| path.is_file()));
    let by_path = words.iter().map(|word| job.checkout.unwrap_or(&user.home).join(user.expand_home(word.as_ref())));
    let is_small = |path: &PathBuf| path.metadata().is_ok_and(|metadata| metadata.len() <= MAX_SCRIPT_BYTES);
    let scripts = on_path.into_iter().chain(by_path.filter(|path| is_program(path))).filter(is_small);
    scripts.filter_map(|path| read_user_file(&path)).collect::<Vec<_>>().join("\n")
}

/// Returns the agents that the job starts. A command starts those that it names, or that its script does.
fn list_agents(user: &UserPaths, job: &Job<'_>) -> Vec<&'static AgentProfile> {
    let text = match job.worker.map(|worker| worker.program) {
        None => return Vec::new(),
        Some(Program::Agent(agent)) => agent.to_string(),
        Some(Program::Acp(command) | Program::Command(command)) => {
            format!("{command}\n{}", read_scripts(user, job, command))
        }
    };
    let words = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let words = words
        .flat_map(|line| line.split(|character: char| character.is_whitespace() || "\"'`;|&()".contains(character)));
    // A package such as `@openai/codex@1` or `claude-code-acp` starts the agent too.
    let programs: Vec<&str> = words.filter_map(|word| word.rsplit('/').next()?.split(['-', '@']).next()).collect();
    AGENT_PROFILES.iter().filter(|profile| programs.contains(&profile.agent.as_ref())).collect()
}

/// Returns the settings file `name` as a job must have it.
fn adapt_settings(job: &Job<'_>, name: &str, text: String) -> String {
    let text = replace_checkout_path(job, text);
    match name {
        CLAUDE_STATE => {
            let mut state: serde_json::Map<String, Value> = serde_json::from_str(&text).unwrap_or_default();
            state.shift_remove("githubRepoPaths");
            if let Some(projects) = state.get_mut("projects").and_then(Value::as_object_mut) {
                projects.retain(|path, _| Path::new(path) == job.lane);
            }
            Value::from(state).to_string()
        }
        // Gemini CLI's own sandbox cannot start inside ours, and no option turns it off. The file may have comments.
        ".gemini/settings.json" => {
            let setting = Regex::new(r#"(?-u)"toolSandboxing"\s*:\s*true"#).expect("the pattern is valid");
            setting.replace_all(&text, r#""toolSandboxing": false"#).into_owned()
        }
        _ => text,
    }
}

/// Returns the part of the settings file `name` that can need a variable, a program or a provider.
///
/// A comment, a cached message or a rule that denies reading a file must not make that available.
fn extract_active_settings(name: &str, text: &str) -> String {
    let Ok(mut settings) = serde_json::from_str::<serde_json::Map<String, Value>>(text) else {
        let is_comment = |line: &&str| ["#", "//"].iter().any(|marker| line.trim_start().starts_with(marker));
        return text.lines().filter(|line| !is_comment(line)).map(|line| format!("{line}\n")).collect();
    };
    settings.retain(|key, _| match name {
        CLAUDE_STATE => key == "mcpServers" || key == "projects",
        _ => !["permission", "permissions", "sandbox", "disabled_providers"].contains(&key.as_str()),
    });
    if let Some(variables) = settings.get_mut("env").and_then(Value::as_object_mut) {
        variables.retain(|_, value| value.as_str().is_none_or(is_turned_on));
    }
    format!("{:#}\n", Value::from(settings))
}

fn is_turned_on(switch: &str) -> bool {
    !["", "0", "false"].contains(&switch)
}

fn list_referenced_variables(settings: &str) -> impl Iterator<Item = String> {
    let references =
        VARIABLE_REFERENCE.captures_iter(settings).filter_map(|captures| captures.get(1).or(captures.get(2)));
    let names = references.flat_map(|found| found.as_str().split(|it: char| !it.is_ascii_alphanumeric() && it != '_'));
    names.filter(|name| !name.is_empty()).map(str::to_owned)
}

impl Isolation {
    /// Prepares the agents that the job starts. Returns patterns for the names of the secret variables that they need.
    pub(super) fn prepare_agents(&self, job: &Job<'_>, prepared: &mut PreparedJob) -> io::Result<Vec<String>> {
        let mut variables = Vec::new();
        for profile in list_agents(&self.user, job) {
            let root = create_directory_within(job.directory, &Path::new("agents").join(profile.agent.as_ref()))?;
            for path in profile.directories.iter().map(Path::new) {
                ensure_symlink(
                    &create_parent_directory(&prepared.home, path)?,
                    &create_directory_within(&root, path)?,
                )?;
            }
            for path in profile.logins {
                let user_path = self.locate_agent_file(path);
                prepared.secret_files.push(user_path.clone());
                prepared.sandbox.synced_files.push(SyncedFile { user_path, job_path: root.join(path) });
            }
            let settings = self.copy_settings(job, profile, &root, prepared)?;
            variables.extend(profile.variables.iter().map(|pattern| pattern.to_string()));
            variables.extend(list_referenced_variables(&settings));
            variables.extend(self.allow_cloud_providers(job, profile, &settings, prepared)?);
            self.set_agent_variables(profile, prepared)?;
            prepared.sandbox.sockets.push(root.clone());
            prepared.sandbox.writable.push(root);
        }
        Ok(variables)
    }

    fn locate_agent_file(&self, path: &str) -> PathBuf {
        let relocate = |name: &str, rest: &str| read_path_variable(name).pop().map(|directory| directory.join(rest));
        let special_path = match path {
            CLAUDE_STATE if read_path_variable("CLAUDE_CONFIG_DIR").is_empty() => {
                Some(self.user.home.join(".claude.json"))
            }
            ".claude/.credentials.json" => relocate("CLAUDE_SECURESTORAGE_CONFIG_DIR", ".credentials.json"),
            _ => None,
        };
        special_path.unwrap_or_else(|| self.user.locate_path(path))
    }

    /// Restores the user's settings below `root`. Returns the text of those that are no instructions.
    fn copy_settings(
        &self,
        job: &Job<'_>,
        profile: &AgentProfile,
        root: &Path,
        prepared: &mut PreparedJob,
    ) -> io::Result<String> {
        let mut all_settings = std::env::var("OPENCODE_CONFIG_CONTENT")
            .ok()
            .filter(|_| profile.agent == Agent::Opencode)
            .unwrap_or_default();
        let mut named_paths = Vec::new();
        for name in profile.settings {
            let source = self.locate_agent_file(name);
            let is_own = profile.directories.iter().any(|directory| Path::new(name).starts_with(directory));
            // The parent may be a link to another agent's directory, which has the same file.
            if !is_own && is_beyond_symlink(&prepared.home, name.as_ref()) {
                continue;
            }
            let target = create_parent_directory(if is_own { root } else { &prepared.home }, name.as_ref())?;
            if source.is_dir() {
                ensure_symlink(&target, &source)?;
                // People link their skills and commands from a repository of dotfiles.
                prepared.sandbox.readable.extend(list_directory(&source).filter(|entry| entry.is_symlink()));
            } else if let Some(text) = read_user_file(&source).filter(|_| !name.ends_with(".key")) {
                let text = adapt_settings(job, name, text);
                ensure_file(&target, text.as_bytes())?;
                if !name.ends_with(".md") {
                    prepared.secret_files.push(source.clone());
                    all_settings += &extract_active_settings(name, &text);
                }
            } else if source.is_file() {
                ensure_file(&target, &std::fs::read(&source)?)?;
            } else {
                remove_path(&target)?;
            }
            // Agents also find these in a parent of the lane.
            if *name != CLAUDE_STATE {
                prepared.sandbox.readable.push(source);
            }
        }
        for name in SETTINGS_VARIABLES.iter().filter(|name| profile.variables.iter().any(|it| matches_name(it, name))) {
            for path in read_path_variable(name) {
                all_settings += &read_user_file(&path).unwrap_or_default();
                prepared.secret_files.push(path.clone());
                prepared.sandbox.readable.push(path);
            }
        }
        // Hooks, MCP servers and key helpers are commands that the settings name.
        named_paths.extend(list_named_programs(&self.user, &all_settings));
        named_paths.extend(list_named_certificates(&self.user, &all_settings));
        let included_files = all_settings.split("{file:").skip(1).filter_map(|rest| rest.split_once('}'));
        let included_files: Vec<PathBuf> =
            included_files.map(|(path, _)| self.user.expand_home(path.as_ref())).collect();
        prepared.secret_files.extend_from_slice(&included_files);
        named_paths.extend(included_files.into_iter().filter(|path| path.is_absolute()));
        for path in named_paths
            .into_iter()
            .filter(|path| !job.paths.hidden.iter().any(|it| path.starts_with(it) && path.is_dir()))
        {
            self.link_user_path(&path, Some((profile, root)), prepared)?;
        }
        Ok(all_settings)
    }

    /// Makes the user's `path` readable, and present in the home unless something already is at its path there.
    fn link_user_path(
        &self,
        path: &Path,
        agent: Option<(&AgentProfile, &Path)>,
        prepared: &mut PreparedJob,
    ) -> io::Result<()> {
        for (name, target) in self.user.list_links_to(path) {
            let own_root =
                agent.filter(|(profile, _)| profile.directories.iter().any(|directory| name.starts_with(directory)));
            let root = own_root.map_or(&*prepared.home, |(_, root)| root);
            if !is_beyond_symlink(root, &name) && root.join(&name).symlink_metadata().is_err() {
                ensure_symlink(&create_parent_directory(root, &name)?, &target)?;
            }
        }
        prepared.sandbox.readable.push(path.to_owned());
        Ok(())
    }

    /// Allows the files of the providers that the agent is set to use. Returns patterns for their variables.
    fn allow_cloud_providers(
        &self,
        job: &Job<'_>,
        profile: &AgentProfile,
        settings: &str,
        prepared: &mut PreparedJob,
    ) -> io::Result<Vec<String>> {
        let model = job.worker.and_then(|worker| worker.model).unwrap_or_default();
        let is_set = |name: &str| std::env::var(name).is_ok_and(|value| is_turned_on(&value));
        let is_selected = |word: &&str| is_set(word) || settings.contains(word) || model.contains(word);
        let mut variables = Vec::new();
        for (provider, _) in profile.providers.iter().filter(|(_, words)| words.iter().any(is_selected)) {
            variables.extend(provider.variables.iter().map(|pattern| pattern.to_string()));
            for path in provider.paths.iter().map(|path| self.user.locate_path(path)) {
                self.link_user_path(&path, None, prepared)?;
                prepared.secret_files.push(path);
            }
        }
        Ok(variables)
    }

    fn set_agent_variables(&self, profile: &AgentProfile, prepared: &mut PreparedJob) -> io::Result<()> {
        match profile.agent {
            Agent::Claude => {
                // The first moves `.claude.json` into its directory. The second names its item in the macOS keychain,
                // and is empty for the default one.
                let names = ["CLAUDE_SECURESTORAGE_CONFIG_DIR", "CLAUDE_CONFIG_DIR"];
                let storage = names.iter().find_map(std::env::var_os).filter(|_| cfg!(target_os = "macos"));
                prepared.variables.push((names[1].into(), Some(prepared.home.join(".claude").into())));
                prepared.variables.push((names[0].into(), Some(storage.unwrap_or_default())));
                if cfg!(target_os = "macos") {
                    // `security` finds the login keychain through `HOME`.
                    let keychains = self.user.home.join("Library/Keychains");
                    self.link_user_path(&keychains, None, prepared)?;
                    prepared.sandbox.writable.push(keychains);
                    prepared.sandbox.may_use_keychain = true;
                }
            }
            Agent::Gemini => {
                // It takes its key from `~/.env`, which may hold any other secret too.
                let path = self.user.home.join(".env");
                let text = read_user_file(&path).unwrap_or_default();
                let is_own = |name: &str| {
                    profile.variables.iter().any(|it| matches_name(it, name)) && std::env::var_os(name).is_none()
                };
                let assignments = list_assignments(&text).filter(|(name, _)| is_own(name));
                prepared.variables.extend(assignments.map(|(name, value)| (name.to_owned(), Some(value.into()))));
                prepared.secret_files.push(path);
            }
            Agent::Codex | Agent::Opencode => {}
        }
        Ok(())
    }
}

/// Removes the links that an earlier agent had in `home`. A tool fails on a link that it cannot read through.
pub(super) fn unlink_agents(home: &Path) -> io::Result<()> {
    let directories = AGENT_PROFILES.iter().flat_map(|profile| profile.directories);
    let paths = directories.chain(CLOUD_PROVIDERS.iter().flat_map(|provider| provider.paths)).map(Path::new);
    let is_stale_link = |path: &&Path| home.join(path).is_symlink() && !is_beyond_symlink(home, path);
    paths.filter(is_stale_link).try_for_each(|path| std::fs::remove_file(home.join(path)))
}
