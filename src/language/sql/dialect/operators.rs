//! Operators, literals, and truth values.

use super::super::tokens::Kind;
use super::super::tree::{Node, Part};
use super::super::words::listed;
use super::rewriter::Rewriter;
use super::spell::Sql;
use super::types::Type;
use crate::profile::dialect::{Booleans, Family};

/// A string's value where a backslash escapes the next character.
pub fn unescape(text: &str) -> String {
    let (mut value, mut characters) = (String::new(), text.chars());
    while let Some(next) = characters.next() {
        match (next == '\\').then(|| characters.next()).flatten() {
            Some('n') => value.push('\n'),
            Some('t') => value.push('\t'),
            Some('r') => value.push('\r'),
            Some(wildcard @ ('%' | '_')) => value.extend(['\\', wildcard]),
            Some(other) => value.push(other),
            None => value.push(next),
        }
    }
    value
}

impl<'a> Rewriter<'a> {
    pub fn literal(&mut self, node: &Node) -> Option<Sql> {
        let (key, at) = (self.key(node), node.span.start);
        if matches!(key, "true" | "false") && self.dialect.booleans == Booleans::Absent {
            self.findings.foreign = true;
            return self.speller.apply(key, &[]);
        }
        if self.tokens.kind(at) != Kind::Text || !key.trim_start_matches('n').starts_with('\'') {
            return None;
        }
        let escapes = self.speller.profile.syntax.backslash_escapes;
        if key.contains('\\')
            && escapes.is_some()
            && self
                .habit("backslash-escapes")
                .is_some_and(|meant| Some(meant) != escapes)
        {
            let written = self.tokens.unquoted(at);
            return Some(self.speller.string(&if escapes == Some(true) {
                written.into_owned()
            } else {
                unescape(&written)
            }));
        }
        let lacks_prefix = key.starts_with('\'')
            && !key.is_ascii()
            && self.speller.profile.syntax.national_strings;
        ((key.starts_with('n') && !self.takes("national-text")) || (lacks_prefix && self.thorough))
            .then(|| Some(self.speller.string(&self.constant(node)?)))?
    }

    pub fn logic(&mut self, node: &Node) -> Option<Sql> {
        let word = match self.tokens.key(node.mark.start) {
            "||" => "OR",
            "&&" => "AND",
            _ => return None,
        };
        let are_conditions = node
            .children
            .iter()
            .all(|operand| self.is_condition(operand));
        if are_conditions && !self.takes("logical-symbols") {
            for operand in &node.children[1..] {
                self.put(operand.span.start - 1..operand.span.start, word);
            }
        }
        None
    }

