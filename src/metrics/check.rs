//! Checks a metrics file against the live schema, reading no rows.

use std::sync::Arc;

use super::fact::enclosed;
use super::paths::{NoPath, Paths};
use super::{Request, compile};
use crate::bridge::Rows;
use crate::language::sql::parameter_names;
use crate::model::{Error, Result};
use crate::source::{Query, Source, ToolCall};

/// Each entry of the file, by its key, with what is wrong with it.
pub fn check(source: &Arc<Source>, work: &ToolCall) -> Result<Vec<(String, Option<Error>)>> {
    let (tables, file) = (source.tables(&work.call)?, &source.settings.metrics);
    let probe = |table: &str, value: &str, conditions: Vec<String>| {
        let from = tables.show(&tables.resolve(table)?.name);
        let conditions: String = conditions
            .iter()
            .map(|condition| format!(" AND {condition}"))
            .collect();
        let text = format!(
            "SELECT {} AS probe FROM {from} WHERE 1 = 0{conditions}",
            enclosed(value)
        );
        let outcome = source.query(
            work,
            &Query {
                text: &text,
                generated: true,
                ..Query::default()
            },
            &mut Rows::default(),
        );
        work.call.return_connections();
        outcome.map(drop)
    };
    let mut findings = Vec::new();
    for (name, metric) in file
        .metrics
        .iter()
        .filter(|(_, metric)| metric.formula.is_none())
    {
        let mut conditions = Vec::from_iter(metric.filter.as_deref().map(enclosed));
        if let Some(time) = &metric.time
            && metric.time_dimension().is_none()
        {
            conditions.push(format!("{} >= DATE '2000-01-01'", enclosed(time)));
        }
        let by_day = Request {
            metrics: vec![name.clone()],
            grain: Some("day".into()),
            ..Request::default()
        };
        let mut checked = probe(&metric.table, &metric.expression, conditions);
        if checked.is_ok() && metric.time_dimension().is_some() {
            checked = compile(source, &work.call, &by_day).map(drop);
        }
        findings.push((format!("metrics.{name}"), checked.err()));
    }
    if file.dimensions.is_empty() && file.queries.is_empty() {
        return Ok(findings);
    }
    let paths = Paths::new(&tables, source.search_index(&work.call)?);
    if !file.joins.is_empty() {
        findings.push(("joins".to_owned(), paths.as_ref().err().cloned()));
    }
    let facts: indexmap::IndexSet<_> = file
        .metrics
        .values()
        .filter_map(|metric| Some(tables.resolve(&metric.table).ok()?.name))
        .collect();
    for (name, dimension) in &file.dimensions {
        // A dimension need not suit every metric, but it must suit one, and none in two ways.
        let reachable = || {
            let (Ok(paths), to) = (&paths, tables.resolve(&dimension.table)?.name) else {
                return Ok(());
            };
            let failures: Vec<_> = facts
                .iter()
                .filter_map(|from| paths.find(from, name, dimension, &to).err())
                .collect();
            let ambiguous = failures
                .iter()
                .find(|failure| matches!(failure, NoPath::Ambiguous(_)));
            match (ambiguous, failures.first()) {
                (Some(failure), _) => Err(failure.clone().into()),
                (None, Some(failure)) if failures.len() == facts.len() => {
                    Err(failure.clone().into())
                }
                _ => Ok(()),
            }
        };
        let checked =
            probe(&dimension.table, &dimension.expression, Vec::new()).and_then(|()| reachable());
        findings.push((format!("dimensions.{name}"), checked.err()));
    }
    for (name, saved) in &file.queries {
        let checked =
            parameter_names(&tables.settled.profile.syntax, &saved.sql).and_then(|names| {
                let params = names
                    .iter()
                    .map(|name| Ok(saved.param(name)?.1.kind.example()))
                    .collect::<Result<Vec<_>>>()?;
                let query = Query {
                    text: &saved.sql,
                    params: &params,
                    plan: true,
                    ..Query::default()
                };
                match tables.settled.profile.explain.prefix {
                    Some(_) => source.query(work, &query, &mut Rows::default()).map(drop),
                    None => Ok(()),
                }
            });
        work.call.return_connections();
        findings.push((format!("queries.{name}"), checked.err()));
    }
    Ok(findings)
}
