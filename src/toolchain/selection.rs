//! Decides which directories of a repository are projects, and of which toolchains.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use globset::GlobMatcher;

use super::descriptor::{Project, Toolchain};
use super::project_commands::read_project_commands;
use super::source_counts::SourceCounts;
use super::source_tree::{Directory, contains_word, find_word, is_within, split_path};
use super::workspace::compile_patterns;
use super::{TOOLCHAINS, layout};

/// The most components in the path of a project's directory.
const MAX_DEPTH: usize = 3;

/// The most directories in which one toolchain's `detect` is called.
const MAX_EXAMINED_COUNT: usize = 100;

/// The most projects in subdirectories. Those with the fewest source files are left out.
const MAX_NESTED_PROJECT_COUNT: usize = 16;

/// A project in a subdirectory with this many source files is not incidental, whatever else the repository has.
const SUBSTANTIAL_FILE_COUNT: usize = 20;

/// This many toolchains with tests in the root mean one library that is packaged for several ecosystems.
const MULTI_ECOSYSTEM_COUNT: usize = 3;

/// What precedes the directory that a command runs in.
const DIRECTORY_OPTIONS: &[&str] =
    &["directory:", "cd", "pushd", "-C", "--prefix", "--cwd", "--dir", "--directory", "--manifest-path"];

/// A project, and where it was found.
pub(super) struct LocatedProject<'a> {
    pub(super) directory: Directory<'a>,
    pub(super) toolchain: &'static Toolchain,
    pub(super) project: Project,
    /// The number of the toolchain's source files in `directory`.
    file_count: usize,
    /// Whether another project embeds its build output.
    pub(super) is_embedded: bool,
}

impl<'a> LocatedProject<'a> {
    fn detect(directory: Directory<'a>, toolchain: &'static Toolchain) -> Option<Self> {
        let project = (toolchain.detect)(&directory)?;
        let file_count = SourceCounts::count_files(&directory).get_file_count(toolchain);
        Some(Self { directory, toolchain, project, file_count, is_embedded: false })
    }

    pub(super) fn get_path(&self) -> &str {
        self.directory.get_path()
    }

    fn is_root(&self) -> bool {
        self.get_path().is_empty()
    }

    /// Returns `path` relative to this project's directory, if it is strictly inside it.
    fn get_relative_path<'p>(&self, path: &'p str) -> Option<&'p str> {
        let relative_path = path.strip_prefix(self.get_path())?;
        let relative_path = if self.is_root() { relative_path } else { relative_path.strip_prefix('/')? };
        Some(relative_path).filter(|relative_path| !relative_path.is_empty())
    }
}

/// Returns the projects whose setup and checks the repository gets, sorted by directory.
pub(super) fn select_projects<'a>(root: &Directory<'a>) -> Vec<LocatedProject<'a>> {
    let marker_candidates = list_marker_candidates(root);
    let primary_toolchains = TOOLCHAINS.iter().filter(|toolchain| !toolchain.is_fallback);
    let mut projects: Vec<_> =
        primary_toolchains.flat_map(|toolchain| detect_projects(root, &marker_candidates, toolchain)).collect();
    sort_by_directory(&mut projects);
    mark_embedded_projects(&mut projects);
    remove_repackagings(&mut projects);
    remove_alternative_builds(&mut projects);

    let survey = Survey::collect(root, &projects);
    let mut selected = Vec::new();
    for mut located in projects {
        if survey.is_incidental(&located, &selected) {
            located.project.checks.clear();
            if !located.is_embedded {
                continue;
            }
        }
        // The tests of an embedded user interface commonly drive a build of the program that embeds it.
        if located.is_embedded || survey.is_secondary(&located, &selected) {
            for check in &mut located.project.checks {
                check.is_optional = true;
            }
        }
        selected.push(located);
    }
    remove_projects_without_checks(&mut selected);

    for toolchain in TOOLCHAINS.iter().filter(|toolchain| toolchain.is_fallback) {
        for located in detect_projects(root, &marker_candidates, toolchain) {
            selected.extend(restrict_fallback(located, &selected));
        }
    }
    limit_project_count(&mut selected);
    selected
}

/// The sort is stable, so the toolchains of one directory keep their order.
fn sort_by_directory(projects: &mut [LocatedProject<'_>]) {
    projects.sort_by(|first, second| first.get_path().cmp(second.get_path()));
}

/// Returns the directory and the name of each file that is shallow enough to mark a project.
fn list_marker_candidates<'a>(root: &Directory<'a>) -> Vec<(&'a str, &'a str)> {
    root.list_files().filter(|path| path.matches('/').count() <= MAX_DEPTH).map(split_path).collect()
}

