//! Who is calling, and what one call has done so far.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use crate::model::Permissions;
use crate::pool::{Call, Pool, SessionId};

/// One client's conversation. Dropping it rolls back and closes what it held.
pub struct Session {
    pub id: SessionId,
    /// What the audit log calls the caller.
    pub who: String,
    /// The most that the caller may do on any source.
    pub permissions: Permissions,
    /// It ends with its one call, so it can hold no transaction or setting.
    pub stateless: bool,
    /// Keeps statements that a client sends without waiting in the order sent.
    turns: Arc<tokio::sync::Mutex<()>>,
    pools: Mutex<Vec<Weak<Pool>>>,
}

impl Session {
    pub fn new(who: impl Into<String>, permissions: Permissions, stateless: bool) -> Arc<Self> {
        Arc::new(Self {
            id: SessionId::fresh(),
            who: who.into(),
            permissions,
            stateless,
            turns: Arc::default(),
            pools: Mutex::default(),
        })
    }

    /// Whether it has a transaction, temporary table or setting on any source.
    pub fn holds_anything(&self) -> bool {
        self.pools
            .lock()
            .iter()
            .filter_map(Weak::upgrade)
            .any(|pool| pool.held(self.id).is_anything())
    }

    pub(super) fn uses(&self, pool: &Arc<Pool>) {
        let mut pools = self.pools.lock();
        if !pools
            .iter()
            .any(|known| known.as_ptr() == Arc::as_ptr(pool))
        {
            pools.retain(|known| known.strong_count() > 0);
            pools.push(Arc::downgrade(pool));
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.pools
            .get_mut()
            .iter()
            .filter_map(Weak::upgrade)
            .for_each(|pool| pool.end_session(self.id));
    }
}

/// One call of a session.
pub struct Work {
    pub call: Call,
    pub session: Arc<Session>,
    turn: Mutex<Option<OwnedMutexGuard<()>>>,
    pub(super) trace: Mutex<Trace>,
    /// How far the call has come, for progress notifications.
    pub progress: Mutex<Option<String>>,
}

/// What the audit log says of a call.
#[derive(Default)]
pub(super) struct Trace {
    pub statement: Option<String>,
    pub rewritten: Option<String>,
    pub rows: Option<u64>,
    pub dry_run: bool,
}

impl Work {
    pub fn new(session: Arc<Session>, timeout: Duration) -> Self {
        Self {
            call: Call::new(session.id, timeout),
            session,
            turn: Mutex::default(),
            trace: Mutex::default(),
            progress: Mutex::default(),
        }
    }

    /// Waits until the session's earlier statements have ended or have proved to be plain reads.
    pub async fn await_turn(&self) {
        let turn = self.session.turns.clone().lock_owned().await;
        *self.turn.lock() = Some(turn);
    }

    pub fn end_turn(&self) {
        self.turn.lock().take();
    }
}
