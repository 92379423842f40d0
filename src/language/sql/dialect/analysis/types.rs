//! The rough type of an expression. A column's type costs a look at the catalog, so it is found
//! only when asked for.

use super::super::date_codes;
use super::super::expression::iso_moment;
use super::super::value_type::Type;
use super::super::vocabulary::IDIOMS;
use super::intervals::stepped;
use super::{Analysis, MAX_INFERENCE_DEPTH, Referent};
use crate::language::sql::tokens::TokenKind;
use crate::language::sql::tree::{Node, NodeKind};
use crate::language::sql::words::listed;
use crate::model::Value;

impl Analysis<'_> {
    /// Whether it is a comparison or the like, by its syntax alone.
    pub fn is_condition(&self, node: &Node) -> bool {
        const OPERATORS: &str = "= == <> != ^= < > <= >= <=> not like ilike rlike regexp glob \
            similar between in is isnull notnull ~* !~ !~*";
        let (node, tokens) = (node.unwrapped(), self.tokens);
        let operator = tokens.key(node.head.start);
        match node.kind {
            NodeKind::Logic => true,
            NodeKind::Infix if node.children[0].kind == NodeKind::Columns => false,
            NodeKind::Infix | NodeKind::Suffix => listed(OPERATORS, operator) || operator == "~",
            NodeKind::Prefix => operator == "not",
            NodeKind::Call => listed(&IDIOMS.results["condition"], operator),
            _ => false,
        }
    }

    /// The type that the expression has where it comes from.
    pub fn type_of(&self, node: &Node) -> Type {
        let (node, depth) = (node.unwrapped(), self.inference_depth.get());
        let id = (node.span.start, node.span.end);
        if let Some(known) = self.types.borrow().get(&id) {
            return *known;
        }
        if depth == MAX_INFERENCE_DEPTH {
            return Type::Unknown;
        }
        // A recursive query can lead back here.
        self.types.borrow_mut().insert(id, Type::Unknown);
        self.inference_depth.set(depth + 1);
        let kind = self.infer(node);
        self.inference_depth.set(depth);
        self.types.borrow_mut().insert(id, kind);
        kind
    }

    fn first_known<'n>(&self, nodes: impl IntoIterator<Item = &'n Node>) -> Type {
        let mut kinds = nodes
            .into_iter()
            .map(|node| self.type_of(node))
            .filter(|kind| *kind != Type::Unknown);
        let first = kinds.next().unwrap_or_default();
        if first.is_number() {
            kinds
                .filter(|kind| kind.is_number())
                .fold(first, Type::widened)
        } else {
            first
        }
    }

    fn infer(&self, node: &Node) -> Type {
        let (tokens, children) = (self.tokens, node.children.as_slice());
        if self.is_condition(node) {
            return Type::Condition;
        }
        match node.kind {
            NodeKind::Literal => self.literal_type(node),
            NodeKind::TypedText => Type::declared(self.key(node)),
            NodeKind::Cast => Type::declared(self.key(&children[1])),
            NodeKind::Name
                if IDIOMS
                    .functions
                    .contains_key(&format!("{}/bare", self.key(node))) =>
            {
                self.result_type(node)
            }
            NodeKind::Name if self.key(node) == "current_timestamp" => Type::Timestamp,
            NodeKind::Name if self.key(node) == "rownum" => Type::Int,
            NodeKind::Name => match self.resolve(node) {
                Some(Referent::Column(column)) => match Type::declared(&column.type_name) {
                    // Where a cast to DATE keeps the time of day, a DATE column has one.
                    Type::Date
                        if self.target.lacks("cast-date") && !self.target.dialect.text_dates =>
                    {
                        Type::Timestamp
                    }
                    kind => kind,
                },
                Some(Referent::Value(value)) if self.is_condition(value) => Type::Bool,
                Some(Referent::Value(value)) => self.type_of(value),
                None => Type::Unknown,
            },
            NodeKind::Call => self.result_type(node),
            NodeKind::Prefix => self.type_of(&children[0]),
            NodeKind::Case => self.first_known(
                children
                    .iter()
                    .filter(|part| listed("then else", tokens.before(part.span.start))),
            ),
            NodeKind::Query => {
                let item = node
                    .child(NodeKind::Select)
                    .and_then(|select| select.child(NodeKind::Item));
                item.map_or(Type::Unknown, |item| self.type_of(&item.children[0]))
            }
            NodeKind::Infix => {
                self.operation_type(tokens.key(node.head.start), &children[0], &children[1])
            }
            _ => Type::Unknown,
        }
    }

    fn literal_type(&self, node: &Node) -> Type {
        let key = self.key(node);
        match (self.parameter(node), self.tokens.kind(node.span.start)) {
            (Some(Value::Int(_)), _) => Type::Int,
            (Some(Value::Float(_)), _) => Type::Float,
            (Some(Value::Decimal(_)), _) => Type::Decimal,
            (Some(Value::Bool(_)), _) => Type::Bool,
            (Some(Value::Text(_)), _) | (_, TokenKind::Text) => Type::Text,
            (_, TokenKind::Number) if key.contains(['.', 'e']) => Type::Decimal,
            (_, TokenKind::Number) => Type::Int,
            _ if matches!(key, "true" | "false") => Type::Bool,
            _ => Type::Unknown,
        }
    }

    fn operation_type(&self, operator: &str, left: &Node, right: &Node) -> Type {
        match operator {
            "||" | "#>>" => return Type::Text,
            "div" => return Type::Int,
            "+" | "-" | "*" | "/" | "%" | "mod" => {}
            _ => return Type::Unknown,
        }
        if let Some(interval) = self.interval(right) {
            return stepped(self.moment_type(left), &interval.terms);
        }
        match (operator, self.number_type(left), self.number_type(right)) {
            ("+", Type::Text, Type::Text) => Type::Text,
            ("-", Type::Date, Type::Date | Type::Text) => Type::Int,
            ("+" | "-", moment, Type::Int) | ("+", Type::Int, moment) if moment.is_moment() => {
                moment
            }
            ("+" | "-", moment, Type::Decimal | Type::Float) if moment.is_moment() => {
                Type::Timestamp
            }
            ("/", Type::Int, Type::Int) if !self.as_meant("integer-division") => Type::Decimal,
            (_, left, right) => left.widened(right),
        }
    }

    /// As `type_of`, for an operand of arithmetic.
    pub fn number_type(&self, node: &Node) -> Type {
        let kind = self.type_of(node);
        if kind.is_truth() || self.gives_digits(node) {
            Type::Int
        } else {
            kind
        }
    }

    /// Whether it formats a date as nothing but digits.
    pub fn gives_digits(&self, node: &Node) -> bool {
        let call = node.unwrapped();
        let pieces = || match (call.kind, self.key(call), call.arguments()) {
            (NodeKind::Call, "strftime", [format, ..]) => {
                date_codes::read(&self.constant(format)?, date_codes::SQLITE)
            }
            (NodeKind::Call, "date_format", [_, format]) => {
                date_codes::read(&self.constant(format)?, date_codes::MYSQL)
            }
            (NodeKind::Call, "to_char", [_, format]) => {
                date_codes::read_oracle(&self.constant(format)?, false)
            }
            _ => None,
        };
        pieces().is_some_and(|pieces| pieces.iter().all(date_codes::Piece::is_digits))
    }

    /// Whether it rounds to a whole number.
    pub fn is_whole(&self, value: &Node) -> bool {
        let value = value.unwrapped();
        let name = self.key(value);
        value.kind == NodeKind::Call
            && (listed("floor ceil ceiling extract date_part", name)
                || (listed("round trunc", name) && value.arguments().len() == 1))
    }

    /// Whether it is a condition, or MySQL's `ISNULL(x)`, which gives one as a number.
    pub fn is_test(&self, node: &Node) -> bool {
        let node = node.unwrapped();
        self.is_condition(node)
            || (node.kind == NodeKind::Call
                && self.key(node) == "isnull"
                && node.children.len() == 1)
    }

    /// Whether `TO_DATE` is given a format with a time of day.
    pub fn parses_time(&self, call: &Node) -> bool {
        let format = call
            .arguments()
            .get(1)
            .and_then(|format| self.constant(format));
        format.is_some_and(|format| format.to_lowercase().contains("hh"))
    }

    /// As `type_of`, but a string that holds a date is one.
    pub fn moment_type(&self, node: &Node) -> Type {
        let written = self.constant(node).and_then(|text| iso_moment(&text));
        written.map_or_else(|| self.type_of(node), |(_, kind)| kind)
    }

    fn result_type(&self, call: &Node) -> Type {
        let (name, arguments) = (self.key(call), call.arguments());
        match (name, arguments) {
            ("cast" | "try_cast", [_, kind]) => Type::declared(self.key(kind)),
            ("convert", [first, last, ..]) => match Type::declared(self.key(last)) {
                Type::Unknown => Type::declared(self.key(first)),
                kind => kind,
            },
            ("if" | "iif" | "nvl2", [_, results @ ..]) => self.first_known(results),
            ("decode", [_, _, results @ ..]) => self.first_known(results.iter().step_by(2)),
            ("to_date", _)
                if self.parses_time(call)
                    && self.source_has("to_date-drops-time") != Some(true) =>
            {
                Type::Timestamp
            }
            ("avg", [value]) if self.type_of(value) == Type::Float => Type::Float,
            ("avg", _) => Type::Decimal,
            ("isnull", [_]) => Type::Int,
            ("sum", [value]) if self.type_of(value).is_truth() => Type::Int,
            ("trunc", [moment]) if self.type_of(moment).is_moment() => Type::Date,
            ("round" | "trunc" | "truncate" | "lag" | "lead" | "add_months", [value, ..]) => {
                self.type_of(value)
            }
            ("dateadd" | "timestampadd", [_, _, moment]) if self.type_of(moment).is_moment() => {
                self.type_of(moment)
            }
            ("date_add" | "date_sub" | "adddate" | "subdate", [moment, amount]) => {
                let terms = self.interval(amount).map(|interval| interval.terms);
                stepped(self.moment_type(moment), &terms.unwrap_or_default())
            }
            _ => match IDIOMS.results.iter().find(|(_, names)| listed(names, name)) {
                Some((kind, _)) if kind == "same" => self.first_known(arguments),
                Some((kind, _)) => Type::named(kind),
                None => Type::Unknown,
            },
        }
    }
}
