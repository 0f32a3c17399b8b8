use crate::cli::ui::Ui;
use crate::cli::{Finish, act};
use crate::error::Result;

/// Reject a run
///
/// Its branch stays, and your comment goes to the ticket's next run.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission reject docs-k3f9x \"Too long.\"")]
pub struct Args {
    /// The run, or a ticket that has only one
    run: String,
    /// Why
    comment: Vec<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    act(ui, |workspace| workspace.reject(&args.run, &args.comment.join(" ")))
}
