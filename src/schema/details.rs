//! What a table's columns and indexes do not show by their names and types: the `details` chain.

use sqlparser::dialect::SQLiteDialect;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::record::Record;
use crate::model::{Table, TableName};

/// One row of the chain. `docs/profiles.md` lists the kinds.
pub(super) struct Detail {
    kind: String,
    /// The column or index that it is about, if any.
    subject: String,
    text: String,
}

impl Detail {
    pub fn read(_: &TableName, record: &Record<'_>) -> Option<Self> {
        Some(Self {
            kind: record.string("kind")?.to_lowercase(),
            subject: record.string("subject").unwrap_or_default(),
            text: record.exact_text("detail").unwrap_or_default().into_owned(),
        })
    }

    fn new(kind: &str, subject: &str, text: String) -> Self {
        Self {
            kind: kind.into(),
            subject: subject.into(),
            text,
        }
    }

    pub fn add_to(self, table: &mut Table) {
        let mut columns = table.columns.iter_mut();
        let column = columns.find(|column| column.name == self.subject);
        match (self.kind.as_str(), column) {
            ("label", Some(column)) => column.enum_labels.push(self.text),
            ("domain", Some(column)) => column.base_type = Some(self.text),
            ("identity", Some(column)) => column.identity = Some(self.text.to_lowercase()),
            ("generated", Some(column)) => {
                // Catalogs give the expression as a default, which an INSERT could override.
                column.default_value = None;
                column.generated = Some(self.text);
            }
            ("unreadable", Some(column)) => column.is_unreadable = true,
            ("check", Some(column)) => column.checks.push(self.text),
            ("check", None) => table.checks.push(self.text),
            ("partition-key", _) => table.partition_key = Some(self.text),
            ("predicate", _) => {
                let mut indexes = table.indexes.iter_mut();
                if let Some(index) = indexes.find(|index| index.name == self.subject) {
                    index.predicate = Some(self.text);
                }
            }
            ("definition", _) => match in_definition(&self.subject, &self.text) {
                Some(details) => details.into_iter().for_each(|detail| detail.add_to(table)),
                None => table.warnings.push(format!(
                    "The definition of {} could not be read.",
                    self.subject
                )),
            },
            _ => {}
        }
    }
}

/// The details in a CREATE TABLE or CREATE INDEX, for an engine that keeps only that text.
fn in_definition(name: &str, text: &str) -> Option<Vec<Detail>> {
    let mut tokenizer = Tokenizer::new(&SQLiteDialect {}, text).with_unescape(false);
    let tokens = tokenizer.tokenize().ok()?;
    let written = |tokens: &[Token]| {
        tokens
            .iter()
            .map(Token::to_string)
            .collect::<String>()
            .trim()
            .to_owned()
    };
    let mut details = Vec::new();
    // The first word of the definition at hand, and the keyword and start of an open expression.
    let (mut column, mut previous, mut open) = (None, Keyword::NoKeyword, (Keyword::NoKeyword, 0));
    let mut depth = 0_usize;
    for (position, token) in tokens.iter().enumerate() {
        match token {
            Token::Whitespace(_) => continue,
            Token::LParen => {
                depth += 1;
                if depth == 2 {
                    open = (previous, position + 1);
                }
            }
            Token::RParen => {
                let expression = || written(&tokens[open.1..position]);
                match (depth, open.0) {
                    (2, Keyword::CHECK) => details.push(Detail::new("check", "", expression())),
                    (2, Keyword::AS) => details.push(Detail::new(
                        "generated",
                        column.unwrap_or_default(),
                        expression(),
                    )),
                    _ => {}
                }
                depth = depth.checked_sub(1)?;
            }
            Token::Comma if depth == 1 => column = None,
            Token::Word(word) if depth == 0 && word.keyword == Keyword::WHERE => {
                details.push(Detail::new(
                    "predicate",
                    name,
                    written(&tokens[position + 1..]),
                ));
                break;
            }
            Token::Word(word) if depth == 1 && word.keyword == Keyword::AUTOINCREMENT => {
                details.push(Detail::new(
                    "identity",
                    column.unwrap_or_default(),
                    "by default".into(),
                ));
            }
            Token::Word(word) if depth == 1 => column = column.or(Some(word.value.as_str())),
            _ => {}
        }
        previous = match token {
            Token::Word(word) => word.keyword,
            _ => Keyword::NoKeyword,
        };
    }
    Some(details)
}
