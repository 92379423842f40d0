//! A saved query of the metrics file, offered as a tool of its own.

use std::sync::Arc;

use serde_json::Value as Json;

use super::rows::{Format, RowWriter};
use super::{Arguments, Context, Offer, Param, Reply, Tool};
use crate::config::{ParamKind, SavedParam, SavedQuery};
use crate::language::sql::parameter_names;
use crate::model::{Error, Result, Value};
use crate::source::{Query, Source};

pub struct Saved {
    name: String,
    /// The sources whose files have a query of this name.
    sources: Vec<String>,
}

/// `taken` holds the tools so far, whose names no saved query may have.
pub fn tools(sources: &[Arc<Source>], taken: &[Arc<dyn Tool>]) -> Result<Vec<Arc<dyn Tool>>> {
    let mut owners = indexmap::IndexMap::<&String, Vec<String>>::new();
    for settings in sources.iter().map(|source| &source.settings) {
        for name in settings.metrics.queries.keys() {
            owners.entry(name).or_default().push(settings.name.clone());
        }
    }
    let mut tools: Vec<Arc<dyn Tool>> = Vec::new();
    for (name, sources) in owners {
        if taken
            .iter()
            .any(|tool| tool.name().eq_ignore_ascii_case(name))
        {
            return Err(Error::setup(format!(
                "The saved query {name} has the name of one of anydb's tools. Rename it."
            )));
        }
        tools.push(Arc::new(Saved {
            name: name.clone(),
            sources,
        }));
    }
    Ok(tools)
}

impl Saved {
    fn query<'o>(&self, offer: &'o Offer) -> Option<&'o SavedQuery> {
        offer
            .sources
            .iter()
            .find_map(|source| source.settings.metrics.queries.get(&self.name))
    }
}

impl Tool for Saved {
    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self, offer: &Offer) -> String {
        self.query(offer)
            .map(|query| query.description.clone())
            .unwrap_or_default()
    }

    fn params(&self, offer: &Offer) -> Vec<Param> {
        let declare = |(name, param): (&String, &SavedParam)| {
            let declared = match param.kind {
                ParamKind::String => Param::text(name, &param.description),
                ParamKind::Date => {
                    Param::text(name, format!("{} (YYYY-MM-DD)", param.description).trim())
                }
                ParamKind::Integer => Param::number(name, &param.description),
                ParamKind::Number => Param::new(name, "number", &param.description),
                ParamKind::Boolean => Param::flag(name, &param.description),
            };
            match default(param) {
                Some(value) => declared.with("default", value),
                None => declared.required(),
            }
        };
        self.query(offer)
            .into_iter()
            .flat_map(|query| &query.params)
            .map(declare)
            .collect()
    }

    fn is_offered(&self, offer: &Offer) -> bool {
        self.query(offer).is_some()
    }

    fn own_source(&self) -> Option<&str> {
        match self.sources.as_slice() {
            [only] => Some(only),
            _ => None,
        }
    }

    fn is_confidential(&self, _: &str) -> bool {
        true
    }

    fn reply(&self, context: &Context) -> Result<Reply> {
        let tables = context.tables()?;
        let settings = &tables.source.settings;
        let elsewhere = || {
            Error::input(format!(
                "The source {} has no query {}.",
                settings.name, self.name
            ))
        };
        let saved = settings
            .metrics
            .queries
            .get(&self.name)
            .ok_or_else(elsewhere)?;
        let names = parameter_names(&tables.settled.profile.syntax, &saved.sql)?;
        let params = names
            .iter()
            .map(|marker| value(&context.arguments, saved.param(marker)?))
            .collect::<Result<Vec<_>>>()?;
        let mut writer = RowWriter::new(Format::Json, tables.grant.limits, None);
        let query = Query {
            text: &saved.sql,
            params: &params,
            fetch: writer.fetch(),
            ..Query::default()
        };
        let outcome = tables.source.query(&context.work, &query, &mut writer)?;
        Ok(writer.finish(outcome, Json::Null))
    }
}

fn default(param: &SavedParam) -> Option<Json> {
    match param.default.as_ref()? {
        toml::Value::Datetime(date) => Some(date.to_string().into()),
        other => serde_json::to_value(other).ok(),
    }
}

fn value(arguments: &Arguments, (name, param): (&String, &SavedParam)) -> Result<Value> {
    let missing = || {
        Error::input(format!(
            "The argument `{name}` is missing. Call the tool again with it."
        ))
    };
    let given = arguments
        .get(name)
        .cloned()
        .or_else(|| default(param))
        .ok_or_else(missing)?;
    let text = given
        .as_str()
        .map_or_else(|| given.to_string(), str::to_owned);
    let (value, wanted) = match param.kind {
        ParamKind::String if given.is_array() || given.is_object() => (None, "a string"),
        ParamKind::String => (Some(Value::Text(text)), "a string"),
        ParamKind::Integer => (text.trim().parse().ok().map(Value::Int), "a whole number"),
        ParamKind::Number => {
            let number = text
                .trim()
                .parse::<f64>()
                .ok()
                .filter(|number| number.is_finite());
            (
                number.map(|number| {
                    if text.contains(['e', 'E']) {
                        Value::Float(number)
                    } else {
                        Value::Decimal(text.trim().into())
                    }
                }),
                "a number",
            )
        }
        ParamKind::Boolean => (
            text.trim().to_lowercase().parse().ok().map(Value::Bool),
            "true or false",
        ),
        ParamKind::Date => (
            text.trim()
                .parse::<jiff::civil::Date>()
                .ok()
                .map(|date| Value::Text(date.to_string())),
            "a date such as 2024-03-31",
        ),
    };
    value.ok_or_else(|| Error::input(format!("The argument `{name}` must be {wanted}.")))
}
