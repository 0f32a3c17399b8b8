//! Reading an issue, on a forge or in Linear.

use serde_json::json;
use ureq::http::Method;

use super::http::Client;
use super::token::Token;
use super::{Address, Forge, Kind, text_of, variable};
use crate::error::{Error, Result};
use crate::model::text;

pub struct Issue {
    pub title: String,
    pub body: String,
    pub url: String,
    /// How a pull request here names it. Gitea does not always take a URL for that.
    pub reference: String,
}

/// `typed` is a number, `owner/name#number`, a URL, or a Linear id. `home` gives this repository's forge.
pub fn read_issue(typed: &str, home: impl FnOnce() -> Result<Option<Forge>>) -> Result<Issue> {
    let unclear = || {
        Error::new(format!("`{}` names no issue", text::headline(typed)))
            .help("give its number, owner/name#number, its URL, or a Linear id such as ENG-123")
    };
    let is_linears = |id: &&str| {
        id.rsplit_once('-').is_some_and(|(team, number)| {
            team.starts_with(char::is_alphabetic)
                && team.chars().all(char::is_alphanumeric)
                && number.parse::<u64>().is_ok()
        })
    };
    let in_url = typed.strip_prefix("https://linear.app/").and_then(|path| path.split('/').nth(2));
    if let Some(id) = in_url.or(Some(typed)).filter(is_linears) {
        return linear(id);
    }
    if typed.contains("://") {
        let (repository, rest) =
            ["/issues/", "/work_items/"].into_iter().find_map(|word| typed.rsplit_once(word)).ok_or_else(unclear)?;
        let number = rest.split(['#', '?', '/']).next().and_then(|it| it.parse().ok()).ok_or_else(unclear)?;
        let address = Address::parse(repository.trim_end_matches("/-")).ok_or_else(unclear)?;
        return match home().ok().flatten().filter(|home| home.address.site == address.site) {
            Some(home) => Forge { address, ..home }.issue(number),
            None => {
                let kind = repository
                    .ends_with("/-")
                    .then_some(Kind::Gitlab)
                    .or_else(|| Kind::of(&address))
                    .or_else(|| Kind::ask(&address));
                let kind = kind.unwrap_or(Kind::Github);
                // A token never goes over plain HTTP to a site that only this URL names.
                let token = Token::find(kind, &address);
                let secret = token.secret.clone().filter(|_| address.site.starts_with("https:"));
                let issue = Forge::new(kind, Token { secret, ..token }, kind.api(&address), address).issue(number)?;
                Ok(Issue { reference: issue.url.clone(), ..issue })
            }
        };
    }
    let (path, number) = typed.rsplit_once('#').unwrap_or(("", typed));
    let number = number.parse().map_err(|_| unclear())?;
    let home = home()?.ok_or_else(|| {
        Error::new("this repository is on no forge that is known").help("give the issue's URL, or set `forge.kind`")
    })?;
    match path {
        "" => home.issue(number),
        _ => Forge { address: Address::parse(&format!("{}/{path}", home.address.site)).ok_or_else(unclear)?, ..home }
            .issue(number),
    }
}

impl Forge {
    fn issue(&self, number: u64) -> Result<Issue> {
        let it = self
            .client
            .get(&self.url(&format!("/issues/{number}")))
            .map_err(|error| error.within(format_args!("could not read issue {number} of {}", self.address.path)))?;
        let (body, url) = if self.kind == Kind::Gitlab { ("description", "web_url") } else { ("body", "html_url") };
        let reference = format!("{}#{number}", self.name());
        Ok(Issue { title: text_of(&it["title"]), body: text_of(&it[body]), url: text_of(&it[url]), reference })
    }
}

fn linear(id: &str) -> Result<Issue> {
    let (token, url) = (Token::linear(), variable("LINEAR_API_URL").unwrap_or("https://api.linear.app/graphql".into()));
    token.require("Linear")?;
    let request = json!({ "query": "query($id: String!) { issue(id: $id) { title description url } }", "variables": { "id": id } });
    let answer = Client::new(Some(token), "Linear").call(Method::POST, &url, Some(&request));
    let it = &answer.map_err(|error| error.within(format_args!("could not read issue {id}")))?["data"]["issue"];
    Ok(Issue {
        title: text_of(&it["title"]),
        body: text_of(&it["description"]),
        url: text_of(&it["url"]),
        reference: id.to_owned(),
    })
}
