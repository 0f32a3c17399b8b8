//! The ids that a person may be about to type.

use crate::actions::Workspace;
use crate::error::Result;
use crate::model::RunState;

#[derive(Clone, Copy)]
pub enum Named {
    Mission,
    Ticket,
    /// One that is proposed.
    Run,
    /// One that is open.
    Decision,
    Finding,
}

impl Workspace {
    /// Each with a few words about it.
    pub fn names(&self, kinds: &[Named]) -> Result<Vec<(String, String)>> {
        if let [Named::Mission] = kinds {
            return Ok(self.list()?.missions.into_iter().map(|it| (it.id.to_string(), it.title)).collect());
        }
        let record = self.record()?;
        let mission = record.mission();
        let of = |kind: &Named| -> Vec<_> {
            match kind {
                Named::Mission => vec![(mission.id().to_string(), mission.title().to_owned())],
                Named::Ticket => {
                    mission.revision.tickets().iter().map(|it| (it.id.to_string(), it.headline())).collect()
                }
                Named::Run => {
                    let runs = mission.runs.values().filter(|it| it.state == RunState::Proposed);
                    runs.map(|it| (it.id.to_string(), it.outcome.to_string())).collect()
                }
                Named::Decision => {
                    mission.open_decisions().map(|it| (it.id.to_string(), it.question.clone())).collect()
                }
                Named::Finding => {
                    mission.findings.values().map(|it| (it.id.to_string(), it.point.title.clone())).collect()
                }
            }
        };
        Ok(kinds.iter().flat_map(of).collect())
    }
}
