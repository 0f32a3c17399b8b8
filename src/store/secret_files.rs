//! The credentials in the files that jobs are allowed to read.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::error::{Context, Result};
use crate::files::{ChangeTime, get_change_time, is_real_directory, list_directory};
use crate::model::credentials::list_credentials;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// Of an allowed directory, this many entries are read, the shallowest first.
const MAX_DIRECTORY_ENTRIES: usize = 200;

/// In source code and prose, what follows `token =` is no credential.
const CONFIGURATION_EXTENSIONS: [&str; 15] = [
    "cfg",
    "conf",
    "config",
    "env",
    "ini",
    "json",
    "jsonc",
    "key",
    "properties",
    "token",
    "toml",
    "txt",
    "xml",
    "yaml",
    "yml",
];

pub(super) struct SecretFiles {
    /// Lists the paths that any process has added, each ending in NUL. A later one may commit or push what a job copied.
    list_path: PathBuf,
    is_list_read: bool,
    added_paths: HashSet<PathBuf>,
    /// Each file's change time when it was last read.
    files: BTreeMap<PathBuf, Option<ChangeTime>>,
    /// Every credential that has been seen, with the path of its file.
    credentials: BTreeSet<(String, String)>,
}

fn is_configuration_file(path: &Path) -> bool {
    path.is_file() && path.extension().is_none_or(|found| CONFIGURATION_EXTENSIONS.iter().any(|it| found == *it))
}

impl SecretFiles {
    pub fn new(list_path: PathBuf) -> Self {
        Self {
            list_path,
            is_list_read: false,
            added_paths: HashSet::new(),
            files: BTreeMap::new(),
            credentials: BTreeSet::new(),
        }
    }

    fn read_list(&mut self) {
        if !std::mem::replace(&mut self.is_list_read, true) {
            let list = std::fs::read(&self.list_path).unwrap_or_default();
            self.watch_paths(&Vec::from_iter(list.split(|&byte| byte == 0).map(|path| OsStr::from_bytes(path).into())));
        }
    }

    pub fn add_paths(&mut self, paths: &[PathBuf]) -> Result<()> {
        self.read_list();
        let entries = self.watch_paths(paths);
        if entries.is_empty() {
            return Ok(());
        }
        let append = || {
            std::fs::create_dir_all(self.list_path.parent().expect("it is in the git directory"))?;
            File::options().create(true).append(true).open(&self.list_path)?.write_all(&entries)
        };
        append().context(format_args!("could not write {}", self.list_path.display()))
    }

    /// Returns the entries of the list for those of `paths` that are new.
    fn watch_paths(&mut self, paths: &[PathBuf]) -> Vec<u8> {
        let mut entries = Vec::new();
        for path in paths {
            if self.added_paths.contains(path) {
                continue;
            }
            // A file that is missing now is looked for again at the next command.
            let Ok(canonical_path) = path.canonicalize() else { continue };
            self.added_paths.insert(path.clone());
            entries.extend([path.as_os_str().as_bytes(), b"\0"].concat());
            let mut queue = VecDeque::from_iter(list_directory(&canonical_path));
            self.files.extend(canonical_path.is_file().then_some((canonical_path, None)));
            for _ in 0..MAX_DIRECTORY_ENTRIES {
                let Some(entry) = queue.pop_front() else { break };
                if is_real_directory(&entry) && !entry.ends_with(".git") {
                    queue.extend(list_directory(&entry).take(MAX_DIRECTORY_ENTRIES));
                } else if is_configuration_file(&entry) {
                    self.files.insert(entry, None);
                }
            }
        }
        entries
    }

    /// Reads the files that are new or have changed. Returns whether any has a new credential.
    pub fn read_changes(&mut self) -> bool {
        self.read_list();
        let known_count = self.credentials.len();
        for (path, last_change_time) in &mut self.files {
            let change_time = get_change_time(path);
            let is_small =
                || path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_FILE_BYTES);
            if std::mem::replace(last_change_time, change_time) == change_time || !is_small() {
                continue;
            }
            let bytes = std::fs::read(path).unwrap_or_default();
            let text = encoding_rs::UTF_8.decode(&bytes).0;
            if !text.contains('\0') {
                self.credentials
                    .extend(list_credentials(&text).into_iter().map(|value| (path.display().to_string(), value)));
            }
        }
        self.credentials.len() > known_count
    }

    pub fn list_credentials(&self) -> impl Iterator<Item = (String, String)> {
        self.credentials.iter().cloned()
    }
}
