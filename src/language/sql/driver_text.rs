//! Adjusts a statement's text to its driver, keeping its meaning. The guard judges the result.

use super::params::Binding;
use super::tokens::{Edits, TokenKind, Tokens};
use super::tree::{self, NodeKind};
use crate::model::{Error, Result, Value};
use crate::profile::syntax::{Syntax, Workarounds};

/// `None` if the text can go as it is. Of a read, `max_rows` are wanted at most.
pub fn adjust(
    tokens: &Tokens<'_>,
    bindings: &[Binding],
    syntax: &Syntax,
    driver: &Workarounds,
    max_rows: Option<u64>,
) -> Option<String> {
    let mut edits = Edits::default();
    let is_code = |at: &usize| tokens.key(*at) != ";";
    let first = (0..tokens.len()).find(is_code)?;
    let last = (0..tokens.len()).rfind(is_code)?;
    let (start, end) = (tokens.span(first).start, tokens.span(last).end);
    let prepared = !bindings.is_empty();

    if first > 0 || (driver.cursor_by_first_word && start > 0) {
        edits.replace(0..start, "");
    }
    if driver.cursor_by_first_word {
        match tokens.key(first) {
            "table" => edits.replace(tokens.span(first), "SELECT * FROM "),
            // A cursor cannot hold a write, and a leading comment keeps the driver from trying.
            "with"
                if (first..last).any(|at| {
                    matches!(tokens.key(at), "insert" | "update" | "delete" | "merge")
                }) =>
            {
                edits.insert(start, "/**/ ");
            }
            _ => {}
        }
    }
    // Only a block has semicolons inside, and it needs its last one too.
    let is_block = (first..last).any(|at| !is_code(&at));
    if syntax
        .semicolon_after
        .iter()
        .any(|word| word.eq_ignore_ascii_case(tokens.key(first)))
    {
        edits.replace(end..tokens.source.len(), ";");
    } else if last + 1 < tokens.len() && !is_block {
        edits.replace(end..tokens.source.len(), "");
    }
    // A driver that pastes values into the text must find the markers where the engine would.
    if driver.drop_comments || tokens.doubtful_comments || prepared {
        let is_plain_hint = |text: &str| {
            let inner = text
                .strip_prefix("/*+")
                .and_then(|text| text.strip_suffix("*/"));
            inner.is_some_and(|hint| {
                hint.chars()
                    .all(|c| c.is_alphanumeric() || " \n\r\t_(),.@=".contains(c))
            })
        };
        for comment in tokens
            .comments
            .iter()
            .filter(|span| !is_plain_hint(&tokens.source[(*span).clone()]))
        {
            edits.replace(comment.clone(), " ");
        }
    }
    for binding in bindings
        .iter()
        .filter(|binding| tokens.key(binding.token) != "?")
    {
        edits.replace(tokens.span(binding.token), "?");
    }
    if syntax.backslash_quotes {
        for at in (first..=last).filter(|at| tokens.kind(*at) == TokenKind::Text) {
            if let Some(literal) = with_backslash_quotes(&tokens.source[tokens.span(at)]) {
                edits.replace(tokens.span(at), literal);
            }
        }
    }
    operators_as_functions(tokens, driver, &mut edits);
    for at in (first..=last).filter(|at| tokens.kind(*at) == TokenKind::Symbol) {
        let symbol = tokens.key(at);
        if matches!(symbol, "-" | "/")
            && tokens.touches_previous(at)
            && tokens.before(at) == symbol
            && prepared
        {
            edits.insert(tokens.span(at).start, " ");
        } else if symbol.contains('?') {
            let marks = if driver.double_question_marks && prepared {
                "??"
            } else {
                "?"
            };
            edits.replace(
                tokens.span(at),
                symbol.replace("??", "?").replace('?', marks),
            );
        }
    }
    if driver.lower_limit
        && let Some(rows) = max_rows
        && let Some(count) = own_limit(tokens, first, last)
        && tokens.key(count).parse::<u64>().is_ok_and(|own| own > rows)
    {
        edits.replace(tokens.span(count), rows.to_string());
    }
    edits.apply(tokens.source)
}

