//! C, C++ and other compiled languages, with Meson.
//!
//! The build directory is not a cache: it keeps old option values and generated headers.

use super::build_files::{contains_pattern, find_captures, find_own_files, read_files};
use super::descriptor::{DetectedCheck, Project, Toolchain};
use super::native_build::{
    NATIVE_EXTENSIONS, NATIVE_SKIP_MARKERS, NATIVE_TEST_DECLARATIONS, NATIVE_TEST_FILES, is_python_extension,
    is_test_option, select_build_directory,
};
use super::source_tree::{Directory, remove_comment_lines};

pub(super) const TOOLCHAIN: Toolchain = Toolchain {
    markers: &["meson.build"],
    source_extensions: NATIVE_EXTENSIONS,
    test_files: NATIVE_TEST_FILES,
    test_declarations: NATIVE_TEST_DECLARATIONS,
    skip_markers: NATIVE_SKIP_MARKERS,
    detect: detect_project,
    ..Toolchain::DEFAULT
};

fn detect_project(directory: &Directory<'_>) -> Option<Project> {
    let is_project = contains_pattern(&directory.read_text("meson.build")?, r"(?m)^\s*project\s*\(");
    if !is_project || is_python_extension(directory) || super::cmake::is_primary_build(directory) {
        return None;
    }
    let output = select_build_directory(directory);
    let mut command = format!("meson setup {output}");
    for option in list_test_options(directory) {
        command.push_str(&format!(" -D{option}"));
    }
    // `meson test` alone builds only the targets that the tests depend on.
    command.push_str(&format!(" && meson compile -C {output}"));
    if has_tests(directory) {
        // `meson test` succeeds if the configuration has defined no test.
        command.push_str(&format!(" && meson test -C {output} --list | grep -q ."));
        command.push_str(&format!(" && meson test -C {output} --print-errorlogs"));
    }
    let checks = vec![DetectedCheck::required("meson", command)];
    Some(Project { checks, members: vec!["**".to_owned()], ..Project::default() })
}

pub(super) fn has_tests(directory: &Directory<'_>) -> bool {
    contains_pattern(&read_files(directory, &find_own_files(directory, &["meson.build"])), r"(?m)^\s*test\s*\(")
}

/// Returns `name=value` for each option that enables tests and is not on by default.
fn list_test_options(directory: &Directory<'_>) -> Vec<String> {
    let text = remove_comment_lines(&read_files(directory, &["meson.options", "meson_options.txt"]));
    let mut assignments = Vec::new();
    for [name, arguments] in find_captures(&text, r"option\s*\(\s*'([\w-]+)'((?:'[^']*'|[^')])*)") {
        if !is_test_option(&name) {
            continue;
        }
        // With `auto`, a missing test dependency would silently disable the tests.
        if arguments.contains("'feature'") && !arguments.contains("'enabled'") {
            assignments.push(format!("{name}=enabled"));
        } else if contains_pattern(&arguments, r"value\s*:\s*'?false") {
            assignments.push(format!("{name}=true"));
        }
    }
    assignments
}

#[cfg(test)]
mod tests {
    use super::super::expectation::assert_cases;
    use super::TOOLCHAIN;

    const MEMBERS: &str = "member: **";
    const PROJECT: (&str, &str) = ("meson.build", "project('a', 'c')");
    const TESTS: (&str, &str) = ("tests/meson.build", "  test('a', a)");

    fn format_check(options: &str) -> String {
        let build = format!("meson setup build{options} && meson compile -C build");
        format!("{build} && meson test -C build --list | grep -q . && meson test -C build --print-errorlogs")
    }

    #[test]
    fn builds_and_runs_tests_where_they_exist() {
        assert_cases(
            &TOOLCHAIN,
            &[
                (&[PROJECT, TESTS], &[&format_check(""), MEMBERS]),
                (
                    &[PROJECT, ("subprojects/b/meson.build", TESTS.1)],
                    &["meson setup build && meson compile -C build", MEMBERS],
                ),
                (&[("meson.build", "executable('a')")], &[]),
                (&[PROJECT, ("CMakeLists.txt", "project(a)")], &[]),
            ],
        );
    }

    #[test]
    fn turns_on_the_test_options_that_are_off() {
        let options = |text| ("meson.options", text);
        assert_cases(
            &TOOLCHAIN,
            &[
                (
                    &[PROJECT, TESTS, options("option('tests', description: '(a)', value: false)")],
                    &[&format_check(" -Dtests=true"), MEMBERS],
                ),
                (
                    &[PROJECT, TESTS, options("option('tests', type: 'feature')")],
                    &[&format_check(" -Dtests=enabled"), MEMBERS],
                ),
                (
                    &[PROJECT, TESTS, options("option('tests', value: true)\noption('docs', value: false)")],
                    &[&format_check(""), MEMBERS],
                ),
            ],
        );
    }
}
