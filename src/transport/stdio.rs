//! MCP over stdin and stdout, one message a line.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;

use super::LARGEST_MESSAGE;
use super::frames::{self, BACKLOG, Frame};
use super::handler::Handler;
use crate::model::{Error, Result};
use crate::platform::{process, stdio};
use crate::tools::{Caller, Toolbox};

/// A script that pipes in its requests and closes stdin still gets the quick ones answered.
const GRACE_AFTER_STDIN: Duration = Duration::from_secs(2);
const FLUSH_TIMEOUT: Duration = Duration::from_millis(300);

/// Serves until stdin ends, the client stops reading, the parent dies or a signal comes.
pub async fn serve(toolbox: &Arc<Toolbox>, stdout: File) -> Result<()> {
    let failed = |error| Error::setup(format!("Cannot use stdin and stdout: {error}"));
    let (signal, (input, output)) = (
        process::stop_signal().map_err(failed)?,
        stdio::streams(stdout).map_err(failed)?,
    );
    let ((frames, incoming), (outgoing, replies)) =
        (mpsc::channel(BACKLOG), mpsc::channel(BACKLOG));
    let caller = Caller::local("stdio");
    tokio::spawn(frames::serve(
        Handler::new(toolbox, caller.clone()),
        incoming,
        outgoing,
    ));
    // Drivers load only once the handshake has been answered.
    let warming = toolbox.clone();
    let mut writer = tokio::spawn(write_lines(replies, output, move || warming.warm_up()));
    let until_answered = async {
        read_lines(input, frames).await;
        tokio::time::sleep(GRACE_AFTER_STDIN).await;
    };
    let flushed = tokio::select! {
        _ = &mut writer => true,
        () = until_answered => false,
        () = signal => false,
        () = process::parent_death() => false,
    };
    toolbox.finish_calls(Duration::ZERO).await;
    if !flushed {
        let _ = tokio::time::timeout(FLUSH_TIMEOUT, writer).await;
    }
    toolbox.close(Some(&caller));
    Ok(())
}

/// Sends each line as a frame until the stream ends. A line over the limit is skipped, not stored.
pub(super) async fn read_lines(input: impl AsyncRead + Unpin, frames: mpsc::Sender<Frame>) {
    let mut input = BufReader::new(input);
    let mut skipping = false;
    loop {
        let mut line = Vec::new();
        let Ok(1..) = (&mut input)
            .take(LARGEST_MESSAGE as u64 + 1)
            .read_until(b'\n', &mut line)
            .await
        else {
            return;
        };
        let unfinished = line.len() > LARGEST_MESSAGE && !line.ends_with(b"\n");
        let frame = if unfinished {
            Frame::TooLarge
        } else {
            Frame::Message(line)
        };
        if !std::mem::replace(&mut skipping, unfinished) && frames.send(frame).await.is_err() {
            return;
        }
    }
}

pub(super) async fn write_lines(
    mut lines: mpsc::Receiver<String>,
    mut output: impl AsyncWrite + Unpin,
    after_first: impl FnOnce(),
) {
    let mut after_first = Some(after_first);
    while let Some(mut line) = lines.recv().await {
        line.push('\n');
        if output.write_all(line.as_bytes()).await.is_err() || output.flush().await.is_err() {
            return;
        }
        if let Some(action) = after_first.take() {
            action();
        }
    }
}
