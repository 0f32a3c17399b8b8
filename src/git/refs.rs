//! Reading and moving refs, through git, so that every ref storage works.

use std::fmt::Write;
use std::time::Duration;

use parking_lot::Mutex;

use super::Repo;
use super::command::{Git, text};
use crate::error::Result;
use crate::model::CommitId;
use crate::process::{Dialogue, crash_point};

/// Git holds a ref's lock for about a millisecond. One that outlasts this has lost its owner.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

pub fn branch_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

#[derive(Debug, Clone, PartialEq)]
pub enum Expect {
    Anything,
    /// `None` means that the ref must not exist.
    Value(Option<CommitId>),
}

#[derive(Debug, Clone)]
pub struct RefUpdate {
    pub name: String,
    /// `None` deletes the ref.
    pub new: Option<CommitId>,
    pub expect: Expect,
}

impl RefUpdate {
    pub fn set(name: String, new: &CommitId) -> Self {
        Self { name, new: Some(new.clone()), expect: Expect::Anything }
    }

    pub fn swap(name: String, old: Option<&CommitId>, new: Option<&CommitId>) -> Self {
        Self { name, new: new.cloned(), expect: Expect::Value(old.cloned()) }
    }
}

impl Repo {
    fn reader(&self) -> Git {
        self.git().args(["cat-file", "--batch-check=%(objectname)"])
    }

    fn writer(&self) -> Git {
        let patience = LOCK_PATIENCE.as_millis();
        let git = self.git().config(&format!("core.filesRefLockTimeout={patience}"));
        let git = git.config(&format!("reftable.lockTimeout={patience}"));
        git.args(["update-ref", "-m", "git mission", "--create-reflog", "--stdin"])
    }

    /// Has git start up while we do something else. If it cannot, the first question will say so.
    pub fn get_ready_to_read(&self) {
        let _ = ask(&self.ref_reader, || self.reader(), "", 0);
    }

    /// The same, for all that a write needs.
    pub fn getting_ready_to_write<T>(&self, meanwhile: impl FnOnce() -> T) -> T {
        std::thread::scope(|scope| {
            scope.spawn(|| (ask(&self.ref_writer, || self.writer(), "", 0), self.user()));
            meanwhile()
        })
    }

    pub fn read_ref(&self, name: &str) -> Result<Option<CommitId>> {
        // Were there no such ref, `cat-file` would take this for the output of `git describe`, and find some object.
        if name.rsplit_once("-g").is_some_and(|(_, end)| end.bytes().all(|byte| byte.is_ascii_hexdigit())) {
            return Ok(self.list_refs(&[name])?.into_iter().find_map(|(found, id)| (found == name).then_some(id)));
        }
        let reply = ask(&self.ref_reader, || self.reader(), &format!("{name}\n"), 1);
        Ok(reply.map_err(|error| error.within(format_args!("could not read {name}")))?.parse().ok())
    }

    /// The refs that match these `for-each-ref` patterns, in order of name.
    pub fn list_refs(&self, patterns: &[&str]) -> Result<Vec<(String, CommitId)>> {
        self.refs_beyond(patterns, &[])
    }

    /// Those of them that hold something which none of these commits does.
    pub fn refs_beyond(&self, patterns: &[&str], commits: &[&CommitId]) -> Result<Vec<(String, CommitId)>> {
        let git = self.git().args(["for-each-ref", "--format=%(objectname) %(refname)"]);
        let listing = git.args(commits.iter().map(|commit| format!("--no-merged={commit}"))).args(patterns).text()?;
        listing
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(id, name)| Ok((name.to_owned(), id.parse()?)))
            .collect()
    }

    /// The branch that this checkout is on, if it is on one.
    pub fn current_branch(&self) -> Result<Option<String>> {
        let (_, name) = self.git().args(["symbolic-ref", "-q", "HEAD"]).ask()?;
        Ok(text(&name).strip_prefix("refs/heads/").map(str::to_owned))
    }

    /// Moves refs that belong to missions. `Ok(false)` means that one did not have the expected
    /// value, and none moved. If git is killed halfway, some may have moved and others not.
    pub fn update_refs(&self, updates: &[RefUpdate]) -> Result<bool> {
        let mut request = "start\n".to_owned();
        for RefUpdate { name, new, expect } in updates {
            let _ = match (new, expect) {
                (Some(new), Expect::Anything) => writeln!(request, "option no-deref\nupdate {name} {new}"),
                (Some(new), Expect::Value(Some(old))) => writeln!(request, "update {name} {new} {old}"),
                (Some(new), Expect::Value(None)) => writeln!(request, "create {name} {new}"),
                (None, Expect::Value(Some(old))) => writeln!(request, "delete {name} {old}"),
                (None, _) => writeln!(request, "delete {name}"),
            };
        }
        request += "commit\n";
        loop {
            crash_point();
            let reply = ask(&self.ref_writer, || self.writer(), &request, 2);
            crash_point();
            let Err(error) = reply else { return Ok(true) };
            for update in updates {
                if matches!(&update.expect, Expect::Value(old) if *old != self.read_ref(&update.name)?) {
                    return Ok(false);
                }
            }
            if updates.iter().filter(|update| self.break_stale_lock(&update.name)).count() == 0 {
                return Err(error.within("git could not move a ref"));
            }
        }
    }

    /// Reftable has one lock for all refs, the user's too, so that one must be much older.
    fn break_stale_lock(&self, name: &str) -> bool {
        let locks =
            [(format!("{name}.lock"), LOCK_PATIENCE / 2), ("reftable/tables.list.lock".into(), LOCK_PATIENCE * 15)];
        locks.into_iter().any(|(path, stale_after)| {
            let path = self.common_dir.join(path);
            let modified = std::fs::metadata(&path).and_then(|metadata| metadata.modified());
            modified.is_ok_and(|time| !time.elapsed().is_ok_and(|age| age < stale_after))
                && std::fs::remove_file(path).is_ok()
        })
    }

    /// Moves one of the user's own branches, with their hooks.
    pub(super) fn move_branch(&self, branch: &str, from: &CommitId, to: &CommitId) -> Result<()> {
        let args = ["update-ref", "-m", "git mission", &branch_ref(branch), to.as_str(), from.as_str()];
        Git::new(&self.git_dir, self.workdir()).args(args).run().map(drop)
    }
}

fn ask(slot: &Mutex<Option<Dialogue>>, start: impl Fn() -> Git, request: &str, lines: usize) -> Result<String> {
    let mut slot = slot.lock();
    let mut dialogue = slot.take().map_or_else(|| Dialogue::start(start().into_command()), Ok)?;
    let reply = dialogue.ask(request, lines)?;
    *slot = Some(dialogue);
    Ok(reply)
}
