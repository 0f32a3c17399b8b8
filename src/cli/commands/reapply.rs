use crate::cli::ui::Ui;
use crate::cli::{Finish, act};
use crate::error::Result;

/// Put a reverted ticket's work back, by reverting the revert
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission reapply api")]
pub struct Args {
    /// The ticket, or one of its runs where several stack
    ticket: String,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    act(ui, |workspace| workspace.reapply(&args.ticket))
}
