//! Plans that other tools keep. Each format is read into items, which [`Imported::from`] makes a plan of.
//!
//! Nothing that is read here ever becomes a command.

pub mod backlog;
pub mod beads;
pub mod checklist;
mod markdown;
mod specs;
mod subtasks;
pub mod task_master;

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::graph::{Fault, Graph};
use super::{Digest, Plan, Requirements, Step, Ticket, TicketId, text};
use crate::error::{Error, FileProblems, Problem, Result};

pub struct File {
    /// What messages and tickets call it.
    pub name: String,
    pub text: String,
}

#[derive(Clone, Default, PartialEq)]
enum Standing {
    #[default]
    Open,
    Finished,
    /// It arrives skipped, and holds back what needs it.
    Deferred,
    /// With why it is no ticket.
    LeftOut(String),
    /// It has this status, which says nothing that is known. It arrives as open.
    Unclear(String),
}

impl Standing {
    fn of(status: &str) -> Self {
        match &*status.trim().to_lowercase().replace(['-', '_'], " ") {
            "done" | "completed" | "closed" => Self::Finished,
            "deferred" => Self::Deferred,
            "cancelled" | "canceled" | "won't do" => Self::LeftOut("cancelled".into()),
            "tombstone" => Self::LeftOut("deleted".into()),
            "pinned" => Self::LeftOut("not work".into()),
            "" | "open" | "pending" | "to do" | "in progress" | "review" | "blocked" | "hooked" => Self::Open,
            _ => Self::Unclear(status.to_owned()),
        }
    }
}

#[derive(Clone, Default)]
struct Item {
    id: String,
    title: String,
    description: String,
    criteria: Vec<String>,
    covers: Vec<String>,
    needs: Vec<String>,
    standing: Standing,
    /// An item that others are part of is their context. It stays a ticket only if it is all that is left to do.
    part_of: Option<String>,
    /// An item with subtasks has work of its own, and stays a ticket.
    subtask_of: Option<String>,
    may_change_nothing: bool,
    is_a_gate: bool,
}

#[derive(Default)]
pub struct Source {
    pub format: &'static str,
    title: String,
    requirements: Requirements,
    items: Vec<Item>,
    notes: Vec<String>,
}

#[derive(Serialize)]
pub struct Imported {
    pub plan: Plan,
    pub finished: Vec<TicketId>,
    pub deferred: Vec<TicketId>,
    /// What could not be carried over.
    #[serde(skip)]
    pub notes: Vec<String>,
}

impl File {
    fn fault(&self, format: &str, at: usize, message: impl Into<String>) -> Error {
        let at = self.text.floor_char_boundary(at);
        let mut error = Error::new(format!("{} cannot be read as {format}", self.name));
        let problems = vec![Problem::new(at..at, message)];
        error.file = Some(Box::new(FileProblems { name: self.name.clone(), text: self.text.clone(), problems }));
        error.help("mend that, and import it again")
    }

    /// `part` is a slice of its text.
    fn json<T: DeserializeOwned>(&self, format: &str, part: &str) -> Result<T> {
        serde_json::from_str(part).map_err(|error| {
            let line: usize = part.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
            let at = part.as_ptr().addr() - self.text.as_ptr().addr() + line + error.column().saturating_sub(1);
            let said = error.to_string();
            self.fault(format, at, said.rsplit_once(" at line ").map_or(&*said, |(cause, _)| cause))
        })
    }
}

/// Those that are not empty, with a blank line between them. Each has a label, which may be empty.
fn paragraphs<'a>(parts: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let parts = parts.into_iter().filter(|(_, words)| !words.trim().is_empty());
    parts.map(|(label, words)| format!("{label}{}", words.trim())).collect::<Vec<_>>().join("\n\n")
}

impl Source {
    fn note(&mut self, what: &str, about: impl IntoIterator<Item = impl AsRef<str>>) {
        let about = text::list(about.into_iter().map(|it| text::headline(it.as_ref())), "and");
        self.notes.extend((!about.is_empty()).then(|| format!("{what}: {about}")));
    }

