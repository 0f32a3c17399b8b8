//! Where output goes: results to standard output, commentary to standard error.

use std::io::{ErrorKind, Write};

use serde::Serialize;

use super::page::{Page, Tone};
use super::{Finish, diagnostic, views};
use crate::actions::Workspace;
use crate::error::{Context, Error, Result};
use crate::model::{Event, Mission, text};
use crate::runner::Report;

pub struct Ui {
    pub json: bool,
    /// `-m`, as it was typed.
    pub mission: Option<String>,
}

impl Ui {
    pub fn new(json: bool, mission: Option<String>) -> Self {
        Self { json, mission }
    }

    /// The result: as JSON if that was asked for, or else as `draw` lays it out.
    pub fn result<T: Serialize>(&self, value: &T, draw: impl FnOnce(&mut Page, &T)) -> Result<()> {
        if self.json {
            return self.print(&(serde_json::to_string_pretty(value).context("could not write JSON")? + "\n"));
        }
        let mut page = Page::new(console::colors_enabled());
        draw(&mut page, value);
        self.print(page.as_str())
    }

    /// Text that is safe as it is. A reader that has left, such as `head`, is not an error. What would not fit on the
    /// terminal goes to the pager.
    pub fn print(&self, text: &str) -> Result<()> {
        let is_long = |(rows, _)| text.lines().nth(usize::from(rows)).is_some();
        if console::Term::stdout().size_checked().is_some_and(is_long) && crate::git::page(text) {
            return Ok(());
        }
        self.print_more(text).map(drop)
    }

    /// Whether the reader is still there.
    pub fn print_more(&self, text: &str) -> Result<bool> {
        match std::io::stdout().lock().write_all(text.as_bytes()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
            written => written.map(|()| true).context("could not write the result"),
        }
    }

    pub fn comment(&self, draw: impl FnOnce(&mut Page)) {
        let mut page = Page::new(console::colors_enabled_stderr());
        draw(&mut page);
        let _ = std::io::stderr().lock().write_all(page.as_str().as_bytes());
    }

    /// A command to paste, which acts on the same mission as this one did.
    pub fn command(&self, command: &str) -> String {
        let names_no_mission = ["new", "import", "list", "demo", "delete", "switch"]
            .iter()
            .any(|word| command.starts_with(&format!("git mission {word}")));
        match &self.mission {
            Some(id) if command.starts_with("git mission ") && !names_no_mission && !command.contains(" -m ") => {
                format!("{command} -m {}", text::shell_word(id))
            }
            _ => command.to_owned(),
        }
    }

    pub fn draw_next(&self, page: &mut Page, command: &str) {
        page.put(Tone::Quiet, "next: ").line(Tone::Command, self.command(command));
    }

    /// The last line.
    pub fn next(&self, command: &str) {
        self.comment(|page| self.draw_next(page, command));
    }

    /// How every command that changes a mission ends: what it did, and what to type next.
    /// Its JSON result is the mission's status.
    pub fn changed(&self, workspace: &Workspace, mission: &Mission, events: &[Event]) -> Result<Finish> {
        self.comment(|page| events.iter().for_each(|event| views::event(page, &event.change)));
        if self.json {
            self.result(&workspace.status(mission)?, |_, _| {})?;
        }
        self.next(&workspace.next_command(mission));
        Ok(Finish::Done)
    }

    /// For an action that runs no job.
    pub fn tell(&self, report: Report<'_>) {
        self.comment(|page| match report {
            Report::Recorded(events, _) => {
                events.iter().filter(|it| !it.change.is_routine()).for_each(|it| views::event(page, &it.change))
            }
            Report::Notice(words) => _ = page.warning(words),
            _ => {}
        });
    }

    pub fn error(&self, error: &Error) {
        let command = error.command.as_deref().map(|command| self.command(command));
        let _ = std::io::stderr().lock().write_all(diagnostic::render(error, command).as_bytes());
    }
}
