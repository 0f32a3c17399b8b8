//! Java and other JVM languages, with Maven.
//!
//! `target/` is not a cache: Maven keeps the classes and resources of deleted sources there.

use super::build_files::{
    contains_pattern, find_captures, find_own_files, read_files, remove_pattern, remove_xml_comments,
};
use super::command_line::append_arguments;
use super::descriptor::{DetectedCheck, Project, Toolchain};
use super::home::HomeEntry::{
    Cache, ConfigurationFile, Credentials, Installation, PathVariable, Readable, RegistryVariable, Relocation,
    UnsharedCache, Variable,
};
use super::jvm::{JVM_EXTENSIONS, JVM_SKIP_MARKERS, JVM_TEST_DECLARATIONS, JVM_TEST_FILES, build_launcher};
use super::source_tree::Directory;

pub(super) const TOOLCHAIN: Toolchain = Toolchain {
    markers: &["pom.xml"],
    home: &[
        // Java takes neither directory from the environment. Unlike an option, this variable also reaches forked JVMs.
        Variable("JAVA_TOOL_OPTIONS", "-Duser.home={home} -Djava.io.tmpdir={tmp}"),
        PathVariable("JAVA_HOME*"),
        PathVariable("MAVEN_HOME"),
        Installation(".jenv"),
        Installation(".sdkman/candidates"),
        Readable(".jdks"),
        Readable("Library/Java/JavaVirtualMachines"),
        Relocation("MAVEN_USER_HOME", ".m2"),
        UnsharedCache(".m2/repository"),
        Cache(".m2/wrapper"),
        // From 3.9, Maven takes from here what its own repository lacks, such as setup's downloads and the user's builds.
        Variable("MAVEN_OPTS", "-Dmaven.repo.local.tail={home}/../checks/.m2/repository,{user}/.m2/repository"),
        Readable(".m2/repository"),
        ConfigurationFile(".m2/settings.xml"),
        ConfigurationFile(".m2/toolchains.xml"),
        Credentials(".m2/settings-security.xml"),
        RegistryVariable("MAVEN_*"),
        Cache(".ivy2/cache"),
        Cache(".sbt/boot"),
        ConfigurationFile(".sbt/repositories"),
    ],
    source_extensions: JVM_EXTENSIONS,
    test_files: JVM_TEST_FILES,
    test_declarations: JVM_TEST_DECLARATIONS,
    skip_markers: JVM_SKIP_MARKERS,
    detect: detect_project,
    ..Toolchain::DEFAULT
};

/// Each linter's check name, plugin artifact and read-only goals.
const LINTERS: &[(&str, &str, &str)] = &[
    ("spotless", "spotless-maven-plugin", "spotless:check"),
    ("checkstyle", "maven-checkstyle-plugin", "checkstyle:check"),
    ("ktlint", "ktlint-maven-plugin", "ktlint:check"),
    ("java-format", "fmt-maven-plugin", "fmt:check"),
    ("java-format", "spring-javaformat-maven-plugin", "spring-javaformat:validate"),
    ("pmd", "maven-pmd-plugin", "compile pmd:check"),
    ("spotbugs", "spotbugs-maven-plugin", "compile spotbugs:check"),
];

fn detect_project(directory: &Directory<'_>) -> Option<Project> {
    let pom = remove_xml_comments(&directory.read_text("pom.xml")?);
    let launcher = build_launcher(directory, "mvnw", &[".mvn/wrapper/maven-wrapper.properties"], "mvn");

    let phase = select_phase(directory.get_ci_text());
    let mut command = format!("{launcher} -B {phase}");
    // Signing is bound to `verify`, and needs the maintainer's key.
    let all_poms = read_files(directory, &find_own_files(directory, &["pom.xml"]));
    let active_sections = remove_pattern(&all_poms, "(?s)<profiles>.*?</profiles>");
    if phase == "verify" && contains_pattern(&active_sections, "<goal>sign</goal>") {
        command.push_str(" -Dgpg.skip");
    }
    let mut checks = vec![DetectedCheck::required("maven", command)];

    let build_section = remove_pattern(&pom, "(?s)<profiles>.*?</profiles>|<reporting>.*?</reporting>");
    let plugins = find_captures(&build_section, "(?s)<plugin>(.*?)</plugin>");
    for (name, artifact, goals) in LINTERS {
        let Some([plugin]) = plugins.iter().find(|[plugin]| plugin.contains(artifact)) else { continue };
        let runs_in_build = phase == "verify" && contains_pattern(plugin, "<goal>(check|validate)</goal>");
        if !runs_in_build {
            checks.push(DetectedCheck::optional(name, format!("{launcher} -B {goals}")));
        }
    }

    // The rest of the default goal may install or deploy.
    let default_goals = find_captures::<1>(&build_section, "<defaultGoal>([^<]*)").concat().join(" ");
    let is_new_check =
        |goal: &&str| goal.ends_with(":check") && !checks.iter().any(|check| check.command.ends_with(goal));
    let check_goals: Vec<&str> = default_goals.split_whitespace().filter(is_new_check).collect();
    if !check_goals.is_empty() {
        checks.push(DetectedCheck::optional(
            "maven-checks",
            append_arguments(&format!("{launcher} -B compile"), check_goals),
        ));
    }

    let is_aggregator = contains_pattern(&pom, "<(modules|subprojects)>");
    // The POMs in a module's `src/` are test fixtures and archetypes.
    let members = if is_aggregator { "**" } else { "src/**" };
    Some(Project { checks, members: vec![members.to_owned()], ..Project::default() })
}

