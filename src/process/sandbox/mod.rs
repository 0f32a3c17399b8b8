//! Limits what a command may read, write and connect to. The network stays open.
//!
//! [`Sandbox`] is the policy, and each platform renders it: Linux with Landlock and, where it can, namespaces; macOS
//! with `sandbox-exec`.

#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod namespaces;
#[cfg(any(test, not(target_os = "linux")))]
mod seatbelt;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

#[cfg(target_os = "linux")]
use self::linux as platform;
#[cfg(not(target_os = "linux"))]
use self::seatbelt as platform;
use super::synced_file::SyncedFile;
use crate::error::Result;

/// What programs expect to write to wherever they run.
const DEVICES: [&str; 8] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts"];

/// The subdirectory of a keeper's scratch directory that its command sees as `/tmp`, if it has namespaces.
pub(super) const PRIVATE_TMP: &str = "tmp";

/// What one command may do. On Linux, a path that does not exist is left out.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sandbox {
    /// Files and directories that it can read and write.
    pub writable: Vec<PathBuf>,
    /// Canonical paths that it cannot read. It can read everything else.
    pub hidden: Vec<PathBuf>,
    /// Exceptions to `hidden`. A hidden path inside one of these stays hidden.
    pub readable: Vec<PathBuf>,
    /// The Unix sockets made outside it that it can connect to, or directories that hold them.
    pub sockets: Vec<PathBuf>,
    /// Whether it may signal processes that it did not start.
    pub may_signal: bool,
    /// Whether it must see servers that an earlier command started, and so can have no PID namespace.
    pub has_servers: bool,
    /// Whether it may use the macOS keychain.
    pub may_use_keychain: bool,
    /// Whether it gets mount and PID namespaces. See [`Sandbox::has_namespaces`].
    pub uses_namespaces: bool,
    /// With namespaces, the writable paths below this directory share one mount, so that a file can be renamed or
    /// linked from one to another.
    pub shared_mount: Option<PathBuf>,
    /// With namespaces, the home that the user database shows, for programs that do not read `HOME`.
    pub home: Option<PathBuf>,
    /// Files of the user's that it has a writable copy of.
    pub synced_files: Vec<SyncedFile>,
}

impl Sandbox {
    /// Finds out whether this machine has one. The error says why not.
    pub fn probe() -> Result<()> {
        platform::probe()
    }

    /// Returns whether this process can create the namespaces that give a command its own `/tmp`, among other things.
    pub fn has_namespaces() -> bool {
        cfg_select! {
            target_os = "linux" => namespaces::is_available(),
            _ => false,
        }
    }

    /// Returns what this machine cannot prevent, as phrases that complete "a job can still".
    pub fn describe_limits() -> Vec<String> {
        platform::describe_limits()
    }

    /// Returns the `TMPDIR` of a command whose keeper has the directory `scratch`. It is all that it can change there.
    pub(super) fn get_temporary_directory(&self, scratch: &Path) -> PathBuf {
        if self.uses_namespaces { scratch.join("job") } else { scratch.to_owned() }
    }

    /// Returns a command that will start inside the sandbox. `scratch` is its keeper's temporary directory.
    pub(super) fn command(&self, program: &str, scratch: &Path) -> Result<Command> {
        let mut policy = self.clone();
        policy.writable.extend(DEVICES.map(PathBuf::from).into_iter().chain([self.get_temporary_directory(scratch)]));
        policy.sockets.push(self.get_temporary_directory(scratch));
        platform::command(program, &policy, scratch)
    }
}
