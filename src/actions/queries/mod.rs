//! Questions about missions. None writes a ref, and each answer is also its `--json` form.

mod artifacts;
mod chronicle;
mod compare;
mod cost;
mod diff;
mod list;
mod log;
pub(super) mod markdown;
mod names;
mod pages;
mod plan;
mod report;
mod review;
mod show;
mod stamp;
mod status;
mod why;

pub use artifacts::ArtifactView;
pub use chronicle::Chronicle;
pub use compare::{Comparison, Sibling};
pub use cost::Cost;
pub use diff::{Diff, Scope};
pub use list::{Listing, Summary};
pub use log::{LogEntry, LogFilter};
pub use names::Named;
pub use pages::{commands, decision_page, mermaid, plan_page};
pub use plan::PlanView;
pub use review::{CriterionView, FindingView, ReviewView};
pub use show::{RunDetail, Shown};
pub use status::{DecisionView, RunView, Status, TicketView};
pub use why::Why;
