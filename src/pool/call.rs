//! One call's deadline, and the means to stop its work from another thread.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Lease, Pool};
use crate::bridge::Canceller;
use crate::model::{Error, ErrorKind, Result};

/// A cancel that arrives just before its statement is lost, so it is repeated.
const CANCEL_EVERY: Duration = Duration::from_millis(250);
const CANCEL_TRIES: usize = 8;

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
    started: Instant,
    timeout: Duration,
    pub(super) watch: Arc<Mutex<Watch>>,
    /// Connections to roll back once the reply is on its way.
    finished: Mutex<Vec<Lease>>,
}

#[derive(Default)]
pub(super) struct Watch {
    pub stopped: Option<Error>,
    pub running: Option<Running>,
    /// A change is on its way to being committed, so stopping may come too late.
    pub committing: bool,
}

pub(super) struct Running {
    pub pool: Weak<Pool>,
    pub ticket: u64,
    pub canceller: Option<Arc<dyn Canceller>>,
    /// What its session loses if the connection is given up.
    pub loss: Option<String>,
}

impl Call {
    pub fn new(session: SessionId, timeout: Duration) -> Self {
        Self {
            session,
            started: Instant::now(),
            timeout,
            watch: Arc::default(),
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
        match &self.watch.lock().stopped {
            Some(reason) => Err(reason.clone()),
            None if self.remaining().is_zero() => Err(self.timed_out()),
            None => Ok(()),
        }
    }

    pub fn timed_out(&self) -> Error {
        Error::new(
            ErrorKind::Timeout,
            format!(
                "The call timed out after {:?} and was stopped. Filter, aggregate or limit the query; the operator can raise --query-timeout.",
                self.timeout
            ),
        )
    }

    /// Stops the running statement on the database. Its connection is not used again.
    pub fn stop(&self, reason: Error) {
        self.watch.lock().stopped.get_or_insert(reason);
        let watch = self.watch.clone();
        // A cancel opens a connection of its own on some drivers, and so can hang too.
        let _ = std::thread::Builder::new()
            .name("cancel".into())
            .spawn(move || {
                for _ in 0..CANCEL_TRIES {
                    let canceller = watch
                        .lock()
                        .running
                        .as_ref()
                        .and_then(|running| running.canceller.clone());
                    let Some(canceller) = canceller else { return };
                    canceller.cancel();
                    std::thread::sleep(CANCEL_EVERY);
                }
            });
    }

    /// Gives up on a driver that ignores `stop`: frees its place in the pool and says what is known.
    pub fn abandon(&self) -> Error {
        let mut watch = self.watch.lock();
        let mut error = watch
            .stopped
            .clone()
            .unwrap_or_else(|| self.timed_out())
            .advise("The database or its driver did not answer, so the connection was given up.");
        let (running, committing) = (watch.running.take(), watch.committing);
        drop(watch);
        if let Some((pool, running)) =
            running.and_then(|running| Some((running.pool.upgrade()?, running)))
        {
            if let Some(loss) = running.loss {
                pool.tell(self.session, loss);
            }
            pool.give_back(running.ticket, None);
            pool.drop_idle();
        }
        if committing {
            error = error.advise(super::lease::OUTCOME_UNKNOWN);
        }
        error
    }

    /// Keeps a connection until `return_connections`, so that its rollback follows the reply.
    pub fn finish_later(&self, mut lease: Lease) {
        if lease.start_returning() {
            self.finished.lock().push(lease);
        }
    }

    pub fn return_connections(&self) {
        let finished = std::mem::take(&mut *self.finished.lock());
        drop(finished);
    }
}
