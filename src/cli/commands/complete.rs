use std::ffi::OsString;

use clap::CommandFactory;
use clap_complete::engine::{ArgValueCandidates, CompletionCandidate};

use crate::actions::queries::Named::{self, Decision, Finding, Mission, Run, Ticket};
use crate::cli::ui::Ui;
use crate::cli::{Arguments, Finish, workspace};
use crate::error::Result;
use crate::model::text;

/// Print what the last word could become, each with a tab and a description. The completion scripts call this
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {
    #[arg(last = true)]
    words: Vec<OsString>,
}

/// What an argument of a command names.
fn kinds(command: &str, argument: &clap::Arg) -> &'static [Named] {
    match (command, argument.get_id().as_str()) {
        (_, "mission" | "from") | ("switch" | "delete", "id") => &[Mission],
        _ if !argument.is_positional() => &[],
        (_, "ticket" | "tickets") => &[Ticket],
        ("decide", "id") => &[Decision],
        ("show", _) => &[Ticket, Run, Decision],
        ("compare" | "comment", "ids" | "target") | (_, "id" | "run") => &[Ticket, Run],
        (_, "ids") => &[Finding],
        _ => &[],
    }
}

fn knowing_ids(command: clap::Command, mission: &Option<String>) -> clap::Command {
    let name = command.get_name().to_owned();
    let command = command.mut_args(|argument| {
        let (kinds, mission) = (kinds(&name, &argument), mission.clone());
        let ids = move || {
            let names = workspace(&Ui::new(false, mission.clone())).and_then(|it| it.names(kinds)).unwrap_or_default();
            names.into_iter().map(|(id, about)| CompletionCandidate::new(id).help(Some(about.into()))).collect()
        };
        if kinds.is_empty() { argument } else { argument.add(ArgValueCandidates::new(ids)) }
    });
    command.mut_subcommands(|it| knowing_ids(it, mission))
}

pub fn run(ui: &Ui, Args { words }: Args) -> Result<Finish> {
    let (typed, wants_an_option) = match words.split_last() {
        Some((last, typed)) => (typed, last.to_string_lossy().starts_with('-')),
        None => return Ok(Finish::Done),
    };
    let named = typed.windows(2).find(|pair| pair[0] == "-m" || pair[0] == "--mission");
    let mut command = Arguments::command();
    command.build();
    let mut command = knowing_ids(command, &named.map(|pair| pair[1].to_string_lossy().into_owned()));
    let (at, all) = (words.len(), [OsString::new()].into_iter().chain(words).collect());
    let found = clap_complete::engine::complete(&mut command, all, at, std::env::current_dir().ok().as_deref());
    let line = |it: CompletionCandidate| {
        let (value, about) = (it.get_value().to_str()?, it.get_help().map(ToString::to_string).unwrap_or_default());
        let is_wanted =
            !it.is_hide_set() && !value.contains(char::is_control) && wants_an_option == value.starts_with('-');
        is_wanted.then(|| format!("{value}\t{}\n", text::headline(&about)))
    };
    ui.print(&found.into_iter().flatten().filter_map(line).collect::<String>()).map(|()| Finish::Done)
}
