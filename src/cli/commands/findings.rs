use crate::actions::queries::FindingView;
use crate::cli::ui::Ui;
use crate::cli::{Finish, act, views, workspace};
use crate::error::Result;
use crate::model::FindingState;

/// List the review's findings, or set their state
///
/// A P0 keeps the mission from shipping until it is resolved or dismissed.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  git mission findings\n  git mission findings dismiss f-3k9x --note \"The caller checks it.\""
)]
pub struct Args {
    /// What to do with them
    #[arg(requires = "ids")]
    action: Option<Action>,
    /// The findings
    ids: Vec<String>,
    /// Why, for the report and for later reviews
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true, requires = "action")]
    note: String,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// It is no fault
    Dismiss,
    /// It is left for later
    Defer,
    /// Someone is looking into it
    Investigate,
    /// You have mended it yourself
    Resolve,
    /// It is open again
    Reopen,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    let state = match args.action {
        Some(Action::Dismiss) => FindingState::Dismissed,
        Some(Action::Defer) => FindingState::Deferred,
        Some(Action::Investigate) => FindingState::Investigating,
        Some(Action::Resolve) => FindingState::Resolved,
        Some(Action::Reopen) => FindingState::Open,
        None => {
            let workspace = workspace(ui)?;
            let preview = workspace.preview()?;
            ui.result(&FindingView::all(preview.mission()), |page, all| views::review::findings(page, all))?;
            ui.next(&workspace.next_command(preview.mission()));
            return Ok(Finish::Done);
        }
    };
    act(ui, |workspace| workspace.triage(&args.ids, state, &args.note))
}
