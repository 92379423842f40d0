//! Follows masked columns through a statement, and refuses one that would let their values out.

use std::collections::HashSet;
use std::ops::Range;

use super::super::facts::{Facts, StatementKind};
use super::super::lineage::{Lineage, Origin, SlotId};
use super::super::tokens::fold;
use super::super::tree::{Node, NodeKind};
use super::mask_plan::{MaskPlan, PlannedColumn};
use super::rules::Policy;
use super::scope::is_also_table;
use crate::model::{Error, Result, TableName};

/// For each slot of a lineage, a masked column whose values can reach it.
struct Taint<'l> {
    lineage: &'l Lineage<'l>,
    columns: Vec<Option<&'l str>>,
}

impl<'l> Taint<'l> {
    fn spread(policy: &Policy, lineage: &'l Lineage<'l>) -> Self {
        let mut readers = vec![Vec::new(); lineage.slots.len()];
        let mut reached = Vec::new();
        for (id, slot) in lineage.slots.iter().enumerate() {
            for input in &slot.inputs {
                readers[*input].push(id);
            }
            if let Origin::Column(table, position) = &slot.origin {
                let column = table.columns[*position].name.as_str();
                if policy.is_masked(table, column) {
                    reached.push((id, column));
                }
            }
        }
        let mut columns = vec![None; lineage.slots.len()];
        while let Some((id, column)) = reached.pop() {
            if columns[id].is_none() {
                columns[id] = Some(column);
                reached.extend(readers[id].iter().map(|reader| (*reader, column)));
            }
        }
        Self { lineage, columns }
    }

    fn first(&self, slots: &[SlotId]) -> Option<&'l str> {
        slots.iter().find_map(|slot| self.columns[*slot])
    }

    /// A masked column that a name among these tokens reads.
    fn named_in(&self, tokens: Range<usize>) -> Option<&'l str> {
        tokens
            .into_iter()
            .find_map(|at| self.columns[*self.lineage.names.get(&at)?])
    }

    /// A masked column of any table that the statement names.
    fn anywhere(&self) -> Option<&'l str> {
        self.columns.iter().find_map(|column| *column)
    }

    /// A masked column that is read with no name of its own in the statement's expressions.
    fn unnamed(&self) -> Option<&'l str> {
        if self.lineage.reads_unnamed_columns {
            return self.anywhere();
        }
        self.first(&self.lineage.implied)
            .or_else(|| self.first(&self.lineage.joined))
    }
}

/// Reads again each table in which the statement could reach a masked column that the catalog does
/// not list yet, and tells whether there was one. What a plain `*` brings is checked in the result.
pub fn reload_stale_tables(
    policy: &Policy,
    facts: &Facts<'_>,
    lineage: &Lineage<'_>,
) -> Result<bool> {
    if policy.masks.is_empty() {
        return Ok(false);
    }
    let (tokens, taint) = (facts.tokens, Taint::spread(policy, lineage));
    let mut unmasked_names = HashSet::new();
    for (start, slot) in &lineage.names {
        if taint.columns[*slot].is_none() {
            unmasked_names.extend(
                facts
                    .dotted_name(*start)
                    .step_by(2)
                    .map(|at| tokens.folded(at)),
            );
        }
    }
    let reads_any = lineage.reads_unnamed_columns
        || !lineage.implied.is_empty()
        || !lineage.joined.is_empty()
        || !lineage.unplaced.is_empty();
    let tables: HashSet<_> = lineage
        .tables
        .iter()
        .flat_map(|mention| &mention.found)
        .collect();
    let mut reloaded = false;
    for name in tables {
        let table = facts.names.table(name)?;
        let could_be_new = |column: &str| {
            policy.is_masked(&table, column)
                && !table
                    .columns
                    .iter()
                    .any(|known| fold(&known.name) == column)
        };
        let has_masks = policy.masked_names(&table).next().is_some();
        if has_masks && (reads_any || unmasked_names.iter().any(|column| could_be_new(column))) {
            facts.names.reload_table(name)?;
            reloaded = true;
        }
    }
    Ok(reloaded)
}

