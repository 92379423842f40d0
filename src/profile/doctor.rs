//! The `[doctor]` section: what `anydb doctor` tries on this kind of database.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::ProfileSql;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Doctor {
    /// A harmless statement that lasts about five seconds, on which cancelling is tried.
    pub slow_query: Option<ProfileSql>,
    /// A constant of each main type, by a name for the type.
    pub values: IndexMap<String, ValueCheck>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ValueCheck {
    /// An expression, which may use the dialect's operations. It is empty if there is no such type.
    pub select: ProfileSql,
    /// The text that anydb must give for it.
    #[serde(default)]
    pub gives: String,
}
