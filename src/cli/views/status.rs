//! `status`: is it stuck, and what do I type next?

use crate::actions::queries::{Status, TicketView};
use crate::cli::page::{Page, Tone, widest};
use crate::cli::ui::Ui;
use crate::model::{DecisionKind, MissionState, Stage, TicketState, text};

/// Past these numbers, the rest is counted and not listed.
const MOST_TICKETS: usize = 40;
const MOST_DECISIONS: usize = 3;

pub fn draw(page: &mut Page, ui: &Ui, status: &Status<'_>, all: bool) {
    let opened = opening(page, ui, status);
    let done = status.tickets.iter().filter(|ticket| ticket.state == TicketState::Completed).count();
    page.gap().put(Tone::Strong, status.id).plain("  ").line(Tone::Plain, text::headline(status.title));
    page.put(super::mission_tone(status.state), status.state);
    let tickets = text::count(status.tickets.len(), "ticket");
    page.line(
        Tone::Quiet,
        format!(" · stage {} · {done} of {tickets} done · {} → {}", status.stage, status.branch, status.base),
    );
    let (used, cap) = (status.usage.to_string(), status.budget.to_string());
    if !used.is_empty() {
        page.line(
            Tone::Quiet,
            if cap.is_empty() { format!("used {used}") } else { format!("used {used}, of a cap of {cap}") },
        );
    }
    standing(page.gap(), ui, status, opened);
    table(page.gap(), &status.tickets, all);
    for output in &status.output {
        let heading = format!("{}: {}", output.subject, text::headline(&output.name));
        page.gap().plain("  ").line(Tone::Quiet, heading).quote("  ", &output.tail);
    }
    ui.draw_next(page.gap(), &status.next);
}

/// What the mission waits for, and anything else that should be known before acting.
pub fn waiting(page: &mut Page, ui: &Ui, status: &Status<'_>) {
    report(page, status);
    standing(page, ui, status, 0);
}

fn report(page: &mut Page, status: &Status<'_>) {
    if let Some(report) = status.end.and_then(|end| end.report.as_ref()) {
        page.put(Tone::Bad, "✗ ").line(Tone::Strong, &report.summary).quote("  ", text::last_lines(&report.detail, 12));
    }
}

/// A mission that has stopped opens with its first failure. Gives how many decisions that took.
fn opening(page: &mut Page, ui: &Ui, status: &Status<'_>) -> usize {
    report(page, status);
    let has_stopped = !(status.running && status.can_run);
    let failure = status.decisions.first().filter(|it| has_stopped && it.kind == DecisionKind::FailedStep);
    failure.inspect(|failure| super::decision(page, ui, failure, 12)).iter().len()
}

