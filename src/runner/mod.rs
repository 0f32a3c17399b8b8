//! Executes a mission: one dispatcher, the jobs that it starts, and the lanes that they work in.

mod calls;
mod courier;
mod dispatcher;
mod jobs;
mod notify;
mod output;
mod pace;
pub mod presence;
mod seat;
mod site;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use courier::Sharing;
pub use jobs::{BaseResult, Chat, Chatted, Visit, Visited, chat, try_agent, try_checks, visit};
pub use output::{CommandOutput, read_running_output};

use crate::error::{Context, Error, Result};
use crate::git::Repo;
use crate::model::{Event, Mission, Settings};
use crate::store::Record;

/// Who signs what no person did.
const RUNNER: &str = "runner";

pub struct Options<'a> {
    /// Called at the start, and again when a person has answered something that new settings could mend.
    pub settings: &'a dyn Fn(&Mission) -> Result<Settings>,
    /// The folder that holds every repository's lanes.
    pub state_dir: &'a Path,
    pub manner: Manner<'a>,
    /// Called when the mission would run commands that this clone has not approved. Whether it has found cause to.
    pub vouch: &'a dyn Fn(&Mission) -> Result<bool>,
    /// For `run --shared`.
    pub sharing: Option<Arc<Sharing>>,
}

/// How `run` was asked for.
#[derive(Clone, Copy, Default)]
pub struct Manner<'a> {
    /// `run -j`.
    pub jobs: Option<usize>,
    /// While it holds true, the runner stays for a person's answer. Whoever clears it should poke the runner.
    pub wait: Option<&'a AtomicBool>,
    /// Keep the machine from sleeping while jobs run.
    pub keep_awake: bool,
}

/// What the runner tells whoever is watching.
pub enum Report<'a> {
    /// These events were just written, by anyone, and the mission now stands so.
    Recorded(&'a [Event], &'a Mission),
    /// A job began, or went on to something else. `subject` is its ticket, or "validation".
    Working {
        job: u64,
        subject: &'a str,
        activity: &'a str,
    },
    /// The last lines that a job's command has printed.
    Output {
        job: u64,
        tail: &'a str,
    },
    Finished {
        job: u64,
    },
    Notice(&'a str),
    /// Nothing can go on without a person. Said again if what it waits for changes.
    Waiting(&'a Mission),
    /// The wait is over.
    Resumed,
}

/// Why the runner returned.
#[derive(Debug)]
pub enum Ending {
    /// Nothing more can be done without a person. The mission's state says what it waits for.
    Idle,
    /// Checked work waits, because the mission branch cannot be moved.
    Held(Error),
    /// By a signal. Running steps were stopped and their work saved.
    Interrupted,
    /// The plan came from another clone, and nobody here has approved it.
    Untrusted,
    /// A shared runner was silent for too long, and others have taken over its work.
    Expelled,
}

/// Does whatever is next until a person is needed.
///
/// After an error, the jobs that were running have been allowed to finish, and running again goes on from there.
pub fn run(
    repo: &Arc<Repo>,
    record: &mut Record,
    options: Options<'_>,
    report: &mut dyn FnMut(Report<'_>),
) -> Result<Ending> {
    let ending = runtime("the runner")?.block_on(dispatcher::dispatch(repo, record, options, report));
    record.save_cache();
    ending
}

fn runtime(purpose: &str) -> Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .context(format_args!("could not start {purpose}"))
}
