//! What every request passes first: Host, Origin, key, rate, and a body of bounded size and time.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{ConnectInfo, FromRequestParts, Query, Request, State};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tower_http::cors::{AllowHeaders, AllowMethods, AllowOrigin, CorsLayer};

use super::{Gateway, GatewayState};
use crate::config::{ApiKey, ServerSettings};
use crate::model::{Error, Result};
use crate::tools::Caller;
use crate::transport::LARGEST_MESSAGE;

const OPEN_PATHS: [&str; 3] = ["/health", "/api/health", "/api/info"];
const MCP_PATHS: [&str; 4] = ["/mcp", "/mcp/", "/sse", "/sse/message"];
const BODY_TIMEOUT: Duration = Duration::from_secs(15);
pub const SESSION_HEADER: HeaderName = HeaderName::from_static("mcp-session-id");

/// An admitted request's sender.
#[derive(Clone)]
pub struct Requester {
    key: Option<ApiKey>,
    address: IpAddr,
    /// What its requests are counted under.
    pub account: String,
    pub request_id: String,
}

impl Requester {
    pub fn caller(&self, stateless: bool) -> Arc<Caller> {
        let caller = Caller::remote(self.key.as_ref(), stateless);
        *caller.address.lock() = Some(self.address);
        caller
    }

    /// The session of this name, if it is open and this sender's.
    pub fn session(&self, gateway: &Gateway, name: &str) -> Option<Arc<Caller>> {
        let caller = gateway
            .toolbox
            .sessions
            .find(&self.caller(true).session.who, name)?;
        *caller.address.lock() = Some(self.address);
        Some(caller)
    }
}

impl<S: Sync> FromRequestParts<S> for Requester {
    type Rejection = StatusCode;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, StatusCode> {
        parts
            .extensions
            .remove()
            .ok_or(StatusCode::INTERNAL_SERVER_ERROR)
    }
}

/// Header values may be UTF-8, as a database's name is.
pub fn header_text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    str::from_utf8(headers.get(name)?.as_bytes()).ok()
}

pub async fn admit(
    State(gateway): GatewayState,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    let response = match check(&gateway, peer, request).await {
        Ok(request) => next.run(request).await,
        Err(refusal) => *refusal,
    };
    *gateway
        .responses
        .lock()
        .entry(response.status().as_u16())
        .or_default() += 1;
    response
}

async fn check(
    gateway: &Gateway,
    peer: SocketAddr,
    request: Request,
) -> Result<Request, Box<Response>> {
    let ((mut parts, body), settings) = (request.into_parts(), &gateway.toolbox.server);
    let presented = presented_key(&parts);
    let key = presented
        .as_ref()
        .and_then(|text| find_key(&settings.keys, text))
        .cloned();
    let given_id = header_text(&parts.headers, "x-request-id").filter(|id| id.len() <= 200);
    let requester = Requester {
        account: key
            .as_ref()
            .map_or_else(|| peer.ip().to_string(), |key| format!("key {}", key.name)),
        request_id: given_id.map_or_else(|| uuid::Uuid::new_v4().to_string(), str::to_owned),
        key,
        address: peer.ip(),
    };
    let refuse = |status, code, message: &str| Box::new(requester.failure(status, code, message));
    let challenge = |scheme, message: &str| {
        let mut refusal = refuse(StatusCode::UNAUTHORIZED, "UNAUTHORIZED", message);
        refusal
            .headers_mut()
            .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static(scheme));
        refusal
    };

    let host = header_text(&parts.headers, header::HOST).unwrap_or_default();
    let is_open = OPEN_PATHS.contains(&parts.uri.path());
    // A load balancer's health check may send no Host, which a browser always does.
    if !(is_our_name(host, gateway.address, settings) || (is_open && host.is_empty())) {
        let message =
            "The Host header names another server. The operator adds names with --server-names.";
        return Err(refuse(StatusCode::FORBIDDEN, "FORBIDDEN", message));
    }
    let is_allowed = |origin: &HeaderValue| {
        origin
            .to_str()
            .is_ok_and(|origin| is_allowed_origin(origin, host, settings))
    };
    if !parts.headers.get_all(header::ORIGIN).iter().all(is_allowed) {
        let message =
            "This Origin may not call anydb. The operator adds origins with --cors-origins.";
        return Err(refuse(StatusCode::FORBIDDEN, "FORBIDDEN", message));
    }
    if !is_open {
        gateway
            .rate
            .count(&requester.account, 1)
            .map_err(|exceeded| Box::new(requester.too_many(&exceeded)))?;
        if !settings.keys.is_empty() && requester.key.is_none() {
            gateway.toolbox.denials.key(peer.ip(), presented.is_some());
        }
        if !settings.keys.is_empty() && presented.is_none() {
            let message =
                "A key is needed. Send it as `Authorization: Bearer KEY` or `X-API-Key: KEY`.";
            return Err(challenge("Bearer", message));
        }
        if !settings.keys.is_empty() && requester.key.is_none() {
            let message = "The key is not valid. Ask the operator for one.";
            // MCP requires 401 for a wrong key. REST callers rely on 403.
            return Err(if MCP_PATHS.contains(&parts.uri.path()) {
                challenge("Bearer error=\"invalid_token\"", message)
            } else {
                refuse(StatusCode::FORBIDDEN, "FORBIDDEN", message)
            });
        }
    }

    let too_large = || {
        let message = format!(
            "The body is over the limit of {} MB. Send less at once.",
            LARGEST_MESSAGE >> 20
        );
        refuse(StatusCode::PAYLOAD_TOO_LARGE, "PAYLOAD_TOO_LARGE", &message)
    };
    let largest = if is_open { 0 } else { LARGEST_MESSAGE };
    if hyper::body::Body::size_hint(&body).lower() > largest as u64 {
        return Err(too_large());
    }
    let bytes = tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(body, largest))
        .await
        .map_err(|_| {
            refuse(
                StatusCode::REQUEST_TIMEOUT,
                "REQUEST_TIMEOUT",
                &format!("The body did not arrive in {BODY_TIMEOUT:?}."),
            )
        })?;
    let bytes = bytes.map_err(|_| too_large())?;
    parts.extensions.insert(requester);
    Ok(Request::from_parts(parts, Body::from(bytes)))
}

