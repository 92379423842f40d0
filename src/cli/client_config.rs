//! `anydb client-config`: the entry to paste into a client, and where it goes.

use std::net::SocketAddr;

use clap::{Args, ValueEnum};
use serde_json::{Map, Value, json};

use super::{AllFlags, Invocation};
use crate::config::{LaunchArgs, ServerSettings};
use crate::model::{Error, Result};

/// What finds the drivers. Clients start a server without the shell's variables.
const DRIVER_VARIABLES: [&str; 6] = [
    "JAVA_HOME",
    "ODBCINI",
    "ODBCSYSINI",
    "ODBCINSTINI",
    "ANYDB_ODBC_LIBRARY",
    "LD_LIBRARY_PATH",
];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Client {
    #[value(alias = "claude-desktop")]
    Claude,
    ClaudeCode,
    Cursor,
    #[value(aliases = ["vs-code", "code"])]
    Vscode,
    Codex,
    #[value(aliases = ["cherry", "cherrystudio"])]
    CherryStudio,
}

#[derive(Args)]
pub struct ClientConfigCommand {
    #[arg(ignore_case = true)]
    client: Client,
    #[command(flatten)]
    flags: AllFlags,
}

impl ClientConfigCommand {
    pub(super) fn run(self, invocation: &mut Invocation) -> Result<()> {
        let settings = invocation.quiet_settings()?;
        let entry = match settings.server.http {
            Some(address) => self.client.remote_entry(address, &settings.server)?,
            None => self.client.local_entry(invocation)?,
        };
        let text = match self.client {
            Client::Codex => {
                toml::to_string(&json!({ "mcp_servers": { "anydb": entry } })).unwrap_or_default()
            }
            Client::Vscode => format!("{:#}", json!({ "servers": { "anydb": entry } })),
            _ => format!("{:#}", json!({ "mcpServers": { "anydb": entry } })),
        };
        eprintln!("{}", self.client.place());
        invocation.print(&text);
        Ok(())
    }
}

impl Client {
    fn place(self) -> &'static str {
        match self {
            Self::Claude => {
                "Add this to claude_desktop_config.json (in ~/Library/Application Support/Claude on macOS, %APPDATA%\\Claude on Windows), then restart Claude:"
            }
            Self::ClaudeCode => "Add this to .mcp.json in your project, or to ~/.claude.json:",
            Self::Cursor => {
                "Add this to ~/.cursor/mcp.json, or to .cursor/mcp.json in your project:"
            }
            Self::Vscode => "Add this to .vscode/mcp.json in your workspace:",
            Self::Codex => {
                "Add this to ~/.codex/config.toml, or to .codex/config.toml in your project:"
            }
            Self::CherryStudio => {
                "In Cherry Studio, open Settings, MCP, Import from JSON, and paste this:"
            }
        }
    }

    fn local_entry(self, invocation: &Invocation) -> Result<Value> {
        let program = std::env::current_exe()
            .map_err(|error| Error::setup(format!("Cannot find anydb's own path: {error}")))?;
        let launch = LaunchArgs::new(&invocation.matches, &invocation.environment)?;
        let needed = DRIVER_VARIABLES.into_iter().filter_map(|name| {
            Some((
                name.to_owned(),
                invocation.environment.get(name)?.to_owned(),
            ))
        });
        let env: Map<_, _> = launch
            .variables
            .into_iter()
            .chain(needed)
            .map(|(name, value)| (name, value.into()))
            .collect();
        for variable in launch.withheld {
            eprintln!("{variable} is set here and is not printed: add it to the entry's `env`.");
        }
        let mut entry =
            json!({ "command": program.display().to_string(), "args": launch.arguments });
        if !env.is_empty() {
            entry["env"] = env.into();
        }
        if self == Self::Vscode {
            entry["type"] = "stdio".into();
        }
        Ok(entry)
    }

    fn remote_entry(self, address: SocketAddr, server: &ServerSettings) -> Result<Value> {
        let host = match server.server_names.first() {
            Some(name) if name.contains(':') => name.clone(),
            Some(name) => format!("{name}:{}", address.port()),
            None if address.ip().is_unspecified() => format!("localhost:{}", address.port()),
            None => address.to_string(),
        };
        let url = format!(
            "{}://{host}/mcp",
            if server.tls.is_some() {
                "https"
            } else {
                "http"
            }
        );
        let mut entry = match self {
            Self::Claude => {
                return Err(Error::setup(
                    "Claude Desktop's file takes only servers that it starts itself. Leave out --http.",
                ));
            }
            Self::ClaudeCode | Self::Vscode => json!({ "type": "http", "url": url }),
            Self::CherryStudio => json!({ "type": "streamableHttp", "baseUrl": url }),
            Self::Cursor | Self::Codex => json!({ "url": url }),
        };
        match (self, server.keys.is_empty()) {
            (_, true) => {}
            (Self::Codex, _) => entry["bearer_token_env_var"] = "ANYDB_KEY".into(),
            _ => entry["headers"] = json!({ "Authorization": "Bearer YOUR_KEY" }),
        }
        Ok(entry)
    }
}
