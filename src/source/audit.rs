//! The audit log: one JSON line for each call. `docs/security.md` describes the format.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use super::{Source, Work};
use crate::model::{Error, ErrorKind, Result};
use crate::platform::process::append_private;

/// From the first word that brings in a credential, nothing of a statement's values is logged.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"password|passwd|pwd|secret|token|credentials?|identified|requirepass|dblink\w*|\w*crypt\w*|^\s*auth";
    Regex::new(
        &format!(r"(?i-u)(?:^|[^a-z])(?:{words})(?:[^a-z]|$)")
            .replace("[^a-z]", r"[\x00-@\[-`{-\x7f]"),
    )
    .expect("the pattern is fixed")
});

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
    pub fn audit(&self, work: &Work, tool: &str, failure: Option<&Error>) -> std::io::Result<()> {
        let Some(AuditLog(file)) = &self.audit else {
            return Ok(());
        };
        let trace = work.trace.lock();
        let clean = |text: &String| without_credentials(&self.pool.connector.secrets.scrub(text));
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

/// A statement that names a credential keeps its words and loses its quoted text, and whatever
/// follows `IDENTIFIED` or `AUTH`, where a password needs no quotes.
fn without_credentials(statement: &str) -> String {
    let Some(found) = CREDENTIAL.find(statement) else {
        return statement.to_owned();
    };
    let word = found.as_str().to_lowercase();
    let end = if ["identified", "auth", "requirepass"]
        .iter()
        .any(|bare| word.contains(bare))
    {
        found.end()
    } else {
        statement.len()
    };
    // Quoting differs by engine, so everything from the first quote to the last one goes.
    let (head, quotes) = (&statement[..end], ['\'', '"', '$']);
    let kept = match (head.find(quotes), head.rfind(quotes)) {
        (Some(first), Some(last)) if first < last => {
            format!("{}'***'{}", &head[..first], &head[last + 1..])
        }
        (Some(first), _) => return format!("{}'***'", &head[..first]),
        _ => head.to_owned(),
    };
    if end < statement.len() {
        kept + "***"
    } else {
        kept
    }
}

#[cfg(test)]
mod tests {
    use super::without_credentials;

    #[test]
    fn passwords_in_statements_are_not_logged() {
        for (statement, logged) in [
            (
                "CREATE USER a PASSWORD 's3''cret' LOGIN",
                "CREATE USER a PASSWORD '***' LOGIN",
            ),
            (
                "create user a identified by s3cret",
                "create user a identified ***",
            ),
            (
                "INSERT INTO u (name, password_hash) VALUES ('a', 's3cret')",
                "INSERT INTO u (name, password_hash) VALUES ('***')",
            ),
            (
                "SELECT name FROM tokens WHERE city = '北京'",
                "SELECT name FROM tokens WHERE city = '北京'",
            ),
        ] {
            assert_eq!(without_credentials(statement), logged);
        }
    }
}
