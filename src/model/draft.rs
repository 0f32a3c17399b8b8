//! Reads what the lead wrote, and finds all that is wrong with it, so that one more try can mend it.

use schemars::JsonSchema;
use serde::Deserialize;

use super::document::{self, Findings, Syntax};
use super::{Budget, Part, Plan, RepoName, Requirements, Strategy, Ticket, plan_file, text};
use crate::error::Result;

pub(super) const NAME: &str = "$MISSION_OUTPUT";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RequirementsDraft {
    title: Option<String>,
    /// The problem, the scope and the criteria.
    requirements: Requirements,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TicketsDraft {
    strategy: Option<Strategy>,
    #[schemars(range(min = 1, max = Plan::MOST_PARALLEL))]
    parallelism: Option<usize>,
    reason: Option<String>,
    budget: Option<Budget>,
    /// The units of work.
    #[schemars(length(min = 1, max = Plan::MOST_TICKETS))]
    tickets: Vec<Ticket>,
}

/// What a draft is held to.
pub struct Standard<'a> {
    /// The names that a ticket's `worker` may have.
    pub workers: &'a [&'a str],
    /// The other repositories that it may name.
    pub repos: &'a [&'a RepoName],
    /// Whether to send back a draft that could run, but leaves something unproved. Otherwise the gate points that out.
    pub is_strict: bool,
}

impl Standard<'_> {
    fn check_repo(&self, repo: &RepoName, path: &str, findings: &mut Findings) {
        if !repo.is_home() && !self.repos.contains(&repo) {
            let known = self.repos.iter().copied().chain([RepoName::home()]);
            findings.add(path, format!("there is no repository `{repo}`"), text::suggest(repo.as_str(), known));
        }
    }
}

impl Plan {
    /// This plan, with the part that the lead has drafted.
    pub fn with_draft(&self, part: Part, bytes: &[u8], standard: &Standard<'_>) -> Result<Self> {
        match part {
            Part::Requirements => {
                let check = |draft: &RequirementsDraft, findings: &mut Findings| {
                    plan_file::check_criteria(&draft.requirements, findings);
                    for (at, criterion) in draft.requirements.criteria.iter().enumerate() {
                        standard.check_repo(&criterion.repo, &format!("requirements/criteria/{at}/repo"), findings);
                    }
                    if draft.requirements == Requirements::default()
                        || standard.is_strict && draft.requirements.criteria.is_empty()
                    {
                        findings.add_unless_pruned(
                            "requirements",
                            "there is no criterion".into(),
                            "say what must hold in `criteria`",
                        );
                    }
                };
                Ok(self.with_requirements(document::read(Syntax::Yaml, "draft", NAME, bytes, check)?))
            }
            Part::Tickets => {
                let check = |draft: &TicketsDraft, findings: &mut Findings| {
                    check_tickets(&self.with_tickets(draft), standard, findings)
                };
                Ok(self.with_tickets(&document::read(Syntax::Yaml, "draft", NAME, bytes, check)?))
            }
        }
    }

    fn with_requirements(&self, RequirementsDraft { title, requirements }: RequirementsDraft) -> Self {
        let mut plan = Self { title: title.unwrap_or_else(|| self.title.clone()), requirements, ..self.clone() };
        for ticket in &mut plan.tickets {
            ticket.keep_covering(&plan.requirements);
        }
        plan
    }

    /// A cap from before the first draft is a person's own, and stands. A later change to one shows as a difference.
    fn with_tickets(&self, draft: &TicketsDraft) -> Self {
        let proposed = draft.budget.unwrap_or_default();
        Self {
            strategy: draft.strategy.unwrap_or(self.strategy),
            parallelism: draft.parallelism.or(self.parallelism),
            reason: draft.reason.clone().unwrap_or_default(),
            budget: if self.tickets.is_empty() { self.budget.or(proposed) } else { proposed.or(self.budget) },
            tickets: draft.tickets.clone(),
            ..self.clone()
        }
    }
}

fn check_tickets(plan: &Plan, standard: &Standard<'_>, findings: &mut Findings) {
    plan_file::check_tickets(plan, findings);
    for (at, ticket) in plan.tickets.iter().enumerate() {
        if let Some(name) = ticket.worker.as_ref().filter(|name| !standard.workers.contains(&name.as_str())) {
            findings.add(
                &format!("tickets/{at}/worker"),
                format!("there is no worker `{name}`"),
                text::suggest(name, standard.workers),
            );
        }
        standard.check_repo(&ticket.repo, &format!("tickets/{at}/repo"), findings);
        if standard.is_strict && ticket.verify.is_empty() {
            let message = format!("ticket `{}` has no `verify`", ticket.id);
            findings.add_unless_pruned(
                &format!("tickets/{at}"),
                message,
                "give a command that fails until its work is done",
            );
        }
    }
    let is_covered = |id: &String| plan.tickets.iter().any(|ticket| ticket.covers.contains(id));
    for criterion in plan.requirements.criteria.iter().filter(|it| standard.is_strict && !is_covered(&it.id)) {
        findings.add(
            "tickets",
            format!("no ticket covers criterion `{}`", criterion.id),
            "name it in a ticket's `covers`",
        );
    }
}
