//! Reads a result cell by cell. No buffer is sized from metadata, which drivers often get wrong.

use jiff::tz::TimeZone;
use odbc_api::sys::{CDataType, Desc};

use super::statement::Statement;
use crate::bridge::values;
use crate::model::{Column, Result, Value};
use crate::profile::driver::{Reading, Values};

pub fn describe(
    statement: &mut Statement<'_>,
    values: &Values,
) -> Result<(Vec<Column>, Vec<Reading>)> {
    let count = statement.column_count()?;
    let column = |column| {
        let label = statement
            .attribute(column, Desc::Label)
            .or_else(|_| statement.attribute(column, Desc::Name))?
            .0;
        let type_name = statement
            .attribute(column, Desc::TypeName)
            .unwrap_or_default()
            .0;
        Ok(values::column(
            values,
            label,
            type_name,
            statement.attribute(column, Desc::ConciseType)?.1,
        ))
    };

    (1..=count).map(column).collect()
}

pub struct Reader {
    pub readings: Vec<Reading>,
    pub limit: Option<usize>,
    /// The zone of zoned timestamps that arrive with no offset.
    pub zone: Option<TimeZone>,
    pub infinite_dates: bool,
    pub is_first_row: bool,
}

impl Reader {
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
            let bytes = statement.cell(
                column,
                CDataType::Binary,
                values::fetch_length(self.limit, 1),
            )?;
            return Ok(bytes.map_or(Value::Null, |bytes| Value::Bytes(bytes.into_owned())));
        }
        let charset = statement.charset;
        let is_number = matches!(reading, Reading::Int | Reading::Decimal);
        let longest = values::fetch_length(self.limit.filter(|_| !is_number), 4);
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
    number.is_infinite().then_some(if number > 0.0 {
        "infinity"
    } else {
        "-infinity"
    })
}
