//! Dials out to an endpoint and keeps a socket open there for each server.

mod program;
mod remote;
mod socket;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use self::socket::PipeUrl;
use super::frames::{self, BACKLOG, Frame};
use super::handler::Handler;
use crate::config::McpServer;
use crate::model::{Error, Result};
use crate::platform::process;
use crate::tools::{Caller, Toolbox};

const FIRST_DELAY: Duration = Duration::from_secs(1);
const LONGEST_DELAY: Duration = Duration::from_secs(60);
/// A connection that answered something, or lasted this long, starts the delays afresh.
const STEADY: Duration = Duration::from_secs(10);

pub enum Served {
    Own(Arc<Toolbox>),
    Others(Vec<(String, McpServer)>),
}

/// A server's two channels. It ends when `incoming` does, and closes the socket by ending first.
struct Channels {
    incoming: mpsc::Receiver<Frame>,
    outgoing: mpsc::Sender<String>,
    /// Fires when the socket has closed.
    gone: CancellationToken,
}

/// Runs until a signal comes.
pub async fn run(url: &str, served: Served) -> Result<()> {
    let (endpoint, stopping) = (PipeUrl::new(url)?, CancellationToken::new());
    let signal = process::stop_signal()
        .map_err(|error| Error::setup(format!("Cannot watch for signals: {error}")))?;
    let stop = stopping.clone();
    tokio::spawn(async move {
        signal.await;
        stop.cancel();
    });
    match served {
        Served::Own(toolbox) => {
            toolbox.warm_up();
            let serve = async |Channels {
                                   incoming,
                                   outgoing,
                                   gone,
                               }| {
                let handler = Handler {
                    gone,
                    ..Handler::new(&toolbox, Caller::dialled())
                };
                frames::serve(handler, incoming, outgoing).await;
                Ok(())
            };
            keep_dialling("anydb", &endpoint, &stopping, serve).await;
            toolbox.finish_calls(Duration::ZERO).await;
            toolbox.close(None);
        }
        Served::Others(servers) => {
            let bridges = servers.iter().map(|(name, server)| {
                keep_dialling(
                    name,
                    &endpoint,
                    &stopping,
                    async move |channels| match server {
                        McpServer::Program { command, args, env } => {
                            program::serve(command, args, env, channels).await
                        }
                        McpServer::Remote {
                            url,
                            headers,
                            is_sse,
                        } => remote::serve(url, headers, *is_sse, channels).await,
                    },
                )
            });
            futures::future::join_all(bridges).await;
        }
    }
    Ok(())
}

async fn keep_dialling(
    name: &str,
    endpoint: &PipeUrl,
    stopping: &CancellationToken,
    serve: impl AsyncFn(Channels) -> Result<(), String>,
) {
    let mut delay = FIRST_DELAY;
    while let Some(dialled) = stopping.run_until_cancelled(endpoint.dial()).await {
        let cause = match dialled {
            Ok(socket) => {
                tracing::info!("{name}: connected to {endpoint}");
                let ((requests, incoming), (outgoing, replies)) =
                    (mpsc::channel(BACKLOG), mpsc::channel(BACKLOG));
                let (since, gone) = (Instant::now(), CancellationToken::new());
                let relay = async {
                    let _closed = gone.drop_guard_ref();
                    socket::relay(socket, requests, replies, stopping).await
                };
                let (end, served) = tokio::join!(
                    relay,
                    serve(Channels {
                        incoming,
                        outgoing,
                        gone: gone.clone()
                    })
                );
                if since.elapsed() >= STEADY || (end.carried_replies && served.is_ok()) {
                    delay = FIRST_DELAY;
                }
                served.err().unwrap_or(end.cause)
            }
            Err(cause) => format!("cannot reach {endpoint}: {cause}"),
        };
        if !stopping.is_cancelled() {
            tracing::warn!("{name}: {cause}; dialling again in {delay:?}");
            stopping
                .run_until_cancelled(tokio::time::sleep(delay))
                .await;
            delay = (delay * 2).min(LONGEST_DELAY);
        }
    }
}
