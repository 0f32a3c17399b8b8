//! A mission's stored facts, and what is derived from them.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::plan::is_default;
use super::text::words;
use super::{
    Branch, Budget, Changement, Check, CheckRef, Comment, CommentId, CommitId, Decision, DecisionId, Digest, Dispute,
    Failure, Finding, FindingId, Gate, Hold, Lease, MissionId, PlanRequest, Planning, RedBase, RepoName, Reviewing,
    Revision, Run, RunId, RunState, RunnerId, Table, Ticket, TicketId, Tips, Usage, Validation,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mission {
    pub head: Head,
    /// The one last proposed.
    pub revision: Arc<Revision>,
    /// The one last approved, while another waits for approval.
    pub superseded: Option<Arc<Revision>>,
    /// The draft that the lead was asked to revise, while its revision waits for approval.
    pub previous: Option<Arc<Revision>>,
    /// A ticket with no row here is pending.
    pub progress: Table<TicketId, Progress>,
    pub runs: Table<RunId, Run>,
    pub changements: Table<RunId, Changement>,
    pub decisions: Table<DecisionId, Decision>,
    pub comments: Table<CommentId, Comment>,
    pub findings: Table<FindingId, Finding>,
}

/// The facts that do not grow with the mission.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub id: MissionId,
    pub repos: BTreeMap<RepoName, Branch>,
    pub created: Signature,
    pub stage: Stage,
    /// The digest of the revision last proposed.
    pub plan: Option<Digest>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub planning: Planning,
    #[serde(default, skip_serializing_if = "is_default")]
    pub approval: Option<Verdict<Digest>>,
    /// The last number given to a place in the merge queue or to a changement.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sequence: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub validation: Validation,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reviewing: Reviewing,
    #[serde(default, skip_serializing_if = "is_default")]
    pub review: Option<Verdict<Tips>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub approvers: Vec<Approver>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub end: Option<End>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused: bool,
    /// The plan's `gates` that a person has passed at this tip.
    #[serde(default, skip_serializing_if = "is_default")]
    pub passed: Vec<Gate>,
    /// Checks that a person chose to go without.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waived: Vec<CheckRef>,
    /// Checks that failed and then passed alone, and so run alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub flaky: Vec<CheckRef>,
    /// Optional checks that fail on the base.
    #[serde(default, skip_serializing_if = "is_default")]
    pub not_enforced: Vec<CheckRef>,
    /// The required check that fails on each repository's tip, where nothing has landed yet.
    #[serde(default, skip_serializing_if = "is_default")]
    pub red_bases: BTreeMap<RepoName, RedBase>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub usage: Usage,
    /// The same, by worker.
    #[serde(default, skip_serializing_if = "is_default")]
    pub usage_by: BTreeMap<String, Usage>,
    /// What a person raised the plan's budget to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub raised: Budget,
    #[serde(default, skip_serializing_if = "is_default")]
    pub leases: BTreeMap<RunnerId, Lease>,
    /// Those that nobody has answered.
    #[serde(default, skip_serializing_if = "is_default")]
    pub disputes: Vec<Dispute>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan_request: Option<PlanRequest>,
    /// The digest of what was last read from another tool's plan.
    #[serde(default, skip_serializing_if = "is_default")]
    pub imported: Option<Digest>,
    /// The issue that its goal comes from, as a pull request names it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub issue: Option<String>,
    /// No clone that lacks it takes it from the mirror any more.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deleted: Option<Signature>,
}

/// How a mission ended without shipping.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct End {
    /// Whether it failed by itself. Otherwise it was cancelled.
    pub fatal: bool,
    /// The fatal error, or else the error of the first ticket that had failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub report: Option<Failure>,
    #[serde(flatten)]
    pub signature: Signature,
}

/// Who did something, and when. The time is only ever shown, never compared to decide anything.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub by: String,
    pub at: Timestamp,
}

/// An approval, which holds only for what it names.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict<T> {
    pub of: T,
    #[serde(flatten)]
    pub signature: Signature,
}

