//! Logs the calls that were turned away before they reached a source.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde_json::{Value, json};

use super::budget::shorten;
use super::caller::Caller;
use crate::config::SourceSettings;
use crate::model::Result;
use crate::source::AuditLog;

const LONGEST_NAME: usize = 100;

/// Such a call belongs to no source, so it goes to every audit log.
pub(crate) struct DenialLog(Vec<AuditLog>);

impl DenialLog {
    pub fn new<'a>(sources: impl Iterator<Item = &'a SourceSettings>) -> Result<Self> {
        let paths = sources.filter_map(|source| source.audit_log.as_deref());
        let paths: BTreeSet<_> = paths.collect();
        paths
            .into_iter()
            .map(AuditLog::open)
            .collect::<Result<_>>()
            .map(Self)
    }

    /// Whether any source has an audit log.
    pub fn is_kept(&self) -> bool {
        !self.0.is_empty()
    }

    /// A request with a wrong key or none. What it presented may be another's secret.
    pub fn key(&self, address: IpAddr, was_presented: bool) {
        let reason = if was_presented { "wrong key" } else { "no key" };
        self.append(
            json!({ "who": "unknown", "address": address, "verdict": "refused", "reason": reason }),
        );
    }

    pub fn tool(&self, caller: &Caller, tool: &str) {
        self.call(caller, tool, None, "tool not offered");
    }

    /// A name that is not `configured` may be a session's, which is a secret.
    pub fn source(&self, caller: &Caller, tool: &str, source: &str, configured: bool) {
        if configured {
            self.call(caller, tool, Some(source), "source not allowed");
        } else {
            self.call(caller, tool, None, "unknown source");
        }
    }

    fn call(&self, caller: &Caller, tool: &str, source: Option<&str>, reason: &str) {
        self.append(json!({
            "who": caller.session.who,
            "address": *caller.address.lock(),
            "session": caller.session.id,
            "source": source,
            "tool": shorten(tool.to_owned(), LONGEST_NAME),
            "verdict": "refused",
            "reason": reason,
        }));
    }

    fn append(&self, fields: Value) {
        for log in &self.0 {
            if let Err(error) = log.append(fields.clone()) {
                tracing::error!("cannot write the audit log: {error}");
            }
        }
    }
}
