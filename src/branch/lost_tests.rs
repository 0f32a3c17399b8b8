//! The runner's own findings: tests that the base has, and the mission branch no longer runs.

use std::path::Path;
use std::sync::Arc;

use crate::error::Result;
use crate::git::{Difference, Repo};
use crate::model::{Mission, Point, Priority, RepoName, text};
use crate::policy::lost_tests::{Edit, Tally};

pub fn lost_tests(home: &Arc<Repo>, mission: &Mission) -> Result<Vec<Point>> {
    let each = mission.head.repos.keys().map(|name| lost_in(&*home.of(mission, name)?, mission, name));
    Ok(each.collect::<Result<Vec<_>>>()?.concat())
}

fn lost_in(repo: &Repo, mission: &Mission, name: &RepoName) -> Result<Vec<Point>> {
    let (from, to) = super::range(repo, mission, name)?;
    let (old, new, mut tally) = (repo.tree_of(&from)?, repo.tree_of(&to)?, Tally::default());
    for Difference { path, .. } in &repo.diff_trees(Some(&old), &new)? {
        tally.add(Edit {
            path: path.display().to_string(),
            old: repo.read_file(&old, path)?,
            new: repo.read_file(&new, path)?,
        });
    }
    let (losses, mut changes) = (tally.losses(), Vec::new());
    for changement in
        mission.changements.values().filter(|it| !losses.is_empty() && it.is_applied() && it.repo == *name)
    {
        changes.push((&changement.ticket, repo.changes_of(&repo.commit(&changement.commit)?)?));
    }
    let point = |(file, loss): (String, String)| {
        let tickets = changes.iter().filter(|(_, files)| files.iter().any(|it| it.path == Path::new(&file)));
        let by = Some(text::list(tickets.map(|(ticket, _)| ticket), "and")).filter(|by| !by.is_empty());
        Point {
            title: format!("The mission {loss}"),
            priority: Priority::P1,
            repo: name.clone(),
            file: Some(file),
            line: None,
            impact: format!(
                "The checks no longer prove what they did. It was changed by {}.",
                by.as_deref().unwrap_or("hand")
            ),
            reopens: None,
        }
    };
    Ok(losses.into_iter().map(point).collect())
}
