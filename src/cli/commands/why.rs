use crate::cli::ui::Ui;
use crate::cli::{Finish, views, workspace};
use crate::error::Result;

/// Trace a line to its ticket, evidence, worker, cost and approver
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  git mission why src/export.rs:40\n  git mission why src/export.rs:40 --rev mission/csv"
)]
pub struct Args {
    /// The file and the line
    #[arg(value_name = "FILE:LINE")]
    place: String,
    /// In this repository of the mission: on its mission branch, or once that has shipped on its base
    #[arg(long, value_name = "NAME")]
    repo: Option<String>,
    /// At this commit or branch [default: the file as it is on disk]
    #[arg(long, value_name = "REVISION")]
    rev: Option<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    let trace = workspace(ui)?.trace(&args.place, args.repo.as_deref(), args.rev.as_deref())?;
    ui.result(&trace.why()?, views::review::why).map(|()| Finish::Done)
}
