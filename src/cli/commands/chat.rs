use crate::actions::{Answered, Workspace};
use crate::cli::live::Live;
use crate::cli::page::Tone;
use crate::cli::ui::Ui;
use crate::cli::{Finish, act, prompt, views, workspace};
use crate::error::{Error, Result};
use crate::model::text;

/// Talk with the lead, or send a message to a ticket's worker
///
/// The lead answers while the work goes on, and may propose a revision for you to take or leave. An agent hears a
/// message at its next tool call, and any other worker runs again with it. One that has asked takes it as its answer.
#[derive(clap::Args)]
#[command(
    override_usage = "git mission chat [OPTIONS] [[TICKET|FINDING] TEXT]",
    after_help = "Examples:\n  git mission chat \"Why is api taking so long?\"\n  git mission chat api \"Use the csv crate.\""
)]
pub struct Args {
    /// What you have to say, after the ticket whose worker it is for, or the finding that it is about [default: ask on the terminal]
    #[arg(value_name = "TEXT", num_args = 0..=2)]
    words: Vec<String>,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    let next = match &args.words[..] {
        [id, text] => match workspace(ui).and_then(|workspace| Ok((workspace.ask_about(id, text)?, workspace)))? {
            (Some(question), workspace) => Some(say(ui, &workspace, &question)?),
            (None, _) => return act(ui, |workspace| workspace.tell(id, text)),
        },
        [text] => Some(say(ui, &workspace(ui)?, text)?),
        _ if prompt::has_a_person() => {
            let (workspace, mut next) = (workspace(ui)?, None);
            ui.comment(|page| _ = page.line(Tone::Quiet, "Talk with the lead. Enter alone ends the chat."));
            while let Some(text) = prompt::read(ui, ">") {
                next = Some(say(ui, &workspace, &text)?);
            }
            next
        }
        _ => return Err(Error::new("there is no message").command("git mission chat \"TEXT\"")),
    };
    next.inspect(|command| ui.next(command));
    Ok(Finish::Done)
}

/// Gives the command to type next.
fn say(ui: &Ui, workspace: &Workspace, text: &str) -> Result<String> {
    let mut live = Live::new(ui);
    let answered = workspace.chat(text, &mut |report| live.show(report))?;
    drop(live);
    let take = answered
        .proposal
        .as_ref()
        .map(|it| format!("git mission plan --file {}", text::shell_word(&it.file.to_string_lossy())));
    ui.result(&answered, |page, Answered { reply, proposal, .. }| {
        page.labelled(Tone::Plain, "", reply);
        if let Some(proposal) = proposal {
            page.gap().line(Tone::Strong, "The lead proposes this revision. Nothing changes unless you take it.");
            views::plan::difference(page, &proposal.difference);
        }
    })?;
    Ok(take.unwrap_or_else(|| workspace.next_command(answered.record.mission())))
}
