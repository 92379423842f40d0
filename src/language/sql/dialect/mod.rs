//! Fits a statement to the engine's dialect. Only what must change is replaced; the rest stays byte for byte.

mod aggregates;
mod calls;
mod casts;
mod clauses;
mod comparisons;
mod dates;
mod formats;
pub mod names;
mod operators;
mod paging;
mod patterns;
pub mod probes;
mod ranking;
mod rewriter;
mod spell;
#[cfg(test)]
mod tests;
mod types;
mod vocabulary;

use self::rewriter::{MARK, Rewriter};
use self::vocabulary::IDIOMS;
use super::params::Binding;
use super::tokens::Tokens;
use super::tree::Node;
use crate::language::Request;
use crate::model::Result;
use crate::profile::Profile;

#[derive(Default)]
pub struct Fitted {
    /// The new text, with `?` for each parameter, and the positions of their values.
    pub rewritten: Option<(String, Vec<usize>)>,
    pub warnings: Vec<String>,
    /// What to say if the engine rejects the statement.
    pub advice: Option<String>,
}

/// Whether the engine is known to have one of the forms of idioms.toml.
pub fn supports(dialect: &crate::profile::dialect::Dialect, form: &str) -> bool {
    vocabulary::has(dialect, form, IDIOMS.forms[form])
}

/// `forms` are the foreign quotes that the statement had before its names were fitted.
pub fn fit(
    profile: &Profile,
    request: &Request<'_>,
    (tokens, tree, bindings): (&Tokens<'_>, &Node, &[Binding]),
    forms: &[&str],
) -> Result<Fitted> {
    let mut rewriter = Rewriter::new(profile, request, tokens, tree, bindings);
    for form in forms {
        rewriter.note(IDIOMS.forms[*form], false);
    }
    let rewritten = rewriter.run()?.map(|text| {
        let pieces: Vec<_> = text.split(MARK).collect();
        let values = pieces
            .iter()
            .skip(1)
            .step_by(2)
            .filter_map(|number| number.parse().ok())
            .collect();
        (
            pieces.into_iter().step_by(2).collect::<Vec<_>>().join("?"),
            values,
        )
    });
    let (findings, hint) = (rewriter.findings, &profile.dialect.hint);
    let advice = (!findings.stuck.is_empty()).then(|| {
        format!(
            "anydb has no faithful form of {} for this database. {hint}",
            findings.stuck.join(", ")
        )
    });
    let doubt = advice.as_ref().map(|_| {
        format!(
            "{} went as written, and may not mean here what it does elsewhere.",
            findings.stuck.join(", ")
        )
    });
    Ok(Fitted {
        rewritten,
        warnings: findings.warnings.into_iter().chain(doubt).collect(),
        advice,
    })
}
