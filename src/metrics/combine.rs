//! Aggregates each table's metrics apart, brings the groups together, and then applies formulas,
//! filters and order.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::fact::{Joiner, Use, bind, clause, enclosed};
use super::paths::{Hop, Paths};
use super::{Filter, GRAINS, Request};
use crate::config::{Dimension, Metric, MetricsFile, Term};
use crate::language::sql::{quote_name, with_true_division};
use crate::model::{Error, Result, TableName, Value};
use crate::pool::Call;
use crate::source::{Source, Tables, nearest};

/// The label of the column that a grain adds.
const PERIOD: &str = "period";
const MAX_NAMES_LISTED: usize = 30;

pub struct Compiled {
    pub sql: String,
    pub params: Vec<Value>,
    /// How many of the result's columns, the first ones, are dimensions.
    pub dimensions: usize,
    pub warnings: Vec<String>,
}

struct Compiler<'a> {
    source: &'a Arc<Source>,
    call: &'a Call,
    tables: &'a Tables<'a>,
    file: &'a MetricsFile,
    request: &'a Request,
    paths: Option<Paths<'a>>,
    /// The metrics with a table that the request needs. Each is the column `m` and its position.
    measures: IndexMap<&'a str, &'a Metric>,
    /// The dimensions to group by, and then those to filter on.
    dimensions: Vec<(&'a str, &'a Dimension, Option<&'a Filter>)>,
    params: Vec<Value>,
    warnings: IndexSet<String>,
}

pub fn compile(source: &Arc<Source>, call: &Call, request: &Request) -> Result<Compiled> {
    let tables = source.tables(call)?;
    let compiler = Compiler {
        source,
        call,
        tables: &tables,
        file: &source.settings.metrics,
        request,
        paths: None,
        measures: IndexMap::new(),
        dimensions: Vec::new(),
        params: Vec::new(),
        warnings: IndexSet::new(),
    };
    compiler.statement()
}

fn unknown<'n>(
    kind: &str,
    written: &str,
    names: impl Iterator<Item = &'n String> + Clone,
) -> Error {
    let mut known = nearest(
        written,
        names.clone().map(|name| (name.as_str(), name.as_str())),
    );
    known.extend(names.map(String::as_str).take(MAX_NAMES_LISTED));
    let known: Vec<_> = IndexSet::<_>::from_iter(known).into_iter().collect();
    let is_grain = GRAINS
        .iter()
        .any(|grain| grain.eq_ignore_ascii_case(written.trim()));
    let by_time = if is_grain {
        " To split by time, set `grain`; to filter by it, `from` and `to`."
    } else {
        ""
    };
    Error::input(format!(
        "There is no {kind} {written:?}. Use one of: {}. list_metrics describes them.{by_time}",
        known.join(", ")
    ))
}

