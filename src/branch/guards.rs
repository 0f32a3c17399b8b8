//! What a run's change may not do without a person: trip a guard, or commit a secret.

use std::path::Path;

use crate::error::Result;
use crate::git::{Difference, Entry, Repo};
use crate::model::guard::{self, Touched};
use crate::model::{CommitId, Hold, Revision, Run, Ticket, TicketId, TreeId, text};
use crate::policy::undone_changes::is_undone_by;
use crate::store::Screen;

/// A larger file is not searched, and so waits for a person. GitHub takes none of over 100 MiB.
const LARGEST: u64 = 100 << 20;

/// A larger file is not compared line by line.
const MAX_COMPARED_BYTES: u64 = 4 << 20;

fn changes(repo: &Repo, base: &CommitId, commit: &CommitId) -> Result<Vec<Difference>> {
    repo.diff_trees(Some(&repo.tree_of(base)?), &repo.tree_of(commit)?)
}

/// Each file that has a secret in `commit` which `base` holds nowhere, in the words of a guard.
pub(super) fn leaks(repo: &Repo, screen: &Screen, base: &CommitId, commit: &CommitId) -> Result<Vec<String>> {
    let mut leaks = Vec::new();
    for Difference { path, old, new } in changes(repo, base, commit)? {
        if let Some(entry) = new
            && let Some(secret) = {
                let name = if old.is_none() { path.as_os_str().as_encoded_bytes() } else { &[] };
                match repo.small_content(&entry, LARGEST)? {
                    None if entry.is_a_file() => Some("more than can be searched for secrets".to_owned()),
                    content => screen
                        .new_secret(name, Some(base))?
                        .or(screen.new_secret(&content.unwrap_or_default(), Some(base))?),
                }
            }
        {
            leaks.push(format!(
                "would commit {secret} in {} (to {})",
                text::headline(&screen.redact(&path.to_string_lossy())?),
                entry.version()
            ));
        }
    }
    Ok(leaks)
}

/// The first commit that would ship a secret which the files of `commit` do not show: an earlier one, or in a message.
pub(super) fn past_secret(
    repo: &Repo,
    screen: &Screen,
    base: &CommitId,
    commit: &CommitId,
) -> Result<Option<CommitId>> {
    let history = match &repo.commit(commit)?.parents[..] {
        _ if commit == base => Vec::new(),
        [parent] if parent == base => vec![commit.clone()],
        // What it has merged from the base is no news.
        _ => repo.commits_beyond([base].into_iter().chain(&screen.base()), commit, false)?,
    };
    for id in history {
        if screen.new_secret(repo.commit(&id)?.message.as_bytes(), Some(base))?.is_some()
            || id != *commit && !leaks(repo, screen, base, &id)?.is_empty()
        {
            return Ok(Some(id));
        }
    }
    Ok(None)
}

/// Returns a guard for each file in `changes` that reverses all that one of the `landed` changements did to it.
fn find_undone_changes(repo: &Repo, changes: &[Difference], landed: &[(TicketId, CommitId)]) -> Result<Vec<String>> {
    let read_versions = |file: &Difference| -> Result<Option<[Vec<u8>; 2]>> {
        let read =
            |entry: Option<Entry>| entry.map_or(Ok(None), |entry| repo.small_content(&entry, MAX_COMPARED_BYTES));
        Ok(read(file.old)?.zip(read(file.new)?).map(Into::into))
    };
    let mut trips = Vec::new();
    if changes.iter().all(|file| file.old.is_none()) {
        return Ok(trips);
    }
    for (ticket, commit) in landed {
        for earlier in repo.changes_of(&repo.commit(commit)?)? {
            if let Some(later) = changes.iter().find(|file| file.path == earlier.path)
                && let Some([original, landed]) = read_versions(&earlier)?
                && let Some([before, after]) = read_versions(later)?
                && is_undone_by([&original, &landed], [&before, &after])
            {
                let path = text::headline(&later.path.to_string_lossy());
                let version = later.new.map(|entry| entry.version()).unwrap_or_default();
                trips.push(format!("undoes what ticket {ticket} changed in {path} (to {version})"));
            }
        }
    }
    Ok(trips)
}

/// Why the run must wait for a person before it is checked, if it must.
///
/// `landed` are the changements that the run must not undo.
pub fn hold(
    repo: &Repo,
    screen: &Screen,
    revision: &Revision,
    ticket: &Ticket,
    run: &Run,
    landed: &[(TicketId, CommitId)],
) -> Result<Option<Hold>> {
    let mut trips = leaks(repo, screen, &run.base, &run.commit)?;
    if trips.is_empty() {
        let past = past_secret(repo, screen, &run.base, &run.commit)?;
        trips.extend(past.map(|commit| format!("has a secret in its history, in commit {}", commit.short())));
    }
    // A person approved a fixed command word for word.
    if ticket.last_worker_step().is_some() {
        let (old, new) = (repo.tree_of(&run.base)?, repo.tree_of(&run.commit)?);
        let read = |tree: &TreeId, path: &Path| {
            Some(encoding_rs::UTF_8.decode(&repo.read_file(tree, path).ok()??).0.into_owned())
        };
        let mut changes = changes(repo, &run.base, &run.commit)?;
        // Of a merge of the base, only what differs from git's own result is the worker's doing.
        if let Some(theirs) = &ticket.merges {
            let own = repo.diff_trees(Some(&repo.merge(&run.base, theirs)?.tree), &new)?;
            changes.retain(|file| own.iter().any(|it| it.path == file.path));
        }
        let files: Vec<_> = changes
            .iter()
            .map(|file| Touched {
                path: &file.path,
                existed: file.old.is_some(),
                version: file.new.map(|new| new.version()),
            })
            .collect();
        trips.extend(guard::trips(revision, ticket, &files, &|path| read(&old, path), &|path| read(&new, path)));
        trips.extend(find_undone_changes(repo, &changes, landed)?);
    }
    // What a person allowed was stored, and so redacted.
    let mut trips = trips.iter().map(|trip| screen.redact(trip)).collect::<Result<Vec<_>>>()?;
    trips.retain(|trip| !run.allowed.contains(trip));
    Ok((!trips.is_empty()).then_some(Hold::Guard { trips }))
}
