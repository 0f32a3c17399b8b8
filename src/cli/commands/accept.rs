use crate::cli::ui::Ui;
use crate::cli::{Finish, act};
use crate::error::Result;

/// Accept a run that waits to be judged
///
/// It joins the merge queue, and its siblings are rejected. Their branches stay. This also lets a run past a gate or a guard.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission accept docs-k3f9x")]
pub struct Args {
    /// The run, or a ticket that has only one
    run: String,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    act(ui, |workspace| workspace.accept(&args.run))
}
