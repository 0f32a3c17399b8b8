//! A job's environment: its private home, its variables, and the policy of its sandbox.
//!
//! [`Isolation`] holds what is found out once about the user's machine. [`Isolation::prepare_job`] then makes the
//! home ready for one command, and returns what that command is started with. Path rules and variables alone give
//! correct results; namespaces only add protection.

mod agent_home;
mod agent_profiles;
mod caches;
mod hidden_paths;
mod home;
mod named_paths;
mod programs;
mod refusal;
mod user_paths;
mod variables;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

pub use self::hidden_paths::{list_sibling_repositories, must_avoid_home};
pub use self::home::{discard_homes, read_setup_git_configuration};
pub use self::named_paths::list_local_dependencies;
use self::user_paths::UserPaths;
pub use self::variables::withhold_forge_tokens;
use crate::error::{Context, Result};
use crate::git::JobConfiguration;
use crate::model::{SandboxSettings, Worker};
use crate::process::{self, Sandbox, Variables};
use crate::toolchain::{HomeEntry, list_home_entries};

/// What a command is run for, which decides what it may use.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    /// It gets its agent's login and settings.
    Worker,
    /// A `run:` step, whose commits stay in its run's history.
    Command,
    Check,
    /// It gets the registries' credentials, and may leave servers running.
    Setup,
    /// It may signal the servers that setup started.
    Teardown,
}

impl Role {
    pub fn manages_servers(self) -> bool {
        matches!(self, Self::Setup | Self::Teardown)
    }
}

/// What all of a runner's jobs have in common.
pub struct Isolation {
    user: UserPaths,
    /// The settings' own allowances. The paths are canonical, or do not exist.
    allowed: Sandbox,
    allowed_variables: Vec<String>,
    hidden: Vec<PathBuf>,
    /// Files inside the toolchains that only setup can read.
    installed_credentials: Vec<PathBuf>,
    /// The toolchains and certificates.
    readable: Vec<PathBuf>,
    /// What a job's home has as links to the user's, by path from the home.
    links: BTreeMap<PathBuf, PathBuf>,
    /// The keys of what has been copied or linked into the caches.
    seeded: Mutex<HashSet<String>>,
}

/// One command, and where it runs.
pub struct Job<'a> {
    pub role: Role,
    pub worker: Option<Worker<'a>>,
    pub lane: &'a Path,
    /// The directory of the project that the command is for, relative to the lane.
    pub project_directory: &'a Path,
    /// Where the lane's homes are. No other lane's job can read it.
    pub directory: &'a Path,
    pub cache_directory: &'a Path,
    /// The checkout whose entries in the user's settings, such as trust, apply to the lane.
    pub checkout: Option<&'a Path>,
    pub git: &'a JobConfiguration,
    /// The paths that come from its repositories, its lane and its runner.
    pub paths: Sandbox,
}

/// What a command is started with.
pub struct PreparedJob {
    pub sandbox: Sandbox,
    pub variables: Variables,
    /// The directories in its home that installers put programs in.
    pub program_directories: [PathBuf; 2],
    /// The files that it can read and that may hold a secret.
    pub secret_files: Vec<PathBuf>,
    home: PathBuf,
    withheld_variables: BTreeSet<String>,
}

impl Isolation {
    pub fn new(settings: &SandboxSettings) -> Self {
        let user = UserPaths::find();
        let mut allowed = user.resolve_allowances(settings);
        let hidden = hidden_paths::list_private_paths(&user, &allowed);
        let mut links = BTreeMap::new();
        let mut readable = programs::find_programs(&user, &hidden, &mut links);
        readable.extend(process::this_program());
        links.extend(allowed.readable.iter().flat_map(|path| home::list_read_only_links(&user, path)));
        links.extend(allowed.writable.iter().flat_map(|path| user.list_links_to(path)));
        // They are resolved once, before any job can replace one with a link.
        for path in [&mut allowed.readable, &mut allowed.writable, &mut allowed.sockets].into_iter().flatten() {
            *path = path.canonicalize().unwrap_or_else(|_| path.clone());
        }
        Self {
            user,
            allowed,
            allowed_variables: settings.env.clone(),
            installed_credentials: hidden_paths::list_installed_credentials(),
            hidden,
            readable,
            links,
            seeded: Mutex::default(),
        }
    }

