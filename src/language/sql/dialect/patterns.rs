//! LIKE and its kin, regular expressions and GLOB.

use super::super::tree::Node;
use super::rewriter::Rewriter;
use super::spell::Sql;
use super::types::Type;

const MOST_ALTERNATIVES: usize = 32;

impl Rewriter<'_> {
    pub fn matching(&mut self, node: &Node, operator: &str, negated: bool) -> Option<Sql> {
        let form = match operator {
            "like" => return self.like(node, negated),
            "ilike" | "glob" | "rlike" | "regexp" => operator,
            _ => "tilde",
        };
        let ignores_case = form.starts_with('r');
        let misread = ignores_case
            && self.habit("regexp-ignores-case") == Some(true)
            && !self.has("regexp-ignores-case");
        if self.takes(form) && !misread {
            return None;
        }
        let operands = self.sqls(&node.children);
        let (subject, pattern) = (operands[0].clone(), operands[1].clone());
        let test = match (form, operands.len()) {
            ("ilike", 2)
                if pattern
                    .constant
                    .as_ref()
                    .is_some_and(|text| text.contains('\\'))
                    && !self.has("like-backslash") =>
            {
                self.speller.fill(
                    "LOWER({0}) LIKE LOWER({1}) ESCAPE {2}",
                    &[subject, pattern, self.speller.string("\\")],
                )
            }
            ("ilike", 2) => self.speller.apply("ilike", &operands),
            ("ilike", _) => self
                .speller
                .fill("LOWER({0}) LIKE LOWER({1}) ESCAPE {2}", &operands),
            ("glob", _) => pattern.constant.and_then(|glob| {
                self.regexp(subject, self.speller.string(&glob_as_regexp(&glob)), false)
            }),
            // MySQL's usual collations ignore letter case, and so does its REGEXP.
            _ => self.regexp(subject, pattern, ignores_case || operator.ends_with('*')),
        };
        let test = self.or_stuck(operator, test)?;
        let text = if negated || operator.starts_with('!') {
            format!("NOT {}", test.operand())
        } else {
            test.text
        };
        Some(Sql::new(text, Type::Condition))
    }

    fn like(&mut self, node: &Node, negated: bool) -> Option<Sql> {
        let (subject, pattern) = (
            &node.children[0],
            self.constant(&node.children[1]).unwrap_or_default(),
        );
        if !self.has("like-classes")
            && pattern
                .split_once('[')
                .is_some_and(|(_, rest)| rest.contains(']'))
        {
            let is_meant = self.habit("like-classes") == Some(true) && node.children.len() == 2;
            let regexp = like_as_regexp(&pattern).filter(|_| is_meant);
            let test = regexp.and_then(|regexp| {
                self.regexp(self.sql(subject), self.speller.string(&regexp), true)
            });
            if let Some(test) = test {
                return Some(if negated {
                    Sql::new(format!("NOT {}", test.operand()), Type::Condition)
                } else {
                    test
                });
            }
            self.warn(
                "[ and ] are plain characters in LIKE on this database, not a set of characters.",
            );
        }
        // A collation can say otherwise on either side, so this is not rewritten.
        let ignores_case = self.has("like-ignores-case");
        if self.habit("like-ignores-case") == Some(!ignores_case)
            && pattern.to_lowercase() != pattern.to_uppercase()
        {
            self.warn(match ignores_case {
                true => "LIKE usually ignores letter case on this database.",
                false => "LIKE usually minds letter case on this database. ILIKE ignores it.",
            });
        }
        // Only some engines look at a date or a number as text.
        if self.thorough
            && !self.dialect.loose_text
            && !matches!(self.kind(subject), Type::Text | Type::Unknown)
        {
            self.replace_operand(subject, self.speller.coerce(&self.sql(subject), "text")?);
        }
        None
    }

    /// An engine with no regular expressions may have a simpler match that does for this one.
    pub fn regexp(&self, subject: Sql, pattern: Sql, any_case: bool) -> Option<Sql> {
        let (speller, operands) = (&self.speller, [subject.clone(), pattern.clone()]);
        speller
            .apply(
                if any_case {
                    "regexp_any_case"
                } else {
                    "regexp"
                },
                &operands,
            )
            .or_else(|| {
                let (mut subject, mut pattern) =
                    (speller.coerce(&subject, "text")?, pattern.constant?);
                if any_case {
                    // `\D` is not `\d`.
                    (!pattern.contains('\\') || pattern == pattern.to_lowercase()).then_some(())?;
                    (subject, pattern) = (
                        speller.fill("LOWER({0})", &[subject])?,
                        pattern.to_ascii_lowercase(),
                    );
                }
                let globs = regexp_as_globs(&pattern)?.into_iter();
                let tests = globs
                    .map(|glob| speller.apply("glob", &[subject.clone(), speller.string(&glob)]));
                let tests: Vec<_> = tests.collect::<Option<_>>()?;
                Some(speller.fill("{* OR }", &tests)?.of(Type::Condition))
            })
    }
}

fn glob_as_regexp(glob: &str) -> String {
    let (mut regexp, mut in_class) = (String::from("^"), false);
    for next in glob.chars() {
        match next {
            '[' | ']' => {
                in_class = next == '[';
                regexp.push(next);
            }
            _ if in_class => regexp.push(next),
            '*' => regexp.push_str(".*"),
            '?' => regexp.push('.'),
            _ if ".+()|^${}\\".contains(next) => regexp.extend(['\\', next]),
            _ => regexp.push(next),
        }
    }
    regexp + "$"
}

