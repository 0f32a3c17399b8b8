//! Running missions on a forge's CI: the workflow file, and what its jobs call.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::queries::markdown::{plain, quote};
use super::{Offer, Scope, Workspace};
use crate::error::{Context, Error, Result};
use crate::forge::ci::Workflow;
use crate::model::{Agent, ForgeKind, Mission, MissionId, Program, RequestState, text};
use crate::runner::Report;
use crate::store::{self, transcripts};

pub struct CiSetup<'a> {
    pub kind: Option<ForgeKind>,
    pub base: Option<&'a str>,
    pub runners: u16,
    pub install: Option<&'a str>,
}

#[derive(Serialize)]
pub struct CiFile {
    /// From the top of the checkout.
    pub path: PathBuf,
    pub kind: ForgeKind,
    /// Those that the agents need.
    pub secrets: Vec<&'static str>,
}

impl Workspace {
    /// It never writes over a file that says something else.
    pub fn ci_init(&self, setup: &CiSetup<'_>) -> Result<CiFile> {
        let top =
            self.repo.workdir().ok_or_else(|| Error::new("a bare repository has no checkout to keep a workflow in"))?;
        let found = || Some(self.upstream(None, true).ok()?.forge?.kind());
        let unclear =
            || Error::new("it is not clear whose CI this is for").command("git mission ci init github|gitlab|gitea");
        let (kind, settings) = (setup.kind.or_else(found).ok_or_else(unclear)?, self.settings()?);
        let is_used = |agent: &Agent| {
            settings.usual_workers().iter().any(|it| matches!(it.program, Program::Agent(used) if used == *agent))
        };
        let agents = Agent::ALL.into_iter().filter(is_used).collect();
        let workflow =
            Workflow { kind, base: &self.base(setup.base)?, runners: setup.runners, install: setup.install, agents };
        let content = workflow.render()?;
        let is_free = |path: &&str| {
            std::fs::read_to_string(top.join(path))
                .map_or(top.join(path).symlink_metadata().is_err(), |old| old == content)
        };
        // GitLab reads one file, which can include others.
        let path = [workflow.path()]
            .into_iter()
            .chain((kind == ForgeKind::Gitlab).then_some(".gitlab/mission.yml"))
            .find(is_free);
        let path = path.ok_or_else(|| {
            Error::new(format!("{} is there already, and says something else", workflow.path())).help("remove it first")
        })?;
        let write = || {
            std::fs::create_dir_all(top.join(path).parent().unwrap_or(top))
                .and_then(|()| std::fs::write(top.join(path), &content))
        };
        write().context(format_args!("could not write {path}"))?;
        Ok(CiFile { path: path.into(), kind, secrets: workflow.secrets() })
    }

    /// Those that are unfinished once the mirror has been read. Trouble with one of them is only a notice.
    pub fn shared_missions(&self, report: &mut dyn FnMut(Report<'_>)) -> Result<Vec<MissionId>> {
        let (missions, errors) = self.read_the_mirror(report)?;
        errors.iter().for_each(|error| report(Report::Notice(&error.describe())));
        Ok(missions)
    }

    fn read_the_mirror(&self, report: &mut dyn FnMut(Report<'_>)) -> Result<(Vec<MissionId>, Vec<Error>)> {
        let only = self.named()?;
        let synced = self.sync(Scope { only: only.as_ref(), is_only_fetching: true, ..Scope::default() })?;
        let mut errors = Vec::new();
        for traffic in synced.missions {
            traffic.notes.iter().for_each(|words| report(Report::Notice(&format!("{}: {words}", traffic.id))));
            errors.extend(traffic.error.map(|error| error.within(&traffic.id)));
        }
        let is_meant = |id: &MissionId| only.as_ref().is_none_or(|only| only == id);
        let unfinished = self.list()?.missions.into_iter().filter(|it| !it.state.is_over() && is_meant(&it.id));
        Ok((unfinished.map(|it| it.id).collect(), errors))
    }

    /// Whether the mission has work for a runner, and is trusted here.
    pub fn is_due(&self, report: &mut dyn FnMut(Report<'_>)) -> Result<bool> {
        let preview = self.preview()?;
        let (mission, has_work) = (preview.mission(), preview.mission().can_run());
        let is_due = has_work && self.vouch(mission)?;
        if has_work && !is_due {
            report(Report::Notice(&format!(
                "{} is left alone: its plan, as it now is, has not been merged",
                mission.id()
            )));
        }
        Ok(is_due)
    }

    /// Puts each finished mission up as a draft, posts the open decisions, and gives a summary in Markdown, with whatever
    /// went wrong. It leaves alone the missions that are not trusted here.
    pub fn ci_report(&self, report: &mut dyn FnMut(Report<'_>)) -> Result<(String, Vec<Error>)> {
        let (mut page, (missions, mut errors)) = (String::new(), self.read_the_mirror(report)?);
        for id in missions {
            let pinned = self.pinned(&id);
            if !self.vouch(pinned.preview()?.mission())? {
                let mission = pinned.preview()?;
                let words = format!("Mission {id} is not run here, as its plan has not been merged as it now is.");
                page.extend(mission.mission().head.approval.is_some().then(|| format!("{}\n\n", plain(words))));
                continue;
            }
            errors.extend(pinned.tell_the_team(report).err().map(|error| error.within(&id)));
            let preview = pinned.preview()?;
            page += &pinned.report(&preview)?;
            page.extend(
                preview.mission().agenda().into_iter().map(|it| format!("\n## Waiting\n\n{}\n\nAfter `git mission sync`, `git mission decisions -m {id}` shows the answers.\n", quote(&it.question))),
            );
            page += "\n";
        }
        Ok((if page.is_empty() { "No mission is under way.\n".to_owned() } else { page }, errors))
    }

    fn tell_the_team(&self, report: &mut dyn FnMut(Report<'_>)) -> Result<()> {
        let preview = self.preview()?;
        if is_due_a_draft(preview.mission()) {
            self.request_merge(Offer { is_a_draft: true, ..Offer::default() }, report)?;
        }
        let posted = self.post_decisions(self.sync_one(preview.mission().id(), true, report)?.mission())?;
        if posted > 0 {
            report(Report::Notice(&format!("posted {} on its pull request", text::count(posted, "decision"))));
        }
        Ok(())
    }

    /// Writes each one that this clone has as `MISSION/RUN.txt`, and gives how many.
    pub fn export_transcripts(&self, folder: &Path) -> Result<usize> {
        let mut count = 0;
        for (id, _) in store::missions(&self.repo)? {
            for actor in transcripts::actors(&self.repo, &id)? {
                let path = self.surroundings.folder.join(folder).join(format!("{id}/{}.txt", actor.as_str()));
                store::replace_file(&path, transcripts::read(&self.repo, &id, &actor)?.unwrap_or_default().as_bytes())?;
                count += 1;
            }
        }
        Ok(count)
    }
}

/// One that a person has closed is not opened again for the same work.
fn is_due_a_draft(mission: &Mission) -> bool {
    mission.is_ready()
        && mission.head.repos.values().any(|branch| {
            let is_up = branch
                .request
                .as_ref()
                .is_some_and(|it| Some(&it.commit) == branch.tip.as_ref() && it.state != RequestState::Merged);
            branch.delivery.is_none() && !branch.is_untouched() && !is_up
        })
}
