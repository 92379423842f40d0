//! The rough type of an expression. A column's type costs a look at the catalog, so it is found only when asked for.

use std::collections::HashSet;

use super::super::lineage::{Origin, SlotId};
use super::super::tokens::Kind;
use super::super::tree::{Node, Part};
use super::super::words::listed;
use super::formats;
use super::rewriter::Rewriter;
use super::vocabulary::IDIOMS;
use crate::model::{TableColumn, Value};

/// How many aliases and operands deep a type is followed.
const DEEPEST_INFERENCE: usize = 200;
/// Stands among the outer-joined names for all that precede a `RIGHT JOIN` or a `FULL JOIN`.
const EVERY_TABLE: &str = "*";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Type {
    #[default]
    Unknown,
    /// A comparison or the like, which not every engine takes as a value.
    Condition,
    Bool,
    Int,
    Decimal,
    Float,
    Text,
    Date,
    Timestamp,
    Time,
}

const NAMES: [(Type, &str); 9] = [
    (Type::Condition, "condition"),
    (Type::Bool, "bool"),
    (Type::Int, "int"),
    (Type::Decimal, "decimal"),
    (Type::Float, "float"),
    (Type::Text, "text"),
    (Type::Date, "date"),
    (Type::Timestamp, "timestamp"),
    (Type::Time, "time"),
];

impl Type {
    pub fn name(self) -> &'static str {
        NAMES
            .iter()
            .find(|(kind, _)| *kind == self)
            .map_or("other", |(_, name)| name)
    }

    pub fn named(name: &str) -> Self {
        NAMES
            .iter()
            .find(|(_, known)| *known == name)
            .map_or(Self::Unknown, |(kind, _)| *kind)
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Int | Self::Decimal | Self::Float)
    }

    pub fn is_moment(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp)
    }

    pub fn is_truth(self) -> bool {
        matches!(self, Self::Bool | Self::Condition)
    }

    /// From any engine's name for a type.
    fn declared(name: &str) -> Self {
        let name = name.to_lowercase();
        let name = name.trim_start_matches("nullable(");
        let word = name
            .split(|c: char| !c.is_alphabetic())
            .next()
            .unwrap_or_default();
        match word {
            _ if name.ends_with(']') => Self::Unknown,
            "date" => Self::Date,
            "time" => Self::Time,
            "bool" | "boolean" | "bit" => Self::Bool,
            _ if listed(
                "timestamp timestamptz datetime smalldatetime datetimeoffset",
                word,
            ) =>
            {
                Self::Timestamp
            }
            _ if listed(
                "int uint integer tinyint smallint mediumint bigint hugeint serial signed unsigned",
                word,
            ) =>
            {
                Self::Int
            }
            _ if listed("decimal dec numeric number money decfloat", word) => Self::Decimal,
            _ if listed("float real double", word) => Self::Float,
            _ if ["char", "text", "clob", "string", "enum"]
                .iter()
                .any(|part| word.contains(part)) =>
            {
                Self::Text
            }
            _ => Self::Unknown,
        }
    }

    /// The type of a sum or a product.
    fn widened(self, other: Self) -> Self {
        let rank = |kind| {
            [Self::Int, Self::Decimal, Self::Float]
                .iter()
                .position(|known| *known == kind)
        };
        match (rank(self), rank(other)) {
            (Some(left), Some(right)) if left >= right => self,
            (Some(_), Some(_)) => other,
            _ => Self::Unknown,
        }
    }
}

