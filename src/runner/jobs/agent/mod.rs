//! An agent at work: one conversation after another, until its turn ends well or something upsets it.
//!
//! [`link`] talks to the program, [`turns`] decides at each gate whether it goes on, and [`journal`] keeps
//! the history, the transcript and the ledger.

mod journal;
mod link;
mod login_watch;
mod trial;
mod turns;

use jiff::Timestamp;

use self::journal::Journal;
use self::link::{Cut, Link};
use self::login_watch::LoginWatch;
pub use self::trial::try_agent;
use self::turns::Turns;
use super::Context;
use super::errand::{Errand, Upset, Worked};
use crate::error::{Error, Result};
use crate::lane::Lane;
use crate::model::{Act, Exit, Hold, Program, Worker, text};
use crate::process::{self, Session, Shell};
use crate::worker::agent::{self, Fault, Launch, Setup};
use crate::worker::{Environment, Nudge, hand_over};

pub(super) fn work(
    context: &Context,
    lane: &mut Lane,
    errand: &Errand<'_>,
    environment: Environment<'_>,
) -> Result<Worked> {
    let mut journal = Journal::new(context, errand, lane);
    let worked = converse(context, lane, errand, environment, &mut journal);
    journal.close();
    worked
}

fn converse(
    context: &Context,
    lane: &mut Lane,
    errand: &Errand<'_>,
    environment: Environment<'_>,
    journal: &mut Journal<'_>,
) -> Result<Worked> {
    let worker = errand.worker;
    let mut resume = errand.resume.as_ref().filter(|(it, _)| it.worker == worker.name && it.lane == lane.number());
    let mut prompt = match errand.resume.as_ref().filter(|_| errand.run.is_some()) {
        Some(_) => hand_over(errand.prompt, "", &[], &Nudge::default())?,
        None => errand.prompt.to_owned(),
    };
    let (mut turns, mut millis) = (Turns::new(context, errand), 0);
    let (program, variables) = (process::this_program()?, environment.variables(lane.port()));
    let is_ours = |(name, value): (String, Option<std::ffi::OsString>)| {
        name.starts_with("MISSION_").then_some((name, value?.into_string().ok()?))
    };
    let variables: Vec<_> = variables.into_iter().filter_map(is_ours).collect();
    loop {
        let setup = Setup {
            worker,
            folder: lane.path(),
            notes: lane.notes(),
            palette: errand.palette,
            is_sandboxed: context.rules.isolation.is_some(),
            resume: resume.map(|(conversation, _)| conversation.id.as_str()),
            tools: program.to_str().zip(environment.line.map(|_| variables.clone())),
        };
        let Launch { script, variables, protocol } = agent::launch(&setup)?.expect("only an agent comes here");
        let opening = resume.map(|(_, nudge)| nudge.prompt()).transpose()?.unwrap_or_else(|| prompt.clone());
        let (mut outcome, mut has_started) = (Ok(()), false);
        let mut evidence = context.run_by(lane, &errand.invocation(&script), environment, |shell| {
            let logins = LoginWatch::start(&shell);
            let session = Session::start(
                Shell { env: [shell.env, variables].concat(), on_output: None, ..shell },
                &context.control,
            )?;
            let mut link = Link::new(session, protocol, &context.control, Some(journal));
            outcome = link.start().and_then(|()| {
                has_started = true;
                if resume.is_some_and(|(_, nudge)| nudge.is_resumed) {
                    link.journal().act(Act::Resumed);
                }
                turns.take(&mut link, opening, resume.is_some())
            });
            let finished = link.finish(&outcome)?;
            if matches!(outcome, Err(Cut::Fault(Fault::Login(_)))) && logins.wait_for_change(&context.control) {
                outcome = Err(Cut::Fault(Fault::Passing("another process has refreshed its login".into())));
            }
            // Its complaints may explain a failure, and are only noise otherwise.
            let complaints = if outcome.is_err() { finished.output.as_str() } else { "" };
            let output = format!("{}\n{complaints}", text::clip(&journal.last_message, 2000)).trim().to_owned();
            Ok(process::Finished { output, ..finished })
        })?;
        millis += evidence.millis;
        if let Err(Cut::Fault(Fault::Passing(reason) | Fault::Login(reason) | Fault::Other(reason))) = &mut outcome {
            *reason = journal.screened(reason, Act::BRIEF);
        }
        let was_timed_out = matches!(evidence.exit, Exit::TimedOut | Exit::Stalled);
        let (exit, upset) = match outcome {
            Ok(()) => (Exit::Code(0), None),
            Err(Cut::Stopped) => (Exit::Stopped, None),
            Err(Cut::Error(error)) => return Err(error),
            Err(Cut::Fault(Fault::GaveUp)) => {
                evidence.note = "it gave up at a limit of its own, as it may when it finds itself in a loop".into();
                (Exit::Code(1), None)
            }
            Err(Cut::Fault(fault)) if fault.passes() => (Exit::CutShort, Some(upset(context, worker, fault))),
            // It has lost that conversation. If it cannot start at all, the next try shows that.
            Err(_) if !has_started && resume.take().is_some() => continue,
            Err(_) if was_timed_out && has_started => (evidence.exit, None),
            Err(Cut::HandOver(note)) => {
                journal.act(Act::HandedOver);
                (resume, prompt) =
                    (None, hand_over(errand.prompt, &note, journal.last_acts(), &turns.since_the_prompt())?);
                continue;
            }
            Err(Cut::Fault(fault)) if has_started => (Exit::CutShort, Some(upset(context, worker, fault))),
            Err(_) if has_started => {
                (Exit::CutShort, Some(Upset::Passing(format!("it {} before its turn was over", ended(evidence.exit)))))
            }
            Err(cut) => (
                Exit::CutShort,
                Some(Upset::Hold(could_not_start(worker, cut, evidence.exit, &evidence.output).into())),
            ),
        };
        let why = match &upset {
            Some(Upset::Passing(summary) | Upset::Hold(Hold::Trouble { summary, .. })) => summary,
            Some(Upset::Quota(_)) => "its quota is used up",
            Some(Upset::Hold(_)) => "it is out of turns",
            None => "",
        };
        evidence.note = format!("{why}\n{}", evidence.note).trim().to_owned();
        (evidence.exit, evidence.millis, evidence.command) = (exit, millis, name_of(worker));
        let (reply, conversation) = (journal.last_message.clone(), journal.conversation.clone());
        return Ok(Worked { evidence, upset, reply, conversation, instructions: turns.instructions });
    }
}

