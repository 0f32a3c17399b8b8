//! Telling a lost race to refresh a login from a login that has ended.
//!
//! Each job has its own copy of a login, and a refresh token may be single-use. Of two that refresh at once, one is
//! refused, and can go on with the other's result.

use std::time::Duration;

use crate::process::lock::wait_until;
use crate::process::{Control, Shell, SyncedFile};

/// How long the other process may take to finish its refresh.
const REFRESH_TIMEOUT: Duration = Duration::from_secs(5);

/// The user's logins, each with its content when a job started.
pub(super) struct LoginWatch(Vec<(SyncedFile, Vec<u8>)>);

impl LoginWatch {
    pub fn start(shell: &Shell<'_>) -> Self {
        let files = shell.sandbox.iter().flat_map(|sandbox| &sandbox.synced_files);
        Self(files.filter_map(|file| Some((file.clone(), file.read_user_content()?))).collect())
    }

    /// Returns whether any login has been replaced since the start, or soon is.
    pub fn wait_for_change(&self, control: &Control) -> bool {
        let has_changed = || self.0.iter().any(|(file, old)| file.read_user_content().is_some_and(|new| new != *old));
        !self.0.is_empty() && wait_until(REFRESH_TIMEOUT, || has_changed() || control.is_cancelled()) && has_changed()
    }
}
