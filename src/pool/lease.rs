//! A connection on loan to one call.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::call::{Call, Control, InFlight, OUTCOME_UNKNOWN, SessionId};
use super::connection::PooledConnection;
use super::slot::Slot;
use super::state::Loss;
use super::stock::{Permit, Stock, Usage, close};
use crate::bridge::Canceller;
use crate::model::{ErrorKind, Result};

/// Dropping it rolls back what no transaction of the session holds, and returns the connection.
pub struct Lease {
    loan: Arc<Loan>,
    connection: Option<PooledConnection>,
    /// `None` once the call can no longer stop this connection.
    control: Option<Arc<Mutex<Control>>>,
    /// How long the connection had idled, unchecked, when it was lent.
    pub(crate) unchecked_for: Duration,
}

/// The part of a lease that another thread can end when the driver hangs.
struct Loan {
    stock: Arc<Stock>,
    session: SessionId,
    /// Whoever takes these, the lease's drop or `abandon`, is the one to release them.
    claims: Mutex<Option<Claims>>,
}

#[derive(Default)]
struct Claims {
    /// The session's slot, if this statement keeps it busy.
    slot: Option<Arc<Slot>>,
    permit: Option<Permit>,
    canceller: Option<Arc<dyn Canceller>>,
}

impl InFlight for Loan {
    fn canceller(&self) -> Option<Arc<dyn Canceller>> {
        self.claims.lock().as_ref()?.canceller.clone()
    }

    fn abandon(&self, committing: bool) {
        let Some(claims) = self.claims.lock().take() else {
            return;
        };
        self.stock.close_idle();
        if let Some(slot) = claims.slot {
            let state = slot.state();
            let loss = if committing && state.transaction {
                Some(Loss::during_commit())
            } else {
                Loss::of(state, "The session's connection was given up")
            };
            slot.release(None, loss);
        }
    }
}

impl Lease {
    /// Starts with no connection, so that the slot is released whatever happens in getting one.
    pub(super) fn new(stock: &Arc<Stock>, call: &Call, slot: Option<Arc<Slot>>) -> Self {
        let loan = Arc::new(Loan {
            stock: stock.clone(),
            session: call.session,
            claims: Mutex::new(Some(Claims {
                slot,
                ..Claims::default()
            })),
        });
        call.control.lock().in_flight = Some(loan.clone());
        Self {
            loan,
            connection: None,
            control: Some(call.control.clone()),
            unchecked_for: Duration::ZERO,
        }
    }

    pub(super) fn attach(&mut self, connection: PooledConnection, permit: Permit) {
        if let Some(claims) = self.loan.claims.lock().as_mut() {
            claims.canceller = Some(connection.canceller());
            claims.permit = Some(permit);
        }
        self.connection = Some(connection);
    }

    /// Closes a connection that proved unfit before any statement ran, to make way for another.
    pub(super) fn discard(&mut self) {
        let connection = self.connection.take();
        if connection.as_ref().and_then(PooledConnection::failure) == Some(ErrorKind::Connection) {
            self.loan.stock.close_idle();
        }
        close(connection);
        if let Some(claims) = self.loan.claims.lock().as_mut() {
            (claims.permit, claims.canceller) = (None, None);
        }
    }

    /// Runs a step after which a change can no longer be undone, unless the call has been stopped.
    pub fn irrevocably<T>(
        &mut self,
        call: &Call,
        step: impl FnOnce(&mut PooledConnection) -> Result<T>,
    ) -> Result<T> {
        call.control.lock().committing = true;
        let result = call.check().and_then(|()| match step(self) {
            Err(error) if error.ends_call() => Err(error.advise(OUTCOME_UNKNOWN)),
            other => other,
        });
        call.control.lock().committing = result.is_ok();
        result
    }

    /// Takes the connection out of the call's reach. A cancel may still be on its way to one whose
    /// call was stopped, so that one is never used again.
    fn leave_call(&mut self) {
        let Some(control) = self.control.take() else {
            return;
        };
        let mut control = control.lock();
        let own = Arc::as_ptr(&self.loan);
        control
            .in_flight
            .take_if(|in_flight| std::ptr::addr_eq(Arc::as_ptr(in_flight), own));
        if let (Some(connection), Some(_)) = (&mut self.connection, &control.stopped) {
            connection.retire();
        }
    }

    /// False if the connection must go back before the reply: the session's next call needs it.
    fn start_returning(&mut self) -> bool {
        if self.has_written() {
            return false;
        }
        match self.loan.claims.lock().as_ref() {
            Some(Claims {
                slot: None,
                permit: Some(permit),
                ..
            }) => permit.mark(Usage::Returning(Instant::now())),
            _ => return false,
        }
        self.leave_call();
        true
    }
}

impl Call {
    /// Keeps a connection until `return_connections`, so that its rollback follows the reply.
    pub fn finish_later(&self, mut lease: Lease) {
        if lease.start_returning() {
            self.finished.lock().push(Box::new(lease));
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(connection) = &mut self.connection {
            if std::thread::panicking() {
                connection.retire();
            }
            connection.finish();
        }
        self.leave_call();
        let mut connection = self.connection.take();
        let Some(claims) = self.loan.claims.lock().take() else {
            close(connection);
            return;
        };
        let loss = connection.as_ref().and_then(PooledConnection::loss);
        let mut own = None;
        match (connection.take(), claims.permit) {
            (Some(mut connection), Some(permit))
                if connection.is_usable() && !self.loan.stock.is_shut() =>
            {
                connection.forget_loss();
                if connection.held.is_anything() {
                    own = Some((connection, permit));
                } else {
                    permit.check_in(connection, self.loan.session);
                }
            }
            (unfit, _) => {
                if unfit.as_ref().and_then(PooledConnection::failure) == Some(ErrorKind::Connection)
                {
                    self.loan.stock.close_idle();
                }
                close(unfit);
            }
        }
        match claims.slot {
            Some(slot) => slot.release(own, loss),
            None => drop(close(own.map(|(connection, _)| connection))),
        }
    }
}

impl Deref for Lease {
    type Target = PooledConnection;

    fn deref(&self) -> &PooledConnection {
        self.connection
            .as_ref()
            .expect("the pool hands out a lease only with its connection")
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut PooledConnection {
        self.connection
            .as_mut()
            .expect("the pool hands out a lease only with its connection")
    }
}
