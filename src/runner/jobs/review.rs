//! The review: the runner looks for lost tests, and the reviewer reads the work in a lane whose changes are thrown
//! away.

use super::Context;
use super::errand::{Sequel, Worked};
use crate::branch;
use crate::error::{Error, Result};
use crate::lane::CacheOwner;
use crate::model::{Actor, Change, Evidence, Failure, Hold, Mission, Opinion, RepoName, Worker, text};
use crate::worker::{Changes, REVIEW, Refused, review_prompt};

/// What to record, unless it was stopped.
pub(super) fn run(context: &Context, mission: &Mission) -> Option<Change> {
    let change = review(context, mission).unwrap_or_else(|error| Change::ReviewFailed {
        tips: mission.tips(),
        request: mission.head.reviewing.requests,
        failure: Failure { summary: error.message, detail: error.help.unwrap_or_default() },
    });
    (matches!(change, Change::Reviewed { .. }) || !context.control.is_cancelled()).then_some(change)
}

fn review(context: &Context, mission: &Mission) -> Result<Change> {
    let lost_tests = branch::lost_tests(&context.shared.repo, mission)?;
    let hearing = |worker| hear(context, mission, worker).map(|(opinion, evidence)| (worker.name, opinion, evidence));
    let heard = context.rules.settings.reviewer_now(mission)?.map(hearing).transpose()?;
    Ok(mission.reviewed(lost_tests, heard, || fastrand::u64(..)))
}

fn changes(context: &Context, mission: &Mission, name: &RepoName) -> Result<Changes> {
    let repo = context.shared.repo.of(mission, name)?;
    let (from, to) = branch::range(&repo, mission, name)?;
    let files = repo.diff_trees(Some(&repo.tree_of(&from)?), &repo.tree_of(&to)?)?;
    let files = files.iter().map(|file| file.path.display().to_string()).collect();
    Ok(Changes { variable: name.variable(), repo: name.clone(), from, to, files })
}

/// Only an answer that is whole and valid counts.
fn hear(context: &Context, mission: &Mission, worker: Worker<'_>) -> Result<(Opinion, Evidence)> {
    let changes = mission.head.repos.keys().map(|name| changes(context, mission, name)).collect::<Result<Vec<_>>>()?;
    let settings = &context.rules.settings;
    let started = Change::ReviewStarted { tips: mission.tips(), request: mission.head.reviewing.requests };
    context.record(started.clone());
    let commit = branch::start(&context.shared.repo, mission)?;
    let mut lane = context.lease(&commit, None, None)?;
    // It may run the tests.
    context.prepare_lane(&mut lane, &commit, CacheOwner::Steps, context.environment(None, &commit))?;
    let (mut refused, mut attempt, mut waits) = (Refused::default(), 1, 0);
    while context.ask_to_go_on().blocking_recv().is_ok() && !context.control.is_cancelled() {
        context.say(if attempt > 1 { format!("reading, attempt {attempt}") } else { "reading".to_owned() });
        let prompt = review_prompt(mission, settings, worker, &changes, &refused)?;
        let (Worked { evidence, upset, .. }, output) =
            super::consult::ask(context, &mut lane, &commit, (REVIEW, worker), &prompt, None, None)?;
        match Sequel::of(context, Actor::Reviewer, &evidence, upset, &mut waits, &started)? {
            Sequel::Again => continue,
            Sequel::Hold(Hold::Trouble { summary, detail }) => return Err(Error::new(summary).help(detail)),
            Sequel::Hold(_) => return Err(Error::new(evidence.summary())),
            Sequel::Judge => {}
        }
        let must_judge_all = worker.is_an_agent() && attempt < settings.attempts;
        let problems = match super::consult::require_output(worker, &evidence, &output)
            .and_then(|()| Opinion::read(mission, &output, must_judge_all))
        {
            Ok(opinion) => return Ok((opinion, evidence)),
            Err(error) => error.describe(),
        };
        context.record(Change::ReviewRefused { reason: problems.clone(), evidence: vec![evidence] });
        if attempt >= settings.attempts {
            return Err(
                Error::new(format!("none of its {} was taken", text::count(attempt as usize, "answer"))).help(problems)
            );
        }
        refused = Refused { output: String::from_utf8_lossy(&output).into_owned(), problems };
        (attempt, waits) = (attempt + 1, 0);
    }
    Err(Error::new("it was stopped"))
}
