//! What a mission, a ticket or a run changes.

use std::sync::Arc;

use serde::Serialize;

use crate::actions::Workspace;
use crate::actions::target;
use crate::branch;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::model::{CommitId, Mission, RepoName, Run, TreeId};

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    /// A ticket or a run. Without one, it is the whole mission.
    pub id: Option<&'a str>,
    pub repo: Option<&'a str>,
    /// Only what running steps have yet to commit.
    pub uncommitted: bool,
}

#[derive(Serialize)]
pub struct Diff {
    repo: RepoName,
    from: CommitId,
    to: CommitId,
    /// Whether it goes beyond `to`, into a lane's files.
    uncommitted: bool,
    files: Vec<FileChange>,
    patch: String,
}

#[derive(Serialize)]
struct FileChange {
    path: String,
    change: &'static str,
}

struct Range {
    name: RepoName,
    repo: Arc<Repo>,
    commits: (CommitId, CommitId),
    lane: Option<TreeId>,
}

impl Range {
    fn trees(&self) -> Result<(TreeId, TreeId)> {
        Ok((
            self.repo.tree_of(&self.commits.0)?,
            self.lane.clone().map_or_else(|| self.repo.tree_of(&self.commits.1), Ok)?,
        ))
    }
}

impl Workspace {
    pub fn diff(&self, mission: &Mission, scope: Scope<'_>) -> Result<Vec<Diff>> {
        let diff = |range: Range| {
            let ((old, new), Range { name, repo, commits: (from, to), lane }) = (range.trees()?, range);
            let files = repo.diff_trees(Some(&old), &new)?.into_iter().map(|file| FileChange {
                path: file.path.display().to_string(),
                change: match (file.old, file.new) {
                    (None, _) => "added",
                    (_, None) => "deleted",
                    _ => "modified",
                },
            });
            Ok(Diff {
                repo: name,
                files: files.collect(),
                patch: repo.patch(&old, &new)?,
                from,
                to,
                uncommitted: lane.is_some(),
            })
        };
        self.ranges(mission, scope)?.into_iter().map(diff).collect()
    }

    /// Hands the terminal to `git diff`, for one repository after another. `announce` is told of each, if there are several.
    pub fn show_diff(
        &self,
        mission: &Mission,
        scope: Scope<'_>,
        stat: bool,
        announce: &dyn Fn(&RepoName),
    ) -> Result<()> {
        let ranges = self.ranges(mission, scope)?;
        let has_several = ranges.iter().any(|range| range.name != ranges[0].name);
        ranges.iter().try_for_each(|range| {
            let ((old, new), name) = (range.trees()?, has_several.then_some(&range.name));
            name.inspect(|name| announce(name));
            range.repo.show_diff(&old, &new, stat, name.map(RepoName::as_str))
        })
    }

    fn ranges(&self, mission: &Mission, scope: Scope<'_>) -> Result<Vec<Range>> {
        let names = target::repos(mission, scope.repo)?;
        let runs = match scope.id {
            Some(typed) => vec![target::run(mission, typed)?],
            None if scope.uncommitted => {
                mission.runs.values().filter(|run| run.is_working() && names.contains(&run.repo)).collect()
            }
            None => {
                let whole = |name| {
                    let repo = self.repo.of(mission, &name)?;
                    Ok(Range { commits: branch::range(&repo, mission, &name)?, name, repo, lane: None })
                };
                return names.into_iter().map(whole).collect();
            }
        };
        let of_run = |run: &Run| {
            let repo = self.repo.of(mission, &run.repo)?;
            let caches = mission.in_force().settings_of(&run.repo).lanes.caches();
            let lane = run
                .is_working()
                .then(|| self.lanes_of(&repo)?.peek(mission.id(), &run.id, caches))
                .transpose()?
                .flatten();
            let commits = match mission.changements.get(&run.id) {
                _ if scope.uncommitted => (run.commit.clone(), run.commit.clone()),
                Some(it) => (repo.commit(&it.commit)?.parents.first().unwrap_or(&it.commit).clone(), it.commit.clone()),
                None => (run.base.clone(), run.commit.clone()),
            };
            Ok::<_, Error>(Range { name: run.repo.clone(), repo, commits, lane })
        };
        runs.into_iter().map(of_run).collect()
    }
}
