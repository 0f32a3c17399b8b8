//! Which decisions are open. They are derived from the mission after every event, so one cause
//! raises one decision, and it lapses when its cause does.

use super::stands_at;
use crate::model::Choice::{
    Accept, Answer as Reply, Cancel, Fix, Ours, Raise, Redirect, Reduce, Reject, Retry, Revert, Skip, Stop, Theirs,
    Waive,
};
use crate::model::run::describe_trips;
use crate::model::{
    Account, Answer, Cause, CheckRef, Choice, CommitId, Decision, DecisionKind, Failure, Gate, Hold, HoldKind, Mission,
    Outcome, RedBase, Run, RunState, Signature, Stage, Ticket, TicketId, TicketState, text,
};

struct Question {
    cause: Cause,
    words: String,
    detail: String,
    choices: Vec<Choice>,
}

fn ask(cause: Cause, words: String, detail: &str, choices: &[Choice]) -> Question {
    Question { cause, words, detail: detail.to_owned(), choices: choices.to_vec() }
}

impl Question {
    fn offering(mut self, choice: Choice, only_if: bool) -> Self {
        self.choices.retain(|offered| *offered != choice || only_if);
        self
    }
}

pub(super) fn settle(mission: &mut Mission, by: &Signature) {
    let questions = if mission.is_over() { Vec::new() } else { questions(mission) };
    let lapses = |decision: &&Decision| questions.iter().all(|question| question.cause != decision.cause);
    let lapsed: Vec<_> = mission.open_decisions().filter(lapses).map(|decision| decision.id.clone()).collect();
    for id in lapsed {
        mission.decisions.get_mut(&id).expect("it was just listed").open = false;
    }
    for Question { cause, words, detail, choices } in questions {
        let id = cause.id();
        // A warning that was answered has done its job. Any other cause that still holds needs another answer.
        let is_a_warning = matches!(cause, Cause::Budget { spent: false, .. });
        let known = mission.decisions.get(&id);
        if known.is_some_and(|known| known.open && known.choices != choices) {
            mission.decisions.get_mut(&id).expect("it was just found").choices = choices;
        } else if !known.is_some_and(|known| known.open || is_a_warning && known.answer.is_some()) {
            let decision = Decision {
                id: id.clone(),
                cause,
                question: words,
                detail,
                choices,
                raised: by.at,
                open: true,
                answer: None,
            };
            mission.decisions.insert(id, decision);
        }
    }
}

/// Closes the open decisions that `is_answered` picks.
pub(super) fn answer(
    mission: &mut Mission,
    is_answered: impl Fn(&Cause) -> bool,
    choice: Choice,
    text: &str,
    by: &Signature,
) {
    let picked = |decision: &&Decision| is_answered(&decision.cause) && decision.choices.contains(&choice);
    for mut decision in mission.open_decisions().filter(picked).cloned().collect::<Vec<_>>() {
        (decision.open, decision.answer) =
            (false, Some(Answer { choice, text: text.to_owned(), signature: by.clone() }));
        mission.decisions.insert(decision.id.clone(), decision);
    }
}

fn questions(mission: &Mission) -> Vec<Question> {
    let mut questions = Vec::from_iter(of_the_stage(mission));
    let (mut red, mut has_trouble) = (std::collections::HashSet::new(), false);
    let unfinished = mission
        .progress
        .iter()
        .filter(|(_, progress)| matches!(progress.state, TicketState::InProgress | TicketState::Failed));
    for (ticket, state) in
        unfinished.filter_map(|(id, progress)| Some((mission.in_force().ticket(id)?, progress.state)))
    {
        match state {
            // What the machine or the settings did to one run, they did to all.
            TicketState::Failed
                if last_hope(mission, &ticket.id).is_some_and(Run::is_in_trouble)
                    && std::mem::replace(&mut has_trouble, true) => {}
            TicketState::Failed => questions.extend(of_a_failed_ticket(mission, ticket)),
            _ => {
                // One question stands for all the runs that wait on the same red check.
                let is_new = |run: &&Run| !matches!(&run.hold, Some(Hold::RedBase { check, .. }) if !red.insert(check.key.clone()));
                let runs = mission.proposed_runs(&ticket.id).filter(is_new);
                questions.extend(runs.filter_map(|run| of_a_run(mission, ticket, run)));
            }
        }
    }
    for RedBase { check, commit, detail } in mission.head.red_bases.values() {
        if mission.head.stage == Stage::Execution && red.insert(check.key.clone()) {
            questions.push(ask_about_red_base(mission, check, commit, detail));
        }
    }
    questions.extend(mission.strained_accounts().iter().map(|account| of_an_account(mission, account)));
    questions.extend(mission.head.disputes.iter().map(|it| {
        let cause = Cause::SyncConflict { key: it.key(), ticket: it.ticket.clone() };
        ask(cause, it.question.clone(), &it.detail, &[Theirs, Ours])
    }));
    questions
}

