//! A session that lasts as long as its SSE stream or its WebSocket.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::Response;

use super::Gateway;
use super::gate::Requester;
use crate::tools::Caller;
use crate::transport::handler::Handler;

/// Dropping it stops the session's calls and ends the session.
pub struct StreamSession {
    pub gateway: Arc<Gateway>,
    pub name: String,
    pub handler: Handler,
}

impl StreamSession {
    /// On failure, the response to send.
    pub fn new(
        gateway: Arc<Gateway>,
        requester: &Requester,
        caller: Arc<Caller>,
    ) -> Result<Self, Box<Response>> {
        match gateway.toolbox.sessions.add(caller.clone()) {
            Ok(name) => Ok(Self {
                handler: Handler::new(&gateway.toolbox, caller),
                gateway,
                name,
            }),
            Err(error) => Err(requester
                .failure(
                    StatusCode::TOO_MANY_REQUESTS,
                    "TOO_MANY_SESSIONS",
                    &error.message,
                )
                .into()),
        }
    }
}

impl Drop for StreamSession {
    fn drop(&mut self) {
        self.handler.gone.cancel();
        self.gateway.streams.lock().remove(&self.name);
        self.gateway.toolbox.sessions.remove(&self.handler.caller);
    }
}
