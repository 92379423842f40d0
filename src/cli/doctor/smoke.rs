//! The first things that a model asks of a database, on rows that are made of constants.

use super::finding::PROFILE_FIX;
use super::{Finding, ProbeTarget, Status};
use crate::language::Names;
use crate::language::sql::probes;
use crate::model::{Result, Value};

/// Rows that any database can make.
pub(super) const ROWS: &str = "(SELECT 1 AS n, 'Ada' AS who, DATE '2024-01-31' AS d \
    UNION ALL SELECT 2 AS n, 'Bob' AS who, DATE '2024-02-29' AS d \
    UNION ALL SELECT 3 AS n, 'Eve' AS who, DATE '2024-03-01' AS d) t";
/// Each scenario's query, as a model might write it, and its answer.
const SCENARIOS: [(&str, &str, &str); 5] = [
    ("SELECT 1", "SELECT 1", "1"),
    (
        "paging",
        "SELECT n FROM {rows} ORDER BY n LIMIT 1 OFFSET 1",
        "2",
    ),
    (
        "aggregate",
        "SELECT SUM(n) + COUNT(*) AS total FROM {rows}",
        "9",
    ),
    (
        "date query",
        "SELECT MIN(n) AS n FROM {rows} WHERE d >= DATE_SUB(DATE '2024-03-07', INTERVAL 7 DAY)",
        "2",
    ),
    (
        "string match",
        "SELECT n FROM {rows} WHERE who ILIKE 'e%'",
        "3",
    ),
];

pub(in crate::cli) fn smoke(target: &ProbeTarget) -> Vec<Finding> {
    let run = |(name, query, answer): (&str, &str, &str)| {
        let (check, shown) = (format!("smoke: {name}"), query.replace("{rows}", "t"));
        match target.value(&query.replace("{rows}", ROWS)) {
            Ok(Some(value)) if probes::is_answer(&value, answer) => {
                Finding::public(check, Status::Ok, shown)
            }
            Ok(value) => {
                let value = value.unwrap_or(Value::Text("no single row".into()));
                Finding::of_wrong_answer(check, &shown, &value, answer).fix(PROFILE_FIX)
            }
            Err(error) => Finding::of_error(check, Status::Fail, &error).fix(PROFILE_FIX),
        }
    };
    let mut findings = Vec::new();
    if target.speaks_sql() {
        findings.extend(SCENARIOS.map(run));
    }
    let check = "smoke: list metadata";
    findings.insert(
        findings.len().min(1),
        list_metadata(target, check).unwrap_or_else(|error| {
            Finding::of_error(check, Status::Fail, &error).fix(PROFILE_FIX)
        }),
    );
    findings
}

fn list_metadata(target: &ProbeTarget, check: &str) -> Result<Finding> {
    let (count, Some(name)) = target.sample()? else {
        let fix = "Check --database and --schema, and what the account may see.";
        return Ok(Finding::public(check, Status::Warn, "No table is listed.").fix(fix));
    };
    let work = target.tool_call();
    let columns = target
        .source
        .tables(&work.call)?
        .table(&name)?
        .columns
        .len();
    Ok(Finding::public(
        check,
        Status::Ok,
        format!("{count} table(s); the first has {columns} column(s)"),
    ))
}
