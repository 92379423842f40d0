//! Function calls: finds each one's idiom, picks its meaning, and writes that meaning.

use super::super::tokens::Kind;
use super::super::tree::{Node, Part};
use super::super::words::listed;
use super::formats;
use super::rewriter::Rewriter;
use super::spell::Sql;
use super::types::{Meaning, Type};
use super::vocabulary::{self, Families, IDIOMS, Meanings};
use crate::profile::dialect::Family;

impl<'a> Rewriter<'a> {
    pub fn call(&mut self, call: &'a Node) -> Option<Sql> {
        let is_users = self.dialect.own_functions.has(self.key(call)) && !self.request.repair_names;
        if call.mark.len() != 1 || call.child(Part::Opaque).is_some() || is_users {
            return None;
        }
        let name = self.key(call);
        self.fit_aggregate(call);
        self.fit_arguments(call);
        self.fit_start(call);
        match (name, call.arguments()) {
            ("cast", [value, kind]) if kind.part == Part::Type => {
                return self.cast(value, kind.span.clone(), false);
            }
            ("format", [value, _])
                if self.dialect.family == Family::Sqlite && self.type_of(value).is_number() =>
            {
                self.warn("FORMAT is printf on this database, and leaves a number as it is. Use printf('%.2f', x).");
            }
            (_, [query]) if query.part == Part::Query => return None,
            _ => {}
        }
        let unit = IDIOMS
            .unit_arguments
            .get(name)
            .and_then(|position| self.unit(name, call.arguments().get(*position)?));
        let with_unit = unit.as_ref().map(|unit| format!("{name}-{unit}"));
        let (role, count) = (self.role(call), call.arguments().len());
        let keys = [
            self.special_case(call).map(str::to_owned),
            with_unit.clone(),
            (name == "date_part")
                .then(|| format!("extract-{}", unit.as_deref().unwrap_or_default())),
            Some(format!("{name}{role}/{count}")),
            Some(format!("{name}{role}/*")),
        ];
        let (key, meanings) = keys
            .into_iter()
            .flatten()
            .find_map(|key| IDIOMS.functions.get_key_value(&key))?;
        let forced = with_unit.is_some_and(|key| self.lacks(&key))
            || (name == "date_part"
                && !vocabulary::has(self.dialect, "date_part/2", IDIOMS.forms["double-colon"])
                && !self.gets_a_try(name))
            || (call.child(Part::OrderBy).is_some() && !self.allows("aggregate-order"));
        let template = self.choose(key, meanings, call, forced)?;
        let rewrite = match template.strip_prefix('!') {
            Some(code) => self.coded(code, call),
            None if template.is_empty() || call.children.len() != count => None,
            None if self.tokens.key(call.mark.end + 1) == "distinct" => None,
            None => {
                let template = template.replace("{unit}", unit.as_deref().unwrap_or_default());
                self.speller.fill(&template, &self.sqls(call.arguments()))
            }
        };
        self.or_stuck(name, rewrite)
    }

    /// Converts the first argument, where other engines would do so by themselves.
    fn fit_arguments(&mut self, call: &Node) {
        const ON_TEXT: &str = "left right lpad rpad substr substring length char_length upper lower trim replace split_part";
        let Some(first) = call.arguments().first().filter(|_| self.thorough) else {
            return;
        };
        let (name, speller) = (self.key(call), &self.speller);
        if listed("concat concat_ws", name) && self.request.repair_names && self.dialect.try_first {
            for argument in call
                .arguments()
                .iter()
                .filter(|argument| self.kind(argument) != Type::Text)
                .collect::<Vec<_>>()
            {
                if let Some(text) = self.speller.coerce(&self.sql(argument), "text") {
                    self.replace_operand(argument, text);
                }
            }
            return;
        }
        let fitted = if listed(ON_TEXT, name) && !self.dialect.loose_text {
            let is_other = !matches!(self.kind(first), Type::Text | Type::Unknown);
            is_other
                .then(|| speller.coerce(&self.sql(first), "text"))
                .flatten()
        } else if name == "round" && call.arguments().len() == 2 && !self.allows("round-float") {
            let may_be_float = self.kind(first) != Type::Decimal
                || self.is_changed(first)
                || self.request.repair_names;
            may_be_float
                .then(|| speller.apply("to_number", &[self.sql(first)]))
                .flatten()
        } else {
            None
        };
        if let Some(fitted) = fitted {
            self.replace_operand(first, fitted);
        }
    }

