//! Selects a project's package manager, and formats the commands that fill its `.venv`.

use super::configuration::{Configuration, list_lines};
use super::dependencies::{Source, SourceKind, parse_requirement_name};
use super::interpreter::format_venv_command;
use super::linters::is_linter;
use super::test_dependencies::{list_undeclared_requirements, select_sources};
use crate::toolchain::command_line::append_arguments;

const PIP_INSTALL: &str = ".venv/bin/pip install";

/// Names of the sources that are for a type checker.
const TYPING_NAMES: &[&str] = &["typing", "types", "type", "typecheck", "type-check", "typechecks", "mypy", "pyright"];

/// Packages that CI installs beside the test dependencies, and that no test uses.
const CI_TOOLS: &[&str] = &["pip", "codecov", "coveralls", "python-coveralls", "tox", "twine"];

#[derive(Clone, Copy, PartialEq)]
enum Manager {
    Uv,
    Poetry,
    Pdm,
    Pipenv,
    Pip,
}

/// Collects what the checks of one project need, and formats its setup.
pub(super) struct Installer<'a> {
    project: &'a Configuration<'a>,
    manager: Manager,
    is_workspace: bool,
    /// The sources that the install command names.
    sources: Vec<&'a Source>,
    /// The groups and extras of workspace members that the install command names.
    member_sources: Vec<(SourceKind, String)>,
    /// The names of the packages that setup is known to install.
    installed_names: Vec<String>,
    /// Requirements of the tests that are in none of `sources`.
    packages: Vec<String>,
    /// Requirements of optional checks, whose install may fail.
    tools: Vec<String>,
}

fn detect_manager(project: &Configuration<'_>) -> Manager {
    let lock_files = [
        ("uv.lock", Manager::Uv),
        ("poetry.lock", Manager::Poetry),
        ("pdm.lock", Manager::Pdm),
        ("Pipfile.lock", Manager::Pipenv),
    ];
    if let Some((_, manager)) = lock_files.into_iter().find(|(path, _)| project.directory.has_file(path)) {
        return manager;
    }
    // Without a lock file, a manager is needed only for the tables that pip does not read.
    let tool = &project.pyproject["tool"];
    let has_any_key = |name: &str, keys: &[&str]| keys.iter().any(|key| !tool[name][key].is_null());
    if has_any_key("uv", &["workspace", "sources", "index", "dev-dependencies"]) {
        Manager::Uv
    } else if has_any_key("poetry", &["dependencies", "group", "dev-dependencies"]) {
        Manager::Poetry
    } else if has_any_key("pdm", &["dev-dependencies"]) {
        Manager::Pdm
    } else if project.directory.has_file("Pipfile") {
        Manager::Pipenv
    } else {
        Manager::Pip
    }
}

/// Returns whether `manager` installs `source` without being asked to.
fn is_default_source(project: &Configuration<'_>, manager: Manager, source: &Source) -> bool {
    let tool = &project.pyproject["tool"];
    match (source.kind, manager) {
        (SourceKind::Runtime, _) | (SourceKind::Group, Manager::Pdm) => true,
        (SourceKind::Group, Manager::Poetry) => tool["poetry"]["group"][&source.name]["optional"] != true,
        (SourceKind::Group, Manager::Uv) => match tool["uv"].get("default-groups") {
            Some(groups) => groups == "all" || list_lines(groups).contains(&source.name),
            None => source.name == "dev",
        },
        _ => false,
    }
}

impl<'a> Installer<'a> {
    pub fn new(project: &'a Configuration<'a>, is_workspace: bool) -> Self {
        let manager = detect_manager(project);
        let mut installer = Self {
            project,
            manager,
            is_workspace,
            sources: Vec::new(),
            member_sources: Vec::new(),
            installed_names: Vec::new(),
            packages: Vec::new(),
            tools: Vec::new(),
        };
        installer.sources = installer.add_sources(project);
        // A manager's own lists replace those of tox, unless they lack the test runner.
        if manager == Manager::Pip || !installer.is_installed("pytest") {
            installer.add_test_requirements(&project.environment.requirements);
        }
        if !installer.is_installed("pytest") {
            installer.add_test_requirements(&list_undeclared_requirements(project));
        }
        installer
    }

