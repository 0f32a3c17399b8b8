//! Reading a plan, and changing a mission's plan midway.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Workspace;
use crate::branch;
use crate::error::{Context, Error, Result};
use crate::model::{
    Branch, Change, Digest, Event, Frozen, Mission, Plan, PlanDifference, RepoName, Revision, TicketId, document, text,
    yaml,
};
use crate::store::{self, Record};

pub enum PlanSource<'a> {
    /// `-` is standard input.
    File(&'a Path),
    Template(&'a str),
}

pub struct Revised {
    pub record: Record,
    /// None if the plan is as it was.
    pub events: Vec<Event>,
    /// From the approved plan, or else from the one before.
    pub difference: PlanDifference,
    /// Finished tickets that the new plan left out, and that were put back.
    pub kept: Vec<TicketId>,
    /// Whether it took the place of a draft that the lead had been asked for.
    pub withdrew: bool,
}

impl Workspace {
    pub(super) fn read_plan(&self, source: &PlanSource<'_>) -> Result<Plan> {
        let path = match source {
            PlanSource::File(path) => path,
            PlanSource::Template(name) => return self.read_template(name),
        };
        let name = path.to_string_lossy();
        let bytes = match &*name {
            "-" => document::take(std::io::stdin()),
            _ => File::open(self.surroundings.folder.join(path)).and_then(document::take),
        };
        Plan::read(&name, &bytes.context(format_args!("could not read {name}"))?)
    }

    /// Fills in the parameters, and matches `for_each` against what its repository holds.
    pub(super) fn expand(
        &self,
        plan: &mut Plan,
        values: &[(String, String)],
        branches: &BTreeMap<RepoName, Branch>,
    ) -> Result<()> {
        plan.fill_in(values)?;
        branch::multiply(&self.repo, plan, branches)
    }

    /// Proposes another plan. Nothing is reset until it is approved.
    pub fn replace_plan(&self, source: &PlanSource<'_>, values: &[(String, String)]) -> Result<Revised> {
        self.propose(self.record()?, self.read_plan(source)?, values, None, None)
    }

    /// Proposes the plan as a person leaves it in their editor. If that fails, their file stays.
    pub fn edit_plan(&self, values: &[(String, String)]) -> Result<Revised> {
        let record = self.record()?;
        let mission = record.mission();
        mission.require_open()?;
        self.refuse_jobs(mission.id())?;
        let path = self.file_to_edit(mission, "yaml", &yaml::write(mission.revision.plan()))?;
        let shown = mission.revision.digest().clone();
        let edited = self.repo.edit(&path).and_then(|()| self.read_plan(&PlanSource::File(&path)));
        let revised =
            edited.and_then(|plan| self.propose(record, plan, values, Some(&shown), None)).map_err(|error| {
                let file = text::shell_word(&path.to_string_lossy()).into_owned();
                let help =
                    error.help.iter().cloned().chain([format!("the plan is unchanged, and your edits are in {file}")]);
                let help = help.collect::<Vec<_>>().join("\n");
                error.help(help).command(format!("git mission plan --file {file}"))
            })?;
        let _ = std::fs::remove_file(&path);
        Ok(revised)
    }

    /// A new file for a person's editor, in a place where it outlasts a failure.
    pub(super) fn file_to_edit(&self, mission: &Mission, extension: &str, text: &str) -> Result<PathBuf> {
        let name = format!("edits/{}-{:04x}.{extension}", mission.id(), fastrand::u16(..));
        let path = store::local_dir(&self.repo).join(name);
        store::replace_file(&path, text.as_bytes())?;
        Ok(path)
    }

    /// `also` is recorded with it.
    pub(super) fn propose(
        &self,
        mut record: Record,
        plan: Plan,
        values: &[(String, String)],
        shown: Option<&Digest>,
        also: Option<Change>,
    ) -> Result<Revised> {
        let (mut old, mut kept, mut was_drafting) = (record.mission().revision.clone(), Vec::new(), false);
        let events = self.write(&mut record, |transaction| {
            let mission = transaction.mission();
            mission.require_open()?;
            if shown.is_some_and(|shown| shown != mission.revision.digest()) {
                return Err(Error::new("someone else changed the plan while you were editing it"));
            }
            was_drafting = mission.request().is_some();
            // A file is a person's last word even if it is the same. Leaving the editor is not.
            let withdraws = shown.is_none() && was_drafting;
            let frozen = self.freeze(Some(mission), &plan)?;
            let mut plan = self.expand_for(mission, plan.clone(), values, &frozen)?;
            (old, kept) = (mission.in_force().clone(), mission.keep_finished(&mut plan));
            let revision = Arc::new(Revision::new(plan, frozen)?);
            let change = (revision != mission.revision || withdraws).then_some(Change::PlanProposed { revision });
            self.apply_all(transaction, change.into_iter().chain(also.clone()).collect())
        })?;
        Ok(Revised {
            withdrew: was_drafting && !events.is_empty(),
            difference: record.mission().difference_from(&old),
            record,
            events,
            kept,
        })
    }

    /// A parameter that has no default keeps the value that it had.
    fn expand_for(
        &self,
        mission: &Mission,
        mut plan: Plan,
        values: &[(String, String)],
        frozen: &Frozen,
    ) -> Result<Plan> {
        let is_open = |name: &str| plan.parameters.get(name).is_some_and(|parameter| parameter.value().is_none());
        let earlier = mission.revision.plan().variables().filter(|(name, _)| is_open(name));
        let values: Vec<_> = earlier.map(|(name, value)| (name.into(), value.into())).chain(values.to_vec()).collect();
        self.expand(&mut plan, &values, &mission.branches_with(frozen)).map(|()| plan)
    }
}
