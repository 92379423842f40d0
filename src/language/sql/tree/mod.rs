//! A statement's structure, in any family's style. Nodes only point at tokens and are never
//! printed, so that a rewrite can leave the rest of the text as it is. The parser never backtracks.

mod expression;
mod query;
mod source;
mod write;

use std::ops::Range;

use super::tokens::{TokenKind, Tokens};
use super::words::{self, listed};

/// Deeper statements get no tree, so that walking one cannot exhaust the stack.
const MAX_TREE_HEIGHT: usize = 400;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
/// A node's `head` is the tokens that name it, such as a call's name or an operator.
pub enum NodeKind {
    /// CTEs, a body, then `OrderBy` and the paging clauses.
    Query,
    /// `head` is its name; `Columns` may precede its statement.
    Cte,
    /// A list of names in parentheses.
    Columns,
    /// Branches of UNION and its kin.
    SetOperation,
    Select,
    /// Rows, each a `Group`.
    Values,
    /// `TABLE t`.
    WholeTable,
    /// INSERT, UPDATE, DELETE or MERGE. Its `Item`s are what it returns.
    Write,
    /// An expression of the select list.
    Item,
    Top,
    DistinctOn,
    /// Sources and join conditions, side by side.
    From,
    /// `head` is its name.
    Table,
    Derived,
    TableFunction,
    /// USING or NATURAL, which merge columns.
    SharedColumns,
    Where,
    GroupBy,
    Having,
    OrderBy,
    /// `head` is its direction and NULLS clause.
    SortKey,
    Limit,
    Offset,
    Fetch,
    /// What a write stores.
    Stored,
    /// Any other clause that only picks or orders rows.
    Clause,
    /// A number, string, marker, variable, NULL, TRUE or FALSE.
    Literal,
    /// A name, with its qualifiers.
    Name,
    Star,
    /// `DATE '…'` and the like.
    TypedText,
    /// `head` is its unit, if it has one outside the amount.
    Interval,
    /// `head` is its name. Arguments come first, then `OrderBy`, `Filter` and `Over`.
    Call,
    Filter,
    Over,
    /// A type's name.
    Type,
    /// `value::type`.
    Cast,
    Case,
    /// Expressions in parentheses or brackets.
    Group,
    /// `head` is the operator, here and in the next three.
    Prefix,
    /// Two operands or, for BETWEEN and ESCAPE, three.
    Infix,
    Suffix,
    /// A run of ANDs, or of ORs.
    Logic,
    /// What stands in parentheses and was not understood.
    Opaque,
}

#[derive(Debug)]
pub struct Node {
    pub kind: NodeKind,
    pub span: Range<usize>,
    pub head: Range<usize>,
    pub alias: Option<usize>,
    pub children: Vec<Node>,
    height: usize,
}

impl Node {
    pub fn child(&self, kind: NodeKind) -> Option<&Node> {
        self.children.iter().find(|child| child.kind == kind)
    }

    pub fn all(&self, kind: NodeKind) -> impl Iterator<Item = &Node> {
        self.children.iter().filter(move |child| child.kind == kind)
    }

    /// A call's arguments.
    pub fn arguments(&self) -> &[Node] {
        let is_clause = |child: &Node| {
            matches!(
                child.kind,
                NodeKind::OrderBy | NodeKind::Filter | NodeKind::Over
            )
        };
        let start = self
            .children
            .iter()
            .position(|child| !is_clause(child))
            .unwrap_or(self.children.len());
        let rest = &self.children[start..];
        &rest[..rest.iter().position(is_clause).unwrap_or(rest.len())]
    }

    /// The token by which columns refer to a source of FROM: its alias, or a table's own name.
    pub fn source_name(&self) -> Option<usize> {
        match self.alias {
            None if self.kind == NodeKind::Table => Some(self.head.end - 1),
            alias => alias,
        }
    }

    /// The token that names a select item's column: its alias, or a column's own name.
    pub fn item_name(&self) -> Option<usize> {
        match self.alias {
            None if self.children[0].kind == NodeKind::Name => Some(self.children[0].span.end - 1),
            alias => alias,
        }
    }

    /// The expression inside any parentheses.
    pub fn unwrapped(&self) -> &Node {
        match self.children.as_slice() {
            [inner] if self.kind == NodeKind::Group && self.head.is_empty() => inner.unwrapped(),
            _ => self,
        }
    }

    /// Calls `visit` on this node and, while it answers true, on those below.
    pub fn walk<'n>(&'n self, visit: &mut impl FnMut(&'n Node) -> bool) {
        if visit(self) {
            self.children.iter().for_each(|child| child.walk(visit));
        }
    }

    pub fn contains(&self, kind: NodeKind) -> bool {
        self.kind == kind || self.children.iter().any(|child| child.contains(kind))
    }
}

/// The tree of a query or a write, also behind EXPLAIN or in a CREATE … AS.
pub fn parse(tokens: &Tokens<'_>) -> Option<Node> {
    let starts = |at: &usize| starts_statement(tokens, *at);
    let mut top_level = tokens.same_depth(0);
    let at = match tokens.key(0) {
        "explain" | "describe" | "desc" | "analyze" => top_level.find(starts)?,
        "create" => top_level.find(|at| tokens.before(*at) == "as" && starts(at))?,
        _ => top_level.find(|at| tokens.key(*at) != ";").filter(starts)?,
    };
    let mut parser = Parser {
        tokens,
        at,
        depth: 0,
    };
    let tree = parser.query()?;
    if (parser.at..tokens.len()).any(|at| tokens.key(at) != ";") {
        return None;
    }
    Some(tree)
}

