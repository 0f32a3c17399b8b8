//! Asking for a review, and acting on its findings.

use super::{Workspace, Written, target};
use crate::branch;
use crate::error::Result;
use crate::model::{Change, Finding, FindingState, Mission};
use crate::runner::Report;
use crate::store::Transaction;

impl Workspace {
    /// A review with no reviewer needs no runner. Whatever goes wrong here is left for one to report.
    pub(super) fn review_if_alone(&self, transaction: &mut Transaction<'_>) -> Result<()> {
        let mission = transaction.mission();
        if mission.can_review()
            && mission.is_active()
            && self.settings().is_ok_and(|settings| matches!(settings.reviewer_now(mission), Ok(None)))
            && let Ok(lost_tests) = branch::lost_tests(&self.repo, mission)
        {
            self.apply_all(transaction, vec![mission.reviewed(lost_tests, None, || fastrand::u64(..))])?;
        }
        Ok(())
    }

    /// The next runner carries it out.
    pub fn review_again(&self) -> Result<Written> {
        self.give(|mission| Ok(Vec::from_iter((!mission.can_review()).then_some(Change::ReviewAsked))))
    }

    pub fn triage(&self, typed: &[String], state: FindingState, note: &str) -> Result<Written> {
        self.give(|mission| {
            let triage = |finding: &Finding| Change::Triaged {
                finding: finding.id.clone(),
                state,
                note: note.trim().to_owned(),
            };
            typed.iter().map(|typed| target::finding(mission, typed).map(triage)).collect()
        })
    }

    /// Each gets a ticket of its own. With none named, that is every open one. A mission that has shipped is reopened.
    pub fn fix(&self, typed: &[String], instructions: &str, report: &mut dyn FnMut(Report<'_>)) -> Result<Written> {
        let (mut record, settings) = (self.recovered()?, self.settings()?);
        self.try_hearing(&mut record, report)?;
        let events = self.write(&mut record, |transaction| {
            let chosen = choose(transaction.mission(), typed)?;
            chosen.iter().try_for_each(|finding| branch::reopen(&self.repo, transaction, &finding.point.repo))?;
            let findings = chosen.into_iter().map(|finding| finding.id).collect();
            self.apply_all(
                transaction,
                vec![Change::FixAsked { findings, instructions: instructions.trim().to_owned() }],
            )?;
            transaction.mission().revision.tickets().last().map(|ticket| settings.worker(ticket)).transpose().map(drop)
        })?;
        Ok((record, events))
    }
}

fn choose(mission: &Mission, typed: &[String]) -> Result<Vec<Finding>> {
    let open = mission
        .findings_in_order()
        .into_iter()
        .filter(|it| typed.is_empty() && !it.is_settled() && (it.fix.is_none() || it.state == FindingState::Open));
    let chosen = typed.iter().map(|typed| target::finding(mission, typed)).chain(open.map(Ok));
    match chosen.map(Result::<&Finding>::cloned).collect::<Result<Vec<_>>>()? {
        chosen if chosen.is_empty() => Err(mission.refuse("it has no open finding").into()),
        chosen => Ok(chosen),
    }
}
