//! Which of the runner's environment variables a job gets, and which are set for it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::hidden_paths::is_credential_location;
use super::home::find_cache;
use super::user_paths::{is_options_variable, list_relocations, read_path_variable};
use super::{Isolation, Job, PreparedJob, Role};
use crate::model::credentials::{is_network_setting, must_withhold};
use crate::policy::credentials::remove_url_credentials;
use crate::process::Variables;
use crate::toolchain::{HomeEntry, list_home_entries, matches_name};

/// These can change the repository on its forge. Only `sandbox.env` passes one on, with or without a sandbox.
const FORGE_TOKENS: [&str; 14] = [
    "GH_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "ACTIONS_RUNTIME_TOKEN",
    "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
    "GITLAB_TOKEN",
    "GITLAB_ACCESS_TOKEN",
    "OAUTH_TOKEN",
    "CI_JOB_TOKEN",
    "CI_DEPLOY_PASSWORD",
    "GITEA_TOKEN",
    "FORGEJO_TOKEN",
    "LINEAR_API_KEY",
];

/// These lead to files that a job cannot use. What git's own say is in the job's configuration.
const REMOVED_VARIABLES: [&str; 9] = [
    "BASH_ENV",
    "GIT_CONFIG_COUNT",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_KEY_*",
    "GIT_CONFIG_PARAMETERS",
    "GIT_CONFIG_VALUE_*",
    "HISTFILE",
    "XDG_RUNTIME_DIR",
    "ZDOTDIR",
];

/// A shorter secret is found inside other variables by chance.
const MIN_EMBEDDED_LENGTH: usize = 8;

fn list_variables() -> Vec<(String, String)> {
    let decode =
        |(name, value): (OsString, OsString)| Some((name.into_string().ok()?, value.to_string_lossy().into_owned()));
    std::env::vars_os().filter_map(decode).collect()
}

/// Returns whether `value` holds the value of one of `secrets`, as GitLab's `CI_REPOSITORY_URL` holds the job's token.
fn embeds_secret(value: &str, secrets: &[&(String, String)]) -> bool {
    secrets.iter().any(|(_, secret)| secret.len() >= MIN_EMBEDDED_LENGTH && value.contains(secret))
}

/// Returns the removal of each forge token that `allowed` does not name, and of any variable that holds one.
pub fn withhold_forge_tokens(allowed: &[String]) -> Variables {
    let mut variables = list_variables();
    variables.retain(|(name, _)| !allowed.contains(name));
    let is_token = |name: &String| FORGE_TOKENS.contains(&name.as_str());
    let tokens: Vec<_> = variables.iter().filter(|(name, _)| is_token(name)).collect();
    let withheld = variables.iter().filter(|(name, value)| is_token(name) || embeds_secret(value, &tokens));
    withheld.map(|(name, _)| (name.clone(), None)).collect()
}

fn is_secret_variable(name: &str, value: &str) -> bool {
    // A token may stand in place of a URL's user name.
    must_withhold(name, value) || !is_network_setting(name) && remove_url_credentials(value) != value
}

fn is_registry_variable(name: &str) -> bool {
    list_home_entries()
        .any(|entry| matches!(entry, HomeEntry::RegistryVariable(pattern) if matches_name(pattern, name)))
}

impl Isolation {
    /// Adds the job's variables to `prepared`. `agent_variables` are patterns for the secret ones that its agent needs.
    pub(super) fn set_variables(&self, job: &Job<'_>, agent_variables: &[String], prepared: &mut PreparedJob) {
        let mut variables = self.filter_variables(job, agent_variables, prepared);
        variables.push(("HOME".into(), Some(prepared.home.clone().into())));
        for (name, path) in list_relocations() {
            // A version manager finds its own shims on `PATH` by where it takes its installation to be.
            let installation = self.links.get(Path::new(path));
            variables.push((name.into(), installation.map(Into::into)));
        }
        for entry in list_home_entries() {
            match entry {
                HomeEntry::StableLocation(name, path) => {
                    variables.push((name.into(), Some(self.locate_in_job(job, prepared, path.as_ref()).into())));
                }
                HomeEntry::Variable(name, template) => {
                    let own = std::env::var(name).ok().filter(|_| is_options_variable(name));
                    let is_withheld = prepared.withheld_variables.contains(name);
                    let own = own.filter(|_| !is_withheld).map(|own| own + " ").unwrap_or_default();
                    variables.push((name.into(), Some((own + &self.expand_template(template, job, prepared)).into())));
                }
                _ => {}
            }
        }
        // Those of its agent come last.
        prepared.variables.splice(..0, variables);
    }

    /// Returns the real location of `path`, which is relative to the job's home.
    fn locate_in_job(&self, job: &Job<'_>, prepared: &PreparedJob, path: &Path) -> PathBuf {
        let is_linked = path.ancestors().any(|parent| self.links.contains_key(parent));
        if find_cache(path).is_some() && !is_linked { job.cache_directory } else { &prepared.home }.join(path)
    }

    /// Returns the changes that take secrets out of the environment. A file that a passed secret names becomes readable.
    fn filter_variables(&self, job: &Job<'_>, agent_variables: &[String], prepared: &mut PreparedJob) -> Variables {
        let mut changes = withhold_forge_tokens(&self.allowed_variables);
        let is_passed = |name: &String| {
            let is_needed = job.role == Role::Setup && is_registry_variable(name)
                || agent_variables.iter().any(|pattern| matches_name(pattern, name));
            self.allowed_variables.contains(name) || is_needed && !changes.iter().any(|(token, _)| token == name)
        };
        let (passed, others): (Vec<_>, Vec<_>) = list_variables().into_iter().partition(|(name, _)| is_passed(name));
        for (name, _) in passed.iter().filter(|(name, _)| is_credential_location(name)) {
            let files: Vec<PathBuf> = read_path_variable(name).into_iter().filter(|path| path.is_file()).collect();
            prepared.secret_files.extend_from_slice(&files);
            prepared.sandbox.readable.extend(files);
        }
        let is_secret = |(name, value): &&(String, String)| is_secret_variable(name, value);
        // A value that is a path or a plain word would be found in variables that hold no secret.
        let is_distinctive =
            |(_, value): &&(String, String)| !value.starts_with('/') && value.contains(|it: char| it.is_ascii_digit());
        let secrets: Vec<_> = others.iter().filter(is_secret).filter(is_distinctive).collect();
        for (name, value) in &others {
            if is_secret_variable(name, value)
                || !is_network_setting(name) && !name.ends_with("PATH") && embeds_secret(value, &secrets)
            {
                // A mirror's address stays, without its login.
                let address = remove_url_credentials(value);
                let is_mirror = is_registry_variable(name) && address != *value && !embeds_secret(&address, &secrets);
                changes.push((name.clone(), is_mirror.then(|| address.into_owned().into())));
            }
        }
        prepared.withheld_variables = changes.iter().map(|(name, _)| name.clone()).collect();
        let removed =
            others.into_iter().filter(|(name, _)| REMOVED_VARIABLES.iter().any(|pattern| matches_name(pattern, name)));
        changes.extend(removed.map(|(name, _)| (name, None)));
        changes
    }
}
