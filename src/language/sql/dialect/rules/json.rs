//! Extraction from JSON: the arrows, and the functions that take a path.

use super::super::expression::Sql;
use super::super::json_path::{self, PathStep};
use super::super::rewriter::Rewriter;
use crate::language::sql::tree::{Node, NodeKind};
use crate::language::sql::words::listed;

impl Rewriter<'_> {
    /// `->`, `->>`, `#>` and `#>>`.
    pub fn json_arrow(&mut self, node: &Node, operator: &str) -> Option<Sql> {
        let (document, right) = (&node.children[0], &node.children[1]);
        let (form, steps) = match self.constant(right) {
            Some(text) if operator.starts_with('#') => {
                ("json-array-arrow", json_path::read_array(&text))
            }
            Some(text) if text.starts_with("$.") || text.starts_with("$[") => {
                ("json-path-arrow", json_path::read(&text))
            }
            Some(text) => ("json-key-arrow", PathStep::key(&text).map(|key| vec![key])),
            None => (
                "json-key-arrow",
                Some(vec![PathStep::Index(self.key(right).parse().ok()?)]),
            ),
        };
        if self.check_form(form) {
            let is_compared = self
                .parent()
                .is_some_and(|parent| self.analysis.is_condition(parent));
            if operator == "->" && is_compared && self.target.supports("json-as-text") {
                self.findings.warn(
                    "-> gives JSON text on this database, which equals no number \
                    and no bare string. Use ->>.",
                );
            }
            return None;
        }
        let translation =
            steps.and_then(|steps| self.extract(document, &steps, operator.ends_with(">>")));
        self.findings.or_untranslated(operator, translation)
    }

    /// A function whose arguments are a document, and then a path or each key of one.
    pub fn json_call(&self, call: &Node, as_text: bool) -> Option<Sql> {
        let (document, rest) = call.arguments().split_first()?;
        let steps = if self.key(call).contains("_path") {
            rest.iter()
                .map(|key| PathStep::element(&self.constant(key)?))
                .collect::<Option<_>>()?
        } else {
            json_path::read(&self.constant(rest.first()?)?)?
        };
        self.extract(document, &steps, as_text)
    }

    /// `JSON_UNQUOTE` of an extraction.
    pub fn json_unquote(&self, call: &Node) -> Option<Sql> {
        self.speller.apply(
            "json_text",
            &[
                self.sql(call.arguments().first()?),
                self.speller.string("$"),
            ],
        )
    }

    /// MySQL and SQLite compare and compute with what they extract, so there it becomes a plain
    /// value.
    fn extract(&self, document: &Node, steps: &[PathStep], as_text: bool) -> Option<Sql> {
        let arguments = [
            self.sql(document),
            self.speller.string(&json_path::as_path(steps)),
        ];
        let parent = self.parent()?;
        let word = self.tokens.key(parent.head.start);
        let is_compared =
            parent.kind == NodeKind::Infix && listed("= <> != < > <= >= between in like", word);
        let is_number = |other: &Node| match other.children.first() {
            Some(item) if other.kind == NodeKind::Group => self.analysis.type_of(item).is_number(),
            _ => self.analysis.type_of(other).is_number(),
        };
        let wants_number = match parent.kind {
            NodeKind::Infix if is_compared => parent.children.iter().any(is_number),
            NodeKind::Infix => listed("+ - * /", word),
            NodeKind::Call => listed("sum avg round abs", word),
            _ => false,
        };
        let is_unquoted = parent.kind == NodeKind::Call && word == "json_unquote";
        if is_unquoted || !(as_text || is_compared || wants_number) {
            return self.speller.apply("json_part", &arguments);
        }
        let text = self.speller.apply("json_text", &arguments)?;
        if wants_number {
            self.speller.apply("to_number", &[text])
        } else {
            Some(text)
        }
    }
}
