//! Lists the dependency groups, extras and requirements files of a project.

use serde_json::Value;

use super::configuration::{list_lines, split_lines};
use crate::toolchain::source_tree::Directory;

pub(super) const TEST_NAMES: &[&str] = &["test", "tests", "testing", "pytest", "unit-tests", "dev-test", "test-dev"];
pub(super) const DEVELOPMENT_NAMES: &[&str] = &["dev", "develop", "development", "devel", "local"];

/// Words in the name of a source that do not say what it is for.
const NEUTRAL_WORDS: &[&str] = &["requirements", "requirement", "reqs", "deps", "dependencies", "txt", ""];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum SourceKind {
    /// The dependencies of the project itself.
    Runtime,
    Group,
    Extra,
    File,
}

/// A named list of requirements.
#[derive(PartialEq)]
pub(super) struct Source {
    pub kind: SourceKind,
    /// For a requirements file, its path.
    pub name: String,
    /// Includes those of the groups and files that it includes.
    pub requirements: Vec<String>,
}

impl Source {
    /// Returns whether its name, without neutral words, is one of `purposes`; `requirements/test.txt` is for `test`.
    pub fn is_for(&self, purposes: &[&str]) -> bool {
        let mut words: Vec<_> =
            self.name.split(['/', '-', '_', '.']).filter(|word| !NEUTRAL_WORDS.contains(word)).collect();
        words.dedup();
        purposes.contains(&words.join("-").as_str())
    }

    pub fn has_requirement(&self, name: &str) -> bool {
        self.requirements.iter().any(|requirement| parse_requirement_name(requirement) == name)
    }
}

/// Returns the normalized package name at the start of `requirement`.
pub(super) fn parse_requirement_name(requirement: &str) -> String {
    let is_name_character = |character: &char| character.is_ascii_alphanumeric() || "-_.".contains(*character);
    let name: String = requirement.chars().take_while(is_name_character).collect();
    name.to_lowercase().replace(['_', '.'], "-")
}

/// Returns the path in a `-r` line of a requirements list.
pub(super) fn parse_included_path(line: &str) -> Option<&str> {
    let path = line.strip_prefix("--requirement").or(line.strip_prefix("-r"))?;
    Some(path.trim_start_matches([' ', '=']).trim_start_matches("./"))
}

pub(super) fn read_sources(
    directory: &Directory<'_>,
    pyproject: &Value,
    setup_cfg: &Value,
    setup_py: &str,
) -> Vec<Source> {
    let tool = &pyproject["tool"];
    let pipfile = directory.read_toml("Pipfile").unwrap_or_default();
    let mut sources = Vec::new();
    let mut add_source =
        |kind, name: &str, requirements| sources.push(Source { kind, name: name.to_owned(), requirements });

    add_source(SourceKind::Runtime, "", list_lines(&pyproject["project"]["dependencies"]));
    add_source(SourceKind::Runtime, "", list_lines(&setup_cfg["options"]["install_requires"]));
    for table in [&tool["poetry"]["dependencies"], &pipfile["packages"], &pipfile["dev-packages"]] {
        add_source(SourceKind::Runtime, "", list_keys(table));
    }
    for groups in [&pyproject["dependency-groups"], &tool["pdm"]["dev-dependencies"]] {
        for name in list_keys(groups) {
            add_source(SourceKind::Group, &name, expand_group(groups, &name, &mut Vec::new()));
        }
    }
    for name in list_keys(&tool["poetry"]["group"]) {
        add_source(SourceKind::Group, &name, list_keys(&tool["poetry"]["group"][&name]["dependencies"]));
    }
    for requirements in [list_keys(&tool["poetry"]["dev-dependencies"]), list_lines(&tool["uv"]["dev-dependencies"])] {
        if !requirements.is_empty() {
            add_source(SourceKind::Group, "dev", requirements);
        }
    }
    let extras_tables = [
        &pyproject["project"]["optional-dependencies"],
        &tool["setuptools"]["dynamic"]["optional-dependencies"],
        &tool["poetry"]["extras"],
        &setup_cfg["options.extras_require"],
    ];
    for extras in extras_tables {
        for name in list_keys(extras) {
            add_source(SourceKind::Extra, &name, list_lines(&extras[&name]));
        }
    }
    if setup_py.contains("extras_require") {
        for name in TEST_NAMES.iter().chain(DEVELOPMENT_NAMES) {
            if let Some(requirements) = find_setup_py_extra(setup_py, name) {
                add_source(SourceKind::Extra, name, requirements);
            }
        }
    }
    for path in directory.list_files().filter(|path| is_requirements_file(path)) {
        add_source(SourceKind::File, path, read_requirements(directory, path, &mut Vec::new()));
    }
    sources
}

