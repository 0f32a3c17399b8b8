//! Starting a cold lane from a copy of another's cache.
//!
//! Most caches cannot be moved: a virtual environment that was copied would test the other lane's code. These two can.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;
use parking_lot::{Mutex, MutexGuard};
use serde::Serialize;

use super::caches::changes_build_script;
use super::setup::SetupKey;
use super::setup_outputs::{RetainedOutput, SetupOutputs};
use super::{CacheOwner, Lane, Lanes, Pool};
use crate::error::{Context, Result};
use crate::files::copy_tree;
use crate::model::{CommitId, LaneSettings, TreeId};
use crate::process::Control;
use crate::process::lock::{open_lock, wait_until};
use crate::store::replace_file;
use crate::toolchain;

/// Written last and removed first, so a seed that has it is whole.
const MADE: &str = "made.json";

#[derive(Clone, Copy, PartialEq)]
pub enum Seed {
    /// Cargo finds out for itself what is still good, by the times of the sources.
    Cargo,
    /// Good while setup would produce the same, if nothing in it names the lane.
    Node,
}

/// Whether this runner has yet to try for a seed of each kind.
#[derive(Default)]
pub(super) struct Pioneers([Mutex<bool>; 2]);

impl Seed {
    fn folder(self) -> &'static str {
        match self {
            Self::Cargo => "target",
            Self::Node => "node_modules",
        }
    }

    fn suits(self, settings: &LaneSettings) -> bool {
        match self {
            Self::Cargo => settings.caches().iter().any(|cache| cache.trim_matches('/') == self.folder()),
            Self::Node => settings.get_setup().is_some_and(|command| toolchain::is_plain_install(command, "{}")),
        }
    }
}

impl Lanes {
    /// The first to ask holds the rest up until it lets go, so that one lane builds and the others copy.
    pub fn pioneer(&self, seed: Seed, settings: &LaneSettings, control: &Control) -> Option<MutexGuard<'_, bool>> {
        let mut turn = None;
        let is_needed =
            || seed.suits(settings) && !self.pool.root.join("seeds").join(seed.folder()).join(MADE).exists();
        wait_until(std::time::Duration::MAX, || {
            turn = self.pioneers.0[seed as usize].try_lock();
            turn.is_some() || control.is_cancelled() || !is_needed()
        });
        turn.take_if(|was_tried| is_needed() && !std::mem::replace(was_tried, true))
    }

    pub(super) fn remove_seeds(&self) -> Result<()> {
        [Seed::Cargo, Seed::Node]
            .into_iter()
            .try_for_each(|seed| self.pool.seed(seed, File::lock).map(|(place, _lock)| discard(&place)))
    }
}

impl Pool {
    /// Where the seed is, and a lock that keeps it there.
    fn seed(&self, seed: Seed, lock: fn(&File) -> std::io::Result<()>) -> Result<(PathBuf, File)> {
        let file = open_lock(&self.root.join("seeding"))?;
        lock(&file).context("could not wait for a cache to be copied")?;
        Ok((self.root.join("seeds").join(seed.folder()), file))
    }
}

impl Lane {
    /// Returns whether setup does nothing but fill `node_modules`, so that a copy of that stands for it.
    pub(super) fn is_plain_install(&self, settings: &LaneSettings) -> bool {
        let package = fs::read_to_string(self.path().join("package.json")).ok();
        settings
            .get_setup()
            .zip(package)
            .is_some_and(|(command, package)| toolchain::is_plain_install(command, &package))
    }

    /// Returns the key of the Node seed in `directory`, if setup would produce the same in this lane.
    fn read_seed_key(&self, directory: &Path, settings: &LaneSettings) -> Option<SetupKey> {
        let key: SetupKey = serde_json::from_slice(&fs::read(directory.join(MADE)).ok()?).ok()?;
        let is_output = |path: &Path| path.starts_with(Seed::Node.folder());
        let is_current = self.is_same_configuration(&key, settings).ok()?
            && key.matches_tree(&self.pool.repo, self.holds.as_ref()?, &is_output);
        is_current.then_some(key)
    }

    /// Copies the seed in `directory` to beside the lane, and returns the copy. A partial cache must never be in a lane.
    fn stage_seed(&self, seed: Seed, directory: &Path) -> Option<PathBuf> {
        let staged = self.place.own.join("arriving");
        let _ = fs::remove_dir_all(&staged);
        copy_tree(&directory.join(seed.folder()), &staged).then_some(staged)
    }

    fn can_take_seed(&self, seed: Seed, settings: &LaneSettings) -> bool {
        // A submodule's files would not be written again.
        let exists = |name: &str| self.path().join(name).symlink_metadata().is_ok();
        seed.suits(settings) && !exists(seed.folder()) && !exists(".gitmodules")
    }

