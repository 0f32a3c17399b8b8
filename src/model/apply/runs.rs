//! A run's way from its start to the head of the merge queue, as the runner reports it.

use super::{Applied, edit_progress};
use crate::model::{
    Change, CheckRef, CommitId, Hold, Mission, Outcome, Proof, Refusal, RepoName, Review, Run, RunId, RunState,
    Setback, SetbackKind, Signature, Step, Ticket, TicketId, TicketState, Usage,
};

/// A copy of the run to change and put back, and its ticket.
pub(super) fn take(mission: &Mission, id: &RunId, must_be: fn(&Run) -> bool) -> Result<(Run, Ticket), Refusal> {
    let run = mission.runs.get(id).filter(|run| must_be(run));
    let found = run.and_then(|run| Some((run.clone(), mission.in_force().ticket(&run.ticket)?.clone())));
    found.ok_or_else(|| mission.refuse(format!("run {id} is not at that point")))
}

/// Puts back a proposed run, and gives its ticket the state that follows.
pub(super) fn put(mission: &mut Mission, run: Run) -> Applied {
    let ticket = run.ticket.clone();
    mission.runs.insert(run.id.clone(), run);
    let goes_on = mission.runs_wanted(&ticket) > 0 || mission.proposed_runs(&ticket).any(Run::is_live);
    edit_progress(mission, &ticket, |progress| {
        progress.state = if goes_on { TicketState::InProgress } else { TicketState::Failed }
    });
    Ok(())
}

impl Run {
    pub(super) fn wait_for(&mut self, hold: Hold) {
        (self.hold, self.queued) = (Some(hold), None);
        self.holds += 1;
    }

    /// Lets it go on to whatever its step calls for: a lane, a gate or the merge queue.
    pub(super) fn release(&mut self, mission: &mut Mission, ticket: &Ticket) {
        (self.hold, self.queued, self.quota, self.outcome) = (None, None, None, Outcome::Running);
        match ticket.workflow().get(self.step) {
            Some(Step::Gate(text)) => self.wait_for(Hold::Gate { text: text.clone() }),
            Some(_) => {}
            None => {
                mission.head.sequence += 1;
                self.queued = Some(mission.head.sequence);
            }
        }
    }

    /// Whatever was proved or approved was of other work.
    pub(super) fn forget_verdicts(&mut self) {
        self.proof = None;
        self.review = self.review.map(|_| Review::Pending);
    }

    pub(super) fn finish_step(&mut self) {
        (self.setback, self.conversation, self.waits, self.skipping) = (None, None, 0, false);
        self.step += 1;
    }

    /// Whether a step of it may be running, or still stopping.
    pub fn is_working(&self) -> bool {
        self.is_open()
            && self.queued.is_none()
            && (self.is_halted() || matches!(self.hold, None | Some(Hold::Question { .. })))
    }
}

pub(super) fn start(mission: &mut Mission, ticket: &TicketId, id: &RunId, base: &CommitId, by: &Signature) -> Applied {
    mission.require_active()?;
    let definition = mission.revision.tickets()[mission.position(ticket)?].clone();
    let is_first = mission.ticket_state(ticket) == TicketState::Pending
        && definition.needs.iter().all(|need| mission.ticket_state(need) == TicketState::Completed);
    let wanted = if is_first { definition.candidates() } else { mission.runs_wanted(ticket) };
    let branch =
        mission.head.repos.get(&definition.repo).filter(|it| it.tip.as_ref() == Some(base) && it.delivery.is_none());
    if wanted == 0 || branch.is_none() || mission.runs.get(id).is_some() {
        return Err(mission.refuse(format!("ticket {ticket} cannot start from {}", base.short())));
    }
    edit_progress(mission, ticket, |progress| progress.wanted = wanted - 1);
    let mut run = begin(mission, ticket, &definition.repo, id, base, by);
    run.release(mission, &definition);
    put(mission, run)
}

