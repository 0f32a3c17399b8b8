//! What `ship` is about to do.

use crate::actions::{Card, Shipment};
use crate::cli::page::{Page, Tone};
use crate::model::{Mission, Source, text};

pub fn draw(page: &mut Page, mission: &Mission, cards: &[Card], shipment: &Shipment<'_>) {
    let branch = mission.id().branch();
    for Card { repo, source, into, method, message, commits, updates_first, .. } in cards {
        page.gap().put(Tone::Strong, format!("{branch} → {into}{}", repo.aside())).plain("  ");
        let what = if *commits == 0 {
            "nothing to deliver".to_owned()
        } else {
            format!("{method} of {}", text::count(*commits, "commit"))
        };
        page.line(Tone::Plain, what);
        if *updates_first {
            page.line(Tone::Warning, format!("  {into} has moved, so it is first merged in and validated"));
        }
        if *commits == 0 {
            continue;
        }
        if let Some(Source::Url { url }) = source {
            page.line(Tone::Warning, format!("  this pushes to {url}"));
        }
        page.quote("  ", message);
    }
    let fate = |goes: bool| if goes { "removed" } else { "kept" };
    let (branch, lanes) = (fate(shipment.delete_branch), fate(shipment.remove_lanes));
    page.gap().line(Tone::Quiet, format!("The mission branch is then {branch}, and the lanes are {lanes}."));
}
