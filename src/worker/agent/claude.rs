//! Claude Code, over two-way `stream-json`.
//!
//! Its permission prompt skips reads and whatever its own settings allow, so the gates are hooks: one before
//! each tool, and one before the next model call.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    COMPACT_AT, Event, Fault, Gate, Launch, Protocol, Setup, Wire, count, items, subject_of, text_of, tool_call,
};
use crate::model::{Tokens, Tool, ToolCall};
use crate::worker::tools;

/// All that it is given. The rest would start sub-agents, whose calls it does not report as they happen, or
/// need a terminal.
const TOOLS: [(&[&str], Option<Tool>); 5] = [
    (&["Read", "Glob", "Grep"], Some(Tool::Read)),
    (&["Write", "Edit", "NotebookEdit"], Some(Tool::Edit)),
    (&["Bash"], Some(Tool::Shell)),
    (&["WebFetch", "WebSearch"], Some(Tool::Web)),
    (&["Skill", "TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate"], None),
];

const GREETING: &str = "greeting";
const MOST_HOOKED: usize = 16;
/// When its context overflows, it drops the oldest message, which is the prompt.
const REMINDER: &str = "If your assignment is no longer in the conversation, get it with the `assignment` tool.";

#[derive(Default)]
struct Claude {
    /// The model call whose answer is still coming.
    call: Option<Tokens>,
    /// When the quota that has refused it ends.
    quota: Option<Timestamp>,
    /// The latest calls that have come to the hook, by id.
    hooked: Vec<(Value, ToolCall)>,
}