fn list_keys(table: &Value) -> Vec<String> {
    table.as_object().into_iter().flatten().map(|(key, _)| key.clone()).collect()
}

fn expand_group<'a>(groups: &'a Value, name: &'a str, visited_names: &mut Vec<&'a str>) -> Vec<String> {
    let mut requirements = Vec::new();
    visited_names.push(name);
    for item in groups[name].as_array().into_iter().flatten() {
        requirements.extend(list_lines(item));
        if let Some(included) = item["include-group"].as_str().filter(|included| !visited_names.contains(included)) {
            requirements.extend(expand_group(groups, included, visited_names));
        }
    }
    requirements
}

/// Returns the literal requirements of the extra `name`, if `setup_py` has a dictionary key of that name.
fn find_setup_py_extra(setup_py: &str, name: &str) -> Option<Vec<String>> {
    let keys = [format!("'{name}':"), format!("\"{name}\":"), format!("['{name}'] ="), format!("[\"{name}\"] =")];
    let (_, value) = keys.iter().find_map(|key| setup_py.split_once(key))?;
    Some(parse_string_list(value))
}

/// Returns the items of the Python list of string literals at the start of `text`, or none if there is no list.
pub(super) fn parse_string_list(text: &str) -> Vec<String> {
    let mut items = Vec::new();
    let mut rest = text.trim_start().strip_prefix('[').unwrap_or_default();
    loop {
        rest = rest.trim_start_matches([',', ' ', '\t', '\r', '\n']);
        let (item, remainder) = match rest.chars().next() {
            Some('#') => (None, rest.split_once('\n').map(|(_, remainder)| remainder)),
            Some(quote @ ('"' | '\'')) => rest[1..].split_once(quote).unzip(),
            _ => return items,
        };
        items.extend(item.map(str::to_owned));
        rest = remainder.unwrap_or_default();
    }
}

fn is_requirements_file(path: &str) -> bool {
    let is_named = path.contains("requirements") || path.contains("reqs");
    is_named && path.ends_with(".txt") && path.matches('/').count() <= 2
}

fn read_requirements(directory: &Directory<'_>, path: &str, visited_paths: &mut Vec<String>) -> Vec<String> {
    visited_paths.push(path.to_owned());
    let mut requirements = Vec::new();
    for line in split_lines(&directory.read_text(path).unwrap_or_default()) {
        let Some(relative_path) = parse_included_path(&line) else {
            // Options such as `--hash` are valid only inside a file.
            requirements.extend(line.split(" --").next().map(|requirement| requirement.trim().to_owned()));
            continue;
        };
        let included_path = resolve_sibling_path(path, relative_path);
        if !visited_paths.contains(&included_path) && directory.has_file(&included_path) {
            requirements.extend(read_requirements(directory, &included_path, visited_paths));
        }
    }
    requirements
}

/// Resolves `relative_path` against the directory of the file `path`.
fn resolve_sibling_path(path: &str, relative_path: &str) -> String {
    let mut components: Vec<_> = path.split('/').collect();
    components.pop();
    for component in relative_path.split('/') {
        if component == ".." {
            components.pop();
        } else {
            components.push(component);
        }
    }
    components.join("/")
}

/// Returns the sources that the arguments of a pip, uv, Poetry or PDM command name.
pub(super) fn parse_install_arguments(words: &[String]) -> Vec<(SourceKind, String)> {
    let words: Vec<_> = words.iter().flat_map(|word| word.splitn(2, '=')).collect();
    let mut references = Vec::new();
    let mut add_names = |kind, names: &str| {
        references.extend(names.split([',', ' ']).map(|name| (kind, name.trim_start_matches("./").to_owned())));
    };
    for (index, word) in words.iter().enumerate() {
        let value = words.get(index + 1).copied().unwrap_or_default();
        match *word {
            "--all-extras" => add_names(SourceKind::Extra, "*"),
            "--extra" | "--extras" | "-E" => add_names(SourceKind::Extra, value),
            "--group" | "--with" => add_names(SourceKind::Group, value),
            "-G" => {
                add_names(SourceKind::Group, value);
                add_names(SourceKind::Extra, &value.replace(":all", "*"));
            }
            "-r" | "--requirement" | "-Ur" => add_names(SourceKind::File, value),
            _ => {
                if let Some((_, extras)) = word.strip_suffix(']').and_then(|word| word.split_once(".[")) {
                    add_names(SourceKind::Extra, extras);
                } else if let Some(path) = parse_included_path(word) {
                    add_names(SourceKind::File, path);
                }
            }
        }
    }
    references
}
