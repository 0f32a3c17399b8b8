//! Java, Kotlin and Android, with Gradle.
//!
//! `build/` is not a cache: Gradle skips a test task when only a file that the task does not declare has changed.

use super::build_files::{contains_pattern, find_own_files, read_files, remove_pattern};
use super::descriptor::{DetectedCheck, Project, Toolchain};
use super::home::HomeEntry::{Cache, ConfigurationFile, InstalledVersions, RegistryVariable, Relocation};
use super::jvm::{JVM_EXTENSIONS, JVM_SKIP_MARKERS, JVM_TEST_DECLARATIONS, JVM_TEST_FILES, build_launcher};
use super::source_tree::Directory;

pub(super) const TOOLCHAIN: Toolchain = Toolchain {
    markers: &["settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"],
    home: &[
        Relocation("GRADLE_USER_HOME", ".gradle"),
        Cache(".gradle/caches"),
        Cache(".gradle/wrapper"),
        Cache(".gradle/jdks"),
        InstalledVersions(".gradle/jdks", 1),
        ConfigurationFile(".gradle/gradle.properties"),
        ConfigurationFile(".gradle/init.gradle"),
        ConfigurationFile(".gradle/init.gradle.kts"),
        RegistryVariable("ORG_GRADLE_PROJECT_*"),
    ],
    // A daemon would serve other lanes from inside one lane's sandbox, or a lane from outside any.
    variables: &[(
        "GRADLE_OPTS",
        Some("-Dorg.gradle.daemon=false -Dorg.gradle.project.kotlin.compiler.execution.strategy=in-process"),
    )],
    source_extensions: JVM_EXTENSIONS,
    test_files: JVM_TEST_FILES,
    test_declarations: JVM_TEST_DECLARATIONS,
    skip_markers: JVM_SKIP_MARKERS,
    detect: detect_project,
    ..Toolchain::DEFAULT
};

const WRAPPER_FILES: &[&str] = &["gradle/wrapper/gradle-wrapper.jar", "gradle/wrapper/gradle-wrapper.properties"];
/// Plugins that attach a lint or format check to the `check` task.
const LINTER_PATTERN: &str =
    r"(?i)spotless|checkstyle|ktlint|kotlinter|ktfmt|detekt|spotbugs|\bpmd\b|javaformat|codenarc";

fn detect_project(directory: &Directory<'_>) -> Option<Project> {
    let settings = read_files(directory, &["settings.gradle", "settings.gradle.kts"]);
    // The `android/` directory of a Flutter or React Native application is built by that framework.
    if contains_pattern(&settings, r"flutter\.sdk|node_modules|com\.facebook\.react|capacitor\.settings") {
        return None;
    }
    let scripts = read_files(directory, &find_own_files(directory, &["*.gradle", "*.gradle.kts", "*.versions.toml"]));
    let scripts = remove_pattern(&scripts, r"(?m)^\s*(//|#).*");
    let launcher = build_launcher(directory, "gradlew", WRAPPER_FILES, "gradle");

    let is_multiplatform = contains_pattern(&scripts, r#"kotlin\.multiplatform|kotlin\("multiplatform"\)"#);
    let is_android = contains_pattern(&scripts, r"com\.android\.(application|library)");
    let (test_tasks, has_lint_check) = if is_multiplatform {
        // Multiplatform modules have no `test` task.
        ("check", false)
    } else if is_android {
        // `assemble` includes the release variant, which needs a signing key.
        ("test", true)
    } else if contains_pattern(&scripts, LINTER_PATTERN) {
        ("assemble test", true)
    } else {
        ("build", false)
    };
    let mut checks = vec![DetectedCheck::required("gradle", format!("{launcher} {test_tasks}"))];
    if has_lint_check {
        checks.push(DetectedCheck::optional("gradle-check", format!("{launcher} check -x test")));
    }
    Some(Project { checks, members: vec!["**".to_owned()], ..Project::default() })
}

#[cfg(test)]
mod tests {
    use super::super::expectation::assert_cases;
    use super::{TOOLCHAIN, WRAPPER_FILES};

    const SCRIPT: (&str, &str) = ("build.gradle", "plugins { id 'java' }");
    const MEMBERS: &str = "member: **";

    #[test]
    fn runs_a_complete_wrapper_with_its_own_interpreter() {
        let jar = (WRAPPER_FILES[0], "");
        let properties = (WRAPPER_FILES[1], "");
        assert_cases(
            &TOOLCHAIN,
            &[
                (&[SCRIPT], &["gradle build", MEMBERS]),
                (&[SCRIPT, ("gradlew", "#!/bin/sh"), jar, properties], &["sh ./gradlew build", MEMBERS]),
                (&[SCRIPT, ("gradlew", "#!/usr/bin/env bash"), jar, properties], &["bash ./gradlew build", MEMBERS]),
                (&[SCRIPT, ("gradlew", "#!/bin/sh"), properties], &["gradle build", MEMBERS]),
            ],
        );
    }

    #[test]
    fn selects_tasks_by_plugin() {
        let lint = "optional: gradle check -x test";
        assert_cases(
            &TOOLCHAIN,
            &[
                (&[SCRIPT, ("a/build.gradle", "id 'checkstyle'")], &["gradle assemble test", lint, MEMBERS]),
                (&[("build.gradle", "// id 'checkstyle'")], &["gradle build", MEMBERS]),
                (
                    &[SCRIPT, ("gradle/libs.versions.toml", "id = 'com.android.library'")],
                    &["gradle test", lint, MEMBERS],
                ),
                (&[("build.gradle.kts", r#"kotlin("multiplatform")"#)], &["gradle check", MEMBERS]),
                (&[SCRIPT, ("settings.gradle", "properties.getProperty('flutter.sdk')")], &[]),
            ],
        );
    }
}
