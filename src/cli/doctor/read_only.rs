//! Checks that the database itself refuses a write, where the profile says that it does.

use super::finding::{codes, first_line};
use super::{Finding, ProbeTarget, Status};
use crate::bridge::{Fetch, Rows};
use crate::language::sql::quote_name;
use crate::language::{self, Names, Request};
use crate::model::{Error, ErrorKind, Permissions, Reason, Result};
use crate::pool::Mode;
use crate::profile::session::Strength;

const CHECK: &str = "read-only";
const ACCOUNT: &str = "Use an account that may only read.";
const UNCONFIRMED: &str = "Enforced, by the profile. Not confirmed";

pub(super) fn check(target: &ProbeTarget) -> Vec<Finding> {
    let means = &target.settled.profile.read_only;
    let weaker = |strength: &str| {
        Finding::public(
            CHECK,
            Status::Warn,
            format!("{strength}. {}", means.summary),
        )
        .fix(ACCOUNT)
    };
    let unconfirmed =
        |cause: &str| Finding::public(CHECK, Status::Warn, format!("{UNCONFIRMED}: {cause}."));
    vec![match means.strength {
        Strength::Rollback => weaker("By the guard and a rollback"),
        Strength::GuardOnly => weaker("By the guard alone"),
        Strength::Enforced => match try_write(target) {
            Ok(Some(Err(refusal))) => judge_refusal(&refusal, &means.summary),
            Ok(Some(Ok(()))) => unconfirmed(
                "the database took an UPDATE of no rows, as some do until a row changes",
            )
            .fix(ACCOUNT),
            Ok(None) => unconfirmed("there was no table to try it on"),
            Err(error) => Finding::of_error(CHECK, Status::Fail, &error),
        },
    }]
}

/// Only the error that the profile knows as read-only mode's proves that mode.
fn judge_refusal(refusal: &Error, summary: &str) -> Finding {
    let (status, verdict, sequel) = match refusal.reason {
        Some(Reason::ReadOnly) => (Status::Ok, "Enforced", summary),
        Some(Reason::Denied) => (
            Status::Note,
            UNCONFIRMED,
            "The account may not change that table, which is the better protection.",
        ),
        _ => (
            Status::Warn,
            UNCONFIRMED,
            "The profile does not know this as the error of read-only mode.",
        ),
    };
    let text = |error: &str| format!("{verdict}: an UPDATE of no rows met {error:?}. {sequel}");
    let finding =
        Finding::new(CHECK, status, text(first_line(refusal))).evidence(text(&codes(refusal)));
    if status == Status::Warn {
        finding.fix("If it is that error, add it to errors.read_only in a profile.")
    } else {
        finding
    }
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
