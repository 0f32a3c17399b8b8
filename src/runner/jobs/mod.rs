//! Jobs: each runs on a thread of its own, in a lane if it needs one, and returns what it saw.
//!
//! A job reads a copy of what it needs from the mission, and never writes the record. An error in
//! one is a matter for a person, and does not end the runner.

mod agent;
mod artifacts;
mod base;
mod bench;
mod chat;
mod check;
mod conflict;
mod consult;
mod context;
mod draft;
mod errand;
mod isolated_command;
mod review;
mod setup;
mod step;
mod validation;
mod visit;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;

pub use self::agent::try_agent;
pub use self::base::{BaseResult, try_checks};
pub use self::chat::{Chat, Chatted, chat};
use self::context::Context;
pub(super) use self::step::StepReport;
pub use self::visit::{Visit, Visited, visit};
use super::calls::Plea;
use super::output::CommandOutput;
use super::site::Site;
use crate::branch;
use crate::error::Result;
use crate::git::Repo;
use crate::isolation::Isolation;
use crate::model::schedule::{Job, Merged, Objection};
use crate::model::{
    Branch, Change, Check, CommitId, Evidence, Mission, MissionId, RepoName, Run, RunId, Settings, TicketId, Tried,
    text,
};
use crate::process::{Control, Spare};
use crate::store::Screen;
use crate::worker::{Call, CheckoutPaths, Line, Reply};

/// What all of a runner's jobs use.
pub(super) struct Shared {
    pub repo: Arc<Repo>,
    pub screen: Arc<Screen>,
    state_dir: PathBuf,
    rules: Mutex<Arc<Rules>>,
    /// Those that have been opened.
    sites: Mutex<BTreeMap<RepoName, Arc<Site>>>,
    messages: UnboundedSender<Message>,
    spare: Spare,
}

/// The settings as a job found them when it started.
pub(super) struct Rules {
    pub settings: Settings,
    /// `None` if there is no sandbox.
    isolation: Option<Isolation>,
    /// By repository, and by whether its checkouts are hidden from the command.
    checkout_paths: Mutex<BTreeMap<(RepoName, bool), CheckoutPaths>>,
}

pub(super) enum Message {
    Working {
        job: u64,
        subject: String,
        activity: String,
    },
    /// The latest output of the job with this number.
    Output(u64, CommandOutput),
    Notice(String),
    /// Something that a job saw on its way, whatever becomes of the job.
    Record(Box<Change>),
    /// The same, where nothing waits for it.
    Did(Box<Change>),
    Plea(u64, Plea),
    Call(Call, oneshot::Sender<Reply>),
    Courier(super::courier::Word),
    Wake,
}

pub(super) enum Done {
    /// What the lead or the reviewer came to. `None` if it was stopped.
    Role(Option<Box<Change>>),
    Step(Box<StepReport>),
    Rest,
    Merge(RunId, Result<Merged, Objection>),
    Check(RunId, Vec<Evidence>, Option<Objection>),
    /// The failure, if a required check fails on the base.
    CheckBase(RepoName, Option<Box<Change>>),
    Validate(Box<(Check, Tried)>),
}

impl Rules {
    fn new(settings: Settings) -> Arc<Self> {
        let isolation = settings.is_sandboxed().then(|| Isolation::new(&settings.sandbox));
        Arc::new(Self { settings, isolation, checkout_paths: Mutex::default() })
    }
}

impl Shared {
    pub fn new(
        repo: &Arc<Repo>,
        screen: &Arc<Screen>,
        state_dir: &Path,
        settings: Settings,
        messages: UnboundedSender<Message>,
    ) -> Result<Arc<Self>> {
        let home = Site::new(RepoName::home(), repo.clone(), screen.clone(), state_dir)?;
        let rules = Mutex::new(Rules::new(settings));
        Ok(Arc::new(Self {
            repo: repo.clone(),
            screen: screen.clone(),
            state_dir: state_dir.into(),
            rules,
            sites: Mutex::new([(home.name.clone(), home)].into()),
            messages,
            spare: Spare::default(),
        }))
    }

    fn site(&self, name: &RepoName, branch: &Branch) -> Result<Arc<Site>> {
        let mut sites = self.sites.lock();
        if let Some(site) = sites.get(name) {
            return Ok(site.clone());
        }
        let repo = self.repo.at(branch.source.as_ref())?;
        let site = Site::new(name, repo.clone(), Screen::new(&repo, Some(&branch.base)), &self.state_dir)?;
        Ok(sites.entry(name.clone()).or_insert(site).clone())
    }

    pub fn open(&self, mission: &Mission) -> Result<()> {
        mission.head.repos.iter().try_for_each(|(name, branch)| self.site(name, branch).map(drop))
    }

    pub fn look_again(&self) -> Result<()> {
        self.sites.lock().values().try_for_each(|site| site.screen.look_again())
    }

    pub fn rules(&self) -> Arc<Rules> {
        self.rules.lock().clone()
    }

    /// For the jobs that start from now on.
    pub fn adopt(&self, settings: Settings) {
        *self.rules.lock() = Rules::new(settings);
    }

    pub fn notice(&self, text: String) {
        let _ = self.messages.send(Message::Notice(text));
    }

    /// Saves whatever was left in lanes that nobody holds. It waits for those of `mission`.
    pub fn salvage(&self, mission: Option<&MissionId>) -> Result<()> {
        let sites = self.sites.lock().clone();
        for site in sites.values() {
            for notice in site.lanes.salvage(&|other| Some(other) == mission)? {
                self.notice(notice);
            }
        }
        Ok(())
    }