fn of_the_stage(mission: &Mission) -> Option<Question> {
    let head = &mission.head;
    let (digest, number) = (mission.revision.digest().clone(), head.planning.holds);
    if let Some(request) = mission.request() {
        let part = request.part;
        return Some(match request.hold.as_ref()? {
            Hold::Trouble { summary, detail } => {
                let words = format!("The lead could not draft the {part}: {}.", summary.trim_end_matches('.'));
                ask(Cause::LeadFailed { number }, words, detail, &[Retry, Redirect, Skip, Cancel])
                    .offering(Skip, !mission.revision.plan().is_blank())
                    .offering(Redirect, request.prompt.is_none())
            }
            &Hold::Question { ref text, for_a_tool } => {
                let detail = format!("It is drafting the {part} for: {}", text::headline(mission.title()));
                of_a_worker(Cause::LeadAsks { number, for_a_tool }, "The lead", text, &detail)
            }
            _ => return None,
        });
    }
    if mission.is_suggested() {
        let words = "An agent has proposed this mission. Have the lead draft its requirements?".to_owned();
        return Some(ask(Cause::SuggestionGate { digest }, words, "", &[Accept, Redirect, Cancel]));
    }
    if head.stage == Stage::Requirements {
        let words = "Approve the requirements, and have the lead draft the tickets?".to_owned();
        return Some(ask(Cause::RequirementsGate { digest }, words, "", &[Accept, Redirect, Cancel]));
    }
    if head.stage == Stage::Tickets {
        let which = if mission.superseded.is_some() { "changed plan" } else { "plan" };
        let words = format!("Approve the {which}, with {}?", text::count(mission.revision.tickets().len(), "ticket"));
        return Some(ask(Cause::PlanGate { digest }, words, "", &[Accept, Redirect, Cancel]));
    }
    let tips = mission.tips();
    let at = format!("{} at {tips}", head.id.branch());
    let (cause, words) = match head.stage {
        Stage::Execution if stands_at(mission, Gate::Execution) && !mission.has_work() => (
            Cause::StageGate { after: Gate::Execution, tips },
            format!("The tickets are done. Go on to validate {at}?"),
        ),
        Stage::Validation if head.validation.holds() => {
            (Cause::StageGate { after: Gate::Validation, tips }, format!("Validation is done. Go on to review {at}?"))
        }
        Stage::Validation if head.validation.blocks() => return Some(of_validation(mission)),
        Stage::Review if mission.is_review_due() => {
            let Failure { summary, detail } = head.reviewing.reading.as_ref()?.failure.as_ref()?;
            let words = format!("The reviewer could not review {at}: {}.", summary.trim_end_matches('.'));
            return Some(ask(
                Cause::ReviewFailed { tips, request: head.reviewing.requests },
                words,
                detail,
                &[Retry, Skip, Cancel],
            ));
        }
        Stage::Review if mission.has_several_repos() => {
            (Cause::ReviewGate { tips }, format!("Approve {at} for shipping?"))
        }
        Stage::Review => (Cause::ReviewGate { tips }, format!("Approve {at} for shipping to {}?", mission.home().base)),
        _ => return None,
    };
    Some(ask(cause, words, "", &[Accept, Redirect, Cancel]))
}