/// A run that another clone started. It is a sibling of those here, if the same ticket still wants one.
pub(super) fn admit(
    mission: &mut Mission,
    there: &Mission,
    ticket: &TicketId,
    id: &RunId,
    base: &CommitId,
    by: &Signature,
) {
    let repo = there.runs.get(id).map(|run| run.repo.clone()).unwrap_or_default();
    if let Some(branch) = there.head.repos.get(&repo) {
        let here = mission.head.repos.entry(repo.clone()).or_insert_with(|| branch.clone());
        here.tip.get_or_insert_with(|| base.clone());
    }
    let (mut run, state) = (begin(mission, ticket, &repo, id, base, by), mission.ticket_state(ticket));
    let is_wanted = |definition: &&Ticket| {
        there.in_force().ticket(ticket) == Some(definition)
            && (mission.is_approved() || mission.superseded.is_some())
            && !mission.is_over()
            && state.can_skip()
            && definition.needs.iter().all(|need| mission.ticket_state(need) == TicketState::Completed)
    };
    let Some(definition) = mission.in_force().ticket(ticket).filter(is_wanted).cloned() else {
        return mission.runs.insert(id.clone(), Run { state: RunState::Rejected, outcome: Outcome::Stopped, ..run });
    };
    let wanted = if state == TicketState::Pending { definition.candidates() } else { mission.runs_wanted(ticket) };
    edit_progress(mission, ticket, |progress| progress.wanted = wanted.saturating_sub(1));
    run.release(mission, &definition);
    let _ = put(mission, run);
}

pub(super) fn keep_late_work(mission: &mut Mission, change: &Change) -> Applied {
    if let Change::WorkSaved { run, commit, .. } | Change::Amended { run, commit, .. } = change
        && let Some(run) = mission.runs.get_mut(run).filter(|it| it.commit != *commit && !it.late.contains(commit))
    {
        run.late.push(commit.clone());
    }
    Ok(())
}

fn begin(
    mission: &mut Mission,
    ticket: &TicketId,
    repo: &RepoName,
    id: &RunId,
    base: &CommitId,
    by: &Signature,
) -> Run {
    edit_progress(mission, ticket, |progress| progress.runs.push(id.clone()));
    Run {
        id: id.clone(),
        ticket: ticket.clone(),
        state: RunState::Proposed,
        outcome: Outcome::Running,
        review: None,
        started: by.at,
        round: mission.head.repos.get(repo).map_or(0, |branch| branch.round),
        repo: repo.clone(),
        attempt: 1,
        spent: 0,
        waits: 0,
        quota: None,
        conversation: None,
        step: 0,
        skipping: false,
        base: base.clone(),
        commit: base.clone(),
        queued: None,
        setback: None,
        conflict: None,
        proof: None,
        hold: None,
        holds: 0,
        instructions: mission.progress.get(ticket).map(|progress| progress.instructions.clone()).unwrap_or_default(),
        answers: Vec::new(),
        has_news: false,
        allowed: Vec::new(),
        usage: Usage::default(),
        rejection: String::new(),
        holder: None,
        late: Vec::new(),
    }
}

pub(super) fn begin_step(mission: &mut Mission, id: &RunId) -> Applied {
    mission.require_active()?;
    let (run, _) = take(mission, id, |run| run.is_free() && run.queued.is_none())?;
    put(mission, Run { outcome: Outcome::Running, quota: None, ..run })
}

pub(super) fn interrupt(mission: &mut Mission, id: &RunId) -> Applied {
    let (run, _) = take(mission, id, Run::is_working)?;
    put(mission, Run { outcome: Outcome::Stopped, ..run })
}

pub(super) fn save(mission: &mut Mission, id: &RunId, base: &CommitId, commit: &CommitId) -> Applied {
    let Some(run) = mission.runs.get(id).filter(|run| run.is_working() || run.state == RunState::Rejected) else {
        return Err(mission.refuse(format!("run {id} is not working")));
    };
    mission.runs.insert(id.clone(), Run { base: base.clone(), commit: commit.clone(), ..run.clone() });
    Ok(())
}

/// A step may end just as a person stops it. It has still been done, and the run stays stopped.
pub(super) fn pass_step(mission: &mut Mission, id: &RunId) -> Applied {
    let (mut run, ticket) = take(mission, id, Run::is_working)?;
    run.has_news &= !ticket.is_worker_step(run.step);
    run.finish_step();
    if !run.is_halted() {
        run.release(mission, &ticket);
    }
    put(mission, run)
}

