use crate::actions::hook;
use crate::cli::page::Tone;
use crate::cli::ui::Ui;
use crate::cli::{Finish, workspace};
use crate::error::Result;
use crate::model::{CommitId, MissionId};

/// Install a git hook that guards missions, here or on a server
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission hooks install")]
pub struct Args {
    #[command(subcommand)]
    call: Call,
}

#[derive(clap::Args)]
struct Which {
    /// The `update` hook, which refuses a rewritten or invalid record [default: `pre-push`]
    #[arg(long)]
    server: bool,
}

#[derive(clap::Subcommand)]
enum Call {
    /// Install it in this repository. A hook that is there already stays as it is
    #[command(
        after_help = "Examples:\n  git mission hooks install\n  git -C /srv/repo.git mission hooks install --server"
    )]
    Install(Which),
    /// Print it
    Show(Which),
    /// Check a record that is being pushed. The server's hook calls this
    #[command(hide = true)]
    Verify { id: MissionId, new: CommitId, old: Option<CommitId> },
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    match args.call {
        Call::Install(which) => {
            let (path, created) = workspace(ui)?.install_hook(which.server)?;
            let result = serde_json::json!({ "path": path.to_string_lossy(), "created": created });
            let words = if created { "installed" } else { "it is installed already, as" };
            ui.result(&result, |page, _| _ = page.line(Tone::Plain, format!("{words} {}", path.display())))?;
            ui.next("git mission sync");
        }
        Call::Show(which) => ui.print(&hook(which.server)?.1)?,
        Call::Verify { id, new, old } => workspace(ui)?.verify_record(&id, old.as_ref(), &new)?,
    }
    Ok(Finish::Done)
}
