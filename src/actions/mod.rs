//! Each thing that a person can do, written once for every front end.

mod chat;
mod create;
mod demo;
mod detect;
mod execute;
mod findings;
mod init;
mod lead;
mod neighbours;
mod plans;
pub mod queries;
mod reverts;
mod ship;
mod steering;
mod target;
pub mod templates;
mod tidy;
mod update;
mod verdicts;
mod workspace;

pub use chat::{Answered, Proposal};
pub use create::{NewMission, Origin};
pub use demo::demo;
pub use execute::{Detached, Stop};
pub use plans::{PlanSource, Revised};
pub use ship::{Card, Shipment, Shipping};
pub use tidy::{Cleaned, Loss};
pub use verdicts::{Approval, Approved};
pub use workspace::{SettingsChange, Surroundings, Workspace, Written};