    pub fn suffix(&mut self, node: &Node) -> Option<Sql> {
        let (last, negated) = (self.tokens.key(node.mark.end - 1), node.mark.len() == 3);
        if self.tokens.key(node.mark.start) != "is"
            || !matches!(last, "true" | "false")
            || self.takes("is-true")
        {
            return None;
        }
        let value = &node.children[0];
        let test = if self.is_condition(value) {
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
        let negated = tokens.key(node.mark.start) == "not";
        let operator = tokens.key(node.mark.start + usize::from(negated));
        if matches!(operator, "-" | "*" | "/")
            || (operator == "+" && self.thorough && self.type_of(right).is_number())
        {
            self.fit_numbers(node);
        }
        if operator == "%"
            && !self.has("percent-fraction")
            && matches!(self.type_of(left), Type::Decimal | Type::Float)
        {
            self.warn("% can drop a fraction on this database. a - b * FLOOR(a / b) keeps it.");
        }
        let (form, template) = match operator {
            _ if left.part == Part::Columns => return self.assignment(left, right),
            "+" | "-" => {
                let sign = if operator == "+" { 1 } else { -1 };
                return self
                    .date_arithmetic(left, right, sign)
                    .or_else(|| self.text_plus(node));
            }
            "||" => return self.pipes(node),
            "/" => return self.division(left, right),
            "like" | "ilike" | "rlike" | "regexp" | "glob" | "~" | "~*" | "!~" | "!~*" => {
                return self.matching(node, operator, negated);
            }
            "=" | "<>" | "!=" | "<" | ">" | "<=" | ">=" | "between" | "in" => {
                return self.comparison(node);
            }
            "==" => ("double-equals", "@condition({0} = {1})"),
            // An extension may define it for a type of its own, as pgvector does.
            "<=>" if self.type_of(left) == Type::Unknown && !self.request.repair_names => {
                return None;
            }
            "<=>" => ("null-safe-equals", "@same({0}, {1})"),
            "is" if node.mark.len() == 3 => ("is-distinct", "@condition(NOT @same({0}, {1}))"),
            "is" if node.mark.len() == 4 => ("is-distinct", "@same({0}, {1})"),
            // `IS JSON` and its kin are no comparisons.
            "is" if right.part != Part::Literal => return None,
            "is" if node.mark.len() == 2 => ("is-value", "@condition(NOT @same({0}, {1}))"),
            "is" => ("is-value", "@same({0}, {1})"),
            "div" => ("div", "@int_divide({0}, {1})"),
            "mod" => ("mod-operator", "@mod({0}, {1})"),
            "%" => ("percent", "@mod({0}, {1})"),
            "^" if self.habit("caret-power") != Some(true) && self.allows("caret-xor") => {
                self.warn("^ is a bitwise XOR on this database. POWER(a, b) raises to a power.");
                return None;
            }
            "^" => ("caret-power", "@power({0}, {1})"),
            _ => return None,
        };
        let rewrite =
            (!self.takes(form)).then(|| self.speller.fill(template, &self.sqls(&node.children)))?;
        self.or_stuck(operator, rewrite)
    }

    /// SQLite computes with the text that its date functions give.
    fn fit_numbers(&mut self, node: &Node) {
        for operand in node.children.iter().filter(|operand| {
            listed(
                "strftime date_format to_char",
                self.tokens.key(operand.span.start),
            )
        }) {
            let needs_cast = operand.part == Part::Call
                && (self.is_changed(operand) || self.thorough)
                && (self.dialect.booleans != Booleans::Numbers || self.request.repair_names);
            let cast = if self.gives_digits(operand) {
                "to_int"
            } else {
                "to_number"
            };
            if let Some(number) = needs_cast
                .then(|| self.speller.apply(cast, &[self.sql(operand)]))
                .flatten()
            {
                self.replace_operand(operand, number);
            }
        }
    }

    /// The operands of a run of one operator, or `None` inside such a run, which its last operator handles.
    fn chain(&self, node: &'a Node) -> Option<Vec<&'a Node>> {
        let operator = self.tokens.key(node.mark.start);
        let continues = |other: &Node| {
            other.part == Part::Infix && self.tokens.key(other.mark.start) == operator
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
        let is_truth = |this: &Self, node: &Node| {
            this.type_of(node).is_truth() || this.type_of(node) == Type::Int
        };
        if self.allows("logical-symbols")
            && !self.allows("pipes")
            && operands.iter().all(|node| is_truth(self, node))
        {
            self.warn("|| means OR on this database. CONCAT(a, b) joins strings.");
            return None;
        }
        let taken = self.takes("pipes");
        let skips_null =
            self.habit("pipes-skip-null") == Some(true) && !self.has("pipes-skip-null");
        let needs_casts = self.thorough
            && !self.dialect.loose_text
            && operands.iter().all(|node| self.type_of(node).is_number());
        let kinds = || operands.iter().map(|node| self.type_of(node));
        let is_mixed =
            || kinds().any(|kind| kind != Type::Text) && kinds().all(|kind| kind != Type::Unknown);
        let needs_casts = needs_casts
            || ((self.lacks("loose-pipes") || self.request.repair_names)
                && !self.dialect.loose_text
                && is_mixed());
        let keeps_null = self.habit("pipes-skip-null") == Some(false)
            && self.has("pipes-skip-null")
            && operands.iter().any(|node| self.is_nullable(node));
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

    fn text_plus(&mut self, node: &'a Node) -> Option<Sql> {
        if self.tokens.key(node.mark.start) != "+" || self.allows("text-plus") {
            return None;
        }
        let operands = self.chain(node)?;
        let is_word = |node: &&Node| {
            self.constant(node)
                .is_some_and(|text| text.trim().parse::<f64>().is_err())
        };
        let has_word = operands.iter().any(is_word);
        // An engine that converts freely would add the strings up as numbers, without an error.
        if !(has_word || self.thorough || self.dialect.booleans == Booleans::Numbers) {
            return None;
        }
        let is_text = |node: &&Node| {
            self.type_of(node) == Type::Text || (has_word && self.type_of(node) == Type::Unknown)
        };
        if !operands.iter().all(is_text)
            || !operands.iter().any(|node| self.type_of(node) == Type::Text)
        {
            return None;
        }
        if !has_word
            && self.habit("text-plus") != Some(true)
            && self.dialect.booleans == Booleans::Numbers
        {
            self.warn("+ adds strings as numbers on this database. CONCAT(a, b) joins them.");
            return None;
        }
        self.takes("text-plus");
        self.speller.apply(
            "concat",
            &operands
                .into_iter()
                .map(|node| self.sql(node))
                .collect::<Vec<_>>(),
        )
    }

    fn division(&mut self, left: &Node, right: &Node) -> Option<Sql> {
        let is_fraction = |node: &Node| node.part == Part::Literal && self.key(node).contains('.');
        let is_unknown_engine = self.gets_a_try("integer-division")
            && !self.dialect.also.has("integer-division")
            && !self.thorough;
        if is_fraction(left) || is_fraction(right) || is_unknown_engine {
            return None;
        }
        let truncates = self.has("integer-division");
        let meant = self.habit("integer-division");
        // A part of a date has a fraction in PostgreSQL, and none in the standard.
        let is_part = meant.is_none()
            && self.dialect.family == Family::Standard
            && self.key(left) == "extract";
        let whole =
            (is_part || self.number_type(left) == Type::Int) && self.type_of(right) == Type::Int;
        if whole && meant.is_none() {
            self.warn(if truncates {
                "Dividing integers drops the fraction on this database (7 / 2 = 3). Multiply by 1.0 first to keep it."
            } else {
                "Dividing integers keeps the fraction on this database (7 / 2 = 3.5). Use FLOOR to drop it."
            });
            return None;
        }
        let operands = [self.sql(left), self.sql(right)];
        // Where a value's type is its own and not its column's, a decimal may be stored as an integer.
        let may_be_whole = |sql: &Sql| {
            sql.kind == Type::Int || (self.dialect.text_dates && sql.kind != Type::Float)
        };
        let operation = match (whole && meant == Some(true), truncates) {
            (true, false) => "int_divide",
            (false, true)
                if (self.thorough || meant.is_some()) && operands.iter().all(may_be_whole) =>
            {
                "divide"
            }
            _ => return None,
        };
        self.speller.apply(operation, &operands)
    }

    fn assignment(&mut self, target: &Node, value: &Node) -> Option<Sql> {
        let number = self
            .sql(value)
            .as_int()
            .filter(|_| self.thorough && self.dialect.booleans == Booleans::Strict)?;
        let names = self.request.names;
        let table = names
            .table(self.lineage()?.tables.first()?.found.first()?)
            .ok()?;
        let name = self.tokens.folded(target.span.end - 1);
        let is_flag = table.columns.iter().any(|column| {
            column.name.eq_ignore_ascii_case(&name)
                && column.type_name.to_lowercase().starts_with("bool")
        });
        if is_flag && matches!(number, 0 | 1) {
            self.replace_operand(
                value,
                self.speller
                    .apply(if number == 1 { "true" } else { "false" }, &[])?,
            );
        }
        None
    }

    /// SQL Server's `SELECT total = SUM(amount)`.
    pub fn names_itself(&self, item: &Node) -> bool {
        let (value, start) = (&item.children[0], item.span.start);
        item.alias.is_none()
            && self.tokens.is_name(start)
            && value.mark == (start + 1..start + 2)
            && self.tokens.key(start + 1) == "="
    }

    /// Turns a condition into a value, or a value into a condition, where the engine keeps them apart.
    pub fn fit_truth(&mut self, node: &'a Node) {
        let (booleans, tokens) = (self.dialect.booleans, self.tokens);
        let Some(parent) = self.ancestors.last().copied() else {
            return;
        };
        let is_value = matches!(
            node.part,
            Part::Literal
                | Part::Name
                | Part::Call
                | Part::Case
                | Part::Group
                | Part::Cast
                | Part::Prefix
                | Part::Infix
                | Part::Suffix
                | Part::Logic
        );
        if booleans == Booleans::Numbers
            || (booleans == Booleans::Strict && !self.thorough)
            || !is_value
        {
            return;
        }
        let (word, before) = (
            tokens.key(parent.mark.start),
            tokens.before(node.span.start),
        );
        let is_first = parent.children[0].span == node.span;
        let wants_condition = match parent.part {
            Part::Where | Part::Having | Part::Filter | Part::Logic => true,
            Part::Clause => before == "on",
            Part::Prefix => word == "not",
            Part::Case => before == "when" && tokens.key(parent.span.start + 1) == "when",
            Part::Call => is_first && listed("if iif count_if lnnvl", word),
            _ => false,
        };
        let is_condition = self.is_condition(node);
        let template = if wants_condition {
            match (is_condition, booleans) {
                (true, _) => return,
                (_, Booleans::Strict) if !self.kind(node).is_number() => return,
                _ if self.kind(node) == Type::Condition || node.bare().part == Part::Suffix => {
                    return;
                }
                _ if node.bare().part == Part::Infix && !self.kind(node).is_number() => return,
                // A call of unknown type may be one of the engine's own predicates.
                _ if node.bare().part == Part::Call && self.kind(node) == Type::Unknown => return,
                _ => "@condition({0} <> 0)",
            }
        } else {
            let counts = match parent.part {
                Part::Call => listed("sum avg min max total", word),
                Part::Infix => listed("+ - * /", word),
                _ => false,
            };
            let needs_value = match parent.part {
                Part::Item => !(self.has("equals-alias") && self.names_itself(parent)),
                Part::Case | Part::SortKey | Part::GroupBy | Part::Cast | Part::Infix => true,
                Part::Call => !listed("bool_or bool_and", word),
                _ => false,
            };
            match booleans {
                Booleans::Strict if counts && self.kind(node).is_truth() => "@flag({0})",
                Booleans::Absent if is_condition && needs_value => "@flag({0})",
                _ => return,
            }
        };
        if let Some(sql) = self.speller.fill(template, &[self.sql(node)]) {
            self.findings.foreign = true;
            self.replace(node, sql);
        }
    }
}
