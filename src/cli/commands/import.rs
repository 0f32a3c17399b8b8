use std::path::PathBuf;

use crate::actions::{Arrival, Import};
use crate::cli::page::Tone;
use crate::cli::ui::Ui;
use crate::cli::{Finish, workspace};
use crate::error::Result;
use crate::model::text;

/// Start a mission from another tool's plan
///
/// It reads Spec Kit, OpenSpec, Kiro, Task Master, Beads and Backlog.md. Requirements, dependencies and what is finished
/// come along, and the plan waits for approval. Importing it again changes nothing, unless the source has changed.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  git mission import specs/001-csv-export\n  git mission import .beads")]
pub struct Args {
    /// The tool's file, or a folder that holds one plan
    path: PathBuf,
    /// A ticket for each task or subtask, not for each phase, group or top-level task
    #[arg(long)]
    each: bool,
    /// Task Master's tag [default: its current one]
    #[arg(long)]
    tag: Option<String>,
    /// The mission's id [default: made from the path]
    #[arg(long)]
    id: Option<String>,
    /// The branch to start from and ship to [default: the current one]
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    let ui = &Ui::new(ui.json, None);
    let (workspace, Args { path, each, tag, id, base }) = (workspace(ui)?, &args);
    let import = Import { path, each: *each, tag: tag.as_deref(), id: id.as_deref(), base: base.as_deref() };
    let Arrival { record, format, imported, again } = workspace.import(import)?;
    let (mission, plan) = (record.mission(), &imported.plan);
    ui.comment(|page| {
        let needs = text::count(plan.tickets.iter().map(|ticket| ticket.needs.len()).sum(), "need");
        let (tickets, finished) = (text::count(plan.tickets.len(), "ticket"), imported.finished.len());
        let criteria = text::count(plan.requirements.criteria.len(), "requirement");
        page.put(Tone::Strong, format)
            .line(Tone::Plain, format!(": {tickets} ({finished} finished), {needs}, {criteria}"));
        imported.notes.iter().for_each(|note| _ = page.warning(note));
        if let Some(events) = &again {
            let words = if events.is_empty() { "Nothing has changed" } else { "It has changed" };
            page.line(Tone::Plain, format!("{words} since it was last imported."));
        }
    });
    ui.result(&workspace.status(mission)?, |page, status| _ = page.line(Tone::Plain, status.id))?;
    let waits = !mission.is_approved() && !mission.is_over();
    ui.next(&if waits { "git mission plan".to_owned() } else { workspace.next_command(mission) });
    Ok(Finish::Done)
}
