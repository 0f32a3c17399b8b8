//! What this clone keeps beside the record, in plain files.

use std::path::PathBuf;

use crate::error::{Context, Result};
use crate::git::Repo;
use crate::model::MissionId;

/// Where this clone keeps what is not part of the record: caches, locks and the current mission.
pub fn local_dir(repo: &Repo) -> PathBuf {
    repo.common_dir().join("git-mission")
}

/// The mission last created or switched to.
pub fn current(repo: &Repo) -> Option<MissionId> {
    std::fs::read_to_string(local_dir(repo).join("current")).ok()?.trim().parse().ok()
}

pub fn set_current(repo: &Repo, id: &MissionId) -> Result<()> {
    replace_file(&local_dir(repo).join("current"), format!("{id}\n").as_bytes())
}

/// Writes a file so that a reader, or a crash, finds either the old content or the new.
pub fn replace_file(path: &std::path::Path, content: &[u8]) -> Result<()> {
    let folder = path.parent().expect("our files are never at the root");
    let write = || -> std::io::Result<()> {
        std::fs::create_dir_all(folder)?;
        crate::files::write_atomically(path, content)
    };
    crate::process::crash_point();
    write().context(format_args!("could not write {}", path.display()))
}
