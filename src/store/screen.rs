//! Keeps secrets out of the record. Every event passes through here on its way in.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::secret_files::SecretFiles;
use crate::error::{Error, Result};
use crate::git::{Included, Repo, branch_ref};
use crate::model::{Anchor, Change, CommitId, Mission, Revision, Secrets, TextKind};

/// The secrets are those of this process's environment and of the included files. A value that the
/// repository already holds is no secret.
pub struct Screen {
    repo: Arc<Repo>,
    /// The branch that stands for the repository.
    base: Option<String>,
    /// Finding the included files takes git, and most commands store no free text.
    known: Mutex<Option<Known>>,
    secret_files: Mutex<SecretFiles>,
    /// Whether a commit holds a value.
    held: Mutex<HashMap<(CommitId, Vec<u8>), bool>>,
}

#[derive(Clone, Default)]
struct Known {
    included: Arc<Included>,
    /// Every version of them that was seen, since a lane may hold an old one.
    texts: Arc<Vec<(String, String)>>,
    secrets: Arc<Secrets>,
}

impl Screen {
    pub fn new(repo: &Arc<Repo>, base: Option<&str>) -> Arc<Self> {
        Arc::new(Self {
            repo: repo.clone(),
            base: base.map(branch_ref),
            known: Mutex::default(),
            secret_files: Mutex::new(SecretFiles::new(super::local_dir(repo).join("secret-files"))),
            held: Mutex::default(),
        })
    }

    /// Gathers them again if an included file has changed.
    fn known(&self, look_for_more: bool) -> Result<Known> {
        let mut known = self.known.lock();
        let mut secret_files = self.secret_files.lock();
        let has_new_credentials = secret_files.read_changes();
        let current = known.as_ref().filter(|known| !look_for_more && !known.included.has_changed());
        if let Some(known) = current.filter(|_| !has_new_credentials) {
            return Ok(known.clone());
        }
        let earlier = known.clone().unwrap_or_default();
        let included = match current {
            Some(known) => known.included.clone(),
            None => Arc::new(Included::find(&self.repo, &earlier.included)?),
        };
        let texts: indexmap::IndexSet<_> = included.texts().chain(earlier.texts.iter().cloned()).collect();
        let variables =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let is_a_place = |value: &str| value.starts_with('/') && Path::new(value).exists();
        let secrets = Secrets::new(
            variables.filter(|(_, value)| !is_a_place(value)),
            texts.iter().cloned(),
            secret_files.list_credentials(),
        );
        let texts = Arc::new(texts.into_iter().collect());
        Ok(known.insert(Known { included, texts, secrets: Arc::new(secrets) }).clone())
    }

    /// Makes the credentials in these files secrets too, now and whenever they change. A directory stands for its files.
    pub fn add_secret_files(&self, paths: &[PathBuf]) -> Result<()> {
        self.secret_files.lock().add_paths(paths)
    }

    /// The same value for as long as none of them has changed.
    pub fn included(&self) -> Result<Arc<Included>> {
        self.known(false).map(|known| known.included)
    }

    /// Looks for files that have been added to the checkout since.
    pub fn look_again(&self) -> Result<()> {
        self.known(true).map(drop)
    }

    /// If git cannot tell, it does not.
    fn holds(&self, commit: Option<&CommitId>, secret: &[u8]) -> bool {
        let lines = secret.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
        let (Some(commit), Some(value)) = (commit, lines.max_by_key(|line| line.len())) else { return false };
        let key = (commit.clone(), value.to_vec());
        let known = self.held.lock().get(&key).copied();
        let holds = known.unwrap_or_else(|| self.repo.holds_text(commit, value).unwrap_or(false));
        self.held.lock().insert(key, holds);
        holds
    }

    pub fn base(&self) -> Option<CommitId> {
        self.repo.read_ref(self.base.as_ref()?).ok()?
    }

    /// What to call the first secret in these bytes that neither `base` nor the repository holds.
    pub fn new_secret(&self, bytes: &[u8], base: Option<&CommitId>) -> Result<Option<String>> {
        let secrets = self.known(false)?.secrets;
        let is_new = |value: &[u8]| !self.holds(base, value) && !self.holds(self.base().as_ref(), value);
        let found = secrets.find(bytes).into_iter().find(|found| is_new(&bytes[found.range.clone()]));
        Ok(found.map(|found| found.name.to_owned()))
    }

    /// The text from byte `from` on, without its secrets. What comes before is only searched.
    pub fn redact_from(&self, text: &str, from: usize) -> Result<String> {
        let base = std::cell::LazyCell::new(|| self.base());
        Ok(self.known(false)?.secrets.redact_from(text, from, &|value| self.holds(base.as_ref(), value)))
    }

    pub fn redact(&self, text: &str) -> Result<String> {
        self.redact_from(text, 0)
    }

    pub(super) fn pass(&self, mission: &Mission, change: &mut Change) -> Result<()> {
        if let Change::PlanProposed { revision } | Change::Drafted { revision, .. } = change {
            let is_stored = mission.head.plan.is_some() && Arc::ptr_eq(revision, &mission.revision);
            if !is_stored {
                *revision = self.plan(revision)?;
            }
        }
        change.free_text().into_iter().try_for_each(|text| self.redact(text).map(|redacted| *text = redacted))
    }

    /// Prose is redacted. A redacted command would do something else, so one with a secret is refused.
    pub fn plan(&self, revision: &Arc<Revision>) -> Result<Arc<Revision>> {
        let base = self.base();
        let screen = |place: &dyn std::fmt::Display, kind, text: &mut String| {
            match self.new_secret(text.as_bytes(), base.as_ref())? {
                Some(_) if kind == TextKind::Prose => *text = self.redact(text)?,
                Some(secret) => {
                    return Err(Error::new(format!("{place} holds {secret}, which would be stored in git"))
                        .help("put it in an environment variable, and name that instead"));
                }
                None => {}
            }
            Ok(())
        };
        let (mut plan, mut outcome) = (revision.plan().clone(), Ok(()));
        plan.visit_text(&mut |anchor: &Anchor, kind, text| {
            outcome = outcome.clone().and_then(|()| screen(anchor, kind, text));
        });
        outcome?;
        let parameters = plan.variables().map(|(name, value)| (format!("parameter {name}"), value.to_owned()));
        let criteria = plan.requirements.criteria.iter().map(|criterion| criterion.id.clone());
        let names =
            plan.tickets.iter().flat_map(|it| [Some(it.id.to_string()), it.worker.clone(), it.item.clone()]).flatten();
        let parameters =
            parameters.chain(criteria.chain(names).map(|name| ("an id or a name in the plan".to_owned(), name)));
        let settings = revision.settings().entries().into_iter();
        for (place, mut text) in
            parameters.chain(settings.map(|(label, text)| (format!("the setting `{label}`"), text)))
        {
            screen(&place, TextKind::Command, &mut text)?;
        }
        match plan == *revision.plan() {
            true => Ok(revision.clone()),
            false => Revision::new(plan, revision.settings().clone()).map(Arc::new),
        }
    }
}
