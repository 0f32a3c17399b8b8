//! Where lanes are kept, and what they are called.

use std::fs::DirBuilder;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::error::{Context, Error, Result};
use crate::git::{Repo, Worktree};
use crate::isolation::must_avoid_home;
use crate::model::Digest;

/// The start of the name of every lane's worktree.
pub(super) const LANE_PREFIX: &str = "mission-lane-";

pub fn is_lane_path(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_bytes().starts_with(LANE_PREFIX.as_bytes()))
}

/// Returns whether `path` has no hidden component and no white space.
///
/// Web servers refuse files below a hidden directory, and many build scripts do not quote paths.
fn is_plain_path(path: &Path) -> bool {
    path.iter().map(OsStrExt::as_bytes).all(|name| !name.starts_with(b".") && !name.iter().any(u8::is_ascii_whitespace))
}

/// Creates `path` for this user alone, because lanes hold copies of files such as `.env`. Returns it in canonical form.
fn create_private_directory(path: &Path) -> Result<PathBuf> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path).and_then(|()| path.canonicalize());
    created
        .context(format_args!("could not create {}", path.display()))
        .map_err(|error| error.help("set XDG_STATE_HOME to a directory that you can write to"))
}

/// Returns the directory that holds the lanes of `repo` and of other repositories, creating it if it is missing.
///
/// It is the first suitable one of `state_dir`, `~/git-mission-lanes` and `/var/tmp/git-mission-lanes-UID`.
fn create_lanes_directory(repo: &Repo, state_dir: &Path) -> Result<PathBuf> {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let unsuitable_home = home.as_ref().filter(|home| must_avoid_home(home, repo.workdir()));
    let is_suitable = |path: &Path| is_plain_path(path) && !unsuitable_home.is_some_and(|home| path.starts_with(home));
    let state_dir = create_private_directory(state_dir)?;
    if is_suitable(&state_dir) {
        return Ok(state_dir);
    }
    if let Some(home) = home.as_ref().filter(|home| is_suitable(home)) {
        return create_private_directory(&home.join("git-mission-lanes"));
    }
    let user_id = rustix::process::geteuid().as_raw();
    let path = PathBuf::from(format!("/var/tmp/git-mission-lanes-{user_id}"));
    let canonical_path = create_private_directory(&path)?;
    // Any user can create this name first.
    if !path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir() && metadata.uid() == user_id) {
        return Err(Error::new(format!("{} is not a directory that user {user_id} owns", path.display()))
            .help("set XDG_STATE_HOME to a directory whose path has no hidden component or space"));
    }
    Ok(canonical_path)
}

/// Returns the directory that holds the lanes of `repo`. Its name ends with `-` and a digest that identifies `repo`.
pub fn create_pool_directory(repo: &Repo, state_dir: &Path) -> Result<PathBuf> {
    let lanes_directory = create_lanes_directory(repo, state_dir)?;
    let git_dir = repo.common_dir();
    let name = git_dir.iter().rfind(|component| *component != ".git").unwrap_or_default().to_string_lossy();
    let name: String = name.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(24).collect();
    let path = lanes_directory.join(format!("{name}-{}", Digest::of(git_dir.as_os_str().as_bytes()).short()));
    if path.exists() {
        return Ok(path);
    }
    // A repository that was moved keeps the lanes that it had.
    let mut pools = list_registered_lanes(repo).filter_map(|lane| Some(lane.parent()?.to_owned()));
    pools.find(|pool| pool.parent() == Some(&lanes_directory)).map_or_else(|| create_private_directory(&path), Ok)
}

/// Returns the directory of the caches that all the jobs of the lanes in `pool_directory` share.
pub fn get_cache_directory(pool_directory: &Path) -> PathBuf {
    pool_directory.join("caches")
}

/// Returns the worktree of each lane that `repo` has, wherever it is.
pub(super) fn list_registered_lanes(repo: &Repo) -> impl Iterator<Item = PathBuf> {
    Worktree::paths_of(repo).filter(|path| is_lane_path(path))
}
