//! The configured sources and the tools that they give rise to, as one value that is swapped whole.

use std::sync::Arc;

use super::{Tool, built_in, saved_query};
use crate::model::{Error, Result};
use crate::source::{Source, nearest};

const PRESETS: [(&str, &[&str]); 2] = [
    (
        "minimal",
        &["search_schema", "get_table_info", "execute_query"],
    ),
    (
        "voice",
        &[
            "search_schema",
            "get_table_info",
            "execute_query",
            "query_metric",
        ],
    ),
];
const EVERY_TOOL: [&str; 2] = ["all", "default"];

pub(crate) struct Inventory {
    pub sources: Vec<Arc<Source>>,
    pub tools: Vec<Arc<dyn Tool>>,
}

impl Inventory {
    /// `wanted` is `--tools`.
    pub fn new(sources: Vec<Arc<Source>>, wanted: &[String]) -> Result<Self> {
        let mut tools = built_in();
        tools.extend(saved_query::tools(&sources, &tools)?);
        if !wanted.is_empty() {
            let mut names = Vec::new();
            for word in wanted {
                names.extend(named_by(&word.to_lowercase(), &tools)?);
            }
            tools.retain(|tool| names.contains(&tool.name().to_lowercase()));
        }
        Ok(Self { sources, tools })
    }

    pub fn has_source(&self, name: &str) -> bool {
        let mut names = self.sources.iter().map(|source| &source.settings.name);
        names.any(|known| known.eq_ignore_ascii_case(name.trim()))
    }
}

/// The tools that one word of `--tools` names, singly or as a preset.
fn named_by(word: &str, tools: &[Arc<dyn Tool>]) -> Result<Vec<String>> {
    let names = || tools.iter().map(|tool| tool.name());
    if let Some((_, members)) = PRESETS.iter().find(|(preset, _)| *preset == word) {
        return Ok(members.iter().map(|name| (*name).to_owned()).collect());
    }
    if EVERY_TOOL.contains(&word) {
        return Ok(names().map(str::to_lowercase).collect());
    }
    if names().any(|name| name.eq_ignore_ascii_case(word)) {
        return Ok(vec![word.to_owned()]);
    }
    let mut known = nearest(word, names().map(|name| (name, name)));
    if known.is_empty() {
        known = names().collect();
    }
    Err(Error::setup(format!(
        "--tools: there is no tool or preset {word:?}. Try {}, or a preset: minimal, voice, all.",
        known.join(", ")
    )))
}
