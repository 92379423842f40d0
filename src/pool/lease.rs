//! A connection on loan to one call.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::call::{Running, Watch};
use super::{Call, Link, Pool, SessionId};
use crate::model::{ErrorKind, Result};

pub(super) const OUTCOME_UNKNOWN: &str = "The change may or may not have been applied, and anydb never repeats one. Check the data before you try again.";

/// The state that ties a connection to its session.
#[derive(Debug, Clone, Copy, Default)]
pub struct Held {
    pub transaction: bool,
    /// Temporary tables or settings.
    pub settings: bool,
    /// A statement of the transaction failed.
    pub failed: bool,
    /// The transaction changed the schema.
    pub changed_schema: bool,
}

impl Held {
    pub fn is_anything(self) -> bool {
        self.transaction || self.settings
    }

    pub fn lost(self, cause: &str) -> String {
        match (self.transaction, self.settings) {
            (true, true) => {
                format!(
                    "{cause}: its transaction was rolled back, and its temporary tables and settings are gone."
                )
            }
            (true, false) => format!("{cause}: its transaction was rolled back."),
            _ => format!("{cause}: its temporary tables and settings are gone."),
        }
    }
}

/// Dropping it rolls back what no transaction of the session holds, and returns the connection.
pub struct Lease {
    pool: Arc<Pool>,
    ticket: u64,
    session: SessionId,
    link: Option<Link>,
    /// `None` once the call can no longer stop this connection.
    watch: Option<Arc<Mutex<Watch>>>,
}

impl Lease {
    pub(super) fn new(pool: &Arc<Pool>, ticket: u64, call: &Call) -> Self {
        call.watch.lock().running = Some(Running {
            pool: Arc::downgrade(pool),
            ticket,
            canceller: None,
            loss: None,
        });
        Self {
            pool: pool.clone(),
            ticket,
            session: call.session,
            link: None,
            watch: Some(call.watch.clone()),
        }
    }

    pub(super) fn with(mut self, link: Link) -> Result<Self> {
        let mut stopped = None;
        if let Some(watch) = &self.watch {
            let mut watch = watch.lock();
            stopped = watch.stopped.clone();
            if let Some(running) = &mut watch.running {
                running.canceller = Some(link.canceller());
                running.loss = link
                    .held
                    .is_anything()
                    .then(|| link.held.lost("The session's connection was given up"));
            }
        }
        self.link = Some(link);
        stopped.map_or(Ok(self), Err)
    }

    /// Runs a step after which a change can no longer be undone, unless the call has been stopped.
    pub fn irrevocably<T>(
        &mut self,
        call: &Call,
        step: impl FnOnce(&mut Link) -> Result<T>,
    ) -> Result<T> {
        call.watch.lock().committing = true;
        let result = call.check().and_then(|()| {
            step(self).map_err(|error| {
                if error.ends_call() {
                    error.advise(OUTCOME_UNKNOWN)
                } else {
                    error
                }
            })
        });
        call.watch.lock().committing = result.is_ok();
        result
    }

    /// Takes the connection out of the call's reach. A cancel may still be on its way to one whose
    /// call was stopped, so that one is never used again.
    fn unwatch(&mut self) {
        let Some(watch) = self.watch.take() else {
            return;
        };
        let mut watch = watch.lock();
        watch
            .running
            .take_if(|running| running.ticket == self.ticket);
        if let (Some(link), Some(_)) = (&mut self.link, &watch.stopped) {
            link.retire();
        }
    }

    /// False if the connection must go back before the reply: the session's next call needs it.
    pub(super) fn start_returning(&mut self) -> bool {
        self.unwatch();
        let can_wait = !self.held.is_anything() && !self.has_written();
        if let Some(loan) = self
            .pool
            .state
            .lock()
            .lent
            .get_mut(&self.ticket)
            .filter(|_| can_wait)
        {
            loan.returning = Some(Instant::now());
        }
        can_wait
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(link) = &mut self.link {
            if std::thread::panicking() {
                link.retire();
            }
            link.finish();
        }
        self.unwatch();
        let link = self.link.take().and_then(|link| {
            let current = self
                .pool
                .connector
                .settled()
                .is_some_and(|settled| Arc::ptr_eq(&settled, link.settled()));
            if link.is_usable() && (current || link.held.is_anything()) {
                return Some(link);
            }
            if link.held.is_anything() {
                self.pool.tell(
                    self.session,
                    link.held
                        .lost("The session's connection was lost or stopped"),
                );
            }
            if link.failure() == Some(ErrorKind::Connection) {
                self.pool.drop_idle();
            }
            super::close([super::Parked {
                link,
                session: self.session,
                since: Instant::now(),
            }]);
            None
        });
        self.pool.give_back(self.ticket, link);
    }
}

impl Deref for Lease {
    type Target = Link;

    fn deref(&self) -> &Link {
        self.link
            .as_ref()
            .expect("the pool hands out a lease only with its connection")
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut Link {
        self.link
            .as_mut()
            .expect("the pool hands out a lease only with its connection")
    }
}
