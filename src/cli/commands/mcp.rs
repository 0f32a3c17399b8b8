use crate::cli::ui::Ui;
use crate::cli::{Finish, surroundings};
use crate::error::Result;

/// Let an agent that you chat with propose and read missions
///
/// The agent starts this itself, once you have told it to. No tool approves, decides or ships.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  claude mcp add missions -- git mission mcp\n  codex mcp add missions -- git mission mcp\n  gemini mcp add -s user missions git mission mcp\n  opencode mcp add missions -- git mission mcp"
)]
pub struct Args {}

pub fn run(ui: &Ui, _: Args) -> Result<Finish> {
    crate::mcp::serve(surroundings(ui)?).map(|()| Finish::Done)
}
