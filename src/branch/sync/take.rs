//! Taking in what the mirror has. It is checked before any ref of ours moves.

use std::sync::Arc;

use super::{Exchange, Shelves, refs};
use crate::branch::join::Join;
use crate::branch::{Advance, advance, catch_up, ensure_exists, runs};
use crate::error::{Error, Result};
use crate::git::{RefUpdate, Repo, branch_ref};
use crate::model::{Change, CommitId, Mission, MissionId, Rejoined, RepoName, Run, RunState, Sides};
use crate::store::{Lineage, Record, Transaction};

const SYNC: &str = "sync";
/// How often a runner in this clone may write between our reading and our writing.
const MOST_RACES: u64 = 200;

fn unsound(error: Error) -> Error {
    let help = error.help.clone().unwrap_or("nothing of it was taken, and nothing was pushed over it".into());
    error.within("the mirror's record is refused").help(help)
}

impl Exchange {
    /// The mirror's record of a mission that this clone lacks, if it is sound.
    pub fn read(&self, id: &MissionId, commit: &CommitId) -> Result<Record> {
        let record = Record::read(self.repo(), id, commit.clone());
        record.and_then(|it| it.mission().check(None).and_then(|()| it.events_since(None)).map(|_| it)).map_err(unsound)
    }

    /// Makes that record this clone's, unless it has got one meanwhile.
    pub fn adopt(&self, theirs: &Record, shelves: &mut Shelves) -> Result<()> {
        self.require_its_code(theirs.mission(), None, shelves)?;
        let moves = refs::follow(self.repo(), None, theirs.mission(), shelves)?.unwrap_or_default();
        theirs.replace(None, moves).map(|_| theirs.save_cache())
    }

    fn require_its_code(&self, theirs: &Mission, ours: Option<&Mission>, shelves: &mut Shelves) -> Result<()> {
        self.visit(theirs, shelves)?;
        // Even an atomic push moves one ref after another, and a fetch in between gets the record without its work.
        let is_new = |run: &&Run| ours.and_then(|it| it.runs.get(&run.id)).is_none_or(|it| it.commit != run.commit);
        let runs = theirs.runs.values().filter(|run| run.state == RunState::Proposed && run.repo.is_home());
        let mut commits = runs.filter(is_new).map(|run| &run.commit).chain(&theirs.home().tip);
        if commits.any(|commit| self.repo().commit(commit).is_err()) {
            self.home.fetch(Some(theirs.id()), false)?;
        }
        for (name, tip) in
            theirs.tips().0.into_iter().filter(|(name, tip)| ours.and_then(|it| it.tip(name)) != Some(tip))
        {
            if self.repo().of(theirs, &name)?.commit(&tip).is_err() {
                let lost = Error::new(format!("its branch{} is at {tip}, which is not there", name.aside()));
                return Err(unsound(lost.help("a `sync` in a clone that has that commit restores it")));
            }
        }
        Ok(())
    }

    /// Afterwards the record holds all that the mirror's does, and the branches have followed.
    pub fn take(&self, record: &mut Record, shelves: &mut Shelves) -> Result<()> {
        let home = self.repo();
        for round in 0.. {
            record.transact(|transaction| catch_up(home, transaction))?;
            let Some(next) = self.with_theirs(record, shelves)? else { break };
            let moves = refs::follow(home, Some(record.mission()), next.mission(), shelves)?;
            if moves.map(|moves| next.replace(Some(record), moves)).transpose()? == Some(true) {
                *record = next;
                break;
            }
            if round == MOST_RACES {
                return Err(Error::new("it kept changing in this clone").help("try again"));
            }
            std::thread::sleep(std::time::Duration::from_millis(fastrand::u64(..=round.min(20))));
        }
        self.visit(record.mission(), shelves)?;
        ensure_exists(home, record.mission())?;
        for (name, (mirror, shelf)) in &shelves.0 {
            // What the record has ever had on the branch is no news, even if it has since been taken off.
            let Some(pushed) = shelf.branch.as_ref().filter(|it| Some(*it) != record.mission().tip(name)) else {
                continue;
            };
            if !shelf.work().map_or(Ok(false), |work| mirror.repo.is_ancestor(pushed, work))? {
                take_commit(home, record, name, pushed)?;
            }
        }
        if record.mission().is_over() { runs::archive(home, record.mission()) } else { Ok(()) }
    }

