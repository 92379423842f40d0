//! Runs blocking work under its deadline, so that no driver can hang or crash the server.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, interval_at, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::model::{Error, ErrorKind, Result};
use crate::source::ToolCall;

/// How long a stopped statement has to end before its connection is given up.
const STOP_GRACE: Duration = Duration::from_millis(1500);
const PROGRESS_EVERY: Duration = Duration::from_secs(1);

/// A transport's hold on a call.
#[derive(Clone, Default)]
pub struct Oversight {
    pub cancel: CancellationToken,
    /// Takes the seconds spent and a line on how far the call has come.
    pub progress: Option<mpsc::Sender<(f64, String)>>,
}

/// `afterwards` runs on the worker once the result has been handed over.
pub async fn supervise<T: Send + 'static>(
    work: &Arc<ToolCall>,
    oversight: &Oversight,
    job: impl FnOnce() -> Result<T> + Send + 'static,
    afterwards: impl FnOnce() + Send + 'static,
) -> Result<T> {
    let (sender, mut receiver) = oneshot::channel();
    let worker = work.clone();
    tokio::task::spawn_blocking(move || {
        let result = catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|_| Err(crashed()));
        let _ = sender.send(result);
        worker.call.return_connections();
        afterwards();
    });
    let mut ticks = interval_at(Instant::now() + PROGRESS_EVERY, PROGRESS_EVERY);
    let reason = loop {
        tokio::select! {
            biased;
            result = &mut receiver => return result.unwrap_or_else(|_| Err(crashed())),
            () = oversight.cancel.cancelled() => break cancelled(),
            () = sleep(work.call.remaining()) => break work.call.timed_out(),
            _ = ticks.tick(), if oversight.progress.is_some() => report(work, oversight),
        }
    };
    work.call.stop(reason);
    match timeout(STOP_GRACE, receiver).await {
        Ok(result) => result.unwrap_or_else(|_| Err(crashed())),
        Err(_) => Err(work.call.abandon()),
    }
}

/// A report that the client is too slow to take is dropped; the next one says more.
fn report(work: &ToolCall, oversight: &Oversight) {
    let Some(progress) = &oversight.progress else {
        return;
    };
    let message = work.progress.lock().clone();
    let message = message.unwrap_or_else(|| "Waiting for the database".into());
    let _ = progress.try_send((work.call.elapsed().as_secs_f64(), message));
}

pub(super) fn cancelled() -> Error {
    Error::new(ErrorKind::Cancelled, "The call was cancelled.")
}

pub(super) fn crashed() -> Error {
    Error::internal(
        "anydb met an internal fault in this call; other calls are not affected. Its log has the details for a bug report.",
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Permissions;
    use crate::source::Session;

    fn work(timeout: Duration) -> Arc<ToolCall> {
        Arc::new(ToolCall::new(
            Session::new("test", Permissions::READ, false),
            timeout,
        ))
    }

    #[tokio::test]
    async fn a_panic_fails_only_its_call() {
        let (work, oversight) = (work(Duration::from_secs(60)), Oversight::default());
        let failed = supervise::<()>(&work, &oversight, || panic!("on purpose"), || ()).await;
        assert_eq!(failed.unwrap_err().kind, ErrorKind::Internal);
        assert_eq!(
            supervise(&work, &oversight, || Ok(7), || ()).await.unwrap(),
            7
        );
    }

    #[tokio::test]
    async fn work_that_never_ends_is_answered() {
        let (_release, blocked) = std::sync::mpsc::channel::<()>();
        let hung = supervise(
            &work(Duration::from_millis(1)),
            &Oversight::default(),
            move || Ok(blocked.recv()),
            || (),
        )
        .await;
        assert_eq!(hung.unwrap_err().kind, ErrorKind::Timeout);
    }
}
