use crate::cli::ui::Ui;
use crate::cli::{Finish, views, workspace};
use crate::error::Result;

/// Put a ticket's runs side by side, and show how they differ
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  git mission compare docs\n  git mission compare docs-k3f9x docs-7hq2m")]
pub struct Args {
    /// A ticket, or several runs
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    let workspace = workspace(ui)?;
    let preview = workspace.preview()?;
    ui.result(&workspace.compare(&preview, &args.ids)?, views::compare::draw)?;
    let next = workspace.next_command(preview.mission());
    ui.next(if next.starts_with("git mission accept ") { "git mission accept RUN" } else { &next });
    Ok(Finish::Done)
}
