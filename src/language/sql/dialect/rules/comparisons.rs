//! Comparisons whose two sides the engine would not take as alike.

use super::super::expression::{Sql, iso_moment};
use super::super::rewriter::Rewriter;
use super::super::value_type::Type;
use crate::language::sql::tree::{Node, NodeKind};
use crate::language::sql::words::listed;
use crate::profile::dialect::Booleans;

impl<'a> Rewriter<'a> {
    /// Makes the operands of a comparison alike, where the engine would not.
    pub fn comparison(&mut self, node: &'a Node) -> Option<Sql> {
        let (left, right) = (&node.children[0], &node.children[1]);
        if let Some(test) = self.with_array(node).or_else(|| self.with_interval(node)) {
            return Some(test);
        }
        let listed_values = self.tokens.key(node.head.end - 1) == "in";
        let others = if listed_values {
            &right.children
        } else {
            &node.children[1..]
        };
        let operands = || {
            std::iter::once(left)
                .chain(others)
                .filter(|operand| operand.kind != NodeKind::Query)
        };
        if self.digits_with_numbers(left, others) || self.stored_text_with_dates(node, others) {
            return None;
        }
        let is_date_text = |this: &Self, node: &Node| {
            this.constant(node)
                .is_some_and(|text| iso_moment(&text).is_some())
        };
        let needs_literals =
            !self.target.accepts("text-as-date") && operands().any(|node| is_date_text(self, node));
        if !self.is_translating && !needs_literals {
            return None;
        }
        let kinds: Vec<_> = operands()
            .map(|operand| self.target_type(operand))
            .collect();
        let changed = operands().any(|operand| self.draft.is_changed(operand));
        let timed = operands().zip(&kinds).any(|(operand, kind)| {
            *kind == Type::Timestamp
                || self.constant(operand).is_some()
                    && self.analysis.moment_type(operand) == Type::Timestamp
        });
        let (any_moment, any_truth) = (
            kinds.iter().any(|kind| kind.is_moment()),
            kinds.iter().any(|kind| kind.is_truth()),
        );
        let (any_number, strict) = (
            kinds.iter().any(|kind| kind.is_number()),
            self.target.dialect.booleans == Booleans::Strict,
        );
        let is_text_column = kinds.first() == Some(&Type::Text) && self.constant(left).is_none();
        for operand in operands() {
            let (sql, speller) = (self.sql(operand), &self.speller);
            let fitted = match (sql.kind, sql.as_int()) {
                (Type::Int, Some(flag @ (0 | 1))) if any_truth && strict => {
                    speller.apply(if flag == 1 { "true" } else { "false" }, &[])
                }
                (Type::Bool, _) if any_number && strict && operand.kind == NodeKind::Literal => {
                    Some(Sql::int(i64::from(self.key(operand) == "true")))
                }
                (Type::Int, Some(number)) if is_text_column && strict => {
                    Some(speller.string(&number.to_string()))
                }
                // Text is compared letter by letter, so a date and a timestamp need one form.
                (Type::Date, _) if !self.target.supports("mixed-moments") && changed && timed => {
                    speller.coerce(&sql, "timestamp")
                }
                (Type::Text | Type::Unknown, _)
                    if self.target.dialect.text_dates && changed && timed && any_moment =>
                {
                    match sql.constant {
                        Some(_) => speller.coerce(&sql, "timestamp"),
                        None => speller.apply("to_timestamp", &[sql]),
                    }
                }
                (Type::Text, _)
                    if any_moment
                        && is_date_text(self, operand)
                        && (needs_literals || self.analysis.parameter(operand).is_some()) =>
                {
                    speller.coerce(&sql, "moment")
                }
                // SQLite's date functions give text, which is compared with other text.
                (Type::Text, _)
                    if any_moment
                        && changed
                        && sql.constant.is_none()
                        && !self.target.dialect.loose_text =>
                {
                    speller.coerce(&sql, "moment")
                }
                _ => None,
            };
            if let Some(fitted) = fitted {
                self.draft.replace_operand(operand, fitted);
            }
        }
        None
    }

