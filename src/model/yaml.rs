//! The only module that names the YAML library.

use std::fmt;
use std::ops::Range;

use serde::de::{DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_saphyr::{Location, NonFiniteFloatPolicy, Spanned, Tagged, UserMessageFormatter};

use super::document::{Entry, Node, Value};
use crate::error::{Error, Problem, Result};

const QUOTE_IT: &str = "put the whole value in quotes";

/// Writes one of our own files.
pub fn write(value: &impl Serialize) -> String {
    // Folding a long command over several lines would make it harder to read and to search for.
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
    serde_saphyr::to_string_with_options(value, options).expect("stored types have only text for keys")
}

/// Reads one of our own files.
pub fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        budget: serde_saphyr::budget! { max_events: 4_000_000, max_nodes: 4_000_000, max_aliases: 0 },
    };
    serde_saphyr::from_slice_with_options(bytes, options).map_err(|error| Error::new(error.to_string()))
}

/// Parses a file that a person wrote, keeping each value's place and its spelling.
pub(super) fn parse(text: &str) -> Result<Node, Problem> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        strict_booleans: true,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        budget: serde_saphyr::budget! {
            max_depth: 16,
            max_nodes: 600_000,
            max_merge_keys: 50_000,
            max_total_scalar_bytes: 32 << 20,
            enforce_alias_anchor_ratio: false,
        },
    };
    let root = serde_saphyr::from_str_with_options(text, options).map_err(|error| syntax_problem(&error, text))?;
    convert(root, text)
}

fn span(location: Location, text: &str) -> Range<usize> {
    let span = location.span();
    let start = span.byte_offset().unwrap_or(0) as usize;
    let end = start + span.byte_len().unwrap_or(0) as usize;
    text.floor_char_boundary(start)..text.floor_char_boundary(end)
}

fn syntax_problem(error: &serde_saphyr::Error, text: &str) -> Problem {
    let location = error.location().unwrap_or(Location::UNKNOWN);
    let line = text.lines().nth((location.line() as usize).saturating_sub(1)).unwrap_or_default();
    let line_start = line.as_ptr().addr().saturating_sub(text.as_ptr().addr()).min(text.len());
    let column = line.char_indices().nth((location.column() as usize).saturating_sub(1)).map_or(0, |(at, _)| at);
    let rendered = error.render_with_formatter(&UserMessageFormatter);
    let message = rendered.rsplit_once(" at line ").map_or(rendered.as_str(), |(message, _)| message);
    let problem = Problem::new(line_start + column..line_start + column, message);
    if error.budget_breach().is_some() || message.contains("recursion limit") {
        problem.help("a plan may nest 16 levels deep and hold 600,000 values, counting each use of an alias")
    } else if message.contains("duplicate") {
        problem.help("give each key once; several values go in a list")
    } else if message.contains("unknown value") {
        problem.help(format!("YAML reads a `*` at the start as the name of an anchor; if it is text, {QUOTE_IT}"))
    } else if line.trim_start_matches(' ').starts_with('\t') {
        problem.help("indent with spaces; YAML does not allow a tab here")
    } else if line.matches(": ").count() > 1 || line.ends_with(':') && line.contains(": ") {
        problem.help(format!("if a colon is part of the text, {QUOTE_IT}"))
    } else {
        problem.help(format!("check the indentation; if the text holds YAML punctuation, {QUOTE_IT}"))
    }
}

type RawNode = Spanned<Tagged<Raw>>;

enum Raw {
    Null,
    /// A number or a boolean. Its spelling is taken from the file, so `1.10` stays `1.10`.
    Plain,
    Text(String),
    List(Vec<RawNode>),
    Map(Vec<(Spanned<String>, RawNode)>),
}

/// Whether the `#` that ends this unquoted text looks like `#42`, or stands inside quotation marks.
fn is_cut_short(words: &str, rest: &str) -> bool {
    let comment = rest.trim_start_matches([' ', '\t']).strip_prefix('#').unwrap_or(" ");
    !comment.starts_with(char::is_whitespace)
        && (comment.starts_with(|c: char| c.is_ascii_digit()) || words.matches('"').count() % 2 == 1)
}

