//! `anydb pipe`: dials out to a WebSocket endpoint that acts as the MCP client.

use std::path::PathBuf;

use clap::Args;

use super::{AllFlags, Invocation, block_on};
use crate::config::{Bridged, read_bridged};
use crate::model::{Error, Result};
use crate::tools::Toolbox;
use crate::transport::pipe::{self, Served};

#[derive(Args)]
pub struct PipeCommand {
    /// An mcp_config.json whose servers to bridge, or a Python script [default: $MCP_CONFIG, ./mcp_config.json]
    #[arg(value_name = "FILE", id = "bridged")]
    file: Option<PathBuf>,
    #[command(flatten)]
    flags: AllFlags,
}

impl PipeCommand {
    pub(super) fn run(self, invocation: &mut Invocation) -> Result<()> {
        let endpoint = invocation.environment.get("MCP_ENDPOINT").map(|url| url.trim().to_owned()).ok_or_else(|| {
            Error::setup("MCP_ENDPOINT is not set. Set it, or put it in .env, to the ws:// or wss:// address that your assistant gives.")
        })?;
        let settings = invocation.settings()?;
        let environment = &invocation.environment;
        // A flag says what to serve; variables may be there for the file's own servers.
        let has_flags = [
            "type",
            "url",
            "dsn",
            "connection_string",
            "config",
            "source",
            "demo",
        ]
        .iter()
        .any(|id| {
            invocation.matches.value_source(id) == Some(clap::parser::ValueSource::CommandLine)
        });
        let usual = environment
            .get("MCP_CONFIG")
            .map(PathBuf::from)
            .or(Some("mcp_config.json".into()).filter(|path: &PathBuf| path.is_file()));
        let served = match self.file.or(usual.filter(|_| !has_flags)) {
            Some(script)
                if script
                    .extension()
                    .is_some_and(|extension| extension == "py") =>
            {
                Served::Others(vec![(
                    "script".into(),
                    Bridged::python_script(&script, environment),
                )])
            }
            Some(file) => Served::Others(read_bridged(&file, environment)?),
            None if settings.sources.is_empty() => {
                return Err(Error::setup(
                    "There is nothing to serve. Give connection flags or --demo, or write an mcp_config.json.",
                ));
            }
            None => Served::Own(Toolbox::new(settings)?),
        };
        block_on(pipe::run(&endpoint, served))
    }
}
