//! The only code that names gix or calls git.
//!
//! gix reads and writes objects. git does whatever the user's configuration must govern: refs,
//! checkouts, signing and merges of code.

mod blame;
mod checkouts;
mod command;
mod commit;
mod configuration;
mod files;
mod history;
mod ignore;
mod included;
mod job_directory;
mod merge;
mod neighbours;
mod objects;
mod pager;
mod refs;
mod remote;
mod rescue;
mod submodule_metadata;
mod upkeep;
mod worktree;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

pub use self::pager::page;
pub use blame::Origin;
pub use checkouts::Checkout;
pub use commit::NewCommit;
pub use configuration::JobConfiguration;
pub use files::Files;
pub use history::FileSize;
pub use ignore::IgnorePatterns;
pub use included::Included;
pub use job_directory::{JobGitContent, JobGitDirectory, JobGitFiles};
pub use merge::Merge;
pub use objects::{Commit, Difference, Entry};
pub use refs::{Expect, RefUpdate, branch_ref};
pub use remote::{FETCHED, Pushed, Remote};
pub use submodule_metadata::SubmoduleMetadata;
pub use worktree::Worktree;

use self::command::Git;
use crate::error::{Context, Error, Result};
use crate::model::Source;
use crate::process::{self, Dialogue};

/// A repository, as seen from the checkout that the command was typed in.
pub struct Repo {
    common_dir: PathBuf,
    git_dir: PathBuf,
    workdir: Option<PathBuf>,
    objects: Mutex<gix::Repository>,
    /// Starting git costs more than reading or moving a ref, so these two stay.
    ref_reader: Mutex<Option<Dialogue>>,
    ref_writer: Mutex<Option<Dialogue>>,
    author: OnceLock<commit::Person>,
    committer: OnceLock<commit::Person>,
    signs: OnceLock<bool>,
    neighbours: Mutex<BTreeMap<Source, Arc<Repo>>>,
    /// Whether it is our own copy of a repository that the settings name by its URL.
    is_a_clone: bool,
}

impl Repo {
    /// Finds the repository as git would from `folder`, `GIT_DIR` and `safe.directory` included.
    pub fn discover(folder: &Path) -> Result<Self> {
        Self::find(process::inheriting("git"), folder)
    }

    fn find(mut git: std::process::Command, folder: &Path) -> Result<Self> {
        git.current_dir(folder).args([
            "rev-parse",
            "--path-format=absolute",
            "--git-common-dir",
            "--git-dir",
            "--show-toplevel",
        ]);
        let output = process::capture(&mut git, None).map_err(|error| error.help("install git 2.39 or later"))?;
        // In a bare repository git prints the first two and then fails.
        let mut lines = output.stdout.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()).map(path);
        let (Some(common_dir), Some(git_dir)) = (lines.next(), lines.next()) else {
            return Err(Error::new(command::complaint(&output))
                .help("missions live in a git repository; to try one in a scratch repository, run the demo")
                .command("git mission demo"));
        };
        let options = gix::open::Options::isolated()
            .open_path_as_is(true)
            // By default gix looks for new packs only now and then, and would miss one that git has just written.
            .config_overrides(["gitoxide.core.defaultPackCacheMemoryLimit=8m", "gitoxide.objects.refreshAfter=0"]);
        let objects = gix::open_opts(&common_dir, options).context("could not open the repository")?;
        Ok(Self {
            common_dir,
            git_dir,
            workdir: lines.next(),
            objects: Mutex::new(objects),
            ref_reader: Mutex::default(),
            ref_writer: Mutex::default(),
            author: OnceLock::new(),
            committer: OnceLock::new(),
            signs: OnceLock::new(),
            neighbours: Mutex::default(),
            is_a_clone: false,
        })
    }

    /// The git folder that all of the repository's worktrees share.
    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// The top of the checkout that the command was typed in.
    pub fn workdir(&self) -> Option<&Path> {
        self.workdir.as_deref()
    }

    /// From git's configuration.
    pub fn setting(&self, key: &str) -> Result<Option<String>> {
        let (_, value) = self.git().args(["config", "--get", key]).ask()?;
        Ok(Some(command::text(&value)).filter(|value| !value.is_empty()))
    }

    fn switch(&self, key: &str) -> Result<Option<bool>> {
        let (_, value) = self.git().args(["config", "--type=bool", key]).ask()?;
        Ok(command::text(&value).parse().ok())
    }

    pub fn hooks_folder(&self) -> Result<PathBuf> {
        let git = Git::new(&self.git_dir, self.workdir()).args([
            "rev-parse",
            "--path-format=absolute",
            "--git-path",
            "hooks",
        ]);
        Ok(path(git.run()?.trim_ascii_end()))
    }

    /// An error if it is older than we need.
    pub fn version(&self) -> Result<String> {
        let version = self.git().args(["version"]).text()?.replacen("git version ", "", 1);
        let numbers: Vec<u32> = version.split('.').map_while(|it| it.parse().ok()).collect();
        if numbers[..] < [2, 39][..] { Err(Error::new(format!("{version} is older than 2.39"))) } else { Ok(version) }
    }

    /// Opens a file in the editor that git would use.
    pub fn edit(&self, file: &Path) -> Result<()> {
        let editor = self.git().args(["var", "GIT_EDITOR"]).text().map_err(|error| error.help("set EDITOR"))?;
        let mut command = process::command("sh");
        match process::attend(command.args(["-c", &format!("{editor} \"$@\""), "editor"]).arg(file))? {
            status if status.success() => Ok(()),
            status => Err(Error::new(format!("the editor ended with {status}"))),
        }
    }

    fn git(&self) -> Git {
        Git::new(&self.git_dir, self.workdir()).unattended()
    }
}

fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
