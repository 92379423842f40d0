//! Describes one table by one query, where the profile has a chain `overview`. Its rows serve the
//! chains of tables, columns and keys at once, and name the other chains that have something to add.

use std::collections::BTreeSet;

use super::inspector::{Inspector, TABLES, Wanted};
use super::record::{Collector, Record};
use super::structure::{Basics, column, complete_tables, read_tables};
use crate::model::{Result, Table, TableColumn, TableEntry, TableName};

pub(super) const OVERVIEW: &str = "overview";

#[derive(Default)]
struct Overview {
    entries: Vec<TableEntry>,
    columns: Vec<(u64, TableColumn)>,
    key: Vec<(u64, String)>,
    further_chains: BTreeSet<String>,
}

impl Collector for Overview {
    fn clear(&mut self) {
        *self = Self::default();
    }

    fn add(&mut self, table: TableName, record: &Record<'_>) {
        let Some(mut own) = column(&table, record) else {
            return;
        };
        // `comment` is the table's.
        own.comment = record.string("column_comment");
        let key_position = record.count("key_position");
        self.key
            .extend(key_position.map(|position| (position, own.name.clone())));
        self.columns
            .push((record.count("position").unwrap_or(0), own));
        let further = record.text("further_chains").unwrap_or_default();
        self.further_chains
            .extend(further.split_whitespace().map(str::to_owned));
        if self.entries.is_empty() {
            self.entries.add(table, record);
        }
    }
}

fn in_order<T>(mut items: Vec<(u64, T)>) -> Vec<T> {
    items.sort_by_key(|(position, _)| *position);
    items.into_iter().map(|(_, item)| item).collect()
}

/// `None` if the chain of tables has no table of exactly this name.
pub(super) fn read_table(inspector: &mut Inspector<'_>, name: &TableName) -> Result<Option<Table>> {
    let (wanted, mut overview) = (Wanted::These(&[name]), Overview::default());
    if inspector.has_working_chain(OVERVIEW) {
        match inspector.read(OVERVIEW, wanted, &mut overview) {
            Err(error) if error.ends_call() => return Err(error),
            Err(_) => inspector.give_up(OVERVIEW),
            Ok(()) => {}
        }
    }
    if let Some(entry) = overview.entries.first() {
        let basics = Basics {
            columns: in_order(overview.columns),
            primary_key: in_order(overview.key),
        };
        let is_needed = |chain: &str| overview.further_chains.contains(chain);
        return Ok(complete_tables(inspector, &[entry], vec![basics], is_needed)?.pop());
    }
    let mut entries: Vec<TableEntry> = Vec::new();
    inspector.read_or_warn(TABLES, wanted, &mut entries)?;
    inspector.warnings.clear();
    match entries.iter().find(|entry| entry.name == *name) {
        Some(entry) => Ok(read_tables(inspector, &[entry])?.pop()),
        None => Ok(None),
    }
}
