//! Checks: how the settings declare one, and the form in which the runner executes it.

use std::path::{Component, Path};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::document::Findings;
use super::path_patterns::build_unanchored_glob_set;
use super::plan::is_default;
use super::{CheckRef, RepoName, TicketId, text};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum CheckSetting {
    Command(String),
    Detailed(CheckOptions),
}

// An approval's digest covers the serialised form, so a new field must be skipped when it has its default.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct CheckOptions {
    /// The command.
    pub run: String,
    /// Whether no other check may run beside it, as when they share a database.
    #[serde(default)]
    pub exclusive: bool,
    /// Glob patterns for files that it writes, such as reports, which validation keeps.
    #[serde(default, skip_serializing_if = "is_default")]
    pub artifacts: Vec<String>,
    /// The directory that it runs in, relative to the repository root.
    #[serde(default, skip_serializing_if = "is_default")]
    pub directory: String,
    /// Glob patterns, relative to the repository root, for the files that can affect it; `!` excludes.
    /// A run that changes none of them skips the check. Default: every file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paths: Vec<String>,
    /// Whether it is not enforced if it already fails on the mission's base.
    #[serde(default, skip_serializing_if = "is_default")]
    pub optional: bool,
}

/// A command that the runner runs to judge a tree.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Check {
    pub name: String,
    pub command: String,
    /// Equal for checks that one run on a tree can answer for together.
    pub key: String,
    pub exclusive: bool,
    pub repo: RepoName,
    /// Glob patterns for the files to keep.
    pub artifacts: Vec<String>,
    /// Where `command` changes to first. Empty for the repository root.
    pub directory: String,
    /// See [`CheckOptions::paths`].
    pub paths: Vec<String>,
    /// See [`CheckOptions::optional`].
    pub is_optional: bool,
    /// Set for a criterion's `check`.
    pub criterion: Option<String>,
    /// Set for a ticket's own `verify`.
    pub ticket: Option<TicketId>,
    /// Whether the settings ask it of every run, so that a failure need not be this run's fault.
    pub is_shared: bool,
}

impl From<CheckOptions> for CheckSetting {
    /// Uses the short form if only the command is set.
    fn from(options: CheckOptions) -> Self {
        let is_plain = options == CheckOptions { run: options.run.clone(), ..CheckOptions::default() };
        if is_plain { Self::Command(options.run) } else { Self::Detailed(options) }
    }
}

impl CheckSetting {
    pub fn to_options(&self) -> CheckOptions {
        match self {
            Self::Command(command) => CheckOptions { run: command.clone(), ..CheckOptions::default() },
            Self::Detailed(options) => options.clone(),
        }
    }
}

impl CheckOptions {
    /// Adds a finding for each invalid field. `key_path` locates the check in the settings file.
    pub(super) fn validate_fields(&self, key_path: &str, findings: &mut Findings) {
        findings.check_globs(&format!("{key_path}/artifacts"), &self.artifacts);
        findings.check_globs(&format!("{key_path}/paths"), &self.paths);
        let mut components = Path::new(&self.directory).components();
        if !components.all(|component| matches!(component, Component::Normal(_) | Component::CurDir)) {
            let message = format!("directory `{}` is outside the repository", self.directory);
            findings.add(&format!("{key_path}/directory"), message, "give a path from its root, such as \"backend\"");
        }
    }

    /// Returns the command and its options, as the plan's gate shows them.
    pub(super) fn format_value(&self) -> String {
        let mut lines = vec![self.run.clone()];
        if !self.directory.is_empty() {
            lines.push(format!("(in {})", self.directory));
        }
        if !self.paths.is_empty() {
            lines.push(format!("(paths: {})", self.paths.join(" ")));
        }
        lines.extend(self.artifacts.iter().map(|pattern| format!("(keeps {pattern})")));
        lines.join("\n")
    }
}

