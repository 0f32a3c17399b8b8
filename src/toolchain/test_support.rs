//! Runs detection on a repository that a test describes in memory.

use super::{Detection, SourceTree, detect_settings};

/// The path and the text of each file.
pub(super) type Files<'a> = &'a [(&'a str, &'a str)];

pub(super) fn detect_in_files(files: Files<'_>) -> Detection {
    let read_file = |path: &str| files.iter().find(|(name, _)| *name == path).map(|(_, text)| (*text).to_owned());
    let paths = files.iter().map(|(path, _)| (*path).to_owned()).collect();
    detect_settings(&SourceTree::new(paths, &read_file))
}

/// Asserts each repository's checks, written as `name: command`, with `?` after the name of an optional one.
#[track_caller]
pub(super) fn assert_checks(cases: &[(Files<'_>, &[&str])]) {
    for (files, expected) in cases {
        let mut checks = Vec::new();
        for check in detect_in_files(files).checks {
            let suffix = if check.is_optional { "?" } else { "" };
            checks.push(format!("{}{suffix}: {}", check.name, check.command));
        }
        assert_eq!(checks, *expected, "files: {files:#?}");
    }
}
