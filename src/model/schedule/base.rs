//! Checking the base while the first steps run, so that a broken check stops the mission before it has spent much.

use std::collections::BTreeSet;

use super::{Job, JobKey, Order, Running};
use crate::model::{Mission, RepoName, Run, Stage};

/// `orders` holds all other orders of this turn.
pub(super) fn schedule_base_checks(mission: &Mission, running: &Running, orders: &mut Vec<Order>) {
    let new_steps = orders.iter().filter_map(|order| match order {
        Order::Start(Job::Step(run)) => Some(run),
        _ => None,
    });
    let working_runs = running.steps.keys().chain(new_steps).filter_map(|id| mission.runs.get(id));
    let repos_with_steps: BTreeSet<&RepoName> = working_runs.map(|run| &run.repo).collect();
    // After a step's setup has failed, the base's is about to. A package manager that is killed can leave a stale lock.
    let is_idle = orders.is_empty() && running.is_idle() && !mission.runs.values().any(Run::is_in_trouble);
    let is_executing = mission.is_active() && mission.head.stage == Stage::Execution;
    let plan = mission.revision.digest();
    for (repo, branch) in &mission.head.repos {
        let known = running.base_checks.get(repo);
        if let Some(known) = known.filter(|known| known.is_running) {
            // A check that is killed can leave a shared database in disorder, so it may outlast the first landing.
            if is_idle || mission.is_over() || known.plan != *plan {
                orders.push(Order::Stop(JobKey::Base(repo.clone())));
            }
            continue;
        }
        // Once a run has landed, the checks are known to work.
        let Some(commit) = branch.tip.as_ref().filter(|tip| branch.built_on.last() == Some(tip)) else { continue };
        let is_checked = known.is_some_and(|known| known.commit == *commit && known.plan == *plan)
            || mission.head.red_bases.contains_key(repo);
        let has_steps = repos_with_steps.contains(repo);
        if is_executing && has_steps && !is_checked && !mission.get_shared_checks(repo).is_empty() {
            orders.push(Order::Start(Job::CheckBase { repo: repo.clone(), commit: commit.clone() }));
        }
    }
}
