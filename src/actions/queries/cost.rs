//! What a mission has spent, beside what it was expected to.

use serde::Serialize;

use crate::model::{Budget, Mission, TicketId, TicketState, Usage};

#[derive(Serialize)]
pub struct Cost<'a> {
    pub usage: Usage,
    /// In model tokens, of the tickets that have one.
    pub estimate: Option<u64>,
    pub budget: Budget,
    /// How much of the nearer cap is spent, where 1 is all.
    pub share: f64,
    /// For planning and chat.
    pub lead: Usage,
    pub reviewer: Usage,
    /// Those that have a worker, or have spent something.
    pub tickets: Vec<TicketCost<'a>>,
    pub workers: Vec<WorkerCost<'a>>,
}

#[derive(Serialize)]
pub struct TicketCost<'a> {
    pub id: &'a TicketId,
    pub state: TicketState,
    pub usage: Usage,
    pub estimate: Option<u64>,
    pub budget: Budget,
}

#[derive(Serialize)]
pub struct WorkerCost<'a> {
    /// Empty for `run:` steps.
    pub name: &'a str,
    pub usage: Usage,
}

impl<'a> Cost<'a> {
    pub fn of(mission: &'a Mission) -> Self {
        let (head, account) = (&mission.head, mission.account(None));
        let tickets = mission.revision.tickets().iter().filter_map(|ticket| {
            let (id, account) = (&ticket.id, mission.account(Some(ticket)));
            (ticket.last_worker_step().is_some() || account.used != Usage::default()).then(|| TicketCost {
                id,
                state: mission.reported_state(id),
                usage: account.used,
                estimate: ticket.expected_tokens(),
                budget: account.cap,
            })
        });
        Self {
            usage: head.usage,
            estimate: mission.revision.estimate(),
            budget: account.cap,
            share: account.share(),
            lead: head.planning.usage,
            reviewer: head.reviewing.usage,
            tickets: tickets.collect(),
            workers: head.usage_by.iter().map(|(name, usage)| WorkerCost { name, usage: *usage }).collect(),
        }
    }
}
