use crate::cli::page::Tone;
use crate::cli::ui::Ui;
use crate::cli::{Finish, prompt, workspace};
use crate::error::{Error, Result};

/// Delete a mission, after saying what would be lost
///
/// This removes its record and its branches, and the idle lanes if no other mission is under way. What has shipped
/// stays on the base.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission delete csv --keep")]
pub struct Args {
    /// The mission [default: the current one]
    id: Option<String>,
    /// Delete only the record, and keep its branches, its saved work and the lanes
    #[arg(long)]
    keep: bool,
    /// If it is on a mirror, leave it there for the others. `sync -m ID` brings it back
    #[arg(long)]
    local: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    let ui = &Ui::new(ui.json, args.id.or(ui.mission.clone()));
    let workspace = workspace(ui)?;
    let loss = workspace.loss(args.keep)?;
    ui.comment(|page| {
        page.line(Tone::Plain, format!("Deleting {} loses:", loss.id));
        page.plain("  ").cell(Tone::Quiet, loss.record.short(), 0).line(Tone::Plain, "its plan, history and evidence");
        for (it, (name, commit)) in loss.repos.iter().flat_map(|it| it.work.iter().map(move |work| (it, work))) {
            let name = name.trim_start_matches("refs/heads/");
            page.plain("  ")
                .cell(Tone::Quiet, commit.short(), 0)
                .line(Tone::Warning, format!("{name}{}, with work that is not in {}", it.repo.aside(), it.base));
        }
        if loss.shared.is_some() && !args.local {
            page.warning("it is on a mirror, so the next sync ends it for everyone; --local deletes only this copy");
        }
    });
    if !args.yes && !prompt::confirm(ui, "Delete it?") {
        let keep = [if args.keep { " --keep" } else { "" }, if args.local { " --local" } else { "" }].concat();
        return Err(Error::new("nothing was deleted").command(format!("git mission delete {}{keep} --yes", loss.id)));
    }
    workspace.delete(&loss, args.local)?;
    ui.result(&loss, |page, loss| _ = page.line(Tone::Plain, format!("Deleted {}.", loss.id)))?;
    ui.next("git mission list");
    Ok(Finish::Done)
}
