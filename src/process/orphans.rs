//! Ends a command's processes when its keeper has been killed, where no PID namespace does.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};

/// The variable that marks a command's processes. Its value is the keeper's process id, `:` and the command's directory.
pub(super) const MARKER_VARIABLE: &str = "GIT_MISSION_KEEPER";

/// Has the kernel kill the process group of `command` when the returned pipe closes, as it does when this process dies.
///
/// `command` must lead its own group. Its children inherit the other end, and the signal is sent while any holds it.
#[cfg(target_os = "linux")]
pub(super) fn kill_group_on_exit(command: &mut std::process::Command) -> std::io::Result<std::io::PipeWriter> {
    use std::os::fd::AsRawFd;
    use std::os::unix::process::CommandExt;
    /// The `libc` crate lacks this constant for glibc.
    const F_SETSIG: i32 = 10;
    let (reader, writer) = std::io::pipe()?;
    let arm = move || {
        let group = rustix::process::getpid().as_raw_pid();
        let settings =
            [(libc::F_SETOWN, -group), (F_SETSIG, libc::SIGKILL), (libc::F_SETFL, libc::O_ASYNC), (libc::F_SETFD, 0)];
        for (operation, value) in settings {
            // SAFETY: the descriptor is open, and each of these operations takes an integer.
            if unsafe { libc::fcntl(reader.as_raw_fd(), operation, value) } == -1 {
                return Err(std::io::Error::last_os_error());
            }
        }
        Ok(())
    };
    // SAFETY: it makes only system calls, which are safe between fork and exec.
    unsafe { command.pre_exec(arm) };
    Ok(writer)
}

/// Returns whether the process at `process_directory` in `/proc` was started below `directory` by a keeper that is gone.
fn is_orphan(process_directory: &Path, directory: &Path) -> Option<bool> {
    let environment = fs::read(process_directory.join("environ")).ok()?;
    let mut variables = environment.split(|&byte| byte == 0);
    let marker =
        variables.find_map(|variable| variable.strip_prefix(MARKER_VARIABLE.as_bytes())?.strip_prefix(b"="))?;
    let (keeper_id, path) = marker.split_at(marker.iter().position(|&byte| byte == b':')?);
    let keeper = fs::read(format!("/proc/{}/cmdline", str::from_utf8(keeper_id).ok()?)).unwrap_or_default();
    Some(
        Path::new(std::ffi::OsStr::from_bytes(&path[1..])).starts_with(directory)
            && !keeper.starts_with(super::KEEPER_NAME.as_bytes()),
    )
}

/// Kills every process that was started in or below `directory` by a keeper that is gone. It finds none but on Linux.
pub fn kill_orphans(directory: &Path) {
    let kill_once = || {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let orphans = entries.filter(|entry| is_orphan(&entry.path(), directory) == Some(true));
        let ids = orphans.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
        ids.filter(|id| kill_process(*id, Signal::KILL).is_ok()).count()
    };
    // One of them may fork while the others are being killed.
    super::lock::wait_until(std::time::Duration::from_secs(5), || kill_once() == 0);
}
