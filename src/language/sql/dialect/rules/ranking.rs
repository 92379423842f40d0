//! DISTINCT ON and WITH TIES, where the engine has neither: a window ranks the rows, and an outer
//! query picks them.

use std::collections::HashSet;

use super::super::expression::Sql;
use super::super::rewriter::Rewriter;
use crate::language::sql::tokens::TokenKind;
use crate::language::sql::tree::{Node, NodeKind};
use crate::profile::dialect::Paging;

impl<'a> Rewriter<'a> {
    /// An engine of another family may reject some uses of DISTINCT ON, and read a position as a
    /// constant.
    fn lacks_distinct_on(&self, distinct: &Node) -> bool {
        let is_doubtful = self.target.is_retry
            || distinct
                .children
                .iter()
                .any(|key| key.kind == NodeKind::Literal);
        !self.target.accepts("distinct-on")
            || (is_doubtful && !self.target.supports("complete-distinct-on"))
    }

    pub fn lacks_ties(&self) -> bool {
        !self.target.supports("fetch-ties") && self.target.dialect.paging != Paging::Top
    }

    /// Whether the query's sort keys may move into a window, which knows no aliases or positions.
    pub fn sorts_in_window(&self, query: &Node, select: &Node) -> bool {
        let limit = select
            .child(NodeKind::Top)
            .or_else(|| query.child(NodeKind::Fetch));
        let has_ties = limit.is_some_and(|limit| self.tokens.before(limit.span.end) == "ties");
        (has_ties && self.lacks_ties() && !self.target.accepts("fetch-ties"))
            || select
                .child(NodeKind::DistinctOn)
                .is_some_and(|distinct| self.lacks_distinct_on(distinct))
    }

    pub fn distinct_on(&mut self, query: &'a Node) {
        let Some(select) = query.child(NodeKind::Select) else {
            return;
        };
        let Some(distinct) = select.child(NodeKind::DistinctOn) else {
            return;
        };
        self.check_form("distinct-on");
        if !self.lacks_distinct_on(distinct) {
            return;
        }
        let value = |key: &Node| {
            self.unlabelled(self.analysis.item_meant(select, key).unwrap_or(key))
                .text
        };
        let keys = distinct
            .children
            .iter()
            .map(value)
            .collect::<Vec<_>>()
            .join(", ");
        let order = query.child(NodeKind::OrderBy);
        let order = order.map_or_else(
            || format!("ORDER BY {keys}"),
            |order| self.draft.text(order.span.clone()),
        );
        let windows = format!(
            "ROW_NUMBER() OVER (PARTITION BY {keys} {order}) AS anydb_rank, ROW_NUMBER() OVER \
             ({order}) AS anydb_place"
        );
        // A limit that follows SELECT would land in the inner query.
        let is_limited = [NodeKind::Limit, NodeKind::Offset, NodeKind::Fetch]
            .into_iter()
            .any(|part| query.child(part).is_some());
        let can_page = select.child(NodeKind::Top).is_none()
            && !(is_limited
                && matches!(self.target.dialect.paging, Paging::Top | Paging::SkipFirst));
        if !can_page
            || self
                .pick_ranked(query, &windows, "anydb_rank = 1 ORDER BY anydb_place")
                .is_none()
        {
            self.findings.note_untranslated("distinct on");
        }
    }

    pub fn with_ties(&mut self, query: &Node, count: &Sql) -> Option<()> {
        if !query.child(NodeKind::Select)?.head.is_empty() {
            return None;
        }
        let window = format!(
            "RANK() OVER ({}) AS anydb_rank",
            self.draft
                .text(query.child(NodeKind::OrderBy)?.span.clone())
        );
        self.pick_ranked(
            query,
            &window,
            &format!("anydb_rank <= {} ORDER BY anydb_rank", count.operand()),
        )
    }

    /// The list with which an outer query selects these columns. Each needs a name of its own.
    pub fn column_names(&self, select: &Node) -> Option<String> {
        let tokens = self.tokens;
        let name = |item: &Node| {
            item.item_name()
                .filter(|at| tokens.kind(*at) != TokenKind::Text)
        };
        let names: Vec<_> = select
            .all(NodeKind::Item)
            .map(name)
            .collect::<Option<_>>()?;
        let distinct: HashSet<_> = names.iter().map(|at| tokens.folded(*at)).collect();
        if distinct.len() < names.len() {
            return None;
        }
        let names: Vec<_> = names.into_iter().map(|at| tokens.text(at)).collect();
        Some(names.join(", "))
    }

    fn pick_ranked(&mut self, query: &Node, windows: &str, picking: &str) -> Option<()> {
        let select = query.child(NodeKind::Select)?;
        let names = self.column_names(select)?;
        let items: Vec<_> = select.all(NodeKind::Item).collect();
        let values = self
            .draft
            .text(items.first()?.span.start..items.last()?.span.end);
        let rest = self
            .draft
            .text(select.child(NodeKind::From)?.span.start..select.span.end);
        let (start, end) = (
            select.span.start,
            query.child(NodeKind::OrderBy).unwrap_or(select).span.end,
        );
        self.draft.replace_tokens(
            start..end,
            format!(
                "SELECT {names} FROM (SELECT {values}, {windows} {rest}) t_{start} WHERE {picking}"
            ),
        );
        Some(())
    }
}
