//! What the mirror lacks of a mission, and pushing that.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Exchange, Mirror, Shelf, Shelves, transcripts};
use crate::branch::built_on;
use crate::branch::runs::RunBranch;
use crate::error::{Error, Result};
use crate::git::NewCommit;
use crate::model::{Branch, CommitId, Mission, MissionId, RepoName, Run, RunState, text};
use crate::store::{Record, Screen};

/// What stays at home unless it is asked for.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Extras {
    pub transcripts: bool,
    pub rejected: bool,
    /// Commits of the base that the mission is built on, and that were never pushed.
    pub carry: bool,
}

pub struct Parcel {
    pub id: MissionId,
    /// One for each repository that has something to push.
    loads: Vec<Load>,
    /// What is not sent, and why.
    pub notes: Vec<String>,
}

pub(super) struct Load {
    mirror: Arc<Mirror>,
    pub id: MissionId,
    /// What the mirror had.
    pub shelf: Shelf,
    /// By the end of their names.
    pub refs: BTreeMap<String, CommitId>,
    pub branch: Option<CommitId>,
}

pub enum Sent {
    /// With what should be said of it.
    Done(Vec<String>),
    /// Another clone came first. Fetch, and try again.
    Raced(Error),
    /// By the mirror, for one of the missions or for all.
    Refused(Error),
}

impl Parcel {
    pub fn is_empty(&self) -> bool {
        self.loads.is_empty()
    }

    pub fn mirrors(&self) -> impl Iterator<Item = &Arc<Mirror>> {
        self.loads.iter().map(|load| &load.mirror)
    }
}

fn require_published(Mirror { repo, remote, .. }: &Mirror, mission: &Mission, branch: &Branch) -> Result<()> {
    let commits = repo.unpublished(remote, &built_on(repo, mission, branch)?)?;
    if commits.is_empty() {
        return Ok(());
    }
    let (count, list) = (text::count(commits.len(), "commit"), text::list(commits.iter().map(CommitId::short), "and"));
    Err(Error::new(format!("it is built on {count} of {} that you have not pushed to {remote}: {list}", branch.base))
        .help("that work would be published with it; push it yourself, or allow it")
        .command("git mission sync --carry"))
}

impl Exchange {
    /// The record must hold all that the mirror's does.
    pub fn parcel(&self, record: &Record, shelves: &Shelves, extras: Extras) -> Result<Parcel> {
        let mission = record.mission();
        let mut parcel = Parcel { id: mission.id().clone(), loads: Vec::new(), notes: Vec::new() };
        let is_news = shelves.home().state() != Some(record.commit());
        for (name, (mirror, shelf)) in shelves.0.iter().filter(|(name, _)| mission.head.repos.contains_key(*name)) {
            let (repo, ours, mut refs) = (&mirror.repo, &mission.head.repos[name], BTreeMap::new());
            if is_news || shelf.work().is_none() || extras.rejected {
                let work = work(record, name, mirror, shelf, extras, &mut parcel.notes)?;
                refs.extend(work.map(|work| ("work".to_owned(), work)));
            }
            if name.is_home() {
                refs.extend(is_news.then(|| ("state".to_owned(), record.commit().clone())));
                refs.extend(
                    extras
                        .transcripts
                        .then(|| transcripts::exchange(repo, mission.id(), shelf))
                        .transpose()?
                        .into_iter()
                        .flatten(),
                );
            }
            let is_over = ours.merged().is_some() || mission.head.end.is_some();
            let branch = match (&ours.tip, &shelf.branch) {
                (Some(tip), None) if !is_over => Some(tip.clone()),
                (Some(tip), Some(there)) if tip != there && repo.is_ancestor(there, tip)? => Some(tip.clone()),
                (Some(tip), Some(there)) if tip != there && is_news && !is_over && ours.round == 0 => {
                    let (branch, remote) = (mission.id().branch(), &mirror.remote);
                    parcel.notes.push(format!("{branch} on {remote} has another history, and stays; to replace it: git push --force {remote} {branch}"));
                    None
                }
                _ => None,
            };
            if !extras.carry && (refs.contains_key("work") || branch.is_some()) {
                require_published(mirror, mission, ours)?;
            }
            if !refs.is_empty() || branch.is_some() {
                parcel.loads.push(Load {
                    mirror: mirror.clone(),
                    id: mission.id().clone(),
                    shelf: shelf.clone(),
                    refs,
                    branch,
                });
            }
        }
        Ok(parcel)
    }

