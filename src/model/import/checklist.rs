//! Spec Kit, OpenSpec and Kiro. Their lists have no edges that can be relied on, so the tickets keep the list's order.

use std::sync::LazyLock;

use regex::Regex;

use super::markdown::{self, Checkbox, Kind, Line, block, join};
use super::specs::{self, number};
use super::{File, Item, Source, Standing, paragraphs};
use crate::error::Result;
use crate::model::TicketId;

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    SpecKit,
    OpenSpec,
    Kiro,
}

/// A list of tasks, and what stands beside it.
pub struct Folder {
    pub name: String,
    pub tasks: File,
    pub spec: Option<File>,
    pub requirements: Option<File>,
    pub proposal: Option<File>,
    pub specs: Vec<File>,
}

struct Group<'a, 'b> {
    id: String,
    title: &'a str,
    lines: &'b [Line<'a>],
}

/// Spec Kit's id of a task, and the text after it.
fn coded(text: &str) -> Option<(&str, &str)> {
    static CODE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^[*\[]*(T-?[0-9]+[a-z]?(?:\.[0-9]+)?)[*\]:.]* +").expect("it is valid"));
    CODE.captures(text).and_then(|found| Some((found.get(1)?.as_str(), &text[found[0].len()..])))
}

fn checkboxes<'a>(lines: &[Line<'a>]) -> impl Iterator<Item = (usize, Checkbox<'a>)> {
    lines.iter().enumerate().filter_map(|(at, line)| Some((at, line.checkbox()?)))
}

impl Dialect {
    fn of(folder: &Folder, lines: &[Line<'_>]) -> Self {
        let is_kiros = |it: Checkbox<'_>| number(it.text).is_some_and(|number| !number.contains('.'));
        match () {
            () if folder.proposal.is_some() => Self::OpenSpec,
            () if checkboxes(lines).any(|(_, it)| coded(it.text).is_some()) => Self::SpecKit,
            () if checkboxes(lines).any(|(_, it)| is_kiros(it)) => Self::Kiro,
            () => Self::OpenSpec,
        }
    }

    /// Its id, if it has one, and its title.
    fn name(self, text: &str) -> (Option<String>, &str) {
        match (self, coded(text), number(text)) {
            (Self::SpecKit, Some((id, rest)), _) => (Some(id.to_owned()), rest.trim_start_matches("[P] ")),
            (Self::OpenSpec | Self::Kiro, _, Some(number)) => {
                (Some(format!("task-{number}")), text[number.len()..].trim_start_matches(['.', ')', ' ']))
            }
            _ => (None, text),
        }
    }

    /// All but those that are only a heading for the tasks under them.
    fn tasks<'a>(self, lines: &[Line<'a>]) -> Vec<(usize, Checkbox<'a>)> {
        let all: Vec<_> =
            checkboxes(lines).filter(|(_, it)| self != Self::SpecKit || coded(it.text).is_some()).collect();
        let number = |it: &Checkbox<'_>| number(it.text).map(|number| format!("{number}."));
        let is_under = |it: &Checkbox<'_>, next: &Checkbox<'_>| match (number(it), number(next)) {
            (Some(whole), Some(part)) => part != whole && part.starts_with(&whole),
            // A task's own unnumbered steps are its text.
            (Some(_), None) | (None, None) => false,
            (None, Some(_)) => next.indent > it.indent,
        };
        let mut inside = 0;
        let mut is_a_task = |index: &usize| {
            let (at, it) = &all[*index];
            let is_a_step = *at < inside && number(it).is_none() && coded(it.text).is_none();
            inside = if is_a_step { inside } else { at + block(lines, *at).len() };
            let parts =
                || all[index + 1..].iter().take_while(|(_, next)| is_under(it, next)).filter(|(_, it)| !it.is_optional);
            let says_more = |end: usize| lines[at + 1..end].iter().any(|line| !line.text.is_empty());
            let is_left_over = !it.is_done && parts().all(|(_, it)| it.is_done);
            !is_a_step && (parts().next().is_none_or(|(end, _)| says_more(*end)) || is_left_over)
        };
        (0..all.len()).filter(&mut is_a_task).map(|index| all[index]).collect()
    }

    fn groups<'a, 'b>(self, lines: &'b [Line<'a>]) -> Vec<Group<'a, 'b>> {
        if self == Self::Kiro {
            let least = checkboxes(lines).map(|(_, it)| it.indent).min();
            let is_a_start =
                |it: &Checkbox<'_>| Some(it.indent) == least && number(it.text).is_none_or(|it| !it.contains('.'));
            let starts = |line: &Line<'_>| line.heading().is_some() || line.checkbox().as_ref().is_some_and(is_a_start);
            let group = |lines: &'b [Line<'a>]| {
                let text = lines[0].checkbox().map(|it| it.text).or(lines[0].heading().map(|it| it.1));
                let (id, title) = self.name(text.unwrap_or("Tasks"));
                Group { id: id.unwrap_or_else(|| slug("task", title)), title, lines }
            };
            return lines
                .chunk_by(|_, next| !starts(next))
                .filter(|it| checkboxes(it).next().is_some())
                .map(group)
                .collect();
        }
        let word = if self == Self::SpecKit { "phase" } else { "group" };
        let at_level = |level: usize| {
            let parts = lines.chunk_by(move |_, next| next.heading().is_none_or(|(other, _)| other > level));
            let group = |lines: &'b [Line<'a>]| {
                let heading = lines[0].heading().map(|(_, title)| title);
                let title = heading.unwrap_or("Tasks");
                let numbered = title.strip_prefix("Phase ").unwrap_or(title);
                let rest = number(numbered)
                    .map(|it| (it, numbered[it.len()..].trim_start_matches(['.', ':', ' ', '-', '—', ')'])));
                let (id, title) =
                    rest.map_or_else(|| (slug(word, title), title), |(it, rest)| (format!("{word}-{it}"), rest));
                Group { id, title, lines: &lines[usize::from(heading.is_some())..] }
            };
            parts.filter(|it| !self.tasks(it).is_empty()).map(group).collect::<Vec<_>>()
        };
        Some(at_level(2)).filter(|groups| groups.len() > 1).unwrap_or_else(|| at_level(3))
    }
}

