//! Combines the projects of a repository into one set of settings.

use super::affected_paths::compute_path_patterns;
use super::command_line::prefix_directory;
use super::descriptor::DetectedCheck;
use super::selection::{LocatedProject, select_projects};
use super::{SourceTree, git_hooks};

/// The settings that a repository's files suggest.
#[derive(Debug, Default)]
pub struct Detection {
    /// Each has a unique name.
    pub checks: Vec<DetectedCheck>,
    /// The lines of a shell script that runs in the repository root.
    pub setup: Vec<String>,
    /// Ignore patterns, relative to the repository root.
    pub caches: Vec<String>,
}

/// Returns the setup, checks and caches of every project in `tree`.
pub fn detect_settings(tree: &SourceTree<'_>) -> Detection {
    let root = tree.get_root();
    let projects = select_projects(&root);
    let path_patterns = compute_path_patterns(&projects);
    let mut detection = Detection::default();
    for located in &projects {
        let path = located.get_path();
        for check in &located.project.checks {
            let paths = path_patterns.get(path).cloned().unwrap_or_default();
            detection.add_check(DetectedCheck { directory: path.to_owned(), paths, ..check.clone() });
        }
        for pattern in &located.project.caches {
            detection.add_cache(prefix_ignore_pattern(path, pattern));
        }
    }
    // A project's own setup may already compile what it embeds.
    let (embedded_projects, other_projects): (Vec<_>, Vec<_>) =
        projects.iter().partition(|located| located.is_embedded);
    detection.setup = embedded_projects.into_iter().chain(other_projects).flat_map(format_setup).collect();
    if let Some(check) = git_hooks::detect_check(&root, &detection.checks) {
        detection.add_check(check);
    }
    detection
}

impl Detection {
    /// Adds `check` under a unique name that starts with its directory.
    fn add_check(&mut self, mut check: DetectedCheck) {
        let qualified_name = format!("{} {}", check.directory, check.name);
        let words = qualified_name.split(|character: char| !character.is_alphanumeric() && character != '_');
        let base_name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
        check.name = base_name.clone();
        let mut suffix = 1;
        while self.checks.iter().any(|other| other.name == check.name) {
            suffix += 1;
            check.name = format!("{base_name}-{suffix}");
        }
        self.checks.push(check);
    }

    fn add_cache(&mut self, pattern: String) {
        if !self.caches.contains(&pattern) {
            self.caches.push(pattern);
        }
    }
}

/// Returns the lines that set up `located` from the repository root.
fn format_setup(located: &LocatedProject<'_>) -> Vec<String> {
    let mut commands = located.project.setup.clone();
    if located.is_embedded {
        commands.extend(located.project.build_command.clone());
    }
    if located.get_path().is_empty() || commands.is_empty() {
        return commands;
    }
    for command in &mut commands {
        if command.contains([';', '\n']) || command.contains("||") {
            *command = format!("{{ {command}; }}");
        }
    }
    vec![format!("({})", prefix_directory(located.get_path(), &commands.join(" && ")))]
}

/// Returns `pattern`, an ignore pattern relative to `directory_path`, relative to the repository root.
fn prefix_ignore_pattern(directory_path: &str, pattern: &str) -> String {
    if directory_path.is_empty() {
        return pattern.to_owned();
    }
    let mut escaped_path = String::new();
    for character in directory_path.chars() {
        if r"\*?[]!#".contains(character) {
            escaped_path.push('\\');
        }
        escaped_path.push(character);
    }
    format!("{escaped_path}/{}", pattern.trim_start_matches('/'))
}

#[cfg(test)]
mod tests {
    use crate::toolchain::test_support::{Files, assert_checks, detect_in_files};

    const CRATE: &str = "[package]";
    const TESTED_PACKAGE: &str = r#"{"scripts": {"test": "node --test"}}"#;

    /// Returns the names of the checks in `files`, to which `file_count` files are added for each path pattern.
    fn list_check_names(files: Files<'_>, sources: &[(&str, usize)]) -> Vec<String> {
        let mut paths = Vec::new();
        for (pattern, file_count) in sources {
            paths.extend((0..*file_count).map(|index| pattern.replace('*', &index.to_string())));
        }
        let mut files = files.to_vec();
        files.extend(paths.iter().map(|path| (path.as_str(), "")));
        detect_in_files(&files).checks.into_iter().map(|check| check.name).collect()
    }

    #[test]
    fn only_directories_of_the_product_are_projects() {
        assert_checks(&[(&[("services/api/Cargo.toml", CRATE)], &["services-api-cargo: cargo test"])]);
        for directory in ["docs", "a/Examples/b", "tests/a", "smoke-tests", ".tools", "vendor/a", "fuzz", "a/b/c/d"] {
            assert_checks(&[(&[(&format!("{directory}/Cargo.toml"), CRATE)], &[])]);
        }
    }

    #[test]
    fn an_invalid_manifest_is_checked_only_in_the_root() {
        crate::toolchain::test_support::assert_checks(&[
            (&[("package.json", "{,}")], &["npm: npm test"]),
            (&[("Cargo.toml", "[package")], &["cargo: cargo test"]),
            (&[("starter/Cargo.toml", "name = {{ name }}")], &[]),
        ]);
    }

    #[test]
    fn a_project_whose_source_imports_from_another_is_affected_by_it() {
        let importer = ("web/test/a.js", "require('../../api/index.js')");
        let detection =
            detect_in_files(&[("api/package.json", TESTED_PACKAGE), ("web/package.json", TESTED_PACKAGE), importer]);
        let paths: Vec<String> = detection.checks.iter().map(|check| check.paths.join(" ")).collect();
        assert_eq!(paths, ["!/web/", ""]);
    }

