//! Finding out what would stop a mission, before one is started. Nothing is changed.

use serde::Serialize;

use super::Workspace;
use super::readiness::find_missing_programs;
use crate::branch;
use crate::error::{Error, Result};
use crate::model::text::{self, words};
use crate::model::{CheckSetting, CommitId, Frozen, MissionId, Settings};
use crate::process::Sandbox;
use crate::runner::{self, BaseResult, Report};
use crate::store::{self, Record, Screen};

const REPAIR: &str = "git mission doctor --repair";

words! {
    Health {
        Good = "good",
        /// Missions work without it.
        Lacking = "lacking",
        Bad = "bad",
    }
}

#[derive(Serialize)]
pub struct Symptom {
    pub of: String,
    pub health: Health,
    pub detail: String,
    /// The end of a failed command's output.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub output: String,
    pub remedy: Option<String>,
    pub command: Option<String>,
}

/// `otherwise` is the health if it is an error, and `remedy` what to do if that does not say.
fn symptom(of: &str, found: Result<String>, otherwise: Health, remedy: &str) -> Symptom {
    let (health, detail, remedy, command) = match found {
        Ok(detail) => (Health::Good, detail, None, None),
        Err(error) => {
            let Error { help, command, message, file } = error.advised();
            let detail = Error { file, ..Error::new(message) }.describe();
            (otherwise, detail, help.or(Some(remedy.to_owned())), command)
        }
    };
    Symptom { of: of.to_owned(), health, detail, output: String::new(), remedy, command }
}

fn describe_checks(settings: &Frozen) -> Result<String> {
    let (optional, required): (Vec<_>, Vec<_>) =
        settings.checks.values().map(CheckSetting::to_options).partition(|options| options.optional);
    if required.is_empty() {
        return Err(Error::new("there is no check, so only a ticket's own `verify` proves it")
            .help("name your test command in .mission/config.toml")
            .command("git mission init"));
    }
    let commands = required.iter().map(|options| {
        let directory = if options.directory.is_empty() { String::new() } else { format!(" in {}", options.directory) };
        format!("`{}`{directory}", text::headline(&options.run))
    });
    let mut description = format!("each run must pass {}", text::list(commands, "and"));
    if !optional.is_empty() {
        description += &format!("; and {} if the base does", text::count(optional.len(), "optional check"));
    }
    Ok(description)
}

/// Returns what this machine's sandbox enforces, and what it cannot.
fn describe_sandbox() -> String {
    let mechanism = match (cfg!(target_os = "linux"), Sandbox::has_namespaces()) {
        (true, true) => "Landlock and namespaces",
        (true, false) => "Landlock, without namespaces",
        (false, _) => "sandbox-exec",
    };
    let description =
        format!("{mechanism}: jobs cannot read your home or checkout, and write only to their lanes and caches");
    match Sandbox::describe_limits() {
        limits if limits.is_empty() => description + "; they reach no socket or process of yours",
        limits => format!("{description}. A job can still {}", limits.join("; ")),
    }
}

