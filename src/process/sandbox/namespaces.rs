//! What Landlock cannot do: protect files' modes, give a command its own `/tmp`, and end all its processes at once.
//!
//! Everything here runs between `fork` and `exec`.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rustix::fs::{CWD, FileType, fstat};
use rustix::mount::{
    MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount, mount_change, move_mount, open_tree,
};
use rustix::process::{Pid, Signal, WaitOptions, getegid, geteuid, set_parent_process_death_signal};
use rustix::thread::{UnshareFlags, unshare_unsafe};

use crate::process::reap_children;

pub(super) const SHARED_MEMORY: &str = "/dev/shm";

/// The view of the system that one command gets.
#[derive(Default)]
pub(super) struct Namespaces {
    /// Every other path is mounted read-only.
    pub writable: Vec<PathBuf>,
    /// Those of these that are in the shared `/tmp` also appear in the private one.
    pub read_only: Vec<PathBuf>,
    /// The directories in the shared `/tmp` that hold a hidden path. In the private one they are read-only, so that a
    /// write there fails, and hold only what is allowed.
    pub temporary_roots: Vec<PathBuf>,
    pub has_private_shared_memory: bool,
    /// It is mounted on `/tmp`.
    pub temporary_directory: PathBuf,
    /// Files and sockets, each with the file that is mounted over it.
    pub replaced_files: Vec<(PathBuf, PathBuf)>,
    /// Whether it gets a PID namespace, in which it can see no other process.
    pub has_own_pids: bool,
}

/// Returns whether a child can enter the namespaces. Ubuntu lets it create them, and then denies every mount.
pub(super) fn is_available() -> bool {
    static IS_AVAILABLE: LazyLock<bool> = LazyLock::new(|| {
        let namespaces = Namespaces { temporary_directory: "/tmp".into(), has_own_pids: true, ..Default::default() };
        namespaces.try_in_child(|| true)
    });
    *IS_AVAILABLE
}

impl Namespaces {
    /// Returns whether a child can enter them, and `test` then returns true in it.
    fn try_in_child(self, test: impl Fn() -> bool + Send + Sync + 'static) -> bool {
        let mut command = Command::new("true");
        // SAFETY: the C library's allocator works after a fork, and no other lock is taken.
        unsafe { command.current_dir("/").pre_exec(move || exit(i32::from(self.enter().is_err() || !test()))) };
        command.status().is_ok_and(|status| status.success())
    }

    /// Moves this process into the namespaces. With `has_own_pids` it returns in a grandchild, and this process and
    /// its child only pass on that one's exit status.
    pub fn enter(&self) -> io::Result<()> {
        let working_directory = std::env::current_dir()?;
        create_namespaces(self.has_own_pids)?;
        mount_change("/", MountPropagationFlags::REC | MountPropagationFlags::DOWNSTREAM)?;
        self.mount_file_systems()?;
        std::env::set_current_dir(working_directory)?;
        if self.has_own_pids {
            // When a namespace's first process ends, the kernel kills all the others.
            set_parent_process_death_signal(Some(Signal::KILL))?;
            fork_and_supervise()?;
            set_parent_process_death_signal(Some(Signal::KILL))?;
            let outer_id: u32 = fs::read_link("/proc/self")?.to_string_lossy().parse().map_err(io::Error::other)?;
            mount("proc", "/proc", "proc", MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC, None)?;
            // Programs name temporary files after their process id, and jobs share caches. So the command gets the id
            // that this process has outside. Few kernels lack this file.
            let _ = fs::write("/proc/sys/kernel/ns_last_pid", (outer_id - 1).to_string());
            fork_and_supervise()?;
        }
        Ok(())
    }

    fn mount_file_systems(&self) -> io::Result<()> {
        let writable = self.writable.iter().filter(|path| path.is_dir() || path.is_file());
        let writable = writable.filter(|path| *path != Path::new("/dev/pts"));
        let is_needed =
            |path: &&PathBuf| path.starts_with("/tmp") && path.iter().count() > 2 && !self.is_writable(path);
        let read_only = self.read_only.iter().filter(is_needed);
        let private_tmp = clone_tree(&self.temporary_directory)?;
        let mut mounts = Vec::new();
        mounts.extend(writable.filter_map(|path| Some((path.as_path(), clone_tree(path).ok()?))));
        if !self.is_writable(Path::new("/")) {
            make_read_only(&File::open("/")?, libc::AT_RECURSIVE)?;
        }
        mounts.extend(read_only.filter_map(|path| Some((path.as_path(), clone_tree(path).ok()?))));
        let replacements = Vec::from_iter(self.replaced_files.iter().map(|(path, source)| (path, clone_tree(source))));
        attach_tree(&private_tmp, Path::new("/tmp"))?;
        let mut roots = Vec::new();
        for path in self.temporary_roots.iter().filter(is_needed) {
            fs::create_dir_all(path)?;
            mount_tmpfs(path)?;
            roots.push(File::open(path)?);
        }
        // A parent is mounted before what it holds.
        mounts.sort_by_key(|(path, _)| *path);
        for (path, tree) in mounts {
            if !path.exists() {
                create_mount_point(path, &tree)?;
            }
            attach_tree(&tree, path)?;
        }
        roots.iter().try_for_each(|root| make_read_only(root, 0))?;
        if self.has_private_shared_memory {
            mount_tmpfs(Path::new(SHARED_MEMORY))?;
        }
        let mut replacements = replacements.into_iter().filter(|(path, _)| path.exists());
        replacements.try_for_each(|(path, tree)| attach_tree(&tree?, path))
    }

