//! Templates: plan files with parameters, built in or in `.mission/templates/`.

use super::Workspace;
use crate::error::{Error, Result};
use crate::model::{Plan, text};

macro_rules! built_in {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("../../templates/", $name, ".yaml")))),+] };
}

const FOLDER: &str = ".mission/templates";
const BUILT_IN: [(&str, &str); 5] = built_in!["feature", "test-first", "bug-fix", "dependency-upgrade", "codemod"];

impl Workspace {
    /// One of the project's own is used in place of a built-in one of the same name.
    pub(super) fn read_template(&self, name: &str) -> Result<Plan> {
        let files = self.repo.files()?;
        let all = files.names_in(FOLDER)?;
        let own = all.iter().filter_map(|file| Some((file.strip_suffix(".yaml").or(file.strip_suffix(".yml"))?, file)));
        if let Some(path) = own.clone().find(|(known, _)| *known == name).map(|(_, file)| format!("{FOLDER}/{file}")) {
            return Plan::read(&path, &files.read(&path)?.unwrap_or_default());
        }
        let Some((_, plan)) = BUILT_IN.iter().find(|(known, _)| *known == name) else {
            let known = own.map(|(name, _)| name).chain(BUILT_IN.map(|(name, _)| name));
            return Err(Error::new(format!("there is no template `{name}`")).help(text::suggest(name, known)));
        };
        Plan::read(name, plan.as_bytes())
    }
}
