//! Starting a mission: from a goal, a plan file, a template or another mission.

use std::collections::BTreeMap;

use super::{PlanSource, Workspace};
use crate::branch::{self, runs::archive_ref, sync::Tombstone};
use crate::error::{Error, Result};
use crate::forge::{Issue, read_issue};
use crate::git::{RefUpdate, Repo, branch_ref};
use crate::model::{Branch, Change, Mission, MissionId, Plan, RepoName, Revision, RunState, Stage, TicketState, text};
use crate::store::{self, Record, Transaction};

pub struct NewMission<'a> {
    pub origin: Origin<'a>,
    pub id: Option<&'a str>,
    pub base: Option<&'a str>,
}

pub enum Origin<'a> {
    /// With the values of its parameters.
    Plan(PlanSource<'a>, &'a [(String, String)]),
    /// For the lead to plan.
    Goal(&'a str),
    /// An agent's, from a conversation. It waits for approval, and does not become the current mission.
    Suggestion { goal: &'a str, context: &'a str, agent: &'a str },
    /// Another tool's plan, and the event that says what of it is finished.
    Import(&'a Plan, &'a Change),
    /// For the lead to plan too: a number, a URL or a Linear id.
    /// With what the person adds.
    Issue(&'a str, &'a str),
    /// Its plan, and the work that it had finished.
    Mission(&'a str),
    /// A mission's plan as it was accepted at the end of this stage, and none of its work.
    Replay(&'a str, Stage),
}

impl Workspace {
    /// Records the plan, to wait for approval. If anything is wrong, nothing is created.
    pub fn create(&self, new: &NewMission<'_>) -> Result<Record> {
        // Freezing fetches each repository that is given by URL.
        let mut frozen = None;
        let mut issue = None;
        let (plan, base, earlier) = match &new.origin {
            Origin::Plan(source, values) => {
                let (mut plan, base) = (self.read_plan(source)?, self.base(new.base)?);
                let repos = frozen.insert(self.freeze(None, &plan)?).repos.clone();
                let others = repos.into_iter().map(|(name, it)| (name, Branch::new(Some(it.source), it.base)));
                let branches = others.chain([(RepoName::default(), Branch::new(None, base.clone()))]).collect();
                self.expand(&mut plan, values, &branches)?;
                (plan, base, None)
            }
            Origin::Goal(goal) | Origin::Suggestion { goal, .. } if goal.trim().is_empty() => {
                return Err(Error::new("the goal is empty").help("say what you want done"));
            }
            Origin::Goal(goal) if !goal.contains(' ') && (goal.ends_with(".yaml") || goal.ends_with(".yml")) => {
                let as_meant = format!("git mission new --file {}", text::shell_word(goal));
                return Err(Error::new(format!("`{goal}` looks like a plan file, not a goal")).command(as_meant));
            }
            Origin::Goal(goal) => (Plan::for_goal(goal), self.base(new.base)?, None),
            Origin::Suggestion { goal, context, .. } => {
                let context = Some(context.trim()).filter(|it| !it.is_empty());
                let context = context.map(|it| format!("\n\nFrom the conversation:\n\n{it}")).unwrap_or_default();
                (Plan { goal: goal.trim().to_owned() + &context, ..Plan::for_goal(goal) }, self.base(new.base)?, None)
            }
            Origin::Import(plan, _) => ((*plan).clone(), self.base(new.base)?, None),
            Origin::Issue(typed, words) => {
                let base = self.base(new.base)?;
                let Issue { title, body, url, reference } =
                    read_issue(typed.trim(), || Ok(self.upstream(None, true)?.forge))?;
                let goal = [title.trim(), body.replace("\r\n", "\n").trim(), &url, words.trim()]
                    .map(str::to_owned)
                    .into_iter()
                    .filter(|it| !it.is_empty());
                issue = Some(reference);
                (
                    Plan { title: text::headline(&title), ..Plan::for_goal(&goal.collect::<Vec<_>>().join("\n\n")) },
                    base,
                    None,
                )
            }
            Origin::Replay(typed, stage) => {
                let earlier = self.preview_of(self.find(typed)?)?;
                (
                    earlier.plan_after(*stage)?,
                    self.base(new.base.or(Some(&earlier.mission().home().base)))?,
                    Some(earlier),
                )
            }
            Origin::Mission(typed) => {
                let earlier = self.preview_of(self.find(typed)?)?;
                let mission = earlier.mission();
                // Tickets that were never approved, and are for other requirements, are of no use.
                let is_stale = mission.head.stage == Stage::Requirements && mission.head.approval.is_none();
                let plan = mission.revision.plan();
                (
                    if is_stale { plan.without_tickets() } else { plan.clone() },
                    self.base(new.base.or(Some(&mission.home().base)))?,
                    Some(earlier),
                )
            }
        };
        // The id is stored too, so it is made from the title as that will be.
        let title = store::Screen::new(&self.repo, Some(&base)).redact(&plan.title)?;
        let id = new.id.map_or_else(|| self.free_id(&title), str::parse)?;
        self.refuse_jobs(&id)?;
        let settings = self.settings()?;
        if let (true, Err(error)) = (plan.tickets.is_empty(), settings.lead()) {
            let others = "or write the plan yourself, for `git mission new --file PLAN`; to see a whole mission first:";
            let help = format!("{}\n{others}", error.help.as_deref().unwrap_or_default());
            return Err(error.help(help).command("git mission demo"));
        }
        let revision =
            frozen.map_or_else(|| self.freeze(None, &plan), Ok).and_then(|frozen| Revision::new(plan, frozen))?;
        let taken = || Error::new(format!("there is already a mission {id}")).help("choose another --id");
        if Record::exists(&self.repo, &id)? || new.id.is_some() && Tombstone::shared(&self.repo, &id)?.is_some() {
            return Err(taken());
        }
        require_free_branches(&self.repo, &id)?;
        for (name, it) in &revision.settings().repos {
            require_free_branches(&*self.repo.neighbour(&it.source)?, &id).map_err(|error| error.within(name))?;
        }
        let issue = issue.or_else(|| earlier.as_ref()?.mission().head.issue.clone());
        let inherit = |transaction: &mut Transaction<'_>| {
            self.apply_all(transaction, Vec::from_iter(issue.clone().map(|issue| Change::Linked { issue })))?;
            let from = match (&new.origin, &earlier) {
                (Origin::Import(_, change), _) => return self.apply_all(transaction, vec![(*change).clone()]),
                (Origin::Suggestion { agent, .. }, _) => {
                    return self.apply_all(transaction, vec![Change::Suggested { agent: (*agent).to_owned() }]);
                }
                (_, Some(earlier)) => earlier.mission(),
                (_, None) => return Ok(()),
            };
            let answers = from.head.planning.answers.clone();
            let recalled = (!answers.is_empty()).then(|| Change::Recalled { from: from.id().clone(), answers });
            self.apply_all(transaction, Vec::from_iter(recalled))?;
            if matches!(new.origin, Origin::Replay(..)) {
                return Ok(());
            }
            if let Some(request) = from.request().filter(|request| !request.feedback.is_empty()) {
                transaction.offer(
                    &self.repo.user(),
                    Change::Revised { part: request.part, feedback: request.feedback.clone() },
                );
            }
            self.inherit(transaction, from)
        };
        let record = Record::create(&self.repo, id.clone(), base, revision, inherit)?.ok_or_else(taken)?;
        // A person's next `approve` must not fall to it.
        if !record.mission().is_suggested() {
            store::set_current(&self.repo, &id)?;
        }
        branch::ensure_exists(&self.repo, record.mission())?;
        Ok(record)
    }

    /// A template that is run every night meets an old suffix within a few years.
    fn free_id(&self, title: &str) -> Result<MissionId> {
        loop {
            let id = MissionId::mint(title, fastrand::u64(..));
            if !Record::exists(&self.repo, &id)? && self.repo.read_ref(&branch_ref(&id.branch()))?.is_none() {
                return Ok(id);
            }
        }
    }

    /// Starts from the other's branch, or from the base if it has shipped. If its branch was destroyed, nothing carries over.
    fn inherit(&self, transaction: &mut Transaction<'_>, from: &Mission) -> Result<()> {
        let finished = from.completed_tickets().map(|it| it.id.clone()).filter(|id| from.runs_of(id).next().is_none());
        let (name, finished) = (from.id().to_string(), Vec::from_iter(finished));
        let imported = (!finished.is_empty()).then(|| Change::Imported {
            from: name,
            source: None,
            finished,
            deferred: Vec::new(),
            reopened: Vec::new(),
        });
        self.apply_all(transaction, Vec::from_iter(imported))?;
        let mut branches = BTreeMap::new();
        for (name, branch) in &from.head.repos {
            let repo = self.repo.of(from, name)?;
            let tip = match (branch.merged(), &branch.tip) {
                (Some(_), _) => {
                    repo.refresh(&branch.base).and_then(|()| branch::newest_base(&repo, from.id(), &branch.base))?
                }
                (None, Some(tip)) if repo.has_commit(tip)? => tip.clone(),
                _ => return Ok(()),
            };
            let base = if name.is_home() { &transaction.mission().home().base } else { &branch.base };
            let built_on = if branch.merged().is_some() { vec![tip.clone()] } else { branch.built_on.clone() };
            branches.insert(
                name.clone(),
                Branch { tip: Some(tip), built_on, ..Branch::new(branch.source.clone(), base.clone()) },
            );
        }
        let is_done = |ticket: &&crate::model::Ticket| {
            from.ticket_state(&ticket.id) == TicketState::Completed || from.has_applied_changement(&ticket.id)
        };
        let runs = from.revision.tickets().iter().filter(is_done).flat_map(|ticket| from.runs_of(&ticket.id));
        let runs: Vec<_> = runs.filter(|run| run.state == RunState::Accepted).cloned().collect();
        let changements = runs.iter().filter_map(|run| from.changements.get(&run.id)).cloned().collect();
        self.apply_all(
            transaction,
            vec![Change::Inherited { from: from.id().clone(), branches, runs: runs.clone(), changements }],
        )?;
        for run in &runs {
            transaction
                .move_ref(&run.repo, RefUpdate::set(archive_ref(transaction.mission().id(), &run.id), &run.commit));
        }
        Ok(())
    }

    pub(super) fn base(&self, named: Option<&str>) -> Result<String> {
        let detached =
            || Error::new("HEAD is not on a branch, so the mission has no base").help("name one with --base");
        let base = match named {
            Some(name) => name.trim_start_matches("refs/heads/").to_owned(),
            None => self.repo.current_branch()?.ok_or_else(detached)?,
        };
        let branches = self.repo.list_refs(&["refs/heads/"])?;
        let branches: Vec<&str> = branches.iter().map(|(name, _)| name.trim_start_matches("refs/heads/")).collect();
        if branches.contains(&base.as_str()) {
            Ok(base)
        } else if named.is_none() || branches.is_empty() {
            Err(Error::new(format!("the branch {base} has no commit yet"))
                .help("a mission starts from a commit; make one first"))
        } else {
            Err(Error::new(format!("there is no local branch `{base}`")).help(text::suggest(&base, branches)))
        }
    }
}

/// Git cannot hold both a branch `a` and a branch `a/b`.
fn require_free_branches(repo: &Repo, id: &MissionId) -> Result<()> {
    for branch in [id.branch(), "mission".to_owned(), format!("mission-run/{id}"), "mission-run".to_owned()] {
        if repo.read_ref(&branch_ref(&branch))?.is_some() {
            let error = Error::new(format!("the branch {branch} is in the way of this mission's branches"));
            return Err(error.help("rename it").command(format!("git branch -m {branch} NEW-NAME")));
        }
    }
    Ok(())
}
