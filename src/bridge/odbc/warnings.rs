//! Asks the server for a statement's warnings, where the driver does not pass them on.

use std::cell::Cell;

use super::OdbcConnection;
use crate::bridge::RowSink;
use crate::model::Result;
use crate::profile::ProfileSql;

/// MariaDB keeps old warnings until a statement uses a table, and they could be another caller's.
pub struct OldWarnings(Cell<bool>);

impl Default for OldWarnings {
    fn default() -> Self {
        Self(Cell::new(true))
    }
}

impl OldWarnings {
    pub fn may_remain(&self) {
        self.0.set(true);
    }
}

impl OdbcConnection {
    pub(super) fn clear_old_warnings(&self) -> Result<()> {
        if let Some(query) = &self.profile.odbc.clear_warnings
            && self.old_warnings.0.get()
        {
            self.messages(query)?;
            self.old_warnings.0.set(false);
        }
        Ok(())
    }

    /// The statement has run, so a failure here must not fail it.
    pub(super) fn ask_for_warnings(&self, sink: &mut dyn RowSink) {
        let Some(query) = &self.profile.odbc.warnings else {
            return;
        };
        match self.messages(query) {
            Ok(messages) => {
                for message in messages {
                    self.old_warnings.may_remain();
                    sink.server_warning(&message);
                }
            }
            Err(_) => {
                self.old_warnings.may_remain();
                sink.driver_warning("The server's warnings for this statement could not be read.");
            }
        }
    }

    /// The last cell of each row.
    fn messages(&self, query: &ProfileSql) -> Result<Vec<String>> {
        let mut statement = self.statement()?;
        statement.execute(query.as_str(), &[])?;
        let (charset, last) = (statement.charset, statement.column_count()?);
        let mut messages = Vec::new();
        while last > 0 && statement.next_row()? {
            let text = statement.cell(last, charset.c_type(), usize::MAX)?;
            messages.push(charset.decode(&text.unwrap_or_default()));
        }
        Ok(messages)
    }
}
