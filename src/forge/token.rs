//! Finding the token for a site: in the usual variables, or else from `gh` or `glab`.

use super::{Address, Kind, is_our_ci, variable};
use crate::error::{Error, Result};
use crate::process;

pub(super) struct Token {
    pub secret: Option<String>,
    /// Where it is from, or where one was looked for.
    pub source: String,
    /// The header that carries it, and what comes before it there.
    pub header: (&'static str, &'static str),
    /// The name that goes with it as a password.
    pub user: &'static str,
}

const BEARER: (&str, &str) = ("Authorization", "Bearer ");

impl Token {
    /// A variable's token goes only to the site that it is known to be for. Any repository can name a remote.
    pub fn find(kind: Kind, address: &Address) -> Self {
        let host = address.host();
        let is_githubs = host == "github.com" || is_our_ci("GITHUB_SERVER_URL", address);
        let (names, site, header, user): (&[&str], _, _, _) = match kind {
            Kind::Github if is_githubs => (&["GH_TOKEN", "GITHUB_TOKEN"], None, BEARER, "x-access-token"),
            Kind::Github => {
                (&["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"], Some("GH_HOST"), BEARER, "x-access-token")
            }
            Kind::Gitlab => {
                (&["GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN"], Some("GITLAB_HOST"), ("PRIVATE-TOKEN", ""), "oauth2")
            }
            Kind::Gitea => {
                (&["GITEA_TOKEN", "FORGEJO_TOKEN"], Some("GITEA_HOST"), ("Authorization", "token "), "oauth2")
            }
        };
        let is_named = |name: &str| match variable(name) {
            Some(site) => site.split_once("://").map_or(&*site, |(_, rest)| rest).split('/').next() == Some(host),
            None => kind == Kind::Gitlab && host == "gitlab.com",
        };
        let is_the_cis = ["GITHUB_SERVER_URL", "CI_SERVER_URL"].iter().any(|name| is_our_ci(name, address));
        let unnamed = site.filter(|site| !is_the_cis && !is_named(site));
        if let Some((name, secret)) =
            names.iter().filter(|_| unnamed.is_none()).find_map(|name| Some((name, variable(name)?)))
        {
            return Self { secret: Some(secret), source: format!("${name}"), header, user };
        }
        if let Some(secret) =
            variable("CI_JOB_TOKEN").filter(|_| kind == Kind::Gitlab && is_our_ci("CI_SERVER_URL", address))
        {
            return Self {
                secret: Some(secret),
                source: "$CI_JOB_TOKEN".into(),
                header: ("JOB-TOKEN", ""),
                user: "gitlab-ci-token",
            };
        }
        let program: &[&str] = match kind {
            Kind::Github => &["gh", "auth", "token", "--hostname", host],
            Kind::Gitlab => &["glab", "config", "get", "token", "--host", host],
            Kind::Gitea => &[],
        };
        let ask = |(name, arguments): (&&str, &[&str])| {
            let mut command = process::command(name);
            // They would give these back for any site.
            for name in
                ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "OAUTH_TOKEN"]
            {
                command.env_remove(name);
            }
            let output = process::capture(command.args(arguments), None).ok().filter(|it| it.status.success())?;
            Some(String::from_utf8_lossy(&output.stdout).trim().to_owned()).filter(|secret| !secret.is_empty())
        };
        let secret = program.split_first().and_then(ask);
        let with = unnamed.map(|site| format!(" with {site}={host}")).unwrap_or_default();
        let variable = names.first().filter(|_| secret.is_none()).map(|name| format!("${name}{with}"));
        let places = variable.into_iter().chain(program.first().map(|name| format!("`{name} auth login`")));
        Self { secret, source: crate::model::text::list(places, "or"), header: BEARER, user }
    }

    /// A personal key goes bare, and an OAuth token after `Bearer`.
    pub fn linear() -> Self {
        let secret = variable("LINEAR_API_KEY");
        let header =
            if secret.as_ref().is_some_and(|it| it.starts_with("lin_oauth_")) { BEARER } else { ("Authorization", "") };
        Self { secret, source: "$LINEAR_API_KEY".into(), header, user: "" }
    }

    pub fn require(&self, host: &str) -> Result<()> {
        match self.secret {
            Some(_) => Ok(()),
            None => {
                Err(Error::new(format!("there is no token for {host}")).help(format!("give one with {}", self.source)))
            }
        }
    }
}
