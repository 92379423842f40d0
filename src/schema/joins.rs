//! How tables join: by their foreign keys, and by names and types where none are declared.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use super::{Outline, OutlineColumn};

/// The endings that mark a column as a reference, and how sure each makes us.
const KEY_ENDINGS: [(&str, f32); 6] = [
    ("id", 0.9),
    ("key", 0.85),
    ("code", 0.8),
    ("no", 0.75),
    ("bh", 0.75),
    ("dm", 0.75),
];
/// Words that warehouses put around a table's subject.
const TABLE_PREFIXES: [&str; 10] = [
    "t", "tb", "tbl", "dim", "d", "ods", "dwd", "sys", "base", "ref",
];
const TABLE_SUFFIXES: [&str; 7] = ["info", "list", "dim", "master", "base", "xx", "b"];
/// Schemas that hold what the others refer to.
const SHARED_SCHEMAS: [&str; 5] = ["dim", "dims", "dimensions", "ref", "common"];
/// A key of such a name says nothing about which table it belongs to.
const ANONYMOUS_KEYS: [&str; 12] = [
    "id", "key", "code", "no", "bh", "dm", "uuid", "guid", "pk", "name", "date", "year",
];

/// `from` and `to` are positions among the tables that the graph was built from.
#[derive(Debug, Clone, PartialEq)]
pub struct Join {
    /// The side that refers.
    pub from: usize,
    pub from_columns: Vec<String>,
    pub to: usize,
    pub to_columns: Vec<String>,
    /// The foreign key's name; `None` if the join is inferred.
    pub constraint: Option<String>,
    pub confidence: f32,
    pub one_to_one: bool,
}

impl Join {
    pub fn other_end(&self, table: usize) -> usize {
        if self.from == table {
            self.to
        } else {
            self.from
        }
    }
}

#[derive(Debug, Default)]
pub struct JoinGraph {
    pub joins: Vec<Join>,
    /// For each table, the joins that touch it, the surest first.
    by_table: Vec<Vec<u32>>,
}

impl JoinGraph {
    pub fn new(tables: &[Outline]) -> Self {
        let mut joins = declared(tables);
        let guesser = Guesser::new(tables);
        joins.extend((0..tables.len()).flat_map(|table| guesser.joins_from(table)));
        joins.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
        let mut by_table = vec![Vec::new(); tables.len()];
        for (number, join) in (0..).zip(&joins) {
            by_table[join.from].push(number);
            by_table[join.to].extend((join.from != join.to).then_some(number));
        }
        Self { joins, by_table }
    }

    pub fn touching(&self, table: usize) -> impl Iterator<Item = &Join> {
        self.by_table[table]
            .iter()
            .map(|number| &self.joins[*number as usize])
    }

    /// The tables between `start` and the nearest of `goals`, at most `longest` of them.
    pub fn bridge(&self, start: usize, goals: &[usize], longest: usize) -> Option<Vec<usize>> {
        let mut seen = HashSet::from([start]);
        let mut queue = VecDeque::from([(start, Vec::new())]);
        while let Some((table, between)) = queue.pop_front() {
            for next in self.touching(table).map(|join| join.other_end(table)) {
                if goals.contains(&next) {
                    return Some(between);
                }
                if between.len() < longest && seen.insert(next) {
                    queue.push_back((next, [between.as_slice(), &[next]].concat()));
                }
            }
        }
        None
    }
}

fn declared(tables: &[Outline]) -> Vec<Join> {
    // SQLite keeps a reference in whatever letter case it was written.
    let key =
        |name: &crate::model::TableName| (name.schema.to_lowercase(), name.name.to_lowercase());
    let exact: HashMap<_, _> = tables
        .iter()
        .zip(0..)
        .map(|(table, position)| (&table.entry.name, position))
        .collect();
    let loose: HashMap<_, _> = tables
        .iter()
        .zip(0..)
        .map(|(table, position)| (key(&table.entry.name), position))
        .collect();
    let mut joins = Vec::new();
    for (from, table) in tables.iter().enumerate() {
        for foreign in &table.foreign_keys {
            let Some(&to): Option<&usize> = exact
                .get(&foreign.referenced_table)
                .or_else(|| loose.get(&key(&foreign.referenced_table)))
            else {
                continue;
            };
            let to_columns = if foreign.referenced_columns.is_empty() {
                &tables[to].primary_key
            } else {
                &foreign.referenced_columns
            };
            if to_columns.len() == foreign.columns.len() {
                joins.push(Join {
                    from,
                    from_columns: foreign.columns.clone(),
                    to,
                    to_columns: to_columns.clone(),
                    constraint: Some(foreign.name.clone()),
                    confidence: 1.0,
                    one_to_one: foreign.columns == table.primary_key,
                });
            }
        }
    }
    joins
}

