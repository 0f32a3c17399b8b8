use crate::cli::page::Tone;
use crate::cli::ui::Ui;
use crate::cli::{Finish, views, workspace};
use crate::error::Result;

/// Merge the base into the mission branch
///
/// A conflict becomes a ticket, which the next `run` gives to a worker. Whoever resolves it, the lines that merged
/// cleanly must survive, and the checks must pass.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  git mission update\n  git mission update --repo web --shell")]
pub struct Args {
    /// Only this repository [default: all]
    #[arg(long, value_name = "NAME")]
    repo: Option<String>,
    /// Resolve a conflict yourself, in a shell in its lane
    #[arg(long)]
    shell: bool,
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    let workspace = workspace(ui)?;
    let ((record, events), conflicts) = workspace.update(args.repo.as_deref())?;
    let hint = |run| format!("To resolve it yourself: {}", ui.command(&format!("git mission shell {run}")));
    let words = match &conflicts[..] {
        [] if events.is_empty() => vec!["The mission branch holds all of its base already.".to_owned()],
        _ => conflicts.iter().filter(|_| !args.shell).map(hint).collect(),
    };
    ui.comment(|page| {
        events.iter().for_each(|event| views::event(page, &event.change));
        words.iter().for_each(|words| _ = page.line(Tone::Plain, words));
    });
    if !args.shell || conflicts.is_empty() {
        return ui.changed(&workspace, record.mission(), &[]);
    }
    conflicts.iter().try_fold(Finish::Done, |_, run| {
        super::shell::run(ui, super::shell::Args { id: run.to_string(), command: Vec::new() })
    })
}
