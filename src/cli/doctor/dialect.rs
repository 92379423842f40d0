//! Has the server try every spelling and format code of the profile.

use super::{Finding, ProbeTarget, Status};
use crate::language::sql::{Fault, Spellings, probes};
use crate::model::Result;

/// Takes no spelling on trust, and no answer from an earlier run.
pub(super) fn settle_all(target: &ProbeTarget) -> Result<(Spellings, Vec<String>)> {
    let profile = &target.settled.profile;
    let mut subjects: Vec<_> = probes::operations().map(str::to_owned).collect();
    subjects.extend(probes::format_codes(profile));
    let mut spellings = Spellings::new(profile.clone(), false);
    for subject in &subjects {
        spellings.settle(subject, &mut |query| {
            let work = target.tool_call();
            target.source.tables(&work.call)?.probe(query)
        })?;
    }
    Ok((spellings, subjects))
}

/// An operation that fails gives its caller an error; one that answers wrongly would give wrong data.
pub(super) fn check(target: &ProbeTarget) -> Vec<Finding> {
    if !target.speaks_sql() {
        return Vec::new();
    }
    let (spellings, subjects) = match settle_all(target) {
        Ok(settled) => settled,
        Err(error) => return vec![Finding::of_error("dialect", Status::Fail, &error)],
    };
    let (mut faults, mut right) = (Vec::new(), 0);
    let (mut absent, mut untried) = (Vec::new(), Vec::new());
    for subject in &subjects {
        let check = format!("dialect: {subject}");
        let fault = match spellings.fault(subject) {
            Some(Fault::WrongAnswer { query, got, wanted }) => {
                Finding::of_wrong_answer(check, query, got, wanted)
            }
            Some(Fault::Rejected { query, error }) => Finding::of_rejection(check, query, error),
            Some(Fault::NoForm) => {
                absent.push(subject.as_str());
                continue;
            }
            Some(Fault::RestsOnAnother) => {
                untried.push(subject.as_str());
                continue;
            }
            None => {
                right += 1;
                continue;
            }
        };
        faults.push(fault.fix(&format!(
            "Set dialect.{} in a profile, or \"\" if it has no form; see docs/dialect.md. With \
             --report and --profile-dir, doctor looks for one.",
            probes::profile_key(subject).join(".")
        )));
    }
    let mut detail = format!("{right} operations and format codes give the right answers.");
    for (title, names) in [("No form here", absent), ("Resting on a fault", untried)] {
        if !names.is_empty() {
            detail.push_str(&format!("\n{title}: {}", names.join(", ")));
        }
    }
    let status = if right <= faults.len() {
        Status::Fail
    } else if faults.is_empty() {
        Status::Ok
    } else {
        Status::Warn
    };
    faults.insert(0, Finding::public("dialect", status, detail));
    faults
}
