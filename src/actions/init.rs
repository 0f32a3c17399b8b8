//! Writing a settings file to start from.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use super::Workspace;
use super::workspace::SETTINGS_FILE;
use crate::error::{Context, Error, Result};
use crate::model::Frozen;

impl Workspace {
    /// Writes the settings that are in effect to the checkout's file, unless there is one already.
    /// Gives its path, and whether it is new.
    pub fn init(&self) -> Result<(PathBuf, bool)> {
        let bare =
            || Error::new("a bare repository has no checkout to keep settings in").help("type this in a worktree");
        let path = self.repo.workdir().ok_or_else(bare)?.join(SETTINGS_FILE);
        if path.symlink_metadata().is_ok() || self.repo.files()?.has(SETTINGS_FILE) {
            return Ok((path, false));
        }
        let content = render(&self.settings()?.frozen);
        let write = || {
            fs::create_dir_all(path.parent().expect("it is inside the checkout"))?;
            File::create_new(&path)?.write_all(content.as_bytes())
        };
        write().context(format_args!("could not write {}", path.display()))?;
        Ok((path, true))
    }
}

/// An empty table would turn detection off, so a section with nothing in it is only an example.
fn render(frozen: &Frozen) -> String {
    let section = |part: Frozen, example: &str| match part == Frozen::default() {
        true => example.to_owned(),
        // The stored form spells out this default, because approval digests cover it.
        false => toml::to_string(&part).expect("settings are valid TOML").replace("\nexclusive = false\n", "\n"),
    };
    let checks = Frozen { checks: frozen.checks.clone(), ..Frozen::default() };
    let lanes = Frozen { lanes: frozen.lanes.clone(), ..Frozen::default() };
    let (before, after) =
        include_str!("config.toml.in").split_once("{checks}").expect("the template has a place for checks");
    let after =
        after.replace("{lanes}", &section(lanes, "# [lanes]\n# setup = \"npm ci\"\n# caches = [\"target/\"]\n"));
    format!("{before}{}{after}", section(checks, "# [checks]\n# test = \"make test\"\n"))
}
