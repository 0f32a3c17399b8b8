//! Delivering a mission as a pull request in each of its repositories.

use serde::Serialize;

use super::remotes::Upstream;
use super::ship::{Shipping, destination, require_carried, require_words, tip_of_destination, within};
use super::{Workspace, target};
use crate::branch::{self, Gap, sync::Tombstone};
use crate::error::{Error, Result};
use crate::forge::Proposal;
use crate::model::{Change, CommitId, Mission, PullRequest, RepoName, RequestState, Stage, text};
use crate::runner::{Manner, Report};
use crate::store::{Preview, Record};

#[derive(Clone, Copy, Default)]
pub struct Offer<'a> {
    /// It needs no approval, and delivers nothing until it is merged.
    pub is_a_draft: bool,
    pub repo: Option<&'a str>,
    /// Another branch than the base.
    pub into: Option<&'a str>,
    pub title: Option<&'a str>,
    /// Whether commits that the mission is built on may come along, though the remote's base lacks them.
    pub carry: bool,
}

/// What would be put up.
#[derive(Serialize)]
pub struct Offered {
    /// For each repository, from which branch to which, where, and under what title if that is new.
    pub routes: Vec<String>,
    pub body: String,
}

/// Those that are chosen, have work, and are not merged.
fn due(mission: &Mission, offer: Offer<'_>) -> Result<Vec<RepoName>> {
    let mut names = target::repos(mission, offer.repo)?;
    names.retain(|name| mission.head.repos[name].merged().is_none() && !mission.head.repos[name].is_untouched());
    Ok(names)
}

fn require_ready(mission: &Mission, offer: Offer<'_>) -> Result<()> {
    require_words(offer.title)?;
    if offer.title.is_some_and(|title| title.trim().lines().count() > 1) {
        return Err(Error::new("a pull request's title is one line").help("add more to its body, on the forge"));
    }
    match (mission.is_delivered() && mission.has_open_request(), offer.is_a_draft) {
        (true, _) => {}
        (_, true) => mission.require_under_way()?,
        (_, false) => mission.require_shippable()?,
    }
    if due(mission, offer)?.is_empty() {
        Err(mission.refuse("it has changed nothing that a pull request could show").into())
    } else {
        Ok(())
    }
}

impl Workspace {
    /// It asks nothing of the forge.
    pub fn offered(&self, preview: &Preview, offer: Offer<'_>) -> Result<Offered> {
        let mission = preview.mission();
        require_ready(mission, offer)?;
        let route = |name: &RepoName| {
            let branch = &mission.head.repos[name];
            let remote = self.upstream(branch.source.as_ref(), false)?.remote;
            let is_new = offer.title.is_some() || branch.open_request().is_none();
            let title = if is_new { format!(": {}", title(mission, offer)) } else { String::new() };
            Ok(format!("{} → {} at {}{title}", mission.id().branch(), destination(branch, offer.into), remote.url))
        };
        Ok(Offered {
            routes: due(mission, offer)?.iter().map(route).collect::<Result<_>>()?,
            body: self.report(preview)?,
        })
    }

    /// Takes in what the forge has to say, and tells whether that leaves nothing to put up. Nothing is sent.
    pub fn has_been_merged(&self, report: &mut dyn FnMut(Report<'_>)) -> Result<bool> {
        let mut record = self.recovered()?;
        let had_a_request = record.mission().is_listening();
        self.try_hearing(&mut record, report)?;
        Ok(had_a_request && is_merged(record.mission()))
    }

    /// Opens them, or brings those that are open up to date.
    pub fn request_merge(&self, offer: Offer<'_>, report: &mut dyn FnMut(Report<'_>)) -> Result<(Record, Shipping)> {
        let mut record = self.recovered()?;
        self.write(&mut record, |_| Ok(()))?;
        let (id, had_a_request) = (record.mission().id().clone(), record.mission().is_listening());
        let is_shared = Tombstone::shared(&self.repo, &id)?.is_some();
        if is_shared {
            record = self.sync_one(&id, true, report)?;
        }
        self.try_hearing(&mut record, report)?;
        if had_a_request && is_merged(record.mission()) {
            return Ok((record, Shipping::Shipped));
        }
        require_ready(record.mission(), offer)?;
        let mut upstreams = Vec::new();
        for name in due(record.mission(), offer)? {
            let upstream = self.look_up(&mut record, &name, offer, report).map_err(|error| within(&name, error))?;
            upstreams.push((name, upstream));
        }
        if !offer.is_a_draft && record.mission().head.stage != Stage::Ship {
            let stop = self.run_record(&mut record, Manner::default(), report)?;
            if record.mission().head.stage != Stage::Ship {
                return Ok((record, Shipping::Stopped(stop)));
            }
        }
        let body = self.report(&self.preview_of(record.clone())?)?;
        for (name, upstream) in &upstreams {
            let request =
                put_up(record.mission(), name, upstream, &body, offer).map_err(|error| within(name, error))?;
            let change = (record.mission().head.repos[name].request.as_ref() != Some(&request)
                || !offer.is_a_draft && record.mission().head.repos[name].delivery.is_none())
            .then(|| Change::PullRequested { repo: name.clone(), request });
            let events =
                self.write(&mut record, |transaction| self.apply_all(transaction, Vec::from_iter(change.clone())))?;
            report(Report::Recorded(&events, record.mission()));
        }
        for (repo, branch) in record.mission().head.repos.clone().into_iter().filter(|_| !offer.is_a_draft) {
            if let (true, None, Some(commit)) = (branch.is_untouched(), &branch.delivery, branch.tip.clone()) {
                self.record_move(&mut record, &[Change::Shipped { repo, commit }])?;
            }
        }
        Ok((if is_shared { self.sync_one(&id, true, report)? } else { record }, Shipping::Shipped))
    }

