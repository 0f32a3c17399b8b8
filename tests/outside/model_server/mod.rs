//! A scripted stand-in for the models behind the four agents, on loopback. It keeps its own account of what it sent.

mod apis;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::Value;

use self::apis::Api;
use crate::http;

/// Of every answer. Its input is a thousand tokens more, unless it is `Filling`.
const CACHED: u64 = 200;
const OUTPUT: u64 = 50;
pub const CALL: u64 = 1000 + CACHED + OUTPUT;

/// What the model does when it is next called.
#[derive(Debug, Clone)]
pub enum Reply {
    Say(&'static str),
    Shell(&'static str),
    /// A new file, with this name.
    Write(&'static str),
    Ask(&'static str),
    Assignment,
    Submit(&'static str),
    /// A mission, with its goal and context.
    Propose(&'static str, &'static str),
    /// A command, in a call that reads this many tokens.
    Filling(u64, &'static str),
    RateLimit,
    /// Which ends after this many seconds, if the API can say so.
    Quota(u64),
    BadKey,
    /// It never answers.
    Hang,
}

pub struct ModelServer {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    pub script: VecDeque<Reply>,
    /// Each request that the script answered, as JSON.
    pub requests: Vec<String>,
    /// How many others it answered, such as those for a summary.
    pub asides: usize,
    pub tool_calls: usize,
    pub tokens: u64,
}

impl ModelServer {
    pub fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let url = http::serve(move |request| match Api::at(&request.head[0]) {
            None => Some((404, "content-type: application/json\r\n".to_owned(), "{}".to_owned())),
            Some(api) => answer(api, &request.body, &mut shared.lock().unwrap()),
        });
        Self { url, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }
}

fn answer(api: Api, request: &Value, state: &mut State) -> Option<http::Response> {
    let reply = if api.is_an_aside(request) {
        state.asides += 1;
        Reply::Say("<summary>The gist so far.</summary>")
    } else {
        state.requests.push(request.to_string());
        state.script.pop_front().unwrap_or(Reply::Say("The script is over."))
    };
    let input = match reply {
        Reply::Hang => return None,
        Reply::RateLimit | Reply::Quota(_) | Reply::BadKey => return Some(api.refusal(&reply)),
        Reply::Filling(tokens, _) => tokens,
        _ => CALL - CACHED - OUTPUT,
    };
    state.tokens += input + CACHED + OUTPUT;
    state.tool_calls += usize::from(!matches!(reply, Reply::Say(_)));
    let body = api.stream(request, &reply, &format!("n{}", state.requests.len() + state.asides), input);
    Some((200, "content-type: text/event-stream\r\n".to_owned(), body))
}