/// A review's approval, which covered the changements up to this place in their order.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Approver {
    pub up_to: u64,
    #[serde(flatten)]
    pub signature: Signature,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub state: TicketState,
    /// Its runs, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub runs: Vec<RunId>,
    /// How many more siblings are to start.
    #[serde(default, skip_serializing_if = "is_default")]
    pub wanted: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub usage: Usage,
    /// What a person raised its budget to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub raised: Budget,
    /// What a person said when they asked for another run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub instructions: String,
}

words! {
    #[derive(PartialOrd, Ord)]
    Stage {
        Requirements = "requirements",
        Tickets = "tickets",
        Execution = "execution",
        Validation = "validation",
        Review = "review",
        Ship = "ship",
    }
}

words! {
    MissionState {
        Failed = "failed",
        Cancelled = "cancelled",
        Completed = "completed",
        Paused = "paused",
        AwaitingApproval = "awaiting_approval",
        Decomposed = "decomposed",
        PendingOperatorDecision = "pending_operator_decision",
        Pending = "pending",
        Planning = "planning",
        PendingReview = "pending_review",
        InProgress = "in_progress",
    }
}

words! {
    #[derive(Default)]
    TicketState {
        #[default]
        Pending = "pending",
        InProgress = "in_progress",
        /// Never stored: see [`Mission::reported_state`].
        WaitingQuota = "waiting_quota",
        /// Never stored either.
        OutOfTurns = "out_of_turns",
        Completed = "completed",
        Failed = "failed",
        Skipped = "skipped",
        Reverted = "reverted",
        Cancelled = "cancelled",
    }
}

impl Stage {
    pub const ALL: [Self; 6] =
        [Self::Requirements, Self::Tickets, Self::Execution, Self::Validation, Self::Review, Self::Ship];
}

impl MissionState {
    /// Whether all that it needs is a runner.
    pub fn is_moving(self) -> bool {
        matches!(self, Self::Pending | Self::Planning | Self::InProgress)
    }

    pub fn is_over(self) -> bool {
        matches!(self, Self::Failed | Self::Cancelled | Self::Completed)
    }
}

impl Signature {
    /// Without the email address.
    pub fn name(&self) -> &str {
        self.by.split_once(" <").map_or(&self.by, |(name, _)| name)
    }
}

impl Head {
    /// A mission that has had no event yet.
    pub fn new(id: MissionId, base: String, created: Signature) -> Self {
        Self {
            id,
            repos: [(RepoName::default(), Branch::new(None, base))].into(),
            created,
            stage: Stage::Tickets,
            plan: None,
            planning: Planning::default(),
            approval: None,
            sequence: 0,
            validation: Validation::default(),
            review: None,
            reviewing: Reviewing::default(),
            approvers: Vec::new(),
            end: None,
            paused: false,
            passed: Vec::new(),
            waived: Vec::new(),
            flaky: Vec::new(),
            not_enforced: Vec::new(),
            red_bases: BTreeMap::new(),
            usage: Usage::default(),
            usage_by: BTreeMap::new(),
            raised: Budget::default(),
            leases: BTreeMap::new(),
            disputes: Vec::new(),
            plan_request: None,
            imported: None,
            issue: None,
            deleted: None,
        }
    }
}

impl Mission {
    pub fn new(head: Head, revision: Arc<Revision>) -> Self {
        Self {
            head,
            revision,
            superseded: None,
            previous: None,
            progress: Table::default(),
            runs: Table::default(),
            changements: Table::default(),
            decisions: Table::default(),
            comments: Table::default(),
            findings: Table::default(),
        }
    }

    pub fn id(&self) -> &MissionId {
        &self.head.id
    }

    pub fn title(&self) -> &str {
        &self.revision.plan().title
    }

    /// The revision that the runs were started under.
    pub fn in_force(&self) -> &Arc<Revision> {
        self.superseded.as_ref().unwrap_or(&self.revision)
    }

