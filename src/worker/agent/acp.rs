//! Any agent that speaks the Agent Client Protocol, version 1.

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    self as acp, ContentBlock, PermissionOptionKind, RequestPermissionOutcome, SessionUpdate, StopReason,
    ToolCallContent, ToolCallStatus, ToolCallUpdate, ToolKind,
};
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::rpc::{self, Incoming, Rpc};
use super::stile::Stile;
use super::{Event, Fault, Gate, Protocol, Setup, Wire, items, subject_of, text_of, tool_call};
use crate::model::{Tokens, Tool, ToolCall, text};
use crate::worker::tools;

/// The result of `session/prompt`. Agents add the turn's `usage`, which the protocol's own type does not have.
#[derive(Deserialize)]
struct PromptResult {
    #[serde(flatten)]
    response: acp::PromptResponse,
    usage: Option<TurnUsage>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TurnUsage {
    total_tokens: u64,
    output_tokens: u64,
    thought_tokens: Option<u64>,
    cached_read_tokens: Option<u64>,
    cached_write_tokens: Option<u64>,
}

const MOST_OPEN_CALLS: usize = 64;
const LONGEST_MESSAGE: usize = 64 << 10;
const LOGIN_REQUIRED: i64 = -32000;

/// What one agent does otherwise than the protocol says, or beyond it.
pub(super) trait Dialect {
    /// Whether it is started with its model. Otherwise that is set as an option of the session.
    const TAKES_ITS_MODEL: bool = false;
    /// Whether `measure` is the only true account of its usage. That comes late, and not at all for a turn that is
    /// cancelled, so a refusal alone must end the turn.
    const IS_METERED: bool = false;

    /// The call's name and kind, given what the protocol says of them.
    fn identify(_id: &str, name: &str, kind: Option<Tool>) -> (String, Option<Tool>) {
        (name.to_owned(), kind)
    }

    /// The model that a turn used, from the `_meta` of its result.
    fn model_of(_meta: &Value) -> Option<&str> {
        None
    }

    /// Called once the session is open, before any prompt.
    fn prepare(&mut self, _session: &str) -> Result<(), Fault> {
        Ok(())
    }

    fn measure(&mut self, _session: &str, _wire: &mut Wire) {}

    /// Where it waits before each model call, which a metered one must.
    fn stile(&mut self) -> Option<&mut Stile> {
        None
    }
}

pub(super) struct Plain;

impl Dialect for Plain {}

pub(super) struct Acp<D> {
    dialect: D,
    rpc: Rpc,
    opening: acp::NewSessionRequest,
    resume: Option<String>,
    wanted_model: Option<String>,
    model: String,
    session: String,
    /// Outside a turn, updates replay a conversation that is on record already.
    is_in_a_turn: bool,
    /// Whether this turn has passed its stile yet.
    has_begun: bool,
    message: String,
    calls: IndexMap<String, Open>,
    /// The session's cost as last reported. `None` for a resumed one, until it says.
    cost: Option<f64>,
    /// How much of that is this turn's.
    turn_cost: Option<f64>,
}

/// A tool call that has yet to finish.
struct Open {
    call: ToolCall,
    /// Whether its subject comes from its arguments, which say more than any title.
    is_exact: bool,
    is_told: bool,
    has_asked: bool,
}

fn parse<T: DeserializeOwned>(value: Value) -> Option<T> {
    serde_json::from_value(value).ok()
}

fn kind_of(kind: ToolKind) -> Option<Tool> {
    match kind {
        ToolKind::Read | ToolKind::Search => Some(Tool::Read),
        ToolKind::Edit | ToolKind::Delete | ToolKind::Move => Some(Tool::Edit),
        ToolKind::Execute => Some(Tool::Shell),
        ToolKind::Fetch => Some(Tool::Web),
        ToolKind::Think => None,
        _ => Some(Tool::Other),
    }
}

impl<D: Dialect> Acp<D> {
    pub fn new(setup: &Setup<'_>, dialect: D) -> Self {
        let server = setup.tools.iter().map(|(program, variables)| {
            let env = variables.iter().map(|(name, value)| acp::EnvVariable::new(name, value)).collect();
            let server = acp::McpServerStdio::new(tools::SERVER, program);
            acp::McpServer::Stdio(server.args(tools::ARGUMENTS.map(str::to_owned).into()).env(env))
        });
        Self {
            dialect,
            rpc: Rpc::default(),
            opening: acp::NewSessionRequest::new(&*setup.folder.to_string_lossy()).mcp_servers(server.collect()),
            resume: setup.resume.map(str::to_owned),
            wanted_model: setup.worker.model.filter(|_| !D::TAKES_ITS_MODEL).map(str::to_owned),
            model: setup.worker.model.unwrap_or_default().to_owned(),
            session: String::new(),
            is_in_a_turn: false,
            has_begun: false,
            message: String::new(),
            calls: IndexMap::new(),
            cost: setup.resume.is_none().then_some(0.0),
            turn_cost: None,
        }
    }

