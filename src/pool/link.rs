//! An open connection, with the modes that anydb has put it in.

use std::sync::Arc;
use std::time::Duration;

use super::diagnosis::{Secrets, diagnose};
use super::{Call, Held, Settled};
use crate::bridge::{Canceller, CatalogPart, Connection, Fetch, RowSink, Rows};
use crate::language::{Blanks, Runnable};
use crate::model::{Error, ErrorKind, Result};
use crate::profile::ProfileSql;
use crate::profile::session::Rollback;

/// The driver's own timer runs out a little after ours, which gives the better message.
const DRIVER_TIMER_MARGIN: Duration = Duration::from_secs(2);
/// What stands for "no limit" in a profile's `row_limit`.
const ALL_ROWS: u64 = i64::MAX as u64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The engine's read-only means are on, and a rollback follows.
    Read,
    /// In a transaction that the caller ends.
    Write,
    /// For statements that some engines refuse inside a transaction.
    Autocommit,
}

pub struct Link {
    connection: Box<dyn Connection>,
    settled: Arc<Settled>,
    secrets: Arc<Secrets>,
    pub held: Held,
    reading: bool,
    autocommit: bool,
    /// Something has run since the last commit or rollback.
    open_work: bool,
    written: bool,
    used: bool,
    row_limit: u64,
    failure: Option<ErrorKind>,
}

impl Link {
    pub(super) fn new(
        connection: Box<dyn Connection>,
        settled: Arc<Settled>,
        secrets: Arc<Secrets>,
    ) -> Self {
        Self {
            connection,
            settled,
            secrets,
            held: Held::default(),
            reading: false,
            autocommit: true,
            open_work: false,
            written: false,
            used: false,
            row_limit: ALL_ROWS,
            failure: None,
        }
    }

    pub fn settled(&self) -> &Arc<Settled> {
        &self.settled
    }

    pub fn has_written(&self) -> bool {
        self.written
    }

    /// Whether it has served an earlier call, so that it may have gone stale since.
    pub fn is_reused(&self) -> bool {
        self.used
    }

    pub(super) fn is_usable(&self) -> bool {
        self.failure.is_none()
    }

    pub(super) fn failure(&self) -> Option<ErrorKind> {
        self.failure
    }

    pub(super) fn canceller(&self) -> Arc<dyn Canceller> {
        self.connection.canceller()
    }

    /// Has the connection closed when its lease ends.
    pub fn retire(&mut self) {
        self.failure.get_or_insert(ErrorKind::Cancelled);
    }

    /// Readies the connection for one statement outside any transaction of the session's.
    pub fn enter(&mut self, mode: Mode) -> Result<()> {
        self.rollback()?;
        let profile = self.settled.profile.clone();
        let (means, reading) = (&profile.read_only, mode == Mode::Read);
        if reading != self.reading {
            // These last only if committed, and a connection that is half switched is of no use.
            let switched = self.set_autocommit(true).and_then(|()| {
                if means.driver_switch {
                    self.try_to(|connection| connection.set_read_only(reading))?;
                }
                self.run_all(if reading { &means.enter } else { &means.leave })
            });
            switched.inspect_err(|_| self.retire())?;
            self.reading = reading;
        }
        self.written |= !reading;
        match self.set_autocommit(
            mode == Mode::Autocommit || profile.session.rollback == Rollback::Nothing,
        ) {
            // A driver with no transactions can still read, and write one statement at a time.
            Err(error) if !error.ends_call() => tracing::debug!("autocommit stays on: {error}"),
            other => other?,
        }
        if reading {
            self.run_all(&means.begin)
        } else {
            Ok(())
        }
    }

    /// Whether what runs next can be rolled back.
    pub fn can_undo(&self) -> bool {
        !self.autocommit
    }

