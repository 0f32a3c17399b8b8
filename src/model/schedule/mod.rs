//! The scheduler: given the record and the jobs that are running, what to do now.
//!
//! It keeps no state of its own, so starting, waking up and recovering from a crash are all the
//! same thing: load the mission, and call [`next`].

mod base;
mod overlap;
mod queue;
mod running;
mod tickets;

#[cfg(test)]
mod tests;

use running::{Candidate, Trial};
pub use running::{Merged, Objection, Running, Share};

use super::{Change, Check, CommitId, Mission, RepoName, Run, RunId, RunnerId, Stage, TicketId};

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// `run -j`.
    pub jobs: Option<usize>,
    pub attempts: u32,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Order {
    /// Record this, then ask again.
    Record(Change),
    /// Mint a run for this ticket and record its start, then ask again.
    Open(TicketId),
    Start(Job),
    /// End this job: nothing needs its result.
    Stop(JobKey),
    /// Move one repository's mission branch over these runs' candidates, in order.
    Land(Vec<(RunId, CommitId)>),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Job {
    /// Have the lead answer the request with this number, in a lane.
    Draft(u32),
    /// Run the run's current step in a lane.
    Step(RunId),
    /// Wait before the step runs again after a recoverable failure or a quota stop.
    Rest(RunId),
    /// Make the run's candidate: its merge with `onto`.
    Merge { run: RunId, onto: CommitId },
    /// Run the ticket's checks on the candidate, in a lane.
    Check { run: RunId, commit: CommitId, onto: CommitId, skipped_checks: Vec<String> },
    /// Run setup and the repository's checks on the commit that its mission branch starts from, in a lane.
    CheckBase { repo: RepoName, commit: CommitId },
    /// Run one check on its repository's tip, in a lane, and trace a failure to its commit.
    Validate(Check),
    /// Look for lost tests, and have the reviewer, if there is one, read the work in a lane.
    Review,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum JobKey {
    Draft,
    Step(RunId),
    /// The merge or the checks of this run's candidate.
    Candidate(RunId),
    Base(RepoName),
    /// All of validation.
    Validation,
    Review,
}

impl Job {
    pub fn run(&self) -> Option<&RunId> {
        match self {
            Self::Step(run) | Self::Rest(run) | Self::Merge { run, .. } | Self::Check { run, .. } => Some(run),
            Self::Draft(_) | Self::CheckBase { .. } | Self::Validate(_) | Self::Review => None,
        }
    }

    /// What to record as it starts.
    pub fn announcement(&self, mission: &Mission) -> Option<Change> {
        match self {
            Self::Draft(request) => Some(Change::DraftStarted { request: *request, part: mission.part_at_hand() }),
            Self::Step(id) => mission.runs.get(id).map(|run| Change::StepStarted {
                run: id.clone(),
                step: run.step,
                attempt: run.attempt,
            }),
            _ => None,
        }
    }

    pub fn key(&self) -> JobKey {
        match self {
            Self::Step(run) | Self::Rest(run) => JobKey::Step(run.clone()),
            Self::Merge { run, .. } | Self::Check { run, .. } => JobKey::Candidate(run.clone()),
            Self::Draft(_) => JobKey::Draft,
            Self::CheckBase { repo, .. } => JobKey::Base(repo.clone()),
            Self::Validate(_) => JobKey::Validation,
            Self::Review => JobKey::Review,
        }
    }
}

/// Steps have the plan's cap, and checks have as many places again, so neither starves the other.
/// The queue may also use the places that no step wants.
pub fn next(mission: &Mission, running: &Running, limits: Limits) -> Vec<Order> {
    let is_wanted = |run: &Run, attempt: u32| {
        let is_unpaid = |ticket: &super::Ticket| mission.is_out_of_budget(ticket, run.step);
        run.is_live()
            && !run.skipping
            && run.attempt == attempt
            && (run.quota.is_none() || mission.is_active())
            && !mission.in_force().ticket(&run.ticket).is_some_and(is_unpaid)
    };
    let steps = running.steps.iter().filter_map(|(id, attempt)| Some((id, (*attempt)?)));
    let unwanted = steps.filter(|(id, attempt)| !mission.runs.get(id).is_some_and(|run| is_wanted(run, *attempt)));
    let mut orders: Vec<_> = unwanted.map(|(id, _)| Order::Stop(JobKey::Step(id.clone()))).collect();

    let cap = if mission.is_active() { mission.revision.plan().cap(limits.jobs) } else { 0 };
    // A worker that waits for an answer holds up nothing else.
    let working =
        running.steps.keys().filter(|id| mission.runs.get(id).is_none_or(|run| run.hold.is_none() || run.is_halted()));
    let places = cap.saturating_sub(working.count());
    let mut starts = Vec::new();
    if mission.head.stage == Stage::Execution && places > 0 {
        tickets::start(mission, running, places, &mut starts);
    }
    let spare = places.saturating_sub(starts.len());
    if running.integrates(mission) {
        queue::advance(mission, running, (cap + spare).saturating_sub(running.checking), limits.attempts, &mut orders);
        validate(mission, running, cap.saturating_sub(running.checking), &mut orders);
        orders.extend(draft(mission, running));
        orders.extend(review(mission, running));
    }
    orders.extend(starts);
    if running.integrates(mission) {
        base::schedule_base_checks(mission, running, &mut orders);
    }
    orders
}

/// What a shared runner has room for and nobody holds: the tickets to start a run of, and the runs to take over.
pub fn claims(mission: &Mission, runner: &RunnerId, jobs: Option<usize>) -> (Vec<TicketId>, Vec<RunId>) {
    let held =
        || mission.runs.values().filter(|run| run.is_free() && run.queued.is_none() && mission.holder(run).is_some());
    let running = Running { steps: held().map(|run| (run.id.clone(), None)).collect(), ..Running::default() };
    let own = held().filter(|run| mission.holder(run) == Some(runner)).count();
    let (places, mut orders) = (mission.revision.plan().cap(jobs).saturating_sub(own), Vec::new());
    if mission.is_active() && mission.head.stage == Stage::Execution && places > 0 {
        tickets::start(mission, &running, places, &mut orders);
    }
    let (mut tickets, mut runs) = (Vec::new(), Vec::new());
    for order in orders {
        match order {
            Order::Open(ticket) => tickets.push(ticket),
            Order::Start(job) => runs.extend(job.run().cloned()),
            Order::Record(change) => runs.extend(change.run().cloned()),
            Order::Stop(_) | Order::Land(_) => {}
        }
    }
    (tickets, runs)
}

fn draft(mission: &Mission, running: &Running) -> Option<Order> {
    let number = mission.head.planning.requests;
    let goes_on =
        |request: &super::Request| !request.is_in_trouble() && (request.quota.is_none() || !mission.head.paused);
    let is_wanted = !mission.is_over() && mission.request().is_some_and(goes_on) && !mission.account(None).is_spent();
    match running.draft {
        Some(Some(request)) if request != number || !is_wanted => Some(Order::Stop(JobKey::Draft)),
        None if mission.can_draft() => Some(Order::Start(Job::Draft(number))),
        _ => None,
    }
}

/// Whether a runner that started now would be given anything to do.
pub(super) fn has_orders(mission: &Mission) -> bool {
    !next(mission, &Running::default(), Limits { jobs: Some(1), attempts: 1 }).is_empty()
}

fn validate(mission: &Mission, running: &Running, places: usize, orders: &mut Vec<Order>) {
    let wanted = !mission.is_over() && mission.head.stage == Stage::Validation && !mission.head.validation.finished;
    let (tips, plan) = (wanted.then(|| mission.tips()), mission.revision.digest());
    if running.validation.as_ref().is_some_and(|round| Some(&round.tips) != tips.as_ref() || round.plan != *plan) {
        return orders.push(Order::Stop(JobKey::Validation));
    }
    let Some(tips) = tips else { return };
    let (mut results, mut unstarted, mut waiting) = (Vec::new(), Vec::new(), false);
    for check in mission.validation_checks() {
        match running.validation.as_ref().and_then(|round| round.results.get(&check.key)) {
            Some(Some(result)) => results.push(result),
            Some(None) => waiting = true,
            None => unstarted.push(check),
        }
    }
    if unstarted.is_empty() && !waiting && mission.is_active() {
        let failures = results.iter().filter_map(|tried| tried.red.clone()).collect();
        let evidence = results.into_iter().map(|tried| tried.evidence.clone()).collect();
        orders.push(Order::Record(Change::Validated { tips, plan: plan.clone(), failures, evidence }));
    }
    orders.extend(unstarted.into_iter().take(places).map(|check| Order::Start(Job::Validate(check))));
}

fn review(mission: &Mission, running: &Running) -> Option<Order> {
    let is_resting =
        mission.head.paused && mission.head.reviewing.reading.as_ref().is_some_and(|it| it.quota.is_some());
    let wanted = (mission.can_review() && !is_resting).then(|| (mission.tips(), mission.head.reviewing.requests));
    match &running.review {
        Some(started @ Some(_)) if *started != wanted => Some(Order::Stop(JobKey::Review)),
        None if wanted.is_some() && mission.is_active() => Some(Order::Start(Job::Review)),
        _ => None,
    }
}
