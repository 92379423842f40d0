//! Operators and literals.

use super::super::expression::Sql;
use super::super::rewriter::Rewriter;
use super::super::value_type::Type;
use crate::language::sql::quoting::unescape;
use crate::language::sql::tokens::TokenKind;
use crate::language::sql::tree::{Node, NodeKind};
use crate::language::sql::words::listed;
use crate::profile::dialect::Booleans;

impl<'a> Rewriter<'a> {
    pub fn literal(&mut self, node: &Node) -> Option<Sql> {
        let (key, at) = (self.key(node), node.span.start);
        if matches!(key, "true" | "false") && self.target.dialect.booleans == Booleans::Absent {
            self.findings.note_rejected();
            return self.speller.apply(key, &[]);
        }
        if self.tokens.kind(at) != TokenKind::Text || !key.trim_start_matches('n').starts_with('\'')
        {
            return None;
        }
        if key.trim_start_matches('n') == "''"
            && self.target.supports("empty-is-null")
            && self.analysis.source_has("empty-is-null") != Some(true)
        {
            self.findings.warn(
                "This database can read '' as NULL, and then no comparison with it holds. Test with IS NULL.",
            );
        }
        let escapes = self.target.syntax.backslash_escapes;
        if key.contains('\\')
            && escapes.is_some()
            && self
                .analysis
                .source_has("backslash-escapes")
                .is_some_and(|meant| Some(meant) != escapes)
        {
            let written = self.tokens.unquoted(at);
            return Some(self.speller.string(&if escapes == Some(true) {
                written.into_owned()
            } else {
                unescape(&written)
            }));
        }
        let lacks_prefix =
            key.starts_with('\'') && !key.is_ascii() && self.target.syntax.national_strings;
        if (key.starts_with('n') && !self.check_form("national-text"))
            || (lacks_prefix && self.is_translating)
        {
            return Some(self.speller.string(&self.constant(node)?));
        }
        None
    }

    pub fn logic(&mut self, node: &Node) -> Option<Sql> {
        let word = match self.tokens.key(node.head.start) {
            "||" => "OR",
            "&&" => "AND",
            _ => return None,
        };
        let are_conditions = node
            .children
            .iter()
            .all(|operand| self.analysis.is_test(operand));
        if are_conditions && !self.check_form("logical-symbols") {
            for operand in &node.children[1..] {
                self.draft
                    .replace_tokens(operand.span.start - 1..operand.span.start, word);
            }
        }
        None
    }

    pub fn suffix(&mut self, node: &Node) -> Option<Sql> {
        let (last, negated) = (self.tokens.key(node.head.end - 1), node.head.len() == 3);
        if self.tokens.key(node.head.start) != "is"
            || !matches!(last, "true" | "false")
            || self.check_form("is-true")
        {
            return None;
        }
        let value = &node.children[0];
        let test = if self.analysis.is_condition(value) {
            "{0}"
        } else {
            "{0} = @true()"
        };
        let not = if last == "true" { "" } else { "NOT " };
        let template = format!(
            "CASE WHEN {not}({test}) THEN 1 ELSE 0 END = {}",
            u8::from(!negated)
        );
        Some(
            self.speller
                .fill(&template, &[self.sql(value)])?
                .of(Type::Condition),
        )
    }

    pub fn infix(&mut self, node: &'a Node) -> Option<Sql> {
        let (tokens, [left, right, ..]) = (self.tokens, node.children.as_slice()) else {
            return None;
        };
        let negated = tokens.key(node.head.start) == "not";
        let operator = tokens.key(node.head.start + usize::from(negated));
        if matches!(operator, "-" | "*" | "/")
            || (operator == "+" && self.is_translating && self.analysis.type_of(right).is_number())
        {
            self.fit_numbers(node);
        }
        if operator == "%"
            && !self.target.supports("percent-fraction")
            && matches!(self.analysis.type_of(left), Type::Decimal | Type::Float)
        {
            self.findings
                .warn("% can drop a fraction on this database. a - b * FLOOR(a / b) keeps it.");
        }
        let (form, template) = match operator {
            _ if left.kind == NodeKind::Columns => return self.assignment(left, right),
            "+" | "-" => {
                let sign = if operator == "+" { 1 } else { -1 };
                return self
                    .date_arithmetic(left, right, sign)
                    .or_else(|| self.text_plus(node));
            }
            "||" => return self.pipes(node),
            "->" | "->>" | "#>" | "#>>" => return self.json_arrow(node, operator),
            "at" => return self.at_time_zone(node),
            "/" => return self.division(left, right),
            "like" | "ilike" | "rlike" | "regexp" | "glob" | "~" | "~*" | "!~" | "!~*" => {
                return self.matching(node, operator, negated);
            }
            "=" | "<>" | "!=" | "<" | ">" | "<=" | ">=" | "between" | "in" => {
                return self.comparison(node);
            }
            "==" => ("double-equals", "@condition({0} = {1})"),
            // An extension may define it for a type of its own, as pgvector does.
            "<=>" if self.analysis.type_of(left) == Type::Unknown && !self.target.is_retry => {
                return None;
            }
            "<=>" => ("null-safe-equals", "@same({0}, {1})"),
            "is" if node.head.len() == 3 => ("is-distinct", "@condition(NOT @same({0}, {1}))"),
            "is" if node.head.len() == 4 => ("is-distinct", "@same({0}, {1})"),
            // `IS JSON` and its kin are no comparisons.
            "is" if right.kind != NodeKind::Literal => return None,
            "is" if node.head.len() == 2 => ("is-value", "@condition(NOT @same({0}, {1}))"),
            "is" => ("is-value", "@same({0}, {1})"),
            "div" => ("div", "@int_divide({0}, {1})"),
            "mod" => ("mod-operator", "@mod({0}, {1})"),
            "%" => ("percent", "@mod({0}, {1})"),
            "^" if self.analysis.source_has("caret-power") != Some(true)
                && self.target.accepts("caret-xor") =>
            {
                self.findings
                    .warn("^ is a bitwise XOR on this database. POWER(a, b) raises to a power.");
                return None;
            }
            "^" => ("caret-power", "@power({0}, {1})"),
            _ => return None,
        };
        if self.check_form(form) {
            return None;
        }
        let rewrite = self.speller.fill(template, &self.sqls(&node.children));
        self.findings.or_untranslated(operator, rewrite)
    }

