//! Tables as the catalog describes them. Names are spelled as stored, without quotes.

use serde::Serialize;

/// `schema` is empty where the engine has none, or where a statement did not name one.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TableName {
    pub schema: String,
    pub name: String,
}

impl TableName {
    pub fn new(schema: impl Into<String>, name: impl Into<String>) -> Self {
        Self {
            schema: schema.into(),
            name: name.into(),
        }
    }
}

/// One line of a table listing.
#[derive(Debug, Clone, Default)]
pub struct TableEntry {
    pub name: TableName,
    pub is_view: bool,
    pub comment: Option<String>,
    pub estimated_rows: Option<u64>,
    /// A view whose rows are stored, and may be out of date.
    pub is_materialized: bool,
    /// The table of which this one is a partition. That may be a partition too.
    pub partition_of: Option<TableName>,
    /// The table or view for which this name is a synonym.
    pub synonym_of: Option<TableName>,
}

#[derive(Debug, Clone, Default)]
pub struct Table {
    pub entry: TableEntry,
    pub columns: Vec<TableColumn>,
    pub primary_key: Vec<String>,
    pub indexes: Vec<Index>,
    pub foreign_keys: Vec<ForeignKey>,
    /// What could not be read, and why.
    pub warnings: Vec<String>,
    /// The conditions of its CHECK constraints.
    pub checks: Vec<String>,
    pub partition_key: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct TableColumn {
    pub name: String,
    /// The engine's own spelling, such as `numeric(12,2)`.
    pub type_name: String,
    pub nullable: bool,
    pub default_value: Option<String>,
    pub comment: Option<String>,
    pub enum_labels: Vec<String>,
    /// The type under a domain.
    pub base_type: Option<String>,
    /// The conditions that its domain sets.
    pub checks: Vec<String>,
    /// When the database numbers it: "always", or "by default".
    pub identity: Option<String>,
    /// The expression that it is computed from.
    pub generated: Option<String>,
    /// The account may not select it.
    pub is_unreadable: bool,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Index {
    pub name: String,
    pub columns: Vec<String>,
    pub unique: bool,
    /// The condition of a partial index.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub predicate: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct ForeignKey {
    pub name: String,
    pub columns: Vec<String>,
    pub referenced_table: TableName,
    pub referenced_columns: Vec<String>,
    pub on_delete: Option<String>,
    pub on_update: Option<String>,
}