impl Workspace {
    /// Runs setup and each check on the base, in a lane.
    pub fn examine_checks(&self, report: &mut dyn FnMut(Report<'_>)) -> Vec<Symptom> {
        let describe_result = |BaseResult { evidence, is_optional }| {
            let (health, effect) = match (evidence.passed(), is_optional) {
                (true, _) => (Health::Good, ""),
                (false, true) => (Health::Lacking, ", so it will not be enforced"),
                (false, false) => (Health::Bad, ""),
            };
            let output = if evidence.passed() { "" } else { text::last_lines(&evidence.output, 12) };
            Symptom {
                of: "base".to_owned(),
                health,
                detail: evidence.summary() + effect,
                output: output.to_owned(),
                remedy: Some(evidence.note).filter(|note| !note.is_empty()),
                command: None,
            }
        };
        match self.try_checks(report) {
            Ok(results) => results.into_iter().map(describe_result).collect(),
            Err(error) => vec![symptom("base", Err(error), Health::Bad, "fix that, and try the checks again")],
        }
    }

    fn examine_programs(&self, settings: &Settings) -> Result<Vec<Symptom>> {
        let Some(head) = self.repo.read_ref("HEAD")? else { return Ok(Vec::new()) };
        let missing = find_missing_programs(&self.repo, &self.repo.tree_of(&head)?, &settings.frozen)?;
        let symptoms = missing.into_iter().map(|program| {
            let health = if program.is_optional { Health::Lacking } else { Health::Bad };
            let remedy = "install it, or change the command in .mission/config.toml";
            symptom("programs", Err(Error::new(program.message)), health, remedy)
        });
        Ok(symptoms.collect())
    }

    pub fn examine(&self) -> Result<Vec<Symptom>> {
        let mut found = vec![symptom("git", self.repo.version(), Health::Bad, "install a newer git")];
        let settings = self.settings();
        let checks = settings.as_ref().map_err(Error::clone).and_then(|settings| describe_checks(&settings.frozen));
        let health = if settings.is_ok() { Health::Lacking } else { Health::Bad };
        found.push(symptom("settings", checks, health, "mend the file"));
        if let Ok(settings) = &settings {
            found.extend(self.examine_programs(settings)?);
            found.extend([
                self.examine_the_agents(settings),
                self.examine_the_sandbox(settings)?,
                self.examine_the_mirror(),
            ]);
        }
        found.push(symptom(
            "signing",
            self.examine_signing(),
            Health::Bad,
            "make `git commit -S` work without a prompt",
        ));
        let disk =
            self.repo.try_writing().and_then(|()| match self.repo.empty_object_files().len() {
                0 => Ok("the repository can be written to".to_owned()),
                count => Err(Error::new(format!("{} in the repository", text::count(count, "empty object file")))
                    .command(REPAIR)),
            });
        found.push(symptom(
            "disk",
            disk,
            Health::Bad,
            "a power cut leaves those; anything else is for the system to mend",
        ));
        let missions = self.records()?;
        let damaged = store::each(&missions, |(id, commit)| {
            let found = commit
                .clone()
                .ok_or_else(|| Error::new("its ref is damaged"))
                .and_then(|it| self.examine_a_record(id, &it));
            let found = found.map_err(|error| if error.help.is_some() { error } else { error.command(REPAIR) });
            Ok(symptom(&format!("mission {id}"), found, Health::Bad, "it can be put back to its last sound state"))
        })?;
        let damaged: Vec<_> = damaged.into_iter().filter(|it| it.health != Health::Good).collect();
        let sound = format!("{} sound", text::count(missions.len() - damaged.len(), "mission"));
        found.push(symptom("record", Ok(sound), Health::Bad, ""));
        found.extend(damaged);
        Ok(found)
    }

    fn examine_the_agents(&self, settings: &Settings) -> Symptom {
        let mut settings = settings.clone();
        settings.sandbox.enabled = Some(settings.is_sandboxed() && Sandbox::probe().is_ok());
        let tried = settings.lead().and_then(|lead| {
            runner::try_agent(&self.repo, &Screen::new(&self.repo, None), self.state_dir()?, &settings, lead)?;
            let others = settings.agents.iter().filter(|it| it.as_ref() != lead.name);
            let others =
                Some(text::list(others, "and")).filter(|it| !it.is_empty()).map(|it| format!("; also on PATH: {it}"));
            Ok(format!("{} leads{}", lead.name, others.unwrap_or_default()))
        });
        let is_there = settings.lead().is_ok();
        symptom("agents", tried, if is_there { Health::Bad } else { Health::Lacking }, "start it by hand, to see why")
    }

    fn examine_the_sandbox(&self, settings: &Settings) -> Result<Symptom> {
        let is_agreed = !settings.is_sandboxed() || self.consent_path()?.exists();
        let found = match settings.is_sandboxed() {
            true => Sandbox::probe().map(|()| describe_sandbox()),
            false => Err(Error::new("it is off, so jobs can read and write all that you can")
                .help("remove `sandbox.enabled` from the settings")),
        };
        let found =
            found.map_err(|error| if is_agreed { error } else { error.command("git mission run --allow-unsandboxed") });
        Ok(symptom(
            "sandbox",
            found,
            if is_agreed { Health::Lacking } else { Health::Bad },
            "use Linux with Landlock, or macOS",
        ))
    }

    fn examine_the_mirror(&self) -> Symptom {
        let exchange = self.exchange().map_err(|error| error.within("this clone is the only copy"));
        let health = if exchange.is_ok() { Health::Bad } else { Health::Lacking };
        let reached = exchange
            .and_then(|it| self.repo.default_branch(&it.home.remote).map(|_| format!("{} answers", it.home.remote)));
        symptom("mirror", reached, health, "make `git fetch` work without a prompt, or set `sync.mirror`")
    }

    fn examine_signing(&self) -> Result<String> {
        if !self.repo.signs()? {
            return Ok("commits are not signed, as `commit.gpgSign` is off".into());
        }
        self.repo.try_signing(&branch::base_tip(&self.repo, &self.base(None)?)?).map(|()| "commits are signed".into())
    }

    /// Every mission, with the commit that its ref names, if that can be told.
    pub(super) fn records(&self) -> Result<Vec<(MissionId, Option<CommitId>)>> {
        let missions = store::missions(&self.repo)?;
        let hidden = store::hidden(&self.repo, &missions).into_iter().map(|id| (id, None));
        Ok(missions.into_iter().map(|(id, commit)| (id, Some(commit))).chain(hidden).collect())
    }

    /// An error unless all of it can be read, and holds together.
    pub(super) fn sound_record(&self, id: &MissionId, commit: &CommitId) -> Result<Record> {
        let record = Record::read_afresh(&self.repo, id, commit.clone())?;
        record.mission().check(None)?;
        self.repo.require_whole(commit)?;
        record.events_since(None).map(|_| record)
    }

    fn examine_a_record(&self, id: &MissionId, commit: &CommitId) -> Result<String> {
        let record = self.sound_record(id, commit)?;
        let mission = record.mission();
        if mission.is_over() {
            return Ok(String::new());
        }
        for (name, branch) in &mission.head.repos {
            if let Some(tip) = &branch.tip
                && !self.repo.of(mission, name)?.has_commit(tip)?
            {
                return Err(Error::new(format!("its tip{}, {}, is missing", name.aside(), tip.short()))
                    .help("`git fsck` shows the damage; the mirror or another clone may have it"));
            }
        }
        match self.damaged_refs(mission)?.first() {
            Some(name) => Err(Error::new(format!("{name} is damaged"))),
            None => Ok(String::new()),
        }
    }
}
