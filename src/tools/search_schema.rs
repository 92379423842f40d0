//! `search_schema`: the few tables that a question is about, and how they join.

use serde_json::{Value, json};

use super::budget::{room, shorten, size, take_within, unless_empty, without_nulls};
use super::{Context, Offer, Param, Reply, Tool};
use crate::model::{Error, Result, TableName};
use crate::schema::joins::Join;
use crate::schema::search::{Found, SearchIndex};
use crate::source::Tables;

const DEFAULT_TABLES: usize = 10;
const MOST_TABLES: usize = 50;
/// Up to this many tables, naming them all costs less than a second search.
const FEW_TABLES: usize = 30;
const LONGEST_QUESTION: usize = 2_000;
const COLUMNS_SHOWN: usize = 6;
const TABLE_COMMENT_CHARACTERS: usize = 120;
const COLUMN_COMMENT_CHARACTERS: usize = 30;

pub struct SearchSchema;

impl Tool for SearchSchema {
    fn name(&self) -> &str {
        "search_schema"
    }

    fn description(&self, _: &Offer) -> String {
        "Start here: find the tables for a question or keywords (English, Chinese or pinyin), and their joins.".into()
    }

    fn params(&self, _: &Offer) -> Vec<Param> {
        vec![
            Param::text("query", "").required(),
            Param::number("limit", ""),
        ]
    }

    fn reply(&self, context: &Context) -> Result<Reply> {
        let question = context.arguments.required_text("query")?;
        if question.chars().count() > LONGEST_QUESTION {
            return Err(Error::refused(format!(
                "The query is over the limit of {LONGEST_QUESTION} characters. Give the question or its keywords."
            )));
        }
        let limit = context
            .arguments
            .number("limit")?
            .filter(|limit| *limit > 0)
            .unwrap_or(DEFAULT_TABLES);
        let (tables, source) = (context.refreshed_tables()?, context.source()?);
        let indexed = source.search_index(&context.work.call)?;
        let (index, space) = (&indexed.index, room(tables.grant.limits.bytes));

        let [metrics, dimensions] = super::list_metrics::matching(source, &question, space / 4);
        let space = space.saturating_sub(metrics.iter().chain(&dimensions).map(size).sum());
        // The default schema wins a tie; another database on the server must fit clearly better.
        let favour = |table: &TableName| {
            if tables.is_default(table) {
                1.02
            } else if tables.is_near(table) {
                1.0
            } else {
                0.75
            }
        };
        let found = index.search(&question, limit.min(MOST_TABLES), favour);
        let shown = take_within(
            found.iter().map(|found| table_line(&tables, index, found)),
            space * 3 / 4,
        );
        let positions: Vec<_> = found
            .iter()
            .take(shown.len())
            .map(|found| found.table)
            .collect();
        let all_joins = index.joins_among(&positions);
        let space = space.saturating_sub(shown.iter().map(size).sum());
        let joins = take_within(
            all_joins.iter().map(|join| join_line(&tables, index, join)),
            space,
        );
        let is_cut = shown.len() < found.len() || joins.len() < all_joins.len();
        let others = (0..index.tables.len())
            .filter(|at| index.tables.len() <= FEW_TABLES && !positions.contains(at));
        let others: Vec<Value> = others
            .map(|at| tables.show(&index.tables[at].entry.name).into())
            .collect();
        let fits = !is_cut && others.iter().chain(&joins).map(size).sum::<usize>() <= space;
        let hint = "No table matches. Try other words for it, in English or Chinese, or browse with list_tables.";
        Ok(json!({
            "tables": shown,
            "joins": joins,
            "otherTables": unless_empty(others).filter(|_| fits),
            "dimensions": unless_empty(dimensions).filter(|_| !metrics.is_empty()),
            "metrics": unless_empty(metrics),
            "truncated": is_cut.then_some(true),
            "warnings": unless_empty(indexed.warnings.clone()),
            "hint": found.is_empty().then_some(hint),
        })
        .into())
    }
}

fn table_line(tables: &Tables<'_>, index: &SearchIndex, found: &Found<'_>) -> Value {
    let entry = &index.tables[found.table].entry;
    let columns = found.columns.iter().take(COLUMNS_SHOWN).map(|column| {
        let name = tables.show_name(&column.name);
        match &column.comment {
            Some(comment) => format!(
                "{name} ({})",
                shorten(comment.to_string(), COLUMN_COMMENT_CHARACTERS)
            ),
            None => name,
        }
    });
    let name = |member: &usize| &index.tables[*member].entry.name.name;
    let family = found.family.first().zip(found.family.last());
    without_nulls(json!({
        "name": tables.show(&entry.name),
        "type": entry.is_view.then_some("view"),
        "comment": entry.comment.clone().map(|comment| shorten(comment, TABLE_COMMENT_CHARACTERS)),
        "columns": unless_empty(columns.collect()),
        "family": family.map(|(first, last)| format!("{} … {} ({})", name(first), name(last), found.family.len())),
        "bridge": found.is_bridge.then_some(true),
    }))
}

/// The mark on a guess is a comment in SQL.
fn join_line(tables: &Tables<'_>, index: &SearchIndex, join: &Join) -> Value {
    let mark = if join.constraint.is_some() {
        ""
    } else {
        " /* inferred */"
    };
    format!("{}{mark}", tables.join_condition(&index.tables, join)).into()
}
