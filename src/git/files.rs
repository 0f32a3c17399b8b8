//! The project's files as a person means them: those on disk, and those of `HEAD` that a sparse or bare repository leaves out.

use std::fs::File;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Path, PathBuf};

use super::{Entry, Repo};
use crate::error::{Context, Result};
use crate::model::{TreeId, document};

pub struct Files<'a> {
    folder: Option<&'a Path>,
    committed: Option<(&'a Repo, TreeId)>,
}

impl Repo {
    pub fn files(&self) -> Result<Files<'_>> {
        // The file spares most repositories a process, and stays when the checkout is made whole again.
        let is_sparse =
            self.git_dir.join("info/sparse-checkout").exists() && self.switch("core.sparseCheckout")? == Some(true);
        let is_partial = self.workdir.is_none() || is_sparse;
        let head = if is_partial { self.read_ref("HEAD")? } else { None };
        let committed = head.map(|head| self.tree_of(&head)).transpose()?.map(|tree| (self, tree));
        Ok(Files { folder: self.workdir(), committed })
    }
}

impl<'a> Files<'a> {
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.unwrap_or(Path::new("")).join(name)
    }

    fn entry(&self, name: &str) -> Result<Option<(&Repo, Entry)>> {
        let Some((repo, tree)) = &self.committed else { return Ok(None) };
        Ok(repo.entry(tree, name.as_ref())?.map(|entry| (*repo, entry)))
    }

    pub fn has(&self, name: &str) -> bool {
        self.folder.is_some() && self.path(name).exists() || matches!(self.entry(name), Ok(Some(_)))
    }

    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        match self.folder.map(|_| File::open(self.path(name)).and_then(document::take)) {
            Some(read) if !read.as_ref().is_err_and(|error| matches!(error.kind(), NotFound | NotADirectory)) => {
                read.map(Some).context(format_args!("could not read {}", self.path(name).display()))
            }
            _ => self.entry(name)?.map(|(repo, entry)| repo.content(&entry)).transpose(),
        }
    }

    /// What a folder holds, in order. A name may come twice.
    pub fn names_in(&self, folder: &str) -> Result<Vec<String>> {
        let on_disk = self.folder.and_then(|_| self.path(folder).read_dir().ok()).into_iter().flatten().flatten();
        let mut names: Vec<_> = on_disk.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        if let Some((repo, tree)) = &self.committed {
            names.extend(repo.files_in(tree, folder)?.into_keys());
        }
        names.sort();
        Ok(names)
    }
}
