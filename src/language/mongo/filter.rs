//! A query's filters: what they match, and how they take the values that anydb shows as text.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use serde_json::{Map, Value, json};
use uuid::fmt::Hyphenated;

/// Whether a filter cannot tell documents apart, as `{}` and `{_id: {$exists: true}}` cannot.
pub fn matches_all(filter: &Map<String, Value>) -> bool {
    let clause_matches = |clause: &Value| clause.as_object().is_some_and(matches_all);
    filter
        .iter()
        .all(|(key, condition)| match (key.as_str(), condition) {
            ("$and", Value::Array(clauses)) => clauses.iter().all(clause_matches),
            ("$or", Value::Array(clauses)) => clauses.iter().any(clause_matches),
            ("$comment" | "$alwaysTrue", _) => true,
            ("$expr", expression) => *expression != false && !tells_apart(expression),
            (field, Value::Object(tests)) if !tests.is_empty() => {
                tests
                    .iter()
                    .all(|(operator, operand)| match (field, operator.as_str()) {
                        ("_id", "$exists") => *operand != false && *operand != 0,
                        ("_id", "$ne") => operand.is_null(),
                        (_, "$nin") => *operand == json!([]),
                        _ => false,
                    })
            }
            _ => false,
        })
}

/// Whether an aggregation expression reads a field, other than to compare it with itself.
fn tells_apart(expression: &Value) -> bool {
    match expression {
        Value::String(text) => text.starts_with('$'),
        Value::Array(items) => items.iter().any(tells_apart),
        Value::Object(fields) => fields.iter().any(|(operator, operands)| {
            let is_reflexive = matches!(operator.as_str(), "$eq" | "$gte" | "$lte")
                && operands
                    .get(0)
                    .is_some_and(|first| operands.get(1) == Some(first));
            !is_reflexive && tells_apart(operands)
        }),
        _ => false,
    }
}

/// Lets text that has the form in which anydb shows an ObjectId, a UUID, a date, an exact number or binary data match
/// that value too, in each filter of a command. Gives what the caller should know of it.
pub fn accept_shown_values(command: &mut Value) -> Vec<String> {
    let mut found = Found::default();
    found.visit(command);
    let mut warnings = Vec::new();
    if let Some((text, kind)) = found.widened {
        warnings.push(format!("{text:?} was matched both as text and as {kind}."));
    }
    if let Some(text) = found.left_as_text {
        warnings.push(format!(
            "{text:?} was used as text. For the ObjectId, write ObjectId({text:?})."
        ));
    }
    warnings
}

#[derive(Default)]
struct Found {
    widened: Option<(String, &'static str)>,
    left_as_text: Option<String>,
}

impl Found {
    fn visit(&mut self, value: &mut Value) {
        match value {
            Value::String(text) if is_object_id(text) => self.left_as_text = Some(text.clone()),
            Value::Array(items) => items.iter_mut().for_each(|item| self.visit(item)),
            Value::Object(fields) if !fields.contains_key("$oid") => {
                // An upsert stores its filter's values, so there each must have one type.
                let upserts = fields.get("upsert").is_some_and(|upsert| *upsert != false);
                let filter_key = if fields.contains_key("find") {
                    "filter"
                } else if fields.contains_key("distinct") {
                    "query"
                } else if !upserts && (fields.contains_key("u") || fields.contains_key("limit")) {
                    "q"
                } else {
                    "$match"
                };
                for (key, field) in fields {
                    match field {
                        Value::Object(filter) if key == filter_key => self.widen(filter),
                        _ if key == "documents" || key == "u" => self.visit_data(field),
                        _ => self.visit(field),
                    }
                }
            }
            _ => {}
        }
    }

    /// Looks through values that are stored or computed with, and changes none.
    fn visit_data(&mut self, value: &Value) {
        match value {
            Value::String(text) if is_object_id(text) => self.left_as_text = Some(text.clone()),
            Value::Array(items) => items.iter().for_each(|item| self.visit_data(item)),
            Value::Object(fields) if !fields.contains_key("$oid") => {
                fields.values().for_each(|field| self.visit_data(field))
            }
            _ => {}
        }
    }

