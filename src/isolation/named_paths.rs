//! Paths that the user's own commands, settings and manifests name, and that a job therefore needs to read.

use std::path::{Path, PathBuf};

use super::programs::{find_installation, is_executable};
use super::user_paths::UserPaths;
use crate::files::list_directory;
use crate::toolchain::is_manifest;

/// Extensions of the files that a command may name for an interpreter to run.
const SCRIPT_EXTENSIONS: [&str; 9] = ["bash", "cjs", "jar", "js", "mjs", "py", "rb", "sh", "ts"];

/// Extensions of the files that a tool's configuration may name as certificate authorities.
const CERTIFICATE_EXTENSIONS: [&str; 5] = ["cer", "crt", "jks", "pem", "cacerts"];

/// A larger manifest is a lock file, which names no path that its project's manifest does not.
const MAX_MANIFEST_BYTES: u64 = 64 << 10;

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    extensions.iter().any(|extension| path.extension().or(path.file_name()).is_some_and(|it| it == *extension))
}

pub(super) fn is_program(path: &Path) -> bool {
    is_executable(path) || has_extension(path, &SCRIPT_EXTENSIONS)
}

fn split_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| character.is_whitespace() || "\"'=,;()[]{}<>|&\\#?".contains(character))
}

/// Returns the existing files that `text` names in full, or from `~` or `$HOME`.
fn list_named_files(user: &UserPaths, text: &str) -> Vec<PathBuf> {
    let text = text.replace("\"$HOME\"", "~").replace("${HOME}", "~").replace("$HOME", "~");
    let paths = split_words(&text).map(|word| user.expand_home(word.trim_start_matches("file:").as_ref()));
    paths.filter(|path| path.is_absolute() && path.is_file()).collect()
}

/// Returns the programs and scripts that the user's `command` names by path, and their installations.
pub(super) fn list_named_programs(user: &UserPaths, command: &str) -> Vec<PathBuf> {
    let mut paths = list_named_files(user, command);
    paths.retain(|path| is_program(path));
    let targets: Vec<PathBuf> = paths.iter().flat_map(|path| path.canonicalize()).collect();
    let installations: Vec<PathBuf> = paths.iter().chain(&targets).map(|path| find_installation(user, path)).collect();
    [paths, installations].concat()
}

/// Returns the certificates, without private keys, that a tool's `configuration` names by path.
pub(super) fn list_named_certificates(user: &UserPaths, configuration: &str) -> Vec<PathBuf> {
    let has_key =
        |path: &Path| String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).contains("PRIVATE KEY");
    let paths = list_named_files(user, configuration).into_iter();
    paths.filter(|path| has_extension(path, &CERTIFICATE_EXTENSIONS) && !has_key(path)).collect()
}

/// Returns the canonical paths of the local mirrors and packages that `text` names: by a `file:` URL, or by the path
/// of a project. None holds the user's home.
pub(super) fn list_local_sources(text: &str) -> Vec<PathBuf> {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok()).unwrap_or_default();
    let is_project =
        |path: &&str| path.starts_with('/') && list_directory(path.as_ref()).any(|entry| is_manifest(&entry));
    let paths = split_words(text)
        .filter_map(|word| word.split_once("file:").map(|(_, path)| path).or(Some(word).filter(is_project)));
    let paths = paths.filter(|path| path.starts_with('/')).flat_map(std::fs::canonicalize);
    paths.filter(|path| !home.starts_with(path)).collect()
}

/// Returns the packages outside `checkout` that the manifests at its top depend on by an absolute path.
pub fn list_local_dependencies(checkout: &Path) -> Vec<PathBuf> {
    let is_small = |path: &PathBuf| path.metadata().is_ok_and(|metadata| metadata.len() <= MAX_MANIFEST_BYTES);
    let manifests = list_directory(checkout).filter(|path| is_manifest(path)).filter(is_small);
    let paths = manifests.flat_map(std::fs::read_to_string).flat_map(|text| list_local_sources(&text));
    paths.filter(|path| !path.starts_with(checkout)).collect()
}
