//! Making a run's candidate, and moving the mission branch.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Wording;
use crate::error::{Error, Result};
use crate::git::{NewCommit, RefUpdate, Repo, branch_ref};
use crate::model::schedule::Merged;
use crate::model::{Change, CommitId, Mission, MissionId, RepoName, Run, Setback, SetbackKind, Ticket};
use crate::store::{Transaction, mission_ref};

/// The merge commit that would accept `run` onto `onto`, or the conflict that prevents one.
pub fn candidate(
    repo: &Repo,
    wording: Wording<'_>,
    ticket: &Ticket,
    run: &Run,
    onto: &CommitId,
) -> Result<Result<Merged, Setback>> {
    let tree = if run.base == *onto {
        repo.tree_of(&run.commit)?
    } else {
        let merge = repo.merge(onto, &run.commit)?;
        if !merge.clean {
            let summary = format!("conflict in {}", merge.conflict_list());
            return Ok(Err(Setback::new(SetbackKind::Conflict, summary, "")));
        }
        merge.tree
    };
    // A merge of the base matters even if it changes no file.
    if tree == repo.tree_of(onto)? && (ticket.merges.is_none() || run.commit == run.base) {
        return Ok(Ok(Merged { commit: onto.clone(), tree, empty: true, skipped_checks: Vec::new() }));
    }
    let message = wording.changement(ticket, run);
    let commit =
        repo.write_code_commit(&NewCommit { tree: &tree, parents: &[onto, &run.commit], message: &message })?;
    Ok(Ok(Merged { commit, tree, empty: false, skipped_checks: Vec::new() }))
}

pub enum Advance {
    Moved,
    /// The branch was no longer at `from`.
    Raced,
    /// A checkout is in the way, and this says whose and what to do.
    Held(Error),
}

/// Fast-forwards the mission branch. If it is checked out, it moves only when that is where the
/// command was typed and `may_touch_checkout` allows it.
pub fn advance(
    repo: &Repo,
    mission: &MissionId,
    from: &CommitId,
    to: &CommitId,
    may_touch_checkout: bool,
) -> Result<Advance> {
    let branch = mission.branch();
    let Some(checkout) = repo.checkout_of(&branch)?.filter(|_| from != to) else {
        let moved = repo.update_refs(&[RefUpdate::swap(branch_ref(&branch), Some(from), Some(to))])?;
        return Ok(if moved { Advance::Moved } else { Advance::Raced });
    };
    if !(checkout.is_here && may_touch_checkout) {
        let reason = Error::new(format!("{branch} is checked out in {}", checkout.path.display()));
        return Ok(Advance::Held(reason.help("switch that checkout to another branch, or type the command there")));
    }
    if repo.read_ref(&branch_ref(&branch))?.as_ref() != Some(from) {
        return Ok(Advance::Raced);
    }
    Ok(repo.fast_forward(&checkout, &branch, from, to).map_or_else(Advance::Held, |()| Advance::Moved))
}

/// If this repository has been delivered, starts its branch again from today's base. What the branch held is kept.
/// A mission that has shipped whole is reopened whole, so that it is validated against every base as that is today.
pub fn reopen(home: &Arc<Repo>, transaction: &mut Transaction<'_>, name: &RepoName) -> Result<()> {
    let mission = transaction.mission();
    let names = mission.head.repos.keys().filter(|other| *other == name || mission.is_delivered());
    names.cloned().collect::<Vec<_>>().iter().try_for_each(|name| reopen_one(home, transaction, name))
}

