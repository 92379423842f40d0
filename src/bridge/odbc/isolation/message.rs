//! What anydb and a driver's process say to each other. Both are the same binary.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::super::Login;
use crate::bridge::{CatalogPart, Fetch};
use crate::language::Runnable;
use crate::model::{Column, Error, ErrorKind, Result, Value, ValueKind};
use crate::profile::Profile;

#[derive(Serialize, Deserialize)]
pub(super) enum Command {
    /// With the JSON of `driver_sections`.
    Open(Login, String),
    Adopt(String),
    Run(Statement),
    Catalog(
        #[serde(with = "CatalogPartForm")] CatalogPart,
        Option<String>,
        Option<String>,
    ),
    CurrentSchema,
    SetAutocommit(bool),
    SetReadOnly(bool),
    Commit,
    Rollback,
    /// The three below come while another command runs.
    Cancel,
    /// No more rows of the present result are wanted.
    Enough,
    /// The answer to `Event::NextResult`.
    TakeResult(bool),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Event {
    Columns(Vec<SentColumn>),
    /// The cells of whole rows, as `push_value` wrote them.
    Rows(#[serde(with = "serde_bytes")] Vec<u8>),
    NextResult,
    ServerWarning(String),
    DriverWarning(String),
    Done(Result<Option<u64>, Failure>),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Statement {
    text: String,
    params: Vec<u8>,
    reads_only: bool,
    bounds: (Option<u64>, Option<usize>, Option<Duration>),
    pub wants_warnings: bool,
}

impl Statement {
    pub fn new(statement: &Runnable, fetch: Fetch, wants_warnings: bool) -> Self {
        let mut params = Vec::new();
        for value in statement.params() {
            push_value(&mut params, value);
        }
        Self {
            text: statement.text().to_owned(),
            params,
            reads_only: statement.reads_only(),
            bounds: (fetch.max_rows, fetch.max_cell_chars, fetch.timeout),
            wants_warnings,
        }
    }

    pub fn open(self) -> Result<(Runnable, Fetch)> {
        let params = values(&self.params).map_err(|error| Error::internal(error.to_string()))?;
        let (max_rows, max_cell_chars, timeout) = self.bounds;
        let fetch = Fetch {
            max_rows,
            max_cell_chars,
            timeout,
        };
        Ok((Runnable::relayed(self.text, params, self.reads_only), fetch))
    }
}

/// A cell with its type, which a `Value`'s own JSON form does not keep.
#[derive(Serialize, Deserialize)]
enum Cell<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Decimal(&'a str),
    Text(&'a str),
    Bytes(#[serde(with = "serde_bytes")] &'a [u8]),
    Cut(&'a str),
}

pub(super) fn push_value(bytes: &mut Vec<u8>, value: &Value) {
    let nested;
    let cell = match value {
        Value::Null => Cell::Null,
        Value::Bool(flag) => Cell::Bool(*flag),
        Value::Int(number) => Cell::Int(*number),
        Value::Float(number) => Cell::Float(*number),
        Value::Decimal(digits) => Cell::Decimal(digits),
        Value::Text(text) => Cell::Text(text),
        Value::Bytes(own) => Cell::Bytes(own),
        Value::Cut(text) => Cell::Cut(text),
        // ODBC gives no such cell, and binds one as its text.
        Value::Json(json) => {
            nested = json.to_string();
            Cell::Text(&nested)
        }
    };
    postcard::to_io(&cell, bytes).expect("a vector takes any bytes");
}

pub(super) fn values(mut bytes: &[u8]) -> io::Result<Vec<Value>> {
    let mut values = Vec::new();
    while !bytes.is_empty() {
        let cell;
        (cell, bytes) = postcard::take_from_bytes(bytes).map_err(io::Error::other)?;
        values.push(match cell {
            Cell::Null => Value::Null,
            Cell::Bool(flag) => Value::Bool(flag),
            Cell::Int(number) => Value::Int(number),
            Cell::Float(number) => Value::Float(number),
            Cell::Decimal(digits) => Value::Decimal(digits.into()),
            Cell::Text(text) => Value::Text(text.into()),
            Cell::Bytes(own) => Value::Bytes(own.into()),
            Cell::Cut(text) => Value::Cut(text.into()),
        });
    }
    Ok(values)
}

#[derive(Serialize, Deserialize)]
pub(super) struct SentColumn(#[serde(with = "ColumnForm")] pub Column);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Column")]
struct ColumnForm {
    label: String,
    type_name: String,
    kind: ValueKind,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "CatalogPart")]
enum CatalogPartForm {
    Tables,
    Columns,
    Keys,
    Indexes,
    ForeignKeys,
}

/// A driver's error. The pool gives it its reason afterwards.
#[derive(Serialize, Deserialize)]
pub(super) struct Failure {
    kind: ErrorKind,
    cause: String,
    advice: Vec<String>,
    codes: (Option<String>, Option<i32>),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            kind: error.kind,
            cause: error.cause().to_owned(),
            advice: error.advice,
            codes: (error.sql_state, error.vendor_code),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let mut error = Self::new(failure.kind, failure.cause);
        (error.sql_state, error.vendor_code) = failure.codes;
        failure.advice.into_iter().fold(error, Self::advise)
    }
}

/// All of a profile that an open ODBC connection reads.
pub(super) fn driver_sections(profile: &Profile) -> String {
    serde_json::json!({ "odbc": profile.odbc, "values": profile.values }).to_string()
}

pub(super) fn profile_of(sections: &str) -> Result<Arc<Profile>> {
    serde_json::from_str(sections).map_err(|error| Error::internal(error.to_string()))
}

/// Writes a message behind its length.
pub(super) fn send(pipe: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut bytes = postcard::to_io(message, vec![0; 8]).map_err(io::Error::other)?;
    let length = bytes.len() as u64 - 8;
    bytes[..8].copy_from_slice(&length.to_le_bytes());
    pipe.write_all(&bytes)
}

/// Memory is taken only as the bytes come, since a driver that runs wild can write any length.
pub(super) fn receive<T: DeserializeOwned>(pipe: &mut impl Read) -> io::Result<T> {
    let mut length = [0; 8];
    pipe.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    let mut bytes = Vec::with_capacity(length.min(1 << 17) as usize);
    pipe.take(length).read_to_end(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}