/// What a name stands for.
pub enum Meaning<'a, 'l> {
    Column(&'l TableColumn),
    Value(&'a Node),
}

impl<'a> Rewriter<'a> {
    pub fn meaning(&self, name: &Node) -> Option<Meaning<'a, '_>> {
        let lineage = self.lineage()?;
        let mut slot: SlotId = *lineage.names.get(&name.span.start)?;
        for _ in 0..DEEPEST_INFERENCE {
            match &lineage.slots[slot].origin {
                Origin::Column(table, position) => {
                    return Some(Meaning::Column(&table.columns[*position]));
                }
                Origin::Value(value) => return Some(Meaning::Value(value)),
                Origin::Alias => slot = *lineage.slots[slot].inputs.first()?,
                Origin::Unknown => break,
            }
        }
        None
    }

    /// Whether it is NULL, or a column that is known to allow it.
    pub fn is_nullable(&self, node: &Node) -> bool {
        let mut node = node.bare();
        for _ in 0..DEEPEST_INFERENCE {
            match (node.part == Part::Name)
                .then(|| self.meaning(node))
                .flatten()
            {
                Some(Meaning::Column(column)) => return column.nullable,
                Some(Meaning::Value(value)) => node = value.bare(),
                None => break,
            }
        }
        node.part == Part::Literal && self.key(node) == "null"
    }

    /// Like `is_nullable`, but also through operators, calls, CASE, subqueries and outer joins.
    pub fn may_give_null(&self, node: &Node) -> bool {
        const MOST_PARTS: usize = 64;
        const NEVER_NULL: &str =
            "count count_big total coalesce ifnull nvl isnull row_number rank dense_rank ntile";
        let mut pending = vec![node];
        for _ in 0..MOST_PARTS {
            let Some(node) = pending.pop().map(Node::bare) else {
                break;
            };
            match (node.part, self.tokens.key(node.mark.start)) {
                _ if self.is_nullable(node) => return true,
                (Part::Name, _) => match self.meaning(node) {
                    _ if node.span.len() > 2
                        && self
                            .outer_joined()
                            .contains(self.tokens.key(node.span.end - 3)) =>
                    {
                        return true;
                    }
                    _ if self.outer_joined().contains(EVERY_TABLE) => return true,
                    Some(Meaning::Value(value)) => pending.push(value),
                    Some(Meaning::Column(_))
                        if node.span.len() == 1 && !self.outer_joined().is_empty() =>
                    {
                        return true;
                    }
                    _ => {}
                },
                (Part::Call, "nullif" | "lag" | "lead") => return true,
                (Part::Call, name) if !listed(NEVER_NULL, name) => pending.extend(node.arguments()),
                (Part::Query, _) => return true,
                (Part::Case, _) => {
                    let word = |part: &Node| self.tokens.before(part.span.start);
                    if node
                        .children
                        .last()
                        .is_some_and(|last| word(last) != "else")
                    {
                        return true;
                    }
                    pending.extend(
                        node.children
                            .iter()
                            .filter(|part| listed("then else", word(part))),
                    );
                }
                (Part::Infix, "is" | "<=>") => {}
                (Part::Cast | Part::Prefix | Part::Infix, _) => pending.extend(&node.children),
                _ => {}
            }
        }
        false
    }

    /// The word before each `LEFT JOIN`'s or `FULL JOIN`'s condition.
    fn outer_joined(&self) -> &HashSet<&'a str> {
        self.outer_joined.get_or_init(|| {
            let tokens = self.tokens;
            let is_outer = |at: &usize| {
                tokens.key(*at) == "join" && listed("left full outer", tokens.before(*at))
            };
            let name = |join: usize| {
                let mut after = std::iter::successors(Some(join + 1), |at| Some(tokens.skip(*at)));
                let end = after.find(|at| {
                    *at >= tokens.len() || listed("on using with join )", tokens.key(*at))
                })?;
                Some(tokens.key(end - 1))
            };
            let keeps_right = |at: usize| {
                listed("right full", tokens.key(at)) && listed("outer join", tokens.key(at + 1))
            };
            let every = (0..tokens.len()).any(keeps_right).then_some(EVERY_TABLE);
            (0..tokens.len())
                .filter(is_outer)
                .filter_map(name)
                .chain(every)
                .collect()
        })
    }

    /// Whether it is a comparison or the like, by its syntax alone.
    pub fn is_condition(&self, node: &Node) -> bool {
        const OPERATORS: &str = "= == <> != ^= < > <= >= <=> not like ilike rlike regexp glob similar between in is isnull notnull ~* !~ !~*";
        let (node, tokens) = (node.bare(), self.tokens);
        let operator = tokens.key(node.mark.start);
        match node.part {
            Part::Logic => true,
            Part::Infix if node.children[0].part == Part::Columns => false,
            Part::Infix | Part::Suffix => listed(OPERATORS, operator) || operator == "~",
            Part::Prefix => operator == "not",
            Part::Call => listed(&IDIOMS.results["condition"], operator),
            _ => false,
        }
    }

    /// The type that the expression has where it comes from.
    pub fn type_of(&self, node: &Node) -> Type {
        let (node, depth) = (node.bare(), self.inferring.get());
        let id = (node.span.start, node.span.end);
        if let Some(known) = self.types.borrow().get(&id) {
            return *known;
        }
        if depth == DEEPEST_INFERENCE {
            return Type::Unknown;
        }
        // A recursive query can lead back here.
        self.types.borrow_mut().insert(id, Type::Unknown);
        self.inferring.set(depth + 1);
        let kind = self.infer(node);
        self.inferring.set(depth);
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
        match node.part {
            Part::Literal => self.literal_type(node),
            Part::TypedText => Type::declared(self.key(node)),
            Part::Cast => Type::declared(self.key(&children[1])),
            Part::Name
                if IDIOMS
                    .functions
                    .contains_key(&format!("{}/bare", self.key(node))) =>
            {
                self.result_type(node)
            }
            Part::Name if self.key(node) == "current_timestamp" => Type::Timestamp,
            Part::Name if self.key(node) == "rownum" => Type::Int,
            Part::Name => match self.meaning(node) {
                Some(Meaning::Column(column)) => match Type::declared(&column.type_name) {
                    // Where a cast to DATE keeps the time of day, a DATE column has one.
                    Type::Date if self.lacks("cast-date") && !self.dialect.text_dates => {
                        Type::Timestamp
                    }
                    kind => kind,
                },
                Some(Meaning::Value(value)) if self.is_condition(value) => Type::Bool,
                Some(Meaning::Value(value)) => self.type_of(value),
                None => Type::Unknown,
            },
            Part::Call => self.result_type(node),
            Part::Prefix => self.type_of(&children[0]),
            Part::Case => self.first_known(
                children
                    .iter()
                    .filter(|part| listed("then else", tokens.before(part.span.start))),
            ),
            Part::Query => {
                let item = node
                    .child(Part::Select)
                    .and_then(|select| select.child(Part::Item));
                item.map_or(Type::Unknown, |item| self.type_of(&item.children[0]))
            }
            Part::Infix => {
                self.operation_type(tokens.key(node.mark.start), &children[0], &children[1])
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
            (Some(Value::Text(_)), _) | (_, Kind::Text) => Type::Text,
            (_, Kind::Number) if key.contains(['.', 'e']) => Type::Decimal,
            (_, Kind::Number) => Type::Int,
            _ if matches!(key, "true" | "false") => Type::Bool,
            _ => Type::Unknown,
        }
    }

    fn operation_type(&self, operator: &str, left: &Node, right: &Node) -> Type {
        match operator {
            "||" => return Type::Text,
            "div" => return Type::Int,
            "+" | "-" | "*" | "/" | "%" | "mod" => {}
            _ => return Type::Unknown,
        }
        if let Some(steps) = self.interval(right) {
            return super::dates::stepped(self.moment_type(left), &steps.1);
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
        let call = node.bare();
        let pieces = || match (call.part, self.key(call), call.arguments()) {
            (Part::Call, "strftime", [format, ..]) => {
                formats::read(&self.constant(format)?, formats::SQLITE)
            }
            (Part::Call, "date_format", [_, format]) => {
                formats::read(&self.constant(format)?, formats::MYSQL)
            }
            (Part::Call, "to_char", [_, format]) => {
                formats::read_oracle(&self.constant(format)?, false)
            }
            _ => None,
        };
        pieces().is_some_and(|pieces| pieces.iter().all(formats::Piece::is_digits))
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
        let written = self
            .constant(node)
            .and_then(|text| super::spell::iso_moment(&text));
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
                if self.parses_time(call) && self.habit("double-colon") != Some(true) =>
            {
                Type::Timestamp
            }
            ("avg", [value]) if self.type_of(value) == Type::Float => Type::Float,
            ("avg", _) => Type::Decimal,
            ("sum", [value]) if self.type_of(value).is_truth() => Type::Int,
            ("trunc", [moment]) if self.type_of(moment).is_moment() => Type::Date,
            ("round" | "trunc" | "truncate" | "lag" | "lead" | "add_months", [value, ..]) => {
                self.type_of(value)
            }
            ("dateadd" | "timestampadd", [_, _, moment]) if self.type_of(moment).is_moment() => {
                self.type_of(moment)
            }
            ("date_add" | "date_sub" | "adddate" | "subdate", [moment, amount]) => {
                super::dates::stepped(
                    self.moment_type(moment),
                    &self.interval(amount).unwrap_or_default().1,
                )
            }
            _ => match IDIOMS.results.iter().find(|(_, names)| listed(names, name)) {
                Some((kind, _)) if kind == "same" => self.first_known(arguments),
                Some((kind, _)) => Type::named(kind),
                None => Type::Unknown,
            },
        }
    }
}
