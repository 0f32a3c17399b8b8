use crate::actions::queries::Scope;
use crate::cli::page::Tone;
use crate::cli::ui::Ui;
use crate::cli::{Finish, workspace};
use crate::error::Result;

/// Show what the mission, or one ticket or run, changes
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission diff api --stat")]
pub struct Args {
    /// A ticket or a run [default: the whole mission, against its base]
    id: Option<String>,
    /// Show only which files changed, and how much
    #[arg(long, conflicts_with = "json")]
    stat: bool,
    /// Only this repository
    #[arg(long, value_name = "NAME", conflicts_with = "id")]
    repo: Option<String>,
    /// Only what running steps have yet to commit. A running ticket's diff includes that anyway
    #[arg(long)]
    uncommitted: bool,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    let workspace = workspace(ui)?;
    let preview = workspace.preview()?;
    let scope = Scope { id: args.id.as_deref(), repo: args.repo.as_deref(), uncommitted: args.uncommitted };
    if ui.json {
        ui.result(&workspace.diff(preview.mission(), scope)?, |_, _| {})?;
    } else {
        workspace.show_diff(preview.mission(), scope, args.stat, &|name| {
            ui.comment(|page| _ = page.line(Tone::Strong, name))
        })?;
    }
    ui.next(&workspace.next_command(preview.mission()));
    Ok(Finish::Done)
}
