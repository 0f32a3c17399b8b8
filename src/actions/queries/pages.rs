//! A plan and a decision, as a pull request shows them.

use super::markdown::{plain, quote, table};
use crate::model::{Decision, Mission, Revision, Step, Ticket, TicketState, text};

/// A larger graph is not drawn.
const MOST_DRAWN: usize = 60;

/// Ids hold nothing that Mermaid would read.
pub fn mermaid(mission: &Mission) -> String {
    let revision = &mission.revision;
    let nodes = revision.tickets().iter().enumerate().map(|(at, ticket)| match mission.reported_state(&ticket.id) {
        TicketState::Pending => format!("  t{at}[\"{}\"]\n", ticket.id),
        state => format!("  t{at}[\"{}: {state}\"]\n", ticket.id),
    });
    let edges = revision.graph().needs.iter().enumerate();
    let edges = edges.flat_map(|(at, needs)| needs.iter().map(move |need| format!("  t{need} --> t{at}\n")));
    format!("graph LR\n{}", nodes.chain(edges).collect::<String>())
}

/// Each command that approving it allows, after what it is for.
pub fn commands(revision: &Revision) -> Vec<(String, String)> {
    let plan = revision.plan();
    let of_a_ticket = |ticket: &Ticket| {
        let steps = ticket.workflow().into_iter().map(|step| match step {
            Step::Run(command) => Some(("run", command)),
            Step::Agent(_) => Some(("worker", ticket.worker.clone().unwrap_or("the usual one".into()))),
            Step::Gate(_) => None,
        });
        let checks = ticket.verify.iter().map(|command| ("verify", command.clone()));
        steps
            .flatten()
            .chain(checks)
            .map(|(kind, command)| (format!("{}: {kind}", ticket.id), command))
            .collect::<Vec<_>>()
    };
    let criteria =
        plan.requirements.criteria.iter().filter_map(|it| Some((format!("criterion {}", it.id), it.check.clone()?)));
    let variables = plan.variables().map(|(name, value)| (format!("${name}"), value.to_owned()));
    variables
        .chain(revision.settings().entries())
        .chain(plan.tickets.iter().flat_map(of_a_ticket))
        .chain(criteria)
        .collect()
}

pub fn plan_page(mission: &Mission) -> String {
    let (revision, plan) = (&mission.revision, mission.revision.plan());
    let estimate = revision
        .estimate()
        .map_or("no estimate".to_owned(), |tokens| format!("an estimate of {}", text::tokens(tokens)));
    let cap = Some(mission.account(None).cap.to_string())
        .filter(|cap| !cap.is_empty())
        .map(|cap| format!(", and a cap of {cap}"));
    let mut page = format!(
        "**Merging this approves the plan in `{}`, and every command in it.** {} Comment on its lines, or edit it here.\n\n{}\n",
        mission.id().plan_file(),
        if mission.head.approval.is_none() { "Closing it cancels the mission." } else { "The mission is under way." },
        plain(format!(
            "It has {}, {} at a time ({}), with {estimate}{}.",
            text::count(plan.tickets.len(), "ticket"),
            plan.cap(None),
            plan.strategy,
            cap.unwrap_or_default()
        )),
    );
    let goal = if plan.goal == plan.title { "" } else { &plan.goal };
    for (title, words) in [
        ("Goal", goal),
        ("Problem", &plan.requirements.problem),
        ("Out of scope", &plan.requirements.out_of_scope.join("\n")),
    ] {
        page.extend((!words.is_empty()).then(|| format!("\n## {title}\n\n{}\n", quote(words))));
    }
    let criteria = plan.requirements.criteria.iter().map(|it| {
        let tickets = plan.tickets.iter().filter(|ticket| ticket.covers.contains(&it.id)).map(|ticket| &ticket.id);
        [it.id.clone(), it.text.clone(), text::list(tickets, "and")]
    });
    table(&mut page, "Criteria", ["id", "what must hold", "covered by"], criteria);
    page.extend(
        (plan.tickets.len() <= MOST_DRAWN).then(|| format!("\n## Graph\n\n```mermaid\n{}```\n", mermaid(mission))),
    );
    let tickets = plan.tickets.iter().map(|it| {
        let estimate = it.expected_tokens().map(text::number).unwrap_or_default();
        [format!("{}{}", it.id, it.repo.aside()), it.headline(), text::list(&it.needs, "and"), estimate]
    });
    table(&mut page, "Tickets", ["id", "work", "needs", "tokens"], tickets);
    table(&mut page, "Warnings", ["gap"], revision.warnings().into_iter().map(|it| [it]));
    table(
        &mut page,
        "Commands",
        ["for", "what runs"],
        commands(revision).into_iter().map(|(label, command)| [label, command.trim().replace('\n', " ⏎ ")]),
    );
    page
}

pub fn decision_page(mission: &Mission, decision: &Decision) -> String {
    let answer = |choice: &crate::model::Choice| {
        format!(
            "- `{}`\n",
            format!("/mission decide {} {choice} {}", decision.id, choice.argument().unwrap_or_default()).trim_end()
        )
    };
    let detail = Some(text::last_lines(&decision.detail, 30))
        .filter(|it| !it.is_empty())
        .map(|it| format!("{}\n\n", quote(&text::clip(it, 8000))));
    format!(
        "**Mission `{}` waits for a decision.**\n\n{}\n\n{}Whoever may push can answer, with a comment that is one of these:\n\n{}",
        mission.id(),
        quote(&decision.question),
        detail.unwrap_or_default(),
        decision.choices.iter().map(answer).collect::<String>()
    )
}
