//! From a line of code back to the work that made it.

use std::path::Path;

use serde::Serialize;

use super::{CriterionView, ReviewView};
use crate::actions::{Workspace, target};
use crate::branch::trailer;
use crate::error::{Error, Result};
use crate::git::{Origin, Repo, branch_ref};
use crate::model::{Changement, CommitId, Evidence, MissionId, RunId, Signature, Subject, Ticket, Usage, text};
use crate::store::{Preview, Record, merged_ref, merged_refs};

/// Where a line came from, and the record of the mission that made it, if one did.
pub struct Trace {
    origin: Origin,
    subject: String,
    made: Option<(Preview, RunId)>,
}

#[derive(Serialize)]
pub struct Why<'a> {
    pub text: &'a str,
    /// `None` if the line is not committed.
    pub commit: Option<&'a CommitId>,
    pub subject: &'a str,
    pub author: &'a str,
    /// `None` if no ticket made it.
    pub work: Option<Work<'a>>,
}

#[derive(Serialize)]
pub struct Work<'a> {
    pub mission: &'a MissionId,
    pub title: &'a str,
    pub changement: &'a Changement,
    pub ticket: Option<&'a Ticket>,
    pub criteria: Vec<CriterionView<'a>>,
    /// The checks that it passed to land.
    pub evidence: Vec<Evidence>,
    /// Empty if only `run:` steps made it.
    pub workers: Vec<String>,
    /// Of all the ticket's runs.
    pub usage: Usage,
    /// Of the review that first covered it.
    pub approver: Option<&'a Signature>,
}

impl Workspace {
    /// `place` is `FILE:LINE`. In this repository it is the file on disk, and in another the one on its mission branch.
    pub fn trace(&self, place: &str, repo: Option<&str>, revision: Option<&str>) -> Result<Trace> {
        let parts =
            place.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok().filter(|line| *line > 0)?)));
        let (file, line) =
            parts.ok_or_else(|| Error::new(format!("`{place}` names no line")).help("write it as FILE:LINE"))?;
        if let Some(revision) = revision.filter(|it| it.starts_with('-')) {
            return Err(Error::new(format!("`{revision}` is not a revision")));
        }
        let (repo, mut revision, folder) = match repo {
            None => (self.repo.clone(), revision.map(str::to_owned), Some(&*self.surroundings.folder)),
            Some(typed) => {
                let record = self.record()?;
                let (mission, name) = (record.mission(), target::repos(record.mission(), Some(typed))?.remove(0));
                let branch = &mission.head.repos[&name];
                let usual =
                    branch_ref(&if branch.merged().is_some() { branch.base.clone() } else { mission.id().branch() });
                (self.repo.of(mission, &name)?, Some(revision.map_or(usual, str::to_owned)), None)
            }
        };
        let mut origin = repo.blame(folder, revision.as_deref(), Path::new(file), line).map_err(|error| {
            error.help("check the file and the line; unshipped work needs --rev mission/ID, and work merged elsewhere `git pull`")
        })?;
        while let Some(commit) = origin.commit.clone() {
            let message = repo.commit(&commit)?.message;
            // A squash has the very tree of the tip that it names.
            let squashed = trailer::<CommitId>(&message, "Mission-Tip")
                .filter(|tip| repo.tree_of(tip).ok() == repo.tree_of(&commit).ok());
            let file = |commit: &CommitId| repo.entry(&repo.tree_of(commit).ok()?, &origin.path).ok()?;
            let by_a_forge = || repo.read_ref(&merged_ref(&commit)).ok()?.filter(|tip| file(tip) == file(&commit));
            let squashed = squashed.or_else(by_a_forge);
            let Some(tip) = squashed.filter(|tip| revision.as_deref() != Some(tip.as_str())) else {
                let made = match self.maker(&repo, &commit, revision.as_deref().unwrap_or("HEAD"))? {
                    None => self.maker_before_a_rebase(&repo, &commit)?,
                    made => made,
                };
                return Ok(Trace { origin, subject: text::headline(message.lines().next().unwrap_or_default()), made });
            };
            origin = repo.blame(None, Some(tip.as_str()), &origin.path, origin.line)?;
            revision = Some(tip.to_string());
        }
        Ok(Trace { origin, subject: String::new(), made: None })
    }

    fn maker_before_a_rebase(&self, repo: &Repo, commit: &CommitId) -> Result<Option<(Preview, RunId)>> {
        let tips: Vec<_> = repo.list_refs(&[&merged_refs()])?.into_iter().map(|(_, tip)| tip).collect();
        repo.original_of(commit, &tips)?.map_or(Ok(None), |(original, tip)| self.maker(repo, &original, tip.as_str()))
    }

    /// Trailers only say where to look: the record must name the commit too.
    fn maker(&self, repo: &Repo, commit: &CommitId, revision: &str) -> Result<Option<(Preview, RunId)>> {
        for id in [commit.clone()].into_iter().chain(repo.merges_of(commit, revision)?) {
            let Some(name) = trailer::<MissionId>(&repo.commit(&id)?.message, "Mission") else { continue };
            let record = Record::open(&self.repo, &name)?.ok_or_else(|| {
                Error::new(format!(
                    "it came with commit {} of mission {name}, whose record is not in this repository",
                    id.short()
                ))
                .help("ask in the mission's home repository, with --repo; a clone gets it with `git mission sync`")
            })?;
            let preview = record.preview(|_| Ok(()))?;
            let mission = preview.mission();
            let Some(changement) =
                mission.changements.values().find(|it| it.marks.iter().any(|mark| mark.commit == id))
            else {
                continue;
            };
            // What an update has merged in is the base's own work.
            let merged = mission.revision.ticket(&changement.ticket).and_then(|ticket| ticket.merges.as_ref());
            if merged.map(|base| repo.is_ancestor(commit, base)).transpose()? != Some(true) {
                let run = changement.run.clone();
                return Ok(Some((preview, run)));
            }
        }
        Ok(None)
    }
}

