//! The usage in Codex's own log of a thread, which has each model call as soon as it ends.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::PathBuf;

use serde_json::Value;

use super::count;

/// Input, cached input, cache writes and output.
pub(super) type Counts = [u64; 4];

pub(super) struct Log {
    path: PathBuf,
    read: u64,
    /// Of the calls since it was opened.
    pub totals: Counts,
}

impl Log {
    /// A new thread's does not exist yet.
    pub fn open(path: &str) -> Self {
        Self { read: std::fs::metadata(path).map_or(0, |file| file.len()), path: path.into(), totals: [0; 4] }
    }

    pub fn read_on(&mut self) -> Option<()> {
        let mut file = BufReader::new(File::open(Some(&self.path).filter(|path| path.is_file())?).ok()?);
        file.seek(SeekFrom::Start(self.read)).ok()?;
        let mut line = Vec::new();
        while file.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
            self.read += line.len() as u64;
            let entry: Value = serde_json::from_slice(&std::mem::take(&mut line)).unwrap_or_default();
            if entry["type"] == "token_usage_record" {
                let keys = ["input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens"];
                for (total, key) in self.totals.iter_mut().zip(keys) {
                    *total = total.saturating_add(count(&entry["payload"]["usage"][key]));
                }
            }
        }
        Some(())
    }
}
