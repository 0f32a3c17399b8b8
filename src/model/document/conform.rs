//! Holds a document against a schema, and gives the JSON that the schema's type reads.
//!
//! What does not fit is reported and removed from the tree, and the walk goes on. So the tree and
//! the JSON keep the same shape, and a later check can point at any value by its path.

use serde_json::{Map, Value as Json};

use super::schema::{kind, required};
use super::{Node, Value};
use crate::error::Problem;
use crate::model::{TicketId, text};

pub(super) fn root(node: &mut Node, schema: &Json, problems: &mut Vec<Problem>) -> Option<Json> {
    if is_empty(node) {
        node.value = Value::Map(Vec::new());
    }
    value(node, schema, "the file", problems)
}

fn is_empty(node: &Node) -> bool {
    match &node.value {
        Value::Null => true,
        Value::Scalar(text) => text.trim().is_empty(),
        _ => false,
    }
}

/// `None` when the node is of no use, in which case a problem says why.
fn value(node: &mut Node, schema: &Json, name: &str, problems: &mut Vec<Problem>) -> Option<Json> {
    let outcome = match (schema["oneOf"].as_array().or(schema["anyOf"].as_array()), kind(schema)) {
        // An optional value. An empty one never gets this far.
        (Some(branches), _) if branches.len() == 2 && kind(&branches[1]) == Some("null") => {
            return value(node, &branches[0], name, problems);
        }
        (Some(branches), _) => match branch(node, branches, name) {
            Ok(branch) => return value(node, branch, name, problems),
            Err(problem) => Err(problem),
        },
        (None, Some("array")) => return Some(list(node, schema, name, problems)),
        (None, Some("object")) if matches!(node.value, Value::Map(_)) => return map(node, schema, problems),
        (None, _) => scalar(node, schema, name),
    };
    outcome.map_err(|problem| problems.push(problem)).ok()
}

fn keys(schema: &Json) -> impl Iterator<Item = &String> {
    schema["properties"].as_object().into_iter().flat_map(Map::keys)
}

fn branch<'a>(node: &Node, branches: &'a [Json], name: &str) -> Result<&'a Json, Problem> {
    let words: Vec<&str> = branches.iter().filter_map(|branch| branch["const"].as_str()).collect();
    let fits = |branch: &&Json| match &node.value {
        Value::Scalar(text) => {
            kind(branch) == Some("string") && branch["const"].as_str().is_none_or(|word| word == text)
        }
        Value::Map(entries) => keys(branch).any(|key| entries.iter().any(|entry| entry.key == *key)),
        _ => false,
    };
    branches.iter().find(fits).ok_or_else(|| {
        let known: Vec<&str> =
            branches.iter().flat_map(keys).map(String::as_str).chain(words.iter().copied()).collect();
        let at = node.span.clone();
        match &node.value {
            Value::Scalar(text) if !words.is_empty() => {
                Problem::new(at, format!("`{}` is not a valid {name}", text::headline(text)))
                    .help(text::suggest(text, known))
            }
            Value::Map(entries) if words.is_empty() && !entries.is_empty() => {
                Problem::new(at, format!("unknown key `{}`", entries[0].key))
                    .help(text::suggest(&entries[0].key, known))
            }
            _ => Problem::new(at, format!("{name} has the wrong shape")).help(text::suggest("", known)),
        }
    })
}

