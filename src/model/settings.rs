//! Settings: what one file says, how files combine, and the part that a plan's approval covers.

use std::collections::BTreeMap;
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::document::{self, Findings, Syntax};
use super::plan::is_default;
use super::{Agent, CheckSetting, ForgeSettings, Neighbour, Price, RepoName, RepoSetting, SyncSettings, WorkerSetting};
use crate::error::Result;

/// Settings for `git mission`. Every key is optional.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SettingsFile {
    /// The worker for tickets that name none. Default: the only one under `workers`, or else the first agent on PATH.
    pub worker: Option<String>,
    /// The worker that drafts requirements and tickets, and chats. Default: `worker`, if that is a supported agent.
    pub lead: Option<String>,
    /// The worker that reviews the validated work. Default: `worker`, if that is a supported agent and a ticket uses one.
    pub reviewer: Option<String>,
    /// The subject of each commit that can ship, with `{title}` in it, and if you like `{mission}` and `{ticket}`.
    pub commit_message: Option<String>,
    /// Other repositories that tickets may name, by name.
    pub repos: IndexMap<String, RepoSetting>,
    /// How often a worker may try a ticket before a person is asked. Default: 3.
    #[schemars(range(min = 1, max = 100))]
    pub attempts: Option<u32>,
    /// How long any one command may take, such as "90s" or "2h". Default: one hour.
    pub timeout: Option<String>,
    /// How long a command may print nothing and use no processor time. Default: 15 minutes.
    pub stall: Option<String>,
    /// The first wait after a rate limit, an agent's crash or exit status 75. Each wait is twice the last. Default: one second.
    pub backoff: Option<String>,
    /// Glob patterns for files that a worker may not change without approval.
    pub protect: Vec<String>,
    /// Runs when a decision opens, with its question in `$MISSION_MESSAGE`. Default: a desktop notification.
    pub notify: Option<String>,
    /// Commands that must pass on every merged tree before it lands, by name.
    pub checks: Option<IndexMap<String, CheckSetting>>,
    /// Commands that must pass once, on the final tree, by name.
    pub validation: Option<IndexMap<String, CheckSetting>>,
    pub lanes: LaneSettings,
    /// What takes a ticket's prompt and does the work, by name.
    pub workers: IndexMap<String, WorkerSetting>,
    /// Prices by model, for agents that report no dollars. They add to the built-in ones.
    pub prices: IndexMap<String, Price>,
    pub sandbox: SandboxSettings,
    pub sync: SyncSettings,
    pub forge: ForgeSettings,
}

/// What workers, steps and checks may use beyond their lane, their private home and the toolchains.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    /// Default: true.
    pub enabled: Option<bool>,
    /// More files and folders that they may write to. Each starts with `/` or `~/`.
    pub writable: Vec<String>,
    /// More files and directories that they may read. Each starts with `/` or `~/`.
    pub readable: Vec<String>,
    /// Unix sockets that they may connect to. Each starts with `/` or `~/`, or is a variable, such as `$SSH_AUTH_SOCK`.
    pub sockets: Vec<String>,
    /// Names of secret environment variables that they get, such as `GITHUB_TOKEN`.
    pub env: Vec<String>,
}

impl SandboxSettings {
    /// Returns each list that is not empty, as its key and its entries.
    pub fn list_allowances(&self) -> impl Iterator<Item = (&'static str, &[String])> {
        let lists = [
            ("readable", &self.readable),
            ("writable", &self.writable),
            ("sockets", &self.sockets),
            ("env", &self.env),
        ];
        lists.into_iter().map(|(key, entries)| (key, entries.as_slice())).filter(|(_, entries)| !entries.is_empty())
    }

