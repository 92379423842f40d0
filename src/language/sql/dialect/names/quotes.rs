//! Other families' quotes around names.

use crate::language::Request;
use crate::language::sql::lexer;
use crate::language::sql::lineage::{self, Origin};
use crate::language::sql::quoting::{is_plain, is_reserved, quote_name, stored_name};
use crate::language::sql::tokens::{Edits, TokenKind, Tokens};
use crate::language::sql::tree::{self, Node, NodeKind};
use crate::language::sql::words::{self, listed};
use crate::model::Result;
use crate::profile::syntax::{IdentifierCase, Syntax};

/// Backticks and brackets do not fix a name's letter case, but an alias keeps its own.
fn requoted(syntax: &Syntax, name: &str, before: &str) -> String {
    match syntax.identifier_case {
        IdentifierCase::Preserve => quote_name(syntax, name),
        _ if before == "as" || !is_plain(name) => quote_name(syntax, name),
        _ if is_reserved(syntax, &name.to_lowercase()) => {
            quote_name(syntax, &stored_name(syntax, name))
        }
        _ => format!(" {name} "),
    }
}

/// Keeps only the spaces that set a name apart from a neighbouring word.
pub fn replace_name(edits: &mut Edits, source: &str, span: std::ops::Range<usize>, name: &str) {
    let is_wordy = |c: char| c.is_alphanumeric() || "_'\"`[]".contains(c);
    let space = |needed: bool| if needed { " " } else { "" };
    let (before, after) = (
        source[..span.start].ends_with(is_wordy),
        source[span.end..].starts_with(is_wordy),
    );
    edits.replace(
        span,
        format!("{}{}{}", space(before), name.trim(), space(after)),
    );
}

pub fn backticks(text: &str, syntax: &Syntax) -> Option<String> {
    let (tokens, mut edits) = (
        lexer::lex(
            text,
            &Syntax {
                backtick_names: Some(true),
                ..syntax.clone()
            },
        )
        .ok()?,
        Edits::default(),
    );
    for at in (0..tokens.len()).filter(|at| tokens.key(*at).starts_with('`')) {
        replace_name(
            &mut edits,
            text,
            tokens.span(at),
            &requoted(syntax, &tokens.unquoted(at), tokens.before(at)),
        );
    }
    edits.apply(text)
}

/// A bracket that follows a value is a subscript, and one after ARRAY a list.
pub fn brackets(text: &str, syntax: &Syntax) -> Option<String> {
    let loose = Syntax {
        symbols_in_names: true,
        bracket_names: Some(false),
        ..syntax.clone()
    };
    let (tokens, mut edits, mut at, mut depth) =
        (lexer::lex(text, &loose).ok()?, Edits::default(), 0, 0_usize);
    let mut any_named = false;
    while at < tokens.len() {
        let (before, previous) = (tokens.before(at), tokens.kind(at.wrapping_sub(1)));
        let after_value = match previous {
            TokenKind::Word => {
                !words::precedes_value(before) && !listed("join update into table exists", before)
            }
            TokenKind::Symbol => matches!(before, ")" | "]"),
            _ => true,
        } && !(tokens.before(at.wrapping_sub(1)) == "top"
            || before == ")" && tokens.before(tokens.partner(at - 1)) == "top");
        if tokens.key(at) == "]" {
            depth = depth.saturating_sub(1);
        } else if tokens.key(at) == "[" {
            let close = (at + 1..tokens.len().min(at + 20))
                .find(|close| matches!(tokens.key(*close), "]" | "["));
            let is_name = depth == 0
                && before != "array"
                && !(after_value && (tokens.touches_previous(at) || !any_named))
                && tokens.key(at + 1) != "]"
                && (tokens.kind(at + 1) == TokenKind::Word
                    || tokens.kind(at + 2) == TokenKind::Word);
            match close.filter(|close| is_name && tokens.key(*close) == "]") {
                Some(close) => {
                    let span = tokens.span(at).start..tokens.span(close).end;
                    replace_name(
                        &mut edits,
                        text,
                        span.clone(),
                        &requoted(syntax, &text[span.start + 1..span.end - 1], before),
                    );
                    (at, any_named) = (close, true);
                }
                None => depth += 1,
            }
        }
        at += 1;
    }
    edits.apply(text)
}

/// Whether a word in double quotes stands where only a value would be written.
pub fn stands_as_value(tokens: &Tokens<'_>, at: usize, parent: &Node) -> bool {
    let before = tokens.before(at);
    listed(
        "= == <> != < > <= >= like ilike between then else || separator",
        before,
    ) || (parent.kind == NodeKind::Infix && before == "and")
        || (parent.kind == NodeKind::Case && before == "when" && tokens.key(at + 1) == "then")
        || (parent.kind == NodeKind::Group && tokens.before(parent.span.start) == "in")
        || (parent.kind == NodeKind::Call && (before == "," || tokens.key(at + 1) == ","))
}

