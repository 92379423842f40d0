//! Writes a portable operation in the engine's spelling.

use std::cell::Cell;

use super::super::lexer::LARGEST_STATEMENT;
use super::super::quoting::quote_text;
use super::formats;
use super::types::Type;
use super::vocabulary::{IDIOMS, OPERATIONS};
use crate::profile::Profile;
use crate::profile::dialect::Dialect;

/// A profile's templates can refer to each other in a circle.
const DEEPEST_EXPANSION: usize = 40;
const MOST_COMPARED: usize = 8;
const MOST_PARTS: i64 = 5;
/// Templates repeat their arguments, so nested calls can double the text at each level.
const MOST_BYTES: usize = 64 * LARGEST_STATEMENT;

/// An expression in the engine's dialect.
#[derive(Debug, Clone, Default)]
pub struct Sql {
    pub text: String,
    pub kind: Type,
    /// Whether it can stand beside an operator without parentheses.
    pub atomic: bool,
    /// The value of a string literal or a text parameter.
    pub constant: Option<String>,
    /// For a date that was made a timestamp, the date.
    pub date: Option<Box<Sql>>,
}

impl Sql {
    pub fn new(text: impl Into<String>, kind: Type) -> Self {
        let text = text.into();
        Self {
            atomic: is_atomic(&text),
            text,
            kind,
            ..Self::default()
        }
    }

    pub fn int(number: i64) -> Self {
        Self::new(number.to_string(), Type::Int)
    }

    pub fn as_int(&self) -> Option<i64> {
        self.constant
            .as_ref()
            .unwrap_or(&self.text)
            .trim()
            .parse()
            .ok()
    }

    #[must_use]
    pub fn of(self, kind: Type) -> Self {
        Self { kind, ..self }
    }

    pub fn operand(&self) -> String {
        if self.atomic {
            self.text.clone()
        } else {
            format!("({})", self.text)
        }
    }

    pub fn times(&self, factor: i64) -> Self {
        match self.as_int().and_then(|number| number.checked_mul(factor)) {
            Some(product) => Self::int(product),
            None if factor == 1 => self.clone(),
            None if factor == -1 => Self::new(format!("-{}", self.operand()), self.kind),
            None => Self::new(
                format!("{} * {}", self.operand(), Self::int(factor).operand()),
                self.kind,
            ),
        }
    }
}

/// The bytes that stand outside quotes and parentheses, the outermost of which count as outside.
fn outside(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let (mut depth, mut quote) = (0, None);
    text.bytes().enumerate().filter(move |(_, byte)| {
        match (quote, *byte) {
            (Some(open), byte) => quote = quote.filter(|_| byte != open),
            (None, b'\'' | b'"' | b'`') => quote = Some(*byte),
            (None, b'(') => {
                depth += 1;
                return depth == 1;
            }
            (None, b')') => {
                depth -= 1;
                return depth == 0;
            }
            _ => return depth == 0,
        }
        false
    })
}

/// Tests texts for NULL where `''` is NULL too, so it leaves out those written to give `''`.
fn any_null(texts: &[Sql]) -> Sql {
    let is_filled = |sql: &Sql| {
        let text = sql
            .text
            .split_whitespace()
            .collect::<String>()
            .to_uppercase();
        let (opens, closes) = (text.trim_start_matches('('), text.trim_end_matches(')'));
        sql.constant.is_some()
            || (["COALESCE(", "NVL(", "IFNULL(", "ISNULL("]
                .iter()
                .any(|call| opens.starts_with(call))
                && closes.ends_with(",''"))
            || (opens.starts_with("CASE")
                && (text.contains("THEN''ELSE") || closes.ends_with("ELSE''END")))
    };
    let tests: Vec<_> = texts
        .iter()
        .filter(|sql| !is_filled(sql))
        .map(|sql| sql.operand() + " IS NULL")
        .collect();
    Sql::new(
        if tests.is_empty() {
            "1 = 0".into()
        } else {
            tests.join(" OR ")
        },
        Type::Unknown,
    )
}

/// The value that stands in this order to all the others; NULL if any is. It needs no subquery, which an
/// aggregate may not hold.
fn extreme(values: &[Sql], order: &str) -> Option<Sql> {
    let values: Vec<_> = values.iter().map(Sql::operand).collect();
    let branch = |(position, value): (usize, &String)| {
        let others = values
            .iter()
            .enumerate()
            .filter(|(other, _)| *other != position);
        let tests: Vec<_> = others
            .map(|(_, other)| format!("{value} {order} {other}"))
            .collect();
        format!("WHEN {} THEN {value} ", tests.join(" AND "))
    };
    (2..=MOST_COMPARED).contains(&values.len()).then(|| {
        Sql::new(
            format!(
                "CASE {}END",
                values.iter().enumerate().map(branch).collect::<String>()
            ),
            Type::Unknown,
        )
    })
}