    fn validate_entries(&self, findings: &mut Findings) {
        let is_name =
            |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        for (key, entries) in self.list_allowances() {
            for (index, entry) in entries.iter().enumerate() {
                let is_path = entry == "~" || entry.starts_with("~/") || entry.starts_with('/');
                let (message, help) = match key {
                    "env" if is_name(entry) => continue,
                    "env" => {
                        (format!("`{entry}` is not a variable's name"), "give only the name, such as \"NPM_TOKEN\"")
                    }
                    _ if is_path || entry.strip_prefix('$').is_some_and(is_name) => continue,
                    _ => (format!("`{entry}` is a relative path"), "start it with `/` or `~/`"),
                };
                findings.add(&format!("sandbox/{key}/{index}"), message, help);
            }
        }
    }
}

/// When a command is ended.
#[derive(Debug, Clone, Copy)]
pub struct Patience {
    pub timeout: Duration,
    pub stall: Duration,
}

/// How lanes are made ready to work in.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LaneSettings {
    /// Runs when a lane is new, or a manifest, a lock file or any file that it read has changed. "" means none.
    #[serde(skip_serializing_if = "is_default")]
    pub setup: Option<String>,
    /// Undoes `setup`. Runs before `setup` runs again, and when the runner is done with a lane.
    #[serde(skip_serializing_if = "is_default")]
    pub teardown: Option<String>,
    /// Ignore patterns for what stays in a lane between jobs.
    #[serde(skip_serializing_if = "is_default")]
    pub caches: Option<Vec<String>>,
}

/// The settings that decide what "passing" means, and so are approved with the plan.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Frozen {
    #[serde(skip_serializing_if = "is_default")]
    pub checks: IndexMap<String, CheckSetting>,
    #[serde(skip_serializing_if = "is_default")]
    pub validation: IndexMap<String, CheckSetting>,
    #[serde(skip_serializing_if = "is_default")]
    pub protect: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub lanes: LaneSettings,
    /// The other repositories that the plan names.
    #[serde(skip_serializing_if = "is_default")]
    pub repos: BTreeMap<RepoName, Neighbour>,
}

/// Every file and the defaults, combined.
#[derive(Debug, Clone)]
pub struct Settings {
    pub frozen: Frozen,
    pub attempts: u32,
    pub patience: Patience,
    pub notify: Option<String>,
    pub sandbox: SandboxSettings,
    pub sync: SyncSettings,
    pub forge: ForgeSettings,
    backoff: Duration,
    /// The repository's own prompts, by role.
    pub prompts: IndexMap<String, String>,
    /// The supported agents that are on `PATH`.
    pub agents: Vec<Agent>,
    pub prices: IndexMap<String, Price>,
    pub repos: IndexMap<RepoName, RepoSetting>,
    /// By repository, for those that have one.
    pub commit_messages: BTreeMap<RepoName, String>,
    pub(super) reviewer: Option<String>,
    pub(super) lead: Option<String>,
    pub(super) worker: Option<String>,
    pub(super) workers: IndexMap<String, WorkerSetting>,
}

pub(super) fn parse_timeout(text: &str) -> Option<Duration> {
    let duration: jiff::SignedDuration = text.parse().ok()?;
    duration.try_into().ok().filter(|duration: &Duration| !duration.is_zero())
}

