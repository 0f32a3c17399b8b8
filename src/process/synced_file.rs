//! Keeps a job's copy of a login equal to the user's, in both directions.
//!
//! An agent replaces its login by renaming a new file over it. No path rule can allow that without allowing the whole
//! directory, which also holds settings that run commands. So the job has a copy, and its keeper carries changes over.
//! A refresh token may be single-use, so the user's terminal and other jobs must get the new one at once.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use rustix::fs::{AtFlags, Mode, OFlags, open, openat, renameat, unlinkat};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::credentials::is_token_key;

const MAX_FILE_BYTES: u64 = 1 << 20;
const TEMPORARY_NAME: &str = ".login-in-transit";

/// A file of the user's, and where a job has its copy.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SyncedFile {
    pub user_path: PathBuf,
    pub job_path: PathBuf,
}

impl SyncedFile {
    /// Returns the content of the user's file, if there is one.
    pub fn read_user_content(&self) -> Option<Vec<u8>> {
        File::open(&self.user_path).ok().and_then(read_version).map(|version| version.content)
    }
}

pub(super) struct FileSync {
    paths: SyncedFile,
    /// Opened before the job starts, because the job can replace the directory with a link.
    job_directory: OwnedFd,
    /// The content when the two were last equal.
    last_content: Option<Vec<u8>>,
}

struct Version {
    content: Vec<u8>,
    change_time: (i64, i64),
}

fn read_version(file: File) -> Option<Version> {
    let metadata = file.metadata().ok().filter(|metadata| metadata.is_file() && metadata.len() <= MAX_FILE_BYTES)?;
    let mut content = Vec::new();
    file.take(MAX_FILE_BYTES).read_to_end(&mut content).ok()?;
    Some(Version { content, change_time: (metadata.ctime(), metadata.ctime_nsec()) })
}

/// Returns every value of a `type` key in `login`.
fn list_login_types(login: &Value) -> BTreeSet<&str> {
    let children = login.as_object().into_iter().flat_map(|object| object.values());
    children.flat_map(list_login_types).chain(login["type"].as_str()).collect()
}

/// Returns whether `new` has lost a token that `old` has under `key`, at any depth, and has nothing in its place.
fn has_lost_token(key: &str, old: &Value, new: &Value) -> bool {
    match old {
        Value::String(token) => is_token_key(key) && !token.is_empty() && new.as_str().is_none_or(str::is_empty),
        Value::Object(fields) => {
            let has_new_key = new.as_object().is_some_and(|new| new.keys().any(|key| !fields.contains_key(key)));
            let is_compared = |key: &str| !has_new_key || new.get(key).is_some();
            fields.iter().any(|(key, field)| is_compared(key) && has_lost_token(key, field, &new[key]))
        }
        _ => false,
    }
}

/// Returns whether `new` is `old` without its token. When two processes refresh at once, the one that is refused
/// erases its login.
fn is_erased(old: &[u8], new: &[u8]) -> bool {
    let [old, new] = [old, new].map(|login| serde_json::from_slice(login).unwrap_or_default());
    has_lost_token("", &old, &new)
}

/// Returns whether `new` may replace `old`. It must be completely written, and add no type of login: some types name
/// a command to run, or a URL to load settings from.
fn is_valid_replacement(old: &[u8], new: &[u8]) -> bool {
    !is_erased(old, new)
        && match (serde_json::from_slice::<Value>(old), serde_json::from_slice::<Value>(new)) {
            (Ok(old), Ok(new)) => {
                let is_empty = new.as_object().is_none_or(serde_json::Map::is_empty);
                !is_empty && list_login_types(&new).is_subset(&list_login_types(&old))
            }
            (Err(_), Err(_)) => !new.is_empty(),
            _ => false,
        }
}

impl FileSync {
    pub fn start(paths: &SyncedFile) -> io::Result<Self> {
        let directory = paths.job_path.parent().expect("a login is in its agent's directory");
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let mut sync =
            Self { paths: paths.clone(), job_directory: open(directory, flags, Mode::empty())?, last_content: None };
        // What an earlier job left may be the login of another account.
        let _ =
            unlinkat(&sync.job_directory, paths.job_path.file_name().expect("a login has a name"), AtFlags::empty());
        sync.copy_changes().map(|()| sync)
    }

    /// Copies whichever side has changed over the other. If both have, the later change wins.
    pub fn copy_changes(&mut self) -> io::Result<()> {
        let name = self.paths.job_path.file_name().expect("a login has a name");
        let Some(user) = File::open(&self.paths.user_path).ok().and_then(read_version) else {
            // A job cannot log the user in.
            return Ok(());
        };
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let job = openat(&self.job_directory, name, flags, Mode::empty()).ok().map(File::from).and_then(read_version);
        let has_changed = |version: &Version| self.last_content.as_ref() != Some(&version.content);
        let is_user_erased = || self.last_content.as_ref().is_some_and(|last| is_erased(last, &user.content));
        let is_job_newer = |job: &Version| {
            has_changed(job) && (!has_changed(&user) || job.change_time > user.change_time || is_user_erased())
        };
        match job {
            Some(job) if job.content == user.content => self.last_content = Some(job.content),
            Some(job)
                if self.last_content.is_some()
                    && is_job_newer(&job)
                    && is_valid_replacement(&user.content, &job.content) =>
            {
                self.write_user_file(&job.content)?;
                self.last_content = Some(job.content);
            }
            _ if has_changed(&user) => {
                self.write_job_file(&user.content)?;
                self.last_content = Some(user.content);
            }
            // The job is still writing it.
            _ => {}
        }
        Ok(())
    }

    fn write_user_file(&self, content: &[u8]) -> io::Result<()> {
        let path = fs::canonicalize(&self.paths.user_path)?;
        let mut file = tempfile::NamedTempFile::new_in(path.parent().expect("a file has a parent"))?;
        file.write_all(content)?;
        file.as_file().sync_data()?;
        Ok(file.persist(path).map(drop)?)
    }

    fn write_job_file(&self, content: &[u8]) -> io::Result<()> {
        let directory = &self.job_directory;
        let _ = unlinkat(directory, TEMPORARY_NAME, AtFlags::empty());
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        File::from(openat(directory, TEMPORARY_NAME, flags, Mode::RUSR | Mode::WUSR)?).write_all(content)?;
        Ok(renameat(
            directory,
            TEMPORARY_NAME,
            directory,
            self.paths.job_path.file_name().expect("a login has a name"),
        )?)
    }
}

#[cfg(test)]
mod tests {
    use super::is_valid_replacement;

    #[test]
    fn a_login_is_replaced_only_by_a_complete_one_of_the_same_type() {
        let old = br#"{"a": {"type": "oauth", "refresh": "token-1"}}"#;
        for (new, expected) in [
            (r#"{"a": {"type": "oauth", "refresh": "token-2"}, "time": 1}"#, true),
            (r#"{"a": {"type": "oauth", "refr"#, false),
            (r#"{"a": {"type": "oauth", "refresh": ""}}"#, false),
            (r#"{"a": {"type": "oauth", "refresh": "token-2"}, "https://b": {"type": "wellknown"}}"#, false),
            ("{}", false),
            ("", false),
        ] {
            assert_eq!(is_valid_replacement(old, new.as_bytes()), expected, "{new}");
        }
    }
}