    /// `None` if the result is not what the protocol says.
    fn answered(&mut self, method: &str, result: Value, wire: &mut Wire) -> Option<()> {
        match method {
            "initialize" => match (parse::<acp::InitializeResponse>(result)?, &self.resume) {
                (agent, _) if agent.protocol_version != ProtocolVersion::V1 => return None,
                (_, None) => self.rpc.ask("session/new", &self.opening, wire),
                (agent, Some(id)) if agent.agent_capabilities.load_session => {
                    let request = acp::LoadSessionRequest::new(id.clone(), &self.opening.cwd);
                    self.rpc.ask("session/load", request.mcp_servers(self.opening.mcp_servers.clone()), wire)
                }
                _ => wire.fail(Fault::Other("it cannot resume a conversation".into())),
            },
            "session/new" | "session/load" => {
                self.session = self.resume.clone().or_else(|| result["sessionId"].as_str().map(str::to_owned))?;
                let option = items(&result["configOptions"]).find(|option| option["category"] == "model");
                let current = option.map_or(&result["models"]["currentModelId"], |option| &option["currentValue"]);
                if self.model.is_empty() {
                    self.model = text_of(current).to_owned();
                }
                match (&self.wanted_model, option) {
                    (None, _) => self.ready(wire),
                    (Some(model), Some(option)) => {
                        let choice = json!({ "sessionId": self.session, "configId": option["id"], "value": model });
                        self.rpc.ask("session/set_config_option", choice, wire)
                    }
                    (Some(_), None) => {
                        wire.fail(Fault::Other("it offers no choice of model; name one in its command".into()))
                    }
                }
            }
            "session/set_config_option" => self.ready(wire),
            _ => self.ended(parse(result)?, wire),
        }
        Some(())
    }

    fn ready(&mut self, wire: &mut Wire) {
        if let Err(fault) = self.dialect.prepare(&self.session) {
            return wire.fail(fault);
        }
        self.dialect.measure(&self.session, wire);
        wire.tell(Event::Named(self.session.clone()));
        wire.tell(Event::Ready { is_a_subscription: false });
    }

    fn close_turn(&mut self, wire: &mut Wire) {
        self.finish_message(wire);
        let untold = self.calls.drain(..).filter(|(_, open)| !open.is_told);
        wire.events.extend(untold.map(|(_, open)| Event::Called(open.call)));
        if std::mem::take(&mut self.is_in_a_turn) {
            self.dialect.measure(&self.session, wire);
        }
    }

    fn ended(&mut self, PromptResult { response, usage }: PromptResult, wire: &mut Wire) {
        self.close_turn(wire);
        if let Some(usage) = usage.filter(|_| !D::IS_METERED) {
            let (cached, cache_write) = (usage.cached_read_tokens.unwrap_or(0), usage.cached_write_tokens.unwrap_or(0));
            let thought = usage.thought_tokens.unwrap_or(0);
            // Agents differ on whether `input` includes the cache, but the total tells.
            let output = usage.output_tokens.saturating_add(thought);
            let input = [cached, cache_write, output].into_iter().fold(usage.total_tokens, u64::saturating_sub);
            let meta = json!(response.meta);
            let model = D::model_of(&meta).unwrap_or(&self.model).to_owned();
            wire.tell(Event::Settled(vec![Tokens { model, input, cached, cache_write, output, usd: self.turn_cost }]));
        }
        wire.tell(Event::Ended(match response.stop_reason {
            StopReason::EndTurn => Ok(()),
            StopReason::MaxTurnRequests => Err(Fault::GaveUp),
            StopReason::MaxTokens => Err(Fault::Overflow),
            StopReason::Cancelled => Err(Fault::Passing("its turn was cancelled".into())),
            _ => Err(Fault::Other("its model refused to go on".into())),
        }));
    }

