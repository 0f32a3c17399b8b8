//! Commits, trees and blobs, read and written in this process.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use gix::ObjectId;
use gix::bstr::ByteSlice;
use gix::diff::tree::recorder::Change;
use gix::object::tree::EntryKind;
use gix::objs::tree::EntryMode;
use gix::objs::{Find, FindExt, TreeRefIter};
use parking_lot::MutexGuard;

use super::{Repo, path};
use crate::error::{Context, Result};
use crate::model::{BlobId, CommitId, TreeId};

pub struct Commit {
    pub tree: TreeId,
    pub parents: Vec<CommitId>,
    /// `Name <email>`.
    pub committer: String,
    /// With the time, which a rebase keeps.
    pub(super) authored: String,
    pub message: String,
}

/// A file, a link or a submodule in a tree.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Entry {
    mode: EntryMode,
    id: ObjectId,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Difference {
    pub path: PathBuf,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

pub(super) fn oid(id: &impl AsRef<str>) -> ObjectId {
    ObjectId::from_hex(id.as_ref().as_bytes()).expect("ids are checked when they are parsed")
}

pub(super) fn typed<T: FromStr>(id: ObjectId) -> T {
    id.to_string().parse().ok().expect("gix prints an id in full")
}

impl Entry {
    /// Or a link.
    pub fn is_a_file(&self) -> bool {
        self.mode.is_blob_or_symlink()
    }

    /// Names its content and its mode.
    pub fn version(&self) -> String {
        format!("{:o} {}", self.mode, self.id.to_hex_with_len(12))
    }
}

/// The objects, with those that a partial clone has yet to fetch. gix cannot get them, and git does when it is asked for one.
struct Promised<'a>(&'a Repo, MutexGuard<'a, gix::Repository>);

impl Find for Promised<'_> {
    fn try_find<'a>(&self, id: &gix::oid, buffer: &'a mut Vec<u8>) -> gix::error::Result<Option<gix::objs::Data<'a>>> {
        let found = match Find::try_find(&*self.1, id, buffer)?.map(|it| (it.kind, it.object_hash)) {
            None if self.0.read_ref(&id.to_string()).is_ok() => return Find::try_find(&*self.1, id, buffer),
            found => found,
        };
        Ok(found.map(|(kind, object_hash)| gix::objs::Data { kind, object_hash, data: buffer }))
    }
}

/// `git gc` removes a folder of objects that it finds empty, even one that was made a moment ago for this write.
pub(super) fn past_gc<T, E>(write: impl Fn() -> Result<T, E>) -> Result<T, E> {
    write().or_else(|_| write()).or_else(|_| write())
}

