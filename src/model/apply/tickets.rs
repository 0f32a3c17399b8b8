//! A person's say in one ticket and its runs.

use super::questions::{answer, last_hope};
use super::runs::{put, take};
use super::{Applied, edit_progress};
use crate::error::Error;
use crate::model::{
    Cause, Choice, CommitId, Hold, Mission, Outcome, Refusal, Review, Run, RunId, RunState, Setback, SetbackKind,
    Signature, Ticket, TicketId, TicketState,
};

fn require_state(
    mission: &Mission,
    id: &TicketId,
    allows: fn(TicketState) -> bool,
    verb: &str,
) -> Result<Ticket, Refusal> {
    mission.require_under_way()?;
    let (ticket, state) = (&mission.revision.tickets()[mission.position(id)?], mission.ticket_state(id));
    match allows(state) {
        true => Ok(ticket.clone()),
        false => Err(mission.refuse(format!("ticket {id} is {state}, so it cannot be {verb}"))),
    }
}

fn proposed(mission: &Mission, ticket: &TicketId, picks: impl Fn(&Run) -> bool) -> Vec<Run> {
    mission.proposed_runs(ticket).filter(|run| picks(run)).cloned().collect()
}

/// Rejects those of the ticket's proposed runs that `picks` picks, without a verdict on them. Their branches stay.
fn withdraw(mission: &mut Mission, ticket: &TicketId, picks: impl Fn(&Run) -> bool) {
    for run in proposed(mission, ticket, picks) {
        let outcome = if run.outcome == Outcome::Running { Outcome::Stopped } else { run.outcome };
        let review = run.review.map(|_| Review::Cancelled);
        mission.runs.insert(
            run.id.clone(),
            Run { state: RunState::Rejected, outcome, review, queued: None, hold: None, ..run },
        );
    }
}

/// Gives the ticket a state in which it has no proposed run.
pub(super) fn conclude(mission: &mut Mission, ticket: &TicketId, state: TicketState) {
    withdraw(mission, ticket, |_| true);
    // Giving up on a second run does not take the first one off the branch.
    let gives_up = matches!(state, TicketState::Skipped | TicketState::Cancelled | TicketState::Failed);
    let state = if gives_up && mission.has_applied_changement(ticket) { TicketState::Completed } else { state };
    edit_progress(mission, ticket, |progress| (progress.state, progress.wanted) = (state, 0));
}

fn add_to(instructions: &mut String, more: &str) {
    *instructions = format!("{instructions}\n\n{more}").trim().to_owned();
}

/// A stopped run goes on. Otherwise there is a new one, beside any that wait to be judged.
pub(super) fn retry(mission: &mut Mission, id: &TicketId, instructions: &str, by: &Signature) -> Applied {
    let ticket = require_state(mission, id, TicketState::can_retry, "retried")?;
    if !instructions.is_empty() && ticket.last_worker_step().is_none() {
        return Err(
            mission.refuse(format!("ticket {id} runs fixed commands, so no worker would read the instructions"))
        );
    }
    let choice = if instructions.is_empty() { Choice::Retry } else { Choice::Redirect };
    answer(
        mission,
        |cause| matches!(cause, Cause::FailedTicket { ticket, .. } if ticket == id),
        choice,
        instructions,
        by,
    );
    if !instructions.is_empty() {
        edit_progress(mission, id, |progress| progress.instructions = instructions.to_owned());
    }
    let halted = proposed(mission, id, |run| run.is_halted() || run.is_working() && run.outcome == Outcome::Stopped);
    // One decision stood for all that met trouble.
    if halted.iter().any(Run::is_in_trouble) {
        let others = mission.runs.values().filter(|run| run.is_in_trouble() && run.ticket != *id);
        for (mut run, ticket) in others.flat_map(|run| take(mission, &run.id, Run::is_open)).collect::<Vec<_>>() {
            run.release(mission, &ticket);
            put(mission, Run { waits: 0, ..run })?;
        }
    }
    if !halted.is_empty() {
        return halted.into_iter().try_for_each(|mut run| {
            if !instructions.is_empty()
                && !ticket.is_worker_step(run.step)
                && ticket.worker_step_before(run.step).is_some()
            {
                return redirect(mission, run, &ticket, instructions);
            }
            add_to(&mut run.instructions, instructions);
            run.release(mission, &ticket);
            put(mission, Run { attempt: run.attempt + 1, waits: 0, ..run })
        });
    }
    withdraw(mission, id, |run| run.hold != Some(Hold::Review));
    if mission.proposed_runs(id).next().is_some() {
        edit_progress(mission, id, |progress| progress.wanted += 1);
    } else {
        conclude(mission, id, TicketState::Pending);
    }
    Ok(())
}

/// A worker that is running hears it at its next tool call, and any other when it starts.
pub(super) fn tell(mission: &mut Mission, id: &TicketId, words: &str) -> Applied {
    mission.require_open()?;
    let (ticket, state) = (&mission.revision.tickets()[mission.position(id)?], mission.ticket_state(id));
    let Some(last) = ticket.last_worker_step() else {
        return Err(mission.refuse(format!("ticket {id} runs fixed commands, so no worker would read it")));
    };
    let runs = proposed(mission, id, |run| run.is_open() && run.step <= last);
    if words.is_empty() {
        return Err(Refusal(Error::new("the message is empty")));
    }
    if runs.is_empty() && state != TicketState::Pending {
        let error = mission.refuse(format!("the worker of ticket {id} has finished")).0;
        return Err(Refusal(error.command(format!("git mission retry {id} \"INSTRUCTIONS\""))));
    }
    edit_progress(mission, id, |progress| add_to(&mut progress.instructions, words));
    runs.into_iter().try_for_each(|mut run| {
        add_to(&mut run.instructions, words);
        put(mission, Run { has_news: true, ..run })
    })
}

