//! Which columns of a result to hide. Each result is checked against what was planned, since a
//! table can change after the catalog was read, and `*` passes over invisible columns.

use glob::Pattern;
use serde_json::Value as Json;

use super::super::tokens::fold;
use super::rules::Policy;
use crate::model::{Error, Result, TableName};

/// Which columns of a statement's result come from masked ones.
#[derive(Debug, Clone, Default)]
pub struct MaskPlan {
    pub(super) touches_masked: bool,
    /// For results with no fixed shape: the names to hide, as labels and as keys at any depth.
    pub(super) names: Vec<Pattern>,
    /// Whether nested lists hold a field's name before its value, as a Redis stream's entries do.
    pub(super) has_field_lists: bool,
    /// The result that the catalog foretells; empty if no mask can apply to it.
    pub(super) columns: Vec<PlannedColumn>,
    /// The names that are masked in the tables whose columns `*` brings.
    pub(super) starred_names: Vec<Pattern>,
    /// Whether what `*` brings keeps its own name and values, so that a label can be trusted.
    pub(super) labels_tell: bool,
    pub(super) masked_in_plan: Option<String>,
}

#[derive(Debug, Clone)]
pub(super) struct PlannedColumn {
    /// The folded name, if `*` brought the column from a table.
    pub starred_name: Option<String>,
    /// The masked column whose values it shows.
    pub masked: Option<String>,
}

impl MaskPlan {
    /// Hides whatever has the name of a masked column of these tables.
    pub fn by_name(policy: &Policy, tables: &[TableName]) -> Self {
        let names: Vec<_> = policy
            .masks
            .iter()
            .filter(|(pattern, _)| tables.iter().any(|table| pattern.may_mean(table)))
            .map(|(_, name)| name.clone())
            .collect();
        Self {
            touches_masked: !names.is_empty(),
            names,
            ..Self::default()
        }
    }

    pub(in crate::language) fn for_stream_entries(self) -> Self {
        Self {
            has_field_lists: true,
            ..self
        }
    }

    /// Replaces the value of each masked field, at any depth, with `stars`.
    pub(crate) fn hide_fields(&self, nested: &mut Json, stars: &str) {
        match nested {
            Json::Object(fields) => {
                for (name, field) in fields {
                    if self.masks_name(name) && !field.is_null() {
                        *field = stars.into();
                    } else {
                        self.hide_fields(field, stars);
                    }
                }
            }
            Json::Array(items) if self.has_field_lists && !items.iter().any(Json::is_array) => {
                for pair in items.chunks_exact_mut(2) {
                    if pair[0].as_str().is_some_and(|name| self.masks_name(name)) {
                        pair[1] = stars.into();
                    }
                }
            }
            Json::Array(items) => {
                for item in items {
                    self.hide_fields(item, stars);
                }
            }
            _ => {}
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

    /// A masked column whose values the statement's plan could quote.
    pub(in crate::language) fn masked_in_plan(&self) -> Option<&str> {
        self.masked_in_plan.as_deref()
    }

    /// For each result column, the masked column that it comes from, if any. Fails if the result
    /// differs from the plan so much that this cannot be told.
    pub fn resolve(&self, labels: &[&str]) -> Result<Vec<Option<String>>> {
        if self.columns.is_empty() {
            let by_name = |label: &&str| {
                if self.masks_name(label) {
                    Some((*label).to_owned())
                } else {
                    None
                }
            };
            return Ok(labels.iter().map(by_name).collect());
        }
        let labels: Vec<_> = labels.iter().map(|label| fold(label)).collect();
        self.by_position(&labels).or_else(|| self.by_label(&labels)).ok_or_else(|| {
            Error::refused(
                "Refused: the result's columns are not those that the catalog foretold, so anydb \
                 cannot tell which to mask (--mask). Name the columns instead of *, or call \
                 clear_cache if the table has changed.",
            )
        })
    }

    /// For a result that has the planned columns.
    fn by_position(&self, labels: &[String]) -> Option<Vec<Option<String>>> {
        if labels.len() != self.columns.len() {
            return None;
        }
        let mut origins = Vec::new();
        for (planned, label) in self.columns.iter().zip(labels) {
            let origin = match &planned.starred_name {
                None => planned.masked.clone(),
                Some(name) if name == label => planned.masked.clone(),
                Some(name) if name == stem(label) => {
                    planned.masked.clone().or_else(|| self.masked_label(label))
                }
                Some(_) => return None,
            };
            origins.push(origin);
        }
        Some(origins)
    }

    /// For a result in which `*` brought other columns than planned. The items before the first
    /// such column and after the last keep their places, and those between go by their labels.
    fn by_label(&self, labels: &[String]) -> Option<Vec<Option<String>>> {
        let is_starred = |planned: &PlannedColumn| planned.starred_name.is_some();
        let first = self.columns.iter().position(is_starred)?;
        let last = self.columns.iter().rposition(is_starred)?;
        let (before, between, after) = (
            &self.columns[..first],
            &self.columns[first..=last],
            &self.columns[last + 1..],
        );
        let end = labels.len().checked_sub(after.len())?;
        let starred = labels.get(first..end)?;
        let loses_masked_item = between
            .iter()
            .any(|planned| planned.masked.is_some() && !is_starred(planned));
        if !self.labels_tell || loses_masked_item {
            return None;
        }
        let is_planned = |label: &String| {
            between
                .iter()
                .any(|planned| planned.starred_name.as_ref() == Some(label))
        };
        // A masked column that is missing may be there under a new name.
        let missing = between
            .iter()
            .filter(|planned| {
                planned
                    .starred_name
                    .as_ref()
                    .is_some_and(|name| !starred.contains(name))
            })
            .find_map(|planned| planned.masked.clone());
        let mut origins: Vec<_> = before
            .iter()
            .map(|planned| planned.masked.clone())
            .collect();
        for label in starred {
            let origin = self
                .masked_label(label)
                .or_else(|| self.masked_label(stem(label)));
            origins.push(if is_planned(label) {
                origin
            } else {
                origin.or_else(|| missing.clone())
            });
        }
        origins.extend(after.iter().map(|planned| planned.masked.clone()));
        Some(origins)
    }

    fn masked_label(&self, label: &str) -> Option<String> {
        if self
            .starred_names
            .iter()
            .any(|pattern| pattern.matches(label))
        {
            Some(label.to_owned())
        } else {
            None
        }
    }
}

/// A label without what engines add to a repeated name: `phone:1`, `phone_1` or `c.phone`.
fn stem(label: &str) -> &str {
    let label = label.rsplit('.').next().unwrap_or(label);
    match label.rsplit_once([':', '_']) {
        Some((name, number)) if number.parse::<u32>().is_ok() => name,
        _ => label,
    }
}
