//! LIMIT, OFFSET, FETCH, TOP and ROWNUM.

use super::super::tree::{Node, Part};
use super::super::words::listed;
use super::aggregates::is_aggregate;
use super::rewriter::Rewriter;
use super::spell::Sql;
use crate::model::Value;
use crate::profile::dialect::Paging;

/// A limit that only keeps an engine from dropping a subquery's ORDER BY.
const ALL_ROWS: i64 = i32::MAX as i64;

#[derive(Debug, Clone, Default)]
pub struct Page {
    count: Option<Sql>,
    offset: Option<Sql>,
    ties: bool,
}

impl<'a> Rewriter<'a> {
    /// Not every engine takes a parameter or parentheses as a row count.
    fn amount(&self, node: &Node) -> Sql {
        match self.parameter(node.bare()) {
            Some(Value::Int(number)) => Sql::int(*number),
            _ if node.bare().part == Part::Query => self.sql(node),
            _ => self.sql(node.bare()),
        }
    }

    pub fn page(&mut self, query: &'a Node) {
        let (tokens, select) = (self.tokens, query.child(Part::Select));
        if query.child(Part::Write).is_some() {
            return;
        }
        let (mut page, mut taken, mut written) = (Page::default(), true, Vec::new());
        let top = select.and_then(|select| select.child(Part::Top));
        let has = |part| query.child(part).is_some();
        for clause in query.children.iter().chain(top) {
            if !matches!(
                clause.part,
                Part::Limit | Part::Offset | Part::Fetch | Part::Top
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
            let form = match (clause.part, amounts.as_slice()) {
                (Part::Limit, []) => "limit-all",
                (Part::Limit, [count]) if count.as_int().is_some_and(|count| count < 0) => {
                    "limit-negative"
                }
                (Part::Limit, [offset, _]) => {
                    page.offset = Some(offset.clone());
                    "limit-comma"
                }
                (Part::Limit, _) => "limit",
                (Part::Offset, _) if says("rows") || says("row") => "offset-rows",
                (Part::Offset, _) if written.is_empty() => "offset",
                (Part::Offset, _) => "limit",
                (Part::Fetch, _) if page.ties => "fetch-ties",
                (Part::Fetch, _) if has(Part::Offset) && has(Part::OrderBy) => "offset-fetch",
                (Part::Fetch, _) => "fetch",
                _ if tokens.key(clause.span.start + 1) == "(" => "top-enclosed",
                _ => "top",
            };
            match clause.part {
                Part::Offset => page.offset = amounts.last().cloned(),
                _ if matches!(form, "limit-all" | "limit-negative") => {}
                _ => page.count = amounts.last().cloned().or(Some(Sql::int(1))),
            }
            taken &= self.takes(form);
            if says("percent") {
                let taken = self.takes("percent-of-rows") && taken;
                self.or_stuck("percent", taken.then_some(()));
                return;
            }
            written.push(clause);
        }
        let handed = self.handed_down.remove(&query.span.start);
        let from_rownum = select.and_then(|select| self.rownum(query, select, !written.is_empty()));
        if let Some(limit) = handed.or(from_rownum) {
            (page, taken) = (limit, false);
        }
        if !taken {
            let done = self.write_page(query, &page, &written);
            self.or_stuck("this paging", done);
        }
        let under_in = listed("in any", tokens.before(query.span.start.wrapping_sub(1)))
            && tokens.before(query.span.start) == "(";
        if under_in && page.count.is_some() && !self.allows("limit-under-in") {
            self.surround(
                query.span.clone(),
                "SELECT * FROM (",
                &format!(") t_{}", query.span.start),
            );
        }
    }

    /// A branch of a union can have a TOP or a ROWNUM of its own.
    pub fn page_branch(&mut self, branch: &'a Node) {
        let top = branch
            .child(Part::Top)
            .filter(|top| top.span.end == top.children[0].span.end);
        let page = match top {
            Some(top) if !self.takes("top") => Some(Page {
                count: Some(self.amount(&top.children[0])),
                ..Page::default()
            }),
            _ if branch.part == Part::Select => self.rownum(branch, branch, top.is_some()),
            _ => None,
        };
        if page
            .and_then(|page| self.write_page(branch, &page, top.as_slice()))
            .is_some()
        {
            self.surround(
                branch.span.clone(),
                "SELECT * FROM (",
                &format!(") t_{}", branch.span.start),
            );
        }
    }

    fn write_page(&mut self, query: &Node, page: &Page, written: &[&Node]) -> Option<()> {
        let select = query
            .child(Part::Select)
            .or((query.part == Part::Select).then_some(query));
        let offset = page
            .offset
            .as_ref()
            .filter(|offset| offset.as_int() != Some(0))
            .map(Sql::operand);
        let count = page.count.as_ref().map(Sql::operand);
        let (ordered, mut style) = (query.child(Part::OrderBy).is_some(), self.dialect.paging);
        if page.ties && self.lacks_ties() {
            self.with_ties(query, page.count.as_ref().filter(|_| offset.is_none())?)?;
            written
                .iter()
                .for_each(|clause| self.put(clause.span.clone(), ""));
            return Some(());
        }
        if page.ties && !(style == Paging::Top && offset.is_none() && select.is_some()) {
            style = self.has("fetch-ties").then_some(Paging::Fetch)?;
        }
        let some = |amount: &Option<String>, before: &str, after: &str| {
            amount
                .as_ref()
                .map(|amount| format!(" {before}{amount}{after}"))
                .unwrap_or_default()
        };
        let all =
            Some(self.dialect.no_limit.clone()).filter(|all| !all.is_empty() && offset.is_some());
        let end = if page.ties {
            " ROWS WITH TIES"
        } else {
            " ROWS ONLY"
        };
        let (mut head, mut before) = (String::new(), "");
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
                let plain = select.is_some_and(|select| select.mark.is_empty());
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
            Paging::Rownum if offset.is_some() => return None,
            Paging::Rownum => {
                before = "SELECT * FROM (";
                format!("){}", some(&count, "WHERE ROWNUM <= ", ""))
            }
        };
        written
            .iter()
            .for_each(|clause| self.put(clause.span.clone(), ""));
        if let Some(select) = select.filter(|_| !head.is_empty()) {
            let last = if style == Paging::Top {
                select.mark.end - 1
            } else {
                select.span.start
            };
            self.surround(last..last + 1, "", &head);
        }
        // A lock or an option stays last.
        let end = if query.part == Part::Query {
            query.children.last()?.span.end
        } else {
            query.span.end
        };
        self.surround(query.span.start..end, before, &after);
        Some(())
    }

