//! Puts a table's structure together from the rows of each part.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::details::Detail;
use super::inspector::{COLUMNS, DETAILS, FOREIGN_KEYS, INDEXES, Inspector, KEYS, Wanted};
use super::record::{Collector, Record};
use crate::model::{ForeignKey, Index, Result, Table, TableColumn, TableEntry, TableName};

/// Rows by table, each made into a `T`.
pub(super) struct ByTable<T, F> {
    rows: HashMap<TableName, Vec<(u32, T)>>,
    make: F,
}

pub(super) fn by_table<T, F: FnMut(&TableName, &Record<'_>) -> Option<T>>(
    make: F,
) -> ByTable<T, F> {
    ByTable {
        rows: HashMap::new(),
        make,
    }
}

impl<T, F: FnMut(&TableName, &Record<'_>) -> Option<T>> Collector for ByTable<T, F> {
    fn clear(&mut self) {
        self.rows.clear();
    }

    fn add(&mut self, table: TableName, record: &Record<'_>) {
        if let Some(item) = (self.make)(&table, record) {
            self.rows
                .entry(table)
                .or_default()
                .push((record.count("position").unwrap_or(0) as u32, item));
        }
    }
}

impl<T, F> ByTable<T, F> {
    /// A table's rows by position, or in the order given where they have none.
    pub fn take(&mut self, table: &TableName) -> Vec<T> {
        let mut rows = self.rows.remove(table).unwrap_or_default();
        rows.sort_by_key(|(position, _)| *position);
        let mut items: Vec<T> = rows.into_iter().map(|(_, item)| item).collect();
        items.shrink_to_fit();
        items
    }
}

/// What every table has, or may have, and what is read first.
pub(super) struct Basics {
    pub columns: Vec<TableColumn>,
    pub primary_key: Vec<String>,
}

pub(super) fn read_tables(
    inspector: &mut Inspector<'_>,
    entries: &[&TableEntry],
) -> Result<Vec<Table>> {
    let names: Vec<_> = entries.iter().map(|entry| &entry.name).collect();
    let mut columns = by_table(column);
    inspector.read(COLUMNS, Wanted::These(&names), &mut columns)?;
    let basics = |(name, primary_key)| Basics {
        columns: columns.take(name),
        primary_key,
    };
    let keys = read_primary_keys(inspector, entries)?;
    let basics = names.into_iter().zip(keys).map(basics).collect();
    complete_tables(inspector, entries, basics, |_| true)
}

/// Adds foreign keys, indexes and details, from those of their chains that are needed.
pub(super) fn complete_tables(
    inspector: &mut Inspector<'_>,
    entries: &[&TableEntry],
    basics: Vec<Basics>,
    is_needed: impl Fn(&str) -> bool,
) -> Result<Vec<Table>> {
    let names: Vec<_> = entries.iter().map(|entry| &entry.name).collect();
    let mut foreign_keys = vec![Vec::new(); entries.len()];
    if is_needed(FOREIGN_KEYS) {
        foreign_keys = read_foreign_keys(inspector, entries)?;
    }
    let (mut indexes, mut details) = (by_table(index), by_table(Detail::read));
    if is_needed(INDEXES) {
        inspector.read_or_warn(INDEXES, Wanted::These(&names), &mut indexes)?;
    }
    if is_needed(DETAILS) && inspector.has_chain(DETAILS) {
        inspector.read_or_warn(DETAILS, Wanted::These(&names), &mut details)?;
    }
    inspector.warnings.dedup();
    let mut tables = Vec::new();
    for ((entry, basics), foreign_keys) in entries.iter().zip(basics).zip(foreign_keys) {
        let mut table = Table {
            entry: (*entry).clone(),
            columns: basics.columns,
            primary_key: basics.primary_key,
            indexes: merge(
                indexes.take(&entry.name),
                |index| index.name.clone(),
                |whole, part| whole.columns.extend(part.columns),
            ),
            foreign_keys,
            warnings: inspector.warnings_about(&entry.name),
            ..Table::default()
        };
        for detail in details.take(&entry.name) {
            detail.add_to(&mut table);
        }
        if table.columns.is_empty() && table.warnings.is_empty() {
            table.warnings.push(
                "The catalog shows no column: it may be a broken view, or one that this account may not see.".into(),
            );
        }
        tables.push(table);
    }
    Ok(tables)
}

