//! Makes the database command for a call. Only the commands written here can be sent.

use serde_json::{Map, Value, json};

use super::call::Invocation;
use super::filter::matches_all;
use crate::model::Permission::{self, Ddl, Delete, Insert, Update};
use crate::model::{Error, Result};

const OPERATIONS: &str = "find, findOne, aggregate, countDocuments, distinct, getIndexes, \
    insertOne, insertMany, updateOne, updateMany, replaceOne, deleteOne, deleteMany, \
    createIndex, dropIndex and drop on a collection, and db.getCollectionNames and \
    db.createCollection";

pub struct Command {
    pub body: Value,
    /// Which rows `Mongo.java` makes of the reply.
    pub shape: &'static str,
    pub needs: Vec<Permission>,
    /// Whether it changes documents, and its filter matches them all.
    pub unbounded: bool,
}

impl Command {
    fn new(body: Value, shape: &'static str, needs: &[Permission]) -> Self {
        Self {
            body,
            shape,
            needs: needs.to_vec(),
            unbounded: false,
        }
    }
}

pub fn build(call: &Invocation) -> Result<Command> {
    let collection = call.collection.as_str();
    match (collection, call.operation.as_str()) {
        ("", "getcollectionnames") => {
            let body =
                json!({ "listCollections": 1, "nameOnly": true, "authorizedCollections": true });
            call.options(0, &[])
                .map(|_| Command::new(body, "documents", &[]))
        }
        ("", "createcollection") => {
            let body = with(
                json!({ "create": call.text(0, "a name")? }),
                call.options(1, &["capped", "size", "max"])?,
            );
            Ok(Command::new(body, "reply", &[Ddl]))
        }
        ("", _) => Err(call.unknown()),
        (_, "find" | "findone") => find(call),
        (_, "aggregate") => aggregate(call),
        (_, "count" | "countdocuments" | "estimateddocumentcount") => Ok(count(
            collection,
            call.object(0)?,
            call.options(1, &["skip", "limit", "hint", "collation"])?,
        )),
        (_, "distinct") => {
            let key = call.text(0, "a field's name (in the JSON form, options.field)")?;
            let body = json!({ "distinct": collection, "key": key, "query": call.object(1)? });
            Ok(Command::new(
                with(body, call.options(2, &["collation"])?),
                "distinct",
                &[],
            ))
        }
        (_, "getindexes") => call
            .options(0, &[])
            .map(|_| Command::new(json!({ "listIndexes": collection }), "documents", &[])),
        (_, "insert" | "insertone" | "insertmany") => insert(call),
        (_, "update" | "updateone" | "updatemany" | "replaceone") => update(call),
        (_, "delete" | "deleteone" | "deletemany" | "remove") => delete(call),
        (_, "createindex") => {
            let key = call.object(0)?;
            let parts = key
                .iter()
                .map(|(field, order)| format!("{field}_{}", order.to_string().trim_matches('"')));
            let index = json!({ "key": key, "name": parts.collect::<Vec<_>>().join("_") });
            let options = call.options(
                1,
                &[
                    "name",
                    "unique",
                    "sparse",
                    "partialFilterExpression",
                    "collation",
                ],
            )?;
            Ok(Command::new(
                json!({ "createIndexes": collection, "indexes": [with(index, options)] }),
                "reply",
                &[Ddl],
            ))
        }
        (_, "dropindex") => {
            let body = json!({ "dropIndexes": collection, "index": call.arguments.first() });
            call.options(1, &[])
                .map(|_| Command::new(body, "reply", &[Ddl]))
        }
        (_, "drop") => call
            .options(0, &[])
            .map(|_| Command::new(json!({ "drop": collection }), "reply", &[Ddl])),
        _ => Err(call.unknown()),
    }
}

fn find(call: &Invocation) -> Result<Command> {
    let known = [
        "sort",
        "skip",
        "limit",
        "projection",
        "project",
        "hint",
        "collation",
        "count",
        "explain",
    ];
    let (filter, mut options) = (call.object(0)?, call.options(2, &known)?);
    let chained = options
        .shift_remove("project")
        .or_else(|| options.shift_remove("projection"));
    let explains = options.shift_remove("explain").is_some();
    if options.shift_remove("count").is_some() {
        // As in the shell, a cursor's count ignores its skip and limit.
        options.retain(|key, _| key == "hint" || key == "collation");
        return Ok(count(&call.collection, filter, options).explained(explains));
    }
    if call.operation == "findone" {
        options.insert("limit".into(), 1.into());
    }
    let projection = chained.map_or_else(|| call.object(1).map(Value::Object), Ok)?;
    let body = json!({ "find": call.collection, "filter": filter, "projection": projection });
    Ok(Command::new(with(body, options), "documents", &[]).explained(explains))
}

fn aggregate(call: &Invocation) -> Result<Command> {
    let (pipeline, options_at) = match call.arguments.first() {
        Some(Value::Array(stages)) => (stages, 1),
        _ => (&call.arguments, call.arguments.len()),
    };
    let pipeline: Vec<_> = pipeline
        .iter()
        .filter(|stage| **stage != json!({}))
        .collect();
    let mut options = call.options(
        options_at,
        &["allowDiskUse", "hint", "collation", "let", "explain"],
    )?;
    let explains = options
        .shift_remove("explain")
        .is_some_and(|explain| explain != false);
    let body = json!({ "aggregate": call.collection, "pipeline": pipeline, "cursor": {} });
    Ok(Command::new(with(body, options), "documents", &[]).explained(explains))
}

