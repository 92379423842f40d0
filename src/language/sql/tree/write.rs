//! INSERT, UPDATE, DELETE and MERGE.

use super::super::words::listed;
use super::{Node, Parser, Part, starts_statement};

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
        children.push(self.node(Part::From, target, targets)?);
        loop {
            let clause = self.at;
            let (part, inside) = match self.key() {
                "set" => {
                    self.at += 1;
                    (Part::Stored, self.list(Self::assignment)?)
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
                    (Part::Where, vec![self.expression()?])
                }
                "order" => (Part::Clause, vec![self.order_by()?]),
                "limit" => (Part::Clause, vec![self.paging()?]),
                "and" => {
                    self.at += 1;
                    (Part::Clause, vec![self.expression()?])
                }
                "(" if !starts_statement(self.tokens, clause) => {
                    (Part::Clause, vec![self.columns()?])
                }
                "select" | "with" | "values" | "value" | "table" | "("
                    if self.tokens.before(clause) != "default" =>
                {
                    (Part::Stored, vec![self.nested(Self::query)?])
                }
                _ if self.eat_all(&["duplicate", "key", "update"]) => {
                    (Part::Stored, self.list(Self::assignment)?)
                }
                _ if self.eat_all(&["on", "constraint"]) => {
                    self.dotted_name()?;
                    continue;
                }
                _ if self.eat_all(&["overriding", "system", "value"]) => continue,
                word if listed(
                    "on conflict do nothing when not matched by source target then insert update delete key default values",
                    word,
                ) =>
                {
                    self.at += 1;
                    continue;
                }
                _ => return self.marked(Part::Write, start, start..start + 1, children),
            };
            children.push(self.node(part, clause, inside)?);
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
            ..self.marked(Part::Table, name.start, name, Vec::new())?
        })
    }

    /// An `Infix` whose first operand is `Columns`, so that it is not taken for a comparison.
    fn assignment(&mut self) -> Option<Node> {
        let start = self.at;
        let target = if self.key() == "(" {
            self.columns()?
        } else {
            let name = self.dotted_name()?;
            self.marked(Part::Columns, start, name, Vec::new())?
        };
        self.expect("=")?;
        let (operator, value) = (self.at - 1..self.at, self.expression()?);
        self.marked(Part::Infix, start, operator, vec![target, value])
    }
}
