//! A stand-in database that fails on request, and notes every statement that meets the wrong state.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use crate::bridge::{Canceller, CatalogPart, Connection, Fetch, RowSink, ServerInfo};
use crate::language::Runnable;
use crate::model::{Bridge, Column, Error, ErrorKind, Result, Value, ValueKind};
use crate::pool::Dial;
use crate::profile::Profile;

/// What a statement asks to happen to it, as its second number.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    None,
    Slow,
    /// It runs until it is cancelled.
    Hang,
    /// It fails, and the transaction goes on.
    Rejected,
    Deadlock,
    /// It fails and ends the transaction, with no SQLSTATE that says so.
    SilentRollback,
    Disconnect,
    DisconnectBeforeCommit,
    DisconnectAfterCommit,
}

const FAULTS: [Fault; 9] = [
    Fault::None,
    Fault::Slow,
    Fault::Hang,
    Fault::Rejected,
    Fault::Deadlock,
    Fault::SilentRollback,
    Fault::Disconnect,
    Fault::DisconnectBeforeCommit,
    Fault::DisconnectAfterCommit,
];

#[derive(Default)]
pub struct Database {
    pub committed: Mutex<BTreeSet<usize>>,
    pub violations: Mutex<Vec<String>>,
}

impl Database {
    pub fn dial(self: &Arc<Self>) -> Dial {
        let database = self.clone();
        Arc::new(move |_, _, _| {
            Ok(Box::new(FakeConnection {
                database: database.clone(),
                server: ServerInfo {
                    bridge: Bridge::Jdbc,
                    product: "Fake".into(),
                    version: "1".into(),
                    driver: "fake".into(),
                    driver_class: String::new(),
                },
                cancelled: Arc::default(),
                state: State::default(),
            }))
        })
    }
}

struct FakeConnection {
    database: Arc<Database>,
    server: ServerInfo,
    cancelled: Arc<AtomicBool>,
    state: State,
}

#[derive(Default)]
struct State {
    manual_commit: bool,
    read_only: bool,
    is_broken: bool,
    is_marked: bool,
    uncommitted: Vec<usize>,
    at_commit: Option<Fault>,
    /// The session whose write left a trace, which RESET clears.
    last_writer: Option<usize>,
    /// The session whose temporary table it has, which nothing clears.
    temporary_owner: Option<usize>,
}

impl Canceller for AtomicBool {
    fn cancel(&self) {
        self.store(true, Ordering::SeqCst);
    }
}

fn failure<T>(state: &str) -> Result<T> {
    let mut error = Error::new(ErrorKind::Database, format!("fake failure {state}"));
    error.sql_state = Some(state.into());
    Err(error)
}

fn answer(sink: &mut dyn RowSink, label: &str, value: Value) -> Result<Option<u64>> {
    sink.columns(&[Column {
        label: label.into(),
        type_name: String::new(),
        kind: ValueKind::Dynamic,
    }])?;
    sink.row(&mut [value]).map(|_| None)
}

impl FakeConnection {
    fn expect(&self, holds: bool, violation: &str, text: &str) {
        if !holds {
            self.database
                .violations
                .lock()
                .push(format!("{violation}: {text}"));
        }
    }

    fn alive(&self) -> Result<()> {
        if self.state.is_broken {
            failure("08006")
        } else {
            Ok(())
        }
    }

    fn undo(&mut self) {
        self.state.uncommitted.clear();
        (self.state.is_marked, self.state.at_commit) = (false, None);
    }

