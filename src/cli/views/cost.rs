//! `cost`: what was spent, beside the estimates and the caps.

use crate::actions::queries::Cost;
use crate::cli::page::{Page, Tone, widest};
use crate::model::{Budget, Usage, text};

fn row(name: &str, usage: Usage, estimate: Option<u64>, cap: Budget) -> [String; 5] {
    let is_unspent = usage == Usage::default();
    let (tokens, dollars) = (text::number(usage.tokens), usage.dollars().unwrap_or("unknown".into()));
    let estimate = estimate.map(text::number).unwrap_or_default();
    [name.to_owned(), tokens, estimate, if is_unspent { String::new() } else { dollars }, cap.to_string()]
}

pub fn draw(page: &mut Page, cost: &Cost<'_>) {
    let none = Budget::default();
    let role = |name, usage| (usage != Usage::default()).then(|| row(name, usage, None, none));
    let tickets = cost.tickets.iter().map(|it| row(it.id.as_str(), it.usage, it.estimate, it.budget));
    let workers = cost
        .workers
        .iter()
        .map(|it| row(if it.name.is_empty() { "(run: steps)" } else { it.name }, it.usage, None, none));
    let groups: [(Tone, Vec<_>); 5] = [
        (Tone::Quiet, vec![["ticket", "tokens", "estimate", "cost", "cap"].map(str::to_owned)]),
        (
            Tone::Plain,
            role("(lead)", cost.lead).into_iter().chain(tickets).chain(role("(reviewer)", cost.reviewer)).collect(),
        ),
        (Tone::Strong, vec![row("mission", cost.usage, cost.estimate, cost.budget)]),
        (
            Tone::Quiet,
            cost.workers
                .iter()
                .take(1)
                .flat_map(|_| [[""; 5], ["worker", "", "", "", ""]])
                .map(|row| row.map(str::to_owned))
                .collect(),
        ),
        (Tone::Plain, workers.collect()),
    ];
    let width = |column: usize| widest(groups.iter().flat_map(|(_, rows)| rows).map(|row| &row[column]));
    let widths = [0, 1, 2, 3].map(width);
    for (tone, rows) in &groups {
        for [name, tokens, estimate, dollars, cap] in rows {
            page.cell(*tone, name, widths[0]).cell(*tone, format!("{tokens:>0$}", widths[1]), 0);
            page.cell(*tone, format!("{estimate:>0$}", widths[2]), 0).cell(*tone, dollars, widths[3]).line(*tone, cap);
        }
    }
    if cost.budget != none {
        page.gap().line(Tone::Plain, format!("{:.0}% of the mission's cap is spent.", cost.share * 100.0));
    }
    if cost.usage.unpriced > 0 {
        page.warning(&format!(
            "the price of {} is unknown; `prices` in the settings adds a model's",
            text::tokens(cost.usage.unpriced)
        ));
    }
    if cost.usage.notional > 0.0 {
        page.line(Tone::Quiet, "Notional dollars are what a subscription's calls would have cost at list price.");
    }
}
