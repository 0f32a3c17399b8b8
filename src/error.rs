//! The one error type: what went wrong, what to do about it, and where in a file.
//!
//! Every layer returns it, and only the front ends print it.

use std::fmt::{self, Display};
use std::ops::Range;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone)]
pub struct Error {
    pub message: String,
    pub help: Option<String>,
    /// A command that the reader can paste to get further.
    pub command: Option<String>,
    pub file: Option<Box<FileProblems>>,
}

/// Everything that is wrong with one file, in the order of its lines.
#[derive(Debug, Clone)]
pub struct FileProblems {
    pub name: String,
    pub text: String,
    pub problems: Vec<Problem>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    /// Byte offsets into the file's text.
    pub span: Range<usize>,
    pub message: String,
    pub help: Option<String>,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None, command: None, file: None }
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    pub fn command(mut self, command: impl Into<String>) -> Self {
        self.command = Some(command.into());
        self
    }

    /// The system's own faults can come up anywhere, in our words or in git's, and have the same cure everywhere.
    pub fn advised(self) -> Self {
        const CURES: [(&str, &str); 4] = [
            ("No space left on device", "free some space there and try again; no work is lost"),
            ("Disk quota exceeded", "free some space there and try again; no work is lost"),
            (
                "Read-only file system",
                "that place is read-only, so only queries work; use a copy that you can write to",
            ),
            ("Permission denied (os error", "check who owns that place, and that you may use it"),
        ];
        let cure = CURES.iter().find(|(fault, _)| self.message.contains(fault)).map(|(_, cure)| (*cure).to_owned());
        Self { help: self.help.or(cure), ..self }
    }

    /// All of it as plain text, for a reader that has no terminal.
    pub fn describe(&self) -> String {
        let with_help = |message: &str, help: &Option<String>| {
            help.iter().fold(message.to_owned(), |all, help| format!("{all} ({help})"))
        };
        let problems = self.file.iter().flat_map(|file| {
            file.problems
                .iter()
                .map(|it| format!("\n- line {}: {}", file.line_of(it), with_help(&it.message, &it.help)))
        });
        [with_help(&self.message, &self.help)].into_iter().chain(problems).collect()
    }

    /// Says what was being attempted, ahead of the cause.
    pub fn within(mut self, attempt: impl Display) -> Self {
        self.message = format!("{attempt}: {}", self.message);
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl FileProblems {
    /// From 1.
    pub fn line_of(&self, problem: &Problem) -> usize {
        self.text[..problem.span.start].matches('\n').count() + 1
    }
}

impl Problem {
    pub fn new(span: Range<usize>, message: impl Into<String>) -> Self {
        Self { span, message: message.into(), help: None }
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }
}

/// Turns a library's error into ours, keeping its chain of causes.
pub trait Context<T> {
    fn context(self, attempt: impl Display) -> Result<T>;
}

impl<T, E: std::error::Error> Context<T> for Result<T, E> {
    fn context(self, attempt: impl Display) -> Result<T> {
        self.map_err(|error| {
            let first: &dyn std::error::Error = &error;
            let causes: Vec<_> =
                std::iter::successors(Some(first), |cause| cause.source()).map(ToString::to_string).collect();
            Error::new(causes.join(": ")).within(attempt)
        })
    }
}
