//! The requirements that stand beside a checklist.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::markdown::{self, Line, join, section, sections};
use super::{File, paragraphs};
use crate::model::{Criterion, RepoName, Requirements};

fn requirements(
    problem: String,
    lines: &[Line<'_>],
    criteria: impl IntoIterator<Item = (String, String)>,
) -> Requirements {
    let mut merged = indexmap::IndexMap::<String, String>::new();
    for (id, text) in criteria {
        let all = merged.entry(id).or_default();
        *all = paragraphs([("", &**all), ("", &text)]);
    }
    let criteria = merged.into_iter().filter(|(_, text)| !text.is_empty());
    let criteria = criteria.map(|(id, text)| Criterion { id, text, check: None, repo: RepoName::default() });
    let left_alone = ["out of scope", "non-goals"].into_iter().flat_map(|title| section(lines, title));
    let out_of_scope = left_alone.map(|line| line.text.trim_start_matches(['-', '*', ' '])).filter(|it| !it.is_empty());
    Requirements { problem, out_of_scope: out_of_scope.map(str::to_owned).collect(), criteria: criteria.collect() }
}

/// The items of a list that `start` matches: its first group, and the text after it.
fn listed(lines: &[Line<'_>], start: &Regex) -> Vec<(String, String)> {
    let item = |(at, line): (usize, &Line<'_>)| {
        let found = start.captures(line.text)?;
        Some((found[1].to_owned(), join(markdown::block(lines, at)).get(found[0].len()..)?.to_owned()))
    };
    lines.iter().enumerate().filter_map(item).collect()
}

/// The first word, if it is a number.
pub(super) fn number(text: &str) -> Option<&str> {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '.').unwrap_or(text.len());
    Some(text[..end].trim_end_matches('.')).filter(|it| it.starts_with(|c: char| c.is_ascii_digit()))
}

pub(super) fn of_spec_kit(spec: &str) -> Requirements {
    static NAMED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^ *[-*] +\*\*([A-Z]{2,4}-[0-9]+[a-z]?):?\*\*:? *").expect("it is valid"));
    let lines = markdown::lines(spec);
    let stories = sections(&lines).filter_map(|it| {
        let id = format!("US{}", number(it.title.strip_prefix("User Story ")?)?);
        Some((id, paragraphs([("", it.title), ("", &join(it.lines))])))
    });
    let input = lines.iter().find_map(|line| line.text.strip_prefix("**Input**:")).unwrap_or_default();
    let problem = paragraphs([("", input), ("Edge cases:\n", &join(section(&lines, "edge cases")))]);
    requirements(problem, &lines, stories.chain(listed(&lines, &NAMED)))
}

pub(super) fn of_open_spec(proposal: &str, specs: &[File]) -> Requirements {
    let mut criteria = Vec::new();
    for spec in specs {
        let lines = markdown::lines(&spec.text);
        let removed: HashSet<_> = sections(section(&lines, "removed")).map(|it| it.title).collect();
        for it in sections(&lines) {
            let Some(name) = it.title.strip_prefix("Requirement:") else { continue };
            let label = if removed.contains(it.title) { "This no longer holds: " } else { "" };
            criteria.push((format!("R{}", criteria.len() + 1), paragraphs([(label, name), ("", &join(it.lines))])));
        }
    }
    let lines = markdown::lines(proposal);
    let [why, what] = ["why", "what changes"].map(|title| join(section(&lines, title)));
    requirements(paragraphs([("", &*why), ("What changes:\n", &what)]), &lines, criteria)
}

pub(super) fn of_kiro(text: &str) -> Requirements {
    static NUMBERED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(?:[0-9]+\.)?([0-9]+)\.? +").expect("it is valid"));
    let (lines, mut criteria, mut stories) = (markdown::lines(text), Vec::new(), Vec::new());
    for it in sections(&lines) {
        let Some(whole) = number(it.title.strip_prefix("Requirement ").unwrap_or(it.title)) else { continue };
        let parts = listed(it.lines, &NUMBERED);
        criteria
            .extend(parts.is_empty().then(|| (whole.to_owned(), paragraphs([("", it.title), ("", &join(it.lines))]))));
        criteria.extend(parts.into_iter().map(|(part, text)| (format!("{whole}.{part}"), text)));
        let story = it.lines.iter().find_map(|line| line.text.strip_prefix("**User Story:**"));
        stories.extend(story.map(|story| format!("{whole}.{story}")));
    }
    let problem = paragraphs([("", &*join(section(&lines, "introduction"))), ("", &stories.join("\n"))]);
    requirements(problem, &lines, criteria)
}

/// The criteria that a task's text names, as Spec Kit or as Kiro does. `3` is all of `3.*`, and `3.1-3.4` a range.
pub(super) fn named_in(text: &str, criteria: &[Criterion]) -> Vec<String> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\[(US[0-9]+)\]|((?:N?FR|SC)-[0-9]+[a-z]?)|[_*: ]Requirements:?[*_ ]+([0-9][0-9., –-]*)")
            .expect("it is valid")
    });
    let (ids, mut named) = (Vec::from_iter(criteria.iter().map(|it| &*it.id)), Vec::new());
    let is_under =
        |id: &str, name: &str| id.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    for found in NAME.captures_iter(text).filter(|_| !ids.is_empty()) {
        let list = found.iter().skip(1).flatten().next().map_or("", |it| it.as_str());
        for name in list.split(',').map(|it| it.trim_matches([' ', '.'])).filter(|it| !it.is_empty()) {
            let range = name.split_once(['-', '–']).filter(|_| found.get(3).is_some());
            let (first, last) = range.map_or((name, name), |(first, last)| (first.trim(), last.trim()));
            let span = ids.iter().position(|id| is_under(id, first)).zip(ids.iter().rposition(|id| is_under(id, last)));
            let span = span.and_then(|(first, last)| ids.get(first..=last)).filter(|it| !it.is_empty());
            named.extend(span.unwrap_or(&[name]).iter().map(|id| (*id).to_owned()));
        }
    }
    named
}
