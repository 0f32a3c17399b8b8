//! What must hold of a record that comes from elsewhere, before anything relies on it.

use super::{Mission, RepoName, RunState, Table, text};
use crate::error::{Error, Result};

/// Whether it is a name that git allows, and none of our own, which a sync creates.
fn can_be_a_base(name: &str) -> bool {
    text::is_a_branch_name(name)
        && !["mission/", "mission-run/", "mission-plan/"].iter().any(|ours| name.starts_with(ours))
}

fn require(holds: bool, fault: impl std::fmt::Display) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::new(fault.to_string())) }
}

fn keeps<K: Ord + Clone + std::fmt::Display, V: Clone + PartialEq>(old: &Table<K, V>, new: &Table<K, V>) -> Result<()> {
    old.keys().try_for_each(|id| require(new.get(id).is_some(), format_args!("it has lost {id}")))
}

impl Mission {
    /// `earlier` is a state that this one claims to follow from.
    pub fn check(&self, earlier: Option<&Self>) -> Result<()> {
        let head = &self.head;
        require(head.repos.get(RepoName::home()).is_some_and(|it| it.source.is_none()), "it has no home repository")?;
        for (name, branch) in &head.repos {
            require(can_be_a_base(&branch.base), format_args!("`{}` cannot be a base", text::headline(&branch.base)))?;
            require(name.is_home() || branch.source.is_some(), format_args!("it does not say where {name} is"))?;
            require(head.approval.is_none() || branch.tip.is_some(), "it is approved, and has no branch")?;
            let is_ours = |it: &str| text::is_a_branch_name(it) && self.id().may_deliver_from(it);
            require(
                branch.request.as_ref().is_none_or(|it| is_ours(&it.branch)),
                "its pull request is of another branch",
            )?;
        }
        let plan = head.plan_request.as_ref();
        require(plan.is_none_or(|it| it.request.branch == self.id().plan_branch()), "its plan is on another branch")?;
        for repo in self.in_force().plan().repos().filter(|_| head.approval.is_some()) {
            require(self.tip(repo).is_some(), format_args!("it has no branch in {repo}"))?;
        }
        for (id, run) in self.runs.iter() {
            require(*id == run.id && self.tip(&run.repo).is_some(), format_args!("run {id} is misplaced"))?;
            let has_a_ticket = run.state != RunState::Proposed || self.in_force().ticket(&run.ticket).is_some();
            require(has_a_ticket, format_args!("run {id} is of no ticket"))?;
        }
        for (id, changement) in self.changements.iter() {
            let has_a_run =
                self.runs.get(id).is_some_and(|run| run.id == changement.run && run.repo == changement.repo);
            require(has_a_run, format_args!("changement {} is of no run", changement.commit.short()))?;
        }
        for id in self.request().iter().flat_map(|request| &request.comments) {
            require(self.comments.get(id).is_some(), format_args!("it has lost {id}"))?;
        }
        for (id, decision) in self.decisions.iter() {
            require(
                *id == decision.id && !decision.choices.is_empty(),
                format_args!("decision {id} cannot be answered"),
            )?;
        }
        let Some(earlier) = earlier else { return Ok(()) };
        require(head.created == earlier.head.created, "it is another mission")?;
        keeps(&earlier.runs, &self.runs)?;
        keeps(&earlier.changements, &self.changements)?;
        keeps(&earlier.comments, &self.comments)?;
        keeps(&earlier.findings, &self.findings)
    }
}
