//! Three protocols behind one stream of events.
//!
//! An adapter only translates. It is given each message from its agent, and leaves events and replies on a
//! [`Wire`]. What it does not understand it passes over, and only an explicit success ends a turn well.
//! The ledger, the palette and every limit are the runner's.

mod acp;
mod claude;
mod codex;
mod codex_log;
mod fault;
mod gemini;
mod opencode;
mod rpc;
mod stile;

use std::path::Path;

use serde_json::Value;

pub use self::fault::Fault;
use crate::error::Result;
use crate::model::{Agent, Program, Tokens, Tool, ToolCall, Worker, text};
use crate::process::Variables;

/// The share of the context, in percent, at which it is compacted.
pub const COMPACT_AT: u64 = 70;

#[derive(Debug, PartialEq)]
pub enum Event {
    /// It has started, is logged in, and may be prompted.
    Ready {
        is_a_subscription: bool,
    },
    /// The name that its conversation can be resumed by.
    Named(String),
    Said(String),
    Called(ToolCall),
    /// What a tool gave back.
    Returned(String),
    Gate(Gate),
    /// Model calls that were not reported before.
    Spent(Tokens),
    /// The final account of the whole turn, in place of what was reported during it.
    Settled(Vec<Tokens>),
    /// How full the context is, from an agent that does not compact it by itself at [`COMPACT_AT`].
    Context {
        used: u64,
        size: u64,
    },
    Compacted,
    Retrying(String),
    /// The turn is over. Before `Ready`, it could not start.
    Ended(Result<(), Fault>),
}

/// A point at which the agent waits until it is allowed on or halted.
#[derive(Debug, Clone, PartialEq)]
pub struct Gate {
    /// The message that lets it go on, and the one that does not. None if it waits for no message.
    pub replies: Option<(Value, Value)>,
    pub call: Option<ToolCall>,
}

#[derive(Default)]
pub struct Wire {
    pub events: Vec<Event>,
    /// To send to the agent.
    pub messages: Vec<Value>,
}

pub trait Protocol {
    fn greet(&mut self, wire: &mut Wire);

    fn hear(&mut self, message: Value, wire: &mut Wire);

    /// Starts a turn.
    fn prompt(&mut self, text: &str, wire: &mut Wire);

    /// Ends the turn early. `is_at_a_gate` if it is also being refused at one.
    fn halt(&mut self, is_at_a_gate: bool, wire: &mut Wire);

    /// Starts a turn that compacts the context, if it can.
    fn compact(&mut self, _wire: &mut Wire) -> bool {
        false
    }

    /// Called after each message, and ten times a second, for what an agent does not tell in its messages.
    fn glance(&mut self, _wire: &mut Wire) {}

    /// Lets it through a gate that has no replies.
    fn let_on(&mut self) {}

    /// Called about once a second, and when the agent has ended.
    fn tick(&mut self, _has_ended: bool, _wire: &mut Wire) {}
}

/// What an agent is started with.
pub struct Setup<'a> {
    pub worker: Worker<'a>,
    pub folder: &'a Path,
    /// For files that the agent must read and not change.
    pub notes: &'a Path,
    pub palette: &'a [Tool],
    pub resume: Option<&'a str>,
    pub is_sandboxed: bool,
    /// This program, which serves the agent its tools, and the variables that it needs for that.
    pub tools: Option<(&'a str, Vec<(String, String)>)>,
}

pub struct Launch {
    pub script: String,
    pub variables: Variables,
    pub protocol: Box<dyn Protocol>,
}

impl Launch {
    fn new(words: &[&str], variables: &[(&str, &str)], protocol: impl Protocol + 'static) -> Self {
        Self {
            script: words.iter().map(|word| text::shell_word(word)).collect::<Vec<_>>().join(" "),
            variables: variables.iter().map(|(name, value)| (name.to_string(), Some(value.into()))).collect(),
            protocol: Box::new(protocol),
        }
    }
}

/// `None` for a worker that is only a command.
pub fn launch(setup: &Setup<'_>) -> Result<Option<Launch>> {
    Ok(Some(match setup.worker.program {
        Program::Agent(Agent::Claude) => claude::launch(setup),
        Program::Agent(Agent::Codex) => codex::launch(setup),
        Program::Agent(Agent::Gemini) => gemini::launch(setup)?,
        Program::Agent(Agent::Opencode) => opencode::launch(setup)?,
        Program::Acp(command) => {
            Launch { script: command.to_owned(), ..Launch::new(&[], &[], acp::Acp::new(setup, acp::Plain)) }
        }
        Program::Command(_) => return Ok(None),
    }))
}

impl Wire {
    fn tell(&mut self, event: Event) {
        self.events.push(event);
    }

    fn fail(&mut self, fault: Fault) {
        self.tell(Event::Ended(Err(fault)));
    }

    fn send(&mut self, message: Value) {
        self.messages.push(message);
    }
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Of a tool's arguments, the one that says most, or else all of them.
fn subject_of(arguments: &Value) -> Option<String> {
    let keys = ["command", "file_path", "filePath", "notebook_path", "url", "query", "pattern", "question"];
    let main = keys.into_iter().find_map(|key| arguments[key].as_str().map(str::to_owned));
    main.or_else(|| arguments.as_object().filter(|all| !all.is_empty()).map(|_| arguments.to_string()))
}

/// `kind` is what the agent takes it for. Our own tools need no leave, whatever it calls them.
fn tool_call(name: &str, kind: Option<Tool>, subject: String) -> ToolCall {
    let own = super::tools::own_name(name).filter(|_| kind == Some(Tool::Other));
    ToolCall {
        name: own.unwrap_or(name).to_owned(),
        kind: kind.filter(|_| own.is_none()),
        is_a_command: kind == Some(Tool::Shell),
        subject,
    }
}
