//! Delivering a mission. Every commit is made, vetted and signed before any base moves, and each delivery is
//! recorded as it happens, so one that stops halfway can be repeated.

use std::sync::Arc;

use indexmap::IndexSet;
use serde::Serialize;

use super::{Stop, Workspace, target};
use crate::branch::{self, Gap, Update, Wording};
use crate::error::{Error, Result};
use crate::git::{RefUpdate, Repo, branch_ref};
use crate::model::{Branch, Change, CommitId, Method, Mission, RepoName, Settings, Source, Stage, text};
use crate::runner::{Manner, Report};
use crate::store::Record;

/// How often a base may move under a delivery.
const MOST_UPDATES: usize = 5;

pub struct Shipment<'a> {
    pub method: Method,
    pub repo: Option<&'a str>,
    /// Another branch than the base.
    pub into: Option<&'a str>,
    pub message: Option<&'a str>,
    /// Whether commits that the mission is built on may come along to a destination that lacks them.
    pub carry: bool,
    /// Whether to take the word of a record from another clone, that its plan and its review were approved.
    pub trust: bool,
    pub delete_branch: bool,
    pub remove_lanes: bool,
}

/// What shipping would do in one repository.
#[derive(Serialize)]
pub struct Card {
    pub repo: RepoName,
    pub source: Option<Source>,
    pub into: String,
    pub method: Method,
    pub message: String,
    /// How many the destination does not have. With none, it is left as it is.
    pub commits: usize,
    /// Whether the destination has moved, and is first merged in and validated.
    pub updates_first: bool,
    #[serde(skip)]
    place: (Arc<Repo>, CommitId, Gap),
}

pub enum Shipping {
    Shipped,
    /// The base had moved, and the mission did not pass validation with it merged in.
    Stopped(Stop),
}

impl Shipment<'_> {
    /// Every repository to its base, with nothing more.
    pub fn by(method: Method) -> Self {
        Self {
            method,
            repo: None,
            into: None,
            message: None,
            carry: false,
            trust: false,
            delete_branch: false,
            remove_lanes: false,
        }
    }
}

impl Workspace {
    /// For each repository that is chosen and not yet delivered, and each that the mission leaves as it is.
    /// It moves no branch of the user's.
    pub fn cards(&self, mission: &Mission, shipment: &Shipment<'_>) -> Result<Vec<Card>> {
        mission.require_shippable()?;
        require_words(shipment.message)?;
        let (settings, chosen) = (self.settings_for(mission)?, target::repos(mission, shipment.repo)?);
        if chosen.iter().all(|name| mission.head.repos[name].delivery.is_some()) {
            return Err(mission.refuse(format!("{} is already delivered", text::list(chosen, "and"))).into());
        }
        let is_due =
            |(name, it): &(&RepoName, &Branch)| it.delivery.is_none() && (chosen.contains(name) || it.is_untouched());
        let card = |(name, branch): (&RepoName, &Branch)| {
            let into = shipment.into.filter(|_| chosen.contains(name) && !branch.is_untouched());
            self.card(mission, &settings, name, destination(branch, into), shipment)
                .map_err(|error| within(name, error))
        };
        mission.head.repos.iter().filter(is_due).map(card).collect()
    }

    fn card(
        &self,
        mission: &Mission,
        settings: &Settings,
        name: &RepoName,
        into: &str,
        shipment: &Shipment<'_>,
    ) -> Result<Card> {
        let (repo, branch, method) = (self.repo.of(mission, name)?, &mission.head.repos[name], shipment.method);
        let tip = branch.tip.as_ref().expect("an approved mission has a tip");
        let base_tip = tip_of_destination(&repo, mission, branch, into)?;
        let gap = if branch.is_untouched() { Gap::None(tip.clone()) } else { branch::gap(&repo, tip, &base_tip)? };
        let gap = match gap {
            Gap::Ahead if method == Method::Squash && repo.tree_of(tip)? == repo.tree_of(&base_tip)? => {
                Gap::None(base_tip.clone())
            }
            gap => gap,
        };
        let commits = if matches!(gap, Gap::None(_)) { 0 } else { repo.commits_between(&base_tip, tip)?.len() };
        if commits > 0 && !shipment.carry {
            require_carried(&repo, mission, branch, into, &base_tip)?;
        }
        // The checks of the other repositories may read one that has no work of its own.
        let is_stale = branch.is_untouched()
            && mission.has_several_repos()
            && repo.tree_of(tip)? != repo.tree_of(&base_tip)?
            && repo.is_ancestor(tip, &base_tip)?;
        Ok(Card {
            repo: name.clone(),
            source: branch.source.clone(),
            into: into.to_owned(),
            method,
            message: Wording::new(settings, mission.id(), name).delivery(mission, name, method, shipment.message),
            commits,
            updates_first: is_stale || matches!(gap, Gap::Diverged),
            place: (repo, base_tip, gap),
        })
    }

