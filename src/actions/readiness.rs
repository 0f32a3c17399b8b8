//! What would keep a mission's checks from working, found before any model is invoked.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Workspace;
use crate::branch;
use crate::error::Result;
use crate::git::Repo;
use crate::model::{Frozen, Head, Mission, Plan, Revision, Signature, TreeId, text};
use crate::policy::programs::list_required_programs;
use crate::process::{self, Sandbox};
use crate::runner::{self, BaseResult, Report};
use crate::toolchain;

/// A program that setup or a check runs, and that this machine or the repository lacks.
pub(super) struct MissingProgram {
    pub message: String,
    /// Whether only an optional check needs it.
    pub is_optional: bool,
}

/// Returns whether setup may install `program` into the lane's own environment, which is first on a check's `PATH`.
fn may_be_installed_by_setup(repo: &Repo, tree: &TreeId, setup: &str, program: &str) -> Result<bool> {
    if list_required_programs(setup).iter().any(|required| required == program) {
        return Ok(false);
    }
    let manifests = repo.diff_trees(None, tree)?.into_iter().filter(|file| toolchain::can_declare_programs(&file.path));
    let mut texts = vec![setup.to_owned()];
    for entry in manifests.filter_map(|file| file.new) {
        texts.push(String::from_utf8_lossy(&repo.content(&entry)?).into_owned());
    }
    let is_in_every_virtualenv = texts.len() > 1 && ["python", "pip"].contains(&program);
    Ok(is_in_every_virtualenv || texts.iter().any(|text| text::contains_word(text, program)))
}

/// Returns the programs that the commands in `settings` need on `tree`, and that are missing.
pub(super) fn find_missing_programs(repo: &Repo, tree: &TreeId, settings: &Frozen) -> Result<Vec<MissingProgram>> {
    let setup = settings.lanes.get_setup();
    let mut missing = Vec::new();
    for program in list_required_programs(setup.unwrap_or_default()) {
        if !program.contains('/') && !process::is_on_path(&program) {
            missing.push(MissingProgram {
                message: format!("setup runs `{program}`, which is not on PATH"),
                is_optional: false,
            });
        }
    }
    for (name, setting) in settings.checks.iter().chain(&settings.validation) {
        let options = setting.to_options();
        let directory: PathBuf = Path::new(&options.directory).iter().filter(|name| *name != ".").collect();
        let may_exist = directory.as_os_str().is_empty()
            || repo.entry(tree, &directory)?.is_some()
            || directory.iter().any(|name| setup.is_some_and(|setup| setup.contains(&*name.to_string_lossy())));
        if !may_exist {
            let message = format!("check {name} runs in `{}`, which is not committed", options.directory);
            missing.push(MissingProgram { message, is_optional: options.optional });
        }
        for program in list_required_programs(&options.run) {
            let problem = if program.starts_with('/') {
                (!Path::new(&program).exists()).then_some("does not exist")
            } else if program.contains('/') {
                // Setup, or an earlier part of the command, may create it or change directory.
                let is_certain = setup.is_none() && options.run.trim_start().starts_with(&program);
                let path = directory.join(program.trim_start_matches("./"));
                (is_certain && !program.contains("..") && repo.entry(tree, &path)?.is_none())
                    .then_some("is not committed")
            } else if process::is_on_path(&program) {
                None
            } else {
                let is_provided = setup.map(|setup| may_be_installed_by_setup(repo, tree, setup, &program));
                (is_provided.transpose()? != Some(true)).then_some("is not on PATH")
            };
            missing.extend(problem.map(|problem| MissingProgram {
                message: format!("check {name} runs `{program}`, which {problem}"),
                is_optional: options.optional,
            }));
        }
    }
    Ok(missing)
}

impl Workspace {
    /// Returns what a person should know about a new mission before it runs.
    pub fn list_start_warnings(&self, mission: &Mission) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for (name, mission_branch) in mission.branches_with(mission.revision.settings()) {
            let repo = self.repo.at(mission_branch.source.as_ref())?;
            let tree = repo.tree_of(&branch::start_of(&self.repo, &mission_branch)?)?;
            for program in find_missing_programs(&repo, &tree, mission.revision.settings_of(&name))? {
                let effect = if program.is_optional { "so it will not be enforced" } else { "so no ticket can land" };
                warnings.push(format!("{}{}, {effect}", program.message, name.aside()));
            }
            // The runner reads `.mission/` from the checkout.
            let mut paths = repo.list_uncommitted_paths()?;
            paths.retain(|path| !path.starts_with(".mission") && !path.ends_with(".worktreeinclude"));
            if !paths.is_empty() {
                let paths = text::list(paths.iter().map(|path| text::headline(&path.to_string_lossy())), "and");
                warnings.push(format!("the mission will not see the uncommitted changes to {paths}{}", name.aside()));
            }
        }
        Ok(warnings)
    }

    /// Runs setup and the checks on the base, in a lane, as a mission that started now would.
    pub(super) fn try_checks(&self, report: &mut dyn FnMut(Report<'_>)) -> Result<Vec<BaseResult>> {
        let mut settings = self.settings()?;
        if settings.is_sandboxed()
            && let Err(error) = Sandbox::probe()
        {
            if !self.consent_path()?.exists() {
                return Err(error.command("git mission run --allow-unsandboxed"));
            }
            settings.sandbox.enabled = Some(false);
        }
        let base = self.base(None)?;
        let commit = branch::base_tip(&self.repo, &base)?;
        // With an id of its own, no remembered pass stands in for a check.
        let id = format!("doctor-{}", fastrand::u32(..)).parse()?;
        let mut head = Head::new(id, base, Signature { by: self.repo.user(), at: jiff::Timestamp::now() });
        for mission_branch in head.repos.values_mut() {
            mission_branch.tip = Some(commit.clone());
        }
        let revision = Revision::new(Plan::for_goal("Try the checks"), settings.frozen.clone())?;
        let mission = Mission::new(head, Arc::new(revision));
        runner::try_checks(&self.repo, self.state_dir()?, settings, &mission, &commit, report)
    }
}