    /// `= ANY(ARRAY[…])` and `<> ALL(ARRAY[…])`.
    fn with_array(&mut self, node: &Node) -> Option<Sql> {
        let (left, right) = (&node.children[0], &node.children[1]);
        let test = match (self.tokens.key(node.head.start), self.key(right)) {
            ("=", "any") => "IN",
            ("<>" | "!=", "all") => "NOT IN",
            _ => return None,
        };
        let [array] = right.children.as_slice() else {
            return None;
        };
        if self.key(array) != "array" || self.check_form("any-array") {
            return None;
        }
        // Where brackets quote a name, the list is one token.
        let list = self.draft.text(array.span.start + 1..array.span.end);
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
        let (operator, (form, steps)) = (
            self.tokens.key(node.head.start),
            self.interval_steps(right)?,
        );
        let (earlier, Some(later), false) = self.analysis.elapsed_between(left)? else {
            return None;
        };
        if !listed("= <> != < > <= >=", operator)
            || (self.check_form(form) && self.target.accepts("timestamp-difference"))
        {
            return None;
        }
        let moment = |node: &Node| self.speller.coerce(&self.sql(node), "timestamp");
        let test = || {
            if steps
                .iter()
                .any(|(_, unit)| listed("year quarter month", unit))
            {
                return None;
            }
            let ends = [moment(later)?, self.step(moment(earlier)?, &steps, 1)?];
            self.speller
                .fill(&format!("@condition({{0}} {operator} {{1}})"), &ends)
        };
        let test = test();
        self.findings.or_untranslated("interval", test)
    }

    /// `DATE_FORMAT(d, '%m') = 2`, which holds for '02' where the engine converts freely.
    fn digits_with_numbers(&mut self, left: &Node, others: &[Node]) -> bool {
        let is_number = |other: &Node| {
            other.kind != NodeKind::Query && self.analysis.type_of(other).is_number()
        };
        if !self.analysis.gives_digits(left) || !others.iter().all(is_number) {
            return false;
        }
        if self.is_translating {
            if let Some(number) = self.speller.apply("to_int", &[self.sql(left)]) {
                self.draft.replace_operand(left, number);
            }
        } else if self.target.dialect.text_dates {
            self.findings.warn(
                "A formatted date is text, which never equals a number here. Cast \
                it, or quote the number.",
            );
        }
        true
    }

    /// Where dates are text, '2024-02-29' sorts before '2024-02-29 00:00:00', and '20240229' after
    /// both.
    fn stored_text_with_dates(&mut self, node: &Node, others: &[Node]) -> bool {
        let column = &node.children[0];
        if !self.target.dialect.text_dates
            || column.kind != NodeKind::Name
            || self.draft.is_changed(node)
        {
            return false;
        }
        let is_safe_bound = listed(">= <", self.tokens.key(node.head.start));
        let differs = |text: String| match iso_moment(&text) {
            Some((_, Type::Date)) => {
                !is_safe_bound && self.analysis.type_of(column) == Type::Timestamp
            }
            Some(_) => self.analysis.type_of(column) == Type::Date,
            None => {
                text.len() == 8
                    && text.parse::<jiff::civil::Date>().is_ok()
                    && self.analysis.type_of(column).is_moment()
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
        let may_convert =
            self.is_translating && self.analysis.source_has("mixed-moments") != Some(false);
        match (
            stamps,
            self.speller.apply("to_timestamp", &[self.sql(column)]),
        ) {
            (Some(stamps), Some(value)) if may_convert => {
                self.draft.replace_operand(column, value);
                for (other, stamp) in others.iter().zip(stamps) {
                    self.draft.replace_operand(other, stamp);
                }
            }
            _ => self.findings.warn(
                "Dates are compared as text on this database, so '2024-02-29' is less than \
                 '2024-02-29 00:00:00'. Give both sides one form, as with date(column).",
            ),
        }
        true
    }
}