    /// Gives the lane a copy of another's `target`, if it has none. The lane holds `commit`, before and after.
    pub fn take_cargo_seed(&mut self, commit: &CommitId, settings: &LaneSettings, owner: CacheOwner) -> Result<()> {
        if !self.can_take_seed(Seed::Cargo, settings) {
            return Ok(());
        }
        let (directory, _lock) = self.pool.seed(Seed::Cargo, File::lock_shared)?;
        let tree = self.get_tree()?;
        let seed_tree = read_seed_tree(&directory).filter(|old| !changes_build_script(&self.pool.repo, old, &tree));
        let Some(staged) = seed_tree.and_then(|_| self.stage_seed(Seed::Cargo, &directory)) else { return Ok(()) };
        // Every file is written again, so that each is newer than whatever was built from another version of it.
        self.snapshot = None;
        self.worktree.discard_saved_index();
        self.reset(commit, settings.caches(), owner)?;
        let _ = fs::rename(&staged, self.path().join(Seed::Cargo.folder()));
        self.snapshot = None;
        self.reset(commit, settings.caches(), owner)
    }

    /// Sets the lane up with a copy of another's `node_modules`. Returns false if there is none for its tree.
    pub fn take_node_seed(&mut self, settings: &LaneSettings) -> Result<bool> {
        if !self.can_take_seed(Seed::Node, settings) {
            return Ok(false);
        }
        let (directory, _lock) = self.pool.seed(Seed::Node, File::lock_shared)?;
        let Some(key) = self.read_seed_key(&directory, settings) else { return Ok(false) };
        let Some(staged) = self.stage_seed(Seed::Node, &directory) else { return Ok(false) };
        if fs::rename(&staged, self.path().join(Seed::Node.folder())).is_err() {
            return Ok(false);
        }
        let output = RetainedOutput::record(self.path(), Seed::Node.folder());
        self.record_setup(key, SetupOutputs::from_retained(output)).map(|()| true)
    }

    /// Replaces the seed with a copy of the lane's own directory, unless `is_current` accepts the seed's directory.
    fn store_seed(&self, seed: Seed, key: &impl Serialize, is_current: &dyn Fn(&Path) -> bool) -> Option<()> {
        self.pool.seed(seed, File::lock_shared).ok().filter(|(directory, _)| !is_current(directory))?;
        let (directory, _lock) =
            self.pool.seed(seed, File::lock).ok().filter(|(directory, _)| !is_current(directory))?;
        discard(&directory);
        fs::create_dir_all(&directory).ok()?;
        copy_tree(&self.path().join(seed.folder()), &directory.join(seed.folder())).then_some(())?;
        replace_file(&directory.join(MADE), &serde_json::to_vec(key).ok()?).ok()
    }

    /// Keeps a copy of what checks have built, unless there is one for these manifests. Without one, lanes are only slower.
    pub fn leave_cargo_seed(&self, settings: &LaneSettings) -> Option<()> {
        let is_built = self.path().join(Seed::Cargo.folder()).join("CACHEDIR.TAG").exists();
        let tree = self.holds.as_ref().filter(|_| is_built && Seed::Cargo.suits(settings))?;
        let is_current = |directory: &Path| {
            let differences =
                read_seed_tree(directory).and_then(|old| self.pool.repo.diff_trees(Some(&old), tree).ok());
            let is_relevant = |path: &Path| toolchain::is_manifest(path) || toolchain::is_build_script(path);
            differences.is_some_and(|files| !files.iter().any(|file| is_relevant(&file.path)))
        };
        self.store_seed(Seed::Cargo, tree, &is_current)
    }

    /// Keeps a copy of what setup has just installed, if another lane can use it.
    pub fn leave_node_seed(&self, settings: &LaneSettings) -> Option<()> {
        let record = self.setup.as_ref().filter(|record| record.outputs.is_only(Seed::Node.folder()))?;
        let lane_path = AhoCorasick::new([self.path().as_os_str().as_bytes()]).ok()?;
        if !self.is_plain_install(settings) || mentions(&self.path().join(Seed::Node.folder()), &lane_path).ok()? {
            return None;
        }
        self.store_seed(Seed::Node, &record.key, &|directory| self.read_seed_key(directory, settings).is_some())
    }
}

/// Returns the tree that the Cargo seed in `directory` was built from.
fn read_seed_tree(directory: &Path) -> Option<TreeId> {
    serde_json::from_slice(&fs::read(directory.join(MADE)).ok()?).ok()
}

fn discard(place: &Path) {
    let _ = (fs::remove_file(place.join(MADE)), fs::remove_dir_all(place));
}

fn mentions(path: &Path, words: &AhoCorasick) -> std::io::Result<bool> {
    Ok(match path.symlink_metadata()?.file_type() {
        kind if kind.is_symlink() => words.is_match(fs::read_link(path)?.as_os_str().as_bytes()),
        kind if kind.is_file() => words.stream_find_iter(File::open(path)?).next().transpose()?.is_some(),
        _ => fs::read_dir(path)?
            .try_fold(false, |found, entry| Ok::<_, std::io::Error>(found || mentions(&entry?.path(), words)?))?,
    })
}
