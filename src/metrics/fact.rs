//! Aggregates one table's metrics by the dimensions, counting no row twice in a group.
//!
//! Each joined table is a derived table that shows only names of anydb's own, so that an
//! expression's bare column names can only mean its own table's.

use super::paths::Hop;
use super::request::Filter;
use crate::language::sql::quote_name;
use crate::model::{Result, TableName, Value};
use crate::source::Tables;

/// A dimension as one fact table needs it: to group by, or else to filter on.
pub struct Use<'a> {
    pub path: Vec<Hop>,
    pub expression: &'a str,
    pub filter: Option<&'a Filter>,
}

pub struct Joiner<'a> {
    pub tables: &'a Tables<'a>,
    pub uses: &'a [Use<'a>],
    pub params: &'a mut Vec<Value>,
    pub joins_made: usize,
}

/// A table with those joined beyond it.
pub struct Joined {
    pub from: String,
    /// How to read each use's value there, by the use's position.
    pub values: Vec<(usize, String)>,
    /// What its rows must yet be filtered by, for the filters within its joins.
    conditions: Vec<String>,
    /// A filter has been applied within it, so a row with no match in it is out.
    is_filtered: bool,
}

pub fn bind(params: &mut Vec<Value>, value: &Value) -> String {
    params.push(value.clone());
    format!("${}", params.len())
}

impl Joiner<'_> {
    /// `table`, which `path` leads to, with all that the uses need beyond it.
    pub fn join(&mut self, table: &TableName, path: &[Hop]) -> Result<Joined> {
        let name = self.tables.show(table);
        let mut joined = Joined {
            from: name.clone(),
            values: Vec::new(),
            conditions: Vec::new(),
            is_filtered: false,
        };
        let mut onward = Vec::new();
        for (position, used) in self
            .uses
            .iter()
            .enumerate()
            .filter(|(_, used)| used.path.starts_with(path))
        {
            match used.path.get(path.len()) {
                None => joined.values.push((position, enclosed(used.expression))),
                Some(hop) if !onward.contains(&hop) => onward.push(hop),
                Some(_) => {}
            }
        }
        for hop in onward {
            let path = [path, std::slice::from_ref(hop)].concat();
            let mut beyond = self.join(&hop.table, &path)?;
            // Where several rows can match, each distinct value must match once, and only the
            // filters' survivors.
            let conditions = if hop.is_unique {
                std::mem::take(&mut beyond.conditions)
            } else {
                self.take_filters(&mut beyond)?
            };
            let mut filters = self
                .uses
                .iter()
                .filter(|used| used.path.starts_with(&path))
                .filter_map(|used| used.filter);
            let keeps_null = filters.all(Filter::keeps_null);
            let is_filtered = beyond.is_filtered || (!conditions.is_empty() && !keeps_null);
            let rows = format!("{}{}", beyond.from, clause("WHERE", &conditions, " AND "));
            let (alias, derived) = self.derive(&name, hop, &beyond.values, &rows);
            joined.from += &format!(" {}JOIN {derived}", if is_filtered { "" } else { "LEFT " });
            // A row with no match at all is in the NULL group; one whose matches were all filtered
            // out is not.
            if keeps_null && !conditions.is_empty() {
                let (any, derived) = self.derive(&name, hop, &[], &self.tables.show(&hop.table));
                joined.from += &format!(" LEFT JOIN {derived}");
                joined.conditions.push(format!(
                    "({alias}.anydb_k0 IS NOT NULL OR {any}.anydb_k0 IS NULL)"
                ));
            }
            joined.is_filtered |= is_filtered;
            joined.values.extend(
                beyond
                    .values
                    .iter()
                    .map(|(position, _)| (*position, format!("{alias}.anydb_v{position}"))),
            );
        }
        joined.values.sort();
        Ok(joined)
    }

    /// A new alias, and the derived table of a hop's keys and these values, with its ON.
    fn derive(
        &mut self,
        near_name: &str,
        hop: &Hop,
        values: &[(usize, String)],
        rows: &str,
    ) -> (String, String) {
        self.joins_made += 1;
        let (alias, far_name) = (
            format!("anydb_j{}", self.joins_made),
            self.tables.show(&hop.table),
        );
        let quoted = |column: &String| quote_name(&self.tables.settled.profile.syntax, column);
        let keys = hop
            .far
            .iter()
            .zip(0..)
            .map(|(column, n)| format!("{far_name}.{} AS anydb_k{n}", quoted(column)));
        let values = values
            .iter()
            .map(|(position, value)| format!("{value} AS anydb_v{position}"));
        let on = hop
            .near
            .iter()
            .zip(0..)
            .map(|(column, n)| format!("{near_name}.{} = {alias}.anydb_k{n}", quoted(column)));
        let derived = format!(
            "(SELECT {}{} FROM {rows}) {alias} ON {}",
            if hop.is_unique { "" } else { "DISTINCT " },
            keys.chain(values).collect::<Vec<_>>().join(", "),
            on.collect::<Vec<_>>().join(" AND "),
        );
        (alias, derived)
    }

    /// Turns the filters among `joined`'s values into conditions, and leaves the values to group
    /// by.
    pub fn take_filters(&mut self, joined: &mut Joined) -> Result<Vec<String>> {
        let filtered = joined
            .values
            .iter()
            .filter_map(|(position, value)| Some((self.uses[*position].filter?, value)));
        let conditions = filtered
            .map(|(filter, subject)| filter.condition(subject, |value| bind(self.params, value)));
        let conditions = conditions
            .chain(joined.conditions.drain(..).map(Ok))
            .collect();
        joined
            .values
            .retain(|(position, _)| self.uses[*position].filter.is_none());
        conditions
    }
}

/// An operator's expression, safe to put beside others.
pub fn enclosed(expression: &str) -> String {
    let expression = expression.trim();
    if expression
        .chars()
        .all(|c| c.is_alphanumeric() || "_.".contains(c))
    {
        expression.to_owned()
    } else if expression.contains("--") {
        // A comment at its end would swallow the parenthesis.
        format!("({expression}\n)")
    } else {
        format!("({expression})")
    }
}

pub fn clause(keyword: &str, parts: &[String], separator: &str) -> String {
    if parts.is_empty() {
        String::new()
    } else {
        format!(" {keyword} {}", parts.join(separator))
    }
}
