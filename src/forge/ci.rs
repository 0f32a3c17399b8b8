//! The file that has a forge's CI run the missions whose plans were merged.

use serde_json::json;

use crate::error::{Error, Result};
use crate::model::{Agent, ForgeKind};

pub struct Workflow<'a> {
    pub kind: ForgeKind,
    pub base: &'a str,
    pub runners: u16,
    /// The command that installs this program.
    pub install: Option<&'a str>,
    pub agents: Vec<Agent>,
}

/// Its package on npm, and the variable that holds its key.
fn needs(agent: Agent) -> (&'static str, &'static str) {
    match agent {
        Agent::Claude => ("@anthropic-ai/claude-code", "ANTHROPIC_API_KEY"),
        Agent::Codex => ("@openai/codex", "OPENAI_API_KEY"),
        Agent::Gemini => ("@google/gemini-cli", "GEMINI_API_KEY"),
        Agent::Opencode => ("opencode-ai", "ANTHROPIC_API_KEY"),
    }
}

impl Workflow<'_> {
    pub fn path(&self) -> &'static str {
        match self.kind {
            ForgeKind::Gitlab => ".gitlab-ci.yml",
            ForgeKind::Gitea => ".gitea/workflows/mission.yml",
            ForgeKind::Github | ForgeKind::None => ".github/workflows/mission.yml",
        }
    }

    pub fn secrets(&self) -> Vec<&'static str> {
        indexmap::IndexSet::<_>::from_iter(self.agents.iter().map(|agent| needs(*agent).1)).into_iter().collect()
    }

    pub fn render(&self) -> Result<String> {
        // It stands in patterns and expressions, where most other signs would mean something.
        if !self.base.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c)) {
            return Err(Error::new(format!("the branch `{}` cannot be named in a CI file", self.base))
                .help("name another with --base"));
        }
        let usual = include_str!("install.sh.in").trim_end();
        let values = json!({
            "is_gitea": self.kind == ForgeKind::Gitea,
            "base": self.base,
            "runners": Vec::from_iter(1..=self.runners),
            "install": json!(self.install.unwrap_or(usual)).to_string(),
            "packages": self.agents.iter().map(|agent| needs(*agent).0).collect::<Vec<_>>(),
            "has_codex": self.agents.contains(&Agent::Codex),
            "secrets": self.secrets(),
        });
        let template =
            if self.kind == ForgeKind::Gitlab { include_str!("gitlab.yml.in") } else { include_str!("actions.yml.in") };
        // The template's own braces are the workflow's too, so it writes those as `$[[ ]]`.
        crate::model::render("workflow", &template.replace("$[[", "${{ '{{' }}").replace("]]", "{{ '}}' }}"), &values)
    }
}