    fn widen(&mut self, filter: &mut Map<String, Value>) {
        let mut added = Vec::new();
        filter.retain(|field, condition| {
            match (field.as_str(), &mut *condition) {
                ("$and" | "$or" | "$nor", Value::Array(clauses)) => {
                    for clause in clauses.iter_mut().filter_map(Value::as_object_mut) {
                        self.widen(clause);
                    }
                }
                (operator, _) if operator.starts_with('$') => self.visit_data(condition),
                (_, Value::Object(tests)) if !tests.is_empty() && !tests.contains_key("$oid") => {
                    tests.retain(|operator, operand| {
                        self.widen_test(field, operator, operand, &mut added)
                    });
                    return !tests.is_empty();
                }
                _ => match self.typed(condition) {
                    Some(typed) => *condition = json!({ "$in": [condition.take(), typed] }),
                    None => self.visit_data(condition),
                },
            }
            true
        });
        if !added.is_empty() {
            added.extend(
                filter
                    .shift_remove("$and")
                    .map(|earlier| json!({ "$and": earlier })),
            );
            filter.insert("$and".into(), added.into());
        }
    }

    /// Whether the test stays where it is. If not, its wider form is in `added`.
    fn widen_test(
        &mut self,
        field: &str,
        operator: &str,
        operand: &mut Value,
        added: &mut Vec<Value>,
    ) -> bool {
        let joint = match (operator, &mut *operand) {
            ("$in" | "$nin", Value::Array(items)) => {
                let typed: Vec<_> = items.iter().filter_map(|item| self.typed(item)).collect();
                items.extend(typed);
                return true;
            }
            ("$eq" | "$gt" | "$gte" | "$lt" | "$lte", Value::String(_)) => "$or",
            ("$ne", Value::String(_)) => "$and",
            _ => {
                self.visit_data(operand);
                return true;
            }
        };
        let Some(typed) = self.typed(operand) else {
            return true;
        };
        added.push(
            json!({ joint: [{ field: { operator: operand } }, { field: { operator: typed } }] }),
        );
        false
    }

    /// The value that anydb shows as this text, in extended JSON.
    fn typed(&mut self, shown: &Value) -> Option<Value> {
        let text = shown.as_str()?;
        let (kind, typed) = if is_object_id(text) {
            ("an ObjectId", json!({ "$oid": text }))
        } else if let Ok(uuid) = text.parse::<Hyphenated>() {
            let bytes = BASE64_STANDARD.encode(uuid.as_uuid());
            (
                "a UUID",
                json!({ "$binary": { "base64": bytes, "subType": "04" } }),
            )
        } else if is_shown_decimal(text) {
            ("a decimal number", json!({ "$numberDecimal": text }))
        } else if text
            .parse::<i64>()
            .is_ok_and(|number| number.unsigned_abs() >= 1 << 53)
        {
            ("an integer", json!({ "$numberLong": text }))
        } else if let Some(bytes) = crate::model::Value::bytes_shown_as(text) {
            (
                "binary data",
                json!({ "$binary": { "base64": BASE64_STANDARD.encode(bytes), "subType": "00" } }),
            )
        } else {
            let milliseconds = text.parse::<Timestamp>().ok()?.as_millisecond();
            (
                "a date",
                json!({ "$date": { "$numberLong": milliseconds.to_string() } }),
            )
        };
        self.widened = Some((text.chars().take(60).collect(), kind));
        Some(typed)
    }
}

fn is_object_id(text: &str) -> bool {
    text.len() == 24 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Digits with a point, no more of them than a Decimal128 holds.
fn is_shown_decimal(text: &str) -> bool {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let parts = text.strip_prefix('-').unwrap_or(text).split_once('.');
    parts.is_some_and(|(whole, fraction)| {
        is_digits(whole) && is_digits(fraction) && whole.len() + fraction.len() <= 34
    })
}
