//! `mcp_config.json`: the servers that `anydb pipe` bridges.

use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::Environment;
use crate::model::{Error, Result};
use crate::profile::read_text;

#[derive(Clone)]
pub enum McpServer {
    Program {
        command: String,
        args: Vec<String>,
        env: Vec<(String, String)>,
    },
    Remote {
        url: String,
        headers: Vec<(String, String)>,
        is_sse: bool,
    },
}

/// Other programs read this file too, so keys that anydb does not know are left to them.
#[derive(Deserialize, Default)]
#[serde(default)]
struct Entry {
    #[serde(alias = "transporttype")]
    r#type: Option<String>,
    command: Option<String>,
    args: Vec<Value>,
    env: IndexMap<String, Value>,
    #[serde(alias = "baseurl")]
    url: Option<String>,
    headers: IndexMap<String, Value>,
    disabled: bool,
}

fn with_plain_keys(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, value)| (key.trim().to_lowercase(), value))
            .collect(),
        other => other,
    }
}

/// The enabled servers of the file, by name.
pub fn read_mcp_config(path: &Path, environment: &Environment) -> Result<Vec<(String, McpServer)>> {
    let wrong = |cause: String| Error::setup(format!("{}: {cause}", path.display()));
    let file = serde_json::from_str(&read_text(path)?)
        .map_err(|error| wrong(format!("it is not valid JSON: {error}.")))?;
    let Some(Value::Object(entries)) = with_plain_keys(file).get_mut("mcpservers").map(Value::take)
    else {
        return Err(wrong(
            r#"it needs the form {"mcpServers": {"NAME": {"command": …}}}."#.into(),
        ));
    };
    let mut servers = Vec::new();
    for (name, entry) in entries {
        // Serde's own message would quote the value, which may be a secret.
        let entry: Entry =
            serde_path_to_error::deserialize(with_plain_keys(entry)).map_err(|error| {
                wrong(format!(
                    "in {name:?}, `{}` has the wrong type.",
                    error.path()
                ))
            })?;
        if !entry.disabled {
            let server = server_of(entry, environment)
                .map_err(|cause| wrong(format!("in {name:?}, {cause}")))?;
            servers.push((name, server));
        }
    }
    if servers.is_empty() {
        Err(wrong("it has no enabled server.".into()))
    } else {
        Ok(servers)
    }
}

fn server_of(entry: Entry, environment: &Environment) -> Result<McpServer, String> {
    let text = |value: Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    let pairs =
        |map: IndexMap<String, Value>| map.into_iter().map(|(key, value)| (key, text(value)));
    let implied = if entry.command.is_none() && entry.url.is_some() {
        "http"
    } else {
        "stdio"
    };
    let kind = entry
        .r#type
        .as_deref()
        .unwrap_or(implied)
        .to_lowercase()
        .replace([' ', '-', '_'], "");
    match kind.as_str() {
        "stdio" => Ok(McpServer::Program {
            command: entry
                .command
                .ok_or("`command` is missing.")?
                .trim()
                .to_owned(),
            args: entry.args.into_iter().map(text).collect(),
            env: inherited(environment).chain(pairs(entry.env)).collect(),
        }),
        "sse" | "http" | "streamablehttp" => Ok(McpServer::Remote {
            url: entry.url.ok_or("`url` is missing.")?.trim().to_owned(),
            headers: pairs(entry.headers).collect(),
            is_sse: kind == "sse",
        }),
        _ => Err(format!(
            "there is no type {kind:?}. Use stdio, sse, http or streamablehttp."
        )),
    }
}

/// `.env` may spell the endpoint's variable in any letter case, and its token is the pipe's own.
fn inherited(environment: &Environment) -> impl Iterator<Item = (String, String)> {
    environment
        .iter()
        .filter(|(name, _)| !name.eq_ignore_ascii_case("MCP_ENDPOINT"))
        .map(|(name, value)| (name.clone(), value.clone()))
}

impl McpServer {
    pub fn python_script(script: &Path, environment: &Environment) -> Self {
        let (command, args) = (
            crate::platform::process::PYTHON.to_owned(),
            vec![script.display().to_string()],
        );
        Self::Program {
            command,
            args,
            env: inherited(environment).collect(),
        }
    }
}