impl SettingsFile {
    /// `name` is what messages call the file.
    pub fn read(name: &str, bytes: &[u8]) -> Result<Self> {
        document::read(Syntax::Toml, "settings file", name, bytes, |file: &Self, findings| {
            let workers =
                file.workers.iter().map(|(name, worker)| (format!("workers/{name}/timeout"), &worker.timeout));
            let own = [
                ("timeout", &file.timeout),
                ("stall", &file.stall),
                ("backoff", &file.backoff),
                ("sync/lease", &file.sync.lease),
                ("sync/interval", &file.sync.interval),
            ];
            file.workers.iter().for_each(|(name, worker)| worker.check(name, findings));
            file.repos.iter().for_each(|(name, repo)| repo.check(name, findings));
            for (table, checks) in [("checks", &file.checks), ("validation", &file.validation)] {
                for (name, check) in checks.iter().flatten() {
                    if ["protect", "worker", "lead", "reviewer", "attempts", "timeout", "stall", "notify"]
                        .contains(&&**name)
                    {
                        let help = "a key belongs to the last table above it; move it to the top, or give the check another name";
                        findings.add(
                            &format!("{table}/{name}"),
                            format!("`{name}` would be a check, not the setting"),
                            help,
                        );
                    }
                    check.to_options().validate_fields(&format!("{table}/{name}"), findings);
                }
            }
            if file.commit_message.as_ref().is_some_and(|template| !template.contains("{title}")) {
                findings.add("commit_message", "it has no `{title}`", "write it as \"feat: {title}\"");
            }
            findings.check_globs("protect", &file.protect);
            file.sandbox.validate_entries(findings);
            for (path, timeout) in workers.chain(own.map(|(key, value)| (key.to_owned(), value))) {
                if let Some(text) = timeout.as_ref().filter(|text| parse_timeout(text).is_none()) {
                    let help = "give a number and a unit, such as \"90s\", \"30m\" or \"2h\"";
                    findings.add(&path, format!("`{text}` is not a length of time"), help);
                }
            }
        })
    }

    /// This file, with `lower` filling what it leaves out. A table of checks is taken whole, and lists add up.
    pub fn over(self, lower: Self) -> Self {
        Self {
            worker: self.worker.or(lower.worker),
            lead: self.lead.or(lower.lead),
            reviewer: self.reviewer.or(lower.reviewer),
            commit_message: self.commit_message.or(lower.commit_message),
            repos: lower.repos.into_iter().chain(self.repos).collect(),
            attempts: self.attempts.or(lower.attempts),
            timeout: self.timeout.or(lower.timeout),
            stall: self.stall.or(lower.stall),
            backoff: self.backoff.or(lower.backoff),
            protect: [lower.protect, self.protect].concat(),
            notify: self.notify.or(lower.notify),
            sandbox: SandboxSettings {
                enabled: self.sandbox.enabled.or(lower.sandbox.enabled),
                readable: [lower.sandbox.readable, self.sandbox.readable].concat(),
                writable: [lower.sandbox.writable, self.sandbox.writable].concat(),
                sockets: [lower.sandbox.sockets, self.sandbox.sockets].concat(),
                env: [lower.sandbox.env, self.sandbox.env].concat(),
            },
            sync: self.sync.over(lower.sync),
            forge: self.forge.over(lower.forge),
            checks: self.checks.or(lower.checks),
            validation: self.validation.or(lower.validation),
            lanes: LaneSettings {
                setup: self.lanes.setup.or(lower.lanes.setup),
                teardown: self.lanes.teardown.or(lower.lanes.teardown),
                caches: self.lanes.caches.or(lower.lanes.caches),
            },
            workers: lower.workers.into_iter().chain(self.workers).collect(),
            prices: lower.prices.into_iter().chain(self.prices).collect(),
        }
    }
}

impl From<SettingsFile> for Settings {
    fn from(file: SettingsFile) -> Self {
        let time = |text: &Option<String>, seconds| {
            text.as_deref().and_then(parse_timeout).unwrap_or(Duration::from_secs(seconds))
        };
        Self {
            frozen: Frozen {
                checks: file.checks.unwrap_or_default(),
                validation: file.validation.unwrap_or_default(),
                protect: file.protect,
                lanes: file.lanes,
                repos: BTreeMap::new(),
            },
            attempts: file.attempts.unwrap_or(3),
            patience: Patience { timeout: time(&file.timeout, 3600), stall: time(&file.stall, 900) },
            backoff: time(&file.backoff, 1),
            notify: file.notify,
            sandbox: file.sandbox,
            sync: file.sync,
            forge: file.forge,
            prompts: IndexMap::new(),
            repos: file.repos.into_iter().filter_map(|(name, repo)| Some((name.parse().ok()?, repo))).collect(),
            commit_messages: file.commit_message.map(|template| (RepoName::default(), template)).into_iter().collect(),
            reviewer: file.reviewer,
            lead: file.lead,
            agents: Vec::new(),
            prices: file.prices,
            worker: file.worker,
            workers: file.workers,
        }
    }
}