fn headline(ui: &Ui, status: &Status<'_>) -> String {
    let runner = match (status.runner, status.can_run) {
        (Some(process), true) => format!("A runner is at work (process {process})."),
        (Some(process), false) => format!("A runner is alive (process {process})."),
        (None, _) if !status.leases.is_empty() => {
            format!("At the last sync it had {}.", text::count(status.leases.len(), "shared runner"))
        }
        (None, _) => "No runner is alive.".to_owned(),
    };
    let by = status.end.map(|end| end.signature.name()).unwrap_or_default();
    let words = match (status.state, status.stage) {
        (MissionState::Completed, _) => {
            let each = status.repos.iter().filter_map(|(name, branch)| {
                let how = branch.open_request().map_or(branch.delivery.as_ref()?.commit.short(), |it| it.place());
                let state = if branch.open_request().is_some() { ", which waits to be merged" } else { "" };
                Some(format!("to {}{} as {how}{state}", branch.base, name.aside()))
            });
            let verb = if status.repos.values().any(|it| it.open_request().is_some()) { "Offered" } else { "Shipped" };
            return format!("{verb} {}.", text::list(each, "and"));
        }
        (MissionState::Failed, _) => return "It has failed, and cannot go on.".to_owned(),
        (MissionState::Cancelled, _) => return format!("Cancelled by {by}. Its work is kept."),
        (MissionState::PendingReview, Stage::Ship) if status.repos.values().any(|it| it.delivery.is_some()) => {
            let left = status.repos.iter().filter(|(_, branch)| branch.delivery.is_none()).map(|(name, _)| name);
            return format!("Shipped in part. Still to deliver: {}.", text::list(left, "and"));
        }
        (MissionState::PendingReview, Stage::Ship) => return "Validated, approved and ready to ship.".to_owned(),
        (MissionState::PendingReview, Stage::Review) => {
            return format!(
                "Validated, and waiting for your review. Read it with `{}` and `{}`.",
                ui.command("git mission review"),
                ui.command("git mission diff")
            );
        }
        (MissionState::Paused, _) => "Paused: running steps finish, and nothing new starts.".to_owned(),
        (MissionState::InProgress, _) if status.held_by.is_some() => "Waiting for you.".to_owned(),
        (MissionState::InProgress, _) if status.running => "Nothing waits for you.".to_owned(),
        (MissionState::InProgress, Stage::Validation) => "The branch is ready to be validated.".to_owned(),
        (MissionState::InProgress, Stage::Review) => "The work is ready to be reviewed.".to_owned(),
        (MissionState::InProgress, _) => "There are tickets ready to run.".to_owned(),
        (MissionState::Pending | MissionState::Planning, stage) if status.running => {
            format!("The lead is drafting the {stage}.")
        }
        (MissionState::Pending | MissionState::Planning, stage) => format!("The lead has yet to draft the {stage}."),
        (MissionState::PendingOperatorDecision, Stage::Requirements) if status.decisions[0].is_implied => {
            format!("Waiting for you. Read the requirements with `{}`.", ui.command("git mission plan"))
        }
        (MissionState::AwaitingApproval, _) => {
            format!("An agent has proposed it. Read it with `{}`.", ui.command("git mission plan"))
        }
        (MissionState::Decomposed, _) => {
            format!("Waiting for you. Read the plan with `{}`.", ui.command("git mission plan"))
        }
        (MissionState::PendingOperatorDecision, _) if status.can_run => {
            "Waiting for you; the rest can go on.".to_owned()
        }
        (MissionState::PendingOperatorDecision | MissionState::PendingReview, _) => "Waiting for you.".to_owned(),
    };
    format!("{words} {runner}")
}

/// The first `shown` decisions are on the page already.
fn standing(page: &mut Page, ui: &Ui, status: &Status<'_>, shown: usize) {
    page.line(Tone::Plain, headline(ui, status));
    let decisions: Vec<_> = status.decisions.iter().skip(shown).filter(|decision| !decision.is_implied).collect();
    for decision in decisions.iter().take(MOST_DECISIONS) {
        super::decision(page.gap(), ui, decision, 12);
    }
    if let Some(more @ 1..) = decisions.len().checked_sub(MOST_DECISIONS) {
        page.gap().line(Tone::Quiet, format!("and {more} more: {}", ui.command("git mission decisions")));
    }
    if let Some(path) = &status.held_by {
        page.warning(&format!(
            "landings are held: {} is checked out in {path}; switch it to another branch",
            status.branch
        ));
    }
    for note in &status.notes {
        page.warning(note);
    }
    if let Some(change) = &status.settings_change {
        page.warning(&format!("the settings have changed; `{}` adopts them:", ui.command("git mission approve")));
        super::settings_change(page, change);
    }
}

fn table(page: &mut Page, tickets: &[TicketView<'_>], all: bool) {
    let is_quiet = |ticket: &TicketView<'_>| matches!(ticket.state, TicketState::Pending | TicketState::Completed);
    let shown: Vec<_> =
        tickets.iter().filter(|ticket| all || tickets.len() <= MOST_TICKETS || !is_quiet(ticket)).collect();
    let titles: Vec<String> = shown.iter().map(|ticket| super::title(&ticket.title)).collect();
    let widths = [
        widest(shown.iter().map(|ticket| ticket.id)),
        widest(shown.iter().map(|ticket| ticket.state)),
        widest(&titles),
    ];
    for (ticket, title) in shown.iter().zip(&titles) {
        let (tone, sign) = super::ticket_sign(ticket.state);
        page.plain("  ").put(tone, sign).plain(" ").cell(Tone::Plain, ticket.id, widths[0]).cell(
            tone,
            ticket.state,
            widths[1],
        );
        page.cell(Tone::Plain, title, widths[2])
            .line(Tone::Quiet, format!("{}{}", ticket.note, ticket.repo.aside()).trim());
    }
    if shown.len() < tickets.len() {
        let count = |state| tickets.iter().filter(|ticket| ticket.state == state).count();
        let (completed, pending) = (count(TicketState::Completed), count(TicketState::Pending));
        page.line(
            Tone::Quiet,
            format!("  {completed} completed and {pending} pending are not listed; --all lists them"),
        );
    }
}
