//! LIKE and its kin, regular expressions and GLOB.

use super::super::expression::Sql;
use super::super::regexps::{glob_as_regexp, like_as_regexp, regexp_as_globs};
use super::super::rewriter::Rewriter;
use super::super::value_type::Type;
use crate::language::sql::tree::Node;

impl Rewriter<'_> {
    pub fn matching(&mut self, node: &Node, operator: &str, negated: bool) -> Option<Sql> {
        let form = match operator {
            "like" => return self.like(node, negated),
            "ilike" | "glob" | "rlike" | "regexp" => operator,
            _ => "tilde",
        };
        let ignores_case = form.starts_with('r');
        let misread = ignores_case
            && self.analysis.source_has("regexp-ignores-case") == Some(true)
            && !self.target.supports("regexp-ignores-case");
        if self.check_form(form) && !misread {
            if ignores_case && self.target.lacks("regexp-ignores-case") {
                self.findings.warn(
                    "REGEXP usually minds letter case on this database. (?i) before the pattern ignores it.",
                );
            }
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
                    && !self.target.supports("like-backslash") =>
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
                self.speller.apply("glob", &operands).or_else(|| {
                    self.regexp(subject, self.speller.string(&glob_as_regexp(&glob)), false)
                })
            }),
            // MySQL's usual collations ignore letter case, and so does its REGEXP.
            _ => self.regexp(subject, pattern, ignores_case || operator.ends_with('*')),
        };
        let test = self.findings.or_untranslated(operator, test)?;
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
        if !self.target.supports("like-classes")
            && pattern
                .split_once('[')
                .is_some_and(|(_, rest)| rest.contains(']'))
        {
            let is_meant =
                self.analysis.source_has("like-classes") == Some(true) && node.children.len() == 2;
            if is_meant
                && let Some(regexp) = like_as_regexp(&pattern)
                && let Some(test) =
                    self.regexp(self.sql(subject), self.speller.string(&regexp), true)
            {
                return Some(if negated {
                    Sql::new(format!("NOT {}", test.operand()), Type::Condition)
                } else {
                    test
                });
            }
            self.findings.warn(
                "[ and ] are plain characters in LIKE on this database, not a set of characters.",
            );
        }
        // A collation can say otherwise on either side, so this is not rewritten.
        let ignores_case = self.target.supports("like-ignores-case");
        if self.analysis.source_has("like-ignores-case") == Some(!ignores_case)
            && pattern.to_lowercase() != pattern.to_uppercase()
        {
            self.findings.warn(if ignores_case {
                "LIKE usually ignores letter case on this database."
            } else {
                "LIKE usually minds letter case on this database. ILIKE ignores it."
            });
        }
        // Only some engines look at a date or a number as text.
        if self.is_translating
            && !self.target.dialect.loose_text
            && !matches!(self.target_type(subject), Type::Text | Type::Unknown)
        {
            self.draft
                .replace_operand(subject, self.speller.coerce(&self.sql(subject), "text")?);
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
                    if pattern.contains('\\') && pattern != pattern.to_lowercase() {
                        return None;
                    }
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
