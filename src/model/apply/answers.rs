//! What each answer to a decision does.

use super::questions::{answer, waiting_on_red};
use super::runs::{put, take};
use super::{Applied, additions, disputes, edit_progress, gates, life, planning, review, tickets};
use crate::error::Error;
use crate::model::{
    Cause, Choice, Decision, DecisionId, Exchange, Hold, Mission, Refusal, Run, RunId, Signature, Ticket, TicketId,
    TicketState, Validation, resolve_prefix, text,
};

pub(super) fn decide(mission: &mut Mission, id: &DecisionId, choice: Choice, words: &str, by: &Signature) -> Applied {
    let Some(decision) = mission.decisions.get(id).filter(|decision| decision.open).cloned() else {
        return Err(mission.refuse(format!("decision {id} is not open")));
    };
    let misfit = match choice.argument() {
        _ if !decision.choices.contains(&choice) => Some(format!("{id} takes {}", text::list(&decision.choices, "or"))),
        Some(argument) if words.is_empty() => Some(format!("`{choice}` needs {argument} after it")),
        None if !words.is_empty() && choice != Choice::Reject => Some(format!("`{choice}` takes no text")),
        _ => None,
    };
    if let Some(reason) = misfit {
        return Err(Refusal(Error::new(reason).command(decision.command(choice))));
    }
    // A worker may be waiting for its answer whatever has become of the plan, and the lead for a higher cap.
    let cause = &decision.cause;
    if ![Choice::Cancel, Choice::Raise, Choice::Ours, Choice::Theirs].contains(&choice)
        && !cause.is_a_question()
        && !cause.is_about_the_plan()
    {
        mission.require_under_way()?;
    }
    carry_out(mission, &decision, choice, words, by)?;
    answer(mission, |cause| *cause == decision.cause, choice, words, by);
    Ok(())
}

fn carry_out(mission: &mut Mission, decision: &Decision, choice: Choice, words: &str, by: &Signature) -> Applied {
    match (&decision.cause, choice) {
        (_, Choice::Cancel) => return life::end(mission, None, by),
        (cause, Choice::Redirect) if cause.is_about_the_plan() && !cause.is_a_question() => {
            return planning::revise(mission, mission.part_at_hand(), words, by);
        }
        (Cause::LeadAsks { .. } | Cause::LeadFailed { .. }, _) => {
            return planning::about_the_lead(mission, choice, words);
        }
        (Cause::SuggestionGate { digest }, _) => return planning::approve_suggestion(mission, digest, by),
        (Cause::RequirementsGate { digest }, _) => return planning::approve_requirements(mission, digest, by),
        (Cause::SyncConflict { key, .. }, _) => return disputes::settle(mission, key, choice, by),
        (Cause::Held { run, .. }, _) => return about_a_run(mission, run, choice, words, by),
        (Cause::RedBase { check, .. }, _) => return about_a_red_base(mission, check, choice, words, by),
        (Cause::Budget { ticket, .. }, _) => return about_a_budget(mission, ticket.as_ref(), choice, words),
        (Cause::FailedTicket { ticket, .. }, Choice::Skip) => return tickets::skip(mission, ticket, by),
        (Cause::FailedTicket { run, .. }, Choice::Waive) => {
            let (mut run, ticket) = take(mission, run, |_| true)?;
            mission.head.waived.extend(run.setback.take().and_then(|setback| setback.check));
            run.release(mission, &ticket);
            return put(mission, run);
        }
        (Cause::FailedTicket { ticket, .. }, _) => return tickets::retry(mission, ticket, words, by),
        (Cause::ReviewFailed { .. }, Choice::Skip) => review::skip(mission),
        (Cause::ReviewFailed { .. }, _) => return review::ask_again(mission),
        (_, Choice::Fix) => return additions::mend(mission, &decision.question, by),
        (_, Choice::Revert) => return Err(mission.refuse("a revert is a commit, which must be made first")),
        (_, Choice::Redirect) => return additions::follow_up(mission, words, &decision.detail, by),
        (Cause::FailedValidation { .. }, Choice::Waive) => mission.head.validation.waived = true,
        (Cause::FailedValidation { .. }, _) => mission.head.validation = Validation::default(),
        (Cause::StageGate { after, .. }, _) => mission.head.passed.push(*after),
        (Cause::ReviewGate { tips }, _) => return gates::approve_review(mission, tips, by),
        (Cause::PlanGate { .. }, _) => return Err(mission.refuse("a plan's approval must say where its branch starts")),
    }
    Ok(())
}

