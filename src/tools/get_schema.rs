//! `get_schema`: several tables and their relationships, or a summary where they would not fit.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::budget::{room, size, take_within, unless_empty, without_nulls};
use super::table_view::table_json;
use super::{Context, Offer, Param, Reply, Tool};
use crate::model::{Result, Table, TableEntry};
use crate::schema::Outline;
use crate::schema::joins::JoinGraph;
use crate::source::Tables;
use crate::source::knowledge::joins::JoinKey;

/// The least that a table's description takes, which bounds how many are worth reading.
const SMALLEST_TABLE: usize = 160;
/// A summary is for finding one's bearings, so it stays well under the answer's limit.
const SUMMARY_BYTES: usize = 12_000;
const SMALLEST_SERIES: usize = 3;
/// `dim*` hides more than a series does, so it must save more.
const SMALLEST_FAMILY: usize = 6;

pub struct GetSchema;

impl Tool for GetSchema {
    fn name(&self) -> &str {
        "get_schema"
    }

    fn description(&self, _: &Offer) -> String {
        "The structure and relationships of the named tables, or of all; a large database gives a summary.".into()
    }

    fn params(&self, _: &Offer) -> Vec<Param> {
        vec![Param::list("tables", ""), Param::flag("forceRefresh", "")]
    }

    fn reply(&self, context: &Context) -> Result<Reply> {
        let tables = context.refreshed_tables()?;
        let (source, before) = (tables.source, tables.source.catalog.status());
        let space = room(tables.grant.limits.bytes);
        let names = context.arguments.names("tables")?;
        let body = if names.is_empty() {
            everything(&tables, space)?
        } else {
            named(&tables, &names, space)?
        };
        let (endpoint, after) = (&source.settings.endpoint, source.catalog.status());
        let file_name = endpoint
            .file
            .as_ref()
            .and_then(|file| Some(file.file_name()?.to_string_lossy().into_owned()));
        let mut answer = json!({
            "databaseType": tables.settled.profile.name,
            "databaseName": endpoint.database.clone().or(file_name).unwrap_or_else(|| tables.settled.default_schema.clone()),
            "version": tables.settled.server.version,
        });
        for (key, value) in body.as_object().into_iter().flatten() {
            answer[key] = value.clone();
        }
        answer["_cacheInfo"] = json!({
            "cached": after.misses == before.misses,
            "cachedAt": after.cached_at.map(|time| time.to_string()),
            "hitRate": after.hit_rate(),
        });
        Ok(answer.into())
    }
}

fn named(tables: &Tables<'_>, names: &[String], space: usize) -> Result<Value> {
    let (mut entries, mut unknown) = (IndexMap::new(), Vec::new());
    for name in names.iter().take(space / SMALLEST_TABLE + 1) {
        match tables.resolve(name) {
            Ok(entry) => drop(entries.insert(entry.name.clone(), entry)),
            Err(error) if error.ends_call() || names.len() == 1 => return Err(error),
            Err(error) => unknown.push(error),
        }
    }
    if entries.is_empty()
        && let Some(error) = unknown.first()
    {
        return Err(error.clone());
    }
    let mut warnings: Vec<_> = take_within(
        unknown.iter().map(|error| error.message.as_str().into()),
        space / 4,
    );
    let space = space.saturating_sub(warnings.iter().map(size).sum());
    let structures = tables.structures(&entries.values().collect::<Vec<_>>())?;
    let mut shown = take_within(
        structures
            .iter()
            .map(|table| table_json(tables, table, 0, space)),
        space,
    )
    .len();
    let mut body = details(tables, &structures[..shown], space);
    while shown > 1 && size(&body) > space {
        shown = shown * 9 / 10;
        body = details(tables, &structures[..shown], space);
    }
    if shown < structures.len() || names.len() > space / SMALLEST_TABLE + 1 {
        warnings.push(
            format!(
                "Only the first {shown} tables fit in one answer. Ask for the rest in another call."
            )
            .into(),
        );
    }
    body["warnings"] = unless_empty(warnings).into();
    Ok(body)
}

fn everything(tables: &Tables<'_>, space: usize) -> Result<Value> {
    let listing = tables.listing()?;
    let visible = tables.visible(&listing);
    let mut entries: Vec<_> = visible
        .iter()
        .copied()
        .filter(|entry| tables.is_near(&entry.name))
        .collect();
    entries.sort_by_key(|entry| !tables.is_default(&entry.name));
    let notice = tables.empty_default_notice(&visible);
    if entries.len() <= space / SMALLEST_TABLE {
        let mut body = details(tables, &tables.structures(&entries)?, space);
        body["warnings"] = unless_empty(listing.warnings.clone()).into();
        body["hint"] = notice.clone().into();
        if size(&body) <= space {
            return Ok(body);
        }
    }
    let hint = "Too many tables to describe, so this is a summary. Find the ones you need with search_schema, then pass them as `tables`.";
    let hint = notice.map_or(hint.to_owned(), |notice| format!("{hint} {notice}"));
    let schemas: Vec<_> = entries
        .chunk_by(|a, b| a.name.schema == b.name.schema)
        .collect();
    let shown = summary(
        tables,
        &schemas,
        space.min(SUMMARY_BYTES).saturating_sub(hint.len()),
    );
    let omitted = Some(schemas.len() - shown.len()).filter(|omitted| *omitted > 0);
    Ok(
        json!({ "tables": [], "tableCount": entries.len(), "schemas": shown, "omittedSchemas": omitted, "hint": hint }),
    )
}

