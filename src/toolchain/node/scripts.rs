//! Classifies the scripts of one package: which test, which lint, and which would watch or rewrite files.

use super::manager::{PackageManager, parse_major_version};
use super::package::{Expansion, Package};
use crate::toolchain::command_line::{Words, find_arguments, has_any_word, split_commands};

/// Script names in order of preference. Names are compared without their separators, so `test:ci` matches `test-ci`.
const TEST_SCRIPTS: &[&str] = &[
    "test",
    "test:ci",
    "ci:test",
    "test:run",
    "test:once",
    "test:unit",
    "unit:test",
    "unit",
    "tests",
    "tests-only",
    "test:all",
    "test:coverage",
    "test:cov",
    "coverage",
    "vitest",
    "jest",
    "mocha",
];

const TEST_RUNNERS: &[&str] = &["vitest", "jest", "mocha", "ava", "tap", "tape", "uvu", "jasmine", "karma", "--test"];

/// Test runners that need browsers which no install provides, and often a running server.
const BROWSER_TEST_RUNNERS: &[&str] = &["playwright", "cypress", "wdio", "nightwatch", "testcafe"];

/// Wrappers of Jest that watch unless `CI` is set.
const WATCHING_WRAPPERS: &[&str] = &["react-scripts", "craco", "react-app-rewired", "tsdx", "dts", "kcd-scripts"];

const WRITE_OPTIONS: &[&str] = &["--fix", "--write", "--apply", "--apply-unsafe"];

/// One kind of optional check.
pub(super) struct LintCategory {
    pub name: &'static str,
    /// Script names in order of preference, compared as those of `TEST_SCRIPTS` are.
    scripts: &'static [&'static str],
}

/// `check` is first because it often runs the others, which are then omitted.
pub(super) const LINT_CATEGORIES: &[LintCategory] = &[
    LintCategory { name: "check", scripts: &["check"] },
    LintCategory {
        name: "lint",
        scripts: &["lint:check", "check:lint", "lint", "lint:ci", "test:lint", "eslint", "lint:js", "lint:eslint"],
    },
    LintCategory {
        name: "types",
        scripts: &[
            "typecheck",
            "types:check",
            "check:types",
            "check:type",
            "test:types",
            "type",
            "types",
            "test:type",
            "lint:types",
            "ts:check",
            "check:ts",
            "lint:ts",
            "type:tests",
            "test:typescript",
            "tsc",
        ],
    },
    LintCategory {
        name: "format",
        scripts: &[
            "format:check",
            "check:format",
            "fmt:check",
            "prettier:check",
            "check:prettier",
            "lint:format",
            "lint:prettier",
            "test:format",
            "format",
            "fmt",
            "prettier",
        ],
    },
];

/// How a check starts its work.
pub(super) enum Invocation {
    Script {
        name: String,
        arguments: &'static [&'static str],
        needs_ci_variable: bool,
    },
    /// An installed program, with its arguments.
    Program(Words),
    BunTest,
}

impl Invocation {
    fn from_script(name: &str) -> Self {
        Self::Script { name: name.to_owned(), arguments: &[], needs_ci_variable: false }
    }

    /// Returns the name of the script, if it runs with no additions.
    pub fn get_plain_script(&self) -> Option<&str> {
        match self {
            Self::Script { name, arguments: [], needs_ci_variable: false } => Some(name),
            _ => None,
        }
    }

    pub fn format(&self, manager: &PackageManager) -> String {
        match self {
            Self::Script { name, arguments, needs_ci_variable } => {
                let prefix = if *needs_ci_variable { "CI=true " } else { "" };
                format!("{prefix}{}", manager.format_run(name, arguments))
            }
            Self::Program(words) => manager.format_exec(words),
            Self::BunTest => "bun test".to_owned(),
        }
    }

    pub fn expand(&self, package: &Package<'_>) -> Expansion {
        match self {
            Self::Script { name, .. } => package.expand_script(name),
            Self::Program(words) => Expansion::from_command(words),
            Self::BunTest => Expansion::default(),
        }
    }
}

