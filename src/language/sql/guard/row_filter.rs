//! Tells a condition that picks rows from one that holds for all of them, such as `1 = 1`.

use std::cmp::Ordering;

use super::super::dialect::Target;
use super::super::facts::Facts;
use super::super::tokens::TokenKind;
use super::super::tree::{Node, NodeKind};
use super::super::words::listed;
use crate::model::Value;

/// Words that the parser takes for names, and that have one value for all rows.
const NOT_COLUMNS: &str = "current_date current_time current_timestamp localtime localtimestamp \
    sysdate systimestamp current_user session_user current_schema";
/// Bounds the search for `a OR NOT a`, which compares each operand with each other.
const MAX_COMPARED_OPERANDS: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum Truth {
    /// True for every row, or for every row in which the tested value is not NULL.
    True,
    False,
    Null,
    /// The same for every row, but only the database can say what.
    Constant,
    PerRow,
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

impl Truth {
    fn negated(self) -> Self {
        match self {
            Self::True => Self::False,
            Self::False => Self::True,
            other => other,
        }
    }
}

enum Literal {
    Null,
    Number(f64),
    Text(String),
}

pub fn may_keep_every_row(facts: &Facts<'_>, condition: &Node) -> bool {
    matches!(truth(facts, condition), Truth::True | Truth::Constant)
}

fn truth(facts: &Facts<'_>, node: &Node) -> Truth {
    let node = node.unwrapped();
    let known = match (node.kind, facts.tokens.key(node.head.start)) {
        (NodeKind::Logic, "and" | "&&") => Some(conjunction(facts, &node.children)),
        (NodeKind::Logic | NodeKind::Infix, "or" | "||") => {
            Some(disjunction(facts, &node.children))
        }
        (NodeKind::Prefix, "not" | "!") => Some(truth(facts, &node.children[0]).negated()),
        (NodeKind::Suffix, "is") => is_test(facts, node),
        (NodeKind::Infix, _) => comparison(facts, node),
        _ => match literal(facts, node) {
            Some(Literal::Null) => Some(Truth::Null),
            Some(Literal::Number(number)) => Some(Truth::from(number != 0.0)),
            _ => None,
        },
    };
    match known {
        Some(truth) => truth,
        None if reads_column(facts, node) => Truth::PerRow,
        None => Truth::Constant,
    }
}

fn conjunction(facts: &Facts<'_>, operands: &[Node]) -> Truth {
    let truths: Vec<_> = operands.iter().map(|node| truth(facts, node)).collect();
    [Truth::False, Truth::Null, Truth::PerRow, Truth::Constant]
        .into_iter()
        .find(|decisive| truths.contains(decisive))
        .unwrap_or(Truth::True)
}

fn disjunction(facts: &Facts<'_>, operands: &[Node]) -> Truth {
    let compared = &operands[..operands.len().min(MAX_COMPARED_OPERANDS)];
    if compared
        .iter()
        .any(|one| compared.iter().any(|other| is_negation(facts, one, other)))
    {
        return Truth::True;
    }
    let truths: Vec<_> = operands.iter().map(|node| truth(facts, node)).collect();
    [Truth::True, Truth::Constant, Truth::PerRow, Truth::Null]
        .into_iter()
        .find(|decisive| truths.contains(decisive))
        .unwrap_or(Truth::False)
}

/// Whether `other` holds exactly where `one` does not.
fn is_negation(facts: &Facts<'_>, one: &Node, other: &Node) -> bool {
    let (one, other) = (one.unwrapped(), other.unwrapped());
    let (first, second) = (operator(facts, one), operator(facts, other));
    if other.kind == NodeKind::Prefix && second == "not" {
        return is_same(facts, one, &other.children[0]);
    }
    let are_opposite = matches!(
        (first.as_str(), second.as_str()),
        ("=", "<>" | "!=") | ("<" | "<=", ">=") | (">", "<=") | ("is null", "is not null")
    ) || second.strip_prefix("not ") == Some(&first);
    are_opposite
        && one.children.len() == other.children.len()
        && one
            .children
            .iter()
            .zip(&other.children)
            .all(|(left, right)| is_same(facts, left, right))
}

/// `IS [NOT] NULL`, `IS [NOT] TRUE` and `IS [NOT] FALSE`.
fn is_test(facts: &Facts<'_>, node: &Node) -> Option<Truth> {
    let operand = &node.children[0];
    let holds = match facts.tokens.key(node.head.end - 1) {
        "null" => matches!(literal(facts, operand)?, Literal::Null),
        word @ ("true" | "false") => match truth(facts, operand) {
            Truth::Constant => return Some(Truth::Constant),
            Truth::PerRow => return Some(Truth::PerRow),
            known => known == Truth::from(word == "true"),
        },
        _ => return None,
    };
    let is_negated = node.head.len() == 3;
    Some(Truth::from(holds != is_negated))
}

fn comparison(facts: &Facts<'_>, node: &Node) -> Option<Truth> {
    let (left, right) = (&node.children[0], &node.children[1]);
    if has_or_true(facts, left) || has_or_true(facts, right) {
        return Some(Truth::Constant);
    }
    let (left, right) = (
        without_and_true(facts, left),
        without_and_true(facts, right),
    );
    let written = operator(facts, node);
    let positive = written.trim_start_matches("not ");
    if positive == "<>" || positive == "!=" {
        // `<> ALL` of an empty array, which is how an empty list is bound.
        let is_empty = |array: &Node| matches!(literal(facts, array), Some(Literal::Text(text)) if text == "{}");
        if facts.tokens.key(right.span.start) == "all"
            && right.children.first().is_some_and(is_empty)
        {
            return Some(Truth::True);
        }
    }
    let holds = match positive {
        "like" | "ilike" => {
            let is_wildcard = matches!(
                literal(facts, right),
                Some(Literal::Text(pattern)) if !pattern.is_empty() && pattern.trim_matches('%').is_empty()
            );
            if !is_wildcard && !is_same(facts, left, right) {
                return None;
            }
            true
        }
        "in" if right.children.is_empty() => false,
        "in" if right.children.iter().any(|item| is_same(facts, left, item)) => true,
        "between"
            if node.children[1..]
                .iter()
                .all(|end| is_same(facts, left, end)) =>
        {
            true
        }
        "=" | "==" | "<=>" | "is" | "is not distinct from" => order(facts, left, right)?.is_eq(),
        "<>" | "!=" | "is not" | "is distinct from" => order(facts, left, right)?.is_ne(),
        "<" => order(facts, left, right)?.is_lt(),
        "<=" => order(facts, left, right)?.is_le(),
        ">" => order(facts, left, right)?.is_gt(),
        ">=" => order(facts, left, right)?.is_ge(),
        _ => return None,
    };
    Some(Truth::from(holds == (positive == written)))
}

fn is_true_literal(facts: &Facts<'_>, node: &Node) -> bool {
    matches!(literal(facts, node), Some(Literal::Number(number)) if number != 0.0)
}

/// The parser reads `id = 9 || TRUE` as a concatenation, which MySQL reads as `id = 9 OR TRUE`.
fn has_or_true(facts: &Facts<'_>, side: &Node) -> bool {
    let is_true = |node| is_true_literal(facts, node) || has_or_true(facts, node);
    facts.tokens.key(side.head.start) == "||"
        && Target::new(facts.profile, false).supports("logical-symbols")
        && side.children.iter().any(is_true)
}

/// The same for `&&`: in `id = id && 1`, the right side is `id`.
fn without_and_true<'n>(facts: &Facts<'_>, side: &'n Node) -> &'n Node {
    match (facts.tokens.key(side.head.start), side.children.as_slice()) {
        ("&&", [kept, other] | [other, kept]) if is_true_literal(facts, other) => {
            without_and_true(facts, kept)
        }
        _ => side,
    }
}

/// How two values compare on every engine. Different strings may be equal under a collation.
fn order(facts: &Facts<'_>, left: &Node, right: &Node) -> Option<Ordering> {
    if is_same(facts, left, right) {
        return Some(Ordering::Equal);
    }
    match (literal(facts, left)?, literal(facts, right)?) {
        (Literal::Number(left), Literal::Number(right)) => left.partial_cmp(&right),
        _ => None,
    }
}

/// Whether two expressions are written alike, with the same values for their markers.
/// `COALESCE(NULL, x)`, which an optional filter becomes without its value, is `x`.
fn is_same(facts: &Facts<'_>, left: &Node, right: &Node) -> bool {
    let tokens = facts.tokens;
    let (left, right) = (first_present(facts, left), first_present(facts, right));
    // A name may leave out its table, so names are compared from the end.
    let are_names = left.kind == NodeKind::Name && right.kind == NodeKind::Name;
    (are_names || left.span.len() == right.span.len())
        && left
            .span
            .clone()
            .rev()
            .zip(right.span.clone().rev())
            .all(|(one, other)| {
                if tokens.is_name(one) && tokens.is_name(other) {
                    return tokens.folded(one) == tokens.folded(other);
                }
                tokens.text(one) == tokens.text(other) && facts.param(one) == facts.param(other)
            })
}

fn first_present<'n>(facts: &Facts<'_>, node: &'n Node) -> &'n Node {
    let node = node.unwrapped();
    if node.kind != NodeKind::Call
        || !listed(
            "coalesce ifnull nvl isnull",
            facts.tokens.key(node.head.start),
        )
    {
        return node;
    }
    match node.arguments() {
        [first, second] if matches!(literal(facts, first), Some(Literal::Null)) => {
            second.unwrapped()
        }
        _ => node,
    }
}

fn operator(facts: &Facts<'_>, node: &Node) -> String {
    if !matches!(
        node.kind,
        NodeKind::Prefix | NodeKind::Infix | NodeKind::Suffix
    ) {
        return String::new();
    }
    let words: Vec<_> = node.head.clone().map(|at| facts.tokens.key(at)).collect();
    words.join(" ")
}

fn literal(facts: &Facts<'_>, node: &Node) -> Option<Literal> {
    let (node, tokens) = (node.unwrapped(), facts.tokens);
    let at = node.span.start;
    match (node.kind, tokens.key(node.head.start)) {
        (NodeKind::Literal, _) => {}
        (NodeKind::Cast, _) | (NodeKind::Call, "cast") => {
            return literal(facts, node.children.first()?);
        }
        _ => return None,
    }
    Some(match (facts.param(at), tokens.key(at)) {
        (Some(Value::Null), _) | (_, "null") => Literal::Null,
        (Some(Value::Bool(true)), _) | (_, "true") => Literal::Number(1.0),
        (Some(Value::Bool(false)), _) | (_, "false") => Literal::Number(0.0),
        (Some(Value::Text(text)), _) => Literal::Text(text.clone()),
        (Some(value), _) => Literal::Number(value.text()?.parse().ok()?),
        _ if tokens.kind(at) == TokenKind::Text => Literal::Text(tokens.unquoted(at).into()),
        (_, digits) => Literal::Number(digits.parse().ok()?),
    })
}

fn reads_column(facts: &Facts<'_>, node: &Node) -> bool {
    match node.kind {
        NodeKind::Name => !listed(NOT_COLUMNS, facts.tokens.key(node.span.start)),
        NodeKind::Opaque => true,
        _ => node.children.iter().any(|child| reads_column(facts, child)),
    }
}