    /// Gives each item a ticket id of its own. A need of an id that two have means the first.
    fn name_items(&mut self) -> Vec<TicketId> {
        let (mut taken, mut renamed) = (HashSet::new(), Vec::new());
        let mut name = |item: &Item| {
            let id = item.id.parse().ok().filter(|id: &TicketId| taken.insert(id.clone()));
            id.unwrap_or_else(|| {
                let (parent, rest) = item.id.parse().map_or((TicketId::item(), &*item.id), |id| (id, ""));
                let id = TicketId::variant(&parent, rest, |id| taken.insert(id.clone()));
                renamed.push(format!("{} is {id}", item.id));
                id
            })
        };
        let ids = self.items.iter().map(&mut name).collect();
        self.note("renamed, as the id is used twice or cannot name a ticket", renamed);
        ids
    }
}

/// Who is part of whom, by position.
struct Family<'a> {
    items: &'a [Item],
    position: HashMap<&'a str, usize>,
    /// For each item, the nearest first.
    ancestors: Vec<Vec<usize>>,
    /// For each item, those that stand for it: itself, or its parts, or none if it is left out.
    tickets: Vec<Vec<usize>>,
}

impl<'a> Family<'a> {
    const DEEPEST: usize = 8;

    fn new(items: &'a [Item]) -> Self {
        let position: HashMap<_, _> = items.iter().enumerate().rev().map(|(at, item)| (&*item.id, at)).collect();
        let parent = |at: &usize| position.get(items[*at].part_of.as_deref()?).copied();
        let line = |at| std::iter::successors(parent(&at), parent).take(Self::DEEPEST).collect::<Vec<_>>();
        let ancestors: Vec<_> = (0..items.len()).map(|at| Some(line(at)).filter(|it| !it.contains(&at))).collect();
        let ancestors: Vec<_> = ancestors.into_iter().map(Option::unwrap_or_default).collect();
        let kept = || (0..items.len()).filter(|at| !matches!(items[*at].standing, Standing::LeftOut(_)));
        let mut is_context = vec![false; items.len()];
        for (at, whole) in kept().flat_map(|at| ancestors[at].iter().map(move |whole| (at, *whole))) {
            is_context[whole] |=
                items[whole].standing == Standing::Finished || items[at].standing != Standing::Finished;
        }
        let mut tickets = vec![Vec::new(); items.len()];
        for at in kept().filter(|at| !is_context[*at]) {
            let wholes = ancestors[at].iter().filter(|whole| is_context[**whole]);
            wholes.chain([&at]).for_each(|whole| tickets[*whole].push(at));
        }
        Self { items, position, ancestors, tickets }
    }

    fn is_a_ticket(&self, at: usize) -> bool {
        self.tickets[at] == [at]
    }

    /// What it and its wholes need. `lost` gets the needs that name no ticket.
    fn needs(&self, at: usize, lost: &mut Vec<String>) -> Vec<usize> {
        let mut needs = indexmap::IndexSet::new();
        for owner in [at].iter().chain(&self.ancestors[at]).map(|owner| &self.items[*owner]) {
            for need in &owner.needs {
                match self.position.get(&**need).filter(|it| !self.tickets[**it].is_empty()) {
                    Some(need) if self.ancestors[at].contains(need) => {}
                    Some(need) => needs.extend(&self.tickets[*need]),
                    None => lost.push(format!("{} needs {need}", owner.id)),
                }
            }
        }
        needs.into_iter().collect()
    }

    fn description(&self, at: usize) -> String {
        let wholes = self.ancestors[at].iter().map(|whole| &self.items[*whole]);
        let wholes: Vec<_> = wholes.map(|it| format!("{}, \"{}\". {}", it.id, it.title, it.description)).collect();
        paragraphs(
            [("", &*self.items[at].description)].into_iter().chain(wholes.iter().map(|it| ("It is part of ", &**it))),
        )
    }
}

