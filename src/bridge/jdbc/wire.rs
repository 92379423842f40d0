//! The tagged values that cross JNI as one byte array. `Request.java` and `Reply.java` are the other end.

use encoding_rs::UTF_8;

use crate::bridge::values;
use crate::model::{Error, ErrorKind, Result, Value};
use crate::profile::driver::{Params, Reading};

const NULL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const LONG: u8 = 3;
const DOUBLE: u8 = 4;
const FLOAT: u8 = 5;
const DECIMAL: u8 = 6;
const TEXT: u8 = 7;
const BYTES: u8 = 8;
const LIST: u8 = 9;
const MAP: u8 = 10;

/// In the order of `Dispatcher.java`.
#[derive(Clone, Copy)]
pub enum Operation {
    Connect,
    Execute,
    Catalog,
    Fetch,
    Finish,
    CurrentSchema,
    SetAutocommit,
    SetReadOnly,
    Commit,
    Rollback,
    Close,
    FindDriver,
    ListParams,
    TrustStore,
    KeyStore,
    RegisterSocket,
    NextResult,
    BitFacts,
    ForgetGetters,
}

/// In the order of `Cells.java`.
#[derive(Clone, Copy)]
pub enum Getter {
    String,
    Object,
    Bytes,
    CharacterStream,
    BinaryStream,
    WireText,
    Timestamp,
    LocalDate,
    LocalTime,
    LocalDateTime,
    OffsetDateTime,
    Float,
}

pub struct JavaRequest(Vec<u8>);

impl JavaRequest {
    pub fn new(operation: Operation) -> Self {
        Self(Vec::with_capacity(256)).number(operation as i64)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn flag(self, flag: bool) -> Self {
        self.tagged(if flag { TRUE } else { FALSE }, &[])
    }

    /// A number too large to send is sent as the largest.
    pub fn number(self, number: impl TryInto<i64>) -> Self {
        self.tagged(LONG, &number.try_into().unwrap_or(i64::MAX).to_be_bytes())
    }

    pub fn text<'a>(self, text: impl Into<Option<&'a str>>) -> Self {
        match text.into() {
            Some(text) => self.sized(TEXT, text.as_bytes()),
            None => self.tagged(NULL, &[]),
        }
    }

    pub fn blob(self, bytes: &[u8]) -> Self {
        self.sized(BYTES, bytes)
    }

    pub fn value(self, value: &Value) -> Self {
        match value {
            Value::Null => self.tagged(NULL, &[]),
            Value::Bool(flag) => self.flag(*flag),
            Value::Int(number) => self.number(*number),
            Value::Float(number) => self.tagged(DOUBLE, &number.to_be_bytes()),
            Value::Decimal(digits) => self.sized(DECIMAL, digits.as_bytes()),
            Value::Text(text) | Value::Cut(text) => self.text(text.as_str()),
            Value::Json(nested) => self.text(nested.to_string().as_str()),
            Value::Bytes(bytes) => self.blob(bytes),
        }
    }

    pub fn list<T>(
        self,
        items: impl ExactSizeIterator<Item = T>,
        write: impl FnMut(Self, T) -> Self,
    ) -> Self {
        let counted = self.number(items.len());
        items.fold(counted, write)
    }

    pub fn pairs(self, pairs: &Params) -> Self {
        self.list(pairs.iter(), |request, (key, value)| {
            request.text(key.as_str()).text(value.as_str())
        })
    }

    fn sized(self, tag: u8, bytes: &[u8]) -> Self {
        let mut request = self.tagged(tag, &(bytes.len() as u32).to_be_bytes());
        request.0.extend_from_slice(bytes);
        request
    }

    fn tagged(mut self, tag: u8, bytes: &[u8]) -> Self {
        self.0.push(tag);
        self.0.extend_from_slice(bytes);
        self
    }
}

pub struct JavaReply {
    bytes: Vec<u8>,
    position: usize,
}

impl JavaReply {
    /// The reply's values, or the failure that it reports.
    pub fn open(bytes: Vec<u8>) -> Result<Self> {
        let mut reply = Self { bytes, position: 0 };
        if reply.flag()? {
            Ok(reply)
        } else {
            Err(reply.failure()?)
        }
    }

