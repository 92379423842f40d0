//! Settings from one origin, kept as flags so that one parser checks them all.

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use indexmap::IndexMap;

use super::flags::CONNECTION;
use super::{Environment, IN_MEMORY, SourceFlags};
use crate::model::{Error, Result};

/// Settings that answer one question: a higher layer that has any of them replaces all.
const GROUPS: [&[&str]; 3] = [
    &["permission-mode", "permissions", "danger-allow-write"],
    &["password", "password-file"],
    &["url", "dsn", "connection-string"],
];
/// A higher layer adds to these, so that a flag never uncovers what the file hides.
const ADDITIVE: [&str; 3] = ["mask", "param", "profile-dir"];
const NAMES_DATABASE: [&str; 4] = ["type", "url", "dsn", "connection-string"];
const VARIABLE_PREFIXES: [&str; 3] = ["ANYDB_", "DB_", SHARED_PREFIX];
/// Other servers use it too, and their MCP_HOST, MCP_PORT or MCP_URL is no database's.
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

#[derive(Clone, Default)]
pub(super) struct Layer(IndexMap<String, Vec<String>>);

pub(super) fn command<F: Args>() -> Command {
    F::augment_args(
        Command::new("anydb")
            .no_binary_name(true)
            .disable_help_flag(true),
    )
}

pub(super) fn long(flag: &Arg) -> &str {
    flag.get_long().unwrap_or_default()
}

pub(super) fn spellings(flag: &Arg) -> impl Iterator<Item = &str> {
    std::iter::once(long(flag)).chain(flag.get_all_aliases().unwrap_or_default())
}

pub(super) fn variable_name(prefix: &str, flag: &str) -> String {
    format!("{prefix}{}", flag.to_uppercase().replace('-', "_"))
}

/// The variables that stand for a flag, the strongest first.
fn variable_names(flag: &Arg) -> Vec<String> {
    let is_connection = flag.get_help_heading() == Some(CONNECTION);
    let prefixes = VARIABLE_PREFIXES
        .iter()
        .filter(|prefix| !(is_connection && **prefix == SHARED_PREFIX));
    let established = ESTABLISHED_VARIABLES
        .iter()
        .filter(|(name, _)| *name == long(flag));
    spellings(flag)
        .flat_map(|name| {
            prefixes
                .clone()
                .map(move |prefix| variable_name(prefix, name))
        })
        .chain(established.map(|(_, variable)| (*variable).to_owned()))
        .collect()
}

fn takes_path(flag: &Arg) -> bool {
    flag.get_value_parser().type_id() == clap::value_parser!(std::path::PathBuf).type_id()
}

/// Whether this value of the flag names a file or folder.
pub(super) fn is_path(flag: &Arg, value: &str) -> bool {
    (takes_path(flag) && value != IN_MEMORY)
        || (long(flag) == "odbc-driver" && names_library(value))
}

/// A registered name may have a slash too, as in `Firebird/InterBase(r) driver`.
fn names_library(driver: &str) -> bool {
    driver.contains(std::path::is_separator)
        && [".so", ".dylib", ".dll"]
            .iter()
            .any(|ending| driver.contains(ending))
}

/// In a variable, such a flag's values have white space between them.
pub(super) fn takes_words(flag: &Arg) -> bool {
    matches!(flag.get_action(), ArgAction::Append)
        && flag.get_value_delimiter().is_none()
        && !takes_path(flag)
}

impl Layer {
    pub fn of(settings: &[(&str, &str)]) -> Self {
        Self(
            settings
                .iter()
                .map(|(flag, value)| ((*flag).to_owned(), vec![(*value).to_owned()]))
                .collect(),
        )
    }

    pub fn values(&self, flag: &str) -> &[String] {
        self.0.get(flag).map_or(&[], Vec::as_slice)
    }

    pub fn from_matches<F: Args>(matches: &ArgMatches) -> Self {
        let given = |flag: &Arg| {
            let id = flag.get_id().as_str();
            let values = matches.try_get_raw(id).ok()??;
            (matches.value_source(id) == Some(ValueSource::CommandLine)).then(|| {
                (
                    long(flag).to_owned(),
                    values
                        .map(|value| value.to_string_lossy().into_owned())
                        .collect(),
                )
            })
        };
        Self(command::<F>().get_arguments().filter_map(given).collect())
    }

