//! `review`, `findings` and `why`.

use crate::actions::queries::{CriterionView, FindingView, ReviewView, Why};
use crate::cli::page::{Page, Tone};
use crate::model::{FindingState, Priority, Standing, text};

pub fn draw(page: &mut Page, review: &ReviewView<'_>) {
    page.line(Tone::Strong, review.headline());
    if !review.summary.is_empty() {
        page.quote("", review.summary);
    }
    page.gap();
    review.criteria.iter().for_each(|each| criterion(page, "", each));
    page.gap();
    for seen in &review.validation {
        let (tone, sign) = if seen.passed() { (Tone::Good, "✓ ") } else { (Tone::Bad, "✗ ") };
        page.put(tone, sign).line(Tone::Plain, seen.summary());
    }
    for name in &review.not_enforced {
        page.warning(&format!("not enforced, as it already fails on the base: {name}"));
    }
    review.waivers.iter().for_each(|waiver| _ = page.warning(&format!("waived: {waiver}")));
    findings(page.gap(), &review.findings);
    review.approved.inspect(|by| _ = page.gap().line(Tone::Good, format!("Approved by {}.", by.name())));
}

fn criterion(page: &mut Page, label: &str, view: &CriterionView<'_>) {
    let (tone, sign) = match (view.judgement.map(|it| it.verdict), view.passed) {
        (Some(Standing::Unmet), _) | (_, Some(false)) => (Tone::Bad, "✗"),
        (Some(Standing::Unclear), _) | (None, None) => (Tone::Warning, "?"),
        _ => (Tone::Good, "✓"),
    };
    page.put(Tone::Quiet, label).put(tone, sign).plain(format!(
        " {}  {}  ",
        view.criterion.id,
        view.criterion.text.trim().replace('\n', " ")
    ));
    page.line(tone, view.standing());
    view.judgement.inspect(|it| _ = page.quote(&" ".repeat(label.len() + 2), &it.evidence));
}

pub fn findings(page: &mut Page, findings: &[FindingView<'_>]) {
    if findings.is_empty() {
        page.line(Tone::Plain, "There are no findings.");
    }
    findings.iter().for_each(|each| finding(page.gap(), each));
}

pub fn finding(page: &mut Page, FindingView { id, state, point, reviewer, fix, settled, note }: &FindingView<'_>) {
    let tone = match (state, point.priority) {
        (FindingState::Resolved, _) => Tone::Good,
        (FindingState::Dismissed, _) => Tone::Quiet,
        (_, Priority::P0) => Tone::Bad,
        _ => Tone::Warning,
    };
    page.cell(Tone::Command, id, 0)
        .cell(tone, point.priority, 0)
        .cell(tone, state, 0)
        .line(Tone::Strong, point.title.trim());
    let facts = [
        Some(point.place()),
        Some(format!("found by {}", reviewer.unwrap_or("the runner"))),
        fix.map(|it| format!("ticket {it}")),
    ];
    page.plain("  ")
        .line(Tone::Quiet, facts.into_iter().flatten().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" · "));
    page.quote("  ", &point.impact);
    settled
        .filter(|_| !note.is_empty())
        .inspect(|by| _ = page.labelled(Tone::Quiet, &format!("  {}: ", by.name()), note));
}

pub fn why(page: &mut Page, why: &Why<'_>) {
    let field =
        |page: &mut Page, label: &str, words: &str| _ = page.labelled(Tone::Quiet, &format!("{label:12}"), words);
    page.quote("", why.text);
    let Some(commit) = why.commit else {
        page.line(Tone::Plain, "This line is not committed.");
        return;
    };
    field(page, "commit", &format!("{}  {}  ({})", commit.short(), why.subject, why.author));
    let Some(work) = &why.work else {
        page.line(Tone::Plain, "No mission's ticket made this line.");
        return;
    };
    let changement = work.changement;
    field(page, "mission", &format!("{}  {}", work.mission, text::headline(work.title)));
    field(
        page,
        "ticket",
        &format!("{}  {}", changement.ticket, work.ticket.map(|it| it.headline()).unwrap_or_default()),
    );
    field(
        page,
        "changement",
        &format!("{}, {}, from run {}", changement.commit.short(), changement.state, changement.run),
    );
    work.criteria.iter().for_each(|each| criterion(page, "criterion   ", each));
    let checks: Vec<_> =
        work.evidence.iter().map(|seen| format!("{}: {}", seen.summary(), text::headline(&seen.command))).collect();
    let or = |words: String, otherwise: &str| if words.is_empty() { otherwise.to_owned() } else { words };
    field(page, "evidence", &or(checks.join("\n"), "no check covered it as it landed"));
    field(page, "worker", &or(work.workers.join(", "), "none"));
    field(page, "cost", &or(work.usage.to_string(), "none reported"));
    field(
        page,
        "approver",
        &work.approver.map_or("nobody yet".to_owned(), |by| format!("{}, {}", by.by, text::moment(by.at))),
    );
}
