//! The command line: parse a request, call one action, show the result.

mod commands;
mod diagnostic;
mod help;
mod live;
mod page;
mod prompt;
mod ui;
mod views;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{FromArgMatches, Parser};

use self::commands::Command;
use self::ui::Ui;
use crate::actions::{Surroundings, Workspace, Written};
use crate::error::{Context, Result};
use crate::model::Stage;

/// Take a goal to shipped, verified code, and keep the whole record in git.
#[derive(Parser)]
#[command(name = "git-mission", bin_name = "git mission", version, max_term_width = 100, after_help = include_str!("overview.txt"))]
struct Arguments {
    /// The mission to act on [default: the one last created or switched to]
    #[arg(short, long, global = true, value_name = "ID", display_order = 100)]
    mission: Option<String>,
    /// Print the result as JSON
    #[arg(long, global = true, display_order = 101)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

/// How a command ends, short of an error.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Finish {
    Done,
    /// Stopped early, to wait for a person.
    Waiting,
    /// It has said what went wrong.
    Failed,
}

pub fn main() -> ExitCode {
    let parsed = Arguments::try_parse().or_else(|_| Arguments::from_arg_matches(&help::in_groups().get_matches()));
    let Arguments { mission, json, command } = parsed.unwrap_or_else(|error| error.exit());
    let ui = Ui::new(json, mission);
    match command.run(&ui) {
        Ok(Finish::Done) => ExitCode::SUCCESS,
        Ok(Finish::Waiting) => ExitCode::from(3),
        Ok(Finish::Failed) => ExitCode::FAILURE,
        Err(error) => {
            ui.error(&error.advised());
            ExitCode::FAILURE
        }
    }
}

/// For `--set`.
fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("write it as NAME=VALUE")
}

fn stage(text: &str) -> Result<Stage, String> {
    let passable = &Stage::ALL[..Stage::ALL.len() - 1];
    passable
        .iter()
        .copied()
        .find(|stage| stage.as_ref() == text)
        .ok_or_else(|| crate::model::text::suggest(text, passable))
}

/// The body of a command that is one action.
fn act(ui: &Ui, action: impl FnOnce(&Workspace) -> Result<Written>) -> Result<Finish> {
    let workspace = workspace(ui)?;
    let (record, events) = action(&workspace)?;
    ui.changed(&workspace, record.mission(), &events)
}

fn xdg(variable: &str, default: &str) -> Option<PathBuf> {
    let named = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    named.or_else(|| Some(std::env::home_dir()?.join(default)))
}

fn workspace(ui: &Ui) -> Result<Workspace> {
    Workspace::open(surroundings(ui)?)
}

fn surroundings(ui: &Ui) -> Result<Surroundings> {
    let xdg = |variable, default| Some(xdg(variable, default)?.join("git-mission"));
    Ok(Surroundings {
        folder: std::env::current_dir().context("could not find the current folder")?,
        config_dir: xdg("XDG_CONFIG_HOME", ".config"),
        state_dir: xdg("XDG_STATE_HOME", ".local/state"),
        job_of: std::env::var("MISSION_ID").ok(),
        mission: ui.mission.clone(),
        consents: |words| {
            let ui = Ui::new(false, None);
            ui.comment(|page| _ = page.labelled(page::Tone::Plain, "", words));
            !prompt::has_a_person() || prompt::confirm(&ui, "Push it?")
        },
    })
}