    /// Finds out what would stop it before anything is pushed, and merges in a base that has moved.
    fn look_up(
        &self,
        record: &mut Record,
        name: &RepoName,
        offer: Offer<'_>,
        report: &mut dyn FnMut(Report<'_>),
    ) -> Result<Upstream> {
        let (mission, branch) = (record.mission(), record.mission().head.repos[name].clone());
        let upstream = self.upstream(branch.source.as_ref(), true)?;
        upstream.forge.iter().try_for_each(|forge| forge.require_a_token())?;
        let into = destination(&branch, offer.into);
        let is_elsewhere = into != branch.base;
        if is_elsewhere {
            tip_of_destination(&upstream.repo, mission, &branch, into).map_err(|error| match upstream.fetch(into) {
                Ok(Some(there)) if into != mission.id().branch() => error
                    .help(format!("{} has one, and a mission's base is a branch of your own", upstream.remote))
                    .command(format!("git branch {} {there}", text::shell_word(into))),
                _ => error,
            })?;
        }
        let (base, tip) = (upstream.fetch_destination(mission, into)?, &tip_of(mission, name).clone());
        if !offer.carry {
            require_carried(&upstream.repo, mission, &branch, &format!("{into} on {}", upstream.remote), &base)?;
        }
        if is_elsewhere {
            self.tell_of(record, Change::Retargeted { repo: name.clone(), base: into.to_owned() }, report)?;
        }
        if !offer.is_a_draft
            && branch.delivery.is_none()
            && matches!(branch::gap(&upstream.repo, tip, &base)?, Gap::Diverged)
        {
            self.merge_base_in(record, name, &base, report)?;
        }
        Ok(upstream)
    }
}

fn is_merged(mission: &Mission) -> bool {
    mission.is_delivered() && !mission.has_open_request()
}

fn tip_of<'a>(mission: &'a Mission, name: &RepoName) -> &'a CommitId {
    mission.tip(name).expect("an approved mission has a tip")
}

fn title(mission: &Mission, offer: Offer<'_>) -> String {
    offer.title.map_or_else(|| text::headline(mission.title()), |title| text::printable(title.trim()).into())
}

fn put_up(
    mission: &Mission,
    name: &RepoName,
    upstream: &Upstream,
    body: &str,
    offer: Offer<'_>,
) -> Result<PullRequest> {
    let (ours, tip) = (&mission.head.repos[name], tip_of(mission, name));
    let usual = ours.open_request().map_or_else(|| mission.id().branch(), |open| open.branch.clone());
    // Nothing is forced, so a history that was left behind, as by a squash, keeps its branch.
    let is_free = upstream.fetch(&usual)?.map_or(Ok(true), |there| upstream.repo.is_ancestor(&there, tip))?;
    let branch = if is_free { usual } else { mission.id().spare_branch(tip) };
    upstream.push(&branch, tip)?;
    let is_a_draft = offer.is_a_draft && ours.delivery.is_none();
    let proposal = Proposal {
        branch: &branch,
        base: &ours.base,
        title: &title(mission, offer),
        renames: offer.title.is_some(),
        body,
        is_a_draft,
    };
    let (number, url) = upstream.propose(&proposal)?;
    let state = if is_a_draft { RequestState::Draft } else { RequestState::Open };
    Ok(PullRequest { state, branch, commit: tip.clone(), number, url })
}
