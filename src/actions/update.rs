//! Merging the base into the mission branch.

use super::{Workspace, Written, target};
use crate::branch::{self, Gap, Update};
use crate::error::Result;
use crate::model::{Change, Event, Mission, RepoName, RunId};
use crate::store::Record;

impl Workspace {
    /// A conflict becomes a ticket, whose run is given too.
    pub fn update(&self, only: Option<&str>) -> Result<(Written, Vec<RunId>)> {
        let mut record = self.recovered()?;
        let (mut events, mut conflicts) = (self.write(&mut record, |_| Ok(()))?, Vec::new());
        for name in target::repos(record.mission(), only)? {
            if self.is_a_request_behind(record.mission(), &name)? {
                events.extend(self.write(&mut record, |transaction| branch::reopen(&self.repo, transaction, &name))?);
            }
        }
        record.mission().require_under_way()?;
        for name in target::repos(record.mission(), only)? {
            conflicts.extend(self.update_one(&mut record, &name, &mut events)?);
        }
        Ok(((record, events), conflicts))
    }

    /// Whether it was delivered as a pull request that is still open, and the base has moved since.
    fn is_a_request_behind(&self, mission: &Mission, name: &RepoName) -> Result<bool> {
        let (repo, branch) = (self.repo.of(mission, name)?, &mission.head.repos[name]);
        let (Some(_), Some(_), Some(tip)) = (&branch.delivery, branch.open_request(), &branch.tip) else {
            return Ok(false);
        };
        let base = branch::newest_base(&repo, mission.id(), &branch.base)?;
        Ok(matches!(branch::gap(&repo, tip, &base)?, Gap::Diverged))
    }

    fn update_one(&self, record: &mut Record, name: &RepoName, events: &mut Vec<Event>) -> Result<Option<RunId>> {
        loop {
            let mission = record.mission();
            let is_merging = |run: &&crate::model::Run| {
                run.repo == *name
                    && run.is_open()
                    && mission.revision.ticket(&run.ticket).is_some_and(|it| it.merges.is_some())
            };
            if let Some(run) = mission.runs.values().find(is_merging) {
                return Ok(Some(run.id.clone()));
            }
            let (repo, branch) = (self.repo.of(mission, name)?, &mission.head.repos[name]);
            let (None, Some(tip)) = (&branch.delivery, &branch.tip) else { return Ok(None) };
            repo.refresh(&branch.base)?;
            let commit = branch::newest_base(&repo, mission.id(), &branch.base)?;
            if repo.is_ancestor(&commit, tip)? {
                return Ok(None);
            }
            match branch::update(&repo, mission, name, &commit)? {
                Update::Merged(change) => {
                    return self.record_move(record, &[change]).map(|more| events.extend(more)).map(|()| None);
                }
                Update::Raced => events.extend(self.write(record, |_| Ok(()))?),
                Update::Conflict(_) => {
                    let run = RunId::mint(&mission.ticket_to_merge(name, &commit).id, fastrand::u64(..));
                    let change = Change::UpdateAsked { repo: name.clone(), commit, run: run.clone() };
                    events.extend(self.write(record, |transaction| self.apply_all(transaction, vec![change.clone()]))?);
                    return Ok(Some(run));
                }
            }
        }
    }
}
