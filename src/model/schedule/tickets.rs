//! Which steps and tickets start. The five strategies are presets of this one rule.

use std::collections::HashSet;

use super::overlap::overlap;
use super::{Job, Order, Running};
use crate::model::{Change, Mission, RepoName, Run, Strategy, Ticket, TicketState};

pub(super) fn start(mission: &Mission, running: &Running, places: usize, orders: &mut Vec<Order>) {
    let (tickets, graph) = (mission.revision.tickets(), mission.revision.graph());
    let strategy = mission.revision.plan().strategy;
    let states = mission.ticket_states();
    let ranked: Vec<usize> = match strategy {
        Strategy::Adaptive => graph.longest_first.clone(),
        _ => (0..tickets.len()).collect(),
    };
    let can_open =
        |ticket: &Ticket| ticket.last_worker_step().is_none_or(|step| !mission.is_out_of_budget(ticket, step));

    let moving = |at: usize| {
        let can_move =
            |run: &&Run| run.is_free() && (run.skipping || !mission.is_out_of_budget(&tickets[at], run.step));
        (at, mission.proposed_runs(&tickets[at].id).filter(can_move).collect::<Vec<_>>())
    };
    let begun: Vec<_> =
        ranked.iter().copied().filter(|&at| states[at] == TicketState::InProgress).map(moving).collect();
    let mut turns = Turns::new(begun.iter().flat_map(|(_, runs)| runs).copied(), running);

    // Work that has begun goes on before anything new starts. What waits for a person holds up only its dependents.
    let mut under_way: Vec<usize> = Vec::new();
    for (at, moving) in begun {
        let ticket = &tickets[at];
        let siblings = if can_open(ticket) { mission.runs_wanted(&ticket.id) } else { 0 };
        under_way.extend((!moving.is_empty() || siblings > 0).then_some(at));
        let is_due =
            |run: &&Run| run.queued.is_none() && !running.steps.contains_key(&run.id) && running.may_step(mission, run);
        for run in moving.into_iter().filter(is_due).filter(|run| turns.take(run)) {
            let id = run.id.clone();
            orders.push(match (run.waits > 0 || run.quota.is_some()) && !running.rested.contains(&id) {
                _ if run.skipping => Order::Record(Change::StepPassed { run: id }),
                true => Order::Start(Job::Rest(id)),
                false => Order::Start(Job::Step(id)),
            });
        }
        orders.extend((0..siblings).filter(|_| running.share.is_none()).map(|_| Order::Open(ticket.id.clone())));
    }
    orders.truncate(places);

    // Every new ticket would meet the same trouble.
    let is_in_trouble = |at: usize| mission.proposed_runs(&tickets[at].id).any(Run::is_in_trouble);
    if running.share.is_some() || (0..tickets.len()).any(|at| states[at] == TicketState::Failed && is_in_trouble(at)) {
        return;
    }
    let is_ready = |at: usize| {
        states[at] == TicketState::Pending
            && graph.needs[at].iter().all(|&need| states[need] == TicketState::Completed)
            && can_open(&tickets[at])
            && !mission.head.red_bases.contains_key(&tickets[at].repo)
            && mission.head.repos.get(&tickets[at].repo).is_some_and(|branch| branch.delivery.is_none())
    };
    let unfinished = under_way.iter().copied().chain((0..tickets.len()).filter(|&at| is_ready(at)));
    let wave = (strategy == Strategy::Wave).then(|| unfinished.map(|at| graph.level[at]).min()).flatten();
    let allowed = |at: usize, under_way: &[usize]| match strategy {
        Strategy::Sequential => under_way.is_empty(),
        Strategy::Wave => Some(graph.level[at]) == wave,
        Strategy::Adaptive => !under_way.iter().any(|&other| {
            tickets[at].repo == tickets[other].repo && overlap(&tickets[at].paths, &tickets[other].paths)
        }),
        Strategy::ParallelLite | Strategy::ParallelFirst => true,
    };
    for at in ranked {
        if orders.len() < places && is_ready(at) && allowed(at, &under_way) {
            under_way.push(at);
            orders.extend((0..tickets[at].candidates()).map(|_| Order::Open(tickets[at].id.clone())));
        }
    }
    orders.truncate(places);
}

/// Runs that conflicted in the same files resolve that one at a time. Together, all but the first to land would only
/// conflict again, and the number of resolutions would be the square of theirs.
struct Turns<'a>(HashSet<(&'a RepoName, &'a str)>);

impl<'a> Turns<'a> {
    fn new(moving: impl Iterator<Item = &'a Run>, running: &Running) -> Self {
        let has_a_turn = |run: &&Run| run.setback.is_none() || running.steps.contains_key(&run.id);
        Self(moving.filter(has_a_turn).filter_map(Self::place).collect())
    }

    fn place(run: &Run) -> Option<(&RepoName, &str)> {
        Some((&run.repo, run.conflict.as_deref()?))
    }

    fn take(&mut self, run: &'a Run) -> bool {
        run.setback.is_none() || Self::place(run).is_none_or(|place| self.0.insert(place))
    }
}
