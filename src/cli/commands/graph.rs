use crate::actions::queries::{self, TicketView};
use crate::cli::ui::Ui;
use crate::cli::{Finish, views, workspace};
use crate::error::Result;

/// Draw the tickets, their states and what each needs
///
/// A ticket's line runs down from its sign, and turns towards each ticket that needs it.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  git mission graph\n  git mission graph --mermaid")]
pub struct Args {
    /// Print it as a Mermaid diagram
    #[arg(long, conflicts_with = "json")]
    mermaid: bool,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    let workspace = workspace(ui)?;
    let preview = workspace.preview()?;
    let mission = preview.mission();
    match args.mermaid {
        true => ui.print(&queries::mermaid(mission))?,
        false => ui.result(&TicketView::all(mission), |page, tickets| {
            views::graph::draw(page, mission.revision.graph(), tickets)
        })?,
    }
    ui.next(&workspace.next_command(mission));
    Ok(Finish::Done)
}
