//! A table's name as a statement writes it.

use std::ops::Range;

use super::quoting::{across_quotes, stored_name};
use super::tokens::{TokenKind, Tokens, fold};
use super::words::listed;
use crate::language::Names;
use crate::model::TableName;
use crate::profile::syntax::Syntax;

/// Each part is folded as the engine folds it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct TableReference {
    /// The parts before the schema, unless they name the connection's own database.
    pub other_database: Option<String>,
    pub name: TableName,
}

impl TableReference {
    pub fn read(
        tokens: &Tokens<'_>,
        span: &Range<usize>,
        syntax: &Syntax,
        names: &dyn Names,
    ) -> Self {
        let mut parts: Vec<_> = span
            .clone()
            .step_by(2)
            .map(|at| identifier(tokens, at, syntax))
            .collect();
        let table = parts.pop().unwrap_or_default();
        let schema = parts.pop().unwrap_or_default();
        let database = parts.join(".");
        let is_local = parts.is_empty() || names.current_database() == Some(database.as_str());
        Self {
            other_database: if is_local { None } else { Some(database) },
            name: TableName::new(schema, table),
        }
    }

    /// The name, with another database's name kept before its schema.
    pub fn qualified(&self) -> TableName {
        match &self.other_database {
            Some(database) => {
                TableName::new(format!("{database}.{}", self.name.schema), &self.name.name)
            }
            None => self.name.clone(),
        }
    }

    /// Whether it is named like an engine's one-row table, which catalogs do not always list.
    pub fn is_dual(&self) -> bool {
        self.other_database.is_none()
            && listed("dual sysdummy1 rdb$database", &fold(&self.name.name))
    }
}

/// The name at this token, as the engine stores it.
pub fn identifier(tokens: &Tokens<'_>, at: usize, syntax: &Syntax) -> String {
    match tokens.kind(at) {
        TokenKind::Word => stored_name(syntax, tokens.text(at)),
        _ => across_quotes(syntax, &tokens.unquoted(at)),
    }
}
