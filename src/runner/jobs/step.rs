//! One step of a run: make a lane ready, let the worker or command work, and commit what it left.

use jiff::Timestamp;

use super::conflict::Conflict;
use super::errand::{Errand, Upset};
use super::{Context, Message};
use crate::error::Result;
use crate::git::NewCommit;
use crate::isolation::Role;
use crate::lane::{CacheOwner, CapturedWork, Lane, Unsaved};
use crate::model::{Actor, Change, CommitId, Evidence, Exit, Hold, Mission, Run, Setback, SetbackKind, Step};
use crate::worker::{Briefing, Environment, IMPLEMENT, Nudge};

pub(super) struct Work {
    /// Its `base` and `commit` follow the work as it goes.
    run: Run,
    tip: CommitId,
    briefing: Briefing,
}

enum Verdict {
    Passed,
    /// The step is to run again, at no cost.
    Again,
    Stopped,
    Failed(Setback),
    Quota(Timestamp),
    Trouble(Hold),
}

/// What became of a step.
pub struct StepReport {
    /// As the step left it.
    run: Run,
    began_at: CommitId,
    evidence: Option<Evidence>,
    verdict: Verdict,
    attempts: u32,
}

impl StepReport {
    /// If a person has since asked for something else, how it ended no longer counts.
    /// If they have amended the run, the step is done again on their work, and its own is kept.
    pub fn changes(&self, mission: &Mission) -> Vec<Change> {
        if mission.runs.get(&self.run.id).is_some_and(|now| now.commit != self.began_at) {
            return Vec::new();
        }
        let Run { id: run, base, commit, .. } = self.run.clone();
        let saved =
            Change::WorkSaved { run: run.clone(), base, commit, evidence: self.evidence.iter().cloned().collect() };
        let ending = match &self.verdict {
            _ if !mission.still_wants_step_of(&self.run) => None,
            // A person's message came too late for the worker to hear.
            Verdict::Passed if mission.has_news_for(&self.run) => None,
            Verdict::Quota(until) => Some(Change::QuotaReached { actor: Actor::Run(run), until: *until }),
            Verdict::Passed => Some(Change::StepPassed { run }),
            Verdict::Again => None,
            Verdict::Stopped => Some(Change::RunStopped { run }),
            Verdict::Failed(setback) => {
                Some(Change::SetBack { run, setback: setback.clone(), attempts: self.attempts, evidence: Vec::new() })
            }
            Verdict::Trouble(hold) => Some(Change::Held { run, hold: hold.clone(), evidence: Vec::new() }),
        };
        [saved].into_iter().chain(ending).collect()
    }
}

impl Work {
    pub fn new(mission: &Mission, context: &Context, run: Run) -> Self {
        let tip = mission.tip(&run.repo).cloned().expect("an approved mission has a tip");
        Self { tip, briefing: Briefing::new(mission, context.ticket(&run)), run }
    }

    pub fn run(mut self, context: &Context) -> StepReport {
        let (steps, began_at) = (context.ticket(&self.run).workflow(), self.run.commit.clone());
        let step = &steps[self.run.step.min(steps.len() - 1)];
        let is_last_work = steps.iter().skip(self.run.step + 1).all(|step| matches!(step, Step::Gate(_)));
        let judged = self.perform(context, step, steps.len()).and_then(|(evidence, mut verdict)| {
            if matches!(verdict, Verdict::Passed) && is_last_work && self.changed_nothing(context)? {
                let detail = evidence.as_ref().map(Evidence::transcript).unwrap_or_default();
                verdict = Verdict::Failed(Setback::new(SetbackKind::Unchanged, "the worker changed nothing", detail));
            }
            Ok((evidence, verdict))
        });
        let (evidence, verdict) = judged.unwrap_or_else(|error| (None, Verdict::Trouble(error.into())));
        StepReport { run: self.run, began_at, evidence, verdict, attempts: context.rules.settings.attempts }
    }

    fn changed_nothing(&self, context: &Context) -> Result<bool> {
        let ticket = context.ticket(&self.run);
        let must_change = ticket.last_worker_step().is_some() && !ticket.allow_empty;
        Ok(must_change && context.repo().tree_of(&self.run.commit)? == context.repo().tree_of(&self.run.base)?)
    }

    fn setback(&self) -> Option<SetbackKind> {
        self.run.setback.as_ref().map(|setback| setback.kind)
    }

