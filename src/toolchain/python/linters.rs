//! Finds the lint, type and format checks that a project configures.

use super::configuration::{AUXILIARY_DIRECTORIES, Configuration, read_ini};
use crate::toolchain::command_line::{append_arguments, find_arguments, has_any_word};
use crate::toolchain::project_commands::list_option_values;

/// What a tool checks if neither its configuration nor the project's own commands name paths.
enum DefaultPaths {
    /// The tool skips `.venv` by itself.
    WorkingDirectory,
    /// The top-level packages and source directories, with or without the tests.
    Sources { has_tests: bool },
}

struct Tool {
    /// The name of its check.
    name: &'static str,
    /// The name of its program, of its package and of its section in configuration files.
    program: &'static str,
    /// The arguments with which it changes no file.
    arguments: &'static [&'static str],
    configuration_files: &'static [&'static str],
    default_paths: DefaultPaths,
    /// The settings with which its configuration names the paths to check.
    path_settings: &'static [&'static str],
}

impl Tool {
    const fn new(
        program: &'static str,
        arguments: &'static [&'static str],
        configuration_files: &'static [&'static str],
    ) -> Self {
        let default_paths = DefaultPaths::WorkingDirectory;
        Self { name: program, program, arguments, configuration_files, default_paths, path_settings: &[] }
    }
}

const RUFF_FORMAT: &str = "ruff-format";
const TYPE_CHECKERS: &[&str] = &["mypy", "pyright", "basedpyright", "ty", "pyrefly"];
const TYPED_SOURCES: DefaultPaths = DefaultPaths::Sources { has_tests: false };

const TOOLS: &[Tool] = &[
    // `fix = true` in the configuration would make it rewrite files and exit 0.
    Tool::new("ruff", &["check", "--no-fix"], &["ruff.toml", ".ruff.toml"]),
    Tool { name: RUFF_FORMAT, ..Tool::new("ruff", &["format", "--check"], &[]) },
    Tool::new("black", &["--check"], &[]),
    Tool::new("isort", &["--check"], &[".isort.cfg"]),
    Tool { default_paths: DefaultPaths::Sources { has_tests: true }, ..Tool::new("flake8", &[], &[".flake8"]) },
    Tool {
        default_paths: TYPED_SOURCES,
        path_settings: &["files", "packages", "modules"],
        ..Tool::new("mypy", &[], &["mypy.ini", ".mypy.ini"])
    },
    Tool {
        default_paths: TYPED_SOURCES,
        path_settings: &["include"],
        ..Tool::new("pyright", &[], &["pyrightconfig.json"])
    },
    Tool { default_paths: TYPED_SOURCES, path_settings: &["include"], ..Tool::new("basedpyright", &[], &[]) },
    Tool::new("ty", &["check"], &["ty.toml"]),
    Tool { path_settings: &["project-includes"], ..Tool::new("pyrefly", &["check"], &["pyrefly.toml"]) },
];

pub(super) struct Linter {
    pub name: &'static str,
    pub program: &'static str,
    /// Starts with `program`, without a directory.
    pub command: String,
    pub is_type_checker: bool,
}

pub(super) fn is_linter(package_name: &str) -> bool {
    TOOLS.iter().any(|tool| tool.program == package_name)
}

pub(super) fn detect_linters(project: &Configuration<'_>) -> Vec<Linter> {
    let mut linters = Vec::new();
    for tool in TOOLS {
        let own_arguments = find_own_arguments(project, tool);
        let is_run_by_pytest = project.pytest["addopts"].to_string().contains(&format!("--{}", tool.name));
        if is_run_by_pytest || own_arguments.is_none() && !is_configured(project, tool) {
            continue;
        }
        let command = append_arguments(tool.program, tool.arguments);
        let command = append_arguments(&command, select_style_options(own_arguments.unwrap_or_default()));
        let command = append_arguments(&command, select_paths(project, tool, own_arguments.unwrap_or_default()));
        let is_type_checker = TYPE_CHECKERS.contains(&tool.program);
        linters.push(Linter { name: tool.name, program: tool.program, command, is_type_checker });
    }
    linters
}

