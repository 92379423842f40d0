//! Synonyms: other names for tables and views, whose structure is that of their targets.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::record::{Collector, Record};
use crate::model::{Result, TableEntry, TableName};

/// A synonym may name another, and even itself.
const LONGEST_CHAIN: usize = 32;

/// Each synonym's target, as the catalog gives it.
#[derive(Default)]
pub(super) struct Synonyms(HashMap<TableName, TableName>);

impl Collector for Synonyms {
    fn clear(&mut self) {
        self.0.clear();
    }

    fn add(&mut self, name: TableName, record: &Record<'_>) {
        if let Some(table) = record.string("target_table") {
            let schema = record.string("target_schema");
            let target = TableName::new(schema.unwrap_or_else(|| name.schema.clone()), table);
            self.0.insert(name, target);
        }
    }
}

impl Synonyms {
    /// An entry for each synonym that leads to one of `tables`. Others name routines, sequences or nothing.
    pub fn entries(&self, tables: &[TableEntry]) -> Vec<TableEntry> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let tables: HashMap<_, _> = tables.iter().map(|entry| (&entry.name, entry)).collect();
        let entry = |(name, first): (&TableName, &TableName)| {
            let target = std::iter::successors(Some(first), |link| self.0.get(link))
                .take(LONGEST_CHAIN)
                .find_map(|link| tables.get(link))?;
            Some(TableEntry {
                name: name.clone(),
                partition_of: None,
                synonym_of: Some(target.name.clone()),
                ..(*target).clone()
            })
        };
        let synonyms = self.0.iter().filter(|(name, _)| !tables.contains_key(name));
        synonyms.filter_map(entry).collect()
    }
}

/// One `T` for each entry, in order. `read` sees no synonym, but each one's target.
pub(super) fn read_targets<T: Clone>(
    entries: &[&TableEntry],
    entry_of: fn(&mut T) -> &mut TableEntry,
    read: impl FnOnce(&[&TableEntry]) -> Result<Vec<T>>,
) -> Result<Vec<T>> {
    if entries.iter().all(|entry| entry.synonym_of.is_none()) {
        return read(entries);
    }
    let mut targets = IndexMap::new();
    let mut positions = Vec::new();
    for entry in entries {
        let name = entry.synonym_of.as_ref().unwrap_or(&entry.name);
        let target = TableEntry {
            name: name.clone(),
            ..(*entry).clone()
        };
        positions.push(targets.insert_full(name, target).0);
    }
    let read = read(&targets.values().collect::<Vec<_>>())?;
    let renamed = |(entry, position): (&&TableEntry, usize)| {
        let mut item = read[position].clone();
        *entry_of(&mut item) = (*entry).clone();
        item
    };
    Ok(entries.iter().zip(positions).map(renamed).collect())
}
