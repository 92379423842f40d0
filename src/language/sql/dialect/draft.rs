//! The edits to a statement, and its text with them applied.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::expression::Sql;
use crate::language::sql::params::Binding;
use crate::language::sql::tokens::Tokens;
use crate::language::sql::tree::Node;

/// Encloses a parameter's number in rewritten text. The lexer lets no statement hold it.
pub const MARK: char = '\0';

struct Replacement {
    sql: Sql,
    /// Whether it needs parentheses where it stands.
    enclose: bool,
}

pub struct Draft<'a> {
    tokens: &'a Tokens<'a>,
    bindings: &'a [Binding],
    /// By their tokens. Of two that start together the longer comes first, and hides the other.
    replacements: BTreeMap<(usize, Reverse<usize>), Replacement>,
    /// For each select item that was given a label, by its first token, the length of its text
    /// without it.
    pub labelled: HashMap<usize, usize>,
    /// The bytes of text that were put together so far.
    pub bytes_written: Cell<usize>,
}

impl<'a> Draft<'a> {
    pub fn new(tokens: &'a Tokens<'a>, bindings: &'a [Binding]) -> Self {
        Self {
            tokens,
            bindings,
            replacements: BTreeMap::new(),
            labelled: HashMap::new(),
            bytes_written: Cell::new(0),
        }
    }

    pub fn clear(&mut self) {
        self.replacements.clear();
        self.labelled.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.replacements.is_empty()
    }

    /// The whole statement; `None` if nothing was changed.
    pub fn statement(&self) -> Option<String> {
        if self.is_empty() {
            return None;
        }
        let (tokens, source) = (self.tokens, self.tokens.source);
        let (start, end) = (tokens.span(0).start, tokens.span(tokens.len() - 1).end);
        Some(format!(
            "{}{}{}",
            &source[..start],
            self.text(0..tokens.len()),
            &source[end..]
        ))
    }

    /// The written text of the first thing that was changed.
    pub fn first_change(&self) -> Option<&'a str> {
        let ((start, Reverse(end)), _) = self.replacements.first_key_value()?;
        Some(self.tokens.slice(*start..*end))
    }

    pub fn replacement(&self, node: &Node) -> Option<&Sql> {
        let found = self
            .replacements
            .get(&(node.span.start, Reverse(node.span.end)));
        found.map(|replacement| &replacement.sql)
    }

    /// Whether the node, or anything in it, was replaced.
    pub fn is_changed(&self, node: &Node) -> bool {
        let within =
            (node.span.start, Reverse(node.span.end))..(node.span.end, Reverse(usize::MAX));
        !node.span.is_empty() && self.replacements.range(within).next().is_some()
    }

    /// These tokens as rewritten so far.
    pub fn text(&self, range: Range<usize>) -> String {
        let (tokens, mut text, mut at) = (self.tokens, String::new(), range.start);
        while at < range.end {
            // An empty span, as malformed text can give, would never be passed.
            let ahead = self
                .replacements
                .range((at, Reverse(range.end))..(range.end, Reverse(usize::MAX)));
            let next = ahead
                .into_iter()
                .find(|((start, Reverse(end)), _)| start < end && *end <= range.end);
            let stop = next.map_or(range.end, |((start, _), _)| *start);
            let gap = |to: usize| &tokens.source[tokens.span(to - 1).end..tokens.span(to).start];
            for token in at..stop {
                text.push_str(if token > range.start { gap(token) } else { "" });
                match self
                    .bindings
                    .binary_search_by_key(&token, |binding| binding.token)
                {
                    Ok(position) => join(
                        &mut text,
                        &format!("{MARK}{}{MARK}", self.bindings[position].value),
                    ),
                    Err(_) if token == at => join(&mut text, tokens.text(token)),
                    Err(_) => text.push_str(tokens.text(token)),
                }
            }
            let Some(((start, Reverse(end)), Replacement { sql, enclose })) = next else {
                break;
            };
            let gap = if *start > range.start {
                gap(*start)
            } else {
                ""
            };
            text.push_str(if sql.text.is_empty() && gap.trim().is_empty() {
                ""
            } else {
                gap
            });
            join(
                &mut text,
                &if *enclose && (*start..*end) != range {
                    sql.operand()
                } else {
                    sql.text.clone()
                },
            );
            at = *end;
        }
        self.bytes_written
            .set(self.bytes_written.get() + text.len());
        text
    }

    /// With `enclose`, the expression gets parentheses unless it is atomic.
    pub fn replace(&mut self, range: Range<usize>, sql: Sql, enclose: bool) {
        self.replacements.insert(
            (range.start, Reverse(range.end)),
            Replacement { sql, enclose },
        );
    }

    /// Replaces an expression that may stand beside an operator.
    pub fn replace_operand(&mut self, node: &Node, sql: Sql) {
        self.replace(node.span.clone(), sql, true);
    }

    /// Replaces tokens with text that needs no parentheses.
    pub fn replace_tokens(&mut self, range: Range<usize>, text: impl Into<String>) {
        self.replace(
            range,
            Sql {
                text: text.into(),
                ..Sql::default()
            },
            false,
        );
    }

    pub fn surround(&mut self, range: Range<usize>, before: &str, after: &str) {
        let text = format!("{before}{}{after}", self.text(range.clone()));
        self.replace_tokens(range, text);
    }
}

/// Appends, keeping two words, or two minus signs, apart.
fn join(text: &mut String, more: &str) {
    let is_wordy = |c: char| c.is_alphanumeric() || matches!(c, '_' | '\'' | '"' | '`' | MARK);
    if (text.ends_with(is_wordy) && more.starts_with(is_wordy))
        || (text.ends_with('-') && more.starts_with('-'))
    {
        text.push(' ');
    }
    text.push_str(more);
}
