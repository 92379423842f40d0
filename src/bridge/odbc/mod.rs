//! The vendor's ODBC driver, through the system's driver manager.

mod block;
mod cancel;
mod cells;
mod connection_string;
mod driver;
mod handle;
mod installed;
mod isolation;
mod params;
mod statement;
mod text;
mod warnings;

use std::cell::RefCell;
use std::sync::Arc;

use block::BlockCursor;
use cancel::Activity;
use cells::RowReader;
use handle::ConnectionHandle;
pub use installed::{DataSource, Installed, OdbcDriver, installed};
pub(crate) use isolation::{CHILD_COMMAND, serve_parent};
use jiff::tz::TimeZone;
use odbc_api::sys::{CompletionType, ConnectionAttribute, InfoType, StatementAttribute};
use serde::{Deserialize, Serialize};
use statement::{OwnedHandle, Statement};
use text::Charset;
use warnings::OldWarnings;

use super::{Canceller, CatalogPart, Connection, Fetch, RowSink, ServerInfo, catalog};
use crate::config::Endpoint;
use crate::language::Runnable;
use crate::model::{Bridge, Error, ErrorKind, Result, Value};
use crate::profile::Profile;
use crate::profile::driver::Reading;

/// Ends the walk on a driver that reports further results for ever.
const MOST_RESULTS: usize = 10_000;
const MOST_OPEN_READS: usize = 8;
const FORWARD_ONLY_CURSOR: u64 = 0;
const STATIC_CURSOR: u64 = 3;

/// The driver that a source would name; empty if its DSN or connection string does that.
pub fn driver_name(profile: &Profile, endpoint: &Endpoint) -> Result<String> {
    crate::platform::odbc::load_manager()?;
    match &endpoint.odbc_driver {
        _ if endpoint.dsn.is_some() || endpoint.connection_string.is_some() => Ok(String::new()),
        Some(given) => Ok(given.clone()),
        None => installed()?.driver_for(profile).map(str::to_owned),
    }
}

pub fn connect(
    profile: &Arc<Profile>,
    endpoint: &Endpoint,
    read_only: bool,
) -> Result<Box<dyn Connection>> {
    let built = connection_string::build(
        profile,
        endpoint,
        &driver_name(profile, endpoint)?,
        read_only,
    )?;
    let encoding = match (&endpoint.odbc_encoding, &profile.odbc.encoding) {
        (Some(given), _) => given,
        (None, Some(own)) if !Charset::named(own)?.is_wide() => own,
        _ if built.driver.is_narrow() => "utf-8",
        _ => "utf-16",
    };
    let login = Login {
        connection_string: built.text,
        encoding: encoding.to_owned(),
        fetches_blocks: built.driver.fetches_blocks(),
    };
    let opened = if endpoint.isolate == Some(true) {
        isolation::connect(login, profile, endpoint)
    } else {
        open(&login, profile)
    };
    let mut connection = opened.map_err(|error| explain(error, profile, endpoint))?;
    built.tls.confirm(connection.as_mut())?;
    Ok(connection)
}

/// All that opening a connection takes, in this process or in another.
#[derive(Serialize, Deserialize)]
struct Login {
    connection_string: String,
    encoding: String,
    fetches_blocks: bool,
}

fn open(login: &Login, profile: &Arc<Profile>) -> Result<Box<dyn Connection>> {
    let handle =
        ConnectionHandle::open(&login.connection_string, Charset::named(&login.encoding)?)?;
    let server = ServerInfo {
        bridge: Bridge::Odbc,
        driver_class: String::new(),
        product: handle.info_text(InfoType::DbmsName),
        version: handle.info_text(InfoType::DbmsVer),
        driver: format!(
            "{} {}",
            handle.info_text(InfoType::DriverName),
            handle.info_text(InfoType::DriverVer)
        ),
    };
    Ok(Box::new(OdbcConnection {
        open_reads: RefCell::default(),
        handle,
        autocommit: true,
        fetches_blocks: login.fetches_blocks,
        server,
        profile: profile.clone(),
        activity: Arc::default(),
        old_warnings: OldWarnings::default(),
    }))
}

