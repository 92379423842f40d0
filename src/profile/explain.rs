//! The `[explain]` section: how to get a query's plan without running it, and how to read the plan.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Pattern, ProfileSql};

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Explain {
    /// The words that go before the query. Without this key the engine gives no plans.
    pub prefix: Option<ProfileSql>,
    /// A statement that puts the connection in a mode where queries are only planned.
    pub before: Option<ProfileSql>,
    /// Writes parameters into the text, where the engine gives no plan for a prepared statement.
    pub inline_params: bool,
    /// A query that reads the plan, where the engine writes it to a table of its own.
    pub read: Option<ProfileSql>,
    /// The plan's columns that are worth showing; all if left out.
    pub columns: Vec<String>,
    /// Finds a full scan in a line of the plan; its group `table` is the table or its alias.
    pub full_scan: Option<Pattern>,
    /// Finds the estimated rows, as its group `rows`, in the first line that has them.
    pub rows: Option<Pattern>,
}
