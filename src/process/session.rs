//! A supervised program that is talked to in lines of JSON.
//!
//! Nothing here blocks, so a program that stops reading, or never stops writing, holds up no one.
//! Cancelling its job does not end it: the caller may want its last words first.

use std::io::{ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::event::PollFlags;

use super::lines::Lines;
use super::supervisor::Supervised;
use super::{Control, Finished, Shell};
use crate::error::{Context, Result};

/// While this much waits to be read by the program, it is not listened to, and so is sent no more replies.
const BACKLOG: usize = 1 << 20;

pub struct Session<'a> {
    supervised: Supervised<'a>,
    input: PipeWriter,
    output: PipeReader,
    unsent: Vec<u8>,
    lines: Lines,
}

pub enum Heard {
    Line(Vec<u8>),
    Nothing,
    /// It has ended, and all that it said has been heard.
    End,
}

impl<'a> Session<'a> {
    pub fn start(shell: Shell<'a>, control: &'a Control) -> Result<Self> {
        let pipes = || -> std::io::Result<_> {
            let ((hears, input), (output, says)) = (std::io::pipe()?, std::io::pipe()?);
            rustix::io::ioctl_fionbio(&input, true)?;
            rustix::io::ioctl_fionbio(&output, true)?;
            Ok((input, output, (hears, says)))
        };
        let (input, output, theirs) = pipes().context("could not create a pipe")?;
        let supervised = Supervised::start(shell, control, Some(theirs))?;
        Ok(Self { supervised, input, output, unsent: Vec::new(), lines: Lines::default() })
    }

    pub fn send(&mut self, message: &serde_json::Value) {
        self.unsent.extend(format!("{message}\n").bytes());
    }

    /// Waits for a line, for `patience` at most.
    pub fn hear(&mut self, patience: Duration) -> Heard {
        if !self.unsent.is_empty() {
            match self.input.write(&self.unsent) {
                Ok(length) => drop(self.unsent.drain(..length)),
                Err(error) if error.kind() == ErrorKind::BrokenPipe => self.unsent.clear(),
                Err(_) => {}
            }
        }
        if self.lines.ready.is_empty() {
            let had_ended = self.supervised.has_ended;
            let listens = had_ended || self.unsent.len() < BACKLOG;
            if !had_ended {
                let output = listens.then_some((self.output.as_fd(), PollFlags::IN));
                let input = (!self.unsent.is_empty()).then_some((self.input.as_fd(), PollFlags::OUT));
                self.supervised.watch(&Vec::from_iter(output.into_iter().chain(input)), patience);
            }
            let mut chunk = [0; 64 << 10];
            match if listens { self.output.read(&mut chunk).unwrap_or(0) } else { 0 } {
                0 if had_ended => return Heard::End,
                length => self.lines.push(&chunk[..length]),
            }
        }
        self.lines.ready.pop_front().map_or(Heard::Nothing, Heard::Line)
    }

    /// Ends it, unless it has ended. The output is what it wrote to standard error.
    pub fn finish(mut self) -> Result<Finished> {
        self.supervised.stop();
        while !matches!(self.hear(Duration::MAX), Heard::End) {}
        self.supervised.finish()
    }
}
