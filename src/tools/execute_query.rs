//! `execute_query`: runs one statement.

use serde_json::json;

use super::rows::{Format, RowWriter};
use super::{Context, Impact, Offer, Param, Reply, Tool};
use crate::model::Result;
use crate::source::{Query, Source};

/// In bytes. A client sends the list of tools to its model with every message.
const LONGEST_SOURCE_LIST: usize = 4_000;

pub struct ExecuteQuery;

fn title(source: &Source) -> String {
    let title = source.pool.connector.profile().map_or_else(
        || "the database".to_owned(),
        |profile| profile.title.clone(),
    );
    source
        .settings
        .description
        .as_ref()
        .map_or(title.clone(), |description| {
            format!("{title} ({description})")
        })
}

impl Tool for ExecuteQuery {
    fn name(&self) -> &str {
        "execute_query"
    }

    fn description(&self, offer: &Offer) -> String {
        let kind = if offer.may_write {
            "statement"
        } else {
            "read-only query"
        };
        let target = match offer.sources.as_slice() {
            [] => "the connected database.".to_owned(),
            [source] => format!(
                "{}. {}",
                title(source),
                source
                    .pool
                    .connector
                    .profile()
                    .map(|profile| profile.dialect.hint.clone())
                    .unwrap_or_default()
            ),
            several => {
                let named: Vec<_> = several
                    .iter()
                    .map(|source| format!("{} is {}", source.settings.name, title(source)))
                    .collect();
                match named.join("; ") {
                    list if list.len() <= LONGEST_SOURCE_LIST => format!("a source: {list}."),
                    _ => "a source. get_connection_status describes each.".to_owned(),
                }
            }
        };
        format!(
            "Run one {kind} on {} Results are capped: aggregate or limit large ones.",
            target.trim_end()
        )
    }

    fn params(&self, offer: &Offer) -> Vec<Param> {
        let mut params = vec![
            Param::text("query", "").required(),
            Param::list("params", "Values for ?, $1 or :name, in order"),
            Param::number("maxRows", ""),
            Param::text("format", "").with("enum", ["json", "csv", "markdown"]),
        ];
        if offer.may_write {
            params.push(Param::flag(
                "dryRun",
                "Count the rows that a write changes, then roll back",
            ));
            params.push(Param::flag(
                "confirm",
                "Allow UPDATE or DELETE without WHERE",
            ));
        }
        params
    }

    fn impact(&self, offer: &Offer) -> Impact {
        if offer.may_write {
            Impact::Changes
        } else {
            Impact::Reads
        }
    }

    fn reply(&self, context: &Context) -> Result<Reply> {
        let (source, arguments) = (context.source()?, &context.arguments);
        arguments.refuse_misspelling("dryRun")?;
        let format = Format::named(arguments.text("format")?.as_deref())?;
        let mut writer = RowWriter::new(format, context.limits()?, arguments.number("maxRows")?);
        let query = Query {
            text: &arguments.required_text("query")?,
            params: &arguments.values("params")?,
            fetch: writer.fetch(),
            may_write: true,
            confirm: arguments.flag("confirm")?,
            dry_run: arguments.flag("dryRun")?,
            ..Query::default()
        };
        let outcome = source.query(&context.work, &query, &mut writer)?;
        Ok(writer.finish(outcome, json!({ "dryRun": query.dry_run.then_some(true) })))
    }
}
