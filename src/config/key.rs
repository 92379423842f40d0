//! What a flag's declaration says about its setting: its names, and the form of its values.

use std::any::TypeId;
use std::path::PathBuf;

use clap::{Arg, ArgAction, Args, Command};

use super::IN_MEMORY;
use crate::model::Secret;

/// The headings in `--help` whose flags have variables of their own kind.
pub(super) const CONNECTION: &str = "Connection";
pub(super) const NETWORK: &str = "Network";

const VARIABLE_PREFIXES: [&str; 3] = ["ANYDB_", "DB_", SHARED_PREFIX];
/// Other MCP servers use this prefix too, and their MCP_HOST, MCP_PORT or MCP_URL is no database's.
const SHARED_PREFIX: &str = "MCP_";
/// Variables that other tools established, by flag.
const ESTABLISHED_VARIABLES: [(&str, &str); 9] = [
    ("database", "DB_NAME"),
    ("file", "DB_FILE_PATH"),
    ("api-keys", "API_KEYS"),
    ("cors-origins", "CORS_ORIGINS"),
    ("cors-credentials", "CORS_CREDENTIALS"),
    ("rate-limit-max", "RATE_LIMIT_MAX"),
    ("rate-limit-window", "RATE_LIMIT_WINDOW"),
    ("session-timeout", "SESSION_TIMEOUT"),
    ("log-level", "LOG_LEVEL"),
];

#[derive(Clone)]
pub(super) struct Key(Arg);

pub(super) fn command<F: Args>() -> Command {
    F::augment_args(
        Command::new("anydb")
            .no_binary_name(true)
            .disable_help_flag(true),
    )
}

/// The settings of a group of flags.
pub(super) fn keys<F: Args>() -> Vec<Key> {
    command::<F>().get_arguments().cloned().map(Key).collect()
}

pub(super) fn variable_name(prefix: &str, flag: &str) -> String {
    format!("{prefix}{}", flag.to_uppercase().replace('-', "_"))
}

impl Key {
    /// The flag without its dashes, such as `max-rows`.
    pub fn name(&self) -> &str {
        self.0.get_long().unwrap_or_default()
    }

    /// What clap's matches call it.
    pub fn id(&self) -> &str {
        self.0.get_id().as_str()
    }

    pub fn spellings(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.name()).chain(self.0.get_all_aliases().unwrap_or_default())
    }

    /// The variables that stand for it, the strongest first.
    pub fn variables(&self) -> Vec<String> {
        let mut names = Vec::new();
        for spelling in self.spellings() {
            for prefix in VARIABLE_PREFIXES {
                if prefix != SHARED_PREFIX || !self.describes_connection() {
                    names.push(variable_name(prefix, spelling));
                }
            }
        }
        for (flag, variable) in ESTABLISHED_VARIABLES {
            if flag == self.name() {
                names.push(variable.to_owned());
            }
        }
        names
    }

    pub fn describes_connection(&self) -> bool {
        self.0.get_help_heading() == Some(CONNECTION)
    }

    pub fn describes_network(&self) -> bool {
        self.0.get_help_heading() == Some(NETWORK)
    }

    pub fn takes_value(&self) -> bool {
        self.0.get_action().takes_values()
    }

    /// Whether its value may be left out, and so must follow an `=`.
    pub fn needs_equals(&self) -> bool {
        self.0.is_require_equals_set()
    }

    pub fn takes_list(&self) -> bool {
        matches!(self.0.get_action(), ArgAction::Append)
    }

    /// Whether one value may hold several items, with commas between them.
    pub fn takes_commas(&self) -> bool {
        self.0.get_value_delimiter().is_some()
    }

    /// Whether, in a variable, its items have white space between them.
    pub fn takes_words(&self) -> bool {
        self.takes_list() && !self.takes_commas() && !self.takes_path()
    }

    pub fn takes_path(&self) -> bool {
        self.0.get_value_parser().type_id() == TypeId::of::<PathBuf>()
    }

    pub fn takes_url(&self) -> bool {
        ["url", "dsn"].contains(&self.name())
    }

    pub fn takes_secret(&self) -> bool {
        self.0.get_value_parser().type_id() == TypeId::of::<Secret>()
    }

    /// Whether this value names a file or folder.
    pub fn is_path(&self, value: &str) -> bool {
        (self.takes_path() && value != IN_MEMORY)
            || (self.name() == "odbc-driver" && names_library(value))
    }
}

/// An ODBC driver's registered name may have a slash too, as in `Firebird/InterBase(r) driver`.
fn names_library(driver: &str) -> bool {
    driver.contains(std::path::is_separator)
        && [".so", ".dylib", ".dll"]
            .iter()
            .any(|ending| driver.contains(ending))
}
