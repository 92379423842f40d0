//! INSERT, UPDATE, DELETE and MERGE.

use super::super::words::listed;
use super::{Node, NodeKind, Parser, starts_statement};

impl Parser<'_> {
    pub(super) fn write(&mut self) -> Option<Node> {
        let (start, verb) = (self.at, self.key());
        self.at += 1;
        if self.eat("or") {
            self.at += 1;
        }
        while self.eat_any("low_priority high_priority delayed quick ignore") {}
        let mut children = Vec::from_iter(self.top()?);
        self.eat_any("into from");
        let target = self.at;
        let targets = if matches!(verb, "update" | "delete") {
            self.joins()?
        } else {
            vec![self.target()?]
        };
        children.push(self.node(NodeKind::From, target, targets)?);
        loop {
            let clause = self.at;
            let (kind, inside) = match self.key() {
                "set" => {
                    self.at += 1;
                    (NodeKind::Stored, self.list(Self::assignment)?)
                }
                "from" | "using" => {
                    children.push(self.sources()?);
                    continue;
                }
                "returning" | "output" => {
                    self.at += 1;
                    children.extend(self.list(Self::item)?);
                    continue;
                }
                "where" => {
                    self.at += 1;
                    (NodeKind::Where, vec![self.expression()?])
                }
                "order" => (NodeKind::Clause, vec![self.order_by()?]),
                "limit" => (NodeKind::Clause, vec![self.paging()?]),
                "and" => {
                    self.at += 1;
                    (NodeKind::Clause, vec![self.expression()?])
                }
                "(" if !starts_statement(self.tokens, clause) => {
                    (NodeKind::Clause, vec![self.columns()?])
                }
                "select" | "with" | "values" | "value" | "table" | "("
                    if self.tokens.before(clause) != "default" =>
                {
                    (NodeKind::Stored, vec![self.nested(Self::query)?])
                }
                _ if self.eat_all(&["duplicate", "key", "update"]) => {
                    (NodeKind::Stored, self.list(Self::assignment)?)
                }
                _ if self.eat_all(&["on", "constraint"]) => {
                    self.dotted_name()?;
                    continue;
                }
                _ if self.eat_all(&["overriding", "system", "value"]) => continue,
                word if listed(
                    "on conflict do nothing when not matched by source target then insert update \
                     delete key default values",
                    word,
                ) =>
                {
                    self.at += 1;
                    continue;
                }
                _ => {
                    return self.node_with_head(NodeKind::Write, start, start..start + 1, children);
                }
            };
            children.push(self.node(kind, clause, inside)?);
        }
    }

    fn target(&mut self) -> Option<Node> {
        let name = self.dotted_name()?;
        let alias = if listed("value key overriding", self.key()) {
            None
        } else {
            self.alias()
        };
        Some(Node {
            alias,
            ..self.node_with_head(NodeKind::Table, name.start, name, Vec::new())?
        })
    }

    /// An `Infix` whose first operand is `Columns`, so that it is not taken for a comparison.
    fn assignment(&mut self) -> Option<Node> {
        let start = self.at;
        let target = if self.key() == "(" {
            self.columns()?
        } else {
            let name = self.dotted_name()?;
            self.node_with_head(NodeKind::Columns, start, name, Vec::new())?
        };
        self.expect("=")?;
        let (operator, value) = (self.at - 1..self.at, self.expression()?);
        self.node_with_head(NodeKind::Infix, start, operator, vec![target, value])
    }
}
