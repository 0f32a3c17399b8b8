//! The `MISSION_` variables.

use std::ffi::OsString;
use std::path::Path;

use super::Line;
use crate::model::{CommitId, MissionId, Revision, Run};
use crate::process::Variables;
use crate::toolchain::TOOLCHAINS;

#[derive(Clone, Copy)]
pub struct Environment<'a> {
    pub mission: &'a MissionId,
    pub revision: &'a Revision,
    pub run: Option<&'a Run>,
    /// The commit of the mission branch that the work builds on.
    pub base: &'a CommitId,
    /// Only a worker has one.
    pub prompt: Option<Prompt<'a>>,
    /// Only a step or the lead has one.
    pub line: Option<&'a Line>,
}

#[derive(Clone, Copy)]
pub struct Prompt<'a> {
    pub role: &'a str,
    pub path: &'a Path,
    pub model: Option<&'a str>,
    /// Where a role that answers in YAML writes it.
    pub output: Option<&'a Path>,
}

impl Environment<'_> {
    /// Every variable is set or removed, so none is inherited from a mission that runs this one.
    pub fn variables(&self, port: u16) -> Variables {
        let text = |value: &dyn ToString| OsString::from(value.to_string());
        let item = self.run.and_then(|run| self.revision.ticket(&run.ticket)?.item.as_ref());
        let own = [
            ("MISSION_ID", Some(text(self.mission))),
            ("MISSION_TICKET", self.run.map(|run| text(&run.ticket))),
            ("MISSION_ITEM", item.map(Into::into)),
            ("MISSION_RUN", self.run.map(|run| text(&run.id))),
            ("MISSION_ATTEMPT", self.run.map(|run| text(&run.attempt))),
            ("MISSION_BASE", Some(text(self.base))),
            ("MISSION_PORT", Some(text(&port))),
            ("MISSION_ROLE", self.prompt.map(|prompt| prompt.role.into())),
            ("MISSION_MODEL", self.prompt.and_then(|prompt| prompt.model).map(Into::into)),
            ("MISSION_PROMPT", self.prompt.map(|prompt| prompt.path.into())),
            ("MISSION_OUTPUT", self.prompt.and_then(|prompt| prompt.output).map(Into::into)),
            (Line::SOCKET, self.line.map(|line| line.socket.clone().into())),
            (Line::TOKEN, self.line.map(|line| text(&line.token))),
        ];
        // The lead runs before the plan is approved, and a variable such as `BASH_ENV` is as good as a command.
        let is_the_lead = self.prompt.is_some_and(|prompt| prompt.output.is_some());
        let parameters =
            self.revision.plan().variables().filter(|_| !is_the_lead).map(|(name, value)| (name, Some(value.into())));
        let toolchains = TOOLCHAINS.iter().flat_map(|toolchain| toolchain.variables);
        let toolchains = toolchains.map(|(name, value)| (*name, value.map(OsString::from)));
        let variables = toolchains.chain(parameters).chain(own);
        variables.map(|(name, value)| (name.to_owned(), value)).collect()
    }
}
