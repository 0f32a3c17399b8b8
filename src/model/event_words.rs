//! Each event in one line, for the log, the run view and the subjects of the record's commits.

use std::fmt;

use super::plan::is_default;
use super::run::describe_trips;
use super::{Change, ChangementState, Hold, PlanRequest, PullRequest, RequestState, text};

fn remark(words: &str) -> String {
    if words.is_empty() { String::new() } else { format!(": {}", text::headline(words)) }
}

fn standing(request: &PullRequest) -> &'static str {
    match request.state {
        RequestState::Draft => "up as a draft",
        RequestState::Open => "up for review",
        RequestState::Merged => "merged",
        RequestState::Closed => "closed unmerged",
    }
}

fn asks(words: &str, for_a_tool: bool) -> String {
    format!("{} {}", if for_a_tool { "wants to" } else { "asks:" }, text::headline(words))
}

/// One line, for the record's subjects, `log` and the runner's commentary.
impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Revised { part, feedback } => write!(f, "{part} sent back to the lead{}", remark(feedback)),
            Self::Recalled { from, answers } => {
                write!(f, "took over {} from {from}", text::count(answers.len(), "answer"))
            }
            Self::PromptEdited { .. } => f.write_str("the lead's prompt edited"),
            Self::DraftStarted { part, .. } => write!(f, "the lead began to draft the {part}"),
            Self::DraftRefused { reason, .. } => write!(f, "a draft was not taken{}", remark(reason)),
            Self::DraftHeld { hold: Hold::Question { text, for_a_tool }, .. } => {
                write!(f, "the lead {}", asks(text, *for_a_tool))
            }
            Self::DraftHeld { .. } => f.write_str("the lead cannot go on"),
            Self::Drafted { part, revision, .. } => {
                write!(f, "the lead drafted the {part}, as plan {}", revision.digest().short())
            }
            Self::RequirementsApproved { digest } => write!(f, "requirements of plan {} approved", digest.short()),
            Self::PlanProposed { revision } if revision.tickets().is_empty() => {
                write!(f, "goal set: {}", text::headline(&revision.plan().title))
            }
            Self::PlanProposed { revision } => {
                let tickets = text::count(revision.tickets().len(), "ticket");
                write!(f, "plan {} proposed, with {tickets}", revision.digest().short())
            }
            Self::PlanApproved { digest, .. } => write!(f, "plan {} approved", digest.short()),
            Self::RunStarted { run, base, .. } => write!(f, "{run} started from {}", base.short()),
            Self::StepStarted { run, step, attempt } => write!(f, "{run} began step {} of attempt {attempt}", step + 1),
            Self::Lodged { run, lane } => write!(f, "{run} works in lane {lane}"),
            Self::WorkSaved { run, commit, .. } => write!(f, "{run} saved its work as {}", commit.short()),
            Self::StepPassed { run } => write!(f, "{run} finished a step"),
            Self::RunStopped { run } => write!(f, "{run} stopped, with its work saved"),
            Self::SetBack { run, setback, .. } => write!(f, "{run} set back: {}", text::headline(&setback.summary)),
            Self::RunPassed { run, proof, .. } => {
                match proof.checks.len() {
                    0 => write!(f, "{run} has no checks to pass")?,
                    count => write!(f, "{run} passed {}", text::count(count, "check"))?,
                }
                match proof.skipped_checks.len() {
                    0 => Ok(()),
                    count => write!(f, "; its change cannot affect {count} more"),
                }
            }
            Self::Landed { run, commit } => write!(f, "{run} landed at {}", commit.short()),
            Self::Marked { run, state: ChangementState::Reverted, commit } => {
                write!(f, "{run} reverted by {}", commit.short())
            }
            Self::Marked { run, commit, .. } => write!(f, "{run} applied again by {}", commit.short()),
            Self::BranchMoved { repo, tip } => write!(f, "mission branch moved to {}{}", tip.short(), repo.aside()),
            Self::BranchRewritten { repo, .. } => {
                write!(f, "mission branch rewritten{}; unfinished runs start again", repo.aside())
            }
            Self::Updated { repo, tip, .. } => {
                write!(f, "base merged into the mission branch as {}{}", tip.short(), repo.aside())
            }
            Self::Retried { ticket, instructions } => write!(f, "{ticket} will run again{}", remark(instructions)),
            Self::Skipped { ticket } => write!(f, "{ticket} skipped"),
            Self::Validated { tips, failures, .. } => match failures.first() {
                Some(failed) => write!(f, "validation of {tips} failed: {}", text::headline(&failed.summary)),
                None => write!(f, "validation of {tips} passed"),
            },
            Self::ReviewAsked => f.write_str("another review asked for"),
            Self::ReviewStarted { tips, .. } => write!(f, "the reviewer began to read {tips}"),
            Self::ReviewRefused { reason, .. } => write!(f, "a review was not taken{}", remark(reason)),
            Self::ReviewFailed { failure, .. } => write!(f, "the review failed{}", remark(&failure.summary)),
            Self::Reviewed { assessment, findings, .. } => {
                let how = if assessment.reviewer.is_some() { "reviewed" } else { "searched for lost tests" };
                write!(f, "{} {how}, with {}", assessment.tips, text::count(findings.len(), "new finding"))
            }
            Self::Triaged { finding, state, note } => write!(f, "{finding} is {state}{}", remark(note)),
            Self::FixAsked { findings, .. } => write!(f, "{} to be fixed", text::list(findings, "and")),
            Self::UpdateAsked { repo, commit, run } => {
                write!(f, "the base{} conflicts at {}, and {run} is to merge it", repo.aside(), commit.short())
            }
            Self::Retargeted { repo, base } => write!(f, "it ships to {}{}", text::headline(base), repo.aside()),
            Self::Imported { from, finished, .. } => {
                write!(
                    f,
                    "imported from {}, with {} finished",
                    text::headline(from),
                    text::count(finished.len(), "ticket")
                )
            }
            Self::Linked { issue } => write!(f, "it is for {}", text::headline(issue)),
            Self::Suggested { agent } => write!(f, "{} proposed it from a conversation", text::headline(agent)),
            Self::SuggestionApproved { .. } => write!(f, "the proposal is approved"),
            Self::Inherited { from, runs, .. } => {
                write!(f, "took over {} from {from}", text::count(runs.len(), "finished run"))
            }
            Self::Held { run, hold, .. } => match hold {
                Hold::Question { text, for_a_tool } => write!(f, "{run} {}", asks(text, *for_a_tool)),
                Hold::OutOfTurns { .. } => write!(f, "{run} is out of turns"),
                Hold::Guard { trips } => write!(f, "{run} is held: it {}", text::headline(&describe_trips(trips))),
                Hold::RedBase { check, .. } => {
                    write!(f, "{run} waits: {} fails without it too", text::headline(&check.name))
                }
                Hold::Trouble { summary, .. } => write!(f, "{run} cannot go on: {}", text::headline(summary)),
                Hold::Gate { .. } | Hold::Review | Hold::Stopped { .. } => write!(f, "{run} waits for a person"),
            },
            Self::Used { actor, usage, replaces, .. } if is_default(replaces) => write!(f, "{actor} used {usage}"),
            Self::Used { actor, usage, replaces, .. } => write!(f, "{actor} used {usage}, and not {replaces}"),
            Self::Did { actor, act } => write!(f, "{actor}: {act}"),
            Self::LeaveUsed { .. } => f.write_str("the call that was allowed is made"),
            Self::Conversed { actor, conversation } => {
                write!(f, "{actor} began conversation {}", text::headline(&conversation.id))
            }
            Self::QuotaReached { actor, until } => {
                write!(f, "{actor} waits for its quota until {}", text::moment(*until))
            }
            Self::Told { ticket, text } => write!(f, "message to {ticket}{}", remark(text)),
            Self::Chatted { text, .. } => write!(f, "chat with the lead{}", remark(text)),
            Self::Flaky { check } => write!(f, "{} is flaky, and runs alone from now on", text::headline(&check.name)),
            Self::CheckNotEnforced { check } => {
                write!(
                    f,
                    "{} already fails on the base, so it is not enforced; `git mission doctor --checks` shows why",
                    text::headline(&check.name)
                )
            }
            Self::BaseFailed { red_base, .. } => {
                write!(f, "{} fails on the base, so no new ticket starts", text::headline(&red_base.check.name))
            }
            Self::StepSkipped { ticket } => write!(f, "a step of {ticket} skipped"),
            Self::Stopped { ticket } => write!(f, "{ticket} stopped"),
            Self::Amended { run, commit, .. } => write!(f, "{run} amended by hand as {}", commit.short()),
            Self::Accepted { run } => write!(f, "{run} accepted"),
            Self::Rejected { run, comment } => write!(f, "{run} rejected{}", remark(comment)),
            Self::Raised { question, .. } => f.write_str(&text::headline(question)),
            Self::Decided { decision, choice, text } => write!(f, "{decision} decided, {choice}{}", remark(text)),
            Self::Commented { anchor, text, .. } => write!(f, "comment on {anchor}{}", remark(text)),
            Self::Paused => f.write_str("paused"),
            Self::Resumed => f.write_str("resumed"),
            Self::Cancelled => f.write_str("cancelled"),
            Self::Failed { report } => write!(f, "failed{}", remark(&report.summary)),
            Self::Reopened { repo, tip } => write!(f, "reopened from {}{}", tip.short(), repo.aside()),
            Self::ReviewApproved { tips } => write!(f, "review of {tips} approved"),
            Self::PlanRequested { request: PlanRequest { request, digest, .. } } => {
                write!(f, "plan {} is {} at {}", digest.short(), standing(request), text::headline(request.place()))
            }
            Self::PullRequested { repo, request } => {
                write!(f, "the work{} is {} at {}", repo.aside(), standing(request), text::headline(request.place()))
            }
            Self::Reported { findings } => {
                let each = findings.iter().map(|it| format!("{}{}", it.id, remark(&it.point.title)));
                write!(f, "found in the pull request: {}", text::list(each, "and"))
            }
            Self::Claimed { runner, runs, .. } if runs.is_empty() => write!(f, "{runner} holds its lease"),
            Self::Claimed { runner, runs, .. } => write!(f, "{runner} claimed {}", text::list(runs, "and")),
            Self::Left { runner } => write!(f, "{runner} left"),
            Self::Expired { runner } => write!(f, "the lease of {runner} ran out"),
            Self::Joined { repo, tip, .. } => {
                write!(f, "two clones' branches joined at {}{}", tip.short(), repo.aside())
            }
            Self::SetAside { what } => write!(f, "set aside, as another clone came first: {what}"),
            Self::Disputed { dispute } => f.write_str(&text::headline(&dispute.question)),
            Self::Deleted => f.write_str("deleted"),
            Self::Shipped { repo, commit } => write!(f, "shipped as {}{}", commit.short(), repo.aside()),
        }
    }
}
