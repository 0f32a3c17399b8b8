//! Merging the base into the mission branch, and the mission branch into its base. The base only ever gets a tree
//! that was validated.

use super::{Advance, advance, message};
use crate::error::{Error, Result};
use crate::git::{FETCHED, Merge, NewCommit, RefUpdate, Remote, Repo, branch_ref};
use crate::model::{Branch, Change, CommitId, Digest, Method, Mission, MissionId, RepoName};
use crate::store::cache;

/// How a mission branch stands to the branch that it ships to.
pub enum Gap {
    /// That holds it already, through this commit.
    None(CommitId),
    /// It holds all of that, and more.
    Ahead,
    /// Each has something that the other has not.
    Diverged,
}

pub enum Update {
    Merged(Change),
    Conflict(Merge),
    /// The mission branch moved meanwhile.
    Raced,
}

pub fn base_tip(repo: &Repo, base: &str) -> Result<CommitId> {
    let gone = || Error::new(format!("the base branch {base} no longer exists")).help("create it again");
    repo.read_ref(&branch_ref(base))?.ok_or_else(gone)
}

/// The commits of its base that a branch holds, those that were merged in by hand too.
pub fn built_on(repo: &Repo, mission: &Mission, branch: &Branch) -> Result<Vec<CommitId>> {
    let base = repo.read_ref(&branch_ref(&branch.base))?.filter(|base| !branch.built_on.contains(base));
    // A base that holds the whole branch has taken it in, unless there was nothing to take.
    let has_landed_nothing = mission.changements.values().next().is_none();
    let fork = match (base, &branch.tip, branch.merged()) {
        (Some(base), Some(tip), None) => repo.merge_base(tip, &base)?.filter(|fork| fork != tip || has_landed_nothing),
        _ => None,
    };
    Ok(branch.built_on.iter().cloned().chain(fork).collect())
}

/// The remote's branch as it is now, with all of its history.
pub fn fetch_branch(repo: &Repo, remote: &Remote, branch: &str) -> Result<Option<CommitId>> {
    repo.fetch(remote, &[format!("heads/{branch}*")], true)?;
    repo.read_ref(&format!("{}heads/{branch}", remote.tracking()))
}

fn fetched_base_ref(id: &MissionId, base: &str) -> String {
    format!("{FETCHED}/bases/{id}/{}", Digest::of(base).short())
}

/// Remembers where the forge has the base. The user's own branch is theirs to move.
pub fn note_base(repo: &Repo, id: &MissionId, base: &str, tip: &CommitId) -> Result<()> {
    repo.update_refs(&[RefUpdate::set(fetched_base_ref(id, base), tip)]).map(drop)
}

pub fn fetched_base(repo: &Repo, id: &MissionId, base: &str) -> Result<Option<CommitId>> {
    repo.read_ref(&fetched_base_ref(id, base))
}

/// The base in this clone, or as last fetched from the forge for this mission, if that has something which this one lacks.
pub fn newest_base(repo: &Repo, id: &MissionId, base: &str) -> Result<CommitId> {
    match (fetched_base(repo, id, base)?, base_tip(repo, base)) {
        (Some(fetched), Ok(own)) if repo.is_ancestor(&fetched, &own)? => Ok(own),
        (Some(fetched), _) => Ok(fetched),
        (None, own) => own,
    }
}

/// The commit through which the base holds all that `tip` changes, though it was squashed or rebased onto later work.
pub fn delivered_by(repo: &Repo, tip: &CommitId, base_tip: &CommitId) -> Result<Option<CommitId>> {
    let name = format!("delivered/{tip}");
    if let Some((_, commit)) = cache::read::<(CommitId, _)>(repo, &name).filter(|(seen, _)| seen == base_tip) {
        return Ok(commit);
    }
    find_delivery(repo, tip, base_tip).inspect(|commit| cache::write(repo, &name, &(base_tip, commit)))
}

