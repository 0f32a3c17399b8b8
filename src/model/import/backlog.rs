//! Backlog.md's task files.

use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::markdown::{self, front_matter, join};
use super::{File, Item, Source, Standing, paragraphs};
use crate::error::Result;
use crate::model::document::{self, Syntax};
use crate::model::text;

const FORMAT: &str = "Backlog.md";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Front {
    id: String,
    #[serde(default)]
    title: String,
    #[serde(default)]
    status: String,
    #[serde(default)]
    dependencies: Vec<String>,
    #[serde(default)]
    parent_task_id: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    #[serde(default)]
    project_name: String,
    #[serde(default)]
    statuses: Vec<String>,
}

/// Only these keys are read. Others are often not valid YAML, as in `assignee: @name`.
fn keys<T: JsonSchema + DeserializeOwned>(name: &str, yaml: &str, wanted: &[&str]) -> Result<T> {
    let mut is_wanted = false;
    let mut keep = |line| {
        if str::starts_with(line, |c: char| c.is_ascii_alphabetic()) {
            is_wanted = line.split_once(':').is_some_and(|(key, _)| wanted.contains(&key));
        }
        if is_wanted { line } else { "" }
    };
    let kept = yaml.lines().map(&mut keep).collect::<Vec<_>>().join("\n");
    document::read(Syntax::Yaml, "Backlog.md file", name, kept.as_bytes(), |_, _| {})
}

/// `TASK-007.01`, `task-7.1` and `7.1` are one id, whatever the project's prefix has become.
fn key(id: &str) -> String {
    let id = id.trim().to_lowercase();
    let (prefix, number) = id.rsplit_once('-').unwrap_or(("", &id));
    let parts: Vec<_> = number.split('.').map(|part| part.trim_start_matches('0')).collect();
    format!("{}{}", if prefix == "draft" { prefix } else { "" }, parts.join("."))
}

pub fn is_a_task(file: &File) -> bool {
    front_matter(&file.text).is_some_and(|(front, _)| front.contains("\nid:"))
}

fn task(file: &File) -> Result<(Front, Item)> {
    let missing = || file.fault(FORMAT, 0, "it needs front matter, between two lines of `---`");
    let (front, _) = front_matter(&file.text).ok_or_else(missing)?;
    let front: Front = keys(&file.name, front, &["id", "title", "status", "dependencies", "parent_task_id"])?;
    let lines = markdown::lines(&file.text);
    let (mut criteria, mut rest) = (Vec::new(), Vec::new());
    for part in lines.chunk_by(|_, next| next.heading().is_none_or(|(level, _)| level > 2)) {
        let is_named = |name: &str| part[0].heading().is_some_and(|(_, title)| title.to_lowercase().starts_with(name));
        let boxes = part.iter().enumerate().filter_map(|(at, line)| Some((at, line.checkbox()?)));
        let criterion = |(at, it): (usize, markdown::Checkbox<'_>)| {
            let text = it.text.strip_prefix('#').and_then(|it| it.split_once(' ')).map_or(it.text, |(_, text)| text);
            format!("{text}\n{}", join(&markdown::block(part, at)[1..])).trim().to_owned()
        };
        let boxes = Vec::from_iter(boxes.filter(|_| is_named("acceptance criteria")));
        let taken: HashSet<_> = boxes.iter().flat_map(|(at, _)| *at..at + markdown::block(part, *at).len()).collect();
        let left = Vec::from_iter(part.iter().enumerate().filter(|(at, _)| !taken.contains(at)).map(|(_, line)| *line));
        if boxes.is_empty() || !join(&left[1..]).trim().is_empty() {
            rest.extend(left.into_iter().skip(usize::from(is_named("description"))));
        }
        criteria.extend(boxes.into_iter().map(criterion));
    }
    let item = Item {
        id: front.id.clone(),
        title: front.title.clone(),
        description: join(&rest).trim().to_owned(),
        criteria,
        ..Item::default()
    };
    Ok((front, item))
}

/// Of the `completed` tasks, only those that another needs come along.
pub fn read(tasks: &[File], completed: &[File], config: Option<&File>) -> Result<Source> {
    let has_keys =
        |file: &&File| file.text.lines().any(|it| it.starts_with("project_name:") || it.starts_with("statuses:"));
    let config = config.filter(has_keys).map(|file| keys(&file.name, &file.text, &["project_name", "statuses"]));
    let config: Config = config.transpose()?.unwrap_or_default();
    let is_done = |status: &str| Standing::of(status) == Standing::Finished;
    let last = config.statuses.last().filter(|_| !config.statuses.iter().any(|it| is_done(it)));
    let mut all = tasks.iter().map(task).collect::<Result<Vec<_>>>()?;
    for (front, item) in &mut all {
        let is_the_last = last.is_some_and(|last| last.eq_ignore_ascii_case(&front.status));
        item.standing = match Standing::of(&front.status) {
            Standing::Unclear(_) if is_the_last => Standing::Finished,
            standing => standing,
        };
    }
    let mut needed: HashSet<_> = all.iter().flat_map(|(front, _)| &front.dependencies).map(|id| key(id)).collect();
    all.iter().for_each(|(front, _)| _ = needed.remove(&key(&front.id)));
    // One that cannot be read shows as a need that names no ticket.
    for (front, item) in completed.iter().flat_map(task).filter(|(front, _)| needed.remove(&key(&front.id))) {
        all.push((Front { dependencies: Vec::new(), ..front }, Item { standing: Standing::Finished, ..item }));
    }
    all.sort_by_cached_key(|(front, _)| {
        Vec::from_iter(key(&front.id).split('.').map(|part| (part.len(), part.to_owned())))
    });
    let (mut ids, mut parts) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
    for (front, item) in &mut all {
        item.id = ids.entry(key(&front.id)).or_insert_with(|| front.id.clone()).clone();
        parts
            .entry(key(&front.parent_task_id))
            .or_default()
            .extend((!front.parent_task_id.is_empty()).then(|| item.id.clone()));
    }
    let finish = |(front, item): (Front, Item)| {
        let parts = text::list(parts.get(&key(&front.id)).into_iter().flatten(), "and");
        let more =
            [("It is a subtask of ", &*front.parent_task_id), ("Its subtasks have tickets of their own: ", &parts)];
        Item {
            description: paragraphs([("", &*item.description)].into_iter().chain(more)),
            needs: front.dependencies.iter().map(|id| ids.get(&key(id)).unwrap_or(id).clone()).collect(),
            subtask_of: ids.get(&key(&front.parent_task_id)).filter(|_| !front.parent_task_id.is_empty()).cloned(),
            may_change_nothing: !parts.is_empty(),
            ..item
        }
    };
    let title = format!("Backlog{}{}", if config.project_name.is_empty() { "" } else { " of " }, config.project_name);
    Ok(Source { format: FORMAT, title, items: all.into_iter().map(finish).collect(), ..Source::default() })
}
