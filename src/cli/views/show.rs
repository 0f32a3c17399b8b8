//! `show`: one thing, with its evidence.

use crate::actions::queries::{RunDetail, Shown};
use crate::cli::page::{Page, Tone};
use crate::cli::ui::Ui;
use crate::model::{Act, Evidence, Exchange, text};

pub fn draw(page: &mut Page, ui: &Ui, shown: &Shown<'_>) {
    match shown {
        Shown::Ticket { view, definition, comments, runs } => {
            let (tone, sign) = super::ticket_sign(view.state);
            page.put(Tone::Strong, view.id).plain("  ").line(Tone::Plain, definition.title.trim());
            page.put(tone, format!("{sign} {}", view.state)).plain("  ").line(Tone::Quiet, &view.note);
            super::plan::ticket(page, "  ", definition);
            super::comments(page.gap(), "", comments);
            runs.iter().for_each(|detail| run(page.gap(), detail, 12));
        }
        Shown::Criterion { criterion, comments } => {
            page.labelled(Tone::Strong, &format!("{}  ", criterion.id), &criterion.text);
            criterion.check.iter().for_each(|check| _ = page.labelled(Tone::Quiet, "  check  ", check));
            super::comments(page.gap(), "", comments);
        }
        Shown::Planning { answers, history: acts, evidence: all } => {
            exchanges(page.line(Tone::Strong, format!("The lead has run {}", text::count(all.len(), "time"))), answers);
            history(page, acts, usize::MAX);
            all.iter().for_each(|each| evidence(page, each, usize::MAX));
        }
        Shown::Review { history: acts, evidence: all } => {
            history(
                page.line(Tone::Strong, format!("The reviewer has run {}", text::count(all.len(), "time"))),
                acts,
                usize::MAX,
            );
            all.iter().for_each(|each| evidence(page, each, usize::MAX));
        }
        Shown::Finding { view, run: fix } => {
            super::review::finding(page, view);
            fix.iter().for_each(|detail| run(page.gap(), detail, usize::MAX));
        }
        Shown::Run(detail) => run(page, detail, usize::MAX),
        Shown::Decision(decision) => {
            super::decision(page, ui, decision, usize::MAX);
            if let Some(answer) = decision.answer {
                let said = format!("{} {}", answer.choice, answer.text);
                page.labelled(Tone::Quiet, &format!("{} said: ", answer.signature.name()), &said);
            } else if !decision.open {
                page.line(Tone::Quiet, "It is no longer open.");
            }
        }
        Shown::Validation { tips, finished, waived, evidence: all, .. } => {
            let state = match (finished, waived) {
                (false, _) => "has not finished",
                (true, true) => "failed, and was waived",
                (true, false) => "has finished",
            };
            let of = if tips.0.is_empty() { String::new() } else { format!(" of {tips}") };
            page.line(Tone::Strong, format!("Validation{of} {state}"));
            all.iter().for_each(|each| evidence(page, each, usize::MAX));
        }
    }
}

fn run(page: &mut Page, detail: &RunDetail<'_>, lines: usize) {
    let run = &detail.run;
    page.put(Tone::Strong, format!("run {}", run.id)).plain("  ");
    let review = run.review.map(|review| format!("review {review}")).unwrap_or_default();
    let facts = [
        run.state.to_string(),
        run.outcome.to_string(),
        review,
        format!("attempt {}", run.attempt),
        run.usage.to_string(),
    ];
    page.line(Tone::Plain, facts.into_iter().filter(|fact| !fact.is_empty()).collect::<Vec<_>>().join(" · "));
    page.line(Tone::Quiet, format!("  {} at {}, from {}", run.branch, run.commit.short(), run.base.short()));
    detail.kept.iter().for_each(|name| _ = page.line(Tone::Quiet, format!("  also kept: {name}")));
    for (label, words) in [("  instructions: ", detail.instructions), ("  rejected: ", detail.rejection)] {
        if !words.is_empty() {
            page.labelled(Tone::Quiet, label, words);
        }
    }
    exchanges(page, detail.answers);
    super::comments(page, "  ", &detail.comments);
    if let Some(changement) = detail.changement {
        page.line(Tone::Plain, format!("  changement {} is {}", changement.commit.short(), changement.state));
    }
    if let Some(setback) = detail.setback {
        page.put(Tone::Bad, "  set back: ").line(Tone::Plain, &setback.summary);
    }
    history(page, &detail.history, lines);
    detail.evidence.iter().for_each(|each| evidence(page, each, lines));
}

/// The last `lines` of it.
fn history(page: &mut Page, acts: &[Act], lines: usize) {
    let earlier = acts.len().saturating_sub(lines);
    if earlier > 0 {
        page.line(Tone::Quiet, format!("  · and {earlier} before these, which showing the run lists"));
    }
    acts[earlier..].iter().for_each(|act| _ = page.put(Tone::Quiet, "  · ").line(Tone::Plain, act));
}

fn exchanges(page: &mut Page, exchanges: &[Exchange]) {
    for exchange in exchanges {
        let (wish, verdict) = match exchange.allowed {
            None => ("", "(skipped)"),
            Some(allowed) => ("to ", if allowed { "(allowed)" } else { "(refused)" }),
        };
        page.labelled(Tone::Quiet, "  asked: ", &format!("{wish}{}", exchange.question));
        page.labelled(Tone::Quiet, "  told:  ", exchange.answer.as_deref().unwrap_or(verdict));
    }
}

pub fn evidence(page: &mut Page, evidence: &Evidence, lines: usize) {
    let (tone, sign) = if evidence.passed() { (Tone::Good, "  ✓ ") } else { (Tone::Bad, "  ✗ ") };
    page.put(tone, sign)
        .plain(evidence.summary())
        .line(Tone::Quiet, format!(" on tree {}", &evidence.tree.as_str()[..8]));
    page.quote("    ", &format!("$ {}", evidence.command)).quote("    ", text::last_lines(&evidence.output, lines));
    evidence.artifacts.iter().for_each(|file| _ = page.line(Tone::Quiet, format!("    kept {}", file.path)));
    if !evidence.note.is_empty() {
        page.labelled(Tone::Warning, "    ! ", &evidence.note);
    }
}
