//! What a power cut leaves in a repository, and the way back from it.

use std::fs;
use std::path::PathBuf;

use super::command::Git;
use super::{Expect, RefUpdate, Repo};
use crate::error::{Context, Result};
use crate::model::CommitId;

impl Repo {
    /// Whether a ref that git finds no value for has a file all the same. Git passes over such a ref in silence.
    pub fn has_ref_file(&self, name: &str) -> bool {
        self.common_dir.join(name).is_file()
    }

    /// The names in a folder of refs that are not packed.
    pub fn loose_names(&self, folder: &str) -> impl Iterator<Item = String> {
        let entries = fs::read_dir(self.common_dir.join(folder)).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok())
    }

    /// They hold nothing, and keep git from writing or fetching those objects again.
    pub fn empty_object_files(&self) -> Vec<PathBuf> {
        let folders = (0..=u8::MAX).flat_map(|at| fs::read_dir(self.common_dir.join(format!("objects/{at:02x}"))));
        let is_an_object =
            |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_hexdigit);
        let files = folders.flatten().flatten().filter(is_an_object);
        files.filter(|entry| entry.metadata().is_ok_and(|it| it.len() == 0)).map(|entry| entry.path()).collect()
    }

    /// An error unless the commit's own tree, and all that is in it, is there.
    pub fn require_whole(&self, commit: &CommitId) -> Result<()> {
        self.commit(commit)?;
        self.walk_objects().args(["--no-walk", commit.as_str()]).run().map(drop)
    }

    /// Whether all is there that these commits add to the `sound` ones.
    pub fn are_whole<'a>(&self, commits: impl IntoIterator<Item = &'a CommitId>, sound: &[CommitId]) -> bool {
        // Newer gits pass over a starting point that is missing.
        let commits = commits.into_iter().map(|commit| self.commit(commit).map(|_| format!("{commit}\n")));
        let input = commits.chain(sound.iter().map(|commit| Ok(format!("^{commit}\n")))).collect::<Result<String>>();
        input.and_then(|input| self.walk_objects().args(["--stdin"]).input(input).run()).is_ok()
    }

    fn walk_objects(&self) -> Git {
        self.git().args(["rev-list", "--objects", "--quiet", "--missing=allow-promisor"])
    }

    /// What a ref has been, newest first. `git reflog` gives up at a damaged one.
    pub fn earlier_values(&self, name: &str) -> Vec<CommitId> {
        match fs::read(self.common_dir.join("logs").join(name)) {
            Ok(log) => String::from_utf8_lossy(&log)
                .lines()
                .rev()
                .filter_map(|line| line.split(' ').nth(1)?.parse().ok())
                .collect(),
            Err(_) => (0..).map_while(|back| self.read_ref(&format!("{name}@{{{back}}}")).ok()?).collect(),
        }
    }

    /// Sets or removes a ref whose old value may be unreadable.
    pub fn reset_ref(&self, name: &str, commit: Option<&CommitId>) -> Result<()> {
        if self.read_ref(name)?.is_none() && self.has_ref_file(name) {
            fs::remove_file(self.common_dir.join(name)).context(format_args!("could not remove {name}"))?;
        }
        self.update_refs(&[RefUpdate { name: name.to_owned(), new: commit.cloned(), expect: Expect::Anything }])
            .map(drop)
    }

    pub fn try_writing(&self) -> Result<()> {
        let folder = self.common_dir.join("objects");
        let written =
            tempfile::tempfile_in(&folder).and_then(|mut file| std::io::Write::write_all(&mut file, &[1; 1 << 16]));
        written.context(format_args!("could not write to {}", folder.display()))
    }
}