    pub fn state(&self) -> MissionState {
        if let Some(end) = &self.head.end {
            if end.fatal { MissionState::Failed } else { MissionState::Cancelled }
        } else if self.is_delivered() {
            MissionState::Completed
        } else if self.head.paused {
            MissionState::Paused
        } else if self.is_suggested() {
            MissionState::AwaitingApproval
        } else if !self.is_approved() && !self.is_being_planned() {
            MissionState::Decomposed
        } else if self.open_decisions().any(|decision| !decision.cause.is_a_result()) {
            MissionState::PendingOperatorDecision
        } else if let Some(request) = self.request() {
            if self.revision.plan().is_blank() && !request.started {
                MissionState::Pending
            } else {
                MissionState::Planning
            }
        } else if self.can_run() {
            MissionState::InProgress
        } else {
            MissionState::PendingReview
        }
    }

    /// Whether it has shipped, failed or been cancelled.
    pub fn is_over(&self) -> bool {
        self.head.end.is_some() || self.is_delivered()
    }

    /// Whether the runner may start any of the plan's work.
    pub fn is_active(&self) -> bool {
        !self.is_over() && !self.head.paused && self.is_approved() && !self.is_being_planned()
    }

    /// Whether it is validated and ready for review, or beyond.
    pub fn is_ready(&self) -> bool {
        self.head.end.is_none()
            && !self.head.paused
            && matches!(self.head.stage, Stage::Review | Stage::Ship)
            && !self.is_review_due()
    }

    /// Whether a runner would find something to do.
    pub fn can_run(&self) -> bool {
        self.can_draft()
            || self.is_active()
                && match self.head.stage {
                    Stage::Execution => super::schedule::has_orders(self),
                    Stage::Review => self.can_review(),
                    stage => stage == Stage::Validation && !self.head.validation.finished,
                }
    }

    pub fn is_approved(&self) -> bool {
        self.head.approval.as_ref().is_some_and(|approval| approval.of == *self.revision.digest())
    }

    /// Whether the review's approval names the tips.
    pub fn is_reviewed(&self) -> bool {
        self.head.review.as_ref().is_some_and(|review| review.of == self.tips())
    }

    pub fn open_decisions(&self) -> impl Iterator<Item = &Decision> {
        self.decisions.values().filter(|decision| decision.open)
    }

    pub fn ticket_state(&self, ticket: &TicketId) -> TicketState {
        self.progress.get(ticket).map_or(TicketState::Pending, |progress| progress.state)
    }

    /// As people are told it. To the rules, a wait for a quota is progress, and running out of turns is a failure.
    pub fn reported_state(&self, ticket: &TicketId) -> TicketState {
        let any = |test: fn(&Run) -> bool| self.proposed_runs(ticket).any(test);
        match self.ticket_state(ticket) {
            TicketState::InProgress if any(|run| run.is_free() && run.quota.is_some()) => TicketState::WaitingQuota,
            TicketState::Failed if any(|run| matches!(run.hold, Some(Hold::OutOfTurns { .. }))) => {
                TicketState::OutOfTurns
            }
            state => state,
        }
    }

    /// Every ticket's state, in the plan's order.
    pub fn ticket_states(&self) -> Vec<TicketState> {
        self.revision.tickets().iter().map(|ticket| self.ticket_state(&ticket.id)).collect()
    }