fn slug(word: &str, title: &str) -> String {
    let words = title.to_lowercase().split_whitespace().take(4).collect::<Vec<_>>().join(" ");
    TicketId::variant(&word.parse().expect("it is a word"), &words, |_| true).to_string()
}

fn standing(tasks: &[(usize, Checkbox<'_>)]) -> Standing {
    match () {
        () if tasks.iter().any(|(_, it)| !it.is_done && !it.is_optional) => Standing::Open,
        () if tasks.iter().any(|(_, it)| it.is_done) => Standing::Finished,
        () => Standing::LeftOut("optional".into()),
    }
}

/// Each needs the one before it, and the last unfinished one.
fn chain(items: &mut [Item]) {
    let (mut before, mut open, mut seen) = (None, None, std::collections::HashMap::<_, u32>::new());
    for item in items.iter_mut().filter(|item| !matches!(item.standing, Standing::LeftOut(_))) {
        // A need means the first with that id, which would break the order.
        let count = seen.entry(item.id.clone()).and_modify(|it| *it += 1).or_insert(1);
        item.id.extend((*count > 1).then(|| format!("-{count}")));
        item.needs = open.iter().filter(|_| item.standing == Standing::Open).chain(&before).cloned().collect();
        before = Some(item.id.clone());
        open = before.clone().filter(|_| item.standing == Standing::Open).or(open);
    }
}

/// With `each`, a ticket for each task, and otherwise for each phase or group.
pub fn read(folder: &Folder, each: bool) -> Result<Source> {
    let (file, lines) = (&folder.tasks, markdown::lines(&folder.tasks.text));
    let text_of = |file: &Option<File>| file.as_ref().map(|it| it.text.clone()).unwrap_or_default();
    let dialect = Dialect::of(folder, &lines);
    let (format, requirements) = match dialect {
        Dialect::SpecKit => ("Spec Kit", specs::of_spec_kit(&text_of(&folder.spec))),
        Dialect::OpenSpec => ("OpenSpec", specs::of_open_spec(&text_of(&folder.proposal), &folder.specs)),
        Dialect::Kiro => ("Kiro", specs::of_kiro(&text_of(&folder.requirements))),
    };
    if let Some(fence) = lines.iter().find(|line| matches!(line.kind, Kind::Unclosed)) {
        let at = fence.text.as_ptr().addr() - file.text.as_ptr().addr();
        if file.text[at..].contains("[ ]") {
            return Err(file.fault(format, at, "this fence is never closed, so the tasks after it would be lost"));
        }
    }
    let heading = lines.iter().filter_map(Line::heading).find(|(level, _)| *level == 1);
    let title = heading.and_then(|(_, title)| title.split_once(": ")).map_or(&*folder.name, |(_, title)| title);
    let mut source = Source { format, title: title.to_owned(), requirements, ..Source::default() };
    let origin =
        format!("This is from {}, and the files beside that may say more. What is marked [x] is done", file.name);
    let origin = origin + if dialect == Dialect::Kiro { ", and [ ]* is optional." } else { "." };
    let (mut with_gaps, mut unticked) = (Vec::new(), Vec::new());
    for group in dialect.groups(&lines) {
        let item = |id: String, title: &str, lines: &[Line<'_>], tasks: &[(usize, Checkbox<'_>)], whole: &str| Item {
            id,
            title: title.to_owned(),
            description: paragraphs([("", &*join(lines)), ("It is part of: ", whole), ("", &origin)]),
            covers: specs::named_in(&join(lines), &source.requirements.criteria),
            standing: standing(tasks),
            is_a_gate: dialect == Dialect::Kiro
                && title.to_lowercase().split(' ').take(2).any(|it| it.starts_with("checkpoint")),
            // Such lists have tasks that only look at something.
            may_change_nothing: true,
            ..Item::default()
        };
        let tasks = dialect.tasks(group.lines);
        let one = |(index, task): (usize, &(usize, Checkbox<'_>))| {
            let (id, title) = dialect.name(task.1.text);
            let id = id.unwrap_or_else(|| format!("{}.{}", group.id, index + 1));
            item(id, title, block(group.lines, task.0), &[*task], if title == group.title { "" } else { group.title })
        };
        let whole = || vec![item(group.id.clone(), group.title, group.lines, &tasks, "")];
        source.items.extend(if each { tasks.iter().enumerate().map(one).collect() } else { whole() });
        let has_a_gap = !each && standing(&tasks) == Standing::Finished && tasks.iter().any(|(_, it)| !it.is_done);
        with_gaps.extend(has_a_gap.then_some(group.id));
        let done = tasks.iter().filter(|(_, it)| it.is_done && dialect != Dialect::SpecKit);
        let steps = done.flat_map(|(at, _)| checkboxes(block(group.lines, *at))).map(|(_, it)| it);
        let open = steps.filter(|it| !it.is_done && !it.is_optional && number(it.text).is_none());
        unticked.extend(open.map(|it| format!("\"{}\"", it.text)));
    }
    source.note("finished, but for optional tasks", with_gaps);
    source.note("not ticked, but taken for finished with the task above it", unticked);
    let mut ids = std::collections::HashSet::new();
    let twice: Vec<_> = source.items.iter().map(|it| it.id.clone()).filter(|id| !ids.insert(id.clone())).collect();
    source.note("numbered, as the id is used twice", twice);
    chain(&mut source.items);
    let plain =
        checkboxes(&lines).filter(|(_, it)| dialect == Dialect::SpecKit && !it.is_done && coded(it.text).is_none());
    source.note("no task, as it has no id", plain.map(|(_, it)| format!("\"{}\"", it.text)).collect::<Vec<_>>());
    if file.text.contains("\"waves\"") {
        source.notes.push("its waves are not used: the tickets run in the list's order".into());
    }
    if source.requirements.criteria.is_empty() {
        source.notes.push("no requirements were found beside it".into());
    }
    Ok(source)
}