    pub fn from_environment<F: Args>(environment: &Environment) -> Result<Self> {
        let mut layer = Self::default();
        for flag in command::<F>().get_arguments() {
            let mut names = variable_names(flag);
            // Kubernetes sets ANYDB_PORT or DB_PORT to tcp://… for a service of that name.
            names.retain(|name| {
                long(flag) != "port"
                    || !environment
                        .get(name)
                        .is_some_and(|port| port.starts_with("tcp://"))
            });
            let Some((variable, value)) = environment.first(&names) else {
                continue;
            };
            let values = match flag.get_action() {
                ArgAction::Append if takes_path(flag) => std::env::split_paths(value)
                    .map(|path| path.display().to_string())
                    .collect(),
                _ if takes_words(flag) => value.split_whitespace().map(str::to_owned).collect(),
                _ => vec![value.to_owned()],
            };
            layer
                .set::<F>(flag, values)
                .map_err(|cause| Error::setup(format!("The variable {variable}: {cause}")))?;
        }
        Ok(layer)
    }

    /// Checks the values as the flag would, so that the caller can say where a wrong one stands.
    pub fn set<F: Args>(&mut self, flag: &Arg, values: Vec<String>) -> Result<(), String> {
        let tidy = |value: String| {
            if long(flag) == "password" {
                value
            } else {
                value.trim().to_owned()
            }
        };
        let alone = Self(IndexMap::from([(
            long(flag).to_owned(),
            values.into_iter().map(tidy).collect(),
        )]));
        command::<F>()
            .try_get_matches_from(alone.arguments())
            .map_err(|error| first_line(&error))?;
        self.0.extend(alone.0);
        Ok(())
    }

    /// Later layers beat earlier ones.
    pub fn stack<const N: usize>(layers: [&Self; N]) -> Self {
        let mut stacked = IndexMap::<String, Vec<String>>::new();
        for Self(layer) in layers {
            for group in GROUPS
                .iter()
                .filter(|group| group.iter().any(|key| layer.contains_key(*key)))
            {
                stacked.retain(|key, _| !group.contains(&key.as_str()));
            }
            for (key, values) in layer {
                let kept = stacked.entry(key.clone()).or_default();
                if !ADDITIVE.contains(&key.as_str()) {
                    kept.clear();
                }
                kept.extend(values.iter().cloned());
            }
        }
        Self(stacked)
    }

    /// A URL or DSN would win over the flags' host or file, so it gives way to them.
    pub fn under(mut self, flags: &Self) -> Self {
        if ["host", "file"]
            .iter()
            .any(|key| flags.0.contains_key(*key))
        {
            self.0.retain(|key, _| key != "url" && key != "dsn");
        }
        self
    }

    pub fn parse<F: Args + FromArgMatches>(&self) -> Result<F> {
        let parsed = command::<F>()
            .try_get_matches_from(self.arguments())
            .and_then(|matches| F::from_arg_matches(&matches));
        parsed.map_err(|error| Error::setup(first_line(&error)))
    }

    fn arguments(&self) -> impl Iterator<Item = String> {
        self.0
            .iter()
            .flat_map(|(key, values)| values.iter().map(move |value| format!("--{key}={value}")))
    }

    pub fn names_database(&self) -> bool {
        NAMES_DATABASE.iter().any(|key| self.0.contains_key(*key))
    }

    /// One of its settings that describe a single database, if it has any.
    pub fn connection_key(&self) -> Option<String> {
        connection_keys()
            .into_iter()
            .find(|key| self.0.contains_key(key))
    }

    pub fn without_connection(mut self) -> Self {
        let dropped = connection_keys();
        self.0.retain(|key, _| !dropped.contains(key));
        self
    }
}

fn connection_keys() -> Vec<String> {
    let flags = command::<SourceFlags>();
    flags
        .get_arguments()
        .filter(|flag| flag.get_help_heading() == Some(CONNECTION))
        .map(|flag| long(flag).to_owned())
        .collect()
}

fn first_line(error: &clap::Error) -> String {
    error
        .to_string()
        .lines()
        .next()
        .unwrap_or_default()
        .trim_start_matches("error: ")
        .to_owned()
}
