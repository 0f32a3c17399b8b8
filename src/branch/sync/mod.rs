//! Exchanging missions with a mirror: fetch, take in what is new there, and push what is new here.
//!
//! The mirror holds three refs for a mission, and each only ever moves forward: the record, the mission branch, and
//! `work`, a commit whose parents are all the code that the record names.

mod mirror;
mod parcel;
mod push;
mod refs;
mod take;
mod transcripts;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

pub use self::mirror::{Mirror, Shelf, Tombstone};
pub use self::parcel::{Extras, Parcel, Sent};
pub use self::take::take_commit;
use crate::error::Result;
use crate::git::Repo;
use crate::model::{Mission, RepoName, Source};

type Finder = Box<dyn Fn(&Source) -> Result<Mirror> + Send + Sync>;

pub struct Exchange {
    pub home: Arc<Mirror>,
    /// Gives another repository's mirror. It refuses one that this clone's settings do not name, since a record may
    /// name any folder or address.
    find: Finder,
    others: Mutex<BTreeMap<Source, Arc<Mirror>>>,
}

/// What each of a mission's repositories has on its mirror.
pub struct Shelves(BTreeMap<RepoName, (Arc<Mirror>, Shelf)>);

impl Exchange {
    pub fn new(home: Mirror, find: Finder) -> Self {
        Self { home: Arc::new(home), find, others: Mutex::default() }
    }

    fn repo(&self) -> &Arc<Repo> {
        &self.home.repo
    }

    fn mirror_of(&self, source: &Source) -> Result<Arc<Mirror>> {
        let mut others = self.others.lock();
        if !others.contains_key(source) {
            others.insert(source.clone(), Arc::new((self.find)(source)?));
        }
        Ok(others[source].clone())
    }

    /// Fetches from the mirror of each of its repositories that is not among the shelves yet.
    pub fn visit(&self, mission: &Mission, shelves: &mut Shelves) -> Result<()> {
        for source in mission.revision.settings().repos.values().chain(mission.in_force().settings().repos.values()) {
            self.mirror_of(&source.source)?;
        }
        for (name, source) in mission.head.repos.iter().filter_map(|(name, it)| Some((name, it.source.as_ref()?))) {
            let mirror = self.mirror_of(source)?;
            if !shelves.0.contains_key(name) {
                let shelf = mirror.fetch(Some(mission.id()), false)?.remove(mission.id()).unwrap_or_default();
                shelves.0.insert(name.clone(), (mirror, shelf));
            }
        }
        Ok(())
    }

    pub fn shelves(&self, home: Shelf) -> Shelves {
        Shelves([(RepoName::default(), (self.home.clone(), home))].into())
    }
}

impl Shelves {
    pub fn home(&self) -> &Shelf {
        &self.0[RepoName::home()].1
    }
}
