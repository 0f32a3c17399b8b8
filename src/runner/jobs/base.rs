//! Running setup and the repository's checks on the base.

use std::path::Path;
use std::sync::Arc;

use super::bench::{Bench, Outcome};
use super::{Context, Message, Shared};
use crate::error::Result;
use crate::git::Repo;
use crate::model::{Change, Check, CommitId, Evidence, Mission, RedBase, RepoName, Settings};
use crate::runner::Report;
use crate::store::Screen;

/// Returns the event for the first of `checks` that is required and fails on `commit`.
///
/// A failing setup gives none: every step meets it before its worker starts, and raises a decision of its own.
pub(super) fn check_base(context: &Context, checks: &[Check], commit: &CommitId) -> Result<Option<Change>> {
    let mut bench = Bench::new(context, None, commit);
    let _first_build = bench.lock_first_build(checks);
    for check in checks {
        match bench.run_twice(check, commit)? {
            Outcome::Passed(_) | Outcome::NotEnforced(_) => {}
            Outcome::Failed(evidence) if !evidence.is_recoverable() => {
                let detail = context.add_likely_cause(evidence).transcript();
                let red_base = RedBase { check: check.reference(), commit: commit.clone(), detail };
                return Ok(Some(Change::BaseFailed { repo: context.site.name.clone(), red_base }));
            }
            Outcome::Failed(_) | Outcome::NotSetUp(_) => return Ok(None),
        }
    }
    bench.leave_seed();
    Ok(None)
}

/// The result of setup, or of one check, on the base.
pub struct BaseResult {
    pub evidence: Evidence,
    pub is_optional: bool,
}

/// Runs setup and every check of `mission`, which need not be stored, on `commit` in a lane.
pub fn try_checks(
    repo: &Arc<Repo>,
    state_dir: &Path,
    settings: Settings,
    mission: &Mission,
    commit: &CommitId,
    report: &mut dyn FnMut(Report<'_>),
) -> Result<Vec<BaseResult>> {
    let (sender, mut messages) = tokio::sync::mpsc::unbounded_channel();
    let shared = Shared::new(repo, &Screen::new(repo, Some(&mission.home().base)), state_dir, settings, sender)?;
    let context = Context::new(&shared, mission, RepoName::home(), "base")?;
    let checks = mission.get_shared_checks(RepoName::home());
    drop(shared);
    std::thread::scope(|scope| {
        // The channel closes when this thread has dropped the last reference to `shared`.
        let job = scope.spawn(move || {
            let results = run_every_check(&context, &checks, commit);
            context.tear_down_idle_lanes(commit);
            results
        });
        while let Some(message) = messages.blocking_recv() {
            match message {
                Message::Working { job, subject, activity } => {
                    report(Report::Working { job, subject: &subject, activity: &activity });
                }
                Message::Output(job, output) => report(Report::Output { job, tail: &output.tail }),
                Message::Notice(text) => report(Report::Notice(&text)),
                _ => {}
            }
        }
        job.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn run_every_check(context: &Context, checks: &[Check], commit: &CommitId) -> Result<Vec<BaseResult>> {
    let mut bench = Bench::new(context, None, commit);
    if let Some(evidence) = bench.set_up(commit)? {
        return Ok(vec![BaseResult { evidence: context.add_likely_cause(evidence), is_optional: false }]);
    }
    let mut results = Vec::new();
    for check in checks {
        let evidence = bench.run(check, commit, check.exclusive)?.into_evidence();
        results.push(BaseResult { evidence: context.add_likely_cause(evidence), is_optional: check.is_optional });
    }
    bench.leave_seed();
    Ok(results)
}
