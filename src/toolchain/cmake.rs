//! C and C++, with CMake and CTest.
//!
//! The build directory is not a cache: it keeps old option values, glob results and generated headers.

use super::build_files::{contains_pattern, find_captures, find_own_files, read_files};
use super::descriptor::{DetectedCheck, Project, Toolchain};
use super::native_build::{
    NATIVE_EXTENSIONS, NATIVE_SKIP_MARKERS, NATIVE_TEST_DECLARATIONS, NATIVE_TEST_FILES, is_python_extension,
    is_test_option, select_build_directory,
};
use super::source_tree::{Directory, remove_comment_lines};
use crate::model::text::shell_word;

const LISTS_FILE: &str = "CMakeLists.txt";

pub(super) const TOOLCHAIN: Toolchain = Toolchain {
    markers: &[LISTS_FILE],
    source_extensions: NATIVE_EXTENSIONS,
    test_files: NATIVE_TEST_FILES,
    test_declarations: NATIVE_TEST_DECLARATIONS,
    skip_markers: NATIVE_SKIP_MARKERS,
    detect: detect_project,
    ..Toolchain::DEFAULT
};

/// Without a number, `-j` lets Make start every compiler at once.
const JOBS_OPTION: &str = "-j $(getconf _NPROCESSORS_ONLN)";
const CTEST_OPTIONS: &str = "--output-on-failure --no-tests=error";
const PROJECT_PATTERN: &str = r"(?im)^\s*project\s*\(";
/// Captures an option's name, its default value and the conditions of a `cmake_dependent_option`.
const OPTION_PATTERN: &str = r#"(?i)option\s*\(\s*([\w-]+)\s+"(?:[^"\\]|\\.)*"\s*([^\s)]*)\s*([^)]*)"#;
const ENABLE_TESTING_PATTERN: &str = r"(?i)enable_testing\s*\(|include\s*\(\s*CTest\s*\)";

fn detect_project(directory: &Directory<'_>) -> Option<Project> {
    if !is_primary_build(directory) {
        return None;
    }
    let command = build_preset_command(directory).unwrap_or_else(|| build_command(directory));
    let checks = vec![DetectedCheck::required("cmake", command)];
    Some(Project { checks, members: vec!["**".to_owned()], ..Project::default() })
}

/// Returns whether `directory` is a CMake project that is not a part of, or an alternative to, another build.
pub(super) fn is_primary_build(directory: &Directory<'_>) -> bool {
    let lists = read_lists(directory, LISTS_FILE);
    let is_embedded = contains_pattern(&lists, r"FLUTTER_MANAGED_DIR|IDF_PATH|find_package\s*\(\s*Zephyr")
        || directory.get_path().contains("src/main/")
        || is_python_extension(directory);
    let is_swift_package = directory.has_file("Package.swift") && contains_pattern(&lists, r"\bSwift\b");
    let defers_to_meson =
        directory.has_file("meson.build") && !has_tests(directory) && super::meson::has_tests(directory);
    contains_pattern(&lists, PROJECT_PATTERN) && !is_embedded && !is_swift_package && !defers_to_meson
}

/// Returns the command for the presets named `default`. Other presets are usually specific to one platform.
fn build_preset_command(directory: &Directory<'_>) -> Option<String> {
    let presets = directory.read_json("CMakePresets.json")?;
    for kind in ["configurePresets", "buildPresets", "testPresets"] {
        presets[kind].as_array()?.iter().find(|preset| preset["name"] == "default" && preset["hidden"] != true)?;
    }
    let build = format!("cmake --preset default && cmake --build --preset default {JOBS_OPTION}");
    Some(format!("{build} && ctest --preset default {CTEST_OPTIONS}"))
}

