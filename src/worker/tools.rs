//! The tools that an agent is given over MCP. The agent starts their server, inside its own sandbox.
//!
//! They can do no more than a command worker can: ask over its line, read its prompt and write its output.

use std::path::PathBuf;

use super::mcp::{Call, Offered, Toolbox};
use super::{Line, Request};
use crate::error::{Context, Result};

pub(super) const SERVER: &str = "mission";
pub(super) const ARGUMENTS: [&str; 2] = ["worker", "mcp"];
/// How long an agent is to wait for a person, in seconds: as long as a JavaScript timer can.
pub(super) const PATIENCE: u64 = 24 * 24 * 3600;

const TOOLS: [Offered; 3] = [
    Offered {
        name: "ask",
        purpose: "Ask the person who runs the mission, and wait for the answer, which may take hours. Ask only what the \
                  repository cannot tell you, and offer the options that you see.",
        required: &["question"],
        optional: &[],
    },
    Offered {
        name: "assignment",
        purpose: "Read your assignment again, word for word as you were first given it.",
        required: &[],
        optional: &[],
    },
    Offered {
        name: "submit",
        purpose: "Hand in your result, as YAML of the shape that your assignment gives. A later call replaces it. It is \
                  checked once you end your turn, and you will be told of any error.",
        required: &["yaml"],
        optional: &[],
    },
];

pub struct Tools {
    pub line: Line,
    pub prompt: PathBuf,
    /// Only a role that hands something in has one.
    pub output: Option<PathBuf>,
}

/// Our name for a tool, if it is one of ours under an agent's name for it.
pub(super) fn own_name(name: &str) -> Option<&'static str> {
    let name = name.strip_prefix("mcp").unwrap_or(name).trim_start_matches('_').strip_prefix(SERVER)?;
    TOOLS.into_iter().map(|tool| tool.name).find(|own| name.trim_start_matches('_') == *own)
}

impl Toolbox for Tools {
    fn offered(&self) -> Vec<Offered> {
        TOOLS.into_iter().filter(|tool| tool.name != "submit" || self.output.is_some()).collect()
    }

    /// An agent that gives up waiting hangs up on the runner, which then passes the answer on itself.
    async fn call(&self, call: &Call) -> Result<String> {
        match (&*call.tool, &self.output) {
            ("ask", _) => {
                let answer = self.line.exchange(Request::Ask(call.required("question")?.to_owned())).await?;
                Ok(answer.unwrap_or_else(|| "No answer will be given. Use your own judgement.".into()))
            }
            ("submit", Some(output)) => {
                std::fs::write(output, call.required("yaml")?).context("could not keep the result")?;
                Ok("Received. End your turn now.".into())
            }
            _ => std::fs::read_to_string(&self.prompt).context("could not read the assignment"),
        }
    }
}
