//! The `[metadata]` section, and the steps that read the catalog.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::ProfileSql;

/// Each list of steps is another spelling of `inspect.NAME.steps`, and holds the same once the
/// profile is loaded. Result columns are found by label, and those in brackets may be left out.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Metadata {
    /// Schemas that are left out of listings unless asked for; `*` is a wildcard.
    pub hidden_schemas: Vec<String>,
    /// Whether a table can be attached to another as its partition, and keep its own name.
    pub partitions_are_tables: bool,
    /// Tables that the engine keeps in users' schemas for itself, which are left out of listings too.
    pub hidden_tables: Vec<String>,
    /// Whether each schema is a database of its own, so that listings keep to the default one.
    pub schemas_are_databases: bool,
    /// Text to replace in every step's SQL and in `session.time_zone`, in order, for a relative that
    /// has renamed the catalog.
    pub respell: IndexMap<String, String>,
    /// `table_name`, (`schema_name`, `table_type`, `comment`, `estimated_rows`).
    pub tables: Vec<Step>,
    /// `column_name`, (`schema_name`, `table_name`, `data_type`, `nullable`, `default_value`,
    /// `comment`, `position`).
    pub columns: Vec<Step>,
    /// Primary keys: `column_name`, (`schema_name`, `table_name`, `position`).
    pub keys: Vec<Step>,
    /// `index_name`, `column_name`, (`schema_name`, `table_name`, `is_unique`, `position`).
    pub indexes: Vec<Step>,
    /// `column_name`, `referenced_table`, (`schema_name`, `table_name`, `constraint_name`,
    /// `referenced_schema`, `referenced_column`, `position`, `on_delete`, `on_update`).
    pub foreign_keys: Vec<Step>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Step {
    /// How the step reads; `query` if left out.
    pub kind: StepKind,
    /// `{schema}` and `{table}` are bound; `{schema:id}`, `{table:id}` and `{name}` are quoted
    /// names; `{schema:text}` and `{table:text}` are string literals. A part in `[[ ]]` is dropped
    /// when its value is not wanted, so that one query serves a single table and the whole catalog.
    pub sql: Option<ProfileSql>,
    /// Labels for the result's columns, in order, where the statement cannot give them.
    pub labels: Vec<String>,
    /// What this step cannot read, such as "comments"; the answer says so.
    pub lacks: Option<String>,
}

/// Steps run by kind in this order, and within a kind in the order written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum StepKind {
    /// A catalog query.
    #[default]
    Query,
    /// The driver's own metadata call.
    Driver,
    /// A query for accounts that may not read comments or keys.
    NamesOnly,
    /// The columns of a select that gives no rows.
    EmptySelect,
    /// A statement whose last cell is the table's `CREATE TABLE` text.
    CreateTable,
    /// A statement such as `DESCRIBE`, read as a query is.
    Describe,
}
