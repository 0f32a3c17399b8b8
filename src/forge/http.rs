//! Calling a JSON API: its pages, its rate limits and its outages.

use std::time::Duration;

use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use ureq::http::{HeaderMap, Method, Request};
use ureq::tls::{RootCerts, TlsConfig};

use super::token::Token;
use crate::error::{Error, Result};
use crate::model::text;

const TRIES: u32 = 4;
/// A rate limit that lasts longer is not waited out.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const MOST_PAGES: usize = 100;

pub(super) struct Client {
    agent: ureq::Agent,
    pub token: Option<Token>,
    host: String,
}

pub(super) struct Reply {
    pub status: u16,
    pub body: Value,
    headers: HeaderMap,
}

pub(super) fn encode(part: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(part, RESERVED).to_string()
}

impl Reply {
    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// How long it asks to be left alone, if it is a rate limit.
    fn rest(&self) -> Option<Duration> {
        let number = |name| self.header(name)?.parse::<u64>().ok();
        let is_spent = self.header("x-ratelimit-remaining") == Some("0");
        let words = self.body.to_string().to_lowercase();
        let is_a_limit = match self.status {
            403 => is_spent || self.header("retry-after").is_some() || words.contains("rate limit"),
            status => status == 429 || status == 400 && words.contains("ratelimited"),
        };
        let reset = number("x-ratelimit-reset")
            .filter(|_| is_spent)
            .or(number("x-ratelimit-requests-reset").map(|it| it / 1000));
        let until_reset = reset.map(|at| at.saturating_sub(Timestamp::now().as_second().unsigned_abs()) + 1);
        is_a_limit.then(|| number("retry-after").or(until_reset).map_or(LONGEST_WAIT, Duration::from_secs))
    }

    /// The query of the next page. The rest of its link is not followed, so a token goes nowhere new.
    fn next_query(&self) -> Option<&str> {
        let link = self.header("link")?.split('<').find(|link| link.contains(r#"rel="next""#))?;
        Some(link.split_once('>')?.0.split_once('?')?.1)
    }
}

impl Client {
    pub fn new(token: Option<Token>, host: &str) -> Self {
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
        let config = ureq::Agent::config_builder().tls_config(tls.build()).http_status_as_error(false).max_redirects(0);
        let config = config.user_agent(concat!("git-mission/", env!("CARGO_PKG_VERSION")));
        let patience = Duration::from_secs(if token.is_some() { 30 } else { 3 });
        Self { agent: config.timeout_global(Some(patience)).build().into(), token, host: host.to_owned() }
    }

    fn try_once(&self, method: &Method, url: &str, body: Option<&Value>) -> Result<Reply, ureq::Error> {
        // That version of GitHub's API still says which commit a pull request was merged as.
        let mut request = Request::builder().method(method).uri(url).header("Accept", "application/json");
        request = request.header("X-GitHub-Api-Version", "2022-11-28");
        if let Some(Token { secret: Some(secret), header: (name, prefix), .. }) = &self.token {
            request = request.header(*name, format!("{prefix}{secret}"));
        }
        let mut response = match body {
            Some(body) => self.agent.run(request.header("Content-Type", "application/json").body(body.to_string())?),
            None => self.agent.run(request.body(())?),
        }?;
        let body = serde_json::from_slice(&response.body_mut().read_to_vec()?).unwrap_or_default();
        Ok(Reply { status: response.status().as_u16(), body, headers: response.headers().clone() })
    }

    /// One try, for finding out what a site is.
    pub fn glance(&self, url: &str) -> Option<Value> {
        self.try_once(&Method::GET, url, None).ok().map(|reply| reply.body)
    }

    /// Waits out a rate limit. After an outage it tries again too, unless that could do something twice.
    pub fn send(&self, method: Method, url: &str, body: Option<&Value>) -> Result<Reply> {
        let mut tries = 0;
        loop {
            tries += 1;
            let outage = match self.try_once(&method, url, body) {
                Ok(reply) => match reply.rest() {
                    Some(rest) if rest <= LONGEST_WAIT && tries < TRIES => {
                        std::thread::sleep(rest);
                        continue;
                    }
                    Some(rest) => {
                        let until = Timestamp::now().saturating_add(rest).unwrap_or(Timestamp::MAX);
                        return Err(Error::new(format!("{} has had too many requests", self.host))
                            .help(format!("nothing is lost; try again after {}", text::moment(until))));
                    }
                    None if reply.status >= 500 => format!("it answers with status {}", reply.status),
                    None => return Ok(reply),
                },
                Err(error) => error.to_string(),
            };
            if method == Method::POST || tries == TRIES {
                return Err(Error::new(format!("{} cannot be reached: {outage}", self.host))
                    .help("nothing is lost; try again later"));
            }
            std::thread::sleep(Duration::from_millis(125 << tries));
        }
    }

    /// The body of a reply that says yes.
    pub fn accept(&self, reply: Reply) -> Result<Value> {
        let (host, body) = (&self.host, &reply.body);
        let (secret, source) = self.token.as_ref().map_or((None, ""), |token| (token.secret.as_deref(), &token.source));
        let parts = [&body["message"], &body["error_description"], &body["errors"][0]["message"]];
        let said = parts.map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned));
        let said = said.into_iter().filter(|it| it != "null").collect::<Vec<_>>().join(": ");
        let said = text::clip(&secret.map_or(said.clone(), |secret| said.replace(secret, "[redacted]")), 400);
        let (what, help) = match (reply.status, secret) {
            (200..300, _) if body.is_null() => (
                "does not answer as its API should".into(),
                "check `forge.kind` in the settings, and git's `mission.api`".into(),
            ),
            (200..300, _) if !body["errors"][0].is_object() => return Ok(reply.body),
            (300..=308, _) => ("says that it has moved".into(), "give the remote its new URL".into()),
            (401 | 403 | 404, None) if !source.is_empty() => {
                (format!("answers {}: {said}", reply.status), format!("it may need a token: give one with {source}"))
            }
            (401, Some(_)) => (
                format!("refuses the token: {said}"),
                format!("it may have expired or been revoked; it is from {source}"),
            ),
            (403 | 404, Some(_)) => (
                format!("answers {}: {said}", reply.status),
                format!("check that it exists, and that the token from {source} may read and write it"),
            ),
            _ => return Err(Error::new(format!("{host} refuses: {said}"))),
        };
        Err(Error::new(format!("{host} {what}")).help(help))
    }

    pub fn call(&self, method: Method, url: &str, body: Option<&Value>) -> Result<Value> {
        self.accept(self.send(method, url, body)?)
    }

    pub fn get(&self, url: &str) -> Result<Value> {
        self.call(Method::GET, url, None)
    }

    pub fn pages(&self, first: &str, key: Option<&str>) -> Result<Vec<Value>> {
        let (path, mut url, mut all) = (first.split('?').next().unwrap_or(first), first.to_owned(), Vec::new());
        for _ in 0..MOST_PAGES {
            let reply = self.send(Method::GET, &url, None)?;
            let next = reply.next_query().map(|query| format!("{path}?{query}"));
            let page = self.accept(reply)?;
            all.extend(key.map_or(&page, |key| &page[key]).as_array().into_iter().flatten().cloned());
            let Some(next) = next else { return Ok(all) };
            url = next;
        }
        Err(Error::new(format!("{} gives more than {MOST_PAGES} pages of one list", self.host)))
    }
}
