use crate::cli::ui::Ui;
use crate::cli::{Finish, stage, workspace};
use crate::error::Result;
use crate::model::{Stage, text};

/// Print what workers are told of the mission, as one document
///
/// The lead's prompts start with it, and a worker's with the part that its ticket needs. One is stored at the end of each stage.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission pack --stage requirements")]
pub struct Args {
    /// The one that was stored at the end of requirements, tickets, execution, validation or review
    #[arg(long, value_parser = stage)]
    stage: Option<Stage>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    let workspace = workspace(ui)?;
    let preview = workspace.preview()?;
    let pack = args.stage.map_or_else(|| Ok(preview.mission().pack(None)), |stage| preview.pack_after(stage))?;
    match ui.json {
        true => ui.result(&serde_json::json!({ "stage": args.stage, "pack": pack }), |_, _| {})?,
        false => ui.print(&text::printable(&pack))?,
    }
    ui.next(&workspace.next_command(preview.mission()));
    Ok(Finish::Done)
}