    /// SQLite computes with the text that its date functions give.
    fn fit_numbers(&mut self, node: &Node) {
        for operand in node.children.iter().filter(|operand| {
            listed(
                "strftime date_format to_char",
                self.tokens.key(operand.span.start),
            )
        }) {
            let needs_cast = operand.kind == NodeKind::Call
                && (self.draft.is_changed(operand) || self.is_translating)
                && (self.target.dialect.booleans != Booleans::Numbers || self.target.is_retry);
            let cast = if self.analysis.gives_digits(operand) {
                "to_int"
            } else {
                "to_number"
            };
            if needs_cast && let Some(number) = self.speller.apply(cast, &[self.sql(operand)]) {
                self.draft.replace_operand(operand, number);
            }
        }
    }

    /// The operands of a run of one operator, or `None` inside such a run, which its last operator
    /// handles.
    fn chain(&self, node: &'a Node) -> Option<Vec<&'a Node>> {
        let operator = self.tokens.key(node.head.start);
        let continues = |other: &Node| {
            other.kind == NodeKind::Infix && self.tokens.key(other.head.start) == operator
        };
        if self
            .ancestors
            .last()
            .is_some_and(|parent| continues(parent) && parent.span.start == node.span.start)
        {
            return None;
        }
        let (mut operands, mut rest) = (Vec::new(), node);
        while continues(rest) {
            operands.push(&rest.children[1]);
            rest = &rest.children[0];
        }
        operands.push(rest);
        operands.reverse();
        Some(operands)
    }

    fn pipes(&mut self, node: &'a Node) -> Option<Sql> {
        let operands = self.chain(node)?;
        if self.target.accepts("logical-symbols")
            && !self.target.accepts("pipes")
            && self.means_or(&operands)
        {
            self.findings
                .warn("|| means OR on this database. CONCAT(a, b) joins strings.");
            return None;
        }
        let taken = self.check_form("pipes");
        let skips_null = self.analysis.source_has("pipes-skip-null") == Some(true)
            && !self.target.supports("pipes-skip-null");
        let needs_casts = self.is_translating
            && !self.target.dialect.loose_text
            && operands
                .iter()
                .all(|node| self.analysis.type_of(node).is_number());
        let kinds = || operands.iter().map(|node| self.analysis.type_of(node));
        let is_mixed =
            || kinds().any(|kind| kind != Type::Text) && kinds().all(|kind| kind != Type::Unknown);
        let needs_casts = needs_casts
            || ((self.target.lacks("loose-pipes") || self.target.is_retry)
                && !self.target.dialect.loose_text
                && is_mixed());
        let meant = self.analysis.source_has("pipes-skip-null");
        let would_skip = meant != Some(true)
            && self.target.supports("pipes-skip-null")
            && operands.iter().any(|node| self.analysis.is_nullable(node));
        let keeps_null = would_skip && meant == Some(false);
        if would_skip && !keeps_null && taken && !needs_casts {
            self.findings
                .warn("|| passes over NULL on this database, and gives NULL on most others.");
        }
        if taken && !skips_null && !keeps_null && !needs_casts {
            return None;
        }
        let operands: Vec<_> = operands.into_iter().map(|node| self.sql(node)).collect();
        self.speller.apply(
            if skips_null {
                "concat_present"
            } else {
                "concat"
            },
            &operands,
        )
    }

    /// Whether the operands of `||` are truth values, or stand where a condition does.
    fn means_or(&self, operands: &[&Node]) -> bool {
        let is_truth = |node: &&Node| {
            self.analysis.type_of(node).is_truth() || self.analysis.type_of(node) == Type::Int
        };
        let is_test = |node: &&Node| {
            self.analysis.is_test(node) || (node.kind == NodeKind::Prefix && self.key(node) == "!")
        };
        let has_string = operands.iter().any(|node| self.constant(node).is_some());
        let is_condition = self.parent().is_some_and(|parent| {
            matches!(
                parent.kind,
                NodeKind::Where | NodeKind::Having | NodeKind::Logic
            )
        });
        is_condition
            || (operands.iter().any(is_test) && !has_string)
            || operands.iter().all(is_truth)
    }

    fn text_plus(&mut self, node: &'a Node) -> Option<Sql> {
        if self.tokens.key(node.head.start) != "+" || self.target.accepts("text-plus") {
            return None;
        }
        let operands = self.chain(node)?;
        if operands
            .iter()
            .any(|operand| operand.contains(NodeKind::Interval))
        {
            return None;
        }
        let is_word = |node: &&Node| {
            self.constant(node)
                .is_some_and(|text| text.trim().parse::<f64>().is_err())
        };
        let has_word = operands.iter().any(is_word);
        // An engine that converts freely would add the strings up as numbers, without an error.
        if !(has_word || self.is_translating || self.target.dialect.booleans == Booleans::Numbers) {
            return None;
        }
        let is_text = |node: &&Node| {
            self.analysis.type_of(node) == Type::Text
                || (has_word && self.analysis.type_of(node) == Type::Unknown)
        };
        if !operands.iter().all(is_text)
            || !operands
                .iter()
                .any(|node| self.analysis.type_of(node) == Type::Text)
        {
            return None;
        }
        if !has_word
            && self.analysis.source_has("text-plus") != Some(true)
            && self.target.dialect.booleans == Booleans::Numbers
        {
            self.findings
                .warn("+ adds strings as numbers on this database. CONCAT(a, b) joins them.");
            return None;
        }
        self.check_form("text-plus");
        self.speller.apply(
            "concat",
            &operands
                .into_iter()
                .map(|node| self.sql(node))
                .collect::<Vec<_>>(),
        )
    }

    fn division(&mut self, left: &Node, right: &Node) -> Option<Sql> {
        if self.target.supports("fixed-scale-quotient")
            && self.analysis.type_of(left) == Type::Decimal
            && self.analysis.type_of(right) != Type::Float
        {
            self.findings.warn(
                "A decimal's quotient is cut to few places on this database. Cast \
                it to a float for more.",
            );
        }
        let is_fraction =
            |node: &Node| node.kind == NodeKind::Literal && self.key(node).contains('.');
        let is_unknown_engine = self.target.tries_first("integer-division")
            && !self.target.dialect.also.has("integer-division")
            && !self.is_translating;
        if is_fraction(left) || is_fraction(right) || is_unknown_engine {
            return None;
        }
        let truncates = self.target.supports("integer-division");
        let meant = self.analysis.source_has("integer-division");
        // A part of a date has a fraction in PostgreSQL, and none in the standard.
        let is_part = meant.is_none()
            && self.target.supports("whole-date-parts")
            && self.key(left) == "extract";
        let whole = (is_part || self.analysis.number_type(left) == Type::Int)
            && self.analysis.type_of(right) == Type::Int;
        if whole && meant.is_none() {
            self.findings.warn(if truncates {
                "Dividing integers drops the fraction on this database (7 / 2 = 3). Multiply by \
                 1.0 first to keep it."
            } else {
                "Dividing integers keeps the fraction on this database (7 / 2 = 3.5). Use FLOOR \
                 to drop it."
            });
            return None;
        }
        let operands = [self.sql(left), self.sql(right)];
        // Where a value's type is its own and not its column's, a decimal may be stored as an
        // integer.
        let may_be_whole = |sql: &Sql| {
            sql.kind == Type::Int || (self.target.dialect.text_dates && sql.kind != Type::Float)
        };
        let operation = match (whole && meant == Some(true), truncates) {
            (true, false) => "int_divide",
            (false, true)
                if (self.is_translating || meant.is_some())
                    && operands.iter().all(may_be_whole) =>
            {
                "divide"
            }
            _ => return None,
        };
        self.speller.apply(operation, &operands)
    }

    fn assignment(&mut self, target: &Node, value: &Node) -> Option<Sql> {
        if !self.is_translating || self.target.dialect.booleans != Booleans::Strict {
            return None;
        }
        let number = self.sql(value).as_int()?;
        let names = self.analysis.request.names;
        let table = names
            .table(self.analysis.lineage()?.tables.first()?.found.first()?)
            .ok()?;
        let name = self.tokens.folded(target.span.end - 1);
        let is_flag = table.columns.iter().any(|column| {
            column.name.eq_ignore_ascii_case(&name)
                && column.type_name.to_lowercase().starts_with("bool")
        });
        if is_flag && matches!(number, 0 | 1) {
            self.draft.replace_operand(
                value,
                self.speller
                    .apply(if number == 1 { "true" } else { "false" }, &[])?,
            );
        }
        None
    }
}
