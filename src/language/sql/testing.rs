//! What the unit tests share: the built-in SQL parts, and a catalog in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Policy;
use crate::language::{Names, Prepared, Request};
use crate::model::{Bridge, Permissions, Result, Table, TableColumn, TableName};
use crate::profile::{Profile, Registry};

/// A profile made of one part, settled as on a server with default settings.
pub fn profile(part: &str) -> Profile {
    let folder = tempfile::tempdir().unwrap();
    let parts = match part {
        "mariadb" | "doris" => format!("'mysql-sql', '{part}-sql'"),
        "cockroach" => format!("'postgres-sql', '{part}-sql'"),
        _ => format!("'{part}-sql'"),
    };
    std::fs::write(
        folder.path().join("tested.toml"),
        format!("include = [{parts}]"),
    )
    .unwrap();
    let mut registry = Registry::built_in();
    registry.add_folder(folder.path()).unwrap();
    let answers = [
        ("standard_strings", "on"),
        ("sql_mode", "mode:"),
        ("h2_mode", "REGULAR"),
    ];
    let answers: BTreeMap<_, _> = answers
        .into_iter()
        .map(|(probe, answer)| (probe.into(), answer.into()))
        .collect();
    registry
        .settle(&registry.get("tested").unwrap(), &answers)
        .unwrap()
        .0
}

const TABLES: [(&str, &str); 3] = [
    (
        "customers",
        "id:integer name:varchar city:varchar email:varchar phone:varchar vip:boolean",
    ),
    (
        "orders",
        "id:integer customer_id:integer city:varchar status:varchar amount:decimal(12,2) \
         order_date:date created_at:timestamp note:varchar",
    ),
    ("OrderItems", "Id:integer UnitPrice:decimal(12,2)"),
];

pub struct Shop;

impl Names for Shop {
    fn default_schema(&self) -> &str {
        "public"
    }

    fn current_database(&self) -> Option<&str> {
        Some("shop")
    }

    fn find_tables(&self, name: &TableName) -> Result<Vec<TableName>> {
        let in_schema = name.schema.is_empty() || name.schema.eq_ignore_ascii_case("public");
        let found = TABLES
            .iter()
            .filter(|(table, _)| in_schema && table.eq_ignore_ascii_case(&name.name));
        Ok(found
            .map(|(table, _)| TableName::new("public", *table))
            .collect())
    }

    fn table(&self, name: &TableName) -> Result<Arc<Table>> {
        let (_, columns) = TABLES
            .iter()
            .find(|(table, _)| *table == name.name)
            .unwrap();
        let columns = columns
            .split_whitespace()
            .filter_map(|column| column.split_once(':'));
        let mut table = Table::default();
        table.entry.name = name.clone();
        table.columns = columns
            .map(|(name, kind)| TableColumn {
                name: name.into(),
                type_name: kind.into(),
                nullable: !matches!(name, "id" | "amount"),
                ..Default::default()
            })
            .collect();
        Ok(Arc::new(table))
    }
}

/// Prepares `text` as a read-only caller's, after `change` has had its say.
pub fn prepare<'a>(
    profile: &Profile,
    text: &'a str,
    change: impl FnOnce(&mut Request<'a>),
) -> Result<Prepared> {
    static OPEN: std::sync::LazyLock<Policy> = std::sync::LazyLock::new(Policy::default);
    let mut request = Request {
        text,
        params: &[],
        permissions: Permissions::READ,
        confirm: false,
        rewrite: true,
        repair_names: false,
        max_rows: None,
        bridge: Bridge::Jdbc,
        policy: &OPEN,
        names: &Shop,
    };
    change(&mut request);
    super::prepare(profile, &request)
}
