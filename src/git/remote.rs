//! Fetching from a remote and pushing to it, with the user's credentials and hooks. Nothing is ever forced.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use super::Repo;
use super::command::{Git, complaint, text};
use crate::error::{Context, Error, Result};
use crate::model::{CommitId, Digest, text::suggest};

/// Where everything that is fetched goes.
pub const FETCHED: &str = "refs/mission-remotes";
/// What git or a server says when another push came first.
const RACES: [&str; 7] = [
    "fetch first",
    "non-fast-forward",
    "stale info",
    "cannot lock ref",
    "failed to update ref",
    "incorrect old value",
    "already exists",
];

#[derive(Clone)]
pub struct Remote {
    /// As git is told it.
    name: String,
    /// As it is configured, without any login.
    pub url: String,
    /// For a machine whose git has none: the site that it is for, a name and a password.
    pub login: Option<(String, String, String)>,
}

#[derive(Debug)]
pub enum Pushed {
    Done,
    /// Another push came first.
    Raced(Error),
    /// Some refs stayed as they were, or all if the push was atomic.
    Refused(Error),
}

impl std::fmt::Display for Remote {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if is_an_address(&self.name) { &self.url } else { &self.name })
    }
}

fn is_an_address(name: &str) -> bool {
    name.contains(['/', ':'])
}

impl Remote {
    /// The start of the refs that stand for its own.
    pub fn tracking(&self) -> String {
        format!("{FETCHED}/{}/", Digest::of(&self.url).short())
    }
}

impl Repo {
    /// `origin`, or else the only one.
    pub fn usual_remote(&self) -> Result<Remote> {
        self.remote("origin").or_else(|error| match self.git().args(["remote"]).text()? {
            only if only.lines().count() == 1 => self.remote(&only),
            _ => Err(error),
        })
    }

    /// By its name, or by a URL or a path.
    pub fn remote(&self, name: &str) -> Result<Remote> {
        let url = match self.setting(&format!("remote.{name}.url"))? {
            Some(url) => url,
            _ if is_an_address(name) => name.to_owned(),
            _ => {
                let known = self.git().args(["remote"]).text()?;
                let help = if known.is_empty() {
                    format!("add it: git remote add {name} URL")
                } else {
                    suggest(name, known.lines())
                };
                return Err(Error::new(format!("this repository has no remote `{name}`")).help(help));
            }
        };
        let is_http = |(scheme, _): &(&str, &str)| scheme.starts_with("http");
        let bare = url.split_once("://").filter(is_http).and_then(|(scheme, rest)| {
            let (login, _) = rest.split('/').next()?.rsplit_once('@')?;
            Some(format!("{scheme}://{}", &rest[login.len() + 1..]))
        });
        Ok(Remote { name: name.to_owned(), url: bare.unwrap_or(url), login: None })
    }

    /// What these commits hold that the remote is not known to have. If this clone follows none of its branches, those of any
    /// remote stand for them, and with none at all nothing can be told.
    pub fn unpublished(&self, remote: &Remote, commits: &[CommitId]) -> Result<Vec<CommitId>> {
        let beyond = |folder: &str| {
            let known = ["--not".to_owned(), format!("--glob={folder}*"), format!("--glob={}*", remote.tracking())];
            self.git().args(["rev-list"]).args(commits.iter().map(CommitId::as_str)).args(known).text()
        };
        let own = (!is_an_address(&remote.name)).then(|| format!("refs/remotes/{}/", remote.name));
        for folder in own.into_iter().chain(["refs/remotes/".to_owned()]).filter(|_| !commits.is_empty()) {
            let listing = beyond(&folder)?;
            if listing.is_empty() || !self.list_refs(&[&folder])?.is_empty() {
                return listing.lines().map(str::parse).collect();
            }
        }
        Ok(Vec::new())
    }

    /// A transfer that stands still for a minute is given up. The password is in no argument and no file.
    fn talking_to(&self, remote: &Remote) -> Git {
        let git = Git::new(&self.git_dir, self.workdir()).env("LC_ALL", "C");
        let git = git.config("http.lowSpeedLimit=1").config("http.lowSpeedTime=60");
        let git =
            if is_an_address(&remote.name) { git } else { git.config(&format!("remote.{}.mirror=false", remote.name)) };
        let Some((site, user, password)) = &remote.login else { return git };
        let helper = r#"!f() { echo "username=$FORGE_USER"; echo "password=$FORGE_PASSWORD"; }; f"#;
        git.config(&format!("credential.{site}.helper="))
            .config(&format!("credential.{site}.helper={helper}"))
            .env("FORGE_USER", user)
            .env("FORGE_PASSWORD", password)
    }

