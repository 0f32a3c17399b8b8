//! Git's ignore patterns.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Repo;
use super::command::fields;
use crate::error::Result;

pub struct IgnorePatterns(gix::ignore::Search);

impl IgnorePatterns {
    pub fn new(patterns: &[String]) -> Self {
        Self(gix::ignore::Search::from_overrides(patterns, Default::default()))
    }

    /// Returns a pattern that matches `path`, which is relative to the root, and nothing else.
    pub fn escape_path(path: &str) -> String {
        let mut pattern = "/".to_owned();
        for character in path.chars() {
            if "\\*?[ ".contains(character) {
                pattern.push('\\');
            }
            pattern.push(character);
        }
        pattern
    }

    /// Whether the patterns name this very path. Its parents are not looked at.
    pub fn matches(&self, path: &Path, is_folder: bool) -> bool {
        let case = gix::ignore::glob::pattern::Case::Sensitive;
        let found = self.0.pattern_matching_relative_path(path.as_os_str().as_bytes().into(), Some(is_folder), case);
        found.is_some_and(|found| !found.pattern.is_negative())
    }
}

impl Repo {
    /// The checkout's ignored files that the patterns in `list` also name.
    pub(super) fn ignored_files_named_in(&self, list: &Path) -> Result<Vec<PathBuf>> {
        let named =
            self.git().args(["ls-files", "-z", "--others", "--ignored", "--exclude-from"]).args([list]).paths()?;
        let (_, ignored) = self.git().args(["check-ignore", "-z", "--stdin"]).input_paths(&named).ask()?;
        Ok(fields(&ignored).map(super::path).collect())
    }
}
