//! The `[guard]` section: what reads like a query on this engine and is not one.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Pattern;

/// Each list adds to the inherited one.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Guard {
    /// Functions that touch files, other connections, settings, locks or statistics, that run SQL
    /// from a string, or that write. Calling one needs every permission.
    pub denied_functions: Words,
    /// Names that need every permission wherever they stand: table hints, special tables.
    pub denied_names: Words,
    /// Words that take a lock when they stand among a table's hints, and are names elsewhere.
    pub locking_hints: Words,
    /// The vendor's own functions. Calling one needs every permission, unless it is `allowed`, or
    /// the catalog shows a user's function of that name.
    pub system_functions: Words,
    /// The vendor's own packages, whose members are treated as `system_functions` are.
    pub system_packages: Words,
    /// Exceptions to the four lists above: a function, a package, or `package.member`.
    pub allowed: Words,
    /// Functions that a string can send to other tables, files or servers.
    pub denied_text: Vec<DeniedText>,
    /// Words by which a routine's definition escapes the read-only transaction. A statement that
    /// reaches such a routine needs every permission. It takes the chain `definitions`.
    pub escaping_words: Words,
    /// Functions that advance a sequence: denied, except in a statement that writes anyway.
    pub sequence_functions: Words,
    /// Functions that keep their argument in the session, where a later call can read it. `--mask`
    /// refuses them a masked column.
    pub session_functions: Words,
    /// Whether `value.function` is a call.
    pub dotted_calls: bool,
    /// First words of statements that only read, besides those of queries.
    pub read_statements: Words,
    /// Words that start a statement, for engines that need no semicolon before them.
    pub statement_words: Words,
    /// The same for statements whose first word can also be a column's name: several words each.
    pub statement_phrases: Vec<String>,
    /// Whether EXPLAIN without ANALYZE leaves a write unexecuted.
    pub explain_only_plans: bool,
    /// Pragmas that only read, whatever their argument.
    pub read_pragmas: Words,
    /// Pragmas that only read if they have no argument.
    pub setting_pragmas: Words,
    /// Functions in FROM that make rows from their arguments alone. Under `--mask` or `--tables`,
    /// others are refused.
    pub row_functions: Words,
    /// Schemas and tables of the catalog, which `--tables` hides whatever its patterns match.
    pub catalogs: Words,
    /// Those that hold values of other tables, such as statistics and logs. `--mask` refuses them.
    pub value_catalogs: Words,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeniedText {
    pub functions: Words,
    /// A statement that names one of the functions may have no string or bound value that matches.
    pub matches: Pattern,
    /// What such a string does, for the refusal.
    pub effect: String,
}

/// Names in any letter case, several to a string if need be. One `*` in a name stands for any text.
#[derive(Debug, Clone, Default, Deserialize, serde::Serialize, JsonSchema)]
#[serde(from = "Vec<String>")]
pub struct Words(Vec<String>);

impl From<Vec<String>> for Words {
    fn from(items: Vec<String>) -> Self {
        Self(
            items
                .iter()
                .flat_map(|item| item.split_whitespace())
                .map(str::to_lowercase)
                .collect(),
        )
    }
}

impl Words {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn extend(&mut self, items: &[String]) {
        self.0.extend(Self::from(items.to_vec()).0);
    }

    /// `word` is in lower case.
    pub fn has(&self, word: &str) -> bool {
        let first = word.as_bytes().first();
        self.0.iter().any(|pattern| {
            (pattern.as_bytes().first() == first || pattern.starts_with('*'))
                && match pattern.split_once('*') {
                    Some((start, end)) => word
                        .strip_prefix(start)
                        .is_some_and(|rest| rest.ends_with(end)),
                    None => pattern == word,
                }
        })
    }
}
