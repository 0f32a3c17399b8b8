//! Whether this clone has cause to run a mission's commands, or to merge its work.

use super::Workspace;
use crate::branch::{self, plan_file};
use crate::error::{Error, Result};
use crate::model::{Mission, RepoName, text};
use crate::store::trust::{self, Grant};

impl Workspace {
    /// `--trust`. It holds for the plan as it now is, in this clone.
    pub(super) fn trust(&self, mission: &Mission) -> Result<()> {
        trust::lacking(&self.repo, mission).iter().try_for_each(|grant| grant.give(&self.repo, mission.id()))
    }

    /// For before a fetch, which could bring another plan than the one that was read. False if there is none here yet.
    pub fn trust_what_is_here(&self) -> Result<bool> {
        self.preview().map_or(Ok(false), |preview| self.trust(preview.mission()).map(|()| true))
    }

    /// Whether nothing is lacking, once a plan that has been merged into the base is counted.
    pub(super) fn vouch(&self, mission: &Mission) -> Result<bool> {
        let merged = Grant::Plan(mission.in_force().digest().clone());
        if trust::lacking(&self.repo, mission).contains(&merged) && self.is_on_the_base(mission).unwrap_or(false) {
            merged.give(&self.repo, mission.id())?;
        }
        Ok(trust::lacking(&self.repo, mission).is_empty())
    }

    /// The record names the base, and could name a branch that anyone may push to. So that must be the branch that
    /// this checkout is on, or the remote's default.
    fn is_on_the_base(&self, mission: &Mission) -> Result<bool> {
        let (base, frozen) = (&mission.home().base, self.settings_for(mission)?.frozen);
        let upstream = self.upstream(None, false);
        let holds_it = || {
            let file =
                plan_file::read(&self.repo, mission, &branch::newest_base(&self.repo, mission.id(), base)?, &frozen)?;
            Ok::<_, Error>(file.is_some_and(|file| mission.in_force().follows_from(&file)))
        };
        let is_there = holds_it().unwrap_or(false)
            || mission.head.plan_request.is_some()
                && upstream.as_ref().is_ok_and(|it| it.fetch_base(mission, RepoName::home()).is_ok())
                && holds_it()?;
        Ok(is_there
            && (self.repo.current_branch()?.as_ref() == Some(base)
                || self.repo.default_branch(&upstream?.remote)?.as_ref() == Some(base)))
    }

    pub(super) fn require_trust(&self, mission: &Mission) -> Result<()> {
        match self.vouch(mission)? {
            true => Ok(()),
            false => Err(Error::new(format!(
                "the plan of {} came from another clone, and is not trusted here",
                mission.id()
            ))
            .help("read its commands with `git mission plan`, and then trust it")
            .command("git mission run --trust")),
        }
    }

    /// `is_given` is `--trust`.
    pub(super) fn require_a_trusted_review(&self, mission: &Mission, is_given: bool) -> Result<()> {
        let (grant, Some(review)) = (Grant::Review(mission.tips()), &mission.head.review) else { return Ok(()) };
        if is_given {
            return self.trust(mission).and_then(|()| grant.give(&self.repo, mission.id()));
        }
        match grant.is_given(&self.repo, mission.id()) {
            true => Ok(()),
            false => Err(Error::new(format!(
                "the record says that {} approved {}, but that was not in this clone",
                text::headline(review.signature.name()),
                review.of
            ))
            .help("read it with `git mission diff`, and add --trust; or ship it with --pr")),
        }
    }
}
