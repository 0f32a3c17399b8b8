use crate::actions::Workspace;
use crate::cli::ui::Ui;
use crate::cli::{Finish, act};
use crate::error::Result;

/// Take back a pause
///
/// A runner that is waiting goes on at once. Otherwise, type `run`.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission resume")]
pub struct Args {}

pub fn run(ui: &Ui, _: Args) -> Result<Finish> {
    act(ui, Workspace::resume)
}