/// Returns the projects of `toolchain` that no enclosing one covers, shallowest first.
fn detect_projects<'a>(
    root: &Directory<'a>,
    marker_candidates: &[(&str, &str)],
    toolchain: &'static Toolchain,
) -> Vec<LocatedProject<'a>> {
    let markers = marker_candidates.iter().filter(|(_, file_name)| toolchain.is_marker(file_name));
    let paths: BTreeSet<(usize, &str)> = markers.map(|(path, _)| (path.matches('/').count(), *path)).collect();
    let mut projects: Vec<(LocatedProject<'a>, Vec<GlobMatcher>)> = Vec::new();
    let mut examined_count = 0;
    for (_, path) in paths {
        let is_member = projects.iter().any(|(enclosing, members)| {
            let Some(relative_path) = enclosing.get_relative_path(path) else { return false };
            members.iter().any(|matcher| matcher.is_match(relative_path))
        });
        if is_member || !layout::is_product_directory(path) {
            continue;
        }
        if let Some(located) = LocatedProject::detect(root.get_subdirectory(path), toolchain) {
            let members = compile_patterns(located.project.members.iter().map(String::as_str));
            projects.push((located, members));
        }
        examined_count += 1;
        if examined_count == MAX_EXAMINED_COUNT {
            break;
        }
    }
    projects.into_iter().map(|(located, _)| located).collect()
}

fn mark_embedded_projects(projects: &mut [LocatedProject<'_>]) {
    let mut embedded_paths = BTreeSet::new();
    for located in projects.iter() {
        for path in &located.project.embedded_projects {
            embedded_paths.insert(located.directory.get_subdirectory(path).get_path().to_owned());
        }
    }
    for located in projects {
        located.is_embedded = located.project.build_command.is_some() && embedded_paths.contains(located.get_path());
    }
}

/// Where the root has tests for many ecosystems, keeps those with at least half as many files as the largest.
fn remove_repackagings(projects: &mut Vec<LocatedProject<'_>>) {
    let tested_projects = projects.iter().filter(|located| located.is_root() && located.project.has_required_check());
    let file_counts: Vec<usize> = tested_projects.map(|located| located.file_count).collect();
    if file_counts.len() >= MULTI_ECOSYSTEM_COUNT {
        let largest_count = file_counts.into_iter().max().unwrap_or_default();
        projects.retain(|located| !located.is_root() || located.file_count * 2 >= largest_count);
    }
}

/// Where two build systems test one directory's sources, as Maven and Gradle may, keeps the first.
fn remove_alternative_builds(projects: &mut Vec<LocatedProject<'_>>) {
    let mut tested_sources = BTreeSet::new();
    projects.retain(|located| {
        let sources = (located.get_path().to_owned(), located.toolchain.source_extensions);
        let is_tested = tested_sources.contains(&sources);
        if located.project.has_required_check() && !located.toolchain.source_extensions.is_empty() {
            tested_sources.insert(sources);
        }
        !is_tested
    });
}

/// Returns the projects with a required check that strictly enclose `located`, each with the path from it.
fn list_enclosing_projects<'p, 'a>(
    located: &'p LocatedProject<'a>,
    selected: &'p [LocatedProject<'a>],
) -> impl Iterator<Item = (&'p LocatedProject<'a>, &'p str)> {
    let tested_projects = selected.iter().filter(|other| other.project.has_required_check());
    tested_projects.filter_map(|other| Some((other, other.get_relative_path(located.get_path())?)))
}

/// The facts about a whole repository that say how much one of its projects matters.
struct Survey<'a> {
    source_counts: SourceCounts<'a>,
    /// The text of the CI files and of the root's tasks and scripts, or `None` if the repository has no CI.
    commands: Option<String>,
    /// Whether the tested projects of the main languages are all in subdirectories.
    is_monorepo: bool,
}

