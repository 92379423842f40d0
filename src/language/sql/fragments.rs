//! Small jobs on SQL that an operator wrote.

use indexmap::IndexSet;

use super::lexer::lex;
use super::tokens::{Edits, TokenKind};
use crate::model::Result;
use crate::profile::syntax::Syntax;

/// The names of a statement's `:name` markers, in the order in which values bind to them.
pub fn parameter_names(syntax: &Syntax, text: &str) -> Result<Vec<String>> {
    let tokens = lex(text, syntax)?;
    let markers = (0..tokens.len()).filter(|at| tokens.kind(*at) == TokenKind::Marker);
    let names: IndexSet<_> = markers
        .map(|at| tokens.key(at).trim_start_matches(':').to_owned())
        .collect();
    Ok(names.into_iter().collect())
}

/// Makes a division of aggregates, as in `SUM(a) / COUNT(*)` or `SUM(a) / 100`, neither truncate
/// nor fail on zero.
pub fn with_true_division(syntax: &Syntax, expression: &str) -> Result<String> {
    let tokens = lex(expression, syntax)?;
    let (mut edits, mut at) = (Edits::default(), 0);
    while at < tokens.len() {
        let opening = if tokens.is_name(at + 1) {
            at + 2
        } else {
            at + 1
        };
        if tokens.key(at) == "/"
            && tokens.key(opening) == "("
            && !matches!(tokens.key(tokens.skip(opening)), "filter" | "over" | "::")
        {
            edits.replace(tokens.span(at), "* CAST(1 AS DOUBLE PRECISION) / NULLIF(");
            edits.insert(tokens.span(tokens.partner(opening)).end, ", 0)");
        } else if tokens.key(at) == "/"
            && tokens.key(at + 1).parse::<u64>().is_ok()
            && tokens.key(at + 2) != "::"
        {
            edits.insert(tokens.span(at + 1).end, ".0");
        }
        // An aggregate's argument is computed row by row, as it is written.
        let is_wrapper = at == 0
            || !tokens.is_name(at - 1)
            || matches!(tokens.key(at - 1), "round" | "coalesce" | "abs");
        at = if is_wrapper { at + 1 } else { tokens.skip(at) };
    }
    Ok(edits
        .apply(expression)
        .unwrap_or_else(|| expression.to_owned()))
}
