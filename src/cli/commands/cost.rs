use crate::actions::queries::Cost;
use crate::cli::ui::Ui;
use crate::cli::{Finish, views, workspace};
use crate::error::Result;

/// Show the tokens and dollars spent, by ticket and by worker
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission cost --json")]
pub struct Args {}

pub fn run(ui: &Ui, _: Args) -> Result<Finish> {
    let workspace = workspace(ui)?;
    let preview = workspace.preview()?;
    ui.result(&Cost::of(preview.mission()), views::cost::draw)?;
    ui.next(&workspace.next_command(preview.mission()));
    Ok(Finish::Done)
}
