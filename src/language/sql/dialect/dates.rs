//! Intervals, arithmetic on dates, and SQLite's modifiers.

use super::super::tree::{Node, Part};
use super::super::words::listed;
use super::formats;
use super::rewriter::Rewriter;
use super::spell::Sql;
use super::types::Type;
use super::vocabulary::IDIOMS;
use crate::profile::dialect::Family;

/// An amount and its unit.
pub type Step = (Sql, String);

const UNITS: [&str; 8] = [
    "year", "quarter", "month", "week", "day", "hour", "minute", "second",
];
const MOST_STEPS: usize = 8;

/// The type of a moment after these steps.
pub fn stepped(kind: Type, steps: &[Step]) -> Type {
    match kind {
        _ if steps
            .iter()
            .any(|(_, unit)| UNITS[5..].contains(&unit.as_str())) =>
        {
            Type::Timestamp
        }
        Type::Date | Type::Timestamp => kind,
        _ => Type::Unknown,
    }
}

fn known_unit(written: &str) -> Option<String> {
    // Where a unit follows a number, `m` is a minute.
    Some(IDIOMS.unit("interval", if written == "m" { "minute" } else { written }))
        .filter(|unit| UNITS.contains(&unit.as_str()))
}

fn number(text: &str) -> Option<Sql> {
    let text = text.trim().trim_start_matches('+');
    let is_plain =
        text.parse::<f64>().is_ok() && text.bytes().all(|byte| b"0123456789.-".contains(&byte));
    text.parse()
        .ok()
        .map(Sql::int)
        .or_else(|| is_plain.then(|| Sql::new(text, Type::Decimal)))
}

/// `7 days`, `1 year 2 months`, `1 month - 1 day` or `02:30:00`.
fn read_steps(text: &str) -> Option<Vec<Step>> {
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
    (1..=MOST_STEPS).contains(&steps.len()).then_some(steps)
}

