//! MySQL and MariaDB send a BIT value as its bytes, but from some expressions as its decimal digits,
//! and describe both alike. Nearly every value fits only one of the two forms.

use super::number;
use crate::model::Value;

/// What a driver says of a BIT column.
#[derive(Debug, Clone, Copy)]
pub struct BitFacts {
    pub width: u32,
    /// A table's own column always comes as bytes.
    pub is_stored: bool,
    /// MariaDB sets this flag on every column that comes as digits, and on a few others.
    pub is_flagged_binary: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Form {
    Bytes,
    Digits,
}

pub struct BitColumn {
    facts: BitFacts,
    /// The form of a value that fitted only one. All of a column's values have the same.
    proven: Option<Form>,
    guessed: Option<Form>,
}

impl BitColumn {
    pub fn new(facts: BitFacts) -> Self {
        let proven = if facts.is_stored {
            Some(Form::Bytes)
        } else {
            None
        };
        Self {
            facts,
            proven,
            guessed: None,
        }
    }

    pub fn read(&mut self, cell: Value) -> Value {
        let Value::Bytes(bytes) = &cell else {
            return cell;
        };
        let (form, number) = match (self.as_bytes(bytes), self.as_digits(bytes)) {
            (Some(number), None) => (Form::Bytes, number),
            (None, Some(number)) => (Form::Digits, number),
            (Some(from_bytes), Some(from_digits)) => {
                let likely = if self.facts.is_flagged_binary {
                    Form::Digits
                } else {
                    Form::Bytes
                };
                let form = self.proven.unwrap_or_else(|| *self.guessed.insert(likely));
                let number = if form == Form::Bytes {
                    from_bytes
                } else {
                    from_digits
                };
                return number::integer(number.to_string());
            }
            (None, None) => return cell,
        };
        self.proven = Some(form);
        number::integer(number.to_string())
    }

    /// A warning, if a value fitted both forms and no other value bore the choice out.
    pub fn doubt(&self, label: &str) -> Option<String> {
        if self.guessed.is_none() || self.guessed == self.proven {
            return None;
        }
        Some(format!(
            "The BIT value of {label} may be wrong: the server sends it in one of two forms and does not say which. Add + 0 to the expression to be sure."
        ))
    }

    fn fits(&self, number: u64) -> bool {
        u64::BITS - number.leading_zeros() <= self.facts.width
    }

    fn as_bytes(&self, bytes: &[u8]) -> Option<u64> {
        let length = self.facts.width.div_ceil(8) as usize;
        let mut bytes = std::borrow::Cow::from(bytes);
        if bytes.len() > length {
            // MySQL takes the bytes of a CASE for Latin-1 text, and converts them to UTF-8.
            let (original, _, failed) =
                encoding_rs::WINDOWS_1252.encode(str::from_utf8(&bytes).ok()?);
            if failed {
                return None;
            }
            bytes = original.into_owned().into();
        }
        if bytes.len() != length || length > 8 {
            return None;
        }
        Some(
            bytes
                .iter()
                .fold(0, |high, byte| high << 8 | u64::from(*byte)),
        )
        .filter(|number| self.fits(*number))
    }

    fn as_digits(&self, bytes: &[u8]) -> Option<u64> {
        let text = str::from_utf8(bytes).ok()?;
        text.parse()
            .ok()
            .filter(|number: &u64| number.to_string() == text && self.fits(*number))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(width: u32, is_flagged_binary: bool, cells: &[&[u8]]) -> (Vec<Value>, bool) {
        let mut column = BitColumn::new(BitFacts {
            width,
            is_stored: false,
            is_flagged_binary,
        });
        let values = cells
            .iter()
            .map(|bytes| column.read(Value::Bytes(bytes.to_vec())))
            .collect();
        (values, column.doubt("b").is_some())
    }

    #[test]
    fn only_a_guess_that_no_other_row_bears_out_is_warned_of() {
        use Value::Int;
        assert_eq!(read(4, false, &[b"3"]), (vec![Int(3)], false));
        assert_eq!(read(8, true, &[b"7"]), (vec![Int(7)], true));
        assert_eq!(read(8, false, &[b"7"]), (vec![Int(55)], true));
        assert_eq!(
            read(8, true, &[b"7", b"200"]),
            (vec![Int(7), Int(200)], false)
        );
        assert_eq!(
            read(8, true, &[b"\x01", b"7"]),
            (vec![Int(1), Int(55)], false)
        );
        assert_eq!(
            read(8, true, &[b"7", b"\x01"]),
            (vec![Int(7), Int(1)], true)
        );
    }
}
