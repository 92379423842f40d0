//! Comparisons whose two sides the engine would not take as alike.

use super::super::tree::{Node, Part};
use super::super::words::listed;
use super::rewriter::Rewriter;
use super::spell::{Sql, iso_moment};
use super::types::Type;
use crate::profile::dialect::Booleans;

impl<'a> Rewriter<'a> {
    /// Makes the operands of a comparison alike, where the engine would not.
    pub fn comparison(&mut self, node: &'a Node) -> Option<Sql> {
        let (left, right) = (&node.children[0], &node.children[1]);
        if let Some(test) = self.with_array(node).or_else(|| self.with_interval(node)) {
            return Some(test);
        }
        let listed_values = self.tokens.key(node.mark.end - 1) == "in";
        let others = if listed_values {
            &right.children
        } else {
            &node.children[1..]
        };
        let operands = || {
            std::iter::once(left)
                .chain(others)
                .filter(|operand| operand.part != Part::Query)
        };
        if self.digits_with_numbers(left, others) || self.stored_text_with_dates(node, others) {
            return None;
        }
        let is_date_text = |this: &Self, node: &Node| {
            this.constant(node)
                .is_some_and(|text| iso_moment(&text).is_some())
        };
        let needs_literals =
            !self.allows("text-as-date") && operands().any(|node| is_date_text(self, node));
        if !self.thorough && !needs_literals {
            return None;
        }
        let kinds: Vec<_> = operands().map(|operand| self.kind(operand)).collect();
        let changed = operands().any(|operand| self.is_changed(operand));
        let timed = operands().zip(&kinds).any(|(operand, kind)| {
            *kind == Type::Timestamp
                || self.constant(operand).is_some() && self.moment_type(operand) == Type::Timestamp
        });
        let (any_moment, any_truth) = (
            kinds.iter().any(|kind| kind.is_moment()),
            kinds.iter().any(|kind| kind.is_truth()),
        );
        let (any_number, strict) = (
            kinds.iter().any(|kind| kind.is_number()),
            self.dialect.booleans == Booleans::Strict,
        );
        let is_text_column = kinds.first() == Some(&Type::Text) && self.constant(left).is_none();
        for operand in operands() {
            let (sql, speller) = (self.sql(operand), &self.speller);
            let fitted = match (sql.kind, sql.as_int()) {
                (Type::Int, Some(flag @ (0 | 1))) if any_truth && strict => {
                    speller.apply(if flag == 1 { "true" } else { "false" }, &[])
                }
                (Type::Bool, _) if any_number && strict && operand.part == Part::Literal => {
                    Some(Sql::int(i64::from(self.key(operand) == "true")))
                }
                (Type::Int, Some(number)) if is_text_column && strict => {
                    Some(speller.string(&number.to_string()))
                }
                // Text is compared letter by letter, so a date and a timestamp need one form.
                (Type::Date, _) if !self.has("mixed-moments") && changed && timed => {
                    speller.coerce(&sql, "timestamp")
                }
                (Type::Text | Type::Unknown, _)
                    if self.dialect.text_dates && changed && timed && any_moment =>
                {
                    match sql.constant {
                        Some(_) => speller.coerce(&sql, "timestamp"),
                        None => speller.apply("to_timestamp", &[sql]),
                    }
                }
                (Type::Text, _)
                    if any_moment
                        && is_date_text(self, operand)
                        && (needs_literals || self.parameter(operand).is_some()) =>
                {
                    speller.coerce(&sql, "moment")
                }
                // SQLite's date functions give text, which is compared with other text.
                (Type::Text, _)
                    if any_moment
                        && changed
                        && sql.constant.is_none()
                        && !self.dialect.loose_text =>
                {
                    speller.coerce(&sql, "moment")
                }
                _ => None,
            };
            if let Some(fitted) = fitted {
                self.replace_operand(operand, fitted);
            }
        }
        None
    }

