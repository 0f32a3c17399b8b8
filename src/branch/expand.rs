//! From a plan as it was written to one whose tickets are all spelled out.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::git::Repo;
use crate::model::{Branch, CommitId, Mission, Plan, RepoName};

/// The commit that new work would start from: the mission branch's tip, or before there is one the base's.
pub fn start_of(home: &Arc<Repo>, branch: &Branch) -> Result<CommitId> {
    branch.tip.clone().map_or_else(|| super::base_tip(&*home.at(branch.source.as_ref())?, &branch.base), Ok)
}

/// The same, in the home repository.
pub fn start(home: &Arc<Repo>, mission: &Mission) -> Result<CommitId> {
    start_of(home, mission.home())
}

/// Matches each `for_each` against what its repository would start from.
pub fn multiply(home: &Arc<Repo>, plan: &mut Plan, branches: &BTreeMap<RepoName, Branch>) -> Result<()> {
    let mut files = HashMap::new();
    for name in BTreeSet::from_iter(plan.tickets.iter().filter(|it| !it.for_each.is_empty()).map(|it| &it.repo)) {
        let branch = branches.get(name).ok_or_else(|| Error::new(format!("there is no repository `{name}`")))?;
        let (repo, mut paths) = (home.at(branch.source.as_ref())?, BTreeSet::new());
        for file in repo.diff_trees(None, &repo.tree_of(&start_of(home, branch)?)?)? {
            paths.extend(file.path.to_str().map(str::to_owned));
            paths.extend(file.path.ancestors().skip(1).filter_map(|folder| Some(format!("{}/", folder.to_str()?))));
        }
        files.insert(name.clone(), paths.into_iter().filter(|path| path != "/").collect());
    }
    if files.is_empty() { Ok(()) } else { plan.multiply(&files) }
}
