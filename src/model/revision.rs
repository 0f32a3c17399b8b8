//! One version of a plan together with its frozen settings: the thing that an approval names.

use std::collections::HashSet;
use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::plan::is_default;
use super::{Check, CheckSetting, Digest, Frozen, Graph, Plan, RepoName, Ticket, TicketId, text};
use crate::error::{Error, Result};

/// A plan whose tickets are known to form a graph.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "Content")]
pub struct Revision {
    content: Content,
    graph: Graph,
    digest: Digest,
    default_cap: Option<u64>,
}

impl Serialize for Revision {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.content.serialize(serializer)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Content {
    plan: Plan,
    #[serde(default, skip_serializing_if = "is_default")]
    settings: Frozen,
}

/// Something that the plan promises and nothing will prove.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "kind", content = "id", rename_all = "snake_case")]
pub enum Gap {
    UncoveredCriterion(String),
    UncheckedTicket(TicketId),
}

impl TryFrom<Content> for Revision {
    type Error = Error;

    fn try_from(content: Content) -> Result<Self> {
        let graph = Graph::new(&content.plan.tickets)
            .map_err(|_| Error::new("the plan has a duplicate ticket, or a missing or circular need"))?;
        let digest = Digest::of(serde_json::to_vec(&content).expect("a plan has only text for keys"));
        Ok(Self { default_cap: content.plan.default_cap(), content, graph, digest })
    }
}

impl Revision {
    /// Of the other repositories in `settings`, it keeps those that the plan names.
    pub fn new(plan: Plan, mut settings: Frozen) -> Result<Self> {
        let named: HashSet<&RepoName> = plan.repos().collect();
        if let Some(unknown) = plan.repos().find(|name| !settings.repos.contains_key(name)) {
            return Err(Error::new(format!("the plan names the repository `{unknown}`, which the settings do not")));
        }
        settings.repos.retain(|name, _| named.contains(name));
        Content { plan, settings }.try_into()
    }

    pub fn plan(&self) -> &Plan {
        &self.content.plan
    }

    pub fn settings(&self) -> &Frozen {
        &self.content.settings
    }

    pub fn settings_of(&self, repo: &RepoName) -> &Frozen {
        static NONE: LazyLock<Frozen> = LazyLock::new(Frozen::default);
        match self.settings().repos.get(repo) {
            Some(neighbour) => &neighbour.settings,
            None if repo.is_home() => self.settings(),
            None => &NONE,
        }
    }

    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The SHA-256 of the plan and the settings, written as compact JSON.
    pub fn digest(&self) -> &Digest {
        &self.digest
    }

    /// In tokens, for a plan with workers that sets no such cap itself.
    pub fn default_cap(&self) -> Option<u64> {
        self.default_cap
    }

    pub fn tickets(&self) -> &[Ticket] {
        &self.plan().tickets
    }

    pub fn ticket(&self, id: &TicketId) -> Option<&Ticket> {
        self.graph.position(id).map(|at| &self.tickets()[at])
    }

    /// Returns the `checks` of the settings of `repo`.
    pub(super) fn get_shared_checks(&self, repo: &RepoName) -> Vec<Check> {
        named("check", &self.settings_of(repo).checks, repo).collect()
    }

    /// What a run of this ticket must pass to land. Its own checks come first, as the narrowest.
    pub(super) fn checks_for(&self, ticket: &Ticket, counts: &dyn Fn(&Check) -> bool) -> Vec<Check> {
        let shared = self.get_shared_checks(&ticket.repo);
        let is_covered =
            |own: &Check| shared.iter().any(|check| check.command == own.command && check.is_unconditional());
        let own = verify(ticket).filter(|own| !is_covered(own));
        distinct(own.chain(shared.iter().cloned()).filter(counts))
    }

    /// What the final tree must pass, given the tickets that are in it.
    pub(super) fn validation_of<'a>(
        &self,
        completed: impl Iterator<Item = &'a Ticket>,
        counts: &dyn Fn(&Check) -> bool,
    ) -> Vec<Check> {
        let criteria = self.plan().requirements.criteria.iter().filter_map(|criterion| {
            let name = format!("criterion {}", criterion.id);
            Some(Check {
                criterion: Some(criterion.id.clone()),
                ..Check::new(name, criterion.check.as_ref()?, &criterion.repo)
            })
        });
        let shared = [RepoName::home()].into_iter().chain(self.settings().repos.keys()).flat_map(|repo| {
            let settings = self.settings_of(repo);
            named("check", &settings.checks, repo).chain(named("validation", &settings.validation, repo))
        });
        distinct(shared.chain(criteria).chain(completed.flat_map(verify)).filter(counts))
    }

