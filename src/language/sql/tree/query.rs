//! Queries and their clauses.

use super::super::tokens::TokenKind;
use super::super::words::listed;
use super::{Node, NodeKind, Parser};

const SELECT_MODIFIERS: &str = "all distinct distinctrow unique high_priority straight_join \
    sql_no_cache sql_cache sql_calc_found_rows sql_small_result sql_big_result sql_buffer_result";

impl Parser<'_> {
    pub(super) fn query(&mut self) -> Option<Node> {
        let start = self.at;
        let mut children = Vec::new();
        if self.eat("with") {
            self.eat("recursive");
            children = self.list(Self::cte)?;
        }
        children.push(match self.key() {
            "insert" | "replace" | "update" | "delete" | "merge" => self.write()?,
            _ => self.set_operation()?,
        });
        if self.key() == "order" {
            children.push(self.order_by()?);
        }
        while matches!(self.key(), "limit" | "offset" | "fetch") {
            children.push(self.paging()?);
        }
        self.tail()?;
        self.node(NodeKind::Query, start, children)
    }

    fn cte(&mut self) -> Option<Node> {
        let name = self.dotted_name().filter(|name| name.len() == 1)?;
        let mut children = Vec::from_iter(if self.key() == "(" {
            Some(self.columns()?)
        } else {
            None
        });
        self.expect("as")?;
        self.eat("not");
        self.eat("materialized");
        children.push(self.subquery()?);
        self.node_with_head(NodeKind::Cte, name.start, name, children)
    }

    /// A query in parentheses, which its span leaves out.
    pub(super) fn subquery(&mut self) -> Option<Node> {
        self.enclosed(|parser| Some(vec![parser.query()?]))?.pop()
    }

    fn set_operation(&mut self) -> Option<Node> {
        let start = self.at;
        let mut branches = vec![self.branch()?];
        while matches!(self.key(), "union" | "intersect" | "except" | "minus") {
            self.at += 1;
            self.eat_any("all distinct");
            branches.push(self.branch()?);
        }
        if branches.len() == 1 {
            branches.pop()
        } else {
            self.node(NodeKind::SetOperation, start, branches)
        }
    }

    fn branch(&mut self) -> Option<Node> {
        let start = self.at;
        match self.key() {
            "select" => self.select(),
            "values" | "value" => {
                self.at += 1;
                let rows = self.list(Self::expression)?;
                self.node(NodeKind::Values, start, rows)
            }
            "table" => {
                self.at += 1;
                let name = self.dotted_name()?;
                let table = self.node_with_head(NodeKind::Table, name.start, name, Vec::new())?;
                self.node(NodeKind::WholeTable, start, vec![table])
            }
            _ => {
                let inner = self.subquery()?;
                self.node(NodeKind::Group, start, vec![inner])
            }
        }
    }

    /// `head` holds the words between SELECT and the first item or TOP.
    fn select(&mut self) -> Option<Node> {
        let start = self.at;
        self.at += 1;
        while self.tokens.kind(self.at) == TokenKind::Word && self.eat_any(SELECT_MODIFIERS) {}
        let modifiers = start + 1..self.at;
        let mut children = Vec::new();
        if self.eat("on") {
            let keys = self.enclosed(|parser| parser.list(Self::expression))?;
            children.push(self.node(NodeKind::DistinctOn, modifiers.end - 1, keys)?);
        }
        children.extend(self.top()?);
        children.extend(self.list(Self::item)?);
        if self.eat("into") {
            let target = self.at - 1;
            while self.eat_any("temp temporary unlogged table") {}
            let name = self.dotted_name()?;
            children.push(self.node_with_head(NodeKind::Stored, target, name, Vec::new())?);
        }
        if self.key() == "from" {
            children.push(self.sources()?);
        }
        loop {
            let clause = self.at;
            let (kind, inside) = if self.eat("where") {
                (NodeKind::Where, vec![self.expression()?])
            } else if self.eat_all(&["group", "by"]) {
                let keys = self.list(Self::grouping_key)?;
                self.skip_phrase(&[&["with", "rollup"], &["with", "cube"]]);
                (NodeKind::GroupBy, keys)
            } else if self.eat("having") {
                (NodeKind::Having, vec![self.expression()?])
            } else if self.eat("window") {
                (NodeKind::Clause, self.list(Self::named_window)?)
            } else if self.eat_any("qualify prewhere")
                || self.eat_all(&["start", "with"])
                || self.eat_all(&["connect", "by"])
            {
                self.eat("nocycle");
                (NodeKind::Clause, vec![self.expression()?])
            } else {
                return self.node_with_head(NodeKind::Select, start, modifiers, children);
            };
            children.push(self.node(kind, clause, inside)?);
        }
    }

    fn grouping_key(&mut self) -> Option<Node> {
        self.eat_all(&["grouping", "sets"]);
        if self.key() == "all" && self.peek(1) != "(" {
            self.at += 1;
            return self.node(NodeKind::Literal, self.at - 1, Vec::new());
        }
        self.expression()
    }

    fn named_window(&mut self) -> Option<Node> {
        let start = self.dotted_name()?.start;
        self.expect("as")?;
        let inside = self.enclosed(Self::window)?;
        self.node(NodeKind::Over, start, inside)
    }

    /// The outer `None` is a failure, the inner one the absence of TOP.
    pub(super) fn top(&mut self) -> Option<Option<Node>> {
        let start = self.at;
        let counts = matches!(
            self.tokens.kind(start + 1),
            TokenKind::Number | TokenKind::Marker
        ) || self.peek(1) == "(";
        if !(counts && self.eat("top")) {
            return Some(None);
        }
        let count = self.primary()?;
        self.eat("percent");
        self.eat_all(&["with", "ties"]);
        self.node(NodeKind::Top, start, vec![count]).map(Some)
    }

    pub(super) fn item(&mut self) -> Option<Node> {
        let start = self.at;
        let value = self.expression()?;
        let alias = if value.kind == NodeKind::Star {
            None
        } else {
            self.alias()
        };
        Some(Node {
            alias,
            ..self.node(NodeKind::Item, start, vec![value])?
        })
    }

    pub(super) fn order_by(&mut self) -> Option<Node> {
        let start = self.at;
        self.expect("order")?;
        self.eat("siblings");
        self.expect("by")?;
        let keys = self.list(|parser| {
            let key = parser.expression()?;
            parser.eat_any("asc desc");
            parser.skip_phrase(&[&["nulls", "first"], &["nulls", "last"]]);
            parser.node_with_head(
                NodeKind::SortKey,
                key.span.start,
                key.span.end..parser.at,
                vec![key],
            )
        })?;
        self.node(NodeKind::OrderBy, start, keys)
    }

    pub(super) fn paging(&mut self) -> Option<Node> {
        let (start, word) = (self.at, self.key());
        self.at += 1;
        let (kind, amounts) = match word {
            "limit" if self.eat("all") => (NodeKind::Limit, Vec::new()),
            "limit" => (NodeKind::Limit, self.list(Self::expression)?),
            "offset" => {
                let amount = self.expression()?;
                self.eat_any("row rows");
                (NodeKind::Offset, vec![amount])
            }
            _ => {
                if !self.eat_any("first next") {
                    return None;
                }
                let amount = if listed("row rows", self.key()) {
                    None
                } else {
                    Some(self.expression()?)
                };
                self.eat("percent");
                if !self.eat_any("row rows")
                    || !(self.eat("only") || self.eat_all(&["with", "ties"]))
                {
                    return None;
                }
                (NodeKind::Fetch, Vec::from_iter(amount))
            }
        };
        self.node(kind, start, amounts)
    }

    /// Locks and options, which add nothing to the result.
    fn tail(&mut self) -> Option<()> {
        let locks = self.key() == "for" && listed("update share no key read", self.peek(1));
        if locks || self.key() == "lock" {
            while self.tokens.kind(self.at) == TokenKind::Word
                && !listed("select union from", self.key())
            {
                self.at += 1;
            }
        }
        if self.eat("settings") {
            self.list(Self::setting).map(drop)
        } else if self.eat("option") {
            self.pass_parentheses()
        } else {
            Some(())
        }
    }

    /// One of ClickHouse's SETTINGS. Some take SQL in a string, so only a plain word may stand there.
    fn setting(&mut self) -> Option<Node> {
        let (start, tokens) = (self.at, self.tokens);
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_/".contains(c);
        let is_setting = tokens.kind(start) == TokenKind::Word
            && tokens.key(start + 1) == "="
            && match tokens.kind(start + 2) {
                TokenKind::Number | TokenKind::Word => true,
                TokenKind::Text => tokens.unquoted(start + 2).chars().all(is_plain),
                _ => false,
            };
        // A filter can name a masked column by one word.
        if !is_setting || tokens.key(start).contains("filter") {
            return None;
        }
        self.at += 3;
        self.node(NodeKind::Literal, start + 2, Vec::new())
    }
}
