use crate::cli::ui::Ui;
use crate::cli::{Finish, workspace};
use crate::error::Result;

/// Print the results, evidence, findings and cost as Markdown
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission report > report.md")]
pub struct Args {}

pub fn run(ui: &Ui, _: Args) -> Result<Finish> {
    let workspace = workspace(ui)?;
    let markdown = workspace.report(&workspace.preview()?)?;
    match ui.json {
        true => ui.result(&serde_json::json!({ "markdown": markdown }), |_, _| {})?,
        false => ui.print(&markdown)?,
    }
    Ok(Finish::Done)
}
