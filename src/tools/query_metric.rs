//! `query_metric`: metrics by the business's own definition.

use serde_json::{Value as Json, json};

use super::arguments::bound_value;
use super::budget::unless_empty;
use super::rows::{Format, RowWriter};
use super::{Arguments, Context, Offer, Param, Reply, Tool};
use crate::metrics::{Compiled, Filter, GRAINS, OPERATORS, Request, compile};
use crate::model::{Error, Result};
use crate::source::Query;

/// Each argument, and what models write in its place.
const NEAR_MISSES: [(&str, &str); 6] = [
    ("orderBy", "order sort sortBy"),
    ("filters", "filter where conditions having"),
    ("dimensions", "dimension groupBy by"),
    ("grain", "granularity timeGrain interval"),
    (
        "from",
        "start startDate startTime fromDate dateFrom since dateRange timeRange period",
    ),
    ("to", "end endDate endTime toDate dateTo until"),
];

pub struct QueryMetric;

impl Tool for QueryMetric {
    fn name(&self) -> &str {
        "query_metric"
    }

    fn description(&self, _: &Offer) -> String {
        "Compute defined metrics (see list_metrics), by dimensions and time. Prefer it to your own SQL where one fits."
            .into()
    }

    fn params(&self, _: &Offer) -> Vec<Param> {
        params(true)
    }

    fn is_offered(&self, offer: &Offer) -> bool {
        offer.has_metrics()
    }

    fn reply(&self, context: &Context) -> Result<Reply> {
        let source = context.source()?;
        let compiled = compile_arguments(context)?;
        let mut limits = context.limits()?;
        // In a small answer the rows matter more than the SQL.
        let shows_sql = compiled.sql.len() < limits.bytes / 4;
        limits.bytes -= if shows_sql {
            compiled.sql.len() * 3 / 2
        } else {
            0
        };
        let mut writer = RowWriter::new(
            Format::named(context.arguments.text("format")?.as_deref())?,
            limits,
            None,
        );
        let query = Query {
            text: &compiled.sql,
            params: &compiled.params,
            fetch: writer.fetch(),
            generated: true,
            ..Query::default()
        };
        let mut outcome = source.query(&context.work, &query, &mut writer)?;
        outcome.warnings.extend(compiled.warnings);
        let sql = outcome.rewritten.take().unwrap_or(compiled.sql);
        Ok(writer.finish(
            outcome,
            if shows_sql {
                json!({ "sql": sql, "params": unless_empty(compiled.params) })
            } else {
                Json::Null
            },
        ))
    }
}

pub(super) fn params(needs_metrics: bool) -> Vec<Param> {
    let metrics = Param::list("metrics", "");
    let filter = json!({ "type": "object", "required": ["dimension"], "properties": {
            "dimension": { "type": "string" },
            "op": { "type": "string", "enum": OPERATORS },
            "values": { "type": "array", "items": { "type": "string" } },
        } });
    vec![
        if needs_metrics {
            metrics.required()
        } else {
            metrics
        },
        Param::list("dimensions", ""),
        Param::text("grain", "").with("enum", GRAINS),
        Param::text("from", "2024-03-01, 2024-03, 2024-Q1 or 2024"),
        Param::text("to", "Included"),
        Param::list("filters", "").with("items", filter),
        Param::text("orderBy", "Such as: revenue desc"),
        Param::number("limit", ""),
    ]
}

/// A dropped filter or dimension would give a wrong figure that looks right.
fn refuse_near_misses(arguments: &Arguments) -> Result<()> {
    let mut misses = NEAR_MISSES
        .iter()
        .flat_map(|(meant, others)| others.split(' ').map(move |given| (given, *meant)));
    match misses.find(|(given, _)| arguments.has(given)) {
        Some((given, meant)) => Err(Error::input(format!(
            "There is no argument `{given}`. Did you mean `{meant}`? Nothing was run."
        ))),
        None => Ok(()),
    }
}

pub(super) fn compile_arguments(context: &Context) -> Result<Compiled> {
    compile(
        context.source()?,
        &context.work.call,
        &request(&context.arguments)?,
    )
}

fn request(arguments: &Arguments) -> Result<Request> {
    refuse_near_misses(arguments)?;
    Ok(Request {
        metrics: arguments.names("metrics")?,
        dimensions: arguments.names("dimensions")?,
        grain: arguments.text("grain")?,
        from: arguments.text("from")?,
        to: arguments.text("to")?,
        filters: filters(arguments.get("filters").unwrap_or(&Json::Null))?,
        order_by: arguments.names("orderBy")?,
        limit: arguments.number("limit")?.filter(|limit| *limit > 0),
    })
}

/// Takes `[{dimension, op, values}]`, and also `{dimension: value or values}` and either as JSON text.
fn filters(given: &Json) -> Result<Vec<Filter>> {
    let wrong = || {
        Error::input(
            r#"Give `filters` as [{"dimension": "city", "op": "in", "values": ["北京"]}]."#,
        )
    };
    let filter = |name: &str, operator: &str, values: Option<&Json>| {
        let values = values.map_or(&[][..], |values| {
            values
                .as_array()
                .map_or(std::slice::from_ref(values), Vec::as_slice)
        });
        let value = |value: &Json| {
            if value.is_object() || value.is_array() {
                Err(wrong())
            } else {
                bound_value(value)
            }
        };
        Ok(Filter {
            name: name.to_owned(),
            operator: operator.to_owned(),
            values: values.iter().map(value).collect::<Result<_>>()?,
        })
    };
    match given {
        Json::Null => Ok(Vec::new()),
        Json::String(text) => filters(
            &serde_json::from_str::<Json>(text)
                .ok()
                .filter(|json| !json.is_string())
                .ok_or_else(wrong)?,
        ),
        Json::Array(items) => Ok(items
            .iter()
            .map(filters)
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect()),
        Json::Object(fields) => {
            let field = |names: &[&str]| names.iter().find_map(|name| fields.get(*name));
            let (operator, values) = (field(&["op", "operator"]), field(&["values", "value"]));
            let name = field(&["dimension", "metric", "field", "name"]).and_then(Json::as_str);
            let is_spelled_out = operator.or(values).is_some();
            match if is_spelled_out { name } else { None } {
                // Such as an operator under another key, which would leave `=`.
                Some(_)
                    if operator.is_none()
                        && fields.values().filter(|value| !value.is_null()).count() > 2 =>
                {
                    Err(wrong())
                }
                Some(name) => Ok(vec![filter(
                    name,
                    operator.and_then(Json::as_str).unwrap_or("="),
                    values,
                )?]),
                None => fields
                    .iter()
                    .map(|(name, values)| filter(name, "=", Some(values)))
                    .collect(),
            }
        }
        _ => Err(wrong()),
    }
}
