//! One job's view of the world, and running a command in its lane.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::oneshot;

use super::{Message, Rules, Shared};
use crate::branch::runs::RunBranch;
use crate::branch::{self, Wording};
use crate::error::Result;
use crate::git::Repo;
use crate::isolation::{Isolation, PreparedJob, Role, withhold_forge_tokens};
use crate::lane::{CacheOwner, HeldLane, Lane, Wanted};
use crate::model::script::failing_early;
use crate::model::{
    Change, CommitId, Conversation, Evidence, Frozen, Mission, MissionId, Patience, RepoName, Revision, Run, RunId,
    Ticket, Worker,
};
use crate::policy::failure_cause::describe_likely_cause;
use crate::process::{Control, Finished, Shell, Variables, supervise};
use crate::runner::calls::{Clearance, Plea};
use crate::runner::output::CommandOutput;
use crate::runner::site::{Site, View};
use crate::worker::{CheckoutPaths, Environment, Line, find_lane_virtualenv};

pub(super) struct Context {
    pub shared: Arc<Shared>,
    pub rules: Arc<Rules>,
    /// The repository that it works in.
    pub site: Arc<Site>,
    pub views: Vec<View>,
    /// The commit of the base that the mission branch has last taken in. There is none before approval.
    pub built_on: Option<CommitId>,
    pub mission: MissionId,
    pub revision: Arc<Revision>,
    pub subject: String,
    pub number: u64,
    pub control: Control,
    pub line: Option<Line>,
    /// The lanes in which a conversation can go on.
    pub spoken_for: Vec<usize>,
}

/// A command from the plan or the settings, and what to call it.
pub(super) struct Invocation<'a> {
    pub name: &'a str,
    pub command: &'a str,
    /// The directory of the project that it is for, relative to the lane. It selects the virtualenv.
    pub directory: &'a str,
    pub role: Role,
    pub worker: Option<Worker<'a>>,
    pub patience: Patience,
}

impl Context {
    pub fn new(shared: &Arc<Shared>, mission: &Mission, repo: &RepoName, subject: &str) -> Result<Self> {
        let rules = shared.rules();
        // The lead may draft tickets for any that the settings name.
        let mut branches = match mission.is_being_planned() {
            true => mission.branches_with(&rules.settings.frozen),
            false => mission.head.repos.clone(),
        };
        let own = branches.remove(repo).ok_or_else(|| mission.refuse(format!("it has no repository {repo}")))?;
        let view = |(name, branch)| {
            let (site, commit) = (shared.site(name, branch)?, branch::start_of(&shared.repo, branch)?);
            Ok(View { site, commit, spoken_for: mission.lanes_spoken_for(name) })
        };
        let (site, views) = (shared.site(repo, &own)?, branches.iter().map(view).collect::<Result<Vec<_>>>()?);
        Ok(Self {
            shared: shared.clone(),
            rules,
            site,
            views,
            built_on: own.built_on.last().cloned(),
            mission: mission.id().clone(),
            revision: mission.in_force().clone(),
            subject: subject.to_owned(),
            number: 0,
            control: Control::default(),
            line: None,
            spoken_for: mission.lanes_spoken_for(repo),
        })
    }

    pub fn repo(&self) -> &Repo {
        &self.site.repo
    }

    pub fn frozen(&self) -> &Frozen {
        self.revision.settings_of(&self.site.name)
    }

