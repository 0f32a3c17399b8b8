//! The little of Markdown that plans need. It goes by lines, as the tools that write them do: to those, a checkbox is
//! one at any indent.

use std::sync::LazyLock;

use regex::Regex;

#[derive(Clone, Copy)]
pub(super) enum Kind<'a> {
    Heading {
        level: usize,
        text: &'a str,
    },
    Checkbox(Checkbox<'a>),
    Prose,
    /// In a fence, where nothing is a heading or a checkbox.
    Code,
    /// A fence that is never closed.
    Unclosed,
}

#[derive(Clone, Copy)]
pub(super) struct Checkbox<'a> {
    pub indent: usize,
    pub is_done: bool,
    pub is_optional: bool,
    pub text: &'a str,
}

#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub kind: Kind<'a>,
    pub text: &'a str,
}

pub(super) struct Section<'a, 'b> {
    pub title: &'a str,
    pub lines: &'b [Line<'a>],
}

/// The front matter with its first line, and the rest.
pub(super) fn front_matter(text: &str) -> Option<(&str, &str)> {
    let (first, rest) = text.trim_start().split_once('\n')?;
    let end = text.len() - rest.len() + rest.find("\n---").filter(|_| first.trim_end() == "---")?;
    Some((&text[..end], text[end + 1..].split_once('\n').map_or("", |(_, rest)| rest)))
}

/// Without front matter or comments that have lines to themselves.
pub(super) fn lines(text: &str) -> Vec<Line<'_>> {
    static CHECKBOX: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^([ \t]*)(?:[-*+]|[0-9]+[.)])[ \t]+\[([xX[^A-Za-z0-9]]?)\](\\?\*)?[ \t]+(.*)")
            .expect("it is valid")
    });
    let (mut fence, mut is_in_a_comment, mut lines) = (None, false, Vec::new());
    let mut opened = 0;
    for text in front_matter(text).map_or(text, |(_, rest)| rest).lines().map(str::trim_end) {
        let start = text.trim_start();
        if fence.is_none() && (is_in_a_comment || start.starts_with("<!--")) {
            is_in_a_comment = !text.contains("-->");
            continue;
        }
        let marks = start
            .chars()
            .next()
            .filter(|c| "`~".contains(*c))
            .map(|c| start.split_at(start.len() - start.trim_start_matches(c).len()));
        let marks = marks.filter(|(marks, rest)| marks.len() >= 3 && !rest.contains('`'));
        let kind = match (fence, marks, text.split_once(' '), CHECKBOX.captures(text)) {
            (Some(open), marks, ..) => {
                fence =
                    fence.filter(|_| !marks.is_some_and(|(marks, rest)| marks.starts_with(open) && rest.is_empty()));
                Kind::Code
            }
            (None, Some((marks, _)), ..) => {
                (fence, opened) = (Some(marks), lines.len());
                Kind::Code
            }
            (.., Some((hashes, title)), _) if !hashes.is_empty() && hashes.bytes().all(|it| it == b'#') => {
                Kind::Heading { level: hashes.len(), text: title.trim() }
            }
            (.., Some(found)) => Kind::Checkbox(Checkbox {
                indent: found[1].replace('\t', "    ").len(),
                is_done: found[2].eq_ignore_ascii_case("x"),
                is_optional: found.get(3).is_some(),
                text: found.get(4).map_or("", |it| it.as_str()),
            }),
            _ => Kind::Prose,
        };
        lines.push(Line { kind, text });
    }
    if fence.is_some() {
        lines[opened].kind = Kind::Unclosed;
    }
    lines
}

impl<'a> Line<'a> {
    pub fn heading(&self) -> Option<(usize, &'a str)> {
        if let Kind::Heading { level, text } = self.kind { Some((level, text)) } else { None }
    }

    pub fn checkbox(&self) -> Option<Checkbox<'a>> {
        if let Kind::Checkbox(checkbox) = self.kind { Some(checkbox) } else { None }
    }

    pub fn indent(&self) -> usize {
        self.text[..self.text.len() - self.text.trim_start().len()].replace('\t', "    ").len()
    }
}

/// Every heading, with all that is under it.
pub(super) fn sections<'a, 'b>(lines: &'b [Line<'a>]) -> impl Iterator<Item = Section<'a, 'b>> {
    lines.iter().enumerate().filter_map(|(at, line)| {
        let ((level, title), rest) = (line.heading()?, &lines[at + 1..]);
        let end = rest.iter().position(|line| line.heading().is_some_and(|(other, _)| other <= level));
        Some(Section { title, lines: &rest[..end.unwrap_or(rest.len())] })
    })
}

/// The first section whose heading starts so.
pub(super) fn section<'a, 'b>(lines: &'b [Line<'a>], start: &str) -> &'b [Line<'a>] {
    sections(lines).find(|it| it.title.to_lowercase().starts_with(start)).map_or(&[], |it| it.lines)
}

/// The line at `at`, with those that go on from it or are indented under it.
pub(super) fn block<'a, 'b>(lines: &'b [Line<'a>], at: usize) -> &'b [Line<'a>] {
    let is_outside = |line: &Line<'_>| !line.text.is_empty() && line.indent() <= lines[at].indent();
    &lines[at..=at + lines[at + 1..].iter().position(is_outside).unwrap_or(lines.len() - at - 1)]
}

/// Without a closing rule.
pub(super) fn join(lines: &[Line<'_>]) -> String {
    let text = lines.iter().map(|line| line.text).collect::<Vec<_>>().join("\n");
    text.trim_end().trim_end_matches("\n---").trim_matches('\n').to_owned()
}
