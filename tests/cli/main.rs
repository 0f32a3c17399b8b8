//! The built program, typed into real repositories.

#[path = "../support/mod.rs"]
mod support;

mod agents;
mod attempts;
mod changes;
mod chat;
mod conflicts;
mod costs;
mod crashes;
mod decisions;
mod disputes;
mod errors;
mod gates;
mod guards;
mod hooks;
mod interruptions;
mod judging;
mod lanes;
mod neighbours;
mod package;
mod planning;
mod plans;
mod prompts;
mod pushed_branches;
mod queries;
mod queue;
mod record;
mod repositories;
mod reverts;
mod reviews;
mod sandbox;
mod secrets;
mod sharing;
mod shipping;
mod steering;
mod syncing;
mod templates;
mod tidying;
mod tracing;
mod trust;
mod updates;
mod validation;
mod workflows;
