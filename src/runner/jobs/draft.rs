//! The lead drafts a part of the plan, in a lane whose changes are thrown away.
//!
//! The plan is not approved, so none of its commands runs here, `setup` included.

use std::sync::Arc;

use super::Context;
use super::consult::{ask, require_output};
use super::errand::{Sequel, Worked};
use crate::branch;
use crate::error::{Error, Result};
use crate::lane::HeldLane;
use crate::model::{Actor, Change, CommitId, Conversation, Evidence, Hold, Mission, Request, Revision, Standard, text};
use crate::store::Record;
use crate::worker::{Nudge, Refused, lead_prompt};

/// What to record, unless it was stopped.
pub(super) fn run(context: &Context, mission: &Mission) -> Option<Change> {
    let request = mission.head.planning.requests;
    let change = draft(context, mission).unwrap_or_else(|error| Change::DraftHeld { request, hold: error.into() });
    (matches!(change, Change::Drafted { .. }) || !context.control.is_cancelled()).then_some(change)
}

fn draft(context: &Context, mission: &Mission) -> Result<Change> {
    let (planning, part, settings) = (&mission.head.planning, mission.part_at_hand(), &context.rules.settings);
    let (request, attempts) = (planning.requests, settings.attempts);
    let held = |hold| Ok(Change::DraftHeld { request, hold });
    let commit = branch::start(&context.shared.repo, mission)?;
    let mut conversation = mission.lead_conversation().cloned();
    let mut lane = lane_for_the_lead(context, &commit, conversation.as_ref())?;
    let answers = planning.answers.iter().filter(|it| it.attempt == request).cloned().collect();
    let chats = Record::open(&context.shared.repo, mission.id())?.map_or(Ok(Vec::new()), |it| it.conversation())?;
    let mut nudge = Nudge { is_resumed: true, answers, ..Nudge::default() };
    let (mut refused, mut attempt, mut waits) = (Refused::default(), 1, 0);
    while let Ok(clearance) = context.ask_to_go_on().blocking_recv()
        && !context.control.is_cancelled()
    {
        let mut informed = mission.clone();
        informed.head.planning.answers.extend(clearance.all_answers);
        nudge.answers.extend(clearance.answers);
        context.say(format!(
            "drafting the {part}{}",
            if attempt > 1 { format!(", attempt {attempt}") } else { String::new() }
        ));
        let prompt = lead_prompt(&informed, settings, &chats, &refused)?;
        let resume = conversation.as_ref().zip(Some(nudge.clone()));
        let (worked, output) =
            ask(context, &mut lane, &commit, (part.as_ref(), settings.lead()?), &prompt, Some(request), resume)?;
        let Worked { evidence, upset, .. } = worked;
        conversation = worked.conversation.or(conversation);
        match Sequel::of(context, Actor::Lead, &evidence, upset, &mut waits, &Change::DraftStarted { request, part })? {
            Sequel::Again => {}
            Sequel::Hold(hold) => return held(hold),
            Sequel::Judge => {
                let is_strict = attempt == 1 && attempts > 1;
                let problems = match judge(context, mission, &evidence, &output, is_strict) {
                    Ok(revision) => return Ok(Change::Drafted { request, part, revision, evidence: vec![evidence] }),
                    Err(error) => error.describe(),
                };
                context.record(Change::DraftRefused { reason: problems.clone(), evidence: vec![evidence] });
                if attempt >= attempts {
                    let summary = format!("none of its {} was taken", text::count(attempts as usize, "draft"));
                    return held(Hold::Trouble { summary, detail: problems });
                }
                nudge = Nudge { problems: problems.clone(), ..Nudge::default() };
                refused = Refused { output: String::from_utf8_lossy(&output).into_owned(), problems };
                (attempt, waits) = (attempt + 1, 0);
            }
        }
    }
    Err(Error::new("it was stopped"))
}

pub(super) fn lane_for_the_lead<'a>(
    context: &'a Context,
    commit: &CommitId,
    resume: Option<&Conversation>,
) -> Result<HeldLane<'a>> {
    context.say("preparing a lane");
    context.lease(commit, None, resume)
}

/// The revision that the output makes, or all that the lead must mend.
pub(super) fn judge(
    context: &Context,
    mission: &Mission,
    evidence: &Evidence,
    output: &[u8],
    is_strict: bool,
) -> Result<Arc<Revision>> {
    let settings = &context.rules.settings;
    require_output(settings.lead()?, evidence, output)?;
    let frozen = mission.revision.settings().with_repos_of(&settings.frozen);
    let repos: Vec<_> = frozen.repos.keys().collect();
    let standard = Standard { workers: &settings.worker_names(), repos: &repos, is_strict };
    let mut plan = mission.revision.plan().with_draft(mission.part_at_hand(), output, &standard)?;
    branch::multiply(&context.shared.repo, &mut plan, &mission.branches_with(&frozen))?;
    mission.keep_finished(&mut plan);
    // No gate would show a person that they had been ignored.
    if mission.is_approved()
        && plan == *mission.revision.plan()
        && mission.request().is_some_and(Request::is_a_revision)
    {
        return Err(Error::new("the draft is the same as the approved plan, though a change was asked for"));
    }
    context.shared.screen.plan(&Arc::new(Revision::new(plan, frozen)?))
}
