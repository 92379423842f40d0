//! Follows masked columns into a statement's result.

use super::super::lineage::{Lineage, Origin, SlotId};
use super::super::tokens::fold;
use super::super::tree::{Node, Part};
use super::scope::is_dual;
use super::{Policy, Statement};
use crate::model::{Error, Result, Table, TableName};

/// Which columns of a statement's result come from masked ones.
#[derive(Debug, Clone, Default)]
pub struct MaskPlan {
    touches_masked: bool,
    /// Empty if none does.
    columns: Vec<Planned>,
    /// For results with no fixed shape: the names to hide, as labels and as keys at any depth.
    names: Vec<glob::Pattern>,
}

#[derive(Debug, Clone)]
struct Planned {
    /// The label, where it shows that the catalog had the columns in the right order.
    label: Option<String>,
    masked: Option<String>,
}

impl MaskPlan {
    /// Hides whatever has the name of a masked column of these tables.
    pub fn by_name(policy: &Policy, tables: &[TableName]) -> Self {
        let applies =
            |pattern: &super::TablePattern| tables.iter().any(|table| pattern.may_mean(table));
        let names: Vec<_> = policy
            .masks
            .iter()
            .filter(|(table, _)| applies(table))
            .map(|(_, name)| name.clone())
            .collect();
        Self {
            touches_masked: !names.is_empty(),
            names,
            ..Self::default()
        }
    }

    pub fn masks_name(&self, name: &str) -> bool {
        self.names
            .iter()
            .any(|pattern| pattern.matches(&fold(name)))
    }

    /// Whether the statement reads a masked column anywhere, so that an error could quote a value.
    pub fn touches_masked(&self) -> bool {
        self.touches_masked
    }

    /// For each result column, the masked column that it comes from, if any. Fails if the result is
    /// not shaped as the plan foresaw.
    pub fn resolve(&self, labels: &[&str]) -> Result<Vec<Option<String>>> {
        if self.columns.is_empty() {
            return Ok(labels
                .iter()
                .map(|label| self.masks_name(label).then(|| (*label).to_owned()))
                .collect());
        }
        // Engines add to a repeated name, or put its table before it.
        let fits = |(planned, label): (&Planned, &&str)| {
            planned
                .label
                .as_ref()
                .is_none_or(|name| fold(label).contains(name))
        };
        if labels.len() != self.columns.len() || !self.columns.iter().zip(labels).all(fits) {
            return Err(Error::refused(
                "Refused: the result's columns are not those that the catalog foretold, so anydb cannot tell which to \
                 mask (--mask). Name the columns instead of *, or call clear_cache if the table has changed.",
            ));
        }
        Ok(self
            .columns
            .iter()
            .map(|planned| planned.masked.clone())
            .collect())
    }
}

/// A view hides where its columns come from, so there a mask's column name alone decides.
fn is_masked(policy: &Policy, table: &Table, column: &str) -> bool {
    policy.masks_column(&table.entry.name, column)
        || (table.entry.is_view
            && policy
                .masks
                .iter()
                .any(|(_, name)| name.as_str() != "*" && name.matches(&fold(column))))
}