fn find_delivery(repo: &Repo, tip: &CommitId, base_tip: &CommitId) -> Result<Option<CommitId>> {
    let Some(fork) = repo.merge_base(tip, base_tip)? else { return Ok(None) };
    let changes = repo.diff_trees(Some(&repo.tree_of(&fork)?), &repo.tree_of(tip)?)?;
    match gap(repo, tip, base_tip)? {
        // Any commit holds all of nothing.
        _ if fork != *tip && changes.is_empty() => return Ok(None),
        Gap::None(commit) => return Ok(Some(commit)),
        Gap::Ahead | Gap::Diverged => {}
    }
    for id in repo.commits_beyond([tip], base_tip, true)? {
        let commit = repo.commit(&id)?;
        if repo.changes_of(&commit)?.iter().any(|file| changes.binary_search_by(|it| it.path.cmp(&file.path)).is_ok()) {
            let merge = repo.merge(&id, tip)?;
            if merge.clean && merge.tree == commit.tree {
                return Ok(Some(id));
            }
        }
    }
    Ok(None)
}

pub fn gap(repo: &Repo, tip: &CommitId, base_tip: &CommitId) -> Result<Gap> {
    if let Some(commit) = earlier_delivery(repo, tip, base_tip)? {
        return Ok(Gap::None(commit));
    }
    Ok(match () {
        () if repo.is_ancestor(tip, base_tip)? => Gap::None(tip.clone()),
        () if repo.is_ancestor(base_tip, tip)? => Gap::Ahead,
        () => Gap::Diverged,
    })
}

/// The commit on the base that merged `tip`, or squashed it, whoever made that.
fn earlier_delivery(repo: &Repo, tip: &CommitId, base_tip: &CommitId) -> Result<Option<CommitId>> {
    let tree = repo.tree_of(tip)?;
    for id in repo.commits_between(tip, base_tip)? {
        let commit = repo.commit(&id)?;
        if commit.parents.get(1) == Some(tip) || commit.tree == tree && !repo.is_ancestor(tip, &id)? {
            return Ok(Some(id));
        }
    }
    Ok(None)
}

/// The commit that would deliver a branch that is ahead of its base: past the hook, and signed. It moves no ref.
pub fn delivery(repo: &Repo, tip: &CommitId, base_tip: &CommitId, method: Method, message: &str) -> Result<CommitId> {
    let parents: &[&CommitId] = if method == Method::Merge { &[base_tip, tip] } else { &[base_tip] };
    repo.write_code_commit(&NewCommit { tree: &repo.tree_of(tip)?, parents, message: &repo.vet_message(message)? })
}

/// Merges the base in, if that is free of conflicts.
pub fn update(repo: &Repo, mission: &Mission, name: &RepoName, base_tip: &CommitId) -> Result<Update> {
    let tip = mission.tip(name).expect("an approved mission has a tip");
    let commit = match repo.is_ancestor(tip, base_tip)? {
        true => base_tip.clone(),
        false => {
            let merge = repo.merge(tip, base_tip)?;
            if !merge.clean {
                return Ok(Update::Conflict(merge));
            }
            let message = message::update(mission, name);
            repo.write_code_commit(&NewCommit { tree: &merge.tree, parents: &[tip, base_tip], message: &message })?
        }
    };
    match advance(repo, mission.id(), tip, &commit, true)? {
        Advance::Moved => Ok(Update::Merged(Change::Updated {
            repo: name.clone(),
            from: tip.clone(),
            tip: commit,
            base: base_tip.clone(),
        })),
        Advance::Raced => Ok(Update::Raced),
        Advance::Held(reason) => Err(reason),
    }
}

/// The two commits between which lies all that the mission changes in one repository.
pub fn range(repo: &Repo, mission: &Mission, name: &RepoName) -> Result<(CommitId, CommitId)> {
    let tip = mission.tip(name).cloned().ok_or_else(|| mission.refuse("no work has started"))?;
    let branch = &mission.head.repos[name];
    let base = match branch.merged() {
        Some(_) => branch.built_on.last().cloned(),
        None => newest_base(repo, mission.id(), &branch.base).ok(),
    };
    let fork = base.map(|base| repo.merge_base(&base, &tip)).transpose()?.flatten();
    let lost = || Error::new(format!("the base branch {} is gone, or shares no history with the mission", branch.base));
    Ok((fork.ok_or_else(lost)?, tip))
}
