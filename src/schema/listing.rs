//! The list of a database's tables, and finding a written name in it.

use std::collections::{HashMap, HashSet};

use super::record::{Collector, Record};
use crate::model::{TableEntry, TableName};

#[derive(Debug, Default)]
pub struct Listing {
    /// By schema and name; hidden schemas too.
    pub entries: Vec<TableEntry>,
    pub warnings: Vec<String>,
    by_lowercase_name: HashMap<String, Vec<usize>>,
    /// The tables on either side of a partition or a synonym.
    linked: HashSet<TableName>,
}

impl Collector for Vec<TableEntry> {
    fn clear(&mut self) {
        Vec::clear(self);
    }

    fn add(&mut self, name: TableName, record: &Record<'_>) {
        let kind = record.text("table_type").unwrap_or_default().to_lowercase();
        // Some catalogs list sequences among their tables.
        if kind == "sequence" {
            return;
        }
        let partition_of = record.string("parent_table").map(|parent| {
            let schema = record.string("parent_schema");
            TableName::new(schema.unwrap_or_else(|| name.schema.clone()), parent)
        });
        self.push(TableEntry {
            name,
            is_view: kind.contains("view"),
            is_materialized: kind.contains("materialized"),
            partition_of,
            synonym_of: None,
            comment: record.string("comment"),
            estimated_rows: record.count("estimated_rows"),
        });
    }
}

impl Listing {
    pub(super) fn new(mut entries: Vec<TableEntry>, warnings: Vec<String>) -> Self {
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        entries.dedup_by(|a, b| a.name == b.name);
        let mut by_lowercase_name = HashMap::<_, Vec<_>>::new();
        let mut linked = HashSet::new();
        for (position, entry) in entries.iter().enumerate() {
            for other in entry.partition_of.iter().chain(&entry.synonym_of) {
                linked.extend([entry.name.clone(), other.clone()]);
            }
            by_lowercase_name
                .entry(entry.name.name.to_lowercase())
                .or_default()
                .push(position);
        }
        Self {
            entries,
            warnings,
            by_lowercase_name,
            linked,
        }
    }

    /// The entry of exactly this name.
    pub(crate) fn get(&self, name: &TableName) -> Option<&TableEntry> {
        let position = self.entries.binary_search_by(|entry| entry.name.cmp(name));
        self.entries.get(position.ok()?)
    }

    /// The other names under which this table's rows can be read: by partitions, and by synonyms.
    pub(crate) fn sharing_rows(&self, name: &TableName) -> Vec<TableName> {
        if !self.linked.contains(name) {
            return Vec::new();
        }
        let target = self.get(name).and_then(|entry| entry.synonym_of.as_ref());
        let target = target.unwrap_or(name);
        let mut found = self.partition_relatives(target);
        found.push(target.clone());
        let synonyms = self.entries.iter().filter(|entry| {
            let target = entry.synonym_of.as_ref();
            target.is_some_and(|target| found.contains(target))
        });
        let synonyms: Vec<_> = synonyms.map(|entry| entry.name.clone()).collect();
        found.extend(synonyms);
        found.retain(|other| other != name);
        found
    }

    /// The tables of which this one is a partition, and its own partitions, at any depth.
    fn partition_relatives(&self, name: &TableName) -> Vec<TableName> {
        let parent = |table: &&TableName| self.get(table)?.partition_of.as_ref();
        // The bound is for a catalog that reports a circle.
        let ancestors = |first| std::iter::successors(first, parent).take(self.entries.len());
        let mut found: Vec<_> = ancestors(parent(&name)).cloned().collect();
        for entry in &self.entries {
            if ancestors(entry.partition_of.as_ref()).any(|ancestor| ancestor == name) {
                found.push(entry.name.clone());
            }
        }
        found
    }

    /// The tables that a name may mean, in any letter case. A bare name means those of the default
    /// schema, or failing that of any other.
    pub fn find(&self, written: &TableName, default_schema: &str) -> Vec<&TableEntry> {
        let positions = self
            .by_lowercase_name
            .get(&written.name.to_lowercase())
            .into_iter()
            .flatten();
        let named: Vec<_> = positions.map(|position| &self.entries[*position]).collect();
        let schema = if written.schema.is_empty() {
            default_schema
        } else {
            &written.schema
        }
        .to_lowercase();
        let in_schema: Vec<_> = named
            .iter()
            .copied()
            .filter(|entry| entry.name.schema.to_lowercase() == schema)
            .collect();
        if in_schema.is_empty() && written.schema.is_empty() {
            named
        } else {
            in_schema
        }
    }
}

/// Reads `table` or `schema.table`, each part bare or in any engine's quotes. A leading catalog is dropped.
pub fn parse_name(text: &str) -> TableName {
    let mut parts = vec![String::new()];
    let mut characters = text.trim().chars().peekable();
    let mut closing = None;
    while let (Some(character), Some(part)) = (characters.next(), parts.last_mut()) {
        match (character, closing) {
            (_, Some(quote)) if character == quote && characters.next_if_eq(&quote).is_none() => {
                closing = None
            }
            ('"' | '`', None) if part.is_empty() => closing = Some(character),
            ('[', None) if part.is_empty() => closing = Some(']'),
            ('.', None) => parts.push(String::new()),
            _ => part.push(character),
        }
    }
    let name = parts.pop().unwrap_or_default();
    TableName {
        schema: parts.pop().unwrap_or_default(),
        name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_in_any_quotes() {
        assert_eq!(parse_name(" orders "), TableName::new("", "orders"));
        assert_eq!(
            parse_name(r#"db."My.Schema"."a""b""#),
            TableName::new("My.Schema", "a\"b")
        );
        assert_eq!(parse_name("[dbo].`订单`"), TableName::new("dbo", "订单"));
    }
}
