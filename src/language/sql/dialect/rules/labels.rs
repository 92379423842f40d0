//! The names of result columns, which a translation must keep.

use super::super::rewriter::Rewriter;
use crate::language::sql::quoting::quote_name;
use crate::language::sql::tokens::TokenKind;
use crate::language::sql::tree::{Node, NodeKind};

impl Rewriter<'_> {
    /// Some engines name a union's column only if every branch gives it that name.
    fn label_as_first_branch(&mut self, select: &Node) {
        let union = self
            .ancestors
            .last()
            .filter(|holder| holder.kind == NodeKind::SetOperation);
        let Some(first) = union
            .map(|union| &union.children[0])
            .filter(|first| first.span != select.span)
        else {
            return;
        };
        for (model, item) in first.all(NodeKind::Item).zip(select.all(NodeKind::Item)) {
            if let Some(name) = model.item_name()
                && item.alias.is_none()
                && item.children[0].kind != NodeKind::Star
            {
                self.draft.surround(
                    item.span.clone(),
                    "",
                    &format!(" AS {}", self.tokens.text(name)),
                );
            }
        }
    }

    /// Moves the name of SQL Server's `total = SUM(amount)` behind its value. Elsewhere it is a
    /// comparison.
    fn move_leading_label(&mut self, item: &Node) -> bool {
        if !(self.analysis.names_itself(item)
            && self.analysis.source_has("equals-alias") == Some(true))
            || self.target.supports("equals-alias")
        {
            return false;
        }
        let (value, name) = (
            self.sql(&item.children[0].children[1]).text,
            self.tokens.text(item.span.start),
        );
        self.draft
            .replace_tokens(item.span.clone(), format!("{value} AS {name}"));
        self.draft.labelled.insert(item.span.start, value.len());
        true
    }

    /// Gives a rewritten expression the name that it would have had.
    pub fn label_items(&mut self, select: &Node) {
        let is_later = self.ancestors.last().is_some_and(|union| {
            union.kind == NodeKind::SetOperation && union.span.start != select.span.start
        });
        if is_later && !self.target.accepts("first-branch-names") {
            return self.label_as_first_branch(select);
        }
        let unnamed = select
            .all(NodeKind::Item)
            .filter(|item| item.alias.is_none() && !self.move_leading_label(item));
        let unnamed: Vec<_> = unnamed.collect();
        if !self.is_translating {
            return;
        }
        let is_first = |holder: &&Node| {
            holder.kind != NodeKind::SetOperation || holder.span.start == select.span.start
        };
        let is_result = self
            .ancestors
            .iter()
            .all(|holder| matches!(holder.kind, NodeKind::Query | NodeKind::SetOperation))
            && self.ancestors.iter().all(is_first);
        for item in unnamed {
            let mut value = &item.children[0];
            let loses_name = value.kind == NodeKind::Cast && !self.target.supports("named-casts");
            if !(self.draft.is_changed(value) || loses_name) || value.kind == NodeKind::Star {
                continue;
            }
            while value.kind == NodeKind::Cast {
                value = &value.children[0];
            }
            let written = self.tokens.slice(item.span.clone());
            let is_column = value.kind == NodeKind::Name && self.analysis.resolve(value).is_some();
            let is_plain = written.len() <= self.target.dialect.longest_name
                && !written.contains(['?', '"', '\\', '\n', '{', ';'])
                && item
                    .span
                    .clone()
                    .all(|at| self.tokens.kind(at) != TokenKind::Marker);
            let label = if is_column {
                self.tokens.text(value.span.end - 1).to_owned()
            } else if is_result && is_plain {
                quote_name(self.target.syntax, written)
            } else {
                continue;
            };
            self.draft
                .labelled
                .insert(item.span.start, self.draft.text(item.span.clone()).len());
            self.draft
                .surround(item.span.clone(), "", &format!(" AS {label}"));
        }
    }
}