/// Finds the table that a column's name points to: in its own schema, or else in a shared one.
struct Guesser<'a> {
    tables: &'a [Outline],
    shared: BTreeSet<&'a str>,
    by_subject: HashMap<(&'a str, String), Vec<usize>>,
    /// Tables by the name of their one key column.
    by_key: HashMap<(&'a str, String), Vec<usize>>,
}

impl<'a> Guesser<'a> {
    fn new(tables: &'a [Outline]) -> Self {
        let (mut by_subject, mut by_key) =
            (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (position, table) in tables.iter().enumerate() {
            let schema = table.entry.name.schema.as_str();
            for subject in subjects(&table.entry.name.name) {
                by_subject
                    .entry((schema, subject))
                    .or_default()
                    .push(position);
            }
            if let [key] = table.primary_key.as_slice() {
                by_key
                    .entry((schema, squeeze(key)))
                    .or_default()
                    .push(position);
            }
        }
        let is_shared = |schema: &&str| {
            SHARED_SCHEMAS
                .iter()
                .any(|known| known.eq_ignore_ascii_case(schema))
        };
        let shared: BTreeSet<_> = tables
            .iter()
            .map(|table| table.entry.name.schema.as_str())
            .filter(is_shared)
            .collect();
        Self {
            tables,
            shared,
            by_subject,
            by_key,
        }
    }

    fn joins_from(&self, from: usize) -> impl Iterator<Item = Join> {
        let table = &self.tables[from];
        let is_declared = |column: &&OutlineColumn| {
            table
                .foreign_keys
                .iter()
                .flat_map(|key| &key.columns)
                .any(|name| **name == *column.name)
        };
        table
            .columns
            .iter()
            .filter(move |column| !is_declared(column))
            .filter_map(move |column| {
                let mut schemas = [table.entry.name.schema.as_str()]
                    .into_iter()
                    .chain(self.shared.iter().copied());
                let (to, target, confidence) = schemas.find_map(|schema| {
                    self.by_name(schema, column)
                        .or_else(|| self.by_shared_key(schema, column))
                })?;
                (to != from && is_number(&column.type_name) == is_number(&target.type_name)).then(
                    || Join {
                        from,
                        from_columns: vec![column.name.to_string()],
                        to,
                        to_columns: vec![target.name.to_string()],
                        constraint: None,
                        confidence,
                        one_to_one: table.primary_key == [&*column.name],
                    },
                )
            })
    }

    /// `customer_id` points to `customers.id` or `customers.customer_id`, and so does `billing_customer_id`.
    fn by_name(
        &self,
        schema: &'a str,
        column: &OutlineColumn,
    ) -> Option<(usize, &'a OutlineColumn, f32)> {
        let name = squeeze(&column.name);
        let (whole, ending, confidence) = KEY_ENDINGS.iter().find_map(|(ending, confidence)| {
            Some((name.strip_suffix(ending)?, *ending, *confidence))
        })?;
        let without_role = column
            .name
            .split_once('_')
            .map(|(_, rest)| squeeze(rest))
            .and_then(|rest| Some(rest.strip_suffix(ending)?.to_owned()));
        [(Some(whole.to_owned()), confidence), (without_role, 0.7)]
            .into_iter()
            .find_map(|(subject, confidence)| {
                let subject = subject.filter(|subject| subject.len() > 1)?;
                let own_name = format!("{subject}{ending}");
                let &[to] = self.by_subject.get(&(schema, subject))?.as_slice() else {
                    return None;
                };
                let named = |wanted: &str| {
                    self.tables[to]
                        .columns
                        .iter()
                        .find(|column| squeeze(&column.name) == wanted)
                };
                let is_key =
                    |column: &&OutlineColumn| self.tables[to].primary_key == [&*column.name];
                let candidates = [named(&own_name), named(ending)].into_iter().flatten();
                match candidates.clone().find(is_key) {
                    Some(key) => Some((to, key, confidence + 0.05)),
                    None => Some((to, candidates.into_iter().next()?, confidence)),
                }
            })
    }

    /// A column named as the key of exactly one table points to that table.
    fn by_shared_key(
        &self,
        schema: &'a str,
        column: &OutlineColumn,
    ) -> Option<(usize, &'a OutlineColumn, f32)> {
        let name =
            Some(squeeze(&column.name)).filter(|name| !ANONYMOUS_KEYS.contains(&name.as_str()))?;
        let &[to] = self.by_key.get(&(schema, name))?.as_slice() else {
            return None;
        };
        let table = &self.tables[to];
        Some((
            to,
            table
                .columns
                .iter()
                .find(|column| table.primary_key == [&*column.name])?,
            0.7,
        ))
    }
}

fn squeeze(name: &str) -> String {
    name.chars()
        .filter(|character| character.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

/// What a column may call this table: `t_categories_info` is also `categories` and `category`.
fn subjects(table: &str) -> HashSet<String> {
    let name = table.to_lowercase();
    let bare = name
        .split_once('_')
        .filter(|(prefix, _)| TABLE_PREFIXES.contains(prefix))
        .map_or(name.as_str(), |(_, rest)| rest);
    let core = bare
        .rsplit_once('_')
        .filter(|(_, suffix)| TABLE_SUFFIXES.contains(suffix))
        .map_or(bare, |(rest, _)| rest);
    let singulars = |name: String| {
        let endings = [("", ""), ("s", ""), ("es", ""), ("ies", "y")];
        endings.into_iter().filter_map(move |(plural, singular)| {
            Some(format!("{}{singular}", name.strip_suffix(plural)?))
        })
    };
    [name.as_str(), bare, core]
        .into_iter()
        .map(squeeze)
        .flat_map(singulars)
        .collect()
}

fn is_number(type_name: &str) -> bool {
    let name = type_name.to_lowercase();
    ["int", "num", "dec", "serial", "double", "float", "real"]
        .iter()
        .any(|word| name.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{TableEntry, TableName};

    fn table(name: &str, columns: &[&str]) -> Outline {
        let column = |text: &&str| {
            let (name, type_name) = text.split_once(' ').unwrap_or((text, "int"));
            OutlineColumn {
                name: name.into(),
                type_name: type_name.into(),
                comment: None,
            }
        };
        let columns: Vec<_> = columns.iter().map(column).collect();
        let entry = TableEntry {
            name: TableName::new("s", name),
            ..TableEntry::default()
        };
        Outline {
            entry,
            primary_key: vec![columns[0].name.to_string()],
            columns,
            foreign_keys: Vec::new(),
        }
    }

    #[test]
    fn joins_are_inferred_from_names_and_types() {
        let tables = [
            table(
                "orders",
                &[
                    "id",
                    "CategoryID",
                    "billing_user_id",
                    "khbh",
                    "shop_id text",
                    "paid",
                ],
            ),
            table("categories", &["id"]),
            table("t_user_info", &["id"]),
            table("khxx", &["khbh"]),
            table("shops", &["id"]),
        ];
        let graph = JoinGraph::new(&tables);
        let found: Vec<_> = graph
            .joins
            .iter()
            .map(|join| (join.from_columns[0].as_str(), join.to))
            .collect();
        assert_eq!(
            found,
            [("CategoryID", 1), ("billing_user_id", 2), ("khbh", 3)]
        );
        assert_eq!(graph.bridge(1, &[3], 1), Some(vec![0]));
        assert_eq!(graph.bridge(1, &[4], 2), None);
    }
}
