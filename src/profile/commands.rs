//! The `[commands]` section: what each command does, on a database whose language is `redis`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::guard::Words;

/// The notation of a database's queries.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Language {
    #[default]
    Sql,
    Mongo,
    Redis,
}

/// A subcommand is written `command|subcommand`, and a command with an option after its key and
/// value `command+option`. A command in none of the first four lists needs every permission.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Commands {
    pub read: Words,
    /// A command needs the permission of each of these three lists that holds it.
    pub insert: Words,
    pub update: Words,
    pub delete: Words,
    /// Those that need `confirm: true`.
    pub confirm: Words,
    /// Those that no permission admits, since they have no single answer.
    pub never: Words,
    /// Those that reach no key. Under `--mask` or `--tables`, only these and the next two lists
    /// run.
    pub no_key: Words,
    /// Those that reach only the key that is their first argument.
    pub one_key: Words,
    /// Those whose arguments are all keys.
    pub all_keys: Words,
    /// Those that show no stored value, so that `--mask` lets them run on any key.
    pub no_value: Words,
}