    fn finish_message(&mut self, wire: &mut Wire) {
        wire.events.extend(Some(std::mem::take(&mut self.message)).filter(|text| !text.is_empty()).map(Event::Said));
    }

    fn updated(&mut self, update: SessionUpdate, wire: &mut Wire) {
        match update {
            SessionUpdate::UsageUpdate(usage) if !D::IS_METERED => self.counted(&usage, wire),
            _ if !self.is_in_a_turn => {}
            SessionUpdate::AgentMessageChunk(acp::ContentChunk { content: ContentBlock::Text(chunk), .. }) => {
                self.message += &chunk.text;
                if self.message.len() > LONGEST_MESSAGE {
                    self.finish_message(wire);
                }
            }
            SessionUpdate::ToolCall(call) => drop(self.follow(call.into(), false, wire)),
            SessionUpdate::ToolCallUpdate(update) => drop(self.follow(update, false, wire)),
            _ => {}
        }
    }

    /// The protocol gives only the size of the context. That stands for the call, as if none of it were cached,
    /// until the turn's result says more.
    fn counted(&mut self, usage: &acp::UsageUpdate, wire: &mut Wire) {
        let cost = usage.cost.as_ref().filter(|cost| cost.currency == "USD").map(|cost| cost.amount);
        let usd = cost.zip(self.cost).map(|(now, before)| now - before);
        self.cost = cost.or(self.cost);
        if self.is_in_a_turn {
            self.turn_cost = [self.turn_cost, usd].into_iter().flatten().reduce(|a, b| a + b);
            wire.tell(Event::Spent(Tokens { model: self.model.clone(), input: usage.used, usd, ..Tokens::default() }));
        }
        wire.tell(Event::Context { used: usage.used, size: usage.size });
    }

    /// Gives the call as it is now known. It is told of once, when its arguments have come.
    fn follow(
        &mut self,
        ToolCallUpdate { tool_call_id, fields, .. }: ToolCallUpdate,
        asks: bool,
        wire: &mut Wire,
    ) -> ToolCall {
        self.finish_message(wire);
        let id = text::clip(&tool_call_id.0, 200);
        let mut open = self.calls.shift_remove(&id).unwrap_or_else(|| {
            let kind = kind_of(fields.kind.unwrap_or(ToolKind::Other));
            let word = fields
                .title
                .as_deref()
                .filter(|title| !title.contains([' ', '/']))
                .or(kind.as_ref().map(AsRef::as_ref));
            let (name, kind) = D::identify(&id, fields.name.as_deref().or(word).unwrap_or("think"), kind);
            Open { call: tool_call(&name, kind, String::new()), is_exact: false, is_told: false, has_asked: false }
        });
        let is_over = matches!(fields.status, Some(ToolCallStatus::Completed | ToolCallStatus::Failed));
        if !open.is_told || asks && open.call.is_a_command {
            let path = fields.locations.iter().flatten().next().filter(|_| !open.call.is_a_command);
            let path = path.map(|location| location.path.to_string_lossy().into_owned());
            let arguments =
                fields.raw_input.as_ref().filter(|input| !open.call.is_a_command || input["command"].is_string());
            let exact = path.or(arguments.and_then(subject_of));
            let title = fields
                .title
                .filter(|title| !open.is_exact && (open.call.is_a_command || !title.ends_with(&open.call.name)));
            open.is_exact |= exact.is_some();
            open.call.subject = exact.or(title).unwrap_or(open.call.subject);
        }
        if (asks || is_over || fields.status == Some(ToolCallStatus::InProgress))
            && !std::mem::replace(&mut open.is_told, true)
        {
            wire.tell(Event::Called(open.call.clone()));
        }
        open.has_asked |= asks;
        let call = open.call.clone();
        if is_over {
            let text = |part: ToolCallContent| match part {
                ToolCallContent::Content(acp::Content { content: ContentBlock::Text(part), .. }) => Some(part.text),
                ToolCallContent::Diff(diff) => Some(diff.new_text),
                _ => None,
            };
            wire.tell(Event::Returned(fields.content.into_iter().flatten().filter_map(text).collect()));
            wire.events
                .extend((!open.has_asked && !D::IS_METERED).then_some(Event::Gate(Gate { replies: None, call: None })));
        } else if self.calls.len() < MOST_OPEN_CALLS {
            open.call.subject = text::clip(&open.call.subject, LONGEST_MESSAGE);
            self.calls.insert(id, open);
        }
        call
    }