/// Sends the run back to its last worker step. It costs no attempt.
pub(super) fn redirect(mission: &mut Mission, mut run: Run, ticket: &Ticket, instructions: &str) -> Applied {
    let Some(step) = ticket.worker_step_before(run.step) else {
        return Err(mission.refuse(format!("no worker has had a step of run {} yet", run.id)));
    };
    let (summary, detail) = match &run.hold {
        Some(Hold::Guard { trips }) => ("A person did not allow these changes.", trips.join("\n")),
        Some(Hold::RedBase { detail, .. }) => ("A check fails with or without your work.", detail.clone()),
        _ => ("A person sent your work back, with the instructions above.", String::new()),
    };
    add_to(&mut run.instructions, instructions);
    (run.step, run.setback) = (step, Some(Setback::new(SetbackKind::Redirected, summary, detail)));
    run.forget_verdicts();
    run.release(mission, ticket);
    put(mission, Run { attempt: run.attempt + 1, ..run })
}

pub(super) fn skip(mission: &mut Mission, id: &TicketId, by: &Signature) -> Applied {
    require_state(mission, id, TicketState::can_skip, "skipped")?;
    answer(mission, |cause| cause.ticket() == Some(id), Choice::Skip, "", by);
    conclude(mission, id, TicketState::Skipped);
    Ok(())
}

/// The runner goes on to the next step once it has stopped this one, and saved what it left.
pub(super) fn skip_step(mission: &mut Mission, id: &TicketId) -> Applied {
    let ticket = require_state(mission, id, TicketState::is_under_way, "taken past a step")?;
    let runs = proposed(mission, id, |run| run.step < ticket.workflow().len());
    if runs.is_empty() {
        return Err(mission.refuse(format!("ticket {id} has no step left, only its checks")));
    }
    runs.into_iter()
        .try_for_each(|run| put(mission, Run { skipping: true, hold: None, outcome: Outcome::Stopped, ..run }))
}

pub(super) fn stop(mission: &mut Mission, id: &TicketId, by: &Signature) -> Applied {
    mission.require_open()?;
    let runs = proposed(mission, id, |run| run.is_free() || matches!(run.hold, Some(Hold::Question { .. })));
    if runs.is_empty() {
        return Err(mission.refuse(format!("ticket {id} is {}, with nothing running", mission.ticket_state(id))));
    }
    edit_progress(mission, id, |progress| progress.wanted = 0);
    runs.into_iter().try_for_each(|mut run| {
        run.wait_for(Hold::Stopped { by: by.name().to_owned() });
        put(mission, Run { outcome: Outcome::Stopped, ..run })
    })
}

/// A run that has done its steps is checked again. One whose step had failed is then only stopped: whether
/// the person's work stands for that step is theirs to say.
pub(super) fn amend(mission: &mut Mission, id: &RunId, from: &CommitId, commit: &CommitId, by: &Signature) -> Applied {
    mission.require_open()?;
    let (mut run, ticket) = take(mission, id, |run| run.state == RunState::Proposed)?;
    if run.commit != *from {
        return Err(mission.refuse(format!("run {id} has moved on from {}", from.short())));
    }
    run.commit = commit.clone();
    run.forget_verdicts();
    let steps = ticket.workflow().len();
    if run.step == steps && !run.is_halted() {
        run.release(mission, &ticket);
    } else if run.outcome == Outcome::Failed {
        run.outcome = Outcome::Stopped;
        run.wait_for(Hold::Stopped { by: by.name().to_owned() });
    }
    put(mission, run)
}

pub(super) fn accept(mission: &mut Mission, id: &RunId, by: &Signature) -> Applied {
    mission.require_under_way()?;
    let (mut run, ticket) = take(mission, id, |run| run.hold == Some(Hold::Review)).map_err(|_| {
        match mission.runs.get(id).is_some_and(|run| run.queued.is_some() && mission.awaits_acceptance(run)) {
            true => mission.refuse(format!("run {id} has yet to pass its checks as it now stands")),
            false => mission.refuse(format!("run {id} is not waiting to be accepted")),
        }
    })?;
    answer(mission, |cause| cause.run() == Some(id), Choice::Accept, "", by);
    withdraw(mission, &ticket.id, |other| other.id != *id);
    edit_progress(mission, &ticket.id, |progress| progress.wanted = 0);
    run.release(mission, &ticket);
    put(mission, Run { review: Some(Review::Approved), outcome: Outcome::Passed, ..run })
}

/// The comment goes to the ticket's next run.
pub(super) fn reject(mission: &mut Mission, id: &RunId, comment: &str, by: &Signature) -> Applied {
    mission.require_under_way()?;
    let (_, ticket) = take(mission, id, |run| run.state == RunState::Proposed)
        .map_err(|_| mission.refuse(format!("run {id} has already been judged")))?;
    answer(mission, |cause| cause.run() == Some(id), Choice::Reject, comment, by);
    withdraw(mission, &ticket.id, |run| run.id == *id);
    let run = mission.runs.get_mut(id).expect("it was just found");
    (run.review, run.rejection) = (Some(Review::Rejected), comment.to_owned());
    edit_progress(mission, &ticket.id, |progress| add_to(&mut progress.instructions, comment));
    match last_hope(mission, &ticket.id).filter(|run| run.state == RunState::Proposed).cloned() {
        Some(sibling) => return put(mission, sibling),
        None if mission.runs_wanted(&ticket.id) == 0 => conclude(mission, &ticket.id, TicketState::Failed),
        None => {}
    }
    Ok(())
}
