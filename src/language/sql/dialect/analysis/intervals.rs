//! Intervals, in each family's notation.

use super::super::expression::Sql;
use super::super::value_type::Type;
use super::super::vocabulary::IDIOMS;
use super::Analysis;
use crate::language::sql::tree::{Node, NodeKind};
use crate::language::sql::words::listed;

/// An amount and its unit.
pub type Step = (Sql, String);

pub struct Interval<'n> {
    /// The form of idioms.toml in which it is written.
    pub form: &'static str,
    pub terms: Vec<Term<'n>>,
}

/// `number` units, times `factor` if there is one.
pub struct Term<'n> {
    pub factor: Option<&'n Node>,
    pub number: Sql,
    pub unit: String,
}

pub const UNITS: [&str; 8] = [
    "year", "quarter", "month", "week", "day", "hour", "minute", "second",
];
pub const MAX_STEPS: usize = 8;

/// The type of a moment after these terms are added.
pub fn stepped(kind: Type, terms: &[Term<'_>]) -> Type {
    if terms
        .iter()
        .any(|term| UNITS[5..].contains(&term.unit.as_str()))
    {
        Type::Timestamp
    } else if kind.is_moment() {
        kind
    } else {
        Type::Unknown
    }
}

pub fn known_unit(written: &str) -> Option<String> {
    // Where a unit follows a number, `m` is a minute.
    Some(IDIOMS.unit("interval", if written == "m" { "minute" } else { written }))
        .filter(|unit| UNITS.contains(&unit.as_str()))
}

fn number(text: &str) -> Option<Sql> {
    let text = text.trim().trim_start_matches('+');
    let is_plain =
        text.parse::<f64>().is_ok() && text.bytes().all(|byte| b"0123456789.-".contains(&byte));
    match text.parse() {
        Ok(whole) => Some(Sql::int(whole)),
        Err(_) if is_plain => Some(Sql::new(text, Type::Decimal)),
        Err(_) => None,
    }
}

/// `7 days`, `1 year 2 months`, `1 month - 1 day`, `02:30:00` or `3 days ago`.
pub fn read_steps(text: &str) -> Option<Vec<Step>> {
    let text = text.trim().trim_start_matches('@').to_lowercase();
    let (text, is_past) = match text.strip_suffix(" ago") {
        Some(rest) => (rest, true),
        None => (text.as_str(), false),
    };
    let (mut steps, mut words) = (Vec::new(), text.split_whitespace());
    while let Some(word) = words.next() {
        let word = if matches!(word, "+" | "-") {
            format!("{word}{}", words.next()?)
        } else {
            word.to_owned()
        };
        if word.contains(':') && !word.starts_with('-') {
            for (amount, unit) in word.split(':').zip(&UNITS[5..]) {
                steps.push((number(amount)?, (*unit).to_owned()));
            }
            continue;
        }
        let (amount, unit) = word.split_at(word.find(char::is_alphabetic).unwrap_or(word.len()));
        steps.push((
            number(amount)?,
            known_unit(if unit.is_empty() { words.next()? } else { unit })?,
        ));
    }
    // Years and months are one step, so that a month's end is met only once.
    if let [(years, first), (months, second), ..] = steps.as_slice()
        && (first.as_str(), second.as_str()) == ("year", "month")
    {
        let total = years
            .as_int()?
            .checked_mul(12)?
            .checked_add(months.as_int()?)?;
        steps.splice(..2, [(Sql::int(total), "month".to_owned())]);
    }
    if steps.is_empty() || steps.len() > MAX_STEPS {
        return None;
    }
    if is_past {
        for (amount, _) in &mut steps {
            *amount = match amount.text.strip_prefix('-') {
                Some(positive) => number(positive)?,
                None => number(&format!("-{}", amount.text))?,
            };
        }
    }
    Some(steps)
}

impl Analysis<'_> {
    pub fn interval<'n>(&self, node: &'n Node) -> Option<Interval<'n>> {
        let (node, tokens) = (node.unwrapped(), self.tokens);
        let operator = tokens.key(node.head.start);
        let (form, terms) = match (node.kind, node.children.as_slice()) {
            (NodeKind::Interval, [amount]) if node.head.is_empty() => {
                ("interval-text", self.written_terms(amount)?)
            }
            (NodeKind::Interval, [amount])
                if !node.head.clone().any(|at| tokens.key(at) == "to") =>
            {
                let is_quoted = self.parameter(amount).is_none() && self.constant(amount).is_some();
                let is_standard =
                    is_quoted && listed("year month day hour minute second", operator);
                let form = if is_standard {
                    "interval-standard"
                } else {
                    "interval-number"
                };
                (form, vec![self.term(amount, operator)?])
            }
            (NodeKind::Cast, [value, kind]) if self.key(kind) == "interval" => {
                match value.unwrapped().children.as_slice() {
                    // `(n || ' days')::interval`
                    [amount, unit] if tokens.key(value.unwrapped().head.start) == "||" => {
                        if !self.type_of(amount).is_number() {
                            return None;
                        }
                        (
                            "interval-text",
                            vec![self.term(amount, &self.constant(unit)?)?],
                        )
                    }
                    _ => ("interval-text", self.written_terms(value)?),
                }
            }
            (NodeKind::Call, [amount, unit])
                if listed("numtodsinterval numtoyminterval", operator) =>
            {
                (
                    "interval-function",
                    vec![self.term(amount, &self.constant(unit)?)?],
                )
            }
            (NodeKind::Infix, [left, right]) if operator == "*" => {
                return self
                    .product(left, right)
                    .or_else(|| self.product(right, left));
            }
            _ => return None,
        };
        Some(Interval { form, terms })
    }

    fn written_terms<'n>(&self, text: &Node) -> Option<Vec<Term<'n>>> {
        let steps = read_steps(&self.constant(text)?)?.into_iter();
        Some(
            steps
                .map(|(number, unit)| Term {
                    factor: None,
                    number,
                    unit,
                })
                .collect(),
        )
    }

    fn term<'n>(&self, amount: &'n Node, unit: &str) -> Option<Term<'n>> {
        let unit = known_unit(unit)?;
        let written = match self.constant(amount) {
            Some(text) => Some(number(&text)?),
            None => number(self.tokens.slice(amount.span.clone())),
        };
        Some(match written {
            Some(number) => Term {
                factor: None,
                number,
                unit,
            },
            None => Term {
                factor: Some(amount),
                number: Sql::int(1),
                unit,
            },
        })
    }

    /// `factor * INTERVAL '1' DAY`.
    fn product<'n>(&self, factor: &'n Node, interval: &'n Node) -> Option<Interval<'n>> {
        if !matches!(
            interval.unwrapped().kind,
            NodeKind::Interval | NodeKind::Cast
        ) {
            return None;
        }
        let mut interval = self.interval(interval)?;
        for term in &mut interval.terms {
            if term.factor.is_some() || term.number.as_int().is_none() {
                return None;
            }
            term.factor = Some(factor);
        }
        if interval.form == "interval-standard" {
            interval.form = "interval-product";
        }
        Some(interval)
    }

    /// The ends of `later - earlier` or `AGE(later, earlier)`, and whether it is an age.
    pub fn elapsed_between<'n>(
        &self,
        node: &'n Node,
    ) -> Option<(&'n Node, Option<&'n Node>, bool)> {
        let node = node.unwrapped();
        match (
            node.kind,
            self.tokens.key(node.head.start),
            node.children.as_slice(),
        ) {
            (NodeKind::Call, "age", [earlier]) => Some((earlier, None, true)),
            (NodeKind::Call, "age", [later, earlier]) => Some((earlier, Some(later), true)),
            (NodeKind::Infix, "-", [later, earlier]) if self.moment_type(earlier).is_moment() => {
                Some((earlier, Some(later), false))
            }
            _ => None,
        }
    }
}
