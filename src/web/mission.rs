//! The facts on each of a mission's pages.

use std::collections::BTreeMap;

use minijinja::{Value, context};
use parking_lot::Mutex;
use serde::Serialize;

use super::drawing;
use super::pages::{Facts, MOST, Place, no_page, value};
use crate::actions::queries::{Chronicle, Cost, LogEntry, LogFilter, ReviewView, RunView, Scope, TicketView};
use crate::actions::{Shipment, Workspace};
use crate::error::Result;
use crate::model::{Method, MissionState, Plan, RunState, TicketId, TicketState};
use crate::store::Preview;

/// The events that the timeline is drawn from.
const RECENT: usize = 400;

struct Source<'a> {
    workspace: &'a Workspace,
    preview: &'a Preview,
    place: &'a Place,
    /// In the plan's order.
    tickets: Vec<TicketView<'a>>,
}

pub(super) fn facts(workspace: &Workspace, page: &str, place: &Place, chronicle: &Mutex<Chronicle>) -> Result<Facts> {
    let preview = &workspace.preview()?;
    let mut status = workspace.status(preview.mission())?;
    let (tickets, runs) = (std::mem::take(&mut status.tickets), std::mem::take(&mut status.runs));
    let done = tickets.iter().filter(|it| it.state == TicketState::Completed).count();
    let counts = [("total", tickets.len()), ("done", done), ("waiting", status.decisions.len())];
    status.changements.clear();
    status.decisions.truncate(MOST);
    let source = Source { workspace, preview, place, tickets };
    let mut facts = match page {
        "overview" => source.overview(&runs, status.running || !status.leases.is_empty())?,
        "plan" => source.plan()?,
        "ticket" => source.ticket()?,
        "changes" if status.tip.is_none() => Facts::new(),
        "changes" => source.changes()?,
        "review" => source.review()?,
        "history" => source.history(chronicle)?,
        "chat" => source.chat()?,
        "ship" => source.ship(),
        "transcript" => Facts::from([or_obstacle("transcript", workspace.transcript(preview, &place.id))]),
        "delete" => Facts::from([or_obstacle("loss", workspace.widest_loss().map(|it| (it.digest(), it)))]),
        _ => return Err(no_page(page)),
    };
    facts.extend(counts.map(|(name, count)| (name, count.into())));
    facts.insert("status", value(&status));
    Ok(facts)
}

fn or_obstacle(name: &'static str, fact: Result<impl Serialize>) -> (&'static str, Value) {
    fact.map_or_else(|error| ("obstacle", error.describe().into()), |fact| (name, value(&fact)))
}

