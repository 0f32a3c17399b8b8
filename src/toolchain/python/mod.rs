//! Python. Each lane has a virtual environment of its own, in the project's `.venv`.

mod configuration;
mod dependencies;
mod environments;
mod install;
mod interpreter;
mod linters;
mod test_command;
mod test_dependencies;
#[cfg(test)]
mod tests;

use self::configuration::Configuration;
use self::install::Installer;
use super::command_line::prefix_directory;
use super::descriptor::{DetectedCheck, Project, Toolchain};
use super::home::HomeEntry::{
    Cache, ConfigurationFile, Credentials, Installation, InstalledVersions, PathVariable, Readable, RegistryVariable,
    Relocation, SearchedInParents,
};
use super::source_tree::{Directory, split_path};
use super::workspace::{find_members, list_strings};

pub(super) const TOOLCHAIN: Toolchain = Toolchain {
    markers: &[
        "pyproject.toml",
        "setup.py",
        "setup.cfg",
        "requirements*.txt",
        "pytest.ini",
        "tox.ini",
        "Pipfile",
        "manage.py",
    ],
    manifests: &[
        "Pipfile.lock",
        "poetry.lock",
        "uv.lock",
        "pdm.lock",
        "uv.toml",
        "poetry.toml",
        "hatch.toml",
        "tox.toml",
        ".python-version",
        "*requirements.txt",
        "constraints*.txt",
    ],
    dependency_directories: &[".venv", "venv"],
    scratch_paths: &[".venv/.lock", "venv/.lock"],
    home: &[
        Relocation("PIP_CACHE_DIR", ".cache/pip"),
        Relocation("PIP_CONFIG_FILE", ".config/pip/pip.conf"),
        ConfigurationFile(".config/pip/pip.conf"),
        ConfigurationFile(".pip/pip.conf"),
        ConfigurationFile("Library/Application Support/pip/pip.conf"),
        Relocation("UV_CACHE_DIR", ".cache/uv"),
        Relocation("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"),
        Cache(".local/share/uv/python"),
        InstalledVersions(".local/share/uv/python", 1),
        ConfigurationFile(".config/uv/uv.toml"),
        Credentials(".local/share/uv/credentials/credentials.toml"),
        Relocation("POETRY_CACHE_DIR", ".cache/pypoetry"),
        ConfigurationFile(".config/pypoetry/config.toml"),
        Credentials(".config/pypoetry/auth.toml"),
        ConfigurationFile(".config/pdm/config.toml"),
        RegistryVariable("PIP_*"),
        RegistryVariable("UV_INDEX*"),
        RegistryVariable("UV_*_INDEX"),
        RegistryVariable("UV_*_INDEX_URL"),
        RegistryVariable("POETRY_HTTP_BASIC_*"),
        RegistryVariable("PDM_PYPI_*"),
        PathVariable("PIP_CERT"),
        PathVariable("PIP_CONSTRAINT"),
        PathVariable("*_FIND_LINKS"),
        PathVariable("PYTHONPATH"),
        // What `pip install --user` has installed.
        Installation(".local/lib"),
        Installation("Library/Python"),
        Relocation("PYENV_ROOT", ".pyenv"),
        Installation(".pyenv"),
        PathVariable("CONDA_EXE"),
        PathVariable("CONDA_PREFIX*"),
        PathVariable("MAMBA_EXE"),
        Readable(".conda/envs"),
        Readable("micromamba/envs"),
        PathVariable("MAMBA_ROOT_PREFIX"),
        ConfigurationFile(".conda/environments.txt"),
        ConfigurationFile(".condarc"),
        SearchedInParents(".python-version", ""),
        SearchedInParents("pyproject.toml", "pyproject.toml"),
        SearchedInParents("setup.cfg", "pyproject.toml"),
    ],
    variables: &[
        // Through a hard link, a job that edits an installed file would edit uv's cache, and so every later install.
        ("UV_LINK_MODE", Some("copy")),
        ("UV_PROJECT_ENVIRONMENT", None),
        // Poetry installs into any active conda environment but this one, in place of creating `.venv`.
        ("CONDA_DEFAULT_ENV", Some("base")),
        // These override the user's configuration, so that each tool creates and uses the project's `.venv`.
        ("POETRY_VIRTUALENVS_CREATE", Some("true")),
        ("POETRY_VIRTUALENVS_IN_PROJECT", Some("true")),
        ("PDM_USE_VENV", Some("true")),
        ("PDM_VENV_IN_PROJECT", Some("true")),
        ("PDM_VENV_WITH_PIP", Some("true")),
        ("PDM_IGNORE_ACTIVE_VENV", Some("true")),
        ("PIPENV_VENV_IN_PROJECT", Some("1")),
    ],
    source_extensions: &["py"],
    test_files: &[r"(?:^|/)conftest\.py$"],
    test_declarations: &[r"^[ \t]*(?:async\s+)?def\s+(test\w*)"],
    skip_markers: &[r"\bpytest\.(?:mark\.)?(?:skip|xfail)", r"@unittest\.(?:skip|expectedFailure)"],
    detect: detect_project,
    ..Toolchain::DEFAULT
};

