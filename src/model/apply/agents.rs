//! What the runner reports of an agent at work, on a run or as the lead or the reviewer.

use jiff::Timestamp;

use super::runs::{put, take};
use super::{Applied, edit_progress};
use crate::model::{Actor, Conversation, Exchange, Mission, Outcome, Phase, Run, RunId, Usage};

pub(super) fn spend(mission: &mut Mission, actor: &Actor, worker: &str, usage: Usage, replaces: Usage) -> Applied {
    let add = |total: &mut Usage| {
        *total += usage;
        *total -= replaces;
    };
    match actor {
        Actor::Run(id) => {
            let mut run = mission.runs.get(id).cloned().ok_or_else(|| mission.refuse(format!("it has no run {id}")))?;
            add(&mut run.usage);
            edit_progress(mission, &run.ticket, |progress| add(&mut progress.usage));
            mission.runs.insert(id.clone(), run);
        }
        Actor::Lead => add(&mut mission.head.planning.usage),
        Actor::Reviewer => add(&mut mission.head.reviewing.usage),
    }
    add(mission.head.usage_by.entry(worker.to_owned()).or_default());
    add(&mut mission.head.usage);
    Ok(())
}

pub(super) fn converse(mission: &mut Mission, actor: &Actor, conversation: &Conversation) -> Applied {
    let conversation = Some(conversation.clone());
    if let Some(id) = actor.run() {
        let (run, _) = take(mission, id, Run::is_working)?;
        return put(mission, Run { conversation, ..run });
    }
    mission.head.planning.conversation = conversation;
    Ok(())
}

pub(super) fn wait_for_quota(mission: &mut Mission, actor: &Actor, until: Timestamp) -> Applied {
    if let Some(id) = actor.run() {
        let (run, _) = take(mission, id, Run::is_working)?;
        return put(mission, Run { quota: Some(until), waits: 0, outcome: Outcome::Stopped, ..run });
    }
    match (actor, &mut mission.head.planning.phase, &mut mission.head.reviewing.reading) {
        (Actor::Lead, Some(Phase::Drafting(request)), _) => request.quota = Some(until),
        (Actor::Reviewer, _, Some(reading)) => reading.quota = Some(until),
        _ => return Err(mission.refuse(format!("{actor} is not at work"))),
    }
    Ok(())
}

pub(super) fn use_leave(mission: &mut Mission, id: Option<&RunId>, answer: usize) -> Applied {
    let mark = |answers: &mut [Exchange]| answers.get_mut(answer).into_iter().for_each(|it| it.is_used = true);
    match id {
        Some(id) => {
            let mut run = mission.runs.get(id).cloned().ok_or_else(|| mission.refuse(format!("it has no run {id}")))?;
            mark(&mut run.answers);
            mission.runs.insert(id.clone(), run);
        }
        None => mark(&mut mission.head.planning.answers),
    }
    Ok(())
}