fn name_of(worker: Worker<'_>) -> String {
    match worker.program {
        Program::Agent(agent) => agent.to_string(),
        Program::Acp(command) | Program::Command(command) => command.to_owned(),
    }
}

fn ended(exit: Exit) -> String {
    match exit {
        Exit::Code(code) => format!("ended with status {code}"),
        _ => "did not answer".to_owned(),
    }
}

fn upset(context: &Context, worker: Worker<'_>, fault: Fault) -> Upset {
    let (settings, now) = (&context.rules.settings, Timestamp::now());
    let after = |failures| now.saturating_add(settings.backoff(failures)).unwrap_or(now);
    match fault {
        Fault::Passing(reason) => Upset::Passing(reason),
        // If it does not say when, or names a time that has passed, it is tried at the longest backoff.
        Fault::Quota(until) => Upset::Quota(until.filter(|until| *until > now).unwrap_or_else(|| after(u32::MAX))),
        Fault::OutOfTurns => Upset::Hold(Hold::OutOfTurns { turns: worker.max_turns }),
        fault => Upset::Hold(explain(worker, fault).into()),
    }
}

fn explain(worker: Worker<'_>, fault: Fault) -> Error {
    let name = worker.name;
    let error = |what: &str, reason: &str| Error::new(format!("{name} {what}: {}", text::clip(reason, Act::BRIEF)));
    match (fault, worker.program) {
        (Fault::Login(reason), Program::Agent(agent)) => error("is not logged in", &reason).help(agent.how_to_log_in()),
        (Fault::Login(reason), _) => error("is not logged in", &reason).help("start it yourself once, and log in"),
        (Fault::Overflow, _) => error("cannot begin", "its prompt does not fit the model's context"),
        (Fault::Passing(reason) | Fault::Other(reason), _) => match worker.model {
            Some(model) if reason.contains(model) => error("reports an error", &reason)
                .help(format!("{model} is the `model` of a ticket, or of [workers.{name}] in the settings")),
            _ => error("reports an error", &reason),
        },
        (Fault::Quota(_) | Fault::OutOfTurns | Fault::GaveUp, _) => {
            error("cannot begin", "it has reached a limit of its own")
        }
    }
}

fn could_not_start(worker: Worker<'_>, cut: Cut, exit: Exit, output: &str) -> Error {
    match cut {
        Cut::Fault(fault) => explain(worker, fault),
        Cut::Error(error) => error,
        _ => Error::new(format!("{} could not start: it {}", worker.name, ended(exit))).help(
            format!("{}\ncheck that `{}` works, and is up to date", text::last_lines(output, 12), name_of(worker))
                .trim(),
        ),
    }
}
