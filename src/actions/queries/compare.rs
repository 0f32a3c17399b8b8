//! Sibling runs, side by side.

use indexmap::IndexMap;
use serde::Serialize;

use super::status::RunView;
use crate::actions::{Workspace, target};
use crate::error::{Error, Result};
use crate::git::FileSize;
use crate::model::{Mission, Run, RunId, Subject};
use crate::store::Preview;

#[derive(Serialize)]
pub struct Comparison<'a> {
    pub runs: Vec<Sibling<'a>>,
    /// From the first run to each of the others.
    pub differences: Vec<Between<'a>>,
}

#[derive(Serialize)]
pub struct Sibling<'a> {
    #[serde(flatten)]
    pub run: RunView<'a>,
    /// Whether each check passed when it last ran, by name.
    pub checks: IndexMap<String, bool>,
    pub files: Vec<FileSize>,
    /// The time that its steps and checks took.
    pub millis: u64,
}

#[derive(Serialize)]
pub struct Between<'a> {
    pub from: &'a RunId,
    pub to: &'a RunId,
    pub patch: String,
}

impl Workspace {
    /// One ticket's proposed runs, or all of its runs if fewer than two are proposed; or else the runs that are named.
    pub fn compare<'a>(&self, preview: &'a Preview, typed: &[String]) -> Result<Comparison<'a>> {
        let mission = preview.mission();
        let mut runs: Vec<&Run> = Vec::new();
        if let [only] = typed {
            let ticket = &target::ticket(mission, only)?.id;
            runs.extend(mission.proposed_runs(ticket));
            if runs.len() < 2 {
                runs = mission.runs_of(ticket).collect();
            }
        }
        if runs.is_empty() {
            runs = typed.iter().map(|typed| target::run(mission, typed)).collect::<Result<_>>()?;
        }
        let between = |other: &&'a Run| {
            Ok(Between { from: &runs[0].id, to: &other.id, patch: self.between(mission, runs[0], other)? })
        };
        Ok(Comparison {
            runs: runs.iter().map(|run| self.sibling(preview, run)).collect::<Result<_>>()?,
            differences: runs.iter().skip(1).map(between).collect::<Result<_>>()?,
        })
    }

    pub fn sibling<'a>(&self, preview: &'a Preview, run: &'a Run) -> Result<Sibling<'a>> {
        let (mission, evidence) = (preview.mission(), preview.evidence(Subject::Run(&run.id))?);
        let checks = mission.in_force().ticket(&run.ticket).map(|ticket| mission.checks_for(ticket));
        let result = |check: crate::model::Check| {
            let is_proved = run.proof.as_ref().is_some_and(|proof| proof.checks.contains(&check.key));
            let last = evidence.iter().rfind(|seen| seen.name == check.name).map(|seen| seen.passed());
            Some((check.name, is_proved.then_some(true).or(last)?))
        };
        Ok(Sibling {
            run: RunView::new(mission, run),
            checks: checks.into_iter().flatten().filter_map(result).collect(),
            files: self.repo.of(mission, &run.repo)?.sizes(&run.base, &run.commit)?,
            millis: evidence.iter().map(|seen| seen.millis).sum(),
        })
    }

    /// Other tickets may have landed between their starts, so the other's change is first made from the same start.
    fn between(&self, mission: &Mission, first: &Run, other: &Run) -> Result<String> {
        if first.repo != other.repo {
            return Err(Error::new(format!("{} and {} are in different repositories", first.id, other.id)));
        }
        let repo = self.repo.of(mission, &first.repo)?;
        let tree = |commit| repo.tree_of(commit);
        let level = repo.replay(&tree(&other.base)?, &tree(&other.commit)?, &tree(&first.base)?)?;
        repo.patch(&tree(&first.commit)?, &if level.clean { level.tree } else { tree(&other.commit)? })
    }
}
