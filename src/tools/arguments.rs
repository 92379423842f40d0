//! A tool's parameters: declared flat, for strict clients, and read leniently, for loose ones.

use std::collections::HashSet;

use parking_lot::Mutex;
use serde_json::{Map, Value as Json, json};

use super::budget::shorten;
use crate::model::{Error, Result, Value};

pub struct Param {
    pub name: String,
    schema: Json,
    required: bool,
}

impl Param {
    /// `kind` is one JSON Schema type. An empty `about` is left out.
    pub fn new(name: &str, kind: &str, about: &str) -> Self {
        let mut schema = json!({ "type": kind });
        if kind == "array" {
            schema["items"] = json!({ "type": "string" });
        }
        if !about.is_empty() {
            schema["description"] = about.into();
        }
        Self {
            name: name.to_owned(),
            schema,
            required: false,
        }
    }

    pub fn text(name: &str, about: &str) -> Self {
        Self::new(name, "string", about)
    }

    pub fn number(name: &str, about: &str) -> Self {
        Self::new(name, "integer", about)
    }

    pub fn flag(name: &str, about: &str) -> Self {
        Self::new(name, "boolean", about)
    }

    pub fn list(name: &str, about: &str) -> Self {
        Self::new(name, "array", about)
    }

    /// Sets another keyword of its schema, such as `enum` or `items`.
    #[must_use]
    pub fn with(mut self, keyword: &str, value: impl Into<Json>) -> Self {
        self.schema[keyword] = value.into();
        self
    }

    #[must_use]
    pub fn required(mut self) -> Self {
        self.required = true;
        self
    }

    pub fn object_schema(params: Vec<Self>) -> Map<String, Json> {
        let required: Vec<_> = params
            .iter()
            .filter(|param| param.required)
            .map(|param| Json::from(param.name.as_str()))
            .collect();
        let properties = params
            .into_iter()
            .map(|param| (param.name, param.schema))
            .collect();
        let mut schema = Map::from_iter([
            ("type".into(), "object".into()),
            ("properties".into(), Json::Object(properties)),
        ]);
        if !required.is_empty() {
            schema.insert("required".into(), required.into());
        }
        schema
    }
}

/// Names match in any case and with or without underscores; null and `""` mean "left out".
#[derive(Debug, Default)]
pub struct Arguments {
    given: Map<String, Json>,
    /// The positions of those that a tool has looked at.
    read: Mutex<HashSet<usize>>,
}

fn plain(name: &str) -> impl Iterator<Item = char> {
    name.chars()
        .filter(char::is_ascii_alphanumeric)
        .map(|character| character.to_ascii_lowercase())
}

fn wrong(name: &str, wanted: &str) -> Error {
    Error::input(format!("The argument `{name}` must be {wanted}."))
}

impl From<Map<String, Json>> for Arguments {
    fn from(given: Map<String, Json>) -> Self {
        Self {
            given,
            read: Mutex::default(),
        }
    }
}

impl Arguments {
    pub fn get(&self, name: &str) -> Option<&Json> {
        let (position, (_, value)) = self.given.iter().enumerate().find(|(_, (key, value))| {
            plain(key).eq(plain(name)) && !value.is_null() && value.as_str() != Some("")
        })?;
        self.read.lock().insert(position);
        Some(value)
    }

    /// What the audit log keeps: every name, and the values of the `declared` that are not confidential.
    pub(super) fn for_audit(
        &self,
        declared: &[Param],
        is_confidential: impl Fn(&str) -> bool,
    ) -> Map<String, Json> {
        const MOST_ARGUMENTS: usize = 50;
        const LONGEST_NAME: usize = 64;
        let logged = |(key, value): (&String, &Json)| {
            let param = declared
                .iter()
                .find(|param| plain(&param.name).eq(plain(key)));
            let is_shown = param.is_some_and(|param| !is_confidential(&param.name));
            (
                shorten(key.clone(), LONGEST_NAME),
                if is_shown {
                    value.clone()
                } else {
                    "***".into()
                },
            )
        };
        let given = self
            .given
            .iter()
            .filter(|(key, value)| !value.is_null() && *key != "source");
        given.take(MOST_ARGUMENTS).map(logged).collect()
    }

    /// A warning of the arguments that the tool neither declares nor has looked at.
    pub(super) fn ignored(&self, declared: impl FnOnce() -> Vec<Param>) -> Option<String> {
        const LONGEST_LIST: usize = 100;
        let read = self.read.lock();
        if read.len() == self.given.len() {
            return None;
        }
        let mut declared = declared();
        declared.push(Param::text("source", ""));
        let unknown: HashSet<_> = self.besides(&declared).collect();
        let ignored: Vec<_> = self
            .given
            .keys()
            .enumerate()
            .filter(|(position, key)| !read.contains(position) && unknown.contains(key.as_str()))
            .map(|(_, key)| key.as_str())
            .collect();
        if ignored.is_empty() {
            return None;
        }
        Some(format!(
            "This tool has no such arguments, so these were ignored: {}.",
            shorten(ignored.join(", "), LONGEST_LIST)
        ))
    }