    /// Runs on the connection as it is, in the session's transaction if one is open.
    pub fn run(
        &mut self,
        call: &Call,
        statement: &Runnable,
        mut fetch: Fetch,
        sink: &mut dyn RowSink,
    ) -> Result<Option<u64>> {
        call.check()?;
        self.limit_rows(
            fetch
                .max_rows
                .filter(|_| statement.reads_only())
                .unwrap_or(ALL_ROWS),
        )?;
        fetch.timeout = Some(call.remaining() + DRIVER_TIMER_MARGIN);
        self.open_work = true;
        let result = self.attempt(|connection| connection.run(statement, fetch, sink));
        // A cancelled statement may end quietly, as MySQL's SLEEP does, with a result that is not its own.
        call.check().inspect_err(|_| self.retire()).and(result)
    }

    pub fn catalog(
        &mut self,
        call: &Call,
        part: CatalogPart,
        blanks: Blanks<'_>,
        sink: &mut dyn RowSink,
    ) -> Result<()> {
        call.check()?;
        self.limit_rows(ALL_ROWS)?;
        self.open_work = true;
        let result =
            self.attempt(|connection| connection.catalog(part, blanks.schema, blanks.table, sink));
        call.check().and(result)
    }

    pub fn commit(&mut self) -> Result<()> {
        self.end_transaction(|connection| connection.commit())
    }

    pub fn rollback(&mut self) -> Result<()> {
        self.end_transaction(|connection| connection.rollback())
            .inspect_err(|_| self.retire())
    }

    fn end_transaction(&mut self, end: fn(&mut dyn Connection) -> Result<()>) -> Result<()> {
        if self.open_work && !self.autocommit {
            self.attempt(end)?;
        }
        self.open_work = false;
        Ok(())
    }

    /// Whether the connection still takes statements. With no `ping` it is assumed to.
    pub fn answers(&mut self) -> bool {
        let profile = self.settled.profile.clone();
        self.run_all(profile.session.ping.as_slice()).is_ok()
    }

    /// As `answers`, for a connection outside a transaction; one that does not is retired.
    pub fn is_alive(&mut self) -> bool {
        let alive = self.answers() && self.rollback().is_ok();
        if !alive {
            self.failure = Some(ErrorKind::Connection);
        }
        alive
    }

    /// Ends a call: undoes whatever the session's transaction does not hold.
    pub(super) fn finish(&mut self) {
        self.used |= self.reading || self.written;
        if self.is_usable() && !self.held.transaction {
            let _ = self.rollback();
        }
    }

    fn limit_rows(&mut self, rows: u64) -> Result<()> {
        let profile = self.settled.profile.clone();
        let blanks = Blanks {
            numbers: &[("rows", rows)],
            ..Blanks::default()
        };
        let changed = profile
            .session
            .row_limit
            .as_ref()
            .filter(|_| rows != self.row_limit);
        if let Some(statement) =
            changed.and_then(|sql| Runnable::from_template(sql, &profile.syntax, blanks))
        {
            self.run_quietly(&statement)?;
            self.row_limit = rows;
        }
        Ok(())
    }

    fn set_autocommit(&mut self, on: bool) -> Result<()> {
        if on != self.autocommit {
            self.attempt(|connection| connection.set_autocommit(on))?;
            self.autocommit = on;
            self.open_work = false;
        }
        Ok(())
    }

    fn run_all(&mut self, statements: &[ProfileSql]) -> Result<()> {
        statements
            .iter()
            .try_for_each(|sql| self.run_quietly(&Runnable::from_profile(sql)))
    }

    fn run_quietly(&mut self, statement: &Runnable) -> Result<()> {
        self.open_work = true;
        self.attempt(|connection| connection.run(statement, Fetch::default(), &mut Rows::default()))
            .map(drop)
    }

    /// For an optional feature, which must not fail the connection.
    fn try_to(&mut self, action: impl FnOnce(&mut dyn Connection) -> Result<()>) -> Result<()> {
        self.attempt(action).or_else(|error| {
            if error.ends_call() {
                Err(error)
            } else {
                Ok(())
            }
        })
    }

    fn attempt<T>(&mut self, action: impl FnOnce(&mut dyn Connection) -> Result<T>) -> Result<T> {
        action(self.connection.as_mut()).map_err(|error: Error| {
            let error = diagnose(&self.settled.profile, &self.secrets, error);
            if error.ends_call() || error.kind == ErrorKind::Internal {
                self.failure = Some(error.kind);
            }
            error
        })
    }
}
