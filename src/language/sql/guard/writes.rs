//! Finds a statement's writes twice: in its tree, and with the token scanner, which needs no tree.
//! The statement needs whatever either of them finds.

use super::super::facts::Facts;
use super::super::tree::{Node, NodeKind};
use super::verdict::Verdict;
use super::{row_filter, scanner, targets};
use crate::language::Effect;
use crate::model::Permission::{Delete, Insert, Update};
use crate::model::Result;

/// `first` is the position of the first word of the statement, or of the one that it explains.
pub fn find(facts: &Facts<'_>, first: usize, verdict: &mut Verdict) -> Result<()> {
    scanner::scan(facts, first, verdict)?;
    if let Some(tree) = &facts.tree {
        tree.walk(&mut |node| {
            if node.kind == NodeKind::Write {
                judge_write(facts, node, verdict);
            }
            true
        });
    }
    Ok(())
}

fn judge_write(facts: &Facts<'_>, write: &Node, verdict: &mut Verdict) {
    match facts.tokens.key(write.span.start) {
        "insert" => verdict.need("INSERT", &[Insert], Effect::Write),
        "replace" => verdict.need("REPLACE", &[Insert, Delete], Effect::Write),
        "update" => verdict.need("UPDATE", &[Update], Effect::Write),
        "delete" => verdict.need("DELETE", &[Delete], Effect::Write),
        _ => judge_merge(facts, write, verdict),
    }
    if targets::are_unfiltered(facts, write) {
        verdict.need_confirm(
            "no condition of this statement names a column of the table that it changes, so it \
             can affect every row. Join the tables, or if every row is meant",
        );
    }
}

/// `MERGE … ON 1 = 1 WHEN MATCHED THEN DELETE` is a DELETE without WHERE.
fn judge_merge(facts: &Facts<'_>, merge: &Node, verdict: &mut Verdict) {
    let tokens = facts.tokens;
    verdict.need("MERGE", &[], Effect::Write);
    let changes_each_match = merge
        .span
        .clone()
        .any(|at| tokens.are(at, &["when", "matched", "then"]));
    let join = merge
        .all(NodeKind::From)
        .flat_map(|from| from.all(NodeKind::Clause))
        .last();
    if let Some(condition) = join.and_then(|clause| clause.children.first())
        && changes_each_match
        && merge.child(NodeKind::Where).is_none()
        && row_filter::may_keep_every_row(facts, condition)
    {
        verdict.need_confirm(
            "the ON of this MERGE does not tell rows apart, so it affects every row. Narrow it, \
             or if every row is meant",
        );
    }
}
