//! Selects the command that runs a project's tests: pytest, Django's runner, a script of its own, or unittest.

use super::configuration::{AUXILIARY_DIRECTORIES, Configuration, list_lines};
use super::dependencies::parse_requirement_name;
use crate::model::text::shell_word;
use crate::toolchain::command_line::{Words, append_arguments, find_arguments, prefix_directory, split_commands};

/// Each pytest plugin, with the prefixes of the command-line options and of the settings that it defines.
const PYTEST_PLUGINS: &[(&str, &[&str])] = &[
    ("pytest-asyncio", &["--asyncio-mode", "asyncio_"]),
    ("pytest-benchmark", &["--benchmark-"]),
    ("pytest-cov", &["--cov", "--no-cov"]),
    ("pytest-django", &["--ds", "--reuse-db", "--nomigrations", "--no-migrations", "DJANGO_SETTINGS_MODULE"]),
    ("pytest-doctestplus", &["--doctest-plus", "doctest_plus"]),
    ("pytest-env", &["env"]),
    ("pytest-html", &["--html"]),
    ("pytest-rerunfailures", &["--reruns"]),
    ("pytest-socket", &["--disable-socket", "--allow-hosts"]),
    ("pytest-timeout", &["--timeout", "timeout"]),
    ("pytest-xdist", &["-n", "--numprocesses", "--dist"]),
];

/// Scripts that configure a test runner, as the packages that extend Django have.
const RUNNER_SCRIPTS: &[&str] = &["runtests.py", "run_tests.py", "tests/runtests.py"];

pub(super) struct TestCommand {
    pub command: String,
    /// The names of the packages that it needs.
    pub packages: Vec<String>,
}

/// `bin_directory` is the path of the virtual environment's programs, relative to the project.
pub(super) fn detect_test_command(project: &Configuration<'_>, bin_directory: &str) -> Option<TestCommand> {
    let python = format!("{bin_directory}/python");
    let (test_files, excluded_directories) = list_test_files(project);
    let has_django_settings =
        project.pytest.to_string().contains("--ds") || project.has_pytest_option("DJANGO_SETTINGS_MODULE");
    let is_pytest_django = has_django_settings || project.has_requirement("pytest-django");

    let manage_path = find_manage_script(project);
    if let Some(path) = manage_path.filter(|_| !is_pytest_django && !is_pytest_configured(project, &test_files)) {
        return Some(TestCommand {
            command: format_django_command(project, bin_directory, path),
            packages: Vec::new(),
        });
    }
    if test_files.is_empty() && !project.has_pytest_option("testpaths") && !project.has_pytest_option("python_files") {
        return None;
    }

    let mut packages = Vec::new();
    let arguments = match find_runner_arguments(project, &test_files) {
        Some(arguments) => arguments,
        None => {
            packages = list_pytest_packages(project);
            list_pytest_arguments(project, &test_files, &excluded_directories)
        }
    };
    let mut command = append_arguments(&python, arguments);
    if let Some(module) = project.environment.django_settings.as_ref().filter(|module| !module.contains('{')) {
        let quoted_module = shell_word(module);
        command = format!("DJANGO_SETTINGS_MODULE={quoted_module} {command}");
    }
    Some(TestCommand { command, packages })
}

fn get_file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Returns whether pytest collects the file `path` by default.
fn is_pytest_file(path: &str) -> bool {
    get_file_name(path).starts_with("test_") && path.ends_with(".py") || path.ends_with("_test.py")
}

fn is_test_file(path: &str) -> bool {
    let name = get_file_name(path);
    is_pytest_file(path) || ["test.py", "tests.py"].contains(&name) || name.ends_with("_tests.py")
}

