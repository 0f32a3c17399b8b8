//! The Unix sockets that have a path, as Linux shows them. Elsewhere there seem to be none.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use rustix::process::Pid;

use super::tree;

/// Returns the inode number of each socket, and the absolute path that it was bound to.
pub(super) fn list_pathname_sockets() -> Vec<(u64, PathBuf)> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let parse_row = |row: &str| {
        let (columns, path) = row.split_at(row.find(" /")?);
        Some((columns.split_whitespace().nth(6)?.parse().ok()?, PathBuf::from(path.trim_start())))
    };
    String::from_utf8_lossy(&table).lines().filter_map(parse_row).collect()
}

/// Returns the paths, as those processes see them, of the sockets that the descendants of `root` have open.
pub(super) fn list_sockets_below(root: Pid) -> Vec<PathBuf> {
    let processes = tree::descendants(root).into_iter();
    let descriptors = processes.flat_map(|process| fs::read_dir(format!("/proc/{}/fd", process.id.as_raw_pid())));
    let targets: HashSet<PathBuf> =
        descriptors.flatten().flatten().flat_map(|entry| fs::read_link(entry.path())).collect();
    let sockets = list_pathname_sockets().into_iter();
    sockets
        .filter(|(inode, _)| targets.contains(&PathBuf::from(format!("socket:[{inode}]"))))
        .map(|(_, path)| path)
        .collect()
}
