//! The operations that templates need and cannot express themselves.

use super::super::expression::Sql;
use super::super::value_type::Type;
use super::super::{date_codes, json_path, regexps};
use super::{Speller, dates};
use crate::profile::dialect::Booleans;

const MAX_COMPARED: usize = 8;
const MAX_PARTS: i64 = 5;

impl Speller<'_> {
    /// The outer `None` means that the operation is not built in.
    pub(super) fn built_in(&self, operation: &str, arguments: &[Sql]) -> Option<Option<Sql>> {
        let first = arguments.first()?;
        let constant = first.constant.as_deref();
        let only_if = |holds: bool| if holds { Some(first.clone()) } else { None };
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
            ("untyped", _) => Some(first.clone().of(Type::Unknown)),
            ("holds", _) if self.dialect.booleans == Booleans::Absent => Some(Sql::new(
                format!("{} = 1", first.operand()),
                Type::Condition,
            )),
            ("holds", _) => Some(first.clone()),
            ("json_keys", _) => constant
                .and_then(json_path::read)
                .map(|steps| self.string(&json_path::as_array(&steps))),
            ("like_pattern", _) => constant
                .and_then(regexps::glob_as_like)
                .map(|pattern| self.string(&pattern)),
            ("byte_pattern", _) => constant
                .and_then(regexps::for_bytes)
                .map(|pattern| self.string(&pattern)),
            ("any_null", _) => Some(any_null(arguments)),
            ("greatest_by_case", _) => extreme(arguments, ">="),
            ("least_by_case", _) => extreme(arguments, "<="),
            ("format", _) => constant
                .and_then(|codes| dates::spell(self, &date_codes::read(codes, date_codes::MYSQL)?)),
            ("formatted", Some(codes)) => {
                let pieces = codes
                    .constant
                    .as_ref()
                    .and_then(|codes| date_codes::read(codes, date_codes::MYSQL));
                pieces.and_then(|pieces| dates::format(self, first, &pieces))
            }
            _ => return None,
        })
    }

    /// Cuts off one part after another, so the part's number must be known and small.
    fn nth_part(&self, text: &Sql, separator: &Sql, number: &Sql) -> Option<Sql> {
        let mut rest = text.clone();
        for _ in 1..number
            .as_int()
            .filter(|number| (1..=MAX_PARTS).contains(number))?
        {
            rest = self.apply("after_first", &[rest, separator.clone()])?;
        }
        self.apply("before_first", &[rest, separator.clone()])
    }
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

/// The value that stands in this order to all the others; NULL if any is. It needs no subquery,
/// which an aggregate may not hold.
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
    if !(2..=MAX_COMPARED).contains(&values.len()) {
        return None;
    }
    let branches: String = values.iter().enumerate().map(branch).collect();
    Some(Sql::new(format!("CASE {branches}END"), Type::Unknown))
}
