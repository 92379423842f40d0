//! `get_enum_values`: a column's distinct values, with personal data masked.

use indexmap::IndexMap;
use serde_json::json;

use super::budget::{room, take_within, unless_empty};
use super::distinct_values::{DistinctValues, ValuePattern};
use super::get_sample_data::{hide_personal_data, select, shown};
use super::labels::add_labels;
use super::{Context, Offer, Param, Reply, Tool};
use crate::bridge::Fetch;
use crate::language::sql::quote_name;
use crate::model::{Error, ErrorKind, Result, Value};
use crate::source::{Outcome, Query, Tables};

const DEFAULT_VALUES: usize = 50;
const MOST_VALUES: usize = 100;
/// The rows that are read where the database cannot tell values apart itself.
const MOST_ROWS_COUNTED: usize = 20_000;

pub struct GetEnumValues;

impl Tool for GetEnumValues {
    fn name(&self) -> &str {
        "get_enum_values"
    }

    fn description(&self, _: &Offer) -> String {
        "A column's distinct values, such as status codes, with personal data masked.".into()
    }

    fn params(&self, _: &Offer) -> Vec<Param> {
        vec![
            Param::text("tableName", "").required(),
            Param::text("columnName", "").required(),
            Param::text("pattern", "Part of a value"),
            Param::number("limit", "1 to 100"),
            Param::flag("includeCount", ""),
        ]
    }

    fn is_offered(&self, offer: &Offer) -> bool {
        offer.has_sql()
    }

    fn reply(&self, context: &Context) -> Result<Reply> {
        let (tables, arguments) = (context.tables()?, &context.arguments);
        let table = tables.describe(&arguments.required_text("tableName")?)?;
        let column = tables.column(&table, &arguments.required_text("columnName")?)?;
        if tables.masks_column(&table.entry.name, &column.name) {
            return Err(Error::refused(format!(
                "{} is masked (--mask), so its values are not listed.",
                column.name
            )));
        }
        let limit = arguments
            .number("limit")?
            .unwrap_or(DEFAULT_VALUES)
            .clamp(1, MOST_VALUES);
        let with_counts = arguments.flag("includeCount")?;
        let (name, from) = (
            quote_name(&tables.settled.profile.syntax, &column.name),
            tables.show(&table.entry.name),
        );
        let pattern = arguments
            .text("pattern")?
            .map(|pattern| ValuePattern::new(&pattern));
        let condition = match pattern {
            Some(_) => format!("LOWER({name}) LIKE ? ESCAPE '!'"),
            None => format!("{name} IS NOT NULL"),
        };
        let params = Vec::from_iter(
            pattern
                .as_ref()
                .map(|pattern| Value::Text(pattern.for_like())),
        );
        let text = if with_counts {
            format!(
                "SELECT {name}, COUNT(*) AS value_count FROM {from} WHERE {condition} \
                 GROUP BY {name} ORDER BY value_count DESC, {name}"
            )
        } else {
            format!("SELECT DISTINCT {name} FROM {from} WHERE {condition} ORDER BY {name}")
        };
        let (mut rows, mut outcome, is_whole) =
            match select(context, &tables, (&text, &params), limit + 1) {
                Err(error) if error.kind == ErrorKind::Database && !error.ends_call() => {
                    let text = format!("SELECT {name} FROM {from} WHERE {name} IS NOT NULL");
                    count_here(context, &tables, &text, pattern.clone()).map_err(|_| error)?
                }
                selected => selected.map(|(rows, outcome)| (rows, outcome, true))?,
            };
        let masked = hide_personal_data(
            &tables,
            &table,
            column,
            rows.iter_mut().filter_map(|row| row.first_mut()),
        );
        let space = room(tables.grant.limits.bytes) / if with_counts { 3 } else { 1 };
        let values = take_within(
            rows.iter()
                .take(limit)
                .filter_map(|row| row.first())
                .map(shown),
            space,
        );
        if values.len() < rows.len() {
            outcome.warnings.push(format!(
                "The column has more values than these {}.",
                values.len()
            ));
        }
        // Masking can make two values look alike, and then their counts add up.
        let mut counts = IndexMap::<String, u64>::new();
        for (value, row) in values.iter().zip(&rows) {
            let count = row
                .get(1)
                .and_then(Value::text)
                .and_then(|text| text.parse().ok())
                .unwrap_or(0);
            *counts
                .entry(
                    value
                        .as_str()
                        .map_or_else(|| value.to_string(), str::to_owned),
                )
                .or_default() += count;
        }
        let codes: Vec<_> = counts.keys().cloned().collect();
        let mut answer = json!({
            "tableName": from,
            "columnName": tables.show_name(&column.name),
            "totalCount": values.len(),
            "isEnum": is_whole && pattern.is_none() && values.len() == rows.len(),
            "values": values,
            "valueCounts": with_counts.then_some(counts),
            "columnType": column.type_name,
            "masked": masked.then_some(true),
        });
        let (dictionaries, is_shown) = (tables.dictionaries(), |code: &str, label: &str| {
            codes.iter().any(|shown| shown.trim() == code)
                || pattern
                    .as_ref()
                    .is_some_and(|pattern| pattern.matches(label))
        });
        let place = (&table.entry.name, column);
        outcome.warnings.extend(add_labels(
            &mut answer,
            (&tables, &dictionaries),
            place,
            is_shown,
        ));
        answer["warnings"] = unless_empty(outcome.warnings).into();
        Ok(answer.into())
    }
}

/// For JSON, XML, geometry and large objects, which DISTINCT and ORDER BY often refuse. Also tells
/// whether every row was counted.
fn count_here(
    context: &Context,
    tables: &Tables<'_>,
    text: &str,
    pattern: Option<ValuePattern>,
) -> Result<(Vec<Vec<Value>>, Outcome, bool)> {
    let query = Query {
        text,
        fetch: Fetch {
            max_rows: Some(MOST_ROWS_COUNTED as u64),
            max_cell_chars: Some(tables.grant.limits.cell_chars),
            timeout: None,
        },
        generated: true,
        ..Query::default()
    };
    let mut values = DistinctValues::matching(pattern);
    let mut outcome = tables.source.query(&context.work, &query, &mut values)?;
    let is_whole = !values.is_cut && values.rows < MOST_ROWS_COUNTED;
    if !is_whole {
        outcome.warnings.push(format!(
            "The database cannot group or match this type, so only the first {} rows were counted.",
            values.rows
        ));
    }
    Ok((values.into_rows(), outcome, is_whole))
}
