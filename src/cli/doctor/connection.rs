//! Checks that the server answers, and says what anydb leaves on its connections.

use super::finding::PROFILE_FIX;
use super::{Finding, ProbeTarget, Status};
use crate::language::sql::probes;
use crate::model::{Reason, Result};
use crate::pool::Settled;

/// Some drivers log in only with the first statement, so being connected proves nothing.
pub(super) fn prove(target: &ProbeTarget) -> Result<()> {
    if !target.speaks_sql() {
        return target.sample().map(drop);
    }
    let query = format!("SELECT 1{}", probes::from_dual(&target.settled.profile));
    match target.probe(&query) {
        // A server that can object to the SQL has taken the login. The smoke checks report the rest.
        Err(error) if matches!(error.reason, Some(Reason::Syntax | Reason::UnknownName)) => Ok(()),
        outcome => outcome.map(drop),
    }
}

pub(super) fn check(target: &ProbeTarget) -> Finding {
    let Settled {
        profile,
        server,
        variants,
        default_schema,
        ..
    } = target.settled.as_ref();
    let modes: String = variants
        .iter()
        .map(|variant| format!(", {variant}"))
        .collect();
    let schema = if default_schema.is_empty() {
        String::new()
    } else {
        format!("; default schema {default_schema}")
    };
    let detail = format!(
        "{} {} through {}\nProfile {}{modes}{schema}",
        server.product, server.version, server.driver, profile.name
    );
    if target.has_own_profile() {
        Finding::new("connection", Status::Ok, detail)
    } else {
        Finding::new("connection", Status::Warn, detail).fix(PROFILE_FIX)
    }
}

/// Says what anydb sets for a whole connection, which matters behind a pooler.
pub(super) fn state(target: &ProbeTarget) -> Vec<Finding> {
    let left = target
        .settled
        .left_on_connection(&target.source.settings.endpoint);
    let mut detail = if left.is_empty() {
        "Nothing is set for longer than a transaction.".to_owned()
    } else {
        format!(
            "Set for the whole connection: {}. A pooler that shares server connections must track these.",
            left.join("; ")
        )
    };
    let is_pooled = target.settled.is_behind_pooler();
    if is_pooled {
        detail.push_str("\nA connection pooler was found, so SET and temporary tables work only inside a transaction.");
    }
    let status = match (left.is_empty(), is_pooled) {
        (true, _) => Status::Ok,
        (false, true) => Status::Warn,
        (false, false) => Status::Note,
    };
    vec![Finding::public("connection state", status, detail)]
}
