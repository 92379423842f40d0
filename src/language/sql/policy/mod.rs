//! The operator's `--mask` and `--tables`, and what they mean for one statement.

mod masks;
mod scope;
#[cfg(test)]
mod tests;

use glob::Pattern;

pub use masks::MaskPlan;

use super::guard::Verdict;
use super::lineage::{self, table_name};
use super::tokens::{Kind, Tokens, fold};
use super::tree::{Node, Part};
use crate::language::{Effect, Names};
use crate::model::{Error, Result, TableName};
use crate::profile::Profile;

#[derive(Debug, Clone, Default)]
pub struct Policy {
    masks: Vec<(TablePattern, Pattern)>,
    tables: Vec<TablePattern>,
}

/// A part that is left out matches anything.
#[derive(Debug, Clone)]
struct TablePattern {
    schema: Option<Pattern>,
    table: Option<Pattern>,
}

impl TablePattern {
    fn new(mut parts: Vec<Pattern>) -> Self {
        Self {
            table: parts.pop(),
            schema: parts.pop(),
        }
    }

    fn matches_name(&self, name: &str) -> bool {
        self.table
            .as_ref()
            .is_none_or(|pattern| pattern.matches(&fold(name)))
    }

    /// Without SQL, `a.b` may also be a name with a dot in it, or the field `b` of the collection `a`.
    fn may_mean(&self, table: &TableName) -> bool {
        let is_split =
            |(head, tail): (&str, &str)| self.matches_schema(head) && self.matches_name(tail);
        (self.matches_name(&table.name) && self.matches_schema(&table.schema))
            || (self.schema.is_some()
                && (self.matches_schema(&table.name)
                    || table.name.split_once('.').is_some_and(is_split)))
    }

    fn matches_schema(&self, schema: &str) -> bool {
        self.schema
            .as_ref()
            .is_none_or(|pattern| pattern.matches(&fold(schema)))
    }
}

fn parts(flag: &str, text: &str, most: usize, form: &str) -> Result<Vec<Pattern>> {
    let wrong = |cause: &str| {
        Error::setup(format!(
            "{flag} {text:?} {cause}. Write {form}; * and ? are wildcards."
        ))
    };
    let parts: Vec<_> = text
        .split('.')
        .map(|part| part.trim().trim_matches(['"', '`']))
        .collect();
    if parts.len() > most || parts.contains(&"") {
        return Err(wrong("has an empty part, or too many"));
    }
    parts
        .into_iter()
        .map(|part| {
            Pattern::new(&fold(part))
                .map_err(|error| wrong(&format!("is no pattern ({})", error.msg)))
        })
        .collect()
}

impl Policy {
    /// `masks` are `COLUMN`, `TABLE.COLUMN` or `SCHEMA.TABLE.COLUMN`; `tables` are `TABLE` or
    /// `SCHEMA.TABLE`. Each part is a glob, in any letter case.
    pub fn new(masks: &[String], tables: &[String]) -> Result<Self> {
        let mut policy = Self::default();
        for mask in masks {
            let mut parts = parts(
                "--mask",
                mask,
                3,
                "COLUMN, TABLE.COLUMN or SCHEMA.TABLE.COLUMN",
            )?;
            policy
                .masks
                .extend(parts.pop().map(|column| (TablePattern::new(parts), column)));
        }
        for table in tables {
            policy.tables.push(TablePattern::new(parts(
                "--tables",
                table,
                2,
                "TABLE or SCHEMA.TABLE",
            )?));
        }
        Ok(policy)
    }

    pub fn allows_table(&self, table: &TableName) -> bool {
        let allows = |pattern: &TablePattern| {
            pattern.matches_name(&table.name) && pattern.matches_schema(&table.schema)
        };
        self.tables.is_empty() || self.tables.iter().any(allows)
    }

    /// On an engine without schemas, a mask's schema is ignored.
    pub fn masks_column(&self, table: &TableName, column: &str) -> bool {
        self.masks.iter().any(|(pattern, name)| {
            name.matches(&fold(column))
                && pattern.matches_name(&table.name)
                && (table.schema.is_empty() || pattern.matches_schema(&table.schema))
        })
    }

