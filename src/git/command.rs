//! One call of the git program. Every failure comes back with git's own words.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::process;

pub(super) struct Git {
    command: Command,
    input: Option<Vec<u8>>,
    verb: String,
    lock: Option<Arc<File>>,
}

impl Git {
    /// Git as the user would run it there, with their hooks and their terminal.
    pub fn new(git_dir: &Path, workdir: Option<&Path>) -> Self {
        let mut git = Self::in_folder(workdir.unwrap_or(git_dir));
        git.command.arg("--git-dir").arg(git_dir);
        if let Some(workdir) = workdir {
            git.command.arg("--work-tree").arg(workdir);
        }
        git
    }

    /// Git that finds its own repository.
    pub fn in_folder(folder: &Path) -> Self {
        let mut command = process::command("git");
        command.current_dir(folder);
        Self { command, input: None, verb: String::new(), lock: None }
    }

    /// For our own bookkeeping: no hooks, no prompts, and no half-done write after Ctrl-C.
    pub fn unattended(mut self) -> Self {
        process::shield(&mut self.command).env("GIT_TERMINAL_PROMPT", "0");
        self.config("core.hooksPath=/dev/null").config("core.fsmonitor=false")
    }

    /// If we are killed, the lock is held until this call has ended too.
    pub fn holding(mut self, lock: &Arc<File>) -> Self {
        self.lock = Some(lock.clone());
        self
    }

    pub fn config(mut self, setting: &str) -> Self {
        self.command.args(["-c", setting]);
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        for arg in args {
            if self.verb.is_empty() {
                self.verb = arg.as_ref().display().to_string();
            }
            self.command.arg(arg);
        }
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = Some(input.into());
        self
    }

    /// Paths for `-z --stdin`.
    pub fn input_paths<'a>(self, paths: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        self.input(
            paths.into_iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect::<Vec<u8>>(),
        )
    }

    pub fn into_command(self) -> Command {
        self.command
    }

    /// For calls where status 1 is an answer, not a failure: whether it was 0, and what was printed.
    pub fn ask(mut self) -> Result<(bool, Vec<u8>)> {
        let output = self.capture()?;
        match output.status.code() {
            Some(0) => Ok((true, output.stdout)),
            Some(1) if output.stderr.is_empty() || !output.stdout.is_empty() => Ok((false, output.stdout)),
            _ => Err(self.failure(&output)),
        }
    }

    pub fn output(mut self) -> Result<Output> {
        self.capture()
    }

    fn capture(&mut self) -> Result<Output> {
        process::capture_holding(&mut self.command, self.input.as_deref(), self.lock.as_deref())
    }

    pub fn run(mut self) -> Result<Vec<u8>> {
        let output = self.capture()?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(&output)) }
    }

    pub fn text(self) -> Result<String> {
        Ok(text(&self.run()?))
    }

    /// The paths that a `-z` call printed.
    pub fn paths(self) -> Result<Vec<PathBuf>> {
        Ok(fields(&self.run()?).map(super::path).collect())
    }

    fn failure(&self, output: &Output) -> Error {
        Error::new(complaint(output)).within(format_args!("git {} failed", self.verb))
    }
}

pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim().to_owned()
}

pub(super) fn fields(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

pub(super) fn complaint(output: &Output) -> String {
    let said = [&output.stderr, &output.stdout].into_iter().map(|bytes| text(bytes)).find(|said| !said.is_empty());
    said.map_or_else(|| output.status.to_string(), |said| said.trim_start_matches("fatal: ").to_owned())
}
