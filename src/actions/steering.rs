//! Steering a mission while it runs: holding it, ending it, and lending a hand with one ticket.

use std::ffi::OsString;
use std::process::ExitStatus;
use std::time::Duration;

use super::verdicts::answer;
use super::{Workspace, Written, target};
use crate::branch::{self, runs::RunBranch};
use crate::error::{Error, Result};
use crate::model::{Change, Choice, CommentId, Mission, Ticket, TicketId};
use crate::runner::{self, Visit, presence};
use crate::store::Record;

/// For a runner to stop its jobs, commit their work and tear down its lanes.
const PATIENCE: Duration = Duration::from_secs(120);

impl Workspace {
    pub fn pause(&self) -> Result<Written> {
        self.give(|_| Ok(vec![Change::Paused]))
    }

    pub fn resume(&self) -> Result<Written> {
        self.give(|_| Ok(vec![Change::Resumed]))
    }

    /// Returns once every job has ended and its work is saved.
    pub fn cancel(&self) -> Result<Written> {
        self.give(|_| Ok(vec![Change::Cancelled]))
    }

    /// What follows a mission's end, whether or not it had a runner.
    pub(super) fn wind_up(&self, record: &mut Record) -> Result<()> {
        let id = record.mission().id().clone();
        if !crate::process::lock::wait_until(PATIENCE, || !presence::is_running(&self.repo, &id)) {
            return Err(
                Error::new(format!("{id} has ended, but its runner is still stopping")).command("git mission status")
            );
        }
        record.news()?;
        self.salvage(record.mission())?;
        branch::runs::archive(&self.repo, record.mission())
    }

    pub fn stop(&self, tickets: &[String]) -> Result<Written> {
        self.give(|mission| each(mission, tickets, |ticket| Change::Stopped { ticket }))
    }

    /// Leaves out the tickets, or only the step that each is on.
    pub fn skip(&self, tickets: &[String], only_a_step: bool) -> Result<Written> {
        let change = |ticket| if only_a_step { Change::StepSkipped { ticket } } else { Change::Skipped { ticket } };
        self.give(|mission| each(mission, tickets, change))
    }

    /// Runs a ticket again, reopening the mission if it has shipped. With none named, it retries everything that has failed.
    pub fn retry(&self, ticket: Option<&str>, instructions: &str) -> Result<Written> {
        let Some(typed) = ticket else { return self.give(retry_all) };
        let mut record = self.recovered()?;
        let events = self.write(&mut record, |transaction| {
            let Ticket { id: ticket, repo, .. } = target::ticket(transaction.mission(), typed)?.clone();
            branch::reopen(&self.repo, transaction, &repo)?;
            self.apply_all(transaction, vec![Change::Retried { ticket, instructions: instructions.trim().to_owned() }])
        })?;
        Ok((record, events))
    }

    pub fn comment(&self, typed: &str, quote: Option<&str>, text: &str) -> Result<Written> {
        self.give(|mission| {
            let (anchor, quote) = target::anchor(mission, typed, quote)?;
            Ok(vec![Change::Commented {
                id: CommentId::mint(fastrand::u64(..)),
                anchor,
                quote,
                text: text.trim().to_owned(),
            }])
        })
    }

    /// Runs a command in a run's lane, and adds what it changes to the run.
    pub fn shell(&self, typed: &str, command: &[OsString], say: &dyn Fn(&str)) -> Result<(Written, ExitStatus)> {
        let mut record = self.recovered()?;
        self.write(&mut record, |_| Ok(()))?;
        self.require_trust(record.mission())?;
        let (mission, screen) = (record.mission(), record.screen().clone());
        let (id, run) = (mission.id().clone(), target::run(mission, typed)?.clone());
        let repo = self.repo.of(mission, &run.repo)?;
        let salvaged = self.lanes_of(&repo)?.salvage(&|_| false)?;
        salvaged.iter().for_each(|notice| say(notice));
        let visit = Visit {
            mission,
            run: &run,
            command,
            settings: self.settings_to_run(mission)?,
            state_dir: self.state_dir()?,
        };
        let visited = runner::visit(&self.repo, &screen, visit, say)?;
        let Some(commit) = visited.amended else { return Ok(((record, Vec::new()), visited.status)) };
        let change = Change::Amended { run: run.id.clone(), from: run.commit.clone(), commit: commit.clone() };
        let events = self.record_move(&mut record, &[change])?;
        if record.mission().runs.get(&run.id).is_none_or(|now| now.commit != commit) {
            let kept = RunBranch { repo: &repo, screen: &screen, mission: &id, run: &run.id }.keep(&commit)?;
            return Err(Error::new(format!("run {} has moved on, or been judged, since you entered its lane", run.id))
                .help(format!("your changes are kept as {kept}")));
        }
        Ok(((record, events), visited.status))
    }
}

fn each(mission: &Mission, tickets: &[String], change: impl Fn(TicketId) -> Change) -> Result<Vec<Change>> {
    tickets.iter().map(|typed| Ok(change(target::ticket(mission, typed)?.id.clone()))).collect()
}

fn retry_all(mission: &Mission) -> Result<Vec<Change>> {
    let failed = mission.open_decisions().filter(|decision| decision.choices.contains(&Choice::Retry));
    let retries: Vec<_> = failed.map(|decision| answer(decision, Choice::Retry, "")).collect();
    match retries.is_empty() {
        true => Err(mission.refuse("nothing has failed, so name the ticket to run again").into()),
        false => Ok(retries),
    }
}