    /// Oracle reads a start of 0 as 1; the others count the place before the first, or give nothing.
    fn fit_start(&mut self, call: &Node) {
        let ("substr" | "substring", [_, start, ..]) = (self.key(call), call.arguments()) else {
            return;
        };
        match (start.span.len() == 1 && self.key(start) == "0").then(|| self.habit("minus")) {
            Some(Some(true)) => self.replace_operand(start, Sql::int(1)),
            Some(_) => self.warn(
                "A substring's first place is 1. Databases differ on what a start of 0 gives.",
            ),
            None => {}
        }
    }

    /// Words such as SYSDATE, which are called without parentheses.
    pub fn bare_function(&mut self, name: &'a Node) -> Option<Sql> {
        let word = self.key(name);
        // Quotes that anydb put there are no sign of a family.
        if word.starts_with(['`', '[']) && self.request.text.contains(&word[..1]) {
            self.note(
                IDIOMS.forms[if word.starts_with('`') {
                    "backticks"
                } else {
                    "brackets"
                }],
                true,
            );
        }
        if name.span.len() > 1
            || !listed(
                "sysdate systimestamp localtimestamp current_date rownum",
                word,
            )
        {
            return self.qualify_if_packed(name);
        }
        let is_column = |this: &Self| {
            matches!(
                this.meaning(name),
                Some(Meaning::Column(_) | Meaning::Value(_))
            )
        };
        if word == "rownum" {
            let selected = self
                .ancestors
                .iter()
                .rev()
                .find(|node| !matches!(node.part, Part::Group | Part::Infix));
            let selected = selected.is_some_and(|node| node.part == Part::Item);
            return (selected
                && (self.allows("rownum") || !is_column(self))
                && !self.takes("rownum"))
            .then(|| self.speller.apply("row_number", &[]))?;
        }
        let (key, meanings) = IDIOMS.functions.get_key_value(&format!("{word}/bare"))?;
        if vocabulary::own_meaning(self.dialect, key, meanings).is_none()
            && word.starts_with('s')
            && is_column(self)
        {
            return None;
        }
        let template = self.choose(key, meanings, name, false)?;
        self.speller.fill(template, &[])
    }

