//! Seeding the caches that a repository's jobs share from the user's own, which no job can write to.
//!
//! Seeding only saves downloads, so a failure is ignored.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use super::home::create_parent_directory;
use super::{Isolation, Job};
use crate::files::{copy_tree, get_change_time, list_directory, read_regular_file};
use crate::toolchain::{HomeEntry, list_home_entries, matches_name};

impl Isolation {
    pub(super) fn seed_caches(&self, job: &Job<'_>) {
        // It is held throughout, so that no other job starts with half of what is being seeded.
        let mut seeded = self.seeded.lock();
        let is_first = seeded.insert(job.cache_directory.display().to_string());
        for entry in list_home_entries() {
            match entry {
                HomeEntry::InstalledVersions(path, depth) if is_first => {
                    self.link_versions(job.cache_directory, path.as_ref(), depth);
                }
                HomeEntry::PinnedDownloads(name, list_downloads) => {
                    let lock_file = job.lane.join(job.project_directory).join(name);
                    let Some(change_time) = get_change_time(&lock_file) else { continue };
                    if seeded.insert(format!("{} {change_time:?}", lock_file.display())) {
                        let content = read_regular_file(&lock_file).unwrap_or_default();
                        for pattern in list_downloads(&String::from_utf8_lossy(&content)) {
                            for path in self.expand_pattern(pattern.as_ref()) {
                                let _ = self.copy_download(job.cache_directory, &path);
                            }
                        }
                    }
                }
                _ => {}
            }
        }
    }

    /// Links to each of the user's directories that is `depth` levels below `path`, and removes links to deleted ones.
    fn link_versions(&self, cache_directory: &Path, path: &Path, depth: usize) {
        let source = self.user.locate_path(path);
        if depth == 0 {
            let _ = create_parent_directory(cache_directory, path)
                .and_then(|link| std::os::unix::fs::symlink(source, link));
            return;
        }
        for entry in list_directory(&cache_directory.join(path)) {
            if fs::read_link(&entry).is_ok_and(|target| target.starts_with(&source) && !target.exists()) {
                let _ = fs::remove_file(entry);
            }
        }
        for directory in list_directory(&source).filter(|entry| entry.is_dir()) {
            if let Some(name) = directory.file_name().filter(|name| !name.as_encoded_bytes().starts_with(b".")) {
                self.link_versions(cache_directory, &path.join(name), depth - 1);
            }
        }
    }

    /// Returns the paths from the home that match `pattern`. A job may have written the lock file that it comes from.
    fn expand_pattern(&self, pattern: &Path) -> Vec<PathBuf> {
        let mut paths = vec![PathBuf::new()];
        for component in pattern.components() {
            let Component::Normal(name) = component else { return Vec::new() };
            let name = name.to_string_lossy();
            let list_matches = |path: &PathBuf| {
                if !name.contains('*') {
                    return vec![path.join(&*name)];
                }
                let names = list_directory(&self.user.locate_path(path))
                    .filter_map(|entry| entry.file_name().map(PathBuf::from));
                names
                    .filter(|found| matches_name(&name, &found.to_string_lossy()))
                    .map(|found| path.join(found))
                    .collect()
            };
            paths = paths.iter().flat_map(list_matches).collect();
        }
        paths
    }

    fn copy_download(&self, cache_directory: &Path, path: &Path) -> io::Result<()> {
        let source = self.user.locate_path(path);
        if cache_directory.join(path).symlink_metadata().is_ok() || !source.exists() {
            return Ok(());
        }
        let target = create_parent_directory(cache_directory, path)?;
        // Another job's tool may look at any moment, and must not find part of it.
        let staging_directory = tempfile::tempdir_in(cache_directory.parent().unwrap_or(cache_directory))?;
        let staged = staging_directory.path().join("download");
        if source.is_dir() {
            copy_tree(&source, &staged);
        } else {
            fs::copy(&source, &staged)?;
        }
        fs::rename(staged, target)
    }
}
