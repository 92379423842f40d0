//! Advice that makes the next attempt work after a database reports an unknown name.

use std::collections::HashSet;

use super::{Tables, nearest};
use crate::language::{Names, Prepared};
use crate::model::Result;

/// Enough for any query that a model writes, and a bound on the catalog reads for one that is not.
const TABLES_EXAMINED: usize = 16;
const COLUMNS_LISTED: usize = 40;

pub(super) fn advice(
    tables: &Tables<'_>,
    prepared: &Prepared,
    message: &str,
) -> Result<Vec<String>> {
    let message = message.to_lowercase();
    let words: HashSet<&str> = message
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .collect();
    let mut lines = Vec::new();
    let mut structures = Vec::new();
    for written in prepared.tables.iter().take(TABLES_EXAMINED) {
        let found = tables
            .find_tables(written)?
            .into_iter()
            .find(|table| tables.allows(table));
        match found.filter(|table| {
            !written.schema.is_empty()
                || tables.is_default(table)
                || !words.contains(written.name.to_lowercase().as_str())
        }) {
            Some(table) => structures.push(tables.table(&table)?),
            None => lines.push(tables.advice_on_table(written)?),
        }
    }
    if !lines.is_empty() {
        return Ok(lines);
    }
    let columns = || {
        structures.iter().flat_map(|table| {
            table
                .columns
                .iter()
                .map(move |column| (column.name.as_str(), (table, column)))
        })
    };
    // Some engines quote the whole statement, so a name that exists is passed over unless it is the only one.
    let mentioned: Vec<_> = prepared
        .columns
        .iter()
        .filter(|name| words.contains(name.to_lowercase().as_str()))
        .collect();
    let unknown = mentioned.iter().filter(|name| {
        mentioned.len() == 1 || !columns().any(|(known, _)| known.eq_ignore_ascii_case(name))
    });
    for name in unknown.take(3) {
        let near = nearest(name, columns());
        let near: Vec<_> = near
            .iter()
            .map(|(table, column)| {
                format!(
                    "{}.{}",
                    tables.show(&table.entry.name),
                    tables.show_name(&column.name)
                )
            })
            .collect();
        if !near.is_empty() {
            lines.push(format!(
                "The nearest columns to {name} are: {}.",
                near.join(", ")
            ));
        }
    }
    if lines.is_empty() && columns().count() <= COLUMNS_LISTED {
        lines.extend(structures.iter().map(|table| {
            let names: Vec<_> = table
                .columns
                .iter()
                .map(|column| tables.show_name(&column.name))
                .collect();
            format!(
                "{} has: {}.",
                tables.show(&table.entry.name),
                names.join(", ")
            )
        }));
    }
    if lines.is_empty() {
        lines.push(
            "Call get_table_info for a table's columns, or search_schema to find one.".to_owned(),
        );
    }
    lines.dedup();
    Ok(lines)
}

/// A model that reaches for another database's way to see the catalog has a tool for it.
pub(super) fn catalog_tools(prepared: &Prepared) -> Option<String> {
    if !prepared.describes_catalog() {
        return None;
    }
    Some(
        "To see tables and columns on any database, call list_tables or get_table_info.".to_owned(),
    )
}
