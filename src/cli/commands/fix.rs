use crate::cli::ui::Ui;
use crate::cli::{Finish, act};
use crate::error::Result;

/// Have findings fixed, each by a ticket of its own
///
/// Each fix is checked, landed and reverted like any other ticket, and then the work is reviewed again.
#[derive(clap::Args)]
#[command(arg_required_else_help = true)]
#[command(after_help = "Example:\n  git mission fix f-3k9x --note \"Keep the old name as an alias.\"")]
pub struct Args {
    /// The findings
    #[arg(required_unless_present = "all")]
    ids: Vec<String>,
    /// Every finding that is not settled
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    /// Instructions for the worker
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    note: String,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    act(ui, |workspace| workspace.fix(&args.ids, &args.note, &mut |report| ui.tell(report)))
}
