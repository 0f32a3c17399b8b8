//! The branches that hold code: landing on the mission branch, reading it back, reverts,
//! run branches, delivery and the mirror.
//!
//! Two refs never move atomically, so the branch moves first and the record follows. Whoever
//! writes next completes a half-done step, through [`catch_up`].

mod delivery;
mod expand;
pub mod guards;
mod join;
mod landing;
mod lost_tests;
mod message;
mod observe;
pub mod plan_file;
mod reverts;
pub mod runs;
pub mod sync;
mod weave;

pub use delivery::{
    Gap, Update, base_tip, built_on, delivered_by, delivery, fetch_branch, fetched_base, gap, newest_base, note_base,
    range, update,
};
pub use expand::{multiply, start, start_of};
pub use join::prefer_ours;
pub use landing::{Advance, advance, candidate, ensure_exists, keeping, reopen, reopen_for_new_work};
pub use lost_tests::lost_tests;
pub use message::{Wording, trailer};
pub use observe::{catch_up, deliver, interruptions};
pub use reverts::flip;
