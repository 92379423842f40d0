//! The way from a metric's table to a dimension's, along the file's joins and the join graph's.

use std::sync::Arc;

use crate::config::{DeclaredJoin, Dimension};
use crate::model::{Error, Result, TableName};
use crate::schema::joins::Join;
use crate::schema::parse_name;
use crate::source::{Indexed, Tables};

const MAX_PATH_JOINS: usize = 6;
/// Bounds the search where tables are densely joined.
const MAX_STEPS: usize = 200_000;
const MAX_CHOICES_NAMED: usize = 6;

/// One join of a path, in the direction in which it is walked.
#[derive(Debug, Clone, PartialEq)]
pub struct Hop {
    pub table: TableName,
    /// The columns of the table that the hop leaves, and those of `table`.
    pub near: Vec<String>,
    pub far: Vec<String>,
    /// It goes from one row to the many that refer to it.
    pub fans_out: bool,
    /// A key guarantees at most one row at the far end.
    pub is_unique: bool,
    pub is_inferred: bool,
    pub condition: String,
}

pub struct Paths<'a> {
    tables: &'a Tables<'a>,
    indexed: Arc<Indexed>,
    declared: Vec<Join>,
}

/// Why there is no single path to a dimension.
#[derive(Debug, Clone)]
pub enum NoPath {
    Unreachable(Error),
    Ambiguous(Error),
}

impl From<NoPath> for Error {
    fn from(failure: NoPath) -> Self {
        match failure {
            NoPath::Unreachable(error) | NoPath::Ambiguous(error) => error,
        }
    }
}

/// A join, and whether it is walked from the referring side.
type Edge<'j> = (&'j Join, bool);

impl<'a> Paths<'a> {
    pub fn new(tables: &'a Tables<'a>, indexed: Arc<Indexed>) -> Result<Self> {
        let mut paths = Self {
            tables,
            indexed,
            declared: Vec::new(),
        };
        let joins = &tables.source.settings.metrics.joins;
        paths.declared = joins
            .iter()
            .map(|join| paths.declare(join))
            .collect::<Result<_>>()?;
        Ok(paths)
    }

    fn position(&self, table: &TableName) -> Result<usize> {
        let found = self
            .indexed
            .index
            .tables
            .binary_search_by(|outline| outline.entry.name.cmp(table));
        found.map_err(|_| {
            Error::input(format!(
                "No joins are known for {}. If it is new, call clear_cache.",
                self.tables.show(table)
            ))
        })
    }

    fn name(&self, position: usize) -> &TableName {
        &self.indexed.index.tables[position].entry.name
    }

    fn declare(&self, join: &DeclaredJoin) -> Result<Join> {
        let side = |written: &[String]| -> Result<(usize, Vec<String>)> {
            let mut side = (0, Vec::new());
            for text in written {
                let wrong = || {
                    Error::setup(format!(
                        "In the metrics file's joins, write {text:?} as table.column."
                    ))
                };
                let (table, column) = text.rsplit_once('.').ok_or_else(wrong)?;
                let table = self.tables.describe(table)?;
                side.0 = self.position(&table.entry.name)?;
                side.1
                    .push(self.tables.column(&table, column)?.name.clone());
            }
            Ok(side)
        };
        let ((from, from_columns), (to, to_columns)) = (side(&join.from)?, side(&join.to)?);
        Ok(Join {
            from,
            from_columns,
            to,
            to_columns,
            constraint: Some(String::new()),
            confidence: 1.0,
            one_to_one: false,
        })
    }

