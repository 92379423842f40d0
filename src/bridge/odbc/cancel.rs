//! Stops a statement from another thread.

use std::time::{Duration, Instant};

use odbc_api::sys::{self, HStmt, SqlReturn};
use parking_lot::Mutex;

use crate::bridge::{Canceller, cancelled};
use crate::model::Result;

/// A driver that gets `SQLCancel` while it is not waiting for the database closes the cursor, even
/// under a thread that is reading it. So only a call that has taken this long is cancelled.
const CLEARLY_WAITING: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Activity(Mutex<ActivityState>);

#[derive(Default)]
struct ActivityState {
    is_cancelled: bool,
    call: Option<BlockingCall>,
}

struct BlockingCall {
    statement: HStmt,
    began: Instant,
}

// SAFETY: the handle is used only for `SQLCancel`, which ODBC allows from any thread.
unsafe impl Send for BlockingCall {}

impl Activity {
    pub fn reset(&self) {
        self.0.lock().is_cancelled = false;
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.lock().is_cancelled
    }

    /// Makes a call that may wait for the database.
    pub fn during(&self, statement: HStmt, call: impl FnOnce() -> SqlReturn) -> Result<SqlReturn> {
        {
            let mut state = self.0.lock();
            if state.is_cancelled {
                return Err(cancelled());
            }
            state.call = Some(BlockingCall {
                statement,
                began: Instant::now(),
            });
        }
        let code = call();
        self.0.lock().call = None;
        Ok(code)
    }
}

impl Canceller for Activity {
    fn cancel(&self) {
        let mut state = self.0.lock();
        state.is_cancelled = true;
        while state.is_cancelled
            && let Some(call) = &state.call
        {
            let Some(wait) = CLEARLY_WAITING.checked_sub(call.began.elapsed()) else {
                // SAFETY: `during` cannot return, so the handle cannot be freed, while the lock is held.
                let _ = unsafe { sys::SQLCancel(call.statement) };
                return;
            };
            parking_lot::MutexGuard::unlocked(&mut state, || std::thread::sleep(wait));
        }
    }
}
