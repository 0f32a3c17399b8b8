//! Files that people write: plans in YAML and settings in TOML.
//!
//! Both are parsed into one tree that knows where each value stands. The tree is then held against
//! the JSON Schema of the Rust type, so the keys are defined once and every problem is found in one pass.

mod conform;
mod schema;
mod toml;

use std::ops::Range;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

pub use self::schema::published_schema;
use super::{text, yaml};
use crate::error::{Context, Error, FileProblems, Problem, Result};

/// The size past which a file is refused unread.
const LARGEST: usize = 16 << 20;
pub(super) const MOST_PROBLEMS: usize = 50;

/// Reads one byte past the limit at most, so a huge or endless file is refused at once.
pub fn take(source: impl std::io::Read) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::io::Read::read_to_end(&mut source.take(LARGEST as u64 + 1), &mut bytes)?;
    Ok(bytes)
}

pub(super) enum Syntax {
    Yaml,
    Toml,
}

pub(super) struct Node {
    value: Value,
    span: Range<usize>,
    /// Whether something directly inside was reported and removed.
    pruned: bool,
}

pub(super) enum Value {
    Null,
    Scalar(String),
    List(Vec<Node>),
    Map(Vec<Entry>),
}

pub(super) struct Entry {
    pub key: String,
    pub key_span: Range<usize>,
    pub node: Node,
}

impl Node {
    /// A map's place is its first key, which is easier to point at than a whole block.
    pub(super) fn new(value: Value, span: Range<usize>) -> Self {
        let span = match &value {
            Value::Map(entries) => entries.first().map_or(span, |entry| entry.key_span.clone()),
            _ => span,
        };
        Self { value, span, pruned: false }
    }

    /// The node at a path such as `tickets/2/id`, or the nearest one above it.
    fn at(&self, path: &str) -> &Node {
        path.split('/').fold(self, |node, part| {
            let child = match &node.value {
                Value::List(items) => part.parse().ok().and_then(|at: usize| items.get(at)),
                Value::Map(entries) => entries.iter().find(|entry| entry.key == part).map(|entry| &entry.node),
                _ => None,
            };
            child.unwrap_or(node)
        })
    }
}

/// Collects the problems that only show once the values are typed.
pub(super) struct Findings<'a> {
    root: &'a Node,
    problems: &'a mut Vec<Problem>,
}

impl Findings<'_> {
    pub(super) fn add(&mut self, path: &str, message: impl Into<String>, help: impl Into<String>) {
        self.problems.push(Problem::new(self.root.at(path).span.clone(), message).help(help));
    }

    /// Whether the file has this key at its top.
    pub(super) fn has(&self, key: &str) -> bool {
        !std::ptr::eq(self.root.at(key), self.root)
    }

    pub(super) fn check_globs(&mut self, path: &str, patterns: &[String]) {
        for (at, error) in
            patterns.iter().enumerate().filter_map(|(at, pattern)| Some((at, globset::Glob::new(pattern).err()?)))
        {
            self.add(&format!("{path}/{at}"), error.kind().to_string(), "write a glob such as `src/export/**`");
        }
    }

    /// For something missing, which a misspelled key may already have explained.
    pub(super) fn add_unless_pruned(&mut self, path: &str, message: String, help: &str) {
        if !self.root.at(path).pruned {
            self.add(path, message, help);
        }
    }
}

/// What copying from a web page or a chat leaves in a file. The parser stumbles on it, sometimes a line later.
fn pasted(text: &str, stumble: &Problem) -> Option<Problem> {
    if text.trim_start().starts_with("```") {
        let at = text.find('`')?;
        return Some(Problem::new(at..at + 3, "this is a Markdown fence").help("remove it, and the one at the end"));
    }
    let before = &text[..text.ceil_char_boundary(stumble.span.end + 2)];
    let at = before.rfind('\u{a0}').filter(|at| before[*at..].matches('\n').count() <= 2)?;
    Some(Problem::new(at..at + 2, "this is a no-break space").help("replace it with an ordinary one"))
}

/// The text of the file `name`, which messages call a `noun`, however it was saved.
pub fn decode(noun: &str, name: &str, bytes: &[u8]) -> Result<String> {
    if bytes.len() > LARGEST {
        return Err(Error::new(format!("{name} is larger than the {} MiB that a {noun} may be", LARGEST >> 20))
            .help("check that this is the file you meant"));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed || text.contains('\0') {
        return Err(Error::new(format!("{name} is not UTF-8 text")).help("save it as UTF-8"));
    }
    Ok(text.replace("\r\n", "\n"))
}

/// Reads the file `name` as a `T`, which messages call a `noun`.
///
/// `check` sees as much of the value as could be read, even when other parts were wrong.
pub(super) fn read<T: JsonSchema + DeserializeOwned>(
    syntax: Syntax,
    noun: &str,
    name: &str,
    bytes: &[u8],
    check: impl FnOnce(&T, &mut Findings),
) -> Result<T> {
    let text = decode(noun, name, bytes)?;
    let mut problems = Vec::new();
    let parsed = match syntax {
        Syntax::Yaml => yaml::parse(&text),
        Syntax::Toml => toml::parse(&text),
    };
    match parsed {
        Err(problem) => problems.push(pasted(&text, &problem).unwrap_or(problem)),
        Ok(mut root) => {
            if let Some(json) = conform::root(&mut root, &schema::strict::<T>(), &mut problems) {
                let value = serde_json::from_value(json).context(format_args!("could not read {name}"))?;
                check(&value, &mut Findings { root: &root, problems: &mut problems });
                if problems.is_empty() {
                    return Ok(value);
                }
            }
        }
    }
    problems.sort_by_key(|problem| problem.span.start);
    let more = if problems.len() >= MOST_PROBLEMS { "at least " } else { "" };
    problems.truncate(MOST_PROBLEMS);
    let count = text::count(problems.len(), "problem");
    let mut error = Error::new(format!("{name} is not a valid {noun}: it has {more}{count}"));
    error.file = Some(Box::new(FileProblems { name: name.to_owned(), text, problems }));
    Err(error)
}