    /// Between two tables that the file joins, only the file's joins count.
    fn steps(&self, table: usize) -> impl Iterator<Item = Edge<'_>> {
        let own = self
            .declared
            .iter()
            .filter(move |join| join.from == table || join.to == table);
        let replaced: Vec<_> = own.clone().map(|join| join.other_end(table)).collect();
        let others = self
            .indexed
            .index
            .graph
            .touching(table)
            .filter(|join| join.confidence >= Join::SURE)
            .filter(move |join| !replaced.contains(&join.other_end(table)));
        own.chain(others)
            .map(move |join| (join, join.from == table))
    }

    /// Whether `via` names this join: by a referring column, or by the table that it leads to.
    fn is_named(&self, via: &str, (join, upward): Edge<'_>) -> bool {
        let written = parse_name(via);
        let is_column = join
            .from_columns
            .iter()
            .any(|column| column.to_lowercase() == written.name.to_lowercase());
        (is_column
            && (written.schema.is_empty()
                || self.tables.is_named(&written.schema, self.name(join.from))))
            || (join.from != join.to
                && self
                    .tables
                    .is_named(via, self.name(if upward { join.to } else { join.from })))
    }

    /// Paths go down to referring rows and then up to referred ones. Up and then down would pair
    /// unrelated rows.
    fn all(
        &self,
        start: usize,
        goal: usize,
        via: &[String],
        may_descend: bool,
    ) -> Vec<Vec<Edge<'_>>> {
        let (mut found, mut budget) = (Vec::new(), MAX_STEPS);
        let mut queue = std::collections::VecDeque::from([(start, Vec::<Edge<'_>>::new())]);
        while let Some((table, path)) = queue.pop_front() {
            if table == goal {
                found.push(path.clone());
            }
            if path.len() == MAX_PATH_JOINS {
                continue;
            }
            let may_descend = may_descend && path.iter().all(|(_, upward)| !upward);
            for step @ (join, upward) in self.steps(table).take(budget) {
                budget = budget.saturating_sub(1);
                let next = join.other_end(table);
                let is_new = if next == table {
                    via.iter().any(|via| self.is_named(via, step)) && !path.contains(&step)
                } else {
                    !path
                        .iter()
                        .any(|(earlier, _)| earlier.from == next || earlier.to == next)
                };
                if is_new && (upward || may_descend) {
                    queue.push_back((next, [path.as_slice(), &[step]].concat()));
                }
            }
        }
        found
    }

    pub fn find(
        &self,
        from: &TableName,
        name: &str,
        dimension: &Dimension,
        to: &TableName,
    ) -> Result<Vec<Hop>, NoPath> {
        let start = self.position(from).map_err(NoPath::Unreachable)?;
        let goal = self.position(to).map_err(NoPath::Unreachable)?;
        let via = &dimension.via;
        let mut paths = self.all(start, goal, via, false);
        if paths.is_empty() {
            paths = self.all(start, goal, via, true);
            keep_least(&mut paths, |path| {
                (
                    self.unmet(via, path),
                    path.iter().filter(|(_, upward)| !upward).count(),
                )
            });
        }
        keep_least(&mut paths, |path| {
            (
                self.unmet(via, path),
                path.iter().any(|(join, _)| join.constraint.is_none()),
            )
        });
        let mut paths: Vec<Vec<_>> = paths
            .iter()
            .map(|path| path.iter().map(|step| self.hop(*step)).collect())
            .collect();
        paths.dedup();
        let (from, to) = (self.tables.show(from), self.tables.show(to));
        match paths.len() {
            1 => Ok(paths.remove(0)),
            0 => Err(NoPath::Unreachable(Error::input(format!(
                "No join leads from {from} to {to} without pairing unrelated rows, so metrics of \
                 {from} cannot be split or filtered by {name}. Ask for them apart, or use \
                 execute_query. If a join is missing, add [[joins]] to the metrics file."
            )))),
            count => {
                let written = |path: &Vec<Hop>| {
                    path.iter()
                        .map(|hop| hop.condition.as_str())
                        .collect::<Vec<_>>()
                        .join(", then ")
                };
                let choices: Vec<_> = paths.iter().take(MAX_CHOICES_NAMED).map(written).collect();
                Err(NoPath::Ambiguous(Error::input(format!(
                    "The dimension {name} is ambiguous: {count} paths lead from {from} to {to}: \
                     {}. In the metrics file, give it via = \"COLUMN\" with the referring column \
                     of the one that is meant.",
                    choices.join("; or ")
                ))))
            }
        }
    }

    fn unmet(&self, via: &[String], path: &[Edge<'_>]) -> usize {
        via.iter()
            .filter(|via| !path.iter().any(|step| self.is_named(via, *step)))
            .count()
    }

    fn hop(&self, (join, upward): Edge<'_>) -> Hop {
        let (far_table, near, far) = if upward {
            (join.to, &join.from_columns, &join.to_columns)
        } else {
            (join.from, &join.to_columns, &join.from_columns)
        };
        let is_foreign_key = upward && !self.declared.contains(join) && join.constraint.is_some();
        let is_key = self.indexed.index.tables[far_table].primary_key == *far;
        Hop {
            table: self.name(far_table).clone(),
            near: near.clone(),
            far: far.clone(),
            fans_out: !upward && !is_key,
            is_unique: is_key || is_foreign_key,
            is_inferred: join.constraint.is_none(),
            condition: self.tables.join_condition(&self.indexed.index.tables, join),
        }
    }
}

fn keep_least<T, K: Ord>(items: &mut Vec<T>, key: impl Fn(&T) -> K) {
    let least = items.iter().map(&key).min();
    items.retain(|item| Some(key(item)) == least);
}
