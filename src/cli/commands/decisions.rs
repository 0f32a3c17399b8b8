use crate::actions::queries::DecisionView;
use crate::cli::page::Tone;
use crate::cli::ui::Ui;
use crate::cli::{Finish, views, workspace};
use crate::error::Result;

/// List what waits for you, and the commands that answer it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission decisions")]
pub struct Args {}

pub fn run(ui: &Ui, _: Args) -> Result<Finish> {
    let workspace = workspace(ui)?;
    let preview = workspace.preview()?;
    let open = DecisionView::open(preview.mission());
    ui.result(&open, |page, open| open.iter().for_each(|decision| views::decision(page.gap(), ui, decision, 20)))?;
    if open.is_empty() {
        ui.comment(|page| _ = page.line(Tone::Plain, "No decision is open."));
    }
    ui.next(&workspace.next_command(preview.mission()));
    Ok(Finish::Done)
}
