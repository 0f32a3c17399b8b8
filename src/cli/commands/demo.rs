use std::path::PathBuf;

use crate::cli::Finish;
use crate::cli::ui::Ui;
use crate::error::Result;

/// Take a mission through a small project, in a scratch repository
///
/// It needs only git and a shell. Its workers are scripts, not agents; everything else is the real thing.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission demo")]
pub struct Args {
    /// A new or empty folder for it [default: a temporary one, which is kept]
    folder: Option<PathBuf>,
}

pub fn run(_: &Ui, args: Args) -> Result<Finish> {
    crate::actions::demo(args.folder.as_deref()).map(|()| Finish::Done)
}