/// Says what to do about the driver manager's own failures.
fn explain(error: Error, profile: &Profile, endpoint: &Endpoint) -> Error {
    let installed = || installed().unwrap_or_default();
    match (error.sql_state.as_deref(), &endpoint.dsn) {
        (Some("IM002"), Some(dsn)) => {
            Error::setup(format!("The ODBC data source {dsn:?} was not found.")).advise(installed().source_advice())
        }
        (Some("IM002"), None) => Error::setup("The connection string names no known DSN or ODBC driver.")
            .advise(installed().source_advice())
            .advise(installed().driver_advice(profile)),
        _ if error.sql_state.as_deref() == Some("IM003") || error.message.contains("Can't open lib") => {
            Error::setup(format!("The ODBC driver did not load: {error}"))
                .advise(
                    "If its file exists, a library that it needs is missing from the loader's path (LD_LIBRARY_PATH).",
                )
                .advise(installed().driver_advice(profile))
        }
        _ => error,
    }
}

struct OdbcConnection {
    /// Finished reads whose cursors are left to the rollback. Declared first, so that they are freed first.
    open_reads: RefCell<Vec<OwnedHandle>>,
    handle: ConnectionHandle,
    autocommit: bool,
    fetches_blocks: bool,
    server: ServerInfo,
    profile: Arc<Profile>,
    activity: Arc<Activity>,
    old_warnings: OldWarnings,
}