fn reopen_one(home: &Arc<Repo>, transaction: &mut Transaction<'_>, name: &RepoName) -> Result<()> {
    let mission = transaction.mission();
    let Some(shipped) = mission.head.repos.get(name).filter(|branch| branch.delivery.is_some()) else { return Ok(()) };
    let (repo, branch) = (home.of(mission, name)?, mission.id().branch());
    if let (None, Some(tip)) = (shipped.merged(), &shipped.tip) {
        return transaction.apply(&home.user(), Change::Reopened { repo: name.clone(), tip: tip.clone() });
    }
    if let Some(checkout) = repo.checkout_of(&branch)? {
        return Err(Error::new(format!(
            "{branch} must start again, and is checked out in {}",
            checkout.path.display()
        ))
        .help("switch that checkout to another branch"));
    }
    repo.refresh(&shipped.base)?;
    let (tip, old) = (super::newest_base(&repo, mission.id(), &shipped.base)?, repo.read_ref(&branch_ref(&branch))?);
    // Its commit may have been amended or rebased.
    let is_there_all_the_same = || match &shipped.tip {
        Some(work) if repo.has_commit(work)? => super::delivered_by(&repo, work, &tip).map(|it| it.is_some()),
        _ => Ok(false),
    };
    // Another clone may have shipped it, to a base that this one has yet to fetch.
    if let Some(delivery) = shipped.merged()
        && (!repo.has_commit(&delivery.commit)?
            || !repo.is_ancestor(&delivery.commit, &tip)? && !is_there_all_the_same()?)
    {
        return Err(Error::new(format!(
            "it shipped as {}, which {} here does not hold",
            delivery.commit.short(),
            shipped.base
        ))
        .help(format!("bring {} up to date first", shipped.base)));
    }
    // After a squash, nothing else holds the changements.
    for kept in BTreeSet::from_iter(old.iter().chain(&shipped.tip).cloned()) {
        keep_tip(transaction, name, &kept);
    }
    transaction.move_ref(name, RefUpdate::swap(branch_ref(&branch), old.as_ref(), Some(&tip)));
    transaction.apply(&home.user(), Change::Reopened { repo: name.clone(), tip })
}

/// Reopens each repository that was delivered ahead of the others, and now has work again.
pub fn reopen_for_new_work(home: &Arc<Repo>, transaction: &mut Transaction<'_>) -> Result<()> {
    let mission = transaction.mission();
    if mission.is_over()
        || !mission.is_approved()
        || mission.head.repos.values().all(|branch| branch.delivery.is_none())
    {
        return Ok(());
    }
    let states = mission.ticket_states();
    let tickets = mission.revision.tickets().iter().zip(&states).zip(mission.held_back(&states));
    let unfinished = tickets.filter(|((_, state), held)| state.can_skip() && held.is_none());
    let repos: BTreeSet<_> = unfinished.map(|((ticket, _), _)| ticket.repo.clone()).collect();
    repos.iter().try_for_each(|name| reopen(home, transaction, name))
}

/// Creates each mission branch at its recorded tip: after the first approval, or after it was deleted.
pub fn ensure_exists(home: &Arc<Repo>, mission: &Mission) -> Result<()> {
    let name = branch_ref(&mission.id().branch());
    for branch in mission.head.repos.values().filter(|branch| mission.head.end.is_none() && branch.merged().is_none()) {
        if let (Some(tip), Ok(repo)) = (&branch.tip, home.at(branch.source.as_ref()))
            && repo.read_ref(&name)?.is_none()
        {
            if !repo.has_commit(tip)? {
                let lost =
                    format!("{} has lost commit {tip}, the tip of the mission branch", repo.common_dir().display());
                return Err(Error::new(lost)
                    .help("fetch it from a copy, or end the mission")
                    .command("git mission cancel"));
            }
            repo.update_refs(&[RefUpdate::swap(name.clone(), None, Some(tip))])?;
        }
    }
    Ok(())
}

/// Keeps a tip that the mission branch has left behind.
pub(super) fn keep_tip(transaction: &mut Transaction<'_>, repo: &RepoName, tip: &CommitId) {
    transaction.move_ref(repo, keeping(transaction.mission().id(), tip));
}

pub fn keeping(mission: &MissionId, tip: &CommitId) -> RefUpdate {
    RefUpdate::set(mission_ref(mission, &format!("kept/tip/{tip}")), tip)
}
