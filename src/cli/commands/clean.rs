use crate::cli::page::Tone;
use crate::cli::ui::Ui;
use crate::cli::{Finish, workspace};
use crate::error::Result;
use crate::model::text;

/// Free the disk space that idle lanes and caches take
///
/// Work that was left in a lane is committed first, and lanes in use stay. No mission loses anything.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission clean")]
pub struct Args {}

pub fn run(ui: &Ui, _: Args) -> Result<Finish> {
    ui.result(&workspace(ui)?.clean()?, |page, cleaned| {
        cleaned.notices.iter().for_each(|notice| _ = page.warning(notice));
        page.line(Tone::Plain, format!("Removed {}.", text::count(cleaned.lanes_removed, "lane")));
        if cleaned.lanes_left > 0 {
            page.line(
                Tone::Plain,
                format!("Left {}, in use or with unsaved work.", text::count(cleaned.lanes_left, "lane")),
            );
        }
    })?;
    ui.next("git mission list");
    Ok(Finish::Done)
}
