//! Decisions on a pull request: asking them where the team looks, and taking the answers that are given there.

use super::Workspace;
use super::queries::decision_page;
use crate::error::Result;
use crate::forge::{MARK, Remark};
use crate::model::{Cause, Decision, Mission, PullRequest};
use crate::runner::Report;
use crate::store::Record;

/// How a comment that answers a decision begins.
pub(super) const ORDER: &str = "/mission ";

/// That of the work while it is open, or else the plan's.
fn thread(mission: &Mission) -> Option<&PullRequest> {
    let of_the_plan = mission.head.plan_request.as_ref().map(|plan| &plan.request);
    mission.home().open_request().into_iter().chain(of_the_plan).find(|request| request.number.is_some())
}

/// A pull request is itself the question of these.
fn asked(mission: &Mission) -> Vec<&Decision> {
    let is_implied = |it: &&Decision| matches!(it.cause, Cause::ReviewGate { .. }) || it.cause.shows_the_plan();
    mission.agenda().into_iter().filter(|it| !is_implied(it)).collect()
}

/// A decision that comes up again is asked again, and only a comment after that answers it.
fn mark(decision: &Decision) -> String {
    format!("{MARK}: {} {} -->", decision.id, decision.raised)
}

impl Workspace {
    /// Gives how many it has posted. Each is posted once.
    pub(super) fn post_decisions(&self, mission: &Mission) -> Result<usize> {
        let Some(request) = thread(mission).filter(|_| !asked(mission).is_empty()) else { return Ok(0) };
        let upstream = self.upstream(None, true)?;
        let Some((forge, number)) = upstream.thread(request) else { return Ok(0) };
        let remarks = forge.remarks(number)?;
        let is_new = |it: &&Decision| remarks.iter().all(|remark| !remark.text.starts_with(&mark(it)));
        let post = |it: &Decision| forge.comment(number, &format!("{}\n{}", mark(it), decision_page(mission, it)));
        asked(mission).into_iter().filter(is_new).map(post).collect::<Result<Vec<_>>>().map(|posted| posted.len())
    }

    /// Takes the answers of those who may push.
    pub(super) fn obey(&self, record: &mut Record, report: &mut dyn FnMut(Report<'_>)) -> Result<()> {
        let mission = record.mission().clone();
        let Some(request) = thread(&mission).filter(|_| !asked(&mission).is_empty()) else { return Ok(()) };
        let upstream = self.upstream(None, true)?;
        let Some((forge, number)) = upstream.thread(request) else { return Ok(()) };
        let remarks = forge.remarks(number)?;
        for decision in asked(&mission) {
            let since = remarks.iter().skip_while(|remark| !remark.text.starts_with(&mark(decision)));
            for (remark, choice, words) in since.filter_map(|remark| answer(remark, decision)) {
                if !forge.is_by_a_writer(remark)? {
                    report(Report::Notice(&format!(
                        "{} may not push, so their answer to {} does not count",
                        remark.author, decision.id
                    )));
                    continue;
                }
                match self.speaking_for(mission.id(), &remark.author).decide(decision.id.as_str(), choice, words) {
                    Ok(_) => break,
                    Err(error) => report(Report::Notice(&format!(
                        "the answer of {} is refused: {}",
                        remark.author,
                        error.describe()
                    ))),
                }
            }
        }
        record.news().map(drop)
    }
}

/// The choice and its text, in `/mission decide ID CHOICE [TEXT]`.
fn answer<'a>(remark: &'a Remark, decision: &Decision) -> Option<(&'a Remark, &'a str, &'a str)> {
    let word = |text: &'a str| text.trim_start().split_once(char::is_whitespace).unwrap_or((text.trim_start(), ""));
    let (id, rest) = word(remark.text.strip_prefix(ORDER)?.trim_start().strip_prefix("decide")?);
    let (choice, words) = word(rest);
    let words = words.trim();
    (id == decision.id.as_str()).then_some((
        remark,
        choice,
        words.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(words),
    ))
}
