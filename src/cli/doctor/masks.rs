//! Checks that each `--mask` names a column, since a misspelt one hides nothing.

use super::{Finding, Patient, Status};
use crate::language::sql::Policy;
use crate::model::Result;
use crate::schema::Outline;

pub fn check(patient: &Patient) -> Vec<Finding> {
    if patient.masks.is_empty() {
        return Vec::new();
    }
    vec![match unmatched(patient) {
        Ok(masks) if masks.is_empty() => {
            Finding::new("masks", Status::Ok, "Each mask matches a column.")
        }
        Ok(masks) => Finding::new(
            "masks",
            Status::Warn,
            format!("No known column matches: {}.", masks.join(", ")),
        )
        .fix("Check the spelling: such a mask may hide nothing."),
        Err(error) => Finding::of_error("masks", Status::Warn, &error),
    }]
}

fn unmatched(patient: &Patient) -> Result<Vec<String>> {
    let (source, work) = (&patient.source, patient.work());
    let tables = source.tables(&work.call)?;
    let listing = tables.listing()?;
    let (outlines, _) = source
        .catalog
        .outlines(&work.call, &tables.visible(&listing))?;
    let mut unmatched = Vec::new();
    for mask in &patient.masks {
        let policy = Policy::new(std::slice::from_ref(mask), &[])?;
        let matches = |table: &Outline| {
            table
                .columns
                .iter()
                .any(|column| policy.masks_column(&table.entry.name, &column.name))
        };
        unmatched.extend((!outlines.iter().any(matches)).then(|| mask.clone()));
    }
    Ok(unmatched)
}
