//! LIMIT, OFFSET, FETCH, TOP and ROWNUM.

use super::super::expression::Sql;
use super::super::rewriter::Rewriter;
use super::aggregates::is_aggregate;
use crate::language::sql::tree::{Node, NodeKind};
use crate::language::sql::words::listed;
use crate::model::Value;
use crate::profile::dialect::Paging;

/// A limit that only keeps an engine from dropping a subquery's ORDER BY.
const ALL_ROWS: i64 = i32::MAX as i64;

#[derive(Debug, Clone, Default)]
struct Page {
    count: Option<Sql>,
    offset: Option<Sql>,
    ties: bool,
}

impl<'a> Rewriter<'a> {
    /// Not every engine takes a parameter or parentheses as a row count.
    fn amount(&self, node: &Node) -> Sql {
        match self.analysis.parameter(node.unwrapped()) {
            Some(Value::Int(number)) => Sql::int(*number),
            _ if node.unwrapped().kind == NodeKind::Query => self.sql(node),
            _ => self.sql(node.unwrapped()),
        }
    }

    pub fn page(&mut self, query: &'a Node) {
        let (tokens, select) = (self.tokens, query.child(NodeKind::Select));
        if query.child(NodeKind::Write).is_some() {
            return;
        }
        let (mut page, mut taken, mut written) = (Page::default(), true, Vec::new());
        let top = select.and_then(|select| select.child(NodeKind::Top));
        let has = |part| query.child(part).is_some();
        for clause in query.children.iter().chain(top) {
            if !matches!(
                clause.kind,
                NodeKind::Limit | NodeKind::Offset | NodeKind::Fetch | NodeKind::Top
            ) {
                continue;
            }
            let amounts: Vec<_> = clause
                .children
                .iter()
                .map(|amount| self.amount(amount))
                .collect();
            let says = |word: &str| clause.span.clone().any(|at| tokens.key(at) == word);
            page.ties |= says("ties");
            let form = match (clause.kind, amounts.as_slice()) {
                (NodeKind::Limit, []) => "limit-all",
                (NodeKind::Limit, [count]) if count.as_int().is_some_and(|count| count < 0) => {
                    "limit-negative"
                }
                (NodeKind::Limit, [offset, _]) => {
                    page.offset = Some(offset.clone());
                    "limit-comma"
                }
                (NodeKind::Limit, _) => "limit",
                (NodeKind::Offset, _) if says("rows") || says("row") => "offset-rows",
                (NodeKind::Offset, _) if written.is_empty() => "offset",
                (NodeKind::Offset, _) => "limit",
                (NodeKind::Fetch, _) if page.ties => "fetch-ties",
                (NodeKind::Fetch, _) if has(NodeKind::Offset) && has(NodeKind::OrderBy) => {
                    "offset-fetch"
                }
                (NodeKind::Fetch, _) => "fetch",
                _ if tokens.key(clause.span.start + 1) == "(" => "top-enclosed",
                _ => "top",
            };
            match clause.kind {
                NodeKind::Offset => page.offset = amounts.last().cloned(),
                _ if matches!(form, "limit-all" | "limit-negative") => {}
                _ => page.count = amounts.last().cloned().or(Some(Sql::int(1))),
            }
            taken &= self.check_form(form);
            if says("percent") {
                if !self.check_form("percent-of-rows") || !taken {
                    self.findings.note_untranslated("percent");
                }
                return;
            }
            written.push(clause);
        }
        let pushed = self
            .pushed_limits
            .remove(&query.span.start)
            .map(|count| Page {
                count: Some(count),
                ..Page::default()
            });
        let from_rownum = select.and_then(|select| self.rownum(query, select, !written.is_empty()));
        if let Some(limit) = pushed.or(from_rownum) {
            (page, taken) = (limit, false);
        }
        if !taken {
            let done = self.write_page(query, &page, &written);
            self.findings.or_untranslated("this paging", done);
        }
        let under_in = listed("in any", tokens.before(query.span.start.wrapping_sub(1)))
            && tokens.before(query.span.start) == "(";
        if under_in && page.count.is_some() && !self.target.accepts("limit-under-in") {
            self.draft.surround(
                query.span.clone(),
                "SELECT * FROM (",
                &format!(") t_{}", query.span.start),
            );
        }
    }

    /// A branch of a union can have a TOP or a ROWNUM of its own.
    pub fn page_branch(&mut self, branch: &'a Node) {
        let top = branch
            .child(NodeKind::Top)
            .filter(|top| top.span.end == top.children[0].span.end);
        let page = match top {
            Some(top) if !self.check_form("top") => Some(Page {
                count: Some(self.amount(&top.children[0])),
                ..Page::default()
            }),
            _ if branch.kind == NodeKind::Select => self.rownum(branch, branch, top.is_some()),
            _ => None,
        };
        if page
            .and_then(|page| self.write_page(branch, &page, top.as_slice()))
            .is_some()
        {
            self.draft.surround(
                branch.span.clone(),
                "SELECT * FROM (",
                &format!(") t_{}", branch.span.start),
            );
        }
    }

