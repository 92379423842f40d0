//! `clear_cache`: forgets what was read of the catalog.

use serde_json::json;

use super::{Context, Offer, Reply, Tool};
use crate::model::Result;

pub struct ClearCache;

impl Tool for ClearCache {
    fn name(&self) -> &str {
        "clear_cache"
    }

    fn description(&self, _: &Offer) -> String {
        "Forget the cached schema, after it has changed.".into()
    }

    fn reply(&self, context: &Context) -> Result<Reply> {
        context.source()?.clear_cache();
        Ok(json!({ "success": true, "message": "The schema cache is cleared." }).into())
    }
}
