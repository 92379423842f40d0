//! The three places that a source's settings come from, before they are stacked.

use std::path::PathBuf;

use clap::ArgMatches;

use super::file::ConfigFile;
use super::layer::Layer;
use super::{Environment, SourceKeys};
use crate::model::Result;
use crate::platform::folders;

pub(super) struct Origins {
    pub flags: Layer,
    pub variables: Layer,
    pub file: ConfigFile,
    pub file_path: Option<PathBuf>,
}

impl Origins {
    /// `matches` must come from a command that has `FileFlags` and `SourceFlags`.
    pub fn read(matches: &ArgMatches, environment: &Environment) -> Result<Self> {
        let flags = Layer::from_matches::<SourceKeys>(matches);
        let variables = Layer::from_environment::<SourceKeys>(environment)?.under(&flags);
        let names_database =
            flags.names_database() || variables.names_database() || matches.get_flag("demo");
        let file_path = file_path(matches, environment, names_database);
        let file = file_path
            .as_ref()
            .map(|path| ConfigFile::read(path, environment))
            .transpose()?
            .unwrap_or_default();
        // With several sources, DB_HOST and the like are there for ${VAR}, even when --source picks one.
        let variables = if file.has_several_sources() {
            variables.without_connection()
        } else {
            variables
        };
        Ok(Self {
            flags,
            variables,
            file,
            file_path,
        })
    }
}

/// The user's own `anydb.toml` is read only when nothing else names a database.
fn file_path(
    matches: &ArgMatches,
    environment: &Environment,
    names_database: bool,
) -> Option<PathBuf> {
    let named = matches.get_one::<PathBuf>("config").cloned();
    named
        .or_else(|| {
            environment
                .first(&["ANYDB_CONFIG", "DB_CONFIG"])
                .map(|(_, path)| path.trim().into())
        })
        .or_else(|| {
            Some(folders::config()?.join("anydb.toml"))
                .filter(|path| !names_database && path.is_file())
        })
}