/// Returns the scripts of `package` that have one of `names` and do some work, in the order of `names`.
fn find_scripts<'a>(package: &'a Package<'_>, names: &[&str]) -> Vec<(&'a str, Expansion)> {
    let remove_separators = |name: &str| name.replace([':', '-', '.', '_'], "").to_lowercase();
    let mut scripts = Vec::new();
    for name in names {
        for script in package.list_scripts().filter(|script| remove_separators(script) == remove_separators(name)) {
            scripts.push((script, package.expand_script(script)));
        }
    }
    // `npm init` writes a test script that only prints an error and exits.
    let is_placeholder = |words: &Words| ["echo", "exit", "true", "false", ":"].contains(&words[0].as_str());
    scripts.retain(|(_, expansion)| !expansion.commands.iter().all(is_placeholder));
    scripts.retain(|(_, expansion)| !expansion.commands.iter().any(is_publishing));
    scripts
}

/// Returns whether a command sends the code somewhere, which a check must never do.
fn is_publishing(words: &Words) -> bool {
    has_any_word(words, &["deploy", "publish", "gh-pages", "semantic-release", "release-it", "surge", "vercel"])
        && !has_any_word(words, &["--dry-run", "echo"])
}

/// Selects the script that runs the unit tests once.
pub(super) fn select_test(package: &Package<'_>) -> Option<Invocation> {
    let mut scripts = find_scripts(package, TEST_SCRIPTS);
    scripts.retain(|(_, expansion)| !needs_browser(expansion));
    // An audit fails when an advisory is published, whatever the change. The sort is stable.
    scripts.sort_by_key(|(_, expansion)| expansion.commands.iter().any(|words| has_any_word(words, &["audit"])));
    // Project templates have a test script and no tests, for which these runners fail.
    if list_test_files(package).next().is_none() {
        let has_runner =
            |words: &Words| has_any_word(words, &["vitest", "jest"]) || has_any_word(words, WATCHING_WRAPPERS);
        scripts.retain(|(_, expansion)| !expansion.commands.iter().any(has_runner));
    }
    if let Some((name, expansion)) = scripts.iter().find(|(_, expansion)| !expansion.commands.iter().any(is_watching)) {
        let needs_ci_variable = expansion.commands.iter().any(|words| is_watching_outside_ci(package, words));
        return Some(Invocation::Script { name: (*name).to_owned(), arguments: &[], needs_ci_variable });
    }
    // Arguments reach only the last command of a script.
    let (name, _) = scripts.first()?;
    let last_command = split_commands(package.get_script(name)?).pop().filter(is_watching)?;
    let arguments: &[&str] = if has_any_word(&last_command, &["--watchAll"]) {
        &["--watchAll=false"]
    } else if has_any_word(&last_command, &["vitest"]) {
        return None;
    } else {
        &["--watch=false"]
    };
    Some(Invocation::Script { name: (*name).to_owned(), arguments, needs_ci_variable: false })
}

/// Selects a test runner for a package that has test files and no usable script for them.
pub(super) fn select_test_runner(package: &Package<'_>, is_bun: bool) -> Option<Invocation> {
    list_test_files(package).next()?;
    if package.get_dependency("vitest").is_some() {
        return Some(Invocation::Program(vec!["vitest".to_owned(), "run".to_owned()]));
    }
    if package.get_dependency("jest").is_some() {
        return Some(Invocation::Program(vec!["jest".to_owned()]));
    }
    let mut texts = list_test_files(package).filter_map(|path| package.directory.read_text(path));
    (is_bun && texts.any(|text| text.contains("bun:test"))).then_some(Invocation::BunTest)
}

/// Selects `test` if it needs a browser, as `select_test` omits it then.
pub(super) fn select_browser_test(package: &Package<'_>) -> Option<Invocation> {
    let expansion = package.expand_script("test");
    let is_interactive = |words: &Words| is_watching(words) || has_any_word(words, &["open", "--ui"]);
    let is_selected = needs_browser(&expansion) && !expansion.commands.iter().any(is_interactive);
    is_selected.then(|| Invocation::from_script("test"))
}

pub(super) fn select_build(package: &Package<'_>) -> Option<Invocation> {
    let (name, expansion) = find_scripts(package, &["build"]).pop()?;
    (!expansion.commands.iter().any(is_watching)).then(|| Invocation::from_script(name))
}

/// Selects a script of `category` that changes no file, or else the read-only form of one that does.
pub(super) fn select_lint(package: &Package<'_>, category: &LintCategory) -> Option<Invocation> {
    let mut scripts = find_scripts(package, category.scripts);
    scripts.retain(|(_, expansion)| !expansion.commands.iter().any(is_watching) && !needs_browser(expansion));
    for (name, expansion) in &scripts {
        // An unknown formatter is assumed to write unless one of its arguments says otherwise.
        let is_formatter = ["format", "fmt", "prettier"].contains(name);
        let is_read_only = !is_formatter || expansion.commands.iter().all(has_check_option);
        if is_read_only && !expansion.commands.iter().any(is_rewriting) {
            return Some(Invocation::from_script(name));
        }
    }
    scripts.iter().find_map(|(name, _)| convert_to_read_only(package.get_script(name)?)).map(Invocation::Program)
}

