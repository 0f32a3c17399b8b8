//! Python virtual environments: the user's, and the lane's.

use std::fs;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::files::list_directory;

pub(super) const VIRTUALENV_VARIABLE: &str = "VIRTUAL_ENV";

/// The file that marks a directory as a virtualenv.
const MARKER: &str = "pyvenv.cfg";

pub(super) struct Virtualenv {
    root: PathBuf,
    configuration: String,
}

/// Returns the virtualenv among `candidates` for a command that runs in `directory`. Both are relative to `lane`.
///
/// It is that of the nearest enclosing project, or else the only one.
pub fn find_lane_virtualenv<'a>(
    lane: &Path,
    directory: &Path,
    candidates: impl Iterator<Item = &'a str>,
) -> Option<PathBuf> {
    let candidates: Vec<&Path> =
        candidates.map(Path::new).filter(|path| lane.join(path).join(MARKER).exists()).collect();
    let nearest = directory.ancestors().find_map(|parent| candidates.iter().find(|path| path.parent() == Some(parent)));
    nearest.or(candidates.first().filter(|_| candidates.len() == 1)).map(|path| lane.join(path))
}

impl Virtualenv {
    pub fn from_bin_directory(directory: &Path) -> Option<Self> {
        let root = directory.parent()?.to_owned();
        Some(Self { configuration: fs::read_to_string(root.join(MARKER)).ok()?, root })
    }

    /// Returns the directory of the interpreter that it was created from.
    pub fn get_base_directory(&self) -> Option<PathBuf> {
        let mut settings = self.configuration.lines().filter_map(|line| line.split_once('='));
        settings.find(|(key, _)| key.trim() == "home").map(|(_, value)| value.trim().into())
    }

    /// Returns whether it has a package that was installed from one of `checkouts`, as recorded under PEP 610.
    pub fn has_install_from(&self, checkouts: &[PathBuf], include_editable: bool) -> bool {
        let mut packages =
            list_directory(&self.root.join("lib")).flat_map(|python| list_directory(&python.join("site-packages")));
        packages.any(|package| {
            let origin = fs::read(package.join("direct_url.json")).ok();
            let origin: Value = origin.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
            let Some(path) = origin["url"].as_str().and_then(|url| url.strip_prefix("file://")) else { return false };
            let path = Path::new(&*percent_decode_str(path).decode_utf8_lossy()).canonicalize().unwrap_or_default();
            (include_editable || origin["dir_info"]["editable"] != true)
                && checkouts.iter().any(|checkout| path.starts_with(checkout))
        })
    }
}
