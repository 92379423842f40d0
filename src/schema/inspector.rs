//! Walks one of a profile's `[inspect.NAME]` chains until a step works.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;

use super::create_table;
use super::record::{Collector, Discard, RecordSink};
use crate::bridge::{CatalogPart, Fetch, RowSink, Rows};
use crate::language::{Blanks, Runnable};
use crate::model::{Column, Error, ErrorKind, Result, TableName, Value, ValueKind};
use crate::pool::{Access, Call, Lease, Pool, Settled};
use crate::profile::Profile;
use crate::profile::metadata::{Step, StepKind};

pub(super) const TABLES: &str = "tables";
pub(super) const COLUMNS: &str = "columns";
pub(super) const KEYS: &str = "keys";
pub(super) const INDEXES: &str = "indexes";
pub(super) const FOREIGN_KEYS: &str = "foreign_keys";
pub(super) const COMMON_VALUES: &str = "common_values";
pub(super) const SYNONYMS: &str = "synonyms";
pub(super) const DETAILS: &str = "details";

/// The chains for which drivers have a metadata call, and the labels that anydb needs of each.
pub(super) const DRIVER_CHAINS: [(&str, CatalogPart, &[&str]); 5] = [
    (TABLES, CatalogPart::Tables, &["table_name"]),
    (COLUMNS, CatalogPart::Columns, &["column_name"]),
    (KEYS, CatalogPart::Keys, &["column_name"]),
    (
        INDEXES,
        CatalogPart::Indexes,
        &["index_name", "column_name"],
    ),
    (
        FOREIGN_KEYS,
        CatalogPart::ForeignKeys,
        &["column_name", "referenced_table"],
    ),
];

/// Which tables a read is about.
#[derive(Clone, Copy)]
pub(super) enum Wanted<'a> {
    Everything,
    /// Rows of other tables may come too.
    These(&'a [&'a TableName]),
}

/// What earlier reads showed about the steps, by chain and position.
#[derive(Default)]
pub(super) struct Experience {
    /// Failed where a later step worked, so they are tried last.
    pub failed: HashSet<(String, usize)>,
    /// Gave rows once, so their silence is believed.
    proven: HashSet<(String, usize)>,
    given_up: HashSet<String>,
}

/// How one step fared, for `doctor`.
pub struct StepReport {
    pub part: CatalogPart,
    pub kind: StepKind,
    pub rows: Result<usize>,
}

pub(super) struct Inspector<'a> {
    lease: Lease,
    settled: Arc<Settled>,
    call: &'a Call,
    experience: &'a Mutex<Experience>,
    /// What could not be read.
    pub warnings: Vec<String>,
    /// What could not be read of one table alone.
    pub table_warnings: Vec<(TableName, String)>,
}

