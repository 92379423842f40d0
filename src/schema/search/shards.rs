//! Finds the tables that are one table split by date, version or number.

use std::collections::{HashMap, HashSet};

use crate::model::TableName;
use crate::schema::Outline;

/// Shards drift as columns are added, but share at least this part of them.
const LEAST_OVERLAP: f32 = 0.5;
/// Two tables alone must be much alike to count as shards.
const LEAST_OVERLAP_OF_TWO: f32 = 0.8;

/// The name with each run of digits as `#`; `None` if it has no digits.
fn pattern(name: &TableName) -> Option<TableName> {
    let folded = TableName::new(fold_digits(&name.schema), fold_digits(&name.name));
    (folded != *name).then_some(folded)
}

fn fold_digits(text: &str) -> String {
    let mut folded = String::new();
    for character in text.chars() {
        if !character.is_ascii_digit() {
            folded.push(character);
        } else if !folded.ends_with('#') {
            folded.push('#');
        }
    }
    folded
}

fn overlap(names: &HashSet<&str>, table: &Outline) -> f32 {
    let shared = table
        .columns
        .iter()
        .filter(|column| names.contains(&*column.name))
        .count();
    shared as f32 / names.len().min(table.columns.len()).max(1) as f32
}

/// Each family's members in order, by the last of them, which stands for all.
pub(super) fn families(
    tables: &[Outline],
    stands_alone: impl Fn(usize) -> bool,
) -> HashMap<usize, Vec<usize>> {
    let mut alike = HashMap::<_, Vec<_>>::new();
    for (position, table) in tables.iter().enumerate() {
        if let Some(pattern) = pattern(&table.entry.name)
            && !stands_alone(position)
        {
            let comment = table.entry.comment.as_deref().map(fold_digits);
            alike.entry((pattern, comment)).or_default().push(position);
        }
    }
    let mut families = HashMap::new();
    for mut rest in alike.into_values() {
        rest.sort_by_key(|member| {
            let name = &tables[*member].entry.name;
            (name.schema.len(), &name.schema, name.name.len())
        });
        // Tables that are merely numbered, such as `t1` to `t9000`, must not each be held against all.
        const MOST_FAMILIES: usize = 8;
        for _ in 0..MOST_FAMILIES {
            let [_, .., last] = *rest.as_slice() else {
                break;
            };
            let least = if rest.len() == 2 {
                LEAST_OVERLAP_OF_TWO
            } else {
                LEAST_OVERLAP
            };
            let names: HashSet<_> = tables[last]
                .columns
                .iter()
                .map(|column| &*column.name)
                .collect();
            let is_member =
                |member: &mut usize| *member == last || overlap(&names, &tables[*member]) > least;
            let members: Vec<_> = rest.extract_if(.., is_member).collect();
            if members.len() > 1 {
                families.insert(last, members);
            }
        }
    }
    families
}
