//! Queries and their clauses.

use super::super::tokens::Kind;
use super::super::words::listed;
use super::{Node, Parser, Part};

const SELECT_MODIFIERS: &str = "all distinct distinctrow unique high_priority straight_join sql_no_cache sql_cache \
    sql_calc_found_rows sql_small_result sql_big_result sql_buffer_result";

impl Parser<'_> {
    pub(super) fn query(&mut self) -> Option<Node> {
        let start = self.at;
        let mut children = Vec::new();
        if self.eat("with") {
            self.eat("recursive");
            children = self.list(Self::common_table)?;
        }
        children.push(match self.key() {
            "insert" | "replace" | "update" | "delete" | "merge" => self.write()?,
            _ => self.set_operation()?,
        });
        if self.key() == "order" {
            children.push(self.order_by()?);
        }
        while matches!(self.key(), "limit" | "offset" | "fetch") {
            children.push(self.paging()?);
        }
        self.tail()?;
        self.node(Part::Query, start, children)
    }

    fn common_table(&mut self) -> Option<Node> {
        let name = self.dotted_name().filter(|name| name.len() == 1)?;
        let mut children = Vec::from_iter(if self.key() == "(" {
            Some(self.columns()?)
        } else {
            None
        });
        self.expect("as")?;
        self.eat("not");
        self.eat("materialized");
        children.push(self.subquery()?);
        self.marked(Part::Common, name.start, name, children)
    }

    /// A query in parentheses, which its span leaves out.
    pub(super) fn subquery(&mut self) -> Option<Node> {
        self.enclosed(|parser| Some(vec![parser.query()?]))?.pop()
    }

    fn set_operation(&mut self) -> Option<Node> {
        let start = self.at;
        let mut branches = vec![self.branch()?];
        while matches!(self.key(), "union" | "intersect" | "except" | "minus") {
            self.at += 1;
            self.eat_any("all distinct");
            branches.push(self.branch()?);
        }
        if branches.len() == 1 {
            branches.pop()
        } else {
            self.node(Part::SetOperation, start, branches)
        }
    }

    fn branch(&mut self) -> Option<Node> {
        let start = self.at;
        match self.key() {
            "select" => self.select(),
            "values" | "value" => {
                self.at += 1;
                let rows = self.list(Self::expression)?;
                self.node(Part::Values, start, rows)
            }
            "table" => {
                self.at += 1;
                let name = self.dotted_name()?;
                let table = self.marked(Part::Table, name.start, name, Vec::new())?;
                self.node(Part::WholeTable, start, vec![table])
            }
            _ => {
                let inner = self.subquery()?;
                self.node(Part::Group, start, vec![inner])
            }
        }
    }

    /// `mark` holds the words between SELECT and the first item or TOP.
    fn select(&mut self) -> Option<Node> {
        let start = self.at;
        self.at += 1;
        while self.tokens.kind(self.at) == Kind::Word && self.eat_any(SELECT_MODIFIERS) {}
        let modifiers = start + 1..self.at;
        let mut children = Vec::new();
        if self.eat("on") {
            let keys = self.enclosed(|parser| parser.list(Self::expression))?;
            children.push(self.node(Part::DistinctOn, modifiers.end - 1, keys)?);
        }
        children.extend(self.top()?);
        children.extend(self.list(Self::item)?);
        if self.eat("into") {
            let target = self.at - 1;
            while self.eat_any("temp temporary unlogged table") {}
            let name = self.dotted_name()?;
            children.push(self.marked(Part::Stored, target, name, Vec::new())?);
        }
        if self.key() == "from" {
            children.push(self.sources()?);
        }
        loop {
            let clause = self.at;
            let (part, inside) = if self.eat("where") {
                (Part::Where, vec![self.expression()?])
            } else if self.eat_all(&["group", "by"]) {
                let keys = self.list(Self::grouping_key)?;
                let _ = self.eat_all(&["with", "rollup"]) || self.eat_all(&["with", "cube"]);
                (Part::GroupBy, keys)
            } else if self.eat("having") {
                (Part::Having, vec![self.expression()?])
            } else if self.eat("window") {
                (Part::Clause, self.list(Self::named_window)?)
            } else if self.eat_any("qualify prewhere")
                || self.eat_all(&["start", "with"])
                || self.eat_all(&["connect", "by"])
            {
                self.eat("nocycle");
                (Part::Clause, vec![self.expression()?])
            } else {
                return self.marked(Part::Select, start, modifiers, children);
            };
            children.push(self.node(part, clause, inside)?);
        }
    }

    fn grouping_key(&mut self) -> Option<Node> {
        self.eat_all(&["grouping", "sets"]);
        if self.key() == "all" && self.peek(1) != "(" {
            self.at += 1;
            return self.node(Part::Literal, self.at - 1, Vec::new());
        }
        self.expression()
    }

    fn named_window(&mut self) -> Option<Node> {
        let start = self.dotted_name()?.start;
        self.expect("as")?;
        let inside = self.enclosed(Self::window)?;
        self.node(Part::Over, start, inside)
    }

    /// The outer `None` is a failure, the inner one the absence of TOP.
    pub(super) fn top(&mut self) -> Option<Option<Node>> {
        let start = self.at;
        let counts = matches!(self.tokens.kind(start + 1), Kind::Number | Kind::Marker)
            || self.peek(1) == "(";
        if !(counts && self.eat("top")) {
            return Some(None);
        }
        let count = self.primary()?;
        self.eat("percent");
        self.eat_all(&["with", "ties"]);
        self.node(Part::Top, start, vec![count]).map(Some)
    }

    pub(super) fn item(&mut self) -> Option<Node> {
        let start = self.at;
        let value = self.expression()?;
        let alias = if value.part == Part::Star {
            None
        } else {
            self.alias()
        };
        Some(Node {
            alias,
            ..self.node(Part::Item, start, vec![value])?
        })
    }

    pub(super) fn order_by(&mut self) -> Option<Node> {
        let start = self.at;
        self.expect("order")?;
        self.eat("siblings");
        self.expect("by")?;
        let keys = self.list(|parser| {
            let key = parser.expression()?;
            parser.eat_any("asc desc");
            let _ = parser.eat_all(&["nulls", "first"]) || parser.eat_all(&["nulls", "last"]);
            parser.marked(
                Part::SortKey,
                key.span.start,
                key.span.end..parser.at,
                vec![key],
            )
        })?;
        self.node(Part::OrderBy, start, keys)
    }

    pub(super) fn paging(&mut self) -> Option<Node> {
        let (start, word) = (self.at, self.key());
        self.at += 1;
        let (part, amounts) = match word {
            "limit" if self.eat("all") => (Part::Limit, Vec::new()),
            "limit" => (Part::Limit, self.list(Self::expression)?),
            "offset" => {
                let amount = self.expression()?;
                self.eat_any("row rows");
                (Part::Offset, vec![amount])
            }
            _ => {
                self.eat_any("first next").then_some(())?;
                let amount = if listed("row rows", self.key()) {
                    None
                } else {
                    Some(self.expression()?)
                };
                self.eat("percent");
                (self.eat_any("row rows") && (self.eat("only") || self.eat_all(&["with", "ties"])))
                    .then_some(())?;
                (Part::Fetch, Vec::from_iter(amount))
            }
        };
        self.node(part, start, amounts)
    }

    /// Locks and options, which add nothing to the result.
    fn tail(&mut self) -> Option<()> {
        let locks = self.key() == "for" && listed("update share no key read", self.peek(1));
        if locks || self.key() == "lock" {
            while self.tokens.kind(self.at) == Kind::Word
                && !listed("select union from", self.key())
            {
                self.at += 1;
            }
        }
        if self.eat("option") {
            self.pass_parentheses()
        } else {
            Some(())
        }
    }
}
