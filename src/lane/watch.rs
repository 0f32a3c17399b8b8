//! Noticing the files that a job changes, while it works. It has a snapshot and an index of its own, so it takes
//! nothing from the sweep that the commit relies on.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use super::Lane;
use super::snapshot::{Depth, Snapshot};
use crate::git::{Repo, Worktree};
use crate::model::TreeId;

/// It names no more files than this.
const MOST_FILES: usize = 200;
/// A look is followed by a rest this many times as long.
const REST: u32 = 200;

pub struct Watch {
    repo: Arc<Repo>,
    root: PathBuf,
    start: TreeId,
    caches: Vec<String>,
    snapshot: Snapshot,
    onlooker: Option<Worktree>,
    named: BTreeSet<PathBuf>,
    rests_until: Instant,
}

impl Lane {
    /// Call before the job starts.
    pub fn watch(&self) -> Option<Watch> {
        let mut watch = Watch {
            repo: self.pool.repo.clone(),
            root: self.path().to_owned(),
            start: self.holds.clone()?,
            caches: self.get_kept_patterns(),
            snapshot: self.snapshot.clone().unwrap_or_else(|| Snapshot::new(self.path())),
            onlooker: None,
            named: BTreeSet::new(),
            rests_until: Instant::now(),
        };
        if self.snapshot.is_none() {
            watch.sweep();
        }
        Some(watch)
    }
}

impl Watch {
    pub fn is_rested(&self) -> bool {
        Instant::now() >= self.rests_until
    }

    /// The files that now differ from the start and are not ignored, each the first time that it does.
    pub fn look(&mut self) -> Vec<PathBuf> {
        if self.named.len() >= MOST_FILES {
            return Vec::new();
        }
        let started = Instant::now();
        let mut touched = self.sweep();
        self.rests_until = Instant::now() + started.elapsed() * REST;
        touched.iter_mut().for_each(|paths| paths.retain(|path| !self.named.contains(path)));
        let mut changed = self.changed_among(touched).unwrap_or_default();
        changed.retain(|path| self.named.len() < MOST_FILES && self.named.insert(path.clone()));
        changed
    }

    /// `None` if it lost track, as when a folder went while it was being read.
    fn sweep(&mut self) -> Option<Vec<PathBuf>> {
        let changes =
            self.snapshot.refresh(Depth::Files, &super::lane::cache_test(&self.repo, &self.start, &self.caches));
        changes.inspect_err(|_| self.snapshot = Snapshot::new(&self.root)).ok().map(|changes| changes.paths)
    }

    fn changed_among(&mut self, touched: Option<Vec<PathBuf>>) -> Option<Vec<PathBuf>> {
        if touched.as_ref().is_some_and(Vec::is_empty) {
            return None;
        }
        if self.onlooker.is_none() {
            self.onlooker = Worktree::onlooker(&self.repo, &self.root, &self.start).ok()?;
        }
        self.onlooker
            .as_ref()?
            .unstaged(touched.as_deref().filter(|paths| paths.len() <= Worktree::FEW), &self.caches)
            .ok()
    }
}
