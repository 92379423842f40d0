//! A driver's process as its parent sees it: starting it, and ending it when it does not answer.

use std::io;
use std::process::{Child, ChildStdin, ChildStdout, Stdio};
use std::sync::{Arc, Once, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::message::{self, Command};
use crate::bridge::Canceller;
use crate::model::{Error, ErrorKind, Result};
use crate::platform::children;

/// The command of anydb's that is the child.
pub(crate) const CHILD_COMMAND: &str = "odbc-driver-process";
/// The child's exit status when it has passed its limit of memory.
pub(super) const OUT_OF_MEMORY: i32 = 75;
/// Shorter than the time after which a call gives its connection up, so that the worker is freed.
const CANCEL_PATIENCE: Duration = Duration::from_millis(1000);
const CLOSE_PATIENCE: Duration = Duration::from_secs(2);
const WATCH_EVERY: Duration = Duration::from_millis(200);

static WATCHED: Mutex<Vec<Weak<DriverProcess>>> = Mutex::new(Vec::new());

pub(super) struct DriverProcess {
    child: Mutex<Child>,
    commands: Mutex<Option<ChildStdin>>,
    state: Mutex<State>,
    memory_mb: u32,
}

#[derive(Default)]
struct State {
    is_busy: bool,
    /// When the process is to be killed, unless its step has ended.
    deadline: Option<Instant>,
    was_killed: bool,
}

impl DriverProcess {
    pub fn start(memory_mb: u32) -> Result<(Arc<Self>, ChildStdout)> {
        let spawn = || {
            let mut child = children::own_program()?
                .args([CHILD_COMMAND, &memory_mb.to_string()])
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()?;
            let events = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
            io::Result::Ok((child, events))
        };
        let (mut child, events) = spawn().map_err(|error| {
            Error::setup(format!(
                "Cannot start a process for the ODBC driver: {error}"
            ))
            .advise("With --isolate=false the driver runs inside anydb.")
        })?;
        let process = Arc::new(Self {
            commands: Mutex::new(child.stdin.take()),
            child: Mutex::new(child),
            state: Mutex::default(),
            memory_mb,
        });
        WATCHED.lock().push(Arc::downgrade(&process));
        static WATCHDOG: Once = Once::new();
        WATCHDOG.call_once(|| drop(std::thread::spawn(watch)));
        Ok((process, events))
    }

    pub fn begin(&self, patience: Option<Duration>) {
        let mut state = self.state.lock();
        state.is_busy = true;
        state.deadline = patience.map(|patience| Instant::now() + patience);
    }

    pub fn end(&self) {
        let mut state = self.state.lock();
        (state.is_busy, state.deadline) = (false, None);
    }

    pub fn send(&self, command: &Command) -> io::Result<()> {
        let mut commands = self.commands.lock();
        message::send(commands.as_mut().ok_or(io::ErrorKind::BrokenPipe)?, command)
    }

    /// Ends a process whose pipe has failed, and says what became of it.
    pub fn obituary(&self) -> Error {
        let mut child = self.child.lock();
        // One that is already on its way out keeps its own status.
        let _ = child.kill();
        let status = child.wait();
        drop(child);
        let error = |cause: String| Error::new(ErrorKind::Connection, cause);
        match status {
            Ok(status) if status.code() == Some(OUT_OF_MEMORY) => error(format!(
                "The ODBC driver took more than {} MB, so its process was ended.",
                self.memory_mb
            ))
            .advise("Select fewer or shorter values; the operator can raise --isolate-memory."),
            _ if self.state.lock().was_killed => {
                error("The ODBC driver did not answer, so its process was ended.".into())
            }
            Ok(status) => error(format!(
                "The ODBC driver crashed ({status}). anydb itself goes on."
            )),
            Err(cause) => error(format!("The ODBC driver's process was lost: {cause}")),
        }
    }

    /// At the end of its input the child rolls back, disconnects and exits.
    pub fn close(&self, events: &mut impl io::Read) {
        self.begin(Some(CLOSE_PATIENCE));
        self.commands.lock().take();
        let _ = io::copy(events, &mut io::sink());
        self.obituary();
    }
}

impl Canceller for DriverProcess {
    fn cancel(&self) {
        let mut state = self.state.lock();
        if !state.is_busy {
            return;
        }
        let soon = Instant::now() + CANCEL_PATIENCE;
        state.deadline = Some(state.deadline.map_or(soon, |deadline| deadline.min(soon)));
        drop(state);
        let _ = self.send(&Command::Cancel);
    }
}

fn watch() {
    loop {
        std::thread::sleep(WATCH_EVERY);
        WATCHED.lock().retain(|process| {
            let Some(process) = process.upgrade() else {
                return false;
            };
            let mut state = process.state.lock();
            if state
                .deadline
                .take_if(|deadline| *deadline <= Instant::now())
                .is_some()
            {
                state.was_killed = true;
                let _ = process.child.lock().kill();
            }
            true
        });
    }
}
