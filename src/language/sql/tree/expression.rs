//! Expressions, by precedence.

use super::super::tokens::TokenKind;
use super::super::words::{self, listed};
use super::{Node, NodeKind, Parser};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Lowest,
    Or,
    And,
    Not,
    Comparison,
    Other,
    Sum,
    Product,
    Power,
    Zone,
    Sign,
}

const COMPARISONS: &str =
    "= == <> != ^= < > <= >= <=> like ilike rlike regexp glob match similar between in is";
const UNITS: &str = "year quarter month week day hour minute second millisecond microsecond \
    years months weeks days hours minutes seconds year_month day_hour day_minute day_second \
    hour_minute hour_second minute_second";

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Option<Node> {
        self.above(Level::Lowest)
    }

    fn above(&mut self, floor: Level) -> Option<Node> {
        self.nested(|parser| {
            let mut left = parser.prefixed()?;
            while let Some(level) = parser.level(floor, &left).filter(|level| *level > floor) {
                left = match level {
                    Level::Or | Level::And => parser.logic(left, level)?,
                    Level::Comparison => parser.comparison(left)?,
                    _ => parser.infix(left, level)?,
                };
            }
            Some(left)
        })
    }

    fn level(&self, floor: Level, left: &Node) -> Option<Level> {
        Some(match self.key() {
            "," | ")" | "" | "from" | "as" => return None,
            "or" | "xor" => Level::Or,
            "and" => Level::And,
            "||" if self.joins_conditions(floor, left) => Level::Or,
            "&&" if self.joins_conditions(floor, left) => Level::And,
            "+" | "-" => Level::Sum,
            "*" | "/" | "%" | "div" | "mod" => Level::Product,
            "^" => Level::Power,
            "collate" => Level::Zone,
            "at" if self.peek(1) == "time" => Level::Zone,
            "isnull" | "notnull" => Level::Comparison,
            "not"
                if listed(
                    "like ilike rlike regexp glob match similar between in",
                    self.peek(1),
                ) =>
            {
                Level::Comparison
            }
            key if listed(COMPARISONS, key) => Level::Comparison,
            ";" | "]" | "}" | "(" | "[" | "{" | "." | ":" | "=>" | ":=" => return None,
            _ if self.tokens.kind(self.at) == TokenKind::Symbol => Level::Other,
            _ => return None,
        })
    }

    /// Whether `||` or `&&` stands between comparisons, as MySQL's OR and AND.
    fn joins_conditions(&self, floor: Level, left: &Node) -> bool {
        let tokens = self.tokens;
        let is_condition = |node: &Node| {
            let operator = tokens.key(node.head.start);
            node.kind == NodeKind::Logic
                || (node.kind == NodeKind::Call
                    && node.children.len() == 1
                    && listed("isnull exists", operator))
                || (matches!(node.kind, NodeKind::Infix | NodeKind::Suffix)
                    && (operator == "not" || listed(COMPARISONS, operator)))
        };
        // ISNULL with one argument is MySQL's test, and with two SQL Server's COALESCE.
        let mut arguments = tokens
            .same_depth(self.at + 3)
            .take_while(|at| tokens.key(*at) != ")");
        let is_null_test = self.peek(1) == "isnull" && arguments.all(|at| tokens.key(at) != ",");
        let starts_test = is_null_test || listed("not exists", self.peek(1));
        let mut ahead = tokens.same_depth(self.at + 1).take(40);
        let stop = ahead.find(|at| {
            let key = tokens.key(*at);
            matches!(key, "" | "," | ")" | "||" | "&&")
                || listed(COMPARISONS, key)
                || words::is_reserved(key)
        });
        is_condition(left.unwrapped())
            || (floor == Level::Comparison
                && (starts_test || stop.is_some_and(|at| listed(COMPARISONS, tokens.key(at)))))
    }

    fn logic(&mut self, first: Node, level: Level) -> Option<Node> {
        let (start, head, word) = (first.span.start, self.at..self.at + 1, self.key());
        let mut operands = vec![first];
        while self.eat(word) {
            operands.push(self.above(level)?);
        }
        self.node_with_head(NodeKind::Logic, start, head, operands)
    }

    fn infix(&mut self, left: Node, level: Level) -> Option<Node> {
        let (start, operator) = (left.span.start, self.at);
        if self.eat("collate") {
            self.dotted_name()?;
            return self.node_with_head(NodeKind::Suffix, start, operator..self.at, vec![left]);
        }
        if !self.eat_all(&["at", "time", "zone"]) {
            self.at += 1;
        }
        let (head, right) = (operator..self.at, self.above(level)?);
        self.node_with_head(NodeKind::Infix, start, head, vec![left, right])
    }

    fn comparison(&mut self, left: Node) -> Option<Node> {
        let (start, operator) = (left.span.start, self.at);
        self.eat("not");
        let word = self.key();
        self.at += 1;
        let ends = match word {
            "is" => {
                self.eat("not");
                self.eat_any("null true false unknown")
            }
            _ => matches!(word, "isnull" | "notnull"),
        };
        if ends {
            return self.node_with_head(NodeKind::Suffix, start, operator..self.at, vec![left]);
        }
        match word {
            "is" => self.skip_phrase(&[&["distinct", "from"]]),
            "similar" => self.expect("to")?,
            // SQLite's `IN table` would hide a table.
            "in" if self.key() != "("
                && !matches!(
                    self.tokens.kind(self.at),
                    TokenKind::Marker | TokenKind::Variable
                ) =>
            {
                return None;
            }
            _ => {}
        }
        let head = operator..self.at;
        let mut operands = vec![left, self.above(Level::Comparison)?];
        if (word == "between" && self.eat("and")) || self.eat("escape") {
            operands.push(self.above(Level::Comparison)?);
        }
        self.node_with_head(NodeKind::Infix, start, head, operands)
    }

    fn prefixed(&mut self) -> Option<Node> {
        let start = self.at;
        let level = match self.key() {
            "not" => Level::Not,
            "-" | "+" | "~" | "!" | "@" => Level::Sign,
            "binary" | "prior"
                if matches!(
                    self.tokens.kind(start + 1),
                    TokenKind::Text | TokenKind::QuotedName | TokenKind::Word
                ) && !words::is_reserved(self.peek(1)) =>
            {
                Level::Sign
            }
            _ => return self.suffixed(),
        };
        self.at += 1;
        let operand = self.above(level)?;
        self.node_with_head(NodeKind::Prefix, start, start..start + 1, vec![operand])
    }

    fn suffixed(&mut self) -> Option<Node> {
        let (start, mut value) = (self.at, self.primary()?);
        loop {
            let head = self.at..self.at + 1;
            value = if self.eat("::") {
                let kind = self.type_name()?;
                self.node_with_head(NodeKind::Cast, start, head, vec![value, kind])?
            } else if self.key() == "[" && self.tokens.touches_previous(self.at) {
                let subscripts = self.brackets()?;
                self.node_with_head(NodeKind::Infix, start, head, vec![value, subscripts])?
            } else if self.key() == "." && self.tokens.is_name(self.at + 1) {
                // To SQLite, `'t'.c` is a column.
                if self.tokens.kind(self.at - 1) == TokenKind::Text {
                    return None;
                }
                self.at += 2;
                self.node_with_head(NodeKind::Suffix, start, head, vec![value])?
            } else if listed("-> ->> #> #>>", self.key())
                && matches!(
                    self.tokens.kind(self.at + 1),
                    TokenKind::Text | TokenKind::Number
                )
                && self.peek(2) != "::"
            {
                // In MySQL and SQLite, a JSON arrow binds more tightly than arithmetic does.
                self.at += 1;
                let path = self.primary()?;
                self.node_with_head(NodeKind::Infix, start, head, vec![value, path])?
            } else if self.eat_all(&["(", "+", ")"]) {
                self.node_with_head(NodeKind::Suffix, start, head, vec![value])?
            } else {
                return Some(value);
            };
        }
    }

    fn brackets(&mut self) -> Option<Node> {
        let (start, mut items) = (self.at, Vec::new());
        self.expect("[")?;
        while !self.eat("]") {
            if !self.eat_any(", :") {
                items.push(self.expression()?);
            }
        }
        self.node_with_head(NodeKind::Group, start, start..start + 1, items)
    }

    fn type_name(&mut self) -> Option<Node> {
        let start = self.dotted_name()?.start;
        self.eat_any("precision varying");
        if self.key() == "(" {
            self.pass_parentheses()?;
        }
        self.skip_phrase(&[&["with", "time", "zone"], &["without", "time", "zone"]]);
        while self.eat_all(&["[", "]"]) {}
        self.node(NodeKind::Type, start, Vec::new())
    }

    pub(super) fn primary(&mut self) -> Option<Node> {
        let (start, key) = (self.at, self.key());
        let next = self.tokens.kind(start + 1);
        let (kind, length) = match self.tokens.kind(start) {
            TokenKind::Number | TokenKind::Text | TokenKind::Marker | TokenKind::Variable => {
                (NodeKind::Literal, 1)
            }
            TokenKind::Symbol if key == "*" => (NodeKind::Star, 1),
            TokenKind::Symbol if key == "[" => return self.brackets(),
            TokenKind::Symbol if key == "(" => {
                let inside = if self.opens_query() {
                    vec![self.subquery()?]
                } else {
                    self.enclosed(|parser| parser.list(Self::expression))?
                };
                return self.node(NodeKind::Group, start, inside);
            }
            TokenKind::Symbol | TokenKind::End => return None,
            _ => match key {
                "null" | "true" | "false" | "default" => (NodeKind::Literal, 1),
                "case" => return self.case(),
                _ if next == TokenKind::Text && listed(words::LITERAL_TYPES, key) => {
                    (NodeKind::TypedText, 2)
                }
                "interval" if self.starts_interval() => return self.interval(),
                "array" if self.peek(1) == "[" => {
                    self.at += 1;
                    let array = self.brackets()?;
                    return Some(Node {
                        span: start..self.at,
                        ..array
                    });
                }
                "select" | "from" | "where" | "when" | "then" | "else" | "end" | "table"
                | "and" | "or" | "on" => {
                    return None;
                }
                _ => return self.name_or_call(),
            },
        };
        self.at += length;
        self.node(kind, start, Vec::new())
    }

    fn starts_interval(&self) -> bool {
        match self.tokens.kind(self.at + 1) {
            TokenKind::Symbol => {
                self.peek(1) == "-"
                    || (self.peek(1) == "(" && !self.tokens.touches_previous(self.at + 1))
                    || listed(UNITS, self.tokens.key(self.tokens.skip(self.at + 1)))
            }
            TokenKind::Word => !words::is_reserved(self.peek(1)),
            kind => kind != TokenKind::End,
        }
    }

    fn interval(&mut self) -> Option<Node> {
        let start = self.at;
        self.at += 1;
        let quoted = self.tokens.kind(self.at) == TokenKind::Text;
        let amount = if quoted {
            self.primary()?
        } else {
            self.above(Level::Comparison)?
        };
        let unit = self.at;
        if self.eat_any(UNITS) {
            if self.key() == "(" {
                self.pass_parentheses()?;
            }
            if self.eat("to") {
                self.at += 1;
            }
        }
        self.node_with_head(NodeKind::Interval, start, unit..self.at, vec![amount])
    }

    fn case(&mut self) -> Option<Node> {
        let (start, mut parts) = (self.at, Vec::new());
        self.at += 1;
        if self.key() != "when" {
            parts.push(self.expression()?);
        }
        while self.eat_any("when then else") {
            parts.push(self.expression()?);
        }
        self.expect("end")?;
        self.node(NodeKind::Case, start, parts)
    }

    fn name_or_call(&mut self) -> Option<Node> {
        let name = self.dotted_name()?;
        let start = name.start;
        if self.eat_all(&[".", "*"]) {
            return self.node_with_head(NodeKind::Star, start, name, Vec::new());
        }
        if self.key() != "(" || self.tokens.are(self.at, &["(", "+", ")"]) {
            return self.node_with_head(NodeKind::Name, start, name, Vec::new());
        }
        let finds = self.tokens.key(start) == "position";
        let mut children = if self.opens_query() && self.peek(1) != "(" {
            vec![self.subquery()?]
        } else {
            // The IN of `POSITION(a IN b)` is no comparison.
            let floor = if finds {
                Level::Comparison
            } else {
                Level::Lowest
            };
            self.enclosed(|parser| parser.arguments_above(floor))?
        };
        loop {
            let clause = self.at;
            let (kind, inside) = if self.eat_all(&["within", "group"]) {
                children.extend(self.enclosed(|parser| Some(vec![parser.order_by()?]))?);
                continue;
            } else if self.peek(1) == "(" && self.eat("filter") {
                (
                    NodeKind::Filter,
                    self.enclosed(|parser| {
                        parser
                            .expect("where")
                            .and_then(|()| Some(vec![parser.expression()?]))
                    })?,
                )
            } else if self.eat("over") {
                (
                    NodeKind::Over,
                    if self.key() == "(" {
                        self.enclosed(Self::window)?
                    } else {
                        self.dotted_name().map(|_| Vec::new())?
                    },
                )
            } else if self.eat_all(&["ignore", "nulls"]) || self.eat_all(&["respect", "nulls"]) {
                continue;
            } else {
                return self.node_with_head(NodeKind::Call, start, name, children);
            };
            children.push(self.node(kind, clause, inside)?);
        }
    }

    pub(super) fn arguments(&mut self) -> Option<Vec<Node>> {
        self.arguments_above(Level::Lowest)
    }

    /// The word before an argument tells its role. ORDER BY goes last, wherever it stood.
    fn arguments_above(&mut self, floor: Level) -> Option<Vec<Node>> {
        let (mut arguments, mut order) = (Vec::new(), None);
        self.eat_any("distinct all both leading trailing");
        self.eat("from");
        loop {
            arguments.push(if self.tokens.before(self.at) == "as" {
                self.loose_type()?
            } else {
                self.above(floor)?
            });
            if self.key() == "order" {
                order = Some(self.order_by()?);
            }
            if !self.eat_any(", as from for in using placing separator => :=") {
                arguments.extend(order);
                return Some(arguments);
            }
        }
    }

    fn loose_type(&mut self) -> Option<Node> {
        let start = self.at;
        while !matches!(self.key(), "," | ")" | "") {
            if self.key() == "(" {
                self.pass_parentheses()?;
            } else {
                // Oracle's `DEFAULT x ON CONVERSION ERROR` holds a value.
                if self.key() == "default" {
                    return None;
                }
                self.at += 1;
            }
        }
        self.node(NodeKind::Type, start, Vec::new())
    }

    pub(super) fn window(&mut self) -> Option<Vec<Node>> {
        let mut inside = Vec::new();
        if !listed("partition order rows range groups", self.key()) {
            self.dotted_name()?;
        }
        if self.eat_all(&["partition", "by"]) {
            inside = self.list(Self::expression)?;
        }
        if self.key() == "order" {
            inside.push(self.order_by()?);
        }
        while self.key() != ")" {
            if !self.eat_any(
                "rows range groups between and unbounded preceding following current row exclude \
                 ties no others group",
            ) {
                inside.push(self.above(Level::Comparison)?);
            }
        }
        Some(inside)
    }
}
