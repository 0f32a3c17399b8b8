use crate::cli::ui::Ui;
use crate::cli::{Finish, act};
use crate::error::Result;

/// Send the plan back to the lead, the agent that drafted it
///
/// It also gets every comment that it has not had. Its next draft waits for approval, and shows as a difference. In a
/// mission that is under way, running steps go on, and nothing else starts or lands until then.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission revise \"Split the API ticket in two.\"")]
pub struct Args {
    /// What should change [default: only what the comments say]
    feedback: Vec<String>,
    /// Go back to the requirements, though they were approved
    #[arg(long)]
    requirements: bool,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    act(ui, |workspace| workspace.revise(&args.feedback.join(" "), args.requirements, &mut |report| ui.tell(report)))
}