/// The longest expression that starts at this position.
pub fn parse_expression(tokens: &Tokens<'_>, at: usize) -> Option<Node> {
    Parser {
        tokens,
        at,
        depth: 0,
    }
    .expression()
}

fn starts_statement(tokens: &Tokens<'_>, at: usize) -> bool {
    let first = (at..).find(|at| tokens.key(*at) != "(").unwrap_or(at);
    matches!(
        tokens.key(first),
        "select"
            | "with"
            | "values"
            | "table"
            | "insert"
            | "replace"
            | "update"
            | "delete"
            | "merge"
    )
}

struct Parser<'a> {
    tokens: &'a Tokens<'a>,
    at: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn key(&self) -> &'a str {
        self.tokens.key(self.at)
    }

    fn peek(&self, ahead: usize) -> &'a str {
        self.tokens.key(self.at + ahead)
    }

    fn eat(&mut self, key: &str) -> bool {
        self.eat_all(&[key])
    }

    fn eat_all(&mut self, keys: &[&str]) -> bool {
        let found = self.tokens.are(self.at, keys);
        self.at += if found { keys.len() } else { 0 };
        found
    }

    fn eat_any(&mut self, words: &str) -> bool {
        let found = listed(words, self.key());
        self.at += usize::from(found);
        found
    }

    /// Passes over the first of these phrases that stands here, if any does.
    fn skip_phrase(&mut self, phrases: &[&[&str]]) {
        for phrase in phrases {
            if self.eat_all(phrase) {
                break;
            }
        }
    }

    fn expect(&mut self, key: &str) -> Option<()> {
        if self.eat(key) { Some(()) } else { None }
    }

    /// A node from `start` to here.
    fn node(&self, kind: NodeKind, start: usize, children: Vec<Node>) -> Option<Node> {
        self.node_with_head(kind, start, start..start, children)
    }

    fn node_with_head(
        &self,
        kind: NodeKind,
        start: usize,
        head: Range<usize>,
        children: Vec<Node>,
    ) -> Option<Node> {
        let height = 1 + children.iter().map(|child| child.height).max().unwrap_or(0);
        if height > MAX_TREE_HEIGHT {
            return None;
        }
        Some(Node {
            kind,
            span: start..self.at,
            head,
            alias: None,
            children,
            height,
        })
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.depth == MAX_TREE_HEIGHT {
            return None;
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    fn list(&mut self, mut item: impl FnMut(&mut Self) -> Option<Node>) -> Option<Vec<Node>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Some(items)
    }

    /// What stands in parentheses; if `parse` cannot read all of it, one `Opaque` node.
    fn enclosed(
        &mut self,
        parse: impl FnOnce(&mut Self) -> Option<Vec<Node>>,
    ) -> Option<Vec<Node>> {
        let (open, close) = (self.at, self.tokens.partner(self.at));
        self.expect("(")?;
        let mut inside = if self.at == close {
            Some(Vec::new())
        } else {
            self.nested(parse)
        };
        if inside.is_none() || self.at != close {
            self.at = close;
            inside = Some(vec![self.node(NodeKind::Opaque, open + 1, Vec::new())?]);
        }
        self.at += 1;
        inside
    }

    /// Passes over parentheses that hold no query.
    fn pass_parentheses(&mut self) -> Option<()> {
        let mut inside = self.at..self.tokens.skip(self.at);
        self.expect("(")?;
        self.at = inside.end;
        if inside.any(|at| matches!(self.tokens.key(at), "select" | "table" | "from")) {
            return None;
        }
        Some(())
    }

    fn columns(&mut self) -> Option<Node> {
        let start = self.at;
        self.pass_parentheses()?;
        self.node(NodeKind::Columns, start, Vec::new())
    }

    fn dotted_name(&mut self) -> Option<Range<usize>> {
        let start = self.at;
        if !self.tokens.is_name(start) {
            return None;
        }
        self.at += 1;
        while self.key() == "." && self.tokens.is_name(self.at + 1) {
            self.at += 2;
        }
        Some(start..self.at)
    }

    fn alias(&mut self) -> Option<usize> {
        const CLAUSES: &str = "minus qualify connect start returning option straight_join outer \
            apply pivot unpivot tablesample lock force use ignore indexed partition output final \
            prewhere settings";
        let explicit = self.key() == "as" && self.tokens.kind(self.at + 1) != TokenKind::Symbol;
        self.at += usize::from(explicit);
        let fits = match self.tokens.kind(self.at) {
            TokenKind::Word => {
                explicit || !(words::is_reserved(self.key()) || listed(CLAUSES, self.key()))
            }
            TokenKind::Text => explicit || self.tokens.kind(self.at - 1) != TokenKind::Text,
            kind => kind == TokenKind::QuotedName,
        };
        if !fits {
            return None;
        }
        self.at += 1;
        Some(self.at - 1)
    }
}