fn scalar(node: &Node, schema: &Json, name: &str) -> Result<Json, Problem> {
    let must_be = |what: &str| Problem::new(node.span.clone(), format!("{name} must be {what}"));
    let text = match &node.value {
        Value::Scalar(text) => Some(text.as_str()),
        _ => None,
    };
    match (kind(schema), text) {
        (Some("object"), _) => Err(must_be("keys with values").help(text::suggest("", keys(schema)))),
        (Some("boolean"), text) => match text.map(str::to_ascii_lowercase).as_deref() {
            Some("true" | "yes" | "on") => Ok(true.into()),
            Some("false" | "no" | "off") => Ok(false.into()),
            _ => Err(must_be("true or false")),
        },
        (Some("integer"), text) => {
            let (least, most) = (schema["minimum"].as_u64().unwrap_or(0), schema["maximum"].as_u64());
            let number = text.and_then(|text| text.replace('_', "").parse::<u64>().ok());
            let range = most.map(|most| format!(" from {least} to {most}")).unwrap_or_default();
            let fitting = number.filter(|number| (least..=most.unwrap_or(u64::MAX)).contains(number));
            fitting.map(Json::from).ok_or_else(|| must_be(&format!("a whole number{range}")))
        }
        (Some("number"), text) => {
            let number = text.and_then(|text| text.trim_start_matches('$').parse::<f64>().ok());
            let may_be_zero = schema["minimum"] == 0;
            let fitting =
                number.filter(|number| number.is_finite() && (*number > 0.0 || may_be_zero && *number == 0.0));
            let wanted = if may_be_zero { "a number, such as 1.25" } else { "a number above zero, such as 12.50" };
            fitting.map(Json::from).ok_or_else(|| must_be(wanted))
        }
        (_, None) => Err(must_be("text").help("if it starts with `[` or `{`, or holds `: `, put it in quotes")),
        (_, Some(text)) if text.contains('\0') => Err(must_be("text with no NUL character")),
        // Only names have a pattern, the same for all, and their parser words the rule best.
        (_, Some(text)) if schema.get("pattern").is_some() => match text.parse::<TicketId>() {
            Ok(_) => Ok(text.into()),
            Err(error) => Err(Problem {
                span: node.span.clone(),
                message: if name == "`repo`" {
                    error.message.replace("ticket id", "repository name")
                } else {
                    error.message
                },
                help: error.help,
            }),
        },
        (_, Some(text)) => Ok(text.into()),
    }
}

fn list(node: &mut Node, schema: &Json, name: &str, problems: &mut Vec<Problem>) -> Json {
    let mut items = match std::mem::replace(&mut node.value, Value::Null) {
        Value::List(items) => items,
        single => vec![Node::new(single, node.span.clone())],
    };
    items.retain(|item| !is_empty(item));
    let count = items.len() as u64;
    if schema["minItems"].as_u64().is_some_and(|least| count < least) {
        problems.push(Problem::new(node.span.clone(), format!("{name} is empty")).help("add at least one"));
    }
    if let Some(most) = schema["maxItems"].as_u64().filter(|most| count > *most) {
        let message = format!("{name} has {count} entries, and the limit is {most}");
        problems.push(Problem::new(node.span.clone(), message).help("split the work into several missions"));
        items.clear();
    }
    let name = format!("an entry of {name}");
    let mut values = Vec::new();
    items.retain_mut(|item| value(item, &schema["items"], &name, problems).map(|json| values.push(json)).is_some());
    node.value = Value::List(items);
    values.into()
}

fn map(node: &mut Node, schema: &Json, problems: &mut Vec<Problem>) -> Option<Json> {
    let Value::Map(entries) = &mut node.value else { return None };
    let mut object = Map::new();
    let mut explained = Vec::new();
    entries.retain_mut(|entry| {
        let any_key = schema.get("additionalProperties").filter(|inner| inner.is_object());
        let Some(inner) = schema["properties"].get(&entry.key).or(any_key) else {
            let help = text::suggest(&entry.key, keys(schema));
            explained.extend(text::nearest(&entry.key, keys(schema)).cloned());
            problems.push(
                Problem::new(entry.key_span.clone(), format!("unknown key `{}`", text::headline(&entry.key)))
                    .help(help),
            );
            node.pruned = true;
            return false;
        };
        if is_empty(&entry.node) {
            // Where the keys are names, one with nothing after it may still count.
            let named = any_key.and_then(|inner| inner.get("default"));
            named.map(|default| object.insert(entry.key.clone(), default.clone()));
            return false;
        }
        let json = value(&mut entry.node, inner, &format!("`{}`", entry.key), problems);
        if json.is_none() {
            explained.push(entry.key.clone());
            node.pruned = true;
        }
        json.map(|json| object.insert(entry.key.clone(), json)).is_some()
    });
    let mut usable = true;
    for key in required(schema) {
        if object.contains_key(key) {
            continue;
        }
        let inner = &schema["properties"][key];
        if !explained.iter().any(|explained| explained == key) {
            let problem = Problem::new(node.span.clone(), format!("`{key}` is missing"));
            let help = inner["description"].as_str().map(|description| format!("add `{key}`: {description}"));
            problems.push(Problem { help, ..problem });
        }
        // A stand-in lets the checks that follow see the rest of this map.
        match kind(inner) {
            Some("string") if inner.get("pattern").is_none() => drop(object.insert(key.into(), "".into())),
            Some("array") => drop(object.insert(key.into(), Json::Array(Vec::new()))),
            _ => usable = false,
        }
    }
    usable.then_some(object.into())
}
