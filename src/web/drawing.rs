//! Where things go in the graph and on the timeline.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jiff::Timestamp;
use serde::Serialize;

use crate::actions::queries::{LogEntry, TicketView};
use crate::model::{Change, Graph, Hold, Mission, RepoName, RunId, TicketId, TicketState};

const MOST_DRAWN: usize = 120;

#[derive(Serialize)]
pub(super) struct Node<'a> {
    ticket: &'a TicketView<'a>,
    column: usize,
    row: usize,
    /// The column and the row of each that it needs.
    needs: Vec<(usize, usize)>,
}

/// Of a large graph, the part where the work is.
pub(super) fn graph<'a>(graph: &Graph, tickets: &'a [TicketView<'a>]) -> Vec<Node<'a>> {
    let mut shown = graph.order.clone();
    shown.sort_by_key(|&at| match tickets[at].state {
        TicketState::Pending => (1, graph.level[at] as isize),
        TicketState::Completed | TicketState::Skipped | TicketState::Cancelled => (2, -(graph.level[at] as isize)),
        _ => (0, 0),
    });
    shown.truncate(MOST_DRAWN);
    let (mut places, mut nodes) = (HashMap::<usize, (usize, usize)>::new(), Vec::new());
    for (column, level) in BTreeSet::from_iter(shown.iter().map(|&at| graph.level[at])).into_iter().enumerate() {
        let needs = |at: usize| Vec::from_iter(graph.needs[at].iter().filter_map(|need| places.get(need).copied()));
        let mut peers: Vec<_> =
            shown.iter().filter(|&&at| graph.level[at] == level).map(|&at| (at, needs(at))).collect();
        // Each goes near what it needs, so that few lines cross.
        peers.sort_by_key(|(at, needs)| {
            (needs.iter().map(|(_, row)| row * 10).sum::<usize>() / needs.len().max(1), *at)
        });
        for (row, (at, needs)) in peers.into_iter().enumerate() {
            places.insert(at, (column, row));
            nodes.push(Node { ticket: &tickets[at], column, row, needs });
        }
    }
    nodes
}

#[derive(Serialize)]
pub(super) struct Bar<'a> {
    ticket: &'a TicketId,
    /// In seconds from the first.
    from: f64,
    to: f64,
    state: &'static str,
}

#[derive(Serialize)]
pub(super) struct Lane<'a> {
    name: String,
    bars: Vec<Bar<'a>>,
}

/// Each step, in the lane that it had. The time in which nothing ran is left out.
pub(super) fn timeline<'a>(mission: &'a Mission, log: &'a [LogEntry], now: Timestamp) -> Vec<Lane<'a>> {
    let (mut bars, mut lanes) = (Vec::<Bar<'_>>::new(), HashMap::new());
    let (mut last, mut working) = (HashMap::<&RunId, usize>::new(), HashSet::<&RunId>::new());
    let (mut at, mut then) = (0.0, now);
    for LogEntry { event, .. } in log {
        let Some(run) = event.change.run().and_then(|id| mission.runs.get(id)) else { continue };
        let state = match event.change {
            Change::Lodged { lane, .. } => {
                lanes.extend(last.get(&run.id).map(|&bar| (bar, (&event.signature.by, &run.repo, lane))));
                continue;
            }
            Change::Held { hold: Hold::Question { .. }, .. } => continue,
            Change::SetBack { .. } => "failed",
            Change::StepPassed { .. } => "completed",
            Change::StepStarted { .. } | Change::RunStopped { .. } | Change::Held { .. } => "skipped",
            Change::WorkSaved { .. } if !run.is_working() => "skipped",
            _ => continue,
        };
        let passed = event.signature.at.duration_since(std::mem::replace(&mut then, event.signature.at));
        at += if working.is_empty() { 0.0 } else { passed.as_secs_f64().max(0.0) };
        match last.get(&run.id) {
            Some(&bar) if working.remove(&run.id) => (bars[bar].to, bars[bar].state) = (at, state),
            Some(&bar) if state != "skipped" => bars[bar].state = state,
            _ => {}
        }
        if matches!(event.change, Change::StepStarted { .. }) {
            working.insert(&run.id);
            last.insert(&run.id, bars.len());
            bars.push(Bar { ticket: &run.ticket, from: at, to: at, state: "skipped" });
        }
    }
    for id in working.into_iter().filter(|id| mission.runs.get(id).is_some_and(|it| it.is_open())) {
        let bar = &mut bars[last[id]];
        (bar.to, bar.state) = (at + now.duration_since(then).as_secs_f64().max(0.0), "in_progress");
    }
    let mut rows = BTreeMap::<_, Vec<_>>::new();
    for (lane, bar) in bars.into_iter().enumerate().filter_map(|(at, bar)| Some((*lanes.get(&at)?, bar))) {
        rows.entry(lane).or_default().push(bar);
    }
    let is_shared = rows.keys().any(|(by, ..)| rows.keys().next().is_some_and(|(first, ..)| first != by));
    let lane = |((by, repo, number), bars): ((&String, &RepoName, usize), _)| {
        let place = [is_shared.then_some(by.as_str()), (!repo.is_home()).then_some(repo.as_str()), Some("lane")];
        Lane { name: format!("{} {number}", Vec::from_iter(place.into_iter().flatten()).join(" ")), bars }
    };
    rows.into_iter().map(lane).collect()
}
