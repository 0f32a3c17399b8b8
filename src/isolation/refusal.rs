//! Tracing a command's error to what the sandbox refused, and naming the setting that allows it.
//!
//! The kernel tells only the program, so this goes by the paths and names in and just before its error message.

use std::collections::HashSet;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::user_paths::looks_like_file;
use super::{Isolation, PreparedJob};
use crate::model::text::{contains_word, headline};

const DENIAL_WORDS: [&str; 7] = [
    "permission denied",
    "operation not permitted",
    "read-only file system",
    "insufficient permission",
    "permissionerror",
    "eacces",
    "erofs",
];

/// How a path that is missing from a private directory, or a masked socket, is reported.
const ABSENCE_WORDS: [&str; 10] = [
    "no such file",
    "enoent",
    "not found",
    "could not find",
    "does not appear",
    "does not exist",
    "nonexistent",
    "cannot open",
    "cannot connect",
    "connection refused",
];

const WRITE_WORDS: [&str; 8] = ["create", "write", "mkdir", "touch", "remove", "rename", "read-only", "erofs"];

/// What SSH prints when it cannot use its agent. It names no path.
const SSH_AGENT_WORDS: [&str; 3] = ["connecting to agent", "authentication agent", "(publickey"];

/// How many lines before an error message are searched for its path.
const CONTEXT_LINE_COUNT: usize = 4;

fn has_any_word(line: &str, words: &[&str]) -> bool {
    let line = line.to_lowercase();
    words.iter().any(|word| contains_word(&line, word))
}

fn format_setting(key: &str, values: &[&str]) -> String {
    format!("merge this into .mission/config.toml:\n[sandbox]\n{key} = {}", toml::Value::from(values.to_vec()))
}

/// Returns the script that a shell names at the start of its message, as in `/bin/worker: 3: cannot create …`.
fn find_script_path(line: &str) -> Option<&Path> {
    let (name, rest) = line.split_once(": ")?;
    rest.trim_start_matches("line ")
        .starts_with(|character: char| character.is_ascii_digit())
        .then_some(Path::new(name))
}

fn list_paths(line: &str) -> impl DoubleEndedIterator<Item = &Path> {
    let words = line.split(|character: char| character.is_whitespace() || "'\"`‘’(),;".contains(character));
    let words =
        words.map(|word| word.trim_start_matches("unix://").trim_start_matches("file://").trim_end_matches([':', '.']));
    // Callers take the last first. A path in quotes may have spaces.
    let quoted = line.split(['\'', '"', '`', '‘', '’']).skip(1).step_by(2).filter(|text| text.contains(' '));
    words.chain(Vec::from_iter(quoted)).map(Path::new).filter(|path| path.is_absolute())
}

fn is_inside(path: &Path, directories: &[PathBuf]) -> bool {
    directories.iter().any(|directory| path.starts_with(directory))
}

/// One command's failure.
struct Failure<'a> {
    isolation: &'a Isolation,
    job: &'a PreparedJob,
    checkouts: &'a [PathBuf],
}

impl Isolation {
    /// Returns what the sandbox refused `command`, and what allows that, if its `output` shows a refusal.
    pub fn explain_refusal(
        &self,
        job: &PreparedJob,
        checkouts: &[PathBuf],
        command: &str,
        output: &str,
    ) -> Option<String> {
        let failure = Failure { isolation: self, job, checkouts };
        let explanations = [failure.explain_paths(command, output), failure.explain_variables(command, output)];
        Some(explanations.into_iter().flatten().collect::<Vec<_>>().join("\n")).filter(|text| !text.is_empty())
    }
}

