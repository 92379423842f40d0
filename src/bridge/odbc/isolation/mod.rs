//! `--isolate`: each connection's driver runs in a child process, so that its crash, hang or
//! runaway memory costs only that connection.

mod child;
mod message;
mod process;

use std::io::BufReader;
use std::process::ChildStdout;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::child::serve_parent;
use self::message::{Command, Event, Statement, driver_sections, receive};
pub(crate) use self::process::CHILD_COMMAND;
use self::process::DriverProcess;
use super::Login;
use crate::bridge::{
    CONNECT_TIMEOUT, Canceller, CatalogPart, Connection, Fetch, RowSink, Rows, ServerInfo,
};
use crate::config::Endpoint;
use crate::language::Runnable;
use crate::model::{Bridge, Error, Result, Value};
use crate::profile::Profile;

/// For steps that no call's deadline may cover. Ending the process rolls back too.
const STEP_PATIENCE: Duration = CONNECT_TIMEOUT.saturating_mul(3);

struct IsolatedConnection {
    process: Arc<DriverProcess>,
    events: BufReader<ChildStdout>,
    server: ServerInfo,
}

pub(super) fn connect(
    login: Login,
    profile: &Arc<Profile>,
    endpoint: &Endpoint,
) -> Result<Box<dyn Connection>> {
    let (process, events) = DriverProcess::start(endpoint.isolate_memory_mb)?;
    let mut connection = IsolatedConnection {
        process,
        events: BufReader::with_capacity(1 << 16, events),
        server: ServerInfo {
            bridge: Bridge::Odbc,
            product: String::new(),
            version: String::new(),
            driver: String::new(),
            driver_class: String::new(),
        },
    };
    let open = Command::Open(login, driver_sections(profile));
    let facts = connection.texts(&open)?;
    let server = &mut connection.server;
    [server.product, server.version, server.driver] = facts.try_into().unwrap_or_default();
    Ok(Box::new(connection))
}

impl IsolatedConnection {
    /// Has the child do a short step, and gives the texts of its answer.
    fn texts(&mut self, command: &Command) -> Result<Vec<String>> {
        let mut answer = Rows::default();
        self.ask(command, Some(STEP_PATIENCE), &mut answer)?;
        let cells = answer.rows.iter().flatten();
        Ok(cells.filter_map(Value::text).map(Into::into).collect())
    }

    fn ask(
        &mut self,
        command: &Command,
        patience: Option<Duration>,
        sink: &mut dyn RowSink,
    ) -> Result<Option<u64>> {
        self.process.begin(patience);
        let outcome = self.process.send(command).and_then(|()| self.relay(sink));
        self.process.end();
        outcome.unwrap_or_else(|_| Err(self.process.obituary()))
    }

    /// Hands the child's events to the sink until the step ends. The outer error is the pipe's.
    fn relay(&mut self, sink: &mut dyn RowSink) -> std::io::Result<Result<Option<u64>>> {
        let (mut failure, mut is_full, mut width) = (None::<Error>, false, 1);
        loop {
            let taken = match receive(&mut self.events)? {
                Event::Done(outcome) => {
                    return Ok(failure.map_or(outcome.map_err(Error::from), Err));
                }
                Event::NextResult => {
                    let wanted = failure.take().map_or_else(|| sink.next_result(), Err);
                    is_full = !matches!(wanted, Ok(true));
                    self.process.send(&Command::TakeResult(!is_full))?;
                    failure = wanted.err();
                    continue;
                }
                Event::ServerWarning(message) => {
                    sink.server_warning(&message);
                    continue;
                }
                Event::DriverWarning(message) => {
                    sink.driver_warning(&message);
                    continue;
                }
                // The child sends ahead, so rows still come after the sink has had enough.
                Event::Columns(_) | Event::Rows(_) if is_full => continue,
                Event::Columns(columns) => {
                    let columns = Vec::from_iter(columns.into_iter().map(|column| column.0));
                    width = columns.len().max(1);
                    sink.columns(&columns).map(|()| true)
                }
                Event::Rows(cells) => feed(sink, message::values(&cells)?, width),
            };
            if !matches!(taken, Ok(true)) {
                (is_full, failure) = (true, taken.err());
                self.process.send(&Command::Enough)?;
            }
        }
    }
}

/// False once the sink is full.
fn feed(sink: &mut dyn RowSink, mut cells: Vec<Value>, width: usize) -> Result<bool> {
    for row in cells.chunks_exact_mut(width) {
        if sink.row(row)?.is_break() {
            return Ok(false);
        }
    }
    Ok(true)
}

impl Connection for IsolatedConnection {
    fn server(&self) -> &ServerInfo {
        &self.server
    }

    fn run(
        &mut self,
        statement: &Runnable,
        fetch: Fetch,
        sink: &mut dyn RowSink,
    ) -> Result<Option<u64>> {
        let command = Command::Run(Statement::new(statement, fetch, sink.wants_warnings()));
        self.ask(&command, None, sink)
    }

    fn catalog(
        &mut self,
        part: CatalogPart,
        schema: Option<&str>,
        table: Option<&str>,
        sink: &mut dyn RowSink,
    ) -> Result<()> {
        let command = Command::Catalog(part, schema.map(Into::into), table.map(Into::into));
        self.ask(&command, None, sink).map(drop)
    }

    fn current_schema(&mut self) -> Option<String> {
        self.texts(&Command::CurrentSchema).ok()?.pop()
    }

    fn set_autocommit(&mut self, on: bool) -> Result<()> {
        self.texts(&Command::SetAutocommit(on)).map(drop)
    }

    fn set_read_only(&mut self, on: bool) -> Result<()> {
        self.texts(&Command::SetReadOnly(on)).map(drop)
    }

    fn commit(&mut self) -> Result<()> {
        self.ask(&Command::Commit, None, &mut Rows::default())
            .map(drop)
    }

    fn rollback(&mut self) -> Result<()> {
        self.texts(&Command::Rollback).map(drop)
    }

    /// If the child has gone, the next statement says so.
    fn adopt(&mut self, profile: &Arc<Profile>) {
        let _ = self.texts(&Command::Adopt(driver_sections(profile)));
    }

    fn canceller(&self) -> Arc<dyn Canceller> {
        self.process.clone()
    }
}

impl Drop for IsolatedConnection {
    fn drop(&mut self) {
        self.process.close(&mut self.events);
    }
}