fn build_command(directory: &Directory<'_>) -> String {
    let output = select_build_directory(directory);
    let standalone_tests = find_standalone_tests(directory);
    let source = directory.get_subdirectory(standalone_tests.unwrap_or_default());

    let mut command = format!("cmake -B {output}");
    if let Some(path) = standalone_tests {
        command.push_str(&format!(" -S {path}"));
    }
    for option in list_test_options(&source) {
        command.push_str(&format!(" -D{option}=ON"));
    }
    command.push_str(&format!(" && cmake --build {output} {JOBS_OPTION}"));
    if has_tests(&source) {
        let test_directory = shell_word(&format!("{output}{}", find_testing_subdirectory(&source))).into_owned();
        command.push_str(&format!(" && ctest --test-dir {test_directory} {CTEST_OPTIONS}"));
    }
    command
}

/// Returns the test directory if it is a project of its own, which the top-level project does not add.
fn find_standalone_tests(directory: &Directory<'_>) -> Option<&'static str> {
    let scripts = read_top_level_scripts(directory);
    ["test", "tests"].into_iter().find(|name| {
        let is_project = contains_pattern(&read_lists(directory, &format!("{name}/{LISTS_FILE}")), PROJECT_PATTERN);
        is_project && !contains_pattern(&scripts, &format!(r"(?i)add_subdirectory\s*\([^)]*\b{name}\b"))
    })
}

/// Returns the names of the options that are off by default and that enable tests, or that such an option depends on.
fn list_test_options(directory: &Directory<'_>) -> Vec<String> {
    let scripts = read_top_level_scripts(directory);
    let project_names = find_captures(&scripts, r#"(?im)^\s*project\s*\(\s*"?([\w-]+)"#);
    let project_name = project_names.first().map_or("", |[name]| name);
    let options = find_captures::<3>(&scripts.replace("${PROJECT_NAME}", project_name), OPTION_PATTERN);
    let test_options = options.iter().filter(|[name, ..]| is_test_option(name));
    let prerequisites: Vec<&str> = test_options.flat_map(|[.., conditions]| conditions.split(['"', ';'])).collect();

    let mut names = Vec::new();
    for [name, default_value, _] in &options {
        let is_off = contains_pattern(default_value, r#"(?i)^"?(off|false|no|0|)"?$"#);
        let enables_tests =
            is_test_option(name) || name.ends_with("_DEVELOPER_MODE") || prerequisites.contains(&name.as_str());
        if is_off && enables_tests && !names.contains(name) {
            names.push(name.clone());
        }
    }
    names
}

/// Returns `/` and the subdirectory that enables testing, or `""` for the top level: CTest finds tests only from there.
fn find_testing_subdirectory(directory: &Directory<'_>) -> String {
    if contains_pattern(&read_top_level_scripts(directory), ENABLE_TESTING_PATTERN) {
        return String::new();
    }
    let mut paths = find_own_files(directory, &[LISTS_FILE]);
    paths.sort_by_key(|path| path.matches('/').count());
    let path = paths.into_iter().find(|path| contains_pattern(&read_lists(directory, path), ENABLE_TESTING_PATTERN));
    path.and_then(|path| path.rsplit_once('/')).map(|(parent, _)| format!("/{parent}")).unwrap_or_default()
}

/// Returns whether the project both enables testing and registers a test.
fn has_tests(directory: &Directory<'_>) -> bool {
    let scripts = remove_comment_lines(&read_files(directory, &find_own_files(directory, &[LISTS_FILE, "*.cmake"])));
    let registers_tests = contains_pattern(&scripts, r"(?i)(add_tests?|_discover_tests|ParseAndAddCatchTests)\s*\(");
    registers_tests && contains_pattern(&scripts, ENABLE_TESTING_PATTERN)
}

/// Returns the text of the top-level `CMakeLists.txt` and of the modules that it may include.
fn read_top_level_scripts(directory: &Directory<'_>) -> String {
    let mut paths = vec![LISTS_FILE];
    paths.extend(find_own_files(directory, &["*.cmake"]).into_iter().filter(|path| path.matches('/').count() <= 1));
    remove_comment_lines(&read_files(directory, &paths))
}

fn read_lists(directory: &Directory<'_>, path: &str) -> String {
    remove_comment_lines(&read_files(directory, &[path]))
}

#[cfg(test)]
mod tests {
    use super::super::expectation::assert_cases;
    use super::{CTEST_OPTIONS, JOBS_OPTION, TOOLCHAIN};

    const MEMBERS: &str = "member: **";
    const TESTS: (&str, &str) = ("test/CMakeLists.txt", "add_test(NAME a COMMAND a)");

    fn lists(text: &str) -> (&str, &str) {
        ("CMakeLists.txt", text)
    }

    fn format_check(options: &str, test_directory: &str) -> String {
        let build = format!("cmake -B build{options} && cmake --build build {JOBS_OPTION}");
        format!("{build} && ctest --test-dir {test_directory} {CTEST_OPTIONS}")
    }

    #[test]
    fn runs_ctest_where_testing_is_enabled() {
        let nested = ("test/CMakeLists.txt", "project(t)\nenable_testing()\ngtest_discover_tests(a)");
        assert_cases(
            &TOOLCHAIN,
            &[
                (&[lists("project(a)\ninclude(CTest)"), TESTS], &[&format_check("", "build"), MEMBERS]),
                (&[lists("project(a)\nadd_subdirectory(test)"), nested], &[&format_check("", "build/test"), MEMBERS]),
                (&[lists("project(a)"), nested], &[&format_check(" -S test", "build"), MEMBERS]),
            ],
        );
    }

    #[test]
    fn turns_on_the_test_options_that_are_off() {
        let options = r#"project(a)
            option(A_BUILD_TESTS "Build (all) tests" OFF)
            option(${PROJECT_NAME}_TESTS "")
            option(B_TEST "" ON)
            option(A_CUDA_TEST "" OFF)
            option(A_DEVELOPMENT "" OFF)
            cmake_dependent_option(C_TESTS "" ON "A_DEVELOPMENT;UNIX" OFF)
            enable_testing()"#;
        let expected = format_check(" -DA_BUILD_TESTS=ON -Da_TESTS=ON -DA_DEVELOPMENT=ON", "build");
        assert_cases(&TOOLCHAIN, &[(&[lists(options), TESTS], &[&expected, MEMBERS])]);
    }

    #[test]
    fn only_builds_a_project_without_its_own_tests() {
        let vendored = ("third_party/b/CMakeLists.txt", "enable_testing()\nadd_test(b b)");
        let format_build = |output| format!("cmake -B {output} && cmake --build {output} {JOBS_OPTION}");
        assert_cases(
            &TOOLCHAIN,
            &[
                (&[lists("project(a)"), vendored], &[&format_build("build"), MEMBERS]),
                (&[lists("project(a)"), ("BUILD", "")], &[&format_build("build-check"), MEMBERS]),
            ],
        );
    }

    #[test]
    fn uses_the_default_presets() {
        let presets = r#"{"configurePresets": [{"name": "default"}], "buildPresets": [{"name": "default"}],
            "testPresets": [{"name": "default"}]}"#;
        let build = format!("cmake --preset default && cmake --build --preset default {JOBS_OPTION}");
        let expected = format!("{build} && ctest --preset default {CTEST_OPTIONS}");
        assert_cases(&TOOLCHAIN, &[(&[lists("project(a)"), ("CMakePresets.json", presets)], &[&expected, MEMBERS])]);
    }

    #[test]
    fn ignores_a_part_of_another_build() {
        assert_cases(
            &TOOLCHAIN,
            &[
                (&[lists("add_library(a a.c)")], &[]),
                (&[lists("project(a LANGUAGES Swift)"), ("Package.swift", "")], &[]),
                (&[lists("project(a)"), ("meson.build", "project('a')\ntest('a', a)")], &[]),
                (
                    &[
                        lists("project(a)"),
                        ("pyproject.toml", "build-system.build-backend = 'scikit_build_core.build'"),
                    ],
                    &[],
                ),
            ],
        );
    }
}
