//! How each provider words an answer, and each agent names its tools.

use serde_json::{Value, json};

use super::{CACHED, OUTPUT, Reply};

#[derive(Clone, Copy, PartialEq)]
pub enum Api {
    /// Anthropic's, for Claude Code.
    Messages,
    /// OpenAI's, for Codex.
    Responses,
    /// OpenAI's older one, for opencode.
    Chat,
    Gemini,
}

impl Api {
    pub fn at(request_line: &str) -> Option<Self> {
        let paths = [
            ("/messages?", Self::Messages),
            ("/responses ", Self::Responses),
            ("/chat/", Self::Chat),
            (":streamGenerate", Self::Gemini),
        ];
        paths
            .into_iter()
            .find(|(path, _)| request_line.starts_with("POST") && request_line.contains(path))
            .map(|(_, api)| api)
    }

    /// Whether the agent asks on its own account, and not for the next step of its work.
    pub fn is_an_aside(self, request: &Value) -> bool {
        let turns = ["messages", "input", "contents"].into_iter().find_map(|key| request[key].as_array()).unwrap();
        let end = json!(turns[turns.len().saturating_sub(if self == Self::Messages { 2 } else { 1 })..]).to_string();
        let has_tools = request["tools"][0].is_object() || turns.iter().any(|turn| turn["tools"][0].is_object());
        !has_tools || end.contains("create a detailed summary") || end.contains("CONTEXT CHECKPOINT COMPACTION")
    }

    fn tool_call(self, reply: &Reply) -> Option<(String, Value)> {
        let pick = |names: [&str; 4]| names[self as usize].to_owned();
        let ours = |name: &str| pick(["mcp__mission__", "mcp__mission__", "mission_", "mcp_mission_"]) + name;
        Some(match *reply {
            Reply::Shell(command) | Reply::Filling(_, command) => (
                pick(["Bash", "exec_command", "bash", "run_shell_command"]),
                json!({ pick(["command", "cmd", "command", "command"]): command }),
            ),
            Reply::Write(path) if self == Self::Responses => {
                ("apply_patch".into(), json!(format!("*** Begin Patch\n*** Add File: {path}\n+hello\n*** End Patch\n")))
            }
            Reply::Write(path) => (
                pick(["Write", "", "write", "write_file"]),
                json!({ pick(["file_path", "", "filePath", "file_path"]): path, "content": "hello\n" }),
            ),
            Reply::Ask(question) => (ours("ask"), json!({ "question": question })),
            Reply::Propose(goal, context) => (
                ours("propose_mission").replacen("mission", "missions", 1),
                json!({ "goal": goal, "context": context }),
            ),
            Reply::Assignment => (ours("assignment"), json!({})),
            Reply::Submit(yaml) => (ours("submit"), json!({ "yaml": yaml })),
            _ => return None,
        })
    }