impl Repo {
    fn promised(&self) -> Promised<'_> {
        Promised(self, self.objects.lock())
    }

    /// False only if both gix and git look for it and find nothing.
    pub fn has_commit(&self, id: &CommitId) -> Result<bool> {
        Ok(self.objects.lock().has_object(oid(id)).unwrap_or(false) || self.read_ref(id.as_str())?.is_some())
    }

    /// A file's content, unless it is larger than `limit` or not a file.
    pub fn small_content(&self, entry: &Entry, limit: u64) -> Result<Option<Vec<u8>>> {
        let is_large = || self.objects.lock().find_header(entry.id).is_ok_and(|header| header.size() > limit);
        (entry.mode.is_blob_or_symlink() && !is_large()).then(|| self.content(entry)).transpose()
    }

    pub fn commit(&self, id: &CommitId) -> Result<Commit> {
        let unreadable = format_args!("could not read commit {id}");
        let objects = self.objects.lock();
        let commit = objects.find_commit(oid(id)).context(unreadable)?;
        let commit = commit.decode().context(unreadable)?;
        Ok(Commit {
            tree: typed(commit.tree()),
            parents: commit.parents().map(typed).collect(),
            committer: commit
                .committer()
                .map(|person| format!("{} <{}>", person.name, person.email))
                .unwrap_or_default(),
            authored: commit.author.to_string(),
            message: commit.message.to_string(),
        })
    }

    pub fn tree_of(&self, id: &CommitId) -> Result<TreeId> {
        Ok(self.commit(id)?.tree)
    }

    /// Whatever the tree has at this path, a folder included.
    pub fn entry(&self, tree: &TreeId, path: &Path) -> Result<Option<Entry>> {
        let unreadable = format_args!("could not read tree {tree}");
        let (objects, mut root, mut inner) = (self.promised(), Vec::new(), Vec::new());
        let root = objects.find_tree_iter(&oid(tree), &mut root).context(unreadable)?;
        let entry = root.lookup_entry_by_path(&objects, &mut inner, path).context(unreadable)?;
        Ok(entry.map(|entry| Entry { mode: entry.mode, id: entry.oid }))
    }

    /// A file's content. A folder or a submodule has none here, and gives its id.
    pub fn content(&self, entry: &Entry) -> Result<Vec<u8>> {
        if !entry.mode.is_blob_or_symlink() {
            return Ok(entry.id.to_string().into());
        }
        let mut content = Vec::new();
        self.promised().find_blob(&entry.id, &mut content).context(format_args!("could not read blob {}", entry.id))?;
        Ok(content)
    }

    pub fn read_file(&self, tree: &TreeId, path: impl AsRef<Path>) -> Result<Option<Vec<u8>>> {
        self.entry(tree, path.as_ref())?.map(|entry| self.content(&entry)).transpose()
    }

    /// What one folder holds, by name.
    pub fn files_in(&self, tree: &TreeId, folder: &str) -> Result<HashMap<String, Entry>> {
        let Some(folder) = self.entry(tree, folder.as_ref())? else { return Ok(HashMap::new()) };
        let files = self.diff_trees(None, &typed(folder.id))?.into_iter();
        Ok(files.filter_map(|file| Some((file.path.to_str()?.to_owned(), file.new?))).collect())
    }

    /// The files that differ, by path. It costs only as much as the trees differ. `None` is the empty tree.
    pub fn diff_trees(&self, old: Option<&TreeId>, new: &TreeId) -> Result<Vec<Difference>> {
        let unreadable = format_args!("could not compare tree {new}");
        let objects = self.promised();
        let read =
            |id: &TreeId| objects.find(&oid(id), &mut Vec::new()).map(|tree| tree.data.to_vec()).context(unreadable);
        let (old, new) = (old.map(read).transpose()?.unwrap_or_default(), read(new)?);
        let entries = |data| TreeRefIter::from_bytes(data, objects.1.object_hash());
        let mut recorder = gix::diff::tree::Recorder::default();
        gix::diff::tree(entries(&old), entries(&new), gix::diff::tree::State::default(), &objects, &mut recorder)
            .context(unreadable)?;
        let leaf = |mode: EntryMode, id| (!mode.is_tree()).then_some(Entry { mode, id });
        let mut differences: Vec<Difference> = recorder
            .records
            .into_iter()
            .map(|change| match change {
                Change::Addition { entry_mode, oid, path, .. } => (path, None, leaf(entry_mode, oid)),
                Change::Deletion { entry_mode, oid, path, .. } => (path, leaf(entry_mode, oid), None),
                Change::Modification { previous_entry_mode, previous_oid, entry_mode, oid, path } => {
                    (path, leaf(previous_entry_mode, previous_oid), leaf(entry_mode, oid))
                }
            })
            .filter(|(_, old, new)| old != new)
            .map(|(name, old, new)| Difference { path: path(&name), old, new })
            .collect();
        differences.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(differences)
    }

    /// What a commit changes against its first parent.
    pub fn changes_of(&self, commit: &Commit) -> Result<Vec<Difference>> {
        let before = commit.parents.first().map(|parent| self.tree_of(parent)).transpose()?;
        self.diff_trees(before.as_ref(), &commit.tree)
    }

    pub fn write_blob(&self, content: &[u8]) -> Result<BlobId> {
        let written = past_gc(|| self.objects.lock().write_blob(content).map(gix::Id::detach));
        written.map(typed).context("could not write to the repository")
    }

    /// Returns whether the object is here, without fetching it.
    pub fn has_object(&self, id: &impl AsRef<str>) -> bool {
        self.objects.lock().has_object(oid(id)).unwrap_or(false)
    }

    pub fn blob(&self, id: &BlobId) -> Result<Vec<u8>> {
        self.content(&Entry { mode: EntryKind::Blob.into(), id: oid(id) })
    }

    /// Writes `base` with these files set, or removed where the content is `None`.
    /// A failure leaves only unreferenced objects behind.
    pub fn write_tree(&self, base: Option<&TreeId>, files: &[(String, Option<impl AsRef<[u8]>>)]) -> Result<TreeId> {
        let blob =
            |content: &[u8]| self.write_blob(content).map(|id| Entry { mode: EntryKind::Blob.into(), id: oid(&id) });
        let entries = files
            .iter()
            .map(|(path, content)| Ok((path.as_ref(), content.as_ref().map(|it| blob(it.as_ref())).transpose()?)));
        self.edit_tree(base, entries.collect::<Result<Vec<_>>>()?)
    }

    /// Writes `base` with these entries set, or removed where the entry is `None`.
    pub fn edit_tree<'a>(
        &self,
        base: Option<&TreeId>,
        entries: impl IntoIterator<Item = (&'a Path, Option<Entry>)>,
    ) -> Result<TreeId> {
        let unwritable = "could not write to the repository";
        let objects = self.objects.lock();
        let base = base.map_or_else(|| ObjectId::empty_tree(objects.object_hash()), oid);
        // The editor that `gix::Repository` offers refuses names that git allows on this system, such as `aux.c`.
        let root = objects.find_tree(base).context(unwritable)?.decode().context(unwritable)?.into();
        let mut editor = gix::objs::tree::Editor::new(root, &objects.objects, objects.object_hash());
        for (path, entry) in entries {
            let parts = path.iter().map(|part| part.as_bytes().as_bstr());
            match entry {
                Some(Entry { mode, id }) => editor.upsert(parts, mode.kind(), id),
                None => editor.remove(parts),
            }
            .context(unwritable)?;
        }
        editor.write(|tree| past_gc(|| objects.write_object(tree).map(gix::Id::detach))).map(typed).context(unwritable)
    }

    /// `None` unless it has every one of them.
    pub(super) fn entries_in_index(&self, index: &Path, paths: &[PathBuf]) -> Result<Option<Vec<Entry>>> {
        let options = gix::index::decode::Options { thread_limit: Some(1), ..Default::default() };
        let hash = self.objects.lock().object_hash();
        let index = gix::index::File::at(index, hash, true, options).context("could not read a lane's index")?;
        let entry = |path: &PathBuf| {
            let found = index.entry_by_path(path.as_os_str().as_bytes().as_bstr())?;
            Some(Entry { mode: found.mode.to_tree_entry_mode()?, id: found.id })
        };
        Ok(paths.iter().map(entry).collect())
    }
}
