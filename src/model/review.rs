//! The review: what a reviewer makes of the validated work, and the findings that come of it.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::document::{self, Findings, Syntax};
use super::plan::is_default;
use super::text::{self, words};
use super::{Change, Evidence, Failure, FindingId, Mission, RepoName, Signature, Stage, TicketId, Tips, Usage};
use crate::error::Result;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reviewing {
    /// How often a person has asked for another. A result counts only for the last.
    #[serde(skip_serializing_if = "is_default")]
    pub requests: u32,
    /// The one under way, once a reviewer has been given it.
    #[serde(skip_serializing_if = "is_default")]
    pub reading: Option<Reading>,
    /// The last to finish.
    #[serde(skip_serializing_if = "is_default")]
    pub last: Option<Assessment>,
    #[serde(skip_serializing_if = "is_default")]
    pub usage: Usage,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reading {
    #[serde(skip_serializing_if = "is_default")]
    pub quota: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub failure: Option<Failure>,
    /// A person chose to go on without the reviewer.
    #[serde(skip_serializing_if = "is_default")]
    pub is_skipped: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Assessment {
    pub tips: Tips,
    pub request: u32,
    /// `None` if only the runner has looked.
    pub reviewer: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_skipped: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub summary: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub criteria: Vec<Judgement>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Judgement {
    /// The criterion's id.
    pub id: String,
    pub verdict: Standing,
    /// What was seen that shows it.
    pub evidence: String,
}

words! {
    #[derive(JsonSchema)]
    Standing {
        /// It holds.
        Met = "met",
        /// It does not.
        Unmet = "unmet",
        /// It cannot be told.
        Unclear = "unclear",
    }
}

words! {
    #[derive(PartialOrd, Ord, JsonSchema)]
    Priority {
        /// It must not ship so.
        P0 = "P0",
        /// It should be fixed first.
        P1 = "P1",
        /// It is worth fixing.
        P2 = "P2",
        /// It is minor.
        P3 = "P3",
    }
}

words! {
    FindingState {
        Open = "open",
        /// Someone is looking into it, or its fix is under way.
        Investigating = "investigating",
        Resolved = "resolved",
        Dismissed = "dismissed",
        Deferred = "deferred",
    }
}

/// A finding as it is reported.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Point {
    /// What is wrong, in one line.
    pub title: String,
    /// P0 to P3.
    pub priority: Priority,
    #[serde(default)]
    pub repo: RepoName,
    #[serde(default)]
    pub file: Option<String>,
    #[serde(default)]
    #[schemars(range(min = 1, max = 100_000_000))]
    pub line: Option<u32>,
    #[serde(default)]
    pub impact: String,
    /// A finding whose fix did not cure it.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>")]
    pub reopens: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub id: FindingId,
    pub state: FindingState,
    pub point: Point,
    /// The reviewer's name, or `None` for the runner's own.
    pub reviewer: Option<String>,
    pub found: Timestamp,
    /// The ticket that its state follows.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fix: Option<TicketId>,
    /// Who last set its state by hand, and why.
    #[serde(default, skip_serializing_if = "is_default")]
    pub settled: Option<Signature>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub note: String,
}

/// A point on its way into the record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Found {
    pub id: FindingId,
    pub point: Point,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_the_runners: bool,
}

/// What the reviewer hands in.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Opinion {
    /// What the change does, and whether it is fit to ship.
    pub summary: String,
    #[serde(default)]
    pub criteria: Vec<Judgement>,
    #[serde(default)]
    #[schemars(length(max = 200))]
    pub findings: Vec<Point>,
}

impl Opinion {
    /// `must_judge_all` asks for a verdict on every criterion. Otherwise one without is shown as not judged.
    pub fn read(mission: &Mission, bytes: &[u8], must_judge_all: bool) -> Result<Self> {
        let says_findings = document::decode("review", super::draft::NAME, bytes)?.contains("findings");
        let check = |opinion: &Self, findings: &mut Findings| {
            let criteria = || mission.revision.plan().requirements.criteria.iter().map(|criterion| &criterion.id);
            if !says_findings {
                findings.add_unless_pruned("", "`findings` is missing".into(), "write `findings: []` if there is none");
            }
            for (at, Judgement { id, .. }) in opinion.criteria.iter().enumerate() {
                if !criteria().any(|known| known == id) {
                    findings.add(
                        &format!("criteria/{at}/id"),
                        format!("there is no criterion `{id}`"),
                        text::suggest(id, criteria()),
                    );
                }
            }
            for id in criteria().filter(|id| must_judge_all && opinion.criteria.iter().all(|it| it.id != **id)) {
                findings.add_unless_pruned(
                    "criteria",
                    format!("criterion `{id}` has no verdict"),
                    "judge every criterion",
                );
            }
            for (at, Point { repo, .. }) in
                opinion.findings.iter().enumerate().filter(|(_, it)| mission.tip(&it.repo).is_none())
            {
                let help = text::suggest(repo.as_str(), mission.head.repos.keys());
                findings.add(&format!("findings/{at}/repo"), format!("the mission has no repository `{repo}`"), help);
            }
        };
        document::read(Syntax::Yaml, "review", super::draft::NAME, bytes, check)
    }
}

