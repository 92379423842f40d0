//! The audit log: one JSON line for each call. `docs/security.md` describes the format.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use serde_json::json;

use super::{Source, ToolCall};
use crate::language::without_credentials;
use crate::model::{Error, ErrorKind, Result};
use crate::platform::process::append_private;

pub(super) struct AuditLog(File);

impl AuditLog {
    pub fn open(path: &Path) -> Result<Self> {
        let file = append_private(path).map_err(|error| {
            Error::setup(format!(
                "Cannot open the audit log {}: {error}. Check that its folder exists and is writable.",
                path.display()
            ))
        })?;
        Ok(Self(file))
    }
}

impl Source {
    /// Logs a call that has ended. A failure to write is the caller's to report.
    pub fn audit(
        &self,
        work: &ToolCall,
        tool: &str,
        failure: Option<&Error>,
    ) -> std::io::Result<()> {
        let Some(AuditLog(file)) = &self.audit else {
            return Ok(());
        };
        let trace = work.trace.lock();
        let profile = self.pool.connector.profile();
        let clean = |text: &String| {
            without_credentials(profile.as_deref(), &self.pool.connector.secrets.scrub(text))
        };
        let verdict = match failure.map(|error| error.kind) {
            None => "ok",
            Some(ErrorKind::Refused) => "refused",
            Some(ErrorKind::Timeout) => "timeout",
            Some(ErrorKind::Cancelled) => "cancelled",
            Some(_) => "error",
        };
        let mut line = json!({
            "time": format!("{:.3}", jiff::Timestamp::now()),
            "who": work.session.who,
            "session": work.session.id,
            "source": self.settings.name,
            "tool": tool,
            "statement": trace.statement.as_ref().map(clean),
            "rewritten": trace.rewritten.as_ref().map(clean),
            "dryRun": trace.dry_run.then_some(true),
            "verdict": verdict,
            // The database's own message may quote data, so only its code is kept.
            "sqlState": failure.and_then(|error| error.sql_state.as_ref()),
            "rows": trace.rows,
            "ms": work.call.elapsed().as_millis() as u64,
        });
        if let Some(fields) = line.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        // One write a line, so that several processes can share the file.
        (&mut &*file).write_all(format!("{line}\n").as_bytes())
    }
}
