//! Where a repository's missions are mirrored, and where its pull requests go.

use std::sync::Arc;

use super::Workspace;
use super::workspace::checkout_settings;
use crate::branch;
use crate::branch::sync::{Exchange, Mirror};
use crate::error::{Error, Result};
use crate::forge::{Forge, Proposal};
use crate::git::{Pushed, RefUpdate, Remote, Repo, branch_ref};
use crate::model::{CommitId, Mission, PullRequest, RepoName, Settings, Source, text};

/// The remote that has a repository's base.
pub(super) struct Upstream {
    pub repo: Arc<Repo>,
    pub remote: Remote,
    /// `None` for a plain git remote.
    pub forge: Option<Forge>,
}

fn remote(repo: &Repo, name: Option<&str>, settings: &Settings) -> Result<Remote> {
    let mut remote = name.map_or_else(|| repo.usual_remote(), |name| repo.remote(name))?;
    remote.login = Forge::login(&remote.url, settings.forge.kind);
    Ok(remote)
}

fn mirror(repo: Arc<Repo>, settings: &Settings) -> Result<Mirror> {
    let remote = remote(&repo, settings.sync.mirror.as_deref(), settings).map_err(|error| {
        let help = format!(
            "{}\nor name another mirror in .mission/config.toml: sync.mirror = \"URL\"",
            error.help.as_deref().unwrap_or_default()
        );
        error.help(help)
    })?;
    Ok(Mirror::new(repo, remote, settings.sync.refs))
}

/// Another repository brings its own.
fn settings_of(repo: &Repo) -> Result<Settings> {
    checkout_settings(repo, Default::default()).map(Settings::from)
}

impl Workspace {
    pub(super) fn exchange(&self) -> Result<Exchange> {
        let (settings, home) = (self.settings()?, self.repo.clone());
        let named: Vec<Source> = settings.repos.values().filter_map(|it| it.source()).collect();
        let find = move |source: &Source| {
            if !named.contains(source) {
                return Err(Error::new(format!(
                    "it works in the repository {source}, which this clone's settings do not name"
                ))
                .help("if you mean it to, add that under `repos` in .mission/config.toml"));
            }
            let repo = home.neighbour(source)?;
            mirror(repo.clone(), &settings_of(&repo)?).map_err(|error| error.within(source))
        };
        Ok(Exchange::new(mirror(self.repo.clone(), &settings)?, Box::new(find)))
    }

    /// `with_the_forge` may ask the site what it is.
    pub(super) fn upstream(&self, source: Option<&Source>, with_the_forge: bool) -> Result<Upstream> {
        let repo = self.repo.at(source)?;
        let settings = if source.is_none() { self.settings() } else { settings_of(&repo) }?;
        let remote = remote(&repo, settings.forge.remote.as_deref(), &settings)?;
        // These say where a token goes, so no file that comes with a clone may set them.
        let find = || {
            let url = repo.setting("mission.url")?.unwrap_or_else(|| remote.url.clone());
            Ok::<_, Error>(Forge::of(&url, settings.forge.kind, repo.setting("mission.api")?))
        };
        let forge = with_the_forge.then(find).transpose()?.flatten();
        Ok(Upstream { repo, remote, forge })
    }
}

impl Upstream {
    pub fn fetch(&self, branch: &str) -> Result<Option<CommitId>> {
        branch::fetch_branch(&self.repo, &self.remote, branch)
    }

    /// A clone with no branch of the remote's default, as in CI, gets one.
    pub fn fetch_base(&self, mission: &Mission, name: &RepoName) -> Result<CommitId> {
        self.fetch_destination(mission, &mission.head.repos[name].base)
    }

    pub fn fetch_destination(&self, mission: &Mission, base: &str) -> Result<CommitId> {
        let remote = &self.remote;
        let missing = || {
            Error::new(format!("{remote} has no branch {base} for the mission to go to"))
                .command(format!("git push {remote} {}", text::shell_word(base)))
        };
        let tip = self.fetch(base)?.ok_or_else(missing)?;
        branch::note_base(&self.repo, mission.id(), base, &tip)?;
        if branch::base_tip(&self.repo, base).is_err() && self.repo.default_branch(remote)?.as_deref() == Some(base) {
            self.repo.update_refs(&[RefUpdate::swap(branch_ref(base), None, Some(&tip))])?;
        }
        Ok(tip)
    }

    /// The forge and the number, if the request is on one.
    pub fn thread(&self, request: &PullRequest) -> Option<(&Forge, u64)> {
        self.forge.as_ref().zip(request.number)
    }

    /// Opens or updates a pull request, and gives its number and URL. A plain git remote has neither.
    pub fn propose(&self, proposal: &Proposal<'_>) -> Result<(Option<u64>, String)> {
        let pull = self.forge.as_ref().map(|forge| forge.propose(proposal)).transpose()?;
        Ok(pull.map(|it| (Some(it.number), it.url)).unwrap_or_default())
    }

    pub fn push(&self, branch: &str, commit: &CommitId) -> Result<()> {
        match self.repo.push(&self.remote, &[(format!("heads/{branch}"), commit.clone())].into(), false)? {
            Pushed::Done => Ok(()),
            Pushed::Raced(error) => Err(error.help("someone has just pushed there; try again")),
            Pushed::Refused(error) => Err(error),
        }
    }
}
