//! Whether an expression can be NULL.

use std::collections::HashSet;

use super::{Analysis, MAX_INFERENCE_DEPTH, Referent};
use crate::language::sql::tree::{Node, NodeKind};
use crate::language::sql::words::listed;

/// Stands among the outer-joined names for all that precede a `RIGHT JOIN` or a `FULL JOIN`.
const EVERY_TABLE: &str = "*";

impl<'a> Analysis<'a> {
    /// Whether it is NULL, or a column that is known to allow it.
    pub fn is_nullable(&self, node: &Node) -> bool {
        let mut node = node.unwrapped();
        for _ in 0..MAX_INFERENCE_DEPTH {
            if node.kind != NodeKind::Name {
                break;
            }
            match self.resolve(node) {
                Some(Referent::Column(column)) => return column.nullable,
                Some(Referent::Value(value)) => node = value.unwrapped(),
                None => break,
            }
        }
        node.kind == NodeKind::Literal && self.key(node) == "null"
    }

    /// Like `is_nullable`, but also through operators, calls, CASE, subqueries and outer joins.
    pub fn may_give_null(&self, node: &Node) -> bool {
        const MAX_PARTS: usize = 64;
        const NEVER_NULL: &str =
            "count count_big total coalesce ifnull nvl isnull row_number rank dense_rank ntile";
        let mut pending = vec![node];
        for _ in 0..MAX_PARTS {
            let Some(node) = pending.pop().map(Node::unwrapped) else {
                break;
            };
            match (node.kind, self.tokens.key(node.head.start)) {
                _ if self.is_nullable(node) => return true,
                (NodeKind::Name, _) => match self.resolve(node) {
                    _ if node.span.len() > 2
                        && self
                            .outer_joined()
                            .contains(self.tokens.key(node.span.end - 3)) =>
                    {
                        return true;
                    }
                    _ if self.outer_joined().contains(EVERY_TABLE) => return true,
                    Some(Referent::Value(value)) => pending.push(value),
                    Some(Referent::Column(_))
                        if node.span.len() == 1 && !self.outer_joined().is_empty() =>
                    {
                        return true;
                    }
                    _ => {}
                },
                (NodeKind::Call, "nullif" | "lag" | "lead") => return true,
                (NodeKind::Call, name) if !listed(NEVER_NULL, name) => {
                    pending.extend(node.arguments())
                }
                (NodeKind::Query, _) => return true,
                (NodeKind::Case, _) => {
                    let word = |part: &Node| self.tokens.before(part.span.start);
                    if node
                        .children
                        .last()
                        .is_some_and(|last| word(last) != "else")
                    {
                        return true;
                    }
                    pending.extend(
                        node.children
                            .iter()
                            .filter(|part| listed("then else", word(part))),
                    );
                }
                (NodeKind::Infix, "is" | "<=>") => {}
                (NodeKind::Cast | NodeKind::Prefix | NodeKind::Infix, _) => {
                    pending.extend(&node.children)
                }
                _ => {}
            }
        }
        false
    }

    /// The word before each `LEFT JOIN`'s or `FULL JOIN`'s condition.
    fn outer_joined(&self) -> &HashSet<&'a str> {
        self.outer_joined.get_or_init(|| {
            let tokens = self.tokens;
            let is_outer = |at: &usize| {
                tokens.key(*at) == "join" && listed("left full outer", tokens.before(*at))
            };
            let name = |join: usize| {
                let end = tokens
                    .same_depth(join + 1)
                    .find(|at| listed("on using with join )", tokens.key(*at)));
                tokens.key(end.unwrap_or(tokens.len()) - 1)
            };
            let keeps_right = |at: usize| {
                listed("right full", tokens.key(at)) && listed("outer join", tokens.key(at + 1))
            };
            let mut names: HashSet<_> = (0..tokens.len()).filter(is_outer).map(name).collect();
            if (0..tokens.len()).any(keeps_right) {
                names.insert(EVERY_TABLE);
            }
            names
        })
    }
}
