//! Drafts: asking for one, what becomes of it, and the gate between the requirements and the tickets.

use std::sync::Arc;

use super::questions::answer;
use super::{Applied, gates};
use crate::model::{
    Anchor, Cause, Choice, CommentId, Digest, Exchange, Hold, Mission, Part, Phase, Refusal, Request, Revision,
    Signature,
};

fn ask_for(mission: &mut Mission, request: Request) {
    mission.head.planning.requests += 1;
    mission.head.planning.phase = Some(Phase::Drafting(request));
}

/// The request with this number, if it is still the one that counts.
fn current(mission: &Mission, number: u32) -> Result<Request, Refusal> {
    mission.require_open()?;
    let request = mission.request().filter(|_| mission.head.planning.requests == number);
    request.cloned().ok_or_else(|| mission.refuse("that draft is no longer wanted"))
}

/// With no draft asked for, it is the plan that says what comes next.
fn follow_the_plan(mission: &mut Mission) {
    let plan = mission.revision.plan();
    match (plan.tickets.is_empty(), plan.is_blank()) {
        (false, _) => mission.head.planning.phase = None,
        (true, false) => mission.head.planning.phase = Some(Phase::Gate),
        (true, true) => ask_for(mission, Request::new(Part::Requirements)),
    }
}

/// A person's own plan takes the place of any draft that is under way. At the requirements' gate, tickets that
/// they leave as they were are still to be drafted again.
pub(super) fn take_over(mission: &mut Mission, revision: &Arc<Revision>) -> Applied {
    let keeps_old_tickets =
        mission.head.planning.phase == Some(Phase::Gate) && revision.tickets() == mission.revision.tickets();
    gates::propose(mission, revision)?;
    mission.previous = None;
    if !keeps_old_tickets || revision.plan().is_blank() {
        follow_the_plan(mission);
    }
    Ok(())
}

/// The lead is also sent the comments that it has not had. What it had been asked and has not done still stands.
pub(super) fn revise(mission: &mut Mission, part: Part, feedback: &str, by: &Signature) -> Applied {
    mission.require_open()?;
    if part == Part::Tickets && mission.part_at_hand() == Part::Requirements {
        return Err(mission.refuse("its requirements are not approved"));
    }
    let (earlier, comments) = (mission.request().cloned().unwrap_or_else(|| Request::new(part)), unsent(mission, part));
    if earlier.part == part && earlier.prompt.is_some() {
        let error = mission.refuse("the lead's prompt was edited by hand, so add it there").0;
        return Err(Refusal(error.command("git mission plan --prompt --edit")));
    }
    if feedback.is_empty() && comments.iter().all(|id| earlier.comments.contains(id)) {
        return Err(mission.refuse("there is no new comment, so say what should change"));
    }
    answer(mission, Cause::is_about_the_plan, Choice::Redirect, feedback, by);
    let mut feedback = feedback.to_owned();
    let before = if earlier.part == part { &mut feedback } else { &mut mission.head.planning.put_by };
    *before = format!("{}\n\n{before}", earlier.feedback).trim().to_owned();
    ask_for(mission, Request { feedback, comments, ..Request::new(part) });
    Ok(())
}

/// Those on tickets wait for the draft that can change tickets.
fn unsent(mission: &Mission, part: Part) -> Vec<CommentId> {
    let concerns = |anchor: &Anchor| part == Part::Tickets || matches!(anchor, Anchor::Plan | Anchor::Criterion(_));
    mission
        .comments_on(concerns)
        .into_iter()
        .filter(|comment| !comment.sent)
        .map(|comment| comment.id.clone())
        .collect()
}

pub(super) fn link(mission: &mut Mission, issue: &str) -> Applied {
    mission.head.issue = Some(issue.to_owned());
    Ok(())
}

