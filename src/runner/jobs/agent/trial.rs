//! Finding out, before any work starts, whether an agent can start and is logged in. It makes no model call.

use std::path::Path;
use std::time::Duration;

use super::could_not_start;
use super::link::{Cut, Link};
use crate::error::{Context, Result};
use crate::git::{JobConfiguration, Repo};
use crate::isolation::{Isolation, Job, Role, withhold_forge_tokens};
use crate::lane::{create_pool_directory, get_cache_directory};
use crate::model::{Patience, Settings, Tool, Worker};
use crate::process::{Control, Sandbox, Session, Shell};
use crate::runner::site::{list_checkouts, list_hidden_paths};
use crate::store::Screen;
use crate::worker::agent::{Launch, Setup, launch};

const PATIENCE: Duration = Duration::from_secs(120);

/// It starts in an empty folder, inside the sandbox that its jobs will have.
pub fn try_agent(
    repo: &Repo,
    screen: &Screen,
    state_dir: &Path,
    settings: &Settings,
    worker: Worker<'_>,
) -> Result<()> {
    let pool_directory = create_pool_directory(repo, state_dir)?;
    let scratch = tempfile::Builder::new().prefix("trial-").tempdir_in(&pool_directory);
    let scratch = scratch.context("could not create a temporary directory")?;
    let (folder, control) = (&scratch.path().join("work"), Control::default());
    std::fs::create_dir(folder).context("could not create a temporary directory")?;
    let is_sandboxed = settings.is_sandboxed();
    let setup = Setup { worker, folder, notes: folder, palette: Tool::USUAL, resume: None, is_sandboxed, tools: None };
    let Some(Launch { script, variables, protocol }) = launch(&setup)? else { return Ok(()) };
    let checkouts = list_checkouts(repo);
    let job = Job {
        role: Role::Worker,
        worker: Some(worker),
        lane: folder,
        project_directory: "".as_ref(),
        directory: scratch.path(),
        cache_directory: &get_cache_directory(&pool_directory),
        checkout: None,
        git: &JobConfiguration::default(),
        paths: Sandbox { hidden: list_hidden_paths(repo, &checkouts, &pool_directory), ..Sandbox::default() },
    };
    let isolation = is_sandboxed.then(|| Isolation::new(&settings.sandbox));
    let prepared = isolation.as_ref().map(|isolation| isolation.prepare_job(&job)).transpose()?;
    prepared.iter().try_for_each(|prepared| screen.add_secret_files(&prepared.secret_files))?;
    let own_variables =
        prepared.as_ref().map_or_else(|| withhold_forge_tokens(&settings.sandbox.env), |it| it.variables.clone());
    let shell = Shell {
        script: &script,
        folder,
        env: [own_variables, variables].concat(),
        input: None,
        patience: Patience { timeout: PATIENCE.min(worker.patience.timeout), ..worker.patience },
        sandbox: prepared.as_ref().map(|prepared| prepared.sandbox.clone()),
        servers: None,
        lock: None,
        spare: None,
        on_output: None,
        may_linger: false,
        redact: &|text, from| screen.redact_from(text, from),
    };
    let mut link = Link::new(Session::start(shell, &control)?, protocol, &control, None);
    let started = link.start();
    let finished = link.finish(&started)?;
    // Its jobs will wait out an outage.
    let is_lasting = |cut: &Cut| !matches!(cut, Cut::Fault(fault) if fault.passes());
    let Some(cut) = started.err().filter(is_lasting) else { return Ok(()) };
    let note = isolation
        .zip(prepared)
        .and_then(|(it, prepared)| it.explain_refusal(&prepared, &checkouts, "", &finished.output));
    let mut error =
        could_not_start(worker, cut, finished.exit, &format!("{}\n{}", finished.output, note.unwrap_or_default()));
    error.message = screen.redact(&error.message)?;
    Err(error)
}
