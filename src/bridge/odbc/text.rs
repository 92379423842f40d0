//! Text as a driver takes and gives it. odbc-api fixes the width of characters when it is compiled,
//! but drivers differ in which of ODBC's two sets of calls they get right, so anydb chooses at run time.

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use odbc_api::sys::CDataType;

use crate::model::{Error, Result};

/// Calls the narrow or the wide form of an ODBC function.
macro_rules! by_width {
    ($charset:expr, $narrow:path, $wide:path, $arguments:tt) => {
        if $charset.is_wide() { $wide $arguments } else { $narrow $arguments }
    };
}
pub(super) use by_width;

#[derive(Clone, Copy)]
pub struct Charset(&'static Encoding);

impl Charset {
    pub fn named(label: &str) -> Result<Self> {
        let encoding = Encoding::for_label_no_replacement(label.as_bytes())
            .filter(|encoding| *encoding != UTF_16BE);
        encoding.map(Self).ok_or_else(|| {
            Error::setup(format!(
                "Unknown ODBC encoding {label:?}. Give utf-16, utf-8, gb18030, gbk, big5 or the like."
            ))
        })
    }

    pub fn is_wide(self) -> bool {
        self.0 == UTF_16LE
    }

    /// The bytes in one code unit, which is also the size of a terminator.
    pub fn unit(self) -> usize {
        if self.is_wide() { 2 } else { 1 }
    }

    pub fn c_type(self) -> CDataType {
        if self.is_wide() {
            CDataType::WChar
        } else {
            CDataType::Char
        }
    }

    pub fn encode(self, text: &str) -> Result<Buffer> {
        if self.is_wide() {
            let mut units: Vec<u16> = text.encode_utf16().collect();
            let length = 2 * units.len();
            units.push(0);
            return Ok(Buffer { units, length });
        }
        match self.0.encode(text) {
            (bytes, _, false) => Ok(Buffer::from_bytes(&bytes)),
            _ => Err(Error::input(format!(
                "The text holds a character that this connection's encoding, {}, does not have.",
                self.0.name()
            ))),
        }
    }

    pub fn decode(self, bytes: &[u8]) -> String {
        self.0.decode_without_bom_handling(bytes).0.into_owned()
    }

    /// As `decode`, into a buffer that is used again.
    pub fn decode_into(self, bytes: &[u8], text: &mut String) {
        let mut decoder = self.0.new_decoder_without_bom_handling();
        text.clear();
        text.reserve(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(0));
        let _ = decoder.decode_to_string(bytes, text, true);
    }

    /// Decodes up to a terminator, since drivers disagree on the unit of the lengths that they report.
    pub fn decode_terminated(self, buffer: &Buffer) -> String {
        let units = buffer
            .bytes()
            .chunks(self.unit())
            .take_while(|unit| unit.iter().any(|byte| *byte != 0))
            .count();
        self.decode(&buffer.bytes()[..units * self.unit()])
    }
}

/// Bytes aligned for wide characters, and followed by a terminator.
pub struct Buffer {
    units: Vec<u16>,
    length: usize,
}

impl Buffer {
    pub fn zeroed(length: usize) -> Self {
        Self {
            units: vec![0; length / 2 + 1],
            length,
        }
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        let unit = |pair: &[u8]| u16::from_ne_bytes([pair[0], pair.get(1).copied().unwrap_or(0)]);
        Self {
            units: bytes.chunks(2).map(unit).chain([0]).collect(),
            length: bytes.len(),
        }
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: `length` never exceeds the size of `units`, and any memory of theirs is valid as bytes.
        unsafe { std::slice::from_raw_parts(self.units.as_ptr().cast(), self.length) }
    }

    pub fn pointer<T>(&self) -> *const T {
        self.units.as_ptr().cast()
    }

    pub fn pointer_mut<T>(&mut self) -> *mut T {
        self.units.as_mut_ptr().cast()
    }
}
