//! A job's private home directory.
//!
//! Each lane has two. Setup and the checks share one. Steps have the other, which starts as a copy, so no check sees
//! what a step has left. Both start afresh whenever setup runs. Before each command the links and the configuration
//! in its home are restored, without following any link that a job has made. Before a check, what earlier checks have
//! added is removed.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::hidden_paths::has_credentials;
use super::named_paths::{list_local_sources, list_named_certificates, list_named_programs};
use super::user_paths::{UserPaths, read_user_file};
use super::{Isolation, Job, PreparedJob, Role};
use crate::error::{Context, Result};
use crate::files::{
    copy_tree, create_directory_within, ensure_file, ensure_symlink, is_beyond_symlink, is_real_directory,
    list_directory, read_regular_file, remove_path,
};
use crate::model::Program;
use crate::policy::credentials::remove_credentials;
use crate::toolchain::{HomeEntry, list_home_entries};

const CHECK_HOME: &str = "checks";
const STEP_HOME: &str = "steps";

/// Holds the configuration files that setup has changed, by their path from the home.
const SETUP_FILES: &str = "setup-files";

/// The name in [`SETUP_FILES`] of the configuration of the job's git directory.
const GIT_CONFIGURATION: &str = "git-config";

/// The name in [`SETUP_FILES`] of the list of the paths in the home after setup.
const SETUP_LISTING: &str = "listing.json";

/// How many levels of the home that list has. What a check adds below those stays.
const LISTING_DEPTH: usize = 5;

/// Where `java.io.tmpdir` points if `/tmp` cannot be written to.
pub(super) const FALLBACK_TMP: &str = ".tmp";

/// What one path of a home must be.
enum Content {
    Link(PathBuf),
    File(Vec<u8>),
    Absent,
}

pub(super) fn get_check_home(job_directory: &Path) -> PathBuf {
    job_directory.join(CHECK_HOME)
}

pub(super) fn get_home_directory(job: &Job<'_>) -> PathBuf {
    job.directory.join(if matches!(job.role, Role::Worker | Role::Command) { STEP_HOME } else { CHECK_HOME })
}

/// Removes the homes in `job_directory`, and with them all that setup has put there. Agents keep their conversations.
pub fn discard_homes(job_directory: &Path) -> Result<()> {
    let mut paths = [CHECK_HOME, STEP_HOME, SETUP_FILES].into_iter().map(|name| job_directory.join(name));
    paths.try_for_each(|path| remove_path(&path).context(format_args!("could not remove {}", path.display())))
}

/// Returns the configuration of the job's git directory as setup left it, if setup has changed it.
pub fn read_setup_git_configuration(job_directory: &Path) -> Option<Vec<u8>> {
    std::fs::read(job_directory.join(SETUP_FILES).join(GIT_CONFIGURATION)).ok()
}

/// Returns the cache that holds `path`, which is relative to a home.
pub(super) fn find_cache(path: &Path) -> Option<&'static Path> {
    static CACHES: LazyLock<HashSet<&Path>> = LazyLock::new(|| {
        let get_cache = |entry| if let HomeEntry::Cache(path) = entry { Some(Path::new(path)) } else { None };
        list_home_entries().filter_map(get_cache).collect()
    });
    path.ancestors().find_map(|parent| CACHES.get(parent).copied())
}

/// Returns the links that make the user's `path` appear in a home, without covering a cache that jobs must write to.
pub(super) fn list_read_only_links(user: &UserPaths, path: &Path) -> Vec<(PathBuf, PathBuf)> {
    let list_caches = || {
        list_home_entries().filter_map(|entry| match entry {
            HomeEntry::Cache(cache) | HomeEntry::UnsharedCache(cache) => Some(Path::new(cache)),
            _ => None,
        })
    };
    let mut links = Vec::new();
    for (name, target) in user.list_links_to(path) {
        if !list_caches().any(|cache| cache.starts_with(&name)) {
            links.push((name, target));
        } else if !list_caches().any(|cache| cache == name) {
            links.extend(list_directory(&target).flat_map(|entry| list_read_only_links(user, &entry)));
        }
    }
    links
}

/// Returns `path` below `root`, after making each of its parents there a directory.
pub(super) fn create_parent_directory(root: &Path, path: &Path) -> io::Result<PathBuf> {
    create_directory_within(root, path.parent().unwrap_or(path)).map(|_| root.join(path))
}

/// Returns `text` with the checkout's path as a whole string replaced, so that what is set for it holds for the lane.
pub(super) fn replace_checkout_path(job: &Job<'_>, text: String) -> String {
    let quote_path = |path: &Path| format!("\"{}\"", path.display());
    match job.checkout.filter(|_| !text.contains(&quote_path(job.lane))) {
        Some(checkout) => text.replace(&quote_path(checkout), &quote_path(job.lane)),
        None => text,
    }
}