    /// The template to write instead of the call, unless it goes as it is.
    fn choose(
        &mut self,
        key: &str,
        meanings: &'static Meanings,
        call: &Node,
        forced: bool,
    ) -> Option<&'static str> {
        let own = vocabulary::own_meaning(self.dialect, key, meanings).filter(|_| !forced);
        // After an error, what the engine has only borrowed from another family is in doubt.
        let doubts = self.request.repair_names && !self.dialect.try_first;
        let own = own.filter(|own| !doubts || meanings.0[*own].0.has(self.dialect.family));
        let taken = own.is_some() || (!forced && self.gets_a_try(key));
        let families = meanings
            .0
            .iter()
            .fold(Families::NONE, |all, (families, _)| all.or(*families));
        self.note(families, taken);
        let mut fitting =
            (0..meanings.0.len()).filter(|at| !meanings.0[*at].0.and(self.source).is_empty());
        let (first, several) = (fitting.next(), fitting.next().is_some());
        let meant = first.filter(|_| !several);
        if meanings.0.len() > 1 && meant.is_none() {
            self.caution(key, own.map(|at| meanings.0[at].0), call);
        }
        match meant {
            Some(meant) if own.is_some_and(|own| own != meant) => Some(&meanings.0[meant].1),
            _ if taken => None,
            _ => Some(&meanings.0[first.unwrap_or(0)].1),
        }
    }

    fn caution(&mut self, key: &str, own: Option<Families>, call: &Node) {
        let Some(caution) = IDIOMS.cautions.get(key) else {
            return;
        };
        let concerns = caution
            .only
            .is_none_or(|only| own.is_some_and(|own| !own.and(only).is_empty()));
        if concerns
            && (!caution.nullable || call.arguments().iter().any(|value| self.is_nullable(value)))
        {
            self.warn(&caution.text);
        }
    }

    fn unit(&self, function: &str, node: &Node) -> Option<String> {
        let is_word = node.span.len() == 1
            && matches!(self.tokens.kind(node.span.start), Kind::Word | Kind::Number);
        // DATE and TIME take a value there, which may be the string 'now'.
        let written = self.constant(node).or_else(|| {
            (is_word && !matches!(function, "date" | "time" | "trunc"))
                .then(|| self.key(node).to_owned())
        });
        written.map(|written| IDIOMS.unit(function, &written))
    }

    /// The keyword that sets this form of a call apart, as in `SUBSTRING(x FROM 1)`.
    fn role(&self, call: &Node) -> String {
        let words = call
            .arguments()
            .iter()
            .map(|argument| self.tokens.before(argument.span.start));
        let mut words = words
            .filter(|word| listed("from in using separator both leading trailing as =>", word));
        words
            .next()
            .map(|word| format!("-{word}"))
            .unwrap_or_default()
    }

    /// An idiom that its arguments, not only their count, tell from others of its name.
    fn special_case(&self, call: &Node) -> Option<&'static str> {
        let is_type = |node: &Node| self.type_name(node.span.clone()).is_some();
        let is_code = |node: &Node| {
            self.constant(node)
                .is_some_and(|text| text.trim().parse::<i64>().is_err())
        };
        Some(match (self.key(call), call.arguments()) {
            // An engine that converts freely would read these codes as 0 places.
            ("round", [_, unit]) if is_code(unit) => "round-date",
            ("format", [value, code, ..]) if is_code(code) && self.type_of(value).is_number() => {
                "format-number"
            }
            ("trim", [cut, value]) if self.tokens.before(value.span.start) == "from" => {
                self.constant(cut)?.chars().nth(1).map(|_| "trim-several")?
            }
            ("concat", [_, _]) if self.dialect.family == Family::Oracle => "concat-pair",
            ("round", [_, places])
                if self.dialect.family == Family::Sqlite && self.key(places) == "-" =>
            {
                "round-negative"
            }
            ("trunc", [value]) if self.type_of(value).is_moment() => "trunc-day",
            ("extract" | "date_part", [_, value]) if self.elapsed_between(value).is_some() => {
                "extract-elapsed"
            }
            ("substr" | "substring", [_, start, ..]) if self.key(start) == "-" => {
                "substring-negative"
            }
            ("to_date", [_, _]) if self.parses_time(call) => "to_date-timed",
            ("time_to_sec", [value]) if self.key(value) == "timediff" => "time_to_sec-elapsed",
            ("split_part", [_, _, place]) if self.sql(place).as_int() == Some(-1) => {
                "split_part-last"
            }
            ("instr", [_, _, start]) if self.sql(start).as_int() == Some(-1) => "instr-last",
            ("left", [_, count]) if self.key(count) == "-" => "left-negative",
            ("right", [_, count]) if self.key(count) == "-" => "right-negative",
            ("substring", [_, pattern])
                if self
                    .constant(pattern)
                    .is_some_and(|text| text.parse::<i64>().is_err()) =>
            {
                "substring-pattern"
            }
            ("regexp_replace", [_, _, _, flags]) if self.constant(flags)? == "g" => {
                "regexp_replace-all"
            }
            ("group_concat", [_, .., last])
                if self.tokens.before(last.span.start) == "," && self.constant(last).is_none() =>
            {
                "group_concat-several"
            }
            ("group_concat", [_, _, _, ..]) => "group_concat-several",
            ("string_agg", _) if self.tokens.key(self.tokens.skip(call.mark.end)) == "within" => {
                "string_agg-within"
            }
            ("string_agg", _) if call.child(Part::OrderBy).is_some() => "string_agg-ordered",
            ("to_char", [_, format]) => {
                let format = self.constant(format)?.to_lowercase();
                let plain = ["yyyy", "mm", "dd", "hh24", "mi", "ss"]
                    .iter()
                    .fold(format, |rest, code| rest.replace(code, ""));
                plain
                    .contains(|c: char| !" -/:.,".contains(c))
                    .then_some("to_char-words")?
            }
            ("format", [value, format, ..]) => {
                let is_format = formats::read(&self.constant(format)?, formats::DOT_NET)?
                    .iter()
                    .any(|piece| matches!(piece, formats::Piece::Field(_)));
                (is_format && !self.constant(value).is_some_and(|text| text.contains('%')))
                    .then_some("format-date")?
            }
            ("convert", _) if !self.role(call).is_empty() => return None,
            // A column may be named like a type.
            ("convert", [value, kind])
                if is_type(kind) && (!is_type(value) || self.dialect.family == Family::Mysql) =>
            {
                "convert-type-last"
            }
            ("convert", [kind, _, ..]) if is_type(kind) => "convert-type-first",
            _ => return None,
        })
    }

    fn coded(&mut self, code: &str, call: &'a Node) -> Option<Sql> {
        let nodes = call.arguments();
        match code {
            "string_agg" => return self.string_agg(call),
            "convert" => return self.convert(call),
            "modified" => return self.modified(call),
            "elapsed" => return self.elapsed(&self.unit("extract", &nodes[0])?, &nodes[1]),
            "add_interval" | "subtract_interval" => {
                let steps = match self.interval(&nodes[1]) {
                    Some((_, steps)) => steps,
                    None => vec![(self.sql(&nodes[1]), "day".to_owned())],
                };
                return self.step(
                    self.sql(&nodes[0]),
                    &steps,
                    if code == "add_interval" { 1 } else { -1 },
                );
            }
            "time_difference" => {
                return self.speller.fill(
                    "@seconds_between({1}, {0})",
                    &self.sqls(nodes[0].arguments()),
                );
            }
            "regexp_like" => {
                let any_case = match nodes.get(2).map(|flags| self.constant(flags)) {
                    None => false,
                    Some(flags) => {
                        flags.filter(|flags| matches!(flags.as_str(), "i" | "c"))? == "i"
                    }
                };
                return self.regexp(self.sql(nodes.first()?), self.sql(nodes.get(1)?), any_case);
            }
            _ => {}
        }
        let (speller, arguments) = (&self.speller, self.sqls(nodes));
        let (first, rest) = arguments.split_first()?;
        let constant = |position: usize| arguments.get(position)?.constant.as_deref();
        let sticky = self.habit("minus") == Some(true);
        match code {
            "decode" => self.decode(nodes),
            "choose" => Some(case(
                Some(first),
                (1..).map(Sql::int).zip(rest.iter().cloned()),
                None,
            )),
            "field" => Some(case(
                Some(first),
                rest.iter().cloned().zip((1..).map(Sql::int)),
                Some(&Sql::int(0)),
            )),
            "greatest_present" | "least_present" => {
                let filled = (0..arguments.len().min(16)).map(|at| {
                    let (before, after) = arguments.split_at(at);
                    speller.fill("COALESCE({*})", &[after, before].concat())
                });
                let filled: Vec<_> = filled
                    .collect::<Option<_>>()
                    .filter(|_| (2..=16).contains(&arguments.len()))?;
                speller.apply(code.trim_end_matches("_present"), &filled)
            }
            "concat_ws" => {
                let template = "CASE WHEN {1} IS NOT NULL THEN @concat({0}, {1}) END";
                let parts = rest.iter().map(|part| {
                    Some(
                        speller
                            .fill(template, &[first.clone(), part.clone()])?
                            .of(Type::Text),
                    )
                });
                let joined =
                    speller.apply("concat_present", &parts.collect::<Option<Vec<_>>>()?)?;
                speller.fill(
                    "@substring_from({0}, @length({1}) + 1)",
                    &[joined, first.clone()],
                )
            }
            "substring" => self.substring(&arguments),
            "left" | "right" => match rest[0].as_int() {
                Some(count) if count < 0 && code == "right" => speller.apply(
                    "substring_from",
                    &[first.clone(), Sql::int(1_i64.checked_sub(count)?)],
                ),
                Some(count) if count < 0 => {
                    speller.fill("@left({0}, @greatest(@length({0}) + {1}, 0))", &arguments)
                }
                _ => speller.apply(code, &arguments),
            },
            "substring_index" => self.substring_index(&arguments),
            "to_timestamp" if first.kind == Type::Text => speller.coerce(first, "timestamp"),
            "to_timestamp" => speller.apply("from_unix_time", &arguments),
            "to_char" => {
                formats::format(speller, first, &formats::read_oracle(constant(1)?, sticky)?)
            }
            "format" => {
                let pieces = formats::read(
                    constant(1).filter(|codes| codes.len() > 1)?,
                    formats::DOT_NET,
                )?;
                formats::format(speller, first, &pieces)
                    .filter(|_| rest.len() == 1 || constant(2) == Some("en-US"))
            }
            "str_to_date" => formats::parse(
                speller,
                first,
                &formats::read(constant(1)?, formats::MYSQL)?,
            ),
            "to_day" => speller.coerce(
                &formats::parse(speller, first, &formats::read_oracle(constant(1)?, false)?)?,
                "date",
            ),
            "to_date" => {
                formats::parse(speller, first, &formats::read_oracle(constant(1)?, sticky)?)
            }
            _ => None,
        }
    }

    /// Unlike CASE, DECODE finds NULL equal to NULL.
    fn decode(&self, nodes: &[Node]) -> Option<Sql> {
        let (subject, rest) = nodes.split_first()?;
        let (subject, pairs) = (self.sql(subject), rest.chunks_exact(2));
        let otherwise = pairs.remainder().first().map(|node| self.sql(node));
        let mut branches = Vec::new();
        for pair in pairs {
            let template = match pair[0].bare().part {
                Part::Literal if self.key(&pair[0]) == "null" => "{0} IS NULL",
                Part::Literal | Part::Prefix | Part::TypedText => "{0} = {1}",
                _ => "@same({0}, {1})",
            };
            branches.push((
                self.speller
                    .fill(template, &[subject.clone(), self.sql(&pair[0])])?,
                self.sql(&pair[1]),
            ));
        }
        Some(case(None, branches.into_iter(), otherwise.as_ref()))
    }

    fn substring(&self, arguments: &[Sql]) -> Option<Sql> {
        let speller = &self.speller;
        let start = arguments.get(1)?;
        match (start.as_int(), &start.constant) {
            (None, Some(pattern)) => {
                return speller
                    .apply("regexp_substring", arguments)
                    .filter(|_| !pattern.contains('('));
            }
            (Some(back), _) if back < 0 => {
                let tail = speller.apply("right", &[arguments[0].clone(), start.times(-1)])?;
                return match arguments.get(2) {
                    Some(length) => speller.apply("left", &[tail, length.clone()]),
                    None => Some(tail),
                };
            }
            (Some(0), _) if arguments.len() == 3 => {
                return speller.fill("@left({0}, {2} - 1)", arguments);
            }
            _ => {}
        }
        speller.apply(
            if arguments.len() == 2 {
                "substring_from"
            } else {
                "substring"
            },
            arguments,
        )
    }

    fn substring_index(&self, arguments: &[Sql]) -> Option<Sql> {
        let (speller, [text, separator, count]) = (&self.speller, arguments) else {
            return None;
        };
        let count = count
            .as_int()
            .filter(|count| (-4..=4).contains(count) && *count != 0)?;
        let pair = [text.clone(), separator.clone()];
        if count == 1 {
            return speller.apply(
                "split_part",
                &[text.clone(), separator.clone(), Sql::int(1)],
            );
        }
        if count > 0 {
            let mut rest = speller.apply("concat", &pair)?;
            for _ in 0..count {
                rest = speller.apply("after_first", &[rest, separator.clone()])?;
            }
            return speller.fill(
                "@left({0}, @length({0}) - @length({1}))",
                &[text.clone(), rest],
            );
        }
        let reversed = |sql: &Sql| speller.apply("reverse", std::slice::from_ref(sql));
        let by_reversal = || {
            reversed(&self.substring_index(&[
                reversed(text)?,
                reversed(separator)?,
                Sql::int(-count),
            ])?)
        };
        let after_last = "@substring_from({0}, @last_position(@one_character({1}), {0}) + 1)";
        by_reversal().or_else(|| speller.fill(after_last, &pair).filter(|_| count == -1))
    }
}

fn case(
    subject: Option<&Sql>,
    branches: impl Iterator<Item = (Sql, Sql)>,
    otherwise: Option<&Sql>,
) -> Sql {
    let subject = subject
        .map(|subject| format!(" {}", subject.operand()))
        .unwrap_or_default();
    let branches: String = branches
        .map(|(when, then)| format!(" WHEN {} THEN {}", when.text, then.text))
        .collect();
    let otherwise = otherwise
        .map(|value| format!(" ELSE {}", value.text))
        .unwrap_or_default();
    Sql::new(
        format!("CASE{subject}{branches}{otherwise} END"),
        Type::Unknown,
    )
}
