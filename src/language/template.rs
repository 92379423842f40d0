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

/// How long a setting holds.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Scope {
    Transaction,
    Session,
}

impl Runnable {
    /// As `from_template`, for a setting, which may also have `{local}` and `{zone}`.
    pub(crate) fn from_setting(
        sql: &ProfileSql,
        syntax: &Syntax,
        blanks: Blanks<'_>,
        scope: Scope,
        zone: Option<&str>,
    ) -> Option<Self> {
        let local = match scope {
            Scope::Transaction => "LOCAL",
            Scope::Session => "",
        };
        let words = [
            ("local", Some(local.to_owned())),
            ("zone", zone.map(|zone| quote_text(syntax, zone))),
        ];
        Self::filled(sql, syntax, blanks, &words)
    }

    /// As `from_query_template`, for a chain that is not about tables. `{names}` becomes a list of
    /// string literals, and `{named}` becomes nothing; neither has a value if `names` is empty.
    pub(crate) fn from_named_template(
        sql: &ProfileSql,
        syntax: &Syntax,
        blanks: Blanks<'_>,
        names: &[String],
    ) -> Option<Self> {
        let literals = names.iter().map(|name| quote_text(syntax, name));
        let list = literals.reduce(|list, literal| list + ", " + &literal);
        let named = list.as_ref().map(|_| String::new());
        let query = Self::filled(sql, syntax, blanks, &[("names", list), ("named", named)])?;
        Some(Self::new(query.text().into(), query.params().into(), true))
    }

    /// This statement behind a profile's settings, in one text. Each setting ends its line, so
    /// that a comment in it cannot reach the next.
    pub(crate) fn after(&self, settings: &[Self]) -> Self {
        let (mut text, mut params) = (String::new(), Vec::new());
        for setting in settings {
            text.extend([setting.text(), "\n;"]);
            params.extend_from_slice(setting.params());
        }
        params.extend_from_slice(self.params());
        Self::new(text + self.text(), params, self.reads_only())
    }

    /// A profile's statement that has no blanks.
    pub fn from_profile(sql: &ProfileSql) -> Self {
        Self::new(sql.as_str().to_owned(), Vec::new(), false)
    }

    /// `None` if a blank outside `[[ ]]` has no value. `[[ ]]` parts with such a blank are dropped.
    pub fn from_template(sql: &ProfileSql, syntax: &Syntax, blanks: Blanks<'_>) -> Option<Self> {
        Self::filled(sql, syntax, blanks, &[])
    }

    fn filled(
        sql: &ProfileSql,
        syntax: &Syntax,
        blanks: Blanks<'_>,
        words: &Words<'_>,
    ) -> Option<Self> {
        let (mut text, mut params) = (String::new(), Vec::new());
        for (position, piece) in sql.as_str().split("[[").enumerate() {
            let (optional, required) = match piece.split_once("]]") {
                Some(parts) if position > 0 => parts,
                _ => ("", piece),
            };
            for (filled, bound) in [
                fill(optional, syntax, blanks, words).unwrap_or_default(),
                fill(required, syntax, blanks, words)?,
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

/// Further blanks, each with the SQL that fills it if there is any.
type Words<'a> = [(&'a str, Option<String>)];

fn fill(
    template: &str,
    syntax: &Syntax,
    blanks: Blanks<'_>,
    words: &Words<'_>,
) -> Option<(String, Vec<Value>)> {
    let mut pieces = template.split('{');
    let (mut text, mut params) = (pieces.next().unwrap_or_default().to_owned(), Vec::new());
    for piece in pieces {
        let (blank, rest) = piece.split_once('}').unwrap_or(("", piece));
        let (subject, form) = blank.split_once(':').unwrap_or((blank, ""));
        if let Some((_, word)) = words.iter().find(|(name, _)| *name == blank) {
            text.extend([word.as_deref()?, rest]);
            continue;
        }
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
