//! A query in either of its notations, as an operation on a collection.

use serde_json::{Map, Value, json};

use super::shell::{Accessor, Reader};
use crate::model::{Error, Result};

/// What `db.collection.operation(arguments).modifier(value)…` says.
#[derive(Debug)]
pub struct Invocation {
    /// Empty for an operation on the database.
    pub collection: String,
    /// In lower case.
    pub operation: String,
    pub arguments: Vec<Value>,
    /// Such as `sort` and `limit`, in the order written.
    pub modifiers: Vec<(String, Value)>,
}

/// `None` for text in neither notation.
pub fn read(text: &str) -> Result<Option<Invocation>> {
    let words: Vec<_> = text
        .trim()
        .trim_end_matches(';')
        .split_whitespace()
        .take(3)
        .map(str::to_lowercase)
        .collect();
    if words == ["show", "collections"] || words == ["show", "tables"] {
        return read("db.getCollectionNames()");
    }
    if let Some(object) = Reader::new(text).whole_object()? {
        return from_object(object).map(Some);
    }
    Reader::new(text).chain()?.map(from_chain).transpose()
}

fn from_chain(steps: Vec<Accessor>) -> Result<Invocation> {
    let (mut steps, mut names) = (steps.into_iter(), Vec::new());
    let (operation, arguments) = loop {
        match steps.next().ok_or_else(|| {
            Error::input("The query names no operation. End it in one, such as .find().")
        })? {
            Accessor {
                name,
                arguments: None,
            } => names.push(name),
            Accessor {
                name,
                arguments: Some(arguments),
            } => match (name.as_str(), arguments.as_slice()) {
                ("getCollection", [Value::String(collection)]) => names.push(collection.clone()),
                _ => break (name.to_lowercase(), arguments),
            },
        }
    };
    let modifier = |step: Accessor| {
        (
            step.name,
            step.arguments
                .into_iter()
                .flatten()
                .next()
                .unwrap_or_default(),
        )
    };
    let modifiers = steps
        .map(modifier)
        .filter(|(name, _)| !matches!(name.as_str(), "toArray" | "pretty"))
        .collect();
    Ok(Invocation {
        collection: names.join("."),
        operation,
        arguments,
        modifiers,
    })
}

fn from_object(mut object: Map<String, Value>) -> Result<Invocation> {
    let mut name = |key: &str| match object.shift_remove(key) {
        Some(Value::String(name)) => Ok(name),
        _ => Err(Error::input(format!(
            "The query needs {key:?}, as in {{\"collection\":\"orders\",\"operation\":\"find\"}}."
        ))),
    };
    let (collection, operation) = (name("collection")?, name("operation")?.to_lowercase());
    let mut take = |keys: &[&str]| {
        keys.iter()
            .find_map(|key| object.shift_remove(*key))
            .filter(|value| !value.is_null())
    };
    let query = take(&["query", "filter", "documents", "document"]).unwrap_or_else(|| json!({}));
    let mut options = take(&["options"]).unwrap_or_else(|| json!({}));
    let arguments = match operation.as_str() {
        "find" | "findone" => vec![query, json!({}), options],
        "aggregate" => vec![take(&["pipeline"]).unwrap_or(query), options],
        "distinct" => {
            let field = options
                .as_object_mut()
                .and_then(|options| options.shift_remove("field"));
            vec![field.unwrap_or_default(), query, options]
        }
        "update" | "updateone" | "updatemany" | "replaceone" => {
            vec![query, take(&["update"]).unwrap_or_default(), options]
        }
        _ => vec![query, options],
    };
    match object.keys().next() {
        Some(key) => Err(Error::input(format!(
            "{operation} takes no {key:?}. Settings such as limit and sort go in \"options\"."
        ))),
        None => Ok(Invocation {
            collection,
            operation,
            arguments,
            modifiers: Vec::new(),
        }),
    }
}