fn details(tables: &Tables<'_>, structures: &[Arc<Table>], space: usize) -> Value {
    let outlines: Vec<Outline> = structures
        .iter()
        .map(|table| table.as_ref().into())
        .collect();
    let names = |columns: &[String]| {
        columns
            .iter()
            .map(|name| tables.show_name(name))
            .collect::<Vec<_>>()
    };
    let mut joins = JoinGraph::new(&outlines).joins;
    if let Some(samples) = tables.known_samples() {
        let false_joins = &samples.gathered.read().false_joins;
        joins.retain(|join| !false_joins.contains(&JoinKey::of(&outlines, join)));
    }
    let relationships = joins.into_iter().map(|join| {
        let is_unique = structures[join.from]
            .indexes
            .iter()
            .any(|index| index.unique && index.columns == join.from_columns);
        without_nulls(json!({
            "fromTable": tables.show(&outlines[join.from].entry.name),
            "fromColumns": names(&join.from_columns),
            "toTable": tables.show(&outlines[join.to].entry.name),
            "toColumns": names(&join.to_columns),
            "type": if join.one_to_one || is_unique { "one-to-one" } else { "many-to-one" },
            "source": if join.constraint.is_some() { "foreign_key" } else { "inferred" },
            "constraintName": join.constraint.filter(|name| !name.is_empty()),
            "confidence": (f64::from(join.confidence) * 100.0).round() / 100.0,
        }))
    });
    json!({
        "tables": structures.iter().map(|table| table_json(tables, table, 0, space)).collect::<Vec<_>>(),
        "relationships": unless_empty(relationships.collect()),
    })
}

fn without_digits(name: &str) -> String {
    name.split(|c: char| c.is_ascii_digit())
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("#")
}

/// The finest grouping that fits: by names that differ only in digits, by first word, or bare counts.
fn summary(tables: &Tables<'_>, schemas: &[&[&TableEntry]], space: usize) -> Vec<Value> {
    let first_word = |name: &str| {
        name.split(|c: char| c == '_' || c.is_ascii_digit())
            .next()
            .unwrap_or_default()
            .to_owned()
    };
    let line = |entries: &[&TableEntry], families: Vec<Value>| {
        without_nulls(
            json!({ "schema": tables.show_name(&entries[0].name.schema), "tableCount": entries.len(), "families": unless_empty(families) }),
        )
    };
    let groupings: [&dyn Fn(&str) -> String; 2] = [&without_digits, &first_word];
    for grouping in groupings {
        let lines: Vec<_> = schemas
            .iter()
            .map(|entries| {
                line(
                    entries,
                    families(entries, grouping)
                        .into_iter()
                        .map(|(_, line)| line)
                        .collect(),
                )
            })
            .collect();
        if lines.iter().map(size).sum::<usize>() <= space {
            return lines;
        }
    }
    let share = (space / schemas.len().max(1)).saturating_sub(SMALLEST_TABLE);
    let largest = |entries: &&[&TableEntry]| {
        if share == 0 {
            return line(entries, Vec::new());
        }
        let mut families = families(entries, &without_digits);
        families.sort_by_key(|(members, _)| std::cmp::Reverse(*members));
        let mut shown = take_within(families.iter().map(|(_, line)| line.clone()), share);
        let rest: usize = families[shown.len()..]
            .iter()
            .map(|(members, _)| members)
            .sum();
        if rest > 0 {
            shown.push(format!("and {rest} more").into());
        }
        line(entries, shown)
    };
    take_within(schemas.iter().map(largest), space)
}

/// A line for each family, or for each table of one that is too small, with the number of tables in it.
fn families(entries: &[&TableEntry], family_of: &dyn Fn(&str) -> String) -> Vec<(usize, Value)> {
    let mut families = IndexMap::<_, Vec<_>>::new();
    for entry in entries {
        let name = entry.name.name.as_str();
        families.entry(family_of(name)).or_default().push(name);
    }
    let lines = |mut names: Vec<&str>| {
        names.sort_by_key(|name| (name.len(), *name));
        match names.as_slice() {
            [first, .., last]
                if names.len() >= SMALLEST_SERIES
                    && names
                        .iter()
                        .all(|name| without_digits(name) == without_digits(first)) =>
            {
                vec![(
                    names.len(),
                    format!("{first} … {last} ({})", names.len()).into(),
                )]
            }
            [first, ..] if names.len() >= SMALLEST_FAMILY => {
                vec![(
                    names.len(),
                    format!("{}* ({})", family_of(first), names.len()).into(),
                )]
            }
            _ => names.iter().map(|name| (1, Value::from(*name))).collect(),
        }
    };
    families.into_values().flat_map(lines).collect()
}
