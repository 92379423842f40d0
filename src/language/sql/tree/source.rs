//! What stands in FROM.

use super::super::words::listed;
use super::{Node, NodeKind, Parser, starts_statement};

impl Parser<'_> {
    /// From the word that introduces them.
    pub(super) fn sources(&mut self) -> Option<Node> {
        let start = self.at;
        self.at += 1;
        let children = self.joins()?;
        self.node(NodeKind::From, start, children)
    }

    pub(super) fn joins(&mut self) -> Option<Vec<Node>> {
        let mut found = self.source()?;
        loop {
            let start = self.at;
            if self.key() == "on" && !matches!(self.peek(1), "conflict" | "duplicate") {
                self.at += 1;
                let condition = self.expression()?;
                found.push(self.node(NodeKind::Clause, start, vec![condition])?);
            } else if self.key() == "using"
                && self.peek(1) == "("
                && !starts_statement(self.tokens, self.at + 1)
            {
                self.at += 1;
                let columns = self.columns()?;
                found.push(self.node(NodeKind::SharedColumns, start, vec![columns])?);
            } else if self.eat(",") {
                found.extend(self.source()?);
            } else {
                if self.eat("natural") {
                    found.push(self.node(NodeKind::SharedColumns, start, Vec::new())?);
                }
                while self.eat_any("inner left right full outer cross") {}
                if !self.eat_any("join apply straight_join") {
                    return if self.at == start { Some(found) } else { None };
                }
                found.extend(self.source()?);
            }
        }
    }

    /// One source, or those of a join in parentheses.
    pub(super) fn source(&mut self) -> Option<Vec<Node>> {
        let start = self.at;
        if self.key() == "lateral" || (self.key() == "only" && self.tokens.is_name(start + 1)) {
            self.at += 1;
        }
        let (kind, head, mut children) = if self.key() == "(" {
            if !self.opens_query() {
                return self.enclosed(Self::joins);
            }
            (NodeKind::Derived, start..start, vec![self.subquery()?])
        } else {
            let name = self.dotted_name()?;
            if self.key() == "(" {
                let arguments = self.enclosed(Self::arguments)?;
                self.eat_all(&["with", "ordinality"]);
                (NodeKind::TableFunction, name, arguments)
            } else {
                (NodeKind::Table, name, Vec::new())
            }
        };
        if self.eat("partition") {
            self.pass_parentheses()?;
        }
        let alias = self.alias();
        if alias.is_some() && self.key() == "(" {
            children.push(self.columns()?);
        }
        children.extend(self.hints()?);
        Some(vec![Node {
            alias,
            ..self.node_with_head(kind, start, head, children)?
        }])
    }

    fn hints(&mut self) -> Option<Vec<Node>> {
        let mut hints = Vec::new();
        loop {
            let start = self.at;
            if listed("use force ignore", self.key()) && listed("index key", self.peek(1)) {
                self.at += 2;
                self.pass_parentheses()?;
            } else if self.key() == "with" && self.peek(1) == "(" {
                self.at += 1;
                self.pass_parentheses()?;
            } else if self.eat_all(&["indexed", "by"]) {
                self.dotted_name()?;
            } else if self.eat("tablesample") {
                self.eat_any("system bernoulli");
                self.pass_parentheses()?;
            } else if !(self.eat_all(&["not", "indexed"]) || self.eat("final")) {
                return Some(hints);
            }
            hints.push(self.node(NodeKind::Clause, start, Vec::new())?);
        }
    }

    /// Whether these parentheses hold a query, rather than something that starts with one.
    pub(super) fn opens_query(&self) -> bool {
        let tokens = self.tokens;
        let mut inner = self.at + 1;
        while tokens.key(inner) == "(" {
            match tokens.key(tokens.skip(inner)) {
                ")" => inner += 1,
                next => {
                    return matches!(
                        next,
                        "union" | "intersect" | "except" | "minus" | "order" | "limit" | "fetch"
                    );
                }
            }
        }
        match tokens.key(inner) {
            "select" | "with" | "table" => true,
            "values" => {
                tokens.key(inner + 1) != "("
                    || matches!(tokens.key(tokens.skip(inner + 1)), "," | ")" | "union")
            }
            _ => false,
        }
    }
}
