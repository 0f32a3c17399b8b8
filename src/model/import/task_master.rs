//! Task Master's `tasks.json`.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::{File, Item, Source, Standing, paragraphs};
use crate::error::{Error, Result};
use crate::model::text;

const FORMAT: &str = "Task Master";

#[derive(Deserialize)]
#[serde(expecting = "an object with `tasks`")]
struct Tag {
    tasks: Vec<Task>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a task")]
struct Task {
    id: Id,
    title: Option<String>,
    description: Option<String>,
    details: Option<String>,
    test_strategy: Option<String>,
    status: Option<String>,
    dependencies: Option<Vec<Id>>,
    subtasks: Option<Vec<Task>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "an id must be a number or a string")]
enum Id {
    Number(f64),
    Text(String),
}

impl Id {
    fn text(&self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Text(text) => text.trim().to_owned(),
        }
    }
}

impl Task {
    fn subtasks(&self) -> &[Task] {
        self.subtasks.as_deref().unwrap_or_default()
    }

    fn needs(&self) -> impl Iterator<Item = String> {
        self.dependencies.iter().flatten().map(Id::text)
    }

    /// The whole id of a subtask, which may be given with or without its task's.
    fn part(&self, id: &str) -> String {
        if id.contains('.') { id.to_owned() } else { format!("{}.{id}", self.id.text()) }
    }

    /// In a subtask, a plain number means a sibling if there is one.
    fn needs_of(&self, subtask: &Task) -> Vec<String> {
        let is_a_sibling = |id: &str| self.subtasks().iter().any(|it| self.part(&it.id.text()) == self.part(id));
        subtask.needs().map(|id| if is_a_sibling(&id) { self.part(&id) } else { id }).collect()
    }

    fn item(&self, id: &str, needs: impl IntoIterator<Item = String>) -> Item {
        let [description, details, tests] =
            [&self.description, &self.details, &self.test_strategy].map(|it| it.as_deref().unwrap_or_default());
        Item {
            id: format!("task-{id}"),
            title: self.title.clone().unwrap_or_default(),
            description: paragraphs([("", description), ("", details), ("How to test it: ", tests)]),
            needs: needs.into_iter().map(|id| format!("task-{id}")).collect(),
            standing: Standing::of(self.status.as_deref().unwrap_or_default()),
            ..Item::default()
        }
    }

    fn with_its_subtasks(&self) -> Item {
        let own = self.id.text();
        let task_of = |id: String| id.split('.').next().unwrap_or_default().to_owned();
        let of_parts = self.subtasks().iter().flat_map(|it| self.needs_of(it)).map(task_of).filter(|id| *id != own);
        let mut item = self.item(&own, self.needs().map(task_of).chain(of_parts));
        for subtask in self.subtasks() {
            let (id, status) = (self.part(&subtask.id.text()), subtask.status.as_deref().unwrap_or("pending"));
            let Item { title, description, .. } = subtask.item(&id, []);
            let part = format!("Subtask {id} ({status}): {title}\n{description}");
            item.description = paragraphs([("", &*item.description), ("", &part)]);
        }
        item
    }

    fn and_its_subtasks(&self) -> Vec<Item> {
        let whole = self.item(&self.id.text(), self.needs());
        let part = |subtask: &Task| {
            let item = subtask.item(&self.part(&subtask.id.text()), self.needs_of(subtask));
            let standing = if item.standing == Standing::Open { whole.standing.clone() } else { item.standing.clone() };
            Item { part_of: Some(whole.id.clone()), standing, ..item }
        };
        [whole.clone()].into_iter().chain(self.subtasks().iter().map(part)).collect()
    }
}

/// Also gives the tag that it read: `wanted`, or else the one that `state` names, or `master`, or the first.
pub fn read(file: &File, state: Option<&File>, wanted: Option<&str>, each: bool) -> Result<(Source, String)> {
    let mut tags: IndexMap<String, Tag> = match file.json::<Value>(FORMAT, &file.text)?["tasks"].is_array() {
        true => [("master".to_owned(), file.json(FORMAT, &file.text)?)].into(),
        false => file.json(FORMAT, &file.text)?,
    };
    let state = state.map(|state| state.json::<Value>(FORMAT, &state.text)).transpose()?.unwrap_or_default();
    let usual = state["currentTag"].as_str().into_iter().chain(["master"]).find(|name| tags.contains_key(*name));
    let name = wanted.or(usual).or(tags.keys().next().map(String::as_str)).unwrap_or("master").to_owned();
    let Some(Tag { tasks }) = tags.shift_remove(&name) else {
        return Err(Error::new(format!("{} has no tag `{name}`", file.name)).help(text::suggest(&name, tags.keys())));
    };
    let items =
        tasks.iter().flat_map(|task| if each { task.and_its_subtasks() } else { vec![task.with_its_subtasks()] });
    let mut source =
        Source { format: FORMAT, title: format!("{FORMAT}: {name}"), items: items.collect(), ..Source::default() };
    let is_open = |task: &Task| Standing::of(task.status.as_deref().unwrap_or_default()) == Standing::Open;
    let is_done = |task: &&Task| Standing::of(task.status.as_deref().unwrap_or_default()) == Standing::Finished;
    let passed_over = tasks
        .iter()
        .filter(is_done)
        .flat_map(|task| task.subtasks().iter().filter(|it| is_open(it)).map(|it| task.part(&it.id.text())));
    source.note("subtasks that count as finished, as their task is", passed_over);
    source.note("other tags, which --tag imports", tags.keys());
    Ok((source, name))
}
