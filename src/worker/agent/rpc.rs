//! The part of JSON-RPC that Codex and the Agent Client Protocol have in common.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::Wire;

/// The requests that have yet to be answered, by id.
#[derive(Default)]
pub(super) struct Rpc {
    sent: u64,
    open: HashMap<u64, &'static str>,
}

pub(super) enum Incoming {
    /// To our request with this method: its result, or its error.
    Answer(&'static str, Result<Value, Value>),
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notice {
        method: String,
        params: Value,
    },
}

impl Rpc {
    pub fn ask(&mut self, method: &'static str, params: impl Serialize, wire: &mut Wire) {
        self.sent += 1;
        self.open.insert(self.sent, method);
        wire.send(json!({ "jsonrpc": "2.0", "id": self.sent, "method": method, "params": params }));
    }

    pub fn read(&mut self, message: Value) -> Option<Incoming> {
        let Value::Object(mut fields) = message else { return None };
        let mut take = |key| fields.swap_remove(key);
        let params = take("params").unwrap_or_default();
        Some(match (take("id"), take("method")) {
            (Some(id), Some(Value::String(method))) => Incoming::Request { id, method, params },
            (None, Some(Value::String(method))) => Incoming::Notice { method, params },
            (id, _) => {
                let outcome = take("error").filter(|error| !error.is_null()).map(Err).or(take("result").map(Ok))?;
                Incoming::Answer(self.open.remove(&id?.as_u64()?)?, outcome)
            }
        })
    }
}

pub(super) fn notice(method: &str, params: impl Serialize) -> Value {
    json!({ "jsonrpc": "2.0", "method": method, "params": params })
}

pub(super) fn answer(id: &Value, result: impl Serialize) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "result": result })
}

pub(super) fn unsupported(id: &Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32601, "message": "this client does not support that" } })
}
