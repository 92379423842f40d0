//! Relabels the results of metadata calls, whose columns ODBC and JDBC put in the same order.

use std::ops::ControlFlow;

use super::{CatalogPart, RowSink};
use crate::model::{Column, Error, ErrorKind, Result, Value, ValueKind};

/// Refuses a call that needs a table and has none.
pub fn check(part: CatalogPart, table: Option<&str>) -> Result<()> {
    match (part, table) {
        (CatalogPart::Keys | CatalogPart::Indexes | CatalogPart::ForeignKeys, None) => {
            Err(Error::new(
                ErrorKind::Unsupported,
                "The driver reads keys and indexes one table at a time.",
            ))
        }
        _ => Ok(()),
    }
}

/// Takes a driver's rows as text, and hands them on labelled as in `profile::metadata`.
pub struct Relabel<'a> {
    pub part: CatalogPart,
    pub sink: &'a mut dyn RowSink,
}

impl RowSink for Relabel<'_> {
    fn columns(&mut self, _: &[Column]) -> Result<()> {
        let own: &[&str] = match self.part {
            CatalogPart::Tables => &["table_type", "comment"],
            CatalogPart::Columns => &[
                "column_name",
                "data_type",
                "nullable",
                "default_value",
                "comment",
                "position",
            ],
            CatalogPart::Keys => &["column_name", "position"],
            CatalogPart::Indexes => &["index_name", "column_name", "is_unique", "position"],
            CatalogPart::ForeignKeys => &[
                "column_name",
                "referenced_schema",
                "referenced_table",
                "referenced_column",
                "position",
                "on_update",
                "on_delete",
                "constraint_name",
            ],
        };
        let column = |label: &&str| Column {
            label: (*label).into(),
            type_name: String::new(),
            kind: ValueKind::Dynamic,
        };
        self.sink.columns(
            &["schema_name", "table_name"]
                .iter()
                .chain(own)
                .map(column)
                .collect::<Vec<_>>(),
        )
    }

    fn row(&mut self, row: &mut [Value]) -> Result<ControlFlow<()>> {
        match relabel(self.part, &MetadataRow(row)) {
            Some(mut row) => self.sink.row(&mut row),
            None => Ok(ControlFlow::Continue(())),
        }
    }
}

/// `None` for a row that describes something else, such as a sequence or a table's statistics.
fn relabel(part: CatalogPart, row: &MetadataRow<'_>) -> Option<Vec<Value>> {
    let owner = if part == CatalogPart::ForeignKeys {
        5
    } else {
        1
    };
    let mut cells = vec![row.schema(owner), row.text(owner + 2)];
    match part {
        CatalogPart::Tables => {
            let kind = row.get(4).unwrap_or("TABLE").to_uppercase();
            if ["INDEX", "SEQUENCE", "TYPE", "TOAST"]
                .iter()
                .any(|other| kind.contains(other))
            {
                return None;
            }
            // With no schema of their own to be hidden by, these would pass for the user's.
            if kind.starts_with("SYSTEM") && cells[0] == Value::Null {
                return None;
            }
            cells.extend([Value::Text(kind), row.text(5)]);
        }
        CatalogPart::Columns => {
            let nullable = Value::Bool(row.get(11) != Some("0"));
            cells.extend([
                row.text(4),
                row.sized_type(),
                nullable,
                row.text(13),
                row.text(12),
                row.number(17),
            ]);
        }
        CatalogPart::Keys => cells.extend([row.text(4), row.number(5)]),
        CatalogPart::Indexes => {
            row.get(6)?;
            let unique = row
                .get(4)
                .is_some_and(|non_unique| non_unique.starts_with(['0', 'f', 'F']));
            cells.extend([row.text(6), row.text(9), Value::Bool(unique), row.number(8)]);
        }
        CatalogPart::ForeignKeys => {
            cells.extend([
                row.text(8),
                row.schema(1),
                row.text(3),
                row.text(4),
                row.number(9),
            ]);
            cells.extend([row.rule(10), row.rule(11), row.text(12)]);
        }
    }
    Some(cells)
}

/// A row whose columns count from 1, as in both standards.
struct MetadataRow<'a>(&'a [Value]);

impl MetadataRow<'_> {
    fn get(&self, column: usize) -> Option<&str> {
        match self.0.get(column - 1)? {
            Value::Text(text) if !text.is_empty() => Some(text),
            _ => None,
        }
    }

    fn text(&self, column: usize) -> Value {
        self.get(column)
            .map_or(Value::Null, |text| Value::Text(text.into()))
    }

    fn integer(&self, column: usize) -> Option<i64> {
        self.get(column)?.trim().parse().ok()
    }

    fn number(&self, column: usize) -> Value {
        self.integer(column).map_or(Value::Null, Value::Int)
    }

    /// The schema that follows a catalog's column, or else that catalog.
    fn schema(&self, catalog: usize) -> Value {
        self.text(if self.get(catalog + 1).is_some() {
            catalog + 1
        } else {
            catalog
        })
    }

    fn sized_type(&self) -> Value {
        const UNBOUNDED: i64 = 100_000;
        let name = self.get(6).unwrap_or_default();
        let size = self
            .integer(7)
            .filter(|size| (1..UNBOUNDED).contains(size) && !name.contains('('));
        let lower = name.to_lowercase();
        Value::Text(match size {
            Some(size) if lower.contains("char") => format!("{name}({size})"),
            Some(size) if ["numeric", "decimal", "number"].contains(&lower.as_str()) => {
                format!("{name}({size},{})", self.integer(9).unwrap_or(0))
            }
            _ => name.into(),
        })
    }

    fn rule(&self, column: usize) -> Value {
        const RULES: [&str; 5] = [
            "CASCADE",
            "RESTRICT",
            "SET NULL",
            "NO ACTION",
            "SET DEFAULT",
        ];
        let rule = self
            .integer(column)
            .and_then(|code| RULES.get(usize::try_from(code).ok()?));
        rule.map_or(Value::Null, |rule| Value::Text((*rule).into()))
    }
}
