//! The git hooks that can be installed, and what the server's one calls.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use super::Workspace;
use crate::error::{Context, Error, Result};
use crate::model::{CommitId, MissionId, text};
use crate::process;
use crate::store::Record;

/// Its name, and its script.
pub fn hook(is_for_a_server: bool) -> Result<(&'static str, String)> {
    if !is_for_a_server {
        return Ok(("pre-push", include_str!("../../hooks/pre-push").to_owned()));
    }
    // A server's hooks seldom have the PATH of whoever set them up.
    let program = format!("program={}\n", text::shell_word(&process::this_program()?.to_string_lossy()));
    Ok(("update", include_str!("../../hooks/update").replacen("program=git-mission\n", &program, 1)))
}

impl Workspace {
    /// Gives its path, and whether it is new.
    pub fn install_hook(&self, is_for_a_server: bool) -> Result<(PathBuf, bool)> {
        let ((name, script), folder) = (hook(is_for_a_server)?, self.repo.hooks_folder()?);
        let path = folder.join(name);
        if std::fs::read_to_string(&path).is_ok_and(|old| old == script) {
            return Ok((path, false));
        }
        if path.symlink_metadata().is_ok() {
            return Err(Error::new(format!("{} is there already, and is left as it is", path.display()))
                .help("save ours under another name, and have yours call it with the same arguments and input")
                .command(format!("git mission hooks show{}", if is_for_a_server { " --server" } else { "" })));
        }
        let write = || {
            std::fs::create_dir_all(&folder)?;
            std::fs::File::options().write(true).create_new(true).mode(0o755).open(&path)?.write_all(script.as_bytes())
        };
        write().context(format_args!("could not write {}", path.display())).map(|()| (path, true))
    }

    /// Refuses a record that a clone would refuse.
    pub fn verify_record(&self, id: &MissionId, old: Option<&CommitId>, new: &CommitId) -> Result<()> {
        let record = Record::read(&self.repo, id, new.clone())?;
        let earlier = old.and_then(|old| record.at(old).ok());
        record.mission().check(earlier.as_ref().map(Record::mission))?;
        record.events_since(old).map(drop)
    }
}