impl<'a> Compiler<'a> {
    fn statement(mut self) -> Result<Compiled> {
        let (file, request) = (self.file, self.request);
        // Each result column's label and value.
        let mut columns = IndexMap::<&str, String>::new();
        if request.grain.is_some() {
            columns.insert(PERIOD, "t.d0".to_owned());
        }
        for written in &request.dimensions {
            let (name, dimension) = file
                .dimension(written)
                .ok_or_else(|| unknown("dimension", written, file.dimensions.keys()))?;
            if name == PERIOD && request.grain.is_some() {
                return Err(Error::input(
                    "The dimension `period` has the name of the grain's column. Ask for one of \
                     them.",
                ));
            }
            if !columns.contains_key(name) {
                columns.insert(name, format!("t.d{}", columns.len()));
                self.dimensions.push((name, dimension, None));
            }
        }
        let keys = columns.len();
        for written in &request.metrics {
            let (name, value) = self.metric(written)?;
            columns.insert(name, value);
        }
        if columns.len() == keys {
            return Err(unknown("metric", "", file.metrics.keys()));
        }
        let mut conditions = Vec::new();
        for filter in &request.filters {
            match (file.dimension(&filter.name), file.metric(&filter.name)) {
                (Some((name, dimension)), _) => {
                    self.dimensions.push((name, dimension, Some(filter)))
                }
                (None, Some(_)) => {
                    let (_, subject) = self.metric(&filter.name)?;
                    let number = |value: &Value| {
                        format!(
                            "CAST({} AS DOUBLE PRECISION)",
                            bind(&mut self.params, value)
                        )
                    };
                    conditions.push(filter.condition(&subject, number)?);
                }
                _ => {
                    return Err(unknown(
                        "dimension or metric",
                        &filter.name,
                        file.dimensions.keys().chain(file.metrics.keys()),
                    ));
                }
            }
        }
        let order = self.order(&columns, keys)?;
        let syntax = &self.tables.settled.profile.syntax;
        let selected: Vec<_> = columns
            .iter()
            .map(|(name, value)| format!("{value} AS {}", quote_name(syntax, name)))
            .collect();
        let sql = format!(
            "SELECT {} FROM ({}) t{}{}{}",
            selected.join(", "),
            self.groups(keys)?,
            clause("WHERE", &conditions, " AND "),
            clause("ORDER BY", &order, ", "),
            request
                .limit
                .map(|limit| format!(" LIMIT {limit}"))
                .unwrap_or_default(),
        );
        Ok(Compiled {
            sql,
            params: self.params,
            dimensions: keys,
            warnings: self.warnings.into_iter().collect(),
        })
    }

    /// A metric's own name, and its value in terms of the measures.
    fn metric(&mut self, written: &str) -> Result<(&'a str, String)> {
        let (name, metric) = self
            .file
            .metric(written)
            .ok_or_else(|| unknown("metric", written, self.file.metrics.keys()))?;
        if let Some(formula) = &metric.formula {
            return Ok((name, self.term(&formula.term)?));
        }
        let column = format!("t.m{}", self.measures.insert_full(name, metric).0);
        // A group that only another table has was counted here zero times.
        Ok((
            name,
            if is_call_of("count", metric) {
                format!("COALESCE({column}, 0)")
            } else {
                column
            },
        ))
    }

    fn term(&mut self, term: &Term) -> Result<String> {
        Ok(match term {
            Term::Metric(name) => self.metric(name)?.1,
            Term::Number(digits) => digits.clone(),
            Term::Operation('/', sides) => {
                format!(
                    "(CAST({} AS DOUBLE PRECISION) / NULLIF({}, 0))",
                    self.term(&sides[0])?,
                    self.term(&sides[1])?
                )
            }
            Term::Operation('*', sides) => {
                format!("({} * {})", self.term(&sides[0])?, self.term(&sides[1])?)
            }
            Term::Operation(sign, sides) => format!(
                "({} {sign} {})",
                self.addend(&sides[0])?,
                self.addend(&sides[1])?
            ),
            Term::Call(name, arguments) => {
                let mut values = arguments
                    .iter()
                    .map(|argument| self.term(argument))
                    .collect::<Result<Vec<_>>>()?;
                // Not every engine rounds a float to a number of places.
                if let ("ROUND", [number, _]) = (name.as_str(), values.as_mut_slice()) {
                    *number = format!("CAST({number} AS DECIMAL(31, 10))");
                }
                format!("{name}({})", values.join(", "))
            }
        })
    }

    /// A sum of no rows is NULL, which must not wipe out `revenue - refunds`.
    fn addend(&mut self, term: &Term) -> Result<String> {
        let value = self.term(term)?;
        let is_sum = matches!(term, Term::Metric(name) if self.file.metric(name).is_some_and(|(_, metric)| is_call_of("sum", metric)));
        Ok(if is_sum {
            format!("COALESCE({value}, 0)")
        } else {
            value
        })
    }

