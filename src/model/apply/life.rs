//! The mission as a whole: how it begins, rests, ends and begins again.

use std::collections::BTreeMap;

use super::questions::answer;
use super::{Applied, branch, edit_progress, tickets};
use crate::error::Error;
use crate::model::{
    Anchor, Branch, Changement, Choice, Comment, CommentId, CommitId, Digest, End, Failure, Mission, Refusal, RepoName,
    Review, Run, Signature, TicketId, TicketState,
};

pub(super) fn inherit(
    mission: &mut Mission,
    branches: &BTreeMap<RepoName, Branch>,
    runs: &[Run],
    changements: &[Changement],
) -> Applied {
    if mission.home().tip.is_some() {
        return Err(mission.refuse("it has already started"));
    }
    // The runs belong to an earlier round, so none is looked for on a branch.
    let anew = |(name, branch): (&RepoName, &Branch)| {
        (name.clone(), Branch { delivery: None, request: None, round: 1, ..branch.clone() })
    };
    mission.head.repos.extend(branches.iter().map(anew));
    for run in runs {
        mission.runs.insert(run.id.clone(), Run { round: 0, ..run.clone() });
        edit_progress(mission, &run.ticket, |progress| {
            progress.state = TicketState::Completed;
            progress.runs.push(run.id.clone());
        });
    }
    for changement in changements {
        mission.head.sequence = mission.head.sequence.max(changement.order);
        mission.changements.insert(changement.run.clone(), changement.clone());
    }
    Ok(())
}

/// Only a ticket that has not started here takes another tool's word. `lists` are those reopened, finished and deferred.
pub(super) fn import(mission: &mut Mission, source: Option<&Digest>, lists: [&[TicketId]; 3]) -> Applied {
    mission.require_open()?;
    for (tickets, state) in lists.into_iter().zip([TicketState::Pending, TicketState::Completed, TicketState::Skipped])
    {
        for id in tickets {
            if mission.revision.ticket(id).is_some() && mission.runs_of(id).next().is_none() {
                edit_progress(mission, id, |progress| (progress.state, progress.wanted) = (state, 0));
            }
        }
    }
    mission.head.imported = source.cloned();
    Ok(())
}

pub(super) fn comment(
    mission: &mut Mission,
    id: &CommentId,
    anchor: &Anchor,
    quote: &str,
    text: &str,
    by: &Signature,
) -> Applied {
    if text.is_empty() || mission.comments.get(id).is_some() {
        return Err(Refusal(Error::new("a comment needs some text")));
    }
    if let Anchor::Run(run) = anchor
        && let Some(run) = mission.runs.get_mut(run).filter(|run| run.review == Some(Review::Pending))
    {
        run.review = Some(Review::InReview);
    }
    let (anchor, quote, text) = (anchor.clone(), quote.to_owned(), text.to_owned());
    mission
        .comments
        .insert(id.clone(), Comment { id: id.clone(), anchor, quote, text, sent: false, signature: by.clone() });
    Ok(())
}

pub(super) fn pause(mission: &mut Mission, paused: bool) -> Applied {
    mission.require_open()?;
    if mission.head.paused == paused {
        return Err(mission.refuse(if paused { "it is already paused" } else { "it is not paused" }));
    }
    mission.head.paused = paused;
    Ok(())
}

/// With a report, the mission has failed. Without one, it was cancelled.
pub(super) fn end(mission: &mut Mission, report: Option<&Failure>, by: &Signature) -> Applied {
    mission.require_open()?;
    let (fatal, report) = (report.is_some(), report.cloned().or_else(|| mission.first_failure()));
    answer(mission, |_| !fatal, Choice::Cancel, "", by);
    let tickets = mission.revision.tickets().iter().chain(mission.in_force().tickets()).map(|ticket| &ticket.id);
    for ticket in tickets.filter(|id| mission.ticket_state(id).can_skip()).cloned().collect::<Vec<TicketId>>() {
        let has_failed = mission.ticket_state(&ticket) == TicketState::Failed;
        tickets::conclude(mission, &ticket, if has_failed { TicketState::Failed } else { TicketState::Cancelled });
    }
    mission.head.end = Some(End { fatal, report, signature: by.clone() });
    Ok(())
}

pub(super) fn reopen(mission: &mut Mission, repo: &RepoName, tip: &CommitId) -> Applied {
    if mission.head.end.is_some() || mission.head.repos.get(repo).is_none_or(|branch| branch.delivery.is_none()) {
        return Err(mission.refuse("it has not shipped"));
    }
    let branch = mission.head.repos.get_mut(repo).expect("it was just found");
    // With its pull request still open, it goes on where it was.
    if branch.merged().is_some() {
        branch.merged_before = branch.merged_requests();
        (branch.round, branch.built_on) = (branch.round + 1, vec![tip.clone()]);
    }
    (branch.delivery, mission.head.review) = (None, None);
    branch::moved(mission, repo, tip)
}

pub(super) fn delete(mission: &mut Mission, by: &Signature) -> Applied {
    if !mission.is_over() {
        end(mission, None, by)?;
    }
    mission.head.deleted = Some(by.clone());
    Ok(())
}