impl Trace {
    pub fn why(&self) -> Result<Why<'_>> {
        let Origin { commit, author, text, .. } = &self.origin;
        let work =
            self.made.as_ref().map(|(preview, run)| Work::of(preview, run)?.with_criteria(preview)).transpose()?;
        Ok(Why { text, commit: commit.as_ref(), subject: &self.subject, author, work })
    }
}

impl<'a> Work<'a> {
    pub(super) fn of(preview: &'a Preview, run: &RunId) -> Result<Self> {
        let mission = preview.mission();
        let changement = mission.changements.get(run).expect("it was found by its changement");
        let all = preview.evidence(Subject::Run(run))?;
        let workers = indexmap::IndexSet::<_>::from_iter(
            all.iter().filter_map(|seen| seen.name.strip_prefix("worker ").map(str::to_owned)),
        );
        let tree = mission.runs.get(run).and_then(|run| run.proof.as_ref()).map(|proof| &proof.tree);
        let is_a_step = |seen: &Evidence| seen.name.starts_with("worker ") || seen.name == "run step";
        Ok(Self {
            mission: mission.id(),
            title: mission.title(),
            changement,
            ticket: mission.revision.ticket(&changement.ticket),
            criteria: Vec::new(),
            workers: workers.into_iter().collect(),
            evidence: all
                .into_iter()
                .filter(|seen| seen.passed() && Some(&seen.tree) == tree && !is_a_step(seen))
                .collect(),
            usage: mission.progress.get(&changement.ticket).map(|progress| progress.usage).unwrap_or_default(),
            approver: mission.head.approvers.iter().find(|it| it.up_to >= changement.order).map(|it| &it.signature),
        })
    }

    fn with_criteria(self, preview: &'a Preview) -> Result<Self> {
        let mut criteria = ReviewView::of(preview)?.criteria;
        criteria.retain(|criterion| criterion.tickets.contains(&&self.changement.ticket));
        Ok(Self { criteria, ..self })
    }
}