    /// Whether no required command stands between this ticket's work and the review.
    pub fn is_unchecked(&self, ticket: &Ticket) -> bool {
        let criteria = &self.plan().requirements.criteria;
        let settings = self.settings_of(&ticket.repo);
        ticket.verify.is_empty()
            && settings.checks.values().chain(settings.validation.values()).all(|check| check.to_options().optional)
            && !criteria.iter().any(|criterion| criterion.check.is_some() && ticket.covers.contains(&criterion.id))
    }

    /// The tokens that the tickets with an estimate are expected to take, siblings included.
    pub fn estimate(&self) -> Option<u64> {
        self.tickets().iter().filter_map(Ticket::expected_tokens).reduce(u64::saturating_add)
    }

    /// About how many steps will run at once: the widest level of the graph, up to the cap.
    pub fn width(&self) -> usize {
        let mut widths = vec![0; self.tickets().len()];
        self.tickets()
            .iter()
            .zip(&self.graph.level)
            .for_each(|(ticket, level)| widths[*level] += ticket.candidates() as usize);
        widths.into_iter().max().unwrap_or(0).min(self.plan().cap(None))
    }

    /// None until there are tickets.
    pub fn gaps(&self) -> Vec<Gap> {
        if self.tickets().is_empty() {
            return Vec::new();
        }
        let covered: HashSet<&String> = self.tickets().iter().flat_map(|ticket| &ticket.covers).collect();
        let uncovered = self.plan().requirements.criteria.iter().filter(|criterion| !covered.contains(&criterion.id));
        let unchecked = self.tickets().iter().filter(|ticket| self.is_unchecked(ticket));
        uncovered
            .map(|criterion| Gap::UncoveredCriterion(criterion.id.clone()))
            .chain(unchecked.map(|ticket| Gap::UncheckedTicket(ticket.id.clone())))
            .collect()
    }

    /// The gaps, in a sentence for each kind.
    pub fn warnings(&self) -> Vec<String> {
        let (mut criteria, mut tickets) = (Vec::new(), Vec::new());
        for gap in self.gaps() {
            match gap {
                Gap::UncoveredCriterion(id) => criteria.push(id),
                Gap::UncheckedTicket(id) => tickets.push(id.to_string()),
            }
        }
        [
            ("no ticket covers criterion", criteria, "name it in a ticket's `covers`"),
            ("nothing checks ticket", tickets, "add a `verify`, or its work lands unverified"),
        ]
        .into_iter()
        .filter(|(_, ids, _)| !ids.is_empty())
        .map(|(gap, ids, remedy)| format!("{gap} {}; {remedy}", text::list(ids, "or")))
        .collect()
    }
}

/// Ten tickets that all say `verify: npm test` need one run. But the same words can mean a different
/// test for each through `$MISSION_TICKET`, in the command or in a script that it names.
fn verify(ticket: &Ticket) -> impl Iterator<Item = Check> {
    let names_a_file = |word: &str| {
        word.contains('/') || word.rsplit_once('.').is_some_and(|(_, end)| end.starts_with(char::is_alphabetic))
    };
    ticket.verify.iter().map(move |command| {
        let is_its_own =
            ticket.item.is_some() || command.contains("MISSION_") || command.split_whitespace().any(names_a_file);
        let check = Check::new(format!("verify {}", ticket.id), command, &ticket.repo);
        let key = if is_its_own { format!("{}: {command}", ticket.id) } else { check.key.clone() };
        Check { key, ticket: Some(ticket.id.clone()), ..check }
    })
}

fn named(kind: &str, table: &IndexMap<String, CheckSetting>, repo: &RepoName) -> impl Iterator<Item = Check> {
    table
        .iter()
        .map(move |(name, setting)| Check::from_setting(format!("{kind} {name}{}", repo.aside()), setting, repo))
}

/// Merges checks that have the same key.
fn distinct(checks: impl Iterator<Item = Check>) -> Vec<Check> {
    let mut seen: IndexMap<_, Check> = IndexMap::new();
    for check in checks {
        seen.entry(check.key.clone()).and_modify(|first| first.merge_duplicate(&check)).or_insert(check);
    }
    seen.into_values().collect()
}
