//! The caps on what workers spend.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::plan::is_default;
use super::usage::amounts;
use super::{Mission, Plan, Ticket, TicketId, TicketState, Usage, text};

/// The share of a cap at which a person is asked.
const WARN_AT: f64 = 0.8;

/// The cap of a plan that sets none: this many tokens for the lead and the reviewer,
const FOR_PLANNING: u64 = 10_000_000;
/// and for each of a ticket's runs three times its estimate, or else this many.
const FOR_A_RUN: u64 = 10_000_000;

/// A cap on what workers report. A person is asked at 80%, and workers stop at 100%.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    /// In US dollars.
    #[serde(skip_serializing_if = "is_default")]
    pub usd: Option<f64>,
    /// In model tokens.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 1))]
    pub tokens: Option<u64>,
}

/// A cap and what has been spent against it: a ticket's, or the mission's.
#[derive(Debug, Clone, Copy)]
pub struct Account<'a> {
    pub ticket: Option<&'a TicketId>,
    pub cap: Budget,
    pub used: Usage,
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        amounts(f, self.usd.map(text::dollars), self.tokens)
    }
}

impl Budget {
    fn is_spent_by(self, used: Usage) -> bool {
        self.tokens.is_some_and(|cap| used.tokens >= cap) || self.usd.is_some_and(|cap| used.usd.unwrap_or(0.0) >= cap)
    }

    pub(super) fn or(self, other: Self) -> Self {
        Self { usd: self.usd.or(other.usd), tokens: self.tokens.or(other.tokens) }
    }
}

impl Plan {
    /// In tokens. `None` if no worker has a part in it.
    pub(super) fn default_cap(&self) -> Option<u64> {
        let of = |ticket: &Ticket| {
            let each = ticket.estimate.map_or(FOR_A_RUN, |estimate| estimate.tokens.saturating_mul(3));
            ticket.last_worker_step().map(|_| each.saturating_mul(ticket.candidates().into()))
        };
        let runs = self.tickets.iter().filter_map(of).reduce(u64::saturating_add);
        runs.or(self.tickets.is_empty().then_some(0)).map(|runs| runs.saturating_add(FOR_PLANNING))
    }
}

impl Account<'_> {
    /// Of the cap in dollars, and of the cap in tokens.
    fn shares(&self) -> (f64, f64) {
        let usd = self.cap.usd.zip(self.used.usd).map_or(0.0, |(cap, used)| used / cap);
        (usd, self.cap.tokens.map_or(0.0, |cap| self.used.tokens as f64 / cap as f64))
    }

    pub fn share(&self) -> f64 {
        self.shares().0.max(self.shares().1)
    }

    pub fn is_spent(&self) -> bool {
        self.cap.is_spent_by(self.used)
    }

    /// The cap after `raise`. A bare number is for whichever cap is nearer; `$30` and `500000 tokens` say which.
    pub(super) fn raised(&self, typed: &str) -> Option<Budget> {
        let typed = typed.trim().to_lowercase().replace(['_', ','], "");
        let in_dollars = typed.contains('$')
            || typed.ends_with("usd")
            || !typed.ends_with("tokens") && self.shares().0 > self.shares().1;
        let number = typed.trim_end_matches("tokens").trim_end_matches("usd").trim_matches(['$', ' ']);
        let raised = match in_dollars {
            true => Budget {
                usd: Some(
                    number
                        .parse()
                        .ok()
                        .filter(|usd: &f64| usd.is_finite() && Some(*usd) > self.cap.usd.or(Some(0.0)))?,
                ),
                tokens: None,
            },
            false => Budget {
                tokens: Some(number.parse().ok().filter(|tokens| Some(*tokens) > self.cap.tokens.or(Some(0)))?),
                usd: None,
            },
        };
        Some(raised.or(self.cap))
    }
}

impl Mission {
    /// The ticket's account, or the mission's.
    pub fn account<'a>(&self, ticket: Option<&'a Ticket>) -> Account<'a> {
        let Some(ticket) = ticket else {
            let (revision, used) = (self.in_force(), self.head.usage);
            let mut cap = self.head.raised.or(revision.plan().budget);
            // Dollars are no cap on tokens whose price is unknown.
            if revision.plan().budget.tokens.is_none() && (cap.usd.is_none() || used.unpriced > 0) {
                cap.tokens = cap.tokens.max(revision.default_cap());
            }
            return Account { ticket: None, cap, used };
        };
        let (raised, used) =
            self.progress.get(&ticket.id).map(|progress| (progress.raised, progress.usage)).unwrap_or_default();
        Account { ticket: Some(&ticket.id), cap: raised.or(ticket.budget), used }
    }

    /// Whether a cap keeps this step from running. Only a worker's costs anything.
    pub fn is_out_of_budget(&self, ticket: &Ticket, step: usize) -> bool {
        ticket.is_worker_step(step) && (self.account(None).is_spent() || self.account(Some(ticket)).is_spent())
    }

    /// The tickets that a worker has yet to work on.
    pub fn tickets_for_workers(&self) -> Vec<&Ticket> {
        let states = self.ticket_states();
        let held = self.held_back(&states);
        let is_ahead = |(at, ticket): &(usize, &Ticket)| {
            ticket.last_worker_step().is_some_and(|last| match states[*at] {
                TicketState::Pending => held[*at].is_none(),
                TicketState::InProgress => {
                    self.runs_wanted(&ticket.id) > 0
                        || self.proposed_runs(&ticket.id).any(|run| run.is_live() && run.step <= last)
                }
                _ => false,
            })
        };
        self.revision.tickets().iter().enumerate().filter(is_ahead).map(|(_, ticket)| ticket).collect()
    }

    /// The accounts that are near or past their cap, with work still to pay for.
    pub(super) fn strained_accounts(&self) -> Vec<Account<'_>> {
        if self.head.usage == Usage::default() {
            return Vec::new();
        }
        let tickets = self.tickets_for_workers();
        let of_mission = (!tickets.is_empty() || self.request().is_some() || self.is_being_read()).then_some(None);
        let accounts = of_mission.into_iter().chain(tickets.into_iter().map(Some)).map(|ticket| self.account(ticket));
        accounts.filter(|account| account.share() >= WARN_AT - 1e-9).collect()
    }
}
