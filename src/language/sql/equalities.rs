//! What a query that has run compares its columns with: texts that it filters by, and other columns.

use std::collections::HashMap;

use super::facts::Facts;
use super::lexer;
use super::tokens::{TokenKind, fold};
use super::tree::{self, Node, NodeKind};
use super::words::listed;
use crate::language::{Names, Runnable};
use crate::model::{TableName, Value};
use crate::profile::Profile;

#[derive(Debug, Default)]
pub(crate) struct Equalities {
    /// `column = 'text'` and `column IN ('text', …)`.
    pub filters: Vec<(ColumnReference, Vec<String>)>,
    /// `a.column = b.column`.
    pub joins: Vec<(ColumnReference, ColumnReference)>,
    /// Whether it counts or adds up, and so gives a row even if nothing matches.
    pub aggregates: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct ColumnReference {
    /// The table that its qualifier names, or without one, all tables of the statement.
    pub tables: Vec<TableName>,
    pub name: String,
}

struct Reader<'a> {
    facts: &'a Facts<'a>,
    /// Several queries of one statement may use an alias for different tables.
    by_alias: HashMap<String, Vec<TableName>>,
}

/// `None` if the statement's structure is not understood.
pub(crate) fn equalities(
    profile: &Profile,
    names: &dyn Names,
    statement: &Runnable,
) -> Option<Equalities> {
    let tokens = lexer::lex(statement.text(), &profile.syntax).ok()?;
    let facts = Facts::read(
        profile,
        names,
        &tokens,
        tree::parse(&tokens),
        statement.params(),
    );
    let tree = facts.tree.as_ref()?;
    let mut reader = Reader {
        facts: &facts,
        by_alias: HashMap::new(),
    };
    tree.walk(&mut |node| {
        if node.kind == NodeKind::Table
            && let Some(alias) = node.source_name()
        {
            let table = facts.table_at(&node.head).qualified();
            let tables = reader
                .by_alias
                .entry(fold(&tokens.unquoted(alias)))
                .or_default();
            if !facts.ctes.contains(&table) && !tables.contains(&table) {
                tables.push(table);
            }
        }
        true
    });
    let mut found = Equalities::default();
    tree.walk(&mut |node| {
        let head = tokens.key(node.head.start);
        match (node.kind, node.children.as_slice()) {
            (NodeKind::Call, _) => found.aggregates |= listed("count sum avg min max total", head),
            (NodeKind::Prefix, _) if head == "not" => return false,
            (NodeKind::Infix, [left, right]) if matches!(head, "=" | "in") => {
                reader.compare(left, right, &mut found)
            }
            _ => {}
        }
        true
    });
    Some(found)
}

impl Reader<'_> {
    fn compare(&self, left: &Node, right: &Node, found: &mut Equalities) {
        let (column, other) = match (self.column(left), self.column(right)) {
            (Some(left), Some(right)) => return found.joins.push((left, right)),
            (Some(column), None) => (column, right),
            (None, Some(column)) => (column, left),
            (None, None) => return,
        };
        let items = match other.kind {
            NodeKind::Group => other.children.as_slice(),
            _ => std::slice::from_ref(other),
        };
        let texts: Vec<_> = items.iter().filter_map(|item| self.text(item)).collect();
        if !texts.is_empty() {
            found.filters.push((column, texts));
        }
    }

    fn column(&self, node: &Node) -> Option<ColumnReference> {
        let (node, tokens) = (node.unwrapped(), self.facts.tokens);
        if node.kind != NodeKind::Name {
            return None;
        }
        let last = node.span.end - 1;
        let tables = if node.span.len() >= 3 {
            self.by_alias
                .get(&fold(&tokens.unquoted(last - 2)))?
                .clone()
        } else {
            self.facts
                .tables
                .iter()
                .map(|table| table.qualified())
                .collect()
        };
        Some(ColumnReference {
            tables,
            name: tokens.unquoted(last).into_owned(),
        })
    }

    fn text(&self, node: &Node) -> Option<String> {
        let (at, tokens) = (node.span.start, self.facts.tokens);
        if node.kind != NodeKind::Literal || node.span.len() != 1 {
            return None;
        }
        match (tokens.kind(at), self.facts.param(at)) {
            // What a backslash means differs by engine.
            (TokenKind::Text, _) if !tokens.text(at).contains('\\') => {
                let quoted = tokens.text(at).trim_start_matches(['N', 'n']);
                Some(
                    quoted
                        .strip_prefix('\'')?
                        .strip_suffix('\'')?
                        .replace("''", "'"),
                )
            }
            (TokenKind::Marker, Some(Value::Text(text))) => Some(text.clone()),
            _ => None,
        }
    }
}
