//! Writing commits, in the user's name and under their signing settings. No hook runs unasked.

use super::Repo;
use super::command::Git;
use super::objects::{oid, past_gc, typed};
use crate::error::{Context, Error, Result};
use crate::model::{CommitId, TreeId};

pub(super) struct Person {
    name: String,
    email: String,
}

pub struct NewCommit<'a> {
    pub tree: &'a TreeId,
    pub parents: &'a [&'a CommitId],
    pub message: &'a str,
}

impl Repo {
    /// `Name <email>` of whoever runs this command.
    pub fn user(&self) -> String {
        let Person { name, email } = self.committer();
        format!("{name} <{email}>")
    }

    /// Writes a commit of code, which may ship and so is signed if the user's commits are.
    pub fn write_code_commit(&self, commit: &NewCommit<'_>) -> Result<CommitId> {
        if !self.signs()? {
            return self.write_commit(commit, self.author());
        }
        let parents = commit.parents.iter().flat_map(|parent| ["-p", parent.as_str()]);
        let git = self.identify(Git::new(&self.git_dir, self.workdir()));
        let signed = git.args(["commit-tree", "-S", commit.tree.as_str()]).args(parents).input(commit.message).text();
        signed
            .map_err(|error| {
                error.within("could not sign a commit").help("unlock your signing key, or turn off commit.gpgSign")
            })?
            .parse()
    }

    /// Writes a commit that never ships, such as one of the record.
    pub fn write_unsigned_commit(&self, commit: &NewCommit<'_>) -> Result<CommitId> {
        self.write_commit(commit, self.committer())
    }

    /// The message as the repository's `commit-msg` hook leaves it. If that refuses, the error has its words.
    pub fn vet_message(&self, message: &str) -> Result<String> {
        let file = tempfile::Builder::new().prefix("MISSION_MSG").tempfile_in(&self.git_dir);
        let file = file
            .and_then(|file| std::fs::write(&file, message).map(|()| file))
            .context("could not write a commit's message")?;
        let hook =
            Git::new(&self.git_dir, self.workdir()).args(["hook", "run", "--ignore-missing", "commit-msg", "--"]);
        hook.env("GIT_EDITOR", ":").args([file.path()]).run().map_err(|error| {
            Error::new(error.message.replacen("git hook failed", "the commit-msg hook refused the message", 1))
                .help("give another with --message, or set `commit_message`")
        })?;
        std::fs::read_to_string(&file).context("could not read a commit's message")
    }

    /// Finds out now, before any work is done, whether commits can be signed.
    pub fn try_signing(&self, parent: &CommitId) -> Result<()> {
        if self.signs()? {
            self.write_code_commit(&NewCommit {
                tree: &self.tree_of(parent)?,
                parents: &[parent],
                message: "Signing test\n",
            })?;
        }
        Ok(())
    }

    /// Gives git the names that we would use, for when its configuration has none.
    pub(super) fn identify(&self, git: Git) -> Git {
        [("AUTHOR", self.author()), ("COMMITTER", self.committer())].into_iter().fold(git, |git, (role, person)| {
            git.env(&format!("GIT_{role}_NAME"), &person.name).env(&format!("GIT_{role}_EMAIL"), &person.email)
        })
    }

    fn write_commit(&self, commit: &NewCommit<'_>, author: &Person) -> Result<CommitId> {
        let time = gix::date::Time::now_local_or_utc();
        let signature = |person: &Person| gix::actor::Signature {
            name: person.name.as_str().into(),
            email: person.email.as_str().into(),
            time,
        };
        let commit = gix::objs::Commit {
            tree: oid(commit.tree),
            parents: commit.parents.iter().map(oid).collect(),
            author: signature(author),
            committer: signature(self.committer()),
            encoding: None,
            message: commit.message.into(),
            extra_headers: Vec::new(),
        };
        let written = past_gc(|| self.objects.lock().write_object(&commit).map(gix::Id::detach));
        written.map(typed).context("could not write a commit")
    }

    pub fn signs(&self) -> Result<bool> {
        if let Some(signs) = self.signs.get() {
            return Ok(*signs);
        }
        let setting = self.switch("commit.gpgSign")?;
        Ok(*self.signs.get_or_init(|| setting == Some(true)))
    }

    fn author(&self) -> &Person {
        self.author.get_or_init(|| self.person("GIT_AUTHOR_IDENT"))
    }

    fn committer(&self) -> &Person {
        self.committer.get_or_init(|| self.person("GIT_COMMITTER_IDENT"))
    }

    /// A machine with no identity, such as a CI runner, commits in the tool's name.
    fn person(&self, variable: &str) -> Person {
        let identity = self.git().args(["var", variable]).text().unwrap_or_default();
        let parsed = identity.split_once(" <").and_then(|(name, rest)| Some((name, rest.split_once('>')?.0)));
        let (name, email) = parsed.unwrap_or(("git mission", "git-mission@localhost"));
        Person { name: name.to_owned(), email: email.to_owned() }
    }
}
