//! The only code that spawns. Programs we trust are run to their end or talked to line by line;
//! commands from a plan are [`supervise`]d, and agents held in a [`Session`], inside a [`Sandbox`].

mod control;
mod desktop;
mod dialogue;
pub mod heap;
pub mod keeper;
mod lines;
pub mod lock;
mod orphans;
mod sandbox;
mod session;
mod sockets;
mod supervisor;
mod synced_file;
mod tail;
mod tree;

use std::fs::File;
use std::io::Write;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::process::{Pid, WaitOptions, wait};

pub use control::Control;
pub use desktop::{Awake, NOTIFY_DESKTOP};
pub use dialogue::Dialogue;
pub use orphans::kill_orphans;
pub use sandbox::Sandbox;
pub use session::{Heard, Session};
pub use supervisor::{Finished, Lingering, Shell, Spare, supervise};
pub use synced_file::SyncedFile;

use crate::error::{Context, Result};

/// Set when we are started from a hook or an alias. A child that inherited them would act on the
/// user's checkout, wherever it stood.
const GIT_LOCATION: [&str; 12] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
    "GIT_GRAFT_FILE",
    "GIT_SHALLOW_FILE",
];

/// The name that this program is started under to be a [`keeper`].
pub const KEEPER_NAME: &str = "mission-keeper";

const CRASH_AT: &str = "GIT_MISSION_CRASH_AT";

/// Changes to the environment. `None` removes a variable.
pub type Variables = Vec<(String, Option<std::ffi::OsString>)>;

pub fn set_variables(command: &mut Command, variables: Variables) -> &mut Command {
    variables.into_iter().fold(command, |command, (name, value)| match value {
        Some(value) => command.env(name, value),
        None => command.env_remove(name),
    })
}

/// A command that is told where git was when it started us.
pub fn inheriting(program: &str) -> Command {
    Command::new(program)
}

/// A command that knows nothing of where git was when it started us.
pub fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    for name in GIT_LOCATION {
        command.env_remove(name);
    }
    command
}

pub fn this_program() -> Result<PathBuf> {
    std::env::current_exe().context("could not find this program's own file")
}

pub fn is_on_path(program: &str) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(program).is_file())
}

/// Puts the child out of reach of Ctrl-C, so it finishes what it is writing.
pub fn shield(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

/// Gives the child a session of its own: it has no terminal to lose, or to ask for a password on.
fn leave_the_terminal(command: &mut Command) -> &mut Command {
    // SAFETY: `setsid` is one system call, which is safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) }
}

/// Has the child hold a file with us. A lock on it then outlasts a crash for as long as the child does.
/// The file must stay open until the child has started.
fn share<'a>(command: &'a mut Command, file: &impl AsRawFd) -> &'a mut Command {
    let file = file.as_raw_fd();
    // SAFETY: the descriptor is open, and `fcntl` is safe between fork and exec.
    unsafe {
        command
            .pre_exec(move || Ok(rustix::io::fcntl_setfd(BorrowedFd::borrow_raw(file), rustix::io::FdFlags::empty())?))
    }
}

fn could_not_run(command: &Command) -> String {
    format!("could not run {}", command.get_program().display())
}

/// Runs a program to its end, and collects what it prints.
pub fn capture(command: &mut Command, input: Option<&[u8]>) -> Result<Output> {
    capture_holding(command, input, None)
}

/// The same, and a lock on the file lasts for as long as the program does.
pub fn capture_holding(command: &mut Command, input: Option<&[u8]>, lock: Option<&File>) -> Result<Output> {
    match (input, lock) {
        // As its input, the file needs no fork, whose cost grows with our memory.
        (None, Some(lock)) => command.stdin(lock.try_clone().context("could not share a lock")?),
        (None, None) => command.stdin(Stdio::null()),
        (Some(_), lock) => lock.into_iter().fold(&mut *command, share).stdin(Stdio::piped()),
    };
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().context(could_not_run(command))?;
    crash_point();
    let output = std::thread::scope(|scope| {
        if let (Some(mut stdin), Some(input)) = (child.stdin.take(), input) {
            // A program that stops reading says why in its exit status.
            scope.spawn(move || drop(stdin.write_all(input)));
        }
        child.wait_with_output()
    });
    output.context(could_not_run(command))
}

/// Runs a program on our own terminal.
pub fn attend(command: &mut Command) -> Result<ExitStatus> {
    command.status().context(could_not_run(command))
}

/// Starts a program that outlives us and our terminal, and prints to `log`.
pub fn detach(command: &mut Command, log: File) -> Result<Child> {
    command.stdin(Stdio::null()).stdout(log.try_clone().context("could not share the log")?).stderr(log);
    leave_the_terminal(command).spawn().context(could_not_run(command))
}

/// Starts a program that nobody waits for, or hears from.
pub fn leave_to_itself(mut command: Command) {
    if let Ok(mut child) = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn() {
        std::thread::spawn(move || child.wait());
    }
}

/// Yields children as they end, each with its status as a shell reports it.
fn reap_children(options: WaitOptions) -> impl Iterator<Item = (Pid, i32)> {
    std::iter::from_fn(move || {
        let (id, status) = rustix::io::retry_on_intr(|| wait(options)).ok()??;
        Some((id, status.exit_status().unwrap_or_else(|| 128 + status.terminating_signal().unwrap_or(0))))
    })
}

/// Lets a process go on, if it was suspended.
pub fn resume(process: u32) {
    use rustix::process::{Signal, kill_process};
    let _ = process.try_into().ok().and_then(Pid::from_raw).map(|process| kill_process(process, Signal::CONT));
}

/// Stands on both sides of every write. With `GIT_MISSION_CRASH_AT=N`, the process kills itself at
/// the Nth, which is how the tests visit them all.
pub fn crash_point() {
    static LEFT: LazyLock<Option<AtomicU64>> =
        LazyLock::new(|| Some(AtomicU64::new(std::env::var(CRASH_AT).ok()?.parse().ok()?)));
    if LEFT.as_ref().is_some_and(|left| left.fetch_sub(1, Ordering::Relaxed) == 1) {
        let _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL);
    }
}
