//! What each event is about, and what kind of thing it is.

use super::{Actor, Anchor, Change, Evidence, Red, RunId, TicketId, Tips};

/// What a piece of evidence is about.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Subject<'a> {
    Planning,
    Run(&'a RunId),
    Validation(&'a Tips),
    Review,
}

impl Change {
    pub fn run(&self) -> Option<&RunId> {
        match self {
            Self::RunStarted { run, .. }
            | Self::StepStarted { run, .. }
            | Self::Lodged { run, .. }
            | Self::WorkSaved { run, .. }
            | Self::StepPassed { run }
            | Self::RunStopped { run }
            | Self::SetBack { run, .. }
            | Self::Held { run, .. }
            | Self::Used { actor: Actor::Run(run), .. }
            | Self::Did { actor: Actor::Run(run), .. }
            | Self::Conversed { actor: Actor::Run(run), .. }
            | Self::LeaveUsed { run: Some(run), .. }
            | Self::QuotaReached { actor: Actor::Run(run), .. }
            | Self::Amended { run, .. }
            | Self::UpdateAsked { run, .. }
            | Self::Accepted { run }
            | Self::Rejected { run, .. }
            | Self::Commented { anchor: Anchor::Run(run), .. }
            | Self::RunPassed { run, .. }
            | Self::Landed { run, .. }
            | Self::Marked { run, .. } => Some(run),
            Self::SetAside { what } => what.run(),
            _ => None,
        }
    }

    /// The ticket that it names outright, and not through one of its runs.
    pub fn ticket(&self) -> Option<&TicketId> {
        match self {
            Self::Retried { ticket, .. }
            | Self::Told { ticket, .. }
            | Self::Skipped { ticket }
            | Self::StepSkipped { ticket }
            | Self::Stopped { ticket }
            | Self::Commented { anchor: Anchor::Ticket(ticket), .. } => Some(ticket),
            _ => None,
        }
    }

    /// Evidence goes to the record and stays out of the mission, which keeps the mission small.
    pub fn evidence(&self) -> Option<(Subject<'_>, &[Evidence])> {
        match self {
            Self::WorkSaved { run, evidence, .. }
            | Self::SetBack { run, evidence, .. }
            | Self::Held { run, evidence, .. }
            | Self::RunPassed { run, evidence, .. } => Some((Subject::Run(run), evidence)),
            Self::DraftRefused { evidence, .. } | Self::Drafted { evidence, .. } => Some((Subject::Planning, evidence)),
            Self::Validated { tips, evidence, .. } => Some((Subject::Validation(tips), evidence)),
            Self::ReviewRefused { evidence, .. } | Self::Reviewed { evidence, .. } => Some((Subject::Review, evidence)),
            Self::SetAside { what } if what.run().is_some() => what.evidence(),
            _ => None,
        }
    }

    /// All the text that came from a command or a person, other than a plan.
    pub fn free_text(&mut self) -> Vec<&mut String> {
        let (texts, evidence): (Vec<&mut String>, Option<&mut Vec<Evidence>>) = match self {
            Self::SetBack { setback, evidence, .. } => {
                (vec![&mut setback.summary, &mut setback.detail], Some(evidence))
            }
            Self::Held { hold, evidence, .. } => (hold.free_text(), Some(evidence)),
            Self::WorkSaved { evidence, .. } | Self::RunPassed { evidence, .. } => (Vec::new(), Some(evidence)),
            Self::DraftHeld { hold, .. } => (hold.free_text(), None),
            Self::BaseFailed { red_base, .. } => (vec![&mut red_base.detail], None),
            Self::Validated { failures, evidence, .. } => {
                fn texts(red: &mut Red) -> impl Iterator<Item = &mut String> {
                    [&mut red.detail].into_iter().chain(red.culprit.as_mut().map(|culprit| &mut culprit.subject))
                }
                (failures.iter_mut().flat_map(texts).collect(), Some(evidence))
            }
            Self::Reviewed { assessment, findings, evidence } => {
                let verdicts = assessment.criteria.iter_mut().map(|it| &mut it.evidence);
                let points = findings.iter_mut().flat_map(|found| found.point.free_text());
                (verdicts.chain(points).chain([&mut assessment.summary]).collect(), Some(evidence))
            }
            Self::DraftRefused { reason, evidence } | Self::ReviewRefused { reason, evidence } => {
                (vec![reason], Some(evidence))
            }
            Self::Drafted { evidence, .. } => (Vec::new(), Some(evidence)),
            Self::Revised { feedback: text, .. }
            | Self::Imported { from: text, .. }
            | Self::Suggested { agent: text }
            | Self::Linked { issue: text }
            | Self::PromptEdited { prompt: text, .. }
            | Self::Retried { instructions: text, .. }
            | Self::Rejected { comment: text, .. }
            | Self::Told { text, .. }
            | Self::Triaged { note: text, .. }
            | Self::FixAsked { instructions: text, .. }
            | Self::Decided { text, .. } => (vec![text], None),
            Self::SetAside { what } => (what.free_text(), None),
            Self::Reported { findings } => {
                (findings.iter_mut().flat_map(|found| found.point.free_text()).collect(), None)
            }
            Self::Disputed { dispute } => (vec![&mut dispute.question, &mut dispute.detail], None),
            Self::Chatted { text, reply } => (vec![text, reply], None),
            Self::Did { act, .. } => (act.free_text(), None),
            Self::Commented { quote, text, .. } => (vec![quote, text], None),
            Self::Failed { report } | Self::ReviewFailed { failure: report, .. } => {
                (vec![&mut report.summary, &mut report.detail], None)
            }
            _ => (Vec::new(), None),
        };
        let seen = evidence.into_iter().flatten().flat_map(|it| [&mut it.command, &mut it.output, &mut it.note]);
        texts.into_iter().chain(seen).filter(|text| !text.is_empty()).collect()
    }

    /// Whether it only adds to the ledger or the history, and so holds whoever had the right to do the work.
    pub fn is_an_account(&self) -> bool {
        matches!(
            self,
            Self::Used { .. }
                | Self::Lodged { .. }
                | Self::Did { .. }
                | Self::Chatted { .. }
                | Self::Flaky { .. }
                | Self::CheckNotEnforced { .. }
        )
    }

    pub fn set_aside(self) -> Self {
        Self::SetAside { what: Box::new(self) }
    }

    /// Whether it is bookkeeping that a short account of the mission can leave out.
    pub fn is_routine(&self) -> bool {
        match self {
            Self::StepStarted { step, attempt, .. } => (*step, *attempt) == (0, 1),
            Self::Reviewed { assessment, findings, .. } => assessment.reviewer.is_none() && findings.is_empty(),
            Self::SetAside { what } => what.is_routine() && !matches!(**what, Self::WorkSaved { .. }),
            Self::WorkSaved { .. }
            | Self::Lodged { .. }
            | Self::Claimed { .. }
            | Self::Left { .. }
            | Self::StepPassed { .. }
            | Self::Used { .. }
            | Self::Conversed { .. }
            | Self::LeaveUsed { .. } => true,
            _ => false,
        }
    }
}
