//! Tells a call of a vendor's own function or package from a user's name that only looks like one.

use std::collections::HashMap;

use super::super::facts::Facts;
use super::super::tokens::fold;
use super::verdict::Verdict;
use crate::model::{Result, TableName};

const UNKNOWN: &str = "a system function that is not known to only read";
/// Each costs a read of the catalog. Past this many, a name counts as the vendor's.
const MOST_LOOKUPS: usize = 64;

pub(super) struct SystemCalls<'a> {
    facts: &'a Facts<'a>,
    /// Whether each name that was looked up is a user's, by its qualifier and its own text.
    known: HashMap<(String, String), bool>,
}

impl<'a> SystemCalls<'a> {
    pub fn new(facts: &'a Facts<'a>) -> Self {
        Self {
            facts,
            known: HashMap::new(),
        }
    }

    fn member(&self, package: usize) -> String {
        let tokens = self.facts.tokens;
        format!("{}.{}", tokens.folded(package), tokens.folded(package + 2))
    }

    pub fn allows_member(&self, package: usize) -> bool {
        self.facts.profile.guard.allowed.has(&self.member(package))
    }

    /// A package's function needs no parentheses, so `a.b` alone may be a call.
    pub fn check_member(&mut self, package: usize, verdict: &mut Verdict) -> Result<()> {
        let is_no_call = self.facts.tokens.key(package + 2) == "*"
            || self.is_column(package)?
            || self.is_table(package)?;
        if !is_no_call && !self.is_users_routine(package)? {
            verdict.need_function(&self.member(package), UNKNOWN);
        }
        Ok(())
    }

    pub fn check_function(&mut self, at: usize, name: &str, verdict: &mut Verdict) -> Result<()> {
        // These words come before a table or a CTE and its list of columns.
        let start = self.facts.tokens.before(self.name_start(at));
        let after = self.facts.tokens.key(self.facts.tokens.skip(at + 1));
        let names_table = matches!(start, "into" | "table" | "references" | "view")
            || (start == "with" && after == "as");
        if !names_table && !self.is_users_routine(at)? {
            verdict.need_function(name, UNKNOWN);
        }
        Ok(())
    }

    fn name_start(&self, mut at: usize) -> usize {
        while self.facts.tokens.before(at) == "." && self.facts.tokens.is_name(at.wrapping_sub(2)) {
            at -= 2;
        }
        at
    }

    /// Whether it is `table.column`, with a column of one of the statement's tables.
    fn is_column(&self, qualifier: usize) -> Result<bool> {
        let (facts, tokens) = (self.facts, self.facts.tokens);
        if matches!(tokens.key(qualifier + 3), "(" | ".") && tokens.key(qualifier + 4) != "+" {
            return Ok(false);
        }
        let column = tokens.folded(qualifier + 2);
        for written in facts.tables.iter().take(MOST_LOOKUPS) {
            for table in facts.names.find_cached_tables(&written.name)? {
                let columns = &facts.names.table(&table)?.columns;
                if columns.iter().any(|own| fold(&own.name) == column) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Whether it is `schema.table`.
    fn is_table(&self, qualifier: usize) -> Result<bool> {
        let table = self.facts.table_at(&(qualifier..qualifier + 3)).name;
        Ok(!self.facts.names.find_cached_tables(&table)?.is_empty())
    }

    /// A name in another database, or after `::`, is never taken for a user's.
    fn is_users_routine(&mut self, at: usize) -> Result<bool> {
        let (tokens, start) = (self.facts.tokens, self.name_start(at));
        if at - start > 2 || matches!(tokens.before(start), "." | "::") {
            return Ok(false);
        }
        let schema = if start < at {
            tokens.unquoted(start).into_owned()
        } else {
            String::new()
        };
        let key = (schema, tokens.unquoted(at).into_owned());
        if let Some(is_users) = self.known.get(&key) {
            return Ok(*is_users);
        }
        let name = TableName::new(&key.0, &key.1);
        let is_users = self.known.len() < MOST_LOOKUPS && self.facts.names.has_routine(&name)?;
        self.known.insert(key, is_users);
        Ok(is_users)
    }
}