fn detect_project(directory: &Directory<'_>) -> Option<Project> {
    directory.list_files().find(|path| path.ends_with(".py"))?;
    let root = Configuration::read(directory);
    let member_paths = list_workspace_members(&root);
    let mut installer = Installer::new(&root, !member_paths.is_empty());
    let mut checks = detect_checks(&root, "", &mut installer);

    // A root that configures pytest runs the tests of its members too.
    let is_tested_from_root = root.has_pytest_option("testpaths") && checks.iter().any(|check| !check.is_optional);
    for path in &member_paths {
        let member = Configuration::read(&directory.get_subdirectory(path));
        installer.add_member(&member);
        let mut member_checks = detect_checks(&member, path, &mut installer);
        member_checks.retain(|check| check.is_optional || !is_tested_from_root);
        checks.extend(member_checks);
    }

    // A requirements file beside a script, as documentation builds have, does not make a project.
    if checks.is_empty() && !root.is_package() && !installer.uses_manager() {
        return None;
    }
    // With uv, the hook's check fetches its program by itself.
    if let Some(program) = super::git_hooks::find_framework_program(directory)
        && !directory.has_file("uv.lock")
    {
        installer.request_tool(&root, program, false);
    }
    let mut covered_paths = member_paths;
    if checks.iter().any(|check| !check.is_optional) {
        covered_paths.extend(list_source_directories(directory));
    }
    let members = covered_paths.into_iter().map(globset::escape).collect();
    Some(Project { setup: installer.format_setup(), checks, members, ..Project::default() })
}

/// Returns the subdirectories that have a marker but declare no dependencies, and so use those of `directory`.
fn list_source_directories<'a>(directory: &Directory<'a>) -> Vec<&'a str> {
    let files = directory.list_files().map(split_path);
    let markers =
        files.filter(|(_, file_name)| ["manage.py", "pytest.ini", "setup.cfg", "tox.ini"].contains(file_name));
    let manifests = ["pyproject.toml", "setup.py", "requirements.txt", "Pipfile"];
    markers
        .map(|(path, _)| path)
        .filter(|path| !path.is_empty() && !directory.get_subdirectory(path).has_any_file(&manifests))
        .collect()
}

fn list_workspace_members<'a>(root: &Configuration<'a>) -> Vec<&'a str> {
    let workspace = &root.pyproject["tool"]["uv"]["workspace"];
    let mut patterns = list_strings(&workspace["members"]);
    patterns.extend(list_strings(&workspace["exclude"]).iter().map(|pattern| format!("!{pattern}")));
    find_members(&root.directory, "pyproject.toml", &patterns)
}

/// Returns the checks of the root, for which `path` is empty, or of the workspace member in `path`. Adds the packages
/// that they need to `installer`.
fn detect_checks(project: &Configuration<'_>, path: &str, installer: &mut Installer<'_>) -> Vec<DetectedCheck> {
    let depth = path.split_terminator('/').count();
    let bin_directory = format!("{}.venv/bin", "../".repeat(depth));
    let mut checks = Vec::new();
    if let Some(test) = test_command::detect_test_command(project, &bin_directory) {
        installer.require_packages(&test.packages);
        checks.push(DetectedCheck::required("python", test.command));
    }
    for linter in linters::detect_linters(project) {
        installer.request_tool(project, linter.program, linter.is_type_checker);
        checks.push(DetectedCheck::optional(linter.name, format!("{bin_directory}/{}", linter.command)));
    }
    if let Some(member_name) = path.split_terminator('/').next_back() {
        for check in &mut checks {
            check.name = format!("{}-{member_name}", check.name);
            check.command = prefix_directory(path, &check.command);
        }
    }
    checks
}
