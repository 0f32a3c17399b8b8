//! The user's git configuration as a job gets it: without credentials, and without what only fits their checkout.

use std::fmt::Write;
use std::path::PathBuf;

use super::Repo;
use super::command::fields;
use crate::error::Result;
use crate::model::credentials::{is_network_setting, must_withhold};
use crate::policy::credentials::remove_url_credentials;

/// Prefixes of the keys that are left out.
const OMITTED_KEYS: [&str; 19] = [
    "commit.gpgsign",
    "core.askpass",
    "core.bare",
    "core.fsmonitor",
    "core.hookspath",
    "core.ignorestat",
    "core.sparsecheckout",
    "core.splitindex",
    "core.worktree",
    "credential.",
    "extensions.refstorage",
    "extensions.worktreeconfig",
    "hook.",
    "include",
    "index.sparse",
    "init.templatedir",
    "maintenance.repo",
    "sendemail.",
    "tag.gpgsign",
];

/// Keys whose value is a file that git reads.
const FILE_KEYS: [&str; 3] = ["core.attributesfile", "core.excludesfile", "commit.template"];

/// Maintenance would copy the borrowed objects, and outlive the command.
const LOCAL_OVERRIDES: &str = "[core]\nbare = false\nlogAllRefUpdates = true\n[gc]\nauto = 0\n[maintenance]\nauto = false\n\
                               [commit]\ngpgSign = false\n";

/// Text in the syntax of git's configuration files.
#[derive(Default)]
pub struct JobConfiguration {
    /// For any repository, such as those that a test suite creates.
    pub global: String,
    /// For the job's git directory.
    pub local: String,
    /// The files that these name, such as `core.excludesFile` and certificates. Each may start with `~`.
    pub named_files: Vec<PathBuf>,
}

fn quote_text(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

/// Returns the entry as it is written in a file, or `None` if a job must not have it.
fn format_entry(key: &str, value: &str) -> Option<String> {
    let (section, name) = key.rsplit_once('.')?;
    let value = if is_network_setting(name) { value.into() } else { remove_url_credentials(value) };
    let is_credential = must_withhold(name, &value) || ["extraheader", "cookiefile"].contains(&name);
    if is_credential || OMITTED_KEYS.iter().any(|prefix| key.starts_with(prefix)) {
        return None;
    }
    let header = match section.split_once('.') {
        Some((section, subsection)) => format!("{section} {}", quote_text(&remove_url_credentials(subsection))),
        None => section.to_owned(),
    };
    Some(format!("[{header}]\n{name} = {}", quote_text(&value)))
}

impl Repo {
    /// Reads the configuration of this checkout, with its includes resolved. The system's stays where it is.
    pub fn read_job_configuration(&self) -> Result<JobConfiguration> {
        let listing = self.git().args(["config", "--list", "--show-scope", "-z"]).run()?;
        let mut configuration = JobConfiguration::default();
        let mut fields = fields(&listing).map(String::from_utf8_lossy);
        while let (Some(scope), Some(entry)) = (fields.next(), fields.next()) {
            let (key, value) = entry.split_once('\n').unwrap_or((&entry, "true"));
            let file = match &*scope {
                "global" | "command" => &mut configuration.global,
                "local" | "worktree" => &mut configuration.local,
                _ => continue,
            };
            if let Some(entry) = format_entry(key, value) {
                writeln!(file, "{entry}").expect("a string accepts any text");
            }
            if FILE_KEYS.contains(&key) || key.ends_with(".sslcainfo") || key.ends_with(".sslcapath") {
                configuration.named_files.push(value.into());
            }
        }
        configuration.local += LOCAL_OVERRIDES;
        Ok(configuration)
    }
}

#[cfg(test)]
mod tests {
    use super::format_entry;

    #[test]
    fn an_entry_keeps_its_meaning_and_loses_its_credentials() {
        for (key, value, expected) in [
            ("alias.x", "!echo \"a\\b\"", Some("[alias]\nx = \"!echo \\\"a\\\\b\\\"\"")),
            ("remote.origin.url", "https://me:pw@host/a", Some("[remote \"origin\"]\nurl = \"https://host/a\"")),
            ("url.https://token@host/.insteadof", "gh:", Some("[url \"https://host/\"]\ninsteadof = \"gh:\"")),
            ("http.https://host/.extraheader", "AUTHORIZATION: basic abc", None),
            ("http.proxy", "http://me:pw@proxy", Some("[http]\nproxy = \"http://me:pw@proxy\"")),
            ("github.token", "abc", None),
            ("credential.helper", "store", None),
        ] {
            assert_eq!(format_entry(key, value).as_deref(), expected);
        }
    }
}
