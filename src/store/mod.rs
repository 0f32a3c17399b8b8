//! Missions in refs: their layout, the one way to write them, and a cache for reading them.

pub mod cache;
mod history;
mod layout;
mod lineage;
mod local;
mod record;
mod screen;
mod secret_files;
mod transaction;
pub mod transcripts;
pub mod trust;

use std::collections::{HashMap, HashSet};

pub use layout::is_newer;
pub use lineage::Lineage;
pub use local::{current, local_dir, replace_file, set_current};
pub use record::{Preview, Record, broken_ref};
pub use screen::Screen;
pub use transaction::{Move, Transaction};

use crate::error::Result;
use crate::git::Repo;
use crate::model::{CommitId, MissionId};

/// A ref under the mission's own namespace.
pub fn mission_ref(id: &MissionId, name: &str) -> String {
    format!("refs/missions/{id}/{name}")
}

/// Has the tip that a forge merged as this commit, whose message is the forge's and need not say.
pub fn merged_ref(commit: &CommitId) -> String {
    format!("{}/{commit}", merged_refs())
}

pub fn merged_refs() -> String {
    format!("{}/merged", crate::git::FETCHED)
}

pub fn state_ref(id: &MissionId) -> String {
    mission_ref(id, "state")
}

const RECORDS: &str = "refs/missions/*/state";
const BRANCHES: &str = "refs/heads/mission/";
/// The patterns of every record and every mission branch.
pub const HEADS: [&str; 2] = [RECORDS, BRANCHES];

type Missions = Vec<(MissionId, CommitId)>;

/// Every mission, with the newest commit of its record.
pub fn missions(repo: &Repo) -> Result<Missions> {
    let id = |name: &str| name.strip_prefix("refs/missions/")?.strip_suffix("/state")?.parse().ok();
    Ok(repo.list_refs(&[RECORDS])?.into_iter().filter_map(|(name, commit)| Some((id(&name)?, commit))).collect())
}

/// The tips of the mission branches, by their refs.
pub fn branches(repo: &Repo) -> Result<HashMap<String, CommitId>> {
    repo.list_refs(&[BRANCHES]).map(HashMap::from_iter)
}

/// The missions that `found` lacks because their ref is damaged.
pub fn hidden(repo: &Repo, found: &Missions) -> Vec<MissionId> {
    let found: HashSet<_> = found.iter().map(|(id, _)| id).collect();
    let others =
        repo.loose_names("refs/missions").filter_map(|name| name.parse().ok()).filter(|id| !found.contains(id));
    others.filter(|id| repo.has_ref_file(&state_ref(id)) && matches!(repo.read_ref(&state_ref(id)), Ok(None))).collect()
}

/// Reads each of them: on every core, if there are enough to pay for starting the threads.
pub fn each<T: Sync, U: Send>(items: &[T], read: impl Fn(&T) -> Result<U> + Sync + Send) -> Result<Vec<U>> {
    use rayon::prelude::*;
    if items.len() < 64 { items.iter().map(read).collect() } else { items.par_iter().map(read).collect() }
}
