//! A mission's other repositories: checkouts beside this one, and clones that are kept inside it.

use std::path::PathBuf;
use std::sync::Arc;

use super::command::Git;
use super::{Repo, branch_ref};
use crate::error::{Context, Error, Result};
use crate::model::{CommitId, Digest, Mission, RepoName, Source};
use crate::process;

impl Repo {
    /// One of the mission's repositories, given its home.
    pub fn of(self: &Arc<Self>, mission: &Mission, name: &RepoName) -> Result<Arc<Self>> {
        let named = || mission.revision.settings().repos.get(name).map(|neighbour| &neighbour.source);
        match mission.head.repos.get(name).and_then(|branch| branch.source.as_ref()).or_else(named) {
            None if !name.is_home() => Err(Error::new(format!("{} has no repository `{name}`", mission.id()))),
            source => self.at(source),
        }
    }

    /// `None` is this one. A URL is cloned, unless it has been.
    pub fn at(self: &Arc<Self>, source: Option<&Source>) -> Result<Arc<Self>> {
        source.map_or_else(|| Ok(self.clone()), |source| self.neighbour(source))
    }

    pub fn neighbour(&self, source: &Source) -> Result<Arc<Self>> {
        let mut neighbours = self.neighbours.lock();
        if let Some(repo) = neighbours.get(source) {
            return Ok(repo.clone());
        }
        let open = || {
            let (folder, is_a_clone) = match source {
                Source::Path { path } => (self.beside(path), false),
                Source::Url { url } => (self.clone_of(url)?, true),
            };
            let folder = folder.canonicalize().context(folder.display())?;
            let repo = Self::find(process::command("git"), &folder)?;
            match repo.workdir().unwrap_or(repo.common_dir()) {
                _ if repo.common_dir == self.common_dir => Err(Error::new("it is this very repository")),
                top if top != folder => Err(Error::new(format!("it is only a folder of {}", top.display()))),
                _ => Ok(Self { is_a_clone, ..repo }),
            }
        };
        let repo = open().map_err(|error| {
            Error::new(format!("could not open the repository {source}: {error}"))
                .help("check `repos` in .mission/config.toml")
        })?;
        Ok(neighbours.entry(source.clone()).or_insert(Arc::new(repo)).clone())
    }

    /// From the main checkout, so that it means the same in a linked worktree or a lane.
    fn beside(&self, path: &str) -> PathBuf {
        let main = self.common_dir.parent().filter(|_| self.common_dir.ends_with(".git")).or(self.workdir());
        match path.strip_prefix("~/").zip(std::env::home_dir()) {
            Some((rest, home)) => home.join(rest),
            None => main.unwrap_or(&self.common_dir).join(path),
        }
    }

    /// Its `HEAD` is detached, so its branches can follow the remote's. It appears whole or not at all.
    fn clone_of(&self, url: &str) -> Result<PathBuf> {
        let clones = self.common_dir.join("git-mission/repos");
        let folder = clones.join(Digest::of(url).short());
        if !folder.exists() {
            let scratch = std::fs::create_dir_all(&clones)
                .and_then(|()| tempfile::tempdir_in(&clones))
                .context(clones.display())?;
            let clone = scratch.path().join("clone");
            Git::in_folder(&self.beside(""))
                .args(["clone", "--quiet", "--origin=origin", "--", url])
                .args([&clone])
                .run()?;
            Git::in_folder(&clone).unattended().args(["checkout", "--quiet", "--detach"]).run()?;
            std::fs::rename(&clone, &folder)
                .or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })
                .context(folder.display())?;
        }
        Ok(folder)
    }

    /// The branch that it is on, or for a clone the remote's default.
    pub fn usual_branch(&self) -> Result<Option<String>> {
        if !self.is_a_clone {
            return self.current_branch();
        }
        let (_, name) = self.git().args(["symbolic-ref", "-q", "refs/remotes/origin/HEAD"]).ask()?;
        Ok(super::command::text(&name).strip_prefix("refs/remotes/origin/").map(str::to_owned))
    }

    /// Brings a clone's branch, and the files that its settings are read from, up to the remote's.
    pub fn refresh(&self, branch: &str) -> Result<()> {
        if self.is_a_clone {
            let name = branch_ref(branch);
            let fetch = ["fetch", "--quiet", "--no-tags", "--no-prune", "origin", &format!("+{name}:{name}")];
            Git::new(&self.git_dir, self.workdir()).args(fetch).run()?;
            self.git().args(["checkout", "--quiet", "--force", "--detach", &name]).run()?;
        }
        Ok(())
    }

    /// Fast-forwards one of the user's own branches, with their hooks, wherever it really is: in a checkout, in
    /// none, or on the remote that this is a clone of.
    pub fn publish(&self, branch: &str, from: &CommitId, to: &CommitId) -> Result<()> {
        if self.is_a_clone {
            let push = ["push", "--quiet", "origin", &format!("{to}:{}", branch_ref(branch))];
            Git::new(&self.git_dir, self.workdir()).args(push).run()?;
        }
        match self.checkout_of(branch)? {
            Some(checkout) => self.fast_forward(&checkout, branch, from, to),
            None => self.move_branch(branch, from, to),
        }
    }
}
