//! Keeping the repository packed, as git's own commands do after they have written to it.

use super::Repo;
use crate::process;

/// A commit of the record is about a dozen objects, and git packs at 6,700.
const COMMITS_BETWEEN_LOOKS: u8 = 48;

impl Repo {
    /// Now and then has git see, in the background, whether it should pack. The user's settings decide, and may turn it off.
    pub fn keep_packed(&self) {
        let is_wanted = || self.switch("maintenance.auto").is_ok_and(|it| it != Some(false));
        if fastrand::u8(..COMMITS_BETWEEN_LOOKS) == 0 && is_wanted() {
            process::leave_to_itself(self.git().args(["maintenance", "run", "--auto", "--quiet"]).into_command());
        }
    }
}
