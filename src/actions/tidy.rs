//! Removing what is no longer wanted, and nothing else.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::Workspace;
use crate::branch::{runs, sync::Tombstone};
use crate::error::{Error, Result};
use crate::git::{RefUpdate, Repo, branch_ref};
use crate::lane::Lanes;
use crate::model::{Branch, CommitId, Digest, Mission, MissionId, RepoName};
use crate::runner::presence;
use crate::store::{self, Screen};

/// What deleting a mission would take away.
#[derive(Serialize)]
pub struct Loss {
    pub id: MissionId,
    /// The newest commit of its record.
    pub record: CommitId,
    /// The home repository is last.
    pub repos: Vec<RepoLoss>,
    /// The record that a mirror has, if one does.
    pub shared: Option<CommitId>,
    /// Whether only the record goes.
    pub keep: bool,
}

impl Loss {
    /// Tells whether it is still what a person was shown.
    pub fn digest(&self) -> Digest {
        Digest::of(serde_json::json!(self).to_string())
    }
}

#[derive(Serialize)]
pub struct RepoLoss {
    pub repo: RepoName,
    pub base: String,
    /// Each ref that holds work which the base does not, and its commit.
    pub work: Vec<(String, CommitId)>,
    /// Every ref that goes.
    pub refs: Vec<(String, CommitId)>,
    #[serde(skip)]
    place: Arc<Repo>,
}

#[derive(Default, Serialize)]
pub struct Cleaned {
    pub lanes_removed: usize,
    /// Those that are in use, or whose work could not be saved.
    pub lanes_left: usize,
    /// What became of the work that was found in them.
    pub notices: Vec<String>,
}

impl Workspace {
    pub(super) fn lanes_of(&self, repo: &Arc<Repo>) -> Result<Lanes> {
        Lanes::new(repo, &Screen::new(repo, None), self.state_dir()?)
    }

    /// Those that can be opened.
    fn repos_of(&self, mission: &Mission) -> Vec<Arc<Repo>> {
        mission.head.repos.values().flat_map(|branch| self.repo.at(branch.source.as_ref())).collect()
    }

    /// Commits what a killed runner of this mission left in its lanes.
    pub(super) fn salvage(&self, mission: &Mission) -> Result<()> {
        self.repos_of(mission).iter().try_for_each(|repo| self.salvage_in(repo, mission.id()).map(drop))
    }

    fn salvage_in(&self, repo: &Arc<Repo>, id: &MissionId) -> Result<Lanes> {
        let lanes = self.lanes_of(repo)?;
        lanes.salvage(&|mission| mission == id && !presence::is_running(&self.repo, id))?;
        Ok(lanes)
    }

    /// Saves whatever was left in lanes, then removes the idle ones, the caches, and what ended missions left behind.
    pub fn clean(&self) -> Result<Cleaned> {
        let records = self.list()?.missions.iter().map(|it| self.find(it.id.as_str())).collect::<Result<Vec<_>>>()?;
        let missions = || records.iter().map(store::Record::mission);
        missions().try_for_each(|mission| self.refuse_jobs(mission.id()))?;
        let repos = [self.repo.clone()].into_iter().chain(missions().flat_map(|mission| self.repos_of(mission)));
        let mut cleaned = Cleaned::default();
        for repo in repos.map(|repo| (repo.common_dir().to_owned(), repo)).collect::<BTreeMap<_, _>>().values() {
            let lanes = self.lanes_of(repo)?;
            cleaned.notices.extend(lanes.salvage(&|_| false)?);
            let (removed, left) = lanes.remove_idle()?;
            (cleaned.lanes_removed, cleaned.lanes_left) = (cleaned.lanes_removed + removed, cleaned.lanes_left + left);
        }
        for mission in missions().filter(|mission| mission.is_over()) {
            runs::archive(&self.repo, mission)?;
            self.remove_logs(mission.id());
        }
        store::cache::clear(&self.repo);
        Ok(cleaned)
    }

    fn remove_logs(&self, id: &MissionId) {
        for path in [presence::log_path(&self.repo, id), presence::error_path(&self.repo, id)] {
            let _ = std::fs::remove_file(path);
        }
    }