impl Point {
    /// "src/a.rs:3", "src/a.rs in web", or nothing.
    pub fn place(&self) -> String {
        let line = self.line.filter(|_| self.file.is_some()).map(|line| format!(":{line}")).unwrap_or_default();
        format!("{}{line}{}", self.file.as_deref().unwrap_or_default(), self.repo.aside()).trim_start().to_owned()
    }

    /// Lines move and words are cased anew, so neither counts.
    pub(super) fn repeats(&self, other: &Self) -> bool {
        let words = |title: &str| title.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        (&self.repo, &self.file, words(&self.title)) == (&other.repo, &other.file, words(&other.title))
    }

    pub(super) fn free_text(&mut self) -> impl Iterator<Item = &mut String> {
        [&mut self.title, &mut self.impact].into_iter().chain(&mut self.file).chain(&mut self.reopens)
    }
}

impl Finding {
    pub fn is_settled(&self) -> bool {
        !matches!(self.state, FindingState::Open | FindingState::Investigating)
    }

    /// Putting it off does not make it fit to ship.
    pub fn blocks_shipping(&self) -> bool {
        self.point.priority == Priority::P0 && !matches!(self.state, FindingState::Resolved | FindingState::Dismissed)
    }
}

impl Mission {
    /// The last review, if it is of the work as it now stands.
    pub fn assessment(&self) -> Option<&Assessment> {
        let reviewing = &self.head.reviewing;
        reviewing.last.as_ref().filter(|last| last.request == reviewing.requests && last.tips == self.tips())
    }

    pub fn is_review_due(&self) -> bool {
        self.head.stage == Stage::Review && !self.is_over() && self.assessment().is_none()
    }

    /// Whether a reviewer has it, and so needs what is left of the cap.
    pub(super) fn is_being_read(&self) -> bool {
        self.is_review_due()
            && self.head.reviewing.reading.as_ref().is_some_and(|it| !it.is_skipped && it.failure.is_none())
    }

    /// Whether the review could be started now.
    pub fn can_review(&self) -> bool {
        let has_failed = self.head.reviewing.reading.as_ref().is_some_and(|reading| reading.failure.is_some());
        self.is_review_due() && !has_failed && !(self.is_being_read() && self.account(None).is_spent())
    }

    /// What is news among these points, each with an id. One that is known is dropped, unless it is now graver or its fix has not cured
    /// it: the runner's own show that by still being there, and the reviewer must say so.
    fn news_among(&self, mut points: Vec<(Point, bool)>, mut entropy: impl FnMut() -> u64) -> Vec<Found> {
        points.sort_by_key(|(point, _)| point.priority);
        let mut news: Vec<Found> = Vec::new();
        for (point, is_the_runners) in points {
            let is_named = |known: &&Finding| point.reopens.as_deref() == Some(known.id.as_str());
            let named = self.findings.values().find(is_named);
            let id = match named.or_else(|| self.findings.values().find(|known| known.point.repeats(&point))) {
                _ if news.iter().any(|found| found.point.repeats(&point)) => continue,
                Some(known) if point.priority < known.point.priority => known.id.clone(),
                Some(known)
                    if known.state == FindingState::Resolved
                        && (named.is_some() || is_the_runners && known.fix.is_some()) =>
                {
                    known.id.clone()
                }
                None => FindingId::mint(entropy()),
                _ => continue,
            };
            news.push(Found { id, point: Point { reopens: None, ..point }, is_the_runners });
        }
        news
    }

    /// A review of the work as it stands: the runner's own points, and what the reviewer of this name has handed in.
    pub fn reviewed(
        &self,
        own: Vec<Point>,
        heard: Option<(&str, Opinion, Evidence)>,
        entropy: impl FnMut() -> u64,
    ) -> Change {
        let (tips, request, reviewer) =
            (self.tips(), self.head.reviewing.requests, heard.as_ref().map(|it| it.0.to_owned()));
        let (opinion, evidence) = heard.map(|(_, opinion, evidence)| (opinion, evidence)).unzip();
        let Opinion { summary, criteria, findings } = opinion.unwrap_or_default();
        let points = own.into_iter().map(|point| (point, true)).chain(findings.into_iter().map(|point| (point, false)));
        Change::Reviewed {
            assessment: Assessment {
                tips,
                request,
                reviewer,
                is_skipped: self.skips_the_reviewer(),
                summary,
                criteria,
            },
            findings: self.news_among(points.collect(), entropy),
            evidence: Vec::from_iter(evidence),
        }
    }

    pub(super) fn skips_the_reviewer(&self) -> bool {
        self.head.reviewing.reading.as_ref().is_some_and(|reading| reading.is_skipped)
    }

    /// The unsettled first, and then by priority.
    pub fn findings_in_order(&self) -> Vec<&Finding> {
        let mut findings: Vec<_> = self.findings.values().collect();
        findings
            .sort_by_key(|finding| (finding.is_settled(), finding.point.priority, finding.found, &finding.point.title));
        findings
    }
}
