//! Parameters in the form in which ODBC binds them.

use odbc_api::sys::{CDataType, NULL_DATA, Pointer, SqlDataType};

use super::text::{Buffer, Charset};
use crate::model::{Result, Value};

/// Longer text and bytes must be bound as a long type on some engines.
const LONGEST_SHORT: usize = 4000;

pub struct Parameter {
    pub c_type: CDataType,
    pub sql_type: SqlDataType,
    pub size: usize,
    pub scale: i16,
    /// The data's length in bytes, or `NULL_DATA`.
    pub indicator: isize,
    data: Data,
}

enum Data {
    Bit(u8),
    Small(i32),
    Large(i64),
    Float(f64),
    Bytes(Buffer),
}

impl Parameter {
    pub fn new(value: &Value, charset: Charset) -> Result<Self> {
        let fixed = |c_type, sql_type, size, data| Self {
            c_type,
            sql_type,
            size,
            scale: 0,
            indicator: 0,
            data,
        };
        let variable = |c_type, sql_type, size: usize, data: Buffer| Self {
            indicator: data.bytes().len() as isize,
            ..fixed(c_type, sql_type, size.max(1), Data::Bytes(data))
        };
        Ok(match value {
            Value::Null => Self {
                indicator: NULL_DATA,
                ..variable(CDataType::Char, SqlDataType::VARCHAR, 1, Buffer::zeroed(0))
            },
            Value::Bool(flag) => fixed(
                CDataType::Bit,
                SqlDataType::EXT_BIT,
                1,
                Data::Bit((*flag).into()),
            ),
            Value::Int(number) => match i32::try_from(*number) {
                Ok(small) => fixed(
                    CDataType::SLong,
                    SqlDataType::INTEGER,
                    10,
                    Data::Small(small),
                ),
                Err(_) => fixed(
                    CDataType::SBigInt,
                    SqlDataType::EXT_BIG_INT,
                    19,
                    Data::Large(*number),
                ),
            },
            Value::Float(number) => fixed(
                CDataType::Double,
                SqlDataType::DOUBLE,
                15,
                Data::Float(*number),
            ),
            Value::Decimal(digits) => {
                let precision = digits.bytes().filter(u8::is_ascii_digit).count();
                let scale = digits.split_once('.').map_or(0, |(_, fraction)| {
                    fraction.len().try_into().unwrap_or(i16::MAX)
                });
                let data = Buffer::from_bytes(digits.as_bytes());
                Self {
                    scale,
                    ..variable(CDataType::Char, SqlDataType::DECIMAL, precision, data)
                }
            }
            Value::Text(text) | Value::Cut(text) => {
                let data = charset.encode(text)?;
                let units = data.bytes().len() / charset.unit();
                let sql_type = match (charset.is_wide(), units > LONGEST_SHORT) {
                    (true, false) => SqlDataType::EXT_W_VARCHAR,
                    (true, true) => SqlDataType::EXT_W_LONG_VARCHAR,
                    (false, false) => SqlDataType::VARCHAR,
                    (false, true) => SqlDataType::EXT_LONG_VARCHAR,
                };
                variable(charset.c_type(), sql_type, units, data)
            }
            Value::Json(nested) => Self::new(&Value::Text(nested.to_string()), charset)?,
            Value::Bytes(bytes) => {
                let is_long = bytes.len() > LONGEST_SHORT;
                let sql_type = if is_long {
                    SqlDataType::EXT_LONG_VAR_BINARY
                } else {
                    SqlDataType::EXT_VAR_BINARY
                };
                variable(
                    CDataType::Binary,
                    sql_type,
                    bytes.len(),
                    Buffer::from_bytes(bytes),
                )
            }
        })
    }

    pub fn pointer(&mut self) -> Pointer {
        match &mut self.data {
            Data::Bit(flag) => std::ptr::from_mut(flag).cast(),
            Data::Small(number) => std::ptr::from_mut(number).cast(),
            Data::Large(number) => std::ptr::from_mut(number).cast(),
            Data::Float(number) => std::ptr::from_mut(number).cast(),
            Data::Bytes(buffer) => buffer.pointer_mut(),
        }
    }
}
