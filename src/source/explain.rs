//! Asks for a statement's plan, once a harmless one has shown that the server only plans.

use crate::bridge::{Fetch, RowSink, Rows};
use crate::language::Runnable;
use crate::language::sql::Canary;
use crate::model::{Error, Result};
use crate::pool::{Call, PooledConnection};

/// Gives `sink` the plan of `statement`, which `Runnable::planned` made. A connection whose
/// profile has `explain.before` or `explain.read` is of no other use afterwards.
pub(super) fn run(
    connection: &mut PooledConnection,
    call: &Call,
    statement: &Runnable,
    fetch: Fetch,
    sink: &mut dyn RowSink,
) -> Result<()> {
    let profile = connection.settled().profile.clone();
    let mut ask = |statement: &Runnable| {
        let mut result = Rows::default();
        connection.run(call, statement, fetch, &mut result)?;
        Ok::<_, Error>(result)
    };
    if let Some(before) = &profile.explain.before {
        ask(&Runnable::from_profile(before))?;
    }
    let mut plan_of = |statement: &Runnable| {
        let result = ask(statement)?;
        match &profile.explain.read {
            Some(read) if !Canary::has_run(&result.columns, &result.rows) => {
                ask(&Runnable::from_profile(read))
            }
            _ => Ok(result),
        }
    };

    // A driver sends a statement with parameters in another way, which a plan mode may not cover.
    let has_params = !statement.params().is_empty();
    let model = match plan_of(&Canary::planned(&profile, has_params)) {
        Err(error) if error.ends_call() => return Err(error),
        Err(error) => return Err(no_plans(has_params, error.cause())),
        Ok(model) => model,
    };
    if Canary::has_run(&model.columns, &model.rows) {
        return Err(no_plans(has_params, "it ran that statement instead"));
    }
    if model.rows.is_empty() {
        return Err(no_plans(has_params, "its answer was empty"));
    }

    let mut plan = plan_of(statement)?;
    let labels = |result: &Rows| {
        let labels = result.columns.iter().map(|column| column.label.clone());
        labels.collect::<Vec<_>>()
    };
    if labels(&plan) != labels(&model) {
        return Err(Error::setup(
            "The server's answer does not have the form of a plan, so it is withheld.",
        ));
    }
    sink.columns(&plan.columns)?;
    for row in &mut plan.rows {
        if sink.row(row)?.is_break() {
            break;
        }
    }
    Ok(())
}

fn no_plans(has_params: bool, cause: &str) -> Error {
    let error = Error::setup(format!(
        "The query was not sent, because this server gave no plan for a harmless statement: {}.",
        cause.trim_end().trim_end_matches('.')
    ));
    if has_params {
        error
            .advise("Some servers plan nothing that has parameters. Write the values in the query.")
    } else {
        error.advise("The operator can mend the profile's [explain] section.")
    }
}
