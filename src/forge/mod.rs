//! The services that a team works in: pull requests and issues, and the files that their CI reads.
//!
//! A token goes only to the site that it is for, and into no message.

mod address;
pub mod ci;
mod http;
mod issues;
mod pulls;
mod remarks;
mod token;
mod wording;

use serde_json::Value;

pub use self::address::Address;
use self::http::Client;
pub use self::issues::{Issue, read_issue};
pub use self::pulls::{Checks, Proposal, Pull, RedCheck};
pub use self::remarks::{MARK, Remark};
use self::token::Token;
use crate::error::Result;
use crate::model::ForgeKind;

/// One repository on a forge.
pub struct Forge {
    kind: Kind,
    address: Address,
    /// The root of its API.
    api: String,
    client: Client,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Github,
    Gitlab,
    Gitea,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Whether this process is a job of that site's own CI, which this variable names.
fn is_our_ci(name: &str, address: &Address) -> bool {
    variable(name).and_then(|url| Address::parse(&format!("{url}/o/r"))).is_some_and(|it| it.host() == address.host())
}

impl Kind {
    fn of(address: &Address) -> Option<Self> {
        let is_named = |word: &str| address.host().split(['.', '-']).any(|label| label == word);
        let is_an_action = is_our_ci("GITHUB_SERVER_URL", address);
        match () {
            () if is_an_action && ["GITEA_ACTIONS", "FORGEJO_ACTIONS"].into_iter().any(|it| variable(it).is_some()) => {
                Some(Self::Gitea)
            }
            () if is_our_ci("CI_SERVER_URL", address) || is_named("gitlab") => Some(Self::Gitlab),
            () if ["gitea", "forgejo", "codeberg"].into_iter().any(is_named) => Some(Self::Gitea),
            () if is_an_action || is_named("github") => Some(Self::Github),
            () => None,
        }
    }

    /// Gitea and Forgejo tell their version to anyone.
    fn ask(address: &Address) -> Option<Self> {
        let answer = Client::new(None, address.host()).glance(&format!("{}/version", Self::Gitea.api(address)))?;
        answer["version"].is_string().then_some(Self::Gitea)
    }

    fn api(self, address: &Address) -> String {
        let told = match self {
            Self::Github if address.host() == "github.com" || is_our_ci("GITHUB_SERVER_URL", address) => {
                variable("GITHUB_API_URL")
            }
            Self::Gitlab if is_our_ci("CI_SERVER_URL", address) => variable("CI_API_V4_URL"),
            _ => None,
        };
        told.unwrap_or_else(|| match self {
            Self::Github if address.host() == "github.com" => "https://api.github.com".to_owned(),
            Self::Github => format!("{}/api/v3", address.site),
            Self::Gitlab => format!("{}/api/v4", address.site),
            Self::Gitea => format!("{}{}/api/v1", address.site, address.split().0),
        })
    }
}

impl Forge {
    /// The one that has the repository at this git URL. `None` if that is on no forge that is known.
    pub fn of(url: &str, kind: Option<ForgeKind>, api: Option<String>) -> Option<Self> {
        let address = Address::parse(url)?;
        let kind = match kind {
            Some(ForgeKind::Github) => Kind::Github,
            Some(ForgeKind::Gitlab) => Kind::Gitlab,
            Some(ForgeKind::Gitea) => Kind::Gitea,
            Some(ForgeKind::None) => return None,
            None => Kind::of(&address).or_else(|| Kind::ask(&address))?,
        };
        let api = api.unwrap_or_else(|| kind.api(&address));
        Some(Self::new(kind, Token::find(kind, &address), api, address))
    }

    fn new(kind: Kind, token: Token, api: String, address: Address) -> Self {
        Self {
            kind,
            client: Client::new(Some(token), address.host()),
            api: api.trim_end_matches('/').to_owned(),
            address,
        }
    }

    pub fn kind(&self) -> ForgeKind {
        match self.kind {
            Kind::Github => ForgeKind::Github,
            Kind::Gitlab => ForgeKind::Gitlab,
            Kind::Gitea => ForgeKind::Gitea,
        }
    }

    /// What git needs for this URL in a CI job, whose checkout has kept no credentials: the site, a name and a password.
    pub fn login(url: &str, kind: Option<ForgeKind>) -> Option<(String, String, String)> {
        let address = Address::parse(url).filter(|_| variable("CI").is_some() && url.starts_with("http"))?;
        let is_the_ci = is_our_ci("GITHUB_SERVER_URL", &address) || is_our_ci("CI_SERVER_URL", &address);
        let forge = is_the_ci.then(|| Self::of(url, kind, None)).flatten()?;
        let token = forge.client.token.as_ref()?;
        Some((address.site, token.user.to_owned(), token.secret.clone()?))
    }

    /// Refuses unless there is a token to write with.
    pub fn require_a_token(&self) -> Result<()> {
        self.client.token.as_ref().map_or(Ok(()), |token| token.require(self.address.host()))
    }

    /// What the forge calls the repository. Only GitLab's groups nest.
    fn name(&self) -> &str {
        if self.kind == Kind::Gitlab { &self.address.path } else { self.address.split().1 }
    }

    /// The URL of something in the repository.
    fn url(&self, rest: &str) -> String {
        match self.kind {
            Kind::Gitlab => format!("{}/projects/{}{rest}", self.api, http::encode(self.name())),
            Kind::Github | Kind::Gitea => format!("{}/repos/{}{rest}", self.api, self.name()),
        }
    }

    /// Every page of a list, which is the answer itself or under this key.
    fn list(&self, rest: &str, key: Option<&str>) -> Result<Vec<Value>> {
        let size = if self.kind == Kind::Gitea { "limit=50" } else { "per_page=100" };
        self.client.pages(&self.url(&format!("{rest}{}{size}", if rest.contains('?') { '&' } else { '?' })), key)
    }
}

fn text_of(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
