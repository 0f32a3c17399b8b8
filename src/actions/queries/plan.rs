//! What the plan gate shows.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::actions::{SettingsChange, Workspace};
use crate::error::Result;
use crate::model::{
    Comment, Digest, Frozen, Gap, Mission, MissionId, Part, Plan, PlanDifference, Revision, Stage, TicketId, Verdict,
    Worker, text,
};

#[derive(Serialize)]
pub struct PlanView<'a> {
    pub id: &'a MissionId,
    pub base: &'a str,
    #[serde(flatten)]
    pub plan: &'a Plan,
    pub settings: &'a Frozen,
    /// What an approval names.
    pub digest: &'a Digest,
    /// Only while it holds.
    pub approval: Option<&'a Verdict<Digest>>,
    /// In model tokens, of the tickets that have one.
    pub estimate: Option<u64>,
    /// The same in dollars, at the mean price of what the mission has used so far.
    pub estimate_usd: Option<f64>,
    /// In tokens. It holds unless the plan caps tokens, or caps dollars and every price is known.
    pub default_cap: Option<u64>,
    /// About how many lanes its steps will use at once.
    pub lanes: usize,
    /// What the lead is drafting or has yet to, if anything.
    pub drafting: Option<Part>,
    pub stage: Stage,
    /// Whether `difference` is from an earlier draft, and not from the approved plan.
    #[serde(skip)]
    pub is_redrafted: bool,
    /// From the approved plan or the last draft, while this one waits for approval.
    pub difference: Option<PlanDifference>,
    /// The tickets that are done, and will not run again.
    pub finished: BTreeSet<&'a TicketId>,
    pub comments: Vec<&'a Comment>,
    pub gaps: Vec<Gap>,
    /// The name and the program of each worker that the tickets use today.
    pub workers: Vec<(String, String)>,
    /// What this clone's settings allow jobs beyond the default, as a label and its entries.
    pub sandbox: Vec<(String, String)>,
    /// The gaps in words, and whatever would keep `run` from starting.
    pub warnings: Vec<String>,
    pub settings_change: Option<SettingsChange>,
    /// The digest once `approve` has adopted the changed settings.
    pub digest_with_change: Option<Digest>,
}

impl PlanView<'_> {
    /// The estimate and the budget in words, each empty if there is none.
    pub fn costs(&self) -> [(&'static str, String); 2] {
        let dollars = self.estimate_usd.map(|usd| format!(" (about {} at the rate so far)", text::dollars(usd)));
        let (dollars, lanes, budget) = (dollars.unwrap_or_default(), text::count(self.lanes, "lane"), self.plan.budget);
        let estimate = self.estimate.map(|it| format!("{}{dollars}, with steps in {lanes} at once", text::tokens(it)));
        let budget = match self.default_cap.filter(|_| budget.tokens.is_none()).map(text::tokens) {
            Some(cap) if budget.usd.is_some() => format!("{budget}, and {cap} once a price is unknown"),
            Some(cap) => format!("{cap} (the default)"),
            None => budget.to_string(),
        };
        [("estimate", estimate.unwrap_or_default()), ("budget", budget)]
    }
}

impl Workspace {
    pub fn plan<'a>(&self, mission: &'a Mission) -> Result<PlanView<'a>> {
        let revision = &mission.revision;
        let settings = self.settings()?;
        let mut warnings = revision.warnings();
        let (mut workers, mut missing) = (Vec::new(), None);
        for ticket in revision.tickets().iter().filter(|ticket| ticket.last_worker_step().is_some()) {
            match settings.worker(ticket).map(|worker| {
                (worker.name.to_owned(), Worker { model: worker.model.filter(|_| ticket.model.is_none()), ..worker })
            }) {
                Ok((name, _)) if workers.iter().any(|(known, _)| *known == name) => {}
                Ok((name, worker)) => workers.push((name, worker.describe())),
                Err(error) => drop(missing.get_or_insert(error)),
            }
        }
        match settings.reviewer(revision.plan()) {
            Ok(reviewer) => workers.extend(reviewer.map(|it| (format!("{}, the reviewer", it.name), it.describe()))),
            Err(error) => drop(missing.get_or_insert(error)),
        }
        warnings.extend(missing.map(|error| format!("{}; {}", error.message, error.help.unwrap_or_default())));
        warnings.extend((!settings.is_sandboxed()).then(|| "the settings turn the sandbox off".to_owned()));
        let settings_change = self.settings_change(mission)?;
        let changed = settings_change
            .as_ref()
            .map(|change| Revision::new(revision.plan().clone(), change.now.clone()))
            .transpose()?;
        Ok(PlanView {
            id: mission.id(),
            base: &mission.home().base,
            plan: revision.plan(),
            settings: revision.settings(),
            digest: revision.digest(),
            approval: mission.head.approval.as_ref().filter(|_| mission.is_approved()),
            estimate: revision.estimate(),
            estimate_usd: revision.estimate().and_then(|tokens| mission.head.usage.price_of(tokens)),
            default_cap: revision.default_cap(),
            lanes: revision.width(),
            drafting: mission.request().map(|request| request.part),
            stage: mission.head.stage,
            is_redrafted: mission.superseded.is_none(),
            difference: mission
                .superseded
                .as_ref()
                .or(mission.previous.as_ref())
                .map(|old| mission.difference_from(old)),
            finished: mission.completed_tickets().map(|ticket| &ticket.id).collect(),
            comments: mission.comments_on(|_| true),
            gaps: revision.gaps(),
            workers,
            sandbox: settings
                .sandbox
                .list_allowances()
                .map(|(key, entries)| (format!("sandbox.{key}"), entries.join(" ")))
                .collect(),
            warnings,
            settings_change,
            digest_with_change: changed.map(|revision| revision.digest().clone()),
        })
    }
}
