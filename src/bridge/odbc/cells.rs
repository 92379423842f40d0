//! Reads a result cell by cell. No buffer is sized from metadata, which drivers often get wrong.

use std::collections::{BTreeMap, BTreeSet};

use jiff::tz::TimeZone;
use odbc_api::sys::{CDataType, Desc};

use super::statement::Statement;
use crate::bridge::RowSink;
use crate::bridge::values::{self, BitColumn, BitFacts};
use crate::model::{Column, Result, Value};
use crate::profile::Profile;
use crate::profile::driver::Reading;

const SQL_BINARY: i64 = -2;
const SQL_BIT: i64 = -7;

pub fn describe(
    statement: &mut Statement<'_>,
    profile: &Profile,
) -> Result<(Vec<Column>, Vec<Reading>)> {
    let count = statement.column_count()?;
    let describe_one = |column| {
        let (label, _) = statement
            .attribute(column, Desc::Label)
            .or_else(|_| statement.attribute(column, Desc::Name))?;
        let (_, code) = statement.attribute(column, Desc::ConciseType)?;
        let mut text = |field| statement.attribute(column, field).unwrap_or_default().0;
        let type_name = if !profile.odbc.no_type_names {
            text(Desc::TypeName)
        } else if code == SQL_BIT || (code == SQL_BINARY && text(Desc::LiteralPrefix).is_empty()) {
            "bit".to_owned()
        } else {
            String::new()
        };
        Ok(values::column(&profile.values, label, type_name, code))
    };
    (1..=count).map(describe_one).collect()
}

fn bit_column(statement: &mut Statement<'_>, column: u16, profile: &Profile) -> BitColumn {
    let mut fact = |field| statement.attribute(column, field).unwrap_or_default();
    let length = u32::try_from(fact(Desc::Length).1).unwrap_or(0);
    let width = if fact(Desc::ConciseType).1 == SQL_BIT {
        1
    } else if profile.odbc.no_type_names {
        8 * length
    } else {
        length
    };
    BitColumn::new(BitFacts {
        width,
        is_stored: !fact(Desc::CatalogName).0.is_empty() && !fact(Desc::BaseTableName).0.is_empty(),
        is_flagged_binary: fact(Desc::CaseSensitive).1 != 0,
    })
}

pub struct RowReader {
    readings: Vec<Reading>,
    /// By the position of each BIT column.
    bits: BTreeMap<u16, BitColumn>,
    bits_c_type: CDataType,
    limit: Option<usize>,
    /// The zone of zoned timestamps that arrive with no offset.
    zone: Option<TimeZone>,
    infinite_dates: bool,
    /// The positions of columns in which the driver has garbled a date.
    garbled: BTreeSet<u16>,
    is_first_row: bool,
}

impl RowReader {
    pub fn new(
        statement: &mut Statement<'_>,
        profile: &Profile,
        readings: Vec<Reading>,
        limit: Option<usize>,
        zone: Option<TimeZone>,
    ) -> Self {
        let mut bits = BTreeMap::new();
        for (reading, column) in readings.iter().zip(1..) {
            if *reading == Reading::Bits {
                bits.insert(column, bit_column(statement, column, profile));
            }
        }
        let bits_c_type = if profile.odbc.bits_as_c_bit {
            CDataType::Bit
        } else {
            CDataType::Binary
        };
        Self {
            readings,
            bits,
            bits_c_type,
            limit,
            zone,
            infinite_dates: profile.odbc.infinite_dates,
            garbled: BTreeSet::new(),
            is_first_row: true,
        }
    }

    /// Tells the sink of values that may be wrong.
    pub fn report_doubts(&self, columns: &[Column], sink: &mut dyn RowSink) {
        for (column, position) in columns.iter().zip(1..) {
            if let Some(doubt) = self
                .bits
                .get(&position)
                .and_then(|bits| bits.doubt(&column.label))
            {
                sink.driver_warning(&doubt);
            }
            if self.garbled.contains(&position) {
                sink.driver_warning(&format!(
                    "The ODBC driver garbled a date in {}, probably one after the year 9999. Cast the column to text.",
                    column.label
                ));
            }
        }
    }

    pub fn read_row(&mut self, statement: &mut Statement<'_>, row: &mut [Value]) -> Result<()> {
        for (column, cell) in (1..).zip(row) {
            let reading = self.readings[usize::from(column) - 1];
            *cell = values::settle(reading, self.fetch(statement, column, reading)?, self.limit);
        }
        self.is_first_row = false;
        Ok(())
    }

    fn fetch(
        &mut self,
        statement: &mut Statement<'_>,
        column: u16,
        reading: Reading,
    ) -> Result<Value> {
        if matches!(reading, Reading::Bits | Reading::Bytes | Reading::LongBytes) {
            let c_type = if reading == Reading::Bits {
                self.bits_c_type
            } else {
                CDataType::Binary
            };
            let bytes = statement.cell(column, c_type, values::fetch_length(self.limit, 1))?;
            let value = bytes.map_or(Value::Null, |bytes| Value::Bytes(bytes.into_owned()));
            return Ok(match self.bits.get_mut(&column) {
                Some(bits) => bits.read(value),
                None => value,
            });
        }
        let charset = statement.charset;
        let longest = match reading {
            Reading::Int | Reading::Decimal => usize::MAX,
            _ => values::fetch_length(self.limit, 4),
        };
        let text = statement
            .cell(column, charset.c_type(), longest)?
            .map(|bytes| charset.decode(&bytes));
        if reading == Reading::Dynamic
            && self.is_first_row
            && holds_text(statement, column, text.is_some())
        {
            self.readings[usize::from(column) - 1] = Reading::Text;
            return Ok(text.map_or(Value::Null, Value::Text));
        }
        let is_extreme = |text: &String| text.starts_with("0000") || text.contains("9999");
        if self.infinite_dates
            && reading.is_dated()
            && text.as_ref().is_some_and(is_extreme)
            && let Some(infinity) = infinity(statement, column)
        {
            return Ok(Value::Text(infinity.into()));
        }
        // An engine with infinite dates has no month zero.
        if self.infinite_dates
            && reading.is_dated()
            && text
                .as_ref()
                .is_some_and(|text| text.get(4..7) == Some("-00"))
        {
            self.garbled.insert(column);
        }
        Ok(match (text, reading, &self.zone) {
            (None, ..) => Value::Null,
            (Some(text), Reading::Dynamic, _) => values::guess(text, self.limit),
            (Some(text), Reading::ZonedTimestamp, Some(zone)) => {
                Value::Text(values::with_offset(&text, zone).unwrap_or(text))
            }
            (Some(text), ..) => Value::Text(text),
        })
    }
}

/// Whether a dynamically typed column is one of text. The driver names an expression's type after
/// its first value, which tells nothing if that is NULL.
fn holds_text(statement: &mut Statement<'_>, column: u16, has_first_value: bool) -> bool {
    let mut fact = |field| {
        statement
            .attribute(column, field)
            .unwrap_or_default()
            .0
            .to_lowercase()
    };
    let type_name = fact(Desc::TypeName);
    ["char", "text", "clob"]
        .iter()
        .any(|word| type_name.contains(word))
        && (has_first_value || !fact(Desc::TableName).is_empty())
}

fn infinity(statement: &Statement<'_>, column: u16) -> Option<&'static str> {
    // After a cell's end, one call reports that end, and the next reads the cell anew.
    let number = statement
        .double(column)
        .or_else(|| statement.double(column))?;
    match number {
        f64::INFINITY => Some("infinity"),
        f64::NEG_INFINITY => Some("-infinity"),
        _ => None,
    }
}