fn about_a_run(mission: &mut Mission, id: &RunId, choice: Choice, words: &str, by: &Signature) -> Applied {
    let (mut run, ticket) = take(mission, id, Run::is_live)?;
    match (run.hold.clone(), choice) {
        (Some(Hold::Question { text, for_a_tool }), _) => {
            run.answers.push(Exchange::new((run.step, run.attempt), text, for_a_tool, choice, words));
            return put(mission, Run { hold: None, ..run });
        }
        (_, Choice::Redirect) => return tickets::redirect(mission, run, &ticket, words),
        (_, Choice::Skip) => return tickets::skip(mission, &ticket.id, by),
        (_, Choice::Reject) => return tickets::reject(mission, id, words, by),
        (Some(Hold::Review), _) => return tickets::accept(mission, id, by),
        (Some(Hold::Guard { trips }), _) => run.allowed.extend(trips),
        _ => run.finish_step(),
    }
    run.release(mission, &ticket);
    put(mission, run)
}

fn about_a_red_base(mission: &mut Mission, key: &str, choice: Choice, words: &str, by: &Signature) -> Applied {
    let waiting: Vec<(Run, Ticket)> = waiting_on_red(mission, key).map(|(run, it)| (run.clone(), it.clone())).collect();
    if choice == Choice::Redirect {
        // One worker mends it. The others go on when its work lands.
        let mender = waiting.into_iter().find(|(_, ticket)| ticket.last_worker_step().is_some());
        let (run, ticket) = mender.ok_or_else(|| mission.refuse("no waiting run has a worker"))?;
        return tickets::redirect(mission, run, &ticket, words);
    }
    let on_base = mission.head.red_bases.extract_if(.., |_, red_base| red_base.check.key == key);
    let mut check = on_base.map(|(_, red_base)| red_base.check).last();
    if let Some((Run { hold: Some(Hold::RedBase { check: of_run, .. }), .. }, _)) = waiting.first() {
        check = Some(of_run.clone());
    }
    mission.head.waived.extend(check.filter(|_| choice == Choice::Waive));
    for (mut run, ticket) in waiting {
        if choice != Choice::Skip {
            run.release(mission, &ticket);
            put(mission, run)?;
        } else if mission.ticket_state(&ticket.id).can_skip() {
            tickets::skip(mission, &ticket.id, by)?;
        }
    }
    Ok(())
}

fn about_a_budget(mission: &mut Mission, of: Option<&TicketId>, choice: Choice, words: &str) -> Applied {
    let left_out: Vec<TicketId> = match choice {
        Choice::Raise => {
            let account = mission.account(of.and_then(|id| mission.revision.ticket(id)));
            let too_low = || {
                Refusal(
                    Error::new(format!("`{}` is not a cap above {}", text::headline(words), account.cap))
                        .help("give a larger number"),
                )
            };
            let cap = account.raised(words).ok_or_else(too_low)?;
            match of {
                Some(ticket) => edit_progress(mission, ticket, |progress| progress.raised = cap),
                None => mission.head.raised = cap,
            }
            return Ok(());
        }
        Choice::Reduce => words
            .split([' ', ','])
            .filter(|word| !word.is_empty())
            .map(|word| unfinished(mission, word))
            .collect::<Result<_, _>>()?,
        _ => mission
            .tickets_for_workers()
            .into_iter()
            .map(|ticket| ticket.id.clone())
            .filter(|id| of.is_none_or(|of| of == id))
            .collect(),
    };
    if choice == Choice::Stop && mission.is_being_read() {
        review::skip(mission);
    }
    left_out.iter().for_each(|ticket| tickets::conclude(mission, ticket, TicketState::Skipped));
    Ok(())
}

fn unfinished(mission: &Mission, typed: &str) -> Result<TicketId, Refusal> {
    let ids =
        mission.revision.tickets().iter().map(|ticket| &ticket.id).filter(|id| mission.ticket_state(id).can_skip());
    let id = resolve_prefix(typed, ids).map_err(Refusal)?;
    id.cloned().ok_or_else(|| mission.refuse(format!("it has no unfinished ticket `{}`", text::headline(typed))))
}
