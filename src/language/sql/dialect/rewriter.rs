//! What each rule of `rules/` works with: the statement's analysis, the engine, and the edits so
//! far.

use std::collections::HashMap;

use super::analysis::Analysis;
use super::draft::Draft;
use super::expression::Sql;
use super::findings::{Findings, Reception};
use super::speller::Speller;
use super::target::Target;
use super::value_type::Type;
use super::vocabulary::{Families, IDIOMS};
use crate::language::sql::tokens::Tokens;
use crate::language::sql::tree::{Node, NodeKind};
use crate::language::sql::words::listed;

pub struct Rewriter<'a> {
    pub tokens: &'a Tokens<'a>,
    pub analysis: Analysis<'a>,
    pub target: Target<'a>,
    pub speller: Speller<'a>,
    pub draft: Draft<'a>,
    pub findings: Findings,
    /// Set once the statement is known not to suit the engine, so that reading the catalog is worth
    /// it.
    pub is_translating: bool,
    /// The nodes above the one being visited, the outermost first.
    pub ancestors: Vec<&'a Node>,
    /// The row limit that an outer query's ROWNUM pushes down to the query at this token.
    pub pushed_limits: HashMap<usize, Sql>,
}

impl<'a> Rewriter<'a> {
    pub fn new(
        analysis: Analysis<'a>,
        target: Target<'a>,
        speller: Speller<'a>,
        draft: Draft<'a>,
    ) -> Self {
        Self {
            tokens: analysis.tokens,
            analysis,
            target,
            speller,
            draft,
            findings: Findings::new(),
            is_translating: false,
            ancestors: Vec::new(),
            pushed_limits: HashMap::new(),
        }
    }

    /// The nearest enclosing node that is not a pair of parentheses.
    pub fn parent(&self) -> Option<&'a Node> {
        self.ancestors
            .iter()
            .rfind(|node| std::ptr::eq(node.unwrapped(), **node))
            .copied()
    }

    /// Notes that the statement uses a form, and tells whether it goes as written.
    pub fn check_form(&mut self, form: &str) -> bool {
        let is_accepted = self.target.accepts(form);
        self.note_idiom(form, IDIOMS.forms[form], is_accepted);
        is_accepted
    }

    /// Notes that the statement uses the idiom `key`, which these families have.
    pub fn note_idiom(&mut self, key: &str, families: Families, is_accepted: bool) {
        let reception = if is_accepted {
            Reception::Accepted
        } else if self.target.misreads(key) {
            Reception::Misread
        } else {
            Reception::Rejected
        };
        self.findings.note(families, reception);
    }

    /// A node's first token, in lower case.
    pub fn key(&self, node: &Node) -> &'a str {
        self.tokens.key(node.span.start)
    }

    /// The value of a string literal or a text parameter, as rewritten so far.
    pub fn constant(&self, node: &Node) -> Option<String> {
        match self.draft.replacement(node.unwrapped()) {
            Some(replaced) => replaced.constant.clone(),
            None => self.analysis.constant(node),
        }
    }

    /// The type that the expression has on the engine.
    pub fn target_type(&self, node: &Node) -> Type {
        match self
            .draft
            .replacement(node)
            .or_else(|| self.draft.replacement(node.unwrapped()))
        {
            Some(replaced) if replaced.kind != Type::Unknown => replaced.kind,
            _ => self.analysis.type_of(node),
        }
    }

    /// An expression as rewritten so far.
    pub fn sql(&self, node: &Node) -> Sql {
        let kind = self.target_type(node);
        if let Some(replaced) = self.draft.replacement(node) {
            return replaced.clone().of(kind);
        }
        let atomic = match node.kind {
            NodeKind::Call => node.children.len() == node.arguments().len(),
            part => matches!(
                part,
                NodeKind::Literal
                    | NodeKind::Name
                    | NodeKind::Group
                    | NodeKind::Case
                    | NodeKind::Star
            ),
        };
        Sql {
            text: self.draft.text(node.span.clone()),
            kind,
            atomic,
            constant: self.constant(node),
            date: None,
        }
    }

    pub fn sqls(&self, nodes: &[Node]) -> Vec<Sql> {
        nodes.iter().map(|node| self.sql(node)).collect()
    }

    /// A select item's value without the label that it may have been given since.
    pub fn unlabelled(&self, value: &Node) -> Sql {
        let sql = self.sql(value);
        match self.draft.labelled.get(&value.span.start) {
            Some(length) => Sql::new(&sql.text[..*length], sql.kind),
            None => sql,
        }
    }

    /// Replaces an expression, which is the node being visited or one below it.
    pub fn replace(&mut self, node: &Node, sql: Sql) {
        let (before, after) = (
            self.tokens.before(node.span.start),
            self.tokens.key(node.span.end),
        );
        let opens = matches!(
            before,
            "(" | "," | "select" | "where" | "having" | "on" | "by" | "when" | "then" | "else"
        );
        let is_operator = |node: &&Node| {
            matches!(
                node.kind,
                NodeKind::Infix
                    | NodeKind::Prefix
                    | NodeKind::Suffix
                    | NodeKind::Cast
                    | NodeKind::Logic
                    | NodeKind::Interval
            )
        };
        let holder = self.ancestors.last().filter(|parent| is_operator(parent));
        let is_selected_test = sql.kind == Type::Condition
            && self
                .ancestors
                .last()
                .is_some_and(|parent| parent.kind == NodeKind::Item);
        let sql = if is_selected_test {
            Sql {
                text: sql.operand(),
                atomic: true,
                ..sql
            }
        } else {
            sql
        };
        let is_compared = holder.is_some_and(|parent| {
            parent.kind == NodeKind::Infix
                && listed(
                    "= <> != < > <= >= between",
                    self.tokens.key(parent.head.start),
                )
        });
        let alone = (opens && (holder.is_none() || matches!(after, ")" | ",")))
            || (is_compared && (sql.kind.is_moment() || sql.kind.is_number()));
        let is_case = sql.text.starts_with("CASE ")
            && sql.text.ends_with(" END")
            && sql.text.matches("CASE ").count() == 1;
        self.draft
            .replace(node.span.clone(), sql, !alone && !is_case);
    }
}
