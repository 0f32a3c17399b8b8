//! Gemini CLI, as a preset of the Agent Client Protocol.

use serde_json::Value;

use super::acp::{Acp, Dialect};
use super::{Launch, Setup};
use crate::error::{Context, Result};
use crate::model::Tool;

struct Gemini;

pub(super) fn launch(setup: &Setup<'_>) -> Result<Launch> {
    let policy = setup.notes.join("gemini-policy.toml");
    std::fs::write(&policy, include_str!("gemini-policy.toml"))
        .context(format_args!("could not write {}", policy.display()))?;
    let (policy, model) =
        (format!("--policy={}", policy.display()), setup.worker.model.map(|model| format!("--model={model}")));
    let words =
        ["gemini", "--acp", "--skip-trust", "--approval-mode=default", &policy].into_iter().chain(model.as_deref());
    // A container of its own would not see the lane as we do.
    Ok(Launch::new(&Vec::from_iter(words), &[("GEMINI_SANDBOX", "false")], Acp::new(setup, Gemini)))
}

impl Dialect for Gemini {
    const TAKES_ITS_MODEL: bool = true;

    /// Only the id has the tool's name.
    fn identify(id: &str, name: &str, kind: Option<Tool>) -> (String, Option<Tool>) {
        let name = id.split_once("__").map_or(name, |(name, _)| name);
        let kind = match name {
            "google_web_search" => Some(Tool::Web),
            "update_topic" | "write_todos" | "activate_skill" => None,
            _ if name.starts_with("mcp_") => Some(Tool::Other),
            _ => kind,
        };
        (name.to_owned(), kind)
    }

    fn model_of(meta: &Value) -> Option<&str> {
        let models = &meta["quota"]["model_usage"];
        models[0]["model"].as_str().filter(|_| models[1].is_null())
    }
}
