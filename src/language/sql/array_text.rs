//! Writes a list from `params` as the text of an array, which a driver binds as one value.

use serde_json::Value as Json;

use crate::model::Value;

pub(super) fn has_shown_bytes(items: &[Json]) -> bool {
    items.iter().any(|item| match item {
        Json::Array(inner) => has_shown_bytes(inner),
        Json::String(text) => Value::bytes_shown_as(text).is_some(),
        _ => false,
    })
}

/// A list in PostgreSQL's text form of an array, such as `{"1","2"}`.
pub(super) fn array_literal(items: &[Json], is_binary: bool) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
    let elements: Vec<_> = items
        .iter()
        .map(|item| match item {
            Json::Null => "NULL".to_owned(),
            Json::Array(inner) => array_literal(inner, is_binary),
            Json::String(text) if is_binary && Value::bytes_shown_as(text).is_some() => {
                quoted(&format!("\\x{}", &text[2..]))
            }
            Json::String(text) => quoted(text),
            other => quoted(&other.to_string()),
        })
        .collect();
    format!("{{{}}}", elements.join(","))
}
