//! Selects the scripts that test, build and lint a package, and turns them into checks.

use super::manager::{ManagerKind, PackageManager};
use super::package::{Expansion, INSTALL_HOOKS, Package};
use super::scripts::{self, Invocation, LINT_CATEGORIES};
use crate::toolchain::command_line::prefix_directory;
use crate::toolchain::descriptor::DetectedCheck;
use crate::toolchain::workflows::WorkflowJob;

/// Directories whose workspace members demonstrate or measure the project, and are not part of it.
const AUXILIARY_DIRECTORIES: &[&str] =
    &["example", "examples", "playground", "playgrounds", "templates", "fixtures", "bench", "benchmarks", "e2e"];

/// Accumulates the checks of one workspace.
struct CheckList<'a> {
    root: &'a Package<'a>,
    manager: &'a PackageManager,
    checks: Vec<DetectedCheck>,
    /// What `checks` already run.
    covered: Expansion,
}

pub(super) fn detect_checks(root: &Package<'_>, manager: &PackageManager, jobs: &[WorkflowJob]) -> Vec<DetectedCheck> {
    let mut list = CheckList { root, manager, checks: Vec::new(), covered: Expansion::default() };
    let is_bun = manager.kind == ManagerKind::Bun;
    list.add_checks(&manager.name, false, scripts::select_test);
    if list.checks.is_empty() {
        list.add_checks(&manager.name, false, |package| scripts::select_test_runner(package, is_bun));
    }
    if list.checks.is_empty() {
        list.add_checks("build", false, scripts::select_build);
    } else if !list.covered.has_script("build") && needs_build(root, jobs) {
        list.prepend_build();
    }
    for category in LINT_CATEGORIES {
        list.add_checks(category.name, true, |package| scripts::select_lint(package, category));
    }
    // Test runners strip types without checking them, and load only the modules that have tests.
    let is_build_expected = jobs.is_empty() || runs_build(root, jobs.iter());
    if is_build_expected && !list.covered.has_script("build") {
        list.add_checks("build", true, scripts::select_build);
    }
    list.add_checks("e2e", true, scripts::select_browser_test);
    list.checks
}