/// Returns `verify`, unless CI tests with an earlier phase only: integration tests often need services.
fn select_phase(ci_text: &str) -> &'static str {
    let commands = remove_pattern(ci_text, r"(?m)^.*(-DskipTests|-Dmaven\.test\.skip).*$");
    let runs_phase = |phases: &str| contains_pattern(&commands, &format!(r"(?m)\bmvnw?\b.* ({phases})(\s|$)"));
    if runs_phase("verify|install") {
        return "verify";
    }
    ["package", "test"].into_iter().find(|phase| runs_phase(phase)).unwrap_or("verify")
}

#[cfg(test)]
mod tests {
    use super::super::expectation::assert_cases;
    use super::TOOLCHAIN;

    const POM: (&str, &str) = ("pom.xml", "<project/>");
    const VERIFY: &str = "mvn -B verify";
    const SOURCES: &str = "member: src/**";

    #[test]
    fn uses_a_complete_wrapper_and_covers_modules() {
        let properties = (".mvn/wrapper/maven-wrapper.properties", "");
        assert_cases(
            &TOOLCHAIN,
            &[
                (&[POM], &[VERIFY, SOURCES]),
                (&[POM, ("mvnw", "#!/bin/sh"), properties], &["sh ./mvnw -B verify", SOURCES]),
                (&[POM, ("mvnw", "#!/bin/sh")], &[VERIFY, SOURCES]),
                (&[("pom.xml", "<modules><module>a</module></modules>")], &[VERIFY, "member: **"]),
            ],
        );
    }

    #[test]
    fn stops_at_the_last_phase_that_ci_tests_with() {
        let workflow = |text| (".github/workflows/ci.yml", text);
        assert_cases(
            &TOOLCHAIN,
            &[
                (&[POM, workflow("run: mvn -B package --file pom.xml")], &["mvn -B package", SOURCES]),
                (&[POM, workflow("run: mvn install -DskipTests\nrun: mvn test")], &["mvn -B test", SOURCES]),
                (&[POM, workflow("run: mvn test\nrun: ./mvnw clean install")], &[VERIFY, SOURCES]),
            ],
        );
    }

    #[test]
    fn skips_signing_unless_a_profile_contains_it() {
        assert_cases(
            &TOOLCHAIN,
            &[
                (&[("pom.xml", "<goal>sign</goal>")], &["mvn -B verify -Dgpg.skip", SOURCES]),
                (&[("pom.xml", "<profiles><goal>sign</goal></profiles>")], &[VERIFY, SOURCES]),
            ],
        );
    }

    #[test]
    fn adds_the_linters_that_the_build_does_not_run() {
        let spotless = "optional: mvn -B spotless:check";
        assert_cases(
            &TOOLCHAIN,
            &[
                (&[("pom.xml", "<plugin>spotless-maven-plugin</plugin>")], &[VERIFY, spotless, SOURCES]),
                (&[("pom.xml", "<plugin>spotless-maven-plugin<goal>check</goal></plugin>")], &[VERIFY, SOURCES]),
                (
                    &[("pom.xml", "<defaultGoal>clean deploy apache-rat:check</defaultGoal>")],
                    &[VERIFY, "optional: mvn -B compile apache-rat:check", SOURCES],
                ),
                (&[("pom.xml", "<!-- <plugin>spotless-maven-plugin</plugin> -->")], &[VERIFY, SOURCES]),
                (&[("pom.xml", "<reporting><plugin>maven-pmd-plugin</plugin></reporting>")], &[VERIFY, SOURCES]),
            ],
        );
    }
}
