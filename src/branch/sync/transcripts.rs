//! Transcripts, which travel only on request. Here each is one commit, and on the mirror a history of them.

use std::collections::BTreeMap;

use super::Shelf;
use crate::error::Result;
use crate::git::{NewCommit, RefUpdate, Repo};
use crate::model::{CommitId, MissionId};
use crate::store::{mission_ref, transcripts};

/// Takes those that are newer on the mirror, and gives those that are newer here.
pub(super) fn exchange(repo: &Repo, id: &MissionId, shelf: &Shelf) -> Result<BTreeMap<String, CommitId>> {
    let own = repo.list_refs(&[&transcripts::prefix(id)])?.into_iter();
    let mut news: BTreeMap<_, _> =
        own.map(|(name, commit)| (name[mission_ref(id, "").len()..].to_owned(), commit)).collect();
    for (name, there) in shelf.refs.iter().filter(|(name, _)| name.starts_with("transcripts/")) {
        let (here, mut history) = (
            news.remove(name),
            std::iter::successors(repo.commit(there).ok(), |it| repo.commit(it.parents.first()?).ok()),
        );
        match here
            .as_ref()
            .map(|here| repo.tree_of(here))
            .transpose()?
            .filter(|tree| history.all(|it| it.tree != *tree))
        {
            Some(tree) => {
                let commit = NewCommit { tree: &tree, parents: &[there], message: "Transcript\n" };
                news.insert(name.clone(), repo.write_unsigned_commit(&commit)?);
            }
            None => drop(repo.update_refs(&[RefUpdate::swap(mission_ref(id, name), here.as_ref(), Some(there))])?),
        }
    }
    Ok(news)
}
