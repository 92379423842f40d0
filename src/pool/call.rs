//! One call's deadline, and the means to stop its work from another thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::bridge::Canceller;
use crate::model::{Error, ErrorKind, Result};

/// A cancel that arrives just before its statement is lost, so it is repeated.
const CANCEL_EVERY: Duration = Duration::from_millis(250);
const CANCEL_TRIES: usize = 8;
/// How often a call that waits looks whether it has been stopped.
pub(super) const POLL_EVERY: Duration = Duration::from_millis(50);

pub(super) const OUTCOME_UNKNOWN: &str = "The change may or may not have been applied, and anydb \
    never repeats one. Check the data before you try again.";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize)]
pub struct SessionId(u64);

impl SessionId {
    pub fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

pub struct Call {
    pub session: SessionId,
    pub(super) started: Instant,
    pub(super) timeout: Duration,
    pub(super) control: Arc<Mutex<Control>>,
    /// Leases to drop, and so roll back, once the reply is on its way.
    pub(super) finished: Mutex<Vec<Box<dyn Send>>>,
}

/// What a call's worker shares with the thread that may stop it.
#[derive(Default)]
pub(super) struct Control {
    pub stopped: Option<Error>,
    pub in_flight: Option<Arc<dyn InFlight>>,
    /// A change is on its way to being committed, so stopping may come too late.
    pub committing: bool,
}

/// The connection that a call is using, as another thread sees it.
pub(super) trait InFlight: Send + Sync {
    fn canceller(&self) -> Option<Arc<dyn Canceller>>;
    /// Writes the connection off without waiting for its driver.
    fn abandon(&self, committing: bool);
}

impl Call {
    pub fn new(session: SessionId, timeout: Duration) -> Self {
        Self {
            session,
            started: Instant::now(),
            timeout,
            control: Arc::default(),
            finished: Mutex::default(),
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn remaining(&self) -> Duration {
        self.timeout.saturating_sub(self.elapsed())
    }

    /// Fails once the call has been stopped or its time is up.
    pub fn check(&self) -> Result<()> {
        match &self.control.lock().stopped {
            Some(reason) => Err(reason.clone()),
            None if self.remaining().is_zero() => Err(self.timed_out()),
            None => Ok(()),
        }
    }

    pub fn timed_out(&self) -> Error {
        let cause = format!(
            "The call timed out after {:?} and was stopped.",
            self.timeout
        );
        Error::new(ErrorKind::Timeout, cause)
            .advise("Filter, aggregate or limit the query; the operator can raise --query-timeout, or for an export --export-timeout.")
    }

    /// Stops the running statement on the database. Its connection is not used again.
    pub fn stop(&self, reason: Error) {
        self.control.lock().stopped.get_or_insert(reason);
        let control = self.control.clone();
        let cancel = move || {
            for _ in 0..CANCEL_TRIES {
                let in_flight = control.lock().in_flight.clone();
                let Some(canceller) = in_flight.and_then(|in_flight| in_flight.canceller()) else {
                    return;
                };
                canceller.cancel();
                std::thread::sleep(CANCEL_EVERY);
            }
        };
        // Some drivers open a second connection to cancel, which can hang like the first.
        let _ = std::thread::Builder::new()
            .name("cancel".into())
            .spawn(cancel);
    }

    /// Gives up on a driver that ignores `stop`: frees its place in the pool and says what is known.
    pub fn abandon(&self) -> Error {
        let mut control = self.control.lock();
        let reason = control.stopped.get_or_insert_with(|| self.timed_out());
        let error = reason
            .clone()
            .advise("The database or its driver did not answer, so the connection was given up.")
            .advise("The statement may still be running there.");
        let (in_flight, committing) = (control.in_flight.take(), control.committing);
        drop(control);
        if let Some(in_flight) = in_flight {
            in_flight.abandon(committing);
        }
        if committing {
            error.advise(OUTCOME_UNKNOWN)
        } else {
            error
        }
    }

    /// Rolls back and returns the connections that `finish_later` kept.
    pub fn return_connections(&self) {
        let finished = std::mem::take(&mut *self.finished.lock());
        drop(finished);
    }
}
