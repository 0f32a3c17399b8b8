//! The sandbox on Linux: Landlock everywhere, and namespaces for what its rules cannot do.

use std::collections::BTreeSet;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use super::landlock::{covers_pathname_sockets, covers_truncation, create_ruleset, has_scopes, list_paths_around};
use super::namespaces::{self, Namespaces, SHARED_MEMORY};
use super::{PRIVATE_TMP, Sandbox};
use crate::error::{Context, Error, Result};
use crate::process::sockets::list_pathname_sockets;

/// The sockets through which the C library looks up hosts and users.
const NAME_SERVICE_SOCKETS: [&str; 5] =
    ["/run/systemd/resolve", "/run/systemd/userdb", "/run/nscd", "/run/avahi-daemon", "/var/lib/sss/pipes/nss"];

/// Sockets that are often mounted into a container, whose own network namespace then does not list them.
const FORWARDED_SOCKETS: [&str; 3] = ["/run/docker.sock", "/run/podman/podman.sock", "/run/dbus/system_bus_socket"];

const USER_DATABASE: &str = "/etc/passwd";

/// Confines a thread that then ends, since a kernel can know Landlock and still refuse it.
pub(super) fn probe() -> Result<()> {
    let confine = || create_ruleset(&Sandbox::default(), &[])?.restrict_self();
    let result = std::thread::spawn(confine).join().expect("the probe does not panic");
    result
        .map(drop)
        .map_err(|_| Error::new("Landlock cannot be used here; it needs Linux 5.19, with Landlock turned on"))
}

pub(super) fn describe_limits() -> Vec<String> {
    let has_namespaces = namespaces::is_available();
    let limits = [
        (has_namespaces, "change a file's mode or times"),
        (has_namespaces, "use your files in /tmp"),
        (has_namespaces, "leave a detached process running until the next `run`, if the runner is killed"),
        (has_namespaces || covers_truncation(), "truncate a file"),
        (has_namespaces || covers_pathname_sockets(), "connect to Unix sockets such as Docker's and ssh-agent's"),
        (has_namespaces || has_scopes(), "signal your processes"),
        (has_scopes(), "connect to abstract Unix sockets"),
    ];
    limits.into_iter().filter(|(is_prevented, _)| !is_prevented).map(|(_, limit)| limit.to_owned()).collect()
}

/// Returns the directories directly in `/tmp` that are, or hold, one of the `hidden` paths.
fn list_temporary_roots(hidden: &[PathBuf]) -> Vec<PathBuf> {
    let roots =
        hidden.iter().filter(|path| path.starts_with("/tmp")).map(|path| path.iter().take(3).collect::<PathBuf>());
    BTreeSet::from_iter(roots).into_iter().filter(|root| root.is_dir()).collect()
}

/// Returns every path that `policy` can read, with no hidden path inside any.
fn list_readable_paths(policy: &Sandbox) -> Vec<PathBuf> {
    let mut hidden = policy.hidden.clone();
    let mut paths = Vec::new();
    if policy.uses_namespaces {
        // Of the shared `/tmp`, only a directory that also holds a hidden path is carried into the private one.
        let roots = list_temporary_roots(&hidden).into_iter().filter(|root| !hidden.contains(root));
        paths.extend(roots.flat_map(|root| list_paths_around(&root, &hidden)));
        hidden.push("/tmp".into());
    }
    paths.extend(list_paths_around(Path::new("/"), &hidden));
    for path in &policy.readable {
        paths.extend(list_paths_around(path, &policy.hidden));
    }
    paths
}

fn list_writable_mounts(policy: &Sandbox) -> Vec<PathBuf> {
    let shared_mount = policy.shared_mount.as_ref();
    let others = policy.writable.iter().filter(|path| !shared_mount.is_some_and(|shared| path.starts_with(shared)));
    others.chain(shared_mount).cloned().collect()
}

