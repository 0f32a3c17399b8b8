//! Swift, with the Swift Package Manager.

use super::build_files::find_own_files;
use super::descriptor::{DetectedCheck, Project, Toolchain};
use super::home::HomeEntry::Cache;
use super::source_tree::Directory;

pub(super) const TOOLCHAIN: Toolchain = Toolchain {
    markers: &["Package.swift"],
    manifests: &["Package.resolved"],
    home: &[Cache(".swiftpm/cache")],
    source_extensions: &["swift"],
    test_files: &[r"(?:^|/)Tests/", r"Tests?\.swift$"],
    test_declarations: &[r"^[ \t]*func\s+(test\w*)\(\)", r"^[ \t]*@Test\b[^{\n]*\s*func\s+(\w+)"],
    skip_markers: &[r"\bXCTSkip", r"^[ \t]*@(?:Test|Suite)\([^\n]*\.disabled\b"],
    detect: detect_project,
    ..Toolchain::DEFAULT
};

/// Each linter's check name, configuration file and read-only command.
const LINTERS: &[(&str, &str, &str)] = &[
    ("swiftlint", ".swiftlint.yml", "swiftlint lint --quiet"),
    ("swiftformat", ".swiftformat", "swiftformat --lint ."),
    ("swift-format", ".swift-format", "swift format lint --strict --recursive ."),
];

fn detect_project(directory: &Directory<'_>) -> Option<Project> {
    let manifest = directory.read_text("Package.swift")?;
    let has_tests = manifest.contains(".testTarget");
    // A C library may have a manifest only so that Swift packages can depend on it.
    let has_sources = find_own_files(directory, &["*.swift"]).iter().any(|path| !path.starts_with("Package"));
    if !has_tests && !has_sources {
        return None;
    }
    // macOS cannot start the package manager's own sandbox inside the job's.
    let subcommand = if has_tests { "test" } else { "build" };
    let mut checks = vec![DetectedCheck::required("swift", format!("swift {subcommand} --disable-sandbox"))];
    for (name, configuration_file, command) in LINTERS {
        if directory.has_file(configuration_file) {
            checks.push(DetectedCheck::optional(name, *command));
        }
    }
    Some(Project { checks, ..Project::default() })
}

#[cfg(test)]
mod tests {
    use super::super::expectation::assert_cases;
    use super::TOOLCHAIN;

    const MANIFEST: (&str, &str) = ("Package.swift", r#".target(name: "A")"#);
    const SOURCE: (&str, &str) = ("Sources/A/A.swift", "");

    #[test]
    fn tests_or_builds_a_package_and_adds_its_linters() {
        assert_cases(
            &TOOLCHAIN,
            &[
                (&[("Package.swift", r#".testTarget(name: "T")"#), SOURCE], &["swift test --disable-sandbox"]),
                (&[MANIFEST, SOURCE], &["swift build --disable-sandbox"]),
                (
                    &[MANIFEST, SOURCE, (".swiftlint.yml", "")],
                    &["swift build --disable-sandbox", "optional: swiftlint lint --quiet"],
                ),
                (&[MANIFEST, ("src/a.c", "")], &[]),
            ],
        );
    }
}