    /// Returns the directories that are the command's own.
    pub fn list_private_directories(&self) -> impl Iterator<Item = &str> {
        ["/tmp"].into_iter().chain(self.has_private_shared_memory.then_some(SHARED_MEMORY))
    }

    fn is_writable(&self, path: &Path) -> bool {
        self.writable.iter().any(|writable| path.starts_with(writable))
    }
}

/// Root needs no user namespace, and in one could no longer act as another user.
fn create_namespaces(has_own_pids: bool) -> io::Result<()> {
    let flags = if has_own_pids { UnshareFlags::NEWNS | UnshareFlags::NEWPID } else { UnshareFlags::NEWNS };
    let (user_id, group_id) = (geteuid().as_raw(), getegid().as_raw());
    // SAFETY: the table of file descriptors is not among what is unshared.
    if unsafe { unshare_unsafe(flags) }.is_ok() {
        return Ok(());
    }
    // SAFETY: as above.
    unsafe { unshare_unsafe(flags | UnshareFlags::NEWUSER) }?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user_id} {user_id} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group_id} {group_id} 1"))
}

fn mount_tmpfs(path: &Path) -> io::Result<()> {
    Ok(mount("tmpfs", path, "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, None)?)
}

fn clone_tree(path: &Path) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
    Ok(open_tree(CWD, path, flags)?)
}

fn attach_tree(tree: &OwnedFd, path: &Path) -> io::Result<()> {
    Ok(move_mount(
        tree,
        "",
        CWD,
        path,
        MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_SYMLINKS,
    )?)
}

fn create_mount_point(path: &Path, tree: &OwnedFd) -> io::Result<()> {
    if FileType::from_raw_mode(fstat(tree)?.st_mode).is_dir() {
        return fs::create_dir_all(path);
    }
    fs::create_dir_all(path.parent().expect("a file has a parent"))?;
    File::create(path).map(drop)
}

fn make_read_only(tree: &impl AsFd, flags: i32) -> io::Result<()> {
    let attributes = libc::mount_attr { attr_set: libc::MOUNT_ATTR_RDONLY, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (descriptor, flags) = (tree.as_fd().as_raw_fd(), libc::AT_EMPTY_PATH | flags);
    let size = size_of_val(&attributes);
    // SAFETY: the path and the attributes outlive the call, and `size` is that of the attributes.
    let result = unsafe { libc::syscall(libc::SYS_mount_setattr, descriptor, c"".as_ptr(), flags, &attributes, size) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Returns in a new child. This process reaps its children, and exits with the status of that one.
fn fork_and_supervise() -> io::Result<()> {
    // SAFETY: this process has one thread.
    let child = match unsafe { libc::fork() } {
        0 => return Ok(()),
        -1 => return Err(io::Error::last_os_error()),
        child => Pid::from_raw(child),
    };
    // SAFETY: the set is initialised before use, and no descriptor is used again. One of them is the pipe whose end
    // tells `Command::spawn` that the program has started.
    let mut signals = unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigfillset(&mut signals);
        libc::sigprocmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
        libc::syscall(libc::SYS_close_range, 0, u32::MAX, 0);
        signals
    };
    let status = reap_children(WaitOptions::empty()).find(|(id, _)| Some(*id) == child).map_or(1, |(_, status)| status);
    // SAFETY: the set is initialised.
    if unsafe { libc::sigpending(&mut signals) == 0 && libc::sigismember(&signals, libc::SIGTERM) == 1 } {
        // The command was asked to stop, and what it started has the rest of the grace period.
        reap_children(WaitOptions::empty()).for_each(drop);
    }
    exit(status)
}

fn exit(status: i32) -> ! {
    // SAFETY: it runs none of the parent's exit handlers.
    unsafe { libc::_exit(status) }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::{UnixListener, UnixStream};

    use super::*;

    /// From Linux 7.1 Landlock refuses the connection first, so only this test reaches the mask there.
    #[test]
    fn a_masked_socket_refuses_connections() {
        let directory = tempfile::tempdir_in("/var/tmp").unwrap();
        let [masked, allowed] = ["masked", "allowed"].map(|name| directory.path().join(name));
        let _listeners = [&masked, &allowed].map(|path| UnixListener::bind(path).unwrap());
        let namespaces = Namespaces {
            temporary_directory: "/tmp".into(),
            replaced_files: vec![(masked.clone(), "/dev/null".into())],
            ..Default::default()
        };
        let is_masked = move || UnixStream::connect(&masked).is_err() && UnixStream::connect(&allowed).is_ok();
        assert_eq!(namespaces.try_in_child(is_masked), is_available());
    }
}