    #[test]
    fn a_project_in_a_subdirectory_has_its_own_setup_directory_and_caches() {
        let detection = detect_in_files(&[("my app/package.json", TESTED_PACKAGE), ("[a]/Cargo.toml", CRATE)]);
        assert_eq!(detection.setup, ["(cd 'my app' && npm install --no-package-lock)"]);
        assert_eq!(detection.caches, [r"\[a\]/target/"]);
        let check = &detection.checks[1];
        assert_eq!(check.name, "my-app-npm");
        assert_eq!(check.directory, "my app");
        assert_eq!(check.paths, ["!/[[]a[]]/"]);
    }

    #[test]
    fn a_subdirectory_without_checks_has_no_setup() {
        assert!(detect_in_files(&[("web/package.json", "{}")]).setup.is_empty());
        assert_eq!(detect_in_files(&[("package.json", "{}")]).setup.len(), 1);
    }

    #[test]
    fn check_names_are_unique() {
        let files = [("a-b/Cargo.toml", CRATE), ("a/b/Cargo.toml", CRATE)];
        assert_eq!(list_check_names(&files, &[]), ["a-b-cargo", "a-b-cargo-2"]);
    }

    #[test]
    fn a_marker_of_a_minor_language_is_ignored() {
        let files = [("Cargo.toml", CRATE), ("package.json", TESTED_PACKAGE)];
        assert_eq!(list_check_names(&files, &[("src/*.rs", 30), ("*.js", 2), ("docs/*.js", 50)]), ["cargo"]);
        assert_eq!(list_check_names(&files, &[("src/*.rs", 30), ("*.js", 3)]), ["cargo", "npm"]);
    }

    #[test]
    fn a_large_subdirectory_is_a_project_unless_it_is_a_binding() {
        for (directory, expected) in [("web", &["cargo", "web-npm"][..]), ("node", &["cargo"])] {
            let manifest_path = format!("{directory}/package.json");
            let files = [("Cargo.toml", CRATE), (&manifest_path, TESTED_PACKAGE)];
            assert_eq!(list_check_names(&files, &[("src/*.rs", 300), (&format!("{directory}/*.js"), 20)]), expected);
        }
    }

    #[test]
    fn a_small_nested_project_is_ignored_unless_ci_names_it() {
        for (ci_text, expected) in [("run: cd web", &["cargo", "web-npm"][..]), ("run: cd website", &["cargo"])] {
            let files = [("Cargo.toml", CRATE), ("web/package.json", TESTED_PACKAGE), (".gitlab-ci.yml", ci_text)];
            assert_eq!(list_check_names(&files, &[]), expected);
        }
    }

    #[test]
    fn a_nested_project_is_optional_unless_ci_runs_a_command_in_it() {
        for (ci_text, expected) in [("working-directory: ./api", false), ("paths: [api/**]", true)] {
            let detection = detect_in_files(&[("Cargo.toml", CRATE), ("api/go.mod", ""), (".gitlab-ci.yml", ci_text)]);
            assert_eq!(detection.checks[1].is_optional, expected, "{ci_text}");
        }
    }

    #[test]
    fn a_small_project_beside_a_large_one_is_kept_if_ci_names_it() {
        for (ci_text, expected) in [("run: cd api", &["api-go", "web-npm"][..]), ("run: cd web", &["web-npm"])] {
            let files = [("api/go.mod", ""), ("web/package.json", TESTED_PACKAGE), (".gitlab-ci.yml", ci_text)];
            assert_eq!(list_check_names(&files, &[("api/*.go", 2), ("web/*.js", 50)]), expected);
        }
    }

    #[test]
    fn a_library_that_is_packaged_for_many_ecosystems_is_tested_in_its_own() {
        let files = [("Cargo.toml", CRATE), ("go.mod", ""), ("package.json", TESTED_PACKAGE)];
        assert_eq!(list_check_names(&files, &[("*.rs", 10), ("*.go", 4), ("*.js", 4)]), ["cargo"]);
    }

    #[test]
    fn the_largest_projects_are_kept_if_there_are_too_many() {
        let names = list_check_names(&[], &[("module*/go.mod", 30), ("module9/*.go", 1)]);
        assert_eq!(names.len(), 16);
        assert!(names.contains(&"module9-go".to_owned()));
    }

    #[test]
    fn paths_exclude_only_the_projects_that_a_check_does_not_depend_on() {
        let detection = detect_in_files(&[
            ("Makefile", "lint:"),
            ("app/Cargo.toml", "[dependencies]\nb.path = '../base'"),
            ("base/Cargo.toml", "[dependencies]\nc.path = '../core'"),
            ("core/Cargo.toml", "package.description = 'the core of an app'"),
            ("core/nested/Cargo.toml", CRATE),
            ("web/package.json", TESTED_PACKAGE),
        ]);
        let paths: Vec<String> =
            detection.checks.iter().map(|check| format!("{}: {}", check.directory, check.paths.join(" "))).collect();
        let expected = [
            ": ",
            "app: !/web/",
            "base: !/app/ !/web/",
            "core: !/app/ !/base/ !/web/",
            "core/nested: !/app/ !/base/ !/web/",
            "web: !/app/ !/base/ !/core/ !/core/nested/",
        ];
        assert_eq!(paths, expected);
    }
}
