//! The text of an expression in the engine's dialect, with what is known of its value.

use super::value_type::Type;

/// An expression in the engine's dialect.
#[derive(Debug, Clone, Default)]
pub struct Sql {
    pub text: String,
    pub kind: Type,
    /// Whether it can stand beside an operator without parentheses.
    pub atomic: bool,
    /// The value of a string literal or a text parameter.
    pub constant: Option<String>,
    /// For a date that was made a timestamp, the date.
    pub date: Option<Box<Sql>>,
}

impl Sql {
    pub fn new(text: impl Into<String>, kind: Type) -> Self {
        let text = text.into();
        Self {
            atomic: is_atomic(&text),
            text,
            kind,
            ..Self::default()
        }
    }

    pub fn int(number: i64) -> Self {
        Self::new(number.to_string(), Type::Int)
    }

    pub fn as_int(&self) -> Option<i64> {
        self.constant
            .as_ref()
            .unwrap_or(&self.text)
            .trim()
            .parse()
            .ok()
    }

    #[must_use]
    pub fn of(self, kind: Type) -> Self {
        Self { kind, ..self }
    }

    pub fn operand(&self) -> String {
        if self.atomic {
            self.text.clone()
        } else {
            format!("({})", self.text)
        }
    }

    pub fn times(&self, factor: i64) -> Self {
        match self.as_int().and_then(|number| number.checked_mul(factor)) {
            Some(product) => Self::int(product),
            None if factor == 1 => self.clone(),
            None if factor == -1 => Self::new(format!("-{}", self.operand()), self.kind),
            None => Self::new(
                format!("{} * {}", self.operand(), Self::int(factor).operand()),
                self.kind,
            ),
        }
    }
}

/// The bytes that stand outside quotes and parentheses, the outermost of which count as outside.
pub fn outside(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let (mut depth, mut quote) = (0, None);
    text.bytes().enumerate().filter(move |(_, byte)| {
        match (quote, *byte) {
            (Some(open), byte) if byte == open => quote = None,
            (Some(_), _) => {}
            (None, b'\'' | b'"' | b'`') => quote = Some(*byte),
            (None, b'(') => {
                depth += 1;
                return depth == 1;
            }
            (None, b')') => {
                depth -= 1;
                return depth == 0;
            }
            _ => return depth == 0,
        }
        false
    })
}

fn is_atomic(text: &str) -> bool {
    // A backslash or a comment could hide a quote from this simple reading.
    !text.contains('\\')
        && !text.contains("--")
        && !text.contains("/*")
        && outside(text).all(|(_, byte)| {
            byte.is_ascii_alphanumeric() || b"_.()\0".contains(&byte) || byte > 127
        })
}

/// A date or a timestamp without a zone, in the form that every engine reads.
pub fn iso_moment(text: &str) -> Option<(String, Type)> {
    let plain = text
        .bytes()
        .all(|byte| byte.is_ascii_digit() || b"-:. T".contains(&byte));
    if !plain || text.get(4..5) != Some("-") || text.matches('-').count() != 2 {
        return None;
    }
    let moment: jiff::civil::DateTime = text.parse().ok()?;
    Some(match text.len() {
        10 => (text.to_owned(), Type::Date),
        _ => (moment.to_string().replace('T', " "), Type::Timestamp),
    })
}
