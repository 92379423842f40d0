//! The envelopes of REST replies and of JSON-RPC errors that HTTP itself raises.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use rmcp::model::ErrorCode;
use serde::Serialize;
use serde_json::{Value, json};

use super::gate::Requester;
use super::rate::Exceeded;
use crate::transport::message::error_reply;

/// JSON-RPC's code for an error of the server's own.
pub const SERVER_ERROR: ErrorCode = ErrorCode(-32000);

pub fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}

pub fn rpc_failure(status: StatusCode, id: &Value, code: ErrorCode, message: &str) -> Response {
    (status, Json(error_reply(id, code, message))).into_response()
}

impl Requester {
    fn metadata(&self) -> Value {
        json!({ "timestamp": now(), "requestId": self.request_id })
    }

    pub fn success(&self, data: Value) -> Response {
        self.success_with(&data, None)
    }

    pub fn success_with(&self, data: &impl Serialize, execution_time: Option<&Value>) -> Response {
        #[derive(Serialize)]
        struct Success<T> {
            success: bool,
            data: T,
            metadata: Value,
        }
        let mut metadata = self.metadata();
        if let Some(time) = execution_time {
            metadata["executionTime"] = time.clone();
        }
        Json(Success {
            success: true,
            data,
            metadata,
        })
        .into_response()
    }

    pub fn failure(&self, status: StatusCode, code: &str, message: &str) -> Response {
        let body = json!({ "success": false, "error": { "code": code, "message": message }, "metadata": self.metadata() });
        (status, Json(body)).into_response()
    }

    pub fn too_many(&self, exceeded: &Exceeded) -> Response {
        let refusal = self.failure(
            StatusCode::TOO_MANY_REQUESTS,
            "RATE_LIMIT_EXCEEDED",
            &exceeded.message,
        );
        ([(header::RETRY_AFTER, exceeded.seconds_left)], refusal).into_response()
    }
}