    fn asked(&mut self, id: &Value, request: acp::RequestPermissionRequest, wire: &mut Wire) {
        let reply = |kind| {
            let option = request.options.iter().find(|option| option.kind == kind);
            let chosen = option.map(|option| acp::SelectedPermissionOutcome::new(option.option_id.clone()));
            let outcome = chosen.map_or(RequestPermissionOutcome::Cancelled, RequestPermissionOutcome::Selected);
            rpc::answer(id, acp::RequestPermissionResponse::new(outcome))
        };
        let replies = Some((reply(PermissionOptionKind::AllowOnce), reply(PermissionOptionKind::RejectOnce)));
        let call = Some(self.follow(request.tool_call, true, wire));
        self.dialect.measure(&self.session, wire);
        wire.tell(Event::Gate(Gate { replies, call }));
    }
}

impl<D: Dialect> Protocol for Acp<D> {
    fn greet(&mut self, wire: &mut Wire) {
        let client = acp::Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        self.rpc.ask("initialize", acp::InitializeRequest::new(ProtocolVersion::V1).client_info(client), wire);
    }

    fn hear(&mut self, message: Value, wire: &mut Wire) {
        match self.rpc.read(message) {
            Some(Incoming::Answer(method, Ok(result))) => {
                let None = self.answered(method, result, wire) else { return };
                self.close_turn(wire);
                wire.fail(Fault::Other(format!("its answer to `{method}` is not as the protocol says")));
            }
            Some(Incoming::Answer(_, Err(error))) => {
                self.close_turn(wire);
                let said =
                    format!("{} {}", text_of(&error["message"]), text_of(&error["data"]["details"])).trim().to_owned();
                let is_a_login = error["code"] == LOGIN_REQUIRED;
                wire.fail(if is_a_login { Fault::Login(said) } else { Fault::of(error["code"].as_u64(), &said) });
            }
            Some(Incoming::Request { id, method, params }) => {
                match parse(params).filter(|_| method == "session/request_permission") {
                    Some(request) => self.asked(&id, request, wire),
                    None => wire.send(rpc::unsupported(&id)),
                }
            }
            Some(Incoming::Notice { method, params }) if method == "session/update" => {
                parse(params).into_iter().for_each(|acp::SessionNotification { update, .. }| self.updated(update, wire))
            }
            _ => {}
        }
    }

    fn prompt(&mut self, text: &str, wire: &mut Wire) {
        (self.is_in_a_turn, self.has_begun, self.turn_cost) = (true, false, None);
        self.rpc.ask(
            "session/prompt",
            acp::PromptRequest::new(self.session.clone(), vec![text.to_owned().into()]),
            wire,
        );
    }

    fn halt(&mut self, is_at_a_gate: bool, wire: &mut Wire) {
        if !(is_at_a_gate && D::IS_METERED) {
            wire.send(rpc::notice("session/cancel", acp::CancelNotification::new(self.session.clone())));
        }
    }

    fn glance(&mut self, wire: &mut Wire) {
        if !self.is_in_a_turn || !self.dialect.stile().is_some_and(Stile::is_reached) {
            return;
        }
        // The runner has just cleared a turn's first model call, by prompting it.
        if !std::mem::replace(&mut self.has_begun, true) {
            return self.let_on();
        }
        self.dialect.measure(&self.session, wire);
        wire.tell(Event::Gate(Gate { replies: None, call: None }));
    }

    fn let_on(&mut self) {
        self.dialect.stile().into_iter().for_each(Stile::open);
    }

    fn tick(&mut self, has_ended: bool, wire: &mut Wire) {
        if self.is_in_a_turn && !has_ended {
            self.dialect.measure(&self.session, wire);
        }
    }
}