    fn write_page(&mut self, query: &Node, page: &Page, written: &[&Node]) -> Option<()> {
        let select = if query.kind == NodeKind::Select {
            Some(query)
        } else {
            query.child(NodeKind::Select)
        };
        let offset = page
            .offset
            .as_ref()
            .filter(|offset| offset.as_int() != Some(0))
            .map(Sql::operand);
        let count = page.count.as_ref().map(Sql::operand);
        let (ordered, mut style) = (
            query.child(NodeKind::OrderBy).is_some(),
            self.target.dialect.paging,
        );
        if page.ties && self.lacks_ties() {
            if offset.is_some() {
                return None;
            }
            self.with_ties(query, page.count.as_ref()?)?;
            for clause in written {
                self.draft.replace_tokens(clause.span.clone(), "");
            }
            return Some(());
        }
        if page.ties && !(style == Paging::Top && offset.is_none() && select.is_some()) {
            if !self.target.supports("fetch-ties") {
                return None;
            }
            style = Paging::Fetch;
        }
        let some = |amount: &Option<String>, before: &str, after: &str| {
            amount
                .as_ref()
                .map(|amount| format!(" {before}{amount}{after}"))
                .unwrap_or_default()
        };
        let all = Some(self.target.dialect.no_limit.clone())
            .filter(|all| !all.is_empty() && offset.is_some());
        let end = if page.ties {
            " ROWS WITH TIES"
        } else {
            " ROWS ONLY"
        };
        let (mut head, mut before) = (String::new(), String::new());
        let after = match style {
            Paging::Limit => some(&count.or(all), "LIMIT ", "") + &some(&offset, "OFFSET ", ""),
            Paging::LimitComma => some(
                &count.or(all),
                &format!("LIMIT{} ", some(&offset, "", ",")),
                "",
            ),
            Paging::Fetch => some(&offset, "OFFSET ", " ROWS") + &some(&count, "FETCH FIRST ", end),
            Paging::Top if offset.is_none() && select.is_some() => {
                let plain = page
                    .count
                    .as_ref()
                    .is_some_and(|count| count.as_int().is_some());
                head = if plain {
                    some(&count, "TOP ", "")
                } else {
                    some(&count, "TOP (", ")")
                };
                head.push_str(if page.ties { " WITH TIES" } else { "" });
                String::new()
            }
            Paging::Top => {
                // Under DISTINCT or a union, only what is selected can be sorted by.
                let plain = select.is_some_and(|select| select.head.is_empty());
                let order = match (ordered, plain) {
                    (true, _) => "",
                    (_, true) => " ORDER BY (SELECT NULL)",
                    _ => " ORDER BY 1",
                };
                format!(
                    "{order} OFFSET {} ROWS{}",
                    offset.as_deref().unwrap_or("0"),
                    some(&count, "FETCH NEXT ", end)
                )
            }
            Paging::SkipFirst => {
                select?;
                head = some(&offset, "SKIP ", "") + &some(&count, "FIRST ", "");
                String::new()
            }
            Paging::Rownum => match &offset {
                None => {
                    before = "SELECT * FROM (".into();
                    format!("){}", some(&count, "WHERE ROWNUM <= ", ""))
                }
                Some(offset) => {
                    let names = self.column_names(select?)?;
                    before = format!("SELECT {names} FROM (SELECT t.*, ROWNUM AS anydb_row FROM (");
                    let last = some(&count, &format!("WHERE ROWNUM <= {offset} + "), "");
                    format!(") t{last}) WHERE anydb_row > {offset} ORDER BY anydb_row")
                }
            },
        };
        for clause in written {
            self.draft.replace_tokens(clause.span.clone(), "");
        }
        if let Some(select) = select
            && !head.is_empty()
        {
            let last = if style == Paging::Top {
                select.head.end - 1
            } else {
                select.span.start
            };
            self.draft.surround(last..last + 1, "", &head);
        }
        // A lock or an option stays last.
        let end = if query.kind == NodeKind::Query {
            query.children.last()?.span.end
        } else {
            query.span.end
        };
        self.draft.surround(query.span.start..end, &before, &after);
        Some(())
    }

