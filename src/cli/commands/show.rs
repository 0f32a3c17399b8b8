use crate::cli::page::Tone;
use crate::cli::ui::Ui;
use crate::cli::{Finish, views, workspace};
use crate::error::Result;

/// Show a ticket, a run or a decision, with its history and evidence
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  git mission show api\n  git mission show validation")]
pub struct Args {
    /// A ticket, a run, a changement's commit, a criterion, a decision, a mission, `planning` or `validation`
    id: String,
    /// Print all that its agent was told and said
    #[arg(short, long)]
    transcript: bool,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    let workspace = workspace(ui)?;
    if args.transcript {
        let transcript = workspace.transcript(&workspace.preview()?, &args.id)?;
        ui.result(&serde_json::json!({ "transcript": transcript }), |page, _| {
            _ = page.labelled(Tone::Plain, "", &transcript)
        })?;
        return Ok(Finish::Done);
    }
    let shown = workspace.preview().and_then(|preview| {
        ui.result(&workspace.show(&preview, &args.id)?, |page, shown| views::show::draw(page, ui, shown))?;
        ui.next(&workspace.next_command(preview.mission()));
        Ok(Finish::Done)
    });
    shown.or_else(|error| {
        let of_mission = Ui::new(ui.json, Some(args.id));
        super::status::run(&of_mission, super::status::Args { all: true }).map_err(|_| error)
    })
}
