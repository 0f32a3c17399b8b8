use crate::cli::Finish;
use crate::cli::ui::Ui;
use crate::error::Result;
use crate::model::document::published_schema;
use crate::model::{Plan, SettingsFile};

/// Print the JSON Schema of plans or of settings, for your editor
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission schema plan > plan.schema.json")]
pub struct Args {
    /// Which kind of file
    file: File,
}

#[derive(Clone, clap::ValueEnum)]
enum File {
    Plan,
    Settings,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    ui.print(&match args.file {
        File::Plan => published_schema::<Plan>(),
        File::Settings => published_schema::<SettingsFile>(),
    })?;
    Ok(Finish::Done)
}
