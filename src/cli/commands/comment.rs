use crate::cli::ui::Ui;
use crate::cli::{Finish, act};
use crate::error::Result;

/// Comment on a ticket, a run, a criterion or a passage of the plan
///
/// `plan` and `show` print comments, and a ticket's worker reads those that concern it when its next step starts.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  git mission comment api \"Stream the rows.\"\n  git mission comment \"current filters\" \"And the sort order.\""
)]
pub struct Args {
    /// A ticket, a run, a criterion, the word `plan`, or a passage of the plan
    target: String,
    /// What you have to say
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// The passage of the target that it is about
    #[arg(long, value_name = "PASSAGE")]
    quote: Option<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    act(ui, |workspace| workspace.comment(&args.target, args.quote.as_deref(), &args.text))
}