    /// The WHERE clause's conditions: the row count of the one on ROWNUM, and the others.
    fn rownum_test(&self, select: &'a Node) -> Option<(Sql, Vec<&'a Node>)> {
        let condition = select.child(NodeKind::Where)?.children[0].unwrapped();
        let is_and =
            condition.kind == NodeKind::Logic && self.tokens.key(condition.head.start) == "and";
        let conditions = if is_and {
            condition.children.as_slice()
        } else {
            std::slice::from_ref(condition)
        };
        let is_rownum = |node: &Node| {
            node.kind == NodeKind::Name && node.span.len() == 1 && self.key(node) == "rownum"
        };
        let test = conditions.iter().find(|test| {
            test.unwrapped().kind == NodeKind::Infix
                && test.unwrapped().children.iter().any(is_rownum)
        })?;
        let (operator, operands) = (
            self.tokens.key(test.unwrapped().head.start),
            test.unwrapped().children.as_slice(),
        );
        let name = operands.iter().find(|operand| is_rownum(operand))?;
        if !self.target.accepts("rownum") && self.analysis.resolve(name).is_some() {
            return None;
        }
        let amount = |node: &Node| self.amount(node).as_int();
        let count = match (operands, operator, is_rownum(&operands[0])) {
            ([_, count], "<=", true) | ([count, _], ">=", false) => amount(count)?,
            ([_, count], "<", true) | ([count, _], ">", false) => amount(count)?.saturating_sub(1),
            ([_, first], "=", true) if amount(first) == Some(1) => 1,
            ([_, first, count], "between", true) if amount(first) == Some(1) => amount(count)?,
            _ => return None,
        };
        Some((
            Sql::int(count.max(0)),
            conditions
                .iter()
                .filter(|other| other.span != test.span)
                .collect(),
        ))
    }

    /// The subquery that a select reads, if it is sorted and has no limit.
    fn sorted_source(select: &Node) -> Option<&Node> {
        let [source] = select.child(NodeKind::From)?.children.as_slice() else {
            return None;
        };
        if source.kind != NodeKind::Derived {
            return None;
        }
        let inner = source.children.first()?;
        let is_paged = [NodeKind::Limit, NodeKind::Offset, NodeKind::Fetch]
            .into_iter()
            .any(|part| inner.child(part).is_some())
            || inner
                .child(NodeKind::Select)
                .is_some_and(|select| select.child(NodeKind::Top).is_some());
        if is_paged || inner.child(NodeKind::OrderBy).is_none() {
            return None;
        }
        Some(inner)
    }

    /// ROWNUM over a sorted subquery counts in that order, which other engines keep only under a
    /// limit.
    pub fn push_down_rownum(&mut self, select: &'a Node) {
        let Some(inner) = Self::sorted_source(select) else {
            return;
        };
        if self.target.accepts("rownum") {
            return;
        }
        let numbered = select.all(NodeKind::Item).any(|item| {
            self.key(item) == "rownum" && self.analysis.resolve(&item.children[0]).is_none()
        });
        let count = match self.rownum_test(select) {
            Some((count, others)) if others.is_empty() => count,
            None if !numbered => return,
            _ => Sql::int(ALL_ROWS),
        };
        self.pushed_limits.insert(inner.span.start, count);
    }

    /// Takes a test of ROWNUM out of WHERE, and gives the limit that the query needs instead.
    fn rownum(&mut self, query: &Node, select: &'a Node, is_paged: bool) -> Option<Page> {
        let (count, others) = self.rownum_test(select)?;
        if self.check_form("rownum") {
            return None;
        }
        let (clause, from) = (
            select.child(NodeKind::Where)?,
            select.child(NodeKind::From)?,
        );
        let page = Page {
            count: Some(count),
            ..Page::default()
        };
        let others: Vec<_> = others
            .iter()
            .map(|other| self.sql(other).operand())
            .collect();
        let rest = if others.is_empty() {
            String::new()
        } else {
            format!("WHERE {}", others.join(" AND "))
        };
        if others.is_empty() && Self::sorted_source(select).is_some() {
            self.draft.replace_tokens(clause.span.clone(), rest);
            return None;
        }
        let mut gathers = !select.head.is_empty() || select.child(NodeKind::GroupBy).is_some();
        for item in select.all(NodeKind::Item) {
            item.walk(&mut |node| {
                gathers |= node.kind == NodeKind::Over
                    || (node.kind == NodeKind::Call && is_aggregate(self.key(node)));
                node.kind != NodeKind::Query
            });
        }
        let sorts = query.child(NodeKind::OrderBy).is_some();
        if !(gathers || sorts || is_paged) {
            self.draft.replace_tokens(clause.span.clone(), rest);
            return Some(page);
        }
        // ROWNUM picks its rows before they are grouped or sorted.
        let [source] = from.children.as_slice() else {
            return self.findings.or_untranslated("rownum", None);
        };
        let made_up = format!("t_{}", source.span.start);
        let name = source
            .source_name()
            .map_or(made_up.as_str(), |at| self.tokens.text(at));
        let (count, rows) = (
            page.count?.text,
            format!("* {} {rest}", self.draft.text(from.span.clone())),
        );
        let limited = match self.target.dialect.paging {
            Paging::Top => format!("TOP {count} {rows}"),
            Paging::SkipFirst => format!("FIRST {count} {rows}"),
            Paging::Fetch => format!("{rows} FETCH FIRST {count} ROWS ONLY"),
            _ => format!("{rows} LIMIT {count}"),
        };
        self.draft.replace_tokens(
            from.span.start..clause.span.end,
            format!("FROM (SELECT {limited}) {name}"),
        );
        if sorts {
            self.findings.warn(
                "ROWNUM picks its rows before ORDER BY sorts them. For the first \
                rows in that order, use LIMIT.",
            );
        }
        None
    }
}