impl OdbcConnection {
    fn statement(&self) -> Result<Statement<'_>> {
        Statement::new(&self.handle, &self.activity)
    }

    /// Refuses what the driver would send wrongly.
    fn check_sendable(&self, runnable: &Runnable) -> Result<()> {
        let odbc = &self.profile.odbc;
        let has_nul = |value: &Value| matches!(value, Value::Text(text) if text.contains('\0'));
        if !odbc.binds_nul && runnable.params().iter().any(has_nul) {
            return Err(Error::input(
                "A string in `params` holds a NUL character, at which this ODBC driver may cut it. Remove the character.",
            ));
        }
        if runnable.params().is_empty()
            && odbc
                .breaking_statements
                .as_ref()
                .is_some_and(|pattern| pattern.matches(runnable.text()))
        {
            return Err(Error::input(
                "This ODBC driver cannot read the rows of such a statement, so it was not sent.",
            )
            .advise(
                "Write a read so that it starts with SELECT, as in SELECT * FROM (VALUES (1)) t.",
            ));
        }
        Ok(())
    }

    fn execute(
        &self,
        runnable: &Runnable,
        fetch: Fetch,
        sink: &mut dyn RowSink,
    ) -> Result<Option<u64>> {
        let odbc = &self.profile.odbc;
        // An open cursor would block DDL on its table.
        if !runnable.reads_only() || self.open_reads.borrow().len() == MOST_OPEN_READS {
            self.open_reads.take();
        }
        if sink.wants_warnings() {
            self.clear_old_warnings()?;
        }
        let mut statement = self.statement()?;
        statement.whole_cells = odbc.whole_cells;
        // The database must get the very text that the guard judged.
        statement.prefer(StatementAttribute::NoScan, 1);
        if odbc.max_rows_attribute
            && runnable.reads_only()
            && let Some(rows) = fetch.max_rows
        {
            statement.prefer(StatementAttribute::MaxRows, rows.max(1));
        }
        if odbc.static_write_cursors {
            let cursor = if runnable.reads_only() {
                FORWARD_ONLY_CURSOR
            } else {
                STATIC_CURSOR
            };
            statement.prefer(StatementAttribute::CursorType, cursor);
        }
        if fetch.timeout.is_some() && !odbc.no_timer {
            statement.prefer(StatementAttribute::QueryTimeout, fetch.timeout_seconds());
        }
        let changed = self.walk_results(&mut statement, runnable, fetch, sink)?;
        for warning in statement.warnings.take() {
            sink.server_warning(&warning);
        }
        if runnable.reads_only() && odbc.rollback_closes_cursors && !self.autocommit {
            self.open_reads.borrow_mut().push(statement.into_handle());
        } else {
            drop(statement);
        }
        if sink.wants_warnings() {
            self.ask_for_warnings(sink);
        }
        Ok(changed)
    }

    /// Runs the statement, and gives the number of rows that it changed. A read ends at its first rows.
    fn walk_results(
        &self,
        statement: &mut Statement<'_>,
        runnable: &Runnable,
        fetch: Fetch,
        sink: &mut dyn RowSink,
    ) -> Result<Option<u64>> {
        let changed_none = !statement.execute(super::sendable(runnable)?, runnable.params())?;
        let mut changed = if changed_none { Some(0) } else { None };
        let mut has_rows = false;
        for result in 0..MOST_RESULTS {
            if changed_none && result == 0 {
                // Some drivers refuse any question about a result that they have called empty.
            } else if statement.column_count()? == 0 {
                if let Some(count) = statement.changed_rows() {
                    changed = Some(count + changed.unwrap_or(0));
                }
            } else {
                let is_wanted = !has_rows || sink.next_result()?;
                let is_exhausted = is_wanted && self.feed(statement, fetch, false, sink)?;
                has_rows = true;
                if runnable.reads_only() {
                    return Ok(None);
                }
                // An engine may do a write's work only as its rows are fetched.
                while !is_exhausted && statement.next_row()? {}
            }
            match statement.next_result() {
                Ok(true) => {}
                Err(error)
                    if !matches!(error.kind, ErrorKind::Unsupported | ErrorKind::Cancelled)
                        && !changed_none =>
                {
                    return Err(error);
                }
                _ => break,
            }
        }
        if runnable.reads_only() {
            // The server's rows may still be on their way, where the next statement would meet them.
            let kind = match self.profile.odbc.breaking_statements {
                Some(_) => ErrorKind::Connection,
                None => ErrorKind::Unsupported,
            };
            return Err(
                Error::new(kind, "The ODBC driver gave no result for this read.").advise(
                    "Some drivers give rows only for text that starts with SELECT: write it so.",
                ),
            );
        }
        Ok(changed)
    }

    /// Hands the present result to the sink, and tells whether its last row was reached.
    fn feed(
        &self,
        statement: &mut Statement<'_>,
        fetch: Fetch,
        as_text: bool,
        sink: &mut dyn RowSink,
    ) -> Result<bool> {
        let (columns, mut readings) = cells::describe(statement, &self.profile)?;
        if !sink.wants_warnings() {
            self.old_warnings.may_remain();
        }
        if as_text {
            readings.fill(Reading::Text);
        }
        let zone = if readings.contains(&Reading::ZonedTimestamp) {
            self.session_zone()?
        } else {
            None
        };
        let mut reader = RowReader::new(
            statement,
            &self.profile,
            readings,
            fetch.max_cell_chars,
            zone,
        );
        sink.columns(&columns)?;
        let (row, most) = (
            &mut vec![Value::Null; columns.len()],
            fetch.max_rows.unwrap_or(u64::MAX),
        );
        let is_exhausted = if self.fetches_blocks && !as_text {
            feed_blocks(statement, &mut reader, row, most, sink)?
        } else {
            feed_rows(statement, &mut reader, row, most, sink)?
        };
        reader.report_doubts(&columns, sink);
        Ok(is_exhausted)
    }

    /// The zone is asked for each time, since a statement or a rollback may have changed it.
    fn session_zone(&self) -> Result<Option<TimeZone>> {
        let Some(query) = &self.profile.odbc.session_zone else {
            return Ok(None);
        };
        let mut statement = self.statement()?;
        statement.execute(query.as_str(), &[])?;
        statement.next_row()?;
        let charset = statement.charset;
        let name = charset.decode(
            &statement
                .cell(1, charset.c_type(), usize::MAX)?
                .unwrap_or_default(),
        );
        Ok(TimeZone::get(&name)
            .or_else(|_| TimeZone::posix(&name))
            .ok())
    }
}

