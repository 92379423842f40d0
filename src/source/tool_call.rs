//! One call of a tool by a session, and what it has done so far.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::session::Session;
use crate::pool::{Call, Slot, Turn};

pub struct ToolCall {
    pub call: Call,
    pub session: Arc<Session>,
    turns: Mutex<Vec<Turn>>,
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

impl ToolCall {
    pub fn new(session: Arc<Session>, timeout: Duration) -> Self {
        Self {
            call: Call::new(session.id, timeout),
            session,
            turns: Mutex::default(),
            trace: Mutex::default(),
            progress: Mutex::default(),
        }
    }

    /// Waits until the slot's earlier calls have ended, or have proved to be reads that need no order.
    pub(crate) async fn await_turn_in(&self, slot: Arc<Slot>) {
        let turn = slot.turn().await;
        self.turns.lock().push(turn);
    }

    /// Waits for the call's turn on every source that the session has used.
    pub async fn await_turn(&self) {
        for slot in self.session.slots() {
            self.await_turn_in(slot).await;
        }
    }

    /// Lets the session's next call begin.
    pub fn end_turn(&self) {
        self.turns.lock().clear();
    }
}