impl Failure<'_> {
    fn explain_variables(&self, command: &str, output: &str) -> Option<String> {
        let names = self.job.withheld_variables.iter().map(String::as_str);
        let names: Vec<&str> =
            names.filter(|name| contains_word(command, name) || contains_word(output, name)).collect();
        names.first()?;
        let list = crate::model::text::list(names.iter().map(|name| format!("${name}")), "and");
        Some(format!(
            "The sandbox withholds {list}, as it does every secret. To pass that on, {}",
            format_setting("env", &names)
        ))
    }

    fn explain_paths(&self, command: &str, output: &str) -> Option<String> {
        let lines: Vec<&str> = output.lines().collect();
        let scripts: HashSet<&Path> = lines.iter().filter_map(|line| find_script_path(line)).collect();
        let mut first_denial = None;
        for (index, line) in lines.iter().enumerate() {
            if SSH_AGENT_WORDS.iter().any(|words| line.contains(words)) {
                let socket = std::env::var_os("SSH_AUTH_SOCK").map(PathBuf::from);
                if let Some(explanation) = socket.and_then(|socket| self.explain_socket(&socket)) {
                    return Some(explanation);
                }
            }
            let is_denial = has_any_word(line, &DENIAL_WORDS);
            if !is_denial && !has_any_word(line, &ABSENCE_WORDS) {
                continue;
            }
            first_denial = first_denial.or(is_denial.then_some(line));
            let context = &lines[index.saturating_sub(if is_denial { CONTEXT_LINE_COUNT } else { 0 })..=index];
            let paths = context.iter().rev().flat_map(|line| list_paths(line).rev());
            let paths: Vec<&Path> = paths.filter(|path| !scripts.contains(path)).collect();
            let is_write = context.iter().any(|line| has_any_word(line, &WRITE_WORDS));
            // A hidden directory in `/tmp` is missing from a private one.
            let is_refused = |path: &&&Path| is_denial || is_write && is_inside(path, &self.job.sandbox.hidden);
            // A program often leaves the socket's path out of its message.
            let explanation =
                (paths.iter().copied().chain(list_paths(command)).find_map(|path| self.explain_socket(path)))
                    .or_else(|| paths.iter().find_map(|path| self.explain_read(path).filter(|_| !is_write)))
                    .or_else(|| paths.iter().filter(is_refused).find_map(|path| self.explain_write(path)));
            if explanation.is_some() {
                return explanation;
            }
        }
        Some(format!(
            "`{}` may come from the sandbox. `readable`, `writable` and `sockets`, under [sandbox] in .mission/config.toml, allow more.",
            headline(first_denial?)
        ))
    }

    /// Returns `path` as the settings name it.
    fn format_path(&self, path: &Path) -> String {
        match path.strip_prefix(&self.isolation.user.home) {
            Ok(relative_path) => format!("~/{}", relative_path.display()),
            Err(_) => path.display().to_string(),
        }
    }

    /// Returns the user's path that the job meant by `path`, which may be in its private home.
    fn translate_path(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.job.home).map_or_else(|_| path.to_owned(), |rest| self.isolation.user.locate_path(rest))
    }

    fn explain_socket(&self, path: &Path) -> Option<String> {
        let path = self.translate_path(path);
        let is_socket = path.metadata().is_ok_and(|metadata| metadata.file_type().is_socket());
        if !is_socket || is_inside(&path, &self.job.sandbox.sockets) {
            return None;
        }
        let is_ssh_agent = std::env::var_os("SSH_AUTH_SOCK").is_some_and(|socket| socket == path);
        let entry = if is_ssh_agent { "$SSH_AUTH_SOCK".to_owned() } else { self.format_path(&path) };
        Some(format!(
            "The sandbox allows no connection to {}, whose server can act outside it. To allow it, {}",
            path.display(),
            format_setting("sockets", &[&entry])
        ))
    }

    fn explain_read(&self, job_path: &Path) -> Option<String> {
        let (sandbox, path) = (&self.job.sandbox, self.translate_path(job_path));
        let canonical_path = path.canonicalize().ok()?;
        let is_allowed = is_inside(&canonical_path, &sandbox.readable) || is_inside(&canonical_path, &sandbox.writable);
        let is_hidden = is_inside(&canonical_path, &sandbox.hidden) && !is_allowed;
        let is_in_shared_tmp = sandbox.uses_namespaces && path.parent() == Some(Path::new("/tmp")) && !is_allowed;
        let is_missing_from_home = path != job_path && !job_path.exists();
        if !is_hidden && !is_in_shared_tmp && !is_missing_from_home {
            return None;
        }
        let setting = format_setting("readable", &[&self.format_path(&path)]);
        Some(if is_inside(&canonical_path, self.checkouts) {
            format!(
                "The sandbox refused access to {}, which is in your checkout. A job must use the code in its lane: if \
                 a package is installed from the checkout, have `lanes.setup` install it in the lane. To allow reading \
                 it all the same, {setting}",
                path.display()
            )
        } else {
            format!("The sandbox hides {} from jobs. To allow reading it, {setting}", path.display())
        })
    }

    fn explain_write(&self, job_path: &Path) -> Option<String> {
        // A link in the home may lead to one of the user's installations.
        let path = job_path
            .ancestors()
            .find_map(|parent| Some(parent.canonicalize().ok()?.join(job_path.strip_prefix(parent).ok()?)))?;
        let path: PathBuf = path.components().collect();
        if is_inside(&path, &self.job.sandbox.writable) || path.starts_with("/dev") || path.starts_with("/proc") {
            return None;
        }
        let is_of_a_repository =
            path.iter().any(|name| name == ".git" || name.as_encoded_bytes().starts_with(b"mission-lane-"));
        if is_of_a_repository || is_inside(&path, self.checkouts) {
            return Some(format!(
                "The sandbox refused a write to {}. A job changes only the files in its lane, which the runner commits.",
                path.display()
            ));
        }
        let entry = self.find_writable_entry(&path);
        let first_step = if entry.ends_with('/') || path.exists() { "" } else { "create it, and " };
        Some(format!(
            "The sandbox allows no write to {}. To allow it, {first_step}{}",
            path.display(),
            format_setting("writable", &[&entry])
        ))
    }

    /// Returns a program's own directory or file in the user's home, or else the directory that holds `path`.
    fn find_writable_entry(&self, path: &Path) -> String {
        let Ok(relative_path) = path.strip_prefix(&self.isolation.user.home) else {
            return format!("{}/", path.parent().filter(|parent| parent.parent().is_some()).unwrap_or(path).display());
        };
        let shared_directories = [(".local", 3), (".config", 2), (".cache", 2), ("Library", 3)];
        let depth =
            shared_directories.iter().find(|(name, _)| relative_path.starts_with(name)).map_or(1, |(_, depth)| *depth);
        let entry: PathBuf = relative_path.iter().take(depth).collect();
        let is_file = entry == relative_path && (path.is_file() || !path.exists() && looks_like_file(path));
        format!("~/{}{}", entry.display(), if is_file { "" } else { "/" })
    }
}
