use crate::actions::queries::ReviewView;
use crate::cli::ui::Ui;
use crate::cli::{Finish, views, workspace};
use crate::error::Result;

/// Show the verdict on each criterion, the checks and the findings
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  git mission review\n  git mission review --again")]
pub struct Args {
    /// First have the work reviewed afresh. Known findings are not repeated, and your approval lapses
    #[arg(long)]
    again: bool,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    let (workspace, mut finish) = (workspace(ui)?, Finish::Done);
    if args.again {
        workspace.review_again()?;
        finish = super::run::run(&Ui::new(false, ui.mission.clone()), Default::default())?;
    }
    let preview = workspace.preview()?;
    ui.result(&ReviewView::of(&preview)?, views::review::draw)?;
    ui.next(&workspace.next_command(preview.mission()));
    Ok(finish)
}
