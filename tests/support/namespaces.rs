//! Starting the program under test as a machine with user namespaces would, or as one that forbids them.

use std::process::Command;
use std::sync::LazyLock;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Namespaces {
    /// Whatever this machine gives. Root needs no user namespace.
    Default,
    /// Only through a user namespace, as for anyone but root.
    Unprivileged,
    /// None, as in a container.
    Forbidden,
}

impl Namespaces {
    /// Returns what tests get unless they choose. `.ci/run` sets the variable for one of its passes.
    pub fn from_environment() -> Self {
        if std::env::var_os("TEST_WITHOUT_NAMESPACES").is_some() { Self::Forbidden } else { Self::Default }
    }

    /// Returns whether jobs get namespaces. util-linux is asked, and not the program under test.
    pub fn are_available(self) -> bool {
        static CAN_UNSHARE: LazyLock<bool> = LazyLock::new(|| {
            let output = Command::new("unshare").args(["-Urpf", "--mount-proc", "true"]).output();
            output.is_ok_and(|output| output.status.success())
        });
        self != Self::Forbidden && *CAN_UNSHARE
    }

    #[cfg(not(target_os = "linux"))]
    pub fn apply_to(self, _: &mut Command) {}

    #[cfg(target_os = "linux")]
    pub fn apply_to(self, command: &mut Command) {
        use std::os::unix::process::CommandExt;

        use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};
        let restrict = move || {
            if self == Self::Forbidden {
                return forbid_unshare();
            }
            // It fails for anyone but root, who then lacks the capability already.
            let _ = remove_capability_from_bounding_set(CapabilitySet::SYS_ADMIN);
            Ok(())
        };
        if self != Self::Default {
            // SAFETY: it makes only system calls, which are safe between fork and exec.
            unsafe { command.pre_exec(restrict) };
        }
    }
}

/// Makes `unshare` fail with `EPERM`, as Docker's seccomp profile does.
#[cfg(target_os = "linux")]
fn forbid_unshare() -> std::io::Result<()> {
    let instruction = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, libc::SYS_unshare as u32),
        instruction(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
        instruction(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    rustix::thread::set_no_new_privs(true)?;
    // SAFETY: `program` and its instructions outlive the call.
    let result = unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) };
    if result == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) }
}
