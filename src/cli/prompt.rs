//! Asking the person at the terminal, while the runner waits.
//!
//! An answer goes through the same action as `decide`, so one from another terminal serves as well.

use std::collections::{HashSet, VecDeque};
use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{QueueSelector, tcflush, tcgetpgrp};

use super::page::Tone;
use super::ui::Ui;
use super::views;
use crate::actions::Workspace;
use crate::actions::queries::DecisionView;
use crate::model::{Choice, Decision, DecisionId, Mission, MissionId, text};

/// Whether a person could see a question and answer it. Reading from the background would stop the process, and
/// a CI job may have a terminal that nobody is at.
pub fn has_a_person() -> bool {
    std::env::var_os("CI").is_none_or(|value| value.is_empty() || value == "false" || value == "0")
        && std::io::stderr().is_terminal()
        && tcgetpgrp(std::io::stdin()) == Ok(rustix::process::getpgrp())
}

/// Whatever was typed before the question is no answer to it.
fn show_prompt(ui: &Ui, words: &str) {
    let _ = tcflush(std::io::stdin(), QueueSelector::IFlush);
    ui.comment(|page| _ = page.put(Tone::Strong, words).plain(" "));
}

/// `None` at the end of the input.
fn read_line() -> Option<String> {
    let mut line = [0; 4096];
    let length = rustix::io::read(std::io::stdin(), &mut line).ok().filter(|length| *length > 0)?;
    Some(String::from_utf8_lossy(&line[..length]).trim().to_owned())
}

/// `None` if they type nothing.
pub fn read(ui: &Ui, prompt: &str) -> Option<String> {
    show_prompt(ui, prompt);
    read_line().filter(|line| !line.is_empty())
}

/// No, unless a person says yes.
pub fn confirm(ui: &Ui, question: &str) -> bool {
    has_a_person()
        && read(ui, &format!("{question} [y/N]")).is_some_and(|line| ["y", "yes"].contains(&&*line.to_lowercase()))
}

pub struct Prompter<'a> {
    ui: &'a Ui,
    workspace: &'a Workspace,
    /// Whether the runner is to stay. It is cleared once the person has put every question off, unless `stays`.
    pub wait: AtomicBool,
    stays: bool,
    /// The first is on the screen.
    agenda: Mutex<Option<(MissionId, VecDeque<Decision>)>>,
    put_off: Mutex<HashSet<DecisionId>>,
    is_over: AtomicBool,
}

impl<'a> Prompter<'a> {
    pub fn new(ui: &'a Ui, workspace: &'a Workspace, stays: bool) -> Self {
        let wait = AtomicBool::new(stays || has_a_person());
        Self {
            ui,
            workspace,
            wait,
            stays,
            agenda: Mutex::default(),
            put_off: Mutex::default(),
            is_over: AtomicBool::new(false),
        }
    }

    /// Reads answers for as long as `work` runs.
    pub fn during<T>(&self, work: impl FnOnce() -> T) -> T {
        std::thread::scope(|scope| {
            let listener = std::io::stdin().is_terminal().then(|| scope.spawn(|| self.listen()));
            let result = work();
            self.withdraw();
            self.is_over.store(true, Ordering::Relaxed);
            listener.inspect(|listener| listener.thread().unpark());
            result
        })
    }

    /// The runner has nothing to do without a person.
    pub fn offer(&self, mission: &Mission) {
        self.withdraw();
        let agenda: VecDeque<Decision> =
            mission.agenda().into_iter().filter(|it| !self.put_off.lock().contains(&it.id)).cloned().collect();
        let Some(first) = agenda.front().filter(|_| has_a_person() && !mission.head.paused) else {
            self.wait.store(self.stays, Ordering::Relaxed);
            if let (true, Ok(status)) = (self.stays, self.workspace.status(mission)) {
                self.ui.comment(|page| views::status::waiting(page, self.ui, &status));
            }
            return;
        };
        if let (true, Ok(plan)) = (first.cause.shows_the_plan(), self.workspace.plan(mission)) {
            self.ui.comment(|page| views::plan::draw(page, &plan));
        }
        self.ask(first);
        *self.agenda.lock() = Some((mission.id().clone(), agenda));
    }

    pub fn withdraw(&self) {
        if self.agenda.lock().take().is_some() {
            self.ui.comment(|page| _ = page.end());
        }
    }

    fn ask(&self, decision: &Decision) {
        let spell = |choice: &Choice| match choice {
            Choice::Cancel => "cancel (the whole mission)".to_owned(),
            _ => format!("{choice} {}", choice.argument().unwrap_or_default().trim_matches('"')),
        };
        let choices: Vec<_> = decision.choices.iter().map(|choice| spell(choice).trim().to_owned()).collect();
        self.ui.comment(|page| {
            views::question(page.end(), &DecisionView::new(decision), 20);
            page.line(Tone::Quiet, format!("  Type {}. Enter alone puts it off.", text::list(&choices, "or")));
        });
        show_prompt(self.ui, ">");
    }

    fn listen(&self) {
        const GLANCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
        while !self.is_over.load(Ordering::Relaxed) {
            if self.agenda.lock().is_none() || !has_a_person() {
                std::thread::park_timeout(std::time::Duration::from_millis(50));
            } else if poll(&mut [PollFd::new(&std::io::stdin(), PollFlags::IN)], Some(&GLANCE)) == Ok(1) {
                self.take(read_line());
            }
        }
    }

    fn take(&self, line: Option<String>) {
        let Some((mission, mut agenda)) = self.agenda.lock().take() else { return };
        match line.as_deref() {
            None => {
                self.ui.comment(|page| _ = page.end());
                self.put_off.lock().extend(agenda.drain(..).map(|decision| decision.id));
            }
            Some("") => self.put_off.lock().extend(agenda.pop_front().map(|decision| decision.id)),
            Some("cancel")
                if agenda[0].choices.contains(&Choice::Cancel)
                    && !confirm(self.ui, "End the whole mission, for good?") => {}
            Some(line) => {
                let (decision, (word, rest)) = (&agenda[0], line.split_once(' ').unwrap_or((line, "")));
                let is_the_answer = decision.choices.contains(&Choice::Answer) && line != "skip" && word != "answer";
                let (choice, words) = match word {
                    _ if is_the_answer => ("answer", line),
                    "approve" | "yes" | "y" => ("accept", rest),
                    "revise" => ("redirect", rest),
                    _ => (word, rest),
                };
                match self.workspace.pinned(&mission).decide(decision.id.as_str(), choice, words) {
                    Ok(_) => return,
                    Err(error) => self.ui.error(&crate::error::Error { command: None, ..error }),
                }
            }
        }
        if let Some(next) = agenda.front() {
            self.ask(next);
            *self.agenda.lock() = Some((mission, agenda));
        } else {
            self.wait.store(self.stays, Ordering::Relaxed);
            self.workspace.poke(&mission);
        }
    }
}