pub(super) fn suggest(mission: &mut Mission) -> Applied {
    if !mission.revision.plan().is_blank() || mission.request().is_none_or(|request| request.started) {
        return Err(mission.refuse("it has already started"));
    }
    mission.head.planning.phase = Some(Phase::Suggested);
    Ok(())
}

pub(super) fn approve_suggestion(mission: &mut Mission, digest: &Digest, by: &Signature) -> Applied {
    mission.require_open()?;
    if !mission.is_suggested() || digest != mission.revision.digest() {
        return Err(mission.refuse("that is not the proposal that waits for approval"));
    }
    answer(mission, Cause::is_about_the_plan, Choice::Accept, "", by);
    ask_for(mission, Request { comments: unsent(mission, Part::Requirements), ..Request::new(Part::Requirements) });
    Ok(())
}

pub(super) fn recall(mission: &mut Mission, answers: &[Exchange]) -> Applied {
    mission.head.planning.answers.extend(answers.iter().map(|it| Exchange { attempt: 0, ..it.clone() }));
    Ok(())
}

pub(super) fn edit_prompt(mission: &mut Mission, number: u32, prompt: &str) -> Applied {
    let request = current(mission, number)?;
    ask_for(mission, Request { prompt: Some(prompt.to_owned()), hold: None, ..request });
    Ok(())
}

pub(super) fn begin(mission: &mut Mission, number: u32) -> Applied {
    let request = current(mission, number)?;
    mission.head.planning.phase = Some(Phase::Drafting(Request { started: true, quota: None, ..request }));
    Ok(())
}

pub(super) fn hold(mission: &mut Mission, number: u32, hold: &Hold) -> Applied {
    let request = current(mission, number)?;
    if !matches!((&request.hold, hold), (None, Hold::Question { .. }) | (_, Hold::Trouble { .. })) {
        return Err(mission.refuse("the lead cannot wait for that now"));
    }
    mission.head.planning.holds += 1;
    mission.head.planning.phase = Some(Phase::Drafting(Request { hold: Some(hold.clone()), ..request }));
    Ok(())
}

pub(super) fn deliver(mission: &mut Mission, number: u32, revision: &Arc<Revision>) -> Applied {
    let (request, before) = (current(mission, number)?, mission.revision.clone());
    if *revision != before {
        gates::propose(mission, revision)?;
    }
    for id in &request.comments {
        mission.comments.get_mut(id).expect("a comment is never removed").sent = true;
    }
    mission.previous = request.is_a_revision().then_some(before).filter(|_| !mission.is_approved());
    mission.head.planning.phase = (request.part == Part::Requirements).then_some(Phase::Gate);
    Ok(())
}

pub(super) fn approve_requirements(mission: &mut Mission, digest: &Digest, by: &Signature) -> Applied {
    mission.require_open()?;
    if mission.head.planning.phase != Some(Phase::Gate) || digest != mission.revision.digest() {
        return Err(mission.refuse("those requirements are not the ones that wait for approval"));
    }
    answer(mission, Cause::is_about_the_plan, Choice::Accept, "", by);
    mission.previous = None;
    let feedback = std::mem::take(&mut mission.head.planning.put_by);
    ask_for(mission, Request { feedback, comments: unsent(mission, Part::Tickets), ..Request::new(Part::Tickets) });
    Ok(())
}

/// An answer to the lead's question, or to its failure.
pub(super) fn about_the_lead(mission: &mut Mission, choice: Choice, words: &str) -> Applied {
    let number = mission.head.planning.requests;
    let request = current(mission, number)?;
    match (request.hold.clone(), choice) {
        (Some(Hold::Question { text, for_a_tool }), _) => {
            mission.head.planning.answers.push(Exchange::new((0, number), text, for_a_tool, choice, words));
            mission.head.planning.phase = Some(Phase::Drafting(Request { hold: None, ..request }));
        }
        (_, Choice::Skip) => follow_the_plan(mission),
        _ => ask_for(mission, Request { hold: None, ..request }),
    }
    Ok(())
}
