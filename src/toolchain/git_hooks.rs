//! The project's pre-commit hook, as an optional check.
//!
//! A check runs in a clean checkout with nothing staged, so each hook is told which files to examine.
//! A hook that can examine only staged files would always pass, and is left out.

use serde_json::Value;

use super::build_files::read_files;
use super::descriptor::{ASSERT_UNCHANGED, DetectedCheck, Toolchain};
use super::home::HomeEntry::Relocation;
use super::source_tree::{Directory, contains_word, remove_comment_lines};
use super::workflows::read_yaml;
use crate::model::text::shell_word;

/// It has no markers, because discovery calls [`detect_check`] once every other check is known.
pub(super) const TOOLCHAIN: Toolchain = Toolchain {
    home: &[Relocation("PRE_COMMIT_HOME", ".cache/pre-commit"), Relocation("PREK_HOME", ".cache/prek")],
    ..Toolchain::DEFAULT
};

const LEFTHOOK_FILES: &[&str] =
    &["lefthook.yml", "lefthook.yaml", "lefthook.toml", ".lefthook.yml", ".lefthook.yaml", ".lefthook.toml"];

const HOOK_SCRIPTS: &[&str] = &[
    ".husky/pre-commit",
    ".githooks/pre-commit",
    ".git-hooks/pre-commit",
    ".hooks/pre-commit",
    "githooks/pre-commit",
    ".cargo-husky/hooks/pre-commit",
];

/// Hooks of the pre-commit framework whose result depends on the branch or the committer, not on the files.
const CONTEXT_DEPENDENT_HOOKS: &[&str] = &["no-commit-to-branch", "check-branch-name", "git-check-mailmap"];

/// Words that start a program, and do not say which.
const LAUNCHERS: &[&str] = &[
    "bun", "bunx", "corepack", "exec", "npm", "npx", "pdm", "pnpm", "poetry", "python", "python3", "run", "uv", "yarn",
];

/// How many levels of `package.json` scripts that call each other are followed.
const MAX_SCRIPT_DEPTH: usize = 3;

/// Returns the check that runs the hook in `root`, without the commands that `checks` already run.
pub(super) fn detect_check(root: &Directory<'_>, checks: &[DetectedCheck]) -> Option<DetectedCheck> {
    let commands =
        detect_pre_commit(root, checks).or_else(|| detect_lefthook(root)).or_else(|| detect_script(root, checks))?;
    let mut lines = Vec::new();
    let mut program_directories = String::new();
    if root.has_any_file(&["pyproject.toml", "setup.py", "requirements.txt"]) {
        program_directories += "$PWD/.venv/bin:";
    }
    if root.has_file("package.json") {
        program_directories += "$PWD/node_modules/.bin:";
    }
    if !program_directories.is_empty() {
        lines.push(format!("export PATH=\"{program_directories}$PATH\""));
    }
    lines.extend(commands);
    lines.push(ASSERT_UNCHANGED.to_owned());
    Some(DetectedCheck::optional("pre-commit", lines.join("\n")))
}