/// Calls `visit` with each node and the one that holds it.
pub fn each_pair<'n>(tree: &'n Node, visit: &mut impl FnMut(&'n Node, &'n Node)) {
    tree.walk(&mut |parent| {
        parent
            .children
            .iter()
            .for_each(|child| visit(child, parent));
        true
    });
}

/// Whether the FROM here lists tables, unlike those of `EXTRACT(DAY FROM …)` and `IS DISTINCT
/// FROM`.
fn starts_sources(tokens: &Tokens<'_>, from: usize) -> bool {
    if tokens.before(from) == "distinct" {
        return false;
    }
    let mut at = from;
    while at > 0 && tokens.before(at) != "(" {
        at = tokens.partner(at - 1);
        if listed("select delete from", tokens.key(at)) {
            return true;
        }
    }
    at == 0
}

/// On an engine that reads `"x"` as a string, finds those that are meant as names.
pub fn double_quoted_names(
    text: &str,
    syntax: &Syntax,
    request: &Request<'_>,
    notes: &mut Vec<String>,
) -> Result<Option<String>> {
    let tokens = lexer::lex(
        text,
        &Syntax {
            double_quoted_strings: false,
            ..syntax.clone()
        },
    )?;
    let is_quoted = |at: usize| tokens.key(at).starts_with('"');
    let must_be_name = |at: usize| {
        (tokens.before(at) == "from" && starts_sources(&tokens, at - 1))
            || listed("join into update table .", tokens.before(at))
            || tokens.key(at + 1) == "."
    };
    let certain = (0..tokens.len()).any(|at| is_quoted(at) && must_be_name(at));
    let mut names: Vec<_> = (0..tokens.len())
        .filter(|at| is_quoted(*at) && certain)
        .collect();
    if (0..tokens.len()).any(is_quoted)
        && let Some(tree) = tree::parse(&tokens)
    {
        let (mut candidates, mut strings) = (Vec::new(), Vec::new());
        each_pair(&tree, &mut |node, parent| {
            if node.kind == NodeKind::Name && node.span.len() == 1 && is_quoted(node.span.start) {
                let as_value = stands_as_value(&tokens, node.span.start, parent);
                let is_label = parent.kind == NodeKind::Item && parent.alias.is_some();
                candidates.push((node.span.start, as_value, is_label));
            }
        });
        if !candidates.is_empty() {
            let lineage = lineage::trace(&tokens, &tree, syntax, request.names)?;
            let is_known = |at: &usize| {
                lineage
                    .names
                    .get(at)
                    .is_some_and(|slot| matches!(lineage.slots[*slot].origin, Origin::Alias))
            };
            let quotes_names = certain
                || candidates
                    .iter()
                    .any(|(at, as_value, is_label)| !as_value && !is_label && is_known(at));
            for (at, as_value, _) in &candidates {
                match (is_known(at), quotes_names) {
                    (true, true) if !certain => names.push(*at),
                    (true, false) if notes.is_empty() => notes.push(format!(
                        "{} is a string on this database. For the column, write {}.",
                        tokens.text(*at),
                        quote_name(syntax, &tokens.unquoted(*at))
                    )),
                    (false, _) if *as_value => strings.push(*at),
                    _ => {}
                }
            }
        }
        strings.sort_unstable();
        names.retain(|at| strings.binary_search(at).is_err());
    }
    let mut edits = Edits::default();
    if !certain && let Some(first) = names.first() {
        notes.push(format!(
        "{} was read as a column's name. This database would take it for a string; strings take \
         single quotes.",
        tokens.text(*first)
    ));
    }
    for at in names {
        replace_name(
            &mut edits,
            text,
            tokens.span(at),
            &quote_name(syntax, &tokens.unquoted(at)),
        );
    }
    Ok(edits.apply(text))
}

/// Where a quoted name that fits no column is read as a string, `SUM("Totl")` is 0 and no error.
pub fn note_unknown_quoted(
    text: &str,
    syntax: &Syntax,
    request: &Request<'_>,
    notes: &mut Vec<String>,
) -> Result<()> {
    let tokens = lexer::lex(text, syntax)?;
    let Some(tree) = tree::parse(&tokens).filter(|tree| !tree.contains(NodeKind::TableFunction))
    else {
        return Ok(());
    };
    let lineage = lineage::trace(&tokens, &tree, syntax, request.names)?;
    if lineage.tables.is_empty()
        || lineage
            .tables
            .iter()
            .any(|mention| mention.found.is_empty())
    {
        return Ok(());
    }
    each_pair(&tree, &mut |node, parent| {
        let at = node.span.start;
        if notes.is_empty()
            && (node.kind, node.span.len()) == (NodeKind::Name, 1)
            && tokens.key(at).starts_with('"')
            && lineage
                .names
                .get(&at)
                .is_some_and(|slot| matches!(lineage.slots[*slot].origin, Origin::Unknown))
            && !listed("rowid oid _rowid_", &tokens.folded(at))
            && !stands_as_value(&tokens, at, parent)
        {
            notes.push(format!(
                "No column is named {}, so this database reads it as a string.",
                tokens.text(at)
            ));
        }
    });
    Ok(())
}
