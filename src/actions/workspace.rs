//! Where a command was typed: the repository, its settings, and the mission that is meant.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::detect;
use crate::branch;
use crate::error::{Context, Error, Result};
use crate::git::Repo;
use crate::model::{
    Agent, Change, Event, Frozen, Mission, MissionId, Settings, SettingsFile, document, resolve_prefix, text,
};
use crate::process;
use crate::runner::presence;
use crate::store::{self, Preview, Record, Transaction};
use crate::worker;

pub(super) const SETTINGS_FILE: &str = ".mission/config.toml";

/// What a front end knows of the process that it runs in.
#[derive(Clone)]
pub struct Surroundings {
    pub folder: PathBuf,
    /// `$XDG_CONFIG_HOME/git-mission`.
    pub config_dir: Option<PathBuf>,
    /// `$XDG_STATE_HOME/git-mission`.
    pub state_dir: Option<PathBuf>,
    /// `$MISSION_ID`: the mission whose worker, step or check started this process.
    pub job_of: Option<String>,
    /// `-m`.
    pub mission: Option<String>,
    /// Says what is about to be published, and whether to go on.
    pub consents: fn(&str) -> bool,
}

pub struct Workspace {
    pub(super) repo: Arc<Repo>,
    pub(super) surroundings: Surroundings,
    /// Whose word is being carried out, if not that of git's user.
    speaker: Option<String>,
}

/// A mission that an action has changed, and the events that changed it.
pub type Written = (Record, Vec<Event>);

/// How the settings files differ from what a plan froze. Each entry is a label and a value.
#[derive(Debug, Clone, Serialize)]
pub struct SettingsChange {
    pub removed: Vec<(String, String)>,
    pub added: Vec<(String, String)>,
    #[serde(skip)]
    pub(super) now: Frozen,
}

pub(super) fn read_text(path: &Path) -> Result<String> {
    let bytes = File::open(path).and_then(document::take).context(format_args!("could not read {}", path.display()))?;
    document::decode("prompt", &path.to_string_lossy(), &bytes)
}

fn read_settings(path: Option<PathBuf>) -> Result<SettingsFile> {
    let Some(path) = path else { return Ok(SettingsFile::default()) };
    match File::open(&path).and_then(document::take) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(SettingsFile::default()),
        bytes => SettingsFile::read(
            &path.to_string_lossy(),
            &bytes.context(format_args!("could not read {}", path.display()))?,
        ),
    }
}

/// A checkout's file over the user's, over what the project's files suggest.
pub(super) fn checkout_settings(repo: &Repo, users: SettingsFile) -> Result<SettingsFile> {
    let files = repo.files()?;
    let own = files
        .read(SETTINGS_FILE)?
        .map(|bytes| SettingsFile::read(&files.path(SETTINGS_FILE).to_string_lossy(), &bytes));
    Ok(own.transpose()?.unwrap_or_default().over(users).over(detect::detect_settings(repo)?))
}

impl Workspace {
    pub fn open(surroundings: Surroundings) -> Result<Self> {
        Ok(Self { repo: Arc::new(Repo::discover(&surroundings.folder)?), surroundings, speaker: None })
    }

    /// The same, acting on this mission whatever becomes the current one.
    pub fn pinned(&self, mission: &MissionId) -> Self {
        let surroundings = Surroundings { mission: Some(mission.to_string()), ..self.surroundings.clone() };
        Self { repo: self.repo.clone(), surroundings, speaker: None }
    }

    pub(super) fn speaking_for(&self, mission: &MissionId, person: &str) -> Self {
        Self { speaker: Some(person.to_owned()), ..self.pinned(mission) }
    }

    /// This repository's alone.
    pub fn settings(&self) -> Result<Settings> {
        let files = self.repo.files()?;
        let users = read_settings(self.surroundings.config_dir.as_ref().map(|path| path.join("config.toml")))?;
        let mut settings = Settings::from(checkout_settings(&self.repo, users)?);
        settings.agents = Agent::ALL.into_iter().filter(|agent| process::is_on_path(agent.as_ref())).collect();
        for (role, _) in worker::PROMPTS {
            let name = format!(".mission/prompts/{role}.md");
            let template = files.read(&name)?.map(|bytes| document::decode("prompt", &name, &bytes)).transpose()?;
            settings.prompts.extend(template.map(|template| (role.to_owned(), template)));
        }
        Ok(settings)
    }

    /// `None` when the mission's frozen settings are today's, or it is too late to matter.
    pub fn settings_change(&self, mission: &Mission) -> Result<Option<SettingsChange>> {
        if mission.is_over() || mission.is_being_planned() || crate::lane::is_inside_a_lane(&self.repo) {
            return Ok(None);
        }
        let now = self.settings_for(mission)?.frozen;
        let (old, new) = (mission.revision.settings().entries(), now.entries());
        let only_in = |these: &[(String, String)], those: &[_]| {
            these.iter().filter(|entry| !those.contains(*entry)).cloned().collect()
        };
        let change = SettingsChange { removed: only_in(&old, &new), added: only_in(&new, &old), now };
        Ok((!change.removed.is_empty() || !change.added.is_empty()).then_some(change))
    }

    pub(super) fn state_dir(&self) -> Result<&Path> {
        let missing = || Error::new("there is nowhere to keep lanes").help("set HOME or XDG_STATE_HOME");
        self.surroundings.state_dir.as_deref().ok_or_else(missing)
    }

