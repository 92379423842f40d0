//! `explain_query`: a query's plan, with its full scans of large tables pointed out.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value as Json, json};

use super::budget::{room, take_within, unless_empty, without_nulls};
use super::{Context, Offer, Param, Reply, Tool};
use crate::bridge::{Fetch, Rows};
use crate::model::{Result, TableName};
use crate::profile::Pattern;
use crate::profile::explain::Explain;
use crate::source::{Query, Tables};

const LONGEST_PLAN: u64 = 2_000;
const LARGE_TABLE: u64 = 10_000;

pub struct ExplainQuery;

impl Tool for ExplainQuery {
    fn name(&self) -> &str {
        "explain_query"
    }

    fn description(&self, _: &Offer) -> String {
        "A query's plan, estimated rows and full scans, without running it.".into()
    }

    fn params(&self, _: &Offer) -> Vec<Param> {
        vec![
            Param::text("query", "").required(),
            Param::list("params", ""),
        ]
    }

    fn is_offered(&self, offer: &Offer) -> bool {
        let mut profiles = offer.sources.iter().map(|source| &source.settings.profile);
        offer.may_connect
            || profiles.any(|profile| {
                profile
                    .as_ref()
                    .is_none_or(|profile| profile.explain.prefix.is_some())
            })
    }

    fn reply(&self, context: &Context) -> Result<Reply> {
        let (tables, text) = (context.tables()?, context.arguments.required_text("query")?);
        let (explain, bytes) = (&tables.settled.profile.explain, tables.grant.limits.bytes);
        let fetch = Fetch {
            max_rows: Some(LONGEST_PLAN),
            max_cell_chars: Some(bytes),
            timeout: None,
        };
        let query = Query {
            text: &text,
            params: &context.arguments.values("params")?,
            fetch,
            plan: true,
            ..Query::default()
        };
        let mut plan = Rows::default();
        let mut outcome = tables.source.query(&context.work, &query, &mut plan)?;

        let lines = lines(explain, &plan);
        let scans = full_scans(&tables, &lines, &text, &outcome.tables)?;
        let shown = take_within(
            lines.iter().map(|line| line.as_str().into()),
            room(bytes) * 3 / 4,
        );
        let left_out = Some(lines.len() - shown.len()).filter(|lines| *lines > 0);
        outcome
            .warnings
            .extend(left_out.map(|lines| format!("The plan's last {lines} lines are left out.")));
        Ok(json!({
            "plan": shown,
            "estimatedRows": lines.iter().find_map(|line| estimate(explain, line)),
            "fullScans": unless_empty(take_within(scans.into_iter(), room(bytes) / 4)),
            "rewrittenQuery": outcome.rewritten,
            "warnings": unless_empty(outcome.warnings),
        })
        .into())
    }
}

/// A plan in one column is text already; one in several gives a line of `label=value` for each row.
fn lines(explain: &Explain, plan: &Rows) -> Vec<String> {
    let is_wanted = |label: &str| {
        explain
            .columns
            .iter()
            .any(|wanted| wanted.eq_ignore_ascii_case(label))
    };
    let mut kept: Vec<_> = plan
        .columns
        .iter()
        .enumerate()
        .filter(|(_, column)| is_wanted(&column.label))
        .collect();
    if kept.is_empty() {
        kept = plan.columns.iter().enumerate().collect();
    }
    let text = |row: &Vec<crate::model::Value>| {
        let cells = kept.iter().filter_map(|(position, column)| {
            let value = row
                .get(*position)?
                .text()
                .filter(|value| !value.is_empty())?;
            Some(if kept.len() == 1 {
                value.into_owned()
            } else {
                format!("{}={value}", column.label)
            })
        });
        cells.collect::<Vec<_>>().join(" ")
    };
    let whole = plan.rows.iter().map(text).collect::<Vec<_>>().join("\n");
    whole
        .lines()
        .filter(|line| line.contains(char::is_alphanumeric))
        .map(|line| line.trim_end().to_owned())
        .collect()
}

fn capture<'l>(pattern: &Option<Pattern>, group: &str, line: &'l str) -> Option<&'l str> {
    Some(
        pattern
            .as_ref()?
            .regex()?
            .captures(line)?
            .name(group)?
            .as_str(),
    )
}

fn estimate(explain: &Explain, line: &str) -> Option<u64> {
    capture(&explain.rows, "rows", line)?
        .replace(',', "")
        .parse::<f64>()
        .ok()
        .map(|rows| rows.round() as u64)
}

fn full_scans(
    tables: &Tables<'_>,
    lines: &[String],
    query: &str,
    used: &[TableName],
) -> Result<Vec<Json>> {
    let explain = &tables.settled.profile.explain;
    // By table, and within that by partition.
    let mut scans = IndexMap::<TableName, IndexMap<TableName, Scan>>::new();
    for line in lines {
        let Some(written) = capture(&explain.full_scan, "table", line) else {
            continue;
        };
        let name = meant_table(written, query, used)
            .map_or_else(|| written.to_owned(), |table| tables.show(table));
        // A plan also scans its own intermediate results.
        let Some(entry) = tables.resolve_for_plan(&name)? else {
            continue;
        };
        let scan = Scan {
            rows: entry.estimated_rows.max(estimate(explain, line)),
            is_size_known: entry.estimated_rows.is_some(),
        };
        let part = entry.name.clone();
        let root = tables.partition_root(entry)?.name;
        let table = if tables.allows(&root) {
            root
        } else {
            part.clone()
        };
        scans.entry(table).or_default().insert(part, scan);
    }
    let mut shown = Vec::new();
    for (name, parts) in scans {
        let rows = parts
            .values()
            .filter_map(|scan| scan.rows)
            .reduce(u64::saturating_add);
        let is_small = parts.values().any(|scan| scan.is_size_known) && rows < Some(LARGE_TABLE);
        if is_small {
            continue;
        }
        // The tables behind a view may be out of scope.
        let table = match tables.describe(&tables.show(&name)) {
            Err(error) if !error.ends_call() => continue,
            described => described?,
        };
        let key = Some(&table.primary_key).filter(|key| !key.is_empty());
        let indexes: IndexSet<_> = key
            .into_iter()
            .chain(table.indexes.iter().map(|index| &index.columns))
            .collect();
        shown.push(without_nulls(json!({
            "table": tables.show(&name),
            "partitions": (!parts.contains_key(&name)).then_some(parts.len()),
            "estimatedRows": rows,
            "indexes": indexes,
        })));
    }
    Ok(shown)
}

struct Scan {
    rows: Option<u64>,
    /// Whether the engine has statistics on the table.
    is_size_known: bool,
}

/// Some engines name a table by its alias, which follows the table's name in the query.
fn meant_table<'t>(written: &str, query: &str, used: &'t [TableName]) -> Option<&'t TableName> {
    let name = crate::schema::parse_name(written).name.to_lowercase();
    let query = query.to_lowercase();
    let words: Vec<_> = query
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !matches!(*word, "" | "as"))
        .collect();
    let before_alias = words
        .windows(2)
        .filter(|pair| pair[1] == name)
        .map(|pair| pair[0]);
    before_alias
        .chain([name.as_str()])
        .find_map(|word| used.iter().find(|table| table.name.to_lowercase() == word))
}