    pub fn add_member(&mut self, member: &Configuration<'_>) {
        let sources = self.add_sources(member);
        self.member_sources.extend(sources.into_iter().map(|source| (source.kind, source.name.clone())));
    }

    /// Records what installing `project` provides, and returns the sources that the install command must name.
    fn add_sources<'b>(&mut self, project: &'b Configuration<'_>) -> Vec<&'b Source> {
        let kinds: &[_] = match self.manager {
            Manager::Pip => &[SourceKind::Group, SourceKind::Extra, SourceKind::File],
            Manager::Pipenv => &[],
            Manager::Uv | Manager::Poetry | Manager::Pdm => &[SourceKind::Group, SourceKind::Extra],
        };
        let manager = self.manager;
        let mut sources = select_sources(project, kinds);
        sources.retain(|source| !is_default_source(project, manager, source));
        if manager == Manager::Pdm {
            // PDM rejects a group that its lock file does not have.
            if let Some(lock_file) = project.directory.read_toml("pdm.lock") {
                sources.retain(|source| list_lines(&lock_file["metadata"]["groups"]).contains(&source.name));
            }
        }
        let default_sources = project.sources.iter().filter(|source| is_default_source(project, manager, source));
        for source in default_sources.chain(sources.iter().copied()) {
            self.installed_names
                .extend(source.requirements.iter().map(|requirement| parse_requirement_name(requirement)));
        }
        sources
    }

    pub fn uses_manager(&self) -> bool {
        self.manager != Manager::Pip
    }

    fn is_installed(&self, name: &str) -> bool {
        self.installed_names.iter().any(|installed_name| installed_name == name)
    }

    /// Records `requirement` as installed, and returns whether it was not before.
    fn mark_installed(&mut self, requirement: &str) -> bool {
        let name = parse_requirement_name(requirement);
        let is_new = !self.is_installed(&name);
        self.installed_names.push(name);
        is_new
    }

    fn add_package(&mut self, requirement: &str) {
        // Requirements with environment markers may name one package several times.
        if self.mark_installed(requirement) || requirement.contains(';') {
            self.packages.push(requirement.to_owned());
        }
    }

    /// Adds `requirements` without CI's own tools. A linter among them must not fail setup.
    fn add_test_requirements(&mut self, requirements: &[String]) {
        for requirement in requirements {
            let name = parse_requirement_name(requirement);
            if is_linter(&name) {
                self.add_tool(requirement);
            } else if !CI_TOOLS.contains(&name.as_str()) {
                self.add_package(requirement);
            }
        }
    }

    /// Makes setup install the packages `names`, and fail if it cannot.
    pub fn require_packages(&mut self, names: &[String]) {
        for name in names {
            self.add_package(name);
        }
    }

    /// Makes setup try to install the package `name`, in the version that `project` declares.
    pub fn request_tool(&mut self, project: &Configuration<'_>, name: &str, is_type_checker: bool) {
        let mut requirements = vec![self.find_tool_requirement(project, name)];
        if is_type_checker {
            let is_stub = |name: String| name.starts_with("types-") || name.ends_with("-stubs");
            requirements
                .extend(project.list_requirements().filter(|item| is_stub(parse_requirement_name(item))).cloned());
            // A type checker also needs the optional dependencies that the code imports.
            let sources =
                project.sources.iter().filter(|source| source.is_for(TYPING_NAMES) && source.has_requirement(name));
            let companions = sources.flat_map(|source| &source.requirements);
            requirements.extend(companions.filter(|item| !item.starts_with(['-', '.'])).cloned());
        }
        for requirement in requirements {
            self.add_tool(&requirement);
        }
    }

    fn add_tool(&mut self, requirement: &str) {
        // A requirement on the project itself would replace the editable install with a published version.
        let project_name = self.project.pyproject["project"]["name"].as_str().map(parse_requirement_name);
        if project_name != Some(parse_requirement_name(requirement)) && self.mark_installed(requirement) {
            self.tools.push(requirement.to_owned());
        }
    }

