//! Finding another tool's files, and telling whose they are.

use std::path::{Path, PathBuf};

use super::Import;
use crate::actions::Workspace;
use crate::error::{Context, Error, Result};
use crate::model::import::{File, Source, backlog, beads, checklist, task_master};
use crate::model::{document, text};

/// Where each tool keeps its plan, from the repository's root or from any folder on the way there.
const PLACES: [&str; 6] = [
    "specs/*/tasks.md",
    "openspec/changes/*/tasks.md",
    ".kiro/specs/*/tasks.md",
    ".taskmaster/tasks/tasks.json",
    ".beads/issues.jsonl",
    "backlog/tasks",
];
const FORMATS: &str = "it reads Spec Kit, OpenSpec, Kiro, Task Master, Beads and Backlog.md";

/// The paths that a pattern matches, in order.
fn matches(folder: &Path, pattern: &[&str]) -> Vec<PathBuf> {
    let Some((first, rest)) = pattern.split_first() else {
        return Vec::from_iter(folder.exists().then(|| folder.to_owned()));
    };
    let mut next = vec![folder.join(first)];
    if let Some(ending) = first.strip_prefix('*') {
        next = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        next.retain(|path| path.to_string_lossy().ends_with(ending));
        next.sort();
    }
    next.iter().flat_map(|path| matches(path, rest)).collect()
}

fn task_files(folder: &Path) -> Vec<PathBuf> {
    let is_a_task = |path: &PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().contains('-'));
    matches(folder, &["*.md"]).into_iter().filter(is_a_task).collect()
}

impl Workspace {
    /// From the repository's root. One that lies elsewhere is named by its last folders, as the record may be shared.
    pub(super) fn name_of(&self, path: &Path) -> String {
        let root = self.repo.workdir().and_then(|root| root.canonicalize().ok());
        let outside = || path.iter().skip(path.iter().count().saturating_sub(3).max(1)).collect();
        root.and_then(|root| path.strip_prefix(root).map(Path::to_owned).ok())
            .unwrap_or_else(outside)
            .display()
            .to_string()
    }

    pub(super) fn plan_in(&self, folder: &Path) -> Result<PathBuf> {
        let places = PLACES.map(|place| place.split('/').collect::<Vec<_>>());
        let nearest = |depth: usize| {
            let found =
                places.iter().filter(|it| it.len() >= depth).flat_map(|it| matches(folder, &it[it.len() - depth..]));
            found.filter(|path| path.is_file() || !task_files(path).is_empty()).collect::<Vec<_>>()
        };
        let depths = if nearest(1).is_empty() { 2..=4 } else { 1..=1 };
        let mut found = Vec::from_iter(indexmap::IndexSet::<_>::from_iter(depths.flat_map(nearest)));
        found.extend((found.is_empty() && folder.ends_with("tasks")).then(|| folder.to_owned()));
        let from_here =
            |path: &PathBuf| path.strip_prefix(&self.surroundings.folder).unwrap_or(path).display().to_string();
        match &found[..] {
            [only] => Ok(only.clone()),
            [] => Err(Error::new(format!("there is no plan in {}", folder.display())).help(FORMATS)),
            [first, ..] => Err(Error::new(format!("there are {} plans there", found.len()))
                .help(format!("name one of {}", text::list(found.iter().map(from_here), "or")))
                .command(format!("git mission import {}", text::shell_word(&from_here(first))))),
        }
    }

    fn file(&self, path: &Path) -> Result<File> {
        let name = self.name_of(path);
        let bytes =
            std::fs::File::open(path).and_then(document::take).context(format_args!("could not read {name}"))?;
        Ok(File { text: document::decode("plan", &name, &bytes)?.replace('\r', "\n"), name })
    }

    /// Also gives the words that the mission's id is made from.
    pub(super) fn read_source(&self, path: &Path, import: Import<'_>) -> Result<(Source, String)> {
        let folder = path.parent().unwrap_or(path);
        let all = |paths: Vec<PathBuf>| paths.iter().map(|path| self.file(path)).collect::<Result<Vec<_>>>();
        let beside = |name: &str| all(matches(folder, &[name])).map(|mut it| it.pop());
        let extension = path.extension().filter(|_| path.is_file()).map(|it| it.to_string_lossy().to_lowercase());
        if import.tag.is_some() && extension.as_deref() != Some("json") {
            return Err(Error::new("only Task Master has tags").help("leave out --tag"));
        }
        Ok(match extension.as_deref() {
            _ if path.is_dir() => {
                let (tasks, completed) = (all(task_files(path))?, all(task_files(&folder.join("completed")))?);
                (backlog::read(&tasks, &completed, beside("config.yml")?.as_ref())?, "backlog".into())
            }
            Some("jsonl") => (beads::read(&self.file(path)?)?, "beads".into()),
            Some("json") => {
                task_master::read(&self.file(path)?, beside("../state.json")?.as_ref(), import.tag, import.each)?
            }
            Some("md") => match self.file(path)? {
                file if backlog::is_a_task(&file) => {
                    (backlog::read(&[file], &[], beside("../config.yml")?.as_ref())?, "backlog".into())
                }
                tasks => {
                    let folder = checklist::Folder {
                        name: folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
                        tasks,
                        spec: beside("spec.md")?,
                        requirements: beside("requirements.md")?,
                        proposal: beside("proposal.md")?,
                        specs: all(matches(folder, &["specs", "*", "spec.md"]))?,
                    };
                    (checklist::read(&folder, import.each)?, folder.name)
                }
            },
            Some("yaml" | "yml") => {
                let own = format!("git mission new --file {}", text::shell_word(&import.path.to_string_lossy()));
                return Err(Error::new(format!("{} is no other tool's plan", self.name_of(path)))
                    .help(FORMATS)
                    .command(own));
            }
            _ => return Err(Error::new(format!("{} is in no format that is known", self.name_of(path))).help(FORMATS)),
        })
    }
}