    pub fn stream(self, request: &Value, reply: &Reply, id: &str, input: u64) -> String {
        let (call, text) = (self.tool_call(reply), if let Reply::Say(text) = reply { text } else { "" });
        let (read, total) = (input + CACHED, input + CACHED + OUTPUT);
        let events = match self {
            Self::Messages => {
                let (block, delta, stop) = match call {
                    Some((name, arguments)) => (
                        json!({ "type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": {} }),
                        json!({ "type": "input_json_delta", "partial_json": arguments.to_string() }),
                        "tool_use",
                    ),
                    None => (
                        json!({ "type": "text", "text": "" }),
                        json!({ "type": "text_delta", "text": text }),
                        "end_turn",
                    ),
                };
                let usage = json!({ "input_tokens": input, "cache_read_input_tokens": CACHED, "output_tokens": 1 });
                let message = json!({ "id": id, "type": "message", "role": "assistant", "model": request["model"], "content": [], "usage": usage });
                vec![
                    json!({ "type": "message_start", "message": message }),
                    json!({ "type": "content_block_start", "index": 0, "content_block": block }),
                    json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
                    json!({ "type": "content_block_stop", "index": 0 }),
                    json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": { "output_tokens": OUTPUT } }),
                    json!({ "type": "message_stop" }),
                ]
            }
            Self::Responses => {
                // Its default model calls every tool from JavaScript.
                let item = match call {
                    Some((name, arguments)) => {
                        let script =
                            format!("// @exec: {{\"yield_time_ms\": 600000}}\ntext(await tools.{name}({arguments}))");
                        json!({ "type": "custom_tool_call", "call_id": id, "name": "exec", "input": script })
                    }
                    None => {
                        json!({ "type": "message", "id": id, "role": "assistant", "content": [{ "type": "output_text", "text": text }] })
                    }
                };
                let usage = json!({ "input_tokens": read, "input_tokens_details": { "cached_tokens": CACHED }, "output_tokens": OUTPUT, "total_tokens": total });
                vec![
                    json!({ "type": "response.created", "response": { "id": id } }),
                    json!({ "type": "response.output_item.done", "item": item }),
                    json!({ "type": "response.completed", "response": { "id": id, "usage": usage } }),
                ]
            }
            Self::Chat => {
                let (delta, stop) = match call {
                    Some((name, arguments)) => {
                        let function = json!({ "name": name, "arguments": arguments.to_string() });
                        (
                            json!({ "tool_calls": [{ "index": 0, "id": id, "type": "function", "function": function }] }),
                            "tool_calls",
                        )
                    }
                    None => (json!({ "content": text }), "stop"),
                };
                let usage = json!({ "prompt_tokens": read, "prompt_tokens_details": { "cached_tokens": CACHED }, "completion_tokens": OUTPUT, "total_tokens": total });
                vec![
                    json!({ "id": id, "choices": [{ "index": 0, "delta": delta, "finish_reason": stop }], "usage": usage }),
                ]
            }
            Self::Gemini => {
                let part = call.map_or(
                    json!({ "text": text }),
                    |(name, args)| json!({ "functionCall": { "name": name, "args": args } }),
                );
                let usage = json!({ "promptTokenCount": read, "cachedContentTokenCount": CACHED, "candidatesTokenCount": OUTPUT, "totalTokenCount": total });
                vec![
                    json!({ "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }], "usageMetadata": usage }),
                ]
            }
        };
        let frame = |event: &Value| {
            format!(
                "{}data: {event}\n\n",
                event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default()
            )
        };
        events.iter().map(frame).collect()
    }

    /// The status, the headers and the body.
    pub fn refusal(self, reply: &Reply) -> (u16, String, String) {
        let mut headers = "content-type: application/json\r\n".to_owned();
        let (status, kind, message) = match reply {
            // opencode passes on the words, and not the status.
            Reply::BadKey if self == Self::Chat => (401, "invalid_api_key", "Incorrect API key."),
            Reply::BadKey => (401, "authentication_error", "That key is not known here."),
            Reply::Quota(_) => (429, "usage_limit_reached", "The usage limit has been reached."),
            _ => (429, "rate_limit_error", "Rate limit reached."),
        };
        let mut error = json!({ "type": kind, "code": kind, "message": message });
        if self == Self::Gemini {
            error["code"] = json!(status);
        }
        if let Reply::Quota(seconds) = reply {
            let end = jiff::Timestamp::now().as_second() + *seconds as i64;
            headers += &format!(
                "retry-after: {seconds}\r\nanthropic-ratelimit-unified-status: rejected\r\nanthropic-ratelimit-unified-reset: {end}\r\n"
            );
            headers += &format!("x-codex-primary-used-percent: 100\r\nx-codex-primary-reset-at: {end}\r\n");
            let violations = json!([{ "quotaId": "RequestsPerDay" }]);
            error["details"] =
                json!([{ "@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": violations }]);
        }
        (status, headers, json!({ "type": "error", "error": error }).to_string())
    }
}