    fn find_tool_requirement(&self, project: &Configuration<'_>, name: &str) -> String {
        if self.is_installed(name) {
            return name.to_owned();
        }
        for path in ["uv.lock", "poetry.lock", "pdm.lock"] {
            let lock_file = self.project.directory.read_toml(path).unwrap_or_default();
            let package =
                lock_file["package"].as_array().into_iter().flatten().rfind(|package| package["name"] == name);
            if let Some(version) = package.and_then(|package| package["version"].as_str()) {
                return format!("{name}=={version}");
            }
        }
        let declared = project.list_requirements().find(|requirement| parse_requirement_name(requirement) == name);
        declared.map_or(name, String::as_str).to_owned()
    }

    pub fn format_setup(&self) -> Vec<String> {
        let mut packages = self.packages.clone();
        let mut commands = match self.manager {
            Manager::Uv => vec![self.format_uv_sync()],
            Manager::Poetry => vec![append_arguments("poetry install", self.list_options("--with", "--extras"))],
            Manager::Pdm => vec![append_arguments("pdm install --frozen-lockfile", self.list_options("-G", "-G"))],
            Manager::Pipenv if self.project.directory.has_file("Pipfile.lock") => vec!["pipenv sync --dev".to_owned()],
            Manager::Pipenv => vec!["pipenv install --dev --skip-lock".to_owned()],
            Manager::Pip => self.format_pip_preparation(),
        };
        let mut install = PIP_INSTALL;
        if self.manager == Manager::Uv {
            // uv's environments have no pip, so a worker's `pip install` would reach another environment.
            packages.insert(0, "pip".to_owned());
            install = "uv pip install";
        } else if matches!(self.manager, Manager::Pip | Manager::Pipenv) {
            packages.splice(0..0, self.list_project_arguments());
        }
        if !packages.is_empty() {
            commands.push(append_arguments(install, packages));
        }
        if !self.tools.is_empty() {
            commands.push(format!("{} || true", append_arguments(install, &self.tools)));
        }
        commands
    }

    fn format_uv_sync(&self) -> String {
        let mut command = "uv sync".to_owned();
        if self.project.directory.has_file("uv.lock") {
            command.push_str(" --frozen");
        }
        if self.is_workspace {
            command.push_str(" --all-packages");
        }
        append_arguments(&command, self.list_options("--group", "--extra"))
    }

    /// Returns the arguments that name each selected group and extra.
    fn list_options(&self, group_option: &str, extra_option: &str) -> Vec<String> {
        let mut options = Vec::new();
        let own_sources = self.sources.iter().map(|source| (source.kind, source.name.clone()));
        for (kind, name) in own_sources.chain(self.member_sources.iter().cloned()) {
            let option = if kind == SourceKind::Group { group_option } else { extra_option };
            let pair = [option.to_owned(), name];
            if !options.contains(&pair) {
                options.push(pair);
            }
        }
        options.concat()
    }

    fn list_source_names(&self, kind: SourceKind) -> Vec<&str> {
        self.sources.iter().filter(|source| source.kind == kind).map(|source| source.name.as_str()).collect()
    }

    /// Returns the commands before the install of the project itself.
    fn format_pip_preparation(&self) -> Vec<String> {
        let mut commands = vec![format_venv_command(self.project)];
        if !self.list_source_names(SourceKind::Group).is_empty() {
            // The first version that has `--group`.
            commands.push(append_arguments(PIP_INSTALL, ["pip>=25.1"]));
        }
        // One command for each file: hashes in one file make pip require them for every other argument.
        for path in self.list_source_names(SourceKind::File) {
            commands.push(append_arguments(PIP_INSTALL, ["-r", path]));
        }
        commands
    }

    /// Returns pip's arguments for the project, its extras and its groups.
    fn list_project_arguments(&self) -> Vec<String> {
        let mut arguments = Vec::new();
        if self.project.is_package() {
            let extras = self.list_source_names(SourceKind::Extra).join(",");
            let target = if extras.is_empty() { ".".to_owned() } else { format!(".[{extras}]") };
            arguments.extend(["-e".to_owned(), target]);
        } else if self.manager == Manager::Pip {
            arguments.extend(list_lines(&self.project.pyproject["project"]["dependencies"]));
            let extras = self.sources.iter().filter(|source| source.kind == SourceKind::Extra);
            arguments.extend(extras.flat_map(|source| source.requirements.clone()));
        }
        for name in self.list_source_names(SourceKind::Group) {
            arguments.extend(["--group".to_owned(), name.to_owned()]);
        }
        arguments
    }
}
