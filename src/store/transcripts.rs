//! Transcripts: all that an agent was told and said, under refs of their own, and capped.

use super::mission_ref;
use crate::error::Result;
use crate::git::{NewCommit, RefUpdate, Repo};
use crate::model::{Actor, MissionId};

const FILE: &str = "transcript.txt";
/// For one run, the lead or the reviewer, in bytes.
const KEPT: usize = 512 << 10;
const CUT: &str = "[what came before was not kept]\n";

/// The end of a transcript. Whoever adds to it has taken the secrets out.
#[derive(Default)]
pub struct Transcript(String);

pub fn prefix(mission: &MissionId) -> String {
    mission_ref(mission, "transcripts/")
}

fn name(mission: &MissionId, actor: &Actor) -> String {
    prefix(mission) + actor.as_str()
}

pub fn actors(repo: &Repo, mission: &MissionId) -> Result<Vec<Actor>> {
    let (prefix, refs) = (prefix(mission), repo.list_refs(&[&prefix(mission)])?);
    Ok(refs.into_iter().filter_map(|(name, _)| name[prefix.len()..].to_owned().try_into().ok()).collect())
}

pub fn read(repo: &Repo, mission: &MissionId, actor: &Actor) -> Result<Option<String>> {
    let Some(commit) = repo.read_ref(&name(mission, actor))? else { return Ok(None) };
    Ok(repo.read_file(&repo.tree_of(&commit)?, FILE)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

impl Transcript {
    pub fn push(&mut self, text: &str) {
        self.0 += text;
        if self.0.len() > KEPT {
            let from = self.0.ceil_char_boundary(self.0.len() - KEPT * 7 / 8);
            self.0.replace_range(..from, CUT);
        }
    }

    /// Moves it to the end of the stored one. Its commit has no parent, so what is cut can be pruned.
    pub fn save(&mut self, repo: &Repo, mission: &MissionId, actor: &Actor) -> Result<()> {
        let name = name(mission, actor);
        while !self.0.is_empty() {
            let old = repo.read_ref(&name)?;
            let mut whole = Self(read(repo, mission, actor)?.unwrap_or_default());
            whole.push(&self.0);
            let tree = repo.write_tree(None, &[(FILE.to_owned(), Some(whole.0))])?;
            let new = repo.write_unsigned_commit(&NewCommit { tree: &tree, parents: &[], message: "Transcript\n" })?;
            if repo.update_refs(&[RefUpdate::swap(name.clone(), old.as_ref(), Some(&new))])? {
                self.0.clear();
            }
        }
        Ok(())
    }
}
