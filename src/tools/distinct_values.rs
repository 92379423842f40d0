//! Counts a column's values in anydb, for types that the database can neither compare nor sort.

use std::ops::ControlFlow;

use indexmap::IndexMap;

use crate::bridge::RowSink;
use crate::model::{Column, Result, Value};

/// Counting stops here, so that memory stays small whatever the column holds.
const MOST_DISTINCT: usize = 2_000;

/// Parts that a value must have in this order, in any letter case. `*` and `%` part them.
#[derive(Clone)]
pub(super) struct ValuePattern(Vec<String>);

impl ValuePattern {
    pub fn new(text: &str) -> Self {
        Self(
            text.trim()
                .to_lowercase()
                .split(['*', '%'])
                .map(str::to_owned)
                .collect(),
        )
    }

    /// With `!` as the escape character.
    pub fn for_like(&self) -> String {
        let escaped = self
            .0
            .iter()
            .map(|part| part.replace('!', "!!").replace('_', "!_"));
        format!("%{}%", escaped.collect::<Vec<_>>().join("%"))
    }

    pub fn matches(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        let rest = self.0.iter().try_fold(text.as_str(), |rest, part| {
            Some(rest.split_once(part.as_str())?.1)
        });
        rest.is_some()
    }
}

#[derive(Default)]
pub(super) struct DistinctValues {
    pattern: Option<ValuePattern>,
    /// By the value's text.
    counts: IndexMap<String, (Value, i64)>,
    pub rows: usize,
    pub is_cut: bool,
}

impl DistinctValues {
    pub fn matching(pattern: Option<ValuePattern>) -> Self {
        Self {
            pattern,
            ..Self::default()
        }
    }

    /// Each value with its count, the commonest first.
    pub fn into_rows(mut self) -> Vec<Vec<Value>> {
        self.counts
            .sort_by(|a, (_, a_count), b, (_, b_count)| b_count.cmp(a_count).then(a.cmp(b)));
        let counted = self.counts.into_values();
        counted
            .map(|(value, count)| vec![value, Value::Int(count)])
            .collect()
    }
}

impl RowSink for DistinctValues {
    fn columns(&mut self, _: &[Column]) -> Result<()> {
        Ok(())
    }

    fn row(&mut self, row: &mut [Value]) -> Result<ControlFlow<()>> {
        if self.counts.len() == MOST_DISTINCT {
            self.is_cut = true;
            return Ok(ControlFlow::Break(()));
        }
        self.rows += 1;
        if let Some(value) = row.first()
            && let Some(text) = value.text()
            && self
                .pattern
                .as_ref()
                .is_none_or(|pattern| pattern.matches(&text))
        {
            let counted = self.counts.entry(text.into_owned());
            counted.or_insert_with(|| (value.clone(), 0)).1 += 1;
        }
        Ok(ControlFlow::Continue(()))
    }
}
