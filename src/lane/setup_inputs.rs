//! Which committed files a setup command depends on.
//!
//! Setup can derive its output from any file, as a `postinstall` script does from a schema. Running it again for every
//! commit would be slow, so its reads are traced. Access times need no privilege and no support from the command.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_OMIT, utimensat};
use serde::{Deserialize, Serialize};

use crate::files::{ChangeTime, get_change_time};
use crate::git::Difference;
use crate::model::text::contains_word;
use crate::toolchain;

/// A setup that reads more files or directories than this is taken to depend on all of them.
const MAX_TRACED_FILES: usize = 2000;

/// What one run of setup read. Paths are relative to the lane.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum SetupInputs {
    Traced {
        files: BTreeSet<String>,
        listed_directories: BTreeSet<String>,
    },
    /// It read too many files, or the file system keeps no access times.
    All,
}

/// A trace in progress.
pub(super) struct ReadTrace {
    root: PathBuf,
    files: Vec<PathBuf>,
    directories: Vec<PathBuf>,
    index: PathBuf,
    start_time: Option<ChangeTime>,
}

/// Makes the access time older than the modification time, so that even under `relatime` the next read updates it.
fn clear_access_time(path: &Path) -> bool {
    let times = Timestamps {
        last_access: Timespec { tv_sec: 0, tv_nsec: 0 },
        last_modification: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
    };
    utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW).is_ok()
}

fn was_accessed(path: &Path) -> bool {
    !path.symlink_metadata().is_ok_and(|metadata| metadata.atime() == 0)
}

/// Returns whether reading a file, and listing `directory`, update their access times.
fn has_access_times(directory: &Path) -> bool {
    let file = directory.join("access-probe");
    let is_cleared = fs::write(&file, "probe").is_ok() && clear_access_time(&file) && clear_access_time(directory);
    let is_read = fs::read(&file).is_ok() && fs::read_dir(directory).is_ok_and(|entries| entries.count() > 0);
    is_cleared && is_read && was_accessed(&file) && was_accessed(directory)
}

impl ReadTrace {
    /// Starts tracing `files`, which are relative to `root`, and git's `index`.
    /// `probe_directory` must be on the same file system.
    ///
    /// This updates the change time of every file.
    pub fn start(root: &Path, files: Vec<PathBuf>, index: PathBuf, probe_directory: &Path) -> Option<Self> {
        if !has_access_times(probe_directory) {
            return None;
        }
        let directories: BTreeSet<&Path> = files.iter().flat_map(|file| file.ancestors().skip(1)).collect();
        let directories: Vec<PathBuf> = directories.into_iter().map(Path::to_owned).collect();
        // A path that cannot be cleared keeps its access time, and so counts as read.
        files.par_iter().chain(&directories).for_each(|path| _ = clear_access_time(&root.join(path)));
        clear_access_time(&index);
        clear_access_time(probe_directory);
        Some(Self { root: root.to_owned(), files, directories, index, start_time: get_change_time(probe_directory) })
    }

    pub fn finish(self) -> SetupInputs {
        let select_paths = |paths: &[PathBuf], is_selected: &(dyn Fn(&Path) -> bool + Sync)| -> BTreeSet<String> {
            let selected = paths.par_iter().filter(|path| is_selected(&self.root.join(path)));
            selected.map(|path| path.to_string_lossy().into_owned()).collect()
        };
        // A file that setup overwrote with the same content, or made a link to, counts too.
        let files = select_paths(&self.files, &|path| was_accessed(path) || get_change_time(path) > self.start_time);
        // `git ls-files` lists every directory through the index.
        let is_index_read = was_accessed(&self.index);
        let listed_directories = select_paths(&self.directories, &|path| is_index_read || was_accessed(path));
        if files.len().max(listed_directories.len()) > MAX_TRACED_FILES {
            return SetupInputs::All;
        }
        SetupInputs::Traced { files, listed_directories }
    }
}

impl SetupInputs {
    /// For a setup whose result is known not to depend on which files the root directory has.
    pub fn discard_root_listing(&mut self) {
        if let Self::Traced { listed_directories, .. } = self {
            listed_directories.remove("");
        }
    }

    /// Returns whether setup read any tracked file.
    pub fn has_files(&self) -> bool {
        !matches!(self, Self::Traced { files, .. } if files.is_empty())
    }

    /// Returns whether `differences` could change what `command` produces.
    ///
    /// `read_file` returns the text of a file, and `has_path` whether a path exists, both before the change.
    pub fn is_affected_by(
        &self,
        differences: &[Difference],
        command: &str,
        read_file: &dyn Fn(&str) -> Option<String>,
        has_path: &dyn Fn(&Path) -> bool,
    ) -> bool {
        let Self::Traced { files, listed_directories } = self else { return !differences.is_empty() };
        let texts = std::cell::LazyCell::new(|| files.iter().filter_map(|file| read_file(file)).collect::<Vec<_>>());
        // A test for existence leaves no trace, so a path counts if the command or a file that it read names it.
        let is_named = |path: &Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            contains_word(command, &name) || texts.iter().any(|text| contains_word(text, &name))
        };
        differences.iter().any(|Difference { path, old, new }| {
            let is_submodule = old.iter().chain(new).any(|entry| !entry.is_a_file());
            let is_read = files.contains(&*path.to_string_lossy());
            if is_read || is_submodule || toolchain::is_manifest(path) || path.ends_with(".gitattributes") {
                return true;
            }
            if old.is_some() && new.is_some() {
                // The command may copy it by cloning, which is no read.
                return contains_word(command, &path.to_string_lossy());
            }
            let is_in_old_directory = |entry: &&Path| entry.parent().is_some_and(has_path);
            let entry = path.ancestors().find(is_in_old_directory).unwrap_or(path);
            let directory = entry.parent().unwrap_or(entry).to_string_lossy();
            listed_directories.contains(&*directory) || is_named(path) || is_named(entry)
        })
    }
}
