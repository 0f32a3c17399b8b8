//! The tickets' dependencies, by position in the plan, and what follows from them.

use std::collections::HashMap;

use super::{Ticket, TicketId};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Graph {
    position: HashMap<TicketId, usize>,
    /// What each ticket needs.
    pub needs: Vec<Vec<usize>>,
    /// Every ticket, each after all that it needs.
    pub order: Vec<usize>,
    /// The number of tickets in the longest chain that each one waits for.
    pub level: Vec<usize>,
    /// Every ticket, the one with the longest path to the end first.
    pub longest_first: Vec<usize>,
}

/// Why a list of tickets is not a graph. The numbers are positions in the plan and in `needs`.
#[derive(Debug, Clone, PartialEq)]
pub enum Fault {
    Duplicate {
        ticket: usize,
    },
    Missing {
        ticket: usize,
        need: usize,
    },
    /// Each of these needs the next, and the last needs the first.
    Cycle(Vec<usize>),
}

impl Graph {
    pub(super) fn new(tickets: &[Ticket]) -> Result<Self, Vec<Fault>> {
        let mut faults = Vec::new();
        let mut position = HashMap::with_capacity(tickets.len());
        for (at, ticket) in tickets.iter().enumerate() {
            if *position.entry(ticket.id.clone()).or_insert(at) != at {
                faults.push(Fault::Duplicate { ticket: at });
            }
        }
        let mut needs = vec![Vec::new(); tickets.len()];
        for (at, ticket) in tickets.iter().enumerate() {
            for (need, id) in ticket.needs.iter().enumerate() {
                match position.get(id) {
                    Some(&needed) => needs[at].push(needed),
                    None => faults.push(Fault::Missing { ticket: at, need }),
                }
            }
        }
        let order = sort(&needs, &mut faults);
        if !faults.is_empty() {
            return Err(faults);
        }
        let mut level = vec![0; tickets.len()];
        for &at in &order {
            level[at] = needs[at].iter().map(|&need| level[need] + 1).max().unwrap_or(0);
        }
        let longest_first = longest_first(tickets, &needs, &order);
        Ok(Self { position, needs, order, level, longest_first })
    }

    pub fn position(&self, id: &TicketId) -> Option<usize> {
        self.position.get(id).copied()
    }

    /// For each ticket, whether it needs `root`, directly or through others.
    pub fn dependents(&self, root: usize) -> Vec<bool> {
        let mut depends = vec![false; self.needs.len()];
        for &at in &self.order {
            depends[at] = self.needs[at].iter().any(|&need| need == root || depends[need]);
        }
        depends
    }
}

/// A depth-first sort with its own stack, since a chain may be thousands of tickets long.
fn sort(needs: &[Vec<usize>], faults: &mut Vec<Fault>) -> Vec<usize> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        Unseen,
        OnPath(usize),
        Done,
    }
    const MOST_FAULTS: usize = 100;
    let mut visit = vec![Visit::Unseen; needs.len()];
    let mut order = Vec::with_capacity(needs.len());
    for root in 0..needs.len() {
        if visit[root] != Visit::Unseen {
            continue;
        }
        visit[root] = Visit::OnPath(0);
        let mut path = vec![(root, needs[root].iter())];
        while let Some((at, rest)) = path.last_mut() {
            match rest.next().map(|&need| (need, visit[need])) {
                Some((need, Visit::Unseen)) => {
                    visit[need] = Visit::OnPath(path.len());
                    path.push((need, needs[need].iter()));
                }
                Some((_, Visit::OnPath(depth))) if faults.len() < MOST_FAULTS => {
                    faults.push(Fault::Cycle(path[depth..].iter().map(|(at, _)| *at).collect()));
                }
                Some(_) => {}
                None => {
                    visit[*at] = Visit::Done;
                    order.push(*at);
                    path.pop();
                }
            }
        }
    }
    order
}

/// A ticket with no estimate weighs as much as the mean of those that have one.
fn longest_first(tickets: &[Ticket], needs: &[Vec<usize>], order: &[usize]) -> Vec<usize> {
    let estimate = |ticket: &Ticket| ticket.estimate.map(|estimate| u128::from(estimate.tokens.max(1)));
    let known: Vec<u128> = tickets.iter().filter_map(estimate).collect();
    let mean = known.iter().sum::<u128>().checked_div(known.len() as u128).unwrap_or(1);
    let mut path = vec![0; tickets.len()];
    let mut dependents = vec![0_usize; tickets.len()];
    for &at in order.iter().rev() {
        path[at] += estimate(&tickets[at]).unwrap_or(mean);
        for &need in &needs[at] {
            path[need] = path[need].max(path[at]);
            dependents[need] += 1;
        }
    }
    let mut ranked: Vec<usize> = (0..tickets.len()).collect();
    ranked.sort_by_key(|&at| std::cmp::Reverse((path[at], dependents[at])));
    ranked
}
