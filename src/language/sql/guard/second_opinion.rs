//! Asks sqlparser about a statement that the tokens show to be a read. It can only object.

use std::ops::ControlFlow;

use sqlparser::ast::{Query, SetExpr, Statement, Visit, Visitor};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::Parser;

use super::super::tokens::{Kind, Tokens};
use super::Verdict;

/// sqlparser backtracks, so that its time can double with each level: it gets small statements only.
const MOST_TOKENS: usize = 600;
const DEEPEST_RECURSION: usize = 12;

pub fn check(tokens: &Tokens<'_>, verdict: &mut Verdict) {
    let could_object = |at| {
        matches!(
            tokens.key(at),
            "insert" | "update" | "delete" | "merge" | "into" | "share"
        )
    };
    if tokens.len() > MOST_TOKENS || !(0..tokens.len()).any(could_object) {
        return;
    }
    // Strings, quoted names and comments are where sqlparser reads differently, so it sees none.
    let plain: Vec<_> = (0..tokens.len())
        .map(|at| match tokens.kind(at) {
            Kind::Text => "'text'",
            Kind::QuotedName => "\"name\"",
            _ => tokens.key(at),
        })
        .collect();
    let parser = Parser::new(&GenericDialect)
        .with_recursion_limit(DEEPEST_RECURSION)
        .try_with_sql(&plain.join(" "));
    if let Ok(statement) = parser.and_then(|mut parser| parser.parse_statement())
        && statement.visit(&mut Objector).is_break()
    {
        verdict.need_all("a write or a lock inside this query");
    }
}

struct Objector;

impl Visitor for Objector {
    type Break = ();

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<()> {
        if matches!(statement, Statement::Query(_)) {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        let creates = matches!(&*query.body, SetExpr::Select(select) if select.into.is_some());
        if creates || !query.locks.is_empty() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}