    /// `None` if the mirror has nothing new.
    fn with_theirs(&self, ours: &Record, shelves: &mut Shelves) -> Result<Option<Record>> {
        let Some(commit) = shelves.home().state().filter(|commit| *commit != ours.commit()).cloned() else {
            return Ok(None);
        };
        let sides = match ours.lineage(&commit).map_err(unsound)? {
            Lineage::Ahead => return Ok(None),
            Lineage::Behind => None,
            Lineage::Parted(sides) => Some(sides),
        };
        let theirs = ours.at(&commit).map_err(unsound)?;
        if theirs.mission().id() != ours.mission().id() {
            return Err(unsound(Error::new(format!("it holds mission {}", theirs.mission().id()))));
        }
        theirs.mission().check(sides.is_none().then_some(ours.mission())).map_err(unsound)?;
        self.require_its_code(theirs.mission(), Some(ours.mission()), shelves)?;
        let Some(sides) = sides else { return Ok(Some(theirs)) };
        let merged = theirs.extended(Some(ours.commit()), |transaction| {
            let rejoined = transaction.rejoin(ours.mission(), &sides);
            let both = [ours.mission(), theirs.mission()];
            ours.mission().head.repos.keys().try_for_each(|name| self.join(transaction, name, both, &sides, &rejoined))
        });
        merged.map(Some)
    }

    fn join(
        &self,
        transaction: &mut Transaction<'_>,
        name: &RepoName,
        [us, them]: [&Mission; 2],
        sides: &Sides,
        rejoined: &Rejoined,
    ) -> Result<()> {
        let (Some(ours), Some(theirs)) = (us.tip(name), them.tip(name)) else { return Ok(()) };
        let (repo, parted, mission) = (self.repo().of(us, name)?, sides.parted.0.get(name), transaction.mission());
        let (our_branch, their_branch) = (&us.head.repos[name], &them.head.repos[name]);
        let is_idle =
            Some(ours) == parted || rejoined.void.contains(name) || parted.is_none() && our_branch.is_untouched();
        let (tip, built_on, changes) =
            if ours == theirs || is_idle || Some(theirs) != parted && repo.is_ancestor(ours, theirs)? {
                (theirs.clone(), their_branch.built_on.clone(), Vec::new())
            } else if rejoined.unwanted.is_empty() && (Some(theirs) == parted || repo.is_ancestor(theirs, ours)?) {
                (ours.clone(), our_branch.built_on.clone(), Vec::new())
            } else {
                let (tip, changes) =
                    Join { repo: &repo, mission, name, ours, theirs, parted }.make(&rejoined.unwanted)?;
                let built_on: indexmap::IndexSet<_> =
                    their_branch.built_on.iter().chain(&our_branch.built_on).cloned().collect();
                (tip, built_on.into_iter().collect(), changes)
            };
        let is_news = mission.tip(name) != Some(&tip) || mission.head.repos[name].built_on != built_on;
        let joined = is_news.then(|| Change::Joined { repo: name.clone(), tip, built_on });
        joined.into_iter().chain(changes).try_for_each(|change| transaction.observe(SYNC, change))
    }
}

/// Takes in a commit that someone has pushed to the mission branch by hand.
pub fn take_commit(home: &Arc<Repo>, record: &mut Record, name: &RepoName, pushed: &CommitId) -> Result<()> {
    loop {
        record.transact(|transaction| catch_up(home, transaction))?;
        let mission = record.mission();
        let (repo, branch) = (home.of(mission, name)?, &mission.head.repos[name]);
        let Some(tip) = branch.tip.as_ref().filter(|_| branch.merged().is_none() && mission.head.end.is_none()) else {
            return Ok(());
        };
        // One with another root is nothing of this mission's.
        if repo.merge_base(pushed, tip)?.is_none_or(|base| base == *pushed) {
            return Ok(());
        }
        let (to, changes) = match repo.is_ancestor(tip, pushed)? {
            true => (pushed.clone(), Vec::new()),
            false => {
                Join { repo: &repo, mission, name, ours: tip, theirs: pushed, parted: None }.make(&Default::default())?
            }
        };
        match advance(&repo, mission.id(), tip, &to, true)? {
            Advance::Held(reason) => return Err(reason),
            // Or it was deleted.
            Advance::Raced => {
                repo.update_refs(&[RefUpdate::swap(branch_ref(&mission.id().branch()), None, Some(tip))])?;
            }
            Advance::Moved => {
                let record_it = |transaction: &mut Transaction<'_>| {
                    catch_up(home, transaction)?;
                    changes.iter().for_each(|change| transaction.offer(SYNC, change.clone()));
                    Ok(())
                };
                return record.transact(record_it).map(drop);
            }
        }
    }
}