/// Refuses what the driver would turn into another statement.
pub(super) fn check(tokens: &Tokens<'_>, driver: &Workarounds) -> Result<()> {
    let is_code = |at: &usize| !matches!(tokens.kind(*at), TokenKind::Text | TokenKind::QuotedName);
    let has_colon = |at: usize| {
        tokens
            .text(at)
            .replace("::", "")
            .replace(":=", "")
            .contains(':')
    };
    if driver.colon_markers && (0..tokens.len()).filter(is_code).any(has_colon) {
        let cause = "Refused: this driver takes a single colon for a parameter, and would garble the statement.";
        return Err(
            Error::refused(cause).advise("Write it without one, as with unnest for a slice.")
        );
    }
    Ok(())
}

/// A value as the driver must be given it.
pub(super) fn bound(driver: &Workarounds, value: Value) -> Value {
    match value {
        Value::Text(text) if driver.double_bound_backslashes => {
            Value::Text(text.replace('\\', "\\\\"))
        }
        Value::Decimal(digits) if driver.decimals_as_floats => {
            digits.parse().map_or(Value::Decimal(digits), Value::Float)
        }
        other => other,
    }
}

/// `'it\'s'` for `'it''s'`. `None` if the literal has no doubled quote.
fn with_backslash_quotes(literal: &str) -> Option<String> {
    let quote = literal.chars().next().filter(|c| matches!(c, '\'' | '"'))?;
    let mut characters = literal[1..].strip_suffix(quote)?.chars();
    let mut escaped = String::from(quote);
    while let Some(next) = characters.next() {
        if next == quote || next == '\\' {
            escaped.push('\\');
            escaped.extend(characters.next());
        } else {
            escaped.push(next);
        }
    }
    escaped.push(quote);
    (escaped != literal).then_some(escaped)
}

/// The position of the count in a query's outermost LIMIT or FETCH.
fn own_limit(tokens: &Tokens<'_>, mut first: usize, mut last: usize) -> Option<usize> {
    while tokens.key(first) == "(" && tokens.partner(first) == last {
        (first, last) = (first + 1, last - 1);
    }
    let is_query = matches!(
        tokens.key(first),
        "select" | "with" | "table" | "values" | "("
    ) && !(first..last)
        .any(|at| matches!(tokens.key(at), "update" | "delete" | "into"));
    let mut outermost = tokens.same_depth(first).take_while(|at| *at < last);
    outermost.find_map(|at| match tokens.key(at) {
        _ if !is_query || tokens.before(at) == "." => None,
        "limit" if tokens.key(at + 2) == "," => Some(at + 3),
        "limit" => Some(at + 1),
        "fetch" => Some(at + 2),
        _ => None,
    })
}

/// For a driver that takes an operator such as `?` for a parameter.
fn operators_as_functions(tokens: &Tokens<'_>, driver: &Workarounds, edits: &mut Edits) {
    let function = |at: usize| {
        if tokens.kind(at) != TokenKind::Symbol || !tokens.key(at).contains('?') {
            return None;
        }
        driver
            .operator_functions
            .get(&tokens.key(at).replace("??", "?"))
    };
    if (0..tokens.len()).all(|at| function(at).is_none()) {
        return;
    }
    let Some(tree) = tree::parse(tokens) else {
        return;
    };
    tree.walk(&mut |node| {
        if node.kind == NodeKind::Infix
            && let Some(function) = function(node.head.start)
        {
            edits.insert(tokens.span(node.span.start).start, format!(" {function}("));
            edits.replace(tokens.span(node.head.start), ",");
            edits.insert(tokens.span(node.span.end - 1).end, ")");
        }
        true
    });
}
