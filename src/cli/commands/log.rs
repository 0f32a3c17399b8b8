use jiff::tz::TimeZone;

use crate::actions::queries::{LogEntry, LogFilter};
use crate::cli::page::{Page, Tone, widest};
use crate::cli::ui::Ui;
use crate::cli::{Finish, views, workspace};
use crate::error::Result;

/// Print the mission's history, oldest first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission log -f api")]
pub struct Args {
    /// Only this ticket's events
    ticket: Option<String>,
    /// Go on printing new events, until the mission is ready for review or has ended
    #[arg(short, long)]
    follow: bool,
    /// Only the last N events
    #[arg(short = 'n', long, value_name = "N")]
    last: Option<usize>,
    /// Include routine events, such as each saved step
    #[arg(short, long)]
    all: bool,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    let workspace = workspace(ui)?;
    let filter =
        LogFilter { ticket: args.ticket.as_deref(), limit: args.last.unwrap_or(usize::MAX), routine: args.all };
    if !args.follow {
        let preview = workspace.preview()?;
        ui.result(&filter.history(&preview)?, |page, entries| draw(page, entries, &mut 0))?;
        ui.next(&workspace.next_command(preview.mission()));
        return Ok(Finish::Done);
    }
    let preview = workspace.preview()?;
    let status = workspace.status(preview.mission())?;
    if status.can_run && !status.running {
        ui.comment(|page| {
            _ = page.warning(&format!("no runner is alive; `{}` starts one", ui.command("git mission run")))
        });
    }
    let mut width = 0;
    let record = workspace.follow(&filter, &mut |entries| {
        if ui.json {
            return ui.print_more(
                &entries.iter().map(|entry| format!("{}\n", serde_json::json!(entry))).collect::<String>(),
            );
        }
        let mut page = Page::new(console::colors_enabled());
        draw(&mut page, entries, &mut width);
        ui.print_more(page.as_str())
    })?;
    ui.next(&workspace.next_command(record.mission()));
    Ok(Finish::Done)
}

/// `width` is that of the column of names, which only grows.
fn draw(page: &mut Page, entries: &[LogEntry], width: &mut usize) {
    *width = widest(entries.iter().map(|entry| entry.event.signature.name())).max(*width);
    for LogEntry { event, .. } in entries {
        let time = event.signature.at.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S");
        views::event(page.cell(Tone::Quiet, time, 0).cell(Tone::Quiet, event.signature.name(), *width), &event.change);
    }
}