pub fn plan(
    policy: &Policy,
    facts: &Facts<'_>,
    tree: &Node,
    lineage: &Lineage<'_>,
) -> Result<MaskPlan> {
    if policy.masks.is_empty() {
        return Ok(MaskPlan::default());
    }
    check_tables(policy, facts, lineage)?;
    let taint = Taint::spread(policy, lineage);
    check_leaks(policy, facts, tree, &taint)?;

    let named = taint
        .named_in(tree.span.clone())
        .or_else(|| taint.unnamed());
    let result = &lineage.result.columns;
    let has_masked_result = result
        .iter()
        .any(|column| taint.columns[column.slot].is_some());
    // A failed write can quote the whole row, and a warning any column that `*` brings.
    let reads_rows = [NodeKind::Write, NodeKind::Star, NodeKind::WholeTable]
        .into_iter()
        .any(|part| tree.contains(part));
    let mut plan = MaskPlan {
        touches_masked: named.is_some()
            || has_masked_result
            || (reads_rows && taint.anywhere().is_some()),
        masked_in_plan: masked_in_conditions(tree, &taint).map(str::to_owned),
        labels_tell: !lineage.reads_unnamed_columns,
        ..MaskPlan::default()
    };
    if matches!(facts.kind, StatementKind::Explain { .. }) {
        return match named {
            Some(column) => Err(plan_could_quote(column)),
            None => Ok(plan),
        };
    }
    for column in result.iter().filter(|column| column.starred) {
        if let Origin::Column(table, _) = &lineage.slots[column.slot].origin {
            for pattern in policy.masked_names(table) {
                if !plan.starred_names.contains(pattern) {
                    plan.starred_names.push(pattern.clone());
                }
            }
        }
    }
    if has_masked_result || (plan.labels_tell && !plan.starred_names.is_empty()) {
        for column in result {
            plan.columns.push(PlannedColumn {
                starred_name: if column.starred {
                    column.name.as_deref().map(str::to_owned)
                } else {
                    None
                },
                masked: taint.columns[column.slot].map(str::to_owned),
            });
        }
    }
    Ok(plan)
}

/// MySQL and MariaDB read a row by its key while planning, and print its values in the plan.
pub fn plan_could_quote(column: &str) -> Error {
    Error::refused(format!(
        "Refused: the plan could quote values of the masked column {column} (--mask). Leave that \
         column out."
    ))
}

/// A masked column that is used other than by being selected as it is.
fn masked_in_conditions<'l>(query: &Node, taint: &Taint<'l>) -> Option<&'l str> {
    let mut start = query.span.start;
    let items = query
        .child(NodeKind::Select)
        .into_iter()
        .flat_map(|select| select.all(NodeKind::Item));
    for item in items.filter(|item| item.children[0].kind == NodeKind::Name) {
        if let Some(column) = taint.named_in(start..item.span.start) {
            return Some(column);
        }
        start = item.span.end;
    }
    taint
        .named_in(start..query.span.end)
        .or_else(|| taint.unnamed())
}

/// Refuses tables whose columns the lineage cannot be sure of.
fn check_tables(policy: &Policy, facts: &Facts<'_>, lineage: &Lineage<'_>) -> Result<()> {
    for cte in facts.ctes.iter().chain(&lineage.doubtful_ctes) {
        if is_also_table(facts, lineage, cte)? {
            check_by_tokens(policy, facts)
                .map_err(|error| error.advise("Give each WITH query a name that no table has."))?;
            break;
        }
    }
    let mut advice_on_unknown = None;
    for mention in &lineage.tables {
        let (written, name) = (&mention.written, &mention.written.name);
        check_value_catalog(policy, facts, name)?;
        if !mention.found.is_empty() || written.is_dual() {
            continue;
        }
        let advice = match &written.other_database {
            Some(database) => format!("The tables of the database {database} are not known here"),
            None => format!(
                "No single table is known as {}: check its name with list_tables",
                name.name
            ),
        };
        if policy
            .masks
            .iter()
            .any(|(table, _)| table.matches_name(&name.name))
        {
            return Err(policy.cannot_tell("which columns are masked", &advice));
        }
        advice_on_unknown = Some(advice);
    }
    match advice_on_unknown {
        Some(advice) => {
            check_by_tokens(policy, facts).map_err(|error| error.advise(format!("{advice}.")))
        }
        None => Ok(()),
    }
}

