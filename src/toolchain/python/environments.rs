//! Reads the test environment that tox or Hatch would create, so that pip can create an equivalent one.

use serde_json::Value;

use super::configuration::list_lines;
use super::dependencies::{SourceKind, parse_install_arguments, parse_requirement_name};
use super::interpreter::ASSUMED_MINOR_VERSION;
use crate::toolchain::command_line::{Words, split_commands};
use crate::toolchain::source_tree::Directory;
use crate::toolchain::workspace::list_strings;

/// Substrings of tox factors that select unreleased or outdated dependencies, or work other than the tests.
const SPECIAL_FACTORS: &[&str] =
    &["main", "master", "dev", "latest", "min", "old", "low", "mypy", "lint", "typ", "doc", "pypy", "flake"];

#[derive(Default)]
pub(super) struct TestEnvironment {
    /// The requirements that it lists itself.
    pub requirements: Vec<String>,
    /// The groups, extras and requirements files that it installs.
    pub references: Vec<(SourceKind, String)>,
    pub commands: Vec<Words>,
    /// The value that it gives `DJANGO_SETTINGS_MODULE`.
    pub django_settings: Option<String>,
}

impl TestEnvironment {
    pub fn has_requirement(&self, name: &str) -> bool {
        self.requirements.iter().any(|requirement| parse_requirement_name(requirement) == name)
    }

    fn add_dependencies(&mut self, lines: Vec<String>) {
        for line in lines {
            let line = line.replace("{toxinidir}", ".").replace("{tox_root}", ".");
            if line.starts_with(['-', '.']) {
                self.references.extend(split_commands(&line).iter().flat_map(|words| parse_install_arguments(words)));
            } else if !line.contains(['{', '/']) {
                self.requirements.push(line);
            }
        }
    }

    fn add_references(&mut self, kind: SourceKind, lines: &[String]) {
        let names = lines.iter().flat_map(|line| line.split(','));
        self.references.extend(names.map(|name| (kind, name.trim().to_owned())));
    }
}

pub(super) fn read_test_environment(directory: &Directory<'_>, pyproject: &Value, tox_ini: &Value) -> TestEnvironment {
    let tox_toml = directory.read_toml("tox.toml").unwrap_or_else(|| pyproject["tool"]["tox"].clone());
    let hatch = directory.read_toml("hatch.toml").unwrap_or_else(|| pyproject["tool"]["hatch"].clone());
    if tox_ini["testenv"].is_object() {
        read_tox_ini(tox_ini)
    } else if tox_toml["env_run_base"].is_object() {
        read_tox_toml(&tox_toml["env_run_base"])
    } else {
        read_hatch(&hatch["envs"])
    }
}

fn read_tox_toml(table: &Value) -> TestEnvironment {
    let mut environment = TestEnvironment::default();
    environment.add_dependencies(list_lines(&table["deps"]));
    environment.add_references(SourceKind::Extra, &list_lines(&table["extras"]));
    environment.add_references(SourceKind::Group, &list_lines(&table["dependency_groups"]));
    environment.commands = table["commands"].as_array().into_iter().flatten().map(list_strings).collect();
    environment.commands.retain(|words| !words.is_empty());
    environment.django_settings = table["set_env"]["DJANGO_SETTINGS_MODULE"].as_str().map(str::to_owned);
    environment
}

fn read_hatch(environments: &Value) -> TestEnvironment {
    let mut environment = TestEnvironment::default();
    let name = ["hatch-test", "test", "tests"].into_iter().find(|name| environments[name].is_object());
    let table = &environments[name.unwrap_or("default")];
    // Every environment but `hatch-test` inherits each option that it does not set from `default`.
    let parent = if name == Some("hatch-test") { table } else { &environments["default"] };
    let list_option = |key: &str| list_lines(table.get(key).unwrap_or(&parent[key]));
    environment.add_dependencies(list_option("dependencies"));
    environment.add_dependencies(list_option("extra-dependencies"));
    environment.add_references(SourceKind::Extra, &list_option("features"));
    environment.add_references(SourceKind::Group, &list_option("dependency-groups"));
    environment.commands = list_task_commands(&table["scripts"]);
    if name == Some("hatch-test") && table["dependencies"].is_null() {
        // Of Hatch's default dependencies for this environment, these are the ones that tests refer to.
        environment.requirements.extend(["pytest", "pytest-mock", "pytest-rerunfailures"].map(str::to_owned));
    }
    environment
}

/// Returns the commands in a table of tasks, as Hatch, PDM and Poe the Poet have.
pub(super) fn list_task_commands(tasks: &Value) -> Vec<Words> {
    let mut commands = Vec::new();
    for task in tasks.as_object().into_iter().flat_map(|table| table.values()) {
        let lines = list_lines(task.get("cmd").or(task.get("shell")).unwrap_or(task));
        commands.extend(lines.iter().flat_map(|line| split_commands(&substitute_arguments(line))));
    }
    commands
}

