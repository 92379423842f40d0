//! The metrics file: the business's own metrics, dimensions, joins and saved queries.

use std::collections::HashMap;
use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;

use super::Formula;
use crate::model::{Error, Result, Value};
use crate::profile::{parse_toml, read_text};

/// Formulas may use formulas, so one could otherwise grow without bound.
const LARGEST_EXPANSION: usize = 500;
const DEEPEST_FORMULA: usize = 32;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MetricsFile {
    pub metrics: IndexMap<String, Metric>,
    pub dimensions: IndexMap<String, Dimension>,
    pub joins: Vec<DeclaredJoin>,
    pub queries: IndexMap<String, SavedQuery>,
}

/// Has either `table` and `expression`, or `formula`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Metric {
    pub description: Option<String>,
    pub synonyms: Vec<String>,
    pub table: String,
    pub expression: String,
    pub filter: Option<String>,
    /// The column that dates a row.
    pub time: Option<String>,
    pub formula: Option<Formula>,
}

impl Metric {
    /// The name in `time = "dimensions.NAME"`.
    pub fn time_dimension(&self) -> Option<&str> {
        self.time.as_deref()?.trim().strip_prefix("dimensions.")
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dimension {
    pub description: Option<String>,
    #[serde(default)]
    pub synonyms: Vec<String>,
    pub table: String,
    pub expression: String,
    /// The referring columns, or tables, that the way to it takes where there are several.
    #[serde(default, deserialize_with = "one_or_more")]
    pub via: Vec<String>,
}

/// Many rows of `from` refer to one of `to`. Each is `table.column`, or a list of them.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeclaredJoin {
    #[serde(deserialize_with = "one_or_more")]
    pub from: Vec<String>,
    #[serde(deserialize_with = "one_or_more")]
    pub to: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedQuery {
    pub description: String,
    /// OneOrMore its parameters as `:name`.
    pub sql: String,
    #[serde(default)]
    pub params: IndexMap<String, SavedParam>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedParam {
    #[serde(rename = "type")]
    pub kind: ParamKind,
    #[serde(default)]
    pub description: String,
    /// Without one, the parameter is required.
    pub default: Option<toml::Value>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ParamKind {
    String,
    Integer,
    Number,
    Boolean,
    Date,
}

fn one_or_more<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a name, or a list of names")]
    enum OneOrMore {
        One(String),
        More(Vec<String>),
    }
    let names = match OneOrMore::deserialize(deserializer)? {
        OneOrMore::One(name) => vec![name],
        OneOrMore::More(names) => names,
    };
    Ok(super::source::trimmed(names))
}

/// By name, in any letter case, or else by a synonym that only one has.
fn find<'a, T>(
    all: &'a IndexMap<String, T>,
    written: &str,
    synonyms: fn(&T) -> &[String],
) -> Option<(&'a str, &'a T)> {
    let is_it = |name: &String| name.trim().to_lowercase() == written.trim().to_lowercase();
    let mut by_synonym = all
        .iter()
        .filter(|(_, item)| synonyms(item).iter().any(is_it));
    let only_synonym = match (by_synonym.next(), by_synonym.next()) {
        (only, None) => only,
        _ => None,
    };
    let found = all.iter().find(|(name, _)| is_it(name)).or(only_synonym);
    found.map(|(name, item)| (name.as_str(), item))
}

impl MetricsFile {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&path.display().to_string(), &read_text(path)?)
    }

    pub fn parse(origin: &str, text: &str) -> Result<Self> {
        let file: Self = parse_toml(origin, text)?;
        file.check()
            .map_err(|cause| Error::setup(format!("{origin}: {cause}")))?;
        Ok(file)
    }

    pub fn metric(&self, written: &str) -> Option<(&str, &Metric)> {
        find(&self.metrics, written, |metric| &metric.synonyms)
    }

    pub fn dimension(&self, written: &str) -> Option<(&str, &Dimension)> {
        find(&self.dimensions, written, |dimension| &dimension.synonyms)
    }

    fn check(&self) -> Result<(), String> {
        let mut names = HashMap::new();
        for name in self.metrics.keys().chain(self.dimensions.keys()) {
            if let Some(other) = names.insert(name.trim().to_lowercase(), name) {
                return Err(format!(
                    "{other:?} and {name:?} are one name. Each metric and dimension needs its own."
                ));
            }
        }
        for (name, metric) in &self.metrics {
            let own = [
                !metric.table.trim().is_empty(),
                !metric.expression.trim().is_empty(),
            ];
            match &metric.formula {
                None if own == [true; 2] => {}
                Some(_)
                    if own == [false; 2] && metric.filter.is_none() && metric.time.is_none() => {}
                _ => {
                    return Err(format!(
                        "metrics.{name} needs either `table` and `expression`, or only a `formula`."
                    ));
                }
            }
            self.expand(metric, &mut vec![name], &mut 0)?;
        }
        if let Some(join) = self
            .joins
            .iter()
            .find(|join| join.from.is_empty() || join.from.len() != join.to.len())
        {
            return Err(format!(
                "the join from {:?} needs as many columns in `to`.",
                join.from
            ));
        }
        let is_tool_name = |name: &str| {
            (1..=64).contains(&name.len())
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        };
        match self.queries.keys().find(|name| !is_tool_name(name)) {
            Some(name) => Err(format!(
                "queries.{name} is a tool's name, which clients limit to 64 of A-Z, a-z, 0-9, _ and -."
            )),
            None => Ok(()),
        }
    }

    /// Walks a formula to the metrics that have a table, along `trail`.
    fn expand<'a>(
        &'a self,
        metric: &'a Metric,
        trail: &mut Vec<&'a str>,
        size: &mut usize,
    ) -> Result<(), String> {
        let (first, last) = (trail[0], trail[trail.len() - 1]);
        let Some(formula) = &metric.formula else {
            return Ok(());
        };
        if formula.term.metrics().is_empty() {
            return Err(format!("the formula of {last} names no metric."));
        }
        for written in formula.term.metrics() {
            let unknown =
                || format!("the formula of {last} names {written:?}, which is no metric.");
            let (name, used) = self.metric(written).ok_or_else(unknown)?;
            if trail.contains(&name) {
                return Err(format!(
                    "formulas go in a circle: {} → {name}.",
                    trail.join(" → ")
                ));
            }
            *size += 1;
            if *size > LARGEST_EXPANSION || trail.len() > DEEPEST_FORMULA {
                return Err(format!(
                    "{first} is over the limit of {LARGEST_EXPANSION} terms, {DEEPEST_FORMULA} formulas deep."
                ));
            }
            trail.push(name);
            self.expand(used, trail, size)?;
            trail.pop();
        }
        Ok(())
    }
}

impl SavedQuery {
    /// The parameter that a marker names, in any letter case.
    pub fn param(&self, marker: &str) -> Result<(&String, &SavedParam)> {
        self.params.iter().find(|(name, _)| name.eq_ignore_ascii_case(marker)).ok_or_else(|| {
            Error::setup(format!(
                "The saved query has the marker {marker:?}. Write each as :name, and declare it in `params`."
            ))
        })
    }
}

impl ParamKind {
    /// A value of this kind, for checking a query.
    pub fn example(self) -> Value {
        match self {
            Self::String => Value::Text("0".into()),
            Self::Integer | Self::Number => Value::Int(1),
            Self::Boolean => Value::Bool(true),
            Self::Date => Value::Text("2000-01-01".into()),
        }
    }
}