    /// Clients add arguments of their own, so only a near miss of `name` counts as a mistake.
    pub fn refuse_misspelling(&self, name: &str) -> Result<()> {
        let distance = |key: &&String| {
            strsim::osa_distance(
                &plain(key).take(64).collect::<String>(),
                &plain(name).collect::<String>(),
            )
        };
        match self
            .given
            .keys()
            .find(|key| (1..=3).contains(&distance(key)))
        {
            Some(key) => Err(Error::input(format!(
                "There is no argument `{key}`. Did you mean `{name}`? Nothing was run."
            ))),
            None => Ok(()),
        }
    }

    /// Whether it is given, as more than an empty list or object.
    pub fn has(&self, name: &str) -> bool {
        self.get(name)
            .is_some_and(|value| *value != json!([]) && *value != json!({}))
    }

    /// The names that are given and are none of these.
    pub fn besides<'s>(&'s self, known: &'s [Param]) -> impl Iterator<Item = &'s str> {
        let is_known = |key: &str| known.iter().any(|param| plain(&param.name).eq(plain(key)));
        let is_empty =
            |value: &Json| value.is_null() || [json!(""), json!([]), json!({})].contains(value);
        self.given
            .iter()
            .filter(move |(key, value)| !is_known(key) && !is_empty(value))
            .map(|(key, _)| key.as_str())
    }

    pub fn text(&self, name: &str) -> Result<Option<String>> {
        match self.get(name) {
            None => Ok(None),
            Some(Json::String(text)) => Ok(Some(text.clone())),
            Some(Json::Number(number)) => Ok(Some(number.to_string())),
            Some(_) => Err(wrong(name, "a string")),
        }
    }

    pub fn required_text(&self, name: &str) -> Result<String> {
        let text = self.text(name)?.filter(|text| !text.trim().is_empty());
        text.ok_or_else(|| {
            Error::input(format!(
                "The argument `{name}` is missing. Call the tool again with it."
            ))
        })
    }

    pub fn number(&self, name: &str) -> Result<Option<usize>> {
        let read = |value: &Json| {
            value
                .as_f64()
                .or_else(|| value.as_str()?.trim().parse().ok())
                .filter(|number: &f64| *number >= 0.0 && number.fract() == 0.0)
        };
        self.get(name)
            .map(|value| {
                read(value)
                    .map(|number| number as usize)
                    .ok_or_else(|| wrong(name, "a whole number, 0 or more"))
            })
            .transpose()
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        let word = self.get(name).map(|value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), |text| text.trim().to_lowercase())
        });
        match word.as_deref() {
            None | Some("false" | "0" | "no") => Ok(false),
            Some("true" | "1" | "yes") => Ok(true),
            _ => Err(wrong(name, "true or false")),
        }
    }

    /// An array, or its JSON text, which is all that some clients can send.
    pub fn array(&self, name: &str) -> Option<Vec<Json>> {
        match self.get(name)? {
            Json::Array(items) => Some(items.clone()),
            other => serde_json::from_str(other.as_str()?).ok(),
        }
    }

    /// An array of names, or one text with commas between them.
    pub fn names(&self, name: &str) -> Result<Vec<String>> {
        let names: Option<Vec<String>> = match (self.array(name), self.get(name)) {
            (Some(items), _) => items
                .iter()
                .map(|item| item.as_str().map(str::to_owned))
                .collect(),
            (None, Some(given)) => given
                .as_str()
                .map(|text| text.split(',').map(str::to_owned).collect()),
            (None, None) => Some(Vec::new()),
        };
        let names = names.ok_or_else(|| wrong(name, "an array of strings"))?;
        Ok(names
            .iter()
            .map(|name| name.trim().to_owned())
            .filter(|name| !name.is_empty())
            .collect())
    }

    /// Values to bind to a statement.
    pub fn values(&self, name: &str) -> Result<Vec<Value>> {
        match (self.array(name), self.get(name)) {
            (Some(items), _) => items.iter().map(bound_value).collect(),
            (None, Some(_)) => Err(wrong(
                name,
                "an array with one value for each placeholder, in order",
            )),
            (None, None) => Ok(Vec::new()),
        }
    }
}

pub fn bound_value(json: &Json) -> Result<Value> {
    crate::language::sql::bound_value(json)
}
