//! Tickets that a person adds with one word, and that are approved as they give it.

use std::sync::Arc;

use super::{Applied, gates, review, runs};
use crate::model::{
    CommitId, Finding, FindingId, FindingState, Mission, Refusal, RepoName, Revision, RunId, Signature, Ticket,
    TicketId, text,
};

impl Mission {
    /// A ticket that says nothing yet, with an id that none has had.
    fn new_ticket(&self, stem: &str, name: &str, repo: &RepoName) -> Ticket {
        let is_free = |id: &TicketId| self.progress.get(id).is_none() && self.revision.ticket(id).is_none();
        let id = TicketId::variant(&stem.parse().expect("each stem is a valid id"), name, is_free);
        Ticket { repo: repo.clone(), ..Ticket::named(id) }
    }

    /// The ticket that would merge this commit of the base in.
    pub fn ticket_to_merge(&self, repo: &RepoName, commit: &CommitId) -> Ticket {
        let base = self.head.repos.get(repo).map_or("the base", |branch| &branch.base);
        Ticket {
            title: format!("Merge {} into {}", text::headline(base), self.id().branch()),
            merges: Some(commit.clone()),
            allow_empty: true,
            accept: Some(crate::model::Accept::Auto),
            ..self.new_ticket("update", if repo.is_home() { "" } else { repo.as_str() }, repo)
        }
    }
}

fn add(mission: &mut Mission, tickets: Vec<Ticket>, by: &Signature) -> Applied {
    mission.require_under_way()?;
    let mut plan = mission.revision.plan().clone();
    plan.tickets.extend(tickets);
    let revision = Arc::new(Revision::new(plan, mission.revision.settings().clone()).map_err(Refusal)?);
    gates::propose(mission, &revision)?;
    gates::approve_plan(mission, revision.digest(), &mission.tips(), by)
}

/// In a person's own words. It goes where validation has failed, if it has.
pub(super) fn follow_up(mission: &mut Mission, words: &str, detail: &str, by: &Signature) -> Applied {
    let repo = mission.head.validation.failures.first().map_or(RepoName::home(), |red| &red.repo);
    let description =
        format!("{}\n\n{detail}", if text::headline(words) == words { "" } else { words }).trim().to_owned();
    let ticket = Ticket { title: text::headline(words), description, ..mission.new_ticket("follow-up", "", repo) };
    add(mission, vec![ticket], by)
}

/// For the first failure of validation, which is then its own `verify`.
pub(super) fn mend(mission: &mut Mission, question: &str, by: &Signature) -> Applied {
    let red = mission.head.validation.failures.first().ok_or_else(|| mission.refuse("validation has not failed"))?;
    let blamed = mission.blamed(red);
    let ticket = Ticket {
        title: blamed.map_or("Make validation pass".to_owned(), |ticket| format!("Mend \"{}\"", ticket.headline())),
        description: format!("{question}\n\nFind the cause and fix it, without weakening the check.\n\n{}", red.detail),
        needs: Vec::from_iter(blamed.map(|ticket| ticket.id.clone())),
        verify: Vec::from_iter(
            Some(red.command.clone())
                // The record of a failure may come from another clone, and only the plan was approved.
                .filter(|command| mission.validation_checks().iter().any(|check| check.command == *command))
                .filter(|command| !command.contains("MISSION_ITEM") && !command.contains("MISSION_TICKET")),
        ),
        worker: blamed.and_then(|ticket| ticket.worker.clone()),
        ..mission.new_ticket("fix", "validation", &red.repo)
    };
    add(mission, vec![ticket], by)
}

pub(super) fn fix(mission: &mut Mission, ids: &[FindingId], instructions: &str, by: &Signature) -> Applied {
    let (mut findings, mut tickets) = (Vec::new(), Vec::new());
    for id in indexmap::IndexSet::<&FindingId>::from_iter(ids) {
        let finding = review::finding(mission, id)?;
        if finding.state == FindingState::Resolved
            || finding.state == FindingState::Investigating && finding.fix.is_some()
        {
            return Err(mission
                .refuse(format!("{id} is already {}", if finding.is_settled() { "resolved" } else { "being fixed" })));
        }
        let (point, place) = (&finding.point, Some(finding.point.place()).filter(|place| !place.is_empty()));
        let parts = [
            format!(
                "The review of this mission found a {} fault{}:",
                point.priority,
                place.map(|place| format!(" at {place}")).unwrap_or_default()
            ),
            point.title.clone(),
            point.impact.clone(),
            instructions.to_owned(),
            "Fix this and nothing else. Where a test can show it, add one that fails without your fix.".to_owned(),
        ];
        let description = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n");
        let title = format!("Fix: {}", text::headline(&point.title));
        let ticket = Ticket {
            title,
            description,
            ..mission.new_ticket("fix", id.as_str().trim_start_matches("f-"), &point.repo)
        };
        findings.push(Finding { fix: Some(ticket.id.clone()), settled: None, note: String::new(), ..finding });
        tickets.push(ticket);
    }
    add(mission, tickets, by)?;
    findings.into_iter().for_each(|finding| mission.findings.insert(finding.id.clone(), finding));
    Ok(())
}

/// Its run starts at once, so that a person can take it before any worker does.
pub(super) fn update(
    mission: &mut Mission,
    repo: &RepoName,
    commit: &CommitId,
    run: &RunId,
    by: &Signature,
) -> Applied {
    mission.require_active()?;
    let tip = mission.tip(repo).cloned().ok_or_else(|| mission.refuse(format!("it has no repository {repo}")))?;
    let ticket = mission.ticket_to_merge(repo, commit);
    let id = ticket.id.clone();
    add(mission, vec![ticket], by)?;
    runs::start(mission, &id, run, &tip, by)
}