    /// `= ANY(ARRAY[…])` and `<> ALL(ARRAY[…])`.
    fn with_array(&mut self, node: &Node) -> Option<Sql> {
        let (left, right) = (&node.children[0], &node.children[1]);
        let test = match (self.tokens.key(node.mark.start), self.key(right)) {
            ("=", "any") => "IN",
            ("<>" | "!=", "all") => "NOT IN",
            _ => return None,
        };
        let [array] = right.children.as_slice() else {
            return None;
        };
        if self.key(array) != "array" || self.takes("any-array") {
            return None;
        }
        // Where brackets quote a name, the list is one token.
        let list = self.text(array.span.start + 1..array.span.end);
        let items = list
            .strip_prefix('[')?
            .strip_suffix(']')
            .filter(|items| !items.trim().is_empty())?;
        Some(Sql::new(
            format!("{} {test} ({items})", self.sql(left).operand()),
            Type::Condition,
        ))
    }

    /// `later - earlier > INTERVAL '2 hours'`. Months are left out: they have no one length.
    fn with_interval(&mut self, node: &Node) -> Option<Sql> {
        let [left, right] = node.children.as_slice() else {
            return None;
        };
        let (operator, (form, steps)) = (self.tokens.key(node.mark.start), self.interval(right)?);
        let (earlier, Some(later), false) = self.elapsed_between(left)? else {
            return None;
        };
        if !listed("= <> != < > <= >=", operator)
            || (self.takes(form) && self.allows("timestamp-difference"))
        {
            return None;
        }
        let moment = |node: &Node| self.speller.coerce(&self.sql(node), "timestamp");
        let test = || {
            steps
                .iter()
                .all(|(_, unit)| !listed("year quarter month", unit))
                .then_some(())?;
            let ends = [moment(later)?, self.step(moment(earlier)?, &steps, 1)?];
            self.speller
                .fill(&format!("@condition({{0}} {operator} {{1}})"), &ends)
        };
        let test = test();
        self.or_stuck("interval", test)
    }

    /// `DATE_FORMAT(d, '%m') = 2`, which holds for '02' where the engine converts freely.
    fn digits_with_numbers(&mut self, left: &Node, others: &[Node]) -> bool {
        let is_number = |other: &Node| other.part != Part::Query && self.type_of(other).is_number();
        if !self.gives_digits(left) || !others.iter().all(is_number) {
            return false;
        }
        if self.thorough {
            if let Some(number) = self.speller.apply("to_int", &[self.sql(left)]) {
                self.replace_operand(left, number);
            }
        } else if self.dialect.text_dates {
            self.warn("A formatted date is text, which never equals a number here. Cast it, or quote the number.");
        }
        true
    }

    /// Where dates are text, '2024-02-29' sorts before '2024-02-29 00:00:00', and '20240229' after both.
    fn stored_text_with_dates(&mut self, node: &Node, others: &[Node]) -> bool {
        let column = &node.children[0];
        if !self.dialect.text_dates || column.part != Part::Name || self.is_changed(node) {
            return false;
        }
        let is_safe_bound = listed(">= <", self.tokens.key(node.mark.start));
        let differs = |text: String| match iso_moment(&text) {
            Some((_, Type::Date)) => !is_safe_bound && self.type_of(column) == Type::Timestamp,
            Some(_) => self.type_of(column) == Type::Date,
            None => {
                text.len() == 8
                    && text.parse::<jiff::civil::Date>().is_ok()
                    && self.type_of(column).is_moment()
            }
        };
        if !others
            .iter()
            .filter_map(|other| self.constant(other))
            .any(differs)
        {
            return false;
        }
        let stamp = |other: &Node| {
            iso_moment(&self.constant(other)?)?;
            self.speller.coerce(&self.sql(other), "timestamp")
        };
        let stamps: Option<Vec<_>> = others.iter().map(stamp).collect();
        let wanted = stamps.filter(|_| self.thorough && self.habit("mixed-moments") != Some(false));
        match wanted.zip(self.speller.apply("to_timestamp", &[self.sql(column)])) {
            Some((stamps, value)) => {
                self.replace_operand(column, value);
                others.iter().zip(stamps).for_each(|(other, stamp)| self.replace_operand(other, stamp));
            }
            None => self.warn(
                "Dates are compared as text on this database, so '2024-02-29' is less than '2024-02-29 00:00:00'. \
                 Give both sides one form, as with date(column).",
            ),
        }
        true
    }
}
