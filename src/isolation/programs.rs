//! Finding the user's toolchains, so that jobs can read those and nothing else in the hidden directories.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::hidden_paths::has_credentials;
use super::named_paths::{list_local_sources, list_named_certificates};
use super::user_paths::{UserPaths, is_options_variable, list_variable_names, read_path_variable};
use crate::files::list_directory;
use crate::toolchain::{HomeEntry, list_home_entries, matches_name};

/// A directory that has one of these is an installation, and its programs need all of it.
const INSTALLATION_MARKERS: [&str; 6] = ["lib", "libexec", "conda-meta", "pkg/tool", "packages/flutter", "include"];

/// No link in these leads into a home directory, and they are too large to search.
const SYSTEM_DIRECTORIES: [&str; 5] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/opt/homebrew/bin"];

pub(super) fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}

/// Returns whether `directory` is an installation and no more: not a project, and not `~/.local`.
fn is_installation(user: &UserPaths, directory: &Path) -> bool {
    let has = |name: &str| directory.join(name).exists();
    let is_project = has(".env") || has(".git") && !has("packages/flutter");
    let is_general = user.home.join(".local").starts_with(directory) || directory.iter().count() < 3;
    !is_general && !is_project && INSTALLATION_MARKERS.iter().any(|marker| has(marker))
}

/// Returns what must be readable to run the canonical `path`, which is a program or a directory of programs.
pub(super) fn find_installation(user: &UserPaths, path: &Path) -> PathBuf {
    if let Some(packages) = path.ancestors().filter(|parent| parent.ends_with("node_modules")).last() {
        return packages.to_owned();
    }
    let directory = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
    let is_program_directory = ["bin", "sbin", "condabin"].iter().any(|name| directory.ends_with(name));
    let root = directory.parent().filter(|_| is_program_directory).unwrap_or(directory);
    if is_installation(user, root) { root } else { path }.to_owned()
}

/// Returns what the directories of `PATH` need, and adds those in the user's home to `links`.
fn find_path_programs(user: &UserPaths, hidden: &[PathBuf], links: &mut BTreeMap<PathBuf, PathBuf>) -> Vec<PathBuf> {
    let mut readable = Vec::new();
    let mut directories = read_path_variable("PATH");
    directories.retain(|directory| !SYSTEM_DIRECTORIES.iter().any(|system| directory == Path::new(system)));
    for directory in directories {
        let Ok(canonical_directory) = directory.canonicalize() else { continue };
        if hidden.iter().any(|hidden| hidden.starts_with(&canonical_directory)) {
            readable.extend(list_directory(&canonical_directory).filter(|path| is_executable(path)));
            continue;
        }
        let installation = find_installation(user, &canonical_directory);
        let is_whole = installation != canonical_directory;
        readable.push(installation.clone());
        // Under WSL, `PATH` has Windows' directories, which are slow to list.
        if directory.starts_with("/mnt") && !directory.starts_with(&user.home) {
            continue;
        }
        if is_whole {
            links.extend(user.list_links_to(&installation));
        }
        for entry in std::fs::read_dir(&directory).into_iter().flatten().flatten() {
            let (Ok(file_type), path) = (entry.file_type(), entry.path()) else { continue };
            // The directory itself stays the job's, so that an installer can add to it.
            if !is_whole && !file_type.is_dir() {
                links.extend(user.make_relative(&path).map(|relative_path| (relative_path, path.clone())));
            }
            let target = file_type.is_symlink().then(|| path.canonicalize().ok()).flatten();
            let target = target.filter(|target| target.is_file() && !target.starts_with(&installation));
            readable.extend(target.map(|target| find_installation(user, &target)));
        }
    }
    readable
}

/// Returns the canonical paths of the user's toolchains, and adds to `links` those that tools look for in the home.
pub(super) fn find_programs(
    user: &UserPaths,
    hidden: &[PathBuf],
    links: &mut BTreeMap<PathBuf, PathBuf>,
) -> Vec<PathBuf> {
    let mut readable = find_path_programs(user, hidden, links);
    // Under WSL it is a link into `/mnt`.
    readable.push("/etc/resolv.conf".into());
    let variables: Vec<String> = list_variable_names().collect();
    for entry in list_home_entries() {
        match entry {
            HomeEntry::Installation(path) if user.locate_path(path).exists() => {
                links.insert(path.into(), user.locate_path(path));
                readable.push(user.locate_path(path));
            }
            HomeEntry::InstalledVersions(path, _) | HomeEntry::Readable(path) => {
                readable.push(user.locate_path(path));
                // A toolchain that was added with `rustup toolchain link`, or a conda environment, can be anywhere.
                readable.extend(list_directory(&user.locate_path(path)).filter(|entry| entry.is_symlink()));
            }
            HomeEntry::SearchedInParents(path, _) if path != ".env" && !has_credentials(&user.home.join(path)) => {
                readable.push(user.home.join(path));
            }
            HomeEntry::PathVariable(pattern) => {
                let paths = variables
                    .iter()
                    .filter(|name| matches_name(pattern, name))
                    .flat_map(|name| read_path_variable(name));
                readable.extend(paths.flat_map(|path| path.canonicalize()).map(|path| find_installation(user, &path)));
            }
            HomeEntry::RegistryVariable(pattern) => {
                let values = variables.iter().filter(|name| matches_name(pattern, name)).flat_map(std::env::var);
                for value in values {
                    readable.extend(list_named_certificates(user, &value));
                    if value.contains("file:") {
                        readable.extend(list_local_sources(&value));
                    }
                }
            }
            _ => {}
        }
    }
    for name in variables.iter().filter(|name| is_options_variable(name)) {
        readable.extend(list_named_certificates(user, &std::env::var(name).unwrap_or_default()));
    }
    let mut readable: Vec<PathBuf> = readable.iter().flat_map(|path| path.canonicalize()).collect();
    readable.retain(|path| !hidden.iter().any(|hidden| hidden.starts_with(path) && hidden.is_dir()));
    // Only what is hidden needs a rule. A job may have a `/tmp` of its own.
    readable.retain(|path| {
        path.starts_with("/tmp") || hidden.iter().any(|hidden| path.starts_with(hidden)) || path.is_file()
    });
    readable.sort();
    readable.dedup_by(|path, parent| path.starts_with(parent));
    readable
}
