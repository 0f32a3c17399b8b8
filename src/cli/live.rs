//! Watching the runner. On a terminal, a line for each running job stays below the commentary;
//! anywhere else there are plain lines only.

use std::collections::HashMap;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::page::{Page, widest};
use super::ui::Ui;
use super::views;
use crate::model::{Act, Change, Mission, text};
use crate::runner::Report;

const TICK: Duration = Duration::from_millis(250);

pub struct Live<'a> {
    ui: &'a Ui,
    board: MultiProgress,
    on_a_terminal: bool,
    overall: Option<ProgressBar>,
    /// Each with its subject.
    jobs: HashMap<u64, (ProgressBar, String)>,
    /// What each job is doing, which its output follows on its line.
    activities: HashMap<u64, String>,
    subject_width: usize,
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the built-in templates are valid").progress_chars("━╸─")
}

impl<'a> Live<'a> {
    pub fn new(ui: &'a Ui) -> Self {
        let board = MultiProgress::new();
        Self {
            ui,
            on_a_terminal: !board.is_hidden(),
            board,
            overall: None,
            jobs: HashMap::new(),
            activities: HashMap::new(),
            subject_width: 0,
        }
    }

    pub fn show(&mut self, report: Report<'_>) {
        match report {
            Report::Recorded(events, mission) => {
                let changes = events.iter().map(|event| &event.change).filter(|change| !change.is_routine());
                // On a terminal, the job's own line shows that it has begun, and what it is doing.
                let is_on_its_line = |change: &Change| {
                    matches!(
                        change,
                        Change::RunStarted { .. } | Change::StepStarted { .. } | Change::DraftStarted { .. }
                    ) || matches!(change, Change::Did { act, .. } if !matches!(act, Act::Doubted { .. }))
                };
                let changes: Vec<_> = changes.filter(|change| !self.on_a_terminal || !is_on_its_line(change)).collect();
                if !changes.is_empty() {
                    self.say(|page| changes.into_iter().for_each(|change| views::event(page, change)));
                }
                self.update(mission);
            }
            Report::Notice(words) => self.say(|page| _ = page.warning(words)),
            Report::Working { job, subject, activity } => {
                if !self.on_a_terminal {
                    return;
                }
                let (line, _) = self.jobs.entry(job).or_insert_with(|| {
                    let line = ProgressBar::no_length()
                        .with_style(style("{spinner:.cyan} {prefix:.bold}  {elapsed:>3.dim}  {wide_msg}"));
                    let line = self.board.insert_from_back(self.overall.iter().len(), line);
                    line.enable_steady_tick(TICK);
                    line.set_prefix(format!("{subject:0$}", self.subject_width));
                    (line, subject.to_owned())
                });
                line.set_message(text::headline(activity));
                self.activities.insert(job, text::headline(activity));
            }
            Report::Output { job, tail } => {
                // A progress bar redraws its line after a carriage return.
                let last_line = tail.rsplit(['\n', '\r']).find(|line| !line.trim().is_empty()).unwrap_or_default();
                if let (Some((line, _)), Some(activity)) = (self.jobs.get(&job), self.activities.get(&job)) {
                    let last_line = console::style(text::headline(last_line)).dim().for_stderr();
                    line.set_message(format!("{activity} │ {last_line}"));
                }
            }
            // The screen is left to the question.
            Report::Waiting(_) => {
                let _ = self.board.clear();
                self.board.set_draw_target(ProgressDrawTarget::hidden());
            }
            Report::Resumed => self.board.set_draw_target(ProgressDrawTarget::stderr()),
            Report::Finished { job } => {
                self.activities.remove(&job);
                if let Some((line, _)) = self.jobs.remove(&job) {
                    self.board.remove(&line);
                }
            }
        }
    }

    fn say(&self, draw: impl FnOnce(&mut Page)) {
        self.board.suspend(|| self.ui.comment(draw));
    }

    fn update(&mut self, mission: &Mission) {
        if !self.on_a_terminal {
            return;
        }
        let tickets = mission.revision.tickets();
        self.subject_width = widest(tickets.iter().map(|ticket| ticket.id.as_str()).chain(["validation"]));
        for (line, subject) in self.jobs.values() {
            let ticket = subject.parse().ok().and_then(|id| mission.progress.get(&id));
            let tokens = ticket
                .map_or(if subject == "lead" { mission.head.planning.usage.tokens } else { 0 }, |it| it.usage.tokens);
            let tokens = if tokens > 0 { format!("  {:>16}", text::tokens(tokens)) } else { String::new() };
            line.set_prefix(format!("{subject:0$}{tokens}", self.subject_width));
        }
        let overall = self.overall.get_or_insert_with(|| {
            let bar = ProgressBar::no_length().with_style(style("  {bar:24.green} {msg} · {elapsed}"));
            let bar = self.board.add(bar);
            bar.enable_steady_tick(TICK);
            bar
        });
        let (done, all) = (mission.completed_tickets().count(), tickets.len());
        overall.set_length(all.max(1) as u64);
        overall.set_position(done as u64);
        let progress = if all == 0 { String::new() } else { format!("{done} of {all} tickets done · ") };
        let used = Some(mission.head.usage.to_string()).filter(|used| !used.is_empty()).map(|used| used + " · ");
        overall.set_message(
            progress
                + &used.unwrap_or_default()
                + &match mission.open_decisions().count() {
                    0 => mission.head.stage.to_string(),
                    open => format!("{} open: git mission decisions", text::count(open, "decision")),
                },
        );
    }
}

impl Drop for Live<'_> {
    fn drop(&mut self) {
        self.jobs.values().map(|(line, _)| line).chain(&self.overall).for_each(ProgressBar::finish_and_clear);
    }
}
