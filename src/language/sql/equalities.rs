//! What a query that has run compares its columns with: texts that it filters by, and other columns.

use std::collections::{HashMap, HashSet};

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
    /// The tables that it may belong to.
    pub tables: Vec<TableName>,
    pub name: String,
    /// LOWER, UPPER or TRIM, if the column is compared through one.
    pub function: Option<&'static str>,
}

struct Reader<'a> {
    facts: &'a Facts<'a>,
    /// Several queries of one statement may use an alias for different tables.
    by_alias: HashMap<String, Vec<TableName>>,
    /// The names that select lists give to anything but a column of that name.
    computed: HashSet<String>,
    found: Equalities,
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
        computed: HashSet::new(),
        found: Equalities::default(),
    };
    tree.walk(&mut |node| {
        reader.note_names(node);
        true
    });
    reader.read(tree, None, false);
    Some(reader.found)
}

impl Reader<'_> {
    fn name_at(&self, at: usize) -> String {
        fold(&self.facts.tokens.unquoted(at))
    }

    /// `None` for a CTE.
    fn table(&self, node: &Node) -> Option<TableName> {
        let table = self.facts.table_at(&node.head).qualified();
        (!self.facts.ctes.contains(&table)).then_some(table)
    }

    fn note_names(&mut self, node: &Node) {
        match (node.kind, node.source_name()) {
            (NodeKind::Table, Some(alias)) if let Some(table) = self.table(node) => {
                let tables = self.by_alias.entry(self.name_at(alias)).or_default();
                if !tables.contains(&table) {
                    tables.push(table);
                }
            }
            (NodeKind::Item, Some(alias)) => {
                let (value, alias) = (&node.children[0], self.name_at(alias));
                if value.kind != NodeKind::Name || self.name_at(value.span.end - 1) != alias {
                    self.computed.insert(alias);
                }
            }
            (NodeKind::Columns, _) => {
                let names: Vec<_> = node.span.clone().map(|at| self.name_at(at)).collect();
                self.computed.extend(names);
            }
            _ => {}
        }
    }

    /// `from` is the FROM of the query block around `node`. Under an OR, an equality need not hold.
    fn read(&mut self, node: &Node, from: Option<&Node>, is_optional: bool) {
        let head = self.facts.tokens.key(node.head.start);
        match (node.kind, node.children.as_slice()) {
            (NodeKind::Call, _) => {
                self.found.aggregates |= listed("count sum avg min max total exists", head)
            }
            (NodeKind::Prefix, _) if head == "exists" => self.found.aggregates = true,
            (NodeKind::Prefix, _) if head == "not" => return,
            (NodeKind::Infix, [left, right]) if matches!(head, "=" | "in") => {
                match (self.column(left, from), self.column(right, from)) {
                    (Some(left), Some(right)) if !is_optional => {
                        self.found.joins.push((left, right))
                    }
                    (Some(column), None) => self.filter(column, right),
                    (None, Some(column)) => self.filter(column, left),
                    _ => {}
                }
            }
            _ => {}
        }
        let from = match node.kind {
            NodeKind::Select => node.child(NodeKind::From),
            _ => from,
        };
        let is_optional = is_optional || (node.kind == NodeKind::Logic && head == "or");
        for child in &node.children {
            self.read(child, from, is_optional);
        }
    }

    fn filter(&mut self, column: ColumnReference, values: &Node) {
        let mut texts = Vec::new();
        values.walk(&mut |node| {
            texts.extend(self.text(node));
            let first = self.facts.tokens.key(node.span.start);
            matches!(node.kind, NodeKind::Group | NodeKind::Cast)
                || (node.kind != NodeKind::Query && listed("any array cast", first))
        });
        if !texts.is_empty() {
            self.found.filters.push((column, texts));
        }
    }

    fn column(&self, node: &Node, from: Option<&Node>) -> Option<ColumnReference> {
        let (mut node, mut function) = (node.unwrapped(), None);
        if let (NodeKind::Call, [argument]) = (node.kind, node.children.as_slice()) {
            let called = self.facts.tokens.key(node.head.start);
            let mut known = ["LOWER", "UPPER", "TRIM"].into_iter();
            function = Some(known.find(|name| name.eq_ignore_ascii_case(called))?);
            node = argument;
        }
        if node.kind != NodeKind::Name {
            return None;
        }
        let last = node.span.end - 1;
        let own = if node.span.len() >= 3 {
            self.by_alias.get(&self.name_at(last - 2)).cloned()
        } else {
            from.and_then(|from| self.plain_tables(from))
        };
        let tables = match own {
            Some(tables) => tables,
            None if self.computed.contains(&self.name_at(last)) => return None,
            // It comes through a CTE or a subquery, from one of the statement's tables.
            None => self
                .facts
                .tables
                .iter()
                .map(|table| table.qualified())
                .collect(),
        };
        Some(ColumnReference {
            tables,
            name: self.facts.tokens.unquoted(last).into_owned(),
            function,
        })
    }

    /// The tables of a FROM, if it has no other kind of source.
    fn plain_tables(&self, from: &Node) -> Option<Vec<TableName>> {
        let sources = from
            .children
            .iter()
            .filter(|source| !matches!(source.kind, NodeKind::Clause | NodeKind::SharedColumns));
        sources
            .map(|source| (source.kind == NodeKind::Table).then(|| self.table(source))?)
            .collect()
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
