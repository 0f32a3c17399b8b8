//! Lock files, and polling for a condition.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, Instant};

use crate::error::{Context, Result};

/// Opens a file to lock, creating it and its directory if they are missing.
pub fn open_lock(path: &Path) -> Result<File> {
    let open = || {
        fs::create_dir_all(path.parent().expect("our files are never at the root"))?;
        File::options().create(true).truncate(false).write(true).open(path)
    };
    open().context(format_args!("could not open {}", path.display()))
}

/// Polls `is_done` every few milliseconds. Returns false if `timeout` passes before it returns true.
pub fn wait_until(timeout: Duration, mut is_done: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !is_done() {
        if started.elapsed() > timeout {
            return false;
        }
        std::thread::sleep((started.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(40)));
    }
    true
}