    /// The WHERE clause's conditions: the row count of the one on ROWNUM, and the others.
    fn rownum_test(&self, select: &'a Node) -> Option<(Sql, Vec<&'a Node>)> {
        let condition = select.child(Part::Where)?.children[0].bare();
        let is_and =
            condition.part == Part::Logic && self.tokens.key(condition.mark.start) == "and";
        let conditions = if is_and {
            condition.children.as_slice()
        } else {
            std::slice::from_ref(condition)
        };
        let is_rownum = |node: &Node| {
            node.part == Part::Name && node.span.len() == 1 && self.key(node) == "rownum"
        };
        let test = conditions.iter().find(|test| {
            test.bare().part == Part::Infix && test.bare().children.iter().any(is_rownum)
        })?;
        let (operator, operands) = (
            self.tokens.key(test.bare().mark.start),
            test.bare().children.as_slice(),
        );
        let name = operands.iter().find(|operand| is_rownum(operand))?;
        if !self.allows("rownum") && self.meaning(name).is_some() {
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
        let [source] = select.child(Part::From)?.children.as_slice() else {
            return None;
        };
        let inner = source
            .children
            .first()
            .filter(|_| source.part == Part::Derived)?;
        let is_paged = [Part::Limit, Part::Offset, Part::Fetch]
            .into_iter()
            .any(|part| inner.child(part).is_some())
            || inner
                .child(Part::Select)
                .is_some_and(|select| select.child(Part::Top).is_some());
        (inner.child(Part::OrderBy).is_some() && !is_paged).then_some(inner)
    }

    /// ROWNUM over a sorted subquery counts in that order, which other engines keep only under a limit.
    pub fn hand_down_rownum(&mut self, select: &'a Node) {
        let Some(inner) = Self::sorted_source(select).filter(|_| !self.allows("rownum")) else {
            return;
        };
        let numbered = select
            .all(Part::Item)
            .any(|item| self.key(item) == "rownum" && self.meaning(&item.children[0]).is_none());
        let count = match self.rownum_test(select) {
            Some((count, others)) if others.is_empty() => count,
            None if !numbered => return,
            _ => Sql::int(ALL_ROWS),
        };
        self.handed_down.insert(
            inner.span.start,
            Page {
                count: Some(count),
                ..Page::default()
            },
        );
    }

    /// Takes a test of ROWNUM out of WHERE, and gives the limit that the query needs instead.
    fn rownum(&mut self, query: &Node, select: &'a Node, is_paged: bool) -> Option<Page> {
        let (count, others) = self.rownum_test(select)?;
        if self.takes("rownum") {
            return None;
        }
        let (clause, from) = (select.child(Part::Where)?, select.child(Part::From)?);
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
            self.put(clause.span.clone(), rest);
            return None;
        }
        let mut gathers = !select.mark.is_empty() || select.child(Part::GroupBy).is_some();
        for item in select.all(Part::Item) {
            item.walk(&mut |node| {
                gathers |= node.part == Part::Over
                    || (node.part == Part::Call && is_aggregate(self.key(node)));
                node.part != Part::Query
            });
        }
        let sorts = query.child(Part::OrderBy).is_some();
        if !(gathers || sorts || is_paged) {
            self.put(clause.span.clone(), rest);
            return Some(page);
        }
        // ROWNUM picks its rows before they are grouped or sorted.
        let [source] = from.children.as_slice() else {
            return self.or_stuck("rownum", None);
        };
        let made_up = format!("t_{}", source.span.start);
        let name = source
            .alias
            .or((source.part == Part::Table).then(|| source.mark.end - 1));
        let name = name.map_or(made_up.as_str(), |at| self.tokens.text(at));
        let (count, rows) = (
            page.count?.text,
            format!("* {} {rest}", self.text(from.span.clone())),
        );
        let limited = match self.dialect.paging {
            Paging::Top => format!("TOP {count} {rows}"),
            Paging::SkipFirst => format!("FIRST {count} {rows}"),
            Paging::Fetch => format!("{rows} FETCH FIRST {count} ROWS ONLY"),
            _ => format!("{rows} LIMIT {count}"),
        };
        self.put(
            from.span.start..clause.span.end,
            format!("FROM (SELECT {limited}) {name}"),
        );
        if sorts {
            self.warn("ROWNUM picks its rows before ORDER BY sorts them. For the first rows in that order, use LIMIT.");
        }
        None
    }
}
