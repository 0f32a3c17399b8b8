//! Codex, over `codex app-server`.
//!
//! Its own sandbox cannot start inside ours, so that is off, and it asks before every command and change.
//! It reports a model call only once that call's tools have run, so a gate is kept back until its log has the call.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::codex_log::{Counts, Log};
use super::rpc::{self, Incoming, Rpc};
use super::{Event, Fault, Gate, Launch, Protocol, Setup, Wire, count, items, subject_of, text_of, tool_call};
use crate::model::{Tokens, Tool, ToolCall};
use crate::worker::tools;

/// How long a gate waits for the rest of the model's answer. One that breaks off is never logged.
const LOG_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Codex {
    rpc: Rpc,
    /// What starts or resumes the thread.
    opening: Value,
    is_a_subscription: bool,
    model: String,
    thread: Value,
    turn: Value,
    has_been_prompted: bool,
    /// The thread's, as last reported.
    totals: Counts,
    /// Since the first prompt: what it has reported, and what the runner has been told.
    reported: Counts,
    told: Counts,
    log: Option<Log>,
    kept_back: Vec<(Gate, Instant)>,
    /// The newest call that changes files. Its approval does not describe it.
    call: Option<ToolCall>,
    /// The commands that it has asked about, until they end.
    asked: Vec<Value>,
    quota_ends: Option<Timestamp>,
}

pub(super) fn launch(setup: &Setup<'_>) -> Launch {
    // Sub-agents and goals would work on in turns that the runner does not follow.
    let mut config = json!({ "features.multi_agent": false, "agents.enabled": false, "features.goals": false });
    // A login shell would have another PATH than the checks do.
    config["allow_login_shell"] = json!(false);
    // The provider does the search, so it cannot be asked about.
    if !setup.palette.contains(&Tool::Web) {
        config["web_search"] = json!("disabled");
    }
    if let Some((program, variables)) = &setup.tools {
        config[format!("mcp_servers.{}", tools::SERVER)] = json!({
            "command": program,
            "args": tools::ARGUMENTS,
            "env": variables.iter().map(|(name, value)| (name.clone(), json!(value))).collect::<Map<_, _>>(),
            "required": true,
            "tool_timeout_sec": tools::PATIENCE,
        });
    }
    let mut opening = json!({
        "cwd": setup.folder.to_string_lossy(),
        "model": setup.worker.model,
        "sandbox": "danger-full-access",
        "approvalPolicy": "untrusted",
        "approvalsReviewer": "user",
        "config": config,
    });
    if let Some(id) = setup.resume {
        (opening["threadId"], opening["excludeTurns"]) = (json!(id), json!(true));
    }
    Launch::new(&["codex", "app-server"], &[], Codex { opening, ..Codex::default() })
}

/// It has no tool for reading, but says when a command only reads.
fn command(item: &Value) -> ToolCall {
    let (text, actions) = (text_of(&item["command"]), &item["commandActions"]);
    let reads = |action: &Value| ["read", "listFiles", "search"].contains(&text_of(&action["type"]));
    let only_reads = items(actions).next().is_some() && items(actions).all(reads) && !text.contains(['>', '`', '$']);
    let bare = items(actions)
        .map(|action| text_of(&action["command"]))
        .next()
        .filter(|_| actions[1].is_null() && actions[0]["type"] == "unknown");
    let call = tool_call("shell", Some(Tool::Shell), bare.unwrap_or(text).to_owned());
    if only_reads { ToolCall { kind: Some(Tool::Read), ..call } } else { call }
}

fn call(item: &Value) -> Option<ToolCall> {
    let (name, kind, subject) = match text_of(&item["type"]) {
        "commandExecution" => return Some(command(item)),
        "fileChange" => {
            let paths: Vec<_> = items(&item["changes"]).map(|change| text_of(&change["path"])).collect();
            ("patch".to_owned(), Tool::Edit, paths.join(" "))
        }
        "mcpToolCall" => {
            let name = format!("{}_{}", text_of(&item["server"]), text_of(&item["tool"]));
            (name, Tool::Other, subject_of(&item["arguments"]).unwrap_or_default())
        }
        "webSearch" => ("search".to_owned(), Tool::Web, text_of(&item["query"]).to_owned()),
        "imageView" => ("view".to_owned(), Tool::Read, text_of(&item["path"]).to_owned()),
        _ => return None,
    };
    Some(tool_call(&name, Some(kind), subject))
}

fn reason(error: &Value) -> &str {
    error["additionalDetails"].as_str().or(error["message"].as_str()).unwrap_or("it gave no reason")
}

