//! The source that `doctor` examines and `profile new` probes.

use std::sync::Arc;
use std::time::Duration;

use crate::bridge::Rows;
use crate::config::SourceSettings;
use crate::model::{Permissions, Result, TableName, Value};
use crate::pool::Settled;
use crate::profile::Registry;
use crate::profile::commands::Language;
use crate::source::{Query, Session, Source, ToolCall};

const CLOSING_TIME: Duration = Duration::from_secs(2);

/// A connected source that can only read, and sends a caller's SQL as written.
pub struct ProbeTarget {
    pub source: Arc<Source>,
    pub settled: Arc<Settled>,
    /// The operator's, which `source` runs without.
    pub masks: Vec<String>,
    session: Arc<Session>,
}

impl ProbeTarget {
    pub fn connect(settings: &SourceSettings) -> Result<Self> {
        // The demo's database has yet to be filled.
        let permissions = if settings.endpoint.create {
            settings.permissions
        } else {
            Permissions::READ
        };
        let masks = settings.masks.clone();
        // A one-row table such as DUAL may lie outside `--tables`.
        let settings = SourceSettings {
            permissions,
            rewrite: false,
            masks: Vec::new(),
            tables: Vec::new(),
            ..settings.clone()
        };
        let (source, session) = (
            Source::new(settings)?,
            Session::new("doctor", Permissions::READ, false),
        );
        // What an earlier run remembered about this server is no evidence.
        source.clear_cache();
        let work = ToolCall::new(session.clone(), source.settings.limits.timeout);
        let settled = source.tables(&work.call)?.settled;
        Ok(Self {
            source,
            settled,
            masks,
            session,
        })
    }

    pub fn has_own_profile(&self) -> bool {
        !Registry::is_generic(&self.settled.profile)
    }

    pub fn speaks_sql(&self) -> bool {
        self.settled.profile.language == Language::Sql
    }

    pub fn tool_call(&self) -> ToolCall {
        ToolCall::new(self.session.clone(), self.source.settings.limits.timeout)
    }

    /// The result of a portable query, which is fitted to the dialect.
    pub fn rows(&self, query: Query<'_>) -> Result<Rows> {
        let (work, mut result) = (self.tool_call(), Rows::default());
        let query = Query {
            generated: true,
            ..query
        };
        let outcome = self.source.query(&work, &query, &mut result);
        work.call.return_connections();
        outcome.map(|_| result)
    }

    /// The first cell of a portable query's one row.
    pub fn value(&self, text: &str) -> Result<Option<Value>> {
        let result = self.rows(Query {
            text,
            ..Query::default()
        })?;
        match result.rows.as_slice() {
            [only] => Ok(only.first().cloned()),
            _ => Ok(None),
        }
    }

    /// The one cell of a query in the database's own SQL.
    pub fn probe(&self, query: &str) -> Result<Value> {
        let work = self.tool_call();
        self.source.tables(&work.call)?.probe(query)?
    }

    /// How many tables are listed, and one to look at.
    pub fn sample(&self) -> Result<(usize, Option<TableName>)> {
        let work = self.tool_call();
        let tables = self.source.tables(&work.call)?;
        let listing = tables.listing()?;
        let visible = tables.visible(&listing);
        let best = visible
            .iter()
            .min_by_key(|entry| (!tables.is_default(&entry.name), entry.is_view));
        Ok((visible.len(), best.map(|entry| entry.name.clone())))
    }
}

impl Drop for ProbeTarget {
    fn drop(&mut self) {
        self.source.pool.close(CLOSING_TIME);
    }
}
