//! PHP, with Composer.

use serde_json::Value;

use super::build_files::{contains_pattern, find_own_files, find_top_level_files};
use super::descriptor::{DetectedCheck, Project, Toolchain};
use super::home::HomeEntry::{ConfigurationFile, Credentials, RegistryVariable, Relocation};
use super::source_tree::Directory;
use crate::model::text::shell_word;

pub(super) const TOOLCHAIN: Toolchain = Toolchain {
    markers: &["composer.json"],
    manifests: &["composer.lock"],
    dependency_directories: &["vendor"],
    scratch_paths: &["vendor/pestphp/pest/.temp", "vendor/pestphp/pest-plugin-mutate/.temp"],
    home: &[
        Relocation("COMPOSER_CACHE_DIR", ".cache/composer"),
        Relocation("COMPOSER_HOME", ".config/composer"),
        ConfigurationFile(".config/composer/config.json"),
        Credentials(".config/composer/auth.json"),
        Credentials(".composer/auth.json"),
        RegistryVariable("COMPOSER_AUTH"),
    ],
    // By default Composer kills a script after 300 seconds.
    variables: &[("COMPOSER_PROCESS_TIMEOUT", Some("0"))],
    source_extensions: &["php"],
    test_files: &[r"Test\.php$"],
    test_declarations: &[r"^[ \t]*public\s+function\s+(test\w*)"],
    skip_markers: &[r"\bmarkTest(?:Skipped|Incomplete)\("],
    detect: detect_project,
    ..Toolchain::DEFAULT
};

struct Linter {
    program: &'static str,
    /// Read-only arguments, with a leading space.
    arguments: &'static str,
    /// Any of these packages provides `program`.
    packages: &'static [&'static str],
    /// The linter needs one of these files, unless there are none.
    configuration_files: &'static [&'static str],
}

const LINTERS: &[Linter] = &[
    Linter {
        program: "phpstan",
        arguments: " analyse --no-progress --memory-limit=-1",
        packages: &["phpstan/", "larastan/", "nunomaduro/larastan"],
        configuration_files: &["phpstan.neon", "phpstan.neon.dist", "phpstan.dist.neon"],
    },
    Linter { program: "psalm", arguments: "", packages: &["vimeo/psalm"], configuration_files: &["psalm.xml*"] },
    Linter {
        program: "php-cs-fixer",
        arguments: " fix --dry-run --diff",
        packages: &["friendsofphp/php-cs-fixer", "php-cs-fixer/shim"],
        configuration_files: &[".php-cs-fixer*.php", ".php_cs*"],
    },
    Linter { program: "pint", arguments: " --test", packages: &["laravel/pint"], configuration_files: &[] },
    Linter {
        program: "phpcs",
        arguments: "",
        packages: &[
            "squizlabs/php_codesniffer",
            "doctrine/coding-standard",
            "slevomat/coding-standard",
            "wp-coding-standards/",
        ],
        configuration_files: &["phpcs.xml*", ".phpcs.xml*"],
    },
];

const CHECK_SYNTAX: &str = "git ls-files -z '*.php' | xargs -0 -n1 php -l";

fn detect_project(directory: &Directory<'_>) -> Option<Project> {
    let manifest = directory.read_json("composer.json")?;
    // A JavaScript or CSS library may have a manifest only to be listed on Packagist.
    find_own_files(directory, &["*.php"]).first()?;

    let mut project = Project { setup: vec!["composer install --no-interaction".to_owned()], ..Project::default() };
    if directory.has_file("artisan") && directory.has_file(".env.example") && !directory.has_file(".env") {
        project.setup.push("test -e .env || { cp .env.example .env && php artisan key:generate; }".to_owned());
    }
    let test_command = build_test_command(directory, &manifest).unwrap_or_else(|| CHECK_SYNTAX.to_owned());
    project.checks.push(DetectedCheck::required("php", test_command));

    for linter in LINTERS {
        let is_installed = linter.packages.iter().any(|package| has_package(&manifest, package));
        let is_configured = linter.configuration_files.is_empty()
            || !find_top_level_files(directory, linter.configuration_files).is_empty();
        if is_installed && is_configured {
            let command = get_program_path(&manifest, linter.program) + linter.arguments;
            project.checks.push(DetectedCheck::optional(linter.program, command));
        }
    }
    // A monorepo's root replaces its packages, and runs their tests.
    if manifest["replace"].as_object().is_some_and(|packages| packages.values().any(|it| it == "self.version")) {
        project.members.push("**".to_owned());
    }
    Some(project)
}

fn build_test_command(directory: &Directory<'_>, manifest: &Value) -> Option<String> {
    let runner_command = build_runner_command(directory, manifest);
    let Some(script_name) = ["test", "tests"].into_iter().find(|name| !manifest["scripts"][name].is_null()) else {
        return runner_command;
    };
    // Such a script also runs other scripts or linters, which may rewrite files, or needs a coverage extension.
    let extra_pattern = r#""@(composer|[\w:-]+")|phpstan|psalm|cs-fixer|pint|phpcs|phpcbf|rector|--coverage"#;
    if runner_command.is_some() && contains_pattern(&manifest["scripts"][script_name].to_string(), extra_pattern) {
        return runner_command;
    }
    Some(format!("composer {script_name}"))
}

