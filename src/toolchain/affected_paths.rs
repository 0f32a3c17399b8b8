//! Computes each project's `paths` setting, which excludes the directories of the projects that cannot affect it.

use std::collections::{BTreeMap, BTreeSet};

use super::selection::LocatedProject;
use super::source_tree::{Directory, find_word, is_within, split_path};
use super::{TOOLCHAINS, is_manifest};

/// A project with more configuration files than this is assumed to refer to every other.
const MAX_CONFIGURATION_FILE_COUNT: usize = 300;
/// So is one with more source files than this.
const MAX_SOURCE_FILE_COUNT: usize = 5000;

/// Returns the patterns for the checks in each project's directory.
pub(super) fn compute_path_patterns<'p>(projects: &'p [LocatedProject<'_>]) -> BTreeMap<&'p str, Vec<String>> {
    let directories: BTreeMap<&str, &Directory<'_>> =
        projects.iter().map(|located| (located.get_path(), &located.directory)).collect();
    // The root contains every project, so following it would make each project depend on all the others.
    let paths: Vec<&str> = directories.keys().copied().filter(|path| !path.is_empty()).collect();
    if paths.len() < 2 {
        return BTreeMap::new();
    }
    let references: BTreeMap<&str, Vec<&str>> =
        paths.iter().map(|path| (*path, list_references(directories[path], &paths))).collect();

    let mut patterns = BTreeMap::new();
    for path in &paths {
        let dependencies = collect_dependencies(path, &references);
        // A backslash would be read as an escape.
        let independent_paths = paths.iter().filter(|other| !dependencies.contains(*other) && !other.contains('\\'));
        patterns.insert(*path, independent_paths.map(|other| format!("!/{}/", globset::escape(other))).collect());
    }
    patterns
}

/// Returns `path` and every path that it refers to, directly or through another.
fn collect_dependencies<'p>(path: &'p str, references: &BTreeMap<&'p str, Vec<&'p str>>) -> BTreeSet<&'p str> {
    let mut dependencies = BTreeSet::new();
    let mut pending_paths = vec![path];
    while let Some(path) = pending_paths.pop() {
        if dependencies.insert(path) {
            pending_paths.extend(&references[path]);
        }
    }
    dependencies
}

/// Returns those of `paths` that the project in `directory` may depend on directly.
fn list_references<'p>(directory: &Directory<'_>, paths: &[&'p str]) -> Vec<&'p str> {
    let Some(configuration) = read_configuration(directory) else { return paths.to_vec() };
    let Some(relative_paths) = list_parent_relative_paths(directory) else { return paths.to_vec() };
    let is_referenced = |other_path: &&str| {
        is_within(other_path, directory.get_path())
            || is_within(directory.get_path(), other_path)
            || may_share_workspace(directory, other_path)
            || mentions_directory(&configuration, split_path(other_path).1)
            || mentions_directory(&relative_paths, split_path(other_path).1)
    };
    paths.iter().copied().filter(is_referenced).collect()
}

/// Returns the text of the files directly in `directory` and of its manifests, or `None` if there are too many.
fn read_configuration(directory: &Directory<'_>) -> Option<String> {
    let is_configuration = |path: &&str| {
        // A lock file repeats the manifests' paths, among package names that would be mistaken for directories.
        let is_lock_file = path.ends_with(".lock") || path.contains("-lock.") || path.ends_with(".sum");
        !is_lock_file && !path.ends_with(".md") && (!path.contains('/') || is_manifest(path.as_ref()))
    };
    let paths: Vec<&str> = directory.list_files().filter(is_configuration).collect();
    if paths.len() > MAX_CONFIGURATION_FILE_COUNT {
        return None;
    }
    let texts: Vec<String> = paths.into_iter().filter_map(|path| directory.read_text(path)).collect();
    Some(texts.join("\n"))
}

/// Returns the lines of the source files in `directory` that have `..` in them, or `None` if there are too many files.
fn list_parent_relative_paths(directory: &Directory<'_>) -> Option<String> {
    let is_source = |path: &&str| {
        let extension = path.rsplit('.').next().unwrap_or_default();
        TOOLCHAINS.iter().any(|toolchain| toolchain.source_extensions.contains(&extension))
    };
    let paths: Vec<&str> = directory.list_files().filter(is_source).collect();
    if paths.len() > MAX_SOURCE_FILE_COUNT {
        return None;
    }
    let mut lines = String::new();
    for text in paths.into_iter().filter_map(|path| directory.read_text(path)) {
        let has_parent = |line: &&str| ["../", "'..'", "\"..\""].iter().any(|parent| line.contains(parent));
        lines.extend(text.split_inclusive('\n').filter(has_parent));
    }
    Some(lines)
}

/// Returns whether `name` occurs in `text` as a component of a path, or as a whole string.
fn mentions_directory(text: &str, name: &str) -> bool {
    find_word(text, name)
        .any(|(before, after)| before.ends_with(['/', '\\', '"', '\'']) || after.starts_with(['/', '\\']))
}

/// Returns whether one toolchain has a marker in `directory`, in `other_path` and in a directory above both.
/// Members of a workspace refer to each other by package name, which need not be the directory's.
fn may_share_workspace(directory: &Directory<'_>, other_path: &str) -> bool {
    let Some(root) = directory.list_ancestors().last() else { return false };
    let other_directory = root.get_subdirectory(other_path);
    let markers = TOOLCHAINS.iter().filter(|toolchain| !toolchain.is_fallback).map(|toolchain| toolchain.markers);
    markers.filter(|markers| directory.has_any_file(markers) && other_directory.has_any_file(markers)).any(|markers| {
        directory
            .list_ancestors()
            .any(|ancestor| is_within(other_path, ancestor.get_path()) && ancestor.has_any_file(markers))
    })
}
