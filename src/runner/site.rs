//! One of the mission's repositories, as jobs use it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::error::Result;
use crate::git::{JobConfiguration, Repo};
use crate::isolation::{list_local_dependencies, list_sibling_repositories};
use crate::lane::{Lanes, get_cache_directory, is_lane_path};
use crate::model::{CommitId, RepoName};
use crate::store::Screen;

pub(super) struct Site {
    pub name: RepoName,
    pub repo: Arc<Repo>,
    pub screen: Arc<Screen>,
    pub lanes: Lanes,
    /// The worktrees in which people work.
    pub checkouts: Vec<PathBuf>,
    /// See [`list_hidden_paths`].
    pub hidden_paths: Vec<PathBuf>,
    /// The parts of the git directory that a job's own refers to, and the packages that the project depends on by path.
    pub borrowed_paths: Vec<PathBuf>,
    pub cache_directory: PathBuf,
    git_configuration: OnceLock<Result<JobConfiguration>>,
}

/// Another repository than a job's own, which it may read at this commit.
pub(super) struct View {
    pub site: Arc<Site>,
    pub commit: CommitId,
    pub spoken_for: Vec<usize>,
}

/// Returns the worktrees of `repo` in which people work. One that holds the home directory is left out.
pub(super) fn list_checkouts(repo: &Repo) -> Vec<PathBuf> {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let mut roots = repo.list_worktree_roots();
    roots.retain(|root| !is_lane_path(root) && !home.as_ref().is_some_and(|home| home.starts_with(root)));
    roots
}

/// Returns what no job of `repo` can read: its checkouts and git directory, the repositories beside it, and all lanes.
pub(super) fn list_hidden_paths(repo: &Repo, checkouts: &[PathBuf], pool_directory: &Path) -> Vec<PathBuf> {
    let mut paths = checkouts.to_vec();
    paths.extend(checkouts.first().map(|checkout| list_sibling_repositories(checkout)).unwrap_or_default());
    let directories = [Some(repo.common_dir()), pool_directory.parent()].into_iter().flatten();
    paths.extend(directories.filter_map(|path| path.canonicalize().ok()));
    paths
}

impl Site {
    pub fn new(name: &RepoName, repo: Arc<Repo>, screen: Arc<Screen>, state_dir: &Path) -> Result<Arc<Self>> {
        screen.included()?;
        let lanes = Lanes::new(&repo, &screen, state_dir)?;
        let checkouts = list_checkouts(&repo);
        let hidden_paths = list_hidden_paths(&repo, &checkouts, lanes.get_directory());
        let mut borrowed_paths = repo.list_borrowed_paths();
        borrowed_paths.extend(checkouts.iter().take(1).flat_map(|checkout| list_local_dependencies(checkout)));
        Ok(Arc::new(Self {
            name: name.clone(),
            checkouts,
            hidden_paths,
            borrowed_paths,
            cache_directory: get_cache_directory(lanes.get_directory()),
            git_configuration: OnceLock::new(),
            lanes,
            repo,
            screen,
        }))
    }

    pub fn get_git_configuration(&self) -> Result<&JobConfiguration> {
        self.git_configuration.get_or_init(|| self.repo.read_job_configuration()).as_ref().map_err(Clone::clone)
    }
}
