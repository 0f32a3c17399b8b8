use crate::actions::Workspace;
use crate::cli::ui::Ui;
use crate::cli::{Finish, act};
use crate::error::Result;

/// Let running steps finish, and start nothing new
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission pause")]
pub struct Args {}

pub fn run(ui: &Ui, _: Args) -> Result<Finish> {
    act(ui, Workspace::pause)
}
