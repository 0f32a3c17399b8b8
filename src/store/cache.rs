//! Answers that are slow to work out, kept in files that may be deleted or damaged at any moment.
//!
//! Each value carries the commit ids that it was worked out from, and its reader compares them.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{local_dir, replace_file};
use crate::git::Repo;
use crate::model::MissionId;

/// Another version may give the same JSON another meaning, so each has its own checksum.
fn checksum(json: &[u8]) -> String {
    format!("{} {} {}", env!("CARGO_PKG_VERSION"), json.len(), crc32fast::hash(json))
}

pub fn read<T: DeserializeOwned>(repo: &Repo, name: &str) -> Option<T> {
    let bytes = std::fs::read(local_dir(repo).join("cache").join(name)).ok()?;
    let (first_line, json) = bytes.split_at(bytes.iter().position(|&byte| byte == b'\n')?);
    (first_line == checksum(&json[1..]).as_bytes()).then(|| serde_json::from_slice(json).ok())?
}

pub fn clear(repo: &Repo) {
    let _ = std::fs::remove_dir_all(local_dir(repo).join("cache"));
}

/// Removes all that may hold a deleted mission's text. What the others need to be listed quickly stays.
pub fn forget(repo: &Repo, id: &MissionId) {
    let folder = local_dir(repo).join("cache");
    let _ = (std::fs::remove_file(folder.join(name_of(id))), std::fs::remove_dir_all(folder.join("passed")));
}

pub(super) fn name_of(id: &MissionId) -> String {
    format!("missions/{id}")
}

/// Failing to write, as in a read-only repository, only makes the next answer slower.
pub fn write(repo: &Repo, name: &str, value: &impl Serialize) {
    if let Ok(json) = serde_json::to_vec(value) {
        let _ = replace_file(
            &local_dir(repo).join("cache").join(name),
            &[checksum(&json).as_bytes(), b"\n", &json].concat(),
        );
    }
}
