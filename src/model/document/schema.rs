//! JSON Schemas, generated from the types.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value as Json, json};

/// The schema of exactly what the type holds, with nothing behind a reference.
pub(super) fn strict<T: JsonSchema>() -> Json {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// The schema for editors. It allows what the reader allows: an empty value for an optional key,
/// a number where text is expected, and a single value where a list is.
pub fn published_schema<T: JsonSchema>() -> String {
    let mut schema = strict::<T>();
    loosen(&mut schema, false);
    format!("{schema:#}\n")
}

/// The types that a schema allows, other than null.
pub(super) fn kind(schema: &Json) -> Option<&str> {
    match &schema["type"] {
        Json::Array(kinds) => kinds.iter().filter_map(Json::as_str).find(|kind| *kind != "null"),
        kind => kind.as_str(),
    }
}

pub(super) fn required(schema: &Json) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Json::as_str)
}

fn loosen(schema: &mut Json, optional: bool) {
    let required: Vec<String> = required(schema).map(str::to_owned).collect();
    let kind = kind(schema).map(str::to_owned);
    let Some(object) = schema.as_object_mut() else { return };
    if object.get("default") == Some(&json!({}))
        && let Some(Json::Array(branches)) = object.get_mut("anyOf")
    {
        branches.push(json!({ "type": "null" }));
    }
    object.shift_remove("format");
    object.shift_remove("default");
    for (keyword, inner) in object.iter_mut() {
        match (keyword.as_str(), inner) {
            ("properties", Json::Object(properties)) => {
                properties.iter_mut().for_each(|(key, property)| loosen(property, !required.contains(key)));
            }
            ("oneOf" | "anyOf", Json::Array(branches)) => branches.iter_mut().for_each(|branch| loosen(branch, false)),
            ("items" | "additionalProperties", inner) => loosen(inner, false),
            _ => {}
        }
    }
    let mut kinds = match kind.as_deref() {
        Some("string") if !object.contains_key("const") => vec!["string", "number", "boolean"],
        Some(kind) => vec![kind],
        None => return,
    };
    kinds.extend(optional.then_some("null"));
    object.insert("type".into(), if kinds.len() == 1 { json!(kinds[0]) } else { json!(kinds) });
    if kinds[0] == "array" {
        let description = object.shift_remove("description");
        let single = object["items"].clone();
        *schema = json!({ "anyOf": [schema.take(), single] });
        if let Some(description) = description {
            schema["description"] = description;
        }
    }
}
