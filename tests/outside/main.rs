//! Tests against real outside programs. `.ci/run` installs them, pinned, and runs these.
//! A missing program is a failure, never a skip.

#[path = "../support/mod.rs"]
#[expect(dead_code, reason = "the other test binary uses the rest")]
mod support;

mod agents;
mod ecosystems;
mod faults;
mod forges;
mod http;
mod job_tools;
mod model_server;
mod page;
mod repositories;
mod toolchains;

use std::path::PathBuf;

/// A program that `.ci/install` put there. The machine's own is never used.
fn installed(path: &str) -> PathBuf {
    let path = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("target/outside").join(path);
    assert!(path.exists(), "{} is missing; run .ci/install", path.display());
    path
}
