//! Walks a statement from its leaves up, and gives each node to the rule for its kind.

mod aggregates;
mod calls;
mod casts;
mod clauses;
mod comparisons;
mod dates;
mod extremes;
mod functions;
mod json;
mod labels;
mod operators;
mod paging;
mod patterns;
mod ranking;
mod time_zones;
mod truth;

use super::draft::MARK;
use super::expression::Sql;
use super::rewriter::Rewriter;
use super::speller::MAX_BYTES_WRITTEN;
use super::vocabulary::Families;
use crate::language::sql::tree::{Node, NodeKind};
use crate::model::Result;

/// A template that repeats its argument doubles the text at each level of nesting. A translation
/// may only do so up to this size, plus `MAX_GROWTH` times the size of what was written.
const FREE_BYTES: usize = 8 * 1024;
const MAX_GROWTH: usize = 32;
/// How much of a statement a warning quotes.
const MAX_QUOTED_CHARACTERS: usize = 60;
const MAX_SUGGESTED_BYTES: usize = 600;

impl<'a> Rewriter<'a> {
    /// The new text, if there is one. A first walk tells the statement's family, by which a second
    /// reads what families read differently.
    pub fn run(&mut self) -> Result<Option<String>> {
        self.visit(self.analysis.tree);
        let is_foreign = self.findings.is_foreign || !self.draft.is_empty();
        if !is_foreign && !self.target.is_retry {
            self.analysis.check_catalog()?;
            self.warn_of_other_reading();
            return Ok(None);
        }
        let is_valid_as_written = !self.findings.is_rejected && !self.target.is_retry;
        let first_change = self.draft.first_change();
        self.analysis.set_source(if is_foreign {
            self.findings.families
        } else {
            Families::NONE
        });
        self.is_translating = true;
        self.draft.clear();
        self.speller.used.take();
        self.findings.warnings.clear();
        self.findings.untranslated.clear();
        self.visit(self.analysis.tree);
        self.analysis.check_catalog()?;
        if self.is_over_budget() {
            self.findings
                .warn("The statement is too large to translate, so it went as written.");
            return Ok(None);
        }
        if is_valid_as_written && let Some(written) = first_change.or(self.draft.first_change()) {
            let written: String = written.chars().take(MAX_QUOTED_CHARACTERS).collect();
            if !self.draft.is_empty() {
                self.findings.warn(format!(
                    "This database may read `{written}` in another sense. anydb took the reading \
                     of other databases for the whole statement, so other parts of it may differ \
                     too. rewrittenQuery shows each change."
                ));
            }
        }
        Ok(self.draft.statement())
    }

    fn is_over_budget(&self) -> bool {
        self.speller.is_over_budget() || self.draft.bytes_written.get() > MAX_BYTES_WRITTEN
    }

    /// A statement can suit the engine and yet be plainly in the style of one family that reads it
    /// otherwise.
    fn warn_of_other_reading(&mut self) {
        let (families, dialect) = (self.findings.families, self.target.dialect);
        if families.names().count() != 1 || families.has(dialect.family) || dialect.try_first {
            return;
        }
        self.analysis.set_source(families);
        self.visit(self.analysis.tree);
        let Some(other) = self.draft.statement() else {
            return;
        };
        let family: String = families.names().collect();
        let mut warning = format!(
            "This went as written, but in the {family} dialect it would mean something else."
        );
        if other.len() < MAX_SUGGESTED_BYTES && !other.contains(MARK) && !self.is_over_budget() {
            warning += &format!(" For that meaning, send: {other}");
        }
        self.findings.warn(warning);
    }

    fn visit(&mut self, node: &'a Node) {
        if node.kind == NodeKind::Select {
            self.push_down_rownum(node);
        }
        self.ancestors.push(node);
        for child in &node.children {
            self.visit(child);
        }
        self.ancestors.pop();
        if self.is_over_budget() {
            return;
        }
        let translation = match node.kind {
            NodeKind::Literal => self.literal(node),
            NodeKind::TypedText => self.typed_text(node),
            NodeKind::Name => self.bare_function(node),
            NodeKind::Call => self.call(node),
            NodeKind::Cast => self.double_colon(node),
            NodeKind::Infix => self.infix(node),
            NodeKind::Suffix => self.suffix(node),
            NodeKind::Logic => self.logic(node),
            _ => {
                self.clause(node);
                None
            }
        };
        match translation {
            Some(sql) if self.grows_too_much(node, &sql) => {
                self.findings.note_untranslated(&format!(
                    "this deeply nested {}",
                    self.tokens.key(node.head.start)
                ));
            }
            Some(sql) => self.replace(node, sql),
            None => {}
        }
        self.fit_whole_number(node);
        self.fit_truth(node);
    }

    fn grows_too_much(&self, node: &Node, translation: &Sql) -> bool {
        let (size, written) = (
            translation.text.len(),
            self.tokens.slice(node.span.clone()).len(),
        );
        size > FREE_BYTES + MAX_GROWTH * written
            && size > self.draft.text(node.span.clone()).len() * 3 / 2
    }
}
