//! The rough types that translation tells apart.

use crate::language::sql::words::listed;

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
    pub fn declared(name: &str) -> Self {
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
    pub fn widened(self, other: Self) -> Self {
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
