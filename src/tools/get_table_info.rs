//! `get_table_info`: one table's structure.

use super::table_view::table_json;
use super::{Context, Offer, Param, Reply, Tool};
use crate::model::Result;

pub struct GetTableInfo;

impl Tool for GetTableInfo {
    fn name(&self) -> &str {
        "get_table_info"
    }

    fn description(&self, _: &Offer) -> String {
        "One table's columns, comments, keys and indexes.".into()
    }

    fn params(&self, _: &Offer) -> Vec<Param> {
        vec![
            Param::text("tableName", "").required(),
            Param::number("offset", "Columns to skip in a wide table"),
            Param::flag("forceRefresh", ""),
        ]
    }

    fn reply(&self, context: &Context) -> Result<Reply> {
        let name = context.arguments.required_text("tableName")?;
        let tables = context.refreshed_tables()?;
        let offset = context.arguments.number("offset")?.unwrap_or(0);
        Ok(table_json(
            &tables,
            &*tables.describe(&name)?,
            offset,
            tables.grant.limits.bytes,
        )
        .into())
    }
}
