use crate::cli::ui::Ui;
use crate::cli::{Finish, act};
use crate::error::Result;

/// Run a ticket again
///
/// A stopped run goes on from its saved work. Otherwise there is a new run, from the mission branch's tip, and earlier
/// runs keep their branches. A mission that has shipped is reopened.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission retry api \"Use the existing CSV writer.\"")]
pub struct Args {
    /// The ticket [default: everything that has failed, validation included]
    ticket: Option<String>,
    /// What the worker should do differently
    instructions: Vec<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    act(ui, |workspace| workspace.retry(args.ticket.as_deref(), &args.instructions.join(" ")))
}
