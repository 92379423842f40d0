//! Conditions that stand as values, and values that stand as conditions.

use super::super::rewriter::Rewriter;
use super::super::value_type::Type;
use crate::language::sql::tree::{Node, NodeKind};
use crate::language::sql::words::listed;
use crate::profile::dialect::Booleans;

impl<'a> Rewriter<'a> {
    /// Turns a condition into a value, or a value into a condition, where the engine keeps them
    /// apart.
    pub fn fit_truth(&mut self, node: &'a Node) {
        let (booleans, tokens) = (self.target.dialect.booleans, self.tokens);
        let Some(parent) = self.ancestors.last().copied() else {
            return;
        };
        let is_value = matches!(
            node.kind,
            NodeKind::Literal
                | NodeKind::Name
                | NodeKind::Call
                | NodeKind::Case
                | NodeKind::Group
                | NodeKind::Cast
                | NodeKind::Prefix
                | NodeKind::Infix
                | NodeKind::Suffix
                | NodeKind::Logic
        );
        if booleans == Booleans::Numbers
            || (booleans == Booleans::Strict && !self.is_translating)
            || !is_value
        {
            return;
        }
        let (word, before) = (
            tokens.key(parent.head.start),
            tokens.before(node.span.start),
        );
        let is_first = parent.children[0].span == node.span;
        let wants_condition = match parent.kind {
            NodeKind::Where | NodeKind::Having | NodeKind::Filter | NodeKind::Logic => true,
            NodeKind::Clause => before == "on",
            NodeKind::Prefix => word == "not",
            NodeKind::Case => before == "when" && tokens.key(parent.span.start + 1) == "when",
            NodeKind::Call => is_first && listed("if iif count_if lnnvl", word),
            _ => false,
        };
        let is_condition = self.analysis.is_condition(node);
        let template = if wants_condition {
            match (is_condition, booleans) {
                (true, _) => return,
                (_, Booleans::Strict) if !self.target_type(node).is_number() => return,
                _ if self.target_type(node) == Type::Condition
                    || node.unwrapped().kind == NodeKind::Suffix =>
                {
                    return;
                }
                _ if node.unwrapped().kind == NodeKind::Infix
                    && !self.target_type(node).is_number() =>
                {
                    return;
                }
                // A call of unknown type may be one of the engine's own predicates.
                _ if node.unwrapped().kind == NodeKind::Call
                    && self.target_type(node) == Type::Unknown =>
                {
                    return;
                }
                _ => "@condition({0} <> 0)",
            }
        } else {
            let counts = match parent.kind {
                NodeKind::Call => listed("sum avg min max total", word),
                NodeKind::Infix => listed("+ - * /", word),
                _ => false,
            };
            let needs_value = match parent.kind {
                NodeKind::Item => {
                    !(self.target.supports("equals-alias") && self.analysis.names_itself(parent))
                }
                NodeKind::Case
                | NodeKind::SortKey
                | NodeKind::GroupBy
                | NodeKind::Cast
                | NodeKind::Infix => true,
                NodeKind::Call => !listed("bool_or bool_and", word),
                _ => false,
            };
            match booleans {
                Booleans::Strict if counts && self.target_type(node).is_truth() => "@flag({0})",
                Booleans::Absent if is_condition && needs_value => "@flag({0})",
                _ => return,
            }
        };
        if let Some(sql) = self.speller.fill(template, &[self.sql(node)]) {
            self.findings.note_rejected();
            self.replace(node, sql);
        }
    }
}
