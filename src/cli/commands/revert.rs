use crate::cli::ui::Ui;
use crate::cli::{Finish, act};
use crate::error::Result;

/// Undo a ticket's work on the mission branch, with a revert commit
///
/// Plain `git revert -m 1` on the mission branch does the same. A mission that has shipped is reopened.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission revert api --cascade")]
pub struct Args {
    /// The ticket, or one of its runs where several stack
    ticket: String,
    /// Also revert the applied tickets that need it, and put those under way back to waiting
    #[arg(long)]
    cascade: bool,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    act(ui, |workspace| workspace.revert(&args.ticket, args.cascade))
}