impl Codex {
    fn answered(&mut self, method: &str, result: &Value, wire: &mut Wire) {
        match method {
            "initialize" => {
                wire.send(rpc::notice("initialized", json!({})));
                self.rpc.ask("account/read", json!({}), wire);
            }
            "account/read" if result["account"].is_null() && result["requiresOpenaiAuth"] == true => {
                wire.fail(Fault::Login("it has no login".into()))
            }
            "account/read" => {
                self.is_a_subscription = result["account"]["type"] == "chatgpt" && result["requiresOpenaiAuth"] == true;
                let method = if self.opening["threadId"].is_null() { "thread/start" } else { "thread/resume" };
                self.rpc.ask(method, &self.opening, wire);
            }
            "thread/start" | "thread/resume" => {
                (self.thread, self.model) = (result["thread"]["id"].clone(), text_of(&result["model"]).to_owned());
                self.log = result["thread"]["path"].as_str().map(Log::open);
                wire.tell(Event::Named(text_of(&self.thread).to_owned()));
                wire.tell(Event::Ready { is_a_subscription: self.is_a_subscription });
            }
            _ => {}
        }
    }

    fn asked(&mut self, id: &Value, method: &str, params: &Value, wire: &mut Wire) {
        let (key, call) = match method {
            "item/commandExecution/requestApproval" => {
                self.asked.push(params["itemId"].clone());
                ("decision", Some(command(params)))
            }
            "item/fileChange/requestApproval" => {
                let known = self.call.take().filter(|call| call.kind == Some(Tool::Edit));
                ("decision", known.or(Some(tool_call("patch", Some(Tool::Edit), String::new()))))
            }
            "mcpServer/elicitation/request" if params["_meta"]["codex_approval_kind"] == "mcp_tool_call" => {
                let is_ours = params["serverName"] == tools::SERVER;
                let subject = format!("{} {}", text_of(&params["message"]), params["_meta"]["tool_params"]);
                ("action", (!is_ours).then(|| tool_call(text_of(&params["serverName"]), Some(Tool::Other), subject)))
            }
            _ => return wire.send(rpc::unsupported(id)),
        };
        let reply = |word: &str| rpc::answer(id, json!({ key: word }));
        self.kept_back.push((Gate { replies: Some((reply("accept"), reply("cancel"))), call }, Instant::now()));
    }

    fn noticed(&mut self, method: &str, params: &Value, wire: &mut Wire) {
        let (item, turn) = (&params["item"], &params["turn"]);
        match (method, text_of(&item["type"])) {
            ("account/rateLimits/updated", _) => {
                let windows = ["primary", "secondary"].map(|name| &params["rateLimits"][name]);
                let full = windows.iter().filter(|window| window["usedPercent"].as_f64() >= Some(100.0));
                self.quota_ends =
                    full.filter_map(|window| Timestamp::from_second(window["resetsAt"].as_i64()?).ok()).max();
            }
            _ if params["threadId"] != self.thread => {}
            ("thread/tokenUsage/updated", _) => self.counted(&params["tokenUsage"], wire),
            ("turn/started", _) => (self.turn, self.has_been_prompted) = (turn["id"].clone(), true),
            ("item/started", kind) => {
                let call = call(item);
                if kind == "fileChange" {
                    self.call = call.clone();
                }
                wire.events.extend(call.map(Event::Called));
            }
            ("item/completed", "agentMessage") => wire.tell(Event::Said(text_of(&item["text"]).to_owned())),
            ("item/completed", "contextCompaction") => wire.tell(Event::Compacted),
            ("item/completed", kind) => {
                let parts = items(&item["result"]["content"]).map(|part| text_of(&part["text"]));
                let diffs = items(&item["changes"]).map(|change| text_of(&change["diff"]));
                wire.tell(Event::Returned(parts.chain(diffs).chain([text_of(&item["aggregatedOutput"])]).collect()));
                let was_asked_about = self.asked.extract_if(.., |id| *id == item["id"]).count() > 0;
                if !was_asked_about && ["commandExecution", "imageView", "webSearch"].contains(&kind) {
                    wire.tell(Event::Gate(Gate { replies: None, call: None }));
                }
            }
            ("error", _) if params["willRetry"] == true => {
                wire.tell(Event::Retrying(reason(&params["error"]).to_owned()))
            }
            ("turn/completed", _) if !self.turn.is_null() && turn["id"] == self.turn => {
                self.turn = Value::Null;
                self.asked.clear();
                self.kept_back.clear();
                wire.tell(Event::Ended(match text_of(&turn["status"]) {
                    "completed" => Ok(()),
                    "interrupted" => Err(Fault::Passing("its turn was interrupted".into())),
                    _ => Err(self.fault(&turn["error"])),
                }));
            }
            _ => {}
        }
    }

