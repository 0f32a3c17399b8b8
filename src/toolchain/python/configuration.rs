//! Reads the configuration files of one Python project.

use serde_json::{Map, Value};

use super::dependencies::{Source, parse_requirement_name, read_sources};
use super::environments::{TestEnvironment, list_task_commands, read_test_environment};
use crate::toolchain::command_line::{Words, split_commands};
use crate::toolchain::source_tree::Directory;
use crate::toolchain::workflows::{WorkflowJob, read_workflow_jobs};

/// Top-level directories whose Python files are not part of the project or of its tests.
pub(super) const AUXILIARY_DIRECTORIES: &[&str] =
    &["bench", "benchmark", "benchmarks", "demo", "demos", "doc", "docs", "docs_src", "example", "examples", "samples"];

/// Files of task runners, whose commands show how the project calls its tools.
const TASK_FILES: &[&str] = &["tox.ini", "Makefile", "justfile", "Justfile"];

pub(super) struct Configuration<'a> {
    pub directory: Directory<'a>,
    /// Each document is null if its file is missing.
    pub pyproject: Value,
    pub setup_cfg: Value,
    pub tox_ini: Value,
    pub setup_py: String,
    /// The table of pytest's options, or null.
    pub pytest: Value,
    pub sources: Vec<Source>,
    pub environment: TestEnvironment,
    pub jobs: Vec<WorkflowJob>,
    /// The commands of its workflows, task runners and shell scripts.
    commands: Vec<Words>,
}

impl<'a> Configuration<'a> {
    pub fn read(directory: &Directory<'a>) -> Self {
        let pyproject = directory.read_toml("pyproject.toml").unwrap_or_default();
        let setup_cfg = read_ini(directory, "setup.cfg");
        let tox_ini = read_ini(directory, "tox.ini");
        let setup_py = directory.read_text("setup.py").unwrap_or_default();
        let pytest_tables = [
            &directory.read_toml("pytest.toml").unwrap_or_default()["pytest"],
            &read_ini(directory, "pytest.ini")["pytest"],
            &pyproject["tool"]["pytest"]["ini_options"],
            &pyproject["tool"]["pytest"],
            &tox_ini["pytest"],
            &setup_cfg["tool:pytest"],
        ];
        let pytest = pytest_tables.into_iter().find(|table| table.is_object()).cloned().unwrap_or_default();
        let sources = read_sources(directory, &pyproject, &setup_cfg, &setup_py);
        let environment = read_test_environment(directory, &pyproject, &tox_ini);
        let jobs = read_workflow_jobs(directory);
        let mut commands: Vec<_> = jobs.iter().flat_map(|job| job.commands.clone()).collect();
        let is_script = |path: &&str| {
            path.strip_prefix("scripts/").is_some_and(|name| name.ends_with(".sh") || !name.contains('.'))
        };
        for path in TASK_FILES.iter().copied().chain(directory.list_files().filter(is_script)) {
            commands.extend(split_commands(&directory.read_text(path).unwrap_or_default()));
        }
        let tool = &pyproject["tool"];
        let hatch_environments = tool["hatch"]["envs"].as_object().into_iter().flat_map(|table| table.values());
        let hatch_tasks = hatch_environments.map(|table| &table["scripts"]);
        commands
            .extend(hatch_tasks.chain([&tool["pdm"]["scripts"], &tool["poe"]["tasks"]]).flat_map(list_task_commands));
        let directory = directory.clone();
        Self { directory, pyproject, setup_cfg, tox_ini, setup_py, pytest, sources, environment, jobs, commands }
    }

    /// Returns whether pip can install the project itself.
    pub fn is_package(&self) -> bool {
        let tool = &self.pyproject["tool"];
        if tool["uv"]["package"] == false || tool["poetry"]["package-mode"] == false {
            return false;
        }
        let has_metadata =
            self.pyproject["project"].is_object() || tool["poetry"].is_object() || tool["flit"].is_object();
        let has_backend = self.pyproject["build-system"].is_object() || tool["setuptools"].is_object();
        // Without a build system, setuptools rejects a flat layout that has several top-level packages.
        let has_src_layout = self.directory.get_subdirectory("src").list_files().any(|path| path.ends_with(".py"));
        self.setup_py.contains("setup(")
            || has_backend && self.setup_cfg["metadata"]["name"].is_string()
            || has_metadata && (has_backend || has_src_layout)
    }

    /// Returns the project's own commands, starting with those of its test environment.
    pub fn list_commands(&self) -> impl Iterator<Item = &Words> {
        self.environment.commands.iter().chain(&self.commands)
    }

    pub fn has_pytest_option(&self, name: &str) -> bool {
        !self.pytest[name].is_null()
    }

    /// Returns every requirement that the project declares, for any purpose.
    pub fn list_requirements(&self) -> impl Iterator<Item = &String> {
        self.sources.iter().flat_map(|source| &source.requirements).chain(&self.environment.requirements)
    }

    pub fn has_requirement(&self, name: &str) -> bool {
        self.list_requirements().any(|requirement| parse_requirement_name(requirement) == name)
    }

    /// Returns those of `arguments` that are the path of a committed file or directory.
    pub fn filter_paths(&self, arguments: &[String]) -> Vec<String> {
        let is_path = |argument: &&String| {
            let path = argument.trim_start_matches("./").trim_end_matches('/');
            let is_python = |file: &str| file.ends_with(".py") || file.ends_with(".pyi");
            path == "."
                || is_python(path) && self.directory.has_file(path)
                || !path.is_empty() && self.directory.get_subdirectory(path).list_files().any(is_python)
        };
        let mut paths = Vec::new();
        for (index, argument) in arguments.iter().enumerate().filter(|(_, argument)| is_path(argument)) {
            let option = index.checked_sub(1).map_or("", |previous| arguments[previous].as_str());
            if !["--cov", "--ignore", "--exclude", "--skip", "--deselect", "-m", "-k"].contains(&option) {
                paths.push(argument.clone());
            }
        }
        paths
    }
}

/// Returns an INI file as an object of sections, each an object of strings, or null if the file is missing.
pub(super) fn read_ini(directory: &Directory<'_>, path: &str) -> Value {
    let Some(text) = directory.read_text(path) else { return Value::Null };
    let mut document = Value::Object(Map::new());
    let mut section = "";
    let mut key = "";
    for line in text.lines() {
        let content = line.trim();
        if content.is_empty() || content.starts_with(['#', ';']) {
            continue;
        }
        if line.starts_with([' ', '\t']) && !key.is_empty() {
            if let Value::String(value) = &mut document[section][key] {
                value.push('\n');
                value.push_str(content);
            }
        } else if let Some((name, _)) = content.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            section = name;
            key = "";
            document[section] = Value::Object(Map::new());
        } else if let Some((name, value)) = content.split_once(['=', ':']) {
            key = name.trim();
            document[section][key] = value.trim().into();
        }
    }
    document
}

/// Returns the lines of a multi-line INI value or the strings of a TOML array, without comments.
pub(super) fn list_lines(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(list_lines).collect(),
        Value::String(text) => split_lines(text),
        _ => Vec::new(),
    }
}

/// Returns the logical lines of `text`, without comments and empty lines.
pub(super) fn split_lines(text: &str) -> Vec<String> {
    let text = text.replace("\r\n", "\n").replace("\\\n", " ");
    let lines = text.lines().map(|line| line.split_once(" #").map_or(line, |(content, _)| content).trim());
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(str::to_owned).collect()
}