/// Returns the project's test files, and the directories that have the test files of examples or of other projects.
fn list_test_files<'a>(project: &Configuration<'a>) -> (Vec<&'a str>, Vec<&'a str>) {
    let directory = &project.directory;
    let is_excluded = |path: &&str| {
        let is_project =
            ["pyproject.toml", "setup.py"].iter().any(|name| directory.has_file(&format!("{path}/{name}")));
        AUXILIARY_DIRECTORIES.contains(path) || is_project && !["test", "tests"].contains(path)
    };
    let mut test_files = Vec::new();
    let mut excluded_directories = Vec::new();
    for path in directory.list_files().filter(|path| is_test_file(path) && !path.starts_with('.')) {
        match path.match_indices('/').map(|(index, _)| &path[..index]).find(is_excluded) {
            Some(ancestor) if is_pytest_file(path) => excluded_directories.push(ancestor),
            Some(_) => {}
            None => test_files.push(path),
        }
    }
    excluded_directories.dedup();
    (test_files, excluded_directories)
}

/// Returns whether the project has pytest's configuration, or tests that only pytest can run.
fn is_pytest_configured(project: &Configuration<'_>, test_files: &[&str]) -> bool {
    let needs_pytest =
        |text: String| text.contains("import pytest") || text.contains("\ndef test_") || text.starts_with("def test_");
    project.pytest.is_object()
        || project.directory.has_file("conftest.py")
        || project.directory.has_file("tests/conftest.py")
        || test_files.iter().filter_map(|path| project.directory.read_text(path)).any(needs_pytest)
}

/// Returns the interpreter's arguments for a test runner other than pytest, if the project uses one.
fn find_runner_arguments(project: &Configuration<'_>, test_files: &[&str]) -> Option<Words> {
    let uses_pytest = project.environment.commands.iter().any(|words| find_pytest_arguments(words).is_some());
    if uses_pytest || is_pytest_configured(project, test_files) {
        return None;
    }
    let mut commands = project.list_commands();
    if let Some(arguments) = commands.find_map(|words| parse_runner_command(project, words)) {
        return Some(arguments);
    }
    if let Some(path) = RUNNER_SCRIPTS.iter().find(|path| project.directory.has_file(path)) {
        return Some(vec![(*path).to_owned()]);
    }
    if project.has_requirement("pytest") {
        return None;
    }
    // unittest silently skips what it cannot discover, so pytest runs any other layout.
    let is_discoverable = |path: &&str| {
        let is_package = |(index, _)| project.directory.has_file(&format!("{}/__init__.py", &path[..index]));
        let has_test_case = project.directory.read_text(path).is_some_and(|text| text.contains("TestCase"));
        get_file_name(path).starts_with("test") && path.match_indices('/').all(is_package) && has_test_case
    };
    test_files.iter().all(is_discoverable).then(|| vec!["-m".to_owned(), "unittest".to_owned()])
}

/// Returns the interpreter's arguments for `words`, if that runs unittest or Django's runner with literal arguments.
fn parse_runner_command(project: &Configuration<'_>, words: &Words) -> Option<Words> {
    let is_literal = |word: &String| !word.contains(['{', '}', '$', '>', '<', '`']);
    let mut arguments = Words::new();
    if let Some(rest) = find_arguments(words, "unittest").filter(|_| words.contains(&"-m".to_owned())) {
        arguments.extend(["-m", "unittest"].map(str::to_owned));
        arguments.extend_from_slice(rest);
    } else if let Some(rest) = find_arguments(words, "django-admin").or(find_arguments(words, "django")) {
        rest.first().filter(|subcommand| *subcommand == "test")?;
        arguments.extend(["-m", "django"].map(str::to_owned));
        arguments.extend_from_slice(rest);
    } else {
        let index = words.iter().position(|word| word.ends_with("manage.py") && project.directory.has_file(word))?;
        words.get(index + 1).filter(|subcommand| *subcommand == "test")?;
        arguments.extend_from_slice(&words[index..]);
    }
    arguments.iter().all(is_literal).then_some(arguments)
}

fn find_pytest_arguments(words: &[String]) -> Option<&[String]> {
    find_arguments(words, "pytest").or(find_arguments(words, "py.test"))
}