/// A table's primary key and foreign keys.
pub(super) type Keys = (Vec<String>, Vec<ForeignKey>);

pub(super) fn read_keys(
    inspector: &mut Inspector<'_>,
    entries: &[&TableEntry],
) -> Result<Vec<Keys>> {
    let primary = read_primary_keys(inspector, entries)?;
    Ok(primary
        .into_iter()
        .zip(read_foreign_keys(inspector, entries)?)
        .collect())
}

fn without_views<'e>(entries: &[&'e TableEntry]) -> Vec<&'e TableName> {
    let tables = entries.iter().filter(|entry| !entry.is_view);
    tables.map(|entry| &entry.name).collect()
}

fn read_primary_keys(
    inspector: &mut Inspector<'_>,
    entries: &[&TableEntry],
) -> Result<Vec<Vec<String>>> {
    let mut primary = by_table(|_, record| record.string("column_name"));
    inspector.read_or_warn(KEYS, Wanted::These(&without_views(entries)), &mut primary)?;
    Ok(entries
        .iter()
        .map(|entry| primary.take(&entry.name))
        .collect())
}

fn read_foreign_keys(
    inspector: &mut Inspector<'_>,
    entries: &[&TableEntry],
) -> Result<Vec<Vec<ForeignKey>>> {
    let mut foreign = by_table(foreign_key);
    inspector.read_or_warn(
        FOREIGN_KEYS,
        Wanted::These(&without_views(entries)),
        &mut foreign,
    )?;
    let identity = |key: &ForeignKey| {
        (
            key.name.clone(),
            key.referenced_table.clone(),
            key.name.is_empty().then(|| key.columns.clone()),
        )
    };
    let extend = |whole: &mut ForeignKey, part: ForeignKey| {
        whole.columns.extend(part.columns);
        whole.referenced_columns.extend(part.referenced_columns);
    };
    Ok(entries
        .iter()
        .map(|entry| merge(foreign.take(&entry.name), identity, extend))
        .collect())
}

/// Joins the one-column rows of each composite index or key.
fn merge<T, K: std::hash::Hash + Ord>(
    parts: Vec<T>,
    identity: impl Fn(&T) -> K,
    extend: impl Fn(&mut T, T),
) -> Vec<T> {
    let mut wholes = IndexMap::new();
    for part in parts {
        match wholes.entry(identity(&part)) {
            indexmap::map::Entry::Occupied(mut whole) => extend(whole.get_mut(), part),
            indexmap::map::Entry::Vacant(place) => drop(place.insert(part)),
        }
    }
    wholes.sort_keys();
    wholes.into_values().collect()
}

pub(super) fn column(_: &TableName, record: &Record<'_>) -> Option<TableColumn> {
    Some(TableColumn {
        name: record.string("column_name")?,
        type_name: record.string("data_type").unwrap_or_default(),
        nullable: record.flag("nullable").unwrap_or(true),
        default_value: record
            .string("default_value")
            .filter(|text| !text.eq_ignore_ascii_case("null")),
        comment: record.string("comment"),
        ..TableColumn::default()
    })
}

fn index(_: &TableName, record: &Record<'_>) -> Option<Index> {
    Some(Index {
        name: record.string("index_name")?,
        columns: vec![
            record
                .string("column_name")
                .unwrap_or_else(|| "(expression)".into()),
        ],
        unique: record.flag("is_unique").unwrap_or(false),
        predicate: None,
    })
}

fn foreign_key(table: &TableName, record: &Record<'_>) -> Option<ForeignKey> {
    let rule = |label| {
        record
            .string(label)
            .filter(|rule| !rule.eq_ignore_ascii_case("no action"))
    };
    Some(ForeignKey {
        name: record.string("constraint_name").unwrap_or_default(),
        columns: vec![record.string("column_name")?],
        referenced_table: TableName {
            schema: record
                .string("referenced_schema")
                .unwrap_or_else(|| table.schema.clone()),
            name: record.string("referenced_table")?,
        },
        referenced_columns: record.string("referenced_column").into_iter().collect(),
        on_delete: rule("on_delete"),
        on_update: rule("on_update"),
    })
}
