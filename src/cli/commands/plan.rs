use std::path::PathBuf;

use crate::actions::{PlanSource, Revised, Workspace};
use crate::cli::page::Tone;
use crate::cli::ui::Ui;
use crate::cli::{Finish, act, assignment, stage, views, workspace};
use crate::error::Result;
use crate::model::{Stage, text, yaml};

/// Print the plan, or change it
///
/// A changed plan needs approval again, and nothing new starts until then. Approving it keeps finished tickets, and
/// resets the unfinished ones that changed.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  git mission plan --edit\n  git mission plan --pr", group = clap::ArgGroup::new("change"))]
pub struct Args {
    /// Print it as a plan file
    #[arg(long, conflicts_with_all = ["json", "change"])]
    yaml: bool,
    /// Print, as a plan file, what was accepted at the end of this stage
    #[arg(long, value_parser = stage, conflicts_with_all = ["change", "prompt"])]
    stage: Option<Stage>,
    /// Print exactly what the lead will be sent; with --edit, change that first
    #[arg(long, conflicts_with_all = ["yaml", "file", "set"])]
    prompt: bool,
    /// Change it in your editor
    #[arg(short, long, group = "change")]
    edit: bool,
    /// Replace it with this file; - reads standard input
    #[arg(short, long, value_name = "PLAN", group = "change")]
    file: Option<PathBuf>,
    /// Put it up as a pull request, or bring that up to date. Merging it approves it
    #[arg(long, conflicts_with_all = ["change", "prompt", "yaml", "stage"])]
    pr: bool,
    /// With --pr: put this plan in the place of edits that were made there
    #[arg(long, requires = "pr")]
    replace: bool,
    /// Give one of the new plan's parameters its value
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment, requires = "change")]
    set: Vec<(String, String)>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    let workspace = workspace(ui)?;
    match &args.file {
        None if args.pr => {
            let record = workspace.request_plan(args.replace, &mut |report| ui.tell(report))?;
            return super::ship::requested(
                ui,
                &workspace,
                record.mission(),
                record.mission().open_plan_request().map(|it| &it.request),
            );
        }
        Some(file) => return changed(ui, &workspace, workspace.replace_plan(&PlanSource::File(file), &args.set)?),
        None if args.edit && args.prompt => return act(ui, Workspace::edit_prompt),
        None if args.edit => return changed(ui, &workspace, workspace.edit_plan(&args.set)?),
        None => {}
    }
    let preview = workspace.preview()?;
    let mission = preview.mission();
    let accepted = args.stage.map(|stage| preview.plan_after(stage)).transpose()?;
    if args.prompt {
        let prompt = workspace.prompt(mission)?;
        if ui.json {
            ui.result(&serde_json::json!({ "prompt": prompt }), |_, _| {})?
        } else {
            ui.print(&text::printable(&prompt))?
        }
    } else if let (true, Some(plan)) = (ui.json, &accepted) {
        ui.result(plan, |_, _| {})?;
    } else if args.yaml || accepted.is_some() {
        ui.print(&yaml::write(accepted.as_ref().unwrap_or(mission.revision.plan())))?;
    } else {
        ui.result(&workspace.plan(mission)?, views::plan::draw)?;
    }
    ui.next(&workspace.next_command(mission));
    Ok(Finish::Done)
}

fn changed(
    ui: &Ui,
    workspace: &Workspace,
    Revised { record, events, difference, kept, withdrew }: Revised,
) -> Result<Finish> {
    let view = workspace.plan(record.mission())?;
    ui.comment(|page| {
        if events.is_empty() {
            page.line(Tone::Plain, "The plan is unchanged.");
        } else {
            views::plan::difference(page, &difference);
        }
        if withdrew {
            page.warning("this takes the place of the draft that the lead had been asked for");
        }
        if !kept.is_empty() {
            page.warning(&format!(
                "finished tickets stay in the plan: {}; `revert` takes work out",
                text::list(kept, "and")
            ));
        }
        views::plan::verdict(page.gap(), &view);
    });
    ui.changed(workspace, record.mission(), &[])
}
