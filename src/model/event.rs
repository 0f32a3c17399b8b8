//! Events: the only things that change a mission. Each commit of the record lists its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::plan::is_default;
use super::{
    Act, Actor, Anchor, Assessment, Branch, Changement, ChangementState, CheckRef, Choice, CommentId, CommitId,
    Conversation, DecisionId, Digest, Dispute, Evidence, Exchange, Failure, FindingId, FindingState, Found, Hold,
    MissionId, Part, PlanRequest, Proof, PullRequest, Red, RedBase, RepoName, Revision, Run, RunId, RunnerId, Setback,
    Signature, TicketId, Tips, Usage,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    #[serde(flatten)]
    pub change: Change,
    #[serde(flatten)]
    pub signature: Signature,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Change {
    PlanProposed {
        revision: Arc<Revision>,
    },
    /// A person sends a part back to the lead.
    Revised {
        part: Part,
        #[serde(default, skip_serializing_if = "is_default")]
        feedback: String,
    },
    /// A new mission knows what was settled while another was planned.
    Recalled {
        from: MissionId,
        answers: Vec<Exchange>,
    },
    PromptEdited {
        request: u32,
        prompt: String,
    },
    DraftStarted {
        request: u32,
        part: Part,
    },
    /// Changes nothing: the lead is told why, and tries again.
    DraftRefused {
        reason: String,
        evidence: Vec<Evidence>,
    },
    DraftHeld {
        request: u32,
        hold: Hold,
    },
    Drafted {
        request: u32,
        part: Part,
        revision: Arc<Revision>,
        #[serde(default, skip_serializing_if = "is_default")]
        evidence: Vec<Evidence>,
    },
    RequirementsApproved {
        digest: Digest,
    },
    PlanApproved {
        digest: Digest,
        /// Where the mission branch starts in each repository, unless it has started there.
        start: Tips,
    },
    /// These tickets were finished, or put off, somewhere else.
    Imported {
        from: String,
        /// The digest of all that was read, if that was another tool's plan.
        source: Option<Digest>,
        finished: Vec<TicketId>,
        deferred: Vec<TicketId>,
        /// These were finished there, and are no longer.
        #[serde(default, skip_serializing_if = "is_default")]
        reopened: Vec<TicketId>,
    },
    /// Its goal comes from this issue, named as a pull request would.
    Linked {
        issue: String,
    },
    /// An agent has proposed the mission from a conversation. Nothing is drafted until a person approves.
    Suggested {
        agent: String,
    },
    SuggestionApproved {
        digest: Digest,
    },
    /// A new mission starts with what another had finished.
    Inherited {
        from: MissionId,
        branches: BTreeMap<RepoName, Branch>,
        runs: Vec<Run>,
        changements: Vec<Changement>,
    },
    RunStarted {
        ticket: TicketId,
        run: RunId,
        base: CommitId,
    },
    StepStarted {
        run: RunId,
        step: usize,
        attempt: u32,
    },
    /// Changes nothing. The step works in this lane of its runner.
    Lodged {
        run: RunId,
        lane: usize,
    },
    /// The runner committed what a step left, whatever became of the step.
    WorkSaved {
        run: RunId,
        base: CommitId,
        commit: CommitId,
        #[serde(default, skip_serializing_if = "is_default")]
        evidence: Vec<Evidence>,
    },
    StepPassed {
        run: RunId,
    },
    RunStopped {
        run: RunId,
    },
    SetBack {
        run: RunId,
        setback: Setback,
        /// The limit on attempts at the time.
        attempts: u32,
        #[serde(default, skip_serializing_if = "is_default")]
        evidence: Vec<Evidence>,
    },
    /// The run now waits for a person.
    Held {
        run: RunId,
        hold: Hold,
        #[serde(default, skip_serializing_if = "is_default")]
        evidence: Vec<Evidence>,
    },
    Used {
        actor: Actor,
        #[serde(default, skip_serializing_if = "is_default")]
        worker: String,
        usage: Usage,
        /// What was recorded of the same calls, before the agent gave its final account of them.
        #[serde(default, skip_serializing_if = "is_default")]
        replaces: Usage,
    },
    /// Changes nothing. It is history.
    Did {
        actor: Actor,
        act: Act,
    },
    /// The one call that an answer allowed was let through.
    LeaveUsed {
        run: Option<RunId>,
        /// Its place among the run's answers, or the lead's.
        answer: usize,
    },
    Conversed {
        actor: Actor,
        conversation: Conversation,
    },
    QuotaReached {
        actor: Actor,
        until: Timestamp,
    },
    /// A person's message to a ticket's worker.
    Told {
        ticket: TicketId,
        text: String,
    },
    /// Changes nothing. A person spoke with the lead.
    Chatted {
        text: String,
        reply: String,
    },
    Flaky {
        check: CheckRef,
    },
    /// An optional check fails on the base, so no run has to pass it.
    CheckNotEnforced {
        check: CheckRef,
    },
    /// No new ticket starts until a person answers or the mission branch moves.
    BaseFailed {
        #[serde(default, skip_serializing_if = "is_default")]
        repo: RepoName,
        red_base: RedBase,
    },
    RunPassed {
        run: RunId,
        proof: Proof,
        #[serde(default, skip_serializing_if = "is_default")]
        evidence: Vec<Evidence>,
    },
    Landed {
        run: RunId,
        commit: CommitId,
    },
    /// A commit on the branch reverted a changement, or applied it again.
    Marked {
        run: RunId,
        state: ChangementState,
        commit: CommitId,
    },
    /// The mission branch has a new tip that no landing put there.
    BranchMoved {
        #[serde(default, skip_serializing_if = "is_default")]
        repo: RepoName,
        tip: CommitId,
    },
    /// The mission branch was reset or rebased. `gone` lists the marks that it lost.
    BranchRewritten {
        #[serde(default, skip_serializing_if = "is_default")]
        repo: RepoName,
        gone: Vec<CommitId>,
    },
    /// The base was merged into the mission branch without a conflict.
    Updated {
        #[serde(default, skip_serializing_if = "is_default")]
        repo: RepoName,
        from: CommitId,
        tip: CommitId,
        base: CommitId,
    },
    Retried {
        ticket: TicketId,
        #[serde(default, skip_serializing_if = "is_default")]
        instructions: String,
    },
    Skipped {
        ticket: TicketId,
    },
    StepSkipped {
        ticket: TicketId,
    },
    Stopped {
        ticket: TicketId,
    },
    /// A person changed the run's work by hand.
    Amended {
        run: RunId,
        from: CommitId,
        commit: CommitId,
    },
    Accepted {
        run: RunId,
    },
    Rejected {
        run: RunId,
        #[serde(default, skip_serializing_if = "is_default")]
        comment: String,
    },
    /// Changes nothing. It puts into the history a decision that the event before it does not tell of.
    Raised {
        decision: DecisionId,
        question: String,
    },
    Decided {
        decision: DecisionId,
        choice: Choice,
        #[serde(default, skip_serializing_if = "is_default")]
        text: String,
    },
    Commented {
        id: CommentId,
        anchor: Anchor,
        #[serde(default, skip_serializing_if = "is_default")]
        quote: String,
        text: String,
    },
    Paused,
    Resumed,
    Cancelled,
    /// Its branches can no longer be trusted.
    Failed {
        report: Failure,
    },
    /// New work begins on a mission that has shipped, from today's base.
    Reopened {
        #[serde(default, skip_serializing_if = "is_default")]
        repo: RepoName,
        tip: CommitId,
    },
    Validated {
        tips: Tips,
        plan: Digest,
        #[serde(default, skip_serializing_if = "is_default")]
        failures: Vec<Red>,
        #[serde(default, skip_serializing_if = "is_default")]
        evidence: Vec<Evidence>,
    },
    /// A person asks for another review of the same work.
    ReviewAsked,
    /// A reviewer is given the work.
    ReviewStarted {
        tips: Tips,
        request: u32,
    },
    /// Changes nothing: the reviewer is told why, and tries again.
    ReviewRefused {
        reason: String,
        evidence: Vec<Evidence>,
    },
    ReviewFailed {
        tips: Tips,
        request: u32,
        failure: Failure,
    },
    Reviewed {
        assessment: Assessment,
        #[serde(default, skip_serializing_if = "is_default")]
        findings: Vec<Found>,
        #[serde(default, skip_serializing_if = "is_default")]
        evidence: Vec<Evidence>,
    },
    /// A person sets a finding's state.
    Triaged {
        finding: FindingId,
        state: FindingState,
        #[serde(default, skip_serializing_if = "is_default")]
        note: String,
    },
    /// Each gets a ticket, which is approved with this.
    FixAsked {
        findings: Vec<FindingId>,
        #[serde(default, skip_serializing_if = "is_default")]
        instructions: String,
    },
    /// This commit of the base conflicts with the mission branch. A ticket is to merge it in, and is approved with this.
    UpdateAsked {
        #[serde(default, skip_serializing_if = "is_default")]
        repo: RepoName,
        commit: CommitId,
        run: RunId,
    },
    ReviewApproved {
        tips: Tips,
    },
    /// It is to ship to another branch than it started from.
    Retargeted {
        #[serde(default, skip_serializing_if = "is_default")]
        repo: RepoName,
        base: String,
    },
    Shipped {
        #[serde(default, skip_serializing_if = "is_default")]
        repo: RepoName,
        /// The commit on the base that holds the mission.
        commit: CommitId,
    },
    /// The plan's pull request was opened, updated, merged or closed.
    PlanRequested {
        request: PlanRequest,
    },
    /// The same, of a mission branch. One that is open, and no draft, delivers it.
    PullRequested {
        #[serde(default, skip_serializing_if = "is_default")]
        repo: RepoName,
        request: PullRequest,
    },
    /// From a pull request.
    Reported {
        findings: Vec<Found>,
    },
    /// A shared runner takes a lease or renews it, and these runs are its own from now on.
    Claimed {
        runner: RunnerId,
        millis: u64,
        #[serde(default, skip_serializing_if = "is_default")]
        runs: Vec<RunId>,
        #[serde(default, skip_serializing_if = "is_default")]
        integrates: bool,
    },
    Left {
        runner: RunnerId,
    },
    /// Whatever the runner has yet to push no longer counts.
    Expired {
        runner: RunnerId,
    },
    /// The mission branches of two clones are now this one.
    Joined {
        #[serde(default, skip_serializing_if = "is_default")]
        repo: RepoName,
        tip: CommitId,
        built_on: Vec<CommitId>,
    },
    /// It happened in one clone, and what another had done by then leaves no room for it.
    SetAside {
        what: Box<Change>,
    },
    Disputed {
        dispute: Dispute,
    },
    Deleted,
}