/// Drops the need that closes each circle, and gives those.
fn break_circles(tickets: &mut [Ticket]) -> Vec<String> {
    let mut dropped = Vec::new();
    while let Err(faults) = Graph::new(tickets) {
        for fault in faults {
            let Fault::Cycle(circle) = fault else { unreachable!("ids are distinct, and each need names one") };
            let (first, last) = (tickets[circle[0]].id.clone(), &mut tickets[circle[circle.len() - 1]]);
            last.needs.retain(|need| *need != first);
            dropped.push(format!("{} needs {first}", last.id));
        }
    }
    dropped
}

impl Imported {
    /// `name` is what messages call the source.
    pub fn from(name: &str, mut source: Source) -> Result<Self> {
        if source.items.len() > Plan::MOST_TICKETS {
            let (has, most) = (source.items.len(), Plan::MOST_TICKETS);
            return Err(Error::new(format!("{name} has {has} items, and a mission {most} at most")).help("split it"));
        }
        subtasks::tie(&mut source.items);
        let (ids, items) = (source.name_items(), std::mem::take(&mut source.items));
        let family = Family::new(&items);
        let known: HashSet<_> = source.requirements.criteria.iter().map(|it| it.id.clone()).collect();
        let (mut tickets, mut lost, mut unknown) = (Vec::new(), Vec::new(), indexmap::IndexSet::new());
        let kept = || items.iter().enumerate().filter(|(at, _)| family.is_a_ticket(*at));
        for (at, item) in kept() {
            let (covers, others) =
                indexmap::IndexSet::<_>::from_iter(item.covers.clone()).into_iter().partition(|id| known.contains(id));
            unknown.extend::<Vec<_>>(others);
            let title = Some(item.title.trim()).filter(|it| !it.is_empty()).unwrap_or(&item.id).to_owned();
            let steps = item.is_a_gate.then(|| vec![Step::Agent(title.clone()), Step::Gate(title.clone())]);
            tickets.push(Ticket {
                title,
                description: family.description(at),
                needs: family.needs(at, &mut lost).into_iter().map(|need| ids[need].clone()).collect(),
                criteria: item.criteria.clone(),
                covers,
                steps: steps.unwrap_or_default(),
                allow_empty: item.may_change_nothing || item.is_a_gate,
                ..Ticket::named(ids[at].clone())
            });
        }
        let mut left_out = indexmap::IndexMap::<_, Vec<_>>::new();
        for (_, item) in items.iter().enumerate().filter(|(at, _)| !family.is_a_ticket(*at)) {
            let why = if let Standing::LeftOut(why) = &item.standing { why } else { "only context for its parts" };
            left_out.entry(why).or_default().push(&item.id);
        }
        left_out.into_iter().for_each(|(why, ids)| source.note(&format!("no ticket, as it is {why}"), ids));
        let unclear = |item: &Item| {
            if let Standing::Unclear(status) = &item.standing { Some(format!("\"{status}\"")) } else { None }
        };
        source.note(
            "statuses that are taken for unfinished",
            indexmap::IndexSet::<_>::from_iter(items.iter().filter_map(unclear)),
        );
        lost.dedup();
        source.note("dropped, as there is no such ticket", lost);
        source.note("dropped, as it closes a circle of needs", break_circles(&mut tickets));
        source.note("named as requirements, and not found", unknown);
        if tickets.is_empty() {
            let error = Error::new(format!("{name} has no task, read as {}", source.format));
            return Err(error.help(
                source.notes.into_iter().chain(["name another file or folder".into()]).collect::<Vec<_>>().join("\n"),
            ));
        }
        let those =
            |standing| kept().filter(|(_, it)| it.standing == standing).map(|(at, _)| ids[at].clone()).collect();
        let (finished, deferred): (_, Vec<_>) = (those(Standing::Finished), those(Standing::Deferred));
        source.note("deferred, so skipped until you `retry` it", &deferred);
        let plan = Plan {
            title: text::headline(&source.title),
            requirements: source.requirements,
            tickets,
            ..Plan::default()
        };
        Ok(Self { plan, finished, deferred, notes: source.notes })
    }

    pub fn digest(&self) -> Digest {
        Digest::of(serde_json::to_vec(self).expect("a plan has only text for keys"))
    }
}