impl Check {
    pub(super) fn new(name: String, command: &str, repo: &RepoName) -> Self {
        Self {
            name,
            command: command.to_owned(),
            key: format!("{command}{}", repo.aside()),
            repo: repo.clone(),
            artifacts: Vec::new(),
            directory: String::new(),
            paths: Vec::new(),
            is_optional: false,
            criterion: None,
            exclusive: false,
            ticket: None,
            is_shared: false,
        }
    }

    pub(super) fn from_setting(name: String, setting: &CheckSetting, repo: &RepoName) -> Self {
        let options = setting.to_options();
        let mut check = Self::new(name, &options.run, repo);
        let components = options.directory.split('/').filter(|component| !["", "."].contains(component));
        check.directory = components.collect::<Vec<_>>().join("/");
        if !check.directory.is_empty() {
            check.key = format!("cd {}; {}", check.directory, check.key);
            // As a part of the command, the directory reaches prompts, evidence and tickets that fix a failure.
            // In a script of several lines, each must still start with its own first word: `!` makes it an assertion.
            let separator = if check.command.trim().contains('\n') { "\n" } else { "; " };
            check.command = format!("cd ./{} || exit{separator}{}", text::shell_word(&check.directory), check.command);
        }
        Self {
            exclusive: options.exclusive,
            artifacts: options.artifacts,
            paths: options.paths,
            is_optional: options.optional,
            is_shared: true,
            ..check
        }
    }

    /// Combines `other`, which has the same key, into this check, keeping the stricter of each option.
    pub(super) fn merge_duplicate(&mut self, other: &Self) {
        self.exclusive |= other.exclusive;
        self.is_optional &= other.is_optional;
        self.artifacts.extend_from_slice(&other.artifacts);
        if self.paths != other.paths {
            self.paths.clear();
        }
    }

    /// Returns whether every run must pass it, whatever the run changes and whatever its result on the base.
    pub(super) fn is_unconditional(&self) -> bool {
        !self.is_optional && self.paths.is_empty()
    }

    /// Returns whether a change to `changed_paths` can alter its result.
    ///
    /// Unless `paths` excludes it, a file in the check's own `directory` always can.
    pub fn is_affected_by(&self, changed_paths: &[&Path]) -> bool {
        if self.paths.is_empty() {
            return true;
        }
        let patterns = self.paths.iter().map(String::as_str);
        let included = build_unanchored_glob_set(patterns.clone().filter(|pattern| !pattern.starts_with('!')));
        let excluded = build_unanchored_glob_set(patterns.filter_map(|pattern| pattern.strip_prefix('!')));
        changed_paths.iter().any(|path| {
            let is_in_directory = !self.directory.is_empty() && path.starts_with(&self.directory);
            (included.is_empty() || included.is_match(path) || is_in_directory) && !excluded.is_match(path)
        })
    }

    pub fn reference(&self) -> CheckRef {
        CheckRef { name: self.name.clone(), key: self.key.clone(), ticket: self.ticket.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_select_the_changes_that_affect_a_check() {
        for (directory, paths, changed_path, expected) in [
            ("", &[][..], "a", true),
            ("api", &[], "web/a", true),
            ("", &["api"], "api/src/a", true),
            ("", &["./api/"], "apis/a", false),
            ("", &["*.py"], "api/a.py", true),
            ("", &["api/*.py"], "api/src/a.py", false),
            ("api", &["shared/**"], "api/a", true),
            ("api", &["shared/**"], "web/a", false),
            ("api", &["!web/"], "README", true),
            ("api", &["!web/"], "web/a", false),
            ("api", &["api", "!api/docs"], "api/docs/a", false),
        ] {
            let options = CheckOptions {
                directory: directory.to_owned(),
                paths: paths.iter().map(ToString::to_string).collect(),
                ..CheckOptions::default()
            };
            let check = Check::from_setting(String::new(), &options.into(), RepoName::home());
            assert_eq!(check.is_affected_by(&[changed_path.as_ref()]), expected, "{paths:?} {changed_path}");
        }
    }
}
