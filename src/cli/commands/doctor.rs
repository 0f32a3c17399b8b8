use crate::actions::Health;
use crate::cli::live::Live;
use crate::cli::page::{Tone, widest};
use crate::cli::ui::Ui;
use crate::cli::{Finish, workspace};
use crate::error::Result;

/// Check the set-up and every record, and say how to mend a fault
///
/// It changes nothing without --repair, and calls no model. Exits 1 if something would stop a mission.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  git mission doctor\n  git mission doctor --checks\n  git mission doctor --repair")]
pub struct Args {
    /// First put each damaged record back to its last sound state, and remove empty object files
    #[arg(long)]
    repair: bool,
    /// Also run setup and each check on the current branch, in a lane
    #[arg(long)]
    checks: bool,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    let workspace = workspace(ui)?;
    let repairs = if args.repair { workspace.repair()? } else { Vec::new() };
    ui.comment(|page| repairs.iter().for_each(|done| _ = page.labelled(Tone::Quiet, "· ", done)));
    let mut found = workspace.examine()?;
    if args.checks {
        let mut live = Live::new(ui);
        found.extend(workspace.examine_checks(&mut |report| live.show(report)));
    }
    ui.result(&found, |page, found| {
        let width = widest(found.iter().map(|it| &it.of)).min("settings".len());
        let indent = " ".repeat(width + 4);
        for it in found {
            let (tone, sign) = match it.health {
                Health::Good => (Tone::Good, '✓'),
                Health::Lacking => (Tone::Warning, '!'),
                Health::Bad => (Tone::Bad, '✗'),
            };
            page.labelled(tone, &format!("{sign} {:width$}  ", it.of), &it.detail);
            page.quote(&indent, &it.output);
            it.remedy.iter().for_each(|remedy| _ = page.labelled(Tone::Quiet, &indent, remedy));
            it.command.iter().for_each(|command| _ = page.plain(&indent).line(Tone::Command, command));
        }
    })?;
    Ok(if found.iter().any(|it| it.health == Health::Bad) { Finish::Failed } else { Finish::Done })
}
