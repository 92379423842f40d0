//! Takes the values out of a statement that names a credential, token by token.

use regex::Regex;

use super::facts::starts_data_statement;
use super::lexer::lex;
use super::tokens::{Edits, TokenKind, Tokens};
use super::words::{self, listed};
use crate::profile::syntax::Syntax;

const COMPARISONS: &str = "= == <> != < > <= >= <=> := => like ilike";

/// `credential` matches the names that bring in a credential. `None` if the text cannot be split
/// into tokens, or is no statement whose values are known to need quotes.
pub fn hide_values(syntax: &Syntax, statement: &str, credential: &Regex) -> Option<String> {
    let tokens = lex(statement, syntax).ok()?;
    let verb = tokens.key((0..tokens.len()).find(|at| tokens.key(*at) != "(")?);
    let is_about_tables = starts_data_statement(verb)
        || listed("explain show describe desc", verb)
        || (1..4).any(|at| listed("table view index", tokens.key(at)));
    if !is_about_tables && !listed("create alter grant set", verb) {
        return None;
    }
    let is_credential = |at: usize| tokens.is_name(at) && credential.is_match(tokens.text(at));

    let mut edits = Edits::default();
    for comment in &tokens.comments {
        edits.replace(comment.clone(), " ");
    }
    // For each open parenthesis, whether it holds values: a call's arguments, or a list.
    let mut in_values = Vec::new();
    let (mut after_credential, mut after_hidden) = (false, false);
    for at in 0..tokens.len() {
        let (kind, key, before) = (tokens.kind(at), tokens.key(at), tokens.before(at));
        if key == "identified" && !is_about_tables {
            // What follows needs no quotes, and can hold several passwords.
            edits.replace(tokens.span(at).end..statement.len(), " ***");
            break;
        }
        let is_compared = listed(COMPARISONS, tokens.key(at + 1)) && is_credential(at + 2);
        // In `CREATE USER a PASSWORD x`, any token can be the password.
        let is_setting = !is_about_tables
            && key != "for"
            && (is_credential(at.wrapping_sub(1))
                || listed("= to", before)
                || in_values.last() == Some(&true));
        let is_hidden = match kind {
            // A dollar quote, on an engine that has none.
            TokenKind::Symbol | TokenKind::Word if key.starts_with('$') => true,
            TokenKind::Symbol | TokenKind::Marker | TokenKind::End => false,
            _ if is_setting || (after_hidden && tokens.touches_previous(at)) => true,
            TokenKind::Text | TokenKind::QuotedName if key.starts_with('"') => {
                let is_inserted = kind == TokenKind::Text
                    && listed("insert replace", verb)
                    && listed("select ,", before);
                is_compared
                    || is_inserted
                    || stands_as_value(&tokens, at, in_values.last() == Some(&true))
            }
            TokenKind::Text => true,
            TokenKind::Number => after_credential || is_compared,
            TokenKind::Word | TokenKind::QuotedName | TokenKind::Variable => false,
        };
        if is_hidden {
            let is_quoted = matches!(kind, TokenKind::Text | TokenKind::QuotedName);
            edits.replace(tokens.span(at), if is_quoted { "'***'" } else { "***" });
        }
        after_hidden = is_hidden;
        match key {
            "(" => in_values.push(opens_values(&tokens, at)),
            ")" => drop(in_values.pop()),
            "values" | "value" => after_credential = true,
            "select" if listed("insert replace", verb) => after_credential = true,
            _ if kind == TokenKind::Word
                && (tokens.key(at + 1) == "(" || listed("null default like", key)) =>
            {
                after_credential |= is_credential(at) && tokens.before(at) != "table";
            }
            _ if tokens.is_name(at) && !is_hidden => {
                after_credential = is_credential(at) && starts_data_statement(verb)
            }
            _ => {}
        }
    }
    Some(
        edits
            .apply(statement)
            .unwrap_or_else(|| statement.to_owned()),
    )
}

/// Whether text in double quotes stands where some engine would take it for a string.
fn stands_as_value(tokens: &Tokens<'_>, at: usize, in_values: bool) -> bool {
    let before = tokens.before(at);
    if before == "." || tokens.key(at + 1) == "." {
        return false;
    }
    in_values || listed(COMPARISONS, before) || listed("|| then else default", before)
}

/// Whether this parenthesis opens a call's arguments, a row of VALUES or the list of an IN.
fn opens_values(tokens: &Tokens<'_>, open: usize) -> bool {
    let (name, before) = (open.wrapping_sub(1), tokens.before(open));
    if starts_data_statement(tokens.key(open + 1)) {
        return false;
    }
    let is_call = tokens.kind(name) == TokenKind::Word
        && !words::is_reserved(before)
        && !listed("count min max sum avg", before)
        && !listed("into table", tokens.before(name));
    is_call || listed("values value in ,", before) || listed(COMPARISONS, before)
}
