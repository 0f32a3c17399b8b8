use crate::actions::queries::Listing;
use crate::cli::page::{Tone, widest};
use crate::cli::ui::Ui;
use crate::cli::{Finish, views, workspace};
use crate::error::Result;
use crate::model::text;

/// List this repository's missions
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission list")]
pub struct Args {}

pub fn run(ui: &Ui, _: Args) -> Result<Finish> {
    let Listing { missions, current, unreadable } = workspace(ui)?.list()?;
    ui.result(&missions, |page, missions| {
        let progress: Vec<_> =
            missions.iter().map(|mission| format!("{}/{}", mission.completed, mission.tickets)).collect();
        let widths = [
            widest(missions.iter().map(|mission| &mission.id)),
            widest(missions.iter().map(|mission| mission.state)),
            widest(&progress),
        ];
        for (mission, progress) in missions.iter().zip(progress) {
            page.plain(if current.as_ref() == Some(&mission.id) { "* " } else { "  " }).cell(
                Tone::Strong,
                &mission.id,
                widths[0],
            );
            page.cell(views::mission_tone(mission.state), mission.state, widths[1]).cell(
                Tone::Quiet,
                progress,
                widths[2],
            );
            page.line(Tone::Plain, text::headline(&mission.title));
        }
    })?;
    ui.comment(|page| {
        unreadable.iter().for_each(|error| _ = page.warning(&error.message));
        if missions.is_empty() && unreadable.is_empty() {
            page.line(Tone::Plain, "This repository has no mission yet.");
        }
    });
    ui.next(match (&current, missions.len()) {
        (_, 0) => "git mission new --file PLAN",
        (Some(_), _) | (_, 1) => "git mission status",
        _ => "git mission switch ID",
    });
    Ok(Finish::Done)
}
