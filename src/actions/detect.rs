//! The checks, setup and caches that a repository's committed files suggest. The plan's gate shows the result.

use std::collections::HashMap;
use std::time::SystemTime;

use crate::error::Result;
use crate::git::{Entry, Repo};
use crate::model::{CheckOptions, Frozen, LaneSettings, SettingsFile, TreeId};
use crate::process;
use crate::store::cache;
use crate::toolchain::{self, Detection, SourceTree};

const CACHE_NAME: &str = "detected-settings";

/// A larger file is not read for detection.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// The tree that was examined, and the modification time of the program that examined it.
type CacheKey = (TreeId, Option<SystemTime>);

/// Detects the settings from `HEAD`. Every `status` needs them, so the result is cached.
pub(super) fn detect_settings(repo: &Repo) -> Result<SettingsFile> {
    let Some(head) = repo.read_ref("HEAD")? else { return Ok(SettingsFile::default()) };
    let build_time = process::this_program()?.metadata().and_then(|metadata| metadata.modified()).ok();
    let key: CacheKey = (repo.tree_of(&head)?, build_time);
    let detected = match cache::read::<(CacheKey, Frozen)>(repo, CACHE_NAME) {
        Some((cached_key, detected)) if cached_key == key => detected,
        _ => {
            let detected = convert_detection(examine_tree(repo, &key.0)?);
            cache::write(repo, CACHE_NAME, &(&key, &detected));
            detected
        }
    };
    Ok(SettingsFile { checks: Some(detected.checks), lanes: detected.lanes, ..SettingsFile::default() })
}

fn examine_tree(repo: &Repo, tree: &TreeId) -> Result<Detection> {
    let files = repo.diff_trees(None, tree)?.into_iter();
    let entries: HashMap<String, Entry> =
        files.filter_map(|file| Some((file.path.into_os_string().into_string().ok()?, file.new?))).collect();
    let read_file = |path: &str| {
        let bytes = repo.small_content(entries.get(path)?, MAX_FILE_BYTES).ok()??;
        Some(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n"))
    };
    Ok(toolchain::detect_settings(&SourceTree::new(entries.keys().cloned().collect(), &read_file)))
}

fn convert_detection(detection: Detection) -> Frozen {
    let checks = detection.checks.into_iter().map(|check| {
        let options = CheckOptions {
            run: check.command,
            directory: check.directory,
            paths: check.paths,
            optional: check.is_optional,
            ..CheckOptions::default()
        };
        (check.name, options.into())
    });
    let lanes = LaneSettings {
        setup: (!detection.setup.is_empty()).then(|| detection.setup.join("\n")),
        teardown: None,
        caches: (!detection.caches.is_empty()).then_some(detection.caches),
    };
    Frozen { checks: checks.collect(), lanes, ..Frozen::default() }
}