impl Source<'_> {
    fn log(&self, limit: usize, routine: bool) -> Result<Vec<LogEntry>> {
        LogFilter { ticket: None, limit, routine }.history(self.preview)
    }

    fn view_of(&self, ticket: &TicketId) -> Option<&TicketView<'_>> {
        self.tickets.get(self.preview.mission().revision.graph().position(ticket)?)
    }

    fn overview(&self, runs: &[RunView<'_>], has_a_runner: bool) -> Result<Facts> {
        let (mission, log) = (self.preview.mission(), self.log(RECENT, true)?);
        let cost = Cost { tickets: Vec::new(), ..Cost::of(mission) };
        let worker = |view: &RunView<'_>| {
            let (run, ticket) = (mission.runs.get(view.id)?, value(self.view_of(view.ticket)?));
            let is_working = run.is_working() && has_a_runner;
            Some(context! { run => value(view), ticket, started => value(&run.started), is_working })
        };
        let workers = runs.iter().filter(|it| it.state == RunState::Proposed).filter_map(worker);
        let feed = log.iter().rev().filter(|it| !it.event.change.is_routine()).take(14);
        Ok(Facts::from([
            ("workers", workers.take(MOST).collect()),
            ("nodes", value(&drawing::graph(mission.revision.graph(), &self.tickets))),
            ("lanes", value(&drawing::timeline(mission, &log, jiff::Timestamp::now()))),
            ("feed", value(&Vec::from_iter(feed))),
            ("cap", cost.budget.to_string().into()),
            ("cost", value(&cost)),
        ]))
    }

    fn plan(&self) -> Result<Facts> {
        let mut view = self.workspace.plan(self.preview.mission())?;
        let accepted = self.place.stage.and_then(|stage| self.preview.plan_after(stage).ok());
        let whole = accepted.as_ref().unwrap_or(view.plan);
        let shown = whole.tickets.iter().skip(self.place.from).take(MOST).cloned().collect();
        let part = Plan { tickets: shown, ..whole.clone() };
        let states = BTreeMap::from_iter(part.tickets.iter().filter_map(|it| Some((&it.id, self.view_of(&it.id)?))));
        view.plan = &part;
        view.finished.clear();
        view.gaps.clear();
        Ok(Facts::from([
            ("count", whole.tickets.len().into()),
            ("states", value(&states)),
            ("costs", value(&view.costs())),
            ("terms", value(&view.settings.entries())),
            ("is_past", accepted.is_some().into()),
            ("variables", value(&Vec::from_iter(whole.variables()))),
            ("plan", value(&view)),
        ]))
    }

    fn ticket(&self) -> Result<Facts> {
        let Self { workspace, preview, place, .. } = self;
        let ticket = place.id.parse().ok().and_then(|id| self.view_of(&id)).ok_or_else(|| no_page(&place.id))?;
        let proposed: Vec<_> = preview.mission().proposed_runs(ticket.id).collect();
        let (mut siblings, mut diffs) = (BTreeMap::new(), BTreeMap::new());
        for run in &proposed {
            let scope = Scope { id: Some(run.id.as_str()), repo: None, uncommitted: false };
            diffs.insert(&run.id, workspace.diff(preview.mission(), scope)?);
            if proposed.len() > 1 {
                siblings.insert(&run.id, workspace.sibling(preview, run)?);
            }
        }
        let shown = workspace.show(preview, ticket.id.as_str())?;
        Ok(Facts::from([("shown", value(&shown)), ("siblings", value(&siblings)), ("diffs", value(&diffs))]))
    }

    fn changes(&self) -> Result<Facts> {
        let scope = Scope { id: Some(&*self.place.id).filter(|id| !id.is_empty()), repo: None, uncommitted: false };
        Ok(Facts::from([("diffs", value(&self.workspace.diff(self.preview.mission(), scope)?))]))
    }

    fn review(&self) -> Result<Facts> {
        let (review, artifacts) = (ReviewView::of(self.preview)?, self.workspace.artifacts(self.preview)?);
        Ok(Facts::from([("review", value(&review)), ("artifacts", value(&artifacts))]))
    }

    fn history(&self, chronicle: &Mutex<Chronicle>) -> Result<Facts> {
        let Place { search, from, .. } = self.place;
        if search.is_empty() {
            let all = self.log(from.saturating_add(MOST + 1), false)?;
            return Ok(Facts::from([("entries", value(&Vec::from_iter(all.iter().rev().skip(*from))))]));
        }
        let (words, mut chronicle) = (search.to_lowercase(), chronicle.lock());
        let all = chronicle.of(self.workspace)?.iter().rev();
        let found = all.filter(|it| format!("{} {}", it.summary, it.signature.name()).to_lowercase().contains(&words));
        Ok(Facts::from([("entries", value(&Vec::from_iter(found.skip(*from).take(MOST + 1))))]))
    }

    fn chat(&self) -> Result<Facts> {
        Ok(Facts::from([("turns", value(&self.preview.chats(MOST)?))]))
    }

    fn ship(&self) -> Facts {
        let mission = self.preview.mission();
        let cards = || or_obstacle("cards", self.workspace.cards(mission, &Shipment::by(Method::Merge)));
        Facts::from_iter((mission.state() != MissionState::Completed).then(cards))
    }
}