pub(super) fn set_back(mission: &mut Mission, id: &RunId, setback: &Setback, attempts: u32) -> Applied {
    let (mut run, ticket) = take(mission, id, |run| run.is_working() || run.is_free())?;
    // A question ends with the step that asked it.
    run.hold = run.hold.clone().filter(|_| run.is_halted());
    if run.skipping {
        return put(mission, run);
    }
    if setback.kind == SetbackKind::Recoverable {
        run.waits += 1;
        if run.waits >= Run::MOST_WAITS {
            let summary = format!("{}, {} times in a row", setback.summary, run.waits);
            run.wait_for(Hold::Trouble { summary, detail: setback.detail.clone() });
        }
        return put(mission, Run { outcome: Outcome::Stopped, ..run });
    }
    let worker = ticket.last_worker_step();
    let first_work = ticket.workflow().iter().position(|step| !matches!(step, Step::Gate(_)));
    let back_to = match setback.kind {
        SetbackKind::Conflict => worker.or(first_work),
        SetbackKind::Step => ticket.is_worker_step(run.step).then_some(run.step),
        _ => worker,
    };
    let is_free = setback.kind == SetbackKind::Conflict;
    run.spent += u32::from(!is_free);
    run.conflict = is_free.then(|| setback.summary.clone());
    (run.setback, run.queued, run.conversation, run.waits) = (Some(setback.clone()), None, None, 0);
    run.forget_verdicts();
    match back_to.filter(|_| is_free || run.spent < attempts) {
        Some(step) => put(mission, Run { step, attempt: run.attempt + 1, ..run }),
        None => put(mission, Run { outcome: Outcome::Failed, hold: None, holds: run.holds + 1, ..run }),
    }
}

pub(super) fn hold(mission: &mut Mission, id: &RunId, hold: &Hold) -> Applied {
    let (mut run, _) = take(mission, id, |run| run.is_free() || matches!(run.hold, Some(Hold::Question { .. })))?;
    let fits = match hold {
        Hold::Question { .. } => run.is_free() && run.queued.is_none(),
        Hold::Guard { .. } => run.queued.is_some(),
        Hold::RedBase { commit, .. } => run.queued.is_some() && mission.tip(&run.repo) == Some(commit),
        Hold::Trouble { .. } | Hold::OutOfTurns { .. } => true,
        Hold::Gate { .. } | Hold::Review | Hold::Stopped { .. } => false,
    };
    if !fits {
        return Err(mission.refuse(format!("run {id} cannot wait for that now")));
    }
    run.wait_for(hold.clone());
    if run.is_halted() {
        run.outcome = Outcome::Stopped;
    }
    put(mission, run)
}

pub(super) fn note_flaky(mission: &mut Mission, check: &CheckRef) -> Applied {
    if mission.head.flaky.iter().any(|flaky| flaky.key == check.key) {
        return Err(mission.refuse(format!("{} is already known to be flaky", check.name)));
    }
    mission.head.flaky.push(check.clone());
    Ok(())
}

pub(super) fn pass(mission: &mut Mission, id: &RunId, proof: &Proof) -> Applied {
    let (mut run, ticket) = take(mission, id, |run| run.is_free() && run.queued.is_some())?;
    if !mission.is_proved_by(&ticket, proof) || proof.may_land == mission.awaits_acceptance(&run) {
        return Err(mission.refuse(format!("run {id} has not passed the checks of the approved plan")));
    }
    if !proof.may_land {
        run.review = Some(Review::Pending);
        run.wait_for(Hold::Review);
    }
    put(mission, Run { outcome: Outcome::Passed, proof: Some(proof.clone()), ..run })
}

impl Mission {
    /// Whether it still matters how a step ends, given the run as the step found it.
    /// A person may since have sent the run back, or given its worker new instructions.
    pub fn still_wants_step_of(&self, then: &Run) -> bool {
        let is_worker = self.in_force().ticket(&then.ticket).is_some_and(|ticket| ticket.is_worker_step(then.step));
        self.runs.get(&then.id).is_some_and(|now| now.step == then.step && (now.attempt == then.attempt || !is_worker))
    }

    /// Whether a worker that has had these instructions has since been sent more.
    pub fn has_news_for(&self, then: &Run) -> bool {
        self.in_force().ticket(&then.ticket).is_some_and(|ticket| ticket.is_worker_step(then.step))
            && self.runs.get(&then.id).is_some_and(|now| now.instructions != then.instructions)
    }

    /// Whether the proof covers every check that the approved plan asks of this ticket.
    pub(in crate::model) fn is_proved_by(&self, ticket: &Ticket, proof: &Proof) -> bool {
        self.is_approved()
            && proof.plan == *self.revision.digest()
            && self
                .checks_for(ticket)
                .iter()
                .all(|check| proof.checks.contains(&check.key) || proof.skipped_checks.contains(&check.key))
    }

    /// Whether a person must accept the run before it may land.
    pub(in crate::model) fn awaits_acceptance(&self, run: &Run) -> bool {
        let revision = self.in_force();
        run.review != Some(Review::Approved)
            && revision.ticket(&run.ticket).is_some_and(|ticket| revision.plan().is_manual(ticket))
    }
}