    /// As asked, or else by time or by the first metric; then by every dimension, so that a limit
    /// cuts the same rows each time.
    fn order(&mut self, columns: &IndexMap<&str, String>, keys: usize) -> Result<Vec<String>> {
        let mut order = IndexMap::new();
        for written in &self.request.order_by {
            let (name, descending) = match (written.strip_prefix('-'), written.rsplit_once(' ')) {
                (Some(name), _) => (name, true),
                (_, Some((name, way))) if way.eq_ignore_ascii_case("desc") => (name, true),
                (_, Some((name, way))) if way.eq_ignore_ascii_case("asc") => (name, false),
                _ => (written.as_str(), false),
            };
            let shown = self
                .file
                .dimension(name)
                .map_or(name.trim(), |(own, _)| own);
            let value = match columns.get(shown) {
                Some(value) => value.clone(),
                None if self.file.metric(name).is_some() => self.metric(name)?.1,
                None => {
                    let labels: Vec<_> = columns.keys().copied().collect();
                    return Err(Error::input(format!(
                        "Cannot order by {name:?}. Use one of: {}.",
                        labels.join(", ")
                    )));
                }
            };
            order.entry(value).or_insert(descending);
        }
        if order.is_empty() && self.request.grain.is_none() {
            order.insert(columns[keys].clone(), true);
        }
        // With no dimension there is one row.
        if keys == 0 {
            return Ok(Vec::new());
        }
        for value in columns.values().take(keys) {
            order.entry(value.clone()).or_insert(false);
        }
        let written = |(value, descending)| {
            format!(
                "{value}{} NULLS LAST",
                if descending { " DESC" } else { "" }
            )
        };
        Ok(order.into_iter().map(written).collect())
    }

    /// One row for each group, with the columns `d0`… and `m0`…. UNION and GROUP BY take NULLs for
    /// equal, as no join does.
    fn groups(&mut self, keys: usize) -> Result<String> {
        let mut facts = IndexMap::<_, Vec<usize>>::new();
        for (position, metric) in self.measures.values().enumerate() {
            let table = self.tables.resolve(&metric.table)?.name;
            facts
                .entry((table, metric.filter.as_deref(), metric.time.as_deref()))
                .or_default()
                .push(position);
        }
        let key_names: Vec<_> = (0..keys).map(|position| format!("d{position}")).collect();
        let (mut whole, mut so_far) = (String::new(), Vec::new());
        for ((table, ..), own) in &facts {
            let next = self.aggregate(table, own)?;
            if so_far.is_empty() {
                (whole, so_far) = (next, own.clone());
                continue;
            }
            // Two branches at a time, so that each NULL meets a column that gives it a type.
            let branch = |inner: &str, present: &[usize], alias: &str| {
                let cell = |m: &usize| {
                    if present.contains(m) {
                        format!("m{m}")
                    } else {
                        format!("NULL AS m{m}")
                    }
                };
                let cells: Vec<_> = key_names
                    .iter()
                    .cloned()
                    .chain(so_far.iter().chain(own).map(cell))
                    .collect();
                format!("SELECT {} FROM ({inner}) {alias}", cells.join(", "))
            };
            whole = format!(
                "{} UNION ALL {}",
                branch(&whole, &so_far, "a"),
                branch(&next, own, "b")
            );
            so_far.extend(own);
        }
        if facts.len() == 1 {
            return Ok(whole);
        }
        let cells: Vec<_> = key_names
            .iter()
            .cloned()
            .chain(so_far.iter().map(|m| format!("MAX(m{m}) AS m{m}")))
            .collect();
        Ok(format!(
            "SELECT {} FROM ({whole}) u{}",
            cells.join(", "),
            clause("GROUP BY", &key_names, ", ")
        ))
    }

