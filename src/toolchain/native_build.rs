//! What CMake and Meson share: the build directory, and the options that enable tests.

use super::build_files::contains_pattern;
use super::source_tree::Directory;

pub(super) const NATIVE_EXTENSIONS: &[&str] = &["c", "cc", "cpp", "cu", "cxx", "f90", "h", "hh", "hpp", "vala"];

pub(super) const NATIVE_TEST_FILES: &[&str] = &[r"_unittest\.\w+$", r"(?:^|/)unittests?/"];
pub(super) const NATIVE_TEST_DECLARATIONS: &[&str] =
    &[r"^[ \t]*(?:TYPED_)?TEST(?:_F|_P)?\(\s*\w+,\s*(\w+)", r#"^[ \t]*TEST_CASE\(\s*"([^\n"]+)"#];
pub(super) const NATIVE_SKIP_MARKERS: &[&str] = &[r"\bGTEST_SKIP\(", r"^[ \t]*(?:TYPED_)?TEST\w*\([^\n]*\bDISABLED_"];

/// Returns the name of a build directory that no committed path conflicts with, on any file system.
pub(super) fn select_build_directory(directory: &Directory<'_>) -> &'static str {
    let mut top_level_names = directory.list_files().filter_map(|path| path.split('/').next());
    if top_level_names.any(|name| name.eq_ignore_ascii_case("build")) { "build-check" } else { "build" }
}

/// Returns whether the option `name` enables the ordinary tests, as `FOO_BUILD_TESTS` does and `FOO_CUDA_TEST` does not.
pub(super) fn is_test_option(name: &str) -> bool {
    let enables_tests = r"(?i)(^|^[a-z0-9]+[_-]|(build|enable|with|compile)[_-]?)(unit[_-]?)?test(s|ing)?$";
    let disables_tests = r"(?i)(^|[_-])(no|disable|skip|without|install)[_-]";
    contains_pattern(name, enables_tests) && !contains_pattern(name, disables_tests)
}

/// Returns whether a Python build backend runs the native build, with dependencies that only it provides.
pub(super) fn is_python_extension(directory: &Directory<'_>) -> bool {
    let pyproject = directory.read_toml("pyproject.toml").unwrap_or_default();
    let backend = pyproject["build-system"]["build-backend"].as_str().unwrap_or_default();
    backend.starts_with("scikit_build") || backend == "mesonpy"
}

#[cfg(test)]
mod tests {
    use super::is_test_option;

    #[test]
    fn recognizes_the_options_that_enable_ordinary_tests() {
        for name in ["tests", "unit-tests", "A_TEST", "A_B_BUILD_TESTS", "A_BuildTests", "ENABLE_UNIT_TESTING"] {
            assert!(is_test_option(name), "{name}");
        }
        for name in ["A_CUDA_TEST", "A_BUILD_FUZZ_TESTS", "NO_TESTS", "A_SKIP_BUILD_TEST", "USE_GTEST", "LATEST"] {
            assert!(!is_test_option(name), "{name}");
        }
    }
}
