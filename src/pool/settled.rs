//! What a source's first connection showed it to be.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::bridge::ServerInfo;
use crate::config::Endpoint;
use crate::profile::session::is_local;
use crate::profile::{Profile, ProfileSql};

pub struct Settled {
    /// With its variants applied.
    pub profile: Arc<Profile>,
    pub server: ServerInfo,
    pub variants: Vec<String>,
    pub answers: BTreeMap<String, String>,
    /// Empty if the connection has none.
    pub default_schema: String,
}

impl Settled {
    pub(crate) fn is_behind_pooler(&self) -> bool {
        self.profile.session.pooler.is_some()
    }

    /// What is set for a whole connection, and so could reach another client through a pooler.
    pub(crate) fn left_on_connection(&self, endpoint: &Endpoint) -> Vec<&str> {
        let (session, read_only) = (&self.profile.session, &self.profile.read_only);
        let lasts = |sql: &ProfileSql| !(is_local(sql) && session.has_local_settings());
        let settings = [
            ("start-up SQL", !session.startup.is_empty()),
            (
                "the timeout or other tuning",
                session.tuning.iter().any(lasts),
            ),
            (
                "the schema",
                endpoint.schema.is_some() && session.set_schema.iter().any(lasts),
            ),
            (
                "read-only mode",
                read_only.driver_switch || !read_only.enter.is_empty(),
            ),
            ("the row cap", session.row_limit.is_some()),
        ];
        let own = settings
            .into_iter()
            .filter(|(_, is_set)| *is_set)
            .map(|(name, _)| name);
        own.chain(session.driver_sets.iter().map(String::as_str))
            .collect()
    }
}
