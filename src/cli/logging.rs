//! Logs go to stderr or to `--log-file`, never to stdout.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::prelude::*;

use crate::config::ServerSettings;
use crate::model::{Error, Result};
use crate::platform::process::append_private;

pub fn start(settings: &ServerSettings, usual: LevelFilter) -> Result<()> {
    let writer = match &settings.log_file {
        Some(path) => BoxMakeWriter::new(append_private(path).map_err(|error| {
            Error::setup(format!(
                "Cannot open the log file {}: {error}. Check that its folder exists and is writable.",
                path.display()
            ))
        })?),
        None => BoxMakeWriter::new(std::io::stderr),
    };
    // Libraries log whole messages, which may hold passwords and rows.
    let ours = Targets::new()
        .with_target("anydb", settings.log_level.unwrap_or(usual))
        .with_default(LevelFilter::OFF);
    let _ = tracing_subscriber::registry()
        .with(
            tracing_subscriber::fmt::layer()
                .with_target(false)
                .with_writer(writer),
        )
        .with(ours)
        .try_init();
    Ok(())
}