    /// The measures at these positions, which share a table, a filter and a time.
    fn aggregate(&mut self, table: &TableName, own: &[usize]) -> Result<String> {
        let (request, metric) = (self.request, self.measures[own[0]]);
        let mut uses = Vec::new();
        for (name, dimension, filter) in self.dimensions.clone() {
            let path = self.path(table, name, dimension, filter.is_none())?;
            uses.push(Use {
                path,
                expression: &dimension.expression,
                filter,
            });
        }
        let is_timed = request.grain.is_some() || request.from.is_some() || request.to.is_some();
        if is_timed {
            uses.push(self.time(table, own[0])?);
        }
        let mut joiner = Joiner {
            tables: self.tables,
            uses: &uses,
            params: &mut self.params,
            joins_made: 0,
        };
        let mut joined = joiner.join(table, &[])?;
        let (mut keys, mut conditions) = (
            Vec::new(),
            Vec::from_iter(metric.filter.as_deref().map(enclosed)),
        );
        if is_timed && let Some((_, time)) = joined.values.pop() {
            keys.extend(request.period(&time)?);
            conditions.extend(request.time_conditions(&time)?);
        }
        conditions.extend(joiner.take_filters(&mut joined)?);
        keys.extend(joined.values.into_iter().map(|(_, value)| value));

        let mut cells: Vec<_> = keys
            .iter()
            .zip(0..)
            .map(|(key, position)| format!("{key} AS d{position}"))
            .collect();
        for position in own {
            let expression = with_true_division(
                &self.tables.settled.profile.syntax,
                &self.measures[*position].expression,
            )?;
            cells.push(format!("{} AS m{position}", enclosed(&expression)));
        }
        let (filtered, grouped) = (
            clause("WHERE", &conditions, " AND "),
            clause("GROUP BY", &keys, ", "),
        );
        Ok(format!(
            "SELECT {} FROM {}{filtered}{grouped}",
            cells.join(", "),
            joined.from
        ))
    }

    /// What dates a measure's rows: an expression of its own table, or a dimension.
    fn time(&mut self, table: &TableName, measure: usize) -> Result<Use<'a>> {
        let (file, metric) = (self.file, self.measures[measure]);
        let name = self
            .measures
            .get_index(measure)
            .map(|(name, _)| *name)
            .unwrap_or_default();
        let Some(written) = metric.time_dimension() else {
            let expression = metric.time.as_deref().ok_or_else(|| {
                Error::input(format!(
                    "The metric {name} has no `time` in the metrics file, so it takes no grain, \
                     from or to."
                ))
            })?;
            return Ok(Use {
                path: Vec::new(),
                expression,
                filter: None,
            });
        };
        let (own, dimension) = file
            .dimension(written)
            .ok_or_else(|| unknown("dimension", written, file.dimensions.keys()))?;
        let path = self.path(table, own, dimension, false)?;
        if path.iter().any(|hop| hop.fans_out) {
            return Err(Error::input(format!(
                "A row of {} can have several values of {own}, so that cannot be the `time` of \
                 {name}. Change it in the metrics file.",
                self.tables.show(table)
            )));
        }
        Ok(Use {
            path,
            expression: &dimension.expression,
            filter: None,
        })
    }

    fn path(
        &mut self,
        from: &TableName,
        name: &str,
        dimension: &Dimension,
        groups: bool,
    ) -> Result<Vec<Hop>> {
        let to = self.tables.resolve(&dimension.table)?.name;
        if to == *from && dimension.via.is_empty() {
            return Ok(Vec::new());
        }
        let paths = match &mut self.paths {
            Some(paths) => paths,
            none => none.insert(Paths::new(
                self.tables,
                self.source.search_index(self.call)?,
            )?),
        };
        let path = paths.find(from, name, dimension, &to)?;
        let guessed = path.iter().filter(|hop| hop.is_inferred);
        self.warnings.extend(
            guessed.map(|hop| format!("The join {} is inferred from names.", hop.condition)),
        );
        if groups && path.iter().any(|hop| hop.fans_out) {
            self.warnings.insert(format!(
                "A row of {} can have several values of {name}. It counts once under each, so do \
                 not add the groups up.",
                self.tables.show(from)
            ));
        }
        Ok(path)
    }
}

fn is_call_of(function: &str, metric: &Metric) -> bool {
    let call = metric
        .expression
        .split_once('(')
        .filter(|(name, _)| name.trim().eq_ignore_ascii_case(function));
    // The first parenthesis must be the one that the expression ends with.
    call.is_some_and(|(_, rest)| {
        let mut depth = 1;
        let closes = |character| {
            depth += i32::from(character == '(') - i32::from(character == ')');
            depth == 0
        };
        rest.find(closes) == rest.trim_end().len().checked_sub(1)
    })
}
