//! How a step reaches its runner: one line of JSON over the runner's socket, and one in reply.
//!
//! A step can ask and report, and nothing else. Its token is good for as long as it runs.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

use crate::error::{Context, Error, Result};
use crate::model::Usage;

#[derive(Clone)]
pub struct Line {
    pub socket: PathBuf,
    pub token: String,
}

#[derive(Serialize, Deserialize)]
pub struct Call {
    pub token: String,
    pub request: Request,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    Ask(String),
    Usage(Usage),
}

/// The answer, if one was given, or why the call was refused.
pub type Reply = Result<Option<String>, String>;

impl Line {
    pub const SOCKET: &str = "MISSION_SOCKET";
    pub const TOKEN: &str = "MISSION_TOKEN";
    /// In bytes.
    pub const LONGEST_QUESTION: usize = 16 << 10;

    pub fn new_token() -> String {
        // Its keys come from the system's source of randomness.
        let random = || std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
        format!("{:016x}{:016x}", random(), random())
    }

    /// Waits for the reply, however long it takes.
    pub fn call(&self, request: Request) -> Result<Option<String>> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build();
        runtime.context("could not reach the runner")?.block_on(self.exchange(request))
    }

    /// Dropping it hangs up.
    pub(super) async fn exchange(&self, request: Request) -> Result<Option<String>> {
        if matches!(&request, Request::Ask(question) if question.len() > Self::LONGEST_QUESTION) {
            return Err(Error::new(format!("a question may have at most {} KiB", Self::LONGEST_QUESTION >> 10))
                .help("make it shorter"));
        }
        let exchange = async || -> std::io::Result<Reply> {
            let mut stream = UnixStream::connect(&self.socket).await?;
            let call = serde_json::to_string(&Call { token: self.token.clone(), request })?;
            stream.write_all((call + "\n").as_bytes()).await?;
            let mut reply = String::new();
            BufReader::new(stream).read_line(&mut reply).await?;
            Ok(serde_json::from_str(&reply).unwrap_or(Err("the runner ended the call".into())))
        };
        exchange().await.context("could not reach the runner")?.map_err(Error::new)
    }
}
