//! What a lane's files looked like when the runner last saw them.
//!
//! Git needs several sweeps over a worktree to clean it and to commit it. One sweep here says
//! whether a job changed anything and where, so git can be skipped or pointed at those paths.
//! It goes by each file's change time, which a program cannot set.

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rayon::prelude::*;
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Stat, fstat, open, statat};

/// Below this many, handing folders to other threads costs more than it saves.
const FOLDERS_PER_THREAD: usize = 32;

/// A hash of a file's inode, size, mode and times.
pub(super) type Stamp = u64;

#[derive(Clone)]
pub(super) struct Snapshot {
    root: PathBuf,
    /// By path from the root, so a folder comes just before all that it holds.
    folders: BTreeMap<PathBuf, Folder>,
}

#[derive(Clone, Default)]
struct Folder {
    stamp: Stamp,
    /// The names of everything but folders, each ending in NUL. One block keeps a large lane small.
    names: Vec<u8>,
    stamps: Vec<Stamp>,
    subfolders: Vec<PathBuf>,
    caches: Vec<PathBuf>,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Changes {
    /// Files and links that were added, changed or removed.
    pub paths: Vec<PathBuf>,
    /// Whether a folder was left empty, which no commit can hold.
    pub empty_folder: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    /// Enough after git, which replaces a file and never writes into it.
    Folders,
    Files,
}

fn stamp(stat: &Stat) -> Stamp {
    let facts =
        (stat.st_ino, stat.st_size, stat.st_mode, stat.st_ctime, stat.st_ctime_nsec, stat.st_mtime, stat.st_mtime_nsec);
    BuildHasherDefault::<DefaultHasher>::new().hash_one(facts)
}

pub(super) fn stamp_of(path: &Path) -> Option<Stamp> {
    rustix::fs::lstat(path).ok().map(|stat| stamp(&stat))
}

/// Waits for the file system's clock to move on, so that any later write gets a new change time.
/// False if that clock is too coarse to wait for, and so to trust.
pub(super) fn outlast_the_clock_tick(probe: &Path) -> bool {
    let Ok(file) = std::fs::File::options().create(true).truncate(false).write(true).open(probe) else { return false };
    let touch = || {
        file.set_modified(std::time::SystemTime::UNIX_EPOCH).ok()?;
        fstat(&file).ok().map(|stat| (stat.st_ctime, stat.st_ctime_nsec))
    };
    let first = touch();
    (0..40).any(|round| {
        std::thread::sleep(Duration::from_micros(500) * round.min(1));
        touch() != first
    })
}

impl Folder {
    fn files(&self) -> impl Iterator<Item = (&CStr, Stamp)> {
        let names =
            self.names.split_inclusive(|&byte| byte == 0).filter_map(|name| CStr::from_bytes_with_nul(name).ok());
        names.zip(self.stamps.iter().copied())
    }

    fn is_intact(&self, path: &Path, depth: Depth) -> bool {
        if depth == Depth::Folders {
            return stamp_of(path) == Some(self.stamp);
        }
        let Ok(folder) = open_folder(path) else { return false };
        let is_same =
            |(name, old)| statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW).is_ok_and(|stat| stamp(&stat) == old);
        fstat(&folder).is_ok_and(|stat| stamp(&stat) == self.stamp) && self.files().all(is_same)
    }
}

