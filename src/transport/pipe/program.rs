//! Bridges a server that speaks MCP on its stdin and stdout.

use std::process::Stdio;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::Channels;
use crate::platform::children::ProcessGroup;
use crate::transport::frames::{BACKLOG, Frame};
use crate::transport::stdio::read_lines;

/// How long a server has to end by itself once its stdin closes, and again once it is told to.
const END_PATIENCE: Duration = Duration::from_secs(2);

pub async fn serve(
    command: &str,
    args: &[String],
    env: &[(String, String)],
    channels: Channels,
) -> Result<(), String> {
    let Channels {
        mut incoming,
        outgoing,
        gone,
    } = channels;
    let mut program = Command::new(command);
    // The token is the pipe's own.
    program
        .args(args)
        .envs(env.iter().cloned())
        .env_remove("MCP_ENDPOINT")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let (mut child, group) = ProcessGroup::spawn(&mut program)
        .map_err(|error| format!("cannot start {command}: {error}"))?;
    let (Some(mut stdin), Some(stdout)) = (child.stdin.take(), child.stdout.take()) else {
        return Ok(());
    };
    let to_child = async move {
        while let Some(Frame::Message(mut line)) = incoming.recv().await {
            // In JSON a line break can only be white space.
            line.retain(|byte| !b"\r\n".contains(byte));
            line.push(b'\n');
            let _ = stdin.write_all(&line).await;
        }
    };
    let (lines, mut read) = mpsc::channel(BACKLOG);
    let from_child = async move {
        while let Some(frame) = read.recv().await {
            match frame {
                Frame::Message(line) if matches!(line.trim_ascii().first(), Some(b'{' | b'[')) => {
                    let _ = outgoing
                        .send(String::from_utf8_lossy(line.trim_ascii()).into_owned())
                        .await;
                }
                _ => tracing::warn!(
                    "{command} printed a line that is no MCP message, or is too large; it is dropped"
                ),
            }
        }
    };
    let exited = async {
        let _ = child.wait().await;
        // The program's last replies may still be in its stdout, which one of its children can hold open.
        tokio::time::sleep(Duration::from_millis(200)).await;
    };
    let ended_first = tokio::select! {
        biased;
        () = gone.cancelled() => false,
        () = to_child => false,
        _ = async { tokio::join!(read_lines(stdout, lines), from_child) } => true,
        () = exited => true,
    };
    let mut status = timeout(END_PATIENCE, child.wait()).await;
    if status.is_err() {
        group.ask_to_end();
        status = timeout(END_PATIENCE, child.wait()).await;
    }
    match status {
        _ if !ended_first => Ok(()),
        Ok(Ok(status)) => Err(format!("{command} ended with {status}")),
        _ => Err(format!("{command} closed its stdout")),
    }
}