/// Calls `visit` with each path below `directory` of `home`, and enters a directory if that returns true.
fn visit_home(home: &Path, directory: &Path, visit: &mut dyn FnMut(&Path) -> io::Result<bool>) -> io::Result<()> {
    for entry in std::fs::read_dir(home.join(directory)).into_iter().flatten().flatten() {
        let path = directory.join(entry.file_name());
        if visit(&path)? && entry.file_type()?.is_dir() && path.iter().count() < LISTING_DEPTH {
            visit_home(home, &path, visit)?;
        }
    }
    Ok(())
}

/// Removes from the checks' `home` whatever is neither planned nor setup's, so that a check cannot pass by it.
fn remove_additions<'a>(
    job_directory: &Path,
    home: &Path,
    planned: impl Iterator<Item = &'a PathBuf>,
) -> io::Result<()> {
    let listing = std::fs::read(job_directory.join(SETUP_FILES).join(SETUP_LISTING)).unwrap_or_default();
    let listing: Vec<String> = serde_json::from_slice(&listing).unwrap_or_default();
    let mut kept: HashSet<&Path> = planned.flat_map(|path| path.ancestors()).collect();
    kept.extend(listing.iter().map(String::as_str).chain([FALLBACK_TMP]).map(Path::new));
    visit_home(home, "".as_ref(), &mut |path| {
        let is_kept = kept.contains(Path::new(&*path.to_string_lossy()));
        if is_kept { Ok(true) } else { remove_path(&home.join(path)).map(|()| false) }
    })
}

impl Isolation {
    /// Replaces the placeholders of [`HomeEntry::Variable`] in `template`.
    pub(super) fn expand_template(&self, template: &str, job: &Job<'_>, prepared: &PreparedJob) -> String {
        let has_tmp = prepared.sandbox.uses_namespaces || prepared.sandbox.writable.contains(&"/tmp".into());
        let tmp = if has_tmp { "/tmp".into() } else { prepared.home.join(FALLBACK_TMP) };
        let values = [
            ("{home}", &*prepared.home),
            ("{lane}", job.lane),
            ("{tmp}", &tmp),
            ("{user}", &self.user.home),
            ("{caches}", job.cache_directory),
        ];
        values.iter().fold(template.to_owned(), |text, (name, path)| text.replace(name, &path.to_string_lossy()))
    }

    /// Returns the user's configuration file `path` as `job` gets it, unless setup has changed it.
    fn read_configuration(&self, job: &Job<'_>, path: &str) -> Option<String> {
        let source = self.user.locate_path(path);
        let is_shared = find_cache(path.as_ref()).is_some();
        // Cargo would read it twice, as a parent's and as its home's, and repeat each list in it.
        let is_in_parent = job.lane.starts_with(&self.user.home) && source == self.user.home.join(path);
        if is_shared && is_in_parent && !has_credentials(&source) {
            return None;
        }
        let text = replace_checkout_path(job, read_user_file(&source)?);
        Some(if job.role == Role::Setup && !is_shared { text } else { remove_credentials(&text) })
    }

    /// Returns what each path of the home must be, and allows `prepared` what that needs.
    fn plan_home(&self, job: &Job<'_>, prepared: &mut PreparedJob) -> BTreeMap<PathBuf, Content> {
        let mut plan =
            BTreeMap::from([(PathBuf::from(".config/git/config"), Content::File(job.git.global.clone().into()))]);
        // `git config --global` writes to this file if it exists, and otherwise to the one above.
        let global_changes = std::fs::read(job.directory.join(SETUP_FILES).join(".gitconfig")).unwrap_or_default();
        plan.insert(".gitconfig".into(), Content::File(global_changes));
        plan.extend([".git-credentials", ".config/git/credentials"].map(|path| (path.into(), Content::Absent)));
        let mut named_paths: Vec<PathBuf> =
            job.git.named_files.iter().map(|path| self.user.expand_home(path)).collect();
        // Git's filters are commands too.
        let mut commands = vec![job.git.global.as_str(), &job.git.local];
        if let Some(Program::Acp(command) | Program::Command(command)) = job.worker.map(|worker| worker.program) {
            commands.push(command);
        }
        let is_in_checkout = |path: &PathBuf| path.is_dir() && job.paths.hidden.iter().any(|it| path.starts_with(it));
        let programs = commands.into_iter().flat_map(|command| list_named_programs(&self.user, command));
        named_paths.extend(programs.filter(|path| !is_in_checkout(path)));
        for entry in list_home_entries() {
            let (path, content) = match entry {
                HomeEntry::Cache(path) => (path, Content::Link(job.cache_directory.join(path))),
                HomeEntry::UnsharedCache(path) => {
                    let owner = prepared.home.file_name().expect("a home has a name");
                    (path, Content::Link(job.cache_directory.join(owner).join(path)))
                }
                HomeEntry::GeneratedFile(path, template) => {
                    let mut content = match plan.remove(Path::new(path)) {
                        Some(Content::File(copied)) => copied,
                        _ => Vec::new(),
                    };
                    content.extend(self.expand_template(template, job, prepared).bytes());
                    (path, Content::File(content))
                }
                HomeEntry::ConfigurationFile(path) => {
                    let text = self.read_configuration(job, path);
                    if let Some(text) = &text {
                        named_paths.extend(list_named_certificates(&self.user, text));
                        // rustup's settings name each project that has a toolchain of its own.
                        let lines = text.lines().filter(|line| line.contains("file:"));
                        prepared.sandbox.readable.extend(lines.flat_map(list_local_sources));
                        prepared.secret_files.push(self.user.locate_path(path));
                    }
                    let changed = std::fs::read(job.directory.join(SETUP_FILES).join(path)).ok();
                    (path, changed.or(text.map(String::into_bytes)).map_or(Content::Absent, Content::File))
                }
                HomeEntry::Credentials(path) => {
                    let source = self.user.locate_path(path);
                    if job.role == Role::Setup {
                        prepared.sandbox.readable.push(source.clone());
                    }
                    // Another lane's setup may be using a shared link, which no other job can read through.
                    let is_linked = source.exists() && (job.role == Role::Setup || find_cache(path.as_ref()).is_some());
                    prepared.secret_files.push(source.clone());
                    (path, if is_linked { Content::Link(source) } else { Content::Absent })
                }
                _ => continue,
            };
            plan.insert(path.into(), content);
        }
        let named_links = named_paths.iter().flat_map(|path| self.user.list_links_to(path));
        let links: BTreeMap<PathBuf, PathBuf> = named_links.chain(self.links.clone()).collect();
        plan.extend(links.iter().map(|(path, target)| (path.clone(), Content::Link(target.clone()))));
        plan.retain(|path, _| !path.ancestors().skip(1).any(|parent| links.contains_key(parent)));
        prepared.sandbox.readable.extend(named_paths);
        // A proxy's login is in the job's copy of these.
        prepared.secret_files.extend([".gitconfig", ".config/git/config"].map(|path| self.user.locate_path(path)));
        plan
    }

