//! The `[dialect]` section: what the engine takes as written, and how it spells each portable
//! operation.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::guard::Words;

/// `docs/dialect.md` lists the idioms, operations and format fields that these keys name.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Dialect {
    /// The engine's typical spellings in a line or two, for `execute_query`'s description.
    pub hint: String,
    /// The family whose idioms the engine takes as written.
    pub family: Family,
    /// Other idioms that it takes. `name:family` picks one of several meanings. Adds to the
    /// inherited list.
    pub also: Words,
    /// Idioms that it rejects or reads in another sense, whatever its family. Adds to the inherited
    /// list.
    pub lacks: Words,
    /// For an engine whose idioms are not all known: only those in `lacks` are rewritten at once,
    /// the others after the engine has rejected the statement.
    pub try_first: bool,
    /// The answer of the probe `own_functions`: functions that the database's users have defined,
    /// which get a try.
    #[serde(skip)]
    pub own_functions: Words,
    pub paging: Paging,
    /// The row count that means "all", where OFFSET cannot stand without LIMIT.
    pub no_limit: String,
    /// The one-row table, where SELECT needs a FROM.
    pub dual: String,
    pub booleans: Booleans,
    /// Whether string functions take numbers and dates without a cast.
    pub loose_text: bool,
    /// Whether dates are stored and compared as text.
    pub text_dates: bool,
    /// The most bytes in a column's alias.
    pub longest_name: usize,
    /// How a date format sets text apart from codes.
    pub format_style: FormatStyle,
    /// The code for each field of a date format. A field with none is computed.
    pub formats: IndexMap<String, String>,
    /// A template for each operation; an empty one means that it has no faithful form. `{0}` is an
    /// argument, `{*, }` all of them with what joins them, `@name(…)` another operation, and a part
    /// in `[[ ]]` is dropped if its argument is absent. Of a list of templates, anydb uses the first
    /// that gives the right answers on the server.
    #[serde(deserialize_with = "first_of_each")]
    #[schemars(with = "IndexMap<String, Candidates>")]
    pub spell: IndexMap<String, Spelling>,
    /// The whole list, for each operation that has several spellings.
    #[serde(skip)]
    pub candidates: IndexMap<String, Vec<Spelling>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "a template, a table of templates by type, or a list of those"
)]
pub(super) enum Candidates {
    One(Spelling),
    Several(Vec<Spelling>),
}

fn first_of_each<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<IndexMap<String, Spelling>, D::Error> {
    let first = |candidates| match candidates {
        Candidates::One(spelling) => Some(spelling),
        Candidates::Several(list) => list.into_iter().next(),
    };
    let all = IndexMap::<String, Candidates>::deserialize(deserializer)?;
    let none = || Spelling::Always(String::new());
    Ok(all
        .into_iter()
        .map(|(operation, candidates)| (operation, first(candidates).unwrap_or_else(none)))
        .collect())
}

/// The lists among a merged profile's spellings.
pub(super) fn candidate_lists(profile: &toml::Table) -> IndexMap<String, Vec<Spelling>> {
    let spell = profile
        .get("dialect")
        .and_then(|dialect| dialect.get("spell")?.as_table());
    let mut lists = IndexMap::new();
    for (operation, value) in spell.into_iter().flatten() {
        if value.is_array()
            && let Ok(Candidates::Several(list)) = value.clone().try_into()
            && list.len() > 1
        {
            lists.insert(operation.clone(), list);
        }
    }
    lists
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Family {
    #[default]
    Standard,
    Mysql,
    Postgres,
    Oracle,
    Tsql,
    Sqlite,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Paging {
    /// `OFFSET m ROWS FETCH FIRST n ROWS ONLY`.
    #[default]
    Fetch,
    /// `LIMIT n OFFSET m`.
    Limit,
    /// `LIMIT m, n`.
    LimitComma,
    /// `SELECT TOP n`; with an offset, `ORDER BY … OFFSET … FETCH`.
    Top,
    /// `SELECT SKIP m FIRST n`.
    SkipFirst,
    /// An outer query that tests `ROWNUM`. An offset needs a name for each column.
    Rownum,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Booleans {
    /// A type of their own, which does not mix with numbers.
    #[default]
    Strict,
    /// The numbers 1 and 0.
    Numbers,
    /// A condition is no value, and a value no condition.
    Absent,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FormatStyle {
    /// Codes start with `%`.
    #[default]
    Percent,
    /// Text stands in double quotes.
    DoubleQuotes,
    /// Text stands in single quotes.
    SingleQuotes,
    /// A backslash precedes each character of text.
    Backslashes,
}

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Spelling {
    Always(String),
    /// By the first argument's type: `date`, `timestamp`, `int`, `decimal`, `float`, `text`, `bool`
    /// or `other`.
    ByType(IndexMap<String, String>),
}

impl Spelling {
    pub fn template(&self, first_type: &str) -> Option<&str> {
        let template = match self {
            Self::Always(template) => template,
            Self::ByType(templates) => templates
                .get(first_type)
                .or_else(|| templates.get("other"))?,
        };
        (!template.is_empty()).then_some(template)
    }
}
