//! The process that holds one ODBC connection for its parent.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use super::message::{self, Command, Event, SentColumn, profile_of};
use super::process::OUT_OF_MEMORY;
use crate::bridge::{Canceller, Connection, RowSink};
use crate::model::{Column, Error, Result, Value};
use crate::platform::process;

/// Rows are sent once they take this much.
const BATCH_BYTES: usize = 32 << 10;
const WEIGH_EVERY: Duration = Duration::from_millis(50);
/// Once the parent has gone, a driver has this long to disconnect.
const LAST_PATIENCE: Duration = Duration::from_secs(2);

/// What the thread that reads commands shares with the one that runs the driver.
#[derive(Default)]
struct Shared {
    canceller: OnceLock<Arc<dyn Canceller>>,
    has_enough: AtomicBool,
}

impl Shared {
    fn cancel(&self) {
        if let Some(canceller) = self.canceller.get().cloned() {
            // A driver may block in its cancel.
            std::thread::spawn(move || canceller.cancel());
        }
    }
}

/// Serves commands from stdin until it ends. `output` is the real stdout.
pub(crate) fn serve_parent(output: File, memory_mb: u32) {
    let (shared, (sender, commands)) = (Arc::<Shared>::default(), mpsc::channel());
    let reader = shared.clone();
    std::thread::spawn(move || read_commands(&reader, sender));
    std::thread::spawn(move || watch_memory(memory_mb));
    let mut relay = Relay {
        output: BufWriter::with_capacity(2 * BATCH_BYTES, output),
        commands,
        shared,
        cells: Vec::new(),
        wants_warnings: false,
    };
    let mut connection = None;
    while let Ok(command) = relay.commands.recv() {
        let outcome = relay.carry_out(command, &mut connection);
        let sent = relay.send(&Event::Done(outcome.map_err(Into::into)));
        if sent.and_then(|()| relay.flush()).is_err() {
            break;
        }
    }
}

fn read_commands(shared: &Shared, sender: mpsc::Sender<Command>) {
    let mut input = BufReader::new(io::stdin().lock());
    while let Ok(command) = message::receive(&mut input) {
        match command {
            Command::Cancel => shared.cancel(),
            Command::Enough => shared.has_enough.store(true, Ordering::Relaxed),
            other => {
                shared.has_enough.store(false, Ordering::Relaxed);
                let _ = sender.send(other);
            }
        }
    }
    drop(sender);
    shared.cancel();
    std::thread::sleep(LAST_PATIENCE);
    process::exit(0);
}

fn watch_memory(memory_mb: u32) {
    loop {
        std::thread::sleep(WEIGH_EVERY);
        let used = memory_stats::memory_stats().map_or(0, |memory| memory.physical_mem);
        if used >> 20 > memory_mb as usize {
            process::exit(OUT_OF_MEMORY);
        }
    }
}

/// A sink that passes a result on to the parent.
struct Relay {
    output: BufWriter<File>,
    commands: mpsc::Receiver<Command>,
    shared: Arc<Shared>,
    /// Rows that have yet to be sent.
    cells: Vec<u8>,
    wants_warnings: bool,
}

impl Relay {
    fn carry_out(
        &mut self,
        command: Command,
        connection: &mut Option<Box<dyn Connection>>,
    ) -> Result<Option<u64>> {
        self.wants_warnings = false;
        match (command, connection) {
            (Command::Open(login, sections), unopened @ None) => {
                let opened = unopened.insert(super::super::open(&login, &profile_of(&sections)?)?);
                let _ = self.shared.canceller.set(opened.canceller());
                let server = opened.server().clone();
                self.push_texts([server.product, server.version, server.driver]);
            }
            (Command::Run(statement), Some(connection)) => {
                self.wants_warnings = statement.wants_warnings;
                let (runnable, fetch) = statement.open()?;
                return connection.run(&runnable, fetch, self);
            }
            (Command::Catalog(part, schema, table), Some(connection)) => {
                connection.catalog(part, schema.as_deref(), table.as_deref(), self)?;
            }
            (Command::Adopt(sections), Some(connection)) => {
                connection.adopt(&profile_of(&sections)?)
            }
            (Command::CurrentSchema, Some(connection)) => {
                self.push_texts(connection.current_schema())
            }
            (Command::SetAutocommit(on), Some(connection)) => connection.set_autocommit(on)?,
            (Command::SetReadOnly(on), Some(connection)) => connection.set_read_only(on)?,
            (Command::Commit, Some(connection)) => connection.commit()?,
            (Command::Rollback, Some(connection)) => connection.rollback()?,
            _ => {
                return Err(Error::internal(
                    "The ODBC driver's process got a command out of turn.",
                ));
            }
        }
        Ok(None)
    }

    fn push_texts(&mut self, texts: impl IntoIterator<Item = String>) {
        for text in texts {
            message::push_value(&mut self.cells, &Value::Text(text));
        }
    }

    fn send_rows(&mut self) -> Result<()> {
        if self.cells.is_empty() {
            return Ok(());
        }
        let rows = Event::Rows(std::mem::take(&mut self.cells));
        message::send(&mut self.output, &rows).map_err(parent_gone)
    }

    fn send(&mut self, event: &Event) -> Result<()> {
        self.send_rows()?;
        message::send(&mut self.output, event).map_err(parent_gone)
    }

    fn flush(&mut self) -> Result<()> {
        self.output.flush().map_err(parent_gone)
    }
}

fn parent_gone(cause: io::Error) -> Error {
    Error::internal(format!("anydb has gone: {cause}"))
}

impl RowSink for Relay {
    fn columns(&mut self, columns: &[Column]) -> Result<()> {
        self.send(&Event::Columns(
            columns.iter().cloned().map(SentColumn).collect(),
        ))
    }

    fn row(&mut self, row: &mut [Value]) -> Result<ControlFlow<()>> {
        if self.shared.has_enough.load(Ordering::Relaxed) {
            return Ok(ControlFlow::Break(()));
        }
        for value in row {
            message::push_value(&mut self.cells, value);
        }
        if self.cells.len() >= BATCH_BYTES {
            self.send_rows()?;
            self.flush()?;
        }
        Ok(ControlFlow::Continue(()))
    }

    fn next_result(&mut self) -> Result<bool> {
        self.send(&Event::NextResult)?;
        self.flush()?;
        Ok(matches!(
            self.commands.recv(),
            Ok(Command::TakeResult(true))
        ))
    }

    fn wants_warnings(&self) -> bool {
        self.wants_warnings
    }

    fn server_warning(&mut self, message: &str) {
        let _ = self.send(&Event::ServerWarning(message.to_owned()));
    }

    fn driver_warning(&mut self, message: &str) {
        let _ = self.send(&Event::DriverWarning(message.to_owned()));
    }
}
