//! Finds an UPDATE or DELETE whose conditions test only other tables, as when a join is forgotten.

use std::collections::HashSet;

use super::super::facts::Facts;
use super::super::tokens::fold;
use super::super::tree::{Node, NodeKind};

/// False wherever a name could be a column of a table that the statement changes.
pub fn are_unfiltered(facts: &Facts<'_>, write: &Node) -> bool {
    let Some(targets) = targets(facts, write) else {
        return false;
    };
    let mut others = HashSet::new();
    write.walk(&mut |node| {
        if matches!(node.kind, NodeKind::Table | NodeKind::Derived) {
            others.extend(node.source_name().map(|at| name_at(facts, at)));
        }
        true
    });
    others.retain(|name| !targets.contains(name));
    let (mut tests_other, mut may_test_target) = (false, false);
    let joins = write.all(NodeKind::From);
    for clause in joins.chain(write.all(NodeKind::Where)) {
        clause.walk(&mut |node| {
            match node.kind {
                NodeKind::Name => match qualifier(facts, node) {
                    Some(name) if others.contains(&name) => tests_other = true,
                    _ => may_test_target = true,
                },
                NodeKind::SharedColumns | NodeKind::Opaque => may_test_target = true,
                _ => {}
            }
            true
        });
    }
    tests_other && !may_test_target
}

/// The names by which conditions can refer to the changed tables. `None` if those are not known.
fn targets(facts: &Facts<'_>, write: &Node) -> Option<HashSet<String>> {
    let first: Vec<_> = write.child(NodeKind::From)?.all(NodeKind::Table).collect();
    let mut names: HashSet<_> = match facts.tokens.key(write.span.start) {
        // In MySQL's `UPDATE a, b SET a.n = 0`, only the assignments tell.
        "update" if first.len() > 1 => {
            let assignments = write.child(NodeKind::Stored)?.children.iter();
            let named =
                assignments.map(|assignment| qualifier(facts, assignment.children.first()?));
            named.collect::<Option<_>>()?
        }
        "update" | "delete" => {
            let named = first.iter().filter_map(|table| table.source_name());
            named.map(|at| name_at(facts, at)).collect()
        }
        _ => return None,
    };
    // SQL Server's `UPDATE orders … FROM orders o` gives the target its alias later.
    let later = write.all(NodeKind::From).skip(1);
    for table in later.flat_map(|from| from.all(NodeKind::Table)) {
        if names.contains(&name_at(facts, table.head.end - 1)) {
            names.extend(table.alias.map(|at| name_at(facts, at)));
        }
    }
    Some(names)
}

fn qualifier(facts: &Facts<'_>, name: &Node) -> Option<String> {
    let is_qualified = name.span.len() >= 3 && facts.tokens.key(name.span.end - 2) == ".";
    is_qualified.then(|| name_at(facts, name.span.end - 3))
}

fn name_at(facts: &Facts<'_>, at: usize) -> String {
    fold(&facts.tokens.unquoted(at))
}
