//! The plan as the gate shows it: every word that the approval will cover.

use crate::actions::queries::PlanView;
use crate::cli::page::{Page, Tone, widest};
use crate::model::{Effect, PlanDifference, Requirements, Stage, Step, Ticket, text};

pub fn draw(page: &mut Page, view: &PlanView<'_>) {
    let plan = view.plan;
    page.put(Tone::Strong, view.id).plain("  ").line(Tone::Plain, plan.title.trim());
    let tickets =
        format!("{} · {}, {} at a time · ", text::count(plan.tickets.len(), "ticket"), plan.strategy, plan.cap(None));
    page.line(Tone::Quiet, format!("{}ships to {}", if plan.tickets.is_empty() { "" } else { &tickets }, view.base));
    let mut terms: Vec<_> = plan.variables().map(|(name, value)| (format!("${name}"), value.to_owned())).collect();
    terms.push(("goal".into(), if plan.goal == plan.title { String::new() } else { plan.goal.clone() }));
    terms.push(("strategy".into(), plan.reason.clone()));
    terms.push(("accept".into(), plan.accept.map(|accept| accept.to_string()).unwrap_or_default()));
    terms.push(("gate after".into(), text::list(&plan.gates, "and")));
    terms.push(("tools".into(), text::list(&plan.tools, "and")));
    terms.extend(view.costs().map(|(label, words)| (label.into(), words)));
    fields(page, "  ", &terms, widest(terms.iter().filter(|(_, value)| !value.is_empty()).map(|(label, _)| label)));
    requirements(page, &plan.requirements);
    if !plan.tickets.is_empty() {
        let are_stale = view.stage == Stage::Requirements;
        page.gap().line(Tone::Strong, if are_stale { "Tickets, which the lead will draft again" } else { "Tickets" });
    }
    for each in &plan.tickets {
        page.plain("  ").put(Tone::Command, &each.id).plain("  ");
        page.put(Tone::Good, if view.finished.contains(&each.id) { "✓ finished  " } else { "" })
            .line(Tone::Plain, each.title.trim());
        ticket(page, "    ", each);
    }
    let workers = view.workers.iter().map(|(name, command)| (format!("worker {name}"), command.clone()));
    let settings: Vec<_> = view.settings.entries().into_iter().chain(workers).chain(view.sandbox.clone()).collect();
    if !settings.is_empty() {
        page.gap().line(Tone::Strong, "Settings");
        fields(page, "  ", &settings, widest(settings.iter().map(|(label, _)| label)));
    }
    if !view.comments.is_empty() {
        super::comments(page.gap().line(Tone::Strong, "Comments"), "  ", &view.comments);
    }
    if let Some(changes) = &view.difference {
        let since = if view.is_redrafted { "Since the last draft" } else { "Since the last approval" };
        difference(page.gap().line(Tone::Strong, since), changes);
    }
    verdict(page.gap(), view);
}

/// What has changed, and what approving it does to each ticket.
pub fn difference(page: &mut Page, difference: &PlanDifference) {
    page.patch(&difference.patch).gap();
    let width = widest(difference.tickets.iter().map(|ticket| &ticket.id));
    for ticket in &difference.tickets {
        let (tone, words) = match ticket.effect {
            Effect::Added => (Tone::Good, "is new"),
            Effect::Removed => (Tone::Warning, "is removed; any work on it stays on its run's branch"),
            Effect::Changed => (Tone::Plain, "has changed, and has not started"),
            Effect::Reset => (Tone::Warning, "is reset and starts again; its work so far stays on its run's branch"),
            Effect::Kept => (Tone::Plain, "has changed, but is finished and stays so; `retry` would run it again"),
        };
        page.plain("  ").cell(Tone::Command, &ticket.id, width).line(tone, words);
    }
}

