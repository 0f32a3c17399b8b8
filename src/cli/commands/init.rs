use crate::cli::page::Tone;
use crate::cli::ui::Ui;
use crate::cli::{Finish, workspace};
use crate::error::Result;

/// Write .mission/config.toml, with the checks that were detected
///
/// This is optional: without the file, they are detected for each new mission. An existing file is left alone.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission init")]
pub struct Args {}

pub fn run(ui: &Ui, _: Args) -> Result<Finish> {
    let workspace = workspace(ui)?;
    let (path, created) = workspace.init()?;
    let settings = workspace.settings()?.frozen;
    let result = serde_json::json!({ "path": path.to_string_lossy(), "created": created, "settings": settings });
    ui.result(&result, |page, _| {
        page.line(Tone::Plain, format!("{} {}", if created { "wrote" } else { "kept your" }, path.display()));
        for (label, value) in settings.entries() {
            page.labelled(Tone::Quiet, &format!("  {label}: "), &value);
        }
    })?;
    if settings.checks.is_empty() {
        ui.comment(|page| _ = page.warning("there are no checks yet; add your test command under [checks]"));
    }
    ui.next("git mission new --file PLAN");
    Ok(Finish::Done)
}
