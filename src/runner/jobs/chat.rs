//! A chat with the lead. It runs in the process that asks, in a lane of its own, so the runner need not be
//! there and is not held up.

use std::path::Path;
use std::sync::Arc;

use tokio::signal::unix::{SignalKind, signal};

use super::errand::{Upset, Worked};
use super::{Context, Message, Shared, draft};
use crate::branch;
use crate::error::{Context as _, Error, Result};
use crate::git::Repo;
use crate::model::{Exit, Hold, Mission, RepoName, Revision, Settings, text};
use crate::process::Control;
use crate::runner::calls::{self, Calls, Who};
use crate::runner::presence::{self, Socket};
use crate::runner::{RUNNER, Report};
use crate::store::Record;
use crate::worker::{CHAT, Line, Nudge};

pub struct Chat<'a> {
    pub prompt: String,
    pub settings: Settings,
    pub state_dir: &'a Path,
}

pub struct Chatted {
    pub reply: String,
    /// The plan as the lead would revise it, or why that could not be read.
    pub proposal: Option<Result<Arc<Revision>>>,
}

pub fn chat(
    repo: &Arc<Repo>,
    record: &mut Record,
    chat: Chat<'_>,
    report: &mut dyn FnMut(Report<'_>),
) -> Result<Chatted> {
    crate::runner::runtime("the lead")?.block_on(attend(repo, record, chat, report))
}

/// Stands in for the dispatcher: it records what the lead reports, and stops it at the cap.
async fn attend(
    repo: &Arc<Repo>,
    record: &mut Record,
    chat: Chat<'_>,
    report: &mut dyn FnMut(Report<'_>),
) -> Result<Chatted> {
    let mut interrupt = signal(SignalKind::interrupt()).context("could not listen for signals")?;
    let (sender, mut messages) = tokio::sync::mpsc::unbounded_channel();
    let (mut calls, control, socket, mission) =
        (Calls::default(), Control::default(), Socket::listen(), record.mission().clone());
    let token =
        calls.admit(0, Who::Chat, chat.settings.chat_partner(mission.revision.plan())?.name, &control, &mission);
    let shared = Shared::new(repo, record.screen(), chat.state_dir, chat.settings, sender.clone())?;
    let line = socket.path().map(|socket| Line { socket, token });
    let context =
        Context { control: control.clone(), line, ..Context::new(&shared, &mission, RepoName::home(), "lead")? };
    let mut job = tokio::task::spawn_blocking(move || talk(&context, &mission, &chat.prompt));
    let mut outcome = None;
    loop {
        let message = tokio::select! {
            biased;
            Some(message) = messages.recv() => message,
            () = std::future::ready(()), if outcome.is_some() => return outcome.expect("it was just tested"),
            joined = &mut job => {
                outcome = Some(joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())));
                continue;
            }
            _ = interrupt.recv() => {
                control.cancel();
                continue;
            }
            stream = socket.accept() => {
                tokio::spawn(calls::take(stream, sender.clone()));
                continue;
            }
        };
        let change = match message {
            Message::Record(change) | Message::Did(change) => Some(*change),
            Message::Call(call, caller) => calls.receive(call, caller, &shared.screen),
            Message::Plea(job, plea) => {
                calls.plead(job, plea, &shared.screen);
                None
            }
            Message::Working { job, subject, activity } => {
                report(Report::Working { job, subject: &subject, activity: &activity });
                None
            }
            Message::Notice(text) => {
                report(Report::Notice(&text));
                None
            }
            Message::Output(..) | Message::Courier(_) | Message::Wake => None,
        };
        if let Some(change) = change {
            record
                .transact(|transaction| transaction.apply(RUNNER, change.clone()))
                .inspect_err(|_| control.cancel())?;
            presence::poke(repo, record.mission().id());
        }
        if record.mission().account(None).is_spent() {
            control.cancel();
        }
        calls.reply(record.mission());
    }
}

fn talk(context: &Context, mission: &Mission, prompt: &str) -> Result<Chatted> {
    let commit = branch::start(&context.shared.repo, mission)?;
    let mut lane = draft::lane_for_the_lead(context, &commit, None)?;
    let worker = context.rules.settings.chat_partner(mission.revision.plan())?;
    let mut ask = |resume| {
        context.say("thinking");
        let (worked, output) = super::consult::ask(context, &mut lane, &commit, (CHAT, worker), prompt, None, resume)?;
        let worked = answered(worked)?;
        let proposes = !output.trim_ascii().is_empty()
            && !mission.is_over()
            && !mission.is_being_planned()
            && context.rules.settings.lead().is_ok();
        let proposal = proposes.then(|| draft::judge(context, mission, &worked.evidence, &output, false));
        Ok::<_, Error>((worked, proposal))
    };
    let (worked, proposal) = ask(None)?;
    let proposal = match (proposal, &worked.conversation) {
        (Some(Err(error)), Some(conversation)) => {
            let again = ask(Some((conversation, Nudge { problems: error.describe(), ..Nudge::default() })));
            again.ok().and_then(|(_, proposal)| proposal).or(Some(Err(error)))
        }
        (proposal, _) => proposal,
    };
    Ok(Chatted { reply: worked.reply.trim().to_owned(), proposal })
}

/// A person is waiting, so nothing is tried again.
fn answered(worked: Worked) -> Result<Worked> {
    let error = match &worked.upset {
        None if worked.evidence.passed() => return Ok(worked),
        None if worked.evidence.exit == Exit::Stopped => Error::new("it was stopped"),
        Some(Upset::Quota(until)) => {
            Error::new("its quota is used up").help(format!("try again at {}", text::moment(*until)))
        }
        Some(Upset::Hold(Hold::Trouble { summary, detail })) => Error::new(summary).help(detail),
        _ => Error::new(worked.evidence.summary()).help(worked.evidence.transcript()),
    };
    Err(error.within("the lead could not answer"))
}
