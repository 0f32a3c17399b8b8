//! The paths that hold people's files, and not the system's.

use std::path::{Path, PathBuf};

use super::agent_profiles::AGENT_PROFILES;
use super::user_paths::{UserPaths, list_variable_names, read_path_variable, read_user_file};
use crate::files::list_directory;
use crate::model::credentials::{list_credentials, looks_secret};
use crate::policy::credentials::remove_credentials;
use crate::process::Sandbox;
use crate::toolchain::{HomeEntry, list_home_entries};

/// Home directories, removable and shared disks, and where secrets are mounted.
const PRIVATE_DIRECTORIES: [&str; 11] = [
    "/Users",
    "/Volumes",
    "/home",
    "/media",
    "/mnt",
    "/root",
    "/run/credentials",
    "/run/media",
    "/run/secrets",
    "/run/user",
    "/var/run/secrets",
];

/// Variables that say where credentials are kept, and whose names do not show it.
const CREDENTIAL_LOCATIONS: [&str; 13] = [
    "AWS_CONFIG_FILE",
    "AZURE_CONFIG_DIR",
    "CLOUDSDK_CONFIG",
    "DOCKER_CONFIG",
    "GH_CONFIG_DIR",
    "GIT_CONFIG_GLOBAL",
    "GNUPGHOME",
    "KUBECONFIG",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR",
    "XDG_STATE_HOME",
];

/// Returns whether the variable `name` says where credentials are, as `AWS_WEB_IDENTITY_TOKEN_FILE` does.
pub(super) fn is_credential_location(name: &str) -> bool {
    let stem = ["_FILE", "_PATH", "_DIR"].iter().find_map(|suffix| name.strip_suffix(suffix));
    CREDENTIAL_LOCATIONS.contains(&name) || looks_secret(stem.unwrap_or(name))
}

/// Returns the canonical paths that no job can read, whatever its repository. None is inside what `allowed` names.
pub(super) fn list_private_paths(user: &UserPaths, allowed: &Sandbox) -> Vec<PathBuf> {
    let directories = PRIVATE_DIRECTORIES.iter().filter_map(|path| Path::new(path).canonicalize().ok());
    let mut hidden: Vec<PathBuf> =
        directories.chain([user.home.clone()]).filter(|path| path.parent().is_some()).collect();
    let names = list_variable_names();
    let named_paths = names.filter(|name| is_credential_location(name)).flat_map(|name| read_path_variable(&name));
    // Containers often keep these two in `/tmp`, which no rule could then allow.
    let scratch_paths = ["XDG_CACHE_HOME", "XDG_RUNTIME_DIR"].map(read_path_variable).concat();
    let named_paths = named_paths.filter(|path| !path.starts_with("/tmp") || !scratch_paths.contains(path));
    let files = list_home_entries().filter_map(|entry| match entry {
        HomeEntry::Credentials(path) => Some(user.locate_path(path)),
        HomeEntry::ConfigurationFile(path) => {
            Some(user.locate_path(path)).filter(|path| !path.starts_with(&user.home) && has_credentials(path))
        }
        _ => None,
    });
    let agent_directories =
        AGENT_PROFILES.iter().flat_map(|profile| profile.directories).map(|path| user.locate_path(path));
    let allowed: Vec<PathBuf> =
        allowed.readable.iter().chain(&allowed.writable).flat_map(|path| path.canonicalize()).collect();
    for path in named_paths.chain(files).chain(agent_directories).filter_map(|path| path.canonicalize().ok()) {
        // A variable may well name `/etc` or `/dev/null`.
        let is_system_path = path.iter().count() < 3 && path.is_dir() || !path.is_dir() && !path.is_file();
        if !is_system_path && !hidden.iter().chain(&allowed).any(|other| path.starts_with(other)) {
            hidden.push(path);
        }
    }
    hidden
}

/// Returns the other repositories in the directory that holds `checkout`, but for toolchains and what `PATH` leads into.
pub fn list_sibling_repositories(checkout: &Path) -> Vec<PathBuf> {
    let is_private = |path: &Path| PRIVATE_DIRECTORIES.iter().any(|private| path.starts_with(private));
    let parent = checkout.parent().filter(|parent| parent.parent().is_some() && !is_private(parent));
    let programs = read_path_variable("PATH");
    let is_repository = |path: &PathBuf| !path.is_symlink() && path.join(".git").exists();
    let siblings = parent.into_iter().flat_map(list_directory).filter(is_repository);
    siblings.filter(|path| !programs.iter().any(|directory| directory.starts_with(path))).collect()
}

/// Returns whether `path` is a file that holds a credential. A `.env` is taken to, and may be a password manager's pipe.
pub(super) fn has_credentials(path: &Path) -> bool {
    if path.ends_with(".env") {
        return path.exists() && !path.is_dir();
    }
    read_user_file(path).is_some_and(|text| {
        let remaining = remove_credentials(&text);
        // A value can be too plain to redact, and still be a credential. A reference to a variable is none.
        let is_removed = |line: &str| !line.contains("${") && !remaining.contains(line);
        let is_json = text.trim_start().starts_with('{');
        !is_json && text.lines().any(is_removed)
            || list_credentials(&text).iter().any(|credential| !remaining.contains(credential))
    })
}

/// Returns the settings files with credentials inside the installations on `PATH`, such as those of nvm and conda.
pub(super) fn list_installed_credentials() -> Vec<PathBuf> {
    let directories = read_path_variable("PATH");
    let installations = directories.iter().filter_map(|directory| directory.parent());
    let files = installations.flat_map(|root| ["etc/npmrc", ".condarc", "pip.conf"].map(|name| root.join(name)));
    files.filter(|path| has_credentials(path)).flat_map(|path| path.canonicalize()).collect()
}

/// Returns whether the lanes of `checkout` must not be below `home`, because a tool would find a file there that the
/// sandbox hides. Landlock cannot make a file seem absent, and Yarn and Cargo fail on one that they cannot read.
pub fn must_avoid_home(home: &Path, checkout: Option<&Path>) -> bool {
    let is_obstacle = |entry| match entry {
        HomeEntry::SearchedInParents(path, marker) => {
            checkout.is_some_and(|checkout| checkout.join(marker).exists()) && has_credentials(&home.join(path))
        }
        _ => false,
    };
    cfg!(target_os = "linux") && list_home_entries().any(is_obstacle)
}
