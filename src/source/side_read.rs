//! Reads that anydb makes of a caller's tables on its own account, such as samples.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::{Principal, Query, Session, Source, ToolCall};
use crate::bridge::{Fetch, Rows};
use crate::model::{Error, Result, Value};

/// What one sample of a table may take.
pub(super) const TIME_PER_READ: Duration = Duration::from_secs(2);
/// How long a stopped read has to end before its connection is given up.
const STOP_GRACE: Duration = Duration::from_millis(500);
/// A longer cell is no name, code or label.
const LONGEST_CELL: usize = 100;
/// A JVM attaches only to a thread with room on its stack.
const STACK_BYTES: usize = 8 << 20;

pub(super) fn spawn(name: &str, job: impl FnOnce() + Send + 'static) -> Result<()> {
    let thread = std::thread::Builder::new()
        .name(name.into())
        .stack_size(STACK_BYTES);
    thread
        .spawn(job)
        .map(drop)
        .map_err(|error| Error::internal(format!("Cannot start a thread: {error}")))
}

impl Source {
    /// Runs `job` in a session of its own, under `principal`, and stops it after `timeout`. Stopping
    /// it so costs the caller's own session nothing.
    pub(crate) fn aside<T: Send + 'static>(
        &self,
        principal: &Principal,
        timeout: Duration,
        job: impl FnOnce(&Arc<Source>, &ToolCall) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let source = self
            .this
            .upgrade()
            .ok_or_else(|| Error::internal("The source is gone."))?;
        let call = Arc::new(ToolCall::new(Session::of(principal.clone(), true), timeout));
        call.trace.lock().is_own = true;
        let ((sender, receiver), worker) = (mpsc::channel(), call.clone());
        spawn("aside", move || {
            let result = job(&source, &worker);
            worker.call.return_connections();
            let _ = sender.send(result);
        })?;
        if let Ok(result) = receiver.recv_timeout(timeout) {
            return result;
        }
        call.call.stop(call.call.timed_out());
        receiver
            .recv_timeout(STOP_GRACE)
            .unwrap_or_else(|_| Err(call.call.abandon()))
    }

    /// The rows of a query in portable SQL, through the whole pipeline. A masked cell comes as NULL.
    pub(super) fn read_own(
        &self,
        call: &ToolCall,
        text: &str,
        params: &[Value],
        most_rows: usize,
    ) -> Result<Vec<Vec<Value>>> {
        let query = Query {
            text: &format!("{text} LIMIT {most_rows}"),
            params,
            fetch: Fetch {
                max_rows: Some(most_rows as u64),
                max_cell_chars: Some(LONGEST_CELL),
                timeout: None,
            },
            generated: true,
            ..Query::default()
        };
        let mut result = Rows::default();
        let outcome = self.query(call, &query, &mut result)?;
        for (position, column) in result.columns.iter().enumerate() {
            if outcome.masked_columns.contains(&column.label) {
                for row in &mut result.rows {
                    row[position] = Value::Null;
                }
            }
        }
        Ok(result.rows)
    }
}
