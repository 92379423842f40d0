//! Counts a column's values in anydb, for types that the database can neither compare nor sort.

use std::ops::ControlFlow;

use indexmap::IndexMap;

use crate::bridge::RowSink;
use crate::model::{Column, Result, Value};

/// Counting stops here, so that memory stays small whatever the column holds.
const MOST_DISTINCT: usize = 2_000;

#[derive(Default)]
pub(super) struct DistinctValues {
    /// By the value's text.
    counts: IndexMap<String, (Value, i64)>,
    pub rows: usize,
    pub is_cut: bool,
}

impl DistinctValues {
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
        {
            let counted = self.counts.entry(text.into_owned());
            counted.or_insert_with(|| (value.clone(), 0)).1 += 1;
        }
        Ok(ControlFlow::Continue(()))
    }
}