    pub fn ship(&self, shipment: &Shipment<'_>, report: &mut dyn FnMut(Report<'_>)) -> Result<(Record, Shipping)> {
        let mut record = self.record()?;
        for _ in 0..MOST_UPDATES {
            let events = self.write(&mut record, |_| Ok(()))?;
            report(Report::Recorded(&events, record.mission()));
            if record.mission().is_delivered() && !events.is_empty() {
                branch::runs::archive(&self.repo, record.mission())?;
                self.tidy_up(record.mission(), &target::repos(record.mission(), shipment.repo)?, shipment, report)?;
                return Ok((record, Shipping::Shipped));
            }
            let cards = self.cards(record.mission(), shipment)?;
            self.require_a_trusted_review(record.mission(), shipment.trust)?;
            for card in &cards {
                self.bring_up_to_date(&mut record, card, report)?;
            }
            if cards.iter().all(|card| !card.updates_first) {
                self.deliver(&mut record, &cards, report)?;
                self.tidy_up(record.mission(), &Vec::from_iter(cards.into_iter().map(|it| it.repo)), shipment, report)?;
                return Ok((record, Shipping::Shipped));
            }
            let stop = self.run_record(&mut record, Manner::default(), report)?;
            if record.mission().head.stage != Stage::Ship {
                return Ok((record, Shipping::Stopped(stop)));
            }
        }
        Err(Error::new("the base kept moving while the mission was being validated")
            .command(format!("git mission ship --{}", shipment.method)))
    }

    fn bring_up_to_date(&self, record: &mut Record, card: &Card, report: &mut dyn FnMut(Report<'_>)) -> Result<()> {
        if card.into != record.mission().head.repos[&card.repo].base {
            self.tell_of(record, Change::Retargeted { repo: card.repo.clone(), base: card.into.clone() }, report)?;
        }
        match card.updates_first {
            true => {
                self.merge_base_in(record, &card.repo, &card.place.1, report).map_err(|error| within(&card.repo, error))
            }
            false => Ok(()),
        }
    }

    pub(super) fn merge_base_in(
        &self,
        record: &mut Record,
        name: &RepoName,
        base_tip: &CommitId,
        report: &mut dyn FnMut(Report<'_>),
    ) -> Result<()> {
        let (mission, base) = (record.mission(), &record.mission().head.repos[name].base);
        match branch::update(&*self.repo.of(mission, name)?, mission, name, base_tip)? {
            Update::Merged(change) => self.tell_of(record, change, report),
            Update::Conflict(merge) => {
                let reason = format!("{base} has moved, and conflicts with the mission in {}", merge.conflict_list());
                let help = format!(
                    "nothing was shipped; it ships to {base} until `--into` names another\n`update` has a worker resolve it, and `update --shell` lets you"
                );
                Err(Error::new(reason).help(help).command("git mission update"))
            }
            Update::Raced => Ok(()),
        }
    }

    fn deliver(&self, record: &mut Record, cards: &[Card], report: &mut dyn FnMut(Report<'_>)) -> Result<()> {
        let mission = record.mission().clone();
        mission.require_shippable()?;
        let make = |card: &Card| {
            let ((repo, base_tip, gap), tip) =
                (&card.place, mission.tip(&card.repo).expect("an approved mission has a tip"));
            if let Gap::None(commit) = gap {
                return Ok(commit.clone());
            }
            // After a squash nothing else holds the changements, once the branch is deleted.
            repo.update_refs(&Vec::from_iter(
                (card.method == Method::Squash).then(|| branch::keeping(mission.id(), tip)),
            ))?;
            branch::delivery(repo, tip, base_tip, card.method, &card.message).map_err(|error| within(&card.repo, error))
        };
        let commits = cards.iter().map(make).collect::<Result<Vec<_>>>()?;
        for (card, commit) in cards.iter().zip(commits) {
            let (repo, base_tip, _) = &card.place;
            if card.commits > 0 {
                repo.publish(&card.into, base_tip, &commit).map_err(|error| halfway(record.mission(), card, error))?;
            }
            self.tell_of(record, Change::Shipped { repo: card.repo.clone(), commit }, report)?;
            branch::runs::archive(&self.repo, record.mission())?;
        }
        Ok(())
    }

    pub(super) fn tell_of(
        &self,
        record: &mut Record,
        change: Change,
        report: &mut dyn FnMut(Report<'_>),
    ) -> Result<()> {
        let events = self.record_move(record, &[change])?;
        report(Report::Recorded(&events, record.mission()));
        Ok(())
    }

    /// A branch that has moved on or is checked out stays, and so does a lane that is in use.
    fn tidy_up(
        &self,
        mission: &Mission,
        repos: &[RepoName],
        shipment: &Shipment<'_>,
        report: &mut dyn FnMut(Report<'_>),
    ) -> Result<()> {
        let name = mission.id().branch();
        for which in repos.iter().filter(|which| mission.head.repos[*which].merged().is_some()) {
            let repo = &self.repo.of(mission, which)?;
            let removal = [RefUpdate::swap(branch_ref(&name), mission.tip(which), None)];
            if shipment.delete_branch && (repo.checkout_of(&name)?.is_some() || !repo.update_refs(&removal)?) {
                report(Report::Notice(&format!("{name}{} is checked out or has moved, so it stays", which.aside())));
            }
            if shipment.remove_lanes {
                self.lanes_of(repo)?.remove_idle()?;
            }
        }
        Ok(())
    }
}

pub(super) fn require_words(message: Option<&str>) -> Result<()> {
    match message.is_some_and(|message| message.trim().is_empty()) {
        true => Err(Error::new("the message is empty")),
        false => Ok(()),
    }
}

pub(super) fn destination<'a>(branch: &'a Branch, into: Option<&'a str>) -> &'a str {
    into.map_or(&branch.base, |it| it.trim_start_matches("refs/heads/"))
}

pub(super) fn tip_of_destination(repo: &Repo, mission: &Mission, branch: &Branch, into: &str) -> Result<CommitId> {
    match repo.refresh(into).and_then(|()| branch::base_tip(repo, into)) {
        found if into == branch.base => found,
        Ok(found) if into != mission.id().branch() => Ok(found),
        _ => Err(Error::new(format!("there is no branch `{into}` to ship to"))),
    }
}

/// Refuses if the mission is built on commits that its destination lacks.
pub(super) fn require_carried(
    repo: &Repo,
    mission: &Mission,
    branch: &Branch,
    into: &str,
    base_tip: &CommitId,
) -> Result<()> {
    let mut carried = IndexSet::new();
    for commit in &branch::built_on(repo, mission, branch)? {
        carried.extend(repo.commits_between(base_tip, commit)?);
    }
    if carried.is_empty() {
        return Ok(());
    }
    let (count, list) = (text::count(carried.len(), "commit"), text::list(carried.iter().map(CommitId::short), "and"));
    Err(Error::new(format!("the mission is built on {count} that {into} does not hold: {list}"))
        .help("shipping would bring that work along, though it is no part of the mission; `--carry` allows it"))
}

pub(super) fn within(repo: &RepoName, error: Error) -> Error {
    if repo.is_home() { error } else { error.within(format_args!("in {repo}")) }
}

fn halfway(mission: &Mission, card: &Card, error: Error) -> Error {
    let delivered = mission.head.repos.iter().filter(|(_, it)| it.delivery.is_some() && !it.is_untouched());
    let (delivered, error) = (text::list(delivered.map(|(name, _)| name), "and"), within(&card.repo, error));
    if delivered.is_empty() {
        return error;
    }
    let help = format!(
        "delivered already: {delivered}; `ship` again does the rest\nin {}, {}",
        card.repo,
        error.help.as_deref().unwrap_or("nothing was changed")
    );
    error.help(help)
}
