//! The REST routes of universal-db-mcp, each a thin wrapper around a tool.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Query, RawPathParams, State};
use axum::http::{Method, StatusCode};
use axum::response::Response;
use axum::routing::{MethodFilter, on};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};

use super::gate::Requester;
use super::{Gateway, GatewayState};
use crate::model::{Error, ErrorKind, Result};
use crate::tools::{Arguments, Body, Oversight, Reply, rest_views};

pub struct Route {
    pub method: Method,
    pub path: &'static str,
    pub summary: &'static str,
    /// The tool whose parameters and permissions it has.
    pub tool: &'static str,
    pub required: &'static [&'static str],
    /// Its error code, before `_FAILED`.
    pub code: &'static str,
}

const fn route(
    method: Method,
    path: &'static str,
    (tool, required): (&'static str, &'static [&'static str]),
    code: &'static str,
    summary: &'static str,
) -> Route {
    Route {
        method,
        path,
        summary,
        tool,
        required,
        code,
    }
}

#[rustfmt::skip]
pub static ROUTES: [Route; 12] = [
    route(Method::POST, "/api/connect", ("connect_database", &["type"]), "CONNECTION", "Open a session on a database"),
    route(Method::POST, "/api/disconnect", ("disconnect_database", &["sessionId"]), "DISCONNECTION", "End a session"),
    route(Method::POST, "/api/query", ("execute_query", &["query"]), "QUERY", "Run a statement; `rows` is JSON text"),
    route(Method::POST, "/api/execute", ("execute_query", &["query"]), "EXECUTE", "Run a statement; `rows` is an array"),
    route(Method::GET, "/api/tables", ("list_tables", &[]), "LIST_TABLES", "List the names of all tables"),
    route(Method::GET, "/api/search", ("search_schema", &["query"]), "SEARCH_SCHEMA", "Find the tables for a question"),
    route(Method::GET, "/api/schema", ("get_schema", &[]), "GET_SCHEMA", "Describe tables and their relationships"),
    route(Method::GET, "/api/schema/{tableName}", ("get_table_info", &["tableName"]), "GET_TABLE_INFO", "Describe a table"),
    route(Method::GET, "/api/enum-values", ("get_enum_values", &["tableName", "columnName"]), "GET_ENUM_VALUES", "List a column's values"),
    route(Method::GET, "/api/sample-data", ("get_sample_data", &["tableName"]), "GET_SAMPLE_DATA", "Show a few rows, masked"),
    route(Method::DELETE, "/api/cache", ("clear_cache", &[]), "CLEAR_CACHE", "Clear the schema cache"),
    route(Method::GET, "/api/cache/status", ("get_connection_status", &[]), "GET_CACHE_STATUS", "Show the schema cache's state"),
];

pub fn routes() -> Router<Arc<Gateway>> {
    ROUTES.iter().fold(Router::new(), |router, route| {
        let handler = async move |State(gateway): GatewayState,
                                  requester: Requester,
                                  path: RawPathParams,
                                  Query(mut input): Query<Map<String, Value>>,
                                  body: Bytes| {
            input.extend(
                path.iter()
                    .map(|(name, value)| (name.to_owned(), value.into())),
            );
            respond(&gateway, &requester, route, input, &body).await
        };
        router.route(
            route.path,
            on(
                MethodFilter::try_from(route.method.clone()).unwrap_or(MethodFilter::GET),
                handler,
            ),
        )
    })
}

async fn respond(
    gateway: &Gateway,
    requester: &Requester,
    route: &Route,
    mut input: Map<String, Value>,
    body: &[u8],
) -> Response {
    let invalid =
        |cause: &str| requester.failure(StatusCode::BAD_REQUEST, "FST_ERR_VALIDATION", cause);
    if route.method == Method::POST {
        match crate::transport::message::parse(body) {
            Ok(Value::Object(fields)) => input.extend(fields),
            _ => return invalid("The body must be a JSON object."),
        }
    }
    let needs_session = route.tool != "connect_database"
        && gateway.toolbox.inventory().sources.is_empty()
        && !input.contains_key("source");
    let mut required = route.required.iter().chain(if needs_session {
        Some(&"sessionId")
    } else {
        None
    });
    if let Some(name) = required.find(|name| !input.get(**name).is_some_and(Value::is_string)) {
        return invalid(&format!("`{name}` is required, as a string."));
    }
    input.retain(|name, _| !name.eq_ignore_ascii_case("format"));
    let input = Arguments::from(input);
    if let Err(error) = check_types(&input) {
        return invalid(&error.message);
    }
    match run(gateway, requester, route, input).await {
        Ok(data) => requester.success_with(&data, data.fields.get("executionTime")),
        Err(error) if error.kind == ErrorKind::Refused && route.tool == "connect_database" => {
            requester.failure(StatusCode::FORBIDDEN, "FORBIDDEN", &error.message)
        }
        Err(error) => requester.failure(
            StatusCode::INTERNAL_SERVER_ERROR,
            &format!("{}_FAILED", route.code),
            &error.message,
        ),
    }
}

/// A field of the wrong type makes a malformed request, not a failed call.
fn check_types(fields: &Arguments) -> Result<()> {
    ["limit", "port"]
        .iter()
        .try_for_each(|name| fields.number(name).map(drop))?;
    ["forceRefresh", "includeCount", "allowWrite"]
        .iter()
        .try_for_each(|name| fields.flag(name).map(drop))?;
    fields.values("params").map(drop)
}

/// A response's `data`.
#[derive(Serialize)]
struct Data {
    #[serde(skip_serializing_if = "Option::is_none")]
    rows: Option<Box<RawValue>>,
    #[serde(flatten)]
    fields: Map<String, Value>,
}

async fn run(
    gateway: &Gateway,
    requester: &Requester,
    route: &Route,
    input: Arguments,
) -> Result<Data> {
    // Read as leniently as any argument: were `session_id` passed over, the call would reach another database.
    let session = input.text("sessionId")?;
    let caller = match &session {
        Some(name) if route.tool != "connect_database" => requester.session(gateway, name).ok_or_else(|| {
            Error::input("That session has ended, or is not this key's. Open one with POST /api/connect.")
        })?,
        _ => requester.caller(true),
    };
    let toolbox = &gateway.toolbox;
    // Two routes have fields that no tool's answer does.
    let mut reply = match rest_views::for_tool(route.tool) {
        Some(view) if toolbox.tool(&caller, route.tool).is_some() => {
            toolbox
                .reply(&caller, view, input, Oversight::default())
                .await?
        }
        _ => gateway.call(&caller, route.tool, input).await?,
    };
    match route.code {
        "CONNECTION" => {
            reply = Reply::from(json!({
                "sessionId": reply.field("source"),
                "databaseType": reply.field("connection")["type"],
                "connected": true,
                "message": reply.field("message"),
                "warnings": reply.field("warnings"),
            }));
        }
        "DISCONNECTION" => {
            toolbox.sessions.remove(&caller);
            reply = json!({ "disconnected": true }).into();
        }
        "CLEAR_CACHE" => {
            reply = json!({ "cleared": true, "message": reply.field("message") }).into()
        }
        "GET_CACHE_STATUS" => {
            reply.fields.insert("sessionId".into(), session.into());
        }
        _ => {}
    }
    let rows = match reply.body {
        Body::JsonRows(rows) if route.code == "QUERY" => Some(to_raw_value(&rows)),
        Body::JsonRows(rows) => Some(RawValue::from_string(rows)),
        _ => None,
    };
    Ok(Data {
        rows: rows
            .transpose()
            .map_err(|error| Error::internal(error.to_string()))?,
        fields: reply.fields,
    })
}