/// Returns the existing sockets that `allowed` does not cover.
fn list_forbidden_sockets(allowed: &[PathBuf]) -> Vec<PathBuf> {
    let allowed: Vec<PathBuf> = allowed.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let listed = list_pathname_sockets().into_iter().map(|(_, path)| path);
    let forwarded = FORWARDED_SOCKETS.map(PathBuf::from).into_iter();
    let sockets = listed.chain(forwarded).chain(std::env::var_os("SSH_AUTH_SOCK").map(PathBuf::from));
    let sockets = sockets.filter_map(|path| path.canonicalize().ok());
    sockets.filter(|socket| !allowed.iter().any(|path| socket.starts_with(path))).collect()
}

/// Returns the text of `/etc/passwd`, with `home` as this user's.
fn replace_home_directory(users: &str, home: &Path) -> String {
    let (user_id, home) = (rustix::process::geteuid().as_raw().to_string(), home.to_string_lossy());
    let replace_in_entry = |entry: &str| match entry.split(':').collect::<Vec<_>>()[..] {
        [name, password, id, group, comment, _, shell] if id == user_id => {
            [name, password, id, group, comment, &home, shell].join(":") + "\n"
        }
        _ => format!("{entry}\n"),
    };
    users.lines().map(replace_in_entry).collect()
}

/// Returns the namespaces for `policy`, and creates in `scratch` what they mount.
fn plan_namespaces(policy: &Sandbox, readable: &[PathBuf], scratch: &Path) -> std::io::Result<Namespaces> {
    for directory in [policy.get_temporary_directory(scratch), scratch.join(PRIVATE_TMP)] {
        std::fs::create_dir_all(directory)?;
    }
    let mut replaced_files = Vec::new();
    if let (Some(home), Ok(users)) = (&policy.home, std::fs::read_to_string(USER_DATABASE)) {
        let path = scratch.join(format!("passwd-{}", std::process::id()));
        std::fs::write(&path, replace_home_directory(&users, home))?;
        replaced_files.push((PathBuf::from(USER_DATABASE), path));
    }
    if !covers_pathname_sockets() {
        replaced_files
            .extend(list_forbidden_sockets(&policy.sockets).into_iter().map(|path| (path, "/dev/null".into())));
    }
    Ok(Namespaces {
        writable: list_writable_mounts(policy),
        read_only: [readable, &policy.sockets].concat(),
        temporary_roots: list_temporary_roots(&policy.hidden),
        has_private_shared_memory: Path::new(SHARED_MEMORY).is_dir()
            && !policy.writable.iter().chain(&policy.hidden).any(|path| path.starts_with(SHARED_MEMORY)),
        temporary_directory: scratch.join(PRIVATE_TMP),
        replaced_files,
        has_own_pids: !policy.may_signal && !policy.has_servers,
    })
}

/// Only for a process with one thread.
pub(super) fn command(program: &str, policy: &Sandbox, scratch: &Path) -> Result<Command> {
    let mut policy = policy.clone();
    policy.sockets.extend(NAME_SERVICE_SOCKETS.map(PathBuf::from));
    let readable = list_readable_paths(&policy);
    let namespaces = policy.uses_namespaces.then(|| plan_namespaces(&policy, &readable, scratch)).transpose();
    let namespaces = namespaces.context(format_args!("could not write to {}", scratch.display()))?;
    let mut command = Command::new(program);
    let confine = move || {
        if let Some(namespaces) = &namespaces {
            namespaces.enter()?;
            policy.writable.extend(namespaces.list_private_directories().map(PathBuf::from));
        }
        // A rule applies to an inode, so the rules are made once `/proc` and `/tmp` are the new ones.
        let ruleset = create_ruleset(&policy, &readable).map_err(std::io::Error::other)?;
        ruleset.restrict_self().map_err(std::io::Error::other)?;
        drop_capabilities()
    };
    // SAFETY: with one thread, no lock can be held across the fork.
    unsafe { command.pre_exec(confine) };
    Ok(command)
}

/// Drops what would let a job that runs as root read the runner's environment, or make a mount writable again.
fn drop_capabilities() -> std::io::Result<()> {
    let mut sets = capabilities(None)?;
    for set in [&mut sets.effective, &mut sets.permitted, &mut sets.inheritable] {
        set.remove(CapabilitySet::PERFMON | CapabilitySet::SYS_ADMIN);
    }
    Ok(set_capabilities(None, sets)?)
}