impl Rewriter<'_> {
    /// The form in which an interval is written, and its steps.
    pub fn interval(&self, node: &Node) -> Option<(&'static str, Vec<Step>)> {
        let (node, tokens) = (node.bare(), self.tokens);
        let operator = tokens.key(node.mark.start);
        match (node.part, node.children.as_slice()) {
            (Part::Interval, [amount]) if node.mark.is_empty() => {
                Some(("interval-text", read_steps(&self.constant(amount)?)?))
            }
            (Part::Interval, [amount]) if !node.mark.clone().any(|at| tokens.key(at) == "to") => {
                let quoted = self
                    .parameter(amount)
                    .is_none()
                    .then(|| self.constant(amount))
                    .flatten();
                let is_standard =
                    quoted.is_some() && listed("year month day hour minute second", operator);
                let amount = self
                    .constant(amount)
                    .map_or_else(|| Some(self.sql(amount)), |text| number(&text))?;
                Some((
                    if is_standard {
                        "interval-standard"
                    } else {
                        "interval-number"
                    },
                    vec![(amount, known_unit(operator)?)],
                ))
            }
            (Part::Cast, [value, kind]) if self.key(kind) == "interval" => {
                // `(n || ' days')::interval`
                let steps = match value.bare().children.as_slice() {
                    [amount, unit] if tokens.key(value.bare().mark.start) == "||" => {
                        let amount =
                            Some(self.sql(amount)).filter(|amount| amount.kind.is_number())?;
                        vec![(amount, known_unit(&self.constant(unit)?)?)]
                    }
                    _ => read_steps(&self.constant(value)?)?,
                };
                Some(("interval-text", steps))
            }
            (Part::Call, [amount, unit]) if listed("numtodsinterval numtoyminterval", operator) => {
                Some((
                    "interval-function",
                    vec![(self.sql(amount), known_unit(&self.constant(unit)?)?)],
                ))
            }
            (Part::Infix, [left, right]) if operator == "*" => {
                let is_interval =
                    |node: &&Node| matches!(node.bare().part, Part::Interval | Part::Cast);
                let (factor, (form, steps)) =
                    [(left, right), (right, left)]
                        .into_iter()
                        .find_map(|(factor, other)| {
                            Some((factor, self.interval(Some(other).filter(is_interval)?)?))
                        })?;
                let factor = self.sql(factor);
                let steps = steps
                    .into_iter()
                    .map(|(amount, unit)| Some((factor.times(amount.as_int()?), unit)));
                Some((
                    if form == "interval-standard" {
                        "interval-product"
                    } else {
                        form
                    },
                    steps.collect::<Option<_>>()?,
                ))
            }
            _ => None,
        }
    }

    pub fn step(&self, mut moment: Sql, steps: &[Step], sign: i64) -> Option<Sql> {
        for (amount, unit) in steps {
            let seconds = [("day", 86_400), ("week", 604_800)]
                .into_iter()
                .find(|(name, _)| name == unit);
            let is_fraction = amount.kind != Type::Int && amount.text.parse::<f64>().is_ok();
            moment = match seconds.filter(|_| is_fraction) {
                Some((_, seconds)) => self
                    .speller
                    .apply("add_seconds", &[moment, amount.times(sign * seconds)]),
                None if is_fraction && UNITS[..3].contains(&unit.as_str()) => None,
                None => self
                    .speller
                    .apply(&format!("add_{unit}s"), &[moment, amount.times(sign)]),
            }?;
        }
        Some(moment)
    }

    /// `+` and `-` with a date on one side.
    pub fn date_arithmetic(&mut self, left: &Node, right: &Node, sign: i64) -> Option<Sql> {
        let on_left = || {
            (sign == 1)
                .then(|| self.interval(left))
                .flatten()
                .map(|interval| (right, interval))
        };
        if let Some((moment, (form, steps))) = self
            .interval(right)
            .map(|interval| (left, interval))
            .or_else(on_left)
        {
            let is_text =
                self.constant(moment).is_some() && self.thorough && form != "interval-number";
            if self.takes(form) && !is_text {
                return None;
            }
            let is_moment = self.interval(moment).is_none() && self.type_of(moment) != Type::Time;
            let rewrite = is_moment
                .then(|| self.step(self.sql(moment), &steps, sign))
                .flatten();
            return self.or_stuck("interval", rewrite);
        }
        let forms = [
            "date-plus-number",
            "date-minus-date",
            "timestamp-difference",
        ];
        // What holds a difference may spell it itself.
        let is_measured =
            self.parent()
                .is_some_and(|holder| match (holder.part, holder.children.as_slice()) {
                    (Part::Infix, [_, other]) => {
                        self.is_condition(holder) && self.interval(other).is_some()
                    }
                    (part, _) => {
                        part == Part::Call && listed("extract date_part", self.key(holder))
                    }
                });
        if (forms.iter().all(|form| self.allows(form))
            && !self.lacks("timestamp-plus-number")
            && !self.thorough)
            || (is_measured && self.moment_type(right).is_moment())
        {
            return None;
        }
        let (left, right) = if sign == 1 && self.type_of(right).is_moment() {
            (right, left)
        } else {
            (left, right)
        };
        let in_days =
            self.habit("difference-in-days") == Some(true) && self.dialect.family != Family::Oracle;
        let (left, right) = if in_days && sign < 0 {
            (self.uncast(left), self.uncast(right))
        } else {
            (left, right)
        };
        let kinds = (self.moment_type(left), self.moment_type(right));
        if !(self.type_of(left).is_moment() || self.type_of(right).is_moment()) {
            return None;
        }
        let operands = [self.sql(left), self.sql(right)];
        match kinds {
            (Type::Date, Type::Date) if sign < 0 => (!self.takes("date-minus-date"))
                .then(|| self.speller.fill("@days_between({1}, {0})", &operands))?,
            (_, other) if other.is_moment() && sign < 0 => {
                if in_days {
                    let days = self
                        .speller
                        .fill("@to_float(@seconds_between({1}, {0})) / 86400", &operands)?;
                    return Some(days.of(Type::Float));
                }
                if !self.allows("timestamp-difference") {
                    self.warn(
                        "This database subtracts timestamps as if they were numbers. Use TIMESTAMPDIFF(unit, a, b).",
                    );
                }
                None
            }
            // `CURDATE() + 0` is how MySQL makes a number of a date.
            (_, amount) if !amount.is_number() || operands[1].as_int() == Some(0) => None,
            (Type::Date, Type::Int)
                if self.takes("date-plus-number") && operands[0].kind == Type::Date =>
            {
                None
            }
            (Type::Date, Type::Int) => self.step(
                operands[0].clone(),
                &[(operands[1].clone(), "day".into())],
                sign,
            ),
            _ if self.takes("timestamp-plus-number") => None,
            (_, Type::Int) if !right.holds(Part::Infix) => self.step(
                operands[0].clone(),
                &[(operands[1].clone(), "day".into())],
                sign,
            ),
            _ => {
                // `1 / 24` alone would lose digits.
                let seconds = match (
                    right.bare().children.as_slice(),
                    self.tokens.key(right.bare().mark.start),
                ) {
                    ([top, bottom], "/") => self.speller.apply(
                        "divide",
                        &[self.sql(top).times(sign * 86_400), self.sql(bottom)],
                    )?,
                    _ => operands[1].times(sign * 86_400),
                };
                let seconds = self.speller.apply("to_int", &[seconds.of(Type::Decimal)])?;
                self.speller
                    .apply("add_seconds", &[operands[0].clone(), seconds])
            }
        }
    }

    /// The timestamp inside `CAST(… AS DATE)`, which in Oracle keeps its time of day.
    fn uncast<'n>(&self, node: &'n Node) -> &'n Node {
        match (
            self.tokens.key(node.bare().mark.start),
            node.bare().arguments(),
        ) {
            ("cast", [value, kind])
                if self.key(kind) == "date" && self.type_of(value) == Type::Timestamp =>
            {
                value
            }
            _ => node,
        }
    }

    /// The ends of `later - earlier` or `AGE(later, earlier)`, and whether it is an age.
    pub fn elapsed_between<'n>(
        &self,
        node: &'n Node,
    ) -> Option<(&'n Node, Option<&'n Node>, bool)> {
        let node = node.bare();
        match (
            node.part,
            self.tokens.key(node.mark.start),
            node.children.as_slice(),
        ) {
            (Part::Call, "age", [earlier]) => Some((earlier, None, true)),
            (Part::Call, "age", [later, earlier]) => Some((earlier, Some(later), true)),
            (Part::Infix, "-", [later, earlier]) if self.moment_type(earlier).is_moment() => {
                Some((earlier, Some(later), false))
            }
            _ => None,
        }
    }

    /// A part of the time between two moments.
    pub fn elapsed(&self, unit: &str, between: &Node) -> Option<Sql> {
        let (earlier, later, is_age) = self.elapsed_between(between)?;
        let later = later.map_or_else(
            || self.speller.apply("today", &[]),
            |later| Some(self.sql(later)),
        )?;
        let template = match (unit, is_age) {
            ("year", true) => "@whole_years({0}, {1})",
            ("month", true) => "@mod(@whole_months({0}, {1}), 12)",
            ("epoch", false) => "@seconds_between({0}, {1})",
            ("day", false) => "@whole_days({0}, {1})",
            ("hour", false) => "@mod(@whole_hours({0}, {1}), 24)",
            ("minute", false) => "@mod(@whole_minutes({0}, {1}), 60)",
            _ => return None,
        };
        self.speller.fill(template, &[self.sql(earlier), later])
    }

    /// `'-' || n || ' days'`, as a step and its sign.
    fn computed_modifier(&self, node: &Node) -> Option<(Step, i64)> {
        fn sides<'n>(this: &Rewriter<'_>, node: &'n Node) -> Option<(&'n Node, &'n Node)> {
            let [left, right] = node.bare().children.as_slice() else {
                return None;
            };
            (this.tokens.key(node.bare().mark.start) == "||").then_some((left, right))
        }
        let (signed, unit) = sides(self, node)?;
        let (sign, amount) = match sides(self, signed) {
            Some((sign, amount)) => (format!("{}1", self.constant(sign)?).parse().ok()?, amount),
            None => (1, signed),
        };
        let unit =
            known_unit(&self.constant(unit)?).filter(|unit| UNITS[4..].contains(&unit.as_str()))?;
        let amount = self
            .speller
            .coerce(&self.sql(amount), "int")
            .filter(|_| self.number_type(amount) == Type::Int)?;
        matches!(sign, 1 | -1).then_some(((amount, unit), sign))
    }

    /// SQLite's date functions: a moment, then modifiers.
    pub fn modified(&self, call: &Node) -> Option<Sql> {
        let (speller, name) = (&self.speller, self.key(call));
        let nodes = call
            .arguments()
            .get(usize::from(name == "strftime")..)
            .filter(|nodes| nodes.len() <= MOST_STEPS)?;
        let mut moment = match nodes.first().map(|node| self.sql(node)) {
            Some(given)
                if !given
                    .constant
                    .as_ref()
                    .is_some_and(|text| text.eq_ignore_ascii_case("now")) =>
            {
                given
            }
            _ => speller.apply("now", &[])?,
        };
        let mut at_month_start = false;
        for node in nodes.iter().skip(1) {
            let Some(modifier) = self.constant(node).map(|text| text.trim().to_lowercase()) else {
                let (step, sign) = self.computed_modifier(node)?;
                (moment, at_month_start) = (self.step(moment, &[step], sign)?, false);
                continue;
            };
            moment = match modifier.split_whitespace().collect::<Vec<_>>().as_slice() {
                // The session's clock is the local one already.
                ["localtime"] => continue,
                ["unixepoch"] => {
                    speller.fill("@add_seconds('1970-01-01 00:00:00', {0})", &[moment])?
                }
                ["start", "of", unit] => speller.apply(&format!("start_of_{unit}"), &[moment])?,
                ["weekday", day] => {
                    let template = "@add_days({0}, @mod(@integer({1} + 7 - @weekday({0})), 7))";
                    speller.fill(template, &[moment, Sql::int(day.parse().ok()?)])?
                }
                _ => match read_steps(&modifier)?.as_slice() {
                    [(amount, unit)] if matches!(unit.as_str(), "month" | "year") => {
                        let months =
                            Sql::int(amount.as_int()?).times(if unit == "year" { 12 } else { 1 });
                        moment = speller.apply(
                            if at_month_start {
                                "add_months"
                            } else {
                                "add_spilling_months"
                            },
                            &[moment, months],
                        )?;
                        continue;
                    }
                    steps => self.step(moment, steps, 1)?,
                },
            };
            at_month_start = matches!(modifier.as_str(), "start of month" | "start of year");
        }
        match name {
            "strftime" => formats::format(
                speller,
                &moment,
                &formats::read(&self.constant(&call.children[0])?, formats::SQLITE)?,
            ),
            "date" => speller.coerce(&moment, "date"),
            "datetime" => speller.coerce(&moment, "timestamp"),
            "time" => speller.apply("to_time", &[moment]),
            "julianday" => speller.apply("julian_day", &[moment]),
            _ => speller.apply("epoch", &[moment]),
        }
    }
}
