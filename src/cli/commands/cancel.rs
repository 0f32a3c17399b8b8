use crate::cli::page::Tone;
use crate::cli::ui::Ui;
use crate::cli::{Finish, workspace};
use crate::error::Result;

/// End the mission for good, and stop every job
///
/// Its work is kept, and `new --from` starts again with what was finished. To stop only for now, use `pause` or `stop`.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission cancel -m csv-export")]
pub struct Args {}

pub fn run(ui: &Ui, _: Args) -> Result<Finish> {
    let workspace = workspace(ui)?;
    let (record, _) = workspace.cancel()?;
    ui.comment(|page| _ = page.line(Tone::Plain, format!("{} is cancelled. Its work is kept.", record.mission().id())));
    ui.changed(&workspace, record.mission(), &[])
}