    /// It reports the thread's totals, more than once for some calls, and on resuming for all the earlier ones.
    fn counted(&mut self, usage: &Value, wire: &mut Wire) {
        let keys = ["inputTokens", "cachedInputTokens", "cacheWriteInputTokens", "outputTokens"];
        let totals = keys.map(|key| count(&usage["total"][key]));
        let before = std::mem::replace(&mut self.totals, totals);
        if self.has_been_prompted {
            self.reported =
                std::array::from_fn(|at| self.reported[at].saturating_add(totals[at].saturating_sub(before[at])));
            self.spend_up_to(self.reported, wire);
        }
        wire.tell(Event::Context {
            used: count(&usage["last"]["totalTokens"]),
            size: count(&usage["modelContextWindow"]),
        });
    }

    fn spend_up_to(&mut self, totals: Counts, wire: &mut Wire) {
        let [input, cached, cache_write, output] = std::array::from_fn(|at| totals[at].saturating_sub(self.told[at]));
        self.told = std::array::from_fn(|at| self.told[at].max(totals[at]));
        let input = input.saturating_sub(cached).saturating_sub(cache_write);
        wire.tell(Event::Spent(Tokens { model: self.model.clone(), input, cached, cache_write, output, usd: None }));
    }

    fn fault(&self, error: &Value) -> Fault {
        let (info, said) = (&error["codexErrorInfo"], reason(error));
        match (text_of(info), info.as_object().and_then(|kinds| kinds.values().next())) {
            ("usageLimitExceeded", _) => Fault::Quota(self.quota_ends),
            ("contextWindowExceeded", _) => Fault::Overflow,
            ("unauthorized", _) => Fault::Login(said.to_owned()),
            ("rateLimitExceeded" | "serverOverloaded" | "internalServerError", _) => Fault::Passing(said.to_owned()),
            // A connection that failed with no answer at all is an outage.
            (_, Some(connection)) => Fault::of(connection["httpStatusCode"].as_u64().or(Some(503)), said),
            _ => Fault::of(None, said),
        }
    }
}

impl Protocol for Codex {
    fn greet(&mut self, wire: &mut Wire) {
        let client = json!({ "name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION") });
        self.rpc.ask("initialize", json!({ "clientInfo": client }), wire);
    }

    fn hear(&mut self, message: Value, wire: &mut Wire) {
        match self.rpc.read(message) {
            Some(Incoming::Answer(method, Ok(result))) => self.answered(method, &result, wire),
            // The turn had ended by itself.
            Some(Incoming::Answer("turn/interrupt", Err(_))) | None => {}
            Some(Incoming::Answer(_, Err(error))) => wire.fail(self.fault(&error)),
            Some(Incoming::Request { id, method, params }) => self.asked(&id, &method, &params, wire),
            Some(Incoming::Notice { method, params }) => self.noticed(&method, &params, wire),
        }
    }

    fn prompt(&mut self, text: &str, wire: &mut Wire) {
        self.rpc.ask(
            "turn/start",
            json!({ "threadId": self.thread, "input": [{ "type": "text", "text": text }] }),
            wire,
        );
    }

    fn halt(&mut self, _: bool, wire: &mut Wire) {
        self.rpc.ask("turn/interrupt", json!({ "threadId": self.thread, "turnId": self.turn }), wire);
    }

    /// Its own limit is a number of tokens, and the window is not known until it has started.
    fn compact(&mut self, wire: &mut Wire) -> bool {
        self.rpc.ask("thread/compact/start", json!({ "threadId": self.thread }), wire);
        true
    }

    fn glance(&mut self, wire: &mut Wire) {
        let Some((_, since)) = self.kept_back.first() else { return };
        let is_overdue = since.elapsed() > LOG_PATIENCE;
        if let Some(log) = &mut self.log {
            log.read_on();
            let logged = log.totals;
            if logged <= self.reported && !is_overdue {
                return;
            }
            self.spend_up_to(logged, wire);
            // This version logs no usage.
            self.log.take_if(|_| logged == Counts::default());
        }
        wire.events.extend(self.kept_back.drain(..).map(|(gate, _)| Event::Gate(gate)));
    }
}