impl CheckList<'_> {
    /// Adds a check for what `select` finds in the root or, if that is nothing, in the members.
    fn add_checks(&mut self, name: &str, is_optional: bool, select: impl Fn(&Package<'_>) -> Option<Invocation>) {
        for (path, command, expansion) in self.select_commands(select) {
            if is_optional && self.covered.covers(&expansion) {
                continue;
            }
            let name = match path.rsplit('/').next() {
                Some("") | None => name.to_owned(),
                Some(member_name) => format!("{name}-{member_name}"),
            };
            let command = prefix_directory(&path, &command);
            let create_check = if is_optional { DetectedCheck::optional } else { DetectedCheck::required };
            self.checks.push(create_check(&name, command));
            self.covered.append(expansion);
        }
    }

    /// Returns the directory, the command and the expansion of each invocation that `select` finds.
    fn select_commands(&self, select: impl Fn(&Package<'_>) -> Option<Invocation>) -> Vec<(String, String, Expansion)> {
        let describe = |package: &Package<'_>, invocation: &Invocation| {
            (package.path.clone(), invocation.format(self.manager), invocation.expand(package))
        };
        if let Some(invocation) = select(self.root) {
            return vec![describe(self.root, &invocation)];
        }
        let members = self.root.members.iter().filter(|member| !is_auxiliary(&member.path));
        let selections: Vec<_> = members.filter_map(|member| Some((member, select(member)?))).collect();
        let Some(script) = self.find_common_script(&selections) else {
            return selections.iter().map(|(member, invocation)| describe(member, invocation)).collect();
        };
        let mut expansion = Expansion::default();
        for (member, invocation) in &selections {
            expansion.append(invocation.expand(member));
        }
        vec![(String::new(), self.manager.format_recursive_run(script), expansion)]
    }

    /// Returns the script whose recursive run is equivalent to running each of `selections`.
    fn find_common_script<'a>(&self, selections: &'a [(&Package<'_>, Invocation)]) -> Option<&'a str> {
        let script = selections.first()?.1.get_plain_script()?;
        let is_common = selections.iter().all(|(_, invocation)| invocation.get_plain_script() == Some(script));
        let member_count = self.root.members.iter().filter(|member| member.get_script(script).is_some()).count();
        (is_common && member_count == selections.len()).then_some(script)
    }

    /// Makes each check build first. A build in setup would leave the tests with the output of an earlier commit.
    fn prepend_build(&mut self) {
        let mut prefix = String::new();
        for (path, command, expansion) in self.select_commands(scripts::select_build) {
            if path.is_empty() {
                prefix.push_str(&format!("{command} && "));
            } else {
                prefix.push_str(&format!("({}) && ", prefix_directory(&path, &command)));
            }
            self.covered.append(expansion);
        }
        for check in &mut self.checks {
            check.command.insert_str(0, &prefix);
        }
    }
}

fn is_auxiliary(path: &str) -> bool {
    path.split('/').any(|component| AUXILIARY_DIRECTORIES.contains(&component))
}

/// Returns whether the tests of `root` use the output of its `build` script.
fn needs_build(root: &Package<'_>, jobs: &[WorkflowJob]) -> bool {
    if INSTALL_HOOKS.iter().any(|hook| root.expand_script(hook).has_script("build")) {
        return true;
    }
    let build_orders: Vec<_> = jobs.iter().filter_map(|job| is_build_before_test(root, job, jobs)).collect();
    if !build_orders.is_empty() && !build_orders.contains(&false) {
        return true;
    }

    imports_build_output(root) || build_orders.is_empty() && depends_on_built_member(root)
}

/// Returns whether `job` or one that it needs builds before it tests, or `None` if it runs no tests.
fn is_build_before_test(root: &Package<'_>, job: &WorkflowJob, jobs: &[WorkflowJob]) -> Option<bool> {
    let mut has_built = runs_build(root, jobs.iter().filter(|other| job.needs.contains(&other.id)));
    for words in &job.commands {
        let expansion = root.expand_command(words);
        has_built |= expansion.has_script("build");
        if scripts::runs_tests(&expansion) {
            return Some(has_built);
        }
    }
    None
}

fn runs_build<'a>(root: &Package<'_>, jobs: impl Iterator<Item = &'a WorkflowJob>) -> bool {
    jobs.flat_map(|job| &job.commands).any(|words| root.expand_command(words).has_script("build"))
}

fn imports_build_output(package: &Package<'_>) -> bool {
    let directory = &package.directory;
    let mut fragments = Vec::new();
    for name in list_output_directories(package) {
        fragments.extend(["/", "'", "\""].map(|end| format!("../{name}{end}")));
    }
    // Deeper files could refer to a source directory of the same name.
    let test_files = scripts::list_test_files(package).filter(|path| path.matches('/').count() == 1);
    let mut texts = test_files.filter_map(|path| directory.read_text(path));
    texts.any(|text| fragments.iter().any(|fragment| text.contains(fragment)))
}

/// Returns whether one member depends on another whose entry point is not committed.
fn depends_on_built_member(root: &Package<'_>) -> bool {
    root.members.iter().any(|member| {
        let name = member.manifest["name"].as_str().unwrap_or_default();
        let entry_points = format!("{}{}", member.manifest["main"], member.manifest["exports"]);
        let is_built = list_output_directories(member).iter().any(|name| entry_points.contains(&format!("{name}/")));
        is_built && root.members.iter().any(|dependent| dependent.get_dependency(name).is_some())
    })
}

/// Returns the conventional directories for build output in which `package` has no committed file.
fn list_output_directories(package: &Package<'_>) -> Vec<&'static str> {
    let is_uncommitted = |name: &&str| package.directory.get_subdirectory(name).list_files().next().is_none();
    ["dist", "build", "lib"].into_iter().filter(is_uncommitted).collect()
}
