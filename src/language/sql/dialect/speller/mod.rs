//! Writes a portable operation in the engine's spelling.

mod built_in;
pub mod dates;

use std::cell::{Cell, RefCell};

use indexmap::IndexSet;

use super::expression::{Sql, iso_moment, outside};
use super::value_type::Type;
use super::vocabulary::{IDIOMS, OPERATIONS};
use crate::language::sql::lexer::MAX_STATEMENT_BYTES;
use crate::language::sql::quoting::quote_text;
use crate::profile::Profile;
use crate::profile::dialect::Dialect;

/// A profile's templates can refer to each other in a circle.
const MAX_EXPANSION_DEPTH: usize = 40;
/// Bounds the time that one statement's translation takes.
pub const MAX_BYTES_WRITTEN: usize = 64 * MAX_STATEMENT_BYTES;

pub struct Speller<'a> {
    pub profile: &'a Profile,
    pub dialect: &'a Dialect,
    depth: Cell<usize>,
    written: Cell<usize>,
    /// The operations and format codes that it has taken from the profile.
    pub used: RefCell<IndexSet<String>>,
}

impl<'a> Speller<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        Self {
            profile,
            dialect: &profile.dialect,
            depth: Cell::new(0),
            written: Cell::new(0),
            used: RefCell::default(),
        }
    }

    /// Counts text that was written; `None` once there is too much.
    fn spend(&self, bytes: usize) -> Option<()> {
        self.written.set(self.written.get() + bytes);
        if bytes > MAX_STATEMENT_BYTES || self.is_over_budget() {
            return None;
        }
        Some(())
    }

    pub fn is_over_budget(&self) -> bool {
        self.written.get() > MAX_BYTES_WRITTEN
    }

    pub fn string(&self, value: &str) -> Sql {
        let text = quote_text(&self.profile.syntax, value);
        Sql {
            text,
            kind: Type::Text,
            atomic: true,
            constant: Some(value.to_owned()),
            date: None,
        }
    }

    /// `None` if the engine has no faithful form for it.
    pub fn apply(&self, operation: &str, arguments: &[Sql]) -> Option<Sql> {
        if self.depth.get() == MAX_EXPANSION_DEPTH {
            return None;
        }
        self.depth.set(self.depth.get() + 1);
        let result = self
            .built_in(operation, arguments)
            .unwrap_or_else(|| self.spelled(operation, arguments));
        self.depth.set(self.depth.get() - 1);
        result
    }

    fn spelled(&self, operation: &str, arguments: &[Sql]) -> Option<Sql> {
        let helper = IDIOMS.helpers.get(operation);
        let signature = helper
            .map(|(signature, _)| signature)
            .or_else(|| OPERATIONS.get(operation)?.first())?;
        let (takes, gives) = signature.split_once("->")?;
        let takes: Vec<_> = takes.split_whitespace().collect();
        let wanted = |position: usize| {
            takes
                .get(position)
                .or(takes.last())
                .copied()
                .unwrap_or("any")
        };
        let arguments = arguments
            .iter()
            .enumerate()
            .map(|(position, sql)| self.coerce(sql, wanted(position)));
        let arguments: Vec<_> = arguments.collect::<Option<_>>()?;
        let first = arguments.first().map_or(Type::Unknown, |sql| sql.kind);
        let template = match helper {
            Some((_, template)) => template,
            None => self.dialect.spell.get(operation)?.template(first.name())?,
        };
        let sql = self.fill(template, &arguments)?;
        if helper.is_none() {
            self.used.borrow_mut().insert(operation.to_owned());
        }
        Some(sql.of(match gives.trim() {
            "same" => first,
            kind => Type::named(kind),
        }))
    }

    pub fn coerce(&self, sql: &Sql, wanted: &str) -> Option<Sql> {
        let convert = |operation: &str| self.apply(operation, std::slice::from_ref(sql));
        match (wanted, sql.kind) {
            ("moment" | "date" | "timestamp", Type::Text | Type::Unknown) => {
                match sql.constant.as_deref().and_then(iso_moment) {
                    Some((text, Type::Date)) if wanted == "timestamp" => {
                        self.moment(&format!("{text} 00:00:00"))
                    }
                    Some((text, _)) => {
                        self.moment(if wanted == "date" { &text[..10] } else { &text })
                    }
                    None if wanted == "date" => convert("to_date"),
                    None if sql.kind == Type::Text && !self.dialect.text_dates => {
                        convert("to_timestamp")
                    }
                    None => Some(sql.clone()),
                }
            }
            ("date", Type::Timestamp) => {
                sql.date.as_deref().cloned().or_else(|| convert("to_date"))
            }
            ("timestamp", Type::Date) => Some(Sql {
                date: Some(Box::new(sql.clone())),
                ..convert("to_timestamp")?
            }),
            ("moment" | "date" | "timestamp", kind) if kind.is_number() => None,
            ("int", Type::Text) => sql.as_int().map(Sql::int).or_else(|| convert("to_int")),
            ("int", Type::Decimal | Type::Float) => convert("to_int"),
            ("filled", _) if sql.constant.is_some() => Some(sql.clone()),
            ("filled", _) => Some(Sql::new(
                format!("COALESCE({}, '')", self.coerce(sql, "text")?.text),
                Type::Text,
            )),
            ("text", kind)
                if !matches!(kind, Type::Text | Type::Unknown) && !self.dialect.loose_text =>
            {
                convert("to_text")
            }
            _ => Some(sql.clone()),
        }
    }

    /// The literal for a date or a timestamp in ISO form.
    pub fn moment(&self, text: &str) -> Option<Sql> {
        let (text, kind) = iso_moment(text)?;
        let operation = if kind == Type::Date {
            "date_literal"
        } else {
            "timestamp_literal"
        };
        Some(Sql {
            constant: None,
            atomic: true,
            ..self.apply(operation, &[self.string(&text)])?
        })
    }

    /// Fills a template. Its own string literals are left as they are.
    pub fn fill(&self, template: &str, arguments: &[Sql]) -> Option<Sql> {
        let template = template.trim();
        if let Some(value) = template
            .strip_prefix('\'')
            .and_then(|rest| rest.strip_suffix('\''))
            && !value.contains('\'')
        {
            return Some(self.string(value));
        }
        let (mut text, mut rest) = (String::new(), template);
        while let Some(at) = rest.find(['\'', '{', '@', '[']) {
            text.push_str(&rest[..at]);
            rest = &rest[at..];
            let (length, values, joint) = match rest.as_bytes()[0] {
                // A driver's escape, such as `{fn …}`, is text.
                b'{' if rest[1..].starts_with(|c: char| c == '*' || c.is_ascii_digit()) => {
                    let (blank, _) = rest[1..].split_once('}')?;
                    match blank.strip_prefix('*') {
                        Some(joint) => (
                            blank.len() + 2,
                            arguments.to_vec(),
                            if joint.is_empty() { ", " } else { joint },
                        ),
                        None => (
                            blank.len() + 2,
                            vec![arguments.get(blank.parse::<usize>().ok()?)?.clone()],
                            "",
                        ),
                    }
                }
                b'@' if rest[1..].starts_with(|c: char| c.is_ascii_lowercase()) => {
                    let (length, value) = self.nested(rest, arguments)?;
                    (length, vec![value], "")
                }
                b'[' if rest.starts_with("[[") => {
                    let (optional, after) = rest[2..].split_once("]]")?;
                    text.extend(
                        self.fill(optional, arguments)
                            .map(|part| format!(" {}", part.text)),
                    );
                    rest = after;
                    continue;
                }
                byte => {
                    let length = if byte == b'\'' {
                        rest[1..].find('\'')? + 2
                    } else {
                        1
                    };
                    text.push_str(&rest[..length]);
                    rest = &rest[length..];
                    continue;
                }
            };
            if length == template.len() && values.len() == 1 {
                return values.into_iter().next();
            }
            rest = &rest[length..];
            if let [value] = values.as_slice()
                && text.ends_with(" + ")
                && value.kind == Type::Int
                && value.as_int().is_some_and(|number| number < 0)
            {
                text.replace_range(text.len() - 2.., &format!("- {}", &value.text[1..]));
                continue;
            }
            let free = stands_free(&text, rest) && matches!(joint, "" | ", ");
            let values: Vec<_> = values
                .iter()
                .map(|sql| {
                    if free {
                        sql.text.clone()
                    } else {
                        sql.operand()
                    }
                })
                .collect();
            text.push_str(&values.join(joint));
        }
        text.push_str(rest);
        self.spend(text.len())?;
        let kind = match text.parse::<f64>() {
            Ok(_) if text.contains('.') => Type::Decimal,
            Ok(_) => Type::Int,
            Err(_) => Type::Unknown,
        };
        Some(Sql::new(text, kind))
    }

    /// The length and the value of the `@name(…)` that starts `text`.
    fn nested(&self, text: &str, arguments: &[Sql]) -> Option<(usize, Sql)> {
        let (open, close) = (
            text.find('(')?,
            outside(text).find(|(_, byte)| *byte == b')')?.0,
        );
        let inside = text.get(open + 1..close)?;
        let mut values = Vec::new();
        if inside == "{*}" {
            values = arguments.to_vec();
        } else if !inside.is_empty() {
            let mut start = 0;
            for end in outside(inside)
                .filter(|(_, byte)| *byte == b',')
                .map(|(at, _)| at)
                .chain([inside.len()])
            {
                values.push(self.fill(&inside[start..end], arguments)?);
                start = end + 1;
            }
        }
        Some((close + 1, self.apply(&text[1..open], &values)?))
    }
}

/// Whether a value between these two texts needs no parentheses.
fn stands_free(before: &str, after: &str) -> bool {
    let (before, after) = (before.trim_end(), after.trim_start());
    let opens = before.ends_with(['(', ','])
        || [" WHEN", " THEN", " ELSE", " FROM"]
            .iter()
            .any(|w| before.ends_with(w));
    opens
        && (after.starts_with([')', ','])
            || ["AS ", "WHEN ", "THEN ", "ELSE ", "END"]
                .iter()
                .any(|w| after.starts_with(w)))
}
