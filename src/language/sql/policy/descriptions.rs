//! What SHOW, DESCRIBE and PRAGMA may reveal under `--mask` or `--tables`.

use super::super::facts::{Facts, StatementKind};
use super::super::words::listed;
use super::rules::Policy;
use super::scope;
use crate::model::Result;

/// Whether the statement describes a table or the server, and holds no query.
pub fn is_description(facts: &Facts<'_>) -> bool {
    let tokens = facts.tokens;
    let describes = match facts.kind {
        StatementKind::Show => tokens.key(facts.verb) == "show",
        StatementKind::Pragma | StatementKind::Describe { .. } => true,
        _ => false,
    };
    describes
        && facts.end > 1
        && !(1..facts.end).any(|at| listed("select with values", tokens.key(at)))
}

pub fn check(policy: &Policy, facts: &Facts<'_>) -> Result<()> {
    let tokens = facts.tokens;
    let subject = (1..facts.end)
        .find(|at| !listed("full extended global session", tokens.key(*at)))
        .unwrap_or(facts.end);
    let table = match (tokens.key(0), tokens.key(subject)) {
        ("show", "columns" | "fields" | "index" | "indexes" | "keys") => Some(subject + 2),
        ("show", "create") if listed("table view", tokens.key(subject + 1)) => Some(subject + 2),
        ("pragma", "table_info" | "table_xinfo" | "index_list" | "foreign_key_list") => {
            Some(subject + 2)
        }
        ("show" | "pragma", _) => None,
        _ => Some(subject),
    };
    let is_allowed = match table {
        None if (1..facts.end).any(|at| quotes_values(tokens.key(at))) => false,
        _ if policy.tables.is_empty() => true,
        None => shows_setting(facts, subject),
        Some(start) => {
            let name = facts.dotted_name(start);
            // `SHOW COLUMNS FROM t FROM other` looks in another database.
            if start < facts.end && !listed("from in .", tokens.key(name.end)) {
                return scope::check_table(policy, facts, &facts.table_at(&name));
            }
            false
        }
    };
    if is_allowed {
        return Ok(());
    }
    Err(policy.cannot_tell(
        "what this statement would show",
        "Use list_tables or get_table_info",
    ))
}

/// Whether this word of a SHOW asks for logs, statistics or other sessions' statements.
fn quotes_values(word: &str) -> bool {
    listed(
        "processlist binlog relaylog engine explain analyze errors warnings",
        word,
    ) || word.starts_with("stats")
        || word.starts_with("histogram")
}

fn shows_setting(facts: &Facts<'_>, subject: usize) -> bool {
    let word = facts.tokens.key(subject);
    if facts.kind == StatementKind::Pragma {
        return facts.profile.guard.setting_pragmas.has(word);
    }
    // `SHOW server_version` is a setting, and `SHOW TABLES` a list.
    listed("variables status", word) || (facts.end == 2 && !word.ends_with('s'))
}
