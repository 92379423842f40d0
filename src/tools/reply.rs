//! A tool's answer: typed while anydb holds it, and written once, by the transport.

use serde_json::{Map, Value};

/// An answer as text, which is what an MCP client gets.
#[derive(Debug, Default)]
pub struct Answer {
    pub text: String,
    /// A picture to show beside the text.
    pub png: Option<Vec<u8>>,
}

#[derive(Debug, Default)]
pub struct Reply {
    pub(crate) body: Body,
    /// Those that have nothing to say are left out.
    pub(crate) fields: Map<String, Value>,
    pub(crate) png: Option<Vec<u8>>,
}

/// What goes before the fields. Rows are written as they arrive, so that their size is known.
#[derive(Debug, Default)]
pub(crate) enum Body {
    #[default]
    None,
    /// A JSON array, which becomes the field `rows`.
    JsonRows(String),
    /// Rows as CSV or Markdown. The fields follow on a line of JSON if they say more than counts.
    Lines(String),
    /// The text of a tool that writes its own.
    Text(String),
}

/// What every result with rows reports.
const COUNTS: [&str; 3] = ["rowCount", "truncated", "executionTime"];

impl Reply {
    /// The field of this name, or null.
    pub(crate) fn field(&self, name: &str) -> &Value {
        self.fields.get(name).unwrap_or(&Value::Null)
    }

    pub(crate) fn warn(&mut self, warning: String) {
        let warnings = self.fields.entry("warnings");
        if let Value::Array(warnings) = warnings.or_insert(Value::Array(Vec::new())) {
            warnings.push(warning.into());
        }
    }

    fn into_text(self) -> String {
        let only_counts = self
            .fields
            .keys()
            .all(|name| COUNTS.contains(&name.as_str()));
        let fields = Value::Object(self.fields).to_string();
        match self.body {
            Body::None => fields,
            Body::JsonRows(rows) => ["{\"rows\":", &rows, ",", &fields[1..]].concat(),
            Body::Lines(text) | Body::Text(text) if only_counts => text,
            Body::Lines(text) | Body::Text(text) if text.is_empty() => fields,
            Body::Lines(text) | Body::Text(text) => format!("{text}\n{fields}"),
        }
    }
}

impl From<Value> for Reply {
    fn from(value: Value) -> Self {
        match value {
            Value::Object(mut fields) => {
                fields.retain(|_, field| !field.is_null());
                Self {
                    fields,
                    ..Self::default()
                }
            }
            other => Answer::from(other.to_string()).into(),
        }
    }
}

impl From<Answer> for Reply {
    fn from(answer: Answer) -> Self {
        Self {
            body: Body::Text(answer.text),
            fields: Map::new(),
            png: answer.png,
        }
    }
}

impl From<Reply> for Answer {
    fn from(mut reply: Reply) -> Self {
        Self {
            png: reply.png.take(),
            text: reply.into_text(),
        }
    }
}

impl From<String> for Answer {
    fn from(text: String) -> Self {
        Self { text, png: None }
    }
}

/// Compact JSON, without the fields that have nothing to say.
impl From<Value> for Answer {
    fn from(value: Value) -> Self {
        Reply::from(value).into()
    }
}