    /// Returns the canonical paths that the settings allow. They may be inside a checkout.
    pub fn list_allowed_paths(&self) -> impl Iterator<Item = PathBuf> {
        self.allowed.readable.iter().chain(&self.allowed.writable).cloned()
    }

    pub fn prepare_job(&self, job: &Job<'_>) -> Result<PreparedJob> {
        let home = home::get_home_directory(job);
        let mut prepared = PreparedJob {
            sandbox: self.create_policy(job, &home),
            variables: Vec::new(),
            program_directories: [".local/bin", "go/bin"].map(|path| home.join(path)),
            secret_files: self.installed_credentials.clone(),
            withheld_variables: BTreeSet::new(),
            home,
        };
        let result = agent_home::unlink_agents(&prepared.home)
            .and_then(|()| self.prepare_home(job, &mut prepared))
            .and_then(|()| self.prepare_agents(job, &mut prepared));
        let agent_variables = result.context(format_args!("could not prepare {}", prepared.home.display()))?;
        self.seed_caches(job);
        self.set_variables(job, &agent_variables, &mut prepared);
        prepared.secret_files.extend(self.list_allowed_paths());
        Ok(prepared)
    }

    fn create_policy(&self, job: &Job<'_>, home: &Path) -> Sandbox {
        let mut policy = job.paths.clone();
        policy.uses_namespaces = Sandbox::has_namespaces();
        policy.shared_mount = Some(job.cache_directory.to_owned());
        policy.home = Some(home.to_owned());
        policy.may_signal = job.role.manages_servers();
        let is_in_checkout = |path: &PathBuf| job.paths.hidden.iter().any(|hidden| path.starts_with(hidden));
        // `git mission` itself may have been built in the checkout.
        let toolchains = self.readable.iter().filter(|path| !is_in_checkout(path) || self.is_this_program(path));
        policy.readable.extend(toolchains.cloned().chain(self.list_allowed_paths()));
        policy.readable.extend(job.git.named_files.iter().map(|path| self.user.expand_home(path)));
        // What setup installed in its home may be linked to from the lane.
        policy.readable.extend([home::get_check_home(job.directory), job.cache_directory.to_owned()]);
        if job.role != Role::Setup {
            policy.hidden.extend_from_slice(&self.installed_credentials);
        }
        policy.hidden.extend_from_slice(&self.hidden);
        policy.sockets.extend([job.lane, home, &home::get_check_home(job.directory)].map(Path::to_owned));
        policy.sockets.extend_from_slice(&self.allowed.sockets);
        policy.writable.extend([job.lane, home].map(Path::to_owned));
        policy.writable.extend_from_slice(&self.allowed.writable);
        if !policy.uses_namespaces {
            policy.writable.extend(list_temporary_directories(&policy.hidden));
        }
        policy
    }

    fn is_this_program(&self, path: &Path) -> bool {
        process::this_program().is_ok_and(|program| program == path)
    }
}

/// Returns what a job with no namespaces can write to of the shared temporary directories.
fn list_temporary_directories(hidden: &[PathBuf]) -> Vec<PathBuf> {
    // A Landlock rule for a directory covers all that is in it.
    let is_apart =
        |directory: &&str| cfg!(target_os = "macos") || !hidden.iter().any(|path| path.starts_with(directory));
    let mut directories: Vec<PathBuf> = ["/tmp", "/dev/shm"].into_iter().filter(is_apart).map(PathBuf::from).collect();
    if is_apart(&"/tmp") {
        return directories;
    }
    let user_id = rustix::process::geteuid().as_raw().to_string();
    let create_directory = |entry| match entry {
        HomeEntry::TemporaryDirectory(program, path) if process::is_on_path(program) => {
            let path = PathBuf::from(path.replace("$UID", &user_id));
            // Any job or user can put a link there first.
            let is_created = std::fs::create_dir_all(&path).is_ok() && path.canonicalize().is_ok_and(|it| it == path);
            is_created.then_some(path)
        }
        _ => None,
    };
    directories.extend(list_home_entries().filter_map(create_directory));
    directories
}
