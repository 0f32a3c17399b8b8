//! The plan as a pull request: putting it up, keeping it up to date, and taking back what is edited there.

use std::sync::Arc;

use super::hearing::observe;
use super::remotes::Upstream;
use super::{Workspace, queries};
use crate::branch::{self, plan_file};
use crate::error::{Error, Result};
use crate::forge::Proposal;
use crate::git::{NewCommit, RefUpdate, branch_ref};
use crate::model::{Change, CommitId, Mission, PlanRequest, PullRequest, RepoName, RequestState, Revision, text};
use crate::runner::Report;
use crate::store::Record;

impl Workspace {
    /// With `replaces`, this plan takes the place of edits made there that cannot be read or do not fit it.
    pub fn request_plan(&self, replaces: bool, report: &mut dyn FnMut(Report<'_>)) -> Result<Record> {
        let mut record = self.recovered()?;
        self.write(&mut record, |_| Ok(()))?;
        let (upstream, id) = (self.upstream(None, true)?, record.mission().id().clone());
        require_a_plan(record.mission())?;
        upstream.forge.iter().try_for_each(|forge| forge.require_a_token())?;
        // CI finds the mission on the mirror once the plan is merged.
        record = self.sync_one(&id, true, report)?;
        let before = record.commit().clone();
        if let Some(open) = record.mission().open_plan_request().cloned() {
            self.hear_of_the_plan(&mut record, &upstream, &open, report)?;
        }
        if !replaces {
            self.take_edits(&mut record, &upstream)?;
        }
        if require_a_plan(record.mission()).is_ok() {
            self.put_up_plan(&mut record, &upstream)?;
        }
        report(Report::Recorded(&record.events_since(Some(&before))?, record.mission()));
        self.sync_one(&id, true, report)
    }

    /// Whether its pull request shows an older plan than the mission has.
    pub(super) fn is_the_plan_behind(mission: &Mission) -> bool {
        mission.open_plan_request().is_some_and(|open| open.digest != *mission.revision.digest())
            && require_a_plan(mission).is_ok()
    }

    fn commit_plan(&self, mission: &Mission, parents: &[&CommitId]) -> Result<CommitId> {
        let old = self.repo.tree_of(parents[0])?;
        let tree = self.repo.write_tree(Some(&old), &[(mission.id().plan_file(), Some(mission.revision.to_file()))])?;
        let message = branch::Wording::new(&self.settings()?, mission.id(), RepoName::home()).plan(mission);
        if tree == old && parents.len() == 1 {
            return Ok(parents[0].clone());
        }
        self.repo.write_code_commit(&NewCommit { tree: &tree, parents, message: &message })
    }

    pub(super) fn put_up_plan(&self, record: &mut Record, upstream: &Upstream) -> Result<()> {
        let (mission, name) = (record.mission(), record.mission().id().plan_branch());
        let (base, there, open) =
            (upstream.fetch_base(mission, RepoName::home())?, upstream.fetch(&name)?, mission.open_plan_request());
        // The branch of an earlier one is only ever added to.
        let parents = match (open, &there) {
            (Some(open), _) => vec![there.as_ref().unwrap_or(&open.request.commit)],
            (None, Some(there)) if !self.repo.is_ancestor(there, &base)? => vec![&base, there],
            (None, _) => vec![&base],
        };
        let commit = self.commit_plan(mission, &parents)?;
        if commit == base {
            return Err(mission
                .refuse("the base has this very plan already, so there is nothing to propose")
                .0
                .command("git mission approve"));
        }
        upstream.push(&name, &commit)?;
        let own = self.repo.read_ref(&branch_ref(&name))?;
        if self.repo.checkout_of(&name)?.is_none()
            && own.as_ref().map_or(Ok(true), |own| self.repo.is_ancestor(own, &commit))?
        {
            self.repo.update_refs(&[RefUpdate::swap(branch_ref(&name), own.as_ref(), Some(&commit))])?;
        }
        let (title, body) = (format!("Plan: {}", text::headline(mission.title())), queries::plan_page(mission));
        let proposal = Proposal {
            branch: &name,
            base: &mission.home().base,
            title: &title,
            renames: false,
            body: &body,
            is_a_draft: false,
        };
        let (number, url) = upstream.propose(&proposal)?;
        let request = PlanRequest {
            request: PullRequest { state: RequestState::Open, branch: name.clone(), commit, number, url },
            digest: mission.revision.digest().clone(),
            before: open
                .map_or_else(|| plan_file::version(&self.repo, mission, &base), |open| Ok(open.before.clone()))?,
        };
        let change = (open != Some(&request)).then_some(Change::PlanRequested { request });
        self.write(record, |transaction| self.apply_all(transaction, Vec::from_iter(change.clone()))).map(drop)
    }

    /// What was pushed to its branch becomes a revision, merged with any that was made here meanwhile.
    pub(super) fn take_edits(&self, record: &mut Record, upstream: &Upstream) -> Result<()> {
        let there = format!("{}heads/{}", upstream.remote.tracking(), record.mission().id().plan_branch());
        let Some(there) = self.repo.read_ref(&there)? else { return Ok(()) };
        observe(record, |transaction| {
            let mission = transaction.mission();
            let Some(open) = mission.open_plan_request().filter(|it| it.request.commit != there && !mission.is_over())
            else {
                return Ok(());
            };
            let way_out = |error: Error| {
                error
                    .help("mend it there, or put this clone's plan in its place")
                    .command("git mission plan --pr --replace")
            };
            let read = |commit: &CommitId| {
                let revision =
                    plan_file::read(&self.repo, mission, commit, mission.revision.settings()).map_err(way_out)?;
                revision.ok_or_else(|| {
                    way_out(Error::new(format!("{} is gone from its pull request", mission.id().plan_file())))
                })
            };
            let edited: Revision = read(&there)?;
            let request = PlanRequest {
                request: PullRequest { commit: there.clone(), ..open.request.clone() },
                digest: edited.digest().clone(),
                ..open.clone()
            };
            let revision = match [&open.digest, mission.revision.digest()] {
                known if known.contains(&edited.digest()) => None,
                [then, now] if then == now => Some(edited),
                _ => {
                    let merge = self.repo.merge(&self.commit_plan(mission, &[&open.request.commit])?, &there)?;
                    if !merge.clean {
                        return Err(way_out(Error::new(
                            "the plan was edited in its pull request, on lines that have changed here too",
                        )));
                    }
                    Some(read(&self.repo.write_unsigned_commit(&NewCommit {
                        tree: &merge.tree,
                        parents: &[],
                        message: "Plan\n",
                    })?)?)
                }
            };
            let proposal = revision.map(|revision| Change::PlanProposed { revision: Arc::new(revision) });
            let by = self.repo.commit(&there)?.committer;
            proposal
                .into_iter()
                .chain([Change::PlanRequested { request }])
                .try_for_each(|change| transaction.observe(&by, change))
        })
    }
}

fn require_a_plan(mission: &Mission) -> Result<()> {
    mission.require_open()?;
    match mission.is_being_planned() {
        true => Err(mission.refuse("its tickets have yet to be drafted").into()),
        false => Ok(()),
    }
}