fn read_tox_ini(document: &Value) -> TestEnvironment {
    let factors = select_factors(&document["tox"]);
    let list_option = |keys: &[&str]| -> Vec<String> {
        let lines = keys.iter().flat_map(|key| list_substituted_lines(document, "testenv", key));
        lines.filter_map(|line| evaluate_condition(&line, &factors, keys == ["deps"])).collect()
    };
    let mut environment = TestEnvironment::default();
    environment.add_dependencies(list_option(&["deps"]));
    environment.add_references(SourceKind::Extra, &list_option(&["extras"]));
    environment.add_references(SourceKind::Group, &list_option(&["dependency_groups"]));
    for line in list_option(&["commands"]) {
        environment.commands.extend(split_commands(&substitute_arguments(&line)));
    }
    for line in list_option(&["setenv", "set_env"]) {
        if let Some((name, value)) = line.split_once('=')
            && name.trim() == "DJANGO_SETTINGS_MODULE"
        {
            environment.django_settings = Some(value.trim().to_owned());
        }
    }
    environment
}

/// Returns the lines of an option, with each line of the form `{[section]key}` replaced by that option's lines.
fn list_substituted_lines(document: &Value, section: &str, key: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for line in list_lines(&document[section][key]) {
        let reference = line.strip_prefix("{[").and_then(|rest| rest.strip_suffix('}')?.split_once(']'));
        match reference {
            Some((section, key)) => lines.extend(list_lines(&document[section][key])),
            None => lines.push(line),
        }
    }
    lines
}

/// Replaces `{posargs}` or `{args}` with its default value, and tox's names for paths with relative ones.
fn substitute_arguments(line: &str) -> String {
    let mut line = line.replace("{envpython}", "python").replace("{env_python}", "python");
    for directory in ["{toxinidir}/", "{tox_root}/", "{envbindir}/", "{env_bin_dir}/"] {
        line = line.replace(directory, "");
    }
    if let Some((before, rest)) = line.split_once("{posargs").or(line.split_once("{args"))
        && let Some((default, after)) = rest.split_once('}')
    {
        return format!("{before}{}{after}", default.trim_start_matches(':'));
    }
    line
}

/// Returns the factors of the first ordinary environment in the list whose Python version is nearest the assumed one.
fn select_factors(tox_section: &Value) -> Vec<String> {
    let lines = list_lines(tox_section.get("envlist").unwrap_or(&tox_section["env_list"]));
    let mut names = expand_list(&lines.join(","));
    names.retain(|name| !SPECIAL_FACTORS.iter().any(|factor| name.contains(factor)));
    let compute_distance = |name: &&String| {
        let minor = name.split('-').find_map(parse_minor_version);
        minor.map_or(u32::MAX, |minor| minor.abs_diff(ASSUMED_MINOR_VERSION))
    };
    let name = names.iter().min_by_key(compute_distance);
    let factors = name.into_iter().flat_map(|name| name.split('-')).chain(["py", "test", "tests"]);
    factors.map(str::to_owned).collect()
}

/// Returns 12 for the factors `py312`, `py3.12` and `3.12`.
fn parse_minor_version(factor: &str) -> Option<u32> {
    factor.trim_start_matches("py").strip_prefix('3')?.trim_start_matches('.').parse().ok()
}

/// Splits `list` at commas and expands braces: `py3{9,10}, lint` is `py39`, `py310` and `lint`.
fn expand_list(list: &str) -> Vec<String> {
    /// Limits the product of many brace groups.
    const MAX_NAME_COUNT: usize = 1000;
    let mut names = Vec::new();
    let mut prefixes = vec![String::new()];
    let list = list.replace(' ', "");
    let mut rest = list.as_str();
    while !rest.is_empty() {
        if let Some(after) = rest.strip_prefix(',') {
            names.append(&mut prefixes);
            prefixes.push(String::new());
            rest = after;
            continue;
        }
        let (alternatives, after) = match rest.strip_prefix('{') {
            Some(group) => group.split_once('}').unwrap_or((group, "")),
            None => rest.split_at(rest.find([',', '{']).unwrap_or(rest.len())),
        };
        let combinations =
            prefixes.iter().flat_map(|prefix| alternatives.split(',').map(move |item| format!("{prefix}{item}")));
        prefixes = combinations.take(MAX_NAME_COUNT).collect();
        rest = after;
    }
    names.append(&mut prefixes);
    names
}

/// Returns `line` without its `factors:` condition, or `None` if the condition is false.
///
/// A conditional requirement loses its version constraint, which is for a Python version that may not be in use.
fn evaluate_condition(line: &str, factors: &[String], is_requirement: bool) -> Option<String> {
    let is_condition = |text: &str| {
        let is_valid = |character: char| character.is_ascii_alphanumeric() || "{},!-_.".contains(character);
        text.replace(", ", ",").chars().all(is_valid) && text.matches('{').count() == text.matches('}').count()
    };
    let Some((condition, value)) =
        line.split_once(':').filter(|(text, value)| is_condition(text) && !value.starts_with('/'))
    else {
        return Some(line.to_owned());
    };
    let is_satisfied = |term: &str| match term.strip_prefix('!') {
        Some(factor) => !factors.iter().any(|candidate| candidate == factor),
        None => factors.iter().any(|candidate| candidate == term),
    };
    expand_list(condition).iter().find(|alternative| alternative.split('-').all(is_satisfied))?;
    let value = value.trim();
    let has_marker = value.contains(';');
    let end =
        value.find(['<', '>', '=', '~', '!']).filter(|_| is_requirement && !has_marker && !value.starts_with('-'));
    Some(value[..end.unwrap_or(value.len())].trim().to_owned())
}