fn convert(raw: RawNode, text: &str) -> Result<Node, Problem> {
    let (defined, place) = (span(raw.defined, text), span(raw.referenced, text));
    let Tagged(raw, tag) = raw.value;
    // In `verify: ! grep old file`, YAML takes the `!` for a tag and drops it, which would turn the check around.
    if tag.is_some_and(|tag| !tag.contains("yaml.org") && !tag.starts_with("!!")) {
        return Err(Problem::new(place, "YAML reads the `!` before this as a tag, not as text").help(QUOTE_IT));
    }
    let value = match raw {
        Raw::Null => Value::Null,
        Raw::Plain => Value::Scalar(text[defined].to_owned()),
        Raw::Text(words) if text[defined.clone()] == words && is_cut_short(&words, &text[defined.end..]) => {
            return Err(Problem::new(place, "YAML takes the `#` after this for the start of a comment")
                .help(format!("if it is part of the text, {QUOTE_IT}; if not, put a space after it")));
        }
        Raw::Text(text) => Value::Scalar(text),
        Raw::List(items) => Value::List(items.into_iter().map(|item| convert(item, text)).collect::<Result<_, _>>()?),
        Raw::Map(entries) => {
            let entry = |(key, node): (Spanned<String>, RawNode)| {
                let (key_span, below) = (span(key.referenced, text), span(node.referenced, text));
                let (gap, spelling) = (text.get(key_span.end..below.start).unwrap_or_default(), &text[below.clone()]);
                if ["run", "verify", "check"].contains(&&*key.value)
                    && matches!(&node.value.0, Raw::Text(words) if !words.contains('\n'))
                    && gap.trim_start().trim_start_matches(':').trim().is_empty()
                    && gap.contains('\n')
                    && spelling.trim().contains('\n')
                    && !spelling.starts_with(['"', '\''])
                {
                    return Err(Problem::new(below, "YAML joins these lines into one command").help(format!(
                        "write `{0}: |` for a command on each line, or `{0}: >` to join them",
                        key.value
                    )));
                }
                Ok(Entry { key_span, key: key.value, node: convert(node, text)? })
            };
            Value::Map(entries.into_iter().map(entry).collect::<Result<_, _>>()?)
        }
    };
    Ok(Node::new(value, place))
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RawVisitor)
    }
}

struct RawVisitor;

macro_rules! plain {
    ($($visit:ident: $type:ty),+) => {
        $(fn $visit<E>(self, _: $type) -> Result<Raw, E> {
            Ok(Raw::Plain)
        })+
    };
}

impl<'de> Visitor<'de> for RawVisitor {
    type Value = Raw;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, a list or keys with values")
    }

    plain!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_unit<E>(self) -> Result<Raw, E> {
        Ok(Raw::Null)
    }

    fn visit_none<E>(self) -> Result<Raw, E> {
        Ok(Raw::Null)
    }

    fn visit_str<E>(self, text: &str) -> Result<Raw, E> {
        Ok(Raw::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| access.next_element().transpose()).collect::<Result<_, _>>().map(Raw::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| access.next_entry().transpose()).collect::<Result<_, _>>().map(Raw::Map)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use crate::model::{Change, Event, Evidence, fixture};

    const AWKWARD: &str =
        r#"([ \t\r\n#:"'\\|>&*!%@`,\[\]{}?~.0a-]|null|true|no|1e3|---|\PC|\pC|\u{85}|\u{2028}|\u{feff}){0,12}"#;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4000, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_text_reads_back_from_the_record_unchanged(command in AWKWARD, output in AWKWARD) {
            let evidence = vec![Evidence { command, output, ..fixture::evidence(true) }];
            let (tips, plan) = (fixture::tips("tip"), crate::model::Digest::of("plan"));
            let events = vec![Event { change: Change::Validated { tips, plan, failures: Vec::new(), evidence }, signature: fixture::signature() }];
            // Lists are extended by writing one after another.
            let twice: Vec<Event> = super::read(super::write(&events).repeat(2).as_bytes()).unwrap();
            prop_assert_eq!(twice, [events.clone(), events].concat());
        }
    }
}
