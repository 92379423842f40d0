//! `get_sample_data`: a few rows, with personal data masked.

use serde_json::{Map, Value as Json, json};

use super::budget::{room, shorten, take_within, unless_empty};
use super::rows::CUT_MARK;
use super::{Context, Offer, Param, Reply, Tool};
use crate::bridge::{Fetch, Rows};
use crate::language::sql::quote_name;
use crate::model::{Error, Result, Table, TableColumn, Value};
use crate::source::personal::Personal;
use crate::source::{Outcome, Query, Tables};

const DEFAULT_ROWS: usize = 3;
const MOST_ROWS: usize = 10;
/// A sample shows what values look like, which their start does.
const CELL_CHARACTERS: usize = 200;

pub struct GetSampleData;

impl Tool for GetSampleData {
    fn name(&self) -> &str {
        "get_sample_data"
    }

    fn description(&self, _: &Offer) -> String {
        "A few rows of a table, with personal data masked.".into()
    }

    fn params(&self, _: &Offer) -> Vec<Param> {
        vec![
            Param::text("tableName", "").required(),
            Param::list("columns", ""),
            Param::number("limit", "1 to 10"),
        ]
    }

    fn is_offered(&self, offer: &Offer) -> bool {
        offer.has_sql()
    }

    fn reply(&self, context: &Context) -> Result<Reply> {
        let (tables, arguments) = (context.tables()?, &context.arguments);
        let (table, limits) = (
            tables.describe(&arguments.required_text("tableName")?)?,
            tables.grant.limits,
        );
        let mut columns = arguments
            .names("columns")?
            .iter()
            .map(|name| tables.column(&table, name))
            .collect::<Result<Vec<_>>>()?;
        let mut warnings = Vec::new();
        if columns.is_empty() {
            columns.extend(table.columns.iter().filter(|column| !column.is_unreadable));
            let unreadable = table.columns.len() - columns.len();
            if unreadable > 0 {
                warnings.push(format!(
                    "{unreadable} columns are left out: this account may not read them."
                ));
            }
            if columns.len() > limits.columns {
                let omitted = columns.split_off(limits.columns).len();
                warnings.push(format!(
                    "{omitted} columns are left out. Name them in `columns`."
                ));
            }
        }
        if columns.is_empty() {
            return Err(Error::input(
                "No column of the table could be read, or this account may read none. Try execute_query.",
            ));
        }
        let limit = arguments
            .number("limit")?
            .unwrap_or(DEFAULT_ROWS)
            .clamp(1, MOST_ROWS)
            .min(limits.rows);
        let list: Vec<_> = columns
            .iter()
            .map(|column| quote_name(&tables.settled.profile.syntax, &column.name))
            .collect();
        let (mut rows, outcome) = select(
            context,
            &tables,
            (
                &format!(
                    "SELECT {} FROM {}",
                    list.join(", "),
                    tables.show(&table.entry.name)
                ),
                &[],
            ),
            limit,
        )?;

        let names: Vec<_> = columns
            .iter()
            .map(|column| tables.show_name(&column.name))
            .collect();
        let mut masked = Vec::new();
        for (position, column) in columns.iter().enumerate() {
            let cells = rows.iter_mut().filter_map(|row| row.get_mut(position));
            if hide_personal_data(&tables, &table, column, cells) {
                masked.push(names[position].clone());
            }
        }
        let object = |row: &Vec<Value>| {
            Json::Object(
                columns
                    .iter()
                    .zip(row)
                    .map(|(column, value)| (column.name.clone(), shown(value)))
                    .collect::<Map<_, _>>(),
            )
        };
        let space =
            room(limits.bytes).saturating_sub(names.iter().map(|name| name.len() + 3).sum());
        let shown = take_within(rows.iter().map(object), space);
        if shown.len() < rows.len() {
            warnings.push("Rows are left out to fit the answer. Name fewer columns.".to_owned());
        }
        warnings.extend(outcome.warnings);
        Ok(json!({
            "tableName": tables.show(&table.entry.name),
            "columns": names,
            "rowCount": shown.len(),
            "rows": shown,
            "masked": !masked.is_empty(),
            "maskedColumns": unless_empty(masked),
            "warnings": unless_empty(warnings),
        })
        .into())
    }
}

/// The first `limit` rows of a query that anydb wrote.
pub(super) fn select(
    context: &Context,
    tables: &Tables<'_>,
    (text, params): (&str, &[Value]),
    limit: usize,
) -> Result<(Vec<Vec<Value>>, Outcome)> {
    let fetch = Fetch {
        max_rows: Some(limit as u64),
        max_cell_chars: Some(tables.grant.limits.cell_chars),
        timeout: None,
    };
    let mut result = Rows::default();
    let query = Query {
        text: &format!("{text} LIMIT {limit}"),
        params,
        fetch,
        generated: true,
        ..Query::default()
    };
    let outcome = tables.source.query(&context.work, &query, &mut result)?;
    result.rows.truncate(limit);
    Ok((result.rows, outcome))
}

/// Masks a column's personal values in place, and says whether any is hidden, here or by `--mask`.
pub(super) fn hide_personal_data<'v>(
    tables: &Tables<'_>,
    table: &Table,
    column: &TableColumn,
    values: impl Iterator<Item = &'v mut Value>,
) -> bool {
    if tables.masks_column(&table.entry.name, &column.name) {
        return true;
    }
    let by_name = Personal::of_column(&column.name, column.comment.as_deref());
    let is_key = table.primary_key.contains(&column.name) || Personal::names_key(&column.name);
    let mut hidden = false;
    for value in values {
        if let Some(masked) = by_name
            .or_else(|| Personal::of_value(value, is_key))
            .and_then(|kind| kind.mask(value))
        {
            (*value, hidden) = (masked, true);
        }
    }
    hidden
}

pub(super) fn shown(value: &Value) -> Json {
    match value.text().filter(|text| {
        matches!(value, Value::Cut(_)) || text.chars().nth(CELL_CHARACTERS).is_some()
    }) {
        Some(text) => format!(
            "{}{CUT_MARK}",
            shorten(text.into_owned(), CELL_CHARACTERS).trim_end_matches('…')
        )
        .into(),
        None => json!(value),
    }
}
