//! Putting damaged records back to their last sound state. Nothing that can still be read is thrown away.

use std::collections::BTreeMap;
use std::fs;

use super::Workspace;
use crate::branch::runs;
use crate::error::{Context, Error, Result};
use crate::git::{RefUpdate, branch_ref};
use crate::model::{CommitId, Mission, MissionId, text};
use crate::runner::presence;
use crate::store::{self, Record, mission_ref, state_ref};

impl Workspace {
    /// Says what it did, and what it could not do.
    pub fn repair(&self) -> Result<Vec<String>> {
        let (records, mut done) = (self.records()?, Vec::new());
        records.iter().try_for_each(|(id, _)| self.refuse_jobs(id))?;
        let empty = self.repo.empty_object_files();
        empty
            .iter()
            .try_for_each(|path| fs::remove_file(path).context(format_args!("could not remove {}", path.display())))?;
        done.extend((!empty.is_empty()).then(|| format!("removed {}", text::count(empty.len(), "empty object file"))));
        for (id, commit) in &records {
            if let Err(error) = self.repair_one(id, commit.as_ref(), &mut done) {
                done.push(format!("could not repair {id}: {}", error.describe()));
            }
        }
        store::cache::clear(&self.repo);
        Ok(done)
    }

    fn repair_one(&self, id: &MissionId, commit: Option<&CommitId>, done: &mut Vec<String>) -> Result<()> {
        if commit.is_some_and(|commit| store::is_newer(&self.repo, commit)) {
            return Err(Error::new("a later version wrote it").help("upgrade git mission"));
        }
        let name = state_ref(id);
        let has_its_work = |record: &Record| {
            let mission = record.mission();
            if mission.is_over() {
                return true;
            }
            let damaged = self.damaged_refs(mission).unwrap_or_default();
            // Only a run whose branch is here counts: another clone's may never have arrived.
            let runs = damaged.iter().filter_map(|name| recorded(mission, name));
            self.repo.are_whole(runs.chain(&mission.home().tip), &mission.home().built_on)
        };
        let mut states = commit.cloned().into_iter().chain(self.repo.earlier_values(&name));
        let record =
            states.find_map(|state| self.sound_record(id, &state).ok().filter(has_its_work)).ok_or_else(|| {
                Error::new("no earlier state of it is sound")
                    .help(format!("`delete {id} --keep --local`, and `sync -m {id}` gets the mirror's"))
            })?;
        let is_idle = || match presence::is_running(&self.repo, id) {
            true => Err(Error::new("it is being run")),
            false => Ok(()),
        };
        if Some(record.commit()) != commit {
            is_idle()?;
            if let Some(damaged) = commit.filter(|commit| self.repo.require_whole(commit).is_ok()) {
                let kept = mission_ref(id, &format!("damaged/{damaged}"));
                self.repo.update_refs(&[RefUpdate::set(kept.clone(), damaged)])?;
                done.push(format!("kept the damaged record of {id} as {kept}"));
            }
            self.repo.reset_ref(&name, Some(record.commit()))?;
            let last = record.events(1, |_| true)?.pop().map(|event| event.change.to_string()).unwrap_or_default();
            done.push(format!(
                "put {id} back to {}; what was done after this must be done again: {last}",
                record.commit().short()
            ));
        }
        let (mission, sound) = (record.mission(), &record.mission().home().built_on);
        for name in self.damaged_refs(mission)? {
            let is_whole = |commit: &CommitId| self.repo.are_whole([commit], sound);
            let known = recorded(mission, &name).filter(|commit| is_whole(commit));
            let is_no_older =
                |commit: &CommitId| known.is_none_or(|it| self.repo.is_ancestor(it, commit).unwrap_or(false));
            let newest = self.repo.earlier_values(&name).into_iter().find(|it| is_whole(it) && is_no_older(it));
            let newest = newest.as_ref().or(known);
            is_idle().and_then(|()| self.repo.reset_ref(&name, newest))?;
            done.push(match newest {
                Some(commit) => format!("put {name} back to {}", commit.short()),
                None => format!("removed {name}, which held nothing whole"),
            });
        }
        Ok(())
    }

    /// The refs of its work in this repository that are unreadable, or lack some object.
    pub(super) fn damaged_refs(&self, mission: &Mission) -> Result<Vec<String>> {
        let (runs, sound) = (runs::prefix(mission.id()), &mission.home().built_on);
        let [branch, tip] = [branch_ref(&mission.id().branch()), mission_ref(mission.id(), "tip")];
        let listed = self.repo.list_refs(&[&branch, &tip, &runs])?;
        let loose = self.repo.loose_names(&runs).map(|run| runs.clone() + &run).filter(|it| !it.ends_with(".lock"));
        let mut refs = BTreeMap::new();
        for name in loose.chain([branch, tip]).filter(|name| self.repo.has_ref_file(name)) {
            refs.insert(name.clone(), self.repo.read_ref(&name)?);
        }
        refs.extend(listed.into_iter().map(|(name, commit)| (name, Some(commit))));
        let are_all_whole = self.repo.are_whole(refs.values().flatten(), sound);
        refs.retain(|_, commit| commit.as_ref().is_none_or(|it| !are_all_whole && !self.repo.are_whole([it], sound)));
        Ok(refs.into_keys().collect())
    }
}

/// What the record says that one of those refs holds.
fn recorded<'a>(mission: &'a Mission, name: &str) -> Option<&'a CommitId> {
    match name.strip_prefix(&runs::prefix(mission.id())) {
        Some(run) => mission.runs.get(&run.parse().ok()?).map(|run| &run.commit),
        None => mission.home().tip.as_ref(),
    }
}
