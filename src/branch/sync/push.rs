//! Getting refs onto a mirror: in one atomic push where it takes that, and otherwise in an order that is safe.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use super::mirror::folder;
use super::parcel::Load;
use super::{Mirror, Sent};
use crate::error::Result;
use crate::git::Pushed;
use crate::model::{CommitId, Shelving};

impl Mirror {
    pub(super) fn send(&self, loads: &[&Load]) -> Result<Sent> {
        if loads.is_empty() {
            return Ok(Sent::Done(Vec::new()));
        }
        let usual = *self.shelving.lock();
        let mut sent = self.send_as(loads, usual.unwrap_or(Shelving::Custom))?;
        // Unless it has taken some custom ref, it may be those that it refuses.
        if matches!(sent, Sent::Refused(_))
            && usual.is_none()
            && self.shelves(None)?.values().all(|shelf| shelf.shelving.is_none())
            && let Sent::Done(mut notes) = self.send_as(loads, Shelving::Branches)?
        {
            *self.shelving.lock() = Some(Shelving::Branches);
            notes.push(format!(
                "{} refuses custom refs, so records travel as branches under mission-record/",
                self.remote
            ));
            sent = Sent::Done(notes);
        }
        if matches!(sent, Sent::Done(_)) { self.remember_the_push().map(|()| sent) } else { Ok(sent) }
    }

    fn send_as(&self, loads: &[&Load], usual: Shelving) -> Result<Sent> {
        let [mut code, mut records, mut branches]: [BTreeMap<String, CommitId>; 3] = Default::default();
        for Load { id, shelf, refs, branch, .. } in loads {
            for (end, commit) in refs {
                let name = format!("{}{id}/{end}", folder(shelf.shelving.unwrap_or(usual)));
                if end == "state" { &mut records } else { &mut code }.insert(name, commit.clone());
            }
            branches.extend(branch.clone().map(|tip| (format!("heads/{}", id.branch()), tip)));
        }
        // If it has not changed since the last push failed, that was no race, and a branch may be what is stuck.
        let seen: Vec<_> = loads.iter().map(|load| (load.shelf.refs.clone(), load.shelf.branch.clone())).collect();
        let is_stuck = self.lost_at.lock().take().is_some_and(|earlier| earlier == seen);
        if self.takes_atomic_pushes.load(Ordering::Relaxed) && !is_stuck {
            let all = [code.clone(), records.clone(), branches.clone()].into_iter().flatten().collect();
            match self.repo.push(&self.remote, &all, true)? {
                Pushed::Done => return Ok(Sent::Done(Vec::new())),
                Pushed::Raced(error) => {
                    *self.lost_at.lock() = Some(seen);
                    return Ok(Sent::Raced(error));
                }
                Pushed::Refused(_) => {}
            }
        }
        // In this order, the mirror is sound wherever it stops. The record does not need the branch.
        let mut notes = Vec::new();
        for (refs, is_needed) in
            [(code, true), (records, true), (branches, false)].iter().filter(|(refs, _)| !refs.is_empty())
        {
            match self.repo.push(&self.remote, refs, false)? {
                Pushed::Done => {}
                Pushed::Raced(error) if *is_needed => return Ok(Sent::Raced(error)),
                Pushed::Refused(error) if *is_needed => return Ok(Sent::Refused(error)),
                Pushed::Raced(error) | Pushed::Refused(error) => notes.push(error.message),
            }
        }
        self.takes_atomic_pushes.store(is_stuck && notes.is_empty(), Ordering::Relaxed);
        Ok(Sent::Done(notes))
    }
}
