use crate::cli::ui::Ui;
use crate::cli::{Finish, act};
use crate::error::Result;

/// Stop running tickets now, and save their work
///
/// The rest of the mission goes on. `retry` continues a stopped ticket, with new instructions if you like.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission stop api")]
pub struct Args {
    /// The tickets
    #[arg(required = true, value_name = "TICKET")]
    tickets: Vec<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    act(ui, |workspace| workspace.stop(&args.tickets))
}
