//! The ignored files, such as `.env`, that `.worktreeinclude` asks to have in every lane.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Repo;
use crate::error::{Context, Result};
use crate::model::Digest;

#[derive(Default)]
pub struct Included {
    checkout: PathBuf,
    /// Sorted.
    paths: Vec<PathBuf>,
    /// The `.env` files at the top of the checkout. No lane gets them, but a job can read them where they are.
    readable: Vec<PathBuf>,
    /// Of the list, and of each file.
    stamps: Vec<Option<(u64, SystemTime)>>,
}

const LIST: &str = ".worktreeinclude";

impl Included {
    /// One that was included `earlier` stays so, since lanes may still hold it.
    pub fn find(repo: &Repo, earlier: &Self) -> Result<Self> {
        let Some(checkout) = repo.workdir() else { return Ok(Self::default()) };
        let list = checkout.join(LIST);
        let mut paths = if list.is_file() { repo.ignored_files_named_in(&list)? } else { Vec::new() };
        paths.retain(|path| checkout.join(path).is_file());
        paths.extend_from_slice(&earlier.paths);
        paths.sort();
        paths.dedup();
        let names = checkout.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
        let readable = names.filter(|name| name.as_encoded_bytes().starts_with(b".env")).map(PathBuf::from);
        let readable = readable.filter(|name| checkout.join(name).is_file()).collect();
        let mut included = Self { checkout: checkout.to_owned(), paths, readable, stamps: Vec::new() };
        included.stamps = included.stamps_now();
        Ok(included)
    }

    fn stamps_now(&self) -> Vec<Option<(u64, SystemTime)>> {
        let stamp =
            |path: &Path| self.checkout.join(path).metadata().and_then(|it| Ok((it.len(), it.modified()?))).ok();
        self.paths.iter().chain(&self.readable).map(PathBuf::as_path).chain([Path::new(LIST)]).map(stamp).collect()
    }

    pub fn has_changed(&self) -> bool {
        !self.stamps.is_empty() && self.stamps != self.stamps_now()
    }

    /// Returns a digest that changes when an included file is added, removed or modified.
    pub fn compute_digest(&self) -> Digest {
        Digest::of(format!("{:?}", self.paths.iter().zip(&self.stamps).collect::<Vec<_>>()))
    }

    /// Returns the checkout's `.env` files that lanes do not get as included files.
    pub fn list_other_env_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.readable.iter().filter(|path| !self.paths.contains(path))
    }

    pub fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    /// The name and the text of each that is small enough to be settings or a key.
    pub fn texts(&self) -> impl Iterator<Item = (String, String)> {
        const LARGEST: u64 = 256 << 10;
        self.paths.iter().chain(&self.readable).filter_map(|path| {
            let source = self.checkout.join(path);
            let bytes = source.metadata().ok().filter(|it| it.len() <= LARGEST).and_then(|_| fs::read(source).ok())?;
            let text = encoding_rs::UTF_8.decode(&bytes).0;
            (!text.contains('\0')).then(|| (path.display().to_string(), text.into_owned()))
        })
    }

    /// Copies those that the lane lacks. They keep their times, so a build does not see them as new.
    pub fn copy_into(&self, lane: &Path) -> Result<()> {
        for path in &self.paths {
            let (source, target) = (self.checkout.join(path), lane.join(path));
            // A tracked link on the way could lead anywhere.
            let through_a_link = path.ancestors().any(|part| lane.join(part).is_symlink());
            if through_a_link || target.exists() || !source.exists() {
                continue;
            }
            let copy = || {
                fs::create_dir_all(target.parent().expect("it is inside the lane"))?;
                fs::copy(&source, &target)?;
                File::open(&target)?.set_modified(source.metadata()?.modified()?)
            };
            copy().context(format_args!("could not copy {} into a lane", path.display()))?;
        }
        Ok(())
    }
}