pub fn plan(
    policy: &Policy,
    statement: &Statement<'_>,
    tree: &Node,
    lineage: &Lineage<'_>,
) -> Result<MaskPlan> {
    if policy.masks.is_empty() {
        return Ok(MaskPlan::default());
    }
    let mut hides_table = false;
    for name in statement.common_tables(tree) {
        hides_table |= !statement.names.find_tables(&name)?.is_empty();
    }
    if hides_table {
        check_unread(policy, statement)
            .map_err(|error| error.advise("Give each WITH query a name that no table has."))?;
    }
    for mention in &lineage.tables {
        check_catalog(policy, statement, &mention.written)?;
    }
    if let Some(unknown) = lineage.tables.iter().find(|mention| {
        (mention.found.is_empty() && !is_dual(&mention.written)) || mention.node.mark.len() > 3
    }) {
        let advice = format!(
            "No single table is known as {}: check its name with list_tables.",
            unknown.written.name
        );
        let could_be_masked = policy
            .masks
            .iter()
            .any(|(table, _)| table.matches_name(&unknown.written.name));
        if could_be_masked {
            return Err(
                policy.cannot_tell("which columns are masked", advice.trim_end_matches('.'))
            );
        }
        check_unread(policy, statement).map_err(|error| error.advise(advice))?;
    }

    let sources = spread(policy, lineage);
    let first = |slots: &[SlotId]| slots.iter().find_map(|slot| sources[*slot]);
    let result: Vec<_> = lineage
        .result
        .columns
        .iter()
        .map(|column| column.slot)
        .collect();
    let named = lineage
        .names
        .values()
        .chain(&lineage.implied)
        .find_map(|slot| sources[*slot]);
    if let Some(column) = first(&lineage.mistaken) {
        return Err(policy.cannot_tell(
            &format!("whether a keyword here means the masked column {column}"),
            "Quote that name, or choose another alias",
        ));
    }
    if let Some(column) = first(&lineage.stored) {
        return Err(Error::refused(format!(
            "Refused: this would copy the masked column {column} to where no mask covers it (--mask). Leave it out."
        )));
    }
    if let Some(column) = first(&lineage.unplaced) {
        return Err(policy.cannot_tell(
            &format!("where the masked column {column} lands in the result"),
            "Name the columns instead of *",
        ));
    }
    if tree.span.start > 0 {
        // Some engines read a row while planning, and print its values.
        return match named {
            Some(column) => Err(policy.cannot_tell(
                &format!("whether the plan would quote values of {column}"),
                "Leave that column out",
            )),
            None => Ok(MaskPlan::default()),
        };
    }
    let has_masked = sources.iter().any(Option::is_some);
    let planned = lineage.result.columns.iter().map(|column| Planned {
        label: column
            .name
            .as_deref()
            .filter(|_| column.starred)
            .map(str::to_owned),
        masked: sources[column.slot].map(str::to_owned),
    });
    Ok(MaskPlan {
        names: Vec::new(),
        // A failed write can quote the whole row.
        touches_masked: named.or(first(&result)).is_some()
            || (has_masked
                && [
                    Part::Write,
                    Part::Star,
                    Part::SharedColumns,
                    Part::WholeTable,
                ]
                .into_iter()
                .any(|part| tree.holds(part))),
        columns: if first(&result).is_some() {
            planned.collect()
        } else {
            Vec::new()
        },
    })
}

/// For each slot, a masked column whose values can reach it.
fn spread<'l>(policy: &Policy, lineage: &'l Lineage<'_>) -> Vec<Option<&'l str>> {
    let mut readers = vec![Vec::new(); lineage.slots.len()];
    let mut reached = Vec::new();
    for (id, slot) in lineage.slots.iter().enumerate() {
        slot.inputs
            .iter()
            .for_each(|input| readers[*input].push(id));
        if let Origin::Column(table, position) = &slot.origin {
            let column = table.columns[*position].name.as_str();
            reached.extend(is_masked(policy, table, column).then_some((id, column)));
        }
    }
    let mut sources = vec![None; lineage.slots.len()];
    while let Some((id, column)) = reached.pop() {
        if sources[id].is_none() {
            sources[id] = Some(column);
            reached.extend(readers[id].iter().map(|reader| (*reader, column)));
        }
    }
    sources
}

fn check_catalog(policy: &Policy, statement: &Statement<'_>, name: &TableName) -> Result<()> {
    if [&name.schema, &name.name]
        .into_iter()
        .any(|part| statement.profile.guard.value_catalogs.has(&fold(part)))
    {
        return Err(policy.cannot_tell(
            &format!("whose values {} holds", name.name),
            "Query the tables themselves",
        ));
    }
    Ok(())
}

/// A statement that cannot be followed passes only if it names no table with a masked column.
pub fn check_unread(policy: &Policy, statement: &Statement<'_>) -> Result<()> {
    if policy.masks.is_empty() {
        return Ok(());
    }
    let refusal = |table: &str| {
        policy.cannot_tell(
            &format!("what this statement does with the masked columns of {table}"),
            "Write it in plainer SQL",
        )
    };
    for name in statement.possible_tables() {
        check_catalog(policy, statement, &name)?;
        let spelled_out = |pattern: &glob::Pattern| pattern.as_str() == fold(&name.name);
        if policy
            .masks
            .iter()
            .any(|(table, _)| table.table.as_ref().is_some_and(spelled_out))
        {
            return Err(refusal(&name.name));
        }
        for found in statement.names.find_tables(&name)? {
            let table = statement.names.table(&found)?;
            if table.columns.is_empty()
                || table
                    .columns
                    .iter()
                    .any(|column| is_masked(policy, &table, &column.name))
            {
                return Err(refusal(&found.name));
            }
        }
    }
    Ok(())
}
