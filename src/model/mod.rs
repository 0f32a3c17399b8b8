//! The rules of a mission: its types, its events, the state machine and the scheduler.
//!
//! Nothing here does I/O, reads a clock or draws a random number. [`apply`] is the only way a
//! mission changes, and [`schedule::next`] is the only place that decides what to start.

mod act;
mod advice;
mod apply;
mod budget;
mod check;
pub mod commands;
mod comment;
pub mod credentials;
mod decision;
mod difference;
mod dispute;
pub mod document;
mod draft;
mod event;
mod event_kinds;
mod event_words;
mod expand;
mod graph;
pub mod guard;
mod id;
pub mod import;
mod lease;
mod mission;
mod pack;
mod palette;
pub mod path_patterns;
mod plan;
mod plan_document;
mod plan_file;
mod planning;
mod price;
mod pull_request;
mod repos;
pub mod resolution;
mod review;
mod revision;
mod rules;
mod run;
pub mod schedule;
pub mod script;
pub mod secrets;
mod settings;
mod soundness;
mod table;
mod team_settings;
pub mod text;
mod usage;
mod validation;
mod worker;
pub mod yaml;

#[cfg(test)]
pub(crate) mod fixture;
#[cfg(test)]
mod simulation;

pub use act::{Act, Actor, Conversation};
pub use advice::Refusal;
pub use apply::{Rejoined, Sides, apply, rejoin};
pub use budget::{Account, Budget};
pub use check::{Check, CheckOptions, CheckSetting};
pub use comment::{Anchor, Comment};
pub use decision::{Answer, Cause, Choice, Decision, DecisionKind, HoldKind};
pub use difference::{Effect, PlanDifference};
pub use dispute::{Dispute, Matter};
pub use draft::Standard;
pub use event::{Change, Event};
pub use event_kinds::Subject;
pub use expand::TextKind;
pub use graph::Graph;
pub use id::{
    BlobId, CommentId, CommitId, DecisionId, Digest, FindingId, MissionId, RepoName, RunId, RunnerId, TicketId, TreeId,
    resolve_prefix,
};
pub use lease::Lease;
pub use mission::{End, Head, Mission, MissionState, Progress, Signature, Stage, TicketState, Verdict};
pub use pack::render;
pub use palette::{Tool, ToolCall};
pub use plan::{Accept, Criterion, Estimate, Gate, Parameter, Plan, Requirements, Step, Strategy, Ticket};
pub use planning::{Part, Phase, Planning, Request};
pub use price::{Price, Tokens};
pub use pull_request::{PlanRequest, PullRequest, RequestState};
pub use repos::{Branch, Delivery, Method, Neighbour, RepoSetting, Source, Tips};
pub use review::{
    Assessment, Finding, FindingState, Found, Judgement, Opinion, Point, Priority, Reading, Reviewing, Standing,
};
pub use revision::{Gap, Revision};
pub use run::{
    Artifact, Changement, ChangementState, Evidence, Exchange, Exit, Hold, Mark, Outcome, Proof, Review, Run, RunState,
    Setback, SetbackKind,
};
pub use secrets::Secrets;
pub use settings::{Frozen, LaneSettings, Patience, SandboxSettings, Settings, SettingsFile};
pub use table::Table;
pub use team_settings::{ForgeKind, ForgeSettings, Shelving, SyncSettings};
pub use usage::Usage;
pub use validation::{CheckRef, Culprit, Failure, Red, RedBase, Tried, Validation};
pub use worker::{Agent, Program, Worker, WorkerSetting};