/// Returns `pre-commit` or `prek`, if `root` configures one of them.
pub(super) fn find_framework_program(root: &Directory<'_>) -> Option<&'static str> {
    if !root.has_any_file(&["prek.toml", ".pre-commit-config.yaml"]) {
        return None;
    }
    let manifests = read_files(root, &["pyproject.toml", "package.json"]);
    let uses_prek =
        root.has_file("prek.toml") || contains_word(&manifests, "prek") || root.get_ci_text().contains("/prek-action");
    Some(if uses_prek { "prek" } else { "pre-commit" })
}

/// Detects the pre-commit framework, or prek, which reads the same configuration.
fn detect_pre_commit(root: &Directory<'_>, checks: &[DetectedCheck]) -> Option<Vec<String>> {
    let has_prek_file = root.has_file("prek.toml");
    let configuration =
        if has_prek_file { root.read_toml("prek.toml")? } else { read_yaml(root, ".pre-commit-config.yaml")? };
    let repositories = configuration["repos"].as_array()?;
    let hooks: Vec<&Value> = repositories.iter().filter_map(|entry| entry["hooks"].as_array()).flatten().collect();
    let is_skipped = |hook: &&Value| {
        hook["id"].as_str().is_some_and(|id| CONTEXT_DEPENDENT_HOOKS.contains(&id))
            || hook["entry"].as_str().is_some_and(|entry| is_duplicate(entry, checks))
    };
    let skipped_ids: Vec<&str> =
        hooks.iter().copied().filter(is_skipped).filter_map(|hook| hook["id"].as_str()).collect();
    if skipped_ids.len() == hooks.len() {
        return None;
    }
    let program = find_framework_program(root)?;
    let mut command = String::new();
    if !skipped_ids.is_empty() {
        command += &format!("SKIP={} ", shell_word(&skipped_ids.join(",")));
    }
    // Whoever has a `uv.lock` has uv, which can run the program if the project does not install it.
    if root.read_text("uv.lock").is_some_and(|lock| !lock.contains(&format!("name = \"{program}\""))) {
        command += "uvx ";
    }
    Some(vec![format!("{command}{program} run --all-files")])
}

fn detect_lefthook(root: &Directory<'_>) -> Option<Vec<String>> {
    let configuration = remove_comment_lines(&LEFTHOOK_FILES.iter().find_map(|name| root.read_text(name))?);
    let command = "lefthook run pre-commit --all-files --no-auto-install";
    contains_word(&configuration, "pre-commit").then(|| vec![command.to_owned()])
}

/// Detects a committed hook script, or a hook that `package.json` declares.
fn detect_script(root: &Directory<'_>, checks: &[DetectedCheck]) -> Option<Vec<String>> {
    let package = root.read_json("package.json").unwrap_or_default();
    let script_path = HOOK_SCRIPTS.iter().find(|path| root.has_file(path));
    let script = match script_path {
        Some(path) => root.read_text(path)?,
        None => find_declared_hook(root, &package)?,
    };
    let body = remove_comment_lines(&script);
    let interpreter = script.lines().next().and_then(|line| line.strip_prefix("#!"));
    let is_shell_script = interpreter.is_none_or(|interpreter| interpreter.contains("sh"));
    if is_shell_script && let Some(commands) = split_plain_script(&body) {
        let commands: Vec<String> =
            commands.into_iter().flat_map(|command| convert_command(command, &package, checks, 0)).collect();
        return Some(commands).filter(|commands| !commands.is_empty());
    }
    if reads_index(&body) {
        return None;
    }
    // The script's executable bit may not be committed.
    Some(vec![format!("{} {}", interpreter.unwrap_or("sh -e").trim(), script_path?)])
}

fn find_declared_hook(root: &Directory<'_>, package: &Value) -> Option<String> {
    let file = root.read_json(".simple-git-hooks.json").unwrap_or_default();
    let tables = [&file, &package["simple-git-hooks"], &package["husky"]["hooks"], &package["gitHooks"]];
    tables.iter().find_map(|table| table["pre-commit"].as_str()).map(str::to_owned)
}

/// Returns the commands of `script`, or `None` unless it is a plain sequence of independent commands.
fn split_plain_script(script: &str) -> Option<Vec<&str>> {
    let mut commands: Vec<&str> = script.lines().flat_map(|line| line.split("&&")).map(str::trim).collect();
    commands.retain(|command| !command.is_empty() && !command.contains("husky.sh") && !command.starts_with("set -"));
    let is_independent = |command: &&str| {
        let program = command.split_whitespace().next().unwrap_or_default();
        let has_open_quote = ['"', '\''].iter().any(|quote| command.matches(*quote).count() % 2 == 1);
        !["if", "for", "while", "case", "cd", "export", "source", ".", "[", "exit"].contains(&program)
            && !command.contains(['$', ';', '(', '`', '<'])
            && !has_open_quote
    };
    commands.iter().all(is_independent).then_some(commands)
}

/// Returns the commands that check what `command` would check if the work were staged.
fn convert_command(command: &str, package: &Value, checks: &[DetectedCheck], depth: usize) -> Vec<String> {
    let words = list_significant_words(command);
    let program = words.first().copied().unwrap_or_default();
    if ["echo", "printf", "git"].contains(&program) || is_duplicate(command, checks) {
        return Vec::new();
    }
    let script = package["scripts"][program].as_str().filter(|_| depth < MAX_SCRIPT_DEPTH);
    if program == "lint-staged" && script.is_none_or(|script| script == program) {
        return vec![format_lint_staged(command)];
    }
    if let Some(script) = script {
        let is_package_script = !command.starts_with(program);
        if is_package_script && let Some(commands) = split_plain_script(script) {
            let converted: Vec<String> =
                commands.iter().flat_map(|command| convert_command(command, package, checks, depth + 1)).collect();
            if converted != commands {
                return converted;
            }
        } else if reads_index(script) {
            return Vec::new();
        }
    }
    if reads_index(command) { Vec::new() } else { vec![command.to_owned()] }
}

/// Returns `command`, which runs lint-staged, changed to examine the files that differ from `$MISSION_BASE`.
fn format_lint_staged(command: &str) -> String {
    let (launcher, arguments) = command.split_once("lint-staged").unwrap_or_default();
    // Only Yarn can find a program that Plug'n'Play has installed. `npx` would download a missing one.
    let launcher = if launcher.starts_with("yarn") { "yarn " } else { "" };
    format!("{launcher}lint-staged{arguments} --diff=\"$MISSION_BASE HEAD\"")
}

fn reads_index(script: &str) -> bool {
    ["staged", "--cached", "diff-index"].iter().any(|keyword| script.contains(keyword))
}

/// Returns the words of `command` that say what it runs: no launcher, flag, variable or program directory.
fn list_significant_words(command: &str) -> Vec<&str> {
    let words = command.split_whitespace().take_while(|word| *word != "--" || command.starts_with("npx"));
    let words = words.filter(|word| !word.starts_with('-') && !word.contains('=') && ![".", "./..."].contains(word));
    let words = words.map(|word| word.rsplit_once("bin/").map_or(word, |(_, program)| program));
    words.skip_while(|word| LAUNCHERS.contains(word)).collect()
}

/// Returns whether one of `checks` runs the same program on the same operands as `command`.
fn is_duplicate(command: &str, checks: &[DetectedCheck]) -> bool {
    let words = list_significant_words(command);
    let mut root_checks = checks.iter().filter(|check| check.directory.is_empty());
    !words.is_empty() && root_checks.any(|check| list_significant_words(&check.command) == words)
}

#[cfg(test)]
mod tests {
    use crate::toolchain::test_support::{Files, detect_in_files};

    const CARGO: (&str, &str) = ("Cargo.toml", "[package]");
    const LINT_STAGED: &str = r#"lint-staged --diff="$MISSION_BASE HEAD""#;

    /// Asserts each repository's hook commands, without the lines that every hook's check has.
    #[track_caller]
    fn assert_hook_commands(cases: &[(Files<'_>, &[&str])]) {
        for (files, expected) in cases {
            let hook = detect_in_files(files).checks.into_iter().find(|check| check.name == "pre-commit");
            let command = hook.map(|check| check.command).unwrap_or_default();
            let is_own_line = |line: &&str| !line.starts_with("export PATH=") && !line.starts_with("git diff");
            assert_eq!(command.lines().filter(is_own_line).collect::<Vec<_>>(), *expected, "files: {files:#?}");
        }
    }

    #[test]
    fn a_hook_is_optional_and_fails_if_it_rewrites_a_file() {
        let check = detect_in_files(&[(".githooks/pre-commit", "shfmt -w .")]).checks.remove(0);
        assert!(check.is_optional);
        assert_eq!(check.command, "shfmt -w .\ngit diff --exit-code HEAD");
    }

    #[test]
    fn hook_managers_examine_every_file() {
        let path = ".pre-commit-config.yaml";
        let typos = (path, "repos: [{hooks: [{id: typos}]}]");
        let skipped = "repos: [{hooks: [{id: typos}, {id: no-commit-to-branch}, {id: unit, entry: cargo test -q}]}]";
        assert_hook_commands(&[
            (&[typos], &["pre-commit run --all-files"]),
            (&[typos, ("uv.lock", "")], &["uvx pre-commit run --all-files"]),
            (&[("prek.toml", "[[repos]]\nhooks = [{id = 'typos'}]")], &["prek run --all-files"]),
            (&[CARGO, (path, skipped)], &["SKIP=no-commit-to-branch,unit pre-commit run --all-files"]),
            (&[(path, "repos: []")], &[]),
            (&[("lefthook.yml", "pre-commit:")], &["lefthook run pre-commit --all-files --no-auto-install"]),
            (&[("lefthook.yml", "# pre-commit:\npre-push:")], &[]),
        ]);
    }

    #[test]
    fn lint_staged_examines_the_changes_since_the_base() {
        let path = ".husky/pre-commit";
        let scripts = ("package.json", r#"{"scripts": {"hook": "lint-staged && cspell ."}}"#);
        assert_hook_commands(&[
            (&[(path, "#!/bin/sh\n. \"$(dirname \"$0\")/_/husky.sh\"\n\nnpx lint-staged")], &[LINT_STAGED]),
            (&[(path, "npx --no -- lint-staged")], &[LINT_STAGED]),
            (&[(path, "npm run hook"), scripts], &[LINT_STAGED, "cspell ."]),
            (&[("package.json", r#"{"simple-git-hooks": {"pre-commit": "pnpm lint-staged"}}"#)], &[LINT_STAGED]),
        ]);
    }

    #[test]
    fn a_command_that_cannot_fail_or_is_already_a_check_is_left_out() {
        let path = ".githooks/pre-commit";
        assert_hook_commands(&[
            (&[CARGO, (path, "echo testing\ncargo test --quiet && typos\ngit add -u")], &["typos"]),
            (&[(path, "npx pretty-quick --staged")], &[]),
            (&[(path, "for file in $(git diff --cached --name-only); do\n  typos $file\ndone")], &[]),
            (&[(path, "#!/usr/bin/env bash\ncd web\ntypos")], &["/usr/bin/env bash .githooks/pre-commit"]),
        ]);
    }
}
