//! The state machine. Every gate lives here, so every entrance passes the same ones.
//!
//! Each rule checks first and changes afterwards: a refused event leaves the mission as it was.
//! What the runner saw or git shows is a fact, and applies in any state where it makes sense;
//! a verdict applies only to the very thing that it names.

mod additions;
mod agents;
mod answers;
mod base;
mod branch;
mod disputes;
mod gates;
mod leases;
mod life;
mod planning;
mod questions;
mod rejoin;
mod requests;
mod review;
mod runs;
mod stance;
mod tickets;

#[cfg(test)]
mod tests;

pub use self::rejoin::{Rejoined, Sides, rejoin};
use super::{Change, Event, Gate, Mission, Part, Progress, Refusal, Signature, Stage, TicketId};

type Applied = Result<(), Refusal>;

pub fn apply(mission: &mut Mission, event: &Event) -> Applied {
    let by = &event.signature;
    match &event.change {
        Change::PlanProposed { revision } => planning::take_over(mission, revision),
        Change::Revised { part, feedback } => planning::revise(mission, *part, feedback, by),
        Change::Linked { issue } => planning::link(mission, issue),
        Change::Suggested { .. } => planning::suggest(mission),
        Change::SuggestionApproved { digest } => planning::approve_suggestion(mission, digest, by),
        Change::Recalled { answers, .. } => planning::recall(mission, answers),
        Change::PromptEdited { request, prompt } => planning::edit_prompt(mission, *request, prompt),
        Change::DraftStarted { request, .. } => planning::begin(mission, *request),
        Change::DraftHeld { request, hold } => planning::hold(mission, *request, hold),
        Change::Drafted { request, revision, .. } => planning::deliver(mission, *request, revision),
        Change::RequirementsApproved { digest } => planning::approve_requirements(mission, digest, by),

        Change::PlanApproved { digest, start } => gates::approve_plan(mission, digest, start, by),
        Change::Validated { tips, plan, failures, .. } => gates::validate(mission, tips, plan, failures),
        Change::ReviewApproved { tips } => gates::approve_review(mission, tips, by),
        Change::Retargeted { repo, base } => gates::retarget(mission, repo, base),
        Change::Shipped { repo, commit } => gates::ship(mission, repo, commit, by),

        Change::ReviewAsked => review::ask_again(mission),
        Change::ReviewStarted { tips, request } => review::begin(mission, tips, *request, None),
        Change::ReviewFailed { tips, request, failure } => review::begin(mission, tips, *request, Some(failure)),
        Change::Reviewed { assessment, findings, .. } => review::finish(mission, assessment, findings, by),
        Change::Triaged { finding, state, note } => review::triage(mission, finding, *state, note, by),
        Change::FixAsked { findings, instructions } => additions::fix(mission, findings, instructions, by),
        Change::UpdateAsked { repo, commit, run } => additions::update(mission, repo, commit, run, by),

        Change::RunStarted { ticket, run, base } => runs::start(mission, ticket, run, base, by),
        Change::StepStarted { run, .. } => runs::begin_step(mission, run),
        Change::WorkSaved { run, base, commit, .. } => runs::save(mission, run, base, commit),
        Change::StepPassed { run } => runs::pass_step(mission, run),
        Change::RunStopped { run } => runs::interrupt(mission, run),
        Change::SetBack { run, setback, attempts, .. } => runs::set_back(mission, run, setback, *attempts),
        Change::Held { run, hold, .. } => runs::hold(mission, run, hold),
        Change::Used { actor, worker, usage, replaces } => agents::spend(mission, actor, worker, *usage, *replaces),
        Change::LeaveUsed { run, answer } => agents::use_leave(mission, run.as_ref(), *answer),
        Change::Conversed { actor, conversation } => agents::converse(mission, actor, conversation),
        Change::QuotaReached { actor, until } => agents::wait_for_quota(mission, actor, *until),
        Change::Did { .. } | Change::Lodged { .. } | Change::Chatted { .. } => return Ok(()),
        Change::Flaky { check } => runs::note_flaky(mission, check),
        Change::CheckNotEnforced { check } => base::stop_enforcing(mission, check),
        Change::BaseFailed { repo, red_base } => base::record_failure(mission, repo, red_base),
        Change::RunPassed { run, proof, .. } => runs::pass(mission, run, proof),

        Change::Retried { ticket, instructions } => tickets::retry(mission, ticket, instructions, by),
        Change::Told { ticket, text } => tickets::tell(mission, ticket, text),
        Change::Skipped { ticket } => tickets::skip(mission, ticket, by),
        Change::StepSkipped { ticket } => tickets::skip_step(mission, ticket),
        Change::Stopped { ticket } => tickets::stop(mission, ticket, by),
        Change::Amended { run, from, commit } => tickets::amend(mission, run, from, commit, by),
        Change::Accepted { run } => tickets::accept(mission, run, by),
        Change::Rejected { run, comment } => tickets::reject(mission, run, comment, by),
        Change::Raised { .. } | Change::DraftRefused { .. } | Change::ReviewRefused { .. } => Ok(()),
        Change::Decided { decision, choice, text } => answers::decide(mission, decision, *choice, text, by),

        Change::Inherited { branches, runs, changements, .. } => life::inherit(mission, branches, runs, changements),
        Change::Imported { source, finished, deferred, reopened, .. } => {
            life::import(mission, source.as_ref(), [reopened, finished, deferred])
        }
        Change::Commented { id, anchor, quote, text } => life::comment(mission, id, anchor, quote, text, by),
        Change::Paused => life::pause(mission, true),
        Change::Resumed => life::pause(mission, false),
        Change::Cancelled => life::end(mission, None, by),
        Change::Failed { report } => life::end(mission, Some(report), by),
        Change::Reopened { repo, tip } => life::reopen(mission, repo, tip),

        Change::Landed { run, commit } => branch::land(mission, run, commit),
        Change::Marked { run, state, commit } => branch::mark(mission, run, *state, commit),
        Change::BranchMoved { repo, tip } => branch::moved(mission, repo, tip),
        Change::BranchRewritten { repo, gone } => branch::rewritten(mission, repo, gone),
        Change::Updated { repo, from, tip, base } => branch::updated(mission, repo, from, tip, base),
        Change::Joined { repo, tip, built_on } => branch::joined(mission, repo, tip, built_on),

        Change::PlanRequested { request } => requests::of_the_plan(mission, request),
        Change::PullRequested { repo, request } => requests::of_a_branch(mission, repo, request, by),
        Change::Reported { findings } => review::report(mission, findings, by),

        Change::Claimed { runner, millis, runs, integrates } => {
            leases::claim(mission, runner, *millis, runs, *integrates, by)
        }
        Change::Left { runner } | Change::Expired { runner } => leases::end(mission, runner),
        Change::SetAside { what } => runs::keep_late_work(mission, what),
        Change::Disputed { dispute } => disputes::open(mission, dispute),
        Change::Deleted => life::delete(mission, by),
    }?;
    derive(mission, by);
    Ok(())
}