    /// The kinds are those of `Failures.java`.
    fn failure(&mut self) -> Result<Error> {
        let (kind, message) = (self.number()?, self.text()?);
        let mut error = match kind {
            0 => Error::new(ErrorKind::Database, message),
            1 => Error::new(ErrorKind::Unsupported, message),
            2 => Error::internal(format!("The JDBC driver ran out of memory: {message}"))
                .advise("Select fewer or shorter values, or raise the limit with --jvm-option=-Xmx2g."),
            3 => Error::setup(format!("The JDBC driver lacks something that it needs: {message}"))
                .advise("A driver can be several jars: give each with --jar, or give their folder."),
            4 => Error::setup(format!("The JDBC driver needs a newer Java: {message}"))
                .advise("Name a newer one with --java-home, or use the vendor's jar for this version of Java."),
            6 => Error::setup(format!("A TLS certificate or key cannot be used: {message}"))
                .advise("Check the files of --ssl-ca, --ssl-cert and --ssl-key."),
            _ => Error::internal(format!("The JDBC driver failed: {message}")),
        };
        error.sql_state = Some(self.text()?).filter(|state| !state.is_empty());
        error.vendor_code = i32::try_from(self.number()?).ok().filter(|code| *code != 0);
        Ok(error)
    }

    pub fn value(&mut self) -> Result<Value> {
        let [tag] = self.array()?;
        Ok(match tag {
            NULL => Value::Null,
            FALSE | TRUE => Value::Bool(tag == TRUE),
            LONG => Value::Int(i64::from_be_bytes(self.array()?)),
            DOUBLE => Value::Float(f64::from_be_bytes(self.array()?)),
            // By way of its shortest text, so that 0.1 does not become 0.10000000149011612.
            FLOAT => Value::Float(
                f32::from_be_bytes(self.array()?)
                    .to_string()
                    .parse()
                    .map_err(|_| garbled())?,
            ),
            DECIMAL => Value::Decimal(
                UTF_8
                    .decode_without_bom_handling(self.sized()?)
                    .0
                    .into_owned(),
            ),
            TEXT => Value::Text(
                UTF_8
                    .decode_without_bom_handling(self.sized()?)
                    .0
                    .into_owned(),
            ),
            BYTES => Value::Bytes(self.sized()?.to_vec()),
            LIST => Value::Json(Box::new(
                (0..self.number()?)
                    .map(|_| self.nested())
                    .collect::<Result<_>>()?,
            )),
            MAP => {
                let fields = (0..self.number()?).map(|_| Ok((self.text()?, self.nested()?)));
                Value::Json(Box::new(fields.collect::<Result<_>>()?))
            }
            _ => return Err(garbled()),
        })
    }

    /// The next value in its final form, written over `cell`, whose buffer is used again.
    pub fn cell(&mut self, reading: Reading, limit: Option<usize>, cell: &mut Value) -> Result<()> {
        let value = match self.bytes.get(self.position).copied() {
            Some(tag @ (TEXT | DECIMAL)) => {
                self.position += 1;
                let text =
                    values::refill(cell, &UTF_8.decode_without_bom_handling(self.sized()?).0);
                if tag == TEXT {
                    Value::Text(text)
                } else {
                    Value::Decimal(text)
                }
            }
            _ => self.value()?,
        };
        *cell = values::settle(reading, value, limit);
        Ok(())
    }

    fn nested(&mut self) -> Result<serde_json::Value> {
        match values::settle(Reading::Dynamic, self.value()?, None) {
            Value::Json(nested) => Ok(*nested),
            plain => serde_json::to_value(plain).map_err(|_| garbled()),
        }
    }

    pub fn flag(&mut self) -> Result<bool> {
        if let Value::Bool(flag) = self.value()? {
            Ok(flag)
        } else {
            Err(garbled())
        }
    }

    pub fn number(&mut self) -> Result<i64> {
        if let Value::Int(number) = self.value()? {
            Ok(number)
        } else {
            Err(garbled())
        }
    }

    /// Null reads as the empty string.
    pub fn text(&mut self) -> Result<String> {
        match self.value()? {
            Value::Text(text) => Ok(text),
            Value::Null => Ok(String::new()),
            _ => Err(garbled()),
        }
    }

    pub fn texts(&mut self) -> Result<Vec<String>> {
        (0..self.number()?).map(|_| self.text()).collect()
    }

    fn sized(&mut self) -> Result<&[u8]> {
        let length = u32::from_be_bytes(self.array()?);
        self.take(length as usize)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N)?.try_into().map_err(|_| garbled())
    }

    fn take(&mut self, length: usize) -> Result<&[u8]> {
        self.position += length;
        self.bytes
            .get(self.position - length..self.position)
            .ok_or_else(garbled)
    }
}

fn garbled() -> Error {
    Error::internal("The JVM bridge sent a reply that anydb cannot read.")
}