/// Hands at most `most` rows to the sink, and tells whether the last was reached.
fn feed_rows(
    statement: &mut Statement<'_>,
    reader: &mut RowReader,
    row: &mut [Value],
    most: u64,
    sink: &mut dyn RowSink,
) -> Result<bool> {
    for _ in 0..most {
        if !statement.next_row()? {
            return Ok(true);
        }
        reader.read_row(statement, row)?;
        if sink.row(row)?.is_break() {
            break;
        }
    }
    Ok(false)
}

/// As `feed_rows`, through a block cursor.
fn feed_blocks(
    statement: &mut Statement<'_>,
    reader: &mut RowReader,
    row: &mut [Value],
    mut most: u64,
    sink: &mut dyn RowSink,
) -> Result<bool> {
    let c_types = reader.c_types(statement);
    let mut cursor = BlockCursor::new(statement, c_types);
    while most > 0 {
        let rows = cursor.fetch(most)?;
        if rows == 0 {
            return Ok(true);
        }
        for number in 0..rows {
            reader.read_bound_row(&mut cursor, number, row)?;
            if sink.row(row)?.is_break() {
                return Ok(false);
            }
        }
        most -= rows as u64;
    }
    Ok(false)
}

impl Connection for OdbcConnection {
    fn server(&self) -> &ServerInfo {
        &self.server
    }

    fn run(
        &mut self,
        statement: &Runnable,
        fetch: Fetch,
        sink: &mut dyn RowSink,
    ) -> Result<Option<u64>> {
        self.check_sendable(statement)?;
        self.activity.reset();
        let outcome = self.execute(statement, fetch, sink);
        if outcome.is_err() {
            self.old_warnings.may_remain();
        }
        super::unless_cancelled(outcome, statement, self.activity.is_cancelled())
    }

    fn catalog(
        &mut self,
        part: CatalogPart,
        schema: Option<&str>,
        table: Option<&str>,
        sink: &mut dyn RowSink,
    ) -> Result<()> {
        catalog::check(part, table)?;
        self.activity.reset();
        let schema = schema.filter(|name| !name.is_empty());
        let names = if self.handle.has_only_catalogs() {
            [schema, None, table]
        } else {
            [None, schema, table]
        };
        let mut statement = self.statement()?;
        statement.catalog(part, names)?;
        // A driver whose call is only a stub may crash if asked for a row.
        if statement.column_count()? == 0 {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "The ODBC driver does not have this metadata call.",
            ));
        }
        self.feed(
            &mut statement,
            Fetch::default(),
            true,
            &mut catalog::Relabel { part, sink },
        )
        .map(drop)
    }

    fn current_schema(&mut self) -> Option<String> {
        if !self.handle.has_only_catalogs() {
            return None;
        }
        self.handle.current_catalog()
    }

    fn set_autocommit(&mut self, on: bool) -> Result<()> {
        self.open_reads.take();
        self.handle
            .set(ConnectionAttribute::AUTOCOMMIT, on.into())
            .map(|()| self.autocommit = on)
    }

    fn set_read_only(&mut self, on: bool) -> Result<()> {
        self.handle.set(ConnectionAttribute::ACCESS_MODE, on.into())
    }

    fn commit(&mut self) -> Result<()> {
        // A commit would have the server compute and keep the unread rows.
        self.open_reads.take();
        self.handle.end_transaction(CompletionType::Commit)
    }

    fn rollback(&mut self) -> Result<()> {
        let ended = self.handle.end_transaction(CompletionType::Rollback);
        self.open_reads.take();
        ended
    }

    fn adopt(&mut self, profile: &Arc<Profile>) {
        self.profile = profile.clone();
    }

    fn canceller(&self) -> Arc<dyn Canceller> {
        self.activity.clone()
    }
}
