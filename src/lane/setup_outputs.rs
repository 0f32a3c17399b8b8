//! What a setup command produced, and keeping it as setup left it.
//!
//! Small outputs are backed up beside the lane and restored by each reset. Large ones, such as `node_modules`, are
//! retained in place with a fingerprint; once a job changes one, setup must run again.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::files::{copy_file, is_beyond_symlink, list_directory, remove_path};
use crate::toolchain;

/// An ignored output with more entries than this, or more bytes than the next, is retained and not backed up.
const MAX_BACKUP_ENTRIES: usize = 500;
const MAX_BACKUP_BYTES: u64 = 32 << 20;

/// Paths are relative to the lane.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct SetupOutputs {
    pub retained: Vec<RetainedOutput>,
    /// The tracked files that setup deleted.
    deleted_files: BTreeSet<String>,
    has_backup: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct RetainedOutput {
    pub path: String,
    /// `None` for a cache that a server from setup may be writing to.
    fingerprint: Option<u64>,
    /// What setup itself wrote to scratch paths in it.
    scratch_entries: BTreeSet<PathBuf>,
}

/// Sorts the paths that setup wrote into backed-up and retained outputs.
pub(super) struct OutputCollector<'a> {
    pub lane: &'a Path,
    pub backup: &'a Path,
    /// Whether setup left a server running, under which no file may be replaced.
    pub has_servers: bool,
    /// Whether a path, which is a directory or not, matches `lanes.caches`.
    pub is_cache: &'a dyn Fn(&Path, bool) -> bool,
    pub is_ignored: &'a dyn Fn(&Path) -> bool,
}

/// What a scan does with an entry in a scratch path.
#[derive(Clone, Copy)]
enum ScratchPolicy<'a> {
    Record,
    DeleteExcept(&'a BTreeSet<PathBuf>),
}

#[derive(Default)]
struct Scan {
    fingerprint: u64,
    scratch_entries: BTreeSet<PathBuf>,
}

fn hash_entry(name: &Path, metadata: &Metadata) -> u64 {
    // Installing from a shared store into another lane updates the change time of a hard link.
    let change_time = (metadata.nlink() == 1).then(|| (metadata.ctime(), metadata.ctime_nsec()));
    let content = (metadata.ino(), metadata.len(), metadata.mtime(), metadata.mtime_nsec(), change_time);
    // Tools touch their empty lock files merely by running.
    let content = (!metadata.is_dir() && metadata.len() > 0).then_some(content);
    BuildHasherDefault::<DefaultHasher>::new().hash_one((name, metadata.mode(), content))
}

fn scan_tree(path: &Path, is_in_scratch: bool, policy: ScratchPolicy<'_>) -> Scan {
    let mut scan = Scan::default();
    let is_in_scratch = is_in_scratch || toolchain::is_scratch_path(path);
    match policy {
        _ if toolchain::is_bytecode_cache(path) => return scan,
        ScratchPolicy::Record if is_in_scratch => _ = scan.scratch_entries.insert(path.to_owned()),
        ScratchPolicy::DeleteExcept(kept) if is_in_scratch && !kept.contains(path) => _ = remove_path(path),
        _ => {}
    }
    let Ok(metadata) = path.symlink_metadata() else { return scan };
    scan.fingerprint = hash_entry(path, &metadata);
    if metadata.is_dir() {
        let entries: Vec<PathBuf> = list_directory(path).collect();
        for inner in entries.par_iter().map(|entry| scan_tree(entry, is_in_scratch, policy)).collect::<Vec<_>>() {
            scan.fingerprint = scan.fingerprint.wrapping_add(inner.fingerprint);
            scan.scratch_entries.extend(inner.scratch_entries);
        }
    }
    scan
}

fn exceeds_backup_limits(path: &Path) -> bool {
    let mut pending = vec![path.to_owned()];
    let mut entry_count = 0;
    let mut byte_count = 0;
    while let Some(path) = pending.pop() {
        let Ok(metadata) = path.symlink_metadata() else { continue };
        entry_count += 1;
        byte_count += metadata.len();
        if entry_count > MAX_BACKUP_ENTRIES || byte_count > MAX_BACKUP_BYTES {
            return true;
        }
        if metadata.is_dir() {
            pending.extend(list_directory(&path));
        }
    }
    false
}

impl RetainedOutput {
    pub fn record(lane: &Path, path: &str) -> Self {
        let scan = scan_tree(&lane.join(path), false, ScratchPolicy::Record);
        Self { path: path.to_owned(), fingerprint: Some(scan.fingerprint), scratch_entries: scan.scratch_entries }
    }
}