/// Returns the command that starts the project's test framework directly.
fn build_runner_command(directory: &Directory<'_>, manifest: &Value) -> Option<String> {
    let has_file = |patterns: &[&str]| !find_top_level_files(directory, patterns).is_empty();
    let has_configuration = has_file(&["phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"]);
    if has_package(manifest, "pestphp/pest") {
        return Some(get_program_path(manifest, "pest"));
    }
    if has_package(manifest, "codeception/codeception") && has_file(&["codeception*.yml"]) {
        return Some(get_program_path(manifest, "codecept") + " run");
    }
    if has_package(manifest, "phpspec/phpspec") && !has_configuration {
        return Some(get_program_path(manifest, "phpspec") + " run --no-interaction");
    }
    let has_phpunit = has_package(manifest, "phpunit/phpunit");
    if !has_phpunit && has_package(manifest, "symfony/phpunit-bridge") && has_configuration {
        return Some(get_program_path(manifest, "simple-phpunit"));
    }
    let phpunit = get_program_path(manifest, "phpunit");
    if has_configuration {
        // PHPUnit may be a dependency of another development package.
        return Some(phpunit);
    }
    let has_tests = |name: &&str| !find_own_files(&directory.get_subdirectory(name), &["*Test.php"]).is_empty();
    let test_directory = ["tests", "test"].into_iter().find(has_tests)?;
    has_phpunit.then(|| format!("{phpunit} {test_directory}"))
}

/// Returns whether `manifest` requires a package whose name starts with `prefix`.
fn has_package(manifest: &Value, prefix: &str) -> bool {
    let sections = ["require", "require-dev"].into_iter().filter_map(|name| manifest[name].as_object());
    sections.flat_map(|packages| packages.keys()).any(|name| name.starts_with(prefix))
}

/// Returns the shell-quoted path at which Composer installs `program`.
fn get_program_path(manifest: &Value, program: &str) -> String {
    let vendor_directory = manifest["config"]["vendor-dir"].as_str().unwrap_or("vendor");
    let path = match manifest["config"]["bin-dir"].as_str() {
        Some(bin_directory) => format!("{}/{program}", bin_directory.trim_end_matches('/')),
        None => format!("{vendor_directory}/bin/{program}"),
    };
    shell_word(&path).into_owned()
}

#[cfg(test)]
mod tests {
    use super::super::expectation::assert_cases;
    use super::{CHECK_SYNTAX, TOOLCHAIN};

    const INSTALL: &str = "setup: composer install --no-interaction";
    const TEST: (&str, &str) = ("tests/ATest.php", "");
    const CONFIGURATION: (&str, &str) = ("phpunit.xml.dist", "");

    fn manifest(text: &str) -> (&str, &str) {
        ("composer.json", text)
    }

    #[test]
    fn selects_the_test_runner() {
        assert_cases(
            &TOOLCHAIN,
            &[
                (&[manifest("{}"), TEST, CONFIGURATION], &[INSTALL, "vendor/bin/phpunit"]),
                (
                    &[manifest(r#"{"require-dev": {"phpunit/phpunit": "*"}}"#), TEST],
                    &[INSTALL, "vendor/bin/phpunit tests"],
                ),
                (
                    &[manifest(r#"{"require-dev": {"pestphp/pest": "*"}}"#), TEST, CONFIGURATION],
                    &[INSTALL, "vendor/bin/pest"],
                ),
                (
                    &[manifest(r#"{"config": {"bin-dir": "my bin/"}}"#), TEST, CONFIGURATION],
                    &[INSTALL, "'my bin/phpunit'"],
                ),
                (&[manifest("{}"), ("src/A.php", "")], &[INSTALL, CHECK_SYNTAX]),
                (&[manifest("{}"), ("dist/a.js", "")], &[]),
            ],
        );
    }

    #[test]
    fn uses_the_test_script_only_if_it_just_runs_tests() {
        assert_cases(
            &TOOLCHAIN,
            &[
                (
                    &[manifest(r#"{"scripts": {"test": "@php vendor/bin/phpunit"}}"#), TEST, CONFIGURATION],
                    &[INSTALL, "composer test"],
                ),
                (
                    &[manifest(r#"{"scripts": {"test": ["@lint", "phpunit"]}}"#), TEST, CONFIGURATION],
                    &[INSTALL, "vendor/bin/phpunit"],
                ),
                (&[manifest(r#"{"scripts": {"test": ["@unit"]}}"#), TEST], &[INSTALL, "composer test"]),
            ],
        );
    }

    #[test]
    fn generates_the_key_of_a_laravel_application() {
        let generate = "setup: test -e .env || { cp .env.example .env && php artisan key:generate; }";
        let files = [manifest("{}"), TEST, CONFIGURATION, ("artisan", ""), (".env.example", "")];
        assert_cases(&TOOLCHAIN, &[(&files, &[INSTALL, generate, "vendor/bin/phpunit"])]);
    }

    #[test]
    fn adds_the_linters_that_are_installed_and_configured() {
        let packages = manifest(r#"{"require-dev": {"laravel/pint": "*", "vimeo/psalm": "*"}}"#);
        let pint = "optional: vendor/bin/pint --test";
        assert_cases(
            &TOOLCHAIN,
            &[
                (&[packages, TEST, ("phpstan.neon", "")], &[INSTALL, CHECK_SYNTAX, pint]),
                (
                    &[packages, TEST, ("psalm.xml.dist", "")],
                    &[INSTALL, CHECK_SYNTAX, "optional: vendor/bin/psalm", pint],
                ),
            ],
        );
    }
}
