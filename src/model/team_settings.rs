//! The settings for working with other clones: the mirror, and the forge.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::settings::parse_timeout;
use super::text::words;

/// Where `sync` and `run --shared` keep the missions.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SyncSettings {
    /// A git remote, by its name or its URL. Default: origin, or else the only remote.
    pub mirror: Option<String>,
    /// How a record travels. Default: as custom refs, and as branches where those are refused.
    pub refs: Option<Shelving>,
    /// How long a shared runner may stay silent before others take over its work. Default: ten minutes.
    pub lease: Option<String>,
    /// The least time between two pushes by a mission's shared runners. Default: ten seconds on a hosted forge, and none elsewhere.
    pub interval: Option<String>,
}

words! {
    #[derive(JsonSchema)]
    Shelving {
        /// Under `refs/missions/`.
        Custom = "custom",
        /// Under `mission-record/`.
        Branches = "branches",
    }
}

/// Where pull requests are opened and issues are read.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ForgeSettings {
    /// The git remote that has the base. Default: origin, or else the only remote.
    pub remote: Option<String>,
    /// Default: what its address shows.
    pub kind: Option<ForgeKind>,
}

words! {
    #[derive(JsonSchema)]
    ForgeKind {
        /// GitHub, or GitHub Enterprise Server.
        Github = "github",
        /// GitLab.
        Gitlab = "gitlab",
        /// Gitea or Forgejo.
        Gitea = "gitea",
        /// Branches are pushed, and no API is called.
        None = "none",
    }
}

impl SyncSettings {
    pub(super) fn over(self, lower: Self) -> Self {
        Self {
            mirror: self.mirror.or(lower.mirror),
            refs: self.refs.or(lower.refs),
            lease: self.lease.or(lower.lease),
            interval: self.interval.or(lower.interval),
        }
    }

    pub fn lease(&self) -> Duration {
        self.lease.as_deref().and_then(parse_timeout).unwrap_or(Duration::from_secs(600))
    }

    /// GitHub advises at most six pushes a minute to a repository, and the other hosts get the same care.
    pub fn interval(&self, url: &str) -> Duration {
        const HOSTED: [&str; 6] =
            ["github.com", "gitlab.com", "codeberg.org", "gitea.com", "bitbucket.org", "dev.azure.com"];
        let usual = Duration::from_secs(if HOSTED.iter().any(|host| url.contains(host)) { 10 } else { 0 });
        self.interval.as_deref().and_then(parse_timeout).unwrap_or(usual)
    }
}

impl ForgeSettings {
    pub(super) fn over(self, lower: Self) -> Self {
        Self { remote: self.remote.or(lower.remote), kind: self.kind.or(lower.kind) }
    }
}