    /// With `keep`, only the record would go. It works on a mission whose record cannot be read, too.
    pub fn loss(&self, keep: bool) -> Result<Loss> {
        let named = self.surroundings.mission.as_ref().and_then(|typed| typed.parse().ok());
        let (id, branches) = match (self.record(), named) {
            (Ok(record), _) => (record.mission().id().clone(), record.mission().head.repos.clone()),
            (Err(_), Some(id)) if store::Record::exists(&self.repo, &id)? => {
                (id, [(RepoName::default(), Branch::new(None, self.repo.current_branch()?.unwrap_or_default()))].into())
            }
            (Err(error), _) => return Err(error),
        };
        self.require_at_rest(&id)?;
        let record = self
            .repo
            .read_ref(&store::state_ref(&id))?
            .ok_or_else(|| Error::new(format!("there is no mission `{id}`")))?;
        let reachable =
            branches.into_iter().filter_map(|(name, it)| Some((name, self.repo.at(it.source.as_ref()).ok()?, it.base)));
        let mut repos = reachable
            .map(|(name, repo, base)| self.loss_in(name, repo, base, &id, keep))
            .collect::<Result<Vec<_>>>()?;
        repos.sort_by_key(|loss| loss.repo.is_home());
        Ok(Loss { shared: Tombstone::shared(&self.repo, &id)?, id, record, repos, keep })
    }

    /// Of all of it, or else of the record alone, as when one of its branches is checked out.
    pub fn widest_loss(&self) -> Result<Loss> {
        self.loss(false).or_else(|_| self.loss(true))
    }

    fn loss_in(&self, name: RepoName, repo: Arc<Repo>, base: String, id: &MissionId, keep: bool) -> Result<RepoLoss> {
        if let Some(path) = self.salvage_in(&repo, id)?.with_work_of(id) {
            return Err(Error::new(format!("{id} has unsaved work in {}", path.display()))
                .help("leave any shell that is open there"));
        }
        let (state, branch) = (store::state_ref(id), branch_ref(&id.branch()));
        let everything =
            [branch.as_str(), &runs::prefix(id), &store::mission_ref(id, ""), &branch_ref(&id.plan_branch())];
        let patterns = if keep { &[state.as_str()] } else { &everything[..] };
        let mut refs = repo.list_refs(patterns)?;
        refs.retain(|(other, _)| name.is_home() || *other != state);
        if let Some((name, checkout)) =
            repo.checkouts()?.iter().find(|(name, _)| refs.iter().any(|(ours, _)| ours == name))
        {
            return Err(Error::new(format!("{name} is checked out in {}", checkout.path.display()))
                .help("switch that checkout to another branch, or keep the branches with --keep"));
        }
        // The mission branch stands for all that it holds.
        let (base_tip, tip) = (repo.read_ref(&branch_ref(&base))?, repo.read_ref(&branch)?);
        let mut work = if keep { Vec::new() } else { repo.refs_beyond(&[&branch], &Vec::from_iter(&base_tip))? };
        work.extend(repo.refs_beyond(patterns, &Vec::from_iter(base_tip.iter().chain(&tip)))?);
        let no_work = [store::transcripts::prefix(id), runs::withheld_prefix(id)];
        work.retain(|(name, _)| *name != state && !no_work.iter().any(|prefix| name.starts_with(prefix)));
        Ok(RepoLoss { repo: name, base, work, refs, place: repo })
    }

    /// Deletes exactly what was shown. The record goes last, so a deletion that stops halfway can be repeated.
    /// Unless `is_local`, the next sync ends it for everyone.
    pub fn delete(&self, loss: &Loss, is_local: bool) -> Result<()> {
        self.require_at_rest(&loss.id)?;
        if let Some(shared) = &loss.shared {
            let (wanted, other) = if is_local {
                (Tombstone::Forgotten, Tombstone::Deleted)
            } else {
                (Tombstone::Deleted, Tombstone::Forgotten)
            };
            wanted.set(&self.repo, &loss.id, Some(shared)).and_then(|()| other.set(&self.repo, &loss.id, None))?;
        }
        for RepoLoss { repo, refs, place, .. } in &loss.repos {
            let mut removals: Vec<_> =
                refs.iter().map(|(name, commit)| RefUpdate::swap(name.clone(), Some(commit), None)).collect();
            removals.sort_by_key(|removal| removal.name == store::state_ref(&loss.id));
            if !place.update_refs(&removals)? {
                return Err(Error::new(format!(
                    "{} has changed since, so nothing was deleted{}",
                    loss.id,
                    repo.aside()
                )));
            }
        }
        self.remove_logs(&loss.id);
        store::trust::forget(&self.repo, &loss.id);
        store::cache::forget(&self.repo, &loss.id);
        // Lanes serve every mission.
        if !loss.keep && self.list()?.missions.iter().all(|mission| mission.state.is_over()) {
            loss.repos.iter().try_for_each(|it| self.lanes_of(&it.place)?.remove_idle().map(drop))?;
        }
        Ok(())
    }

    fn require_at_rest(&self, id: &MissionId) -> Result<()> {
        self.refuse_jobs(id)?;
        match presence::is_running(&self.repo, id) {
            true => Err(Error::new(format!("{id} is being run"))
                .help("cancel it first")
                .command(format!("git mission cancel -m {id}"))),
            false => Ok(()),
        }
    }
}