    pub fn wording(&self) -> Wording<'_> {
        Wording::new(&self.rules.settings, &self.mission, &self.site.name)
    }

    /// The text from byte `from` on, without the secrets of any repository that it can read.
    pub fn redact(&self, text: &str, from: usize) -> Result<String> {
        let own = self.site.screen.redact_from(text, from)?;
        self.views.iter().try_fold(own, |text, view| view.site.screen.redact(&text))
    }

    pub fn ticket(&self, run: &Run) -> &Ticket {
        self.revision.ticket(&run.ticket).expect("`next` starts only runs of the plan's tickets")
    }

    pub fn branch<'a>(&'a self, run: &'a Run) -> RunBranch<'a> {
        RunBranch { repo: self.repo(), screen: &self.site.screen, mission: &self.mission, run: &run.id }
    }

    pub fn environment<'a>(&'a self, run: Option<&'a Run>, base: &'a CommitId) -> Environment<'a> {
        Environment { mission: &self.mission, revision: &self.revision, run, base, prompt: None, line: None }
    }

    pub fn invocation<'a>(&self, name: &'a str, command: &'a str, role: Role) -> Invocation<'a> {
        Invocation { name, command, directory: "", role, worker: None, patience: self.rules.settings.patience }
    }

    pub fn ask_to_go_on(&self) -> oneshot::Receiver<Clearance> {
        let (caller, clearance) = oneshot::channel();
        self.tell(Message::Plea(self.number, Plea::Onward(caller)));
        clearance
    }

    /// Whatever becomes of the job.
    pub fn record(&self, change: Change) {
        self.tell(Message::Record(Box::new(change)));
    }

    pub fn tell(&self, message: Message) {
        let _ = self.shared.messages.send(message);
    }

    pub fn say(&self, activity: impl Into<String>) {
        self.tell(Message::Working { job: self.number, subject: self.subject.clone(), activity: activity.into() });
    }

    pub fn lease(&self, commit: &CommitId, run: Option<&RunId>, resume: Option<&Conversation>) -> Result<HeldLane<'_>> {
        let home = resume.map(|conversation| conversation.lane);
        let mut lane = self.site.lanes.lease(Wanted { commit, run, home, spoken_for: &self.spoken_for })?;
        lane.set_parameters(self.revision.plan().variables());
        Ok(lane)
    }

    pub fn run(&self, lane: &mut Lane, invocation: &Invocation<'_>, environment: Environment<'_>) -> Result<Evidence> {
        self.run_by(lane, invocation, environment, |shell| supervise(shell, &self.control))
    }

    /// `supervisor` sees the command through.
    pub fn run_by(
        &self,
        lane: &mut Lane,
        invocation: &Invocation<'_>,
        environment: Environment<'_>,
        supervisor: impl FnOnce(Shell<'_>) -> Result<Finished>,
    ) -> Result<Evidence> {
        let mut others = self.views.iter().map(|view| self.lay_out(view)).collect::<Result<Vec<_>>>()?;
        let socket = environment.line.map(|line| line.socket.as_path());
        let isolation = self.rules.isolation.as_ref();
        let prepared =
            isolation.map(|it| self.isolate_command(it, lane, &mut others, invocation, socket)).transpose()?;
        let tree = lane.hand_over()?;
        let places = self.views.iter().zip(&others).map(|(view, lane)| (&view.site, lane.path()));
        let places = places.chain(others.first().map(|_| (&self.site, lane.path())));
        let places = places.map(|(site, path)| (site.name.variable(), Some(path.into())));
        let script = match invocation.role {
            Role::Worker => invocation.command.to_owned(),
            role => failing_early(invocation.command, role == Role::Check),
        };
        let report_output = |tail: String| {
            let output = CommandOutput { subject: self.subject.clone(), name: invocation.name.to_owned(), tail };
            self.tell(Message::Output(self.number, output));
        };
        let outputs = lane.list_retained_outputs();
        let mut variables = self.get_lane_variables(lane.path(), invocation.directory, outputs, prepared.as_ref());
        variables.extend(environment.variables(lane.port()).into_iter().chain(places));
        let shell = Shell {
            script: &script,
            on_output: Some(&report_output),
            folder: lane.path(),
            env: variables,
            input: environment.prompt.map(|prompt| prompt.path),
            patience: invocation.patience,
            sandbox: prepared.as_ref().map(|prepared| prepared.sandbox.clone()),
            lock: Some(lane.lock()),
            spare: Some(&self.shared.spare),
            may_linger: invocation.role.manages_servers(),
            servers: lane.get_servers(),
            redact: &|text, from| self.redact(text, from),
        };
        let finished = supervisor(shell)?;
        lane.take_back(finished.lingering)?;
        others.iter_mut().try_for_each(|other| other.take_back(None))?;
        // A worker may well exit with 0 after a write has failed.
        let may_have_failed = finished.exit != crate::model::Exit::Code(0) || invocation.role == Role::Worker;
        let note = isolation.zip(prepared).filter(|_| may_have_failed).and_then(|(isolation, prepared)| {
            // A worker's own command says nothing of what failed in it.
            let command = if invocation.role == Role::Worker { "" } else { invocation.command };
            isolation.explain_refusal(&prepared, &self.site.checkouts, command, &finished.output)
        });
        Ok(Evidence {
            name: invocation.name.to_owned(),
            command: invocation.command.to_owned(),
            tree,
            exit: finished.exit,
            millis: finished.millis,
            note: note.unwrap_or_default(),
            output: finished.output,
            artifacts: Vec::new(),
        })
    }

    /// Returns the variables that lead a command in `directory` of `lane` to the lane's code and environment.
    /// `retained_outputs` are the directories that setup has installed there. `prepared` is `None` outside the sandbox.
    pub fn get_lane_variables<'a>(
        &self,
        lane: &Path,
        directory: &str,
        retained_outputs: impl Iterator<Item = &'a str>,
        prepared: Option<&PreparedJob>,
    ) -> Variables {
        let virtualenv = find_lane_virtualenv(lane, directory.as_ref(), retained_outputs);
        let mut known = self.rules.checkout_paths.lock();
        let are_checkouts_hidden = prepared.is_some();
        let checkout_paths = known.entry((self.site.name.clone(), are_checkouts_hidden)).or_insert_with(|| {
            let mut exempt_paths =
                vec![self.repo().common_dir().to_owned(), self.site.lanes.get_directory().to_owned()];
            exempt_paths.extend(self.rules.isolation.iter().flat_map(Isolation::list_allowed_paths));
            CheckoutPaths::find(&self.site.checkouts, &exempt_paths, are_checkouts_hidden)
        });
        let program_directories = prepared.map_or(&[][..], |prepared| &prepared.program_directories);
        let mut variables = checkout_paths.get_variables(lane, virtualenv.as_deref(), program_directories);
        variables.extend(match prepared {
            Some(prepared) => prepared.variables.clone(),
            None => withhold_forge_tokens(&self.rules.settings.sandbox.env),
        });
        variables
    }

    /// Adds to a failure on code that no run has changed its likely cause, and the setting that fixes it.
    pub fn add_likely_cause(&self, mut evidence: Evidence) -> Evidence {
        let included = self.site.screen.included().unwrap_or_default();
        let is_untracked = |path: &&PathBuf| matches!(self.repo().entry(&evidence.tree, path), Ok(None));
        let env_files = included.list_other_env_files().filter(is_untracked).map(|path| path.display().to_string());
        let env_files: Vec<String> = env_files.collect();
        if !evidence.passed()
            && let Some(cause) = describe_likely_cause(&evidence, &env_files)
        {
            evidence.note = format!("{}\n{cause}", evidence.note).trim().to_owned();
        }
        evidence
    }

    /// A lane that holds the other repository for as long as one command runs. The sandbox keeps it read-only.
    fn lay_out<'a>(&self, View { site, commit, spoken_for }: &'a View) -> Result<HeldLane<'a>> {
        let mut lane = site.lanes.lease(Wanted { commit, run: None, home: None, spoken_for })?;
        lane.reset(commit, self.revision.settings_of(&site.name).lanes.caches(), CacheOwner::Checks).map(|()| lane)
    }
}
