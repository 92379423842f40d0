//! Reads the MongoDB shell's notation into extended JSON. Nothing is evaluated.

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use crate::model::{Error, Result};

/// The server's own limit.
const MAX_DEPTH: usize = 100;

/// One step after `db`: `.name`, `.name(arguments)` or `["name"]`.
#[derive(Debug)]
pub struct Accessor {
    pub name: String,
    pub arguments: Option<Vec<Value>>,
}

pub struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text }
    }

    /// The steps of `db.….…(…)`; `None` if the text does not start so.
    pub fn chain(&mut self) -> Result<Option<Vec<Accessor>>> {
        if self.word() != "db" {
            return Ok(None);
        }
        let mut steps = Vec::new();
        loop {
            let name = if self.take('.') {
                self.word().to_owned()
            } else if self.take('[') {
                let name = self.string()?;
                self.expect(']')?;
                name
            } else {
                return self.end().map(|()| Some(steps));
            };
            let arguments = if self.take('(') {
                Some(self.items(')', 0)?)
            } else {
                None
            };
            steps.push(Accessor { name, arguments });
        }
    }

    /// The one object that the text is; `None` if it does not start as one.
    pub fn whole_object(&mut self) -> Result<Option<Map<String, Value>>> {
        if !self.take('{') {
            return Ok(None);
        }
        let object = self.object(0)?;
        self.end().map(|()| Some(object))
    }

    fn end(&mut self) -> Result<()> {
        while self.take(';') {}
        if self.rest.is_empty() {
            Ok(())
        } else {
            Err(self.wrong("the end, since a call takes one query"))
        }
    }

    fn value(&mut self, depth: usize) -> Result<Value> {
        if depth > MAX_DEPTH {
            return Err(Error::input(format!(
                "The query nests deeper than the limit of {MAX_DEPTH} levels."
            )));
        }
        if self.take('{') {
            return self.object(depth + 1).map(Value::Object);
        } else if self.take('[') {
            return self.items(']', depth + 1).map(Value::Array);
        } else if self.take('/') {
            return self.regex();
        } else if self.rest.starts_with(['"', '\'']) {
            return self.string().map(Value::String);
        } else if self
            .rest
            .starts_with(|first: char| first.is_ascii_digit() || "-+.".contains(first))
        {
            return self.number();
        }
        let start = self.rest;
        let word = Some(self.word())
            .filter(|word| *word != "new")
            .unwrap_or_else(|| self.word());
        match word {
            "true" | "false" => Ok(Value::Bool(word == "true")),
            "null" => Ok(Value::Null),
            _ if self.take('(') => constructed(word, &self.items(')', depth + 1)?),
            _ => Err(Self::new(start)
                .wrong("a value; variables, functions and arithmetic are not evaluated")),
        }
    }

    fn object(&mut self, depth: usize) -> Result<Map<String, Value>> {
        let mut object = Map::new();
        while !self.take('}') {
            let key = if self.rest.starts_with(['"', '\'']) {
                self.string()?
            } else {
                self.bare_key()?
            };
            self.expect(':')?;
            if object.insert(key.clone(), self.value(depth)?).is_some() {
                return Err(Error::input(format!(
                    "The key {key:?} stands twice in one object. Merge the two, or use $and."
                )));
            }
            if !self.take(',') {
                self.expect('}')?;
                break;
            }
        }
        Ok(object)
    }

    fn items(&mut self, closing: char, depth: usize) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        while !self.take(closing) {
            items.push(self.value(depth)?);
            if !self.take(',') {
                self.expect(closing)?;
                break;
            }
        }
        Ok(items)
    }

    fn bare_key(&mut self) -> Result<String> {
        let key = self.span(|character| is_name_part(character) || character == '.');
        if key.is_empty() {
            Err(self.wrong("a field's name"))
        } else {
            Ok(key.to_owned())
        }
    }

    fn number(&mut self) -> Result<Value> {
        let start = self.rest;
        let text = self.span(|character| character.is_ascii_digit() || "+-.eE".contains(character));
        let is_whole = !text.contains(['.', 'e', 'E']);
        let number = if is_whole {
            text.parse::<i64>().ok().map(Value::from)
        } else {
            text.parse()
                .ok()
                .and_then(serde_json::Number::from_f64)
                .map(Value::Number)
        };
        number.ok_or_else(|| {
            Self::new(start).wrong("a number of 64 bits; for more, write NumberDecimal(\"…\")")
        })
    }

    fn string(&mut self) -> Result<String> {
        let quote = ['"', '\'']
            .into_iter()
            .find(|quote| self.take(*quote))
            .ok_or_else(|| self.wrong("a string"))?;
        let mut units = Vec::new();
        loop {
            let character = match self.next().ok_or_else(|| self.wrong("a closing quote"))? {
                '\\' => match self.next().ok_or_else(|| self.wrong("a closing quote"))? {
                    'u' => {
                        let unit = self
                            .rest
                            .get(..4)
                            .and_then(|digits| u16::from_str_radix(digits, 16).ok());
                        units.push(unit.ok_or_else(|| self.wrong("four hexadecimal digits"))?);
                        self.rest = &self.rest[4..];
                        continue;
                    }
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    'b' => '\u{8}',
                    'f' => '\u{c}',
                    plain @ ('"' | '\'' | '\\' | '/') => plain,
                    // The shell would drop the backslash, and so change a pattern such as "\d"
                    // without a word.
                    _ => {
                        return Err(
                            self.wrong("a known escape; write a backslash in a string as \\\\")
                        );
                    }
                },
                closing if closing == quote => {
                    return String::from_utf16(&units).map_err(|_| self.wrong("whole characters"));
                }
                plain => plain,
            };
            units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
        }
    }

    fn regex(&mut self) -> Result<Value> {
        let (mut pattern, mut in_class) = (String::new(), false);
        loop {
            let character = self
                .next()
                .ok_or_else(|| self.wrong("the / that ends a pattern"))?;
            match character {
                '/' if !in_class => {
                    return Ok(regex(&pattern, self.span(|flag| flag.is_ascii_lowercase())));
                }
                '[' | ']' => in_class = character == '[',
                _ => {}
            }
            pattern.push(character);
            if character == '\\' {
                pattern.extend(self.next());
            }
        }
    }

    fn word(&mut self) -> &'a str {
        self.skip_space();
        self.span(|character| is_name_part(character) || character == '-')
    }

    fn span(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let span;
        (span, self.rest) = self.rest.split_at(
            self.rest
                .find(|character| !belongs(character))
                .unwrap_or(self.rest.len()),
        );
        span
    }

    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let next = characters.next();
        self.rest = characters.as_str();
        next
    }

    fn skip_space(&mut self) {
        loop {
            self.span(|character| character.is_whitespace() || character == '\u{feff}');
            let (comment, end) = match (self.rest.strip_prefix("//"), self.rest.strip_prefix("/*"))
            {
                (Some(comment), _) => (comment, "\n"),
                (_, Some(comment)) => (comment, "*/"),
                _ => return,
            };
            self.rest = comment.split_once(end).map_or("", |(_, after)| after);
        }
    }

    fn take(&mut self, symbol: char) -> bool {
        self.skip_space();
        self.rest
            .strip_prefix(symbol)
            .inspect(|rest| self.rest = rest)
            .is_some()
    }

    fn expect(&mut self, symbol: char) -> Result<()> {
        if self.take(symbol) {
            Ok(())
        } else {
            Err(self.wrong(&symbol.to_string()))
        }
    }

    fn wrong(&self, expected: &str) -> Error {
        let place = match self.rest.chars().take(30).collect::<String>() {
            place if place.is_empty() => "its end".to_owned(),
            place => format!("`{place}`"),
        };
        Error::input(format!(
            "The query cannot be read at {place}: expected {expected}."
        ))
    }
}