impl Settings {
    pub fn is_sandboxed(&self) -> bool {
        self.sandbox.enabled.unwrap_or(true)
    }

    /// How long to wait after this many recoverable failures in a row.
    pub fn backoff(&self, failures: u32) -> Duration {
        self.backoff.saturating_mul(1 << failures.saturating_sub(1).min(8))
    }
}

impl LaneSettings {
    /// Returns the setup command, unless it is unset or blank.
    pub fn get_setup(&self) -> Option<&str> {
        self.setup.as_deref().filter(|command| !command.trim().is_empty())
    }

    pub fn caches(&self) -> &[String] {
        self.caches.as_deref().unwrap_or_default()
    }
}

impl Frozen {
    /// These settings, with the other's repositories too.
    pub fn with_repos_of(&self, other: &Self) -> Self {
        Self { repos: other.repos.clone().into_iter().chain(self.repos.clone()).collect(), ..self.clone() }
    }

    /// Each setting as a label and its value, for showing and comparing.
    pub fn entries(&self) -> Vec<(String, String)> {
        let tables = [("check", &self.checks), ("validation", &self.validation)];
        let checks = tables.into_iter().flat_map(|(kind, table)| {
            table.iter().map(move |(name, setting)| {
                let options = setting.to_options();
                let exclusive = if options.exclusive { " (exclusive)" } else { "" };
                let optional = if options.optional { " (optional)" } else { "" };
                (format!("{kind} {name}{exclusive}{optional}"), options.format_value())
            })
        });
        let caches = self.lanes.caches.as_ref().filter(|caches| !caches.is_empty()).map(|caches| caches.join(" "));
        let protect = (!self.protect.is_empty()).then(|| self.protect.join(" "));
        let (setup, teardown) = (self.lanes.get_setup().map(str::to_owned), self.lanes.teardown.clone());
        let lanes = [("protect", protect), ("setup", setup), ("teardown", teardown), ("caches", caches)];
        let others = self.repos.iter().flat_map(|(name, Neighbour { source, base, settings })| {
            let own = settings.entries().into_iter().map(move |(label, value)| (format!("{name}: {label}"), value));
            [(format!("repository {name}"), format!("{source}, from {base}"))].into_iter().chain(own)
        });
        checks
            .chain(lanes.into_iter().filter_map(|(label, value)| Some((label.to_owned(), value?))))
            .chain(others)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(source: &str) -> SettingsFile {
        SettingsFile::read("config.toml", source.as_bytes()).unwrap()
    }

    #[test]
    fn the_upper_file_wins_and_an_empty_table_means_no_checks() {
        let lower =
            read("attempts = 5\n[checks]\ntest = 'make test'\n[lanes]\ncaches = 'out/'\n[workers.a]\ncommand = 'a'");
        let settings = Settings::from(read("timeout = '90s'\n[checks]\n").over(lower));
        assert_eq!((settings.attempts, settings.patience.timeout), (5, Duration::from_secs(90)));
        assert_eq!(settings.frozen.entries(), [("caches".to_owned(), "out/".to_owned())]);
        assert_eq!(settings.worker_names(), ["a"]);
    }

    #[test]
    fn every_problem_is_reported() {
        let source = "atempts = 2\ntimeout = 5\n[checks]\ndb = { run = 'x', exclusiv = true }\n[workers.a]\n";
        let file = SettingsFile::read("config.toml", source.as_bytes()).unwrap_err().file.unwrap();
        let messages: Vec<_> = file.problems.iter().map(|problem| problem.message.as_str()).collect();
        assert_eq!(
            messages,
            [
                "unknown key `atempts`",
                "`5` is not a length of time",
                "unknown key `exclusiv`",
                "worker `a` has nothing to run"
            ]
        );
    }
}
