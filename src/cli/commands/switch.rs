use crate::cli::page::Tone;
use crate::cli::ui::Ui;
use crate::cli::{Finish, workspace};
use crate::error::Result;

/// Choose the mission that commands act on
///
/// Your checkout and its branch stay as they are.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission switch csv")]
pub struct Args {
    /// The mission's id, or the start of it
    id: String,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    let ui = &Ui::new(ui.json, None);
    let workspace = workspace(ui)?;
    let preview = workspace.switch(&args.id)?;
    let mission = preview.mission();
    ui.comment(|page| {
        _ = page.line(Tone::Plain, format!("Commands now act on {}, which is {}.", mission.id(), mission.state()))
    });
    ui.changed(&workspace, mission, &[])
}
