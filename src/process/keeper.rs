//! The small process that stands between the runner and one command, so that nothing outlives either.
//!
//! It is this program under another name. It adopts every orphan below it, which a process group
//! cannot do for a child that calls `setsid`, and it stays outside the command's sandbox. Its standard
//! input is a socket to the runner: a line there asks it to stop the command, and the socket's end
//! means that the runner is gone.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::cmsg_space;
use rustix::net::{
    RecvAncillaryBuffer, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, kill_process_group, wait};
use serde::{Deserialize, Serialize};

use super::orphans::MARKER_VARIABLE;
use super::synced_file::FileSync;
use super::{KEEPER_NAME, Sandbox, Variables, leave_the_terminal, reap_children, set_variables, tree};
use crate::error::{Context, Result};

/// Claude Code ignores the first three on macOS.
const SCRATCH_VARIABLES: [&str; 4] = ["TMPDIR", "TMP", "TEMP", "CLAUDE_CODE_TMPDIR"];

/// The time between two comparisons of a [`SyncedFile`](super::SyncedFile) with its copy.
const SYNC_INTERVAL: Duration = Duration::from_millis(50);

/// How long a command has between being asked to stop and being killed.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub script: String,
    pub folder: OsString,
    pub env: Variables,
    pub input: Option<PathBuf>,
    pub sandbox: Option<Sandbox>,
    /// Whether what a successful command leaves running may go on until the runner lets go.
    pub may_linger: bool,
    /// Another keeper's temporary directory, to use in place of a new one.
    pub scratch: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Ended {
    /// As a shell reports it.
    pub status: i32,
    /// Its temporary directory, if it has left processes running.
    pub lingers_in: Option<PathBuf>,
}

/// How a keeper is started.
pub(super) fn command() -> Result<Command> {
    // This name still works after an upgrade has replaced the file.
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { super::this_program()? };
    let mut command = super::command(program);
    super::shield(&mut command).arg0(KEEPER_NAME).current_dir("/").env_remove(super::CRASH_AT);
    Ok(command)
}

/// The first byte on the socket carries the lock. The keeper and all below it then hold that, and it starts without a fork.
pub(super) fn send_lock(line: &UnixStream, lock: Option<&File>) -> rustix::io::Result<()> {
    let (files, mut space) =
        (Vec::from_iter(lock.map(File::as_fd)), [MaybeUninit::uninit(); cmsg_space!(ScmRights(1))]);
    let mut rights = SendAncillaryBuffer::new(&mut space);
    lock.map(|_| rights.push(SendAncillaryMessage::ScmRights(&files)));
    sendmsg(line, &[IoSlice::new(b" ")], &mut rights, SendFlags::empty()).map(drop)
}

pub fn main() -> ExitCode {
    let Ok(runner) = std::io::stdin().as_fd().try_clone_to_owned().map(UnixStream::from) else {
        return ExitCode::FAILURE;
    };
    let Err(error) = keep(&runner) else { return ExitCode::SUCCESS };
    tell(&runner, &Err(error.message));
    ExitCode::FAILURE
}

fn tell(mut runner: &UnixStream, outcome: &Result<Ended, String>) {
    let _ = runner.write_all(format!("{}\n", serde_json::json!(outcome)).as_bytes());
}