fn derive(mission: &mut Mission, by: &Signature) {
    mission.head.stage = stage(mission);
    review::follow_fixes(mission);
    questions::settle(mission, by);
}

fn stage(mission: &Mission) -> Stage {
    if mission.head.end.is_some() {
        mission.head.stage
    } else if mission.is_delivered() {
        Stage::Ship
    } else if mission.part_at_hand() == Part::Requirements {
        Stage::Requirements
    } else if !mission.is_approved() || mission.is_being_planned() {
        Stage::Tickets
    } else if mission.has_work() || stands_at(mission, Gate::Execution) {
        Stage::Execution
    } else if !mission.head.validation.holds() || stands_at(mission, Gate::Validation) {
        Stage::Validation
    } else if !mission.is_reviewed() || mission.assessment().is_none() {
        Stage::Review
    } else {
        Stage::Ship
    }
}

/// Whether the plan has this gate, and nobody has passed it at this tip.
fn stands_at(mission: &Mission, gate: Gate) -> bool {
    mission.revision.plan().gates.contains(&gate) && !mission.head.passed.contains(&gate)
}

fn edit_progress(mission: &mut Mission, ticket: &TicketId, edit: impl FnOnce(&mut Progress)) {
    let mut progress = mission.progress.get(ticket).cloned().unwrap_or_default();
    edit(&mut progress);
    mission.progress.insert(ticket.clone(), progress);
}
