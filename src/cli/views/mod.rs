//! How each answer is laid out for a person. Pieces that several commands share are here.

pub mod compare;
pub mod cost;
pub mod graph;
pub mod plan;
pub mod review;
pub mod ship;
pub mod show;
pub mod status;

use super::page::{Page, Tone};
use super::ui::Ui;
use crate::actions::SettingsChange;
use crate::actions::queries::DecisionView;
use crate::model::{Change, ChangementState, Comment, Hold, MissionState, TicketState, text};

pub fn event(page: &mut Page, change: &Change) {
    let (tone, sign) = match change {
        Change::SetBack { .. } | Change::Failed { .. } | Change::Held { hold: Hold::Trouble { .. }, .. } => {
            (Tone::Bad, "✗")
        }
        Change::DraftRefused { .. } | Change::DraftHeld { hold: Hold::Trouble { .. }, .. } => (Tone::Bad, "✗"),
        Change::Drafted { .. } | Change::SuggestionApproved { .. } | Change::RequirementsApproved { .. } => {
            (Tone::Good, "✓")
        }
        Change::DraftHeld { .. } | Change::Held { .. } | Change::Raised { .. } => (Tone::Warning, "?"),
        Change::Disputed { .. } => (Tone::Warning, "?"),
        Change::SetAside { .. } | Change::Expired { .. } if !change.is_routine() => (Tone::Warning, "!"),
        Change::BaseFailed { .. } => (Tone::Bad, "✗"),
        Change::Flaky { .. } | Change::CheckNotEnforced { .. } | Change::QuotaReached { .. } => (Tone::Warning, "!"),
        Change::Validated { failures, .. } if !failures.is_empty() => (Tone::Bad, "✗"),
        Change::ReviewRefused { .. } | Change::ReviewFailed { .. } => (Tone::Bad, "✗"),
        Change::Marked { state: ChangementState::Reverted, .. } => (Tone::Warning, "↶"),
        Change::Landed { .. }
        | Change::Marked { .. }
        | Change::Validated { .. }
        | Change::PlanApproved { .. }
        | Change::ReviewApproved { .. }
        | Change::Accepted { .. }
        | Change::Shipped { .. } => (Tone::Good, "✓"),
        Change::RunStarted { .. } | Change::StepStarted { .. } | Change::RunPassed { .. } => (Tone::Quiet, "·"),
        Change::Did { .. } => (Tone::Quiet, "·"),
        _ if change.is_routine() => (Tone::Quiet, "·"),
        _ => (Tone::Plain, "·"),
    };
    page.put(tone, sign).plain(" ").line(if tone == Tone::Quiet { tone } else { Tone::Plain }, change);
    if let Change::Chatted { reply, .. } = change {
        page.quote("  ", reply);
    }
}

/// A ticket's, for a table.
pub fn title(title: &str) -> String {
    console::truncate_str(&text::headline(title), 48, "…").into_owned()
}

pub fn mission_tone(state: MissionState) -> Tone {
    match state {
        MissionState::Completed => Tone::Good,
        MissionState::InProgress | MissionState::Pending | MissionState::Planning => Tone::Command,
        MissionState::PendingOperatorDecision | MissionState::Failed => Tone::Bad,
        MissionState::Cancelled => Tone::Quiet,
        MissionState::AwaitingApproval
        | MissionState::Decomposed
        | MissionState::PendingReview
        | MissionState::Paused => Tone::Warning,
    }
}

pub fn ticket_sign(state: TicketState) -> (Tone, &'static str) {
    match state {
        TicketState::Pending => (Tone::Quiet, "○"),
        TicketState::InProgress => (Tone::Command, "●"),
        TicketState::Completed => (Tone::Good, "✓"),
        TicketState::WaitingQuota => (Tone::Warning, "◐"),
        TicketState::Failed | TicketState::OutOfTurns => (Tone::Bad, "✗"),
        TicketState::Skipped | TicketState::Cancelled => (Tone::Quiet, "–"),
        TicketState::Reverted => (Tone::Warning, "↶"),
    }
}

/// The question, and the last `lines` of what lies behind it.
pub fn question(page: &mut Page, decision: &DecisionView<'_>, lines: usize) {
    let (first, rest) = decision.question.split_once('\n').unwrap_or((decision.question, ""));
    page.put(Tone::Warning, "? ").put(Tone::Strong, first).plain("  ").line(Tone::Quiet, decision.id);
    page.quote("  ", rest).quote("  ", text::last_lines(decision.detail, lines));
}

pub fn comments(page: &mut Page, indent: &str, comments: &[&Comment]) {
    for comment in comments {
        page.line(Tone::Quiet, format!("{indent}{} on {}:", comment.signature.name(), comment.anchor));
        page.quote(&format!("{indent}  "), &comment.quote).labelled(Tone::Plain, &format!("{indent}  "), &comment.text);
    }
}

/// The question, and the commands that answer it.
pub fn decision(page: &mut Page, ui: &Ui, decision: &DecisionView<'_>, lines: usize) {
    question(page, decision, lines);
    for command in decision.commands.iter().filter(|_| decision.open) {
        page.plain("  ").line(Tone::Command, ui.command(command));
    }
}

pub fn settings_change(page: &mut Page, change: &SettingsChange) {
    for (tone, sign, entries) in [(Tone::Bad, '-', &change.removed), (Tone::Good, '+', &change.added)] {
        for (label, value) in entries {
            page.labelled(tone, &format!("  {sign} {label}: "), value);
        }
    }
}