impl<'a> Inspector<'a> {
    /// Runs `work` through the session's slot, and again if its connection had gone stale.
    pub fn with<T>(
        pool: &Arc<Pool>,
        call: &'a Call,
        experience: &'a Mutex<Experience>,
        work: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<T> {
        loop {
            let lease = pool.acquire(call, Access::Catalog)?;
            let mut inspector = Self {
                settled: lease.settled().clone(),
                lease,
                call,
                experience,
                warnings: Vec::new(),
                table_warnings: Vec::new(),
            };
            match inspector
                .lease
                .begin_own_read()
                .and_then(|()| work(&mut inspector))
            {
                Err(error)
                    if error.kind == ErrorKind::Connection && inspector.lease.is_reused() => {}
                result => {
                    call.finish_later(inspector.lease);
                    return result;
                }
            }
        }
    }

    pub fn has_chain(&self, chain: &str) -> bool {
        !steps(&self.settled.profile, chain).is_empty()
    }

    /// For a chain that is only a short cut, and so is not tried again once it has failed.
    pub fn has_working_chain(&self, chain: &str) -> bool {
        self.has_chain(chain) && !self.experience.lock().given_up.contains(chain)
    }

    pub fn give_up(&self, chain: &str) {
        self.experience.lock().given_up.insert(chain.to_owned());
    }

    pub fn warnings_about(&self, table: &TableName) -> Vec<String> {
        let own = self.table_warnings.iter().filter(|(name, _)| name == table);
        self.warnings
            .iter()
            .chain(own.map(|(_, warning)| warning))
            .cloned()
            .collect()
    }

    /// Fills `collector` from the first step that works. Fails only if every step does.
    pub fn read(
        &mut self,
        chain: &str,
        wanted: Wanted<'_>,
        collector: &mut dyn Collector,
    ) -> Result<()> {
        let profile = self.settled.profile.clone();
        let mut order = steps(&profile, chain);
        let experience = self.experience.lock();
        order.sort_by_key(|(position, _)| {
            experience.failed.contains(&(chain.to_owned(), *position))
        });
        drop(experience);
        let mut failures: Vec<(usize, Error)> = Vec::new();
        let mut silent = false;
        for (position, step) in order {
            // Every table has columns, and an account may be shown an empty catalog in place of an error.
            let believed = match chain {
                TABLES => self
                    .experience
                    .lock()
                    .proven
                    .contains(&(chain.to_owned(), position)),
                COLUMNS => false,
                _ => true,
            };
            match self.run(chain, step, wanted, collector) {
                Ok(0) if !believed => silent = true,
                Ok(rows) => {
                    let mut experience = self.experience.lock();
                    experience.failed.extend(
                        failures
                            .iter()
                            .map(|(position, _)| (chain.to_owned(), *position)),
                    );
                    if rows > 0 {
                        experience.proven.insert((chain.to_owned(), position));
                    }
                    self.warnings.extend(step.lacks.iter().map(|lacks| {
                        format!("Could not be read with this account or driver: {lacks}.")
                    }));
                    return Ok(());
                }
                Err(error) if error.ends_call() => return Err(error),
                Err(error) => {
                    tracing::debug!(
                        "a {:?} step for {} failed: {error}",
                        step.kind,
                        title(&profile, chain)
                    );
                    collector.clear();
                    failures.push((position, error));
                }
            }
        }
        if silent && (chain == TABLES || failures.is_empty()) {
            return Ok(());
        }
        let cause = failures
            .first()
            .map_or("the profile has no step for them", |(_, error)| {
                error.cause().lines().next().unwrap_or_default()
            });
        Err(Error::new(
            ErrorKind::Database,
            format!("The {} could not be read: {cause}", title(&profile, chain)),
        ))
    }

    /// As `read`, for a chain without which the answer is still of use.
    pub fn read_or_warn(
        &mut self,
        chain: &str,
        wanted: Wanted<'_>,
        collector: &mut dyn Collector,
    ) -> Result<()> {
        match self.read(chain, wanted, collector) {
            Err(error) if !error.ends_call() => self.warnings.push(error.message),
            other => other?,
        }
        Ok(())
    }

    /// Runs every step of a chain, whether or not an earlier one worked, and counts its rows.
    pub fn try_each(&mut self, chain: &str, wanted: Wanted<'_>) -> Vec<(StepKind, Result<usize>)> {
        let profile = self.settled.profile.clone();
        let steps = steps(&profile, chain).into_iter();
        steps
            .map(|(_, step)| (step.kind, self.run(chain, step, wanted, &mut Discard)))
            .collect()
    }

    /// Runs a step once if it can cover all that is wanted, else once a schema, else once a table.
    fn run(
        &mut self,
        chain: &str,
        step: &Step,
        wanted: Wanted<'_>,
        collector: &mut dyn Collector,
    ) -> Result<usize> {
        let settled = self.settled.clone();
        let scope = |schema, table| Blanks {
            schema: Some(schema).filter(|schema: &&str| !schema.is_empty()),
            table,
            numbers: &[],
        };
        let levels = match wanted {
            Wanted::Everything => vec![
                vec![Blanks::default()],
                vec![scope(&settled.default_schema, None)],
            ],
            Wanted::These(tables) => {
                let schemas: BTreeSet<&str> =
                    tables.iter().map(|table| table.schema.as_str()).collect();
                let mut levels = Vec::new();
                if schemas.len() > 1 {
                    levels.push(vec![Blanks::default()]);
                }
                if tables.len() > 1 {
                    levels.push(schemas.iter().map(|schema| scope(schema, None)).collect());
                }
                let by_table = tables
                    .iter()
                    .map(|table| scope(&table.schema, Some(table.name.as_str())));
                levels.push(by_table.collect());
                levels
            }
        };
        let mut outcome = Err(needs_more());
        for scopes in levels {
            outcome = self.run_scopes(chain, step, &scopes, collector);
            if !matches!(&outcome, Err(error) if error.kind == ErrorKind::Unsupported) {
                break;
            }
        }
        outcome
    }

    /// One table that cannot be read, such as a broken view, does not fail the others.
    fn run_scopes(
        &mut self,
        chain: &str,
        step: &Step,
        scopes: &[Blanks<'_>],
        collector: &mut dyn Collector,
    ) -> Result<usize> {
        const FAILURES_BEFORE_GIVING_UP: usize = 10;
        let profile = self.settled.profile.clone();
        let (mut rows, mut failures) = (None, Vec::new());
        for scope in scopes {
            let error = match self.run_once(chain, step, *scope, collector) {
                Ok(taken) => {
                    *rows.get_or_insert(0) += taken;
                    continue;
                }
                Err(error) if error.ends_call() => return Err(error),
                Err(error) => error,
            };
            let is_unsupported = error.kind == ErrorKind::Unsupported;
            if !is_unsupported || error.sql_state.is_some() {
                // PostgreSQL takes no statement after an error until that is rolled back.
                self.lease.recover_own_read(&error)?;
            }
            if rows.is_none() && (is_unsupported || failures.len() == FAILURES_BEFORE_GIVING_UP) {
                return Err(error);
            }
            failures.push((scope, error));
        }
        if let (None, Some((_, error))) = (rows, failures.first()) {
            return Err(error.clone());
        }
        for (scope, error) in failures {
            let schema = scope.schema.unwrap_or_default();
            let (what, cause) = (title(&profile, chain), error.cause());
            match scope.table {
                Some(table) => self.table_warnings.push((
                    TableName::new(schema, table),
                    format!("The {what} could not be read: {cause}"),
                )),
                None => self
                    .warnings
                    .push(format!("The {what} in {schema} could not be read: {cause}")),
            }
        }
        Ok(rows.unwrap_or(0))
    }

    fn run_once(
        &mut self,
        chain: &str,
        step: &Step,
        scope: Blanks<'_>,
        collector: &mut dyn Collector,
    ) -> Result<usize> {
        let Settled {
            profile,
            default_schema,
            ..
        } = self.settled.as_ref();
        let driver_chain = DRIVER_CHAINS.iter().find(|(name, ..)| *name == chain);
        let part = || match driver_chain {
            Some((_, part, _)) => Ok(*part),
            None => Err(Error::setup("this chain takes only steps that are queries")),
        };
        let mut required = profile
            .inspect
            .get(chain)
            .map(|chain| chain.requires.clone())
            .unwrap_or_default();
        required.extend(
            driver_chain
                .iter()
                .flat_map(|(.., labels)| *labels)
                .map(|label| (*label).to_owned()),
        );
        let mut sink = RecordSink {
            required,
            scope,
            default_schema,
            labels: step.labels.clone(),
            collector,
            taken: 0,
        };
        if step.kind == StepKind::Driver {
            self.lease.catalog(self.call, part()?, scope, &mut sink)?;
            return Ok(sink.taken);
        }
        let sql = step
            .sql
            .as_ref()
            .ok_or_else(|| Error::setup("the step has no `sql`"))?;
        let fill = if step.kind == StepKind::Query {
            Runnable::from_query_template
        } else {
            Runnable::from_template
        };
        let statement = fill(sql, &profile.syntax, scope).ok_or_else(needs_more)?;
        if !matches!(step.kind, StepKind::EmptySelect | StepKind::CreateTable) {
            self.lease
                .run(self.call, &statement, Fetch::default(), &mut sink)?;
            return Ok(sink.taken);
        }
        let mut result = Rows::default();
        self.lease
            .run(self.call, &statement, Fetch::default(), &mut result)?;
        let (labels, rows) = if step.kind == StepKind::EmptySelect {
            let describe = |column: Column| vec![Some(column.label), Some(column.type_name)];
            (
                &["column_name", "data_type"][..],
                result.columns.into_iter().map(describe).collect(),
            )
        } else {
            let cells = result
                .rows
                .first()
                .into_iter()
                .flatten()
                .filter_map(Value::text);
            create_table::read(
                &cells
                    .filter(|cell| cell.contains('('))
                    .max_by_key(|cell| cell.len())
                    .unwrap_or_default(),
                part()?,
            )?
        };
        let column = |label: &&str| Column {
            label: (*label).to_owned(),
            type_name: String::new(),
            kind: ValueKind::Text,
        };
        sink.columns(&labels.iter().map(column).collect::<Vec<_>>())?;
        for row in rows {
            let _ = sink.row(
                &mut row
                    .into_iter()
                    .map(|cell| cell.map_or(Value::Null, Value::Text))
                    .collect::<Vec<_>>(),
            )?;
        }
        Ok(sink.taken)
    }
}

fn needs_more() -> Error {
    Error::new(
        ErrorKind::Unsupported,
        "the step needs a schema or table that is not known",
    )
}

/// A chain's steps in the order of trying, each with its position in the profile.
fn steps<'p>(profile: &'p Profile, chain: &str) -> Vec<(usize, &'p Step)> {
    let steps = profile
        .inspect
        .get(chain)
        .into_iter()
        .flat_map(|chain| &chain.steps);
    let mut steps: Vec<_> = steps.enumerate().collect();
    steps.sort_by_key(|(_, step)| step.kind);
    steps
}

fn title<'a>(profile: &'a Profile, chain: &'a str) -> &'a str {
    let title = profile
        .inspect
        .get(chain)
        .and_then(|chain| chain.title.as_deref());
    title.unwrap_or(chain)
}