    /// Kills what the jobs of a killed runner have left running.
    pub fn kill_orphans(&self) {
        self.sites.lock().values().for_each(|site| site.lanes.kill_orphans());
    }

    /// The work of running `teardown` in the lanes that this runner used, and letting go of them.
    pub fn teardown(self: &Arc<Self>, mission: &Mission, control: Control) -> impl FnOnce() + use<> {
        let each = |(name, tip): (RepoName, CommitId)| {
            Some((Context { control: control.clone(), ..Context::new(self, mission, &name, "lanes").ok()? }, tip))
        };
        let is_trusted = crate::store::trust::lacking(&self.repo, mission).is_empty();
        let contexts: Vec<_> = mission.tips().0.into_iter().filter(|_| is_trusted).filter_map(each).collect();
        move || contexts.iter().for_each(|(context, tip)| context.tear_down_idle_lanes(tip))
    }
}

/// Copies what the job needs out of the mission, and gives the work to do on another thread.
pub(super) fn prepare(
    shared: &Arc<Shared>,
    mission: &Mission,
    job: Job,
    number: u64,
    control: Control,
    line: Option<Line>,
) -> Result<Box<dyn FnOnce() -> Done + Send>> {
    let run = job.run().map(|id| mission.runs.get(id).expect("`next` names only runs that exist").clone());
    let (repo, subject) = match (&job, &run) {
        (_, Some(run)) => (&run.repo, run.ticket.as_str()),
        (Job::Validate(check), _) => (&check.repo, "validation"),
        (Job::CheckBase { repo, .. }, _) => (repo, "base"),
        (Job::Review, _) => (RepoName::home(), "review"),
        _ => (RepoName::home(), "lead"),
    };
    let context = Context { number, control, line, ..Context::new(shared, mission, repo, subject)? };
    Ok(match (job, run) {
        (Job::Draft(_), _) => {
            let mission = mission.clone();
            Box::new(move || Done::Role(draft::run(&context, &mission).map(Box::new)))
        }
        (Job::Review, _) => {
            let mission = mission.clone();
            Box::new(move || Done::Role(review::run(&context, &mission).map(Box::new)))
        }
        (Job::Validate(check), _) => {
            let validation = validation::Validation::new(mission, check);
            Box::new(move || validation.run(&context))
        }
        (Job::CheckBase { repo, commit }, _) => {
            let checks = mission.get_shared_checks(&repo);
            // An error here would meet the runs too, which report it.
            Box::new(move || {
                Done::CheckBase(repo, base::check_base(&context, &checks, &commit).ok().flatten().map(Box::new))
            })
        }
        (_, None) => unreachable!("every other job is for a run"),
        (Job::Step(_), Some(run)) => {
            let step = step::Work::new(mission, &context, run);
            Box::new(move || Done::Step(Box::new(step.run(&context))))
        }
        (Job::Rest(_), Some(run)) => Box::new(move || {
            match run.quota {
                Some(until) => wait_for_quota(&context, until),
                None => rest(&context, run.waits),
            }
            Done::Rest
        }),
        (Job::Merge { onto, .. }, Some(run)) => {
            let checks = mission.checks_for(context.ticket(&run));
            let landed = mission.list_protected_changements(context.ticket(&run));
            Box::new(move || {
                let candidate = merge(&context, &run, &onto, &checks, &landed);
                Done::Merge(run.id, candidate.unwrap_or_else(|error| Err(Objection::Hold(error.into()))))
            })
        }
        (Job::Check { commit, onto, skipped_checks, .. }, Some(run)) => {
            let trial = check::Trial::new(mission, &context, run, commit, onto, &skipped_checks);
            Box::new(move || trial.run(&context))
        }
    })
}

/// Waits out the backoff after this many recoverable failures in a row.
fn rest(context: &Context, failures: u32) {
    let wait = context.rules.settings.backoff(failures);
    context.say(format!("trying again in {}", text::duration(wait.as_millis() as u64)));
    context.control.sleep(wait);
}

/// It goes by the clock on the wall, which runs on while the machine sleeps.
fn wait_for_quota(context: &Context, until: Timestamp) {
    context.say(format!("waiting for its quota until {}", text::moment(until)));
    while let Ok(left) = Duration::try_from(until.duration_since(Timestamp::now()))
        && !context.control.is_cancelled()
    {
        context.control.sleep(left.min(Duration::from_secs(30)));
    }
}

fn merge(
    context: &Context,
    run: &Run,
    onto: &CommitId,
    checks: &[Check],
    landed: &[(TicketId, CommitId)],
) -> Result<Result<Merged, Objection>> {
    let (repo, ticket) = (context.repo(), context.ticket(run));
    if let Some(hold) = branch::guards::hold(repo, &context.site.screen, &context.revision, ticket, run, landed)? {
        return Ok(Err(Objection::Hold(hold)));
    }
    let mut merged = match branch::candidate(repo, context.wording(), ticket, run, onto)? {
        Ok(merged) => merged,
        Err(setback) => return Ok(Err(Objection::Setback(setback))),
    };
    if checks.iter().any(|check| !check.paths.is_empty()) {
        let differences = repo.diff_trees(Some(&repo.tree_of(onto)?), &merged.tree)?;
        let changed_paths: Vec<&Path> = differences.iter().map(|file| file.path.as_path()).collect();
        let unaffected = checks.iter().filter(|check| !check.is_affected_by(&changed_paths));
        merged.skipped_checks = unaffected.map(|check| check.key.clone()).collect();
    }
    Ok(Ok(merged))
}
