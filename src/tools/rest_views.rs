//! The answers that the REST routes give in place of two tools'. A program reads them, so they are not paged.

use std::sync::Arc;

use serde_json::json;

use super::{Context, Offer, Reply, Tool};
use crate::model::Result;

struct View(&'static str, fn(&Context) -> Result<Reply>);

impl Tool for View {
    fn name(&self) -> &str {
        self.0
    }

    fn description(&self, _: &Offer) -> String {
        String::new()
    }

    fn is_budgeted(&self) -> bool {
        false
    }

    fn reply(&self, context: &Context) -> Result<Reply> {
        self.1(context)
    }
}

pub fn for_tool(name: &str) -> Option<Arc<dyn Tool>> {
    let views = [
        View("list_tables", table_names),
        View("get_connection_status", cache_status),
    ];
    Some(Arc::new(views.into_iter().find(|view| view.0 == name)?))
}

fn table_names(context: &Context) -> Result<Reply> {
    let tables = context.refreshed_tables()?;
    let listing = tables.listing()?;
    let near = tables
        .visible(&listing)
        .into_iter()
        .filter(|entry| tables.is_near(&entry.name));
    Ok(json!({ "tables": near.map(|entry| tables.show(&entry.name)).collect::<Vec<_>>() }).into())
}

fn cache_status(context: &Context) -> Result<Reply> {
    let status = context.source()?.catalog.status();
    let cache = json!({
        "isCached": status.cached_at.is_some(),
        "cachedAt": status.cached_at.map(|time| time.to_string()),
        "expiresAt": status.expires_at.map(|time| time.to_string()),
        "hitCount": status.hits,
        "missCount": status.misses,
    });
    Ok(json!({ "cache": cache, "hitRate": status.hit_rate() }).into())
}
