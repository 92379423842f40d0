//! DISTINCT ON and WITH TIES, where the engine has neither: a window ranks the rows, and an outer query picks them.

use std::collections::HashSet;

use super::super::tokens::Kind;
use super::super::tree::{Node, Part};
use super::rewriter::Rewriter;
use super::spell::Sql;
use crate::profile::dialect::{Family, Paging};

impl<'a> Rewriter<'a> {
    /// An engine of another family may reject some uses of DISTINCT ON, and read a position as a constant.
    fn lacks_distinct_on(&self, distinct: &Node) -> bool {
        let is_doubtful = self.request.repair_names
            || distinct
                .children
                .iter()
                .any(|key| key.part == Part::Literal);
        !self.allows("distinct-on") || (is_doubtful && self.dialect.family != Family::Postgres)
    }

    pub fn lacks_ties(&self) -> bool {
        !self.has("fetch-ties") && self.dialect.paging != Paging::Top
    }

    /// Whether the query's sort keys may move into a window, which knows no aliases or positions.
    pub fn sorts_in_window(&self, query: &Node, select: &Node) -> bool {
        let limit = select.child(Part::Top).or_else(|| query.child(Part::Fetch));
        let has_ties = limit.is_some_and(|limit| self.tokens.before(limit.span.end) == "ties");
        (has_ties && self.lacks_ties() && !self.allows("fetch-ties"))
            || select
                .child(Part::DistinctOn)
                .is_some_and(|distinct| self.lacks_distinct_on(distinct))
    }

    pub fn distinct_on(&mut self, query: &'a Node) {
        let Some(select) = query.child(Part::Select) else {
            return;
        };
        let Some(distinct) = select.child(Part::DistinctOn) else {
            return;
        };
        self.takes("distinct-on");
        if !self.lacks_distinct_on(distinct) {
            return;
        }
        let value = |key: &Node| {
            self.unlabelled(self.item_meant(select, key).unwrap_or(key))
                .text
        };
        let keys = distinct
            .children
            .iter()
            .map(value)
            .collect::<Vec<_>>()
            .join(", ");
        let order = query.child(Part::OrderBy);
        let order = order.map_or_else(
            || format!("ORDER BY {keys}"),
            |order| self.text(order.span.clone()),
        );
        let windows = format!(
            "ROW_NUMBER() OVER (PARTITION BY {keys} {order}) AS anydb_rank, ROW_NUMBER() OVER ({order}) AS anydb_place"
        );
        // A limit that follows SELECT would land in the inner query.
        let is_limited = [Part::Limit, Part::Offset, Part::Fetch]
            .into_iter()
            .any(|part| query.child(part).is_some());
        let can_page = select.child(Part::Top).is_none()
            && !(is_limited && matches!(self.dialect.paging, Paging::Top | Paging::SkipFirst));
        let done = can_page
            .then(|| self.pick_ranked(query, &windows, "anydb_rank = 1 ORDER BY anydb_place"))
            .flatten();
        self.or_stuck("distinct on", done);
    }

    pub fn with_ties(&mut self, query: &Node, count: &Sql) -> Option<()> {
        query
            .child(Part::Select)
            .filter(|select| select.mark.is_empty())?;
        let window = format!(
            "RANK() OVER ({}) AS anydb_rank",
            self.text(query.child(Part::OrderBy)?.span.clone())
        );
        self.pick_ranked(
            query,
            &window,
            &format!("anydb_rank <= {} ORDER BY anydb_rank", count.operand()),
        )
    }

    /// The outer query must list the columns, so each needs a name of its own.
    fn pick_ranked(&mut self, query: &Node, windows: &str, picking: &str) -> Option<()> {
        let (tokens, select) = (self.tokens, query.child(Part::Select)?);
        let items: Vec<_> = select.all(Part::Item).collect();
        let name = |item: &&Node| {
            let own = (item.children[0].part == Part::Name).then(|| item.span.end - 1);
            item.alias
                .or(own)
                .filter(|at| tokens.kind(*at) != Kind::Text)
        };
        let names: Vec<_> = items.iter().map(name).collect::<Option<_>>()?;
        (names
            .iter()
            .map(|at| tokens.folded(*at))
            .collect::<HashSet<_>>()
            .len()
            == names.len())
        .then_some(())?;
        let names = names
            .into_iter()
            .map(|at| tokens.text(at))
            .collect::<Vec<_>>()
            .join(", ");
        let values = self.text(items.first()?.span.start..items.last()?.span.end);
        let rest = self.text(select.child(Part::From)?.span.start..select.span.end);
        let (start, end) = (
            select.span.start,
            query.child(Part::OrderBy).unwrap_or(select).span.end,
        );
        self.put(
            start..end,
            format!(
                "SELECT {names} FROM (SELECT {values}, {windows} {rest}) t_{start} WHERE {picking}"
            ),
        );
        Some(())
    }
}
