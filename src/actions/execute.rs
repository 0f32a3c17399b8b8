//! Running a mission.

use std::collections::HashSet;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::Workspace;
use crate::branch::{self, sync::Extras};
use crate::error::{Context, Error, Result};
use crate::model::{Change, Lease, Mission, MissionId, Settings, Stage};
use crate::process::{self, Sandbox};
use crate::runner::{self, Ending, Manner, Options, Report, Sharing, presence};
use crate::store::{self, Record};

/// Why `run` returned.
pub enum Stop {
    Ran(Ending),
    /// This machine has no sandbox, for this reason, and nobody has agreed to go without.
    NoSandbox(Error),
}

#[derive(Clone, Copy, Default)]
pub struct Terms {
    /// `--shared`. The mirror has been read already.
    pub is_shared: bool,
    /// `--trust`.
    pub trusts: bool,
}

pub enum Detached {
    Started {
        process: u32,
        log: PathBuf,
    },
    /// There was nothing for a runner to do or to wait for, or it may not start.
    Stopped(Stop),
}

impl Workspace {
    /// Does whatever is next until a person is needed.
    pub fn run(&self, manner: Manner<'_>, terms: Terms, report: &mut dyn FnMut(Report<'_>)) -> Result<(Record, Stop)> {
        let mut record = self.ready_to_run(terms, report)?;
        let sharing = terms.is_shared.then(|| self.sharing(record.mission())).transpose()?;
        let stop = loop {
            match self.run_as(&mut record, manner, sharing.clone(), report)? {
                // Its last sync may have brought more work.
                Stop::Ran(Ending::Idle | Ending::Expelled) if sharing.is_some() && record.mission().can_run() => {}
                stop => break stop,
            }
        };
        let id = record.mission().id().clone();
        if Self::is_the_plan_behind(record.mission()) && !matches!(stop, Stop::Ran(Ending::Interrupted)) {
            record = self.sync_one(&id, false, report)?;
        } else if terms.is_shared && !matches!(stop, Stop::Ran(Ending::Interrupted)) {
            record = self.sync_one(&id, true, report)?;
        }
        Ok((record, stop))
    }

    fn ready_to_run(&self, terms: Terms, report: &mut dyn FnMut(Report<'_>)) -> Result<Record> {
        let mut record = self.record()?;
        let events = self.write(&mut record, |_| Ok(()))?;
        report(Report::Recorded(&events, record.mission()));
        if !terms.is_shared && record.mission().open_plan_request().is_some() {
            self.try_hearing(&mut record, report)?;
        }
        if terms.trusts {
            self.trust(record.mission())?;
        }
        Ok(record)
    }

    fn sharing(&self, mission: &Mission) -> Result<Arc<Sharing>> {
        let (exchange, settings) = (self.exchange()?, self.settings()?.sync);
        if !exchange.home.has_been_pushed_to() {
            self.announce(&exchange.home, mission.id().as_str(), Extras::default())?;
        }
        // The review and a bisection look at the base, which a CI job's clone may lack, or have no history of.
        for (name, branch) in &mission.head.repos {
            let repo = self.repo.at(branch.source.as_ref())?;
            if repo.is_shallow() || branch::base_tip(&repo, &branch.base).is_err() {
                self.upstream(branch.source.as_ref(), false)?.fetch_base(mission, name)?;
            }
        }
        let interval = settings.interval(&exchange.home.remote.url);
        Ok(Arc::new(Sharing { exchange, lease: settings.lease().max(interval * 12), interval }))
    }

    /// A runner on its own would do their work twice. It has not watched them, so it goes by the clock.
    fn require_no_sharers(&self, record: &mut Record) -> Result<()> {
        let leases = record.mission().head.leases.clone();
        let is_live =
            |lease: &Lease| jiff::Timestamp::now().duration_since(lease.renewed).unsigned_abs() < lease.length();
        if leases.values().any(is_live) {
            return Err(Error::new(format!("{} is being run by shared runners", record.mission().id()))
                .help("join them")
                .command("git mission run --shared"));
        }
        let ends: Vec<_> = leases.into_keys().map(|runner| Change::Left { runner }).collect();
        if ends.is_empty() { Ok(()) } else { self.record_move(record, &ends).map(drop) }
    }

    /// Starts a runner that outlives this process and its terminal. Returns once that holds the mission.
    pub fn detach(
        &self,
        jobs: Option<usize>,
        terms: Terms,
        report: &mut dyn FnMut(Report<'_>),
    ) -> Result<(Record, Detached)> {
        let record = self.ready_to_run(terms, report)?;
        terms.is_shared.then(|| self.sharing(record.mission())).transpose()?;
        let id = record.mission().id().clone();
        if presence::is_running(&self.repo, &id) {
            return Err(presence::already_running(&id));
        }
        if let Some(stop) = self.prepare(&record, true, report)? {
            return Ok((record, Detached::Stopped(stop)));
        }
        let log = presence::log_path(&self.repo, &id);
        store::replace_file(&log, b"")?;
        let file = File::options().append(true).open(&log).context(format_args!("could not open {}", log.display()))?;
        let mut runner = process::command(process::this_program()?);
        runner.args(["run", "--wait", "--keep-awake", "-m", id.as_str()]).args(jobs.map(|jobs| format!("-j{jobs}")));
        runner.args(terms.is_shared.then_some("--shared"));
        let mut child =
            process::detach(runner.current_dir(self.repo.workdir().unwrap_or(self.repo.common_dir())), file)?;
        let (process, mut ended) = (child.id(), None);
        process::lock::wait_until(Duration::from_secs(60), || {
            ended = child.try_wait().ok().flatten();
            ended.is_some() || presence::process(&self.repo, &id) == Some(process)
        });
        if ended.is_some_and(|status| !status.success()) {
            let said = std::fs::read_to_string(&log).unwrap_or_default();
            return Err(Error::new("the runner ended at once").help(said.trim_end()));
        }
        Ok((record, Detached::Started { process, log }))
    }

    /// Wakes the mission's runner, which then looks at whether it should still wait.
    pub fn poke(&self, mission: &MissionId) {
        presence::poke(&self.repo, mission);
    }

    pub(super) fn consent_path(&self) -> Result<PathBuf> {
        Ok(self.state_dir()?.join("unsandboxed"))
    }

    /// Agrees, once for this machine, that jobs run without a sandbox where there can be none.
    pub fn allow_unsandboxed(&self) -> Result<()> {
        store::replace_file(&self.consent_path()?, b"Jobs may run without a sandbox where this machine has none.\n")
    }

    pub(super) fn settings_to_run(&self, mission: &Mission) -> Result<Settings> {
        let mut settings = self.settings_for(mission)?;
        if Sandbox::probe().is_err() && self.consent_path()?.exists() {
            settings.sandbox.enabled = Some(false);
        }
        Ok(settings)
    }

    /// Finds out now what would stop the work halfway. Gives the reason if no runner is to start.
    fn prepare(&self, record: &Record, waits: bool, report: &mut dyn FnMut(Report<'_>)) -> Result<Option<Stop>> {
        let mission = record.mission();
        let has_work = mission.can_draft()
            || mission.is_review_due()
            || matches!(mission.head.stage, Stage::Execution | Stage::Validation);
        if mission.is_over() || mission.is_ready() || !has_work && !waits {
            return Ok(Some(Stop::Ran(Ending::Idle)));
        }
        if mission.can_run() && !self.vouch(mission)? {
            return Ok(Some(Stop::Ran(Ending::Untrusted)));
        }
        let settings = self.settings_to_run(mission)?;
        let tickets = if mission.is_approved() { mission.tickets_for_workers() } else { Vec::new() };
        let mut workers = tickets
            .into_iter()
            .filter(|ticket| ticket.merges.is_none())
            .map(|ticket| settings.worker(ticket))
            .collect::<Result<Vec<_>>>()?;
        if mission.can_draft() {
            self.prompt(mission)?;
            workers.push(settings.lead()?);
        }
        // Once the review is due, a reviewer that cannot start is a decision, which can be skipped.
        if mission.is_approved() && mission.head.stage == Stage::Execution {
            workers.extend(settings.reviewer(mission.revision.plan())?);
        }
        for branch in mission.head.repos.values() {
            self.repo.at(branch.source.as_ref())?.try_signing(&branch::start_of(&self.repo, branch)?)?;
        }
        match settings.is_sandboxed().then(Sandbox::probe) {
            Some(Ok(())) => {}
            Some(Err(reason)) => return Ok(Some(Stop::NoSandbox(reason))),
            None => report(Report::Notice("there is no sandbox: jobs can write wherever you can")),
        }
        let mut tried = HashSet::new();
        for worker in workers.into_iter().filter(|worker| tried.insert(worker.name) && (waits || mission.can_run())) {
            runner::try_agent(&self.repo, record.screen(), self.state_dir()?, &settings, worker)?;
        }
        if self.settings_change(mission)?.is_some() {
            report(Report::Notice(
                "the settings have changed; this run keeps the approved ones until `git mission approve` adopts them",
            ));
        }
        Ok(None)
    }

    pub(super) fn run_record(
        &self,
        record: &mut Record,
        manner: Manner<'_>,
        report: &mut dyn FnMut(Report<'_>),
    ) -> Result<Stop> {
        self.run_as(record, manner, None, report)
    }

    fn run_as(
        &self,
        record: &mut Record,
        manner: Manner<'_>,
        sharing: Option<Arc<Sharing>>,
        report: &mut dyn FnMut(Report<'_>),
    ) -> Result<Stop> {
        let waits = manner.wait.is_some_and(|wait| wait.load(Ordering::Relaxed));
        if let Some(stop) = self.prepare(record, waits, report)? {
            return Ok(stop);
        }
        if sharing.is_none() {
            self.require_no_sharers(record)?;
        }
        let (settings, vouch) = (&|mission: &_| self.settings_to_run(mission), &|mission: &_| self.vouch(mission));
        let options = Options { settings, state_dir: self.state_dir()?, manner, vouch, sharing };
        runner::run(&self.repo, record, options, report).map(Stop::Ran)
    }
}