fn presented_key(parts: &Parts) -> Option<String> {
    let bearer = header_text(&parts.headers, header::AUTHORIZATION)
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let in_header = header_text(&parts.headers, "x-api-key").or(bearer.map(|(_, key)| key));
    if let Some(key) = in_header {
        return Some(key.trim().to_owned());
    }
    // Many WebSocket clients can set nothing but the URL.
    if !parts.headers.contains_key(header::SEC_WEBSOCKET_KEY) {
        return None;
    }
    let Query(mut query) = Query::<HashMap<String, String>>::try_from_uri(&parts.uri).ok()?;
    query.remove("token")
}

/// Compares digests in constant time, so that neither a key's text nor its length can be timed.
fn find_key<'a>(keys: &'a [ApiKey], presented: &str) -> Option<&'a ApiKey> {
    let digest = Sha256::digest(presented);
    keys.iter()
        .find(|key| Sha256::digest(key.secret.expose()).ct_eq(&digest).into())
}

/// Stops DNS rebinding: a web page whose own name resolves to loopback sends that name as Host.
/// On other addresses callers need keys, which such a page lacks.
fn is_our_name(host: &str, address: SocketAddr, settings: &ServerSettings) -> bool {
    let Ok(authority) = host.parse::<Authority>() else {
        return false;
    };
    let name = authority.host().trim_matches(['[', ']']);
    name.eq_ignore_ascii_case("localhost")
        || name
            .parse::<IpAddr>()
            .is_ok_and(|ip| ip.is_loopback() || ip == address.ip() || address.ip().is_unspecified())
        || settings
            .server_names
            .iter()
            .any(|ours| ours.eq_ignore_ascii_case(name) || ours.eq_ignore_ascii_case(host))
        || (settings.server_names.is_empty() && !address.ip().is_loopback())
}

fn is_allowed_origin(origin: &str, host: &str, settings: &ServerSettings) -> bool {
    origin
        .split_once("://")
        .is_some_and(|(_, authority)| authority.eq_ignore_ascii_case(host))
        || settings
            .cors_origins
            .iter()
            .any(|allowed| allowed == "*" || plain_origin(allowed) == plain_origin(origin))
}

fn plain_origin(origin: &str) -> String {
    origin.trim_end_matches('/').to_lowercase()
}

pub fn cors(settings: &ServerSettings) -> Result<Option<CorsLayer>> {
    if settings.cors_origins.is_empty() {
        return Ok(None);
    }
    let layer = CorsLayer::new()
        .allow_methods(AllowMethods::mirror_request())
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([SESSION_HEADER, header::RETRY_AFTER]);
    // Browsers send no credentials to a wildcard.
    if settings.cors_origins.iter().any(|origin| origin == "*") {
        return Ok(Some(layer.allow_origin(AllowOrigin::any())));
    }
    let parse = |origin: &String| match HeaderValue::from_str(&plain_origin(origin)) {
        Ok(value) if origin.contains("://") => Ok(value),
        _ => Err(Error::setup(format!(
            "--cors-origins: write {origin:?} as https://HOST or http://HOST:PORT."
        ))),
    };
    let origins = settings
        .cors_origins
        .iter()
        .map(parse)
        .collect::<Result<Vec<_>>>()?;
    Ok(Some(
        layer
            .allow_origin(origins)
            .allow_credentials(settings.cors_credentials),
    ))
}
