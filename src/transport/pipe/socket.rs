//! The pipe's WebSocket: dialling, keep-alive, and frames in and out.

use std::fmt;
use std::time::Duration;

use futures::{SinkExt, StreamExt};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::http::Uri;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream};
use tokio_util::sync::CancellationToken;

use crate::model::{Error, Result};
use crate::transport::LARGEST_MESSAGE;
use crate::transport::frames::Frame;

const DIAL_TIMEOUT: Duration = Duration::from_secs(15);
const PING_EVERY: Duration = Duration::from_secs(20);
/// Not even a pong for this long means that the line is dead.
const LONGEST_SILENCE: Duration = Duration::from_secs(50);

type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

/// The value of MCP_ENDPOINT. It holds a token, so only its host is displayed.
pub struct PipeUrl(Uri);

impl fmt::Display for PipeUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.host().unwrap_or_default())
    }
}

impl PipeUrl {
    pub fn new(url: &str) -> Result<Self> {
        let uri = url
            .parse::<Uri>()
            .ok()
            .filter(|uri| matches!(uri.scheme_str(), Some("ws" | "wss")));
        uri.map(Self).ok_or_else(|| {
            Error::setup("MCP_ENDPOINT must be a ws:// or wss:// address, with no spaces.")
        })
    }

    pub async fn dial(&self) -> Result<Socket, String> {
        let config = WebSocketConfig::default().max_message_size(Some(LARGEST_MESSAGE));
        match timeout(
            DIAL_TIMEOUT,
            tokio_tungstenite::connect_async_with_config(&self.0, Some(config), true),
        )
        .await
        {
            Ok(Ok((socket, _))) => Ok(socket),
            Ok(Err(error)) => Err(describe(&error)),
            Err(_) => Err("it did not answer".into()),
        }
    }
}

/// Some of tungstenite's messages quote the URL, and so the token.
fn describe(error: &tungstenite::Error) -> String {
    match error {
        tungstenite::Error::Http(response) => {
            format!(
                "it answered {}; check the token in MCP_ENDPOINT",
                response.status()
            )
        }
        tungstenite::Error::Url(_) => "its address is not usable".into(),
        other => other.to_string(),
    }
}

pub struct End {
    pub cause: String,
    pub carried_replies: bool,
}

pub async fn relay(
    socket: Socket,
    requests: mpsc::Sender<Frame>,
    mut replies: mpsc::Receiver<String>,
    stopping: &CancellationToken,
) -> End {
    let ((mut sink, mut stream), mut carried_replies) = (socket.split(), false);
    let read = async {
        loop {
            match timeout(LONGEST_SILENCE, stream.next()).await {
                Ok(Some(Ok(frame @ (Message::Text(_) | Message::Binary(_))))) => {
                    let _ = requests
                        .send(Frame::Message(frame.into_data().into()))
                        .await;
                }
                Ok(Some(Ok(Message::Close(_))) | None) => {
                    return "the endpoint closed the socket".to_owned();
                }
                Ok(Some(Ok(_))) => {}
                Ok(Some(Err(error))) => return describe(&error),
                Err(_) => return "the endpoint stopped answering".to_owned(),
            }
        }
    };
    let write = async {
        let mut pings =
            tokio::time::interval_at(tokio::time::Instant::now() + PING_EVERY, PING_EVERY);
        loop {
            let frame = tokio::select! {
                reply = replies.recv() => match reply {
                    Some(reply) => Message::text(reply + "\n"),
                    None => return "the server ended".to_owned(),
                },
                _ = pings.tick() => Message::Ping(Default::default()),
            };
            carried_replies |= frame.is_text();
            if let Err(error) = sink.send(frame).await {
                return describe(&error);
            }
        }
    };
    let cause = tokio::select! {
        cause = read => cause,
        cause = write => cause,
        () = stopping.cancelled() => String::new(),
    };
    let _ = timeout(Duration::from_secs(1), sink.close()).await;
    End {
        cause,
        carried_replies,
    }
}
