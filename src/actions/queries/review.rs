//! The review: each criterion with what speaks for it, and the findings.

use serde::Serialize;

use crate::error::Result;
use crate::model::{
    Criterion, Evidence, Finding, FindingId, FindingState, Judgement, Mission, Point, Signature, Subject, TicketId,
    Tips,
};
use crate::store::Preview;

#[derive(Serialize)]
pub struct ReviewView<'a> {
    /// What was last reviewed, if anything.
    pub tips: Option<&'a Tips>,
    /// Whether that is the work as it stands.
    pub current: bool,
    /// What `approve --expect` takes.
    pub hash: String,
    pub reviewer: Option<&'a str>,
    pub skipped: bool,
    pub summary: &'a str,
    pub criteria: Vec<CriterionView<'a>>,
    pub findings: Vec<FindingView<'a>>,
    pub waivers: Vec<&'a str>,
    /// The optional checks that already fail on the base.
    pub not_enforced: Vec<&'a str>,
    pub approved: Option<&'a Signature>,
    /// The last result of each check.
    pub validation: Vec<Evidence>,
}

#[derive(Serialize)]
pub struct CriterionView<'a> {
    #[serde(flatten)]
    pub criterion: &'a Criterion,
    pub tickets: Vec<&'a TicketId>,
    /// Of its `check`, once that has run.
    pub passed: Option<bool>,
    pub judgement: Option<&'a Judgement>,
}

#[derive(Serialize)]
pub struct FindingView<'a> {
    pub id: &'a FindingId,
    pub state: FindingState,
    #[serde(flatten)]
    pub point: &'a Point,
    /// `None` for the runner's own.
    pub reviewer: Option<&'a str>,
    pub fix: Option<&'a TicketId>,
    pub settled: Option<&'a Signature>,
    pub note: &'a str,
}

impl<'a> FindingView<'a> {
    pub(super) fn new(Finding { id, state, point, reviewer, fix, settled, note, .. }: &'a Finding) -> Self {
        Self {
            id,
            state: *state,
            point,
            reviewer: reviewer.as_deref(),
            fix: fix.as_ref(),
            settled: settled.as_ref(),
            note,
        }
    }

    pub fn all(mission: &'a Mission) -> Vec<Self> {
        mission.findings_in_order().into_iter().map(Self::new).collect()
    }
}

impl CriterionView<'_> {
    /// "met, check passed".
    pub fn standing(&self) -> String {
        let check = self.passed.map(|passed| if passed { "check passed" } else { "check failed" });
        let parts: Vec<_> = self.judgement.map(|it| it.verdict.as_ref()).into_iter().chain(check).collect();
        if parts.is_empty() { "not judged".to_owned() } else { parts.join(", ") }
    }
}

/// The last result of each check on the tips as they are.
pub(super) fn validation(preview: &Preview) -> Result<Vec<Evidence>> {
    let all = preview.evidence(Subject::Validation(&preview.mission().tips()))?;
    let last = all.into_iter().map(|seen| ((seen.name.clone(), seen.command.clone()), seen));
    Ok(last.collect::<indexmap::IndexMap<_, _>>().into_values().collect())
}

impl<'a> ReviewView<'a> {
    pub fn of(preview: &'a Preview) -> Result<Self> {
        let (mission, validation) = (preview.mission(), validation(preview)?);
        let last = mission.head.reviewing.last.as_ref();
        let criterion = |criterion: &'a Criterion| {
            let own = validation.iter().find(|seen| seen.name == format!("criterion {}", criterion.id));
            CriterionView {
                criterion,
                tickets: mission
                    .revision
                    .tickets()
                    .iter()
                    .filter(|it| it.covers.contains(&criterion.id))
                    .map(|it| &it.id)
                    .collect(),
                passed: own
                    .or(validation.iter().find(|seen| Some(&seen.command) == criterion.check.as_ref()))
                    .map(Evidence::passed),
                judgement: mission.assessment().and_then(|last| last.criteria.iter().find(|it| it.id == criterion.id)),
            }
        };
        Ok(Self {
            tips: last.map(|last| &last.tips),
            current: mission.assessment().is_some(),
            hash: mission.tips().hash(),
            reviewer: last.and_then(|last| last.reviewer.as_deref()),
            skipped: last.is_some_and(|last| last.is_skipped),
            summary: last.map_or("", |last| &last.summary),
            criteria: mission.revision.plan().requirements.criteria.iter().map(criterion).collect(),
            findings: FindingView::all(mission),
            waivers: mission.waivers(),
            not_enforced: mission.head.not_enforced.iter().map(|check| check.name.as_str()).collect(),
            approved: mission.head.review.as_ref().filter(|_| mission.is_reviewed()).map(|review| &review.signature),
            validation,
        })
    }

    /// Who has reviewed what, in a sentence.
    pub fn headline(&self) -> String {
        match (self.tips, self.reviewer) {
            (None, _) => "There has been no review yet.".to_owned(),
            (Some(tips), _) if !self.current => format!("The last review was of {tips}, and no longer holds."),
            (Some(tips), Some(reviewer)) => format!("{reviewer} has reviewed {tips}."),
            (Some(tips), None) if self.skipped => format!("The reviewer was skipped for {tips}."),
            (Some(tips), None) => format!("No reviewer is set, so only the checks and the runner have seen {tips}."),
        }
    }
}
