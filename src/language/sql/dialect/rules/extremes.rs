//! GREATEST and LEAST. Their translations repeat each argument, so nested calls are translated as
//! one.

use super::super::expression::Sql;
use super::super::rewriter::Rewriter;
use super::super::vocabulary::{self, IDIOMS};
use crate::language::sql::tree::{Node, NodeKind};

/// The operation of a call of GREATEST, LEAST, or SQLite's MAX or MIN of several values.
fn operation(name: &str, call: &Node) -> Option<&'static str> {
    if call.kind != NodeKind::Call || call.head.len() != 1 || call.arguments().len() < 2 {
        return None;
    }
    match name {
        "greatest" | "max" => Some("greatest"),
        "least" | "min" => Some("least"),
        _ => None,
    }
}

impl Rewriter<'_> {
    /// Whether the call that holds this one translates both. `skips_null` is what the statement
    /// means.
    pub fn is_inner_extreme(&self, call: &Node, skips_null: bool) -> bool {
        self.parent()
            .is_some_and(|outer| self.merges(outer, call, skips_null))
    }

    fn merges(&self, outer: &Node, inner: &Node, skips_null: bool) -> bool {
        let (outer_name, inner_name) = (self.key(outer), self.key(inner));
        operation(outer_name, outer).is_some()
            && operation(inner_name, inner).is_some()
            && (outer_name == inner_name
                || (!skips_null && self.skips_null(outer_name) && self.skips_null(inner_name)))
    }

    /// Whether the engine has this function, and passes over NULL in it.
    fn skips_null(&self, name: &str) -> bool {
        let key = format!("{name}/*");
        let meanings = &IDIOMS.functions[&key];
        let own = vocabulary::own_meaning(self.target.dialect, &key, meanings);
        own.is_some_and(|own| meanings.0[own].1 == "!extreme_present")
    }

    fn leaves<'n>(&self, call: &'n Node, skips_null: bool, found: &mut Vec<&'n Node>) {
        for argument in call.arguments() {
            if self.merges(call, argument.unwrapped(), skips_null) {
                self.leaves(argument.unwrapped(), skips_null, found);
            } else {
                found.push(argument);
            }
        }
    }

    pub fn extreme(&self, call: &Node, skips_null: bool) -> Option<Sql> {
        let operation = operation(self.key(call), call)?;
        let mut leaves = Vec::new();
        self.leaves(call, skips_null, &mut leaves);
        let values: Vec<_> = leaves.iter().map(|leaf| self.sql(leaf)).collect();
        if skips_null {
            return self
                .speller
                .apply(operation, &self.without_nulls(&leaves, &values)?);
        }
        if !self.skips_null(self.key(call)) {
            return self.speller.apply(operation, &values);
        }
        let tests: Vec<_> = values
            .iter()
            .map(|value| value.operand() + " IS NULL")
            .collect();
        let own = self.sql(call);
        Some(Sql::new(
            format!(
                "CASE WHEN {} THEN NULL ELSE {} END",
                tests.join(" OR "),
                own.text
            ),
            own.kind,
        ))
    }

    /// The values, with another of them standing in for each that is NULL.
    fn without_nulls(&self, leaves: &[&Node], values: &[Sql]) -> Option<Vec<Sql>> {
        let is_present = |leaf: &&Node| {
            leaf.kind == NodeKind::Literal
                && self.key(leaf) != "null"
                && self.analysis.parameter(leaf).is_none()
        };
        let present = leaves.iter().position(is_present);
        let filled = |at: usize| match present {
            Some(present) if present == at => Some(values[at].clone()),
            Some(present) => self.speller.fill(
                "COALESCE({*})",
                &[values[at].clone(), values[present].clone()],
            ),
            None => self
                .speller
                .fill("COALESCE({*})", &[&values[at..], &values[..at]].concat()),
        };
        (0..values.len()).map(filled).collect()
    }
}
