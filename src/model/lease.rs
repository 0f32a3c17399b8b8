//! How runners on several machines divide a mission between them.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::plan::is_default;
use super::{Mission, Run, RunnerId};

/// A shared runner's hold on the runs that name it. Others end it once they have seen it stand still for its length,
/// by their own clocks, so no two clocks need agree.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub millis: u64,
    pub renewed: Timestamp,
    /// Whether it runs the merge queue, validation, the review and the lead. One runner does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub integrates: bool,
}

impl Lease {
    pub fn length(&self) -> Duration {
        Duration::from_millis(self.millis)
    }
}

impl Mission {
    /// The runner whose lease covers the run.
    pub fn holder<'a>(&self, run: &'a Run) -> Option<&'a RunnerId> {
        run.holder.as_ref().filter(|runner| self.head.leases.contains_key(*runner))
    }

    pub fn integrator(&self) -> Option<&RunnerId> {
        self.head.leases.iter().find_map(|(runner, lease)| lease.integrates.then_some(runner))
    }
}
