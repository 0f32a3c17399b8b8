use crate::cli::ui::Ui;
use crate::cli::{Finish, views, workspace};
use crate::error::Result;

/// Say where the mission stands, and what to type next
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission status --all")]
pub struct Args {
    /// List every ticket, even in a large mission
    #[arg(short, long)]
    pub all: bool,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    let workspace = workspace(ui)?;
    let preview = workspace.preview()?;
    ui.result(&workspace.status(preview.mission())?, |page, status| views::status::draw(page, ui, status, args.all))?;
    Ok(Finish::Done)
}