    pub fn limits_tables(&self) -> bool {
        !self.tables.is_empty()
    }

    pub fn is_open(&self) -> bool {
        self.masks.is_empty() && self.tables.is_empty()
    }

    /// Refuses a statement that could get round the policy; else says what to mask in its result.
    pub(super) fn apply(&self, statement: &Statement<'_>, verdict: &Verdict) -> Result<MaskPlan> {
        let Statement {
            tokens,
            profile,
            names,
            ..
        } = *statement;
        if self.is_open()
            || matches!(
                verdict.effect,
                Effect::Begin | Effect::Commit | Effect::Rollback | Effect::Savepoint
            )
        {
            return Ok(MaskPlan::default());
        }
        if verdict.opaque {
            return Err(self.cannot_tell(
                "what this statement reads",
                "Use plain SELECT, INSERT, UPDATE or DELETE",
            ));
        }
        let tree = statement.tree.filter(|tree| !tree.holds(Part::Opaque));
        let defines = matches!(
            tokens.key(0),
            "create" | "alter" | "drop" | "rename" | "comment" | "truncate"
        );
        if tree.is_none()
            && !defines
            && let Some(checked) = scope::check_description(self, statement)
        {
            return checked.map(|()| MaskPlan::default());
        }
        let Some(tree) = tree.filter(|_| !defines) else {
            scope::check_unread(self, statement, defines)?;
            return masks::check_unread(self, statement).map(|()| MaskPlan::default());
        };
        self.check_functions(statement, tree)?;
        let lineage = lineage::trace(tokens, tree, &profile.syntax, names)?;
        scope::check(self, statement, tree, &lineage)?;
        masks::plan(self, statement, tree, &lineage)
    }

    fn check_functions(&self, statement: &Statement<'_>, tree: &Node) -> Result<()> {
        let mut unknown = None;
        tree.walk(&mut |node| {
            let name = || statement.tokens.folded(node.mark.end - 1);
            if node.part == Part::TableFunction
                && !statement.profile.guard.row_functions.has(&name())
            {
                unknown = Some(name());
            }
            true
        });
        unknown.map_or(Ok(()), |name| {
            Err(self.cannot_tell(
                &format!("what the table function {name} reads"),
                "Query tables instead",
            ))
        })
    }

    fn cannot_tell(&self, what: &str, advice: &str) -> Error {
        let flag = if self.tables.is_empty() {
            "--mask"
        } else {
            "--tables"
        };
        Error::refused(format!(
            "Refused: anydb cannot tell {what}, and this source is limited by {flag}. {advice}."
        ))
    }
}

/// The statement to be sent, and what it takes to read it.
#[derive(Clone, Copy)]
pub struct Statement<'a> {
    pub tokens: &'a Tokens<'a>,
    pub tree: Option<&'a Node>,
    pub profile: &'a Profile,
    pub names: &'a dyn Names,
}

impl Statement<'_> {
    /// Every name that could be a table's, for when there is no tree to say which are.
    fn possible_tables(&self) -> Vec<TableName> {
        let (tokens, syntax) = (self.tokens, &self.profile.syntax);
        let is_name = |at: usize| {
            tokens.is_name(at) || (tokens.kind(at) == Kind::Text && syntax.strings_as_names)
        };
        let mut all = Vec::new();
        for at in (0..tokens.len()).filter(|at| is_name(*at)) {
            all.push(table_name(tokens, &(at..at + 1), syntax));
            if tokens.before(at) == "." && is_name(at.wrapping_sub(2)) {
                all.push(table_name(tokens, &(at - 2..at + 1), syntax));
            }
        }
        all.sort();
        all.dedup();
        all
    }

    /// The names that the statement gives to common tables.
    fn common_tables(&self, tree: &Node) -> Vec<TableName> {
        let mut found = Vec::new();
        tree.walk(&mut |node| {
            found.extend(
                (node.part == Part::Common)
                    .then(|| table_name(self.tokens, &node.mark, &self.profile.syntax)),
            );
            true
        });
        found
    }
}
