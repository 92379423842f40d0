//! What the operator knows about tables and columns that lack comments.

use indexmap::IndexMap;
use serde::Deserialize;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TableNote {
    pub description: Option<String>,
    pub synonyms: Vec<String>,
    pub columns: IndexMap<String, Note>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Note {
    /// The dictionary that gives the column's codes their labels.
    pub dictionary: Option<String>,
    pub description: Option<String>,
    pub synonyms: Vec<String>,
}

impl TableNote {
    pub fn column(&self, name: &str) -> Option<&Note> {
        self.columns
            .iter()
            .find(|(written, _)| written.trim().eq_ignore_ascii_case(name))
            .map(|(_, note)| note)
    }
}
