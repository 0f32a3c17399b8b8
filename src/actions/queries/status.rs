//! Where a mission stands, and what it waits for.

use std::collections::BTreeMap;

use serde::Serialize;

use super::FindingView;
use crate::actions::{SettingsChange, Workspace};
use crate::branch::runs::archive_ref;
use crate::error::Result;
use crate::git::branch_ref;
use crate::model::{
    Answer, Branch, Budget, Cause, ChangementState, Choice, CommitId, Decision, DecisionId, DecisionKind, End, Hold,
    Lease, Mission, MissionId, MissionState, Outcome, PlanRequest, RepoName, Review, Run, RunId, RunState, RunnerId,
    Stage, Ticket, TicketId, TicketState, Usage, text,
};
use crate::runner::{CommandOutput, presence, read_running_output};
use crate::store::trust;

#[derive(Serialize)]
pub struct Status<'a> {
    pub id: &'a MissionId,
    pub title: &'a str,
    pub state: MissionState,
    pub stage: Stage,
    pub base: &'a str,
    pub branch: String,
    pub tip: Option<&'a CommitId>,
    /// The commit on the base that holds the mission.
    pub shipped: Option<&'a CommitId>,
    /// Whether it has a runner, at work or waiting.
    pub running: bool,
    /// That runner's process id.
    pub runner: Option<u32>,
    /// The last lines printed by each check, setup, `run:` step and command worker that is running.
    pub output: Vec<CommandOutput>,
    /// The shared runners that hold a lease, as of the last sync.
    pub leases: &'a BTreeMap<RunnerId, Lease>,
    pub plan_request: Option<&'a PlanRequest>,
    /// False if its plan came from another clone, and nobody here has approved or trusted it.
    pub trusted: bool,
    /// Whether a runner would find something to do.
    pub can_run: bool,
    /// The checkout of the mission branch that keeps checked work from landing.
    pub held_by: Option<String>,
    /// Who or what ended it, if it failed or was cancelled.
    pub end: Option<&'a End>,
    pub next: String,
    /// Whatever else a person should know: waivers, flaky checks, unverified work.
    pub notes: Vec<String>,
    pub settings_change: Option<SettingsChange>,
    pub tickets: Vec<TicketView<'a>>,
    pub runs: Vec<RunView<'a>>,
    pub changements: Vec<ChangementView<'a>>,
    /// The open ones.
    pub decisions: Vec<DecisionView<'a>>,
    pub findings: Vec<FindingView<'a>>,
    /// The mission branch in each repository.
    pub repos: &'a BTreeMap<RepoName, Branch>,
    pub usage: Usage,
    pub budget: Budget,
}

#[derive(Serialize)]
pub struct TicketView<'a> {
    pub id: &'a TicketId,
    pub title: String,
    pub repo: &'a RepoName,
    pub state: TicketState,
    pub needs: &'a [TicketId],
    /// The skipped or reverted ticket that keeps it from starting.
    pub held_back_by: Option<&'a TicketId>,
    pub unverified: bool,
    /// What it is doing or waiting for, in a few words.
    pub note: String,
}

#[derive(Serialize)]
pub struct RunView<'a> {
    pub id: &'a RunId,
    pub ticket: &'a TicketId,
    pub repo: &'a RepoName,
    pub state: RunState,
    pub outcome: Outcome,
    pub review: Option<Review>,
    pub attempt: u32,
    pub usage: Usage,
    /// When it goes on, if it waits for its agent's quota.
    pub quota: Option<jiff::Timestamp>,
    /// Once the mission has ended, the ref that replaced its branch.
    pub branch: String,
    pub base: &'a CommitId,
    pub commit: &'a CommitId,
}

#[derive(Serialize)]
pub struct ChangementView<'a> {
    pub repo: &'a RepoName,
    pub ticket: &'a TicketId,
    pub run: &'a RunId,
    pub commit: &'a CommitId,
    pub state: ChangementState,
}

