//! Walks a profile's fallback chain for one part of the catalog.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;

use super::create_table;
use super::record::{Collector, RecordSink};
use crate::bridge::{CatalogPart, Fetch, RowSink, Rows};
use crate::language::{Blanks, Runnable};
use crate::model::{Column, Error, ErrorKind, Result, TableName, Value, ValueKind};
use crate::pool::{Call, Lease, Mode, Pool, Settled};
use crate::profile::metadata::{Metadata, Step, StepKind};

/// Which tables a read is about.
#[derive(Clone, Copy)]
pub(super) enum Wanted<'a> {
    Everything,
    /// Rows of other tables may come too.
    These(&'a [&'a TableName]),
}

/// What earlier reads showed about the steps, by part and position.
#[derive(Default)]
pub(super) struct Experience {
    /// Failed where a later step worked, so they are tried last.
    failed: HashSet<(CatalogPart, usize)>,
    /// Gave rows once, so their silence is believed.
    proven: HashSet<(CatalogPart, usize)>,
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
}

impl<'a> Inspector<'a> {
    /// Runs `work` on a connection of its own, and again if that one had gone stale.
    pub fn with<T>(
        pool: &Arc<Pool>,
        call: &'a Call,
        experience: &'a Mutex<Experience>,
        work: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<T> {
        loop {
            let lease = pool.borrow(call)?;
            let mut inspector = Self {
                settled: lease.settled().clone(),
                lease,
                call,
                experience,
                warnings: Vec::new(),
            };
            match inspector
                .lease
                .enter(Mode::Read)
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

    /// Fills `collector` from the first step that works. Fails only if every step does.
    pub fn read(
        &mut self,
        part: CatalogPart,
        wanted: Wanted<'_>,
        collector: &mut dyn Collector,
    ) -> Result<()> {
        let profile = self.settled.profile.clone();
        let mut order = chain(&profile.metadata, part);
        let experience = self.experience.lock();
        order.sort_by_key(|(position, _)| experience.failed.contains(&(part, *position)));
        drop(experience);
        let mut failures: Vec<(usize, Error)> = Vec::new();
        let mut silent = false;
        for (position, step) in order {
            // Every table has columns, and an account may be shown an empty catalog in place of an error.
            let believed = match part {
                CatalogPart::Tables => self.experience.lock().proven.contains(&(part, position)),
                CatalogPart::Columns => false,
                _ => true,
            };
            match self.run(part, step, wanted, collector) {
                Ok(0) if !believed => silent = true,
                Ok(rows) => {
                    let mut experience = self.experience.lock();
                    experience
                        .failed
                        .extend(failures.iter().map(|(position, _)| (part, *position)));
                    experience
                        .proven
                        .extend((rows > 0).then_some((part, position)));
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
                        part_name(part)
                    );
                    collector.clear();
                    failures.push((position, error));
                }
            }
        }
        if silent && (part == CatalogPart::Tables || failures.is_empty()) {
            return Ok(());
        }
        let cause = failures
            .first()
            .map_or("the profile has no step for them", |(_, error)| {
                error.message.lines().next().unwrap_or_default()
            });
        Err(Error::new(
            ErrorKind::Database,
            format!("The {} could not be read: {cause}", part_name(part)),
        ))
    }

    /// As `read`, for a part without which the answer is still of use.
    pub fn read_or_warn(
        &mut self,
        part: CatalogPart,
        wanted: Wanted<'_>,
        collector: &mut dyn Collector,
    ) -> Result<()> {
        match self.read(part, wanted, collector) {
            Err(error) if !error.ends_call() => self.warnings.push(error.message),
            other => other?,
        }
        Ok(())
    }

    /// Runs every step of a part, whether or not an earlier one worked.
    pub fn try_each(
        &mut self,
        part: CatalogPart,
        wanted: Wanted<'_>,
        collector: &mut dyn Collector,
    ) -> Vec<StepReport> {
        let profile = self.settled.profile.clone();
        let report = |(_, step): (usize, &Step)| StepReport {
            part,
            kind: step.kind,
            rows: self.run(part, step, wanted, collector),
        };
        chain(&profile.metadata, part)
            .into_iter()
            .map(report)
            .collect()
    }

    /// Runs a step once if it can cover all that is wanted, else once a schema, else once a table.
    fn run(
        &mut self,
        part: CatalogPart,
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
                let whole = (schemas.len() > 1).then(|| vec![Blanks::default()]);
                let by_schema = (tables.len() > 1)
                    .then(|| schemas.iter().map(|schema| scope(schema, None)).collect());
                let by_table = tables
                    .iter()
                    .map(|table| scope(&table.schema, Some(table.name.as_str())))
                    .collect();
                whole
                    .into_iter()
                    .chain(by_schema)
                    .chain([by_table])
                    .collect()
            }
        };
        let mut outcome = Err(needs_more());
        for scopes in levels {
            outcome = self.run_scopes(part, step, &scopes, collector);
            if !matches!(&outcome, Err(error) if error.kind == ErrorKind::Unsupported) {
                break;
            }
        }
        outcome
    }

