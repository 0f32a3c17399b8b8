//! Table-driven tests of one descriptor.

use super::descriptor::Toolchain;
use super::source_tree::SourceTree;

/// The paths and contents of a repository's files, and the expected result of `describe_project` for them.
pub(super) type Case<'a> = (&'a [(&'a str, &'a str)], &'a [&'a str]);

/// Asserts that `toolchain` detects the expected commands in the root directory of each case.
#[track_caller]
pub(super) fn assert_cases(toolchain: &Toolchain, cases: &[Case<'_>]) {
    for (files, expected) in cases {
        assert_eq!(describe_project(toolchain, files), *expected, "files: {files:#?}");
    }
}

/// Returns one line for each setup command, check and member pattern. Only a required check has no label.
fn describe_project(toolchain: &Toolchain, files: &[(&str, &str)]) -> Vec<String> {
    let read_file = |path: &str| files.iter().find(|(name, _)| *name == path).map(|(_, text)| text.to_string());
    let paths = files.iter().map(|(path, _)| path.to_string()).collect();
    let tree = SourceTree::new(paths, &read_file);
    let project = (toolchain.detect)(&tree.get_root()).unwrap_or_default();

    let mut lines: Vec<String> = project.setup.iter().map(|command| format!("setup: {command}")).collect();
    for check in project.checks {
        let label = if check.is_optional { "optional: " } else { "" };
        lines.push(format!("{label}{}", check.command));
    }
    lines.extend(project.members.iter().map(|pattern| format!("member: {pattern}")));
    lines
}