    fn suffer(&mut self, fault: Fault) -> Result<()> {
        match fault {
            Fault::Slow => std::thread::sleep(Duration::from_millis(3)),
            Fault::Hang => {
                while !self.cancelled.load(Ordering::SeqCst) {
                    std::thread::sleep(Duration::from_millis(1));
                }
                return Err(Error::new(ErrorKind::Cancelled, "cancelled"));
            }
            Fault::Rejected => return failure("23505"),
            Fault::Deadlock | Fault::SilentRollback => {
                self.undo();
                return failure(if fault == Fault::Deadlock {
                    "40001"
                } else {
                    "HY000"
                });
            }
            Fault::Disconnect => self.state.is_broken = true,
            Fault::DisconnectBeforeCommit | Fault::DisconnectAfterCommit => {
                self.state.at_commit = Some(fault)
            }
            Fault::None => {}
        }
        self.alive()
    }

    fn run_for_session(&mut self, text: &str, sink: &mut dyn RowSink) -> Result<Option<u64>> {
        let digits = text.split(|c: char| !c.is_ascii_digit());
        let numbers: Vec<usize> = digits.filter_map(|number| number.parse().ok()).collect();
        let (session, state) = (numbers[0], &self.state);
        let is_own = [state.last_writer, state.temporary_owner]
            .iter()
            .flatten()
            .all(|owner| *owner == session);
        self.expect(is_own, "it met another session's state", text);
        if text.starts_with("CREATE") {
            self.state.temporary_owner = Some(session);
            return Ok(Some(0));
        }
        self.expect(state.manual_commit, "it ran in autocommit mode", text);
        if text.starts_with("SELECT") {
            self.expect(
                state.read_only || state.is_marked,
                "a lone read could have written",
                text,
            );
            self.suffer(FAULTS[numbers[1]])?;
            return answer(
                sink,
                "uncommitted",
                Value::Int(self.state.uncommitted.len() as i64),
            );
        }
        self.expect(!state.read_only, "a write met read-only mode", text);
        self.state.last_writer = Some(session);
        self.suffer(FAULTS[numbers[1]])?;
        self.state.uncommitted.push(numbers[2]);
        Ok(Some(1))
    }
}

impl Connection for FakeConnection {
    fn server(&self) -> &ServerInfo {
        &self.server
    }

    fn run(
        &mut self,
        statement: &Runnable,
        _: Fetch,
        sink: &mut dyn RowSink,
    ) -> Result<Option<u64>> {
        self.alive()?;
        match statement.text() {
            "PING" => {}
            "RESET" => self.state.last_writer = None,
            "MARK" => self.state.is_marked = true,
            "CHECK MARK" if self.state.is_marked => {}
            "CHECK MARK" => return failure("3B001"),
            "CATALOG" => return answer(sink, "table_name", Value::Text("t".into())),
            text if text.contains(" t ") || text.ends_with(" t") => {
                return self.run_for_session(text, sink);
            }
            _ => return failure("42000"),
        }
        Ok(None)
    }

    fn catalog(
        &mut self,
        _: CatalogPart,
        _: Option<&str>,
        _: Option<&str>,
        _: &mut dyn RowSink,
    ) -> Result<()> {
        Err(Error::new(ErrorKind::Unsupported, "no metadata calls"))
    }

    fn current_schema(&mut self) -> Option<String> {
        None
    }

    fn set_autocommit(&mut self, on: bool) -> Result<()> {
        self.alive()?;
        self.state.manual_commit = !on;
        // As in JDBC and ODBC, turning it on commits.
        if on { self.commit() } else { Ok(()) }
    }

    fn set_read_only(&mut self, on: bool) -> Result<()> {
        self.state.read_only = on;
        self.alive()
    }

    fn commit(&mut self) -> Result<()> {
        self.alive()?;
        self.state.is_broken = self.state.at_commit.is_some();
        if self.state.at_commit != Some(Fault::DisconnectBeforeCommit) {
            self.database
                .committed
                .lock()
                .extend(&self.state.uncommitted);
        }
        self.undo();
        self.alive()
    }

    fn rollback(&mut self) -> Result<()> {
        self.undo();
        self.alive()
    }

    fn adopt(&mut self, _: &Arc<Profile>) {}

    fn canceller(&self) -> Arc<dyn Canceller> {
        self.cancelled.clone()
    }
}
