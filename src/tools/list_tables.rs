//! `list_tables`: a page of table names, the pinned and often-used ones first.

use std::cmp::Reverse;

use glob::Pattern;
use serde_json::json;

use super::budget::{room, shorten, take_within, unless_empty, without_nulls};
use super::{Context, Offer, Param, Reply, Tool};
use crate::model::{Error, Result, TableEntry};
use crate::schema::parse_name;
use crate::source::{Tables, nearest};

const PAGE: usize = 200;
const COMMENT_CHARACTERS: usize = 120;
const OTHER_SCHEMAS_NAMED: usize = 10;

pub struct ListTables;

impl Tool for ListTables {
    fn name(&self) -> &str {
        "list_tables"
    }

    fn description(&self, _: &Offer) -> String {
        "List tables and views with their comments, often-used ones first.".into()
    }

    fn params(&self, _: &Offer) -> Vec<Param> {
        vec![
            Param::text("schema", ""),
            Param::text(
                "pattern",
                "Part of a name or comment, or a name with * or %",
            ),
            Param::number("offset", ""),
        ]
    }

    fn reply(&self, context: &Context) -> Result<Reply> {
        let (tables, arguments) = (context.refreshed_tables()?, &context.arguments);
        let (settings, listing) = (&tables.source.settings, tables.listing()?);
        let (schema, pattern) = (arguments.text("schema")?, arguments.text("pattern")?);
        let visible = tables.visible_with_partitions(&listing);
        let mut hints = Vec::new();
        let mut entries = match &schema {
            Some(schema) => in_schema(&tables, &listing.entries, &visible, schema)?,
            None => {
                hints.extend(
                    tables
                        .empty_default_notice(&visible)
                        .or_else(|| other_databases(&tables, &visible)),
                );
                visible
                    .iter()
                    .copied()
                    .filter(|entry| pattern.is_some() || tables.is_near(&entry.name))
                    .collect()
            }
        };
        if schema.is_some() && entries.is_empty() {
            hints.extend(tables.empty_default_notice(&visible));
        }
        if let Some(pattern) = &pattern {
            entries.retain(matcher(&tables, pattern));
        } else {
            entries.retain(|entry| !tables.is_folded(&listing, entry));
        }
        let usage = tables.source.usage.counts();
        entries.sort_by_cached_key(|entry| {
            let pin = settings
                .pinned
                .iter()
                .position(|written| tables.is_named(written, &entry.name));
            (
                pin.unwrap_or(usize::MAX),
                Reverse(usage.of_table(&entry.name)),
                !tables.is_default(&entry.name),
            )
        });

        let offset = arguments.number("offset")?.unwrap_or(0);
        let reserved: usize = hints.iter().chain(&settings.hint).map(String::len).sum();
        let lines = entries.iter().skip(offset).take(PAGE).map(|entry| {
            without_nulls(json!({
                "name": tables.show(&entry.name),
                "type": entry.is_view.then_some("view"),
                "materialized": entry.is_materialized.then_some(true),
                "partitionOf": entry.partition_of.as_ref().filter(|parent| tables.allows(parent)).map(|parent| tables.show(parent)),
                "synonymOf": entry.synonym_of.as_ref().filter(|target| tables.allows(target)).map(|target| tables.show(target)),
                "comment": tables.comment(entry).map(|comment| shorten(comment, COMMENT_CHARACTERS)),
            }))
        });
        let page = take_within(
            lines,
            room(tables.grant.limits.bytes).saturating_sub(reserved),
        );
        let next = Some(offset.saturating_add(page.len())).filter(|next| *next < entries.len());
        hints.extend(
            next.map(|next| format!("{} more follow at offset {next}.", entries.len() - next)),
        );
        hints.push(
            settings
                .hint
                .clone()
                .unwrap_or_else(|| "To find the tables for a question, call search_schema.".into()),
        );
        Ok(json!({
            "tables": page,
            "total": entries.len(),
            "nextOffset": next,
            "warnings": unless_empty(listing.warnings.clone()),
            "hint": hints.join(" "),
        })
        .into())
    }
}

/// A hidden schema is listed too when it is asked for by name.
fn in_schema<'l>(
    tables: &Tables<'_>,
    all: &'l [TableEntry],
    visible: &[&TableEntry],
    written: &str,
) -> Result<Vec<&'l TableEntry>> {
    let wanted = parse_name(written).name;
    let exists = all.iter().any(|entry| entry.name.schema == wanted);
    let is_wanted = |schema: &str| {
        if exists {
            schema == wanted
        } else {
            schema.to_lowercase() == wanted.to_lowercase()
        }
    };
    let entries: Vec<_> = all
        .iter()
        .filter(|entry| is_wanted(&entry.name.schema) && tables.allows(&entry.name))
        .collect();
    if !entries.is_empty() || is_wanted(&tables.settled.default_schema) {
        return Ok(entries);
    }
    let mut schemas: Vec<_> = visible
        .iter()
        .map(|entry| entry.name.schema.as_str())
        .collect();
    schemas.dedup();
    let near = unless_empty(nearest(
        &wanted,
        schemas.iter().map(|schema| (*schema, *schema)),
    ));
    let named: Vec<_> = near
        .unwrap_or(schemas)
        .iter()
        .take(OTHER_SCHEMAS_NAMED)
        .map(|schema| tables.show_name(schema))
        .collect();
    Err(Error::input(format!(
        "No schema {written:?} has tables that are visible here. Try: {}.",
        named.join(", ")
    )))
}

fn other_databases(tables: &Tables<'_>, visible: &[&TableEntry]) -> Option<String> {
    let mut schemas: Vec<_> = visible
        .iter()
        .filter(|entry| !tables.is_near(&entry.name))
        .map(|entry| entry.name.schema.as_str())
        .collect();
    schemas.dedup();
    let more = if schemas.len() > OTHER_SCHEMAS_NAMED {
        ", …"
    } else {
        ""
    };
    let named: Vec<_> = unless_empty(schemas)?
        .iter()
        .take(OTHER_SCHEMAS_NAMED)
        .map(|schema| tables.show_name(schema))
        .collect();
    Some(format!("Other schemas: {}{more}.", named.join(", ")))
}

/// With a wildcard, the pattern must fit a whole name; without, it is any part of a name or comment.
fn matcher<'a>(tables: &'a Tables<'_>, pattern: &str) -> impl Fn(&&TableEntry) -> bool + 'a {
    let text = pattern.trim().to_lowercase();
    let mut wild = text.replace('%', "*");
    while wild.contains("**") {
        wild = wild.replace("**", "*");
    }
    let glob = if wild.contains(['*', '?']) {
        Pattern::new(&wild).ok()
    } else {
        None
    };
    move |entry| {
        let (name, schema) = (
            entry.name.name.to_lowercase(),
            entry.name.schema.to_lowercase(),
        );
        let name = if text.contains('.') {
            format!("{schema}.{name}")
        } else {
            name
        };
        match &glob {
            Some(glob) => glob.matches(&name),
            None => {
                name.contains(&text)
                    || tables
                        .comment(entry)
                        .is_some_and(|comment| comment.to_lowercase().contains(&text))
            }
        }
    }
}