impl OutputCollector<'_> {
    /// `always_backed_up` are tracked files and paths in submodules, which a reset cannot leave in place.
    pub fn collect_outputs(&self, untracked: &[PathBuf], always_backed_up: &[PathBuf]) -> io::Result<SetupOutputs> {
        remove_path(self.backup)?;
        let mut outputs = SetupOutputs::default();
        for path in untracked {
            self.add_path(path, true, &mut outputs)?;
        }
        for path in always_backed_up {
            if self.lane.join(path).symlink_metadata().is_ok() {
                self.add_path(path, false, &mut outputs)?;
            } else {
                outputs.deleted_files.insert(path.to_string_lossy().into_owned());
            }
        }
        Ok(outputs)
    }

    fn add_path(&self, path: &Path, can_retain: bool, outputs: &mut SetupOutputs) -> io::Result<()> {
        let source = self.lane.join(path);
        let file_type = source.symlink_metadata()?.file_type();
        let is_special = !file_type.is_dir() && !file_type.is_file() && !file_type.is_symlink();
        if let Some(name) = path.to_str().filter(|_| can_retain) {
            let is_dependency_directory = toolchain::is_dependency_directory(path);
            if !is_dependency_directory && (self.is_cache)(path, file_type.is_dir()) {
                if self.has_servers {
                    let scratch_entries = BTreeSet::new();
                    outputs.retained.push(RetainedOutput { path: name.to_owned(), fingerprint: None, scratch_entries });
                }
                return Ok(());
            }
            // A retained output is never committed, so a job must not be able to put work into one.
            let is_unfit_for_backup = || self.has_servers || exceeds_backup_limits(&source);
            if is_dependency_directory || is_special || is_unfit_for_backup() && (self.is_ignored)(path) {
                outputs.retained.push(RetainedOutput::record(self.lane, name));
                return Ok(());
            }
        }
        let target = self.backup.join(path);
        outputs.has_backup = true;
        if file_type.is_dir() {
            fs::create_dir_all(&target)?;
            for entry in fs::read_dir(&source)? {
                self.add_path(&path.join(entry?.file_name()), can_retain, outputs)?;
            }
        } else if !is_special {
            fs::create_dir_all(target.parent().expect("the target is inside the backup"))?;
            copy_file(&source, &target)?;
        }
        Ok(())
    }
}

impl SetupOutputs {
    pub fn from_retained(output: RetainedOutput) -> Self {
        Self { retained: vec![output], ..Self::default() }
    }

    /// Returns whether setup produced nothing but the retained output `path`.
    pub fn is_only(&self, path: &str) -> bool {
        !self.has_backup && self.deleted_files.is_empty() && matches!(&self.retained[..], [only] if only.path == path)
    }

    /// Returns whether setup wrote or deleted `path`.
    pub fn contains_path(&self, backup: &Path, path: &Path) -> bool {
        self.retained.iter().any(|output| path.starts_with(&output.path))
            || self.deleted_files.contains(&*path.to_string_lossy())
            || self.has_backup && backup.join(path).symlink_metadata().is_ok()
    }

    /// Deletes what jobs left in scratch paths, and returns whether every output can still be made as setup left it.
    pub fn verify_outputs(&self, lane: &Path, backup: &Path) -> bool {
        let is_intact = |output: &RetainedOutput| {
            let policy = ScratchPolicy::DeleteExcept(&output.scratch_entries);
            !is_beyond_symlink(lane, output.path.as_ref())
                && (output.fingerprint)
                    .is_none_or(|expected| scan_tree(&lane.join(&output.path), false, policy).fingerprint == expected)
        };
        (!self.has_backup || backup.exists()) && self.retained.iter().all(is_intact)
    }

    /// Returns whether the file `path` is as setup left it, and so is no part of a step's work.
    pub fn is_unchanged(&self, lane: &Path, backup: &Path, path: &Path) -> bool {
        let read_entry = |root: &Path| {
            let path = root.join(path);
            let mode = path.symlink_metadata().ok().filter(|metadata| metadata.is_file()).map(|file| file.mode());
            (fs::read_link(&path).ok(), mode, mode.and_then(|_| fs::read(&path).ok()))
        };
        self.contains_path(backup, path) && read_entry(lane) == read_entry(backup)
    }

    /// Writes the backed-up outputs into the lane.
    pub fn restore_backup(&self, lane: &Path, backup: &Path) -> io::Result<()> {
        for path in self.deleted_files.iter().filter(|path| !is_beyond_symlink(lane, path.as_ref())) {
            remove_path(&lane.join(path))?;
        }
        if self.has_backup && backup.exists() { restore_directory(backup, lane) } else { Ok(()) }
    }
}

fn restore_directory(source: &Path, target: &Path) -> io::Result<()> {
    // A link that has replaced the directory could lead out of the lane.
    if !target.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
        remove_path(target)?;
        fs::create_dir(target)?;
    }
    for entry in fs::read_dir(source)? {
        let entry = entry?;
        let restore = if entry.file_type()?.is_dir() { restore_directory } else { copy_file };
        restore(&entry.path(), &target.join(entry.file_name()))?;
    }
    Ok(())
}