    pub(super) fn prepare_home(&self, job: &Job<'_>, prepared: &mut PreparedJob) -> io::Result<()> {
        let home = prepared.home.clone();
        if !is_real_directory(&home) {
            remove_path(&home)?;
            std::fs::create_dir_all(job.directory)?;
            let is_set_up = job.directory.join(SETUP_FILES).exists() && home.ends_with(STEP_HOME);
            if !is_set_up || !copy_tree(&get_check_home(job.directory), &home) {
                std::fs::create_dir(&home)?;
            }
        }
        let plan = self.plan_home(job, prepared);
        if job.role == Role::Check && !job.paths.has_servers {
            remove_additions(job.directory, &home, plan.keys())?;
        }
        create_directory_within(&home, FALLBACK_TMP.as_ref())?;
        std::fs::create_dir_all(job.cache_directory)?;
        for (path, content) in plan {
            if let Content::Link(target) = &content
                && let Ok(cache) = target.strip_prefix(job.cache_directory)
            {
                // No job can replace the cache itself, which the runner writes into while other jobs run.
                prepared.sandbox.writable.push(create_directory_within(job.cache_directory, cache)?);
            }
            let is_shared = find_cache(&path).is_some_and(|cache| cache != path);
            let root = if is_shared { job.cache_directory } else { &home };
            match content {
                Content::Link(target) => ensure_symlink(&create_parent_directory(root, &path)?, &target)?,
                Content::File(bytes) => ensure_file(&create_parent_directory(root, &path)?, &bytes)?,
                Content::Absent if root.join(&path).symlink_metadata().is_ok() => {
                    remove_path(&create_parent_directory(root, &path)?)?;
                }
                Content::Absent => {}
            }
        }
        Ok(())
    }

    /// Call after setup. It keeps setup's changes to the configuration, and takes every credential out of the home.
    pub fn finish_setup(&self, job: Job<'_>, git_directory: &Path) -> Result<()> {
        let home = get_home_directory(&job);
        let mut files = Vec::new();
        for entry in list_home_entries() {
            if let HomeEntry::ConfigurationFile(path) = entry
                && !is_beyond_symlink(&home, path.as_ref())
            {
                files.push((path, home.join(path), self.read_configuration(&job, path)));
            }
        }
        files.push((".gitconfig", home.join(".gitconfig"), None));
        files.push((GIT_CONFIGURATION, git_directory.join("config"), Some(job.git.local.clone())));
        let save_files = || -> io::Result<()> {
            let directory = create_directory_within(job.directory, SETUP_FILES.as_ref())?;
            let mut listing = Vec::new();
            visit_home(&home, "".as_ref(), &mut |path| {
                listing.push(path.to_string_lossy().into_owned());
                Ok(true)
            })?;
            std::fs::write(directory.join(SETUP_LISTING), serde_json::to_vec(&listing)?)?;
            for (name, path, original) in files {
                let text = read_regular_file(&path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
                if let Some(text) = text.filter(|text| Some(text) != original.as_ref()) {
                    ensure_file(
                        &create_parent_directory(&directory, name.as_ref())?,
                        remove_credentials(&text).as_bytes(),
                    )?;
                }
            }
            Ok(())
        };
        save_files().context(format_args!("could not save the configuration in {}", home.display()))?;
        self.prepare_job(&Job { role: Role::Check, ..job }).map(drop)
    }
}
