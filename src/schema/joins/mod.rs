//! How tables join: by their foreign keys, and by names and types where none are declared.

mod guess;
pub(crate) mod naming;

use std::collections::{HashMap, HashSet, VecDeque};

use self::guess::Guesser;
use super::Outline;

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
    /// A guess below this is worth showing to a model, but no metric's figure may rest on it.
    pub(crate) const SURE: f32 = 0.7;

    /// Whether both equate the same columns, in either direction.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        let own = ((self.from, &self.from_columns), (self.to, &self.to_columns));
        let (from, to) = (
            (other.from, &other.from_columns),
            (other.to, &other.to_columns),
        );
        own == (from, to) || own == (to, from)
    }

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
        Self::with_known(tables, Vec::new())
    }

    /// `known` are joins that people have written, in a metrics file or in queries that ran.
    pub(crate) fn with_known(tables: &[Outline], known: Vec<Join>) -> Self {
        let mut joins = declared(tables);
        let guesser = Guesser::new(tables);
        let mut guesses: Vec<_> = (0..tables.len())
            .flat_map(|table| guesser.joins_from(table))
            .collect();
        for join in known {
            if joins.iter().any(|other| other.is_same(&join)) {
                continue;
            }
            match guesses.iter().position(|guess| guess.is_same(&join)) {
                Some(position) => {
                    let guess = guesses.swap_remove(position);
                    let confidence = guess.confidence.max(join.confidence);
                    joins.push(Join {
                        constraint: join.constraint,
                        confidence,
                        ..guess
                    });
                }
                None => joins.push(join),
            }
        }
        joins.extend(guesses);
        joins.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
        let mut by_table = vec![Vec::new(); tables.len()];
        for (number, join) in (0..).zip(&joins) {
            by_table[join.from].push(number);
            if join.from != join.to {
                by_table[join.to].push(number);
            }
        }
        Self { joins, by_table }
    }

    pub fn touching(&self, table: usize) -> impl Iterator<Item = &Join> {
        self.by_table[table]
            .iter()
            .map(|number| &self.joins[*number as usize])
    }

    /// Whether most tables refer to this one, as to a table of tenants. Sharing it links nothing.
    pub(crate) fn is_hub(&self, table: usize) -> bool {
        const FEWEST_JOINS: usize = 12;
        let count = self.by_table[table].len();
        count >= FEWEST_JOINS
            && self.touching(table).filter(|join| join.to == table).count() * 2
                > self.by_table.len()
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
                if between.len() < longest && seen.insert(next) && !self.is_hub(next) {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{TableEntry, TableName};
    use crate::schema::OutlineColumn;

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
