//! What has happened on a mission's pull requests: comments, edits, failed checks, a merge or a close.

use std::collections::BTreeMap;

use super::Workspace;
use super::remotes::Upstream;
use crate::branch::sync::take_commit;
use crate::branch::{self, plan_file};
use crate::error::Result;
use crate::forge::{Checks, Forge, MARK, Pull, RedCheck, Remark};
use crate::model::{
    Anchor, Change, CommentId, Digest, FindingId, FindingState, Found, Mission, PlanRequest, Point, Priority,
    PullRequest, RepoName, RequestState, Stage, text,
};
use crate::runner::Report;
use crate::store::{Record, Transaction};

const CI: &str = "CI";
const FORGE: &str = "the forge";

/// The same in every clone, so that nothing is taken in twice.
fn entropy(request: &PullRequest, key: &str) -> u64 {
    Digest::of(format!("{} {key}", request.url)).entropy()
}

/// Records what a forge shows, ahead of whatever git alone would make of it.
pub(super) fn observe(record: &mut Record, body: impl FnMut(&mut Transaction<'_>) -> Result<()>) -> Result<()> {
    record.transact(body).map(drop)
}

/// What people have said. Where anyone can comment, only those who may push count, as their words reach the workers.
fn remarks(forge: &Forge, pull: &Pull, report: &mut dyn FnMut(Report<'_>)) -> Result<Vec<Remark>> {
    let mut remarks = forge.remarks(pull.number)?;
    remarks.retain(|it| !it.text.starts_with(MARK) && !it.text.starts_with(super::threads::ORDER));
    if !remarks.is_empty() && forge.is_public(pull)? {
        let mut strangers = Vec::new();
        for remark in BTreeMap::from_iter(remarks.iter().map(|it| (&it.author, it))).into_values() {
            strangers.extend((!forge.is_by_a_writer(remark)?).then(|| remark.author.clone()));
        }
        remarks.retain(|remark| !strangers.contains(&remark.author));
        if !strangers.is_empty() {
            report(Report::Notice(&format!(
                "comments by {} are left out, as they may not push",
                text::list(strangers, "and")
            )));
        }
    }
    Ok(remarks)
}

/// Each finding follows its cause, unless a person has taken it up.
fn take_findings(
    transaction: &mut Transaction<'_>,
    name: &RepoName,
    request: &PullRequest,
    pull: &Pull,
    remarks: &[Remark],
    checks: &Checks,
) {
    let found = |key: &str, priority, title: &str, impact: &str, (file, line)| Found {
        id: FindingId::mint(entropy(request, key)),
        point: Point {
            title: text::headline(title),
            priority,
            repo: name.clone(),
            file,
            line,
            impact: impact.to_owned(),
            reopens: None,
        },
        is_the_runners: false,
    };
    let failing = |check: &str| text::headline(&format!("{check} fails in CI"));
    let mut causes = Vec::new();
    for Remark { key, author, text, file, line, blocks, is_settled, .. } in remarks {
        let (impact, priority) =
            (if text::headline(text) == *text { "" } else { text }, if *blocks { Priority::P1 } else { Priority::P2 });
        causes.push((author.as_str(), found(key, priority, text, impact, (file.clone(), *line)), !is_settled));
    }
    for RedCheck { name, detail } in &checks.red {
        causes.push((
            CI,
            found(&format!("{name} at {:?}", pull.head), Priority::P1, &failing(name), detail, (None, None)),
            true,
        ));
    }
    let mut changes = Vec::new();
    for finding in transaction.mission().findings.values().filter(|it| it.fix.is_none() && it.point.repo == *name) {
        // It has passed since, or a finding on a newer commit takes its place.
        let mut judged = checks.green.iter().chain(checks.red.iter().map(|it| &it.name));
        let is_past = finding.reviewer.as_deref() == Some(CI)
            && (checks.are_all_green || judged.any(|it| failing(it) == finding.point.title));
        let holds = causes
            .iter()
            .find(|(_, found, _)| found.id == finding.id)
            .map(|cause| cause.2)
            .or(is_past.then_some(false));
        let state = holds.map(|holds| if holds { FindingState::Open } else { FindingState::Resolved });
        let is_its_own = finding.settled.as_ref().is_none_or(|it| it.by == FORGE);
        let state = state.filter(|state| is_its_own && *state != finding.state);
        changes.extend(
            state.map(|state| (FORGE, Change::Triaged { finding: finding.id.clone(), state, note: String::new() })),
        );
    }
    changes.extend(
        causes
            .into_iter()
            .filter(|cause| cause.2)
            .map(|(by, found, _)| (by, Change::Reported { findings: vec![found] })),
    );
    changes.into_iter().for_each(|(by, change)| transaction.offer(by, change));
}

impl Workspace {
    /// `may_answer` lets it bring the plan's pull request up to date.
    pub(super) fn hear(&self, record: &mut Record, may_answer: bool, report: &mut dyn FnMut(Report<'_>)) -> Result<()> {
        if let Some(open) = record.mission().open_plan_request().cloned() {
            let upstream = self.upstream(None, open.request.number.is_some())?;
            self.hear_of_the_plan(record, &upstream, &open, report)?;
            self.take_edits(record, &upstream)?;
            if may_answer && Self::is_the_plan_behind(record.mission()) {
                self.put_up_plan(record, &upstream)?;
            }
        }
        for (name, branch) in record
            .mission()
            .head
            .repos
            .clone()
            .into_iter()
            .filter(|_| record.mission().head.end.is_none())
            .collect::<Vec<_>>()
        {
            match &branch.request {
                Some(request) if request.is_open() || branch.has_a_closed_request() => {
                    let upstream = self.upstream(branch.source.as_ref(), request.number.is_some())?;
                    self.hear_of_the_work(record, &upstream, &name, request, report)?
                }
                // Another clone saw it merged. Reverts are read from that base.
                Some(_) if branch.merged().is_some() => {
                    drop(self.upstream(branch.source.as_ref(), false)?.fetch_base(record.mission(), &name)?)
                }
                _ => {}
            }
        }
        self.obey(record, report)?;
        self.write(record, |_| Ok(())).map(drop)
    }

    /// For a command that would be the better for it, and can do without.
    pub(super) fn try_hearing(&self, record: &mut Record, report: &mut dyn FnMut(Report<'_>)) -> Result<()> {
        let before = record.commit().clone();
        if record.mission().is_listening() {
            self.refuse_jobs(record.mission().id())?;
            if let Err(error) = self.hear(record, false, report) {
                report(Report::Notice(&format!("its pull request could not be read: {}", error.describe())));
            }
            self.vouch(record.mission())?;
            report(Report::Recorded(&record.events_since(Some(&before))?, record.mission()));
        }
        Ok(())
    }

    pub(super) fn hear_of_the_plan(
        &self,
        record: &mut Record,
        upstream: &Upstream,
        open: &PlanRequest,
        report: &mut dyn FnMut(Report<'_>),
    ) -> Result<()> {
        let thread = upstream.thread(&open.request);
        let pull = thread.map(|(forge, number)| forge.pull(number)).transpose()?;
        let remarks = thread.zip(pull.as_ref()).map(|((forge, _), pull)| remarks(forge, pull, report)).transpose()?;
        upstream.fetch_base(record.mission(), RepoName::home())?;
        upstream.fetch(&open.request.branch)?;
        let (remarks, by) = (remarks.unwrap_or_default(), pull.as_ref().and_then(|pull| pull.by.as_deref()));
        observe(record, |transaction| {
            for remark in remarks.iter().filter(|remark| !remark.is_settled) {
                let id = CommentId::mint(entropy(&open.request, &remark.key));
                if transaction.mission().comments.get(&id).is_none() {
                    let (anchor, quote) = self.anchor(transaction.mission(), open, remark);
                    transaction
                        .observe(&remark.author, Change::Commented { id, anchor, quote, text: remark.text.clone() })?;
                }
            }
            Ok(())
        })?;
        observe(record, |transaction| {
            let mission = transaction.mission();
            let merged = plan_file::merged(
                &self.repo,
                mission,
                pull.as_ref().is_some_and(|it| it.state == RequestState::Merged),
            )
            .map_err(|error| {
                error
                    .within("the plan that was merged is not approved")
                    .help(format!("mend it on {}, and sync again", mission.home().base))
            })?;
            let state = pull
                .as_ref()
                .map(|pull| pull.state)
                .filter(|it| matches!(it, RequestState::Closed | RequestState::Merged));
            let (who, changes) = match (merged, state.filter(|_| mission.open_plan_request().is_some())) {
                (Some(merged), _) => merged,
                (None, None) => return Ok(()),
                (None, Some(state)) => {
                    if state == RequestState::Merged {
                        report(Report::Notice(
                            "its pull request was merged, but brought no plan to the base, so nothing is approved",
                        ));
                    }
                    let request =
                        PlanRequest { request: PullRequest { state, ..open.request.clone() }, ..open.clone() };
                    // Closing a change of plan leaves the work that was approved before.
                    let cancels = state == RequestState::Closed && mission.head.approval.is_none();
                    (
                        FORGE.to_owned(),
                        [Change::PlanRequested { request }]
                            .into_iter()
                            .chain(cancels.then_some(Change::Cancelled))
                            .collect(),
                    )
                }
            };
            changes.into_iter().try_for_each(|change| transaction.observe(by.unwrap_or(&who), change))
        })
    }

    fn anchor(&self, mission: &Mission, open: &PlanRequest, remark: &Remark) -> (Anchor, String) {
        let path = mission.id().plan_file();
        let find = || {
            let line = remark.line.filter(|_| remark.file.as_ref() == Some(&path))?;
            let tree =
                remark.commit.iter().chain([&open.request.commit]).find_map(|commit| self.repo.tree_of(commit).ok())?;
            let file = String::from_utf8(self.repo.read_file(&tree, &path).ok()??).ok()?;
            let (anchor, quote) = mission.revision.anchor_in(&file, line as usize);
            Some((anchor, quote.to_owned()))
        };
        find().unwrap_or((Anchor::Plan, String::new()))
    }

    fn hear_of_the_work(
        &self,
        record: &mut Record,
        upstream: &Upstream,
        name: &RepoName,
        request: &PullRequest,
        report: &mut dyn FnMut(Report<'_>),
    ) -> Result<()> {
        let (repo, thread) = (&upstream.repo, upstream.thread(request));
        let pull = thread.map(|(forge, number)| forge.pull(number)).transpose()?;
        if !request.is_open() {
            if pull.as_ref().is_none_or(|pull| pull.state == RequestState::Closed) {
                return Ok(());
            }
            let request = PullRequest { state: RequestState::Draft, ..request.clone() };
            observe(record, |it| {
                it.observe(FORGE, Change::PullRequested { repo: name.clone(), request: request.clone() })
            })?;
        }
        if let Some(((forge, _), pull)) = thread.zip(pull.as_ref()) {
            let (remarks, checks) = (remarks(forge, pull, report)?, forge.checks(pull));
            let checks = checks
                .inspect_err(|error| report(Report::Notice(&format!("its checks could not be read: {error}"))))
                .unwrap_or_default();
            observe(record, |transaction| {
                take_findings(transaction, name, request, pull, &remarks, &checks);
                Ok(())
            })?;
        }
        // What was pushed to the branch was merged with it.
        let pushed = upstream.fetch(&request.branch)?.filter(|pushed| *pushed != request.commit);
        pushed.iter().try_for_each(|pushed| take_commit(&self.repo, record, name, pushed))?;
        let base = upstream.fetch_base(record.mission(), name)?;
        let Some(Pull { state: state @ (RequestState::Merged | RequestState::Closed), head, merged_as, by, .. }) = pull
        else {
            return Ok(());
        };
        observe(record, |transaction| {
            let mission = transaction.mission();
            let Some(tip) = mission.tip(name).filter(|_| mission.head.repos[name].open_request().is_some()) else {
                return Ok(());
            };
            let head = head.as_ref().filter(|head| repo.commit(head).is_ok()).unwrap_or(&request.commit);
            let is_on_the_base = |commit: &&_| repo.is_ancestor(commit, &base).unwrap_or(false);
            let commit = merged_as
                .as_ref()
                .filter(is_on_the_base)
                .cloned()
                .map_or_else(|| branch::delivered_by(repo, tip, &base), |it| Ok(Some(it)))?;
            if let Some(commit) =
                commit.filter(|_| state == RequestState::Merged && mission.head.stage >= Stage::Validation)
                && repo.is_ancestor(tip, head)?
            {
                return branch::deliver(repo, transaction, name, commit, by.as_deref());
            }
            if state == RequestState::Merged {
                report(Report::Notice(
                    "its pull request was merged, but the base does not have all of the mission yet",
                ));
            }
            transaction.observe(
                by.as_deref().unwrap_or(FORGE),
                Change::PullRequested { repo: name.clone(), request: PullRequest { state, ..request.clone() } },
            )
        })
    }
}
