//! The little of a table that searching and joining need, small enough to keep for all of them.

use std::collections::HashSet;
use std::sync::Arc;

use super::inspector::{COLUMNS, Inspector, Wanted};
use super::structure::{by_table, read_keys};
use crate::model::{ForeignKey, Result, Table, TableEntry};

#[derive(Debug, Clone, Default)]
pub struct Outline {
    pub entry: TableEntry,
    pub columns: Vec<OutlineColumn>,
    pub primary_key: Vec<String>,
    pub foreign_keys: Vec<ForeignKey>,
}

/// Names, types and comments repeat across a warehouse, so each text is stored once.
#[derive(Debug, Clone)]
pub struct OutlineColumn {
    pub name: Arc<str>,
    pub type_name: Arc<str>,
    pub comment: Option<Arc<str>>,
}

impl From<&Table> for Outline {
    fn from(table: &Table) -> Self {
        let columns = table.columns.iter().map(|column| OutlineColumn {
            name: column.name.as_str().into(),
            type_name: column.type_name.as_str().into(),
            comment: column.comment.as_deref().map(Arc::from),
        });
        Self {
            entry: table.entry.clone(),
            columns: columns.collect(),
            primary_key: table.primary_key.clone(),
            foreign_keys: table.foreign_keys.clone(),
        }
    }
}

pub(super) fn read_outlines(
    inspector: &mut Inspector<'_>,
    entries: &[&TableEntry],
) -> Result<Vec<Outline>> {
    let mut texts = HashSet::<Arc<str>>::new();
    let mut shared = |text: &str| {
        texts.get(text).cloned().unwrap_or_else(|| {
            let text = Arc::<str>::from(text);
            texts.insert(text.clone());
            text
        })
    };
    let mut columns = by_table(|_, record| {
        Some(OutlineColumn {
            name: shared(&record.text("column_name")?),
            type_name: shared(&record.text("data_type").unwrap_or_default()),
            comment: record.text("comment").map(|comment| shared(&comment)),
        })
    });
    let names: Vec<_> = entries.iter().map(|entry| &entry.name).collect();
    inspector.read_or_warn(COLUMNS, Wanted::These(&names), &mut columns)?;
    let keys = read_keys(inspector, entries)?;
    let outlines = entries
        .iter()
        .zip(keys)
        .map(|(entry, (primary_key, foreign_keys))| Outline {
            entry: (*entry).clone(),
            columns: columns.take(&entry.name),
            primary_key,
            foreign_keys,
        });
    Ok(outlines.collect())
}
