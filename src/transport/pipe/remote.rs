//! Bridges a server that is reached over Streamable HTTP or the older SSE.

use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use ureq::http::{Request, Response, Uri};

use super::Channels;
use crate::transport::LARGEST_MESSAGE;
use crate::transport::frames::Frame;

const MOST_REDIRECTS: usize = 3;

/// What the threads that wait on the server have to report.
enum RemoteEvent {
    /// Where an SSE server takes its messages.
    PostTo(String),
    Message(String),
    Failed(String),
}

struct Remote {
    agent: ureq::Agent,
    /// The operator's, then those that the handshake adds.
    headers: Mutex<Vec<(String, String)>>,
    events: mpsc::Sender<RemoteEvent>,
}

pub async fn serve(
    url: &str,
    headers: &[(String, String)],
    is_sse: bool,
    channels: Channels,
) -> Result<(), String> {
    let Channels {
        mut incoming,
        outgoing,
        ..
    } = channels;
    let (events, mut received) = mpsc::channel(1);
    let tls = crate::platform::tls::for_ureq();
    let config = ureq::Agent::config_builder()
        .timeout_connect(Some(Duration::from_secs(15)))
        .tls_config(tls);
    // On a redirect, ureq would carry the headers to any server, and would not repeat a POST.
    let agent = config.max_redirects(0).build().into();
    let remote = Arc::new(Remote {
        agent,
        headers: Mutex::new(headers.to_vec()),
        events,
    });
    let mut post_to = if is_sse { None } else { Some(url.to_owned()) };
    if is_sse {
        let (remote, url) = (remote.clone(), url.to_owned());
        spawn_blocking(move || {
            let end = remote
                .exchange("GET", &url, Vec::new())
                .err()
                .unwrap_or_else(|| "its stream ended".into());
            remote.report(RemoteEvent::Failed(end))
        });
    }
    let end = loop {
        tokio::select! {
            frame = incoming.recv(), if post_to.is_some() => {
                let (Some(Frame::Message(body)), Some(url)) = (frame, post_to.clone()) else { break Ok(()) };
                let is_request = serde_json::from_slice::<Value>(&body).is_ok_and(|message| message["id"] != Value::Null);
                let remote = remote.clone();
                let posted = spawn_blocking(move || remote.exchange("POST", &url, body).map_err(|cause| remote.report(RemoteEvent::Failed(cause))));
                // `notifications/initialized` must arrive before the request that follows it.
                if !is_request {
                    let _ = tokio::time::timeout(Duration::from_secs(2), posted).await;
                }
            }
            Some(event) = received.recv() => match event {
                RemoteEvent::PostTo(path) => post_to = Some(same_origin_url(url, &path).ok_or("it names an endpoint on another server")?),
                RemoteEvent::Message(text) => drop(outgoing.send(text).await),
                RemoteEvent::Failed(cause) => break Err(format!("the server at `url` failed: {cause}")),
            },
            () = outgoing.closed() => break Ok(()),
        }
    };
    drop(received);
    if !is_sse {
        let url = url.to_owned();
        spawn_blocking(move || remote.exchange("DELETE", &url, Vec::new()));
    }
    end
}

/// The headers hold secrets, so they go only to the server that the operator named.
fn same_origin_url(url: &str, path: &str) -> Option<String> {
    let base: Uri = url.parse().ok()?;
    let origin = format!("{}://{}", base.scheme()?, base.authority()?);
    if path.starts_with(&format!("{origin}/")) {
        Some(path.to_owned())
    } else if path.starts_with("//") {
        None
    } else if path.starts_with('/') {
        Some(format!("{origin}{path}"))
    } else if path.contains("://") {
        None
    } else {
        let (folder, _) = base.path().rsplit_once('/')?;
        Some(format!("{origin}{folder}/{path}"))
    }
}

impl Remote {
    /// False once nobody listens.
    fn report(&self, event: RemoteEvent) -> bool {
        self.events.blocking_send(event).is_ok()
    }

    fn remember(&self, header: &str, value: &str) {
        let mut headers = self.headers.lock();
        headers.retain(|(name, _)| name != header);
        headers.push((header.to_owned(), value.to_owned()));
    }

    fn exchange(&self, method: &str, url: &str, body: Vec<u8>) -> Result<(), String> {
        let mut url = url.to_owned();
        for _ in 0..=MOST_REDIRECTS {
            let response = self.send(method, &url, &body)?;
            if !response.status().is_redirection() {
                return self.read(response).map_err(|error| error.to_string());
            }
            let location = response
                .headers()
                .get("location")
                .and_then(|value| value.to_str().ok());
            url = location
                .and_then(|location| same_origin_url(&url, location))
                .ok_or("it redirects to another server; put that address in `url`")?;
        }
        Err("it keeps redirecting".into())
    }

    fn send(&self, method: &str, url: &str, body: &[u8]) -> Result<Response<ureq::Body>, String> {
        let request = Request::builder()
            .method(method)
            .uri(url)
            .header("accept", "application/json, text/event-stream")
            .header("content-type", "application/json");
        let request = self
            .headers
            .lock()
            .iter()
            .fold(request, |request, (name, value)| {
                request.header(name, value)
            });
        let request = request
            .body(body)
            .map_err(|_| "its URL or a header is not valid")?;
        self.agent.run(request).map_err(|error| match error {
            ureq::Error::BadUri(_) => "its URL is not valid".to_owned(),
            other => other.to_string(),
        })
    }

    fn read(&self, response: Response<ureq::Body>) -> std::io::Result<()> {
        if let Some(session) = response
            .headers()
            .get("mcp-session-id")
            .and_then(|value| value.to_str().ok())
        {
            self.remember("mcp-session-id", session);
        }
        let is_stream = response.body().mime_type() == Some("text/event-stream");
        let mut body =
            BufReader::new(response.into_body().into_reader()).take(LARGEST_MESSAGE as u64);
        if !is_stream {
            self.deliver(std::io::read_to_string(body)?);
            return Ok(());
        }
        let (mut line, mut event, mut data) = (String::new(), String::new(), String::new());
        while body.read_line(&mut line)? > 0 && !self.events.is_closed() {
            match line
                .trim_end()
                .split_once(':')
                .map(|(field, value)| (field, value.trim_start()))
            {
                Some(("event", name)) => event = name.to_owned(),
                Some(("data", text)) => data.push_str(text),
                Some(_) => {}
                None => {
                    match (
                        std::mem::take(&mut event).as_str(),
                        std::mem::take(&mut data),
                    ) {
                        ("endpoint", path) => drop(self.report(RemoteEvent::PostTo(path))),
                        (_, text) => self.deliver(text),
                    }
                    body.set_limit(LARGEST_MESSAGE as u64);
                }
            }
            line.clear();
        }
        Ok(())
    }

    fn deliver(&self, text: String) {
        let Ok(message @ (Value::Object(_) | Value::Array(_))) = serde_json::from_str(&text) else {
            return;
        };
        if let Some(version) = message["result"]["protocolVersion"].as_str() {
            self.remember("mcp-protocol-version", version);
        }
        self.report(RemoteEvent::Message(text.replace(['\r', '\n'], "")));
    }
}