/// The `count` command would give an estimate where there is no filter.
fn count(collection: &str, filter: Map<String, Value>, mut options: Map<String, Value>) -> Command {
    let paging = ["skip", "limit"].map(|key| {
        options
            .shift_remove(key)
            .map(|rows| json!({ format!("${key}"): rows }))
    });
    let stages = [json!({ "$match": filter })]
        .into_iter()
        .chain(paging.into_iter().flatten());
    let pipeline: Vec<_> = stages.chain([json!({ "$count": "n" })]).collect();
    Command::new(
        with(
            json!({ "aggregate": collection, "pipeline": pipeline, "cursor": {} }),
            options,
        ),
        "count",
        &[],
    )
}

fn insert(call: &Invocation) -> Result<Command> {
    let (documents, shape) = match call.arguments.first() {
        Some(Value::Array(documents)) if documents.iter().all(Value::is_object) => {
            (documents.clone(), "insertMany")
        }
        Some(document @ Value::Object(_)) => (vec![document.clone()], "insertOne"),
        _ => return Err(call.needs("a document, or an array of them")),
    };
    let body = json!({ "insert": call.collection, "documents": documents });
    Ok(Command::new(
        with(body, call.options(1, &["ordered"])?),
        shape,
        &[Insert],
    ))
}

fn update(call: &Invocation) -> Result<Command> {
    let options = call.options(2, &["upsert", "multi", "arrayFilters", "hint", "collation"])?;
    let change = call
        .arguments
        .get(1)
        .filter(|change| change.is_object() || change.is_array());
    let change = change
        .ok_or_else(|| call.needs("a filter and a change, such as {$set: {status: \"paid\"}}"))?;
    // The server would take a change without operators for the whole new document.
    let replaces = change
        .as_object()
        .is_some_and(|change| !change.keys().any(|key| key.starts_with('$')));
    if replaces != (call.operation == "replaceone") {
        return Err(call.needs(if replaces {
            "operators such as $set; replaceOne replaces a document"
        } else {
            "a plain document"
        }));
    }
    let upserts = options.get("upsert").is_some_and(|upsert| *upsert != false);
    let filter = call.object(0)?;
    let one = with(
        json!({ "q": filter, "u": change, "multi": call.operation == "updatemany" }),
        options,
    );
    let needs: &[_] = if upserts {
        &[Insert, Update]
    } else {
        &[Update]
    };
    let command = Command::new(
        json!({ "update": call.collection, "updates": [one] }),
        "update",
        needs,
    );
    Ok(Command {
        unbounded: matches_all(&filter),
        ..command
    })
}

fn delete(call: &Invocation) -> Result<Command> {
    let (filter, is_many) = (
        call.object(0)?,
        matches!(call.operation.as_str(), "deletemany" | "remove"),
    );
    let one = with(
        json!({ "q": filter, "limit": u8::from(!is_many) }),
        call.options(1, &["hint", "collation"])?,
    );
    let command = Command::new(
        json!({ "delete": call.collection, "deletes": [one] }),
        "delete",
        &[Delete],
    );
    Ok(Command {
        unbounded: matches_all(&filter),
        ..command
    })
}

fn with(mut body: Value, options: Map<String, Value>) -> Value {
    if let Value::Object(fields) = &mut body {
        fields.extend(options);
    }
    body
}

impl Command {
    fn explained(self, explains: bool) -> Self {
        if !explains {
            return self;
        }
        Self {
            body: json!({ "explain": self.body, "verbosity": "queryPlanner" }),
            shape: "reply",
            ..self
        }
    }
}

impl Invocation {
    /// An argument that may be left out.
    fn object(&self, position: usize) -> Result<Map<String, Value>> {
        match self.arguments.get(position) {
            Some(Value::Object(object)) => Ok(object.clone()),
            None | Some(Value::Null) => Ok(Map::new()),
            Some(_) => Err(self.needs(&format!("an object as argument {}", position + 1))),
        }
    }

    fn text(&self, position: usize, what: &str) -> Result<&str> {
        self.arguments
            .get(position)
            .and_then(Value::as_str)
            .ok_or_else(|| self.needs(what))
    }

    /// The last argument and the modifiers. One that is not known fails, since dropping it would
    /// change the answer.
    fn options(&self, position: usize, known: &[&str]) -> Result<Map<String, Value>> {
        if self.arguments.len() > position + 1
            && self.arguments[position + 1..]
                .iter()
                .any(|extra| *extra != json!({}))
        {
            return Err(self.needs(&format!("at most {} arguments", position + 1)));
        }
        let mut options = self.object(position)?;
        options.extend(self.modifiers.iter().cloned());
        // The source's own deadline applies.
        options.shift_remove("maxTimeMS");
        match options.keys().find(|key| !known.contains(&key.as_str())) {
            Some(key) if known.is_empty() => {
                Err(Error::input(format!("{} takes no {key}.", self.operation)))
            }
            Some(key) => Err(Error::input(format!(
                "{} takes no {key} here. It takes: {}.",
                self.operation,
                known.join(", ")
            ))),
            None => Ok(options),
        }
    }

    fn needs(&self, what: &str) -> Error {
        Error::input(format!("{} needs {what}.", self.operation))
    }

    fn unknown(&self) -> Error {
        Error::refused(format!(
            "Refused: anydb does not run the operation {}. It runs {OPERATIONS}.",
            self.operation
        ))
    }
}
