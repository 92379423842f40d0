//! The pipeline that every caller's statement takes: dialect, guard, lease, bridge, mask.

use std::time::{Duration, Instant};

use super::execute::Execution;
use super::masking::{MaskingSink, withhold};
use super::{Source, Tables, Work, repair};
use crate::bridge::{Fetch, RowSink};
use crate::language::{self, Effect, Prepared, Request};
use crate::model::{Error, ErrorKind, Result, TableName, Value};

const ONLY_READS: &str = "This tool only reads. Give it a SELECT.";

#[derive(Debug, Clone, Copy, Default)]
pub struct Query<'a> {
    pub text: &'a str,
    pub params: &'a [Value],
    pub fetch: Fetch,
    /// Lets the statement use the caller's write permissions; without it, only a read passes.
    pub may_write: bool,
    pub confirm: bool,
    pub dry_run: bool,
    /// Marks SQL that anydb wrote, which needs fitting to the dialect even under `--no-rewrite`.
    pub generated: bool,
    /// Asks for the statement's plan in place of its result.
    pub plan: bool,
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub affected_rows: Option<u64>,
    pub rewritten: Option<String>,
    pub warnings: Vec<String>,
    /// The labels of result columns that `--mask` hid.
    pub masked_columns: Vec<String>,
    /// The tables that the statement names.
    pub tables: Vec<TableName>,
    pub in_transaction: bool,
    pub elapsed: Duration,
}

impl Source {
    pub fn query(&self, work: &Work, query: &Query<'_>, sink: &mut dyn RowSink) -> Result<Outcome> {
        work.trace.lock().statement = Some(query.text.to_owned());
        work.trace.lock().dry_run = query.dry_run;
        work.session.uses(&self.pool);
        let tables = self.tables(&work.call)?;
        let prepared = self.prepare(work, query, &tables, false)?;
        let (error, started) = match self.attempt(work, query, &tables, &prepared, sink) {
            Ok(outcome) => return Ok(outcome),
            Err(failure) => failure,
        };
        // The database ran nothing, so even a write may be sent again with its names respelled.
        let profile = &tables.settled.profile;
        let spoiled =
            profile.session.error_aborts_transaction && self.pool.held(work.session.id).transaction;
        let is_malformed = error
            .sql_state
            .as_ref()
            .is_some_and(|state| state.starts_with("42"));
        let may_rewrite = self.settings.rewrite || query.generated;
        // A read is tried after any error, since a miscased name can also pass for something else.
        let repairable = is_unknown_name(&tables, &error)
            || (error.kind == ErrorKind::Database
                && (prepared.effect == Effect::Read || is_malformed));
        let respelled = (repairable
            && !started
            && !spoiled
            && may_rewrite
            && prepared.effect != Effect::Unknown)
            .then(|| self.prepare(work, query, &tables, true).ok())
            .flatten()
            .filter(|respelled| respelled.runnable.text() != prepared.runnable.text());
        match respelled {
            Some(respelled) => self
                .attempt(work, query, &tables, &respelled, sink)
                .map_err(|(error, _)| self.explain_failure(&tables, &respelled, error)),
            None => Err(self.explain_failure(&tables, &prepared, error)),
        }
    }

    fn prepare(
        &self,
        work: &Work,
        query: &Query<'_>,
        tables: &Tables<'_>,
        repair_names: bool,
    ) -> Result<Prepared> {
        let granted = self
            .settings
            .permissions
            .intersection(work.session.permissions);
        let request = Request {
            text: query.text,
            params: query.params,
            permissions: granted,
            confirm: query.confirm || query.dry_run,
            rewrite: self.settings.rewrite || query.generated,
            repair_names,
            bridge: tables.settled.server.bridge,
            max_rows: query.fetch.max_rows.filter(|_| !query.plan),
            policy: &self.policy,
            names: tables,
        };
        // A refusal must not advise a permission that would not help.
        let mut prepared =
            language::prepare(&tables.settled.profile, &request).map_err(|error| {
                match error.kind {
                    ErrorKind::Refused
                        if !query.may_write
                            && matches!(
                                error.reason,
                                Some(
                                    crate::model::Reason::Permission
                                        | crate::model::Reason::Unconfirmed
                                )
                            ) =>
                    {
                        error.without_advice().advise(ONLY_READS)
                    }
                    ErrorKind::Refused if granted != self.settings.permissions => error.advise(
                        format!("This caller's key or request limits it to: {granted}."),
                    ),
                    _ => error,
                }
            })?;
        if !query.may_write && prepared.effect != Effect::Read {
            return Err(Error::refused(ONLY_READS));
        }
        if query.plan {
            prepared.runnable = prepared.runnable.planned(&tables.settled.profile)?;
        }
        Ok(prepared)
    }

    /// A failure comes with whether the sink has seen any of the result.
    fn attempt(
        &self,
        work: &Work,
        query: &Query<'_>,
        tables: &Tables<'_>,
        prepared: &Prepared,
        sink: &mut dyn RowSink,
    ) -> Result<Outcome, (Error, bool)> {
        work.trace.lock().rewritten.clone_from(&prepared.rewritten);
        // A plan's columns are the engine's, not the statement's.
        let unmasked = language::sql::MaskPlan::default();
        let mut sink = MaskingSink::new(
            if query.plan {
                &unmasked
            } else {
                &prepared.masks
            },
            sink,
        );
        let mut outcome = Outcome {
            rewritten: prepared.rewritten.clone(),
            warnings: prepared.warnings.clone(),
            tables: prepared.tables.clone(),
            ..Outcome::default()
        };
        let started = Instant::now();
        let execution = Execution {
            tables,
            work,
            query,
            prepared,
            sink: &mut sink,
            outcome: &mut outcome,
        };
        execution.run().map_err(|error| (error, sink.started))?;
        outcome.elapsed = started.elapsed();
        work.trace.lock().rows = Some(outcome.affected_rows.unwrap_or(sink.rows));
        outcome.masked_columns = sink.masked.into_iter().map(|(_, label)| label).collect();
        for table in prepared
            .tables
            .iter()
            .filter(|_| matches!(prepared.effect, Effect::Read | Effect::Write))
        {
            let schema = if table.schema.is_empty() {
                &tables.settled.default_schema
            } else {
                &table.schema
            };
            self.usage
                .record(&TableName::new(schema, &table.name), &prepared.columns);
        }
        Ok(outcome)
    }

    fn explain_failure(&self, tables: &Tables<'_>, prepared: &Prepared, mut error: Error) -> Error {
        let (rejected, unknown_name, message) = (
            error.kind == ErrorKind::Database,
            is_unknown_name(tables, &error),
            error.message.clone(),
        );
        // A failed write can quote the whole row, masked columns included.
        let could_quote = prepared.masks.touches_masked()
            || (prepared.effect != Effect::Read && !self.settings.masks.is_empty());
        if could_quote {
            error = withhold(error);
        }
        if !rejected {
            return error;
        }
        let sent = prepared
            .rewritten
            .iter()
            .filter(|text| text.len() < 2_000)
            .map(|text| format!("It was sent as: {text}"));
        let names = unknown_name
            .then(|| repair::advice(tables, prepared, &message).ok())
            .flatten()
            .unwrap_or_default();
        sent.chain(names)
            .chain(prepared.advice.clone())
            .chain(repair::catalog_tools(prepared))
            .fold(error, Error::advise)
    }
}

fn is_unknown_name(tables: &Tables<'_>, error: &Error) -> bool {
    error.kind == ErrorKind::Database
        && tables
            .settled
            .profile
            .errors
            .unknown_name
            .iter()
            .any(|rule| rule.matches(error))
}
