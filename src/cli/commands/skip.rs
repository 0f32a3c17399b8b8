use crate::cli::ui::Ui;
use crate::cli::{Finish, act};
use crate::error::Result;

/// Leave tickets, or one step, out of the mission
///
/// A running one is stopped, and its work stays on its branch. Tickets that need a skipped one are held back.
/// `retry` takes a skip back.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission skip docs")]
pub struct Args {
    /// The tickets
    #[arg(required = true, value_name = "TICKET")]
    tickets: Vec<String>,
    /// Skip only the step that it is on. Its checks must still pass
    #[arg(long)]
    step: bool,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    act(ui, |workspace| workspace.skip(&args.tickets, args.step))
}