/// Returns the words of a script that is one call of a known linter, without the options that rewrite files.
fn convert_to_read_only(script: &str) -> Option<Words> {
    let [mut words] = <[Words; 1]>::try_from(split_commands(script)).ok()?;
    if script.contains(['$', '`']) {
        return None;
    }
    words.retain(|word| !WRITE_OPTIONS.contains(&word.as_str()) && word != "-w" && word != "--unsafe");
    match words.first()?.as_str() {
        "prettier" | "oxfmt" if !has_check_option(&words) => words.insert(1, "--check".to_owned()),
        "prettier" | "oxfmt" | "eslint" | "oxlint" | "biome" | "stylelint" | "standard" | "xo" => {}
        _ => return None,
    }
    Some(words)
}

fn has_check_option(words: &Words) -> bool {
    // For other formatters, `-c` names the configuration file.
    let has_short_option = has_any_word(words, &["prettier"]) && has_any_word(words, &["-c", "-l"]);
    has_short_option || has_any_word(words, &["--check", "--list-different", "check"])
}

fn is_rewriting(words: &Words) -> bool {
    let is_formatter = has_any_word(words, &["oxfmt", "fmt"]) && !has_check_option(words);
    let is_prettier_write = has_any_word(words, &["prettier"]) && has_any_word(words, &["-w"]);
    let is_fixing_by_default = has_subcommand(words, "vue-cli-service", "lint") && !has_any_word(words, &["--no-fix"]);
    has_any_word(words, WRITE_OPTIONS) || is_formatter || is_prettier_write || is_fixing_by_default
}

/// Returns whether the command never exits, whatever the environment.
fn is_watching(words: &Words) -> bool {
    let is_disabled = has_any_word(words, &["--watch=false", "--watchAll=false", "--no-watch", "false"]);

    let is_requested = has_any_word(words, &["--watch", "--watchAll", "nodemon"])
        || has_any_word(words, &["-w"]) && has_any_word(words, &["tsc", "mocha", "vitest", "ava", "rollup"])
        || has_subcommand(words, "vitest", "watch")
        || has_subcommand(words, "ng", "test");
    is_requested && !is_disabled
}

fn has_subcommand(words: &Words, program: &str, subcommand: &str) -> bool {
    find_arguments(words, program).and_then(<[String]>::first).is_some_and(|argument| argument == subcommand)
}

fn is_watching_outside_ci(package: &Package<'_>, words: &Words) -> bool {
    // Later versions of Vitest do not watch without a terminal.
    let is_old_vitest = package.get_dependency("vitest").and_then(parse_major_version).is_some_and(|major| major < 2);
    let is_watching_vitest =
        is_old_vitest && has_any_word(words, &["vitest"]) && !has_any_word(words, &["run", "--run"]);
    is_watching_vitest || has_any_word(words, WATCHING_WRAPPERS) && has_any_word(words, &["test"])
}

fn needs_browser(expansion: &Expansion) -> bool {
    // A script that runs `playwright install` provides its own browsers.
    let installs_browsers = expansion.commands.iter().any(|words| has_subcommand(words, "playwright", "install"));
    !installs_browsers && expansion.commands.iter().any(|words| has_any_word(words, BROWSER_TEST_RUNNERS))
}

pub(super) fn runs_tests(expansion: &Expansion) -> bool {
    expansion.has_script("test") || expansion.commands.iter().any(|words| has_any_word(words, TEST_RUNNERS))
}

pub(super) fn list_test_files<'a>(package: &Package<'a>) -> impl Iterator<Item = &'a str> {
    package.directory.list_files().filter(|path| {
        let Some((stem, extension)) = path.rsplit_once('.') else { return false };
        let is_source = ["js", "jsx", "ts", "tsx", "mjs", "cjs", "mts", "cts"].contains(&extension);
        let is_test_name = |name: &str| ["test", "tests", "spec", "specs"].contains(&name);
        is_source && stem.split(['/', '.', '-', '_']).any(is_test_name)
    })
}