fn open_folder(path: &Path) -> io::Result<OwnedFd> {
    Ok(open(path, OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?)
}

fn join(folder: &Path, name: &CStr) -> PathBuf {
    folder.join(OsStr::from_bytes(name.to_bytes()))
}

impl Snapshot {
    /// One that has seen nothing yet.
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), folders: BTreeMap::from([(PathBuf::new(), Folder::default())]) }
    }

    /// What it does not look into.
    pub fn caches(&self) -> impl Iterator<Item = &PathBuf> {
        self.folders.values().flat_map(|folder| &folder.caches)
    }

    /// Looks again, and says what changed. After an error the snapshot is of no more use.
    pub fn refresh(&mut self, depth: Depth, is_cache: &dyn Fn(&Path, bool) -> bool) -> io::Result<Changes> {
        let mut changes = Changes::default();
        for path in self.stale_folders(depth) {
            if self.folders.contains_key(&path) {
                self.rescan(path, is_cache, &mut changes)?;
            }
        }
        Ok(changes)
    }

    fn stale_folders(&self, depth: Depth) -> Vec<PathBuf> {
        let folders: Vec<_> = self.folders.iter().collect();
        let folders = folders.into_par_iter().with_min_len(FOLDERS_PER_THREAD);
        let stale = folders.filter(|(path, folder)| !folder.is_intact(&self.root.join(path), depth));
        stale.map(|(path, _)| path.clone()).collect()
    }

    fn rescan(
        &mut self,
        path: PathBuf,
        is_cache: &dyn Fn(&Path, bool) -> bool,
        changes: &mut Changes,
    ) -> io::Result<()> {
        let new = self.scan(&path, is_cache)?;
        let old = self.folders.remove(&path).unwrap_or_default();
        let mut before: BTreeMap<&CStr, Stamp> = old.files().collect();
        changes.paths.extend(
            new.files().filter(|(name, stamp)| before.remove(name) != Some(*stamp)).map(|(name, _)| join(&path, name)),
        );
        changes.paths.extend(before.into_keys().map(|name| join(&path, name)));
        changes.empty_folder |= new.stamps.is_empty() && new.subfolders.is_empty() && new.caches.is_empty();
        for gone in old.subfolders.iter().filter(|folder| new.subfolders.binary_search(folder).is_err()) {
            self.forget(gone, changes);
        }
        let added: Vec<PathBuf> =
            new.subfolders.iter().filter(|folder| !self.folders.contains_key(*folder)).cloned().collect();
        self.folders.insert(path, new);
        added.into_iter().try_for_each(|folder| self.rescan(folder, is_cache, changes))
    }

    fn scan(&self, path: &Path, is_cache: &dyn Fn(&Path, bool) -> bool) -> io::Result<Folder> {
        let handle = open_folder(&self.root.join(path))?;
        let mut folder = Folder { stamp: stamp(&fstat(&handle)?), ..Folder::default() };
        for entry in Dir::read_from(&handle)? {
            let entry = entry?;
            let name = entry.file_name();
            // The runner rewrites the `.git` file before and after each command.
            if name == c"." || name == c".." || name == c".git" && path.as_os_str().is_empty() {
                continue;
            }
            let stat = statat(&handle, name, AtFlags::SYMLINK_NOFOLLOW)?;
            let (inner, is_folder) = (join(path, name), FileType::from_raw_mode(stat.st_mode) == FileType::Directory);
            if is_cache(&inner, is_folder) {
                folder.caches.push(inner);
            } else if is_folder {
                folder.subfolders.push(inner);
            } else {
                folder.names.extend_from_slice(name.to_bytes_with_nul());
                folder.stamps.push(stamp(&stat));
            }
        }
        folder.subfolders.sort();
        Ok(folder)
    }

    fn forget(&mut self, path: &Path, changes: &mut Changes) {
        if let Some(folder) = self.folders.remove(path) {
            changes.paths.extend(folder.files().map(|(name, _)| join(path, name)));
            folder.subfolders.iter().for_each(|inner| self.forget(inner, changes));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::process;

    /// The paths that a sweep reports after the script, and whether it saw an empty folder.
    fn after(script: &str) -> (Vec<String>, bool) {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().join("lane");
        std::fs::create_dir(&root).unwrap();
        let sh = |script| {
            assert!(process::attend(process::command("sh").args(["-ec", script]).current_dir(&root)).unwrap().success())
        };
        let is_cache = |path: &Path, _| path == "target";
        sh("mkdir -p a/b c target; echo 1 > a/b/f; echo 2 > c/f; echo 3 > top");
        let mut snapshot = Snapshot::new(&root);
        snapshot.refresh(Depth::Files, &is_cache).unwrap();
        assert!(outlast_the_clock_tick(&scratch.path().join("probe")));
        sh(script);
        let mut changes = snapshot.refresh(Depth::Files, &is_cache).unwrap();
        assert_eq!(snapshot.refresh(Depth::Files, &is_cache).unwrap(), Changes::default());
        changes.paths.sort();
        (changes.paths.iter().map(|path| path.display().to_string()).collect(), changes.empty_folder)
    }

    #[test]
    fn every_kind_of_change_is_seen() {
        for (script, paths) in [
            ("cat top > target/built", &[][..]),
            ("cp -p top ../old; echo 4 > top; touch -r ../old top", &["top"]),
            ("ln a/b/f ../link; echo 9 > ../link", &["a/b/f"]),
            ("chmod +x c/f", &["c/f"]),
            ("rm -r a", &["a/b/f"]),
            ("mkdir -p n/m; touch n/m/new", &["n/m/new"]),
            ("mv c x; mv a/b c; mv x a/b", &["a/b/f", "c/f"]),
            ("rm -r a; ln -s c a", &["a", "a/b/f"]),
            ("rm top; mkdir top; touch top/f", &["top", "top/f"]),
        ] {
            assert_eq!(after(script), (paths.iter().map(|path| path.to_string()).collect(), false), "{script}");
        }
        assert_eq!(after("mkdir -p n/m"), (vec![], true));
    }
}