/// It speaks of the first failure that was traced to a ticket, which is also the first in the list.
fn of_validation(mission: &Mission) -> Question {
    let failures = &mission.head.validation.failures;
    let (first, blamed) = (&failures[0], mission.blamed(&failures[0]));
    let trace = match (&first.culprit, blamed) {
        (None, _) => String::new(),
        (Some(it), Some(ticket)) if it.is_the_first_tried => {
            format!(" It already fails where ticket {} landed.", ticket.id)
        }
        (Some(it), Some(ticket)) => format!(" Ticket {} broke it, at {}.", ticket.id, it.commit.short()),
        (Some(it), None) if it.is_the_first_tried => {
            format!(" It already fails at the branch's first commit, {}, \"{}\".", it.commit.short(), it.subject)
        }
        (Some(it), None) => format!(" It broke at {}, \"{}\".", it.commit.short(), it.subject),
    };
    let words = format!("Validation failed: {}.{trace}", text::list(failures.iter().map(|red| &red.summary), "and"));
    let cause = Cause::FailedValidation { tips: mission.tips(), ticket: blamed.map(|ticket| ticket.id.clone()) };
    let choices: &[Choice] = match blamed {
        Some(ticket) if ticket.last_worker_step().is_some() => &[Fix, Revert, Retry, Redirect, Waive, Cancel],
        Some(_) => &[Revert, Fix, Retry, Redirect, Waive, Cancel],
        None => &[Retry, Fix, Redirect, Waive, Cancel],
    };
    ask(cause, words, &first.detail, choices).offering(Revert, blamed.is_some_and(|ticket| ticket.merges.is_none()))
}

/// The run whose fate explains why a ticket has failed.
pub(super) fn last_hope<'a>(mission: &'a Mission, ticket: &TicketId) -> Option<&'a Run> {
    mission.proposed_runs(ticket).find(|run| run.is_halted()).or_else(|| mission.latest_run(ticket))
}

fn of_a_failed_ticket(mission: &Mission, ticket: &Ticket) -> Option<Question> {
    let (id, run) = (&ticket.id, last_hope(mission, &ticket.id)?);
    let setback = run.setback.as_ref().filter(|_| run.outcome == Outcome::Failed);
    let ways_on = match run.step < ticket.workflow().len() {
        true => format!("`retry` goes on from that work. `git mission skip {id} --step` takes the step as done."),
        false => String::new(),
    };
    let (words, detail) = match (&run.hold, setback) {
        (Some(Hold::Stopped { by }), _) => {
            (format!("Ticket {id} was stopped by {by}, with its work saved."), ways_on.as_str())
        }
        (Some(Hold::Trouble { summary, detail }), _) => {
            (format!("Ticket {id} cannot go on: {}.", summary.trim_end_matches('.')), detail.as_str())
        }
        (Some(Hold::OutOfTurns { turns }), _) => (
            format!("Ticket {id} has used its {}, with its work saved.", text::count(*turns as usize, "turn")),
            ways_on.as_str(),
        ),
        (_, Some(setback)) if run.spent > 1 => {
            (format!("Ticket {id} failed after {} attempts: {}.", run.spent, setback.summary), setback.detail.as_str())
        }
        (_, Some(setback)) => (format!("Ticket {id} failed: {}.", setback.summary), setback.detail.as_str()),
        (_, None) => (format!("Ticket {id} has no run left, since its last was rejected."), ""),
    };
    let cause = Cause::FailedTicket { ticket: id.clone(), run: run.id.clone(), number: run.holds };
    let can_waive = run.state == RunState::Proposed && setback.is_some_and(|setback| setback.check.is_some());
    let question = ask(cause, words, detail, &[Retry, Redirect, Skip, Waive, Cancel]).offering(Waive, can_waive);
    Some(question.offering(Redirect, ticket.last_worker_step().is_some()))
}

fn of_a_run(mission: &Mission, ticket: &Ticket, run: &Run) -> Option<Question> {
    let (id, name) = (&ticket.id, &run.id);
    let held = |hold| Cause::Held { hold, ticket: id.clone(), run: name.clone(), number: run.holds };
    let read_it = format!("Read the change with `git mission diff {name}`.");
    let question = match run.hold.as_ref()? {
        Hold::Gate { text } => ask(
            held(HoldKind::Gate),
            format!("Ticket {id} waits at a gate: {}", text.trim()),
            &read_it,
            &[Accept, Redirect, Cancel],
        ),
        Hold::Guard { trips } => {
            let words = format!("Let run {name} land? It {}.", describe_trips(trips));
            ask(held(HoldKind::Guard), words, &read_it, &[Accept, Redirect, Skip])
        }
        Hold::Question { text, for_a_tool } => {
            let cause = held(if *for_a_tool { HoldKind::Tool } else { HoldKind::Question });
            return Some(of_a_worker(
                cause,
                &format!("Ticket {id}"),
                text,
                &format!("It is working on: {}", ticket.headline()),
            ));
        }
        Hold::Review => {
            let compare = if ticket.candidates() > 1 {
                format!("\nSee its siblings with `git mission compare {id}`.")
            } else {
                String::new()
            };
            ask(
                held(HoldKind::Review),
                format!("Accept run {name}? {}", ticket.headline()),
                &(read_it + &compare),
                &[Accept, Redirect, Reject],
            )
        }
        Hold::RedBase { check, commit, detail } => return Some(ask_about_red_base(mission, check, commit, detail)),
        Hold::Stopped { .. } | Hold::Trouble { .. } | Hold::OutOfTurns { .. } => return None,
    };
    Some(question.offering(Redirect, ticket.worker_step_before(run.step).is_some()))
}