/// SQL Server's LIKE, which has sets of characters. Engines disagree on some signs within a set.
fn like_as_regexp(pattern: &str) -> Option<String> {
    let (mut glob, mut rest) = (String::new(), pattern);
    while let Some(next) = rest.chars().next() {
        rest = &rest[next.len_utf8()..];
        match next {
            '[' => {
                let (set, after) = rest.split_once(']')?;
                (!matches!(set, "" | "^") && !set.contains(['[', '\\', '&', ':'])).then_some(())?;
                glob.push_str(&format!("[{set}]"));
                rest = after;
            }
            '%' => glob.push('*'),
            '_' => glob.push('?'),
            '*' | '?' => glob.extend(['[', next, ']']),
            _ => glob.push(next),
        }
    }
    // Open ends need no anchor, and `.` would stop at a line's end.
    let regexp = glob_as_regexp(&glob);
    let regexp = regexp.strip_prefix("^.*").unwrap_or(&regexp);
    Some(regexp.strip_suffix(".*$").unwrap_or(regexp).to_owned())
}

/// GLOB patterns of which one matches exactly where the regular expression does.
fn regexp_as_globs(pattern: &str) -> Option<Vec<String>> {
    let pattern = pattern
        .replace("\\d", "[0-9]")
        .replace("\\w", "[0-9A-Za-z_]");
    let tree = regex_syntax::ParserBuilder::new()
        .dot_matches_new_line(true)
        .build()
        .parse(&pattern)
        .ok()?;
    let finish = |glob: String| {
        let glob = glob.strip_prefix(START).map_or_else(
            || format!("*{}", glob.replace(LOOSE_START, "")),
            str::to_owned,
        );
        let glob = glob.strip_suffix(END).map_or_else(
            || format!("{}*", glob.trim_end_matches(LOOSE_END)),
            str::to_owned,
        );
        (!glob.contains([START, END, LOOSE_START, LOOSE_END])).then(|| glob.replace("**", "*"))
    };
    let loose_inside = |glob: &String| glob.rfind(LOOSE_START).is_some_and(|at| at > 0);
    let globs = alternatives(&tree, true)?;
    globs
        .into_iter()
        .map(|glob| {
            if loose_inside(&glob) {
                None
            } else {
                finish(glob)
            }
        })
        .collect()
}

const START: char = '\u{1}';
const END: char = '\u{2}';
/// These stand for "any more of the same", which changes nothing at an end that has no anchor.
const LOOSE_START: char = '\u{3}';
const LOOSE_END: char = '\u{4}';

fn alternatives(tree: &regex_syntax::hir::Hir, leads: bool) -> Option<Vec<String>> {
    use regex_syntax::hir::{Class, HirKind, Look};
    let one = |text: String| Some(vec![text]);
    let product = |parts: Vec<Vec<String>>| {
        parts
            .into_iter()
            .try_fold(vec![String::new()], |heads, tails| {
                let joined = heads
                    .iter()
                    .flat_map(|head| tails.iter().map(move |tail| format!("{head}{tail}")));
                (heads.len() * tails.len() <= MOST_ALTERNATIVES).then(|| joined.collect())
            })
    };
    match tree.kind() {
        HirKind::Empty => one(String::new()),
        HirKind::Look(Look::Start) => one(START.into()),
        HirKind::Look(Look::End) => one(END.into()),
        HirKind::Literal(text) => {
            let quoted = |c: char| {
                if "*?[%_".contains(c) {
                    format!("[{c}]")
                } else {
                    c.into()
                }
            };
            one(str::from_utf8(&text.0).ok()?.chars().map(quoted).collect())
        }
        HirKind::Class(Class::Unicode(class)) => {
            let (mut class, mut text) = (class.clone(), String::from("["));
            if class.ranges().last()?.end() == char::MAX {
                class.negate();
                text.push('^');
            }
            for range in class.ranges() {
                (![range.start(), range.end()]
                    .iter()
                    .any(|c| "]^-".contains(*c) || c.is_control()))
                .then_some(())?;
                text.push(range.start());
                text.extend(
                    (range.end() > range.start())
                        .then(|| ['-', range.end()])
                        .into_iter()
                        .flatten(),
                );
            }
            one(if class.ranges().is_empty() {
                "?".into()
            } else {
                text + "]"
            })
        }
        HirKind::Capture(group) => alternatives(&group.sub, leads),
        HirKind::Concat(parts) => product(
            parts
                .iter()
                .enumerate()
                .map(|(at, part)| alternatives(part, leads && at == 0))
                .collect::<Option<_>>()?,
        ),
        HirKind::Alternation(parts) => {
            let all: Vec<_> = parts
                .iter()
                .map(|part| alternatives(part, leads))
                .collect::<Option<_>>()?;
            Some(all.concat()).filter(|all| all.len() <= MOST_ALTERNATIVES)
        }
        HirKind::Repetition(repeat) if repeat.min <= 64 => {
            let unit = alternatives(&repeat.sub, false)?;
            let mut parts = vec![unit.clone(); repeat.min as usize];
            match repeat.max {
                None if unit == ["?"] => parts.push(vec!["*".into()]),
                None if leads => parts.insert(0, vec![LOOSE_START.into()]),
                None => parts.push(vec![LOOSE_END.into()]),
                Some(most) => parts.extend(
                    (repeat.min..most)
                        .take(8)
                        .map(|_| [unit.clone(), vec![String::new()]].concat()),
                ),
            }
            product(parts).filter(|all: &Vec<String>| all.iter().all(|glob| glob.len() < 1000))
        }
        _ => None,
    }
}
