//! What a toolchain's file declares, and what it detects in one directory.

use super::home::HomeEntry;
use super::source_tree::{Directory, matches_name};

/// Ends a check whose command may fix what it finds, and then exit with 0.
pub(super) const ASSERT_UNCHANGED: &str = "git diff --exit-code HEAD";

/// Everything that is known about one ecosystem.
///
/// A file name pattern may contain one `*`.
pub struct Toolchain {
    /// Names of files that mark a directory as a project. `detect` is called only where one exists.
    pub markers: &'static [&'static str],
    /// Names of lock files and of other files that configure an install. A change to one of these or to a marker
    /// runs setup again.
    pub manifests: &'static [&'static str],
    /// Path suffixes of the directories that setup installs packages into. If a job changes one, setup runs again.
    pub dependency_directories: &'static [&'static str],
    /// Path suffixes, inside a dependency directory, that tools write to merely by running. They are deleted between jobs.
    pub scratch_paths: &'static [&'static str],
    /// Path suffixes of caches whose build tool detects what is out of date, so that they outlast a new setup.
    pub build_caches: &'static [&'static str],
    /// Names of files whose stale output the build tool does not remove. A change to one discards the build caches.
    pub build_scripts: &'static [&'static str],
    /// What it needs of the user's home directory.
    pub home: &'static [HomeEntry],
    /// Environment variables to set for every job, or to remove if the value is `None`.
    pub variables: &'static [(&'static str, Option<&'static str>)],
    /// Extensions of its source files, without the dot. A marker among few of them is incidental, and is ignored.
    pub source_extensions: &'static [&'static str],
    /// Regular expressions for the paths of its test files, besides those that are conventional in any language.
    pub test_files: &'static [&'static str],
    /// Regular expressions for the declaration of a test. Each captures the test's name; `^` starts a line.
    pub test_declarations: &'static [&'static str],
    /// Regular expressions for what keeps a test from running or from failing.
    pub skip_markers: &'static [&'static str],
    /// Whether it is used only where no other toolchain has found tests, as a task runner is.
    pub is_fallback: bool,
    pub detect: fn(&Directory<'_>) -> Option<Project>,
}

impl Toolchain {
    /// The value of each field that a descriptor leaves out.
    pub(super) const DEFAULT: Self = Self {
        markers: &[],
        manifests: &[],
        dependency_directories: &[],
        scratch_paths: &[],
        build_caches: &[],
        build_scripts: &[],
        home: &[],
        variables: &[],
        source_extensions: &[],
        test_files: &[],
        test_declarations: &[],
        skip_markers: &[],
        is_fallback: false,
        detect: |_| None,
    };

    pub(super) fn is_marker(&self, file_name: &str) -> bool {
        self.markers.iter().any(|marker| matches_name(marker, file_name))
    }
}

/// What one toolchain has detected in one directory. Commands and patterns are relative to that directory.
#[derive(Debug, Default)]
pub struct Project {
    /// Commands that install its dependencies, in order.
    pub setup: Vec<String>,
    pub checks: Vec<DetectedCheck>,
    /// Ignore patterns for build output that stays in a lane between jobs.
    pub caches: Vec<String>,
    /// Glob patterns for the subdirectories that its checks cover, which are not projects of their own.
    pub members: Vec<String>,
    /// The command that builds it. Setup runs it if another project embeds the output.
    pub build_command: Option<String>,
    /// The subdirectories whose projects must be built before this one compiles.
    pub embedded_projects: Vec<String>,
}

impl Project {
    /// Returns the usual check for a manifest that cannot be parsed, so that its own tool reports the error.
    /// Below the repository root, such a file is more likely a template.
    pub(super) fn for_invalid_manifest(directory: &Directory<'_>, name: &str, command: &str) -> Option<Self> {
        let checks = vec![DetectedCheck::required(name, command)];
        directory.get_path().is_empty().then(|| Self { checks, ..Self::default() })
    }

    pub(super) fn has_required_check(&self) -> bool {
        self.checks.iter().any(|check| !check.is_optional)
    }
}

/// A check that the project's own files configure.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct DetectedCheck {
    pub name: String,
    pub command: String,
    /// Whether it is enforced only if it passes on the base, as lint, type and format checks are.
    pub is_optional: bool,
    /// Where it runs, relative to the repository root. Discovery sets it.
    pub directory: String,
    /// The value of the check's `paths` setting. Discovery sets it.
    pub paths: Vec<String>,
}

impl DetectedCheck {
    pub(super) fn required(name: &str, command: impl Into<String>) -> Self {
        Self { name: name.to_owned(), command: command.into(), ..Self::default() }
    }

    pub(super) fn optional(name: &str, command: impl Into<String>) -> Self {
        Self { is_optional: true, ..Self::required(name, command) }
    }
}