pub(super) fn launch(setup: &Setup<'_>) -> Launch {
    let usual = "claude -p --verbose --output-format stream-json --input-format stream-json --include-partial-messages \
                 --permission-prompt-tool stdio --permission-mode manual --autocompact 1000000";
    let servers = setup.tools.as_ref().map(
        |(program, _)| json!({ "mcpServers": { tools::SERVER: { "command": program, "args": tools::ARGUMENTS } } }),
    );
    let options = [
        Some(format!("--tools={}", TOOLS.map(|(names, _)| names.join(",")).join(","))),
        setup.worker.model.map(|model| format!("--model={model}")),
        setup.resume.map(|id| format!("--resume={id}")),
        // Its own sandbox cannot start inside ours, and every command would fail.
        setup.is_sandboxed.then(|| r#"--settings={"sandbox":{"enabled":false}}"#.to_owned()),
        servers.as_ref().map(|_| format!("--append-system-prompt={REMINDER}")),
        servers.map(|servers| format!("--mcp-config={servers}")),
        (!setup.palette.contains(&Tool::Other)).then(|| "--strict-mcp-config".to_owned()),
    ];
    let words: Vec<&str> = usual.split_whitespace().chain(options.iter().flatten().map(String::as_str)).collect();
    // The share counts only when a window is given too, and a model's own window stands if it is smaller.
    let variables = [
        ("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", &*COMPACT_AT.to_string()),
        ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"),
        ("MCP_TOOL_TIMEOUT", &(tools::PATIENCE * 1000).to_string()),
    ];
    Launch::new(&words, &variables, Claude::default())
}

fn call(name: &Value, input: &Value) -> ToolCall {
    let known = TOOLS.iter().find(|(names, _)| names.contains(&text_of(name)));
    tool_call(text_of(name), known.map_or(Some(Tool::Other), |(_, kind)| *kind), subject_of(input).unwrap_or_default())
}

/// Later figures for a call take the place of earlier ones.
fn update(tokens: &mut Tokens, usage: &Value) {
    for (key, figure) in [
        ("input_tokens", &mut tokens.input),
        ("cache_read_input_tokens", &mut tokens.cached),
        ("cache_creation_input_tokens", &mut tokens.cache_write),
        ("output_tokens", &mut tokens.output),
    ] {
        *figure = usage[key].as_u64().unwrap_or(*figure);
    }
}

impl Claude {
    fn greeted(&self, response: &Value, wire: &mut Wire) {
        let account = &response["response"]["account"];
        let has_no_key = account["apiKeySource"].is_null();
        if response["subtype"] != "success" || response["response"]["hooks_applied"] == false {
            wire.fail(Fault::Other(format!("it did not take the runner's hooks. {}", text_of(&response["error"]))));
        } else if has_no_key && account["tokenSource"] == "none" && account["apiProvider"] == "firstParty" {
            wire.fail(Fault::Login("it has neither a login nor a key".into()));
        } else {
            let has_a_plan =
                account["subscriptionType"].is_string() || account["tokenSource"] == "CLAUDE_CODE_OAUTH_TOKEN";
            wire.tell(Event::Ready { is_a_subscription: has_no_key && has_a_plan });
        }
    }

    fn asked(&mut self, id: &Value, request: &Value, wire: &mut Wire) {
        let reply = |response: Value| json!({ "type": "control_response", "response": { "subtype": "success", "request_id": id, "response": response } });
        let verdict = |word: &str| json!({ "hookEventName": "PreToolUse", "permissionDecision": word });
        let input = &request["input"];
        let (call, on, off) = match (text_of(&request["subtype"]), text_of(&request["callback_id"])) {
            ("hook_callback", "tool") => {
                let call = call(&input["tool_name"], &input["tool_input"]);
                self.hooked.drain(..self.hooked.len().saturating_sub(MOST_HOOKED));
                self.hooked.push((input["tool_use_id"].clone(), call.clone()));
                let off = json!({ "continue": false, "hookSpecificOutput": verdict("deny") });
                (Some(call), json!({ "hookSpecificOutput": verdict("allow") }), off)
            }
            ("hook_callback", _) => (None, json!({}), json!({ "continue": false })),
            // It asks again about what its own rules single out, which needs no second leave.
            ("can_use_tool", _) => (
                Some(call(&request["tool_name"], input))
                    .filter(|call| !self.hooked.iter().any(|(id, it)| *id == request["tool_use_id"] && it == call)),
                json!({ "behavior": "allow" }),
                json!({ "behavior": "deny", "message": "Not run.", "interrupt": true }),
            ),
            _ => {
                let response = json!({ "subtype": "error", "request_id": id, "error": "not supported" });
                return wire.send(json!({ "type": "control_response", "response": response }));
            }
        };
        wire.tell(Event::Gate(Gate { replies: Some((reply(on), reply(off))), call }));
    }

    fn streamed(&mut self, event: &Value, wire: &mut Wire) {
        match text_of(&event["type"]) {
            "message_start" => {
                self.report(wire);
                let model = text_of(&event["message"]["model"]).to_owned();
                update(self.call.insert(Tokens { model, ..Tokens::default() }), &event["message"]["usage"]);
            }
            "message_delta" => {
                self.call.iter_mut().for_each(|tokens| update(tokens, &event["usage"]));
                self.report(wire);
            }
            _ => {}
        }
    }

    fn report(&mut self, wire: &mut Wire) {
        wire.events.extend(self.call.take().map(Event::Spent));
    }

    /// Its totals may include the process that it resumed, so only the figures since the last result count.
    fn ended(&mut self, result: &Value, wire: &mut Wire) {
        self.report(wire);
        let account = |(model, usage): (&String, &Value)| Tokens {
            model: model.clone(),
            input: count(&usage["inputTokens"]),
            cached: count(&usage["cacheReadInputTokens"]),
            cache_write: count(&usage["cacheCreationInputTokens"]),
            output: count(&usage["outputTokens"]),
            usd: usage["costUSD"].as_f64().filter(|_| usage["costBasis"] != "unknown"),
        };
        let accounts = result["model_usage_since_last_result"].as_object();
        wire.events.extend(accounts.map(|accounts| Event::Settled(accounts.iter().map(account).collect())));
        let said =
            items(&result["errors"]).chain([&result["result"]]).find_map(Value::as_str).unwrap_or("it gave no reason");
        wire.tell(Event::Ended(match self.quota.take() {
            // An error can have the subtype `success` too.
            _ if result["is_error"] == false && result["subtype"] == "success" => Ok(()),
            Some(until) => Err(Fault::Quota(Some(until))),
            // It was killed before it had saved it, so no wait will bring it back.
            None if said.starts_with("No conversation found") => Err(Fault::Other(said.to_owned())),
            None if result["subtype"] == "error_during_execution" => Err(Fault::Passing(said.to_owned())),
            None => Err(Fault::of(result["api_error_status"].as_u64(), said)),
        }));
    }
}

impl Protocol for Claude {
    fn greet(&mut self, wire: &mut Wire) {
        let hook = |name: &str| json!([{ "hookCallbackIds": [name], "timeout": tools::PATIENCE }]);
        let request =
            json!({ "subtype": "initialize", "hooks": { "PreToolUse": hook("tool"), "PostToolBatch": hook("batch") } });
        wire.send(json!({ "type": "control_request", "request_id": GREETING, "request": request }));
    }

    fn hear(&mut self, message: Value, wire: &mut Wire) {
        let blocks = items(&message["message"]["content"]);
        match (text_of(&message["type"]), text_of(&message["subtype"])) {
            ("control_response", _) if message["response"]["request_id"] == GREETING => {
                self.greeted(&message["response"], wire)
            }
            ("control_request", _) => self.asked(&message["request_id"], &message["request"], wire),
            ("system", "init") => wire.tell(Event::Named(text_of(&message["session_id"]).to_owned())),
            ("system", "compact_boundary") => wire.tell(Event::Compacted),
            ("system", "api_retry") => wire.tell(Event::Retrying(text_of(&message["error"]).replace('_', " "))),
            ("rate_limit_event", _) => {
                let limit = &message["rate_limit_info"];
                let until = limit["resetsAt"].as_i64().and_then(|second| Timestamp::from_second(second).ok());
                self.quota = until.filter(|_| limit["status"] == "rejected" && limit["isUsingOverage"] != true);
            }
            ("stream_event", _) => self.streamed(&message["event"], wire),
            ("assistant", _) if message["error"].is_null() => {
                wire.events.extend(blocks.filter_map(|block| match text_of(&block["type"]) {
                    "text" => Some(Event::Said(text_of(&block["text"]).to_owned())),
                    "tool_use" => Some(Event::Called(call(&block["name"], &block["input"]))),
                    _ => None,
                }))
            }
            ("user", _) => wire.events.extend(blocks.filter(|block| block["type"] == "tool_result").map(|block| {
                let parts = items(&block["content"]).map(|part| text_of(&part["text"]));
                Event::Returned(parts.chain([text_of(&block["content"])]).collect())
            })),
            ("result", _) => self.ended(&message, wire),
            _ => {}
        }
    }

    fn prompt(&mut self, text: &str, wire: &mut Wire) {
        wire.send(json!({ "type": "user", "message": { "role": "user", "content": text } }));
    }

    fn halt(&mut self, is_at_a_gate: bool, wire: &mut Wire) {
        if !is_at_a_gate {
            wire.send(
                json!({ "type": "control_request", "request_id": "halt", "request": { "subtype": "interrupt" } }),
            );
        }
    }

    fn tick(&mut self, has_ended: bool, wire: &mut Wire) {
        if has_ended {
            self.report(wire);
        }
    }
}
