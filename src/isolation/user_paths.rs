//! Where the user keeps each thing, given the variables that relocate it.

use std::path::{Path, PathBuf};

use super::agent_profiles::AGENT_PROFILES;
use crate::files::list_directory;
use crate::model::SandboxSettings;
use crate::process::Sandbox;
use crate::toolchain::{HomeEntry, list_home_entries};

pub(super) struct UserPaths {
    /// Canonical.
    pub home: PathBuf,
    /// Each relocated path, relative to the home, and where it is.
    relocated: Vec<(&'static Path, PathBuf)>,
}

/// Returns every variable that relocates a path, with that path.
pub(super) fn list_relocations() -> impl Iterator<Item = (&'static str, &'static str)> {
    let of_toolchains = list_home_entries().filter_map(|entry| match entry {
        HomeEntry::Relocation(name, path) | HomeEntry::StableLocation(name, path) => Some((name, path)),
        _ => None,
    });
    of_toolchains.chain(AGENT_PROFILES.iter().flat_map(|profile| profile.relocations).copied())
}

/// Returns the name of each variable of this process.
pub(super) fn list_variable_names() -> impl Iterator<Item = String> {
    std::env::vars_os().filter_map(|(name, _)| name.into_string().ok())
}

/// Returns whether the variable `name` holds a program's command-line options, as `JAVA_TOOL_OPTIONS` does.
pub(super) fn is_options_variable(name: &str) -> bool {
    name.ends_with("_OPTS") || name.ends_with("_OPTIONS")
}

/// Returns the absolute paths in the variable `name`, which may list several.
pub(super) fn read_path_variable(name: &str) -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os(name).unwrap_or_default()).filter(|path| path.is_absolute()).collect()
}

/// Reads a regular file of the user's, in UTF-8 or, with a byte-order mark, in UTF-16.
pub(super) fn read_user_file(path: &Path) -> Option<String> {
    let bytes = path.is_file().then(|| std::fs::read(path))?.ok()?;
    Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Returns whether a setting's `path`, which may not exist, names a file and not a directory.
pub(super) fn looks_like_file(path: &Path) -> bool {
    path.extension().is_some() || ["rc", "history"].iter().any(|suffix| path.to_string_lossy().ends_with(suffix))
}

impl UserPaths {
    pub fn find() -> Self {
        let home = std::env::home_dir().unwrap_or_else(|| "/".into());
        let find_location = |(name, path): (&str, &'static str)| {
            let location = read_path_variable(name).into_iter().next()?;
            // `GEMINI_CLI_HOME` and `DOTNET_CLI_HOME` stand for the home directory, and not for the path itself.
            Some((Path::new(path), if name.ends_with("_CLI_HOME") { location.join(path) } else { location }))
        };
        Self {
            home: home.canonicalize().unwrap_or(home),
            relocated: list_relocations().filter_map(find_location).collect(),
        }
    }

    /// Returns where the user has `path`, which is relative to the home in its default location.
    pub fn locate_path(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        let candidates =
            self.relocated.iter().filter_map(|(prefix, location)| Some((path.strip_prefix(prefix).ok()?, location)));
        match candidates.min_by_key(|(rest, _)| rest.iter().count()) {
            Some((rest, location)) => location.components().chain(rest.components()).collect(),
            None => self.home.join(path),
        }
    }

    pub fn expand_home(&self, path: &Path) -> PathBuf {
        path.strip_prefix("~")
            .map_or_else(|_| path.to_owned(), |rest| self.home.components().chain(rest.components()).collect())
    }

    /// Returns the path at which a tool in a job's home would look for the user's `path`.
    pub fn make_relative(&self, path: &Path) -> Option<PathBuf> {
        let mut relocated = self.relocated.iter().filter(|(_, location)| !self.home.starts_with(location));
        let in_relocated =
            || relocated.find_map(|(prefix, location)| Some(prefix.join(path.strip_prefix(location).ok()?)));
        let homes = [Some(self.home.clone()), std::env::home_dir()].into_iter().flatten();
        let in_home = homes
            .filter(|home| home.parent().is_some())
            .find_map(|home| Some(path.strip_prefix(home).ok()?.to_owned()));
        let relative_path: PathBuf = in_home.or_else(in_relocated)?.components().collect();
        relative_path.iter().all(|name| name != "..").then_some(relative_path)
    }

    /// Returns the links that make `path` appear in a job's home, each as its path from that home and its target.
    pub fn list_links_to(&self, path: &Path) -> Vec<(PathBuf, PathBuf)> {
        match self.make_relative(path).filter(|_| path.exists()) {
            Some(relative_path) if relative_path.as_os_str().is_empty() => {
                list_directory(path).flat_map(|entry| self.list_links_to(&entry)).collect()
            }
            relative_path => Vec::from_iter(relative_path.map(|relative_path| (relative_path, path.to_owned()))),
        }
    }

    /// Returns the paths of `settings` as absolute ones, and creates each writable directory that is missing.
    pub fn resolve_allowances(&self, settings: &SandboxSettings) -> Sandbox {
        let resolve_path = |path: &String| match path.strip_prefix('$') {
            Some(name) => std::env::var(name).ok().map(|value| PathBuf::from(value.trim_start_matches("unix://"))),
            None => Some(self.expand_home(path.as_ref())),
        };
        let resolve_paths =
            |paths: &[String]| paths.iter().filter_map(resolve_path).filter(|path| path.is_absolute()).collect();
        for path in settings.writable.iter().filter(|path| path.ends_with('/') || !looks_like_file(path.as_ref())) {
            // A rule needs a path that exists. If it cannot be created, the job's own error will say so.
            let _ = resolve_path(path).map(std::fs::create_dir_all);
        }
        Sandbox {
            readable: resolve_paths(&settings.readable),
            writable: resolve_paths(&settings.writable),
            sockets: resolve_paths(&settings.sockets),
            ..Sandbox::default()
        }
    }
}
