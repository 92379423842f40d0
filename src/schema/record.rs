//! Rows of a metadata step, read by label.

use std::borrow::Cow;
use std::ops::ControlFlow;

use crate::bridge::RowSink;
use crate::language::Blanks;
use crate::model::{Column, Error, Result, TableName, Value};

/// Takes the rows of the step that works.
pub(super) trait Collector {
    /// Forgets the rows of a step that failed part-way.
    fn clear(&mut self);
    fn add(&mut self, table: TableName, record: &Record<'_>);
}

/// For a step that is only tried.
pub(super) struct Discard;

impl Collector for Discard {
    fn clear(&mut self) {}

    fn add(&mut self, _: TableName, _: &Record<'_>) {}
}

pub(super) struct Record<'a> {
    labels: &'a [String],
    row: &'a [Value],
}

impl Record<'_> {
    pub fn exact_text(&self, label: &str) -> Option<Cow<'_, str>> {
        let position = self.labels.iter().position(|known| known == label)?;
        match self.row.get(position)? {
            Value::Bytes(bytes) => Some(String::from_utf8_lossy(bytes)),
            value => value.text(),
        }
    }

    /// Blank text counts as missing. Some catalogs pad their names with spaces.
    pub fn text(&self, label: &str) -> Option<Cow<'_, str>> {
        let text = self.exact_text(label)?;
        Some(match text {
            Cow::Borrowed(text) => Cow::Borrowed(text.trim_end()),
            Cow::Owned(text) => Cow::Owned(text.trim_end().to_owned()),
        })
        .filter(|text| !text.is_empty())
    }

    pub fn string(&self, label: &str) -> Option<String> {
        self.text(label).map(Cow::into_owned)
    }

    pub fn flag(&self, label: &str) -> Option<bool> {
        Some(
            self.text(label)?
                .trim_start()
                .starts_with(['1', 't', 'T', 'y', 'Y']),
        )
    }

    /// Engines write "not known" as a negative number.
    pub fn count(&self, label: &str) -> Option<u64> {
        self.text(label)?
            .trim()
            .parse::<f64>()
            .ok()
            .filter(|number| *number >= 0.0)
            .map(|number| number as u64)
    }
}

/// Hands a step's rows to a collector, keeping only those of the schema and table asked for.
pub(super) struct RecordSink<'a> {
    /// The labels without which the rows are of no use.
    pub required: Vec<String>,
    pub scope: Blanks<'a>,
    pub default_schema: &'a str,
    /// The step's own labels, or else the result's.
    pub labels: Vec<String>,
    pub collector: &'a mut dyn Collector,
    pub taken: usize,
}

impl RowSink for RecordSink<'_> {
    fn columns(&mut self, columns: &[Column]) -> Result<()> {
        let given = self.labels.len();
        self.labels.extend(
            columns
                .iter()
                .skip(given)
                .map(|column| column.label.clone()),
        );
        for label in &mut self.labels {
            *label = label.trim().to_lowercase();
        }
        match self
            .required
            .iter()
            .find(|label| !self.labels.contains(&label.to_lowercase()))
        {
            Some(label) => Err(Error::setup(format!(
                "its result has no column labelled {label}"
            ))),
            None => Ok(()),
        }
    }

    fn row(&mut self, row: &mut [Value]) -> Result<ControlFlow<()>> {
        let record = Record {
            labels: &self.labels,
            row,
        };
        let schema = record
            .string("schema_name")
            .unwrap_or_else(|| self.scope.schema.unwrap_or(self.default_schema).to_owned());
        let name = record
            .string("table_name")
            .or_else(|| self.scope.table.map(str::to_owned));
        let in_scope = |name: &String| {
            self.scope.table.is_none_or(|wanted| wanted == name)
                && self.scope.schema.is_none_or(|wanted| wanted == schema)
        };
        if let Some(name) = name.filter(in_scope) {
            self.taken += 1;
            self.collector.add(TableName { schema, name }, &record);
        }
        Ok(ControlFlow::Continue(()))
    }
}