/// The warnings, and the digest that an approval names.
pub fn verdict(page: &mut Page, view: &PlanView<'_>) {
    for warning in &view.warnings {
        page.warning(warning);
    }
    match (view.drafting, view.approval) {
        (Some(part), _) => page.line(Tone::Quiet, format!("the lead has yet to draft the {part}")),
        (_, Some(approval)) => {
            page.line(Tone::Quiet, format!("plan {} was approved by {}", view.digest, approval.signature.by))
        }
        _ => page.line(Tone::Quiet, format!("plan {} waits for approval", view.digest)),
    };
    if let (Some(change), Some(digest)) = (&view.settings_change, &view.digest_with_change) {
        page.warning(&format!("the settings have changed; approving adopts them, as plan {}:", digest.short()));
        super::settings_change(page, change);
    }
}

fn requirements(page: &mut Page, requirements: &Requirements) {
    if !requirements.problem.is_empty() {
        page.gap().line(Tone::Strong, "Problem").labelled(Tone::Plain, "  ", &requirements.problem);
    }
    if !requirements.out_of_scope.is_empty() {
        page.gap().line(Tone::Strong, "Out of scope").labelled(
            Tone::Plain,
            "  ",
            &requirements.out_of_scope.join("\n"),
        );
    }
    if !requirements.criteria.is_empty() {
        page.gap().line(Tone::Strong, "Criteria");
    }
    for criterion in &requirements.criteria {
        page.labelled(Tone::Command, &format!("  {}  ", criterion.id), &criterion.text);
        if let Some(check) = &criterion.check {
            let repo = if criterion.repo.is_home() { String::new() } else { criterion.repo.to_string() };
            fields(page, "    ", &[("check", check.clone()), ("repo", repo)], LABELS);
        }
    }
}

const LABELS: usize = "criterion".len();

/// Everything but its id and title.
pub fn ticket(page: &mut Page, indent: &str, ticket: &Ticket) {
    let Ticket {
        id: _,
        title: _,
        description,
        needs,
        covers,
        criteria,
        worker,
        model,
        tools,
        paths,
        estimate,
        run,
        steps,
        verify,
        allow_empty,
        accept,
        candidates,
        budget,
        for_each: _,
        item,
        repo,
        merges,
    } = ticket;
    if !description.is_empty() {
        page.labelled(Tone::Plain, indent, description);
    }
    let needs: Vec<&str> = needs.iter().map(AsRef::as_ref).collect();
    let mut entries = vec![("needs", needs.join(", ")), ("covers", covers.join(", ")), ("paths", paths.join(", "))];
    entries.extend((!repo.is_home()).then(|| ("repo", repo.to_string())));
    entries.extend(merges.iter().map(|commit| ("merges", commit.to_string())));
    entries.extend(criteria.iter().map(|text| ("criterion", text.clone())));
    entries.extend(worker.iter().map(|name| ("worker", name.clone())));
    entries.extend(model.iter().map(|name| ("model", name.clone())));
    entries.push(("tools", text::list(tools, "and")));
    entries.extend(estimate.map(|estimate| ("estimate", text::tokens(estimate.tokens))));
    entries.extend(run.iter().map(|command| ("run", command.clone())));
    entries.extend(steps.iter().map(|step| match step {
        Step::Agent(text) => ("agent", text.clone()),
        Step::Run(command) => ("run", command.clone()),
        Step::Gate(text) => ("gate", text.clone()),
    }));
    entries.extend(verify.iter().map(|command| ("verify", command.clone())));
    entries.extend(allow_empty.then(|| ("may", "change nothing".to_owned())));
    entries.extend(item.iter().map(|item| ("item", item.clone())));
    entries.extend(candidates.map(|count| ("siblings", format!("{count} runs to choose from"))));
    entries.extend(accept.map(|accept| ("accept", accept.to_string())));
    entries.push(("budget", budget.to_string()));
    fields(page, indent, &entries, LABELS);
}

fn fields(page: &mut Page, indent: &str, entries: &[(impl AsRef<str>, String)], width: usize) {
    for (label, value) in entries.iter().filter(|(_, value)| !value.is_empty()) {
        page.labelled(Tone::Quiet, &format!("{indent}{:width$}  ", label.as_ref()), value);
    }
}
