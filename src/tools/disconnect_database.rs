//! `disconnect_database`: closes what `connect_database` opened.

use serde_json::json;

use super::{Context, Impact, Offer, Reply, Tool};
use crate::model::Result;

pub struct DisconnectDatabase;

impl Tool for DisconnectDatabase {
    fn name(&self) -> &str {
        "disconnect_database"
    }

    fn description(&self, _: &Offer) -> String {
        "Close what connect_database opened.".into()
    }

    fn is_offered(&self, offer: &Offer) -> bool {
        offer.may_connect
    }

    fn impact(&self, _: &Offer) -> Impact {
        Impact::Adds
    }

    fn reply(&self, context: &Context) -> Result<Reply> {
        if context.caller.is_only_a_connection {
            context.toolbox.sessions.remove(&context.caller);
        }
        let message = if context.caller.replace_connection(None) {
            "Disconnected."
        } else {
            "There was no connection to close."
        };
        Ok(json!({ "success": true, "message": message }).into())
    }
}
