//! Asks sqlparser about a statement that anydb's own reading shows to be a read. It can only
//! object.
//!
//! sqlparser backtracks, so its time can double with each level of parentheses. It therefore gets
//! each query block by itself, which lets a statement of any size be checked.

use std::ops::{ControlFlow, Range};

use sqlparser::ast::{Query, SetExpr, Statement, Visit, Visitor};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::{Parser, ParserError};

use super::super::facts::starts_data_statement;
use super::super::tokens::{TokenKind, Tokens};
use super::super::words::listed;
use super::verdict::Verdict;

/// A longer block can make a tree that is too tall for the stack to drop.
const MAX_BLOCK_TOKENS: usize = 2_000;
const MAX_RECURSION: usize = 16;
/// The levels of parentheses within a block that sqlparser gets to see.
const VISIBLE_DEPTH: usize = 3;
/// A block with none of these words holds no write and no lock.
const SUSPECT_WORDS: &str = "insert update delete merge into share";

enum Opinion {
    Objects,
    /// It found a plain query, or syntax that it does not know.
    NoObjection,
    TooLarge,
}

pub fn check(tokens: &Tokens<'_>, verdict: &mut Verdict) {
    if !(0..tokens.len()).any(|at| listed(SUSPECT_WORDS, tokens.key(at))) {
        return;
    }
    let subqueries = (0..tokens.len())
        .filter(|at| opens_block(tokens, *at))
        .map(|open| open + 1..tokens.partner(open));
    let mut skipped = false;
    for block in std::iter::once(0..tokens.len()).chain(subqueries) {
        match ask(tokens, block) {
            Opinion::Objects => return verdict.need_all("a write or a lock inside this query"),
            Opinion::NoObjection => {}
            Opinion::TooLarge => skipped = true,
        }
    }
    if skipped {
        verdict.warnings.push(
            "Part of this query is too large for the guard's second parser, so only its first \
             checked that part for writes."
                .into(),
        );
    }
}

fn opens_block(tokens: &Tokens<'_>, at: usize) -> bool {
    tokens.key(at) == "("
        && starts_data_statement(tokens.key(at + 1))
        // These are also functions.
        && !(listed("replace insert", tokens.key(at + 1)) && tokens.key(at + 2) == "(")
}

fn ask(tokens: &Tokens<'_>, block: Range<usize>) -> Opinion {
    let mut words = outline(tokens, block.clone(), VISIBLE_DEPTH);
    if !words.iter().any(|word| listed(SUSPECT_WORDS, word)) {
        return Opinion::NoObjection;
    }
    if words.len() > MAX_BLOCK_TOKENS {
        words = outline(tokens, block, 0);
    }
    if words.len() > MAX_BLOCK_TOKENS {
        return Opinion::TooLarge;
    }
    let parsed = Parser::new(&GenericDialect)
        .with_recursion_limit(MAX_RECURSION)
        .try_with_sql(&words.join(" "))
        .and_then(|mut parser| parser.parse_statement());
    match parsed {
        Ok(statement) if statement.visit(&mut Objector).is_break() => Opinion::Objects,
        Err(ParserError::RecursionLimitExceeded) => Opinion::TooLarge,
        _ => Opinion::NoObjection,
    }
}

/// A block's words, with a placeholder for each subquery and for parentheses below `max_depth`.
/// Strings, quoted names and comments are where sqlparser reads differently, so it sees none.
fn outline<'t>(tokens: &'t Tokens<'_>, block: Range<usize>, max_depth: usize) -> Vec<&'t str> {
    let (mut words, mut depth, mut at) = (Vec::new(), 0, block.start);
    while at < block.end {
        let key = tokens.key(at);
        if key == "(" && (opens_block(tokens, at) || depth == max_depth) {
            words.push(if opens_block(tokens, at) {
                "(select 1)"
            } else {
                "(x)"
            });
            at = tokens.skip(at);
            continue;
        }
        match key {
            "(" => depth += 1,
            ")" => depth -= 1,
            _ => {}
        }
        words.push(match tokens.kind(at) {
            TokenKind::Text => "'text'",
            TokenKind::QuotedName => "\"name\"",
            _ => key,
        });
        at += 1;
    }
    words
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

#[cfg(test)]
mod tests {
    use super::super::super::lexer::lex;
    use super::super::super::testing::profile;
    use super::*;

    fn verdict(text: &str) -> Verdict {
        let mut verdict = Verdict::reading();
        check(
            &lex(text, &profile("postgres").syntax).unwrap(),
            &mut verdict,
        );
        verdict
    }

    #[test]
    fn it_objects_at_any_length_and_depth() {
        let list = vec!["1"; 20_000].join(", ");
        let (open, close) = ("SELECT * FROM (".repeat(100), ") t".repeat(100));
        for text in [
            format!("SELECT a FROM t WHERE a IN ({list}) FOR UPDATE"),
            format!("WITH d AS (DELETE FROM t RETURNING a) SELECT a FROM d WHERE a IN ({list})"),
            format!("{open}SELECT a FROM t FOR SHARE{close}"),
        ] {
            assert!(verdict(&text).opaque, "{}", &text[..60]);
        }
        let read = verdict(&format!("SELECT share FROM t WHERE a IN ({list})"));
        assert!(!read.opaque && read.warnings.is_empty());
    }

    #[test]
    fn it_says_when_a_block_is_beyond_it() {
        let sum = vec!["1"; 20_000].join(" + ");
        assert_eq!(
            verdict(&format!("SELECT share, {sum} FROM t"))
                .warnings
                .len(),
            1
        );
    }
}
