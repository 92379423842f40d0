//! Cells and parameters, and their one JSON form.

use std::borrow::Cow;
use std::fmt::Write;

use serde::{Serialize, Serializer};

/// JavaScript clients round integers beyond this.
const LARGEST_SAFE_INTEGER: u64 = 1 << 53;

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// Exact digits with no exponent: a decimal, or an integer too large for `Int`.
    Decimal(String),
    /// Text, and dates and times in their standard form (or else the database's own).
    Text(String),
    Bytes(Vec<u8>),
    /// A nested document or list, whose own values have their JSON form.
    Json(Box<serde_json::Value>),
    /// The start of a longer value (binary as `0x…`), kept up to the cell limit.
    Cut(String),
}

/// What a result column holds, as far as its driver says.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, serde::Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum ValueKind {
    Bool,
    Int,
    Float,
    Decimal,
    Text,
    Bytes,
    Date,
    Time,
    Timestamp,
    ZonedTimestamp,
    /// Each cell has a type of its own.
    Dynamic,
}

/// A column of a result.
#[derive(Debug, Clone)]
pub struct Column {
    pub label: String,
    pub type_name: String,
    pub kind: ValueKind,
}

impl Value {
    /// The binary data whose text this is, such as `0x00ff`.
    pub(crate) fn bytes_shown_as(text: &str) -> Option<Vec<u8>> {
        let digits = text.strip_prefix("0x")?;
        let byte = |at: usize| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
        (0..digits.len()).step_by(2).map(byte).collect()
    }

    /// About how much memory it takes.
    pub(crate) fn weight(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Decimal(text) | Self::Text(text) | Self::Cut(text) => text.len(),
                Self::Bytes(bytes) => bytes.len(),
                Self::Json(nested) => nested.to_string().len(),
                _ => 0,
            }
    }

    /// As `text`, with a number written into `buffer`, which spares an allocation.
    pub(crate) fn text_in<'a>(&'a self, buffer: &'a mut String) -> Option<&'a str> {
        buffer.clear();
        match self {
            Self::Decimal(text) | Self::Text(text) | Self::Cut(text) => return Some(text),
            Self::Int(number) => buffer.push_str(itoa::Buffer::new().format(*number)),
            // In this range Rust's own form has no exponent, and so is the same.
            Self::Float(number) if (1e-4..1e15).contains(&number.abs()) => {
                buffer.push_str(zmij::Buffer::new().format_finite(*number));
            }
            other => buffer.push_str(&other.text()?),
        }
        Some(buffer)
    }

    /// The value as plain text; `None` for NULL.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        Some(match self {
            Self::Null => return None,
            Self::Decimal(text) | Self::Text(text) | Self::Cut(text) => Cow::Borrowed(text),
            Self::Json(nested) => nested.to_string().into(),
            Self::Bool(flag) => flag.to_string().into(),
            Self::Int(number) => number.to_string().into(),
            Self::Float(number) if number.is_infinite() => if *number > 0.0 {
                "Infinity"
            } else {
                "-Infinity"
            }
            .into(),
            Self::Float(number) if number.is_nan() => "NaN".into(),
            Self::Float(number) => format!("{number:?}").into(),
            Self::Bytes(bytes) => {
                let mut text = String::from("0x");
                for byte in bytes {
                    let _ = write!(text, "{byte:02x}");
                }
                text.into()
            }
        })
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Json(nested) => nested.serialize(serializer),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Int(number) if number.unsigned_abs() <= LARGEST_SAFE_INTEGER => {
                serializer.serialize_i64(*number)
            }
            Self::Float(number) if number.is_finite() => serializer.serialize_f64(*number),
            _ => self.text().serialize(serializer),
        }
    }
}
