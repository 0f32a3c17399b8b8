use crate::actions::{Approval, Approved};
use crate::cli::page::Tone;
use crate::cli::ui::Ui;
use crate::cli::{Finish, views, workspace};
use crate::error::Result;
use crate::model::Change;

/// Approve the plan, a gate, or the validated result
///
/// An approval names the plan's SHA-256 or the mission branch's commit, and lapses when that changes. If the checks or
/// the set-up have changed in the settings, this adopts them and approves the plan with them.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  git mission approve\n  git mission approve --expect 3f9c01d2")]
pub struct Args {
    /// The ticket or run, where several wait at a gate
    id: Option<String>,
    /// Refuse unless the plan's digest, or the commit under review, starts with this
    #[arg(long, value_name = "HASH")]
    expect: Option<String>,
    /// Do not adopt changed settings
    #[arg(long)]
    keep_settings: bool,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    let workspace = workspace(ui)?;
    let approval =
        Approval { gate: args.id.as_deref(), expect: args.expect.as_deref(), keep_settings: args.keep_settings };
    let Approved { record, events, adopted } = workspace.approve(&approval)?;
    ui.comment(|page| {
        if let Some(change) = &adopted {
            views::settings_change(page.line(Tone::Plain, "Adopting the changed settings:"), change);
        }
        if events.iter().any(|event| matches!(event.change, Change::PlanApproved { .. })) {
            record.mission().revision.warnings().iter().for_each(|warning| _ = page.warning(warning));
        }
    });
    ui.changed(&workspace, record.mission(), &events)
}