/// Refuses the ways by which a masked value would leave other than in a known column of the result.
fn check_leaks(policy: &Policy, facts: &Facts<'_>, tree: &Node, taint: &Taint<'_>) -> Result<()> {
    let lineage = taint.lineage;
    if let Some(column) = taint.first(&lineage.mistaken) {
        return Err(policy.cannot_tell(
            &format!("whether a keyword here means the masked column {column}"),
            "Quote that name, or choose another alias",
        ));
    }
    if let Some(column) = taint
        .first(&lineage.stored)
        .or_else(|| kept_in_session(facts, tree, taint))
    {
        return Err(Error::refused(format!(
            "Refused: this would copy the masked column {column} to where no mask covers it \
             (--mask). Leave it out."
        )));
    }
    if let Some(column) = taint.first(&lineage.unplaced) {
        return Err(policy.cannot_tell(
            &format!("where the masked column {column} lands in the result"),
            "Name the columns instead of *",
        ));
    }
    Ok(())
}

/// A masked column that is given to a function such as LAST_INSERT_ID, which keeps it for a later
/// call.
fn kept_in_session<'l>(facts: &Facts<'_>, tree: &Node, taint: &Taint<'l>) -> Option<&'l str> {
    let mut kept = None;
    tree.walk(&mut |node| {
        let keeps = node.kind == NodeKind::Call
            && !node.children.is_empty()
            && facts
                .profile
                .guard
                .session_functions
                .has(&facts.tokens.folded(node.head.end - 1));
        if keeps {
            kept = kept
                .or_else(|| taint.named_in(node.span.clone()))
                .or_else(|| taint.unnamed());
        }
        !keeps
    });
    kept
}

fn check_value_catalog(policy: &Policy, facts: &Facts<'_>, name: &TableName) -> Result<()> {
    let catalogs = &facts.profile.guard.value_catalogs;
    if catalogs.has(&fold(&name.schema)) || catalogs.has(&fold(&name.name)) {
        return Err(policy.cannot_tell(
            &format!("whose values {} holds", name.name),
            "Query the tables themselves",
        ));
    }
    Ok(())
}

/// A statement that cannot be followed passes only if it names no table with a masked column.
pub fn check_by_tokens(policy: &Policy, facts: &Facts<'_>) -> Result<()> {
    if policy.masks.is_empty() {
        return Ok(());
    }
    let refusal = |table: &str| {
        policy.cannot_tell(
            &format!("what this statement does with the masked columns of {table}"),
            "Write it in plainer SQL",
        )
    };
    for reference in facts.possible_tables() {
        let name = &reference.name;
        check_value_catalog(policy, facts, name)?;
        let is_spelled_out = |pattern: &glob::Pattern| pattern.as_str() == fold(&name.name);
        let could_be_masked = policy.masks.iter().any(|(table, _)| {
            table.table.as_ref().is_some_and(is_spelled_out)
                || (reference.other_database.is_some()
                    && facts.tables.contains(&reference)
                    && table.matches_name(&name.name))
        });
        if could_be_masked {
            return Err(refusal(&name.name));
        }
        for found in facts.names.find_tables(name)? {
            let policy = policy.with_partitions(facts.names, [&found])?;
            let mut table = facts.names.table(&found)?;
            if policy.masked_names(&table).next().is_some() {
                table = facts.names.reload_table(&found)?;
            }
            let has_masked = table
                .columns
                .iter()
                .any(|column| policy.is_masked(&table, &column.name));
            if has_masked || table.columns.is_empty() {
                return Err(refusal(&found.name));
            }
        }
    }
    Ok(())
}