    fn perform(&mut self, context: &Context, step: &Step, steps: usize) -> Result<(Option<Evidence>, Verdict)> {
        let is_worker = matches!(step, Step::Agent(_));
        let conflict = self.find_start(context, is_worker)?;
        let only_had_a_conflict = matches!(self.setback(), Some(SetbackKind::Conflict | SetbackKind::Unresolved))
            || context.ticket(&self.run).merges.is_some()
                && matches!(self.setback(), None | Some(SetbackKind::Recoverable));
        if is_worker && only_had_a_conflict && conflict.is_none() && !self.run.has_news {
            return Ok((None, Verdict::Passed));
        }

        context.say("preparing a lane");
        let mut lane = context.lease(&self.run.commit, Some(&self.run.id), self.run.conversation.as_ref())?;
        context.tell(Message::Did(Box::new(Change::Lodged { run: self.run.id.clone(), lane: lane.number() })));
        // A later step may need the ignored files that the one before it built.
        let needs_setup = context.frozen().lanes.get_setup().is_some();
        if !lane.take_reservation(&self.run.id, &self.run.commit, needs_setup)? {
            let environment = context.environment(Some(&self.run), &self.run.base);
            let failed_setup = context.prepare_lane(&mut lane, &self.run.commit, CacheOwner::Steps, environment)?;
            // If the run's own work broke the set-up, the worker must get its turn to mend it.
            if let Some(evidence) = failed_setup.filter(|_| !is_worker || self.run.commit == self.run.base) {
                let verdict = match verdict(&evidence, SetbackKind::Step) {
                    Verdict::Failed(setback)
                        if setback.kind == SetbackKind::Step && self.run.commit == self.run.base =>
                    {
                        Verdict::Trouble(context.add_likely_cause(evidence.clone()).trouble())
                    }
                    verdict => verdict,
                };
                return Ok((Some(evidence), verdict));
            }
        }
        if let Some(conflict) = &conflict {
            lane.begin_merge(&conflict.theirs)?;
        }
        lane.mark_unsaved(Unsaved {
            mission: context.mission.clone(),
            run: self.run.id.clone(),
            base: self.run.base.clone(),
            start: self.run.commit.clone(),
            resumable: is_worker && conflict.is_none(),
        })?;
        let (evidence, upset) = self.execute(context, &mut lane, step, steps, conflict.as_ref())?;
        let began_at = self.run.commit.clone();
        let verdict = self.save(context, &mut lane, &evidence, is_worker, conflict)?;
        lane.mark_saved(&self.run.commit)?;
        let verdict = match upset.map(|upset| self::upset(upset, &evidence)).or(verdict) {
            // The conflict stood in the way of mending a failed check, which is still to do.
            Some(Verdict::Passed) if !only_had_a_conflict => Verdict::Again,
            Some(verdict) => verdict,
            // Every other ticket would use up its attempts the same way.
            None if is_worker && evidence.never_began() && self.run.commit == began_at => {
                Verdict::Trouble(evidence.trouble())
            }
            None => self::verdict(&evidence, SetbackKind::Step),
        };
        // A gate may take days, and nothing else could use the lane meanwhile.
        let next = context.ticket(&self.run).steps.get(self.run.step + 1);
        if matches!(verdict, Verdict::Passed) && next.is_some_and(|next| !matches!(next, Step::Gate(_))) {
            lane.reserve(&self.run.id);
        }
        Ok((Some(evidence), verdict))
    }

    /// Moves the run to where this step starts, and gives the conflict that it must resolve there.
    fn find_start(&mut self, context: &Context, is_worker: bool) -> Result<Option<Conflict>> {
        let (repo, run, tip) = (context.repo(), &mut self.run, &self.tip);
        if is_worker {
            crate::branch::runs::follow(repo, &context.mission, run, tip)?;
        }
        let ticket = context.ticket(run);
        let from_the_queue = |setback: &Setback| {
            matches!(setback.kind, SetbackKind::Check | SetbackKind::Conflict | SetbackKind::Unresolved)
        };
        let is_behind =
            (run.setback.as_ref().is_some_and(from_the_queue) || ticket.merges.is_some()) && run.base != *tip;
        if is_behind && (!is_worker || run.commit == run.base) {
            (run.base, run.commit) = (tip.clone(), tip.clone());
        }
        let mut conflict = Conflict::with_the_base(repo, ticket, run)?;
        // The checks saw the run merged with the tip, so the worker must see that too.
        if conflict.is_none() && run.setback.as_ref().is_some_and(from_the_queue) && run.base != *tip {
            let (ours, merge) = (run.commit.clone(), repo.merge(&run.commit, tip)?);
            conflict = Some(Conflict { ours, theirs: tip.clone(), merge, base: tip.clone() });
        }
        if let Some(Conflict { ours, theirs, merge, base }) = conflict.take_if(|it| it.merge.clean) {
            let other = if theirs == base { context.mission.branch() } else { theirs.short().to_owned() };
            let message = format!("Merge {other} into run {}\n", run.id);
            run.commit = repo.write_code_commit(&NewCommit {
                tree: &merge.tree,
                parents: &[&ours, &theirs],
                message: &message,
            })?;
            run.base = base;
        }
        // Not the recorded commit as the parent: when a `run:` step starts again, its earlier work must be kept.
        run.commit = context.branch(run).save(&run.base, &run.commit, &run.commit)?;
        Ok(conflict)
    }

