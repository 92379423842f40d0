//! Decides what a statement does and whether the caller may do it.

mod calls;
mod row_filter;
mod scanner;
mod second_opinion;
mod statement;
mod system_calls;
mod targets;
#[cfg(test)]
mod tests;
mod verdict;
mod writes;

pub use verdict::{Verdict, require};

use super::facts::{Facts, StatementKind};
use crate::language::Effect;
use crate::model::{Permission, Result};

/// Fails for text that no permission admits, such as several statements.
pub fn judge(facts: &Facts<'_>) -> Result<Verdict> {
    let mut verdict = Verdict::reading();
    statement::classify(facts, &mut verdict)?;
    if verdict.effect == Effect::Write && !verdict.needed().can_write() {
        verdict.need(
            "a write whose action is not known",
            &[Permission::Insert, Permission::Update, Permission::Delete],
            Effect::Write,
        );
    }
    calls::check(facts, &mut verdict)?;
    if verdict.effect == Effect::Read && facts.kind == StatementKind::Query {
        second_opinion::check(facts.tokens, &mut verdict);
    }
    Ok(verdict)
}
