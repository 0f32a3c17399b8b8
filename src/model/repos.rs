//! A mission's repositories, and its branch in each.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::document::Findings;
use super::plan::is_default;
use super::text::{self, words};
use super::{CommitId, Digest, Frozen, Head, Mission, Plan, PullRequest, RepoName, Signature};

/// Another repository that tickets may name. Give `path` or `url`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RepoSetting {
    /// Its checkout, from the top of this one.
    pub path: Option<String>,
    /// It is cloned from here, and shipping pushes there.
    pub url: Option<String>,
    /// The branch to start from and ship to. Default: the one that it is on, or the remote's default.
    pub base: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Source {
    Path { path: String },
    Url { url: String },
}

/// Another repository, as a plan's approval covers it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Neighbour {
    pub source: Source,
    pub base: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub settings: Frozen,
}

/// The mission branch in one repository.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Branch {
    /// `None` for the home repository.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source: Option<Source>,
    /// The branch that it starts from and ships to, without `refs/heads/`.
    pub base: String,
    /// As last seen. There is none until a plan is approved.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tip: Option<CommitId>,
    /// The commit of the base that it started from, and each that has been merged in since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub built_on: Vec<CommitId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub delivery: Option<Delivery>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub request: Option<PullRequest>,
    /// For each pull request of an earlier round: the commit that merged it, and the tip that it had.
    #[serde(default, skip_serializing_if = "is_default")]
    pub merged_before: BTreeMap<CommitId, CommitId>,
    /// How often it has started again from its base.
    #[serde(default, skip_serializing_if = "is_default")]
    pub round: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    /// The commit on the base that holds the mission. It is the tip itself if there was nothing to merge, or while
    /// its pull request is open.
    pub commit: CommitId,
    #[serde(flatten)]
    pub signature: Signature,
}

words! {
    Method {
        Merge = "merge",
        Squash = "squash",
    }
}

/// The tip of every mission branch: what a validation or a review is of.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tips(pub BTreeMap<RepoName, CommitId>);

impl RepoSetting {
    pub fn source(&self) -> Option<Source> {
        self.path.clone().map(|path| Source::Path { path }).or(self.url.clone().map(|url| Source::Url { url }))
    }

    pub(super) fn check(&self, name: &str, findings: &mut Findings) {
        let path = format!("repos/{name}");
        match name.parse::<RepoName>() {
            Err(error) => findings.add(&path, error.message, error.help.unwrap_or_default()),
            Ok(name) if name.variable() == RepoName::home().variable() => {
                findings.add(&path, "`home` is the name of this repository", "give the other one another")
            }
            Ok(_) if self.path.is_some() == self.url.is_some() => findings.add_unless_pruned(
                &path,
                format!("it is not clear where the repository `{name}` is"),
                "give one of `path` and `url`",
            ),
            Ok(_) if self.url.as_deref().is_some_and(holds_a_login) => findings.add(
                &path,
                "its `url` holds a login, which the record would keep",
                "leave that to a git credential helper",
            ),
            Ok(_) => {}
        }
    }
}

/// Over HTTP a token may stand in for the user's name.
fn holds_a_login(url: &str) -> bool {
    let login = url.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@'));
    login.is_some_and(|(login, _)| login.contains(':') || url.to_lowercase().starts_with("http"))
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Path { path: place } | Self::Url { url: place }) = self;
        f.pad(place)
    }
}

impl Branch {
    /// For each pull request that was merged: the commit that merged it, and the tip that it had.
    pub fn merged_requests(&self) -> BTreeMap<CommitId, CommitId> {
        let last = self.merged().filter(|_| self.request.is_some()).map(|it| it.commit.clone()).zip(self.tip.clone());
        self.merged_before.clone().into_iter().chain(last).collect()
    }

    pub fn new(source: Option<Source>, base: String) -> Self {
        Self {
            source,
            base,
            tip: None,
            built_on: Vec::new(),
            delivery: None,
            request: None,
            merged_before: BTreeMap::new(),
            round: 0,
        }
    }

    /// Whether it holds nothing but its base.
    pub fn is_untouched(&self) -> bool {
        self.tip.as_ref() == self.built_on.last()
    }
}

impl Tips {
    /// One hash for them all. With one repository, that is its commit.
    pub fn hash(&self) -> String {
        match Vec::from_iter(self.0.values())[..] {
            [only] => only.to_string(),
            _ => Digest::of(serde_json::json!(self).to_string()).to_string(),
        }
    }
}

impl fmt::Display for Tips {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&text::list(self.0.iter().map(|(repo, tip)| format!("{}{}", tip.short(), repo.aside())), "and"))
    }
}

impl Plan {
    /// The other repositories that it names, some of them more than once.
    pub fn repos(&self) -> impl Iterator<Item = &RepoName> {
        let criteria = self.requirements.criteria.iter().map(|criterion| &criterion.repo);
        self.tickets.iter().map(|ticket| &ticket.repo).chain(criteria).filter(|repo| !repo.is_home())
    }
}

impl Head {
    pub fn tips(&self) -> Tips {
        Tips(self.repos.iter().filter_map(|(name, branch)| Some((name.clone(), branch.tip.clone()?))).collect())
    }
}

impl Mission {
    pub fn home(&self) -> &Branch {
        self.head.repos.get(RepoName::home()).expect("a mission starts with its home repository")
    }

    pub fn tip(&self, repo: &RepoName) -> Option<&CommitId> {
        self.head.repos.get(repo)?.tip.as_ref()
    }

    /// Empty until a plan is approved.
    pub fn tips(&self) -> Tips {
        self.head.tips()
    }

    pub fn has_several_repos(&self) -> bool {
        self.head.repos.len() > 1
    }

    pub fn is_delivered(&self) -> bool {
        self.head.repos.values().all(|branch| branch.delivery.is_some())
    }

    /// Its branches, and those that the proposed plan or these settings would add.
    pub fn branches_with(&self, settings: &Frozen) -> BTreeMap<RepoName, Branch> {
        let named = settings.repos.iter().chain(&self.revision.settings().repos);
        let named = named.map(|(name, it)| (name.clone(), Branch::new(Some(it.source.clone()), it.base.clone())));
        named.chain(self.head.repos.clone()).collect()
    }
}
