use std::ffi::OsString;

use crate::cli::page::Tone;
use crate::cli::ui::Ui;
use crate::cli::{Finish, workspace};
use crate::error::Result;

/// Open a shell in a ticket's lane, the worktree that it works in
///
/// If its step is running, this is the lane that it works in. Otherwise a lane is made ready with the run's work, and
/// what you change there is added to the run when you leave. It is checked like any other work.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  git mission shell api\n  git mission shell api -- cargo test")]
pub struct Args {
    /// The ticket, or one of its runs
    pub(super) id: String,
    /// A command to run there [default: $SHELL]
    #[arg(last = true)]
    pub(super) command: Vec<OsString>,
}

pub fn run(ui: &Ui, mut args: Args) -> Result<Finish> {
    let is_a_shell = args.command.is_empty();
    if is_a_shell {
        args.command.push(std::env::var_os("SHELL").filter(|shell| !shell.is_empty()).unwrap_or("sh".into()));
    }
    let workspace = workspace(ui)?;
    let say = |words: &str| ui.comment(|page| _ = page.labelled(Tone::Plain, "", words));
    let ((record, events), status) = workspace.shell(&args.id, &args.command, &say)?;
    ui.changed(&workspace, record.mission(), &events)?;
    Ok(if is_a_shell || status.success() { Finish::Done } else { Finish::Failed })
}
