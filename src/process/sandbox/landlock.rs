//! The path rules of the sandbox on Linux.

use std::path::{Path, PathBuf};

use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};

use super::Sandbox;

/// Returns the paths that together hold all of `root` but the `hidden` paths inside it. Landlock can only allow.
pub(super) fn list_paths_around(root: &Path, hidden: &[PathBuf]) -> Vec<PathBuf> {
    let is_inside = |path: &&PathBuf| path.starts_with(root) && *path != root;
    let hidden: Vec<PathBuf> = hidden.iter().filter(is_inside).cloned().collect();
    if hidden.is_empty() {
        return vec![root.to_owned()];
    }
    let entries = std::fs::read_dir(root).into_iter().flatten().flatten();
    // A rule for a link would apply to its target, which may be hidden.
    let entries = entries.filter(|entry| entry.file_type().is_ok_and(|file_type| !file_type.is_symlink()));
    let paths = entries.map(|entry| entry.path()).filter(|path| !hidden.contains(path));
    paths.flat_map(|path| list_paths_around(&path, &hidden)).collect()
}

fn create_strict_ruleset() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

/// Returns whether the kernel's Landlock covers Unix sockets that have a path. It does from Linux 7.1.
pub(super) fn covers_pathname_sockets() -> bool {
    create_strict_ruleset().handle_access(AccessFs::ResolveUnix).is_ok()
}

/// Returns whether the kernel's Landlock covers signals and abstract Unix sockets. It does from Linux 6.12.
pub(super) fn has_scopes() -> bool {
    create_strict_ruleset().scope(Scope::Signal).is_ok()
}

/// Returns whether the kernel's Landlock covers truncating a file. It does from Linux 6.2.
pub(super) fn covers_truncation() -> bool {
    create_strict_ruleset().handle_access(AccessFs::Truncate).is_ok()
}

/// Returns the rules for `policy`, with `readable` as all that it can only read.
///
/// Listing a directory is not restricted: Bun, and so two of the agents, must list every parent of the lane.
pub(super) fn create_ruleset(policy: &Sandbox, readable: &[PathBuf]) -> Result<RulesetCreated, RulesetError> {
    // The first version forbids moving a file between directories, which breaks most builds.
    let ruleset = create_strict_ruleset().handle_access(AccessFs::from_write(ABI::V2))?;
    let file_access = AccessFs::from_write(ABI::V3) | AccessFs::ReadFile;
    let mut ruleset = ruleset
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(file_access | AccessFs::ResolveUnix)?
        .scope(Scope::AbstractUnixSocket)?;
    if !policy.may_signal {
        ruleset = ruleset.scope(Scope::Signal)?;
    }
    // Where jobs share `/tmp`, one can replace a path there with a link, and a rule would then apply to its target.
    let is_tmp_shared = !policy.uses_namespaces && policy.writable.iter().any(|path| path == "/tmp");
    let is_stable = |path: &&PathBuf| !is_tmp_shared || !path.starts_with("/tmp") || *path == "/tmp";
    let (sockets, temporary_sockets): (Vec<_>, Vec<_>) = policy.sockets.iter().partition(is_stable);
    let open_socket =
        |path| openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS);
    let temporary_sockets = temporary_sockets.into_iter().flat_map(open_socket);
    ruleset
        .create()?
        .add_rules(path_beneath_rules(policy.writable.iter().filter(is_stable), file_access))?
        .add_rules(path_beneath_rules(readable.iter().filter(is_stable), AccessFs::ReadFile))?
        .add_rules(path_beneath_rules(sockets, AccessFs::ResolveUnix))?
        .add_rules(temporary_sockets.map(|socket| Ok(PathBeneath::new(socket, AccessFs::ResolveUnix))))
}