#[derive(Serialize)]
pub struct DecisionView<'a> {
    pub id: &'a DecisionId,
    pub kind: DecisionKind,
    pub ticket: Option<&'a TicketId>,
    pub run: Option<&'a RunId>,
    pub question: &'a str,
    pub choices: &'a [Choice],
    /// The command for each choice.
    pub commands: Vec<String>,
    /// The output that led to it.
    pub detail: &'a str,
    pub open: bool,
    pub answer: Option<&'a Answer>,
    /// Whether the mission's state says all that it does.
    #[serde(skip)]
    pub is_implied: bool,
}

impl<'a> DecisionView<'a> {
    pub fn new(decision: &'a Decision) -> Self {
        let Decision { id, cause, question, detail, choices, open, answer, .. } = decision;
        Self {
            id,
            kind: cause.kind(),
            ticket: cause.ticket(),
            run: cause.run(),
            question,
            choices,
            commands: choices.iter().map(|choice| decision.command(*choice)).collect(),
            detail,
            open: *open,
            answer: answer.as_ref(),
            is_implied: cause.shows_the_plan() || matches!(cause, Cause::ReviewGate { .. }),
        }
    }

    /// The most pressing first.
    pub fn open(mission: &'a Mission) -> Vec<Self> {
        mission.agenda().into_iter().map(Self::new).collect()
    }
}

impl<'a> RunView<'a> {
    pub(super) fn new(mission: &'a Mission, run: &'a Run) -> Self {
        let is_past = |branch: &Branch| branch.merged().is_some() || run.round < branch.round;
        let branch = match mission.head.end.is_some() || mission.head.repos.get(&run.repo).is_some_and(is_past) {
            true => archive_ref(mission.id(), &run.id),
            false => mission.id().run_branch(&run.id),
        };
        let Run { id, ticket, repo, base, commit, .. } = run;
        let &Run { state, outcome, review, attempt, usage, quota, .. } = run;
        Self { id, ticket, repo, state, outcome, review, attempt, branch, base, commit, usage, quota }
    }
}