    fn execute(
        &mut self,
        context: &Context,
        lane: &mut Lane,
        step: &Step,
        steps: usize,
        conflict: Option<&Conflict>,
    ) -> Result<(Evidence, Option<Upset>)> {
        let (run, settings) = (&self.run, &context.rules.settings);
        let ticket = context.ticket(run);
        let of_steps = if steps > 1 { format!("step {} of {steps}: ", run.step + 1) } else { String::new() };
        let attempt = if run.attempt > 1 { format!(", attempt {}", run.attempt) } else { String::new() };
        let base = conflict.map_or(&run.base, |conflict| &conflict.base);
        if let Step::Run(command) = step {
            context.say(format!("{of_steps}run {}{attempt}", crate::model::text::headline(command)));
            let environment = Environment { line: context.line.as_ref(), ..context.environment(Some(run), base) };
            return Ok((
                context.run(lane, &context.invocation("run step", command, Role::Command), environment)?,
                None,
            ));
        }
        let worker = settings.worker(ticket)?;
        // A conflicted merge starts again each time, so its conversation cannot go on.
        let part = conflict.is_none().then_some(run.step);
        let (instructions, answers) = (run.instructions.clone(), run.answers.clone());
        let nudge = Nudge { is_resumed: true, instructions, answers, ..Nudge::default() };
        let errand = Errand {
            name: format!("worker {}", worker.name),
            role: IMPLEMENT,
            worker,
            palette: context.revision.plan().palette(ticket),
            prompt: &self.briefing.prompt(settings, ticket, run, conflict.map(Conflict::files))?,
            output: None,
            run: Some(run),
            base,
            part,
            resume: run.conversation.as_ref().filter(|it| Some(it.part) == part).zip(Some(nudge)),
        };
        let task = if conflict.is_some() { ", resolving a conflict" } else { "" };
        context.say(format!("{of_steps}{}{attempt}{task}", errand.name));
        let worked = errand.run(context, lane)?;
        self.run.instructions = worked.instructions;
        Ok((worked.evidence, worked.upset))
    }

    /// Commits what the step left. Gives a verdict only where the exit status is not the whole of it.
    fn save(
        &mut self,
        context: &Context,
        lane: &mut Lane,
        evidence: &Evidence,
        is_worker: bool,
        conflict: Option<Conflict>,
    ) -> Result<Option<Verdict>> {
        let (repo, run) = (context.repo(), &mut self.run);
        let unmerged = if conflict.is_some() { lane.unmerged()? } else { Vec::new() };
        let message = context.wording().attempt(context.ticket(run), run);
        let stranded = lane.keep_submodule_changes()?;
        stranded.iter().for_each(|stranded| context.shared.notice(format!("{}: {}", run.id, stranded.notice)));
        let merging = conflict.as_ref().map(|conflict| &conflict.theirs);
        let CapturedWork { commit, rejection } = lane.commit(&message, merging)?;
        if let Some(detail) = rejection {
            let setback = Setback::new(SetbackKind::Step, "the step's changes cannot be committed", detail);
            return Ok((evidence.exit != Exit::Stopped).then_some(Verdict::Failed(setback)));
        }
        let verdict = match &conflict {
            Some(conflict) if evidence.passed() => {
                Some(conflict.judge(repo, &repo.tree_of(&commit)?, &unmerged)?.map_or(Verdict::Passed, Verdict::Failed))
            }
            Some(_) => Some(verdict(evidence, SetbackKind::Unresolved)),
            None => stranded.filter(|stranded| stranded.has_edits && evidence.passed()).map(|stranded| {
                Verdict::Failed(Setback::new(SetbackKind::Step, "it changed files inside a submodule", stranded.notice))
            }),
        };
        // Half a resolution, or half of a fixed command, is nothing to build on.
        let builds_on = match &verdict {
            Some(verdict) => matches!(verdict, Verdict::Passed),
            None => is_worker || evidence.exit != Exit::Stopped && !evidence.is_recoverable(),
        };
        if builds_on {
            let base = conflict.map_or_else(|| run.base.clone(), |conflict| conflict.base);
            (run.commit, run.base) = (context.branch(run).save(&base, &run.commit, &commit)?, base);
        } else if commit != run.commit {
            context.branch(run).keep(&commit)?;
        }
        Ok(verdict)
    }
}

fn upset(upset: Upset, evidence: &Evidence) -> Verdict {
    match upset {
        Upset::Passing(why) => Verdict::Failed(Setback::new(
            SetbackKind::Recoverable,
            format!("{}: {why}", evidence.name),
            evidence.transcript(),
        )),
        Upset::Quota(until) => Verdict::Quota(until),
        Upset::Hold(hold) => Verdict::Trouble(hold),
    }
}

/// Going by the exit status alone.
fn verdict(evidence: &Evidence, kind: SetbackKind) -> Verdict {
    match evidence.exit {
        Exit::Code(0) => Verdict::Passed,
        Exit::Stopped => Verdict::Stopped,
        _ if evidence.is_recoverable() => Verdict::Failed(evidence.setback(SetbackKind::Recoverable)),
        _ => Verdict::Failed(evidence.setback(kind)),
    }
}
