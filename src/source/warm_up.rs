//! Uses the time before a client's first call to connect, and to run the paths that it will take.

use super::{Query, Session, Source, ToolCall};
use crate::bridge::{Fetch, Rows};
use crate::language::sql::probes;
use crate::model::{Permissions, Result};
use crate::pool::{Call, SessionId};
use crate::profile::commands::Language;
use crate::schema::Catalog;

/// The usual types, so that the JVM loads their classes and the server its catalog's entries.
const CONSTANTS: [&str; 5] = [
    "1",
    "@to_text(1)",
    "@to_decimal(1, 5, 2)",
    "@to_float(1)",
    "@date_literal('2024-02-29')",
];

impl Source {
    /// Connects ahead of the first call, which meets any failure again and reports it.
    pub fn warm_up(&self) {
        if let Err(error) =
            self.tables(&Call::new(SessionId::fresh(), self.settings.limits.timeout))
        {
            tracing::warn!("{error}");
        }
    }

    /// Reads constants and the catalog, for as long as no call has come. It keeps nothing that a
    /// caller could find stale, and does nothing unless the source is connected.
    pub(crate) fn warm_paths(&self, is_unused: &dyn Fn() -> bool) {
        let Some(settled) = self.pool.connector.settled() else {
            return;
        };
        let steps = [Self::read_constants, Self::read_catalog];
        for step in steps
            .into_iter()
            .take_while(|_| settled.profile.language == Language::Sql && is_unused())
        {
            let session = Session::new("warm-up", Permissions::READ, true);
            let work = ToolCall::new(session, self.settings.limits.timeout);
            work.trace.lock().is_own = true;
            if let Err(error) = step(self, &work) {
                tracing::debug!("warming up: {error}");
            }
            work.call.return_connections();
        }
    }

    fn read_constants(&self, work: &ToolCall) -> Result<()> {
        let profile = self.tables_for(work)?.settled.profile.clone();
        let Some(text) = probes::portable_query(&profile, &CONSTANTS.join(", ")) else {
            return Ok(());
        };
        let query = Query {
            text: &format!("{text} WHERE 1 = 1"),
            fetch: Fetch {
                max_rows: Some(self.settings.limits.rows as u64 + 1),
                ..Fetch::default()
            },
            ..Query::default()
        };
        self.query(work, &query, &mut Rows::default()).map(drop)
    }

    fn read_catalog(&self, work: &ToolCall) -> Result<()> {
        let (tables, unshared) = (self.tables_for(work)?, Catalog::new(self.pool.clone()));
        let listing = unshared.listing(&work.call)?;
        tables.note_absent_dictionaries(&listing);
        let visible = tables.visible(&listing);
        if let Some(entry) = visible.iter().find(|entry| !entry.is_view) {
            unshared.exact_table(&work.call, &entry.name)?;
        }
        Ok(())
    }
}