    /// Oldest first.
    pub fn runs_of(&self, ticket: &TicketId) -> impl DoubleEndedIterator<Item = &Run> + use<'_> {
        self.progress.get(ticket).into_iter().flat_map(|progress| &progress.runs).filter_map(|id| self.runs.get(id))
    }

    pub fn proposed_runs(&self, ticket: &TicketId) -> impl DoubleEndedIterator<Item = &Run> + use<'_> {
        self.runs_of(ticket).filter(|run| run.state == RunState::Proposed)
    }

    /// The run that stands for the ticket: the newest that was not rejected, or else the newest.
    pub fn latest_run(&self, ticket: &TicketId) -> Option<&Run> {
        self.runs_of(ticket).rfind(|run| run.state != RunState::Rejected).or_else(|| self.runs_of(ticket).next_back())
    }

    pub fn runs_wanted(&self, ticket: &TicketId) -> u32 {
        self.progress.get(ticket).map_or(0, |progress| progress.wanted)
    }

    pub fn has_applied_changement(&self, ticket: &TicketId) -> bool {
        self.runs_of(ticket).any(|run| self.changements.get(&run.id).is_some_and(Changement::is_applied))
    }

    /// For each pending ticket that cannot start, the skipped or reverted ticket that it waits for.
    pub fn held_back(&self, states: &[TicketState]) -> Vec<Option<usize>> {
        let graph = self.revision.graph();
        let mut held = vec![None; states.len()];
        for &at in graph.order.iter().filter(|&&at| states[at] == TicketState::Pending) {
            held[at] = graph.needs[at].iter().find_map(|&need| match states[need] {
                TicketState::Skipped | TicketState::Reverted => Some(need),
                _ => held[need],
            });
        }
        held
    }

    /// Whether any ticket is running, can still start, or waits for a decision.
    pub(super) fn has_work(&self) -> bool {
        if self
            .progress
            .values()
            .any(|progress| matches!(progress.state, TicketState::InProgress | TicketState::Failed))
        {
            return true;
        }
        let states = self.ticket_states();
        states.iter().zip(self.held_back(&states)).any(|(state, held)| *state == TicketState::Pending && held.is_none())
    }

    pub fn completed_tickets(&self) -> impl Iterator<Item = &Ticket> {
        self.revision.tickets().iter().filter(|ticket| self.ticket_state(&ticket.id) == TicketState::Completed)
    }

    /// What a run of this ticket must pass to land.
    pub fn checks_for(&self, ticket: &Ticket) -> Vec<Check> {
        self.with_flaky_alone(self.in_force().checks_for(ticket, &|check| self.is_enforced(check)))
    }

    /// Everything that the tip must pass.
    pub fn validation_checks(&self) -> Vec<Check> {
        self.with_flaky_alone(self.revision.validation_of(self.completed_tickets(), &|check| self.is_enforced(check)))
    }

    /// Returns the checks that the settings require of every run in `repo`.
    pub fn get_shared_checks(&self, repo: &RepoName) -> Vec<Check> {
        let checks = self.in_force().get_shared_checks(repo).into_iter();
        self.with_flaky_alone(checks.filter(|check| self.is_enforced(check)).collect())
    }

    fn is_enforced(&self, check: &Check) -> bool {
        let is_waived =
            |waived: &CheckRef| waived.key == check.key && (waived.ticket.is_none() || waived.ticket == check.ticket);
        let fails_on_base = self.head.not_enforced.iter().any(|failed| failed.key == check.key);
        !(self.head.waived.iter().any(is_waived) || check.is_optional && fails_on_base)
    }

    fn with_flaky_alone(&self, mut checks: Vec<Check>) -> Vec<Check> {
        checks
            .iter_mut()
            .for_each(|check| check.exclusive |= self.head.flaky.iter().any(|flaky| flaky.key == check.key));
        checks
    }

    /// Returns the ticket and the commit of each applied changement that a worker on `ticket` must not undo unasked.
    ///
    /// The fix for a finding may have to, and so may a merge of the base.
    pub fn list_protected_changements(&self, ticket: &Ticket) -> Vec<(TicketId, CommitId)> {
        let is_fix = self.findings.values().any(|finding| finding.fix.as_ref() == Some(&ticket.id));
        if is_fix || ticket.merges.is_some() || ticket.last_worker_step().is_none() {
            return Vec::new();
        }
        let applied = self.changements.values().filter(|changement| changement.is_applied());
        let others = applied.filter(|changement| changement.repo == ticket.repo && changement.ticket != ticket.id);
        others.filter_map(|other| Some((other.ticket.clone(), other.marks.last()?.commit.clone()))).collect()
    }

    /// The changements, oldest first.
    pub fn changements_in_order(&self) -> Vec<&Changement> {
        let mut changements: Vec<_> = self.changements.values().collect();
        changements.sort_by_key(|changement| changement.order);
        changements
    }

    /// Ends a transaction on the tables, keeping its changes or taking them back.
    pub fn conclude(&mut self, keep: bool) {
        self.progress.conclude(keep);
        self.runs.conclude(keep);
        self.changements.conclude(keep);
        self.decisions.conclude(keep);
        self.comments.conclude(keep);
        self.findings.conclude(keep);
    }
}
