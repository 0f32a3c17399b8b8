//! TOML as a document tree.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Entry, Node, Value};
use crate::error::Problem;

pub(super) fn parse(text: &str) -> Result<Node, Problem> {
    let table = DeTable::parse(text).map_err(|error| {
        Problem::new(error.span().unwrap_or_default(), error.message())
            .help("this file is TOML: `key = \"text in quotes\"`")
    })?;
    Ok(convert(Spanned::new(0..0, DeValue::Table(table.into_inner())), text))
}

fn convert(spanned: Spanned<DeValue<'_>>, text: &str) -> Node {
    let span = spanned.span();
    let value = match spanned.into_inner() {
        DeValue::String(string) => Value::Scalar(string.into_owned()),
        DeValue::Array(items) => Value::List(items.into_iter().map(|item| convert(item, text)).collect()),
        DeValue::Table(table) => Value::Map(
            table
                .into_iter()
                .map(|(key, value)| Entry {
                    key_span: key.span(),
                    key: key.into_inner().into_owned(),
                    node: convert(value, text),
                })
                .collect(),
        ),
        _ => Value::Scalar(text[span.clone()].to_owned()),
    };
    Node::new(value, span)
}
