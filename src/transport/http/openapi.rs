//! The OpenAPI description, made from the routes and their tools' own schemas.

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, Method, header};
use serde_json::{Map, Value, json};

use super::GatewayState;
use super::gate::{Requester, header_text};
use super::rest::{ROUTES, Route};
use crate::tools::ToolDescription;

pub async fn document(
    State(gateway): GatewayState,
    requester: Requester,
    headers: HeaderMap,
) -> Json<Value> {
    let (tools, settings) = (
        gateway.toolbox.describe(&requester.caller(true)),
        &gateway.toolbox.server,
    );
    let open = |id: &str, summary: &str| json!({ "get": { "operationId": id, "summary": summary, "security": [], "responses": responses() } });
    let mut paths = json!({
        "/api/health": open("health", "Whether the server is up"),
        "/api/info": open("info", "The server's version and the databases that it knows"),
    });
    for route in &ROUTES {
        if let Some(tool) = tools.iter().find(|tool| tool.name == route.tool) {
            paths[route.path][route.method.as_str().to_lowercase()] = operation(route, tool);
        }
    }
    let is_secure =
        settings.tls.is_some() || header_text(&headers, "x-forwarded-proto") == Some("https");
    let scheme = if is_secure { "https" } else { "http" };
    let text = json!({ "type": "string" });
    Json(json!({
        "openapi": "3.0.3",
        "info": { "title": "anydb", "version": env!("CARGO_PKG_VERSION"), "description": env!("CARGO_PKG_DESCRIPTION") },
        "servers": [{ "url": format!("{scheme}://{}", header_text(&headers, header::HOST).unwrap_or_default()) }],
        "security": if settings.keys.is_empty() { json!([]) } else { json!([{ "bearer": [] }, { "apiKey": [] }]) },
        "paths": paths,
        "components": {
            "securitySchemes": {
                "bearer": { "type": "http", "scheme": "bearer" },
                "apiKey": { "type": "apiKey", "in": "header", "name": "X-API-Key" },
            },
            "schemas": { "Reply": {
                "type": "object",
                "required": ["success", "metadata"],
                "properties": {
                    "success": { "type": "boolean" },
                    "data": { "type": "object" },
                    "error": { "type": "object", "properties": { "code": text, "message": text } },
                    "metadata": { "type": "object", "properties": { "timestamp": text, "requestId": text } },
                },
            } },
        },
    }))
}

fn responses() -> Value {
    let content =
        json!({ "application/json": { "schema": { "$ref": "#/components/schemas/Reply" } } });
    json!({
        "200": { "description": "The answer, in `data`", "content": content },
        "default": { "description": "The cause and the next step, in `error`", "content": content },
    })
}

fn operation(route: &Route, tool: &ToolDescription) -> Value {
    let mut inputs: Map<_, _> = tool.input_schema["properties"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    inputs.retain(|name, _| name != "format" && name != "source" && (route.tool != "list_tables"));
    if route.tool != "connect_database" {
        inputs.insert(
            "sessionId".into(),
            json!({ "type": "string", "description": "From /api/connect" }),
        );
        inputs.insert(
            "source".into(),
            json!({ "type": "string", "description": "A configured source, in place of sessionId" }),
        );
    }
    let mut operation = json!({ "operationId": route.code.to_lowercase(), "summary": route.summary, "responses": responses() });
    if route.method == Method::POST {
        let schema = json!({ "type": "object", "properties": inputs, "required": route.required });
        operation["requestBody"] =
            json!({ "required": true, "content": { "application/json": { "schema": schema } } });
    } else {
        let parameter = |(name, schema): (String, Value)| {
            let place = if route.path.contains(&format!("{{{name}}}")) {
                "path"
            } else {
                "query"
            };
            let required = route.required.contains(&name.as_str());
            json!({ "name": name, "in": place, "required": required, "explode": false, "schema": schema })
        };
        operation["parameters"] = inputs.into_iter().map(parameter).collect();
    }
    operation
}
