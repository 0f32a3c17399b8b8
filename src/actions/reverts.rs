//! Taking a ticket off the mission branch, and putting it back.

use indexmap::IndexMap;

use super::{Workspace, Written, target};
use crate::branch::{self, Advance};
use crate::error::Result;
use crate::model::{Change, Changement, Mission, RunId, Ticket, TicketId};

impl Workspace {
    pub fn revert(&self, ticket: &str, cascade: bool) -> Result<Written> {
        self.flip(ticket, |mission, ticket, run| Ok(mission.to_revert(ticket, run, cascade)?))
    }

    /// Of runs that stack, it brings back those that stood together with the newest.
    pub fn reapply(&self, ticket: &str) -> Result<Written> {
        self.flip(ticket, |mission, ticket, run| {
            let (reverted, mut together) = (mission.to_reapply(ticket, run)?, Vec::new());
            let newest = reverted.last().expect("it refuses if there is none");
            for changement in &reverted {
                let outlasted = changement.marks.last().map(|mark| self.repo.is_ancestor(&newest.commit, &mark.commit));
                together
                    .extend((changement == newest || outlasted.transpose()? == Some(true)).then(|| changement.clone()));
            }
            Ok(together)
        })
    }

    /// All the commits are made before the branch moves, so a conflict in any of them changes nothing.
    /// A mission that has shipped is reopened.
    fn flip(
        &self,
        typed: &str,
        choose: impl Fn(&Mission, &TicketId, Option<&RunId>) -> Result<Vec<Changement>>,
    ) -> Result<Written> {
        let mut record = self.record()?;
        loop {
            let mut steps = IndexMap::new();
            let mut events = self.write(&mut record, |transaction| {
                let before = transaction.mission().head.repos.clone();
                let Ticket { id: ticket, repo, .. } = target::ticket(transaction.mission(), typed)?.clone();
                branch::reopen(&self.repo, transaction, &repo)?;
                let mission = transaction.mission();
                let run = match target::any(mission, typed)? {
                    target::Target::Run(run) => Some(&run.id),
                    _ => None,
                };
                let changements = choose(mission, &ticket, run)?;
                let own: Vec<_> =
                    mission.changements.values().filter(|it| it.ticket == ticket && it.is_applied()).collect();
                let takes_it_out = !own.is_empty() && own.into_iter().all(|it| changements.contains(it));
                let cut_short = if takes_it_out { mission.dependents_under_way(&ticket) } else { Vec::new() };
                changements.iter().try_for_each(|it| branch::reopen(&self.repo, transaction, &it.repo))?;
                let mission = transaction.mission();
                steps.clear();
                for changement in changements {
                    let from = mission.tip(&changement.repo).expect("a changement's repository has a tip");
                    let (_, tip, marks) =
                        steps.entry(changement.repo.clone()).or_insert((from.clone(), from.clone(), Vec::new()));
                    // If it fails nothing is reopened, and then it is the base that is read.
                    let shipped_to =
                        before.get(&changement.repo).filter(|it| it.merged().is_some()).map(|it| it.base.clone());
                    let by_hand_on = shipped_to.unwrap_or(mission.id().branch());
                    *tip = branch::flip(
                        &*self.repo.of(mission, &changement.repo)?,
                        mission,
                        &changement,
                        tip,
                        &by_hand_on,
                    )?;
                    marks.push(Change::Marked {
                        state: changement.state.opposite(),
                        run: changement.run,
                        commit: tip.clone(),
                    });
                }
                // They go back to waiting, once what they need is out.
                for ticket in cut_short {
                    let again = [
                        Change::Skipped { ticket: ticket.clone() },
                        Change::Retried { ticket, instructions: String::new() },
                    ];
                    steps.values_mut().last().into_iter().for_each(|(.., marks)| marks.extend(again.clone()));
                }
                Ok(())
            })?;
            let mut has_raced = false;
            for (name, (from, tip, marks)) in steps {
                match branch::advance(
                    &*self.repo.of(record.mission(), &name)?,
                    record.mission().id(),
                    &from,
                    &tip,
                    true,
                )? {
                    Advance::Moved => events.extend(self.record_move(&mut record, &marks)?),
                    Advance::Raced => has_raced = true,
                    Advance::Held(reason) => return Err(reason),
                }
            }
            if !has_raced {
                return Ok((record, events));
            }
        }
    }
}
