//! The pack: a mission's context as one document. The same state always gives the same bytes.

use minijinja::Environment;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use serde_json::json;

use super::{Criterion, Mission, Ticket};
use crate::error::{Context, Result};

/// Fills in a template. The values stay text, whatever they hold.
pub fn render(name: &str, template: &str, values: &serde_json::Value) -> Result<String> {
    let mut templates = Environment::new();
    let syntax = SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build();
    templates.set_syntax(syntax.expect("the default delimiters are valid"));
    templates.render_named_str(name, template, Serde(values)).context("could not fill in a prompt")
}

impl Mission {
    /// The whole of it, or only what one ticket needs, which does not grow with the others.
    pub fn pack(&self, only: Option<&Ticket>) -> String {
        let revision = if only.is_some() { self.in_force() } else { &self.revision };
        let (plan, head) = (revision.plan(), &self.head);
        let is_wanted = |criterion: &&Criterion| only.is_none_or(|ticket| ticket.covers.contains(&criterion.id));
        let tickets: Vec<&Ticket> = match only {
            Some(ticket) => ticket.needs.iter().filter_map(|need| revision.ticket(need)).collect(),
            None => plan.tickets.iter().collect(),
        };
        let line = |ticket: &Ticket| json!({ "id": ticket.id, "title": ticket.headline(), "repo": ticket.repo.aside(), "state": self.ticket_state(&ticket.id) });
        let values = json!({
            "is_for_a_ticket": only.is_some(),
            "title": plan.title,
            "goal": plan.goal,
            "problem": plan.requirements.problem,
            "out_of_scope": plan.requirements.out_of_scope,
            "criteria": plan.requirements.criteria.iter().filter(is_wanted).collect::<Vec<_>>(),
            "answers": head.planning.answers.iter().filter(|it| it.allowed.is_none()).collect::<Vec<_>>(),
            "tickets": tickets.into_iter().map(line).collect::<Vec<_>>(),
            "settings": revision.settings().entries(),
            "waived": head.waived.iter().map(|check| &check.name).collect::<Vec<_>>(),
            "branch": head.id.branch(),
            "tips": Some(self.tips()).filter(|tips| !tips.0.is_empty()).map(|tips| tips.to_string()),
            "findings": self.findings_in_order().into_iter().filter(|_| only.is_none()).collect::<Vec<_>>(),
        });
        render("pack", include_str!("pack.md"), &values).expect("the built-in template is valid")
    }
}