    /// The mission that `-m` names, else the one last created or switched to, else the only unfinished one.
    pub(super) fn record(&self) -> Result<Record> {
        if let Some(typed) = &self.surroundings.mission {
            return self.find(typed);
        }
        if let Some(record) = store::current(&self.repo).map(|id| Record::open(&self.repo, &id)).transpose()?.flatten()
        {
            return Ok(record);
        }
        let all = self.list()?.missions;
        let unfinished: Vec<_> = all.iter().filter(|mission| !mission.state.is_over()).collect();
        match (&unfinished[..], &all[..]) {
            (&[only], _) | ([], [only]) => self.find(only.id.as_str()),
            (_, []) => Err(Error::new("this repository has no mission yet").command("git mission new --file PLAN")),
            _ => Err(Error::new("it is not clear which mission you mean")
                .help("name one with `-m ID`, or make it the current one with `git mission switch ID`")
                .command("git mission list")),
        }
    }

    pub(super) fn find(&self, typed: &str) -> Result<Record> {
        if let Some(record) = typed.parse().ok().map(|id| Record::open(&self.repo, &id)).transpose()?.flatten() {
            return Ok(record);
        }
        let ids: Vec<MissionId> = store::missions(&self.repo)?.into_iter().map(|(id, _)| id).collect();
        let record = resolve_prefix(typed, &ids)?.map(|id| Record::open(&self.repo, id)).transpose()?.flatten();
        record.ok_or_else(|| {
            Error::new(format!("there is no mission `{typed}`"))
                .help(text::suggest(typed, &ids))
                .command("git mission list")
        })
    }

    /// The mission that `-m` names, which this clone need not have yet.
    pub fn named(&self) -> Result<Option<MissionId>> {
        let id = |typed: &String| {
            self.find(typed)
                .map(|record| record.mission().id().clone())
                .or_else(|error| typed.parse().map_err(|_| error))
        };
        self.surroundings.mission.as_ref().map(id).transpose()
    }

    /// Makes a mission the one that commands act on.
    pub fn switch(&self, typed: &str) -> Result<Preview> {
        let record = self.find(typed)?;
        self.refuse_jobs(record.mission().id())?;
        store::set_current(&self.repo, record.mission().id())?;
        self.preview_of(record)
    }

    /// The mission as git shows it now. Nothing is written.
    pub fn preview(&self) -> Result<Preview> {
        self.preview_of(self.record()?)
    }

    pub(super) fn preview_of(&self, record: Record) -> Result<Preview> {
        record.preview(|transaction| branch::catch_up(&self.repo, transaction))
    }

    /// How every action writes: catch up with git, apply, commit, and wake the runner.
    pub(super) fn write(
        &self,
        record: &mut Record,
        body: impl FnMut(&mut Transaction<'_>) -> Result<()>,
    ) -> Result<Vec<Event>> {
        self.write_after(record, &[], body)
    }

    /// The mission, with the work that a killed runner left now part of its runs, so that no command passes it over.
    pub(super) fn recovered(&self) -> Result<Record> {
        let mut record = self.repo.getting_ready_to_write(|| self.record())?;
        let id = record.mission().id().clone();
        if presence::was_killed(&self.repo, &id) {
            self.refuse_jobs(&id)?;
            self.salvage(record.mission())?;
            self.write(&mut record, |transaction| match presence::is_running(&self.repo, &id) {
                true => Ok(()),
                false => self.apply_all(transaction, branch::interruptions(&self.repo, transaction.mission())?),
            })?;
        }
        Ok(record)
    }

    /// Applies the changes that a person asked for, all or none.
    pub(super) fn give(&self, changes: impl Fn(&Mission) -> Result<Vec<Change>>) -> Result<Written> {
        let mut record = self.recovered()?;
        let events =
            self.write(&mut record, |transaction| self.apply_all(transaction, changes(transaction.mission())?))?;
        Ok((record, events))
    }

    pub(super) fn apply_all(&self, transaction: &mut Transaction<'_>, changes: Vec<Change>) -> Result<()> {
        let by = self.speaker.clone().unwrap_or_else(|| self.repo.user());
        changes.into_iter().try_for_each(|change| transaction.apply(&by, change))
    }

    /// Records what we have just done to a branch, before catching up takes it for someone else's work.
    pub(super) fn record_move(&self, record: &mut Record, done: &[Change]) -> Result<Vec<Event>> {
        self.write_after(record, done, |_| Ok(()))
    }

    fn write_after(
        &self,
        record: &mut Record,
        done: &[Change],
        mut body: impl FnMut(&mut Transaction<'_>) -> Result<()>,
    ) -> Result<Vec<Event>> {
        self.refuse_jobs(record.mission().id())?;
        let written = record.transact(|transaction| {
            done.iter().for_each(|change| transaction.offer(&self.repo.user(), change.clone()));
            branch::catch_up(&self.repo, transaction)?;
            self.review_if_alone(transaction)?;
            body(transaction)?;
            self.review_if_alone(transaction)?;
            branch::reopen_for_new_work(&self.repo, transaction)
        });
        let ((), events) = written.map_err(|error| record.mission().restate(error)).map_err(|error| {
            match error.command.as_deref() {
                Some("git mission run") => error.command(self.next_command(record.mission())),
                _ => error,
            }
        })?;
        let made = branch::ensure_exists(&self.repo, record.mission());
        if !events.is_empty() {
            presence::poke(&self.repo, record.mission().id());
        }
        made?;
        if record.mission().head.end.is_some() && !events.is_empty() {
            self.wind_up(record)?;
        }
        Ok(events)
    }

    pub(super) fn refuse_jobs(&self, mission: &MissionId) -> Result<()> {
        if crate::lane::is_inside_a_lane(&self.repo) || self.surroundings.job_of.as_deref() == Some(mission.as_str()) {
            return Err(
                Error::new("a worker, step or check cannot change a mission").help("type this in your own checkout")
            );
        }
        Ok(())
    }
}
