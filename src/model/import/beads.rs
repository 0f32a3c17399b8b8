//! Beads' `issues.jsonl`.

use std::collections::HashSet;

use serde::Deserialize;

use super::{File, Item, Source, Standing, paragraphs};
use crate::error::Result;

const FORMAT: &str = "Beads";
/// What Beads and its agents keep for themselves.
const NOT_WORK: [&str; 9] = ["message", "gate", "agent", "role", "rig", "event", "molecule", "convoy", "merge-request"];

#[derive(Deserialize)]
#[serde(expecting = "an issue")]
struct Issue {
    #[serde(rename = "_type")]
    record: Option<String>,
    id: Option<String>,
    title: Option<String>,
    description: Option<String>,
    design: Option<String>,
    notes: Option<String>,
    acceptance_criteria: Option<String>,
    status: Option<String>,
    issue_type: Option<String>,
    ephemeral: Option<bool>,
    is_template: Option<bool>,
    dependencies: Option<Vec<Dependency>>,
}

#[derive(Deserialize)]
#[serde(expecting = "a dependency")]
struct Dependency {
    depends_on_id: String,
    #[serde(rename = "type")]
    kind: Option<String>,
}

impl Issue {
    fn links(&self, kind: &str) -> impl Iterator<Item = String> {
        let links = self.dependencies.iter().flatten();
        links.filter(move |it| it.kind.as_deref().unwrap_or("blocks") == kind).map(|it| it.depends_on_id.clone())
    }

    fn standing(&self) -> Standing {
        let is_work = !NOT_WORK.contains(&self.issue_type.as_deref().unwrap_or_default())
            && ![self.ephemeral, self.is_template].contains(&Some(true));
        if is_work {
            Standing::of(self.status.as_deref().unwrap_or_default())
        } else {
            Standing::LeftOut("not work".into())
        }
    }
}

pub fn read(file: &File) -> Result<Source> {
    let (mut issues, mut others) = (Vec::new(), indexmap::IndexSet::new());
    for line in file.text.lines().filter(|line| !line.trim().is_empty()) {
        let issue: Issue = file.json(FORMAT, line)?;
        match (issue.record.clone().filter(|kind| kind != "issue"), issue.id.clone()) {
            (Some(kind), _) => _ = others.insert(kind),
            (None, Some(id)) => issues.push((id, issue)),
            (None, None) => {
                return Err(file.fault(
                    FORMAT,
                    line.as_ptr().addr() - file.text.as_ptr().addr(),
                    "this issue has no `id`",
                ));
            }
        }
    }
    let epics: HashSet<_> =
        issues.iter().filter(|(_, it)| it.issue_type.as_deref() == Some("epic")).map(|(id, _)| id).collect();
    let item = |(id, issue): &(String, Issue)| {
        let [title, description, design, notes, criteria] =
            [&issue.title, &issue.description, &issue.design, &issue.notes, &issue.acceptance_criteria]
                .map(|it| it.as_deref().unwrap_or_default());
        let is_an_epic = epics.contains(id);
        Item {
            id: id.clone(),
            title: title.to_owned(),
            description: paragraphs([
                ("", description),
                ("Design: ", design),
                ("Notes: ", notes),
                ("In the end: ", if is_an_epic { criteria } else { "" }),
            ]),
            criteria: Vec::from_iter(Some(criteria.trim().to_owned()).filter(|it| !it.is_empty() && !is_an_epic)),
            needs: issue.links("blocks").collect(),
            standing: issue.standing(),
            part_of: issue.links("parent-child").find(|parent| epics.contains(parent)),
            subtask_of: issue.links("parent-child").next().filter(|parent| !epics.contains(parent)),
            may_change_nothing: is_an_epic,
            ..Item::default()
        }
    };
    let mut source = Source {
        format: FORMAT,
        title: "Issues from Beads".into(),
        items: issues.iter().map(item).collect(),
        ..Source::default()
    };
    let kinds = issues.iter().flat_map(|(_, it)| it.dependencies.iter().flatten()).filter_map(|it| it.kind.as_deref());
    source.note(
        "links that order nothing",
        indexmap::IndexSet::<_>::from_iter(kinds.filter(|it| !["blocks", "parent-child"].contains(it))),
    );
    source.note("records that are not issues", others);
    Ok(source)
}
