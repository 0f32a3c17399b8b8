//! The review, and what becomes of its findings.

use super::Applied;
use crate::model::{
    Assessment, Failure, Finding, FindingId, FindingState, Found, Mission, Reading, Refusal, Signature, TicketState,
    Tips,
};

fn require_wanted(mission: &Mission, tips: &Tips, request: u32) -> Applied {
    match mission.is_review_due() && *tips == mission.tips() && request == mission.head.reviewing.requests {
        true => Ok(()),
        false => Err(mission.refuse("that review is no longer wanted")),
    }
}

/// Whatever it finds is news to the person who approved, so their approval lapses.
pub(super) fn ask_again(mission: &mut Mission) -> Applied {
    mission.require_validated()?;
    mission.head.reviewing.requests += 1;
    (mission.head.reviewing.reading, mission.head.review) = (None, None);
    Ok(())
}

pub(super) fn begin(mission: &mut Mission, tips: &Tips, request: u32, failure: Option<&Failure>) -> Applied {
    require_wanted(mission, tips, request)?;
    mission.head.reviewing.reading = Some(Reading { failure: failure.cloned(), ..Reading::default() });
    Ok(())
}

/// The runner still makes its own findings.
pub(super) fn skip(mission: &mut Mission) {
    mission.head.reviewing.requests += 1;
    mission.head.reviewing.reading = Some(Reading { is_skipped: true, ..Reading::default() });
}

pub(super) fn finish(mission: &mut Mission, assessment: &Assessment, found: &[Found], by: &Signature) -> Applied {
    require_wanted(mission, &assessment.tips, assessment.request)?;
    (mission.head.reviewing.last, mission.head.reviewing.reading) = (Some(assessment.clone()), None);
    found.iter().for_each(|found| open(mission, found, assessment.reviewer.as_deref(), by));
    Ok(())
}

pub(super) fn report(mission: &mut Mission, found: &[Found], by: &Signature) -> Applied {
    let news: Vec<_> = found.iter().filter(|found| mission.findings.get(&found.id).is_none()).collect();
    if news.is_empty() {
        return Err(mission.refuse("those findings are known"));
    }
    news.into_iter().for_each(|found| open(mission, found, Some(by.name()), by));
    Ok(())
}

fn open(mission: &mut Mission, found: &Found, reviewer: Option<&str>, by: &Signature) {
    let Found { id, point, is_the_runners } = found.clone();
    let reviewer = reviewer.filter(|_| !is_the_runners).map(str::to_owned);
    let (state, note) = (FindingState::Open, String::new());
    let finding = Finding { id: id.clone(), state, point, reviewer, found: by.at, fix: None, settled: None, note };
    mission.findings.insert(id, finding);
}

pub(super) fn finding(mission: &Mission, id: &FindingId) -> Result<Finding, Refusal> {
    mission.findings.get(id).cloned().ok_or_else(|| mission.refuse(format!("it has no finding {id}")))
}

/// Allowed after shipping too, since a deferred finding outlasts that.
pub(super) fn triage(
    mission: &mut Mission,
    id: &FindingId,
    state: FindingState,
    note: &str,
    by: &Signature,
) -> Applied {
    let finding = finding(mission, id)?;
    if let Some(ticket) = finding
        .fix
        .as_ref()
        .filter(|ticket| mission.ticket_state(ticket).can_skip() && mission.revision.ticket(ticket).is_some())
    {
        let error = mission.refuse(format!("{id} is being fixed by ticket {ticket}")).0;
        return Err(Refusal(error.help("leave that out first").command(format!("git mission skip {ticket}"))));
    }
    let finding = Finding { state, fix: None, settled: Some(by.clone()), note: note.to_owned(), ..finding };
    mission.findings.insert(id.clone(), finding);
    Ok(())
}

/// A finding is resolved for as long as its fix is on the branch.
pub(super) fn follow_fixes(mission: &mut Mission) {
    let follow = |finding: &Finding| {
        let ticket = finding.fix.as_ref()?;
        let state = match mission.ticket_state(ticket) {
            _ if mission.has_applied_changement(ticket) => FindingState::Resolved,
            TicketState::Pending | TicketState::InProgress | TicketState::Failed
                if mission.in_force().ticket(ticket).is_some() =>
            {
                FindingState::Investigating
            }
            _ => FindingState::Open,
        };
        (state != finding.state).then(|| Finding { state, ..finding.clone() })
    };
    for finding in mission.findings.values().filter_map(follow).collect::<Vec<_>>() {
        mission.findings.insert(finding.id.clone(), finding);
    }
}
