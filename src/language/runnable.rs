//! The only form of a statement that a bridge runs.

use crate::model::Value;

/// Made by the guard, or from a profile's own SQL: no other module can build one.
#[derive(Debug, Clone)]
pub struct Runnable {
    text: String,
    params: Vec<Value>,
    reads_only: bool,
}

impl Runnable {
    pub(in crate::language) fn new(text: String, params: Vec<Value>, reads_only: bool) -> Self {
        Self {
            text,
            params,
            reads_only,
        }
    }

    /// Has one `?` marker for each of `params`, in order. With no parameters it goes to the driver
    /// as a plain statement, not a prepared one.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn params(&self) -> &[Value] {
        &self.params
    }

    /// If false, the statement must run to its end, however few of its rows are wanted.
    pub fn reads_only(&self) -> bool {
        self.reads_only
    }
}