impl<'a> TicketView<'a> {
    pub fn all(mission: &'a Mission) -> Vec<Self> {
        let (tickets, states) = (mission.revision.tickets(), mission.ticket_states());
        let view = |((ticket, state), held): ((&'a Ticket, &TicketState), Option<usize>)| Self {
            id: &ticket.id,
            repo: &ticket.repo,
            title: if ticket.title.is_empty() { ticket.headline() } else { ticket.title.clone() },
            state: mission.reported_state(&ticket.id),
            needs: &ticket.needs,
            held_back_by: held.map(|at| &tickets[at].id),
            unverified: mission.revision.is_unchecked(ticket),
            note: match held {
                Some(at) => format!("held back: {} is {}", tickets[at].id, states[at]),
                None => note(mission, ticket, *state),
            },
        };
        tickets.iter().zip(&states).zip(mission.held_back(&states)).map(view).collect()
    }
}

fn note(mission: &Mission, ticket: &Ticket, state: TicketState) -> String {
    let run = mission.latest_run(&ticket.id);
    let changement = run.and_then(|run| mission.changements.get(&run.id));
    match (state, run) {
        (TicketState::Pending, _) => {
            let unmet: Vec<_> =
                ticket.needs.iter().filter(|need| mission.ticket_state(need) != TicketState::Completed).collect();
            if unmet.is_empty() { String::new() } else { format!("needs {}", text::list(unmet, "and")) }
        }
        (TicketState::InProgress | TicketState::Failed, Some(run)) => {
            let mut doing: Vec<_> = mission.proposed_runs(&ticket.id).map(|run| doing(mission, ticket, run)).collect();
            let siblings = if doing.len() > 1 { format!("{} runs: ", doing.len()) } else { String::new() };
            doing.sort();
            doing.dedup();
            if doing.is_empty() { format!("its run was {}", run.state) } else { siblings + &doing.join("; ") }
        }
        (TicketState::Completed | TicketState::Reverted, Some(run)) if run.state == RunState::Accepted => {
            changement.map_or("changed nothing", |changement| changement.commit.short()).to_owned()
        }
        _ => String::new(),
    }
}

fn doing(mission: &Mission, ticket: &Ticket, run: &Run) -> String {
    let words = match &run.hold {
        Some(Hold::Gate { .. }) => "waits at a gate",
        Some(Hold::Guard { .. }) => "held by a guard",
        Some(Hold::Question { for_a_tool: true, .. }) => "waits for leave to use a tool",
        Some(Hold::Question { .. }) => "waits for an answer",
        Some(Hold::OutOfTurns { .. }) => "its work is saved",
        Some(Hold::Review) => "passed, and waits to be judged",
        Some(Hold::RedBase { .. }) => "waits for a green base",
        Some(Hold::Trouble { .. }) => "cannot go on",
        None if run.queued.is_some() => "in the merge queue",
        None if let Some(until) = run.quota => return format!("goes on at {}", text::moment(until)),
        None if run.waits > 0 && run.outcome == Outcome::Stopped => "trying again after a recoverable failure",
        None if run.is_open() && mission.is_out_of_budget(ticket, run.step) => "out of budget",
        None if run.outcome != Outcome::Stopped => {
            let steps = ticket.steps.len();
            let step = if run.step < steps { format!("step {} of {steps}, ", run.step + 1) } else { String::new() };
            return format!("{step}attempt {}", run.attempt);
        }
        Some(Hold::Stopped { .. }) | None => "stopped, with its work saved",
    };
    words.to_owned()
}

impl Workspace {
    pub fn status<'a>(&self, mission: &'a Mission) -> Result<Status<'a>> {
        let head = &mission.head;
        let running = presence::is_running(&self.repo, mission.id());
        let tickets = TicketView::all(mission);
        let mut notes = self.notes(mission, &tickets)?;
        let is_checked = |run: &Run| run.is_free() && run.proof.as_ref().is_some_and(|proof| proof.may_land);
        let holder = |run: &Run| self.repo.of(mission, &run.repo).ok()?.checkout_of(&mission.id().branch()).transpose();
        let checkout = mission.runs.values().filter(|run| is_checked(run)).find_map(holder).transpose()?;
        let held_by = checkout.map(|checkout| checkout.path.display().to_string());
        // Broken settings must not hide the state of a mission that no longer depends on them.
        let settings_change = self.settings_change(mission).unwrap_or_else(|error| {
            notes.push(error.message);
            None
        });
        let has_failed = mission.open_decisions().any(|decision| decision.cause.kind() == DecisionKind::FailedStep);
        let next = match &held_by {
            Some(path) => format!("git -C {} switch --detach", text::shell_word(path)),
            // Trying again with the frozen settings would fail again.
            None if has_failed && settings_change.is_some() => "git mission approve".to_owned(),
            None => self.next_command(mission),
        };
        let mut runs: Vec<&Run> = mission.runs.values().collect();
        runs.sort_by_key(|run| run.started);
        let changements = mission.changements_in_order().into_iter();
        Ok(Status {
            id: mission.id(),
            title: mission.title(),
            state: mission.state(),
            stage: head.stage,
            base: &mission.home().base,
            branch: mission.id().branch(),
            tip: mission.home().tip.as_ref(),
            shipped: mission.home().merged().map(|delivery| &delivery.commit),
            running,
            runner: presence::process(&self.repo, mission.id()),
            output: read_running_output(&self.repo, mission.id()),
            leases: &head.leases,
            plan_request: head.plan_request.as_ref(),
            trusted: trust::lacking(&self.repo, mission).is_empty(),
            can_run: mission.can_run(),
            held_by,
            end: head.end.as_ref(),
            next,
            notes,
            settings_change,
            tickets,
            runs: runs.into_iter().map(|run| RunView::new(mission, run)).collect(),
            changements: changements
                .map(|it| ChangementView {
                    repo: &it.repo,
                    ticket: &it.ticket,
                    run: &it.run,
                    commit: &it.commit,
                    state: it.state,
                })
                .collect(),
            decisions: DecisionView::open(mission),
            findings: FindingView::all(mission),
            repos: &head.repos,
            usage: head.usage,
            budget: mission.account(None).cap,
        })
    }

    /// As the mission advises, unless it says `run` and a runner is already at work.
    pub fn next_command(&self, mission: &Mission) -> String {
        match mission.state().is_moving() && presence::is_running(&self.repo, mission.id()) {
            true => "git mission log -f".to_owned(),
            false if mission.state().is_moving() && !mission.head.leases.is_empty() => "git mission sync".to_owned(),
            false => mission.next_command(),
        }
    }

    fn notes(&self, mission: &Mission, tickets: &[TicketView<'_>]) -> Result<Vec<String>> {
        let (mut notes, head) = (Vec::new(), &mission.head);
        if mission.runs.values().any(|run| run.is_working() && run.outcome == Outcome::Running)
            && presence::was_killed(&self.repo, mission.id())
        {
            notes.push("the last runner was killed; the next goes on from the work that it left".to_owned());
        }
        let quota = head.reviewing.reading.as_ref().and_then(|reading| reading.quota);
        notes.extend(quota.map(|until| format!("the reviewer waits for its quota until {}", text::moment(until))));
        let quota = mission.request().and_then(|request| request.quota);
        notes.extend(quota.map(|until| format!("the lead waits for its quota until {}", text::moment(until))));
        if head.paused && mission.open_decisions().any(|decision| decision.cause.shows_the_plan()) {
            notes.push("its plan waits for approval too".to_owned());
        }
        let is_red = |it: &Decision| matches!(it.cause, Cause::RedBase { .. } | Cause::FailedValidation { .. });
        for (name, Branch { base, tip, .. }) in head.repos.iter().filter(|_| mission.open_decisions().any(is_red)) {
            if let (Ok(repo), Some(tip)) = (self.repo.of(mission, name), tip)
                && let Some(base_tip) = repo.read_ref(&branch_ref(base))?
                && !repo.is_ancestor(&base_tip, tip)?
            {
                notes.push(format!("{base}{} has moved on; if the cure is there: git mission update", name.aside()));
            }
        }
        if let Ok(error) = std::fs::read_to_string(presence::error_path(&self.repo, mission.id())) {
            notes.extend((!mission.is_ready()).then(|| format!("the last runner stopped with an error: {error}")));
        }
        let requests = head
            .repos
            .iter()
            .filter(|(_, it)| it.delivery.is_none())
            .filter_map(|(name, it)| Some((format!("the work{}", name.aside()), it.open_request()?)));
        let requests =
            mission.open_plan_request().map(|it| ("the plan".to_owned(), &it.request)).into_iter().chain(requests);
        notes.extend(requests.map(|(what, request)| format!("{what} is up for review at {}", request.place())));
        if mission.can_run() && head.plan_request.is_none() && !trust::lacking(&self.repo, mission).is_empty() {
            notes.push("its plan came from another clone, so it runs here only with --trust".to_owned());
        }
        notes.extend(mission.head.flaky.iter().map(|check| format!("flaky, so it runs alone: {}", check.name)));
        let not_enforced = head.not_enforced.iter().map(|check| &check.name);
        notes.extend(not_enforced.map(|name| format!("not enforced, as it already fails on the base: {name}")));
        notes.extend(mission.waivers().into_iter().map(|waiver| format!("waived: {waiver}")));
        let open = mission.findings.values().filter(|finding| !finding.is_settled()).count();
        notes.extend((open > 0).then(|| format!("{} not settled: git mission findings", text::count(open, "finding"))));
        if matches!(mission.head.stage, Stage::Review | Stage::Ship) {
            let named = |label: &str, test: fn(&TicketView<'_>) -> bool| {
                let ids: Vec<_> = tickets.iter().filter(|ticket| test(ticket)).map(|ticket| ticket.id).collect();
                (!ids.is_empty()).then(|| format!("{label}: {}", text::list(ids, "and")))
            };
            notes.extend(named("left out", |ticket| {
                !matches!(ticket.state, TicketState::Completed | TicketState::Reverted)
            }));
            notes.extend(named("reverted", |ticket| ticket.state == TicketState::Reverted));
            notes.extend(named("unverified, as no check covers it", |ticket| {
                ticket.state == TicketState::Completed && ticket.unverified
            }));
        }
        Ok(notes)
    }
}
