//! Where a database is and which driver reaches it.

use std::path::{Path, PathBuf};

use crate::model::{Bridge, Secret};

/// As a file, it names a database that has none.
pub const IN_MEMORY: &str = ":memory:";

#[derive(Debug, Clone, Default)]
pub struct Endpoint {
    pub host: Option<String>,
    pub port: Option<u16>,
    pub user: Option<String>,
    pub password: Option<Secret>,
    pub database: Option<String>,
    pub schema: Option<String>,
    pub file: Option<PathBuf>,
    /// A whole JDBC URL, which may hold a password.
    pub url: Option<Secret>,
    pub dsn: Option<String>,
    pub connection_string: Option<Secret>,
    pub via: Option<Bridge>,
    /// Jar files, or folders of them.
    pub jars: Vec<PathBuf>,
    pub odbc_driver: Option<String>,
    /// Replaces the profile's `odbc.encoding`.
    pub odbc_encoding: Option<String>,
    /// The operator's driver parameters; they beat the profile's. `TlsSettings` is read from them.
    pub params: Vec<(String, Secret)>,
    /// Whether a database file may be created, as for the demo.
    pub create: bool,
    pub java: JavaSettings,
    /// Whether an ODBC driver runs in a child process. `None` leaves it to the command.
    pub isolate: Option<bool>,
    /// The most memory that such a process may take.
    pub isolate_memory_mb: u32,
}

impl Endpoint {
    /// The host, if it is the path of a Unix socket or of its folder.
    pub(crate) fn socket(&self) -> Option<&Path> {
        self.host
            .as_deref()
            .filter(|host| host.starts_with('/'))
            .map(Path::new)
    }
}

/// A process has one JVM, so the first source that needs it decides.
#[derive(Debug, Clone, Default)]
pub struct JavaSettings {
    pub home: Option<PathBuf>,
    pub options: Vec<String>,
    /// Whether millions of rows may pass, so that the JVM's best compiler is worth its memory.
    pub is_for_bulk: bool,
}
