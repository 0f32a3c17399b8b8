//! Keeps the user's checkout out of a job's environment, so that commands run the lane's code.
//!
//! A path into the checkout, in any variable, becomes the same path in the lane. That is what a tool such as direnv
//! would have set in a fresh clone.

use std::env::{join_paths, split_paths};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::virtualenv::{VIRTUALENV_VARIABLE, Virtualenv};
use crate::process::{self, Variables};

/// The variables of this process that lead to a checkout.
pub struct CheckoutPaths {
    /// Each variable's colon-separated entries.
    variables: Vec<(String, Vec<Entry>)>,
}

enum Entry {
    Unchanged(PathBuf),
    /// Relative to the root of the checkout.
    InCheckout(PathBuf),
}

/// Resolves the links in the longest prefix of `path` that exists.
fn resolve_path(path: &Path) -> Option<PathBuf> {
    path.ancestors().find_map(|prefix| Some(prefix.canonicalize().ok()?.join(path.strip_prefix(prefix).ok()?)))
}

impl CheckoutPaths {
    /// `checkouts` are canonical. A path that overlaps one of `exempt_paths` inside a checkout stays as it is.
    /// `are_checkouts_hidden` says whether the sandbox denies reading them.
    pub fn find(checkouts: &[PathBuf], exempt_paths: &[PathBuf], are_checkouts_hidden: bool) -> Self {
        let classify_entry = |path: PathBuf| {
            // A virtualenv's interpreter is a link to outside it, so the path as written is tried first.
            let resolved = [Some(path.clone()), path.is_absolute().then(|| resolve_path(&path)).flatten()];
            let relative_path = resolved.into_iter().flatten().find_map(|resolved| {
                let checkout = checkouts.iter().filter(|checkout| resolved.starts_with(checkout)).max()?;
                let mut exempt_paths = exempt_paths.iter().filter(|exempt| exempt.starts_with(checkout));
                let is_exempt = exempt_paths.any(|exempt| {
                    resolved.starts_with(exempt) || resolved != *checkout && exempt.starts_with(&resolved)
                });
                resolved.strip_prefix(checkout).ok().filter(|_| !is_exempt).map(Path::to_owned)
            });
            relative_path.map_or(Entry::Unchanged(path), Entry::InCheckout)
        };
        let mut variables = Vec::new();
        for (name, value) in std::env::vars_os() {
            let Ok(name) = name.into_string() else { continue };
            let mut entries: Vec<Entry> = split_paths(&value).map(classify_entry).collect();
            if name == "PATH" {
                entries = replace_virtualenvs(&value, entries, checkouts, are_checkouts_hidden);
                // `git mission worker` must be found even if this program was started by its path.
                let program = process::this_program().ok();
                entries.extend(program.and_then(|program| Some(Entry::Unchanged(program.parent()?.to_owned()))));
            }
            let is_relevant = entries.iter().any(|entry| matches!(entry, Entry::InCheckout(_)));
            if name == "PATH" || is_relevant && name != "PWD" {
                variables.push((name, entries));
            }
        }
        Self { variables }
    }

    /// Returns the variables for a job in `lane`. `virtualenv` is the lane's own, which is activated.
    /// `program_directories` go at the end of `PATH`.
    pub fn get_variables(&self, lane: &Path, virtualenv: Option<&Path>, program_directories: &[PathBuf]) -> Variables {
        let mut variables = Vec::new();
        for (name, entries) in &self.variables {
            let paths = entries.iter().map(|entry| match entry {
                Entry::Unchanged(path) => path.clone(),
                Entry::InCheckout(path) => lane.components().chain(path.components()).collect(),
            });
            let activated = virtualenv.filter(|_| name == "PATH").map(|virtualenv| virtualenv.join("bin"));
            let appended = program_directories.iter().filter(|_| name == "PATH").cloned();
            variables.push((name.clone(), join_paths(activated.into_iter().chain(paths).chain(appended)).ok()));
        }
        // An installer would otherwise write to the user's virtualenv, in place of creating the lane's.
        variables.push((VIRTUALENV_VARIABLE.to_owned(), virtualenv.map(Into::into)));
        variables
    }
}

/// Takes each virtualenv that could stand in for the lane's code off `PATH`, but keeps its version of Python there.
fn replace_virtualenvs(
    path_variable: &OsString,
    entries: Vec<Entry>,
    checkouts: &[PathBuf],
    are_checkouts_hidden: bool,
) -> Vec<Entry> {
    let directories: Vec<PathBuf> = split_paths(path_variable).collect();
    let mut result = Vec::new();
    for (directory, entry) in directories.iter().zip(entries) {
        let Some(virtualenv) = Virtualenv::from_bin_directory(directory) else {
            result.push(entry);
            continue;
        };
        let is_in_checkout = matches!(entry, Entry::InCheckout(_));
        // An editable install from a hidden checkout fails with an error, and so cannot pass in place of the lane's code.
        let is_unsafe = !is_in_checkout && virtualenv.has_install_from(checkouts, !are_checkouts_hidden);
        if !is_unsafe {
            result.push(entry);
        }
        if is_unsafe || is_in_checkout {
            let base_directory = virtualenv.get_base_directory().filter(|base| !directories.contains(base));
            result.extend(base_directory.map(Entry::Unchanged));
        }
    }
    result
}
