//! CSV and JSON Lines.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufWriter, Write};

use super::{Writer, failed};
use crate::model::{Column, Result, Value};

const BUFFER: usize = 1 << 16;

/// Empty text is `""`, which keeps it apart from NULL's empty field.
pub fn csv_field(text: &str) -> Cow<'_, str> {
    if text.is_empty()
        || text
            .bytes()
            .any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r'))
    {
        format!("\"{}\"", text.replace('"', "\"\"")).into()
    } else {
        text.into()
    }
}

pub struct Csv {
    file: BufWriter<File>,
    line: String,
    number: String,
    defused: u64,
}

impl Csv {
    pub fn new(file: File, columns: &[Column]) -> Result<Self> {
        // Without the byte order mark, Excel reads the file in the system's code page.
        let mut csv = Self {
            file: BufWriter::with_capacity(BUFFER, file),
            line: "\u{feff}".into(),
            number: String::new(),
            defused: 0,
        };
        csv.row(
            &columns
                .iter()
                .map(|column| Value::Text(column.label.clone()))
                .collect::<Vec<_>>(),
        )?;
        Ok(csv)
    }
}

fn looks_like_formula(text: &str) -> bool {
    let is_number = || {
        text[1..]
            .bytes()
            .all(|byte| byte.is_ascii_digit() || b".:".contains(&byte))
    };
    text.starts_with(['\t', '\r'])
        || (text.trim_start().starts_with(['=', '+', '-', '@'])
            && !(text.starts_with('-') && is_number()))
}

impl Writer for Csv {
    fn row(&mut self, row: &[Value]) -> Result<usize> {
        for (position, value) in row.iter().enumerate() {
            if position > 0 {
                self.line.push(',');
            }
            match (value, value.text_in(&mut self.number)) {
                (Value::Text(text), _) if looks_like_formula(text) => {
                    self.defused += 1;
                    self.line += &csv_field(&format!("'{text}"));
                }
                // Readers skip a line that is empty.
                (_, None) if row.len() == 1 => self.line += "\"\"",
                (_, None) => {}
                (Value::Int(_) | Value::Float(_) | Value::Decimal(_), Some(digits)) => {
                    self.line += digits
                }
                (_, Some(text)) => self.line += &csv_field(text),
            }
        }
        self.line += "\r\n";
        self.file.write_all(self.line.as_bytes()).map_err(failed)?;
        Ok(self.line.drain(..).as_str().len())
    }

    fn finish(mut self: Box<Self>, _: &dyn Fn() -> Result<()>) -> Result<Vec<String>> {
        self.file.flush().map_err(failed)?;
        if self.defused == 0 {
            return Ok(Vec::new());
        }
        let note = format!(
            "{} cell(s) start like a formula, so each has a ' before it to stay text in a spreadsheet. The other formats keep them as they are.",
            self.defused
        );
        Ok(vec![note])
    }
}

pub struct JsonLines {
    file: BufWriter<File>,
    /// Each label as JSON, with the punctuation around it.
    keys: Vec<String>,
    line: Vec<u8>,
}

impl JsonLines {
    pub fn new(file: File, columns: &[Column]) -> Self {
        let key = |(position, column): (usize, &Column)| {
            format!(
                "{}{}:",
                if position == 0 { "" } else { "," },
                serde_json::Value::from(column.label.as_str())
            )
        };
        Self {
            file: BufWriter::with_capacity(BUFFER, file),
            keys: columns.iter().enumerate().map(key).collect(),
            line: Vec::new(),
        }
    }
}

impl Writer for JsonLines {
    fn row(&mut self, row: &[Value]) -> Result<usize> {
        self.line.clear();
        self.line.push(b'{');
        for (key, value) in self.keys.iter().zip(row) {
            self.line.extend(key.as_bytes());
            serde_json::to_writer(&mut self.line, value).map_err(failed)?;
        }
        self.line.extend(b"}\n");
        self.file.write_all(&self.line).map_err(failed)?;
        Ok(self.line.len())
    }

    fn finish(mut self: Box<Self>, _: &dyn Fn() -> Result<()>) -> Result<Vec<String>> {
        self.file.flush().map(|()| Vec::new()).map_err(failed)
    }
}
