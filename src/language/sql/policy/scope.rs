//! Keeps a statement to the tables that `--tables` allows.

use super::super::lineage::{Lineage, table_name};
use super::super::tokens::fold;
use super::super::tree::{Node, Part};
use super::super::words::listed;
use super::{Policy, Statement};
use crate::model::{Error, Result, TableName};

pub fn check(
    policy: &Policy,
    statement: &Statement<'_>,
    tree: &Node,
    lineage: &Lineage<'_>,
) -> Result<()> {
    if policy.tables.is_empty() {
        return Ok(());
    }
    let catalogs = &statement.profile.guard.catalogs;
    let is_built_in =
        |table: &TableName| catalogs.has(&fold(&table.schema)) || catalogs.has(&fold(&table.name));
    for mention in lineage
        .tables
        .iter()
        .filter(|mention| !(is_dual(&mention.written) && mention.found.iter().all(is_built_in)))
    {
        if mention.node.mark.len() > 3 {
            return Err(policy.cannot_tell(
                "which database a name of three parts is in",
                "Write schema.table",
            ));
        }
        check_table(policy, statement, &mention.written)?;
    }
    // Engines differ on whether a common table hides a real one of its name.
    for name in statement.common_tables(tree) {
        check_if_table(policy, statement, &name)?;
    }
    let mut created = Vec::new();
    tree.walk(&mut |node| {
        created.extend((node.part == Part::Stored && !node.mark.is_empty()).then_some(&node.mark));
        true
    });
    created.into_iter().try_for_each(|name| {
        check_table(
            policy,
            statement,
            &table_name(statement.tokens, name, &statement.profile.syntax),
        )
    })
}

pub fn is_dual(name: &TableName) -> bool {
    listed("dual sysdummy1 rdb$database", &fold(&name.name))
}

/// For a statement that has no tree. DDL passes if none of its names is a table out of scope.
pub fn check_unread(policy: &Policy, statement: &Statement<'_>, defines: bool) -> Result<()> {
    if policy.tables.is_empty() {
        return Ok(());
    }
    let tokens = statement.tokens;
    let reaches_far = |at| {
        listed("select schema cascade", tokens.key(at))
            && tokens.before(at) != "delete"
            && tokens.before(at) != "update"
    };
    if !defines || (statement.tree.is_none() && (0..tokens.len()).any(reaches_far)) {
        return Err(policy.cannot_tell(
            "which tables this statement uses",
            "Write it in plainer SQL",
        ));
    }
    if let Some(word) = (0..tokens.len().min(6)).find(|at| listed("table view", tokens.key(*at))) {
        let start = (word + 1..tokens.len())
            .find(|at| !listed("if not exists only", tokens.key(*at)))
            .unwrap_or(word);
        let end = if tokens.key(start + 1) == "." {
            start + 3
        } else {
            start + 1
        };
        check_table(
            policy,
            statement,
            &table_name(tokens, &(start..end), &statement.profile.syntax),
        )?;
    }
    if let Some(tree) = statement.tree {
        if tree.holds(Part::Opaque) {
            return check_unread(policy, statement, false);
        }
        policy.check_functions(statement, tree)?;
        let lineage =
            super::lineage::trace(tokens, tree, &statement.profile.syntax, statement.names)?;
        check(policy, statement, tree, &lineage)?;
    }
    statement
        .possible_tables()
        .iter()
        .try_for_each(|name| check_if_table(policy, statement, name))
}

/// SHOW, DESCRIBE and PRAGMA; `None` for any other statement.
pub fn check_description(policy: &Policy, statement: &Statement<'_>) -> Option<Result<()>> {
    let tokens = statement.tokens;
    let words = || (1..tokens.len()).map(|at| tokens.key(at));
    if !listed("show describe desc explain pragma", tokens.key(0))
        || words().any(|word| listed("select with values", word))
    {
        return None;
    }
    let subject =
        (1..tokens.len()).find(|at| !listed("full extended global session", tokens.key(*at)))?;
    let table = match (tokens.key(0), tokens.key(subject)) {
        ("show", "columns" | "fields" | "index" | "indexes" | "keys") => Some(subject + 2),
        ("show", "create") if listed("table view", tokens.key(subject + 1)) => Some(subject + 2),
        ("pragma", "table_info" | "table_xinfo" | "index_list" | "foreign_key_list") => {
            Some(subject + 2)
        }
        ("show" | "pragma", _) => None,
        _ if tokens.len() <= 5 && tokens.key(subject) != "table" => Some(subject),
        _ => return None,
    };
    // Logs, statistics and other sessions' statements quote values.
    let shows_values = |word: &str| {
        listed(
            "processlist binlog relaylog engine explain analyze errors warnings",
            word,
        ) || word.starts_with("stats")
            || word.starts_with("histogram")
    };
    let shows_setting = match tokens.key(0) {
        "pragma" => statement
            .profile
            .guard
            .setting_pragmas
            .has(tokens.key(subject)),
        _ => {
            listed("variables status", tokens.key(subject))
                || (tokens.len() == 2 && !tokens.key(1).ends_with('s'))
        }
    };
    let refusal = || {
        Err(policy.cannot_tell(
            "what this statement would show",
            "Use list_tables or get_table_info",
        ))
    };
    Some(match table {
        None if words().any(shows_values) => refusal(),
        _ if policy.tables.is_empty() => Ok(()),
        None if shows_setting => Ok(()),
        Some(start) if start < tokens.len() => {
            let end = if tokens.key(start + 1) == "." {
                start + 3
            } else {
                start + 1
            };
            if listed("from in .", tokens.key(end)) {
                return Some(refusal());
            }
            check_table(
                policy,
                statement,
                &table_name(tokens, &(start..end), &statement.profile.syntax),
            )
        }
        _ => refusal(),
    })
}

fn check_if_table(policy: &Policy, statement: &Statement<'_>, name: &TableName) -> Result<()> {
    if statement.names.find_tables(name)?.is_empty() && !is_catalog(statement, name) {
        return Ok(());
    }
    check_table(policy, statement, name)
}

fn is_catalog(statement: &Statement<'_>, name: &TableName) -> bool {
    [&name.schema, &name.name]
        .into_iter()
        .any(|part| statement.profile.guard.catalogs.has(&fold(part)))
}

fn check_table(policy: &Policy, statement: &Statement<'_>, written: &TableName) -> Result<()> {
    let mut meant = statement.names.find_tables(written)?;
    let default_schema = statement.names.default_schema();
    let is_own = !meant.is_empty() && meant.iter().all(|table| table.schema == default_schema);
    // Only a pattern that spells out a catalog's schema opens it.
    let is_named = |table: &TableName| {
        policy
            .tables
            .iter()
            .filter_map(|pattern| pattern.schema.as_ref())
            .any(|schema| schema.as_str() == fold(&table.schema))
    };
    if meant.is_empty() {
        meant.push(TableName::new(
            if written.schema.is_empty() {
                default_schema
            } else {
                &written.schema
            },
            &written.name,
        ));
    }
    let hidden_catalog = |table| is_catalog(statement, table) && !is_own && !is_named(written);
    if meant
        .iter()
        .all(|table| policy.allows_table(table) && !hidden_catalog(table))
    {
        return Ok(());
    }
    Err(Error::refused(format!(
        "Refused: {} is not among the tables that this source allows (--tables). Call list_tables to see those that are.",
        written.name
    )))
}