fn keep(runner: &UnixStream) -> Result<()> {
    // A spare keeper does this while the last command runs.
    let own_scratch =
        tempfile::Builder::new().prefix("mission-").tempdir().context("could not make a temporary folder")?;
    let own_path = own_scratch.path().canonicalize().context("could not find the temporary directory")?;
    let mut space = [MaybeUninit::uninit(); cmsg_space!(ScmRights(1))];
    let mut lock = RecvAncillaryBuffer::new(&mut space);
    recvmsg(runner, &mut [IoSliceMut::new(&mut [0])], &mut lock, RecvFlags::empty())
        .context("could not take the lock")?;
    let mut lines = BufReader::new(runner.try_clone().context("could not listen to the runner")?).lines();
    let order = lines.next().and_then(Result::ok).unwrap_or_default();
    let order: Order = serde_json::from_str(&order).context("could not read the runner's order")?;
    let scratch = order.scratch.as_deref().unwrap_or(&own_path);
    // Another job may have emptied `/tmp` while this keeper waited.
    std::fs::create_dir_all(scratch).context("could not create a temporary directory")?;
    let synced_files = order.sandbox.iter().flat_map(|sandbox| &sandbox.synced_files);
    let syncs = synced_files.map(FileSync::start).collect::<Result<Vec<_>, _>>().context("could not copy a login")?;
    let shell = start(&order, scratch)?;
    let synchronize_files = synchronize_in_background(syncs);

    static IS_STOPPING: AtomicBool = AtomicBool::new(false);
    let timer = runner.try_clone().context("could not listen to the runner")?;
    std::thread::spawn(move || {
        if lines.next().is_some_and(|line| line.is_ok()) {
            IS_STOPPING.store(true, Ordering::SeqCst);
            signal_all(shell, Signal::TERM);
            let _ = timer.set_read_timeout(Some(GRACE));
            lines.map_while(Result::ok).for_each(drop);
        }
        loop {
            signal_all(shell, Signal::KILL);
            std::thread::sleep(Duration::from_millis(5));
        }
    });

    let (_, status) = reap_children(WaitOptions::empty()).find(|(id, _)| *id == shell).expect("the shell is our child");
    let others_remain = || {
        reap_children(WaitOptions::NOHANG).for_each(drop);
        wait(WaitOptions::NOHANG).is_ok()
    };
    if IS_STOPPING.load(Ordering::SeqCst) {
        // The shell is often the first to go. What it started has the rest of the grace.
        reap_children(WaitOptions::empty()).for_each(drop);
    }
    if order.may_linger && status == 0 && others_remain() {
        tell(runner, &Ok(Ended { status, lingers_in: Some(scratch.to_owned()) }));
        reap_children(WaitOptions::empty()).for_each(drop);
        return Ok(());
    }
    let _ = kill_process_group(shell, Signal::KILL);
    while others_remain() {
        signal_all(shell, Signal::KILL);
        std::thread::sleep(Duration::from_millis(1));
    }
    synchronize_files().context("could not save a refreshed login")?;
    // The runner goes on while the temporary directory is removed.
    drop(lock);
    tell(runner, &Ok(Ended { status, lingers_in: None }));
    Ok(())
}

/// Synchronizes `syncs` at intervals from now on. Returns a function that does so once more.
fn synchronize_in_background(syncs: Vec<FileSync>) -> impl Fn() -> std::io::Result<()> {
    let is_needed = !syncs.is_empty();
    let syncs = Arc::new(Mutex::new(syncs));
    let synchronize = move || syncs.lock().iter_mut().try_for_each(FileSync::copy_changes);
    if is_needed {
        let synchronize = synchronize.clone();
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(SYNC_INTERVAL);
                // An error that lasts is reported by the final call.
                let _ = synchronize();
            }
        });
    }
    synchronize
}

fn start(order: &Order, scratch: &std::path::Path) -> Result<Pid> {
    let mut shell = match &order.sandbox {
        Some(sandbox) => sandbox.command("sh", scratch)?,
        None => Command::new("sh"),
    };
    set_variables(shell.current_dir(&order.folder).env("PWD", &order.folder), order.env.clone());
    shell.args(["-c", &order.script]).stdin(match &order.input {
        Some(path) => File::open(path).context(format_args!("could not open {}", path.display()))?.into(),
        None => Stdio::null(),
    });
    let scratch = &order.sandbox.as_ref().map_or_else(|| scratch.to_owned(), |it| it.get_temporary_directory(scratch));
    // zsh writes each here-document to a file whose path starts with `TMPPREFIX`.
    shell.envs(SCRATCH_VARIABLES.map(|name| (name, scratch))).env("TMPPREFIX", scratch.join("zsh"));
    let mut marker = OsString::from(format!("{}:", std::process::id()));
    marker.push(&order.folder);
    leave_the_terminal(shell.env(MARKER_VARIABLE, marker));
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{set_child_subreaper, set_parent_process_death_signal};
        set_child_subreaper(Some(getpid())).context("could not adopt the command's children")?;
        // SAFETY: it is one system call, which is safe between fork and exec.
        unsafe { shell.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
        // The pipe must stay open until this process ends.
        std::mem::forget(super::orphans::kill_group_on_exit(&mut shell).context("could not create a pipe")?);
    }
    shell.spawn().map(|child| Pid::from_child(&child)).context("could not run sh")
}

fn signal_all(shell: Pid, signal: Signal) {
    if cfg!(target_os = "linux") {
        tree::descendants(getpid()).into_iter().for_each(|process| _ = kill_process(process.id, signal));
    } else {
        let _ = kill_process_group(shell, signal);
    }
}
