//! What a caller asks of the metrics, and its conditions as SQL.

use jiff::civil::{Date, DateTime};
use jiff::{Span, ToSpan};

use crate::model::{Error, Result, Value};

pub const GRAINS: [&str; 5] = ["day", "week", "month", "quarter", "year"];
pub const OPERATORS: [&str; 12] = [
    "=",
    "!=",
    ">",
    ">=",
    "<",
    "<=",
    "in",
    "not in",
    "like",
    "between",
    "is null",
    "is not null",
];

#[derive(Debug, Default)]
pub struct Request {
    pub metrics: Vec<String>,
    pub dimensions: Vec<String>,
    pub grain: Option<String>,
    /// Each a year, quarter, month, day or moment; both ends are included.
    pub from: Option<String>,
    pub to: Option<String>,
    pub filters: Vec<Filter>,
    /// Each `name`, `name desc` or `-name`.
    pub order_by: Vec<String>,
    pub limit: Option<usize>,
}

/// A condition on a dimension or a metric.
#[derive(Debug)]
pub struct Filter {
    pub name: String,
    pub operator: String,
    pub values: Vec<Value>,
}

impl Request {
    /// The first day of the period that `time` falls in, if a grain is asked for.
    pub(super) fn period(&self, time: &str) -> Result<Option<String>> {
        let Some(written) = &self.grain else {
            return Ok(None);
        };
        let unknown = || {
            Error::input(format!(
                "There is no grain {written:?}. Use {}.",
                GRAINS.join(", ")
            ))
        };
        let grain = GRAINS
            .iter()
            .find(|grain| grain.eq_ignore_ascii_case(written.trim()))
            .ok_or_else(unknown)?;
        Ok(Some(format!("CAST(DATE_TRUNC('{grain}', {time}) AS DATE)")))
    }

    /// The bounds are written from parsed dates, never from the caller's text.
    pub(super) fn time_conditions(&self, time: &str) -> Result<Vec<String>> {
        let read = |name: &str, written: &Option<String>| {
            let wrong = || {
                Error::input(format!(
                    "`{name}` must be a date such as 2024-03-31, or 2024-03, 2024-Q1 or 2024."
                ))
            };
            written
                .as_deref()
                .map(|text| period_bounds(text.trim()).ok_or_else(wrong))
                .transpose()
        };
        let (from, to) = (read("from", &self.from)?, read("to", &self.to)?);
        if from
            .zip(to)
            .is_some_and(|((start, _), (_, end))| start >= end)
        {
            return Err(Error::input("`from` is after `to`."));
        }
        let bound = |sign: &str, moment: DateTime| {
            if moment.time() == jiff::civil::Time::midnight() {
                format!("{time} {sign} DATE '{}'", moment.date())
            } else {
                format!(
                    "{time} {sign} TIMESTAMP '{} {}'",
                    moment.date(),
                    moment.time()
                )
            }
        };
        Ok(from
            .map(|(start, _)| bound(">=", start))
            .into_iter()
            .chain(to.map(|(_, end)| bound("<", end)))
            .collect())
    }
}

/// Where a written time starts, and where the next starts.
fn period_bounds(text: &str) -> Option<(DateTime, DateTime)> {
    let first_of = |year: &str, month: i8| {
        if year.len() != 4 {
            return None;
        }
        Date::new(year.parse().ok()?, month, 1).ok()
    };
    let (start, length): (DateTime, Span) =
        match text.to_uppercase().split(['-', '/']).collect::<Vec<_>>()[..] {
            [year] if year.len() == 4 => (first_of(year, 1)?.into(), 1.year()),
            [year, quarter @ ("Q1" | "Q2" | "Q3" | "Q4")] => (
                first_of(year, quarter[1..].parse::<i8>().ok()? * 3 - 2)?.into(),
                3.months(),
            ),
            [year, month] => (first_of(year, month.parse().ok()?)?.into(), 1.month()),
            _ if text.contains(':') => (text.parse().ok()?, 1.second()),
            _ => (text.replace('/', "-").parse::<Date>().ok()?.into(), 1.day()),
        };
    Some((start, start.checked_add(length).ok()?))
}

impl Filter {
    fn sign(&self) -> String {
        let operator = self.operator.trim().to_lowercase().replace('_', " ");
        let sign = match operator.as_str() {
            "=" | "==" | "eq" | "in" | "is" => "in",
            "!=" | "<>" | "ne" | "neq" | "not in" | "is not" => "not in",
            "gt" => ">",
            "gte" | "ge" => ">=",
            "lt" => "<",
            "lte" | "le" => "<=",
            other => other,
        };
        sign.to_owned()
    }

    /// NULL is a value like any other here: `!=` keeps it.
    pub(super) fn keeps_null(&self) -> bool {
        let has_null = self.values.contains(&Value::Null);
        matches!(
            (self.sign().as_str(), has_null),
            ("is null", _) | ("in", true) | ("not in", false)
        )
    }

    /// `bind` takes a value and gives its marker.
    pub(super) fn condition(
        &self,
        subject: &str,
        mut bind: impl FnMut(&Value) -> String,
    ) -> Result<String> {
        let (sign, has_null) = (self.sign(), self.values.contains(&Value::Null));
        let markers: Vec<_> = self
            .values
            .iter()
            .filter(|value| **value != Value::Null)
            .map(&mut bind)
            .collect();
        Ok(match (sign.as_str(), markers.as_slice(), has_null) {
            ("is null", [], _) | ("in", [], true) => format!("{subject} IS NULL"),
            ("is not null", [], _) | ("not in", [], true) => format!("{subject} IS NOT NULL"),
            ("in", [_, ..], false) | ("not in", [_, ..], true) => {
                format!("{subject} {} ({})", sign.to_uppercase(), markers.join(", "))
            }
            ("in" | "not in", [_, ..], _) => {
                format!(
                    "({subject} {} ({}) OR {subject} IS NULL)",
                    sign.to_uppercase(),
                    markers.join(", ")
                )
            }
            (">" | ">=" | "<" | "<=" | "like", [one], false) => {
                format!("{subject} {} {one}", sign.to_uppercase())
            }
            ("between", [low, high], false) => format!("{subject} BETWEEN {low} AND {high}"),
            _ => {
                return Err(Error::input(format!(
                    "The filter on {} has the operator {:?} with {} value(s). Use one of {}, \
                     with the values that it takes.",
                    self.name,
                    self.operator,
                    self.values.len(),
                    OPERATORS.join(", ")
                )));
            }
        })
    }
}
