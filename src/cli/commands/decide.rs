use crate::cli::ui::Ui;
use crate::cli::{Finish, act};
use crate::error::Result;

/// Answer a decision with one of its choices
///
/// `approve`, `accept`, `reject`, `retry` and `skip` are the short ways to give the usual answers.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission decide question-3f9c01 answer \"Use UTC.\"")]
pub struct Args {
    /// The decision, as `decisions` lists it, or a ticket that has only one
    id: String,
    /// One of the choices that it offers
    choice: String,
    /// What the choice needs: an answer, instructions, a new cap or tickets
    text: Vec<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    act(ui, |workspace| workspace.decide(&args.id, &args.choice, &args.text.join(" ")))
}