fn is_name_part(character: char) -> bool {
    character.is_alphanumeric() || "_$".contains(character)
}

fn regex(pattern: &str, flags: &str) -> Value {
    json!({ "$regularExpression": { "pattern": pattern, "options": flags.replace('g', "") } })
}

fn constructed(name: &str, arguments: &[Value]) -> Result<Value> {
    let texts: Vec<_> = arguments
        .iter()
        .map(|value| value.as_str().map_or_else(|| value.to_string(), Into::into))
        .collect();
    let date = |moment: Timestamp| json!({ "$date": { "$numberLong": moment.as_millisecond().to_string() } });
    Ok(match (name, texts.as_slice()) {
        ("ObjectId", [hex]) => json!({ "$oid": hex }),
        ("UUID", [text]) => json!({ "$uuid": text }),
        ("NumberInt" | "Int32", [digits]) => json!({ "$numberInt": digits }),
        ("NumberLong" | "Long", [digits]) => json!({ "$numberLong": digits }),
        ("NumberDecimal" | "Decimal128", [digits]) => json!({ "$numberDecimal": digits }),
        ("Double", [digits]) => json!({ "$numberDouble": digits }),
        ("RegExp", [pattern]) => regex(pattern, ""),
        ("RegExp", [pattern, flags]) => regex(pattern, flags),
        ("ISODate" | "Date", []) => date(Timestamp::now()),
        ("ISODate" | "Date", [milliseconds]) if arguments[0].is_i64() => {
            json!({ "$date": { "$numberLong": milliseconds } })
        }
        ("ISODate" | "Date", [text]) => {
            let in_utc = |_| jiff::tz::TimeZone::UTC.to_timestamp(text.parse()?);
            date(
                text.parse::<Timestamp>()
                    .or_else(in_utc)
                    .map_err(|_: jiff::Error| {
                        Error::input(format!(
                            "{text:?} is no date. Write ISODate(\"2024-01-31\") or \
                     ISODate(\"2024-01-31T10:00:00Z\")."
                        ))
                    })?,
            )
        }
        _ => {
            return Err(Error::input(format!(
                "{name}(…) is not evaluated. Values may be JSON, /patterns/, ObjectId, ISODate, \
                 NumberLong, NumberDecimal or UUID."
            )));
        }
    })
}
