//! Which of a repository's scripts the checks run, going by the words of their commands.
//!
//! It follows what people write in checks: a script by its path or through
//! an interpreter, `make`, package scripts, and whatever those run in turn.

use std::collections::{BTreeSet, HashSet};
use std::path::{Component, Path, PathBuf};

use super::Reader;
use crate::model::commands::{DEEPEST, SHELLS, commands};
use crate::model::{RepoName, Revision};

const INTERPRETERS: [&str; 9] = ["python", "python3", "node", "deno", "tsx", "ruby", "perl", "php", "pwsh"];

/// How a script says "the folder that I am in".
const OWN_FOLDER: [&str; 6] = [
    r#"$(dirname "$0")"#,
    r#"$(dirname -- "$0")"#,
    "$(dirname $0)",
    "`dirname $0`",
    r#"$(dirname "${BASH_SOURCE[0]}")"#,
    "${0%/*}",
];

#[derive(Default)]
pub(super) struct Scripts {
    pub files: HashSet<PathBuf>,
    /// Those that would be run in place of one that exists, were they added.
    pub shadows: HashSet<PathBuf>,
    /// The folder of the script that is being read.
    here: PathBuf,
    /// How many scripts deep that is.
    depth: usize,
    /// A `package.json`, and the name of a script in it.
    packaged: BTreeSet<(PathBuf, String)>,
}

fn join(folder: &Path, path: &str) -> PathBuf {
    let mut joined = folder.to_owned();
    for part in Path::new(path).components() {
        match part {
            Component::ParentDir => _ = joined.pop(),
            Component::CurDir => {}
            part => joined.push(part),
        }
    }
    joined
}

fn package_script(read: Reader<'_>, package: &Path, name: &str) -> Option<String> {
    let package: serde_json::Value = serde_json::from_str(&read(package)?).ok()?;
    package["scripts"][name].as_str().map(str::to_owned)
}

impl Scripts {
    pub fn run_by(revision: &Revision, repo: &RepoName, read: Reader<'_>) -> Self {
        let mut scripts = Self::default();
        for check in revision.validation_of(revision.tickets().iter(), &|check| check.repo == *repo) {
            let item = check.ticket.and_then(|id| revision.ticket(&id)?.item.as_deref());
            let variables = revision.plan().variables().chain(item.map(|item| ("MISSION_ITEM", item)));
            let fill = |command: String, (name, value)| {
                command.replace(&format!("${{{name}}}"), value).replace(&format!("${name}"), value)
            };
            scripts.follow(&variables.fold(check.command, fill), Path::new(""), read);
        }
        scripts
    }

    /// The scripts of this `package.json` that a check runs and the run changes, with their new text.
    pub fn changed_in_package(
        &self,
        path: &Path,
        before: Reader<'_>,
        after: Reader<'_>,
    ) -> Vec<(&str, Option<String>)> {
        // In a workspace, a script at the top may run those of the same name below it.
        let is_run = |(package, name): &&(PathBuf, String)| {
            let is_below = path.ends_with("package.json") && package.parent().is_some_and(|top| path.starts_with(top));
            package == path || is_below && package_script(before, path, name).is_some()
        };
        let names: BTreeSet<&str> = self.packaged.iter().filter(is_run).map(|(_, name)| name.as_str()).collect();
        let now = names.into_iter().map(|name| (name, package_script(after, path, name)));
        now.filter(|(name, now)| *now != package_script(before, path, name)).collect()
    }

    fn follow(&mut self, script: &str, folder: &Path, read: Reader<'_>) {
        if self.depth == DEEPEST {
            return;
        }
        self.depth += 1;
        let mut folder = folder.to_owned();
        let script = OWN_FOLDER.iter().fold(script.to_owned(), |script, words| script.replace(words, "$here"));
        for (program, arguments) in commands(&script) {
            let option =
                |names: &[&str]| arguments.windows(2).find(|pair| names.contains(&pair[0])).map(|pair| pair[1]);
            let mut operands = arguments.iter().copied().filter(|word| !word.starts_with('-'));
            match program {
                "cd" => folder = self.resolve(&folder, operands.next().unwrap_or_default()),
                "make" | "just" => {
                    let folder = join(&folder, option(&["-C"]).unwrap_or_default());
                    let usual: &[&str] = if program == "make" {
                        &["GNUmakefile", "makefile", "Makefile"]
                    } else {
                        &["justfile", "Justfile"]
                    };
                    if usual.iter().any(|name| read(&folder.join(name)).is_some()) {
                        self.shadows.extend(usual.iter().map(|name| folder.join(name)));
                    }
                    for name in option(&["-f"]).as_ref().map_or(usual, std::slice::from_ref) {
                        self.file(name, &folder, true, read);
                    }
                }
                "npm" | "pnpm" | "yarn" | "bun" => {
                    let place = option(&["--prefix", "-C", "--dir", "--cwd"]);
                    // Some name a workspace, and only its manager knows which.
                    for name in operands.filter(|word| !["run", "run-script"].contains(word) && Some(*word) != place) {
                        self.package(name, &join(&folder, place.unwrap_or_default()), read);
                    }
                }
                "uv" | "poetry" | "pipenv" | "pdm" | "npx" => {
                    let mut operands = operands.filter(|word| *word != "run").peekable();
                    operands
                        .next_if(|word| word.ends_with(".py"))
                        .inspect(|name| self.file(name, &folder, false, read));
                    let rest = operands.skip_while(|word| !SHELLS.contains(word) && !INTERPRETERS.contains(word));
                    self.follow(&rest.collect::<Vec<_>>().join(" "), &folder, read);
                }
                _ if SHELLS.contains(&program) && arguments.contains(&"-c") => {
                    self.follow(&arguments.join(" "), &folder, read)
                }
                _ if SHELLS.contains(&program) || INTERPRETERS.contains(&program) => {
                    operands
                        .find(|word| *word != "pipefail")
                        .inspect(|name| self.file(name, &folder, SHELLS.contains(&program), read));
                }
                _ if program.contains('/') => self.file(program, &folder, false, read),
                _ => {}
            }
        }
        self.depth -= 1;
    }

    fn file(&mut self, name: &str, folder: &Path, is_shell: bool, read: Reader<'_>) {
        let path = self.resolve(folder, name);
        if !self.files.insert(path.clone()) {
            return;
        }
        let names_a_shell =
            |text: &String| text.starts_with("#!") && text.lines().next().is_some_and(|line| line.contains("sh"));
        if let Some(text) = read(&path).filter(|text| is_shell || name.ends_with(".sh") || names_a_shell(text)) {
            let outer = std::mem::replace(&mut self.here, path.parent().unwrap_or(&path).to_owned());
            self.follow(&text, folder, read);
            self.here = outer;
        }
    }

    /// A variable at the start of a path most often stands for the script's own folder.
    fn resolve(&self, folder: &Path, path: &str) -> PathBuf {
        match path.strip_prefix('$') {
            Some(rest) => join(&self.here, rest.split_once('/').map_or("", |(_, rest)| rest)),
            None => join(folder, path),
        }
    }

    fn package(&mut self, name: &str, folder: &Path, read: Reader<'_>) {
        let package = folder.join("package.json");
        for name in ["pre", "", "post"].map(|hook| format!("{hook}{}", if name == "t" { "test" } else { name })) {
            if self.packaged.insert((package.clone(), name.clone()))
                && let Some(script) = package_script(read, &package, &name)
            {
                self.follow(&script, folder, read);
            }
        }
    }
}
