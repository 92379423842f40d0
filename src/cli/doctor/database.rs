//! The checks that ask the database. None of them reads a row of a table.

use super::{Finding, ProbeTarget, Status};
use crate::bridge::{Fetch, Rows};
use crate::language::sql::{probes, quote_name};
use crate::language::{self, Names, Request};
use crate::model::{ErrorKind, Permissions, Result, Value};
use crate::pool::{Mode, Settled};
use crate::profile::session::Strength;

const PROFILE_FIX: &str =
    "`anydb profile new NAME` drafts a profile that fits this server; see docs/add-a-database.md.";
/// Rows that any database can make.
const ROWS: &str = "(SELECT 1 AS n, 'Ada' AS who, DATE '2024-01-31' AS d \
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

pub fn connection(target: &ProbeTarget) -> Finding {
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
pub fn connection_state(target: &ProbeTarget) -> Vec<Finding> {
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
    vec![Finding::new("connection state", status, detail)]
}

pub fn metadata(target: &ProbeTarget) -> Vec<Finding> {
    let sample = target.sample().ok().and_then(|(_, table)| table);
    let mut findings = Vec::new();
    for (name, chain) in &target.settled.profile.inspect {
        let lists_tables = name == "tables";
        if chain.steps.is_empty() || (sample.is_none() && !lists_tables) {
            continue;
        }
        let table = if lists_tables { None } else { sample.as_ref() };
        let check = format!("metadata: {name}");
        let steps = match target
            .source
            .catalog
            .try_chain(&target.tool_call().call, name, table)
        {
            Ok(steps) => steps,
            Err(error) => return vec![Finding::of_error("metadata", Status::Fail, &error)],
        };
        let lines = steps
            .iter()
            .zip(1..)
            .map(|((kind, rows), number)| match rows {
                Ok(rows) => format!("Step {number} ({kind:?}): {rows} row(s)"),
                Err(error) => format!(
                    "Step {number} ({kind:?}) failed: {}",
                    error.cause().lines().next().unwrap_or_default()
                ),
            });
        let detail = lines.collect::<Vec<_>>().join("\n");
        if steps.iter().any(|(_, rows)| rows.is_ok()) {
            findings.push(Finding::new(check, Status::Ok, detail));
            continue;
        }
        let is_essential = lists_tables || name == "columns";
        let status = if is_essential {
            Status::Fail
        } else {
            Status::Warn
        };
        findings.push(Finding::new(check, status, detail).fix(&format!(
            "Let the account read the catalog, or add an [[inspect.{name}.steps]] step to a profile in --profile-dir."
        )));
    }
    findings
}

pub fn smoke(target: &ProbeTarget) -> Vec<Finding> {
    let run = |(name, query, answer): (&str, &str, &str)| {
        let check = format!("smoke: {name}");
        match target.value(&query.replace("{rows}", ROWS), true) {
            Ok(Some(value)) if probes::is_answer(&value, answer) => {
                Finding::new(check, Status::Ok, query.replace("{rows}", "t"))
            }
            Ok(value) => Finding::new(
                check,
                Status::Fail,
                format!("It gave {}, not {answer}.", shown(value)),
            )
            .fix(PROFILE_FIX),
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
        return Ok(Finding::new(check, Status::Warn, "No table is listed.").fix(fix));
    };
    let work = target.tool_call();
    let columns = target
        .source
        .tables(&work.call)?
        .table(&name)?
        .columns
        .len();
    Ok(Finding::new(
        check,
        Status::Ok,
        format!("{count} table(s); the first has {columns} column(s)"),
    ))
}

fn shown(value: Option<Value>) -> String {
    value.map_or("no single row".into(), |value| {
        value
            .text()
            .map_or("NULL".into(), |text| format!("{text:?}"))
    })
}

/// An operation that fails gives its caller an error; one that answers wrongly would give wrong data.
pub fn dialect(target: &ProbeTarget) -> Vec<Finding> {
    if !target.speaks_sql() {
        return Vec::new();
    }
    let (mut findings, mut right, mut absent) = (Vec::new(), 0, Vec::new());
    for operation in probes::operations() {
        let Some(probes) = probes::probes(&target.settled.profile, operation) else {
            absent.push(operation);
            continue;
        };
        let check = format!("dialect: {operation}");
        let fault = probes
            .iter()
            .find_map(|probe| match target.value(&probe.query, false) {
                Ok(Some(value)) if probes::is_answer(&value, probe.answer) => None,
                Ok(value) => {
                    let detail = format!(
                        "{} gave {}, not {}.",
                        probe.query,
                        shown(value),
                        probe.answer
                    );
                    Some(Finding::new(&check, Status::Fail, detail))
                }
                Err(error) => {
                    let cause = error.message.lines().next().unwrap_or_default();
                    Some(Finding::new(
                        &check,
                        Status::Warn,
                        format!("{} failed: {cause}", probe.query),
                    ))
                }
            });
        let fix = format!(
            "Set dialect.spell.{operation} in a profile, or \"\" if it has no form; see docs/dialect.md."
        );
        right += usize::from(fault.is_none());
        findings.extend(fault.map(|fault| fault.fix(&fix)));
    }
    let lacking = if absent.is_empty() {
        String::new()
    } else {
        format!("\nNo form here: {}", absent.join(", "))
    };
    findings.insert(
        0,
        Finding::new(
            "dialect",
            Status::Ok,
            format!("{right} operations give the right answers.{lacking}"),
        ),
    );
    findings
}

pub fn read_only(target: &ProbeTarget) -> Vec<Finding> {
    const ACCOUNT: &str = "Use an account that may only read.";
    let means = &target.settled.profile.read_only;
    let finding = |status, strength: &str| {
        Finding::new(
            "read-only",
            status,
            format!("{strength}. {}", means.summary),
        )
    };
    vec![match means.strength {
        Strength::Enforced => match try_write(target) {
            Ok(Some(Err(refusal))) => {
                let cause = refusal
                    .message
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .trim_end_matches([';', '.']);
                finding(
                    Status::Ok,
                    &format!("Enforced: an UPDATE of no rows met {cause:?}"),
                )
            }
            Ok(Some(Ok(()))) => {
                let detail = "Enforced, by the profile. Not confirmed: the database took an UPDATE of no rows, as some do until a row changes.";
                Finding::new("read-only", Status::Warn, detail).fix(ACCOUNT)
            }
            Ok(None) | Err(_) => finding(
                Status::Ok,
                "Enforced, by the profile; there was no table to try it on",
            ),
        },
        Strength::Rollback => finding(Status::Warn, "By the guard and a rollback").fix(ACCOUNT),
        Strength::GuardOnly => finding(Status::Warn, "By the guard alone").fix(ACCOUNT),
    }]
}

/// Sends an UPDATE that matches no row, on a connection that is set up for a read and then rolled back.
fn try_write(target: &ProbeTarget) -> Result<Option<Result<()>>> {
    let (work, profile) = (target.tool_call(), &target.settled.profile);
    let tables = target.source.tables(&work.call)?;
    let Some(table) = target
        .sample()?
        .1
        .map(|name| tables.table(&name))
        .transpose()?
    else {
        return Ok(None);
    };
    if table.entry.is_view || !target.speaks_sql() {
        return Ok(None);
    }
    let Some(column) = table.columns.last() else {
        return Ok(None);
    };
    let column = quote_name(&profile.syntax, &column.name);
    let request = Request {
        text: &format!(
            "UPDATE {} SET {column} = {column} WHERE 1 = 0",
            tables.show(&table.entry.name)
        ),
        params: &[],
        permissions: Permissions::FULL,
        confirm: false,
        rewrite: false,
        repair_names: false,
        max_rows: None,
        bridge: target.settled.server.bridge,
        policy: &target.source.policy,
        names: &tables,
    };
    let update = language::prepare(profile, &request)?.runnable;
    work.call.return_connections();
    let mut lease = target.source.pool.borrow(&work.call)?;
    lease.enter(Mode::Read)?;
    if !lease.can_undo() {
        return Ok(None);
    }
    match lease.run(&work.call, &update, Fetch::default(), &mut Rows::default()) {
        Err(error) if error.kind != ErrorKind::Database => Err(error),
        outcome => Ok(Some(outcome.map(drop))),
    }
}