fn is_atomic(text: &str) -> bool {
    // A backslash or a comment could hide a quote from this simple reading.
    !text.contains('\\')
        && !text.contains("--")
        && !text.contains("/*")
        && outside(text).all(|(_, byte)| {
            byte.is_ascii_alphanumeric() || b"_.()\0".contains(&byte) || byte > 127
        })
}

pub struct Speller<'a> {
    pub profile: &'a Profile,
    pub dialect: &'a Dialect,
    depth: Cell<usize>,
    written: Cell<usize>,
}

impl<'a> Speller<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        Self {
            profile,
            dialect: &profile.dialect,
            depth: Cell::new(0),
            written: Cell::new(0),
        }
    }

    /// Counts text that was written; `None` once there is too much.
    pub fn spend(&self, bytes: usize) -> Option<()> {
        self.written.set(self.written.get() + bytes);
        (bytes <= LARGEST_STATEMENT && self.written.get() <= MOST_BYTES).then_some(())
    }

    pub fn is_spent(&self) -> bool {
        self.written.get() > MOST_BYTES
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
        if self.depth.get() == DEEPEST_EXPANSION {
            return None;
        }
        self.depth.set(self.depth.get() + 1);
        let result = self
            .built_in(operation, arguments)
            .unwrap_or_else(|| self.spelled(operation, arguments));
        self.depth.set(self.depth.get() - 1);
        result
    }

    /// What templates need and cannot say. The outer `None` is for any other name.
    fn built_in(&self, operation: &str, arguments: &[Sql]) -> Option<Option<Sql>> {
        let first = arguments.first()?;
        let constant = first.constant.as_deref();
        let only_if = |holds: bool| holds.then(|| first.clone());
        Some(match (operation, arguments.get(1)) {
            ("times", Some(factor)) => factor.as_int().map(|factor| first.times(factor)),
            ("positive", _) => only_if(first.as_int().is_none_or(|number| number > 0)),
            // Engines differ on whether several characters are a set or a sequence.
            ("one_character", _) => only_if(constant.is_some_and(|text| text.chars().count() == 1)),
            // They differ on how a replacement refers to a group.
            ("plain_text", _) => only_if(constant.is_some_and(|text| !text.contains(['\\', '$']))),
            ("small", _) if first.as_int().is_some() => Some(first.clone()),
            ("small", _) => Some(Sql::new(
                format!("CAST({} AS INTEGER)", first.text),
                Type::Int,
            )),
            ("nth_part", Some(separator)) => self.nth_part(first, separator, arguments.get(2)?),
            ("day_zero", _) if first.as_int() == Some(0) => Some(self.string("1900-01-01")),
            ("day_zero", _) => only_if(first.kind != Type::Int),
            ("like", Some(model)) if model.kind.is_moment() => {
                self.coerce(first, model.kind.name())
            }
            ("like", _) => Some(first.clone()),
            ("any_null", _) => Some(any_null(arguments)),
            ("greatest_by_case", _) => extreme(arguments, ">="),
            ("least_by_case", _) => extreme(arguments, "<="),
            ("format", _) => constant
                .and_then(|codes| formats::spell(self, &formats::read(codes, formats::MYSQL)?)),
            ("formatted", Some(codes)) => {
                let pieces = codes
                    .constant
                    .as_ref()
                    .and_then(|codes| formats::read(codes, formats::MYSQL));
                pieces.and_then(|pieces| formats::format(self, first, &pieces))
            }
            _ => return None,
        })
    }

    /// Cuts off one part after another, so the part's number must be known and small.
    fn nth_part(&self, text: &Sql, separator: &Sql, number: &Sql) -> Option<Sql> {
        let mut rest = text.clone();
        for _ in 1..number
            .as_int()
            .filter(|number| (1..=MOST_PARTS).contains(number))?
        {
            rest = self.apply("after_first", &[rest, separator.clone()])?;
        }
        self.apply("before_first", &[rest, separator.clone()])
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
        Some(
            self.fill(template, &arguments)?
                .of(if gives.trim() == "same" {
                    first
                } else {
                    Type::named(gives.trim())
                }),
        )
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

/// A date or a timestamp without a zone, in the form that every engine reads.
pub fn iso_moment(text: &str) -> Option<(String, Type)> {
    let plain = text
        .bytes()
        .all(|byte| byte.is_ascii_digit() || b"-:. T".contains(&byte));
    if !plain || text.get(4..5) != Some("-") || text.matches('-').count() != 2 {
        return None;
    }
    let moment: jiff::civil::DateTime = text.parse().ok()?;
    Some(match text.len() {
        10 => (text.to_owned(), Type::Date),
        _ => (moment.to_string().replace('T', " "), Type::Timestamp),
    })
}
