//! Undoes what a job did to the configuration of a lane's submodules.
//!
//! A job can write to their git directories, so that it can move a submodule to another commit. The runner then runs
//! git there, outside the sandbox, where a `filter` in the configuration would be a command.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Repo;
use super::worktree::remove_links;
use crate::files::{ensure_file, is_real_directory, list_directory, read_regular_file, remove_path};
use crate::policy::credentials::remove_credentials;

/// Each submodule's git directory, as git made it.
#[derive(Default, Serialize, Deserialize)]
pub struct SubmoduleMetadata(BTreeMap<PathBuf, Submodule>);

#[derive(Serialize, Deserialize)]
struct Submodule {
    configuration: Vec<u8>,
    /// Its worktree's canonical path and the content of that one's `.git` file, if it is checked out.
    checkout: Option<(PathBuf, Vec<u8>)>,
}

/// Returns the git directories below `directory`, at any depth. `is_git_directory` recognises one.
fn list_git_directories(directory: &Path, is_git_directory: &dyn Fn(&Path) -> bool) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let directories = Some(directory).filter(|path| is_real_directory(path)).into_iter().flat_map(list_directory);
    for path in directories {
        if is_git_directory(&path) {
            found.extend(list_git_directories(&path.join("modules"), is_git_directory));
            found.push(path);
        } else {
            found.extend(list_git_directories(&path, is_git_directory));
        }
    }
    found
}

fn has_head(directory: &Path) -> bool {
    directory.join("HEAD").exists()
}

fn read_submodule(git_directory: &Path) -> Option<Submodule> {
    let configuration = read_regular_file(&git_directory.join("config"))?;
    let file =
        gix::config::File::from_path_no_includes(git_directory.join("config"), gix::config::Source::Local).ok()?;
    let worktree =
        file.string("core.worktree").and_then(|path| git_directory.join(super::path(&path)).canonicalize().ok());
    let checkout = worktree.and_then(|worktree| Some((worktree.clone(), read_regular_file(&worktree.join(".git"))?)));
    Some(Submodule { configuration, checkout })
}

impl SubmoduleMetadata {
    /// Records the submodules whose git directories are below `modules_directory`. No job may have run since they were last restored.
    pub fn record_submodules(modules_directory: &Path) -> Self {
        let git_directories = list_git_directories(modules_directory, &has_head).into_iter();
        Self(git_directories.filter_map(|path| Some((path.clone(), read_submodule(&path)?))).collect())
    }

    /// Takes the credentials out of each submodule's configuration, until it is restored.
    pub fn remove_credentials(&self) -> io::Result<()> {
        self.0.iter().try_for_each(|(path, submodule)| {
            let configuration = remove_credentials(&String::from_utf8_lossy(&submodule.configuration));
            ensure_file(&path.join("config"), configuration.as_bytes())
        })
    }

    /// Restores what was recorded, and removes any repository that git would take for another submodule.
    pub fn restore_submodules(&self, repo: &Repo, modules_directory: &Path) -> io::Result<()> {
        if !is_real_directory(modules_directory) {
            return Ok(());
        }
        remove_links(modules_directory)?;
        for path in list_git_directories(modules_directory, &|path| self.0.contains_key(path) || has_head(path)) {
            match self.0.get(&path) {
                Some(submodule) => ensure_file(&path.join("config"), &submodule.configuration)?,
                None => remove_path(&path)?,
            }
            for name in ["commondir", "config.worktree", "hooks", "info/attributes", "info/sparse-checkout"] {
                remove_path(&path.join(name))?;
            }
        }
        let checkouts = || self.0.iter().filter_map(|(git_directory, it)| Some((git_directory, it.checkout.as_ref()?)));
        let is_canonical = |path: &Path| path.canonicalize().is_ok_and(|canonical| canonical == path) && path.is_dir();
        for (git_directory, (worktree, link)) in checkouts().filter(|(_, (worktree, _))| is_canonical(worktree)) {
            if worktree.join(".git").symlink_metadata().is_ok() {
                ensure_file(&worktree.join(".git"), link)?;
            }
            let nested_paths = repo.read_index_paths(&git_directory.join("index")).unwrap_or_default().submodules;
            for nested in nested_paths.iter().map(|path| worktree.join(path)).filter(|path| is_canonical(path)) {
                if !checkouts().any(|(_, (known, _))| *known == nested) {
                    remove_path(&nested.join(".git"))?;
                }
            }
        }
        Ok(())
    }
}
