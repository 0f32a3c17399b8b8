//! A long-lived child that answers requests line by line.

use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use super::{could_not_run, shield};
use crate::error::{Context, Error, Result};

pub struct Dialogue {
    child: Child,
    replies: BufReader<ChildStdout>,
    /// A file, because nobody reads it until the end and a full pipe would stop the child.
    complaints: std::fs::File,
}

impl Dialogue {
    pub fn start(mut command: Command) -> Result<Self> {
        let complaints = tempfile::tempfile().context("could not create a temporary file")?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(complaints.try_clone().context("could not share a temporary file")?);
        let mut child = shield(&mut command).spawn().context(could_not_run(&command))?;
        let replies = BufReader::new(child.stdout.take().expect("standard output was piped"));
        Ok(Self { child, replies, complaints })
    }

    /// Sends a request, and gives the last of the `lines` that answer it.
    ///
    /// An error holds what the child said before it ended; the dialogue is then of no more use.
    pub fn ask(&mut self, request: &str, lines: usize) -> Result<String> {
        let sent = self.child.stdin.as_mut().is_some_and(|stdin| stdin.write_all(request.as_bytes()).is_ok());
        let mut reply = String::new();
        for _ in 0..lines {
            reply.clear();
            if !sent || self.replies.read_line(&mut reply).unwrap_or(0) == 0 {
                return Err(self.last_words());
            }
        }
        Ok(reply.trim_end().to_owned())
    }

    fn last_words(&mut self) -> Error {
        let status = self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        let mut said = Vec::new();
        let _ = self.complaints.rewind().and_then(|()| self.complaints.read_to_end(&mut said));
        Error::new(if said.is_empty() { status } else { String::from_utf8_lossy(&said).trim().to_owned() })
    }
}

impl Drop for Dialogue {
    /// Waiting closes the child's input, which is its cue to leave.
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}
