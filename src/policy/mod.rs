//! Rules that judge commands, changes and output. Nothing here does I/O.

pub mod credentials;
pub mod failure_cause;
pub mod lost_tests;
pub mod programs;
pub mod undone_changes;
