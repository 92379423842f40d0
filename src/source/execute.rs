//! Runs an admitted statement on a leased connection, by its effect on data and on the session.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::masking::MaskingSink;
use super::{Outcome, Query, Tables, Work};
use crate::bridge::{Fetch, Rows};
use crate::language::{Blanks, Effect, Names, Prepared, Runnable};
use crate::model::{Error, ErrorKind, Result};
use crate::pool::{Held, Lease, Mode};
use crate::profile::session::Rollback;

/// A read that loses its connection this soon met a stale one. A later loss may be an
/// administrator's doing, and running the query again would undo that.
const STALE_WITHIN: Duration = Duration::from_millis(100);

pub(super) struct Execution<'a, 's> {
    pub tables: &'a Tables<'a>,
    pub work: &'a Work,
    pub query: &'a Query<'a>,
    pub prepared: &'a Prepared,
    pub sink: &'a mut MaskingSink<'s>,
    pub outcome: &'a mut Outcome,
}

impl Execution<'_, '_> {
    pub fn run(mut self) -> Result<()> {
        self.check_session()?;
        if self.query.dry_run {
            self.check_dry_run()?;
        }
        let explain = &self.tables.settled.profile.explain;
        if self.query.plan && (explain.before.is_some() || explain.read.is_some()) {
            return self.plan_in_steps();
        }
        let (effect, call) = (self.prepared.effect, &self.work.call);
        loop {
            let mut lease = self.tables.source.pool.lease(call)?;
            let held = lease.held;
            if !held.is_anything() {
                if !Arc::ptr_eq(lease.settled(), &self.tables.settled) {
                    self.tables.source.catalog.clear();
                    return Err(Error::new(
                        ErrorKind::Connection,
                        "The server's version or mode has changed, so the statement was not run. Send it again.",
                    ));
                }
                // A write is never sent twice, so it must not meet a stale connection.
                if effect == Effect::Read {
                    self.work.end_turn();
                } else if lease.is_reused() && !lease.is_alive() {
                    continue;
                }
            }
            let started = Instant::now();
            let result = if held.transaction {
                self.inside_transaction(&mut lease)
            } else {
                self.alone(&mut lease)
            };
            let stale = effect == Effect::Read
                && lease.is_reused()
                && !self.sink.started
                && started.elapsed() < STALE_WITHIN;
            match result {
                Ok(()) => {
                    self.outcome.in_transaction = lease.held.transaction;
                    call.finish_later(lease);
                    return Ok(());
                }
                Err(error) if error.ends_call() && held.is_anything() => {
                    lease.held = Held::default();
                    lease.retire();
                    return Err(error.advise(held.lost("The session's connection was closed")));
                }
                Err(error) if error.kind == ErrorKind::Connection && stale => {}
                Err(error) if error.kind == ErrorKind::Connection => {
                    return Err(
                        error.advise("The connection was lost. The next call opens a new one.")
                    );
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Takes a connection of its own and closes it, since the steps leave their mark on it.
    fn plan_in_steps(&mut self) -> Result<()> {
        let (call, explain) = (&self.work.call, &self.tables.settled.profile.explain);
        let mut lease = self.tables.source.pool.borrow(call)?;
        lease.enter(if explain.read.is_some() {
            Mode::Write
        } else {
            Mode::Read
        })?;
        let before = explain.before.iter().map(Runnable::from_profile);
        let mut steps: Vec<_> = before
            .chain([self.prepared.runnable.clone()])
            .chain(explain.read.iter().map(Runnable::from_profile))
            .collect();
        let last = steps.pop();
        let result = steps
            .iter()
            .try_for_each(|step| {
                lease
                    .run(call, step, Fetch::default(), &mut Rows::default())
                    .map(drop)
            })
            .and_then(|()| {
                last.iter().try_for_each(|step| {
                    lease.run(call, step, self.query.fetch, self.sink).map(drop)
                })
            });
        let undone = lease.rollback();
        lease.retire();
        result.and(undone)
    }

    fn check_session(&self) -> Result<()> {
        let holds_state = matches!(
            self.prepared.effect,
            Effect::Begin | Effect::TemporaryDdl | Effect::Savepoint
        );
        if self.work.session.stateless && holds_state {
            return Err(Error::refused(
                "This call is stateless, so it cannot keep a transaction or temporary table. Use a client that opens a session; without one, each write commits by itself.",
            ));
        }
        Ok(())
    }

    fn check_dry_run(&self) -> Result<()> {
        let profile = &self.tables.settled.profile;
        let refuse = |cause: &str| {
            Err(Error::refused(format!(
                "dryRun is refused, and nothing was run: {cause}"
            )))
        };
        match (self.prepared.effect, profile.session.rollback) {
            (Effect::Read, _) => return Ok(()),
            _ if self
                .tables
                .source
                .pool
                .held(self.work.session.id)
                .transaction =>
            {
                return refuse("a transaction is open. COMMIT or ROLLBACK first.");
            }
            (Effect::Write, Rollback::Data | Rollback::DataAndDdl)
            | (Effect::Ddl | Effect::TemporaryDdl, Rollback::DataAndDdl) => {}
            _ => return refuse(&format!("{} could not undo this statement.", profile.title)),
        }
        let Some(sql) = &profile.session.rollback_exceptions else {
            return Ok(());
        };
        for written in &self.prepared.tables {
            for table in self.tables.find_tables(written)? {
                let blanks = Blanks {
                    schema: Some(&table.schema),
                    table: Some(&table.name),
                    numbers: &[],
                };
                let Some(statement) = Runnable::from_template(sql, &profile.syntax, blanks) else {
                    continue;
                };
                let (mut lease, mut found) = (
                    self.tables.source.pool.borrow(&self.work.call)?,
                    Rows::default(),
                );
                lease.enter(Mode::Read)?;
                lease.run(&self.work.call, &statement, Fetch::default(), &mut found)?;
                if !found.rows.is_empty() {
                    return refuse(&format!(
                        "a change to {} could not be rolled back for certain, as it is stored.",
                        self.tables.show(&table)
                    ));
                }
            }
        }
        Ok(())
    }

    fn send(&mut self, link: &mut crate::pool::Link) -> Result<()> {
        let mut fetch = self.query.fetch;
        // The count of a write is that of all its rows, however few are shown.
        self.sink.counts_all = self.prepared.returns_changed_rows;
        fetch.max_rows = fetch.max_rows.filter(|_| !self.sink.counts_all);
        let changed = link.run(&self.work.call, &self.prepared.runnable, fetch, self.sink)?;
        self.outcome.affected_rows = match self.prepared.effect {
            // The rows of a query around a write, or of one that locks, say nothing of what changed.
            Effect::Write if self.sink.started && !self.sink.counts_all => changed,
            Effect::Write => changed.or(Some(self.sink.rows)),
            Effect::Ddl | Effect::TemporaryDdl => changed.or(Some(0)),
            Effect::Unknown => changed,
            _ => None,
        };
        Ok(())
    }

    fn alone(&mut self, lease: &mut Lease) -> Result<()> {
        let call = &self.work.call;
        match self.prepared.effect {
            Effect::Read => lease.enter(Mode::Read).and_then(|()| self.send(lease)),
            _ if self.query.dry_run => {
                enter_transaction(lease)?;
                self.send(lease)?;
                self.outcome
                    .warnings
                    .push("Dry run: the change was rolled back.".into());
                lease.rollback()
            }
            Effect::Write => {
                lease.enter(Mode::Write)?;
                if lease.can_undo() {
                    self.send(lease)?;
                    lease.irrevocably(call, |link| link.commit())
                } else {
                    lease.irrevocably(call, |link| self.send(link))
                }
            }
            Effect::Ddl | Effect::TemporaryDdl | Effect::Unknown => {
                lease.enter(Mode::Autocommit)?;
                let result = lease.irrevocably(call, |link| self.send(link));
                self.tables.source.catalog.clear();
                result.map(|()| self.keep_state(lease))
            }
            Effect::Begin => {
                enter_transaction(lease)?;
                if !self.prepared.is_plain_begin() {
                    self.send(lease)?;
                }
                lease.held.transaction = true;
                Ok(())
            }
            Effect::Commit | Effect::Rollback => {
                self.outcome.warnings.push(
                    "No transaction was open, so nothing was done: without BEGIN, each write commits by itself.".into(),
                );
                Ok(())
            }
            Effect::Savepoint => Err(Error::input(
                "A savepoint needs a transaction. Send BEGIN first.",
            )),
        }
    }

    /// Pins the connection after a statement that may have left something on it.
    fn keep_state(&mut self, lease: &mut Lease) {
        match (self.prepared.effect, self.work.session.stateless) {
            (Effect::TemporaryDdl | Effect::Unknown, false) => lease.held.settings = true,
            (Effect::Unknown, true) => {
                lease.retire();
                self.outcome.warnings.push(
                    "This call is stateless: any setting that it changed has ended with it.".into(),
                );
            }
            _ => {}
        }
    }

    fn inside_transaction(&mut self, lease: &mut Lease) -> Result<()> {
        let session = &self.tables.settled.profile.session;
        match self.prepared.effect {
            Effect::Begin => Err(Error::input(
                "A transaction is already open. COMMIT or ROLLBACK it first.",
            )),
            Effect::Commit | Effect::Rollback => self.end_transaction(lease),
            Effect::Ddl if session.rollback != Rollback::DataAndDdl => Err(Error::refused(
                "On this database DDL would commit the open transaction. COMMIT or ROLLBACK first.",
            )),
            effect => {
                let result = self.send(lease);
                lease.held.failed |= result.is_err();
                lease.held.changed_schema |= matches!(effect, Effect::Ddl | Effect::Unknown);
                match result {
                    // A deadlock's victim loses its whole transaction, and later statements must not go on as if it had not.
                    Err(error)
                        if error
                            .sql_state
                            .as_ref()
                            .is_some_and(|state| state.starts_with("40")) =>
                    {
                        lease.held = Held {
                            settings: lease.held.settings,
                            ..Held::default()
                        };
                        Err(error
                            .advise("The transaction was rolled back. Start again from BEGIN."))
                    }
                    Err(error) if session.error_aborts_transaction && !error.ends_call() => {
                        Err(error.advise("The transaction is still open. ROLLBACK ends it."))
                    }
                    other => other.map(|()| self.keep_state(lease)),
                }
            }
        }
    }

    fn end_transaction(&mut self, lease: &mut Lease) -> Result<()> {
        let held = lease.held;
        lease.held = Held {
            settings: held.settings,
            ..Held::default()
        };
        let result = match self.prepared.effect {
            // Such an engine answers COMMIT by rolling back, without an error.
            Effect::Commit if held.failed && !lease.answers() => Err(Error::new(
                ErrorKind::Database,
                "Nothing was committed: an earlier statement of the transaction failed, so it was rolled back.",
            )),
            Effect::Commit => lease.irrevocably(&self.work.call, |link| link.commit()),
            _ => lease.rollback(),
        };
        if held.changed_schema {
            self.tables.source.catalog.clear();
        }
        result
    }
}

fn enter_transaction(lease: &mut Lease) -> Result<()> {
    lease.enter(Mode::Write)?;
    if lease.can_undo() {
        Ok(())
    } else {
        Err(Error::refused(
            "This database or driver has no transactions, so nothing could be rolled back.",
        ))
    }
}