/// Returns the arguments with which the project's own commands run `tool`.
fn find_own_arguments<'a>(project: &'a Configuration<'_>, tool: &Tool) -> Option<&'a [String]> {
    let subcommand = tool.arguments.first().filter(|argument| !argument.starts_with('-'));
    let commands = project.list_commands().filter(|words| !has_any_word(words, &["install", "echo", "deps", "tox"]));
    let mut calls = commands.filter_map(|words| {
        // isort has a profile that is named after Black.
        let is_profile = list_option_values(words, "--profile").contains(&tool.program);
        let arguments = find_arguments(words, tool.program).filter(|_| !is_profile)?;
        match subcommand {
            Some(subcommand) => arguments.split_first().filter(|(first, _)| first == subcommand).map(|(_, rest)| rest),
            // A name alone on a line is more often an item of a list than a command.
            None => (!project.filter_paths(arguments).is_empty() || has_any_word(words, &["run", "-m"]))
                .then_some(arguments),
        }
    });
    calls.next()
}

/// Returns those of the project's `own_arguments` that decide what a tool reports.
fn select_style_options(own_arguments: &[String]) -> Vec<String> {
    const FLAGS: &[&str] = &["--strict", "--ignore-missing-imports", "--dt", "--skip-string-normalization"];
    const OPTIONS: &[&str] = &["--profile", "--line-length", "--max-line-length", "--config", "--config-file"];
    let mut selected: Vec<String> =
        own_arguments.iter().filter(|word| FLAGS.contains(&word.as_str())).cloned().collect();
    for option in OPTIONS {
        let values = list_option_values(own_arguments, option).into_iter().filter(|value| !value.contains(['$', '{']));
        selected.extend(values.map(|value| format!("{option}={value}")));
    }
    selected
}

fn is_configured(project: &Configuration<'_>, tool: &Tool) -> bool {
    let table = &project.pyproject["tool"][tool.program];
    if tool.name == RUFF_FORMAT {
        let hooks = project.directory.read_text(".pre-commit-config.yaml").unwrap_or_default();
        return table["format"].is_object() || hooks.contains(RUFF_FORMAT) || hooks.contains("ruff format");
    }
    [table, &project.setup_cfg[tool.program], &project.tox_ini[tool.program]].iter().any(|section| section.is_object())
        || tool.configuration_files.iter().any(|path| project.directory.has_file(path))
}

fn select_paths(project: &Configuration<'_>, tool: &Tool, own_arguments: &[String]) -> Vec<String> {
    let mut sections = vec![project.pyproject["tool"][tool.program].clone(), project.setup_cfg[tool.program].clone()];
    for path in tool.configuration_files {
        sections.push(read_ini(&project.directory, path)[tool.program].clone());
        sections.extend(project.directory.read_json(path));
    }
    if sections.iter().any(|section| tool.path_settings.iter().any(|name| !section[name].is_null())) {
        return Vec::new();
    }
    let own_paths = project.filter_paths(own_arguments);
    // flake8 would also check `.venv`.
    let is_unusable = own_paths.is_empty() || tool.program == "flake8" && own_paths == ["."];
    match tool.default_paths {
        _ if !is_unusable => own_paths,
        DefaultPaths::WorkingDirectory => vec![".".to_owned()],
        DefaultPaths::Sources { has_tests } => list_source_paths(project, has_tests),
    }
}

/// Returns the top-level packages and `src`, or the top-level modules if there are none.
fn list_source_paths(project: &Configuration<'_>, has_tests: bool) -> Vec<String> {
    let mut directories = Vec::new();
    let mut modules = Vec::new();
    for path in project.directory.list_files().filter(|path| path.ends_with(".py") && !path.starts_with(['.', '-'])) {
        match path.split_once('/') {
            Some(("test" | "tests", _)) if !has_tests => {}
            Some((name, _)) if AUXILIARY_DIRECTORIES.contains(&name) => {}
            Some((name @ ("src" | "test" | "tests"), _) | (name, "__init__.py")) => directories.push(name),
            None if path != "setup.py" => modules.push(path),
            _ => {}
        }
    }
    directories.dedup();
    if directories.iter().all(|name| ["test", "tests"].contains(name)) {
        directories.extend(modules);
    }
    directories.into_iter().map(str::to_owned).collect()
}
