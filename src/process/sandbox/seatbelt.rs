//! The sandbox on macOS: renders a policy as a Seatbelt profile for `sandbox-exec`.
//!
//! `base.sbpl` has the rules that do not depend on the policy, and explains the precedence of rules.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Sandbox;
use crate::error::{Context, Result};

const PROGRAM: &str = "/usr/bin/sandbox-exec";
const BASE_PROFILE: &str = include_str!("base.sbpl");

/// The line of `BASE_PROFILE` that the policy's rules replace.
const POLICY_MARKER: &str = "; POLICY RULES";

/// The subdirectory that jobs get in the user's temporary and cache directories. `base.sbpl` also names it.
const USER_DIRECTORY_SUFFIX: &str = "git-mission";

/// The keychain daemons, the unlock dialog, and the module database that `security` locks.
const ALLOW_KEYCHAIN: &str = r#"(allow mach-lookup
  (global-name "com.apple.securityd")
  (global-name "com.apple.securityd.xpc")
  (global-name "com.apple.security.keychaind")
  (global-name "com.apple.secd")
  (global-name "com.apple.security.agent"))
(allow file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/C/mds(/.*)?$"))"#;

/// Applies even if `readable` or `writable` contains the keychains, since TLS needs the service that decrypts them.
const DENY_KEYCHAIN: &str = r#"(deny file-read* file-write* file-link
  (regex #"^/Users/[^/]+/Library/Keychains(/.*)?$"))"#;

/// Runs a command under a profile that has every form of rule, so that a syntax error is reported here.
#[cfg(not(target_os = "linux"))]
pub(super) fn probe() -> Result<()> {
    let scratch = std::env::temp_dir();
    let policy = Sandbox {
        writable: vec![scratch.clone()],
        hidden: vec![scratch.join("hidden")],
        readable: vec![scratch.join("hidden/readable")],
        sockets: vec![scratch.clone()],
        ..Default::default()
    };
    let output = crate::process::capture(&mut command("/usr/bin/true", &policy, &scratch)?, None)?;
    if output.status.success() {
        return Ok(());
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    Err(crate::error::Error::new(format!("sandbox-exec failed ({}): {}", output.status, stderr.trim())))
}

/// What the profile cannot prevent. Each phrase completes "a job can still".
#[cfg(not(target_os = "linux"))]
pub(super) fn describe_limits() -> Vec<String> {
    [
        "leave a sandboxed process running after it ends, by calling setsid",
        "list the ancestors of the paths that it may read, stat hidden directories and watch file names in them",
        "connect to a Unix socket in /tmp, other than those of launchd, ssh-agent and tmux, by moving it",
        "modify other jobs' xcrun and clang caches, and the files that mktemp creates for the user",
        "open other processes' POSIX shared memory and semaphores",
        "read the system keychain, and every item of the login keychain if it runs Claude Code",
    ]
    .map(String::from)
    .into()
}

/// A command that runs `program` under `policy`. `scratch` is the job's private `TMPDIR`.
pub(super) fn command(program: &str, policy: &Sandbox, scratch: &Path) -> Result<Command> {
    let mut command = Command::new(PROGRAM);
    let mut policy = policy.clone();

    // Apple's tools ignore TMPDIR and ask confstr for their directories. The user's own must stay read-only: the
    // xcrun cache there decides which program `/usr/bin/git` executes outside the sandbox. With this variable, confstr
    // returns subdirectories. Jobs share them, because a lookup in an empty xcrun cache runs `xcodebuild`.
    let [temporary_directory, cache_directory] = get_user_directories().map(|path| path.map(create_job_directory));
    let (temporary_directory, cache_directory) = (temporary_directory.transpose()?, cache_directory.transpose()?);
    command.env("DIRHELPER_USER_DIR_SUFFIX", USER_DIRECTORY_SUFFIX);
    command.env("xcrun_db", temporary_directory.as_deref().unwrap_or(scratch).join("xcrun_db"));
    policy.writable.extend(temporary_directory.into_iter().chain(cache_directory));

    let profile = Profile::from_policy(&policy);
    for (index, path) in profile.parameters.iter().enumerate() {
        let mut definition = OsString::from(format!("P{index}="));
        definition.push(path);
        command.arg("-D").arg(definition);
    }
    command.args(["-p", &profile.render_text(), "--", program]);
    Ok(command)
}

/// The user's temporary and cache directories, under `/var/folders`.
#[cfg(target_os = "macos")]
fn get_user_directories() -> [Option<PathBuf>; 2] {
    use std::os::unix::ffi::OsStrExt;

    [libc::_CS_DARWIN_USER_TEMP_DIR, libc::_CS_DARWIN_USER_CACHE_DIR].map(|name| {
        let mut buffer = [0_u8; libc::PATH_MAX as usize];
        // SAFETY: confstr writes at most `buffer.len()` bytes to `buffer`.
        let size = unsafe { libc::confstr(name, buffer.as_mut_ptr().cast(), buffer.len()) };
        // `size` includes the NUL. It is 0 after an error, and exceeds the buffer's length after truncation.
        let (_, bytes) = buffer.get(..size)?.split_last()?;
        Some(std::ffi::OsStr::from_bytes(bytes).into())
    })
}

#[cfg(not(target_os = "macos"))]
fn get_user_directories() -> [Option<PathBuf>; 2] {
    [None, None]
}

fn create_job_directory(user_directory: PathBuf) -> Result<PathBuf> {
    let path = user_directory.join(USER_DIRECTORY_SUFFIX);
    let result = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&path);
    result.context(format_args!("could not create {}", path.display()))?;
    Ok(path)
}

/// Resolves symlinks, as Seatbelt does before it matches a path. Components that do not exist are kept as they are.
fn resolve_path(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().or_else(|| Some(resolve_path(path.parent()?)?.join(path.file_name()?)))
}

/// If a path is in several lists of the policy, the last of these applies.
#[derive(Clone, Copy, PartialEq)]
enum Access {
    Hidden,
    Readable,
    Writable,
}

/// The rules of one policy. Paths are passed as parameters, so none can be parsed as part of the profile.
#[derive(Default)]
struct Profile {
    rules: Vec<String>,
    /// The values of `P0`, `P1` and so on.
    parameters: Vec<PathBuf>,
}

impl Profile {
    fn from_policy(policy: &Sandbox) -> Self {
        let mut roots = BTreeMap::new();
        for (paths, access) in [
            (&policy.hidden, Access::Hidden),
            (&policy.readable, Access::Readable),
            (&policy.writable, Access::Writable),
        ] {
            roots.extend(paths.iter().filter_map(|path| Some((resolve_path(path)?, access))));
        }
        let mut profile = Self::default();
        profile.add_root_rules(&roots);
        profile.add_ancestor_rules(&roots);
        for path in policy.sockets.iter().filter_map(|path| resolve_path(path)) {
            let parameter = profile.add_parameter(&path);
            profile.rules.push(format!("(allow network-outbound (remote unix-socket (subpath {parameter})))"));
            profile.rules.push(format!("(allow file-read-metadata (literal {parameter}))"));
        }
        if policy.may_signal {
            profile.rules.push("(allow signal)".into());
        }
        profile.rules.push(if policy.may_use_keychain { ALLOW_KEYCHAIN } else { DENY_KEYCHAIN }.into());
        profile
    }

    /// A path sorts after its ancestors and the last match applies, so the most specific root takes precedence.
    fn add_root_rules(&mut self, roots: &BTreeMap<PathBuf, Access>) {
        for (path, access) in roots {
            let parameter = self.add_parameter(path);
            let action = match access {
                Access::Hidden => "deny file-read* process-exec* file-write* file-link",
                Access::Readable => "allow file-read* process-exec*",
                Access::Writable => "allow file-read* process-exec* file-write* file-link",
            };
            self.rules.push(format!("({action} (subpath {parameter}))"));
            if *access == Access::Writable {
                // If a job replaced the root with a symlink, the next job could write to the symlink's target.
                self.rules
                    .push(format!("(deny file-write-create (require-all (literal {parameter}) (vnode-type SYMLINK)))"));
            }
        }
    }

    fn add_ancestor_rules(&mut self, roots: &BTreeMap<PathBuf, Access>) {
        let (mut listable_paths, mut pinned_paths) = (BTreeSet::new(), BTreeSet::new());
        for (path, &access) in roots {
            for ancestor in path.ancestors().skip(1) {
                let mut enclosing = ancestor.ancestors().filter_map(|path| roots.get(path).copied());
                if access != Access::Hidden && enclosing.clone().next() == Some(Access::Hidden) {
                    listable_paths.insert(ancestor);
                }
                if enclosing.find(|access| *access != Access::Readable) == Some(Access::Writable) {
                    pinned_paths.insert(ancestor);
                }
            }
        }
        // getcwd, Bun and esbuild list every ancestor of the working directory.
        for path in listable_paths {
            let parameter = self.add_parameter(path);
            self.rules.push(format!("(allow file-read* (literal {parameter}))"));
        }
        // Renaming a writable ancestor would move a root out of its rule. A rename requires file-write-unlink.
        for path in pinned_paths {
            let parameter = self.add_parameter(path);
            self.rules.push(format!("(deny file-write-unlink (literal {parameter}))"));
        }
    }

    /// Returns the expression that evaluates to `path`.
    fn add_parameter(&mut self, path: &Path) -> String {
        self.parameters.push(path.to_owned());
        format!(r#"(param "P{}")"#, self.parameters.len() - 1)
    }

    /// The complete profile, without comments.
    fn render_text(&self) -> String {
        let text = BASE_PROFILE.replace(POLICY_MARKER, &self.rules.join("\n"));
        Vec::from_iter(text.lines().filter(|line| !line.is_empty() && !line.starts_with(';'))).join("\n")
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::{OsStrExt, OsStringExt};

    use super::*;

    fn build_paths(paths: &[&str]) -> Vec<PathBuf> {
        paths.iter().map(PathBuf::from).collect()
    }

    /// The policy's rules that contain `pattern`, with the values of their parameters.
    fn find_rules(policy: &Sandbox, pattern: &str) -> Vec<String> {
        let Profile { rules, parameters } = Profile::from_policy(policy);
        let substitute_parameters = |rule: String| {
            parameters.iter().enumerate().fold(rule, |rule, (index, path)| {
                rule.replace(&format!(r#"(param "P{index}")"#), path.to_str().unwrap())
            })
        };
        rules.into_iter().map(substitute_parameters).filter(|rule| rule.contains(pattern)).collect()
    }

    fn build_nested_policy() -> Sandbox {
        Sandbox {
            writable: build_paths(&["/u/lanes/1/", "/t"]),
            hidden: build_paths(&["/u/sdk/etc/token", "/t/src/checkout", "/u"]),
            readable: build_paths(&["/t/src/checkout/.git/objects", "/u/sdk"]),
            sockets: build_paths(&["/u/lanes/1"]),
            ..Default::default()
        }
    }

    #[test]
    fn a_root_follows_the_roots_that_contain_it() {
        let expected = [
            "(allow file-read* process-exec* file-write* file-link (subpath /t))",
            "(deny file-read* process-exec* file-write* file-link (subpath /t/src/checkout))",
            "(allow file-read* process-exec* (subpath /t/src/checkout/.git/objects))",
            "(deny file-read* process-exec* file-write* file-link (subpath /u))",
            "(allow file-read* process-exec* file-write* file-link (subpath /u/lanes/1))",
            "(allow file-read* process-exec* (subpath /u/sdk))",
            "(deny file-read* process-exec* file-write* file-link (subpath /u/sdk/etc/token))",
        ];
        assert_eq!(find_rules(&build_nested_policy(), "process-exec*"), expected);
    }

    #[test]
    fn a_path_in_several_lists_gets_the_greatest_access() {
        let (hidden, readable, writable) =
            (build_paths(&["/a", "/b"]), build_paths(&["/a", "/b"]), build_paths(&["/b"]));
        let expected = [
            "(allow file-read* process-exec* (subpath /a))",
            "(allow file-read* process-exec* file-write* file-link (subpath /b))",
        ];
        assert_eq!(find_rules(&Sandbox { hidden, readable, writable, ..Default::default() }, "subpath"), expected);
    }

    #[test]
    fn hidden_ancestors_of_allowed_paths_are_listable() {
        let expected = ["/t/src/checkout", "/t/src/checkout/.git", "/u", "/u/lanes"]
            .map(|path| format!("(allow file-read* (literal {path}))"));
        assert_eq!(find_rules(&build_nested_policy(), "file-read* (literal"), expected);
        let text = Profile::from_policy(&build_nested_policy()).render_text();
        assert!(text.rfind("(deny file-read* process-exec*").unwrap() < text.find("file-read* (literal").unwrap());
    }

    #[test]
    fn a_root_cannot_be_moved_or_replaced_with_a_symlink() {
        let policy = build_nested_policy();
        let expected = ["/t", "/t/src"].map(|path| format!("(deny file-write-unlink (literal {path}))"));
        assert_eq!(find_rules(&policy, "file-write-unlink"), expected);
        let expected = ["/t", "/u/lanes/1"]
            .map(|path| format!("(deny file-write-create (require-all (literal {path}) (vnode-type SYMLINK)))"));
        assert_eq!(find_rules(&policy, "file-write-create"), expected);
    }

    #[test]
    fn a_writable_directory_does_not_allow_its_sockets() {
        let expected = ["(allow network-outbound (remote unix-socket (subpath /u/lanes/1)))"];
        assert_eq!(find_rules(&build_nested_policy(), "network-outbound"), expected);
    }

    #[test]
    fn signals_and_the_keychain_require_their_flags() {
        for (may_signal, may_use_keychain) in [(false, false), (true, false), (false, true)] {
            let text =
                Profile::from_policy(&Sandbox { may_signal, may_use_keychain, ..Default::default() }).render_text();
            assert_eq!(text.contains("(allow signal)"), may_signal);
            assert_eq!(text.contains("com.apple.secd"), may_use_keychain);
            assert_eq!(text.contains(DENY_KEYCHAIN), !may_use_keychain);
        }
    }

    #[test]
    fn a_missing_path_is_resolved_through_its_existing_ancestors() {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path().canonicalize().unwrap();
        std::fs::create_dir(root.join("target")).unwrap();
        std::os::unix::fs::symlink("target", root.join("link")).unwrap();
        assert_eq!(resolve_path(&root.join("link/missing/file")), Some(root.join("target/missing/file")));
        assert_eq!(resolve_path(&root.join("missing/..")), None);
        assert_eq!(resolve_path(Path::new("")), None);
    }

    #[test]
    fn a_path_enters_the_profile_only_as_a_parameter() {
        let path = PathBuf::from(OsString::from_vec(b"/\")(allow default)\n; \\=\xff".into()));
        let policy = Sandbox { writable: vec![path.clone()], sockets: vec![path.clone()], ..Default::default() };
        let command = command("-program", &policy, &path).unwrap();
        let arguments = Vec::from_iter(command.get_args().map(OsStrExt::as_bytes));
        let [b"-D", definition, .., b"-p", text, b"--", b"-program"] = arguments[..] else { panic!("{command:?}") };
        assert_eq!(definition, [b"P0=", path.as_os_str().as_bytes()].concat());
        assert!(!str::from_utf8(text).unwrap().contains("allow default"));
    }

    #[test]
    fn the_profile_is_a_sequence_of_balanced_rules() {
        assert_eq!(BASE_PROFILE.matches(POLICY_MARKER).count(), 1);
        for may_use_keychain in [false, true] {
            let text = Profile::from_policy(&Sandbox { may_use_keychain, ..build_nested_policy() }).render_text();
            assert!(text.starts_with("(version 1)\n(deny default)\n") && text.is_ascii() && !text.contains(';'));
            let mut depth = 0;
            for line in text.lines() {
                assert_eq!(depth == 0, line.starts_with('('), "{line}");
                assert_eq!(line.matches('"').count() % 2, 0, "{line}");
                depth = depth + line.matches('(').count() - line.matches(')').count();
            }
            assert_eq!(depth, 0);
        }
    }

    /// Tests that run `sandbox-exec`.
    #[cfg(target_os = "macos")]
    mod enforcement {
        use super::*;

        /// Runs `script` in a lane inside a hidden home directory, and asserts that it succeeds.
        fn assert_succeeds(script: &str) {
            let home = tempfile::tempdir().unwrap();
            let lane = home.path().join("lanes/1");
            std::fs::create_dir_all(lane.join("src/checkout")).unwrap();
            for directory in [home.path(), &lane.join("src/checkout")] {
                std::fs::write(directory.join("secret"), "secret").unwrap();
            }
            let policy = Sandbox {
                writable: vec![lane.clone(), "/dev/null".into()],
                hidden: vec![home.path().into(), lane.join("src/checkout")],
                ..Default::default()
            };
            let mut command = command("/bin/sh", &policy, &lane).unwrap();
            command.args(["-c", script]).current_dir(&lane).envs([("HOME", &lane), ("TMPDIR", &lane)]);
            let output = crate::process::capture(&mut command, None).unwrap();
            assert!(output.status.success(), "{script}: {output:?}");
        }

        #[test]
        fn the_probe_succeeds() {
            probe().unwrap();
        }

        #[test]
        fn hidden_files_are_inaccessible_and_ancestors_are_listable() {
            assert_succeeds("echo text > file && ln file link && /bin/pwd -P && ls .. ../..");
            assert_succeeds("! cat ../../secret && ! test -e ../../secret && ! touch ../../file");
            assert_succeeds("! cat src/checkout/secret && ! ln src/checkout/secret link && ! mv src moved");
        }

        #[test]
        fn apple_developer_tools_work() {
            assert_succeeds(r#"rm "$(/usr/bin/mktemp)" && rm "$(/usr/bin/mktemp -t prefix)""#);
            assert_succeeds(r#"errors=$(/usr/bin/git init -q 2>&1) && echo "$errors" && test -z "$errors""#);
            assert_succeeds("echo 'int main(void) { return 0; }' > main.c && /usr/bin/cc main.c && ./a.out");
        }
    }
}
