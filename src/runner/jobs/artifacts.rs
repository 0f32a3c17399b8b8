//! The files that a check declares, and writes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use globset::{GlobBuilder, GlobSet};

use super::Context;
use crate::error::{Context as _, Result};
use crate::model::{Artifact, Evidence, text};

const MOST_FILES: usize = 100;
/// For one check, in bytes.
const MOST_BYTES: u64 = 20 << 20;

/// Made before the check runs, so that nothing which was there already is taken for its work.
pub(super) struct Watch {
    lane: PathBuf,
    /// What each pattern says before its first wildcard.
    stems: Vec<String>,
    patterns: GlobSet,
    before: Files,
}

/// Each file's size, and when it was written.
type Files = BTreeMap<String, (u64, Option<SystemTime>)>;

impl Watch {
    pub fn new(lane: &Path, patterns: &[String]) -> Result<Self> {
        let patterns = patterns.iter().map(|pattern| pattern.trim_start_matches("./").trim_end_matches('/'));
        let stem = |pattern: &str| pattern.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default().to_owned();
        let globs = patterns.clone().flat_map(|pattern| [pattern.to_owned(), format!("{pattern}/**")]);
        let globs = globs.map(|glob| GlobBuilder::new(&glob).literal_separator(true).build());
        let globs = globs.collect::<Result<Vec<_>, _>>().and_then(GlobSet::new).context("`artifacts` is not a glob")?;
        let watch =
            Self { lane: lane.into(), stems: patterns.map(stem).collect(), patterns: globs, before: Files::new() };
        Ok(Self { before: watch.files(), ..watch })
    }

    /// It follows no link, so nothing outside the lane is ever kept.
    fn files(&self) -> Files {
        let (mut files, mut folders) = (Files::new(), Vec::from_iter(self.stems.first().map(|_| String::new())));
        while let Some(folder) = folders.pop() {
            for entry in std::fs::read_dir(self.lane.join(&folder)).into_iter().flatten().flatten() {
                let path = format!("{folder}{}", entry.file_name().to_string_lossy());
                let leads_there = |stem: &String| stem.starts_with(&path) || path.starts_with(stem);
                match entry.metadata().ok().filter(|_| path != ".git" && self.stems.iter().any(leads_there)) {
                    Some(it) if it.is_dir() => folders.push(path + "/"),
                    Some(it) if it.is_file() && self.patterns.is_match(&path) => {
                        files.insert(path, (it.len(), it.modified().ok()));
                    }
                    _ => {}
                }
            }
        }
        files
    }

    /// Text is redacted, and any other file that holds a secret is left out.
    pub fn collect(self, context: &Context, evidence: &mut Evidence) -> Result<()> {
        let (mut room, mut left_out) = (MOST_BYTES, Vec::new());
        for (path, (size, _)) in self.files().into_iter().filter(|(path, now)| self.before.get(path) != Some(now)) {
            let fits = size <= room && evidence.artifacts.len() < MOST_FILES;
            let content = match fits.then(|| std::fs::read(self.lane.join(&path)).ok()).flatten().map(String::from_utf8)
            {
                Some(Ok(words)) => Some(context.redact(&words, 0)?.into_bytes()),
                Some(Err(binary)) if context.site.screen.new_secret(binary.as_bytes(), None)?.is_none() => {
                    Some(binary.into_bytes())
                }
                _ => None,
            };
            let path = context.redact(&path, 0)?;
            let Some(content) = content else {
                left_out.push(path);
                continue;
            };
            room -= size;
            let (bytes, blob) = (content.len() as u64, context.shared.repo.write_blob(&content)?);
            evidence.artifacts.push(Artifact { path, bytes, blob });
        }
        if !left_out.is_empty() {
            let (files, note) = (text::list(left_out, "and"), &evidence.note);
            evidence.note =
                format!("{note}\nNot kept, as past the limits or holding a secret: {files}").trim().to_owned();
        }
        Ok(())
    }
}