    /// Makes the tracking refs that match these patterns what the remote has. Each pattern follows `refs/`, and has a
    /// star, so that one which matches nothing is no error. With `is_whole`, a shallow clone gets all of its history.
    pub fn fetch(&self, remote: &Remote, patterns: &[String], is_whole: bool) -> Result<()> {
        let folder = self.common_dir.join("git-mission");
        let lock = std::fs::create_dir_all(&folder).and_then(|()| File::create(folder.join("fetching")));
        let lock = lock
            .and_then(|file| file.lock().map(|()| std::sync::Arc::new(file)))
            .context("could not wait for another fetch")?;
        let fetch = || {
            let flags = ["--quiet", "--prune", "--no-prune-tags", "--no-tags", "--refmap=", "--no-write-fetch-head"];
            let git = self.talking_to(remote).holding(&lock).args(["fetch"]).args(flags);
            git.args(["--no-recurse-submodules", "--no-auto-gc"])
                .args((is_whole && self.is_shallow()).then_some("--unshallow"))
                .args(["--", &remote.name])
                .args(patterns.iter().map(|pattern| format!("+refs/{pattern}:{}{pattern}", remote.tracking())))
                .run()
        };
        // No other fetch is under way, so a lock on a tracking ref is a killed one's.
        let again = |error| if remove_locks(&self.common_dir.join(remote.tracking())) { fetch() } else { Err(error) };
        fetch().or_else(again).map(drop).map_err(|error| {
            Error::new(error.message.replacen("git fetch failed", &format!("could not fetch from {remote}"), 1))
        })
    }

    /// Fast-forwards or creates these refs, each named as it follows `refs/`.
    pub fn push(&self, remote: &Remote, refs: &BTreeMap<String, CommitId>, is_atomic: bool) -> Result<Pushed> {
        let git = self.talking_to(remote).args(["push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no"]);
        let git = git.args((is_atomic && refs.len() > 1).then_some("--atomic")).args(["--", &remote.name]);
        let output = git.args(refs.iter().map(|(name, commit)| format!("{commit}:refs/{name}"))).output()?;
        let (report, said) = (text(&output.stdout), complaint(&output));
        let failed: Vec<(&str, &str)> = report
            .lines()
            .filter_map(|line| line.strip_prefix("!\t")?.split_once(":refs/")?.1.split_once('\t'))
            .collect();
        let stayed = |name: &str| failed.iter().any(|(other, _)| *other == name);
        if output.status.success() || !failed.is_empty() && !is_atomic {
            let moved = refs.iter().filter(|(name, _)| !stayed(name));
            let moved = moved.map(|(name, commit)| super::RefUpdate::set(remote.tracking() + name, commit));
            self.update_refs(&moved.collect::<Vec<_>>())?;
        }
        if output.status.success() {
            return Ok(Pushed::Done);
        }
        let reasons = failed.iter().take(3).map(|(name, reason)| format!("refs/{name} {reason}"));
        let words =
            said.lines().map(str::trim).filter(|line| !line.starts_with("hint:") && !line.contains("failed to push"));
        let words: Vec<String> = reasons.chain(words.map(str::to_owned)).collect();
        let error = Error::new(format!("could not push to {remote}: {}", words.join("\n")));
        match () {
            () if RACES.iter().any(|race| error.message.contains(race)) => Ok(Pushed::Raced(error)),
            () if failed.is_empty() && !said.contains("--atomic") => Err(error),
            () => Ok(Pushed::Refused(error)),
        }
    }

    pub fn is_shallow(&self) -> bool {
        self.common_dir.join("shallow").exists()
    }

    pub fn default_branch(&self, remote: &Remote) -> Result<Option<String>> {
        let listing = self.talking_to(remote).args(["ls-remote", "--symref", "--", &remote.name, "HEAD"]).text()?;
        Ok(listing.lines().find_map(|line| Some(line.strip_prefix("ref: refs/heads/")?.split_once('\t')?.0.to_owned())))
    }
}

/// Whether there were any.
fn remove_locks(folder: &Path) -> bool {
    let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let remove = |path: &std::path::PathBuf| {
        remove_locks(path) || path.extension().is_some_and(|it| it == "lock") && std::fs::remove_file(path).is_ok()
    };
    paths.filter(remove).count() > 0
}
