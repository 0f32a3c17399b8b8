//! What a lane remembers from one runner to the next. It is kept beside the worktree, not in it.

use std::fs::{self, File};
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::location::LANE_PREFIX;
use crate::error::{Context, Result};
use crate::model::{CommitId, MissionId, RunId};
use crate::process::lock::open_lock;
use crate::store::replace_file;

pub(super) struct Place {
    pub number: usize,
    pub worktree: PathBuf,
    pub own: PathBuf,
    /// See [`Lane::get_job_directory`](super::Lane::get_job_directory).
    pub job_directory: PathBuf,
}

/// Written before a step starts and removed once its work is on a ref.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Unsaved {
    pub mission: MissionId,
    pub run: RunId,
    /// The commit of the mission branch that `start` builds on.
    pub base: CommitId,
    pub start: CommitId,
    /// Whether the run goes on from this work. Otherwise it is only kept.
    pub resumable: bool,
}

pub(super) trait Note: Serialize + DeserializeOwned {
    const FILE: &str;
}

impl Note for Unsaved {
    const FILE: &str = "unsaved.json";
}

/// The patterns that its files were last kept by.
impl Note for Vec<String> {
    const FILE: &str = "caches.json";
}

/// The first of its ports.
impl Note for u16 {
    const FILE: &str = "port.json";
}

impl Place {
    /// Returns `None` unless the name of `worktree` is the lane prefix, a number and any suffix.
    pub fn from_worktree(worktree: PathBuf) -> Option<Self> {
        let name = worktree.file_name()?.to_str()?.strip_prefix(LANE_PREFIX)?;
        let number = name.split('-').next()?.parse().ok()?;
        let [own, job_directory] = ["notes", "jobs"].map(|kind| worktree.with_file_name(kind).join(name));
        Some(Self { number, own, job_directory, worktree })
    }

    /// For as long as the file is open, a person may be at work here.
    pub fn admit_visitor(&self) -> Result<File> {
        let visitor = open_lock(&self.own.join("visitor"))?;
        visitor.lock().context("could not enter a lane")?;
        Ok(visitor)
    }

    /// Returns the directory that holds copies of the small outputs of setup.
    pub fn get_backup_directory(&self) -> PathBuf {
        self.own.join("setup-outputs")
    }

    /// Returns the directory that holds the set of caches that is not in use.
    pub fn get_stash_directory(&self) -> PathBuf {
        self.own.join("caches")
    }

    pub fn is_visited(&self) -> bool {
        File::open(self.own.join("visitor")).is_ok_and(|file| file.try_lock_shared().is_err())
    }

    pub fn try_lock(&self) -> Result<Option<File>> {
        let lock = open_lock(&self.own.join("lock"))?;
        Ok(lock.try_lock().is_ok().then_some(lock))
    }

    pub fn holds_unsaved_work(&self) -> bool {
        self.own.join(Unsaved::FILE).exists()
    }

    pub fn read<T: Note>(&self) -> Option<T> {
        serde_json::from_slice(&fs::read(self.own.join(T::FILE)).ok()?).ok()
    }

    pub fn write<T: Note>(&self, note: &T) -> Result<()> {
        let path = self.own.join(T::FILE);
        replace_file(&path, &serde_json::to_vec(note).context(format_args!("could not write {}", path.display()))?)
    }

    pub fn remove<T: Note>(&self) -> Result<()> {
        let path = self.own.join(T::FILE);
        crate::process::crash_point();
        if path.exists() {
            fs::remove_file(&path).context(format_args!("could not remove {}", path.display()))
        } else {
            Ok(())
        }
    }
}