    /// One table that cannot be read, such as a broken view, does not fail the others.
    fn run_scopes(
        &mut self,
        part: CatalogPart,
        step: &Step,
        scopes: &[Blanks<'_>],
        collector: &mut dyn Collector,
    ) -> Result<usize> {
        const FAILURES_BEFORE_GIVING_UP: usize = 10;
        let (mut rows, mut failures) = (None, Vec::new());
        for scope in scopes {
            match self.run_once(part, step, *scope, collector) {
                Ok(taken) => *rows.get_or_insert(0) += taken,
                Err(error)
                    if error.ends_call()
                        || (rows.is_none() && error.kind == ErrorKind::Unsupported) =>
                {
                    return Err(error);
                }
                Err(error) => {
                    // On some engines an error spoils the transaction.
                    self.lease.enter(Mode::Read)?;
                    failures.push(error);
                    if rows.is_none() && failures.len() == FAILURES_BEFORE_GIVING_UP {
                        break;
                    }
                }
            }
        }
        match (rows, failures.first()) {
            (None, Some(error)) => return Err(error.clone()),
            (Some(_), Some(error)) => self.warnings.push(format!(
                "The {} of {} tables could not be read: {error}",
                part_name(part),
                failures.len()
            )),
            (_, None) => {}
        }
        Ok(rows.unwrap_or(0))
    }

    fn run_once(
        &mut self,
        part: CatalogPart,
        step: &Step,
        scope: Blanks<'_>,
        collector: &mut dyn Collector,
    ) -> Result<usize> {
        let Settled {
            profile,
            default_schema,
            ..
        } = self.settled.as_ref();
        let mut sink = RecordSink {
            part,
            scope,
            default_schema,
            labels: step.labels.clone(),
            collector,
            taken: 0,
        };
        if step.kind == StepKind::Driver {
            self.lease.catalog(self.call, part, scope, &mut sink)?;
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
                part,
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

fn chain(metadata: &Metadata, part: CatalogPart) -> Vec<(usize, &Step)> {
    let steps = match part {
        CatalogPart::Tables => &metadata.tables,
        CatalogPart::Columns => &metadata.columns,
        CatalogPart::Keys => &metadata.keys,
        CatalogPart::Indexes => &metadata.indexes,
        CatalogPart::ForeignKeys => &metadata.foreign_keys,
    };
    let mut chain: Vec<_> = steps.iter().enumerate().collect();
    chain.sort_by_key(|(_, step)| step.kind);
    chain
}

fn part_name(part: CatalogPart) -> &'static str {
    match part {
        CatalogPart::Tables => "tables",
        CatalogPart::Columns => "columns",
        CatalogPart::Keys => "primary keys",
        CatalogPart::Indexes => "indexes",
        CatalogPart::ForeignKeys => "foreign keys",
    }
}
