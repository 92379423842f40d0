//! Harmless queries with known answers, which show whether an engine's spellings are right.

use super::speller::Speller;
use super::vocabulary::{self, IDIOMS, OPERATIONS};
use crate::model::Value;
use crate::profile::Profile;

/// A query of one row and one column, in the profile's own spelling.
#[derive(Debug)]
pub struct Probe {
    pub query: String,
    pub answer: &'static str,
}

/// Numbers may differ in form, a date may come as its midnight, and a second with an empty fraction.
pub fn is_answer(value: &Value, answer: &str) -> bool {
    let Some(text) = value.text() else {
        return answer == "NULL";
    };
    let plain = |text: &str| {
        text.replace('T', " ")
            .trim_end_matches(".000000")
            .trim_end_matches(" 00:00:00")
            .to_owned()
    };
    match (text.parse::<f64>(), answer.parse::<f64>()) {
        (Ok(got), Ok(wanted)) if !answer.starts_with("00") => (got - wanted).abs() < 1e-9,
        _ => plain(&text) == plain(answer),
    }
}

/// Whether the profile says that the engine takes an idiom as written.
pub fn takes(profile: &Profile, idiom: &str) -> bool {
    let (dialect, cast) = (
        &profile.dialect,
        idiom
            .strip_prefix("cast-")
            .and_then(|name| IDIOMS.types.get(name)),
    );
    match IDIOMS
        .forms
        .get(idiom)
        .or(cast.map(|(families, _)| families))
    {
        Some(families) => vocabulary::has(dialect, idiom, *families),
        None => IDIOMS
            .functions
            .get(idiom)
            .is_some_and(|meanings| vocabulary::own_meaning(dialect, idiom, meanings).is_some()),
    }
}

/// Every operation, each after those that its probes rest on.
pub fn operations() -> impl Iterator<Item = &'static str> {
    OPERATIONS
        .iter()
        .filter(|(_, entry)| entry.len() > 1)
        .map(|(name, _)| name.as_str())
}

/// `None` if the profile has no spelling for the operation.
pub fn probes(profile: &Profile, operation: &str) -> Option<Vec<Probe>> {
    let (speller, dual) = (Speller::new(profile), &profile.dialect.dual);
    let from = if dual.is_empty() {
        String::new()
    } else {
        format!(" FROM {dual}")
    };
    let rows = format!(
        "({}) t",
        [1, 1, 2]
            .map(|n| format!("SELECT {n} AS n{from}"))
            .join(" UNION ALL ")
    );
    let probe = |pair: &'static [String]| {
        let expression = speller.fill(&pair[0], &[])?.text.replace("{rows}", &rows);
        Some(Probe {
            query: format!("SELECT {expression} AS answer{from}"),
            answer: &pair[1],
        })
    };
    OPERATIONS.get(operation)?[1..]
        .chunks_exact(2)
        .map(probe)
        .collect()
}