fn list_pytest_arguments(project: &Configuration<'_>, test_files: &[&str], excluded_directories: &[&str]) -> Words {
    let mut arguments = vec!["-m".to_owned(), "pytest".to_owned()];
    let commands = project.list_commands();
    let mut calls = commands
        .filter(|words| !words.contains(&"install".to_owned()))
        .filter_map(|words| find_pytest_arguments(words));
    let own_arguments = calls.next().unwrap_or_default();
    // The project's own command may leave out tests that need a service, and name the settings of pytest-django.
    for (index, argument) in own_arguments.iter().enumerate() {
        let value = own_arguments.get(index + 1).filter(|value| !value.contains(['$', '{']));
        match (argument.as_str(), value) {
            ("-m", Some(value)) if value.starts_with("not ") => arguments.extend([argument.clone(), value.clone()]),
            ("--ds", Some(value)) => arguments.extend([argument.clone(), value.clone()]),
            _ if argument.starts_with("--ds=") && !argument.contains(['$', '{']) => arguments.push(argument.clone()),
            _ => {}
        }
    }
    if project.has_pytest_option("testpaths") {
        return arguments;
    }
    let own_paths = project.filter_paths(own_arguments);
    if !own_paths.is_empty() && own_paths != ["."] {
        arguments.extend(own_paths);
    } else if !project.has_pytest_option("python_files") && !test_files.iter().any(|path| is_pytest_file(path)) {
        arguments.extend(test_files.iter().map(|path| (*path).to_owned()));
    } else {
        arguments.extend(excluded_directories.iter().flat_map(|path| ["--ignore".to_owned(), (*path).to_owned()]));
    }
    arguments
}

/// Returns the names of pytest and of the plugins that its configuration needs.
fn list_pytest_packages(project: &Configuration<'_>) -> Vec<String> {
    let mut options = split_commands(&list_lines(&project.pytest["addopts"]).join(" ")).concat();
    options.retain(|word| word.starts_with('-'));
    options.extend(project.pytest.as_object().into_iter().flatten().map(|(key, _)| key.clone()));
    let mut packages = vec!["pytest".to_owned()];
    for (plugin, prefixes) in PYTEST_PLUGINS {
        if options.iter().any(|option| prefixes.iter().any(|prefix| option.starts_with(prefix))) {
            packages.push((*plugin).to_owned());
        }
    }
    for line in list_lines(&project.pytest["required_plugins"]) {
        packages.extend(line.split_whitespace().map(parse_requirement_name));
    }
    packages
}

/// Returns the path of the `manage.py` of a Django site. In a package's subdirectory, one belongs to an example.
fn find_manage_script<'a>(project: &Configuration<'a>) -> Option<&'a str> {
    let is_site = |path: &&str| match path.split_once('/') {
        Some((parent, name)) => {
            name == "manage.py" && !project.is_package() && !AUXILIARY_DIRECTORIES.contains(&parent)
        }
        None => *path == "manage.py",
    };
    let is_django =
        |path: &&str| project.directory.read_text(path).is_some_and(|text| text.to_lowercase().contains("django"));
    project.directory.list_files().filter(is_site).filter(is_django).min_by_key(|path| path.len())
}

fn format_django_command(project: &Configuration<'_>, bin_directory: &str, manage_path: &str) -> String {
    let parent = manage_path.strip_suffix("/manage.py").unwrap_or_default();
    let manage = format!("{}{bin_directory}/python manage.py", if parent.is_empty() { "" } else { "../" });
    // With this storage, rendering a template fails until the manifest exists.
    let settings_paths =
        project.directory.list_files().filter(|path| path.contains("settings") && path.ends_with(".py"));
    let mut settings =
        settings_paths.filter(|path| !path.contains("prod")).filter_map(|path| project.directory.read_text(path));
    let mut command = format!("{manage} test");
    if settings.any(|text| text.contains("ManifestStaticFilesStorage")) {
        command = format!("{manage} collectstatic --noinput && {command}");
    }
    prefix_directory(parent, &command)
}
