//! Joins that people have written, and trying a guessed one on the data.

use indexmap::IndexSet;

use crate::language::sql::quote_name;
use crate::model::{Result, TableName, Value};
use crate::schema::joins::Join;
use crate::schema::{Outline, parse_name};
use crate::source::side_read::TIME_PER_READ;
use crate::source::{Principal, Source, Tables};

const SAMPLE_ROWS: usize = 500;
const MOST_KEYS: usize = 50;
/// A query may join on anything, so one that did is no ground for a metric's figure.
pub(crate) const LEARNT: f32 = 0.69;

/// A join of one column, by names, which outlast the index that it was found in.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct JoinKey {
    from: (TableName, String),
    to: (TableName, String),
}

impl JoinKey {
    pub fn of(tables: &[Outline], join: &Join) -> Self {
        Self {
            from: (
                tables[join.from].entry.name.clone(),
                join.from_columns.concat(),
            ),
            to: (tables[join.to].entry.name.clone(), join.to_columns.concat()),
        }
    }
}

/// False if most of a sample of the referring column's values are missing from the other column.
pub(super) fn holds_in_data(source: &Source, join: JoinKey) -> Result<bool> {
    source.aside(
        &Principal::unrestricted(""),
        TIME_PER_READ,
        move |source, call| {
            let tables = source.tables_for(call)?;
            let [(from, referring), (to, key)] = [join.from, join.to].map(|(table, column)| {
                (
                    tables.show(&table),
                    quote_name(&tables.settled.profile.syntax, &column),
                )
            });
            let sample = source.read_own(
                call,
                &format!("SELECT {referring} FROM {from}"),
                &[],
                SAMPLE_ROWS,
            )?;
            let mut seen = IndexSet::new();
            // Many systems write 0, -1 or an empty text for "none".
            let is_new_key = |value: &Value| {
                let text = value.text().unwrap_or_default();
                !matches!(&*text, "" | "0" | "-1")
                    && !matches!(value, Value::Cut(_))
                    && seen.insert(text.into_owned())
            };
            let keys: Vec<_> = sample
                .into_iter()
                .flatten()
                .filter(is_new_key)
                .take(MOST_KEYS)
                .collect();
            if keys.is_empty() {
                return Ok(true);
            }
            let markers = vec!["?"; keys.len()].join(", ");
            let lookup = format!("SELECT DISTINCT {key} FROM {to} WHERE {key} IN ({markers})");
            if source.read_own(call, &lookup, &keys, MOST_KEYS)?.len() * 2 >= keys.len() {
                return Ok(true);
            }
            // An empty table contradicts nothing.
            Ok(source
                .read_own(call, &format!("SELECT {key} FROM {to}"), &[], 1)?
                .is_empty())
        },
    )
}

/// The joins of the metrics file and of queries that ran, as far as they are `among` the outlines.
pub(crate) fn written(tables: &Tables<'_>, outlines: &[Outline], among: &[usize]) -> Vec<Join> {
    let (declared, used) = (
        &tables.source.settings.metrics.joins,
        tables.source.usage.counts().joins(),
    );
    if declared.is_empty() && used.is_empty() {
        return Vec::new();
    }
    let name = |position: usize| &outlines[position].entry.name;
    let key = |table: &TableName| (table.schema.to_lowercase(), table.name.to_lowercase());
    let by_name: std::collections::HashMap<_, _> = among
        .iter()
        .map(|position| (key(name(*position)), *position))
        .collect();
    let side = |table: &TableName, columns: &[&str]| {
        let position = *by_name.get(&key(&tables.qualify(table)))?;
        let stored = |written: &&str| {
            let mut columns = outlines[position].columns.iter();
            Some(
                columns
                    .find(|column| column.name.to_lowercase() == written.to_lowercase())?
                    .name
                    .to_string(),
            )
        };
        Some((
            position,
            columns.iter().map(stored).collect::<Option<Vec<_>>>()?,
        ))
    };
    let in_file = |written: &[String]| {
        let parts: Option<Vec<_>> = written.iter().map(|text| text.rsplit_once('.')).collect();
        let (tables, columns): (Vec<_>, Vec<_>) = parts?.into_iter().unzip();
        side(&parse_name(tables.first()?), &columns)
    };
    let join = |(from, from_columns), (to, to_columns), constraint, confidence| Join {
        from,
        from_columns,
        to,
        to_columns,
        constraint,
        confidence,
        one_to_one: false,
    };
    let mut joins = Vec::new();
    for declared in declared {
        if let (Some(from), Some(to)) = (in_file(&declared.from), in_file(&declared.to)) {
            joins.push(join(from, to, Some(String::new()), 1.0));
        }
    }
    for [(one, one_column), (other, other_column)] in &used {
        if let (Some(mut from), Some(mut to)) =
            (side(one, &[one_column]), side(other, &[other_column]))
        {
            if outlines[from.0].primary_key == from.1 {
                std::mem::swap(&mut from, &mut to);
            }
            joins.push(join(from, to, None, LEARNT));
        }
    }
    joins
}
