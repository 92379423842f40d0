//! Fills the blanks in a profile's own SQL.

use super::Runnable;
use super::sql::{quote_name, quote_text};
use crate::model::Value;
use crate::profile::ProfileSql;
use crate::profile::syntax::Syntax;

/// The values for a template's `{blanks}`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Blanks<'a> {
    pub schema: Option<&'a str>,
    pub table: Option<&'a str>,
    pub numbers: &'a [(&'a str, u64)],
}

impl Runnable {
    /// A profile's statement that has no blanks.
    pub fn from_profile(sql: &ProfileSql) -> Self {
        Self::new(sql.as_str().to_owned(), Vec::new(), false)
    }

    /// `None` if a blank outside `[[ ]]` has no value. `[[ ]]` parts with such a blank are dropped.
    pub fn from_template(sql: &ProfileSql, syntax: &Syntax, blanks: Blanks<'_>) -> Option<Self> {
        let (mut text, mut params) = (String::new(), Vec::new());
        for (position, piece) in sql.as_str().split("[[").enumerate() {
            let (optional, required) = piece
                .split_once("]]")
                .filter(|_| position > 0)
                .unwrap_or(("", piece));
            for (filled, bound) in [
                fill(optional, syntax, blanks).unwrap_or_default(),
                fill(required, syntax, blanks)?,
            ] {
                text.push_str(&filled);
                params.extend(bound);
            }
        }
        Some(Self::new(text.trim().to_owned(), params, false))
    }

    /// As `from_template`, for SQL that gives one result and changes nothing.
    pub fn from_query_template(
        sql: &ProfileSql,
        syntax: &Syntax,
        blanks: Blanks<'_>,
    ) -> Option<Self> {
        Self::from_template(sql, syntax, blanks)
            .map(|query| Self::new(query.text().into(), query.params().into(), true))
    }
}

fn fill(template: &str, syntax: &Syntax, blanks: Blanks<'_>) -> Option<(String, Vec<Value>)> {
    let mut pieces = template.split('{');
    let (mut text, mut params) = (pieces.next().unwrap_or_default().to_owned(), Vec::new());
    for piece in pieces {
        let (blank, rest) = piece.split_once('}').unwrap_or(("", piece));
        let (subject, form) = blank.split_once(':').unwrap_or((blank, ""));
        let number = blanks.numbers.iter().find(|(name, _)| *name == blank);
        let filled = match (subject, number) {
            (_, Some((_, number))) => number.to_string(),
            ("name", _) => match blanks.schema.filter(|schema| !schema.is_empty()) {
                Some(schema) => format!(
                    "{}.{}",
                    quote_name(syntax, schema),
                    quote_name(syntax, blanks.table?)
                ),
                None => quote_name(syntax, blanks.table?),
            },
            ("schema" | "table", _) => {
                let value = if subject == "schema" {
                    blanks.schema
                } else {
                    blanks.table
                }?;
                match form {
                    "id" => quote_name(syntax, value),
                    "text" => quote_text(syntax, value),
                    _ => {
                        params.push(Value::Text(value.to_owned()));
                        "?".to_owned()
                    }
                }
            }
            _ => {
                text.push('{');
                text.push_str(piece);
                continue;
            }
        };
        text.push_str(&filled);
        text.push_str(rest);
    }
    Some((text, params))
}