    /// Only the record, for a mission that this clone no longer has.
    pub fn farewell(&self, record: &Record, shelf: &Shelf) -> Parcel {
        let (id, refs) = (record.mission().id().clone(), [("state".to_owned(), record.commit().clone())].into());
        let load = Load { mirror: self.home.clone(), id: id.clone(), shelf: shelf.clone(), refs, branch: None };
        Parcel { id, loads: vec![load], notes: Vec::new() }
    }

    /// One push for each mirror, where it can be. The records go last, so none names what is not there.
    pub fn send(&self, parcels: &[&Parcel]) -> Result<Sent> {
        let mut notes = Vec::new();
        let others: Vec<_> = self.others.lock().values().cloned().collect();
        for mirror in others.iter().chain([&self.home]) {
            let loads =
                parcels.iter().flat_map(|parcel| &parcel.loads).filter(|load| Arc::ptr_eq(&load.mirror, mirror));
            match mirror.send(&loads.collect::<Vec<_>>())? {
                Sent::Done(more) => notes.extend(more),
                unsent => return Ok(unsent),
            }
        }
        Ok(Sent::Done(notes))
    }
}

/// The mirror's `work`, with whatever code it lacks. `None` if it lacks none.
fn work(
    record: &Record,
    name: &RepoName,
    mirror: &Mirror,
    shelf: &Shelf,
    extras: Extras,
    notes: &mut Vec<String>,
) -> Result<Option<CommitId>> {
    let (mission, repo) = (record.mission(), &mirror.repo);
    let branch = &mission.head.repos[name];
    let mut wanted: BTreeMap<&CommitId, Option<&Run>> = BTreeMap::new();
    for run in mission.runs.values().filter(|run| run.repo == *name) {
        let is_disputed = mission.head.disputes.iter().any(|it| it.accepted().is_some_and(|it| it.id == run.id));
        let travels =
            run.state == RunState::Proposed || is_disputed || run.state == RunState::Rejected && extras.rejected;
        wanted.extend(travels.then_some(&run.commit).into_iter().chain(&run.late).map(|commit| (commit, Some(run))));
        // The others are on the branch.
        let is_past = |it: &&crate::model::Changement| run.round < branch.round || it.marks.is_empty();
        let past = mission.changements.get(&run.id).filter(is_past).into_iter();
        wanted.extend(
            past.flat_map(|it| it.marks.iter().map(|mark| &mark.commit).chain([&it.commit]))
                .map(|commit| (commit, None)),
        );
    }
    wanted.extend(branch.tip.iter().map(|tip| (tip, None)));
    wanted.retain(|commit, _| repo.commit(commit).is_ok());
    let own = (!name.is_home()).then(|| Screen::new(repo, Some(&branch.base)));
    let screen = own.as_ref().unwrap_or(record.screen());
    while !wanted.is_empty() {
        let mut news = repo.independent(wanted.keys().copied().chain(shelf.work()))?;
        news.retain(|commit| Some(commit) != shelf.work());
        let mut private = BTreeSet::new();
        for (commit, run) in news.iter().filter_map(|commit| Some((commit, wanted[commit]?))) {
            if (RunBranch { repo, screen, mission: mission.id(), run: &run.id }).is_private(run, commit)? {
                notes.push(format!("the work of {} may hold a secret, so it stays here", run.id));
                private.insert(commit);
            }
        }
        if news.is_empty() {
            break;
        }
        if private.is_empty() {
            let (tree, parents) = (
                repo.write_tree(None, &[] as &[(_, Option<&str>)])?,
                Vec::from_iter(shelf.work().into_iter().chain(&news)),
            );
            let message = format!("Keep the work of mission {}\n", mission.id());
            return repo
                .write_unsigned_commit(&NewCommit { tree: &tree, parents: &parents, message: &message })
                .map(Some);
        }
        wanted.retain(|commit, _| !private.contains(commit));
    }
    Ok(None)
}