impl<'a> Survey<'a> {
    fn collect(root: &Directory<'a>, projects: &[LocatedProject<'a>]) -> Self {
        let source_counts = SourceCounts::count_files(root);
        let is_main = |located: &&LocatedProject<'_>| {
            located.project.has_required_check() && !source_counts.is_minor_language(located.toolchain)
        };
        // The root sorts first.
        let is_monorepo = projects.iter().find(is_main).is_some_and(|located| !located.is_root());
        let scripts = root.read_json("package.json").unwrap_or_default()["scripts"].to_string();
        let has_ci = !root.get_ci_text().is_empty();
        let commands = has_ci.then(|| format!("{}\n{scripts}", read_project_commands(root)));
        Self { source_counts, commands, is_monorepo }
    }

    /// Returns whether `located` is tooling or a binding, whose toolchain a user of the repository may not have.
    fn is_incidental(&self, located: &LocatedProject<'a>, selected: &[LocatedProject<'a>]) -> bool {
        let is_binding = list_enclosing_projects(located, selected).any(|(enclosing, relative_path)| {
            enclosing.toolchain.markers != located.toolchain.markers
                && enclosing.file_count > located.file_count
                && layout::is_binding_directory(relative_path)
        });
        if is_binding {
            return true;
        }
        let has_own_directory = !located.is_root() || !located.project.members.is_empty();
        if has_own_directory && located.file_count >= SUBSTANTIAL_FILE_COUNT {
            return false;
        }
        if self.is_monorepo && !located.is_root() && located.file_count > 0 && self.is_named_in_commands(located) {
            return false;
        }
        self.source_counts.is_minor_language(located.toolchain)
            || self.is_secondary(located, selected) && !self.is_named_in_commands(located)
    }

    /// Returns whether `located` is inside a tested project, and the repository's CI runs no command in its directory.
    /// Nothing then shows that its tests pass, so they are optional.
    fn is_secondary(&self, located: &LocatedProject<'a>, selected: &[LocatedProject<'a>]) -> bool {
        let Some(commands) = &self.commands else { return false };
        let is_directory_operand = |(before, _): (&str, &str)| {
            let before = before.trim_end_matches(['.', '/', '"', '\'', ' ', '=']);
            DIRECTORY_OPTIONS.iter().any(|option| before.ends_with(option))
        };
        list_enclosing_projects(located, selected).next().is_some()
            && !find_word(commands, located.get_path()).any(is_directory_operand)
    }

    fn is_named_in_commands(&self, located: &LocatedProject<'_>) -> bool {
        let (_, directory_name) = split_path(located.get_path());
        self.commands.as_ref().is_some_and(|commands| contains_word(commands, directory_name))
    }
}

/// Removes each project whose setup could fail a mission, and that no check plausibly needs.
fn remove_projects_without_checks(projects: &mut Vec<LocatedProject<'_>>) {
    let checked_projects = projects.iter().filter(|located| !located.project.checks.is_empty());
    let checked_paths: Vec<String> = checked_projects.map(|located| located.get_path().to_owned()).collect();
    projects.retain(|located| {
        let encloses_checks = checked_paths.iter().any(|path| located.get_relative_path(path).is_some());
        !located.project.checks.is_empty() || located.is_root() || located.is_embedded || encloses_checks
    });
}

/// Returns `fallback` with only the kinds of check, required or optional, that `selected` lacks in its directory.
fn restrict_fallback<'a>(
    mut fallback: LocatedProject<'a>,
    selected: &[LocatedProject<'a>],
) -> Option<LocatedProject<'a>> {
    let main_file_count = SourceCounts::count_files(&fallback.directory).get_main_file_count();
    let is_covered = |is_optional: bool| {
        let mut nested_file_count = 0;
        for other in selected {
            if !other.project.checks.iter().any(|check| check.is_optional == is_optional) {
                continue;
            }
            if is_within(fallback.get_path(), other.get_path()) {
                return true;
            }
            if is_within(other.get_path(), fallback.get_path()) {
                nested_file_count += other.file_count;
            }
        }
        // A task runner above the projects that hold most of the code only runs their checks again.
        nested_file_count * 2 > main_file_count
    };
    let is_part_of_project = list_enclosing_projects(&fallback, selected).next().is_some();
    let needs_required = !is_covered(false);
    let needs_optional = !is_part_of_project && !is_covered(true);
    fallback.project.checks.retain(|check| if check.is_optional { needs_optional } else { needs_required });
    Some(fallback).filter(|fallback| !fallback.project.checks.is_empty())
}

fn limit_project_count(projects: &mut Vec<LocatedProject<'_>>) {
    let root_count = projects.iter().filter(|located| located.is_root()).count();
    if projects.len() > root_count + MAX_NESTED_PROJECT_COUNT {
        projects.sort_by_key(|located| {
            if located.is_root() || located.is_embedded {
                return Reverse((true, usize::MAX));
            }
            Reverse((located.project.has_required_check(), located.file_count))
        });
        projects.truncate(root_count + MAX_NESTED_PROJECT_COUNT);
    }
    sort_by_directory(projects);
}
