//! One runner per mission, and how other commands wake it.
//!
//! The lock is the kernel's, so it ends with its holder and is never stale. The lock file holds the
//! runner's process id and the path of its socket, which lives in a temporary folder because socket
//! paths must be short.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use tempfile::TempDir;
use tokio::net::{UnixListener, UnixStream};

use crate::error::{Error, Result};
use crate::git::Repo;
use crate::model::MissionId;
use crate::process::lock::open_lock;
use crate::store;

const SOCKET: &str = "runner.socket";

/// If none could be made, the runner still sees every change at its next tick.
pub(super) struct Socket(Option<(UnixListener, TempDir)>);

pub(super) struct Presence {
    pub socket: Socket,
    pub follows_a_crash: bool,
    lock: File,
}

impl Drop for Presence {
    fn drop(&mut self) {
        let _ = self.lock.set_len(0);
    }
}

fn lock_path(repo: &Repo, mission: &MissionId) -> PathBuf {
    store::local_dir(repo).join("runners").join(mission.as_str())
}

/// The process id and the socket of the runner that holds the lock, or that was killed holding it.
fn last_runner(repo: &Repo, mission: &MissionId) -> Option<(u32, PathBuf)> {
    let content = fs::read_to_string(lock_path(repo, mission)).ok()?;
    content.split_once('\n').and_then(|(process, socket)| Some((process.parse().ok()?, socket.into())))
}

/// Where a detached runner prints.
pub fn log_path(repo: &Repo, mission: &MissionId) -> PathBuf {
    store::local_dir(repo).join(format!("logs/{mission}.log"))
}

/// Holds the error that ended the last runner, which may have been unable to write the record.
pub fn error_path(repo: &Repo, mission: &MissionId) -> PathBuf {
    store::local_dir(repo).join(format!("logs/{mission}.error"))
}

pub fn already_running(mission: &MissionId) -> Error {
    Error::new(format!("{mission} is already being run by another process"))
        .help("other commands work while it runs")
        .command("git mission status")
}

impl Presence {
    pub(super) async fn claim(repo: &Repo, mission: &MissionId) -> Result<Self> {
        let mut lock = open_lock(&lock_path(repo, mission))?;
        // Whoever asks `is_running` holds the lock for an instant.
        let mut tries = 0;
        while lock.try_lock().is_err() {
            tries += 1;
            if tries > 20 {
                return Err(already_running(mission));
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        let _ = fs::remove_file(error_path(repo, mission));
        // A runner that was killed left its socket behind.
        let last = last_runner(repo, mission);
        if let Some((_, socket)) = last.as_ref().filter(|(_, socket)| socket.ends_with(SOCKET)) {
            let _ = fs::remove_file(socket).map(|()| socket.parent().map(fs::remove_dir));
        }
        let socket = Socket::listen();
        let path = socket.path().unwrap_or_default();
        let _ = lock.set_len(0).and_then(|()| write!(lock, "{}\n{}", std::process::id(), path.display()));
        Ok(Self { socket, follows_a_crash: last.is_some(), lock })
    }
}

impl Socket {
    pub fn listen() -> Self {
        let listen = |place: PathBuf| {
            let folder = tempfile::Builder::new().prefix("git-mission-").tempdir_in(place.canonicalize().ok()?).ok()?;
            Some((UnixListener::bind(folder.path().join(SOCKET)).ok()?, folder))
        };
        Self(listen(std::env::temp_dir()).or_else(|| listen("/tmp".into())))
    }

    pub fn path(&self) -> Option<PathBuf> {
        self.0.as_ref().map(|(_, folder)| folder.path().join(SOCKET))
    }

    /// Waits for a step's call, or for another command to say that it changed the mission.
    pub async fn accept(&self) -> UnixStream {
        if let Some((listener, _)) = &self.0
            && let Ok((stream, _)) = listener.accept().await
        {
            return stream;
        }
        std::future::pending().await
    }
}

pub fn is_running(repo: &Repo, mission: &MissionId) -> bool {
    File::open(lock_path(repo, mission)).is_ok_and(|file| file.try_lock_shared().is_err())
}

pub fn was_killed(repo: &Repo, mission: &MissionId) -> bool {
    last_runner(repo, mission).is_some() && !is_running(repo, mission)
}

/// The process id of the mission's runner, if it has one.
pub fn process(repo: &Repo, mission: &MissionId) -> Option<u32> {
    last_runner(repo, mission).filter(|_| is_running(repo, mission)).map(|(process, _)| process)
}

/// Wakes the mission's runner, if it has one, even from Ctrl-Z.
pub fn poke(repo: &Repo, mission: &MissionId) {
    if let Some((process, socket)) = last_runner(repo, mission)
        && std::os::unix::net::UnixStream::connect(socket).is_ok()
    {
        crate::process::resume(process);
    }
}
