//! The latest output of each running command, which the runner shares with `status` through a file.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::presence;
use crate::git::Repo;
use crate::model::MissionId;
use crate::store;

/// The end of what a running command has printed, redacted.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CommandOutput {
    /// The ticket that it runs for, or `base` or `validation`.
    pub subject: String,
    /// The name that its evidence will have.
    pub name: String,
    pub tail: String,
}

/// The output of each job, by job number. The file exists only while there is some.
pub(super) struct OutputFile {
    path: PathBuf,
    outputs: BTreeMap<u64, CommandOutput>,
}

fn get_path(repo: &Repo, mission: &MissionId) -> PathBuf {
    store::local_dir(repo).join(format!("logs/{mission}.output"))
}

/// Returns the output of the commands that the runner of `mission` is running, if it has one.
pub fn read_running_output(repo: &Repo, mission: &MissionId) -> Vec<CommandOutput> {
    let json = std::fs::read(get_path(repo, mission)).ok().filter(|_| presence::is_running(repo, mission));
    json.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
}

impl OutputFile {
    pub fn new(repo: &Repo, mission: &MissionId) -> Self {
        let file = Self { path: get_path(repo, mission), outputs: BTreeMap::new() };
        // A runner that was killed may have left one.
        file.write_file();
        file
    }

    pub fn set_output(&mut self, job: u64, output: CommandOutput) {
        self.outputs.insert(job, output);
        self.write_file();
    }

    pub fn clear_output(&mut self, job: u64) {
        if self.outputs.remove(&job).is_some() {
            self.write_file();
        }
    }

    /// A failure only makes `status` show less.
    fn write_file(&self) {
        if self.outputs.is_empty() {
            let _ = std::fs::remove_file(&self.path);
        } else if let Ok(json) = serde_json::to_vec(&Vec::from_iter(self.outputs.values())) {
            let _ = store::replace_file(&self.path, &json);
        }
    }
}
