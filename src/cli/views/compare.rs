//! `compare`: a column for each run, and then how they differ.

use indexmap::IndexSet;

use crate::actions::queries::{Comparison, Sibling};
use crate::cli::page::{Page, Tone, widest};
use crate::model::text;

type Cell = (Tone, String);

pub fn draw(page: &mut Page, comparison: &Comparison<'_>) {
    let runs = &comparison.runs;
    let row = |label: &str, cell: &dyn Fn(&Sibling<'_>) -> Cell| {
        (label.to_owned(), runs.iter().map(cell).collect::<Vec<_>>())
    };
    let plain = |words: String| if words.is_empty() { (Tone::Quiet, "–".to_owned()) } else { (Tone::Plain, words) };
    let mut rows = vec![
        row("", &|it| (Tone::Strong, it.run.id.to_string())),
        row("state", &|it| plain(format!("{}, {}", it.run.state, it.run.outcome))),
        row("review", &|it| plain(it.run.review.map(|review| review.to_string()).unwrap_or_default())),
    ];
    for name in runs.iter().flat_map(|it| it.checks.keys()).collect::<IndexSet<_>>() {
        rows.push(row(name, &|it| match it.checks.get(name) {
            Some(true) => (Tone::Good, "✓ passed".to_owned()),
            Some(false) => (Tone::Bad, "✗ failed".to_owned()),
            None => plain(String::new()),
        }));
    }
    let lines = |it: &Sibling<'_>, path: Option<&String>| {
        let files = it.files.iter().filter(|file| path.is_none_or(|path| *path == file.path));
        let sum = files.map(|file| (file.added, file.removed)).reduce(|a, b| (a.0 + b.0, a.1 + b.1));
        sum.map(|(added, removed)| format!("+{added} -{removed}")).unwrap_or_default()
    };
    rows.push(row("attempts", &|it| plain(it.run.attempt.to_string())));
    rows.push(row("time", &|it| plain(text::duration(it.millis))));
    rows.push(row("cost", &|it| plain(it.run.usage.to_string())));
    rows.push(row("size", &|it| plain(format!("{} {}", text::count(it.files.len(), "file"), lines(it, None)))));
    for path in runs.iter().flat_map(|it| &it.files).map(|file| &file.path).collect::<IndexSet<_>>() {
        rows.push(row(&format!("  {}", text::headline(path)), &|it| plain(lines(it, Some(path)))));
    }
    let labels = widest(rows.iter().map(|(label, _)| label));
    let widths: Vec<_> = (0..runs.len()).map(|at| widest(rows.iter().map(|(_, cells)| &cells[at].1))).collect();
    for (label, cells) in &rows {
        page.cell(Tone::Quiet, label, labels);
        cells.iter().zip(&widths).for_each(|((tone, words), width)| _ = page.cell(*tone, words, *width));
        page.end();
    }
    for between in &comparison.differences {
        match between.patch.is_empty() {
            true => page.gap().line(Tone::Strong, format!("{} and {} make the same change.", between.from, between.to)),
            false => {
                page.gap().line(Tone::Strong, format!("From {} to {}", between.from, between.to)).patch(&between.patch)
            }
        };
    }
}