fn ask_about_red_base(mission: &Mission, check: &CheckRef, commit: &CommitId, detail: &str) -> Question {
    let words =
        format!("The mission branch is already red at {}: {} fails without any run.", commit.short(), check.name);
    let cause = Cause::RedBase { check: check.key.clone(), commit: commit.clone() };
    let waiting: Vec<&Ticket> = waiting_on_red(mission, &check.key).map(|(_, ticket)| ticket).collect();
    ask(cause, words, detail, &[Retry, Redirect, Skip, Waive, Cancel])
        .offering(Redirect, waiting.iter().any(|ticket| ticket.last_worker_step().is_some()))
        .offering(Skip, !waiting.is_empty())
}

fn of_a_worker(cause: Cause, who: &str, text: &str, detail: &str) -> Question {
    match cause.kind() {
        DecisionKind::ApprovalRequired => {
            let detail =
                format!("{detail}\n`accept` allows this one call. After `redirect` or `skip`, it goes on without.");
            ask(cause, format!("{who} wants to {}", text.trim()), &detail, &[Accept, Redirect, Skip])
        }
        _ => ask(cause, format!("{who} asks: {}", text.trim()), detail, &[Reply, Skip]),
    }
}

/// The runs that wait because the check with this key fails on the tip.
pub(super) fn waiting_on_red<'a>(mission: &'a Mission, key: &'a str) -> impl Iterator<Item = (&'a Run, &'a Ticket)> {
    let waits = move |run: &&Run| matches!(&run.hold, Some(Hold::RedBase { check, .. }) if check.key == key);
    mission.runs.values().filter(waits).filter_map(|run| Some((run, mission.in_force().ticket(&run.ticket)?)))
}

fn of_an_account(mission: &Mission, account: &Account<'_>) -> Question {
    let Account { ticket, cap, used } = *account;
    let is_under_way = mission.is_approved() && !mission.is_being_planned();
    let whose = ticket.map_or("The mission".to_owned(), |ticket| format!("Ticket {ticket}"));
    let what_now = if account.is_spent() {
        "Its workers have stopped, with their work saved."
    } else {
        "Its workers stop at 100%."
    };
    let words =
        format!("{whose} has used {used}, which is {:.0}% of its cap of {cap}. {what_now}", account.share() * 100.0);
    ask(
        Cause::Budget { ticket: ticket.cloned(), cap, spent: account.is_spent() },
        words,
        "",
        &[Raise, Reduce, Stop, Cancel],
    )
    .offering(Reduce, ticket.is_none() && is_under_way && !mission.is_being_read())
    .offering(Stop, is_under_way)
    .offering(Cancel, !is_under_way)
}

impl Mission {
    /// The open decisions in the order to deal with them: the plan, failures, other questions, then results.
    pub fn agenda(&self) -> Vec<&Decision> {
        let mut decisions: Vec<_> = self.open_decisions().collect();
        decisions.sort_by_key(|Decision { cause, raised, .. }| {
            let is_a_failure = cause.kind() == DecisionKind::FailedStep;
            (!cause.is_about_the_plan(), !is_a_failure, cause.is_a_result(), *raised)
        });
        decisions
    }

    pub(super) fn first_failure(&self) -> Option<Failure> {
        let decision = self.agenda().into_iter().find(|decision| decision.cause.kind() == DecisionKind::FailedStep)?;
        Some(Failure { summary: decision.question.clone(), detail: decision.detail.clone() })
    }
}
